"""Turns that make a short conversation as long as the history that an index has to serve."""

from collections.abc import Iterable
from dataclasses import replace
from random import Random

from memlab.eval.datasets import Conversation
from memlab.language.passages import sentences
from memlab.records import Turn

_DISTRACTORS_A_SESSION = 20
_ATTEMPTS_A_DISTRACTOR = 20
_MOST_SENTENCES = 6


def distractors(
    target: Conversation, others: Iterable[Conversation], count: int, seed: int = 0
) -> list[Turn]:
    """`count` turns with different texts, none of them the target's, or as many as the text can make.

    They are the other conversations' turns and, when those run out, random runs of their sentences. With no
    other conversation, the sentences come from the target's turns that are no question's evidence.
    A larger count extends a smaller one.
    """
    taken = {turn.text for turn in target.turns}
    evidence = {id for question in target.questions for id in question.evidence}
    foreign = {turn.text: turn for one in others for turn in one.turns if turn.text not in taken}
    chosen, random = dict(list(foreign.items())[:count]), Random(seed)
    if len(chosen) < count:
        sources = [*foreign.values()] or [turn for turn in target.turns if turn.id not in evidence]
        pieces = [(turn.text[start:end], turn) for turn in sources for start, end in sentences(turn.text)]
        for _ in range(_ATTEMPTS_A_DISTRACTOR * count if pieces else 0):
            if len(chosen) == count:
                break
            text, turn = random.choice(pieces)
            for _ in range(1, _MOST_SENTENCES):  # Two are enough, unless there are few to choose from.
                text = f"{text} {random.choice(pieces)[0]}"
                if text not in taken and text not in chosen:
                    chosen[text] = turn
                    break
    return [
        replace(turn, id=f"distractor/{n}", session=f"distractors/{n // _DISTRACTORS_A_SESSION}", text=text)
        for n, (text, turn) in enumerate(chosen.items())
    ]
