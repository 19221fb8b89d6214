"""Experiment files: the arguments of `compare`, as TOML."""

from pathlib import Path
from typing import Any

from memlab.config import PRESETS, Config, read_toml
from memlab.errors import InputError
from memlab.eval.datasets import NAMES
from memlab.eval.systems import BUILT_INS
from memlab.hardware.profiles import PROFILES
from memlab.paths import shipped
from memlab.io.files import suffix

_KEYS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("dataset", "split", "language", "reader", "judge", "config", "model"), (str,)),
    **dict.fromkeys(("sample", "seed", "n_ctx"), (int,)),
    "systems": (list, dict),
    "profiles": (list,),
    "measure": (bool,),
    "set": (dict,),
}
_TYPE_NAMES = {str: "text", int: "a whole number", list: "a list", dict: "a table", bool: "true or false"}
_NOT_PATHS = {*NAMES, *PRESETS, *BUILT_INS, *PROFILES}


def load_experiment(source: str | Path) -> dict[str, Any]:
    """Keyword arguments for `compare`, from a file or the name of one that ships in eval/."""
    bundled = {path.stem: path for path in sorted((shipped("eval") / "experiments").glob("*.toml"))}
    path = Path(source).expanduser()
    if not path.is_file():
        if str(source) not in bundled:
            raise InputError(f"{source}: neither an experiment file nor one of {', '.join(bundled)}")
        path = bundled[str(source)]
    if suffix(path) in (".json", ".jsonl"):
        raise InputError(f"{path} is not a TOML experiment file; give a data set with --dataset")
    values = read_toml(path)
    try:
        for key, value in values.items():
            if key not in _KEYS:
                raise InputError(f"unknown key {key!r}; choose from {', '.join(_KEYS)}. Knobs go under [set]")
            if type(value) not in _KEYS[key]:
                raise InputError(f"{key} must be {' or '.join(_TYPE_NAMES[kind] for kind in _KEYS[key])}")
            if isinstance(value, list) and not all(isinstance(item, str) for item in value):
                raise InputError(f"{key} must be a list of names")
        knobs = values.pop("set", {})
        arguments = {
            key: value if key in ("split", "language") else _beside(path, value)
            for key, value in values.items()
        }
        return arguments | {"config": Config.load(arguments.get("config", "default")).replace(knobs)}
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _beside(experiment: Path, value: Any) -> Any:
    """A relative path is looked for beside the experiment file first."""
    if isinstance(value, list):
        return [_beside(experiment, item) for item in value]
    if isinstance(value, dict):
        return {key: _beside(experiment, item) for key, item in value.items()}
    is_path = isinstance(value, str) and value not in _NOT_PATHS and (experiment.parent / value).is_file()
    return str(experiment.parent / value) if is_path else value
