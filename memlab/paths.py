"""Where memlab keeps caches, and where it finds the files that ship with it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path


def cache_dir(name: str) -> Path:
    """An owner-only folder under `MEMLAB_CACHE`, or else under the user's cache folder."""
    folder = Path(os.environ.get("MEMLAB_CACHE") or user_cache_path("memlab")) / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def shipped(name: str) -> Path:
    """The `data`, `eval` or `notebooks` folder: inside the wheel, or beside the package in a checkout."""
    package = Path(__file__).parent
    return (package / "shipped" if (package / "shipped").is_dir() else package.parent) / name


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` on success, so that no half-written file is ever seen."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".memlab-") as folder:
        scratch = Path(folder) / path.name
        yield scratch
        scratch.replace(path)
