"""Errors whose message is written for the user. The command line prints them without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class MemlabError(Exception):
    """Base of every error that memlab raises on purpose."""


class InputError(MemlabError, ValueError):
    """A bad argument, knob or file."""


class StorageError(MemlabError):
    """The database cannot be opened or written."""


class ModelError(MemlabError):
    """A model, or the library that runs it, cannot be loaded."""


class ReaderError(MemlabError):
    """A reader failed on one request; another attempt may succeed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the import of an optional library, so that its absence names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModelError(
            f"{error.name} is not installed; in the memlab checkout run: pip install '.[{extra}]'"
        ) from error
