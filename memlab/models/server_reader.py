"""A model behind a chat server."""

import json
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from time import perf_counter
from typing import NamedTuple

from memlab.errors import InputError, ReaderError
from memlab.models.chat_template import as_text
from memlab.models.reader_protocol import PromptTooLong, Reply, Schema, check_room, environment_setting
from memlab.models.server_client import Json, ParameterRefusedError, ServerClient, TransientError, retried
from memlab.models.server_kinds import Server, Streamed, identify
from memlab.models.thinking import CLOSING, OPENING, thinking_tokens
from memlab.records import Message

# A server's vocabulary is not known, so these are the shapes that the common model families use.
_CONTROL_TOKENS = re.compile(
    r"<[|｜][\w▁]{1,40}[|｜]>|</?s>|<(?:bos|eos|(?:start|end)_of_turn|\|turn|turn\|)>|<</?SYS>>"
    rf"|\[/?(?:INST|SYSTEM_PROMPT)\]|{OPENING.pattern}|{CLOSING.pattern}"
)
_SHORT_QUESTION: list[Message] = [{"role": "user", "content": "Is 7 odd? Answer yes or no."}]
_SMALLEST_WINDOW = 256
_PADDING = " 1 2 3"


class _Outcome(NamedTuple):
    reply: Reply
    thought: bool
    filled_window: bool
    reported_prompt_tokens: int


class ServerReader:
    """It sends nothing until it is first used, and then finds out what kind of server this is."""

    def __init__(self, spec: str, n_ctx: int | None = None) -> None:
        self._client = ServerClient(spec)
        self.name = self._client.name
        self.concurrency = environment_setting("MEMLAB_SERVER_CONCURRENCY", 4)
        self._asked_n_ctx = n_ctx
        self._count = lru_cache(maxsize=16_384)(lambda text: self._server.count_tokens(_plain(text)))
        self._tokens_in_flight = 0
        self._request_ended = threading.Condition()
        self._thinks = False
        self._prompt_opens_thinking = False
        self._longest_whole_prompt = _SMALLEST_WINDOW

    @cached_property
    def n_ctx(self) -> int:
        size, asked = self._server.window, self._asked_n_ctx
        if size is None:
            return asked or self._server.default_n_ctx
        if asked and asked > size:
            raise InputError(
                f"n_ctx={asked} is more than the {size} tokens that {self.name} was started with"
            )
        return asked or size - (min(thinking_tokens(), size // 2) if self._thinks_on_trial else 0)

    def count_tokens(self, text: str) -> int:
        return self._count(text)

    def count_prompt(self, messages: Sequence[Message]) -> int:
        return self._server.count_prompt(_plain_messages(messages))

    def complete(
        self, messages: Sequence[Message], max_tokens: int, schema: Schema | None = None, cold: bool = False
    ) -> Reply:
        messages = _plain_messages(messages)
        counted = self._server.count_prompt(messages)
        check_room(self, counted, max_tokens)
        had_room = self._thinks
        outcome = self._ask(messages, counted, max_tokens, schema, cold, may_think=had_room)
        if outcome.reply.truncated and not outcome.thought and outcome.filled_window:
            raise PromptTooLong(self._client.message("context overflow: the reply filled the window"))
        if outcome.reply.truncated and not had_room and (outcome.thought or self._thinks_on_trial):
            self._thinks = True
            outcome = self._ask(messages, counted, max_tokens, schema, cold, may_think=True)
        self._check_whole(messages, counted, outcome.reported_prompt_tokens)
        return outcome.reply

    def close(self) -> None:
        self._client.close()

    @cached_property
    def _server(self) -> Server:
        return identify(self._client, self._asked_n_ctx)

    @cached_property
    def _thinks_on_trial(self) -> bool:
        """Where the template opens the thinking, only its end shows it, so one reply is let run that far."""
        counted = self._server.count_prompt(_SHORT_QUESTION)
        with suppress(PromptTooLong):
            self._thinks |= self._ask(_SHORT_QUESTION, counted, 1, may_think=True).thought
        return self._thinks

    def _check_whole(self, messages: Sequence[Message], counted: int, reported: int) -> None:
        """Some servers cut a long prompt without a word. Only the usage that they report shows it."""
        if not reported or counted <= self._longest_whole_prompt:
            return
        if self._server.counts_exactly:
            whole = reported >= counted - 1  # One token may be an opening one that was counted twice.
        else:
            # The count is no measure, so lengthen the message that goes first: a cut prompt does not grow.
            padded = list(messages)
            first = next((i for i, message in enumerate(messages) if message["role"] != "system"), 0)
            padded[first] = {**messages[first], "content": messages[first]["content"] + _PADDING}
            try:
                whole = self._ask(padded, counted, 1).reported_prompt_tokens > reported
            except PromptTooLong:
                whole = True  # This server refuses what does not fit.
        if not whole:
            problem = f"context overflow: the server cut a prompt of about {counted} tokens to {reported}"
            raise PromptTooLong(self._client.message(f"{problem}; enlarge its window, or set n_ctx below it"))
        self._longest_whole_prompt = max(self._longest_whole_prompt, counted)

    def _ask(
        self,
        messages: Sequence[Message],
        counted: int,
        max_tokens: int,
        schema: Schema | None = None,
        cold: bool = False,
        may_think: bool = False,
    ) -> _Outcome:
        server = self._server
        while True:
            refused = set(server.refused)
            limit = max_tokens
            if may_think or "max_tokens" in refused:  # Only reasoning models refuse that parameter.
                limit += thinking_tokens()
            if server.window:
                limit = min(limit, max(max_tokens, server.window - counted))
            request = server.request(messages, limit, schema, cold)
            for name in refused - {"response_format"}:
                request.pop(name, None)
            try:
                with self._share_of_window(counted + limit):
                    return self._read(request, counted, limit, is_free_text=schema is None)
            except ParameterRefusedError as error:
                if error.parameter in refused:
                    raise
                server.refused.add(error.parameter)

    @contextmanager
    def _share_of_window(self, tokens: int) -> Iterator[None]:
        """Wait until the requests in flight leave room, where they all draw on one KV cache."""
        size = self._server.window if self._server.shares_window else None
        with self._request_ended:
            while size and self._tokens_in_flight and self._tokens_in_flight + tokens > size:
                self._request_ended.wait()
            self._tokens_in_flight += tokens
        try:
            yield
        finally:
            with self._request_ended:
                self._tokens_in_flight -= tokens
                self._request_ended.notify_all()

    @retried
    def _read(self, request: Json, counted: int, limit: int, is_free_text: bool) -> _Outcome:
        server, streamed, started, first_token_s = self._server, Streamed(), perf_counter(), 0.0
        try:
            for chunk in self._client.stream(server.url, request, server.optional):
                server.read(chunk, streamed)
                if not first_token_s and (streamed.draft.pieces or streamed.thought):
                    first_token_s = perf_counter() - started
        except (json.JSONDecodeError, AttributeError, LookupError, TypeError):
            raise TransientError(self._client.message("the reply is not a stream of chat events")) from None
        total_s = perf_counter() - started
        if streamed.finish is None:
            raise TransientError(self._client.message("the reply was cut off"))
        if streamed.finish == "content_filter":
            raise ReaderError(self._client.message("the server's content filter stopped the reply"))

        draft, hit_limit = streamed.draft, streamed.finish == "length"
        if is_free_text and not streamed.thought and not draft.has_thinking:
            closed = CLOSING.search(draft.written) is not None
            self._prompt_opens_thinking |= closed
            draft.opened = closed or (self._prompt_opens_thinking and hit_limit)
        text, logprobs = draft.answer()
        thought = streamed.thought or draft.has_thinking or (hit_limit and not draft.pieces)
        if not text and not thought and not hit_limit and limit > 1:
            raise TransientError(self._client.message("the reply was empty"))
        reply = Reply(
            text,
            streamed.prompt_tokens or counted,
            streamed.cached_tokens,
            streamed.completion_tokens or min(self.count_tokens(draft.written), limit),
            first_token_s or total_s,
            total_s,
            truncated=hit_limit or not text,
            logprobs=logprobs,
        )
        return _Outcome(reply, thought, 0 < streamed.completion_tokens < limit, streamed.prompt_tokens)


def _plain(text: str) -> str:
    return as_text(text, _CONTROL_TOKENS)


def _plain_messages(messages: Sequence[Message]) -> list[Message]:
    return [{**message, "content": _plain(message["content"])} for message in messages]
