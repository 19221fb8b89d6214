"""Find a reader's files on disk or on the Hugging Face hub, and name them by content."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memlab.errors import ModelError
from memlab.paths import cache_dir, replacing

_DESCRIPTIONS = ["config.json", "generation_config.json", "tokenizer*.json", "chat_template.jinja"]
_WEIGHTS = ["model*.safetensors", "model.safetensors.index.json"]


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """A model in the transformers layout. `folder` may lack the weights until `weights` is called."""

    name: str
    folder: Path
    repository: str | None = None

    def settings(self, file: str) -> dict[str, Any]:
        try:
            return json.loads((self.folder / file).read_bytes())
        except (OSError, ValueError) as error:
            raise ModelError(f"cannot read {file} of {self.name}: {error}") from error

    def chat_template(self) -> str | None:
        if (file := self.folder / "chat_template.jinja").is_file():
            return file.read_text(encoding="utf-8")
        template = self.settings("tokenizer_config.json").get("chat_template")
        if isinstance(template, list):
            return next((entry["template"] for entry in template if entry["name"] == "default"), None)
        return template

    def special_token(self, role: str) -> str:
        token = self.settings("tokenizer_config.json").get(f"{role}_token") or ""
        return token["content"] if isinstance(token, dict) else token

    def weights(self) -> list[Path]:
        if self.repository:
            _snapshot(self.repository, self.folder.name, _DESCRIPTIONS + _WEIGHTS)
        files = sorted(self.folder.glob(_WEIGHTS[0]))
        if not files:
            raise ModelError(f"{self.name} has no model.safetensors")
        return files


def find_checkpoint(spec: str) -> Checkpoint:
    """A folder, or `owner/repo` with an optional `@revision`."""
    folder = Path(spec).expanduser()
    if spec and folder.is_dir():
        if not (folder / "config.json").is_file():
            raise ModelError(f"{folder} is not a model folder: it has no config.json")
        files = sorted(file for pattern in _DESCRIPTIONS + _WEIGHTS for file in folder.glob(pattern))
        return Checkpoint(f"{folder.resolve().name}@{checksum(files)}", folder)
    repository, _, revision = spec.partition("@")
    folder = _snapshot(repository, revision or None, _DESCRIPTIONS)
    return Checkpoint(f"{repository}@{folder.name[:12]}", folder, repository)


def hub_file(repository: str, file: str) -> tuple[Path, str]:
    """A hub file's path in the cache, and its revision."""
    folder = _snapshot(repository, None, [file])
    if not (folder / file).is_file():
        raise ModelError(f"{repository} has no file {file}")
    return folder / file, folder.name[:12]


def checksum(files: list[Path]) -> str:
    """A short hash of the files' content, remembered for as long as they stay unchanged."""
    stamps = [(file.resolve(), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    note = cache_dir("checksums") / hashlib.sha256(repr(stamps).encode()).hexdigest()
    if not note.exists():
        whole = hashlib.sha256()
        for file in files:
            with file.open("rb") as stream:
                whole.update(hashlib.file_digest(stream, "sha256").digest())
        with replacing(note) as scratch:
            scratch.write_text(whole.hexdigest()[:12])
    return note.read_text()


def _snapshot(repository: str, revision: str | None, patterns: list[str]) -> Path:
    """Download the matching files once. Later calls use no network, so a name keeps its revision."""
    key = hashlib.sha256(repr((repository, revision, patterns)).encode()).hexdigest()[:24]
    note = cache_dir("models") / f"{key}.json"
    if note.exists():
        folder, names = json.loads(note.read_text())
        if all(Path(folder, name).exists() for name in names):
            return Path(folder)
    from huggingface_hub import snapshot_download

    try:
        folder = Path(snapshot_download(repository, revision=revision, allow_patterns=patterns))
    except Exception as error:  # The hub client raises its HTTP library's errors as well as its own.
        reason = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"cannot load the reader {repository!r}: it is no file or folder here, and the hub said: {reason}"
        ) from error
    if names := [str(file.relative_to(folder)) for pattern in patterns for file in folder.glob(pattern)]:
        with replacing(note) as scratch:
            scratch.write_text(json.dumps([str(folder), names]))
    return folder
