"""A box of widgets that still shows something where no kernel runs."""

from collections.abc import Callable
from functools import partial
from typing import Any

from IPython.display import display
from ipywidgets import HTML, VBox

from memlab.display import render as render_macro
from memlab.errors import MemlabError

render = partial(render_macro, template="widgets.html")


class Panel(VBox):
    def __init__(self) -> None:
        super().__init__()
        self.status = HTML()
        self._busy = False
        self.add_class(f"memlab-live-{self.model_id}")

    def snapshot(self) -> str:
        """The HTML that stands in for the controls."""
        raise NotImplementedError

    def _say(self, text: str) -> None:
        self.status.value = render("message", text=text)

    def _handler(self, action: Callable[[], object]) -> Callable[..., None]:
        """A callback that shows its errors, which ipywidgets would send to a log that nobody has open.

        The controls that one action sets do not start others.
        """

        def callback(*_: Any) -> None:
            if self._busy:
                return
            self._busy, self.status.value = True, ""
            try:
                action()
            except (MemlabError, OSError) as error:
                self._say(str(error))
            finally:
                self._busy = False

        return callback

    def _ipython_display_(self) -> None:
        still = render("still", key=self.model_id, snapshot=self.snapshot())
        display({"text/html": still, "text/plain": type(self).__name__}, raw=True)
        display(self._repr_mimebundle_() | {"text/plain": ""}, raw=True)
