"""A GGUF model run in this process by llama.cpp.

It calls the C interface, because the `Llama` class loads weights just to count tokens, cuts `max_tokens`
silently and does not say how much of a prompt it reused.
"""

import codecs
import ctypes
import json
import os
import re
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter
from typing import Any

import numpy as np

from memlab.errors import InputError, ModelError, ReaderError, needs_extra
from memlab.models.chat_template import ChatTemplate
from memlab.models.gguf_files import GgufFile
from memlab.models.llama_library import llama, logged
from memlab.models.reader_protocol import Reply, Schema, check_room, window
from memlab.models.thinking import OPENING, Draft, Piece, ends_in, thinking_tokens
from memlab.records import Message

with needs_extra("llama"):
    from llama_cpp.llama_grammar import json_schema_to_gbnf

_BATCH = 512
_BUFFER = re.compile(r"(\S+) +(model|KV|RS|output|compute) buffer size = +([\d.]+) MiB")


class LlamaReader:
    """Once weights are loaded, `buffers` maps (device, kind), such as ("CUDA0", "KV"), to llama.cpp's MiB."""

    concurrency = 1

    def __init__(self, file: GgufFile, n_ctx: int | None, threads: int) -> None:
        self.name = file.name
        self.buffers: dict[tuple[str, str], float] = {}
        self._path = file.path
        self._threads = threads
        self._lock = threading.Lock()
        self._context: Any = None
        self._free_weights: Callable[[], object] = lambda: None
        self._evaluated: list[int] = []

        header, _ = self._load_model(vocab_only=True)
        weakref.finalize(self, llama.llama_model_free, header)
        self._vocab: Any = llama.llama_model_get_vocab(header)
        architecture = _metadata(header, "general.architecture")
        trained = int(_metadata(header, f"{architecture}.context_length") or 0)
        self.n_ctx = window(n_ctx, trained, self.name)
        special = llama.LLAMA_TOKEN_ATTR_CONTROL | llama.LLAMA_TOKEN_ATTR_UNKNOWN
        self._control = control = {
            token: llama.llama_vocab_get_text(self._vocab, token).decode()
            for token in range(llama.llama_vocab_n_tokens(self._vocab))
            if llama.llama_vocab_get_attr(self._vocab, token) & special
        }
        bos, eos = llama.llama_vocab_bos(self._vocab), llama.llama_vocab_eos(self._vocab)
        self._opening = [bos] if llama.llama_vocab_get_add_bos(self._vocab) else []
        source = _metadata(header, "tokenizer.chat_template")
        self._template = ChatTemplate(source, control.get(bos, ""), control.get(eos, ""), control.values())
        wanted = self.n_ctx + self._template.room_to_think()
        self._capacity = min(wanted, trained or wanted)

    def count_tokens(self, text: str) -> int:
        return len(self._tokenize(self._template.as_text(text)))

    def count_prompt(self, messages: Sequence[Message]) -> int:
        return len(self.prompt_ids(messages))

    def prompt_ids(self, messages: Sequence[Message]) -> list[int]:
        tokens = self._tokenize(self._template.render(messages))
        return tokens if tokens[:1] == self._opening else self._opening + tokens

    def complete(
        self, messages: Sequence[Message], max_tokens: int, schema: Schema | None = None, cold: bool = False
    ) -> Reply:
        prompt = self.prompt_ids(messages)
        check_room(self, len(prompt), max_tokens)
        most_tokens = min(max_tokens + thinking_tokens(), self._capacity - len(prompt))
        # A schema's grammar holds from the first token, so nothing is thought.
        draft = Draft(opened=schema is None and ends_in(OPENING, self._template.render(messages)))
        # A character may be spread over several tokens.
        decode = codecs.getincrementaldecoder("utf-8")(errors="replace").decode
        with self._lock, self._sampler(schema) as sampler:
            if self._context is None:
                self._load_weights()
            started = perf_counter()
            # The last token is always evaluated again, for its logits.
            cached = self._keep_prefix([] if cold else prompt[:-1])
            token = self._next_token(prompt[cached:], sampler)
            first_token_s = perf_counter() - started
            while not (ended := llama.llama_vocab_is_eog(self._vocab, token)):
                piece = Piece(decode(self._piece(token)), [self._logprob(token)], token in self._control)
                draft.pieces.append(piece)
                if draft.is_full(max_tokens, most_tokens):
                    break
                token = self._next_token([token], sampler)
            total_s = perf_counter() - started
        text, logprobs = draft.answer()
        truncated = not ended or (draft.has_thinking and not text)
        generated = len(draft.pieces) + ended
        return Reply(text, len(prompt), cached, generated, first_token_s, total_s, truncated, logprobs)

    def close(self) -> None:
        """Free the weights. Counting still works, and another `complete` loads them again."""
        with self._lock:
            self._free_weights()
            self._context, self._evaluated = None, []

    def _load_model(self, vocab_only: bool) -> tuple[Any, str]:
        options = llama.llama_model_default_params()
        options.vocab_only = vocab_only
        options.n_gpu_layers = -1  # All of them, where there is a GPU.
        return logged(self._path, lambda: llama.llama_model_load_from_file(os.fsencode(self._path), options))

    def _load_weights(self) -> None:
        options = llama.llama_context_default_params()
        options.n_ctx = self._capacity
        options.n_batch = options.n_ubatch = _BATCH
        options.n_threads = options.n_threads_batch = self._threads
        options.swa_full = False  # Sliding-window layers keep only their window, as in llama.cpp's server.
        model, model_log = self._load_model(vocab_only=False)
        try:
            self._context, context_log = logged(
                self._path, lambda: llama.llama_init_from_model(model, options)
            )
        except ModelError:
            llama.llama_model_free(model)
            raise
        self._free_weights = weakref.finalize(self, _free, self._context, model)
        self.buffers = {}
        for device, kind, mib in _BUFFER.findall(model_log + context_log):
            self.buffers[device, kind] = self.buffers.get((device, kind), 0) + float(mib)

    @contextmanager
    def _sampler(self, schema: Schema | None) -> Iterator[Any]:
        chain = llama.llama_sampler_chain_init(llama.llama_sampler_chain_default_params())
        try:
            if schema is not None:
                rules = json_schema_to_gbnf(json.dumps(schema)).encode()
                if not (grammar := llama.llama_sampler_init_grammar(self._vocab, rules, b"root")):
                    raise InputError("llama.cpp cannot turn this JSON schema into a grammar")
                llama.llama_sampler_chain_add(chain, grammar)
            llama.llama_sampler_chain_add(chain, llama.llama_sampler_init_greedy())
            yield chain
        finally:
            llama.llama_sampler_free(chain)

    def _keep_prefix(self, prompt: list[int]) -> int:
        """Drop from the KV cache all but what `prompt` starts with, and return how much that is."""
        pairs = list(zip(prompt, self._evaluated, strict=False))
        shared = next((i for i, (new, old) in enumerate(pairs) if new != old), len(pairs))
        del self._evaluated[shared:]
        cache: Any = llama.llama_get_memory(self._context)
        # A sliding window may have moved past the prefix, and recurrent models cannot step back at all.
        needed_from = max(0, shared - llama.llama_model_n_swa(llama.llama_get_model(self._context)))
        slid_past = llama.llama_memory_seq_pos_min(cache, 0) > needed_from
        if slid_past or not llama.llama_memory_seq_rm(cache, 0, shared, -1):
            self._evaluated.clear()
            llama.llama_memory_clear(cache, True)
        return len(self._evaluated)

    def _next_token(self, tokens: list[int], sampler: Any) -> int:
        for start in range(0, len(tokens), _BATCH):
            batch = tokens[start : start + _BATCH]
            array = (llama.llama_token * len(batch))(*batch)
            if status := llama.llama_decode(self._context, llama.llama_batch_get_one(array, len(batch))):
                raise ReaderError(f"llama.cpp failed with status {status} while running {self.name}")
            self._evaluated += batch
        return llama.llama_sampler_sample(sampler, self._context, -1)

    def _logprob(self, token: int) -> float:
        """From the last token's logits, which are the only ones that llama.cpp computes."""
        pointer = llama.llama_get_logits_ith(self._context, -1)
        logits = np.ctypeslib.as_array(pointer, (llama.llama_vocab_n_tokens(self._vocab),))
        below_best = logits - logits.max()
        return float(below_best[token] - np.log(np.exp(below_best).sum()))

    def _tokenize(self, text: str) -> list[int]:
        data = text.encode()
        # No token is shorter than a byte, but SentencePiece spells a space in three and adds one in front.
        tokens = (llama.llama_token * (3 * len(data) + 3))()
        return tokens[: llama.llama_tokenize(self._vocab, data, len(data), tokens, len(tokens), False, True)]

    def _piece(self, token: int) -> bytes:
        piece = ctypes.create_string_buffer(len(llama.llama_vocab_get_text(self._vocab, token)))
        length = llama.llama_token_to_piece(self._vocab, token, piece, len(piece), 0, True)
        return piece.raw[:length]


def _metadata(model: Any, key: str) -> str:
    value: Any = ctypes.create_string_buffer(llama.llama_model_meta_val_str(model, key.encode(), b"", 0) + 2)
    llama.llama_model_meta_val_str(model, key.encode(), value, len(value))
    return value.value.decode()


def _free(context: Any, model: Any) -> None:
    llama.llama_free(context)
    llama.llama_model_free(model)
