"""Settings and sample inputs that the shipped notebooks share."""

import os
from typing import Any, TypeVar

import pandas as pd

from memlab.eval.datasets import load_dataset

T = TypeVar("T")


def setup() -> None:
    """Make tables show long text, and dollar signs rather than formulas."""
    pd.set_option("display.html.use_mathjax", False)
    pd.set_option("display.max_colwidth", 160)
    pd.set_option("display.float_format", "{:z.3f}".format)


def unless_quick(usual: T, quick: T) -> T:
    """`quick` where MEMLAB_QUICK=1 asks for a run that only shows that the code works."""
    return quick if os.environ.get("MEMLAB_QUICK") == "1" else usual


def example_tables(dataset: Any = "bundled") -> tuple[pd.DataFrame, pd.DataFrame]:
    """A data set's first conversation as the two tables that a user would bring: chats and questions."""
    conversation = load_dataset(dataset).conversations[0]
    chats = pd.DataFrame(conversation.turns)
    questions = [(one.text, " | ".join(one.answers), [*one.evidence]) for one in conversation.questions]
    return chats, pd.DataFrame(questions, columns=["question", "answer", "evidence"])
