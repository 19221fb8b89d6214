"""Claims about whole systems: a comparison on questions, or a projection for a device."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

import pandas as pd

from memlab.eval.compare import compare
from memlab.eval.costs import DEFAULT_MODEL
from memlab.eval.datasets import Conversation, Dataset, Question, load_dataset
from memlab.eval.datasets.dataset import checksum
from memlab.eval.prompts import ANSWER_TOKENS
from memlab.eval.report import Report
from memlab.eval.reproduce.measurements import PROJECTED, Measured, Setting, UntestableError
from memlab.eval.rows import question_scores
from memlab.hardware.estimate import estimate


def compare_systems(
    setting: Setting,
    systems: Mapping[str, Any],
    sample: int | None = None,
    reader: bool = False,
    dataset: str | None = None,
    category: str | None = None,
    questions: Sequence[str] = (),
    hours: float = 0,
    live: bool = False,
    profile: str | None = None,
) -> Measured:
    """Each of `systems` is an arm. docs/designs.md describes the other arguments."""
    if reader and not setting.reader:
        raise UntestableError("It needs a reader's answers, and this run has no reader.")
    data = load_dataset(dataset) if dataset else setting.data
    cuts = [_asking(one, category, questions) for one in data.conversations]
    if hours:
        cuts = [cut for one in cuts for cut in _windows(one, hours)]
    if not (kept := tuple(one for one in cuts if one.questions)):
        raise UntestableError(f"{data.name} has no question that suits it.")
    report = compare(
        replace(data, conversations=kept, checksum=checksum(kept)),
        systems,
        setting.reader if reader else None,
        sample=setting.sample or sample,
        live=live,
        profiles=[profile] if profile else [],
        cache=setting.cache,
    )
    conditions = [_describe(data, report, hours)]
    if reader and setting.reader:
        conditions.append(f"Reader: {setting.reader.name}.")
    if profile:
        conditions.append(f"Projections: {DEFAULT_MODEL} on {profile}, a reply of {ANSWER_TOKENS} tokens.")
    return Measured(_scores(report), " ".join(conditions))


def _asking(conversation: Conversation, category: str | None, texts: Sequence[str]) -> Conversation:
    if texts:
        asked = (Question(f"{conversation.id}/{number}", text) for number, text in enumerate(texts))
    else:
        asked = (one for one in conversation.questions if category in (None, one.category))
    return replace(conversation, questions=tuple(asked))


def _windows(conversation: Conversation, hours: float) -> list[Conversation]:
    """The `hours` from the start of each session, with the questions whose evidence begins there and fits."""
    turns = {turn.id: turn for turn in sorted(conversation.turns, key=lambda turn: turn.time)}
    starts = {turn.session: turn.time for turn in reversed(turns.values())}
    span, asked = timedelta(hours=hours), defaultdict(list)
    for question in conversation.questions:
        if evidence := sorted((turns[id] for id in question.evidence), key=lambda turn: turn.time):
            start = starts[evidence[0].session]
            if evidence[-1].time <= start + span:
                asked[start].append(replace(question, asked_at=start + span))
    return [
        replace(
            conversation,
            id=f"{conversation.id}@{start.isoformat()}",
            turns=tuple(turn for turn in turns.values() if start <= turn.time <= start + span),
            questions=tuple(own),
        )
        for start, own in asked.items()
    ]


def _scores(report: Report) -> pd.DataFrame:
    scores = question_scores(report.questions)
    rows, costs = report.questions.loc[scores.index], report.hardware.set_index("system")
    present = scores["evidence_recall"] + scores["cited_recall"]
    return scores.assign(
        arm=rows["system"],
        question=rows["question_id"],
        evidence_found=(present > 0).astype(float).where(present.notna()),
        error_rate=1 - scores["accuracy"],
        injected=(rows["context_tokens"] > 0).astype(float),
        prompt_tokens=rows["prompt_tokens"],
        lookup_s=rows["recall_ms"] / 1000,
        latency_s=rows["system"].map(costs["latency_s"]).astype(float),
        vram_gib=rows["system"].map(costs["vram_mib"]).astype(float) / 1024,
    )


def _describe(data: Dataset, report: Report, hours: float) -> str:
    rows = report.questions
    asked = f"{data.name}, {rows['question_id'].nunique()} questions"
    if hours:
        asked += f", each on the {hours:g} hours from the start of its evidence's session"
    failed = rows["reason"][rows["status"] == "failed"]
    return f"{asked}." + (f" {len(failed)} answers failed: {failed.iloc[0]}." if len(failed) else "")


def project_prompts(
    setting: Setting, prompts: Mapping[str, int], profile: str, reply_tokens: int, flash_attn: bool
) -> Measured:
    """Each of `prompts`, given as its length in tokens, is an arm."""
    rows = []
    for arm, tokens in prompts.items():
        cost = estimate(DEFAULT_MODEL, profile, tokens + reply_tokens, tokens, flash_attn)
        if cost.prefill_s is None or cost.decode_ms is None:
            raise UntestableError(f"The profile {profile} has no speeds.")
        rows.append((arm, cost.prefill_s + reply_tokens * cost.decode_ms / 1000, cost.vram_mib / 1024))
    conditions = (
        f"{DEFAULT_MODEL} on {profile}, a reply of {reply_tokens} tokens, "
        f"flash attention {'on' if flash_attn else 'off'}."
    )
    return Measured(pd.DataFrame(rows, columns=["arm", *PROJECTED]), conditions)
