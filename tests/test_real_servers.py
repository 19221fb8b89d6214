"""The server reader against llama.cpp's own server and a real Ollama, both started here on loopback."""

import json
import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx
import pytest
from tenacity import retry, stop_after_delay, wait_fixed

from memlab.models.readers import PromptTooLong, gguf_path, load_reader

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WINDOW = 256
CAPITAL = [
    {"role": "system", "content": "Answer briefly."},
    {"role": "user", "content": "What is the capital of France?"},
]
SCHEMA = {"type": "object", "properties": {"city": {"enum": ["Paris", "Rome"]}}, "required": ["city"]}


def says(text):
    return [{"role": "user", "content": text}]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def serving(command, ready_url, environment=None):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not on PATH; .ci/run shows how to install it")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, **quiet) as server:
        try:
            retry(stop=stop_after_delay(90), wait=wait_fixed(0.2))(
                lambda: httpx.get(ready_url).raise_for_status()
            )()
            yield
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def local():
    with closing(load_reader(SMALL, WINDOW, threads=1)) as reader:
        yield reader


@pytest.fixture(scope="module")
def llama_server():
    port = free_port()
    options = f"--offline --host 127.0.0.1 --port {port} --ctx-size {WINDOW} --threads 1".split()
    with serving(["llama-server", "--model", gguf_path(SMALL), *options], f"http://127.0.0.1:{port}/health"):
        yield f"http://127.0.0.1:{port}/v1#small"


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    """Its default window is smaller than the one that the tests ask for. It contacts no other host."""
    home, host = tmp_path_factory.mktemp("ollama"), f"127.0.0.1:{free_port()}"
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "OLLAMA_HOST": host}
    environment |= {"OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": "32"}
    with serving(["ollama", "serve"], f"http://{host}/api/version", environment):
        (home / "Modelfile").write_text(f"FROM {gguf_path(SMALL)}\nPARAMETER num_thread 1\n")
        subprocess.run(
            ["ollama", "create", "small"], cwd=home, env=environment, capture_output=True, check=True
        )
        yield f"http://{host}/v1#small"


@pytest.fixture(scope="module", params=["llama_server", "ollama"])
def remote(request):
    with closing(load_reader(request.getfixturevalue(request.param), WINDOW)) as reader:
        yield reader


def test_a_server_agrees_with_the_model_run_here(remote, local):
    theirs, ours = remote.complete(CAPITAL, 5), local.complete(CAPITAL, 5)
    assert (theirs.text, theirs.prompt_tokens, theirs.truncated) == (ours.text, ours.prompt_tokens, True)
    assert theirs.logprobs == pytest.approx(ours.logprobs, abs=0.15)


def test_a_server_keeps_to_a_schema(remote):
    assert json.loads(remote.complete(CAPITAL, 30, SCHEMA).text)["city"] in ("Paris", "Rome")


def test_token_counts_are_the_models_own(remote, local):
    for text in [
        "我住在杭州，喜欢喝茶。😀",
        "[2023-05-07 13:56] Ana: It's 12,345.67!",
        "def f(x):\n\treturn x",
    ]:
        assert remote.count_tokens(text) == pytest.approx(local.count_tokens(text), abs=1)


def test_llama_cpp_gives_its_window_and_long_prompts_take_turns_in_it(llama_server, local):
    reader = load_reader(llama_server)
    assert (reader.n_ctx, reader.count_prompt(CAPITAL)) == (WINDOW, local.count_prompt(CAPITAL))
    prompts = [says(f"{word} " * 105) for word in ("red", "blue")]
    with ThreadPoolExecutor(2) as pool:
        replies = list(pool.map(lambda prompt: reader.complete(prompt, 1), prompts))
    assert [reply.prompt_tokens for reply in replies] == list(map(local.count_prompt, prompts))
    assert reader.complete(CAPITAL, 1, cold=True).cached_tokens == 0


def test_ollama_reads_a_prompt_beyond_its_default_window(ollama):
    assert load_reader(ollama, WINDOW).complete(says("word " * 50), 1).prompt_tokens > 50


def test_a_cut_by_ollama_is_noticed_where_only_its_openai_api_is_seen(ollama, monkeypatch):
    monkeypatch.setattr("memlab.models.server_client.ServerClient.look_up", lambda *_: {})
    with pytest.raises(PromptTooLong, match="to 32"):
        load_reader(ollama).complete(says("word " * 300), 1)
