"""Devices as data: how much memory they offer, how fast they are, and which memory knobs suit them."""

import math
import platform
from dataclasses import MISSING, asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import psutil
import tomli_w

from memlab.config import Config, read_toml
from memlab.errors import InputError
from memlab.hardware.gpu import nvidia_memory_mib
from memlab.paths import cache_dir, replacing

MIB = 1024**2
MEMORY_KINDS = {"cuda": "VRAM", "metal": "unified memory", "cpu": "RAM"}
_METAL_SHARE_OF_RAM = 2 / 3
_DEVICES = Path(__file__).with_name("devices")
PROFILES = (*sorted(path.stem for path in _DEVICES.glob("*.toml")), "host")


@dataclass(frozen=True)
class Speeds:
    """What llama.cpp achieves on a device, not the peaks of its data sheet."""

    matmul_tflops: float
    attention_tflops: float
    decode_attention_tflops: float
    bandwidth_gbs: float
    decode_layer_us: float  # Fixed cost of one layer for one token: kernel launches, thread barriers.
    prefill_layer_us: float  # The same for one batch. These two are why a small model under-uses a big GPU.
    weight_bandwidth_share: float = 1.0  # Below 1 where unpacking weights cannot keep up with memory.
    ungrouped_slowdown: float = 1.0  # Of flash attention when every query head has its own KV head.

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not _is_amount(value) or value == 0:
                raise InputError(f"speeds.{name} must be a positive number, not {value!r}")


@dataclass(frozen=True)
class Profile:
    name: str
    backend: str
    memory_mib: float  # What one process may use.
    overhead_mib: float = 0.0  # What it uses beyond llama.cpp's buffers.
    speeds: Speeds | None = None
    note: str = ""  # A caveat to show beside every figure made with this profile.
    knobs: dict[str, Any] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.backend not in tuple(MEMORY_KINDS):
            raise InputError(f"backend must be one of {', '.join(MEMORY_KINDS)}, not {self.backend!r}")
        for name in ("memory_mib", "overhead_mib"):
            if not _is_amount(getattr(self, name)):
                raise InputError(f"{name} must be a number of MiB, not {getattr(self, name)!r}")
        Config().replace(self.knobs)

    def save(self, path: str | Path) -> None:
        table = {key: value for key, value in asdict(self).items() if value is not None}
        with replacing(Path(path).expanduser()) as scratch:
            scratch.write_text(tomli_w.dumps(table), encoding="utf-8")


def load_profile(profile: Profile | str | Path) -> Profile:
    """`profile` is one of `PROFILES` or a TOML file."""
    if isinstance(profile, Profile):
        return profile
    name = str(profile).lower()
    if name == "host":
        return _read(host_path()) if host_path().exists() else detect_host()
    path = _DEVICES / f"{name}.toml" if name in PROFILES else Path(profile).expanduser()
    if not path.is_file():
        raise InputError(f"{profile} is neither a profile file nor one of {', '.join(PROFILES)}")
    return _read(path)


def host_path() -> Path:
    """Where `memlab calibrate` leaves this machine's profile."""
    return cache_dir("hardware") / "host.toml"


def detect_host(gpu: bool = True) -> Profile:
    """This machine as far as it is known without running a model: its memory, but no speeds."""
    note = "This machine's speeds and overhead are unknown until `memlab calibrate` has measured them."
    ram_mib = psutil.virtual_memory().total // MIB
    if gpu and (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        return Profile("host", "metal", int(ram_mib * _METAL_SHARE_OF_RAM), note=note)
    if gpu and (vram_mib := nvidia_memory_mib()):
        return Profile("host", "cuda", vram_mib, note=note)
    return Profile("host", "cpu", ram_mib, note=note)


def _read(path: Path) -> Profile:
    table = {"name": path.stem, **read_toml(path)}
    try:
        for key in ("speeds", "knobs", "sources"):
            if not isinstance(table.get(key, {}), dict):
                raise InputError(f"{key} must be a table")
        _check_keys(table, Profile)
        if "speeds" in table:
            _check_keys(table["speeds"], Speeds)
            table["speeds"] = Speeds(**table["speeds"])
        return Profile(**table)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _check_keys(table: dict[str, Any], record: type[Profile] | type[Speeds]) -> None:
    known = [entry.name for entry in fields(record)]
    if unknown := sorted(table.keys() - set(known)):
        raise InputError(f"unknown key {unknown[0]!r}; choose from {', '.join(known)}")
    for entry in fields(record):
        if entry.name not in table and entry.default is MISSING and entry.default_factory is MISSING:
            raise InputError(f"{entry.name} is missing")


def _is_amount(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf
