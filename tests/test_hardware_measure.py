import os
import subprocess
import sys
from types import SimpleNamespace

import pynvml
import pytest

from memlab.cli import main
from memlab.errors import InputError, ReaderError
from memlab.hardware.calibrate import calibrate
from memlab.hardware.estimate import estimate
from memlab.hardware.gpu import device_used_bytes
from memlab.hardware.measure import measure, weigh_vram
from memlab.hardware.profiles import MIB, detect_host, load_profile
from memlab.models.readers import gguf_path

READER = "HuggingFaceTB/SmolLM2-135M-Instruct"
HISTORY = "Ana moved to York in May and took up rowing. " * 6
CUDA_BUFFERS = {
    ("CPU_Mapped", "model"): 70,
    ("CUDA0", "model"): 900,
    ("CUDA0", "KV"): 100,
    ("CUDA_Host", "compute"): 9,
}


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """Threads that wait for each other crawl on a busy machine. The measuring process inherits this."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")


def ask(question):
    return [{"role": "user", "content": HISTORY + question}]


def test_every_prompt_starts_cold_and_the_callers_memory_is_not_counted():
    ballast = b"x" * (800 * MIB)
    run = measure(READER, [ask("Tell her story."), ask("Describe rowing.")], n_ctx=256, max_tokens=4)
    assert [reply.cached_tokens for reply in run.cold] == [0, 0]
    assert min(run.cold_first_token_s, run.decode_ms) > 0
    assert 100 < run.peak_rss_mib < len(ballast) / MIB
    assert (run.vram_mib is None) == (run.backend == "cpu")


def test_a_script_without_a_main_guard_runs_once_and_one_token_gives_no_decode_time(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from memlab.hardware.measure import measure\n"
        "print('started')\n"
        f"run = measure({READER!r}, [[{{'role': 'user', 'content': '你好'}}]], 128, 1)\n"
        "print(run.decode_ms)\n",
        encoding="utf-8",
    )
    printed = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["started", "None"]


def test_an_error_in_the_measuring_process_reaches_the_caller():
    with pytest.raises(ReaderError, match="context overflow"):
        measure(READER, [ask("Why?")], n_ctx=64, max_tokens=4)


def test_calibrate_writes_a_profile_that_estimate_takes(tmp_path):
    path = tmp_path / "laptop.toml"
    assert main(["calibrate", "--reader", READER, "--prompt-tokens", "512", "--out", str(path)]) == 0
    cost = estimate(gguf_path(READER), path, 512, 256)
    assert (cost.profile, cost.fits) == ("laptop", True)
    assert min(cost.prefill_s, cost.decode_ms) > 0
    assert "SmolLM2-135M" in load_profile(path).sources["fitted"]


def test_calibrate_refuses_a_reader_that_llama_cpp_does_not_run():
    with pytest.raises(InputError, match=r"llama\.cpp"):
        calibrate("transformers:google/flan-t5-small")


@pytest.fixture
def card(monkeypatch):
    """A stand-in for NVML with one 12 GiB GPU."""
    card = SimpleNamespace(total=12288 * MIB, used=1800 * MIB, users=[])
    for name, function in {
        "nvmlInit": lambda: None,
        "nvmlShutdown": lambda: None,
        "nvmlDeviceGetCount": lambda: 1,
        "nvmlDeviceGetHandleByIndex": lambda index: card,
        "nvmlDeviceGetMemoryInfo": lambda device: device,
        "nvmlDeviceGetComputeRunningProcesses": lambda device: device.users,
    }.items():
        monkeypatch.setattr(pynvml, name, function)
    return card


def test_vram_comes_from_the_best_method_that_has_a_figure(card):
    mine = SimpleNamespace(pid=os.getpid(), usedGpuMemory=1250 * MIB)
    card.users = [SimpleNamespace(pid=os.getpid() + 1, usedGpuMemory=400 * MIB), mine]
    assert weigh_vram(CUDA_BUFFERS, 500 * MIB) == (1250, "NVML per process")
    mine.usedGpuMemory = None
    assert weigh_vram(CUDA_BUFFERS, 500 * MIB) == (1300, "NVML device delta")
    assert weigh_vram(CUDA_BUFFERS, 1700 * MIB) == (1000, "llama.cpp buffers")
    assert weigh_vram({("MTL0_Mapped", "model"): 900, ("CPU", "output"): 1}, None) == (900, "Metal buffers")
    assert weigh_vram({("CPU_REPACK", "model"): 900}, 500 * MIB)[0] is None


def test_the_host_is_its_nvidia_card(card, monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Linux")
    assert (detect_host().backend, detect_host().memory_mib) == ("cuda", 12288)
    assert detect_host(gpu=False).backend == "cpu"


def test_a_gpu_that_shares_the_ram_reports_no_memory_of_its_own(card, monkeypatch):
    def unsupported(_):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    monkeypatch.setattr("platform.system", lambda: "Linux")
    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", unsupported)
    assert (detect_host().backend, detect_host().memory_mib) == ("cuda", detect_host(gpu=False).memory_mib)
    assert weigh_vram(CUDA_BUFFERS, device_used_bytes()) == (1000, "llama.cpp buffers")
