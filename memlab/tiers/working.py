"""L1: the end of a live session. It is read from L2's copy in RAM, so no turn can fall between the two."""

from itertools import islice

import numpy as np

from memlab.config import Config
from memlab.language.cues import question_share
from memlab.tiers.scope import Scope

REMEMBERED = "remembered"  # The session that holds the facts that a user typed. It is no conversation.


def working_turns(scope: Scope, session: str | None, config: Config, without: int | None = None) -> list[int]:
    """The numbers of a session's latest turns, oldest first, after any still open from just before them."""
    if session is None or "l1" not in config.tiers or not config.working_turns:
        return []
    reach = config.working_turns + config.open_turns
    # A message that only calls a tool has no text.
    latest = reversed(scope.episodic.sessions.get(session, []))
    numbers = list(islice((n for n in latest if n != without and scope.episodic.turns[n].text), reach))[::-1]
    earlier = numbers[: -config.working_turns]
    still_open = [
        n for n, after in zip(earlier, numbers[1:], strict=False) if _is_open(scope, n, after, config)
    ]
    return still_open + numbers[len(earlier) :]


def _is_open(scope: Scope, number: int, after: int, config: Config) -> bool:
    turn, following = scope.episodic.turns[number], scope.episodic.turns[after]
    unanswered = turn.role == "user" and question_share(turn.text) > 0 and following.who == turn.who
    return unanswered or any(held.fact.value == "open" for held in scope.semantic.stated_in(number, config))


def last_session_end(scope: Scope, live: str | None, config: Config, without: int | None) -> list[int]:
    """The last turns of the session, other than the live one, in which someone last spoke."""
    episodic, mask = scope.episodic, scope.episodic.present
    skipped = [episodic.session_numbers.get(name, -1) for name in (REMEMBERED, live) if name is not None]
    for number in skipped:
        mask = mask & (episodic.passages["session"] != number)
    if without is not None:
        mask = mask & (episodic.passages["turn"] != without)
    if not (config.resume_turns and "l1" in config.tiers and mask.any()):
        return []
    # Reversed, so that of turns with one time the last stored wins.
    latest = len(mask) - 1 - int(np.where(mask, episodic.passages["at"], -np.inf)[::-1].argmax())
    session = episodic.turns[episodic.passages["turn"][latest]].session
    return [n for n in episodic.sessions[session] if n != without][-config.resume_turns :]
