"""HTTP to a model server: credentials, retries, streams, and what each refusal means."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from time import perf_counter, time
from typing import Any

import httpx
from tenacity import RetryCallState, retry, retry_if_exception_type, stop_after_attempt

from memlab.errors import InputError, ModelError, ReaderError
from memlab.models.reader_protocol import PromptTooLong, environment_setting

ATTEMPTS = 4
FIRST_WAIT_S = 0.5
LONGEST_WAIT_S = 60
# Every server words this in its own way, but all name the context.
_OVERFLOW = re.compile(r"context[ _](?:length|size|window|overflow)|maximum model length", re.IGNORECASE)

Json = dict[str, Any]


class TransientError(ReaderError):
    def __init__(self, message: str, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class ParameterRefusedError(ReaderError):
    def __init__(self, message: str, parameter: str) -> None:
        super().__init__(message)
        self.parameter = parameter


def _wait_s(state: RetryCallState) -> float:
    asked = getattr(state.outcome and state.outcome.exception(), "retry_after_s", None)
    return FIRST_WAIT_S * 2 ** (state.attempt_number - 1) if asked is None else asked


def _give_up(state: RetryCallState) -> None:
    raise ReaderError(f"{state.outcome and state.outcome.exception()} (after {ATTEMPTS} attempts)")


retried = retry(
    retry=retry_if_exception_type(TransientError),
    stop=stop_after_attempt(ATTEMPTS),
    wait=_wait_s,
    retry_error_callback=_give_up,
)


class ServerClient:
    """`base` is the URL of the OpenAI-compatible API, and `root` that of the server's own."""

    def __init__(self, spec: str) -> None:
        url = _parse(spec)
        self.model = url.fragment
        address = str(url.copy_with(userinfo=b"", fragment=None))
        self.base = address.rstrip("/").removesuffix("/chat/completions")
        self.root = self.base.removesuffix("/v1")
        self.name = f"{self.base}#{self.model}"
        self._timeout_s = environment_setting("MEMLAB_SERVER_TIMEOUT", 300)
        if url.userinfo:
            scheme, key = "Basic", b64encode(f"{url.username}:{url.password}".encode()).decode()
        else:
            scheme, key = "Bearer", _key_for(url)
        self._secrets = [secret for secret in (key, url.password or url.username) if secret]
        headers = {"Authorization": f"{scheme} {key}"} if key else {}
        self._http = httpx.Client(headers=headers, timeout=self._timeout_s)

    @retried
    def look_up(self, url: str, request: Json | None = None) -> Json:
        """The object at an address that only some servers have; empty if this one has not."""
        with self._connection_faults():
            response = self._http.request("POST" if request else "GET", url, json=request)
        if response.status_code == 503:  # It is still loading its model.
            raise TransientError(self.message(f"HTTP 503: {response.text}"))
        with suppress(ValueError):
            if response.is_success and isinstance(found := response.json(), dict):
                return found
        return {}

    def stream(self, url: str, request: Json, optional: tuple[str, ...]) -> Iterator[Json]:
        """Server-sent events, or lines of JSON. The server may refuse the parameters in `optional`."""
        started, pending = perf_counter(), b""
        with self._connection_faults(), self._http.stream("POST", url, json=request) as response:
            if not response.is_success:
                raise self._refusal(response, [name for name in optional if name in request])
            for chunk in response.iter_bytes():
                # Keep-alive lines would hold off the client's own time-out for ever.
                if perf_counter() - started > self._timeout_s:
                    raise httpx.ReadTimeout("timed out")
                # Not `iter_lines`, which also breaks at the Unicode separators that JSON strings may hold.
                *lines, pending = (pending + chunk).split(b"\n")
                for line in lines:
                    data = line.decode(errors="replace").removeprefix("data:").strip()
                    if line.startswith((b"data:", b"{")) and data not in ("", "[DONE]"):
                        event = json.loads(data)
                        if problem := str(event.get("error") or ""):
                            kind = PromptTooLong if _OVERFLOW.search(problem) else TransientError
                            raise kind(self.message(problem))
                        yield event

    def message(self, problem: str) -> str:
        """Servers quote the credentials that they reject."""
        for secret in self._secrets:
            problem = problem.replace(secret, "***")
        return f"{self.name}: {' '.join(problem.split())[:300]}"

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def _connection_faults(self) -> Iterator[None]:
        try:
            yield
        except httpx.RequestError as error:
            raise TransientError(self.message(f"{type(error).__name__}: {error}")) from None

    def _refusal(self, response: httpx.Response, optional: list[str]) -> Exception:
        status, body = response.status_code, response.read().decode(errors="replace")
        message = self.message(f"HTTP {status}: {body}")
        if _OVERFLOW.search(body):
            return PromptTooLong(message)
        # The first one named is at fault; a server may go on to quote the whole request.
        if status not in (408, 429) and (named := [name for name in optional if name in body]):
            return ParameterRefusedError(message, min(named, key=body.index))
        if status in (401, 403):
            return ModelError(f"{message} (the key comes from MEMLAB_API_KEY)")
        if status == 404 or response.is_redirect:
            return ModelError(f"{message} (check the URL and the model's name)")
        if status in (408, 429) or status >= 500:
            wait_s = _retry_after_s(response.headers.get("Retry-After", ""))
            if wait_s is not None and wait_s > LONGEST_WAIT_S:
                return ReaderError(f"{message} (it asks for a wait of {wait_s:.0f} s)")
            return TransientError(message, wait_s)
        return ReaderError(message)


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


def _retry_after_s(header: str) -> float | None:
    """The header gives seconds or a date."""
    with suppress(ValueError):
        return max(0.0, float(header))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time())
    return None
