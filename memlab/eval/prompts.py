"""The prompts that every system shares. Raise `PROMPT_VERSION` with any change to them."""

import re
from datetime import datetime

from memlab.eval.scoring import ABSTENTION
from memlab.records import Message
from memlab.retrieval.rendering import render_day

PROMPT_VERSION = 1
ANSWER_TOKENS = 32
SUMMARY_TOKENS = 256

_ROLE = (
    "Answer the question from the conversations, in a few words. "
    f'If they do not say, answer "{ABSTENTION.rstrip(".")}".'
)
_COUNTS_FROM_TODAY = re.compile(
    r"\b(?:ago|since|how long|today|yesterday)\b|\b(?:last|this|past) (?!time)"
    r"|[天周月年]前|多久|[今昨]天|上[周个]|[去今]年",
    re.IGNORECASE,
)


def answer_prompt(
    memory: str, question: str, today: datetime | None, position: str = "user"
) -> list[Message]:
    """The context comes before the question, so that questions on one context share a cached prefix."""
    # A small reader gives today's date as the answer to any "when", so it is told only where it matters.
    dated = f"Today is {render_day(today)}.\n" if today and _COUNTS_FROM_TODAY.search(question) else ""
    request = f"{dated}Question: {question}\nShort answer:"
    system, user = {
        "user": ([_ROLE], [memory, request]),
        "system-start": ([memory, _ROLE], [request]),
        "system-end": ([_ROLE, memory], [request]),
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
