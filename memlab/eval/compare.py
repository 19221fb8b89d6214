"""`compare`: run systems on a labelled data set, with one reader and one prompt, and report on them."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from memlab.config import Config
from memlab.errors import InputError
from memlab.eval.answering import ReaderSource, open_reader
from memlab.eval.cache import digest
from memlab.eval.costs import DEFAULT_MODEL, history_curves, measured_costs, projected_costs
from memlab.eval.datasets import Dataset, load_dataset
from memlab.eval.executors import open_executor
from memlab.eval.lineup import DEFAULT_SYSTEMS, System, resolve_systems
from memlab.eval.prompts import PROMPT_VERSION
from memlab.eval.provenance import code_version, describe_machine, describe_system
from memlab.eval.report import Report
from memlab.eval.resuming import run_jobs
from memlab.eval.rows import row_frame
from memlab.eval.runner import Job
from memlab.eval.scoring import SCORING_VERSION
from memlab.hardware.profiles import Profile, load_profile
from memlab.hardware.shapes import load_shape


def compare(
    dataset: Any = "bundled",
    systems: Any = DEFAULT_SYSTEMS,
    reader: ReaderSource = None,
    *,
    split: str | None = None,
    language: str | None = None,
    sample: int | None = None,
    seed: int = 0,
    config: Config | str | Path = "default",
    live: bool = False,
    n_ctx: int | None = None,
    judge: ReaderSource = None,
    profiles: Sequence[Profile | str | Path] = (),
    model: str | Path = DEFAULT_MODEL,
    measure: bool = True,
    workers: int | str = 1,
    cache: bool = True,
    out: str | Path | None = None,
) -> Report:
    """Compare `systems` on `dataset`. Without a `reader` only retrieval is scored.

    `config` is that of `tiered`, and gives the baselines their budget and embedder. With `live`, tiered
    systems are asked within the last session, which L1 holds. Latency and VRAM are projected for `model` on
    each of `profiles`, and measured here for a local reader unless `measure` is false. With `cache` false,
    nothing is written outside `out`. docs/evaluation.md has the details.
    """
    named = resolve_systems(systems, Config.load(config))
    listed = [profiles] if isinstance(profiles, str | Path | Profile) else profiles
    devices = list({profile.name: profile for profile in map(load_profile, listed)}.values())
    shape = load_shape(model)
    runs = [*named, *_on_profiles(named, devices)]
    data = _in_language(load_dataset(dataset, split), language).sample(sample, seed)
    if out:
        Path(out).expanduser().mkdir(mode=0o700, parents=True, exist_ok=True)  # Fail before hours of work.

    with ExitStack() as cleanup:
        answerer, grader = open_reader(reader, n_ctx, cleanup), open_reader(judge, None, cleanup)
        if grader and not answerer:
            raise InputError("a judge needs a reader whose answers it can judge")
        method = {
            "reader": answerer and {"name": answerer.name, "n_ctx": answerer.n_ctx},
            "judge": grader and grader.name,
            "live": live,
            "prompt_version": PROMPT_VERSION,
            "scoring_version": SCORING_VERSION,
            "code": code_version(),
        }
        executor = cleanup.enter_context(open_executor(workers))
        # An open model cannot be sent to another process, so a worker opens its own from the same spec.
        models = (answerer, grader) if executor.in_process else (answerer and reader, grader and judge)
        jobs = [
            Job(one, runs, *models, n_ctx, cache, live=live) for one in data.conversations if one.questions
        ]
        results = run_jobs(jobs, method, executor)

    records = [
        row | {"system": system.label, "profile": system.profile, "dataset": data.name}
        for system, own in zip(runs, results, strict=True)
        for result in own
        for row in result["rows"]
    ]
    rows = row_frame(records)
    identity = method | {
        "dataset": _describe_dataset(data)
        | {"split": split, "language": language, "sample": sample, "seed": seed},
        "systems": {system.label: describe_system(system) for system in named},
        "profiles": {device.name: device.knobs for device in devices},
        "projected_model": shape.name if devices else None,
    }
    # A user's system is known only by the contexts that it gave.
    run_id = digest(identity, [record.get("context_id") for record in records])[:12]
    created = datetime.now(UTC).isoformat(timespec="seconds")
    manifest = {"run": run_id, "created": created, "machine": describe_machine(), **identity}

    costs = projected_costs(rows, named, devices, shape)
    # A server's memory cannot be weighed from here, and its owner may pay for every extra prompt.
    if measure and answerer and isinstance(reader, str | Path) and "://" not in str(reader):
        for system, own in zip(named, results, strict=False):
            prompts = [prompt for result in own for prompt in result["prompts"]]
            costs += measured_costs(rows, system, prompts, reader, answerer, cache)
    report = Report(rows, manifest, costs, history_curves(rows, named, devices, shape))
    if out:
        report.save(out)
    return report


def _on_profiles(systems: Sequence[System], devices: Sequence[Profile]) -> Iterable[System]:
    """Profiles set the memory's knobs, so a baseline's one run serves them all."""
    for system in systems:
        for device in devices:
            if system.kind == "tiered" and device.knobs:
                yield replace(system, config=system.config.replace(device.knobs), profile=device.name)


def _in_language(data: Dataset, language: str | None) -> Dataset:
    """Questions in one language about conversations in it: what a reader of that language can read."""
    if language in (None, "all"):
        return data
    kept = data.where(lambda conversation, question: conversation.language == question.language == language)
    if not kept.conversations:
        known = ", ".join(sorted({conversation.language for conversation in data.conversations}))
        raise InputError(f"{data.name} has no questions in the language {language!r}; it has: {known}")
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
