import json
import runpy
from dataclasses import replace

import gguf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memlab.cli import main
from memlab.config import Config
from memlab.errors import InputError
from memlab.hardware.estimate import Workload, decode_ms, estimate, prefill_s
from memlab.hardware.fitting import RATES, Observation, fit_profile
from memlab.hardware.planning import plan
from memlab.hardware.profiles import PROFILES, Profile, host_path, load_profile
from memlab.hardware.shapes import COMMON_MODELS, Dimensions, load_shape
from memlab.models.readers import load_reader
from memlab.paths import shipped

BUFFERS = runpy.run_path(shipped("eval") / "scripts" / "hardware_buffers.py")
SMALL = Dimensions(layers=2, embd=256, ff=768, heads=8, kv_heads=2, head_size=64, vocab=4000)


@pytest.fixture(autouse=True)
def uncalibrated(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMLAB_CACHE", str(tmp_path / "cache"))


def write_model(path, size=SMALL, architecture="llama", weights=False, extra=None, **options):
    """A Q4_0 model of zeros. Without `weights` the file ends after its header."""
    writer = BUFFERS["blank_model"](path, size, architecture, **options)
    if extra:
        extra(writer)
    return BUFFERS["save"](writer, weights)


def test_a_header_alone_gives_the_sizes_that_the_gguf_library_reads(tmp_path):
    def vocabulary(writer):
        writer.add_token_list([f"词{n}" for n in range(SMALL.vocab)])
        writer.add_token_scores([0.5] * SMALL.vocab)

    shape = load_shape(write_model(tmp_path / "header.gguf", extra=vocabulary))
    tensors = gguf.GGUFReader(write_model(tmp_path / "whole.gguf", weights=True)).tensors
    assert shape.dimensions == SMALL._replace(trained_context=2048)
    assert shape.layer_bytes + shape.output_bytes + shape.embedding_bytes == sum(t.n_bytes for t in tensors)


def test_any_part_of_a_split_model_stands_for_the_whole(tmp_path):
    writer = BUFFERS["blank_model"](tmp_path / "big.gguf", SMALL, split_max_tensors=10)
    BUFFERS["save"](writer, weights=False)
    whole = load_shape(write_model(tmp_path / "whole.gguf"))
    assert replace(load_shape(tmp_path / "big-00002-of-00003.gguf"), name="whole.gguf") == whole


@pytest.mark.parametrize(
    ("architecture", "size", "flash_attn"),
    [
        ("llama", SMALL, True),
        ("llama", SMALL, False),
        ("llama", SMALL._replace(vocab=1000, ff=2816, kv_heads=8), True),
        ("gemma3", COMMON_MODELS["gemma3-1b"]._replace(layers=8), True),
        ("qwen3moe", COMMON_MODELS["qwen3-30b-a3b"]._replace(layers=2, experts=16), True),
        (
            "gpt-oss",
            COMMON_MODELS["gpt-oss-20b"]._replace(layers=2, experts=4, tied=False, vocab=65536),
            True,
        ),
    ],
)
def test_buffers_match_what_llama_cpp_allocates(tmp_path, architecture, size, flash_attn):
    path = write_model(tmp_path / "model.gguf", size, architecture, weights=True)
    (real,) = BUFFERS["allocated_mib"](path, [3000], flash_attn)
    cost = estimate(path, BUFFERS["CPU"], 3000, 0, flash_attn)
    assert (cost.weights_mib, cost.kv_mib) == pytest.approx((real["model"], real["KV"]), abs=0.02)
    assert cost.compute_mib == pytest.approx(real["compute"], rel=0.1)


@pytest.mark.parametrize(
    ("model", "billions", "gib"),
    [("gpt-oss-20b", 20.91, 11.27), ("qwen3-30b-a3b:q8_0", 30.53, 30.25), ("qwen2.5-7b:q8_0", 7.62, 7.54)],
)
def test_common_models_have_the_sizes_in_llama_cpps_published_benchmarks(model, billions, gib):
    assert load_shape(model).parameters / 1e9 == pytest.approx(billions, rel=0.001)
    assert estimate(model, "m1", 256, 0).weights_mib / 1024 == pytest.approx(gib, rel=0.005)


def test_a_token_reads_only_its_own_experts_and_its_window():
    mixture, dense = (estimate(name, "h100", 512, 1).decode_ms for name in ("qwen3-30b-a3b", "qwen3-32b"))
    assert mixture < dense / 3
    short, long = (estimate("gemma3-12b", "h100", n_ctx, 0).kv_mib for n_ctx in (4096, 8192))
    assert long - short == 4096 * (48 // 6) * 2 * 8 * 256 * 2 / 2**20


def test_a_reader_reuses_no_prefix_that_its_window_has_slid_past(tmp_path):
    def byte_vocabulary(writer):
        writer.add_tokenizer_model("llama")
        writer.add_token_list(["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))])

    size = SMALL._replace(layers=6, embd=32, ff=32, heads=2, vocab=259, sliding_window=64)
    reader = load_reader(
        write_model(tmp_path / "model.gguf", size, "gemma3", True, byte_vocabulary), threads=1
    )
    prompts = [[{"role": "user", "content": "a" * length}] for length in (1500, 1490, 100)]
    assert [reader.complete(prompt, 1).cached_tokens > 0 for prompt in prompts] == [False, True, False]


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
    assert not limit or estimate(model, profile, limit, 0, flash_attn).fits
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
        ({"extra": lambda writer: writer.add_expert_count(8)}, "expert_used_count"),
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
        ('backend = "cuda"', "no .memory_mib"),
        ('backend = "tpu"\nmemory_mib = 1', "backend"),
        ('backend = "cpu"\nmemory_mib = "8 GB"', "memory_mib"),
        ('backend = "cpu"\nmemory_mib = 1\nmemory_gb = 8', "memory_gb"),
        ('backend = "cpu"\nmemory_mib = 1\nspeeds = 3', "speeds"),
        ('backend = "cpu"\nmemory_mib = 1\n[speeds]\nmatmul_tflops = 3', "no .speeds.attention_tflops"),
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
    load_profile("m1").save(host_path())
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
    fitted = fit_profile(
        Profile(name="new", backend="cuda", memory_mib=12288), load_profile("rtx-4070").speeds, runs
    )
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


def test_the_two_m1s_say_which_they_are():
    small, large = (estimate("llama3-8b:q8_0", name, 2048, 100) for name in ("m1-8gb", "m1"))
    assert (small.fits, large.fits) == (False, True)
    assert "16 GB" in large.notes[0]


@settings(max_examples=15)
@given(
    st.sampled_from(sorted(COMMON_MODELS)),
    st.sampled_from(["rtx-3060", "m1-8gb", "h100"]),
    st.floats(0.1, 60),
)
def test_a_plan_gives_the_longest_prompt_that_keeps_every_limit(model, profile, seconds):
    def keeps_limits(name, tokens):
        cost = estimate(name, profile, tokens + 32, tokens)
        in_time = cost.prefill_s + 31 * cost.decode_ms / 1000 <= seconds
        return cost.fits and in_time and tokens + 32 <= COMMON_MODELS[model].trained_context

    found = plan(profile, seconds, models=[model])
    for option in found.options:
        name = f"{model}:{option.quantisation}"
        assert keeps_limits(name, option.prompt_tokens) and not keeps_limits(name, option.prompt_tokens + 64)
    assert not any(keeps_limits(name, 256) for name in found.ruled_out)


def test_the_plan_command_prints_a_table_or_json_even_if_nothing_fits(tmp_path, capsys):
    def printed(*options):
        assert main(["plan", *options]) == 0
        return capsys.readouterr().out

    found = json.loads(printed("--profile", "rtx-3060", "--seconds", "3", "--json"))
    assert found["basis"] == "projected" and found["ruled_out"]["llama3.3-70b:q4_0"] == "memory"
    assert all(option["latency_s"] <= 3 for option in found["options"])
    assert printed("--profile", "m1-8gb", "--seconds", "0.001").startswith("No model fits")
    uncalibrated = printed("--seconds", "3", "--model", str(write_model(tmp_path / "mine.gguf")))
    assert (
        "mine.gguf    1,984 c" in uncalibrated and "calibrate" in uncalibrated and "3 s" not in uncalibrated
    )
    assert main(["plan", "--seconds", "nan"]) == 2
