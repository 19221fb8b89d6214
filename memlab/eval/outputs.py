"""The files that `check` and `reproduce` write, in folders that may hold the user's own."""

from collections.abc import Mapping
from pathlib import Path

from memlab.errors import InputError
from memlab.paths import replacing

_OPENING_BYTES = 300


class Outputs:
    """A file is memlab's own if its signature is near its start. Any other is refused before the work."""

    def __init__(self, folder: str | Path, signatures: Mapping[str, str]) -> None:
        self.folder = Path(folder).expanduser()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, signature in signatures.items():
            path = self.folder / name
            if path.exists() and signature.encode() not in path.read_bytes()[:_OPENING_BYTES]:
                raise InputError(f"memlab did not write {path}; move it, or choose another folder")

    def write(self, name: str, content: str | bytes) -> None:
        with replacing(self.folder / name) as scratch:
            scratch.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
