"""Times a local reader and weighs its memory, in a fresh process so that nothing else is counted."""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from memlab.errors import MemlabError, ReaderError
from memlab.hardware import gpu
from memlab.hardware.profiles import MIB
from memlab.models.readers import Reply, gguf_path, load_reader
from memlab.records import Message

Buffers = Mapping[tuple[str, str], float]

# A reply may open with white space, and readers refuse one that holds nothing else.
_OPENING_TOKENS = 4
# Not multiprocessing: spawning runs the caller's script again, and a fork inherits the caller's memory.
_CHILD = "import sys; from memlab.hardware.measure import _serve; _serve(sys.argv[1])"


@dataclass(frozen=True)
class Measurement:
    """Times are medians over the prompts. What was not measured is None."""

    reader: str
    cold: tuple[Reply, ...]
    peak_rss_mib: float
    vram_mib: float | None
    method: str  # How `vram_mib` was found, or why it was not.
    backend: str | None  # Where llama.cpp ran: "cuda", "metal", "cpu", ... None for other readers.

    @property
    def prompt_tokens(self) -> float:
        return median(reply.prompt_tokens for reply in self.cold)

    @property
    def cold_first_token_s(self) -> float:
        return median(reply.first_token_s for reply in self.cold)

    @property
    def decode_ms(self) -> float | None:
        times = [time for reply in self.cold if (time := reply_decode_ms(reply))]
        return median(times) if times else None


def reply_decode_ms(reply: Reply) -> float | None:
    """Milliseconds for each token after the first."""
    later_tokens = reply.completion_tokens - 1
    return 1e3 * (reply.total_s - reply.first_token_s) / later_tokens if later_tokens > 0 else None


def measure(
    reader_spec: str | Path,
    prompts: Sequence[Sequence[Message]],
    n_ctx: int | None,
    max_tokens: int,
    threads: int | None = None,
) -> Measurement:
    """Answer each prompt from a cold start, with nothing of it in the KV cache."""
    gguf_path(reader_spec)  # Any download or conversion happens here, outside the measured process.
    with TemporaryDirectory(prefix="memlab-measure-") as folder:
        outcome_path = Path(folder) / "outcome.pickle"
        child = subprocess.run(
            [sys.executable, "-P", "-c", _CHILD, str(outcome_path)],
            input=json.dumps([str(reader_spec), prompts, n_ctx, max_tokens, threads]),
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            capture_output=True,
            text=True,
            errors="replace",
        )
        if not outcome_path.exists():
            last_words = child.stderr.strip().rpartition("\n")[2] or "it may have run out of memory"
            raise ReaderError(f"the measuring process ended with status {child.returncode}: {last_words}")
        outcome = pickle.loads(outcome_path.read_bytes())
    if isinstance(outcome, MemlabError):
        raise outcome
    return outcome


def _serve(outcome_path: str) -> None:
    outcome: Measurement | MemlabError
    try:
        outcome = _measure_here(*json.load(sys.stdin))
    except MemlabError as error:
        outcome = error
    Path(outcome_path).write_bytes(pickle.dumps(outcome))


def _measure_here(
    spec: str, prompts: list[list[Message]], n_ctx: int | None, max_tokens: int, threads: int | None
) -> Measurement:
    used_before = gpu.device_used_bytes()
    with closing(load_reader(spec, n_ctx, threads)) as reader:
        reader.complete([{"role": "user", "content": "Hi"}], _OPENING_TOKENS)  # Loads and warms the model.
        cold = tuple(reader.complete(prompt, max_tokens, cold=True) for prompt in prompts)
        buffers = getattr(reader, "buffers", None)
        vram_mib, method = weigh_vram(buffers, used_before)
        backend = _backend(buffers) if buffers else None
        return Measurement(reader.name, cold, _peak_rss_bytes() / MIB, vram_mib, method, backend)


def weigh_vram(buffers: Buffers | None, used_before: int | None) -> tuple[float | None, str]:
    """This process's GPU memory in MiB by the best method at hand, and that method's name.

    `buffers` are a llama.cpp reader's; `used_before` is what the GPUs held, in bytes, before it loaded.
    """
    backend = _backend(buffers) if buffers else None
    if backend == "cpu":
        return None, "not measured: the model ran on the CPU"
    if used := gpu.process_used_bytes():
        return used / MIB, "NVML per process"
    if not buffers:
        return None, "not measured: no GPU memory is reported for this reader"
    allocated = sum(mib for (device, _), mib in buffers.items() if not _in_ram(device))
    if backend == "cuda" and used_before is not None:
        rise = ((gpu.device_used_bytes() or 0) - used_before) / MIB
        if rise >= allocated:  # Less means that another program freed memory meanwhile.
            return rise, "NVML device delta"
    return allocated, "Metal buffers" if backend == "metal" else "llama.cpp buffers"


def _backend(buffers: Buffers) -> str:
    """From llama.cpp's buffer names: CUDA0, MTL0_Mapped, Vulkan0, CPU_REPACK, CUDA_Host, ..."""
    device = next((device for device, _ in buffers if not _in_ram(device)), "cpu")
    family = device.partition("_")[0].rstrip("0123456789").lower()
    return "metal" if family == "mtl" else family


def _in_ram(device: str) -> bool:
    return device.startswith(("CPU", "AMX")) or device.endswith("_Host")


def _peak_rss_bytes() -> int:
    if sys.platform == "linux":
        # Linux carries getrusage's peak over from the parent process.
        return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    elif sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    else:
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
