"""The answer check: whether what an answer adds to its question stands together in one likely source."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from memlab.language.cues import asks_when
from memlab.language.dates import find_dates
from memlab.language.terms import terms

_VERDICT = re.compile(r"\W{0,4}(?:(?:yes|no)\b|是的|不是|没有|对[，。的])", re.IGNORECASE)
_ANY_DAY = datetime(2000, 1, 1, tzinfo=UTC)


def grounding(answer: str, question: str, context: str) -> float:
    """From 0 to 1. A line of the context is trusted as far as it holds the question's terms."""
    dates = find_dates(answer, _ANY_DAY) if asks_when(question) else []
    if dates and all(date.relative for date in dates):
        return 0.0  # "Yesterday" was true when it was said, and is not now.
    verdict = _VERDICT.match(answer)
    asked = set(terms(question))
    added = set(terms(answer[verdict.end() if verdict else 0 :])) - asked

    def grounded_in(line: str) -> float:
        held = set(terms(line))
        # A bare yes or no has nothing to look up; with no verdict either, the answer is an echo.
        share = len(added & held) / len(added) if added else float(bool(verdict))
        return share * (1 + len(asked & held)) / (1 + len(asked))

    return max(map(grounded_in, _dated_lines(context)), default=0.0)


def _dated_lines(context: str) -> Iterator[str]:
    """Each line with the date that it stands under."""
    stamp = ""
    for line in context.splitlines():
        stamp = line[: line.find("]") + 1] if line.startswith("[") else stamp
        yield f"{stamp} {line}"
