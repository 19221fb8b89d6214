"""Checks what users hand in, and turns it into `Turn`s that are safe to store."""

import hashlib
import numbers
import sys
import uuid
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time
from typing import Any, cast, get_args

import numpy as np

from memlab import limits
from memlab.errors import InputError
from memlab.language.secrets import mask_secrets
from memlab.records import FactKind, Turn

TimeLike = datetime | date | np.datetime64 | str | float | None

_FIELDS = Turn.__slots__
_MESSAGE_FIELDS = (
    *("content", "name", "refusal", "annotations", "audio", "tool_calls", "tool_call_id", "function_call"),
    *("reasoning", "reasoning_content", "thinking", "images", "tool_name"),
)
_ROLES = {"human": "user", "ai": "assistant", "bot": "assistant", "model": "assistant", "developer": "system"}
_ROLES |= {"function": "tool"} | {role: role for role in ("user", "assistant", "system", "tool")}


def clean_text(value: object, what: str, limit: int) -> str:
    if not isinstance(value, str):
        raise InputError(f"{what} must be text, not {type(value).__name__}")
    if len(value) > limit:
        raise InputError(f"{what} has {len(value):,} characters; the limit is {limit:,}")
    # Half of a surrogate pair has no UTF-8 form, so it becomes the replacement character.
    return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def clean_name(value: object, what: str) -> str:
    is_key = isinstance(value, numbers.Integral | uuid.UUID)
    return clean_text(str(value) if is_key else value, what, limits.NAME_CHARACTERS)


def clean_ids(value: object) -> set[str]:
    """One id or many. A string is one id, never the ids of its characters."""
    is_many = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return {clean_name(id, "id") for id in (cast(Iterable[object], value) if is_many else [value])}


def clean_count(value: object, what: str) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < 0:
        raise InputError(f"{what} must be a whole number, 0 or more, not {value!r}")
    return min(int(value), 2**31)  # More than any memory holds, and safe in 64-bit arithmetic.


def clean_kind(value: object) -> FactKind:
    if value not in get_args(FactKind):
        raise InputError(f"kind must be one of {', '.join(get_args(FactKind))}, not {value!r}")
    return cast(FactKind, value)


def clean_time(value: TimeLike, what: str = "at") -> datetime:
    """A time with an offset. None is now, in the local zone; a time without a zone is UTC."""
    if value is None:
        return datetime.now().astimezone()
    try:
        if isinstance(value, str):
            moment = datetime.fromisoformat(value.strip())
        elif isinstance(value, datetime):
            moment = datetime.combine(value.date(), value.timetz())  # A plain one, where pandas gave its own.
        elif isinstance(value, date):
            moment = datetime.combine(value, time())
        elif isinstance(value, np.datetime64):
            moment = datetime.fromisoformat(str(np.datetime_as_string(value, "us")))
        else:
            moment = datetime.fromtimestamp(value, UTC)
    except (ValueError, TypeError, OverflowError, OSError):
        raise InputError(f"{what} must be a datetime, ISO 8601 text or Unix seconds, not {value!r}") from None
    if not 1000 <= moment.year <= 9000:
        raise InputError(f"{what} must lie in the years 1000 to 9000, not be {value!r}")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def clean_turns(items: Iterable[Turn | Mapping[str, Any]], mask: bool) -> list[Turn]:
    turns = []
    repeats: Counter[str] = Counter()
    for number, item in enumerate(items, 1):
        try:
            turns.append(_clean_turn(item, mask, repeats))
        except InputError as error:
            raise InputError(f"turn {number}: {error}") from None
    return turns


def _is_missing(value: Any) -> bool:
    """None, or a dataframe's empty cell: NaN and NaT differ from themselves, and NA cannot be compared."""
    if isinstance(value, numbers.Real | datetime | np.datetime64):
        return bool(value != value)
    return value is None or value is getattr(sys.modules.get("pandas"), "NA", None)


def _from_message(message: Mapping[str, Any]) -> dict[str, Any]:
    """A turn's fields from an OpenAI-shaped message. Only what was said is kept: no image or tool call."""
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, list):
        parts = (p.get("text") or p.get("refusal") if isinstance(p, Mapping) else p for p in content)
        content = "\n".join(clean_text(part, "content", limits.TURN_CHARACTERS) for part in parts if part)
    own = {name: value for name, value in message.items() if name not in _MESSAGE_FIELDS}
    return {"text": content, "speaker": message.get("name"), **own}


def _clean_turn(item: Turn | Mapping[str, Any], mask: bool, repeats: Counter[str]) -> Turn:
    if isinstance(item, Turn):
        item = {name: getattr(item, name) for name in _FIELDS}
    if not isinstance(item, Mapping):
        raise InputError(f"expected a dict with a 'text' or a 'content', not {type(item).__name__}")
    if "text" not in item and ("content" in item or "tool_calls" in item):
        item = _from_message(item)
    if unknown := [name for name in item if name not in _FIELDS]:
        raise InputError(f"unknown field {unknown[0]!r}; a turn has {', '.join(_FIELDS)}")
    given = {name: value for name, value in item.items() if not _is_missing(value)}
    text = clean_text(given.get("text"), "text", limits.TURN_CHARACTERS)
    text = mask_secrets(text) if mask else text
    role = _ROLES.get(clean_name(given.get("role", "user"), "role").strip().lower())
    if role is None:
        raise InputError(
            f"role must be user, assistant, system or tool, not {given['role']!r}; names go in speaker"
        )
    speaker = clean_name(given.get("speaker", ""), "speaker") or None
    session, at = clean_name(given.get("session", "default"), "session"), clean_time(given.get("at"))
    if "id" in given:
        id = clean_name(given["id"], "id")
    elif "at" in given:
        # From the content, so that adding it again does nothing; counted, so that a second "ok" is kept.
        content = repr((session, role, speaker, at.timestamp(), text))
        repeats[content] += 1
        id = hashlib.sha256(f"{content}{repeats[content]}".encode()).hexdigest()[:20]
    else:
        id = uuid.uuid4().hex[:20]
    return Turn(id, text, role, speaker, session, at)
