"""Label your own chats by marking search hits as right."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd
from ipywidgets import HTML, Button, Checkbox, HBox, Text, VBox

from memlab.display import render
from memlab.errors import InputError, MemlabError
from memlab.eval.datasets import Dataset, label, load_dataset
from memlab.memory import Memory
from memlab.notebook.panel import Panel
from memlab.records import Hit


class HitMarker(Panel):
    """Ask, tick the turns that answer, and save. `labelled` is a data set on the same chats to add to."""

    def __init__(
        self, memory: Memory, labelled: Any = None, *, question: str = "", scope: str = "default", k: int = 8
    ) -> None:
        self._memory, self._scope, self._k = memory, scope, k
        self._rows = [] if labelled is None else [vars(one) for one in load_dataset(labelled).questions]
        # Time words count from the last turn, as they will when the data set is scored.
        self._now = max(memory.frame("turns", scope)["at"], default=None)
        self._hits: dict[str, Hit] = {}
        self.ticks: dict[str, Checkbox] = {}
        self.question = _field("question", "Type a question, then Enter", question)
        self.words = _field("look for", "Other words, if the right turn is not listed")
        self.answer = _field("answer", "one | another; leave it empty if the chats do not say")
        self.save, self.status, self._list = Button(description="Save question"), HTML(), VBox()
        super().__init__([self.question, self.words, self._list, HBox([self.answer, self.save]), self.status])
        self.question.observe(self._reporting(lambda: self._search(keep=False)), "value")
        self.words.observe(self._reporting(lambda: self._search(keep=True)), "value")
        self.save.on_click(self._reporting(self._save))
        self._search(keep=False)

    def dataset(self) -> Dataset:
        """The questions so far, for `compare` and `tune`. Its `save` keeps them past this session."""
        if not self._rows:
            raise InputError("no question has been saved yet")
        return label(self._memory, pd.DataFrame(self._rows), scope=self._scope)

    def snapshot(self) -> str:
        heading = render("message", text=self.question.value)
        return heading + "".join(render("hit", hit=hit) for hit in self._hits.values())

    def _ticked(self) -> list[str]:
        return [id for id, tick in self.ticks.items() if tick.value]

    def _search(self, keep: bool) -> None:
        """With `keep`, ticked turns stay listed, so that evidence can be gathered over several searches."""
        kept = self._ticked() if keep else []
        query = (keep and self.words.value.strip()) or self.question.value
        found = self._memory.search(query, self._k, self._now, self._scope)
        self._show([*(self._hits[id] for id in kept), *found], kept)

    def _show(self, hits: Iterable[Hit], ticked: list[str]) -> None:
        # A widget lives in the kernel and the browser until it is closed.
        for row in self._list.children:
            for widget in (*row.children, row):
                widget.close()
        self._hits = {hit.id: hit for hit in hits}
        self.ticks = {
            id: Checkbox(id in ticked, description="right", indent=False, layout={"flex": "0 0 70px"})
            for id in self._hits
        }
        self._list.children = [
            HBox([self.ticks[id], HTML(render("hit", hit=hit))]) for id, hit in self._hits.items()
        ]

    def _save(self) -> None:
        text, answer, evidence = self.question.value.strip(), self.answer.value.strip(), self._ticked()
        if not text:
            raise InputError("Type a question first.")
        if evidence and not answer.strip("| "):
            raise InputError("Type the answer too: a question without one counts as unanswerable.")
        others = [row for row in self._rows if _same_key(row["text"]) != _same_key(text)]
        self._rows = [*others, {"text": text, "answers": answer.split("|"), "evidence": evidence}]
        self.question.value = self.words.value = self.answer.value = ""
        kind = f"with {len(evidence)} turns as evidence" if answer else "as unanswerable"
        self.status.value = render("message", text=f"Saved {kind}. Questions so far: {len(self._rows)}.")

    def _reporting(self, action: Callable[[], None]) -> Callable[[Any], None]:
        """ipywidgets would send a callback's error to a log that nobody has open."""

        def callback(_: Any) -> None:
            self.status.value = ""
            try:
                action()
            except MemlabError as error:
                self.status.value = render("message", text=str(error))

        return callback


def _field(name: str, hint: str, value: str = "") -> Text:
    return Text(value, description=name, placeholder=hint, continuous_update=False, layout={"width": "80%"})


def _same_key(text: str) -> list[str]:
    return text.casefold().split()
