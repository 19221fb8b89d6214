"""L1: the end of a live session. It is read from L2's copy in RAM, so no turn can fall between the two."""

from memlab.config import Config
from memlab.language.cues import question_share
from memlab.language.statements import is_todo
from memlab.records import Turn
from memlab.tiers.episodic import Episodic


def working_turns(episodic: Episodic, session: str | None, config: Config) -> list[Turn]:
    """The session's latest turns, oldest first, after any still open from just before them."""
    if session is None or "l1" not in config.tiers or not config.working_turns:
        return []
    numbers = episodic.sessions.get(session, [])[-(config.working_turns + config.open_turns) :]
    turns = [episodic.turns[number] for number in numbers]
    earlier = turns[: -config.working_turns]
    still_open = [
        turn for turn, following in zip(earlier, turns[1:], strict=False) if _is_open(turn, following)
    ]
    return still_open + turns[len(earlier) :]


def _is_open(turn: Turn, following: Turn) -> bool:
    unanswered = question_share(turn.text) > 0 and following.who == turn.who
    return turn.role == "user" and (unanswered or is_todo(turn.text))
