import json
import re
import subprocess
import sys
from dataclasses import replace

import gguf
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memlab.cli import main
from memlab.config import Config
from memlab.errors import InputError
from memlab.hardware.estimate import Workload, decode_ms, estimate, prefill_s
from memlab.hardware.fitting import RATES, Observation, fit_profile
from memlab.hardware.profiles import PROFILES, Profile, host_path, load_profile
from memlab.hardware.shapes import COMMON_MODELS, Dimensions, load_shape

SMALL = Dimensions(layers=2, embd=256, ff=768, heads=8, kv_heads=2, head_size=64, vocab=4000)


@pytest.fixture(autouse=True)
def uncalibrated(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMLAB_CACHE", str(tmp_path / "cache"))


def write_model(path, size=SMALL, architecture="llama", weights=False, extra=None, **options):
    """A Q4_0 model of zeros. Without `weights` the file ends after its header."""
    writer = gguf.GGUFWriter(path, architecture, **options)
    writer.add_context_length(2048)
    writer.add_block_count(size.layers)
    writer.add_embedding_length(size.embd)
    writer.add_feed_forward_length(size.ff)
    writer.add_head_count(size.heads)
    writer.add_head_count_kv(size.kv_heads)
    writer.add_key_length(size.head_size)
    writer.add_value_length(size.head_size)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(size.vocab)
    writer.add_tokenizer_model("none")
    if extra:
        extra(writer)
    queries, keys = size.heads * size.head_size, size.kv_heads * size.head_size
    matrices = {"token_embd": (size.vocab, size.embd)} | (
        {} if size.tied else {"output": (size.vocab, size.embd)}
    )
    norms = ["output_norm"]
    for layer in range(size.layers):
        norms += [f"blk.{layer}.attn_norm", f"blk.{layer}.ffn_norm"]
        for name, rows in {
            "attn_q": queries,
            "attn_k": keys,
            "attn_v": keys,
            "ffn_gate": size.ff,
            "ffn_up": size.ff,
        }.items():
            matrices[f"blk.{layer}.{name}"] = (rows, size.embd)
        matrices[f"blk.{layer}.attn_output"] = (size.embd, queries)
        matrices[f"blk.{layer}.ffn_down"] = (size.embd, size.ff)
    for name, (rows, columns) in matrices.items():
        blocks = np.zeros((rows, columns // 32 * 18), np.uint8)
        writer.add_tensor(f"{name}.weight", blocks, raw_dtype=gguf.GGMLQuantizationType.Q4_0)
    for name in norms:
        writer.add_tensor(f"{name}.weight", np.ones(size.embd, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file() if weights else writer.write_ti_data_to_file()
    writer.close()
    return path


def test_a_header_alone_gives_the_sizes_that_the_gguf_library_reads(tmp_path):
    def vocabulary(writer):
        writer.add_token_list([f"词{n}" for n in range(SMALL.vocab)])
        writer.add_token_scores([0.5] * SMALL.vocab)

    shape = load_shape(write_model(tmp_path / "header.gguf", extra=vocabulary))
    tensors = gguf.GGUFReader(write_model(tmp_path / "whole.gguf", weights=True)).tensors
    assert shape.dimensions == SMALL._replace(trained_context=2048)
    assert shape.layer_bytes + shape.output_bytes + shape.embedding_bytes == sum(t.n_bytes for t in tensors)


def test_any_part_of_a_split_model_stands_for_the_whole(tmp_path):
    write_model(tmp_path / "big.gguf", split_max_tensors=10)
    whole = load_shape(write_model(tmp_path / "whole.gguf"))
    assert replace(load_shape(tmp_path / "big-00002-of-00003.gguf"), name="whole.gguf") == whole


@pytest.mark.parametrize(
    ("size", "flash_attn"),
    [(SMALL, True), (SMALL, False), (SMALL._replace(vocab=1000, ff=2816, kv_heads=8), True)],
)
def test_buffers_match_what_llama_cpp_allocates(tmp_path, size, flash_attn):
    path = write_model(tmp_path / "model.gguf", size, weights=True)
    load = f"import llama_cpp, sys; llama_cpp.Llama(sys.argv[1], n_ctx=3000, flash_attn={flash_attn})"
    log = subprocess.run([sys.executable, "-c", load, path], capture_output=True, text=True).stderr
    kv, compute = (
        float(re.findall(rf"CPU {kind} buffer size = +([\d.]+)", log)[-1]) for kind in ("KV", "compute")
    )
    cost = estimate(path, Profile("cpu", "cpu", 1000), 3000, 0, flash_attn)
    assert cost.kv_mib == kv
    assert cost.compute_mib == pytest.approx(compute, rel=0.1)


def test_the_embedding_is_on_a_discrete_gpu_only_when_tied(tmp_path):
    untied = write_model(tmp_path / "untied.gguf")
    tied = write_model(tmp_path / "tied.gguf", SMALL._replace(tied=True))

    def extra_mib(profile):
        return estimate(untied, profile, 512, 0).weights_mib - estimate(tied, profile, 512, 0).weights_mib

    assert extra_mib("rtx-3060") == 0
    assert extra_mib("m1") == pytest.approx(4000 * 256 * 18 / 32 / 2**20)


@pytest.mark.parametrize(("kv_type", "bytes_each"), [("f16", 2), ("q8_0", 34 / 32), ("q4_0", 18 / 32)])
def test_the_kv_cache_follows_the_padded_context_and_its_type(kv_type, bytes_each):
    cost = estimate("llama3-8b", "h100", 576, 10, kv_type=kv_type)
    assert cost.kv_mib == 768 * 2 * 32 * 8 * 128 * bytes_each / 2**20


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sampled_from(sorted(COMMON_MODELS)), st.sampled_from(["rtx-3060", "m1", "h100"]), st.booleans())
def test_max_context_is_the_last_size_that_fits(model, profile, flash_attn):
    limit = estimate(model, profile, 512, 0, flash_attn).max_context
    assert estimate(model, profile, limit, 0, flash_attn).fits
    assert not estimate(model, profile, limit + 1, 0, flash_attn).fits


def test_a_model_too_large_for_the_device_has_no_context():
    cost = estimate("llama2-13b:f16", "rtx-3060", 512, 512)
    assert (cost.fits, cost.max_context) == (False, 0)


def test_a_cached_prefix_saves_its_own_prefill_and_no_decoding():
    whole, prefix = (estimate("mistral-7b", "rtx-3060", 8192, tokens) for tokens in (8192, 6144))
    rest = estimate("mistral-7b", "rtx-3060", 8192, 8192, cached_tokens=6144)
    assert prefix.prefill_s + rest.prefill_s == pytest.approx(whole.prefill_s, rel=0.001)
    assert prefix.decode_ms < rest.decode_ms == whole.decode_ms


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "gpt-5"}, "llama2-7b"),
        ({"model": "llama2-7b:q9"}, "q4_k_m"),
        ({"profile": "rtx-9"}, "rtx-3060"),
        ({"n_ctx": 0}, "n_ctx"),
        ({"prompt_tokens": 513}, "prompt_tokens .* 512"),
        ({"cached_tokens": 101}, "cached_tokens"),
        ({"kv_type": "q8_0", "flash_attn": False}, "flash attention"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        estimate(**{"model": "llama2-7b", "profile": "h100", "n_ctx": 512, "prompt_tokens": 100} | arguments)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"extra": lambda writer: writer.add_expert_count(8)}, "mixture of experts"),
        ({"architecture": "gemma3"}, "gemma3"),
        ({"architecture": "mamba"}, "mamba"),
        ({"size": SMALL._replace(layers=0)}, "block_count"),
    ],
)
def test_models_outside_the_physical_model_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        load_shape(write_model(tmp_path / "model.gguf", **options))


def test_a_header_cut_anywhere_is_refused(tmp_path):
    header = write_model(tmp_path / "model.gguf").read_bytes()
    for length in range(0, len(header), 13):
        (tmp_path / "cut.gguf").write_bytes(header[:length])
        with pytest.raises(InputError, match=r"cut\.gguf"):
            load_shape(tmp_path / "cut.gguf")


@pytest.mark.parametrize("name", PROFILES)
def test_a_saved_profile_loads_unchanged(tmp_path, name):
    load_profile(name).save(tmp_path / "mine.toml")
    assert load_profile(tmp_path / "mine.toml") == load_profile(name)


def test_a_profile_carries_memory_knobs():
    config = Config().replace(load_profile("rtx-3060").knobs)
    assert (config.index, config.nprobe, config.summary_characters) == ("ivf-pq", 16, 150)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('backend = "cuda"', "memory_mib is missing"),
        ('backend = "tpu"\nmemory_mib = 1', "backend"),
        ('backend = "cpu"\nmemory_mib = "8 GB"', "memory_mib"),
        ('backend = "cpu"\nmemory_gb = 8', "memory_gb"),
        ('backend = "cpu"\nmemory_mib = 1\nspeeds = 3', "speeds"),
        ('backend = "cpu"\nmemory_mib = 1\n[speeds]\nmatmul_tflops = 3', "attention_tflops is missing"),
        ('backend = "cpu"\nmemory_mib = 1\n[knobs]\nnprobes = 3', "nprobes"),
    ],
)
def test_a_bad_profile_names_its_file_and_key(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=rf"mine\.toml.*{message}"):
        load_profile(tmp_path / "mine.toml")


def test_host_has_no_speeds_until_it_is_calibrated():
    cost = estimate("smollm2-360m", "host", 2048, 1000)
    assert (cost.fits, cost.prefill_s, cost.decode_ms) == (True, None, None)
    assert "memlab calibrate" in cost.notes[0]
    replace(load_profile("m1"), name="host").save(host_path())
    assert estimate("smollm2-360m", "host", 2048, 1000).decode_ms > 0


def test_fitting_recovers_the_device_that_made_the_runs():
    device, shape = load_profile("rtx-3060"), load_shape("llama3-8b")
    works = [Workload(shape, n, n, flash) for n in (512, 4096, 16384) for flash in (True, False)]
    runs = [
        Observation(
            work,
            prefill_s(work, "cuda", device.speeds),
            decode_ms(work, device.speeds),
            estimate(shape, device, work.n_ctx, 0, work.flash_attn).vram_mib,
        )
        for work in works
    ]
    fitted = fit_profile(Profile("new", "cuda", 12288), load_profile("rtx-4070").speeds, runs)
    assert fitted.overhead_mib == pytest.approx(device.overhead_mib)
    for rate in RATES:
        assert getattr(fitted.speeds, rate) == pytest.approx(getattr(device.speeds, rate), rel=0.02)


def test_the_command_prints_json_or_text_with_the_profiles_caveat(tmp_path, capsys):
    path = write_model(tmp_path / "model.gguf")
    command = ["estimate", str(path), "--profile", "rtx-4070", "--n-ctx", "4096", "--prompt-tokens", "3000"]
    assert main([*command, "--no-flash-attn", "--json"]) == 0
    printed, cost = json.loads(capsys.readouterr().out), estimate(path, "rtx-4070", 4096, 3000, False)
    assert all(printed[key] == getattr(cost, key) for key in ("vram_mib", "fits", "prefill_s", "decode_ms"))
    assert main(command) == 0
    text = capsys.readouterr().out
    assert "interpolated" in text and "2,048 tokens" in text
