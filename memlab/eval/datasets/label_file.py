"""A file of labels on one's own chats, which drafting and the marker add to one change at a time."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from memlab.errors import InputError
from memlab.eval.datasets.dataset import Dataset, as_record
from memlab.eval.datasets.native import read_native
from memlab.io.dumps import write_json_lines
from memlab.io.files import shaped_like, suffix
from memlab.io.json_values import read_json
from memlab.io.times import TimeReader
from memlab.language.secrets import mask_secrets
from memlab.records import Turn

# A question as the native format writes it.
Label = dict[str, Any]


class ForeignFileError(InputError):
    """The file is not one that memlab may write labels to."""


class OtherChatsError(InputError):
    """The file holds labels, but on other chats."""


class LabelFile:
    """A data set in the native format that holds `turns` and the labels on them.

    A label is stale if a turn that it points to is gone. The file keeps it apart, and it counts again if
    the turn comes back. So that no label returns once it is deleted, the file keeps the ids of those, and
    of the turns that a reader has been asked about.
    """

    def __init__(self, path: str | Path, turns: Sequence[Turn]) -> None:
        self.path = Path(path).expanduser()
        if suffix(self.path) not in (".jsonl", ".json", ".ndjson"):
            raise ForeignFileError(f"{self.path}: the name of a file of labels must end in .jsonl")
        self.turns = {turn.id: replace(turn, text=mask_secrets(turn.text)) for turn in turns}
        self._read()

    def is_stale(self, label: Label) -> bool:
        return not all(id in self.turns for id in [*label["evidence"], label.get("before")] if id)

    @property
    def usable(self) -> list[Label]:
        return [label for label in self.labels.values() if not self.is_stale(label)]

    def update(
        self, put: Iterable[Label] = (), delete: Iterable[str] = (), drafted_from: Iterable[str] = ()
    ) -> None:
        """Write a change. The file is read first, because another marker or command may have added to it."""
        self._read()
        for id in delete:
            self.labels.pop(id, None)
            self.deleted.add(id)
        sizes = Counter(label.get("split") for label in self.usable)
        for label in put:
            # A label keeps its split for good, so that nothing that was tuned on can become a test.
            split = label.get("split") or min(("dev", "test"), key=sizes.__getitem__)
            sizes[split] += label["id"] not in self.labels
            self.labels[label["id"]] = label | {"split": split}
        self.drafted_from.update(drafted_from)
        write_json_lines(self.path, [self._record()])

    def copy_from(self, dataset: Dataset) -> None:
        """Add the labels of a data set on the same chats, except those that were here once already."""
        for conversation in dataset.conversations:
            moved = self._new_ids(as_record(conversation.turns), dataset.name)
            new = [one for one in conversation.questions if one.id not in self.labels.keys() | self.deleted]
            self.update(_relinked(as_record(one), moved) for one in new)

    def dataset(self) -> Dataset:
        self._read()
        if not self.usable:
            raise InputError(f"no question about these chats has been saved yet in {self.path}")
        dataset = _parse(self.path, self._record())
        if stale := len(self.labels) - len(self.usable):
            return replace(dataset, notes=(f"{stale} stale labels are left out: their turns are gone",))
        return dataset

    def _record(self) -> dict[str, Any]:
        return {
            "id": self._name,
            "turns": list(map(as_record, self.turns.values())),
            "questions": self.usable,
            "stale_questions": list(filter(self.is_stale, self.labels.values())),
            "deleted": sorted(self.deleted - self.labels.keys()),
            "drafted_from": sorted(self.drafted_from),
        }

    def _read(self) -> None:
        record = _own_record(self.path) if self.path.exists() else {"turns": [], "questions": []}
        labels, moved = record["questions"], self._new_ids(record["turns"], str(self.path))
        if labels:
            # The user may have edited the file, so it is checked, and keys that they added are kept.
            parsed = _parse(self.path, record).questions
            labels = [
                _relinked(label | as_record(question), moved)
                for label, question in zip(labels, parsed, strict=True)
            ]
        self._name = record.get("id", "own")
        self.labels = {label["id"]: label for label in [*record.get("stale_questions", ()), *labels]}
        self.deleted = set(record.get("deleted", ()))
        self.drafted_from = set(record.get("drafted_from", ()))

    def _new_ids(self, stored: list[dict[str, Any]], source: str) -> dict[str, str]:
        """The present ids of stored turns, found by their text: another import may number them anew."""
        by_text = {turn.text: id for id, turn in self.turns.items()}
        found, taken = {}, {}
        with shaped_like("a file of labels", source):
            for id, text in ((turn["id"], turn["text"]) for turn in stored):
                if id in self.turns and self.turns[id].text == text:
                    found[id] = id
                elif (masked := mask_secrets(text)) in by_text:
                    found[id] = by_text[masked]
                elif id in self.turns:
                    taken[id] = f"{id} (gone)"
        # Any two chats share an "ok" or a "thanks".
        if 2 * len(found) < min(len(stored), len(self.turns)):
            raise OtherChatsError(f"{source} holds the labels of other chats; name another file")
        return found | taken


def _relinked(label: Label, moved: dict[str, str]) -> Label:
    def follow(ids: Any) -> Any:
        return moved.get(ids, ids) if isinstance(ids, str) else list(map(follow, ids))

    return label | {
        key: follow(label[key]) for key in ("evidence", "needs_any_of", "before") if label.get(key)
    }


def _parse(path: Path, record: dict[str, Any]) -> Dataset:
    return read_native(path.name, [(str(path), record)], TimeReader())


def _own_record(path: Path) -> dict[str, Any]:
    """The file's one conversation, if this class or `Dataset.save` wrote it."""
    refusal = f"{path} is not a file of labels that memlab wrote, so it is left alone; name another file"
    try:
        records = [record for _, record in read_json(path)]
        if len(records) == 1 and isinstance(record := records[0], dict):
            if {"turns", "questions", "stale_questions"} <= record.keys():
                return record
            if as_record(_parse(path, record).conversations[0]) == record:
                return record
    except InputError as error:
        raise ForeignFileError(f"{refusal} ({error})") from error
    raise ForeignFileError(refusal)
