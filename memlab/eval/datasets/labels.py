"""A data set from a user's own chats and a table of questions about them."""

import ast
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

from memlab.errors import InputError
from memlab.eval.datasets.assembly import assemble, distinct_texts, language_of
from memlab.eval.datasets.dataset import Conversation, Dataset, Question
from memlab.io.chats import Source, read_chats, resolve
from memlab.io.dumps import is_dump, read_dump
from memlab.io.messages import Findings, distinct_turns, fingerprint
from memlab.io.tables import Columns, cell_text, keyword, read_table
from memlab.io.times import TimeReader
from memlab.memory import Memory
from memlab.records import Turn
from memlab.writing.intake import clean_turns

Chats: TypeAlias = "Memory | Source | Sequence[Memory | Source | Turn]"

_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
_COLUMNS = Columns(
    {
        "text": "question text query questiontext questions 问题",
        "answers": "answer answers expectedanswer expected correctanswer 答案",
        "evidence": "evidence evidenceids evidenceid quote phrase turnids turnid 证据",
        "id": "questionid id",
        "category": "category type questiontype 类别",
        "asked_at": "askedat asked at date timestamp time",
        "language": "language",
        "split": "split",
    },
    required=("text", "answers"),
)
_QUOTED = r'"[^"]+"|“[^“”]+”|「[^「」]+」'
_ITEM = re.compile(rf'{_QUOTED}|[^\s,;|，；、"“「]+')
_SEPARATOR = re.compile(r"[\s,;|，；、]+")
_NO_VALUE = ("", "-", "n/a", "#n/a", "nan", "null", "unanswerable")
_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")


def label(
    chats: Chats,
    questions: Source,
    *,
    scope: str = "default",
    name: str = "own",
    encoding: str | None = None,
    date_order: str | None = None,
    timezone: str | None = None,
) -> Dataset:
    """Join chats (a `Memory`'s `scope`, or anything that can be imported) with a table of questions.

    The table has the columns question, answer and evidence. An empty answer marks an unanswerable
    question and "|" separates acceptable ones. Evidence is turn ids, or "quoted phrases" from the turns.
    """
    times, findings = TimeReader.of(date_order, timezone), Findings()
    turns = chat_turns(chats, scope, findings, times, encoding)
    table = read_table(resolve(questions), _COLUMNS, encoding)
    times = times.learn(row.get("asked_at") for _, row in table)
    evidence = _Evidence(turns)
    by_id: dict[str, Question] = {}
    for where, row in table:
        question = _question(where, row, evidence, times)
        if by_id.setdefault(question.id, question) is not question:
            raise InputError(f"{where} repeats an earlier question or its id")
    if not (asked := tuple(by_id.values())):
        raise InputError("the table of questions has a header but no rows")
    notes = [*findings.notes, *table.notes, *(f"skipped {n}: {why}" for why, n in findings.skipped.items())]
    if unlabelled := sum(question.answerable and not question.evidence for question in asked):
        notes.append(f"{unlabelled} answerable questions have no evidence and so no recall score")
    language = language_of(*(turn.text for turn in turns))
    return assemble(name, [Conversation(name, None, turns, asked, language)], notes)


def chat_turns(
    chats: Chats, scope: str, findings: Findings, times: TimeReader, encoding: str | None = None
) -> tuple[Turn, ...]:
    """The turns of one source or of several, in time order and with the ids that an import gives them."""

    def read(source: Any) -> Iterable[Turn]:
        if isinstance(source, Turn):
            return [source]
        if isinstance(source, Memory):
            return _dumped_turns(source.dump(), scope)
        if isinstance(path := resolve(source), Path) and path.is_file():
            if path.suffix.lower() in _DATABASE_SUFFIXES:
                with Memory(path, config=None) as memory:
                    return read(memory)
            if is_dump(path, encoding):
                return _dumped_turns(read_dump(path, encoding), scope)
        return read_chats(source, findings, times, encoding)

    sources = chats if isinstance(chats, list | tuple) else [chats]
    turns = [turn for turn in distinct_turns(chain.from_iterable(map(read, sources))) if turn.text.strip()]
    if not turns:
        raise InputError("the chats hold no turns; for a memory, check scope= (--scope)")
    # Exports often list the newest chat first, and a question is asked after the last turn.
    return tuple(sorted(turns, key=lambda turn: turn.time) if all(turn.at for turn in turns) else turns)


def _dumped_turns(records: Iterable[dict[str, Any]], scope: str) -> list[Turn]:
    own = (record for record in records if record["type"] == "turn" and record["scope"] == scope)
    return clean_turns(({name: record.get(name) for name in Turn.__slots__} for record in own), mask=False)


def question_id(text: str, asked_at: datetime | None = None) -> str:
    """Named by content, so that questions can be added or sorted and runs still pair up."""
    return f"q-{fingerprint(_fold(text), asked_at and asked_at.timestamp())[:8]}"


def _question(where: str, row: dict[str, Any], evidence: "_Evidence", times: TimeReader) -> Question:
    if not (text := cell_text(row.get("text"))):
        raise InputError(f"{where} has no question")
    if all(keyword(row.get(field)) in _NO_VALUE for field in ("answers", "evidence")):
        row = row | {"answers": None, "evidence": None}
    answers = _listed(row.get("answers"))
    if answers is None:
        answers = cell_text(row.get("answers")).split("|")
    asked_at = times.read(row.get("asked_at"), where)
    return Question(
        id=cell_text(row.get("id")) or question_id(text, asked_at),
        text=text,
        answers=distinct_texts(map(cell_text, answers)),
        evidence=evidence.ids(where, row.get("evidence")),
        category=keyword(row.get("category")) or "general",
        asked_at=asked_at,
        language=keyword(row.get("language")) or language_of(text),
        split=keyword(row.get("split")) or None,
    )


class _Evidence:
    def __init__(self, turns: tuple[Turn, ...]) -> None:
        self._turns = {turn.id: turn for turn in turns}

    @cached_property
    def _texts(self) -> dict[str, str]:
        return {id: _fold(turn.text) for id, turn in self._turns.items()}

    def ids(self, where: str, cell: Any) -> tuple[str, ...]:
        items = _listed(cell)
        if items is None:
            items = self._split(cell_text(cell))
        return distinct_texts(self._id(where, item) for item in distinct_texts(map(cell_text, items)))

    def _split(self, text: str) -> list[str]:
        """Ids and quoted phrases side by side, or else a phrase: CSV eats the quotes around a whole cell."""
        if text in self._turns:
            return [text]
        items = _ITEM.findall(text)
        whole = not _SEPARATOR.sub("", _ITEM.sub("", text))
        if whole and all(item in self._turns or re.fullmatch(_QUOTED, item) for item in items):
            return items
        return [text] if self._find(text) else re.split(r"[;|；\n]", text)

    def _find(self, phrase: str) -> list[str]:
        wanted = _fold(phrase)
        if len(wanted) > 2 and wanted[0] + wanted[-1] in ('""', "''", "「」"):
            wanted = wanted[1:-1].strip()
        found = [id for id, text in self._texts.items() if wanted in text]
        return [id for id in found if self._texts[id] == wanted] or found

    def _id(self, where: str, item: str) -> str:
        if item in self._turns:
            return item
        # A bare number is a mistyped id or a row number, and would match any turn that has those digits.
        found = [] if item.isdigit() else self._find(item)
        if not found:
            raise InputError(f"{where}: evidence {item!r} is neither a turn's id nor a phrase in any turn")
        if len(found) > 1:
            raise InputError(
                f"{where}: the phrase {item!r} is in {len(found)} turns ({', '.join(found[:5])}); "
                "quote more of it, or give the id"
            )
        return found[0]


def _listed(cell: Any) -> list[Any] | None:
    """The items of a list, also of one that pandas has written into a CSV cell."""
    if isinstance(cell, str) and cell.strip()[0] + cell.strip()[-1] in ("[]", "()"):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            cell = ast.literal_eval(cell.strip())
    return list(cell) if isinstance(cell, list | tuple) else None


def _fold(text: str) -> str:
    """Retyped text differs in case, spacing and the style of its quotes."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_PLAIN_QUOTES).casefold().split())
