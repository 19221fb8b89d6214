"""Replays a labelled conversation into a memory, so that each question finds what had been said by then."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from memlab.config import Config
from memlab.eval.cache import open_embedder
from memlab.eval.datasets.dataset import Conversation, Moment
from memlab.memory import Memory
from memlab.retrieval.signals import Signal


def replay(
    conversation: Conversation,
    config: Config | str | Path = "default",
    *,
    cache: bool = True,
    signals: Mapping[str, Signal] | None = None,
) -> Iterator[tuple[Memory, Moment]]:
    """Each question's moment, with a memory that holds exactly the turns that the question may see.

    It is one memory, which takes in each turn once and closes when the loop ends.
    """
    config = Config.load(config)
    with open_memory(config, cache, signals) as memory:
        for moment in (conversation.masked() if config.mask_secrets else conversation).moments():
            advance(memory, moment)
            yield memory, moment


def open_memory(
    config: Config,
    cache: bool,
    signals: Mapping[str, Signal] | None = None,
    count_tokens: Callable[[str], int] | None = None,
) -> Memory:
    embedder = open_embedder(config, cache)
    return Memory(config=config, embedder=embedder, count_tokens=count_tokens, signals=signals)


def advance(memory: Memory, moment: Moment) -> None:
    if moment.new_turns:
        memory.add_many(moment.new_turns)
    for session in moment.ended_sessions:
        memory.end_session(session)
