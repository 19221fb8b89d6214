"""LoCoMo: long chats between two people. Only the turns are read, never the annotations beside them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC
from pathlib import Path
from typing import Any

from dateutil.parser import parse

from memlab.errors import InputError
from memlab.eval.datasets.assembly import assemble
from memlab.eval.datasets.dataset import Conversation, Dataset, Question
from memlab.io.files import shaped_like
from memlab.io.json_values import read_json
from memlab.records import Turn

_CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "adversarial"}
_DEV = {"conv-26", "conv-30", "conv-41", "conv-42", "conv-43"}
_EVIDENCE = re.compile(r"D:?0*(\d{1,4}):0*(\d{1,4})")
_REMARK = re.compile(r" ?\([^()]*\)")


def read_locomo(path: Path, errata_path: Path | None = None) -> Dataset:
    errata = _read_errata(errata_path) if errata_path else {}
    conversations, dropped, corrected = [], 0, 0
    for position, (where, record) in enumerate(read_json(path)):
        with shaped_like("a LoCoMo conversation", where):
            id, turns = record["sample_id"], tuple(_turns(record["conversation"]))
            known = {turn.id for turn in turns}
            questions = []
            for number, item in enumerate(record["qa"]):
                question = _question(f"{id}-q{number}", item)
                if erratum := errata.get(f"locomo_{position}_qa{number}"):
                    if erratum.text.strip() != question.text.strip():
                        raise InputError(f"{errata_path} does not match question {number} of {where}")
                    answers = erratum.answers or question.answers
                    question = replace(
                        question, answers=answers, evidence=erratum.evidence or question.evidence
                    )
                    corrected += 1
                evidence = tuple(id for id in question.evidence if id in known)
                dropped += len(question.evidence) - len(evidence)
                questions.append(replace(question, evidence=evidence))
        conversations.append(Conversation(id, "dev" if id in _DEV else "test", turns, tuple(questions)))
    notes = [f"{dropped} evidence ids name no turn and were dropped"] if dropped else []
    if errata_path:
        notes.append(f"{corrected} questions were corrected by the errata")
    return assemble(path.name, conversations, notes)


def _turns(conversation: dict[str, Any]) -> Iterator[Turn]:
    numbers = sorted(int(match[1]) for key in conversation if (match := re.fullmatch(r"session_(\d+)", key)))
    for number in numbers:
        session = f"session_{number}"
        at = parse(conversation[f"{session}_date_time"]).replace(tzinfo=UTC)
        for item in conversation[session]:
            caption = f" [shares {item['blip_caption']}]" if item.get("blip_caption") else ""
            yield Turn(item["dia_id"], item["text"] + caption, "user", item["speaker"], session, at)


def _question(id: str, item: dict[str, Any]) -> Question:
    category = _CATEGORIES[item["category"]]
    answers = () if category == "adversarial" else (str(item["answer"]),)
    return Question(id, item["question"], answers, _evidence(item["evidence"]), category)


def _evidence(labels: list[str]) -> tuple[str, ...]:
    """Labels come in forms such as "D8:6; D9:17", "D30:05" and "D:11:26"."""
    parts = (part for label in labels for part in re.split(r"[;,\s]+", label) if part)
    return tuple(dict.fromkeys(_EVIDENCE.sub(r"D\1:\2", part) for part in parts))


def _read_errata(path: Path) -> dict[str, Question]:
    errata = {}
    for where, item in read_json(path):
        with shaped_like("a LoCoMo erratum", where):
            answers: tuple[str, ...] = ()
            if item["error_type"] != "WRONG_CITATION":
                # The auditors explain themselves in brackets, which no reader's answer would repeat.
                answer = str(item["correct_answer"])
                answers = tuple(dict.fromkeys([answer, _REMARK.sub("", answer) or answer]))
            evidence = _evidence(item["correct_evidence"] or [])
            errata[item["question_id"]] = Question(item["question_id"], item["question"], answers, evidence)
    return errata
