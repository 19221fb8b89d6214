"""Turn chat messages into a model's prompt, keeping what they say apart from the model's control tokens."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from memlab.errors import ModelError
from memlab.models.thinking import CLOSING, OPENING, ends_in, thinking_tokens
from memlab.records import Message

_WITHOUT_TEMPLATE = "{{ messages | map(attribute='content') | join('\n\n') }}"
# Templates that ask for the date get this one, so that a prompt is the same on every day. It is the date
# that Llama 3's template falls back on.
_TEMPLATE_DATE = datetime(2024, 7, 26)


def as_text(text: str, control_tokens: re.Pattern[str]) -> str:
    """Break each control token with a zero-width space, and replace lone surrogates, which UTF-8 lacks."""
    text = text.encode(errors="replace").decode()
    return control_tokens.sub(lambda token: f"{token[0][0]}\u200b{token[0][1:]}", text)


class ChatTemplate:
    """A model's Jinja template. It comes from a download, so it runs in a sandbox."""

    def __init__(self, source: str | None, bos: str, eos: str, control_tokens: Iterable[str]) -> None:
        self._control_tokens = re.compile(
            "|".join([*map(re.escape, filter(None, control_tokens)), OPENING.pattern, CLOSING.pattern])
        )
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = partial(json.dumps, ensure_ascii=False)
        # These tags only mark the assistant's words for training.
        source = re.sub(
            r"(\{%-? ?)(end)?generation\b", lambda m: m[1] + ("endif" if m[2] else "if 1"), source or ""
        )
        self._knows_thinking = OPENING.search(source) is not None
        names = {
            "bos_token": bos,
            "eos_token": eos,
            "raise_exception": _refuse,
            "strftime_now": _TEMPLATE_DATE.strftime,
        }
        try:
            self._template = environment.from_string(source or _WITHOUT_TEMPLATE, names)
        except TemplateError as error:
            raise ModelError(f"the model's chat template is not valid: {error}") from error

    def as_text(self, text: str) -> str:
        return as_text(text, self._control_tokens)

    def room_to_think(self) -> int:
        """The tokens to set aside for a model whose template cannot switch its thinking off."""
        if self._knows_thinking and not ends_in(CLOSING, self.render([{"role": "user", "content": "Hi"}])):
            return thinking_tokens()
        return 0

    def render(self, messages: Sequence[Message]) -> str:
        plain = [{key: self.as_text(message[key]) for key in ("role", "content")} for message in messages]
        try:
            return self._template.render(messages=plain, add_generation_prompt=True, enable_thinking=False)
        except (TemplateError, TypeError) as error:
            if [message["role"] for message in messages[:2]] != ["system", "user"]:
                raise ModelError(f"the model's chat template refused the messages: {error}") from error
        # Some models have no system role.
        opening = f"{messages[0]['content']}\n\n{messages[1]['content']}"
        return self.render([{"role": "user", "content": opening}, *messages[2:]])


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)
