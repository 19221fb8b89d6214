"""A model behind an OpenAI-compatible chat server."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import perf_counter, time
from typing import Any

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from memlab.errors import InputError, ModelError, ReaderError
from memlab.language.tokens import estimate_tokens
from memlab.models.chat_template import as_text
from memlab.models.reader_protocol import Reply, Schema, check_room, window
from memlab.records import Message

ATTEMPTS = 4
FIRST_WAIT_S = 0.5
LONGEST_WAIT_S = 60
_TOKENS_AROUND_MESSAGE = 8
# A server's vocabulary is not known, so these are the shapes that the common model families use.
_CONTROL_TOKENS = re.compile(
    r"<[|｜][\w▁]{1,40}[|｜]>|</?s>|<(?:bos|eos|(?:start|end)_of_turn)>|\[/?(?:INST|SYSTEM_PROMPT)\]|<</?SYS>>"
)


class _TransientError(ReaderError):
    def __init__(self, message: str, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class _FormatRefusedError(ReaderError):
    """The server does not know the `response_format` that it was sent."""


class ServerReader:
    def __init__(self, spec: str, n_ctx: int | None = None) -> None:
        url = _parse(spec)
        self._model = url.fragment
        base = str(url.copy_with(userinfo=b"", fragment=None)).rstrip("/").removesuffix("/chat/completions")
        self.name = f"{base}#{self._model}"
        self.n_ctx = window(n_ctx, None, self.name)
        self.concurrency = _setting("MEMLAB_SERVER_CONCURRENCY", 4)
        self._timeout_s = _setting("MEMLAB_SERVER_TIMEOUT", 300)
        if url.userinfo:
            scheme, key = "Basic", b64encode(f"{url.username}:{url.password}".encode()).decode()
        else:
            scheme, key = "Bearer", _key_for(url)
        self._secrets = [secret for secret in (key, url.password or url.username) if secret]
        headers = {"Authorization": f"{scheme} {key}"} if key else {}
        self._client = httpx.Client(base_url=base, headers=headers, timeout=self._timeout_s)

    def count_tokens(self, text: str) -> int:
        return estimate_tokens(text)

    def count_prompt(self, messages: Sequence[Message]) -> int:
        return sum(estimate_tokens(message["content"]) + _TOKENS_AROUND_MESSAGE for message in messages)

    def complete(
        self, messages: Sequence[Message], max_tokens: int, schema: Schema | None = None, cold: bool = False
    ) -> Reply:
        check_room(self, self.count_prompt(messages), max_tokens)
        request = {
            "model": self._model,
            "messages": [
                {**message, "content": as_text(message["content"], _CONTROL_TOKENS)} for message in messages
            ],
            "max_tokens": max_tokens,
            "temperature": 0,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        retrying = Retrying(
            retry=retry_if_exception_type(_TransientError),
            stop=stop_after_attempt(ATTEMPTS),
            wait=_wait_s,
            retry_error_callback=_give_up,
        )
        if schema is None:
            return retrying(self._ask, request)
        standard = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        with suppress(_FormatRefusedError):
            return retrying(self._ask, request | {"response_format": standard})
        # llama-cpp-python's server has a spelling of its own.
        return retrying(self._ask, request | {"response_format": {"type": "json_object", "schema": schema}})

    def close(self) -> None:
        self._client.close()

    def _ask(self, request: dict[str, Any]) -> Reply:
        started = perf_counter()
        try:
            with self._client.stream("POST", "chat/completions", json=request) as response:
                if not response.is_success:
                    raise self._refusal(response)
                return self._read(response, request, started)
        except httpx.RequestError as error:
            raise _TransientError(self._message(f"{type(error).__name__}: {error}")) from None
        except (json.JSONDecodeError, AttributeError, LookupError, TypeError):
            raise _TransientError(self._message("the reply is not a stream of chat completions")) from None

    def _read(self, response: httpx.Response, request: dict[str, Any], started: float) -> Reply:
        text, finish, first_token_s = "", None, 0.0
        usage: dict[str, Any] = {}
        for event in self._events(response, started):
            usage = event.get("usage") or usage
            for choice in event.get("choices") or []:
                finish = choice.get("finish_reason") or finish
                if piece := (choice.get("delta") or {}).get("content"):
                    text += piece
                    first_token_s = first_token_s or perf_counter() - started
        if finish is None:
            raise _TransientError(self._message("the reply was cut off"))
        if finish == "content_filter":
            raise ReaderError(self._message("the server's content filter stopped the reply"))
        if finish == "length" and 0 < (usage.get("completion_tokens") or 0) < request["max_tokens"]:
            raise ReaderError(self._message("context overflow: the reply filled the server's window"))
        if not text.strip():
            raise _TransientError(self._message("the reply was empty"))
        return Reply(
            text.strip(),
            usage.get("prompt_tokens") or self.count_prompt(request["messages"]),
            (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
            usage.get("completion_tokens") or min(estimate_tokens(text), request["max_tokens"]),
            first_token_s,
            perf_counter() - started,
            truncated=finish == "length",
        )

    def _events(self, response: httpx.Response, started: float) -> Iterator[dict[str, Any]]:
        pending = b""
        for chunk in response.iter_bytes():
            # Keep-alive lines would hold off the client's own time-out for ever.
            if perf_counter() - started > self._timeout_s:
                raise httpx.ReadTimeout("timed out")
            # Not `iter_lines`, which also breaks at the Unicode separators that JSON strings may hold.
            *lines, pending = (pending + chunk).split(b"\n")
            for line in lines:
                data = line.decode(errors="replace").removeprefix("data:").strip()
                if line.startswith(b"data:") and data not in ("", "[DONE]"):
                    event = json.loads(data)
                    if event.get("error"):
                        raise _TransientError(self._message(str(event["error"])))
                    yield event

    def _refusal(self, response: httpx.Response) -> Exception:
        status, body = response.status_code, response.read().decode(errors="replace")
        message = self._message(f"HTTP {status}: {body}")
        if status in (401, 403):
            return ModelError(f"{message} (the key comes from MEMLAB_API_KEY)")
        if status == 404 or response.is_redirect:
            return ModelError(f"{message} (check the URL and the model's name)")
        if "response_format" in body:
            return _FormatRefusedError(message)
        if status in (408, 429) or status >= 500:
            wait_s = _retry_after_s(response.headers.get("Retry-After", ""))
            if wait_s is not None and wait_s > LONGEST_WAIT_S:
                return ReaderError(f"{message} (it asks for a wait of {wait_s:.0f} s)")
            return _TransientError(message, wait_s)
        return ReaderError(message)

    def _message(self, problem: str) -> str:
        """Servers quote the credentials that they reject."""
        for secret in self._secrets:
            problem = problem.replace(secret, "***")
        return f"{self.name}: {' '.join(problem.split())[:300]}"


def _parse(spec: str) -> httpx.URL:
    """No message quotes `spec`, since it may hold a password."""
    with suppress(httpx.InvalidURL):
        url = httpx.URL(spec)
        if url.host and url.fragment and not url.query and spec.count("#") == 1 and "@" not in url.path:
            return url
    raise InputError(
        "a server reader is written http://HOST:PORT/v1#MODEL, with no query and any password percent-encoded"
    )


def _key_for(url: httpx.URL) -> str:
    """OPENAI_API_KEY goes only to the server that OpenAI's own client would send it to."""
    openai = httpx.URL(os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com")
    key = os.environ.get("MEMLAB_API_KEY", "")
    if not key and (url.scheme, url.netloc) == (openai.scheme, openai.netloc):
        key = os.environ.get("OPENAI_API_KEY", "")
    if not re.fullmatch("[!-~]*", key.strip()):
        raise InputError("the key in MEMLAB_API_KEY or OPENAI_API_KEY holds a space or a non-ASCII character")
    return key.strip()


def _setting(variable: str, default: int) -> int:
    value = os.environ.get(variable, "").strip() or str(default)
    if not value.isdecimal() or not int(value):
        raise InputError(f"{variable} must be a whole number above 0, not {value!r}")
    return int(value)


def _retry_after_s(header: str) -> float | None:
    """The header gives seconds or a date."""
    with suppress(ValueError):
        return max(0.0, float(header))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time())
    return None


def _wait_s(state: RetryCallState) -> float:
    asked = getattr(state.outcome and state.outcome.exception(), "retry_after_s", None)
    return FIRST_WAIT_S * 2 ** (state.attempt_number - 1) if asked is None else asked


def _give_up(state: RetryCallState) -> None:
    raise ReaderError(f"{state.outcome and state.outcome.exception()} (after {ATTEMPTS} attempts)")
