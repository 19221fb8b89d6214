"""Run a comparison's jobs, leaving out the work that an earlier run finished."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate, product
from typing import Any

from tqdm import tqdm

from memlab.eval.cache import Cache, digest
from memlab.eval.executors import Executor
from memlab.eval.provenance import describe_system
from memlab.eval.runner import Job, run_job

Result = dict[str, Any]


def run_jobs(jobs: list[Job], method: dict[str, Any], executor: Executor) -> list[list[Result]]:
    """Each system's result on each conversation. `method` is all else that those results depend on."""
    systems, store = jobs[0].systems, Cache("runs", jobs[0].cache)
    identities = [digest(method, describe_system(system)) for system in systems]
    contents = [digest(job.conversation) for job in jobs]

    results: dict[tuple[int, int], Result] = {}  # By the places of the conversation and the system.
    missing = defaultdict(list)
    for c, s in product(range(len(jobs)), range(len(systems))):
        if stored := store.get(digest(contents[c], identities[s])):
            results[c, s] = stored
        else:
            missing[c].append(s)

    waiting = [replace(jobs[c], systems=[systems[s] for s in todo]) for c, todo in missing.items()]
    for c, finished in zip(missing, _with_progress(waiting, executor), strict=True):
        for s, result in zip(missing[c], finished, strict=True):
            results[c, s] = result
            if systems[s].kind != "custom" and all(row["status"] != "failed" for row in result["rows"]):
                store.put(digest(contents[c], identities[s]), result)
    return [[results[c, s] for c in range(len(jobs))] for s in range(len(systems))]


def _with_progress(jobs: list[Job], executor: Executor) -> Iterator[list[Result]]:
    """A job in this process moves the bar with each reply, and one elsewhere when it ends."""
    sizes = [len(job.conversation.questions) * len(job.systems) for job in jobs]
    ends, current = [0, *accumulate(sizes)], 0
    interval = 0.5 if sys.stderr.isatty() or "ipykernel" in sys.modules else 20  # A log keeps every redraw.
    with tqdm(
        desc="comparing", total=ends[-1], unit="row", delay=2, mininterval=interval, smoothing=0, leave=False
    ) as bar:

        def advance(share: float) -> None:
            bar.update(int(ends[current] + share * sizes[current]) - bar.n)

        work = partial(run_job, progress=advance) if executor.in_process else run_job
        for finished in executor.map(work, jobs):
            advance(1)
            current += 1
            yield finished
