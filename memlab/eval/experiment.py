"""Experiment files: the arguments of `compare`, as TOML."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from memlab.config import PRESETS, Config, read_toml
from memlab.errors import InputError
from memlab.eval.datasets import NAMES
from memlab.eval.lineup import BUILT_INS
from memlab.hardware.profiles import PROFILES
from memlab.io.files import suffix
from memlab.paths import shipped
from memlab.validation import validated

_NOT_PATHS = {*NAMES, *PRESETS, *BUILT_INS, *PROFILES}


class Experiment(BaseModel):
    """A key that a file leaves out keeps `compare`'s default. `set` holds knobs for every system."""

    model_config = ConfigDict(strict=True, extra="forbid")

    dataset: str | None = None
    split: str | None = None
    language: str | None = None
    category: str | None = None
    conversations: int | None = None
    sample: int | None = None
    seed: int | None = None
    systems: list[str] | dict[str, str | dict[str, Any]] | None = None
    config: str | None = None
    set: dict[str, Any] = {}
    live: bool | None = None
    by_budget: bool | None = None
    buffer_rounds: int | None = None
    reader: str | None = None
    n_ctx: int | None = None
    reply_tokens: int | None = None
    threads: int | None = None
    judge: str | None = None
    profiles: list[str] | None = None
    model: str | None = None
    measure: bool | None = None

    def arguments(self, folder: Path) -> dict[str, Any]:
        """Keyword arguments for `compare`. A relative path is looked for in `folder` first."""
        given = self.model_dump(include=Experiment.model_fields.keys() - {"set"}, exclude_none=True)
        arguments = {
            key: value if key in ("split", "language", "category") else _beside(folder, value)
            for key, value in given.items()
        }
        Config.load(arguments.get("config", "default")).replace(self.set)  # A bad knob should name the file.
        return arguments | {"knobs": self.set}


def find_shipped(source: str | Path, folder: str, kind: str) -> Path:
    """The file that `source` names, or else the one of that name among those that ship with memlab."""
    bundled = {path.stem: path for path in sorted((shipped("eval") / folder).glob("*.toml"))}
    if (path := Path(source).expanduser()).is_file():
        return path
    if str(source) not in bundled:
        raise InputError(f"{source}: neither {kind} nor one of {', '.join(bundled)}")
    return bundled[str(source)]


def load_experiment(source: str | Path) -> dict[str, Any]:
    """Keyword arguments for `compare`, from a file or the name of one that ships in eval/experiments/."""
    path = find_shipped(source, "experiments", "an experiment file")
    if suffix(path) in (".json", ".jsonl"):
        raise InputError(f"{path} is not a TOML experiment file; give a data set with --dataset")
    experiment = validated(Experiment, read_toml(path), str(path))
    try:
        return experiment.arguments(path.parent) | {"name": path.stem}
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _beside(folder: Path, value: Any) -> Any:
    if isinstance(value, list):
        return [_beside(folder, item) for item in value]
    if isinstance(value, dict):
        return {key: _beside(folder, item) for key, item in value.items()}
    is_path = isinstance(value, str) and value not in _NOT_PATHS and (folder / value).is_file()
    return str(folder / value) if is_path else value
