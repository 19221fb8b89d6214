import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
from distributed import Client, LocalCluster
from harness_fakes import WordReader, conversation, dataset

import memlab
from memlab.errors import InputError
from memlab.eval.executors import open_executor

DATA = dataset(*(conversation(name) for name in "abcd"))
SYSTEMS = ["buffer", "tiered"]


class DyingReader(WordReader):
    """Kills the first worker that asks it anything."""

    def __init__(self, marker):
        super().__init__()
        self.marker = marker

    def complete(self, *arguments):
        try:
            self.marker.touch(exist_ok=False)
        except FileExistsError:
            return super().complete(*arguments)
        os.kill(os.getpid(), signal.SIGKILL)


def rows(reader, workers):
    return memlab.compare(DATA, SYSTEMS, reader, workers=workers, cache=False).questions.drop(
        columns="recall_ms"
    )


@pytest.fixture(scope="module")
def serial():
    return rows(WordReader(), 1)


def test_local_processes_give_the_serial_rows(serial):
    pd.testing.assert_frame_equal(rows(WordReader(), 2), serial)


def test_a_dask_cluster_gives_the_serial_rows_also_when_a_worker_is_killed(serial, tmp_path):
    with ExitStack() as cleanup:
        cluster = LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None, protocol="tcp://")
        address, workers = cleanup.enter_context(cluster).scheduler_address, []
        for name in ("one", "two"):
            # Each worker has a folder and a cache of its own.
            (home := tmp_path / name).mkdir()
            env = os.environ | {"MEMLAB_CACHE": str(home), "PYTHONPATH": str(Path(__file__).parent)}
            options = ["--host=127.0.0.1", "--nthreads=1", "--no-nanny", "--no-dashboard", "--memory-limit=0"]
            command = [sys.executable, "-m", "distributed.cli.dask_worker", address, *options]
            workers.append(cleanup.enter_context(subprocess.Popen(command, cwd=home, env=env)))
            cleanup.callback(workers[-1].kill)
        cleanup.enter_context(Client(address, set_as_default=False)).wait_for_workers(2, timeout=120)

        pd.testing.assert_frame_equal(rows(WordReader(), address), serial)
        pd.testing.assert_frame_equal(rows(DyingReader(tmp_path / "killed"), address), serial)
        assert {worker.poll() for worker in workers} == {None, -signal.SIGKILL}


@pytest.mark.parametrize("workers", [0, -1, "many", 1.5])
def test_a_bad_worker_count_is_named(workers):
    with pytest.raises(InputError, match="workers must be"), open_executor(workers):
        pass
