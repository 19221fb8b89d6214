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
from memlab.models.readers import load_reader
from memlab.models.server_reader import ATTEMPTS

HELLO = [{"role": "user", "content": "Hello"}]


def stream(*pieces, finish="stop", usage=None):
    events = [{"choices": [{"delta": {"content": piece}}]} for piece in pieces]
    events += [{"choices": [{"delta": {}, "finish_reason": finish}]}, {"choices": [], "usage": usage}]
    lines = [json.dumps(event, ensure_ascii=False) for event in events] + ["[DONE]"]
    return 200, {}, "".join(f"data: {line}\r\n\r\n" for line in lines)


class Scripted(BaseHTTPRequestHandler):
    """Plays the server's script, repeating its last step. A step is a response, or a function giving one."""

    def do_POST(self):
        script, seen = self.server.script, self.server.seen
        step = script[min(len(seen), len(script) - 1)]
        seen.append((self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        status, headers, body = step() if callable(step) else step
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
        running.seen, running.waits = [], []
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
    server.script = [lambda: done.wait(30) and stream("Late"), stream("Hi")]
    assert load_reader(server.spec).complete(HELLO, 5).text == "Hi"
    done.set()


def test_requests_run_side_by_side(server):
    reader = load_reader(server.spec)
    everyone = threading.Barrier(reader.concurrency)
    server.script = [lambda: stream(str(everyone.wait(30)))]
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
