"""Memora and RealMem: one user's weeks with an assistant, where the messages have evidence and no answer.

Both are read from an archive of their repository. Their annotations choose the evidence, and no system
sees them.
"""

import json
import re
import tarfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from memlab.errors import InputError
from memlab.eval.datasets.assembly import assemble
from memlab.eval.datasets.dataset import Conversation, Dataset, Question
from memlab.io.files import check_size, shaped_like
from memlab.records import Turn

Record = dict[str, Any]

DEV_PERSONAS = {
    *("academic_researcher", "content_writer", "financial_analyst"),
    *("Adeleke_Okonjo", "Kenta_Tanaka", "Liam_O_Connor"),
}
MEMORA_FILES = r"data/weekly/(\w+)/(?:conversations/session|evaluation_questions)_\w+\.json"
_REALMEM_FILES = r"dataset/(\w+)_dialogues_256k\.json"
# The sets date a session by its day alone, so a day's sessions are spaced out to keep their order.
_MEMORA_SPACING, _REALMEM_SPACING = timedelta(seconds=20), timedelta(minutes=1)
_END_OF_DAY = timedelta(hours=23)


def read_memora(path: Path) -> Dataset:
    conversations = []
    for persona, files in files_by_persona(path, MEMORA_FILES):
        with shaped_like("a Memora persona", f"{path}, {persona}"):
            conversations.append(_memora(persona, files))
    return assemble(path.name, conversations)


def read_realmem(path: Path) -> Dataset:
    conversations = []
    for persona, files in files_by_persona(path, _REALMEM_FILES):
        with shaped_like("a RealMem persona", f"{path}, {persona}"):
            conversations.append(_realmem(persona, files[0]["dialogues"]))
    return assemble(path.name, conversations)


def _memora(persona: str, files: list[Record]) -> Conversation:
    turns, stating = [], defaultdict(list)
    for session in sorted((file for file in files if "conversation" in file), key=lambda s: s["session_id"]):
        number = session["session_id"]
        at = _day(session["date"]) + number * _MEMORA_SPACING
        for place, item in enumerate(session["conversation"]):
            if item["message"].strip():
                role = "user" if item["speaker"] == "user_agent" else "assistant"
                turns.append(Turn(f"{number}-{place}", item["message"], role, None, str(number), at))
                if role == "user" and item["share_memory"]:
                    stating[number].append(turns[-1])

    id, questions = f"memora-{persona}", list[Question]()
    for category, requests in (pair for file in files for pair in file.get("questions", {}).items()):
        for request in requests:
            items = (item for item in _remembered(request["memory_evidence"]) if stating[item["session_id"]])
            evidence = tuple(sorted({_stating_most(item, stating[item["session_id"]]).id for item in items}))
            if evidence:
                asked_at = _day(request["question_date"]) + _END_OF_DAY
                number = len(questions)
                questions.append(
                    Question(f"{id}-q{number}", request["question"], None, evidence, category, asked_at)
                )
    return Conversation(id, _split(persona), tuple(turns), tuple(questions))


def _remembered(evidence: Any) -> Iterator[Record]:
    """The items that name their session. How they are nested differs with the kind of request."""
    if isinstance(evidence, dict):
        if "session_id" in evidence:
            yield evidence
        evidence = list(evidence.values())
    if isinstance(evidence, list):
        for part in evidence:
            yield from _remembered(part)


def _stating_most(item: Record, turns: list[Turn]) -> Turn:
    wanted = _words(" ".join(str(value) for key, value in item.items() if not key.startswith("session_")))
    return max(turns, key=lambda turn: len(wanted & _words(turn.text)))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _realmem(persona: str, sessions: list[Record]) -> Conversation:
    id, turns, questions = f"realmem-{persona}", dict[str, Turn](), list[Question]()
    sources = dict(_realmem_sources(sessions))
    for number, session in enumerate(sessions):
        at, items = _day(session["current_time"]) + number * _REALMEM_SPACING, session["dialogue_turns"]
        replies: list[Record] = [*items[1:], {}]
        for place, (item, reply) in enumerate(zip(items, replies, strict=False)):
            if not item["content"].strip():
                continue
            turn = Turn(f"{number}-{place}", item["content"], item["speaker"].lower(), None, str(number), at)
            used = (
                sources.get((one["session_uuid"], one["content"])) for one in reply.get("memory_used") or ()
            )
            evidence = tuple(sorted({source for source in used if source in turns}))
            if item.get("is_query") and evidence:
                name, category = f"{id}-q{len(questions)}", item.get("category_name") or "general"
                questions.append(Question(name, turn.text, None, evidence, category, at, before=turn.id))
            turns[turn.id] = turn
    return Conversation(id, _split(persona), tuple(turns.values()), tuple(questions))


def _realmem_sources(sessions: list[Record]) -> Iterator[tuple[tuple[str, str], str]]:
    """Each memory entry with the turn that it quotes. Its `source_turn` counts from 0 or 1, so is no use."""
    for number, session in enumerate(sessions):
        texts = [item["content"] for item in session["dialogue_turns"]]
        for memory in session["extracted_memory"]:
            if (quoted := memory.get("source_content_snapshot")) in texts:
                yield (session["session_uuid"], memory["content"]), f"{number}-{texts.index(quoted)}"


def files_by_persona(path: Path, pattern: str) -> list[tuple[str, list[Record]]]:
    """Members are read in place and never unpacked, so their names cannot lead outside the archive."""
    files, size = defaultdict(list), 0
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                match = re.search(f"(?:^|/){pattern}$", member.name)
                if match and member.isfile() and (file := archive.extractfile(member)):
                    check_size(path, size := size + member.size)
                    files[match[1]].append(json.load(file))
    except (tarfile.TarError, EOFError, zlib.error, json.JSONDecodeError, UnicodeError) as error:
        raise InputError(f"{path} is damaged, or is not a .tar.gz archive: {error}") from error
    return sorted(files.items())


def _day(text: str) -> datetime:
    return datetime.fromisoformat(text.split()[0]).replace(tzinfo=UTC)


def _split(persona: str) -> str:
    return "dev" if persona in DEV_PERSONAS else "test"
