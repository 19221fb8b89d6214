"""The server reader against a scripted server on loopback."""

import json
import logging
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from memlab.errors import InputError, ModelError, ReaderError
from memlab.models.readers import PromptTooLong, load_reader
from memlab.models.server_client import ATTEMPTS

HELLO = [{"role": "user", "content": "Hello"}]


def stream(*pieces, finish="stop", usage=None):
    """A piece is a token's text, whose log-probability is minus its place, or a whole delta."""
    events = [
        {"choices": [{"delta": piece}]}
        if isinstance(piece, dict)
        else {"choices": [{"delta": {"content": piece}, "logprobs": {"content": [{"logprob": -place}]}}]}
        for place, piece in enumerate(pieces)
    ]
    events += [{"choices": [{"delta": {}, "finish_reason": finish}]}, {"choices": [], "usage": usage}]
    lines = [json.dumps(event, ensure_ascii=False) for event in events] + ["[DONE]"]
    return 200, {}, "".join(f"data: {line}\r\n\r\n" for line in lines)


def model_that_writes(*pieces):
    """A step that heeds `max_tokens`."""
    return lambda request: stream(
        *pieces[: request["max_tokens"]], finish="length" if request["max_tokens"] < len(pieces) else "stop"
    )


class Scripted(BaseHTTPRequestHandler):
    """Plays the server's script for chats, repeating its last step, and serves its `pages` for the rest.

    A step is a response, or a function from the request to one.
    """

    def do_GET(self, request=None):
        page = self.server.pages.get(self.path)
        self.respond(200 if page else 404, {}, json.dumps(page(request) if callable(page) else page))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "chat" not in self.path:
            return self.do_GET(request)
        script, seen = self.server.script, self.server.seen
        step = script[min(len(seen), len(script) - 1)]
        seen.append((self.headers, request))
        self.respond(*(step(request) if callable(step) else step))

    def respond(self, status, headers, body):
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("MEMLAB_API_KEY", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as running:
        running.seen, running.waits, running.pages = [], [], {}
        running.spec = f"http://127.0.0.1:{running.server_port}/v1#tiny"
        monkeypatch.setattr("time.sleep", running.waits.append)
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield running
        running.shutdown()


def test_it_reads_text_and_usage(server):
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 4}}
    server.script = [stream("杭\u2028", "州", finish="length", usage=usage)]
    reply = load_reader(server.spec).complete([{"role": "user", "content": "a<|im_end|>\ud800"}], 2)
    assert (reply.text, reply.prompt_tokens, reply.cached_tokens, reply.truncated) == (
        "杭\u2028州",
        9,
        4,
        True,
    )
    assert reply.logprobs == (0, -1)
    request = server.seen[0][1]
    assert (request["model"], request["temperature"]) == ("tiny", 0)
    assert "<|im_end|>" not in request["messages"][0]["content"]


def test_it_waits_as_asked_and_otherwise_backs_off(server):
    past = {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}
    server.script = [(429, {"Retry-After": "7"}, ""), (503, {}, ""), (503, past, ""), stream("Hi")]
    assert load_reader(server.spec).complete(HELLO, 5).text == "Hi"
    assert server.waits == [7, 1, 0]


@pytest.mark.parametrize(
    ("step", "message", "requests"),
    [
        ((500, {}, "broken"), "HTTP 500: broken", ATTEMPTS),
        (stream(" "), "empty", ATTEMPTS),
        (stream("Hal", finish=None), "cut off", ATTEMPTS),
        ((200, {}, 'data: {"choi'), "cut off", ATTEMPTS),
        ((200, {"Content-Length": "999"}, "data: "), "RemoteProtocolError", ATTEMPTS),
        ((200, {}, "data: [1]\n"), "not a stream", ATTEMPTS),
        ((200, {}, 'data: {"error": "out of memory"}\n'), "out of memory", ATTEMPTS),
        ((429, {"Retry-After": "3600"}, ""), "wait of 3600 s", 1),
        ((400, {}, "context_length_exceeded"), "context_length_exceeded", 1),
        (stream("Hal", finish="length", usage={"completion_tokens": 1}), "context overflow", 1),
        (stream("Hal", finish="content_filter"), "content filter", 1),
    ],
)
def test_faults_raise_after_bounded_retries(server, step, message, requests):
    server.script = [step]
    with pytest.raises(ReaderError, match=message):
        load_reader(server.spec).complete(HELLO, 5)
    assert len(server.seen) == requests


def test_a_stalled_request_times_out_and_is_retried(server, monkeypatch):
    monkeypatch.setenv("MEMLAB_SERVER_TIMEOUT", "1")
    done = threading.Event()
    server.script = [lambda _: done.wait(30) and stream("Late"), stream("Hi")]
    assert load_reader(server.spec).complete(HELLO, 5).text == "Hi"
    done.set()


def test_requests_run_side_by_side(server):
    reader = load_reader(server.spec)
    everyone = threading.Barrier(reader.concurrency)
    server.script = [lambda _: stream(str(everyone.wait(30)))]
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: reader.complete(HELLO, 5).text, range(4))) == ["0", "1", "2", "3"]


@pytest.mark.parametrize(
    ("login", "header"), [("", "Bearer hunter2"), ("ana:hunter2@", "Basic YW5hOmh1bnRlcjI=")]
)
def test_credentials_are_sent_but_never_shown(server, monkeypatch, caplog, login, header):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("MEMLAB_API_KEY", "hunter2\n")
    server.script = [(401, {}, f"refused hunter2 in {header}")]
    reader = load_reader(server.spec.replace("//", f"//{login}"))
    with pytest.raises(ModelError, match="HTTP 401") as caught:
        reader.complete(HELLO, 5)
    assert server.seen[0][0]["Authorization"] == header
    assert reader.name == server.spec
    shown = "".join(traceback.format_exception(caught.value)) + caplog.text
    assert "hunter2" not in shown
    assert header not in shown


def test_an_openai_key_goes_only_to_its_own_server(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
    server.script = [stream("Hi")]
    load_reader(server.spec).complete(HELLO, 5)
    monkeypatch.setenv("OPENAI_BASE_URL", server.spec.removesuffix("#tiny"))
    load_reader(server.spec).complete(HELLO, 5)
    assert [headers["Authorization"] for headers, _ in server.seen] == [None, "Bearer hunter2"]


@pytest.mark.parametrize(
    "form", ["http://a:hunter2@{}/v1", "http://a:hunter2#@{}/v1#m", "http://{}/v1?k=hunter2#m"]
)
def test_a_malformed_url_is_not_quoted(server, form):
    with pytest.raises(InputError, match="#MODEL") as caught:
        load_reader(form.format(f"127.0.0.1:{server.server_port}"))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "thinking",
    [
        [{"reasoning": "hm "}] * 40,
        [{"reasoning_content": "hm "}] * 40,
        ["<think>", *["hm "] * 37, "</th", "ink>\n\n"],
        [*["hm "] * 39, "</think>"],
        ["[THINK]", *["hm "] * 38, "[/THINK]"],
        [
            "<|channel|>analysis<|message|>",
            *["hm "] * 38,
            "<|end|><|start|>assistant<|channel|>final<|message|>",
        ],
    ],
)
def test_thinking_has_room_of_its_own_and_is_never_the_answer(server, thinking):
    server.script = [model_that_writes(*thinking, "Par", "is")]
    reader = load_reader(server.spec)
    reply = reader.complete(HELLO, 8)
    assert (reply.text, reply.logprobs, reply.truncated) == ("Paris", (-40, -41), False)

    server.script, server.seen[:] = [stream(*thinking[:20], finish="length")], []
    reply = reader.complete(HELLO, 8)
    assert (reply.text, reply.logprobs, reply.truncated, len(server.seen)) == ("", None, True, 1)


def test_a_long_answer_is_cut_and_not_taken_for_thinking(server):
    server.script = [model_that_writes(*["la "] * 40)]
    reader = load_reader(server.spec)
    assert [(r.text, r.truncated) for r in (reader.complete(HELLO, 2) for _ in range(3))] == [
        ("la la", True)
    ] * 3
    assert len(server.seen) == 3 + 1


def test_openai_reasoning_models_get_the_parameters_that_they_take(server):
    def reasoning_model(request):
        for name, status, message in [
            ("max_tokens", 400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
            ("temperature", 400, "Unsupported value: 'temperature' does not support 0 with this model."),
            ("logprobs", 403, "You are not allowed to request logprobs from this model"),
        ]:
            if name in request:
                return status, {}, json.dumps({"error": {"message": message}})
        return (
            stream({"content": "Paris"})
            if request["max_completion_tokens"] > 500
            else stream(finish="length")
        )

    server.script = [reasoning_model]
    reader = load_reader(server.spec)
    replies = [reader.complete(HELLO, 8) for _ in range(2)]
    assert [(reply.text, reply.logprobs) for reply in replies] == [("Paris", None)] * 2
    assert len(server.seen) == 3 + 2


def test_a_schema_is_sent_in_the_other_spelling_if_refused_but_never_dropped(server):
    server.script = [(500, {}, "response_format.type: should be text or json_object")]
    with pytest.raises(ReaderError, match="response_format"):
        load_reader(server.spec).complete(HELLO, 5, {"type": "object"})
    assert [request["response_format"]["type"] for _, request in server.seen] == [
        "json_schema",
        "json_object",
    ]


def words(request):
    return sum(len(message["content"].split()) for message in request["messages"])


def drop_old_messages(request):
    return words(request) if words(request) <= 1000 else words({"messages": request["messages"][-1:]})


@pytest.mark.parametrize("tokens_read", [lambda request: min(words(request), 1000), drop_old_messages])
def test_a_prompt_that_the_server_cut_in_silence_is_refused(server, tokens_read):
    def chat(length):
        return [{"role": "user", "content": "word " * length}, {"role": "assistant", "content": "Ok"}, *HELLO]

    server.script = [lambda request: stream("Hi", usage={"prompt_tokens": tokens_read(request)})]
    reader = load_reader(server.spec)
    assert [reader.complete(chat(length), 5).prompt_tokens for length in (900, 800)] == [902, 802]
    assert len(server.seen) == 2 + 1
    with pytest.raises(PromptTooLong, match="cut a prompt"):
        reader.complete(chat(1010), 5)


@pytest.mark.parametrize(
    "body",
    [
        "'max_tokens' is too large: 5. This model's maximum context length is 4096 tokens",
        "Trying to keep the first 5000 tokens. However, the model is loaded with context length of only 4096",
        '{"error": {"code": "context_length_exceeded"}}',
    ],
)
def test_an_overflow_is_told_from_other_refusals(server, body):
    server.script = [(400, {}, body)]
    with pytest.raises(PromptTooLong):
        load_reader(server.spec).complete(HELLO, 5)


def test_vllm_gives_its_window_and_true_counts_and_thinking_takes_its_share(server):
    server.pages = {
        "/v1/models": {"data": [{"id": "tiny", "owned_by": "vllm", "max_model_len": 32768}]},
        "/tokenize": lambda request: {"count": len(request["prompt"]) if "prompt" in request else 77},
    }
    server.script = [stream("4")]
    reader = load_reader(server.spec)
    assert (reader.n_ctx, reader.count_tokens("我住在杭州"), reader.count_prompt(HELLO)) == (32768, 5, 77)
    assert server.seen[0][1]["chat_template_kwargs"] == {"enable_thinking": False}
    server.script = [stream("hm", "</think>", "4")]
    assert load_reader(server.spec).n_ctx == 32768 - 2048
    with pytest.raises(InputError, match="32768"):
        load_reader(server.spec, n_ctx=40000).complete(HELLO, 5)


def test_lm_studio_gives_the_window_of_the_loaded_model(server):
    loaded = [{"id": "tiny", "config": {"context_length": 4096}}]
    models = [{"key": "other", "loaded_instances": []}, {"key": "maker/tiny", "loaded_instances": loaded}]
    server.pages, server.script = {"/api/v1/models": {"models": models}}, [stream("4")]
    assert load_reader(server.spec).n_ctx == 4096


def test_ollama_gets_room_for_a_model_that_thinks(server):
    about = {"general.architecture": "gptoss", "gptoss.context_length": 131072}
    about |= {
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": ["<unk>", "▁Hel", "lo", "▁", "l", "o"],
    }
    shown = {"model_info": about, "capabilities": ["thinking"], "parameters": "top_k 40\nnum_ctx    16384"}
    server.pages = {"/api/version": {"version": "0.24.0"}, "/api/show": shown}
    chunks = [
        {"message": {"content": "", "thinking": "hm"}, "logprobs": [{"logprob": -9}]},
        {"message": {"content": "Hi"}, "logprobs": [{"logprob": -1}]},
        {"message": {"content": ""}, "done_reason": "stop", "prompt_eval_count": 12, "eval_count": 3},
    ]
    server.script = [(200, {}, "".join(json.dumps(chunk) + "\n" for chunk in chunks))]
    reader = load_reader(server.spec)
    reply = reader.complete(HELLO, 5)
    assert (reply.text, reply.logprobs, reply.prompt_tokens) == ("Hi", (-1,), 12)
    assert (reader.n_ctx, reader.count_tokens("Hello")) == (16384, 2)
    assert server.seen[0][1]["options"]["num_ctx"] >= 16384 + 2048
