"""A causal or sequence-to-sequence model run by transformers. Only `complete` imports torch."""

import threading
from collections.abc import Sequence
from time import perf_counter
from typing import Any

from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from memlab.errors import ModelError, ReaderError, needs_extra
from memlab.models.chat_template import ChatTemplate
from memlab.models.model_files import find_checkpoint
from memlab.models.reader_protocol import Reply, Schema, check_room, window
from memlab.models.thinking import OPENING, Draft, Piece, ends_in, thinking_tokens
from memlab.records import Message


class TransformersReader:
    concurrency = 1

    def __init__(self, model: str, n_ctx: int | None, threads: int) -> None:
        self._checkpoint = checkpoint = find_checkpoint(model)
        self.name = f"transformers:{checkpoint.name}"
        config = checkpoint.settings("config.json")
        trained = config.get("max_position_embeddings") or config.get("n_positions")
        self.n_ctx = window(n_ctx, trained, self.name)
        self._capacity = trained or self.n_ctx + thinking_tokens()
        self._threads = threads
        self._seq2seq = config.get("is_encoder_decoder", False)
        try:
            self._tokenizer = Tokenizer.from_file(str(checkpoint.folder / "tokenizer.json"))
        except Exception as error:  # tokenizers raises nothing narrower.
            raise ModelError(f"cannot read tokenizer.json of {checkpoint.name}: {error}") from error
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        source = checkpoint.chat_template()
        self._has_template = bool(source)
        added = self._tokenizer.get_added_tokens_decoder()
        self._control = {token: entry.content for token, entry in added.items() if entry.special}
        bos, eos = checkpoint.special_token("bos"), checkpoint.special_token("eos")
        self._template = ChatTemplate(source, bos, eos, self._control.values())
        self._lock = threading.Lock()
        self._model: Any = None

    def count_tokens(self, text: str) -> int:
        return len(self._tokenizer.encode(self._template.as_text(text), add_special_tokens=False))

    def count_prompt(self, messages: Sequence[Message]) -> int:
        return len(self.prompt_ids(messages))

    def prompt_ids(self, messages: Sequence[Message]) -> list[int]:
        # A chat template writes its own opening and closing tokens.
        prompt = self._template.render(messages)
        return self._tokenizer.encode(prompt, add_special_tokens=not self._has_template).ids

    def complete(
        self, messages: Sequence[Message], max_tokens: int, schema: Schema | None = None, cold: bool = False
    ) -> Reply:
        if schema is not None:
            raise ModelError(f"{self.name} cannot be held to a JSON schema; use a GGUF model or a server")
        prompt = self.prompt_ids(messages)
        check_room(self, len(prompt), max_tokens)
        with needs_extra("torch"):
            import torch
        most_tokens = min(max_tokens + thinking_tokens(), self._capacity - len(prompt))
        draft = Draft(opened=ends_in(OPENING, self._template.render(messages)))
        decoder = DecodeStream(skip_special_tokens=False)
        times: list[float] = []

        def note_token(_: Any, scores: Any) -> Any:
            logprob, token = (best.item() for best in scores[0].log_softmax(-1).max(-1))
            times.append(perf_counter())
            if token not in ends:
                text = decoder.step(self._tokenizer, token) or ""
                draft.pieces.append(Piece(text, [logprob], token in self._control))
            return scores

        with self._lock:
            model = self._model = self._load() if self._model is None else self._model
            eos = model.generation_config.eos_token_id
            ends = eos if isinstance(eos, list) else [eos]
            started = perf_counter()
            ids = torch.tensor([prompt], device=model.device)
            try:
                model.generate(
                    ids,
                    attention_mask=torch.ones_like(ids),
                    max_new_tokens=most_tokens,
                    logits_processor=[note_token],
                    stopping_criteria=[lambda *_: draft.is_full(max_tokens, most_tokens)],
                )
            except RuntimeError as error:
                raise ReaderError(f"{self.name} failed: {error}") from error
            total_s = perf_counter() - started
        text, logprobs = draft.answer()
        truncated = len(draft.pieces) == len(times) or (draft.has_thinking and not text)
        return Reply(text, len(prompt), 0, len(times), times[0] - started, total_s, truncated, logprobs)

    def close(self) -> None:
        with self._lock:
            self._model = None

    def _load(self) -> Any:
        with needs_extra("torch"):
            import torch
            import transformers
        self._checkpoint.weights()
        torch.set_num_threads(self._threads)
        transformers.logging.disable_progress_bar()
        kind = transformers.AutoModelForSeq2SeqLM if self._seq2seq else transformers.AutoModelForCausalLM
        try:
            model = kind.from_pretrained(self._checkpoint.folder, dtype="auto", trust_remote_code=False)
        except Exception as error:  # Bad files surface as errors of several libraries.
            reason = str(error).partition("\n")[0]
            raise ModelError(f"cannot load {self.name}: {reason}") from error
        # Keep the model's token ids, and drop the sampling and penalties that it recommends.
        ids = {
            key: value for key, value in model.generation_config.to_dict().items() if key.endswith("token_id")
        }
        model.generation_config = transformers.GenerationConfig(
            **{key: value for key, value in ids.items() if not key.startswith("forced")}
        )
        return model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu")
