"""A loopback chat server that replies at once, so that calls to a reader show memlab's own time."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = "Noted."
        if "response_format" in request:  # The extractor's request. Each turn then yields a fact to store.
            quote = request["messages"][-1]["content"].split("\n")[0]
            reply = json.dumps({"facts": [{"quote": quote, "kind": "fact", "confidence": 8}]})
        event = {"choices": [{"delta": {"content": reply}, "finish_reason": "stop"}]}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def instant_reader() -> Iterator[str]:
    """The reader's spec, while it is served."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1#instant"
        finally:
            server.shutdown()
