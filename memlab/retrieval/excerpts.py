"""The part of a long turn that a context shows."""

from collections.abc import Mapping

from memlab.language.passages import Span, sentences

_SLACK = 1.3  # A turn that is hardly longer than its excerpt would be is shown whole.
_TELLING_TERMS = 8
_SHORTEST = 40  # Characters. Less of a turn than this says nothing.


def is_shown_whole(text: str, characters: int) -> bool:
    return len(text) <= _SLACK * characters


def excerpt(text: str, passage: Span, characters: int, rarity: Mapping[str, float]) -> str:
    """Whole sentences of at least `characters`, around the one in `passage` that has most of the terms."""
    floor, ceiling = passage
    if ceiling - floor < characters:
        floor, ceiling = max(0, floor - characters), min(len(text), ceiling + characters)
    spans = [(floor + start, floor + stop) for start, stop in sentences(text[floor:ceiling])]
    if not spans:
        return ""
    # Terms are stems, so a word that holds one is a match, and no sentence needs to be stemmed.
    folded = text[floor:ceiling].lower()
    found = [(term, weight) for term, weight in rarity.items() if term in folded][:_TELLING_TERMS]
    scores = [
        sum(weight for term, weight in found if term in folded[start - floor : stop - floor])
        if passage[0] <= start < passage[1]
        else -1
        for start, stop in spans
    ]
    first = last = scores.index(max(scores))
    length = spans[first][1] - spans[first][0]
    while length < characters and last - first + 1 < len(spans):
        if last + 1 < len(spans) and (not first or scores[last + 1] >= scores[first - 1]):
            added = last = last + 1
        else:
            added = first = first - 1
        length += spans[added][1] - spans[added][0]
    start, stop = spans[first][0], spans[last][1]
    return ("… " if text[:start].strip() else "") + text[start:stop] + (" …" if text[stop:].strip() else "")


def both_ends(text: str, characters: int) -> str:
    """At most `characters` of a text: a little of its start and more of its end, in sentences if they fit."""
    if len(text) <= characters:
        return text
    if characters < _SHORTEST:
        return ""
    opening = sentences(text[: characters // 3])
    head = text[: opening[-2][1]] if len(opening) > 1 else ""
    tail = text[len(head) - characters :]
    closing = sentences(tail)
    return f"{head} … {tail[closing[1][0] :] if len(closing) > 1 else tail}".strip()
