"""`compare`: run systems on a labelled data set, with one reader and one prompt, and report on them."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from memlab.config import Config
from memlab.errors import InputError
from memlab.eval.answering import CONFIDENCE, ReaderSource, open_reader, reader_or_none
from memlab.eval.cache import digest
from memlab.eval.costs import DEFAULT_MODEL, history_curves, measured_costs, projected_costs
from memlab.eval.datasets import Dataset, load_dataset
from memlab.eval.executors import open_executor
from memlab.eval.lineup import DEFAULT_SYSTEMS, resolve_systems
from memlab.eval.prompts import ANSWER_TOKENS, PROMPT_VERSION
from memlab.eval.provenance import code_version, describe_machine, describe_system
from memlab.eval.report import Report, check_folder
from memlab.eval.rows import row_frame
from memlab.eval.runner import Job, run_jobs
from memlab.eval.scoring import SCORING_VERSION
from memlab.eval.systems.source import BUFFER_ROUNDS
from memlab.hardware.profiles import Profile, load_profile
from memlab.hardware.shapes import load_shape

RUN_ID = "{run}"  # In the name of `out`, this stands for the run's id.


def compare(
    dataset: Any = "bundled",
    systems: Any = DEFAULT_SYSTEMS,
    reader: ReaderSource = None,
    *,
    split: str | None = None,
    language: str | None = None,
    category: str | None = None,
    conversations: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    config: Config | str | Path = "default",
    knobs: Mapping[str, Any] | None = None,
    live: bool = False,
    by_budget: bool = False,
    buffer_rounds: int = BUFFER_ROUNDS,
    n_ctx: int | None = None,
    reply_tokens: int = ANSWER_TOKENS,
    threads: int | None = None,
    judge: ReaderSource = None,
    profiles: Sequence[Profile | str | Path] = (),
    model: str | Path = DEFAULT_MODEL,
    measure: bool = True,
    workers: int | str = 1,
    cache: bool = True,
    name: str | None = None,
    out: str | Path | None = None,
    text: bool = True,
) -> Report:
    """Compare `systems` on `dataset`. Without a `reader` only the contexts are scored.

    `config` is that of `tiered`, and gives the other systems their budget and embedder. `knobs` change every
    system. With `live`, questions are asked within the last session. `by_budget` also measures evidence
    recall at five budgets. Latency and VRAM are projected for `model` on each of `profiles`, and measured
    here for a local reader unless `measure` is false. With `cache` false, nothing is written outside `out`,
    and with `text` false only ids and scores are written there. docs/evaluation.md has the details.
    """
    counts = {"conversations": conversations, "buffer_rounds": buffer_rounds, "reply_tokens": reply_tokens}
    for setting, value in counts.items():
        if value is not None and value < 1:
            raise InputError(f"{setting} must be at least 1, not {value}")
    config, reader, judge = Config.load(config).replace(knobs), reader_or_none(reader), reader_or_none(judge)
    if judge and not reader:
        raise InputError("a judge needs a reader whose answers it can judge")
    named = resolve_systems(systems, config, knobs)
    listed = [profiles] if isinstance(profiles, str | Path | Profile) else profiles
    devices = list({profile.name: profile for profile in map(load_profile, listed)}.values())
    shape = load_shape(model)
    data = _in_category(_in_language(load_dataset(dataset, split), language), category)
    if conversations:
        first = {one.id for one in data.conversations[:conversations]}
        data = data.where(lambda conversation, _: conversation.id in first)
    if sample and reader and any(one.answers is not None for one in data.questions):
        # The sample is the reader's work, so it is drawn from the questions that the reader will get.
        data = data.where(lambda _, question: question.answers is not None)
    data = data.sample(sample, seed)
    if out and (folder := Path(out).expanduser()).name == RUN_ID:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    elif out:
        check_folder(folder, text)

    settings: dict[str, Any] = {
        "live": live,
        "by_budget": by_budget,
        "buffer_rounds": buffer_rounds,
        "reply_tokens": reply_tokens,
    }
    with (
        open_reader(reader, n_ctx, threads) as answerer,
        open_reader(judge, threads=threads) as grader,
        open_executor(workers) as executor,
    ):
        # An open model cannot be sent to another process, so a worker opens its own from the same spec.
        asks, judges = (answerer, grader) if executor.in_process else (reader, judge)
        jobs = [
            Job(data.name, one, named, asks, cache, judges, n_ctx, threads, cache_contexts=cache, **settings)
            for one in data.conversations
            if one.questions
        ]
        labels = [system.label for system in named]
        records = sorted(run_jobs(jobs, executor), key=lambda row: labels.index(row["system"]))

    rows = row_frame(records)
    chosen = {"split": split, "language": language, "category": category, "sample": sample, "seed": seed}
    identity = settings | {
        "answer_check": config.answer_threshold if config.answer_check else None,
        "budget": config.budget,
        "reader": answerer and {"name": answerer.name, "n_ctx": answerer.n_ctx},
        "judge": grader and grader.name,
        "confidence": CONFIDENCE,
        "prompt_version": PROMPT_VERSION,
        "scoring_version": SCORING_VERSION,
        "code": code_version(),
        "dataset": _describe_dataset(data) | chosen,
        "systems": {system.label: describe_system(system) for system in named},
        "profiles": {device.name: device.knobs for device in devices},
        "projected_model": shape.name if devices else None,
    }
    # A user's system is known only by the contexts that it gave.
    is_custom = rows["system"].isin([system.label for system in named if system.kind == "custom"])
    own_contexts = rows.loc[is_custom, ["context", "context_tokens"]]
    manifest: dict[str, Any] = {
        "run": digest(identity, own_contexts.to_numpy().tolist())[:12],
        "name": name or data.name,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "machine": describe_machine(),
        **identity,
    }
    if out:
        folder = folder.with_name(manifest["run"]) if folder.name == RUN_ID else folder
        Report(rows, manifest).save_rows(folder, text)  # Hours of work must outlive a failure below.

    costs = projected_costs(rows, named, devices, shape)
    # A server's memory cannot be weighed from here, and its owner may pay for every extra prompt.
    if measure and answerer and isinstance(reader, str | Path) and "://" not in str(reader):
        for system in named:
            prompts = [row["prompt"] for row in records if row["system"] == system.label and "prompt" in row]
            costs += measured_costs(rows, system, prompts, reader, answerer, cache, threads)
    report = Report(rows, manifest, costs, history_curves(rows, named, devices, shape))
    if out:
        report.save(folder, text)
    return report


def _in_language(data: Dataset, language: str | None) -> Dataset:
    """Questions in one language about conversations in it: what a reader of that language can read."""
    if language in (None, "all"):
        return data
    kept = data.where(lambda conversation, question: conversation.language == question.language == language)
    if not kept.conversations:
        known = ", ".join(sorted({conversation.language for conversation in data.conversations}))
        raise InputError(f"{data.name} has no questions in the language {language!r}; it has: {known}")
    return kept


def _in_category(data: Dataset, pattern: str | None) -> Dataset:
    if pattern is None:
        return data
    kept = data.where(lambda _, question: fnmatchcase(question.category, pattern))
    if not kept.conversations:
        known = ", ".join(sorted({question.category for question in data.questions}))
        raise InputError(f"{data.name} has no questions in the category {pattern!r}; it has: {known}")
    return kept


def _describe_dataset(data: Dataset) -> dict[str, Any]:
    return {
        "name": data.name,
        "checksum": data.checksum,
        "credit": data.credit,
        "notes": list(data.notes),
        "conversations": len(data.conversations),
        "questions": len(data.questions),
    }
