"""Settings, sample inputs and the closing sentence that the shipped notebooks share."""

import os
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from IPython.display import display

from memlab.eval.datasets import load_dataset
from memlab.notebook.panel import render
from memlab.paths import cache_dir, replacing

T = TypeVar("T")


def setup() -> None:
    """Make tables show long text, and dollar signs rather than formulas."""
    pd.set_option("display.html.use_mathjax", False)
    pd.set_option("display.max_colwidth", 160)
    pd.set_option("display.float_format", "{:z.3f}".format)


def unless_quick(usual: T, quick: T) -> T:
    """`quick` where MEMLAB_QUICK=1 asks for a run that only shows that the code works."""
    return quick if os.environ.get("MEMLAB_QUICK") == "1" else usual


def answer(*sentences: str) -> None:
    """Show a notebook's conclusion. It may quote the chats, so it is shown as text and not as Markdown."""
    text = " ".join(sentences)
    display({"text/html": render("answer", text=text), "text/plain": text}, raw=True)


def example_tables(dataset: Any = "bundled") -> tuple[pd.DataFrame, pd.DataFrame]:
    """A data set's first conversation as the two tables that a user would bring: chats and questions."""
    conversation = load_dataset(dataset).conversations[0]
    answered = (one for one in conversation.questions if one.answers is not None)
    questions = [(one.text, " | ".join(one.answers or ()), [*one.evidence]) for one in answered]
    return pd.DataFrame(conversation.turns), pd.DataFrame(
        questions, columns=["question", "answer", "evidence"]
    )


def example_chats() -> Path:
    """A file of unlabelled chats, to stand in for the user's own."""
    with replacing(path := cache_dir("examples") / "example-chats.csv") as scratch:
        example_tables()[0].to_csv(scratch, index=False)
    return path
