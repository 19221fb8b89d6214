"""One way to run jobs here, over local processes, or on a Dask cluster.

A job carries all its input and returns all its output, so workers need no disk in common.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from memlab.errors import InputError, MemlabError, needs_extra

QUEUED_PER_WORKER = 4


@dataclass(frozen=True)
class Executor:
    """`map(function, items)` yields the results in the order of the items. `in_process` says whether the
    function runs in the caller's process, where it can share loaded models."""

    map: Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
    in_process: bool = False


@contextmanager
def open_executor(workers: int | str = 1) -> Iterator[Executor]:
    """`workers` is a number of local processes, or the address of a Dask scheduler."""
    if isinstance(workers, str) and ":" in workers:
        with needs_extra("dask"):
            from distributed import Client
        try:
            client = Client(workers, set_as_default=False)
        except (OSError, ValueError) as error:
            raise MemlabError(f"no Dask scheduler answers at {workers}: {error}") from error
        with client:
            yield Executor(partial(_map_on_cluster, client))
    elif not str(workers).isdecimal() or int(workers) < 1:
        raise InputError(
            f"workers must be 1 or more, or a Dask address such as tcp://host:8786, not {workers!r}"
        )
    elif int(workers) == 1:
        yield Executor(map, in_process=True)
    else:
        yield Executor(partial(_map_on_processes, int(workers)))


def _map_on_processes(count: int, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    # Unlike multiprocessing, joblib can send classes defined in a notebook, and needs no __main__ guard.
    from joblib import Parallel, delayed

    return Parallel(count, return_as="generator", batch_size=1)(map(delayed(function), items))


def _map_on_cluster(client: Any, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """The scheduler keeps each job until its result is here, so it can rerun those of a worker that dies."""
    window = QUEUED_PER_WORKER * max(1, sum(client.nthreads().values()))
    futures: deque[Any] = deque()
    for item in items:
        # Bound into the callable, the item is not searched by Dask for tasks and keys of its own.
        futures.append(client.submit(partial(function, item), pure=False))
        if len(futures) >= window:
            yield futures.popleft().result()
    while futures:
        yield futures.popleft().result()
