"""A box of widgets that still shows something where no kernel runs."""

from typing import Any

from ipywidgets import VBox

from memlab.display import render


class Panel(VBox):
    def snapshot(self) -> str:
        """The HTML that stands in for the controls."""
        raise NotImplementedError

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        note = render("message", text="This is a still view. Run the notebook to get the controls.")
        still = {"text/html": note + self.snapshot(), "text/plain": type(self).__name__}
        return super()._repr_mimebundle_(**options) | still
