"""How a claim is measured: by a comparison, an index sweep, or a projection for a device."""

import runpy
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache
from typing import Any

import pandas as pd

from memlab.errors import InputError, MemlabError
from memlab.eval.compare import compare
from memlab.eval.costs import DEFAULT_MODEL
from memlab.eval.datasets import Conversation, Dataset, Question, load_dataset
from memlab.eval.datasets.dataset import checksum
from memlab.eval.report import Report
from memlab.eval.rows import question_scores
from memlab.eval.tuning.index_sweep import sweep_index
from memlab.hardware.estimate import estimate
from memlab.models.readers import Reader
from memlab.paths import shipped

PROJECTED = ("latency_s", "vram_gib")  # Every other metric is measured.


class UntestableError(MemlabError):
    """Why a claim cannot be tested in this run. It goes into the table."""


@dataclass(frozen=True)
class Inputs:
    """What the command gives every experiment. `sample` takes the place of each one's own."""

    data: Dataset
    reader: Reader | None
    sample: int | None
    cache: bool

    def labelled(self) -> Dataset:
        labelled = self.data.where(lambda _, question: question.evidence and question.answerable)
        if not labelled.conversations:
            raise UntestableError(f"{self.data.name} has no answerable question with labelled evidence.")
        return labelled


@dataclass(frozen=True)
class Measured:
    """`rows` has `arm`, a column per metric and, if a row is a question, `cluster` and `question`."""

    rows: pd.DataFrame
    conditions: str

    def mean(self, arm: str, metric: str) -> float:
        if metric not in self.rows:
            raise InputError(f"unknown metric {metric!r}; its experiment has: {', '.join(self.rows.columns)}")
        values = self.rows[metric][self.rows["arm"] == arm].dropna()
        if values.empty:
            raise UntestableError(f"This run gave no {metric} for {arm!r}. {self.conditions}")
        return float(values.mean())


@cache
def methods() -> dict[str, Callable[..., Measured]]:
    # Microbenchmarks measure none of the runner's systems, so they lie beside their claims.
    beside = runpy.run_path(str(shipped("eval") / "experiments" / "claims" / "microbenchmarks.py"))["METHODS"]
    return {"compare": compare_systems, "estimate": project_prompts, "indexes": sweep_indexes} | beside


def compare_systems(
    inputs: Inputs,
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
    if reader and not inputs.reader:
        raise UntestableError("It needs a reader's answers, and this run has no reader.")
    data = load_dataset(dataset) if dataset else inputs.data
    cuts = [_asking(one, questions) if questions else one for one in data.conversations]
    if hours:
        cuts = [cut for one in cuts for cut in _windows(one, hours)]
    if not (kept := tuple(one for one in cuts if one.questions)):
        raise UntestableError(f"{data.name} has no question that suits it.")
    report = compare(
        replace(data, conversations=kept, checksum=checksum(kept)),
        systems,
        inputs.reader if reader else None,
        category=category,
        sample=inputs.sample or sample,
        live=live,
        profiles=[profile] if profile else [],
        cache=inputs.cache,
    )
    rows = report.questions
    failed = rows["reason"][rows["status"] == "failed"]
    conditions = [
        f"{data.name}, {rows['question_id'].nunique()} questions.",
        hours and f"Each is asked on the {hours:g} hours from the start of its evidence's session.",
        len(failed) and f"{len(failed)} answers failed: {failed.iloc[0]}.",
        reader and inputs.reader and f"Reader: {inputs.reader.name}.",
        profile and f"Projections: {DEFAULT_MODEL} on {profile}.",
    ]
    return Measured(_scores(report), " ".join(str(part) for part in conditions if part))


def _asking(conversation: Conversation, texts: Sequence[str]) -> Conversation:
    asked = (Question(f"{conversation.id}/{number}", text, None) for number, text in enumerate(texts))
    return replace(conversation, questions=tuple(asked))


def _windows(conversation: Conversation, hours: float) -> list[Conversation]:
    """The `hours` from the start of each session, with the questions whose evidence begins there and fits."""
    turns = sorted(conversation.turns, key=lambda turn: turn.time)
    starts = {turn.session: turn.time for turn in reversed(turns)}
    span, asked = timedelta(hours=hours), defaultdict(list)
    for question in conversation.questions:
        if evidence := sorted(conversation.evidence(question), key=lambda turn: turn.time):
            start = starts[evidence[0].session]
            if evidence[-1].time <= start + span:
                asked[start].append(replace(question, asked_at=start + span, before=None, session=None))
    return [
        replace(
            conversation,
            id=f"{conversation.id}@{start.isoformat()}",
            turns=tuple(turn for turn in turns if start <= turn.time <= start + span),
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
        injected=1 - rows["nothing_recalled"],
        prompt_tokens=rows["prompt_tokens"],
        lookup_s=rows["recall_ms"] / 1000,
        latency_s=rows["system"].map(costs["latency_s"]).astype(float),
        vram_gib=rows["system"].map(costs["vram_mib"]).astype(float) / 1024,
    )


def sweep_indexes(
    inputs: Inputs,
    indexes: Sequence[str],
    nprobe: Sequence[int],
    ef_search: Sequence[int],
    padding: int,
    sample: int,
) -> Measured:
    """An arm is named for the index that really ran and its width, such as "ivf 32"."""
    table = sweep_index(
        inputs.labelled(),
        indexes,
        nprobe=nprobe,
        ef_search=ef_search,
        padding=padding,
        split=None,
        sample=inputs.sample or sample,
        cache=inputs.cache,
    )
    arms = table["used"] + " " + table["nprobe"].fillna(table["ef_search"]).astype(str)
    first = table.iloc[0]
    conditions = (
        f"{inputs.data.name} padded to {first['passages']:,} passages, {first['questions']} questions."
    )
    return Measured(table.assign(arm=arms), conditions)


def project_prompts(
    inputs: Inputs, prompts: Mapping[str, int], profile: str, reply_tokens: int, flash_attn: bool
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
