"""Write labels on your own chats by ticking search hits, and review the labels that a model has drafted."""

from collections.abc import Iterable
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import count
from pathlib import Path
from typing import Any

from ipywidgets import HTML, Button, Checkbox, HBox, Select, Text, VBox

from memlab.errors import InputError
from memlab.eval.datasets import Dataset, Question, load_dataset
from memlab.eval.datasets.assembly import language_of
from memlab.eval.datasets.dataset import as_record
from memlab.eval.datasets.label_file import ForeignFileError, Label, LabelFile, OtherChatsError
from memlab.eval.datasets.labels import chat_turns, question_id
from memlab.io.messages import Findings
from memlab.io.times import TimeReader
from memlab.memory import Memory
from memlab.notebook.panel import Panel, render
from memlab.records import Turn

_NEW = ""
_TYPO_SIMILARITY = 0.9
_LISTED_IN_STILL = 5


class HitMarker(Panel):
    """Ask, tick the turns that are needed, and save. Each save or deletion is written to `self.path` at once.

    `labelled` is a file of labels to go on with or to start, or a data set on the same chats to copy labels
    from. Without a file that memlab may write to, the marker uses labels.jsonl in the working folder.
    """

    def __init__(
        self, memory: Memory, labelled: Any = None, *, question: str = "", scope: str = "default", k: int = 8
    ) -> None:
        super().__init__()
        self._memory, self._scope, self._k = memory, scope, k
        self._file = _label_file(labelled, self._turns())
        self.path = self._file.path.resolve()
        self._open: Label = {}
        self.ticks: dict[str, Checkbox] = {}
        self.labels = Select(description="labels", rows=4, layout={"width": "90%"})
        self.question = _field("question", "Type a question or a request, then Enter")
        self.replaces = Checkbox(description="This corrects the selected label, and replaces it")
        self.replaces.layout.width = "90%"
        self.words = _field("look for", "Other words, if the right turn is not listed")
        self.answer = _field(
            "answer", "Optional: one | another. With no answer and no ticks, it is unanswerable"
        )
        self.save, self.delete = Button(button_style="primary"), Button(description="Delete")
        self._list = VBox()
        fields = [self.labels, self.question, self.replaces, self.words, self._list, self.answer]
        self.children = [*fields, HBox([self.save, self.delete, self.status])]

        self._show(self._named(question) if question else self._next_draft(), question)
        self._say(self._summary())
        self.labels.observe(
            self._handler(lambda: self._show(self._file.labels.get(self.labels.value))), "value"
        )
        self.question.observe(self._handler(self._edit_question), "value")
        self.replaces.observe(self._handler(self._follow_replaces), "value")
        self.words.observe(self._handler(lambda: self._search(self._ticked())), "value")
        self.save.on_click(self._handler(self._save))
        self.delete.on_click(self._handler(self._delete))

    def dataset(self) -> Dataset:
        """The labels in the file, for `compare` and `tune`. Stale ones are left out."""
        return LabelFile(self.path, self._turns()).dataset()

    def snapshot(self) -> str:
        entries = list(map(self._entry, self._file.labels.values()))[:_LISTED_IN_STILL]
        return render("labels", summary=self._summary(), entries=entries)

    def _turns(self) -> tuple[Turn, ...]:
        return chat_turns(self._memory, self._scope, Findings(), TimeReader())

    def _named(self, text: str) -> Label | None:
        wanted = question_id(text)
        return next((one for one in self._file.labels.values() if question_id(one["text"]) == wanted), None)

    def _next_draft(self, after: int = 0) -> Label | None:
        labels = list(self._file.labels.values())
        drafts = (one for one in labels[after:] + labels[:after] if "drafted_by" in one)
        return next((one for one in drafts if not self._file.is_stale(one)), None)

    def _entry(self, label: Label) -> str:
        state = "stale" if self._file.is_stale(label) else "draft" if "drafted_by" in label else "✓"
        return f"[{state}] {label['text']}"

    def _summary(self) -> str:
        total, usable = len(self._file.labels), self._file.usable
        drafts = sum("drafted_by" in label for label in usable)
        return (
            f"Labels in {self.path.name}: {total} (drafts to review: {drafts}, stale: {total - len(usable)})."
        )

    def _show(self, label: Label | None, text: str = "") -> None:
        """Open a label, or start a new one with `text`."""
        self._open = label or {}
        entries = [(self._entry(one), id) for id, one in self._file.labels.items()]
        self.labels.options = [("+ a new label", _NEW), *entries]
        self.labels.value = self._open.get("id", _NEW)
        self.question.value, self.words.value = self._open.get("text", text), ""
        # A label that was only reached by its text is more likely to be typed over than to be corrected.
        self._is_reviewed = not text
        self.replaces.value, self.replaces.layout.display = True, "none"
        self.save.description = "Accept" if "drafted_by" in self._open else "Save"
        self.delete.disabled = not label
        self._follow_replaces()

    def _follow_replaces(self) -> None:
        label = self._open if self.replaces.value else {}
        self.answer.value = _answer_text(label)
        self._search(label.get("evidence", ()))

    def _edit_question(self) -> None:
        text = self.question.value
        if (named := self._named(text)) and named["id"] != self._open.get("id"):
            self._show(named, text)
            return
        if self._open:
            self.replaces.layout.display = None
            is_typo = SequenceMatcher(None, self._open["text"], text).ratio() >= _TYPO_SIMILARITY
            if self.replaces.value and not (self._is_reviewed or is_typo):
                self.replaces.value = False
                self._follow_replaces()
                return
        self._search(self._ticked())

    def _ticked(self) -> list[str]:
        return [id for id, tick in self.ticks.items() if tick.value]

    def _search(self, ticked: Iterable[str]) -> None:
        """Ticked turns stay listed, so that evidence can be gathered over several searches."""
        query = self.words.value.strip() or self.question.value
        # Time words count from the last turn, as they will when the data set is scored.
        now = next(reversed(self._file.turns.values())).at
        hits = self._memory.search(query, self._k, now, self._scope)
        kept = {id: turn for id in ticked if (turn := self._memory.turn(id, self._scope))}
        views = {id: render("turn", turn=turn, text=turn.text) for id, turn in kept.items()}
        views |= {hit.id: render("turn", turn=hit, text=hit.passage) for hit in hits if hit.id not in kept}
        # A widget lives in the kernel and the browser until it is closed.
        for row in self._list.children:
            for widget in (*row.children, row):
                widget.close()
        self.ticks = {
            id: Checkbox(id in kept, description="needed", indent=False, layout={"flex": "0 0 84px"})
            for id in views
        }
        self._list.children = [HBox([self.ticks[id], HTML(view)]) for id, view in views.items()]

    def _save(self) -> None:
        text, evidence = self.question.value.strip(), self._ticked()
        if not text:
            raise InputError("Type a question first.")
        old = self._open if self.replaces.value or self._named(text) == self._open else {}
        if old and self._file.is_stale(old) and not evidence:
            raise InputError("This label's turns are gone. Tick others, or delete it.")
        label = as_record(Question(question_id(text), text, language=language_of(text))) | old
        if text != old.get("text"):
            label |= {"id": question_id(text), "text": text}
        if self.answer.value != _answer_text(old) or not old:
            label["answers"] = [part.strip() for part in self.answer.value.split("|") if part.strip()]
        if set(evidence) != set(label["evidence"]):
            label["evidence"] = evidence
            label.pop("needs_any_of", None)
        if not label.get("answers") and label != old:
            label["answers"] = None if evidence else []
        label.pop("drafted_by", None)
        self._write([label], [old["id"]] if old and old["id"] != label["id"] else [])
        kind = "as unanswerable" if label.get("answers") == [] else f"with turns as evidence: {len(evidence)}"
        replaced = f", in place of “{old['text']}”" if old and old["text"] != text else ""
        self._say(f"Saved {kind}{replaced}. {self._summary()}")

    def _delete(self) -> None:
        if old := self._open:
            self._write([], [old["id"]])
            self._say(f"Deleted “{old['text']}”. {self._summary()}")

    def _write(self, put: list[Label], delete: list[str]) -> None:
        """Then go on to the next draft, if this was one."""
        was_draft, place = "drafted_by" in self._open, max(0, self.labels.index - 1)
        # The turns are read again, so that the file never gets one that has been forgotten since.
        file = LabelFile(self.path, self._turns())
        file.update(put, delete)
        self._file = file
        self._show(self._next_draft(place) if was_draft else None)


def _label_file(labelled: Any, turns: tuple[Turn, ...]) -> LabelFile:
    if isinstance(labelled, str | Path):
        with suppress(ForeignFileError):  # A data set that is not ours to write to is copied from.
            return LabelFile(labelled, turns)
    given = None if labelled is None else load_dataset(labelled)
    for number in count(1):
        with suppress(ForeignFileError, OtherChatsError):
            file = LabelFile("labels.jsonl" if number == 1 else f"labels-{number}.jsonl", turns)
            break
    if given:
        file.copy_from(given)
    return file


def _answer_text(label: Label) -> str:
    return " | ".join(label.get("answers") or ())


def _field(name: str, hint: str) -> Text:
    return Text(description=name, placeholder=hint, continuous_update=False, layout={"width": "90%"})
