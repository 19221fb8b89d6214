"""Devices as data: how much memory they offer, how fast they are, and which memory knobs suit them."""

import platform
from pathlib import Path
from typing import Annotated, Any, Literal

import psutil
import tomli_w
from pydantic import BaseModel, ConfigDict, Field, field_validator

from memlab.config import Config, read_toml
from memlab.errors import InputError
from memlab.hardware.gpu import nvidia_gpu_count, nvidia_memory_mib
from memlab.paths import cache_dir, replacing
from memlab.validation import validated

MIB = 1024**2
MEMORY_KINDS = {"cuda": "VRAM", "metal": "unified memory", "cpu": "RAM"}
_METAL_SHARE_OF_RAM = 2 / 3
_DEVICES = Path(__file__).with_name("devices")
PROFILES = (*sorted(path.stem for path in _DEVICES.glob("*.toml")), "host")

_STRICT = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)
Positive = Annotated[float, Field(gt=0)]


class Speeds(BaseModel):
    """What llama.cpp achieves on a device, not the peaks of its data sheet."""

    model_config = _STRICT

    matmul_tflops: Positive
    attention_tflops: Positive
    decode_attention_tflops: Positive
    bandwidth_gbs: Positive
    decode_layer_us: Positive  # Fixed cost of one layer for one token: kernel launches, thread barriers.
    prefill_layer_us: Positive  # The same for one batch. These are why a small model under-uses a big GPU.
    weight_bandwidth_share: Positive = 1.0  # Below 1 where unpacking weights cannot keep up with memory.
    ungrouped_slowdown: Positive = 1.0  # Of flash attention when every query head has its own KV head.


class Profile(BaseModel):
    model_config = _STRICT

    name: str
    backend: Literal["cuda", "metal", "cpu"]
    memory_mib: float = Field(ge=0)  # What one process may use.
    overhead_mib: float = Field(default=0.0, ge=0)  # What it uses beyond llama.cpp's buffers.
    speeds: Speeds | None = None
    note: str = ""  # A caveat to show beside every figure made with this profile.
    knobs: dict[str, Any] = {}
    sources: dict[str, str] = {}

    @field_validator("knobs")
    @classmethod
    def _known_knobs(cls, knobs: dict[str, Any]) -> dict[str, Any]:
        Config().replace(knobs)
        return knobs

    def save(self, path: str | Path) -> None:
        with replacing(Path(path).expanduser()) as scratch:
            scratch.write_text(tomli_w.dumps(self.model_dump(exclude_none=True)), encoding="utf-8")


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
    backend, memory_mib = "cpu", psutil.virtual_memory().total // MIB
    if gpu and (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        backend, memory_mib = "metal", int(memory_mib * _METAL_SHARE_OF_RAM)
    elif gpu and nvidia_gpu_count():
        # A GPU that reports no memory of its own shares the RAM, as on Jetson and DGX Spark.
        backend, memory_mib = "cuda", nvidia_memory_mib() or memory_mib
    return Profile.model_validate(
        {"name": "host", "backend": backend, "memory_mib": memory_mib, "note": note}
    )


def _read(path: Path) -> Profile:
    return validated(Profile, {"name": path.stem, **read_toml(path)}, str(path))
