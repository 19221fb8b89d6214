"""What each kind of server adds to OpenAI's chat API: its window, its tokenizer and its own parameters."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tokenizers import Regex, Tokenizer, models, pre_tokenizers

from memlab.errors import ReaderError
from memlab.language.tokens import estimate_tokens
from memlab.models.reader_protocol import DEFAULT_N_CTX, Schema, window
from memlab.models.server_client import Json, ServerClient
from memlab.models.thinking import Draft, Piece, thinking_tokens
from memlab.records import Message

_TOKENS_AROUND_MESSAGE = 8
# An estimate can be this far below the true count.
_ESTIMATE_MARGIN = 1.25
# Ollama's template may add a system prompt that cannot be counted here.
_TEMPLATE_TOKENS = 256
_TEMPLATE_SETTINGS = {"chat_template_kwargs": {"enable_thinking": False}}
_WORD_SPLIT = r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"


@dataclass(slots=True)
class Streamed:
    """What a server has sent of one reply so far. A count of 0 was not reported."""

    draft: Draft = field(default_factory=Draft)
    thought: bool = False  # The server set some thinking apart from the text.
    finish: str | None = None
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0

    def add(self, text: str | None, tokens: list[Json] | None, thinking: object, finish: str | None) -> None:
        if text:
            self.draft.pieces.append(Piece(text, [token["logprob"] for token in tokens] if tokens else None))
        self.thought |= bool(thinking)
        self.finish = self.finish or finish or None


class Server:
    """Any server that speaks OpenAI's chat API. `window` is its fixed context size, if known."""

    default_n_ctx = DEFAULT_N_CTX
    counts_exactly = False
    shares_window = True  # As llama.cpp and LM Studio do by default, among the requests that they serve.
    # A model that refuses one of these is asked again without it. A schema is only spelled another way.
    optional: tuple[str, ...] = (
        *("max_tokens", "temperature", "top_logprobs", "logprobs", "reasoning_effort", "stream_options"),
        "response_format",
    )

    def __init__(self, client: ServerClient, window: int | None = None) -> None:
        self.client = client
        self.window = window
        self.url = f"{client.base}/chat/completions"
        self.refused: set[str] = set()

    def count_tokens(self, text: str) -> int:
        return math.ceil(estimate_tokens(text) * (_ESTIMATE_MARGIN if self.window else 1))

    def count_prompt(self, messages: Sequence[Message]) -> int:
        return sum(self.count_tokens(message["content"]) + _TOKENS_AROUND_MESSAGE for message in messages)

    def request(self, messages: Sequence[Message], limit: int, schema: Schema | None, cold: bool) -> Json:
        request = {
            "model": self.client.model,
            "messages": messages,
            "max_tokens": limit,
            "temperature": 0,
            "logprobs": True,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if "max_tokens" in self.refused:  # OpenAI's reasoning models.
            request |= {"max_completion_tokens": limit, "reasoning_effort": "low"}
        if schema is not None:
            usual = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
            of_llama_cpp_python = {"type": "json_object", "schema": schema}
            request["response_format"] = of_llama_cpp_python if "response_format" in self.refused else usual
        return request

    def read(self, chunk: Json, streamed: Streamed) -> None:
        for choice in chunk.get("choices") or []:
            delta, logprobs = choice.get("delta") or {}, choice.get("logprobs") or {}
            thinking = delta.get("reasoning") or delta.get("reasoning_content")
            streamed.add(delta.get("content"), logprobs.get("content"), thinking, choice.get("finish_reason"))
        if usage := chunk.get("usage"):
            streamed.thought |= bool((usage.get("completion_tokens_details") or {}).get("reasoning_tokens"))
            streamed.prompt_tokens = usage.get("prompt_tokens") or streamed.prompt_tokens
            streamed.cached_tokens = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
            streamed.completion_tokens = usage.get("completion_tokens") or streamed.completion_tokens

    def _field(self, path: str, request: Json, name: str) -> Any:
        found = self.client.look_up(self.client.root + path, {"model": self.client.model} | request)
        if name not in found:
            raise ReaderError(self.client.message(f"{path} gave no {name}"))
        return found[name]


class LlamaCppServer(Server):
    counts_exactly = True

    def count_tokens(self, text: str) -> int:
        return len(self._field("/tokenize", {"content": text}, "tokens"))

    def count_prompt(self, messages: Sequence[Message]) -> int:
        prompt = self._field("/apply-template", {"messages": messages} | _TEMPLATE_SETTINGS, "prompt")
        return len(self._field("/tokenize", {"content": prompt, "add_special": True}, "tokens"))

    def request(self, messages: Sequence[Message], limit: int, schema: Schema | None, cold: bool) -> Json:
        own = {"cache_prompt": not cold, "top_logprobs": 1}  # It would send twenty alternatives to a token.
        return super().request(messages, limit, schema, cold) | _TEMPLATE_SETTINGS | own


class VllmServer(Server):
    counts_exactly = True
    shares_window = False

    def count_tokens(self, text: str) -> int:
        return self._field("/tokenize", {"prompt": text, "add_special_tokens": False}, "count")

    def count_prompt(self, messages: Sequence[Message]) -> int:
        return self._field("/tokenize", {"messages": messages} | _TEMPLATE_SETTINGS, "count")

    def request(self, messages: Sequence[Message], limit: int, schema: Schema | None, cold: bool) -> Json:
        return super().request(messages, limit, schema, cold) | _TEMPLATE_SETTINGS


class OllamaServer(Server):
    """Asked through its own API, since only that can set the window and forbid cutting the prompt."""

    optional = ("logprobs",)

    def __init__(self, client: ServerClient, shown: Json, n_ctx: int | None) -> None:
        super().__init__(client)
        self.url = f"{client.root}/api/chat"
        about = shown.get("model_info") or {}
        trained = about.get(f"{about.get('general.architecture')}.context_length")
        if n_ctx is None and (
            own := re.search(r"^num_ctx +(\d+)", shown.get("parameters", ""), re.MULTILINE)
        ):
            n_ctx = min(int(own[1]), trained or int(own[1]))
        self.default_n_ctx = window(n_ctx, trained, client.name)
        thinks = "thinking" in shown.get("capabilities", ())
        wanted = self.default_n_ctx + _TEMPLATE_TOKENS + (thinking_tokens() if thinks else 0)
        # It stays the same for every request, because a change makes Ollama load the model again.
        self._num_ctx = min(wanted, trained or wanted)
        self._tokenizer = _tokenizer(about)

    def count_tokens(self, text: str) -> int:
        return len(self._tokenizer.encode(text)) if self._tokenizer else super().count_tokens(text)

    def request(self, messages: Sequence[Message], limit: int, schema: Schema | None, cold: bool) -> Json:
        options = {"num_ctx": self._num_ctx, "num_predict": limit, "temperature": 0, "repeat_penalty": 1}
        return {
            "model": self.client.model,
            "messages": messages,
            "options": options | {"presence_penalty": 0, "frequency_penalty": 0},
            "think": False,
            "logprobs": True,
            "truncate": False,
            "shift": False,
        } | ({} if schema is None else {"format": schema})

    def read(self, chunk: Json, streamed: Streamed) -> None:
        said = chunk["message"]
        streamed.add(
            said.get("content"), chunk.get("logprobs"), said.get("thinking"), chunk.get("done_reason")
        )
        streamed.prompt_tokens = chunk.get("prompt_eval_count", 0)
        streamed.completion_tokens = chunk.get("eval_count", 0)


def identify(client: ServerClient, n_ctx: int | None) -> Server:
    """Ask the server what it is. Only addresses on the server itself are tried."""
    listed = client.look_up(f"{client.base}/models").get("data") or [{}]
    model = next((entry for entry in listed if entry.get("id") == client.model), listed[0])
    if model.get("owned_by") == "llamacpp":
        return LlamaCppServer(client, (model.get("meta") or {}).get("n_ctx") or _llama_cpp_window(client))
    if size := model.get("max_model_len"):
        return (VllmServer if model.get("owned_by") == "vllm" else Server)(client, size)
    is_ollama = "version" in client.look_up(f"{client.root}/api/version")
    request = {"model": client.model, "verbose": True}
    if is_ollama and (shown := client.look_up(f"{client.root}/api/show", request)):
        return OllamaServer(client, shown, n_ctx)
    return Server(client, _lm_studio_window(client))


def _llama_cpp_window(client: ServerClient) -> int | None:
    settings = client.look_up(f"{client.root}/props?model={client.model}").get("default_generation_settings")
    return (settings or {}).get("n_ctx")


def _lm_studio_window(client: ServerClient) -> int | None:
    """A model has a window only while it is loaded."""
    for model in client.look_up(f"{client.root}/api/v1/models").get("models") or []:
        for instance in model.get("loaded_instances") or []:
            if client.model in (instance["id"], model["key"]):
                return instance["config"]["context_length"]
    return None


def _tokenizer(about: Json) -> Tokenizer | None:
    """Ollama counts no tokens, but shows the vocabulary. Only the rule that splits words is a guess."""
    tokens, merges = about.get("tokenizer.ggml.tokens"), about.get("tokenizer.ggml.merges")
    if not tokens:
        return None
    if about.get("tokenizer.ggml.model") != "gpt2":
        # With equal scores it finds the fewest pieces, which SentencePiece's merges come close to.
        tokenizer = Tokenizer(models.Unigram([(token, -1.0) for token in tokens], 0, byte_fallback=True))
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(split=False)
        return tokenizer
    ids = {token: index for index, token in enumerate(tokens)}
    pairs = [tuple(merge.split(" ")) for merge in merges or ()]
    known = [pair for pair in pairs if all(part in ids for part in (*pair, "".join(pair)))]
    tokenizer = Tokenizer(models.BPE(ids, known))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(_WORD_SPLIT), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    return tokenizer
