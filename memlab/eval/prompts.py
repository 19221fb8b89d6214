"""The prompts that every system shares. Raise `PROMPT_VERSION` with any change to them."""

from datetime import datetime

from memlab.eval.scoring import ABSTENTION
from memlab.records import Message
from memlab.retrieval.rendering import render_day

PROMPT_VERSION = 2
ANSWER_TOKENS = 64
SUMMARY_TOKENS = 256

_ROLE = (
    "Answer the question from the conversations, in a few words. "
    f'If they do not say, answer "{ABSTENTION.rstrip(".")}".'
)


def answer_prompt(context: str, question: str, today: datetime, position: str = "user") -> list[Message]:
    """The question comes last, so that questions on one context share a prefix, which is read once."""
    # Beside the question, the date is what a small reader answers to any "when".
    role = f"Today is {render_day(today)}. {_ROLE}"
    request = f"Question: {question}\nShort answer:"
    system, user = {
        "user": ([role], [context, request]),
        "system-start": ([context, role], [request]),
        "system-end": ([role, context], [request]),
    }[position]
    return [
        Message(role="system", content="\n\n".join(filter(None, system))),
        Message(role="user", content="\n\n".join(filter(None, user))),
    ]


def summary_prompt(summary: str, lines: str) -> list[Message]:
    content = (
        f"Summary so far:\n{summary or '(none)'}\n\nNew lines of conversation:\n{lines}\n\n"
        "Write a new summary that adds the new lines to the summary so far. Keep names, dates and numbers."
    )
    return [Message(role="user", content=content)]
