"""The questions of one or more data sets as one list, and the ways to divide it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from memlab.errors import InputError
from memlab.eval.datasets import Conversation, Dataset, Question, load_dataset
from memlab.eval.rows import QUESTION_KEY

FOLDS = 5
_HELD_OUT_FOLDS = 3


@dataclass(frozen=True)
class Questions:
    """Conversations, each with the name of its data set. A mask has an entry for each of their questions."""

    conversations: tuple[tuple[str, Conversation], ...]

    @classmethod
    def of(cls, sets: Iterable[Dataset]) -> "Questions":
        return cls(tuple((data.name, one) for data in sets for one in data.conversations))

    def __iter__(self) -> Iterator[tuple[str, Conversation, Question]]:
        return ((name, one, question) for name, one in self.conversations for question in one.questions)

    def __len__(self) -> int:
        return len(self.keys)

    def __add__(self, other: "Questions") -> "Questions":
        return Questions(self.conversations + other.conversations)

    @cached_property
    def keys(self) -> pd.DataFrame:
        return pd.DataFrame(
            [(name, one.id, question.id) for name, one, question in self], columns=QUESTION_KEY
        )

    @property
    def sets(self) -> dict[str, np.ndarray]:
        """Each data set's mask."""
        names = self.keys["dataset"]
        return {name: (names == name).to_numpy() for name in names.unique()}

    def where(self, mask: np.ndarray) -> "Questions":
        flags = iter(mask)
        return Questions(
            tuple(
                (name, replace(one, questions=kept))
                for name, one in self.conversations
                if (kept := tuple(question for question in one.questions if next(flags)))
            )
        )

    def folds(self, seed: int, count: int = FOLDS) -> list[np.ndarray]:
        """Masks that divide each data set by conversation, or by question if it has only one conversation."""
        random, fold = np.random.default_rng(seed), np.zeros(len(self), int)
        for mask in self.sets.values():
            units, names = pd.factorize(self.keys["conversation"][mask])
            units = units if len(names) > 1 else np.arange(len(units))
            fold[mask] = random.permutation(units.max() + 1)[units] % count
        return [fold == number for number in np.unique(fold)]


def load_sets(source: Any) -> list[Dataset]:
    """One data set, or a list of them. Their names are made distinct, since results are grouped by name."""
    sets: dict[str, Dataset] = {}
    sources = source if isinstance(source, list | tuple) else [source]
    for number, data in enumerate(map(load_dataset, sources), 1):
        name = f"{data.name} ({number})" if data.name in sets else data.name
        sets[name] = replace(data, name=name)
    if not sets:
        raise InputError("name at least one data set")
    return list(sets.values())


def select(source: Any, split: str | None, sample: int | None, seed: int) -> Questions:
    return Questions.of(data.select(split).sample(sample, seed) for data in load_sets(source))


def dev_and_test(sets: Sequence[Dataset], sample: int | None, seed: int) -> tuple[Questions, Questions, str]:
    """The questions to search on, those to measure the gain on, and words that describe the latter."""
    dev = test = Questions(())
    for data in sets:
        own = select(data, "dev", sample, seed)
        if "test" in data.splits:
            dev, test = dev + own, test + select(data, "test", sample, seed)
        elif len(own) < 2:
            raise InputError(f"{data.name} has no test split, and too few questions to set some aside")
        else:
            held = own.folds(seed, _HELD_OUT_FOLDS)[0]
            dev, test = dev + own.where(~held), test + own.where(held)
    description = "the test split"
    if untested := [data.name for data in sets if "test" not in data.splits]:
        part = f"a part of {' and '.join(untested)} that was set aside"
        description = part if len(untested) == len(sets) else f"{description}, and {part}"
    dev_ids, test_ids = ({(name, one.id) for name, one in part.conversations} for part in (dev, test))
    if dev_ids & test_ids:
        description += ", which shares conversations with dev"
    return dev, test, description
