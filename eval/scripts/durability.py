"""Kills writers at random, and runs several at once on one file; then counts what was lost or doubled."""

import argparse
import csv
import itertools
import multiprocessing
import random
import sqlite3
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory

from memlab import Memory
from memlab.paths import replacing

_PROCESSES = multiprocessing.get_context("spawn")
_LONGEST_LIFE_SECONDS = 0.15  # After a writer's first turn: long enough to reach every kind of write.


@dataclass(frozen=True)
class Outcome:
    trial: str
    processes: int
    acknowledged: int
    lost: int
    doubled: int
    unsearchable: int
    integrity: str

    @property
    def is_clean(self) -> bool:
        return not (self.lost or self.doubled or self.unsearchable) and self.integrity == "ok"


def _text(writer: int, number: int) -> str:
    return f"The parcel with the label w{writer}n{number}x has arrived."


def _write_until_killed(path: Path, writer: int, acknowledge: Connection) -> None:
    memory, choose = Memory(path), random.Random(writer)
    texts = (_text(writer, number) for number in itertools.count())
    while True:
        batch = list(itertools.islice(texts, choose.choice([1, 1, 1, 4])))
        memory.add_many([{"text": text, "session": str(writer)} for text in batch])
        acknowledge.send(batch)
        if choose.random() < 0.15:
            memory.end_session(str(writer))
        if choose.random() < 0.1:
            memory.forget(ids=[memory.add("A turn to erase, so that kills also land in an erasure.")])


def kills(path: Path, count: int, seed: int) -> Outcome:
    choose, acknowledged = random.Random(seed), []
    for writer in range(count):
        receiver, sender = _PROCESSES.Pipe(duplex=False)
        process = _PROCESSES.Process(target=_write_until_killed, args=(path, writer, sender), daemon=True)
        process.start()
        sender.close()
        acknowledged += receiver.recv()
        time.sleep(choose.uniform(0, _LONGEST_LIFE_SECONDS))
        process.kill()
        process.join()
        if process.exitcode is None or process.exitcode > 0:
            raise RuntimeError(f"writer {writer} failed before it was killed")
        with receiver, suppress(EOFError):
            while True:
                acknowledged += receiver.recv()
    return _audit("kills", count, path, acknowledged)


def _write_all(path: Path, writer: int, turns: int) -> list[str]:
    texts = [_text(writer, number) for number in range(turns)]
    with Memory(path) as memory:
        for number, text in enumerate(texts):
            memory.add(text, session=str(writer))
            if number % 10 == 0:
                memory.search(text)
    return texts


def writers(path: Path, count: int, turns: int) -> Outcome:
    with ProcessPoolExecutor(count, _PROCESSES) as pool:
        written = pool.map(_write_all, [path] * count, range(count), [turns] * count)
        acknowledged = list(itertools.chain.from_iterable(written))
    return _audit("writers", count, path, acknowledged)


def _audit(trial: str, processes: int, path: Path, acknowledged: list[str]) -> Outcome:
    with Memory(path) as memory:
        stored = Counter(record["text"] for record in memory.dump() if record["type"] == "turn")
        unsearchable = sum(text not in [hit.text for hit in memory.search(text)] for text in acknowledged)
    with closing(sqlite3.connect(path)) as connection:
        checks = ("PRAGMA integrity_check", "PRAGMA foreign_key_check")
        integrity = "; ".join(str(row[0]) for check in checks for row in connection.execute(check))
    lost = sum(not stored[text] for text in acknowledged)
    doubled = sum(stored[text] > 1 for text in acknowledged)
    return Outcome(trial, processes, len(acknowledged), lost, doubled, unsearchable, integrity)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--writers", type=int, default=4)
    parser.add_argument("--turns", type=int, default=250, help="for each of the writers")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("results/durability.csv"))
    arguments = parser.parse_args()

    with TemporaryDirectory() as folder:
        outcomes = [
            kills(Path(folder) / "kills.db", arguments.kills, arguments.seed),
            writers(Path(folder) / "writers.db", arguments.writers, arguments.turns),
        ]
    with replacing(arguments.out) as scratch, scratch.open("w", newline="") as file:
        table = csv.DictWriter(file, list(asdict(outcomes[0])), lineterminator="\n")
        table.writeheader()
        table.writerows(map(asdict, outcomes))
    print(arguments.out.read_text(), end="")
    return int(not all(outcome.is_clean for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
