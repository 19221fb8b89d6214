"""The answer check: whether what an answer adds to its question stands together in one likely source."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from memlab.language.cues import asks_when
from memlab.language.dates import find_dates
from memlab.language.terms import terms

_VERDICT = re.compile(r"\W{0,4}(?:(?:yes|no)\b|是的|不是|没有|对[，。的])", re.IGNORECASE)
_ENTRY_START = re.compile(r"\n(?=\[)")
_ANY_DAY = datetime(2000, 1, 1, tzinfo=UTC)


def grounded_in(answer: str, question: str, sources: Iterable[tuple[str, float]]) -> float:
    """From 0 to 1. Each source comes with the trust, from 0 to 1, that it is the one to answer from."""
    dates = find_dates(answer, _ANY_DAY) if asks_when(question) else []
    if dates and all(date.relative for date in dates):
        return 0.0  # "Yesterday" was true when it was said, and is not now.
    verdict = _VERDICT.match(answer)
    added = set(terms(answer[verdict.end() if verdict else 0 :])) - set(terms(question))

    def share(text: str) -> float:
        # A bare yes or no has nothing to look up; with no verdict either, the answer is an echo.
        return len(added.intersection(terms(text))) / len(added) if added else float(bool(verdict))

    return max((share(text) * trust for text, trust in sources), default=0.0)


def grounding(answer: str, question: str, context: str) -> float:
    """The same for any plain text, where an entry is trusted as far as it holds the question's terms."""
    asked = set(terms(question))
    entries = _ENTRY_START.split(context) if context else []
    sources = ((entry, len(asked.intersection(terms(entry))) / max(1, len(asked))) for entry in entries)
    return grounded_in(answer, question, sources)
