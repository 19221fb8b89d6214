"""The prompts that every system shares. Raise `PROMPT_VERSION` with any change to them."""

from datetime import datetime

from memlab.eval.scoring import ABSTENTION
from memlab.records import Message
from memlab.retrieval.rendering import render_day

PROMPT_VERSION = 1
ANSWER_TOKENS = 32
SUMMARY_TOKENS = 256

_ROLE = "You answer questions about earlier conversations."


def answer_prompt(
    context: str, question: str, today: datetime | None, position: str = "user"
) -> list[Message]:
    """The context comes before the question, so that questions on one context share a cached prefix."""
    memory = f"Earlier conversations:\n{context}" if context else ""
    request = (
        (f"Today is {render_day(today)}.\n" if today else "")
        + f"Question: {question}\n"
        + f'Answer in a few words. If the conversations do not say, answer "{ABSTENTION}"'
    )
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
