"""An assistant's reply as its reader saw it, without the marks that chat apps write into the text."""

import json
import re

# ChatGPT writes a citation, a linked name or a widget as private-use characters around a kind and its fields.
_WIDGET = re.compile("\ue200([^\ue200\ue201\ue202]*+)\ue202?([^\ue200\ue201]*+)(?:\ue201|$)")
_LINK_KINDS = ("url", "link_title", "video")
_FORMULA = re.compile(r'"content"\s*:\s*("(?:[^"\\]|\\.)*")')
_UNSEEN = re.compile(
    "|".join(
        [
            "[\ue200-\ue206]",
            r"【[^【】†]*†[^【】]*】",  # ChatGPT's older citations.
            r":contentReference\[oaicite:\d+\]\{index=\d+\}",
            # What Claude.ai writes in place of a tool call.
            r"```\nThis block is not supported on your current device yet\.\n```\n*",
            r"\A<think>.*?</think>",
            r"<antThinking>[^<]*</antThinking>",
        ]
    ),
    re.DOTALL,
)
_DRAFT = re.compile(r"^:::writing\b[^\n]*\n(.*?)(?:^:::[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)


def without_markup(text: str) -> str:
    return _DRAFT.sub(r"\1", _UNSEEN.sub("", _WIDGET.sub(_shown, text))).strip()


def _shown(widget: re.Match[str]) -> str:
    """The words that stand in the sentence: a name, a link's title or a formula. A citation has none."""
    kind, body = widget.groups()
    try:
        if kind.endswith("entity"):
            return str(json.loads(body)[1]) if body.startswith("[") else body
        if kind == "genui" and (formula := _FORMULA.search(body)):
            return str(json.loads(formula[1]))
    except (ValueError, IndexError, RecursionError):
        return body
    return body.partition("\ue202")[0] if kind in _LINK_KINDS else ""
