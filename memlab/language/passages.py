"""Sentences, and the passages that a long turn is indexed as."""

import re

from memlab.language.terms import count_chinese

Span = tuple[int, int]

_SENTENCE_END = re.compile(r"(?<![\d.!?])[.!?]++[\"'”’)]*+(?=\s)|(?<=\d\d)\.(?=\s)|[。！？]++[”’）]*+|\n")


def sentences(text: str) -> list[Span]:
    """The spans of the sentences and lines of `text`, without the white space between them."""
    spans, start = [], 0
    for end in [*(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]:
        piece = text[start:end]
        if stripped := piece.strip():
            first = start + len(piece) - len(piece.lstrip())
            spans.append((first, first + len(stripped)))
        start = end
    return spans


def passages(text: str, characters: int) -> list[Span]:
    """Spans that cover `text` and end at sentences where they can. A Chinese character counts as three."""
    size = len(text) + 2 * count_chinese(text)
    if size <= characters:
        return [(0, len(text))]
    limit = max(1, characters * len(text) // size)
    spans: list[Span] = []
    for start, end in sentences(text):
        if spans and end - spans[-1][0] <= limit:
            spans[-1] = (spans[-1][0], end)
            continue
        while end - start > limit:
            space = text.rfind(" ", start + limit // 2, start + limit)
            cut = space + 1 if space > 0 else start + limit
            spans.append((start, cut))
            start = cut
        spans.append((start, end))
    return spans or [(0, len(text))]
