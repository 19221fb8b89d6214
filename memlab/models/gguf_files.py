"""Turn a reader spec into a GGUF file: a local one, one from the hub, or one converted and cached."""

from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from memlab.errors import InputError, ModelError
from memlab.models.model_files import checksum, find_checkpoint, hub_file
from memlab.paths import cache_dir, replacing

_K_QUANTISATIONS = ("Q6_K", "Q5_K_M", "Q4_K_M")  # Only llama.cpp itself can write these.
QUANTISATIONS = ("F16", "Q8_0", *_K_QUANTISATIONS, "Q4_0")
DEFAULT_QUANTISATION = "Q8_0"


@dataclass(frozen=True, slots=True)
class GgufFile:
    name: str
    path: Path


def find_gguf(spec: str) -> GgufFile:
    path = Path(spec).expanduser()
    if path.is_file():
        return GgufFile(f"{path.stem}@{checksum([path])}", path)
    if spec.lower().endswith(".gguf"):
        parts = spec.split("/", 2)
        if len(parts) < 3 or path.is_absolute() or Path(parts[0]).expanduser().is_dir():
            raise ModelError(f"no such model file: {path}")
        path, revision = hub_file(f"{parts[0]}/{parts[1]}", parts[2])
        return GgufFile(f"{spec}@{revision}", path)
    model, colon, quantisation = spec.rpartition(":")
    if not colon or path.is_dir():
        model, quantisation = spec, DEFAULT_QUANTISATION
    if quantisation.upper() not in QUANTISATIONS:
        raise InputError(f"a reader's name can end in :{', :'.join(QUANTISATIONS)}, or be an http(s):// URL")
    return _converted(model, quantisation.upper())


def _converted(model: str, quantisation: str) -> GgufFile:
    checkpoint = find_checkpoint(model)
    path = cache_dir("models") / f"{checkpoint.name.replace('/', '--')}-{quantisation}.gguf"
    with FileLock(f"{path}.lock"):
        if not path.exists():
            from memlab.models.gguf_conversion import convert

            with replacing(path) as scratch:
                if quantisation in _K_QUANTISATIONS:
                    from memlab.models.llama_library import quantise

                    convert(checkpoint, "F16", unquantised := scratch.with_suffix(".f16"))
                    quantise(unquantised, quantisation, scratch)
                else:
                    convert(checkpoint, quantisation, scratch)
    return GgufFile(f"{checkpoint.name}:{quantisation}", path)
