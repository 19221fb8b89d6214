"""The public data sets that load by name: whose they are, and where their files come from."""

import os
import tarfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from memlab.errors import InputError
from memlab.eval.datasets.dataset import Dataset
from memlab.eval.datasets.locomo import read_locomo
from memlab.eval.datasets.longmemeval import read_longmemeval
from memlab.eval.datasets.native import read_native
from memlab.eval.datasets.personas import read_memora, read_realmem
from memlab.io.files import check_size
from memlab.io.json_values import read_json
from memlab.io.times import TimeReader
from memlab.paths import cache_dir, replacing


@dataclass(frozen=True)
class PublicFile:
    """One file of a public set. `names` are those it may have on disk, the official one first."""

    folder: str
    names: tuple[str, ...]
    url: str
    needs_conversion: bool = False


@dataclass(frozen=True)
class PublicSet:
    read: Callable[..., Dataset]
    sources: tuple[PublicFile, ...]
    credit: str


_LONGMEMEVAL = "https://huggingface.co/datasets/xiaowu0162/longmemeval-cleaned/resolve/main"
_LOCOMO = PublicFile(
    "locomo",
    ("locomo10.json",),
    "https://raw.githubusercontent.com/snap-research/locomo/main/data/locomo10.json",
)
_ERRATA = PublicFile(
    "locomo",
    ("errors.json", "errata.json"),
    "https://raw.githubusercontent.com/dial481/locomo-audit/main/errors.json",
)
_LONGMEMEVAL_S = PublicFile(
    "longmemeval",
    ("longmemeval_s_cleaned.json", "longmemeval_s.json", "longmemeval_s_sample.json"),
    f"{_LONGMEMEVAL}/longmemeval_s_cleaned.json",
)
_LONGMEMEVAL_ORACLE = PublicFile(
    "longmemeval",
    ("longmemeval_oracle.json", "longmemeval_oracle_sample.json"),
    f"{_LONGMEMEVAL}/longmemeval_oracle.json",
)
_LIFEBENCH = PublicFile(
    "lifebench-zh", ("lifebench-zh.jsonl",), "https://github.com/1754955896/LifeBench", True
)
_MEMORA = PublicFile(
    "memora", ("memora.tar.gz", "official.tar.gz"), "https://github.com/geniesinc/Memora/archive/HEAD.tar.gz"
)
_REALMEM = PublicFile(
    "realmem",
    ("realmem.tar.gz", "official.tar.gz"),
    "https://github.com/AvatarMemory/RealMemBench/archive/HEAD.tar.gz",
)
_LOCOMO_CREDIT = "LoCoMo, Maharana et al., 2024 (CC BY-NC 4.0)"
_LONGMEMEVAL_CREDIT = "LongMemEval, Wu et al., 2024 (MIT)"

PUBLIC_SETS = {
    "locomo": PublicSet(read_locomo, (_LOCOMO,), _LOCOMO_CREDIT),
    "locomo-errata": PublicSet(
        read_locomo, (_LOCOMO, _ERRATA), f"{_LOCOMO_CREDIT}; errata from dial481/locomo-audit (CC BY-NC 4.0)"
    ),
    "longmemeval": PublicSet(read_longmemeval, (_LONGMEMEVAL_S,), _LONGMEMEVAL_CREDIT),
    "longmemeval-oracle": PublicSet(read_longmemeval, (_LONGMEMEVAL_ORACLE,), _LONGMEMEVAL_CREDIT),
    "memora": PublicSet(read_memora, (_MEMORA,), "Memora, Uddin et al., 2026 (Apache-2.0)"),
    "realmem": PublicSet(read_realmem, (_REALMEM,), "RealMem, Bian et al., 2026 (Apache-2.0)"),
    "lifebench": PublicSet(
        lambda path: read_native(path.name, read_json(path), TimeReader()),
        (_LIFEBENCH,),
        "LifeBench, 1754955896/LifeBench (Apache-2.0)",
    ),
}


def load_public(name: str) -> Dataset:
    public = PUBLIC_SETS[name]
    paths = [find_file(source) or _download(source) for source in public.sources]
    dataset = public.read(*paths)
    origin = f"read from {' and '.join(path.name for path in paths)}"
    return replace(dataset, name=name, credit=public.credit, notes=(origin, *dataset.notes))


def find_file(source: PublicFile) -> Path | None:
    roots = [
        Path(root).expanduser() for root in (os.environ.get("MEMLAB_DATA"), cache_dir("datasets")) if root
    ]
    candidates = (
        folder / f"{name}{packed}"
        for root in roots
        for name in source.names
        for folder in (root / source.folder, root)
        for packed in ("", ".gz")
    )
    return next(filter(Path.is_file, candidates), None)


def _download(source: PublicFile) -> Path:
    import httpx
    from tqdm.auto import tqdm

    path = cache_dir("datasets") / source.folder / source.names[0]
    place = f"as {path}, or in a folder that MEMLAB_DATA names"
    if source.needs_conversion:
        raise InputError(
            f"{path.name} cannot be downloaded: {source.url} is not in memlab's native format. "
            f"Convert it as docs/datasets.md describes, and save it {place}"
        )
    try:
        with (
            httpx.stream("GET", source.url, follow_redirects=True, timeout=30) as response,
            replacing(path) as scratch,
        ):
            response.raise_for_status()
            with (
                scratch.open("wb") as file,
                tqdm(desc=path.name, unit="B", unit_scale=True, leave=False, disable=None) as progress,
            ):
                for block in response.iter_bytes():
                    progress.update(file.write(block))
                    check_size(source.url, file.tell())
            if not tarfile.is_tarfile(scratch):
                next(read_json(scratch), None)  # A proxy's sign-in page must not stay in the cache.
    except (httpx.HTTPError, InputError) as error:
        reason = (
            "the reply was not the data" if isinstance(error, InputError) else str(error).split(" for url")[0]
        )
        raise InputError(
            f"cannot download {source.url} ({reason}). Fetch it yourself and save it {place}"
        ) from error
    return path
