"""Ranking signals. Each gives one value per candidate; a score is their sum under `Config.weights`."""

import math
from collections.abc import Callable

import numpy as np

from memlab.language import cues
from memlab.retrieval.candidates import Candidates, relative

Signal = Callable[[Candidates], np.ndarray | float]
SIGNALS: dict[str, Signal] = {}


def signal(function: Signal) -> Signal:
    SIGNALS[function.__name__] = function
    return function


@signal
def dense(c: Candidates) -> np.ndarray:
    """Cosine similarity, from 0 at the scope's average to 1 at the best."""
    return c.dense


@signal
def keyword(c: Candidates) -> np.ndarray:
    """BM25, as a share of the best."""
    return c.keyword


@signal
def tokens(c: Candidates) -> np.ndarray:
    """How closely each token of the message is matched by some token of the passage, rare ones first."""
    return c.tokens


@signal
def window_terms(c: Candidates) -> np.ndarray:
    """The share of the message's terms found in the passage or the turns around it."""
    return c.with_stand_in(relative(c.term_weights @ c.best_in_window(c.has_term)))


@signal
def window_tokens(c: Candidates) -> np.ndarray:
    """Token matching over the passage and the turns around it."""
    return c.token_match(c.best_in_window(c.token_similarity))


@signal
def reply(c: Candidates) -> np.ndarray:
    """How well the turn before matches, if it asks: an answer rarely repeats the question's words."""
    return c.in_turn_before(c.match * (c.rows["is_user"] if c.asks_assistant else c.rows["asks"] > 0))


@signal
def session_focus(c: Candidates) -> np.ndarray:
    """How good the best match in the same session is, and how many strong matches the session holds."""
    sessions = c.rows["session"].copy()
    best, strength = np.zeros(sessions.max() + 1), np.square(np.square(c.match))  # Half as good counts 1/16.
    np.maximum.at(best, sessions, c.match)
    return (best + relative(np.sqrt(np.bincount(sessions, strength))))[sessions] / 2


@signal
def live(c: Candidates) -> np.ndarray | float:
    """How well it matches the last exchange of the live session. It counts more for a vague message."""
    if not c.live:
        return 0.0
    lexical = c.with_stand_in(relative(c.live.bm25[c.passages]))
    return (c.similarity_to(c.live.vector) + lexical) * (1 + c.vagueness) / 2


@signal
def speaker(c: Candidates) -> np.ndarray:
    """Whether someone whom the message names said it: 1 for one of two talkers, up to 3 for a rare one."""
    episodic, values = c.episodic, np.zeros(len(c))
    for name in c.query.people:
        rarity = math.log2(len(episodic.numbers) / episodic.turns_by[name]) if episodic.turns_by[name] else 0
        values = values + min(rarity, 3) * (c.rows["who"] == episodic.people[name])
    return values


@signal
def user_role(c: Candidates) -> np.ndarray:
    """Whether a user said it: fully if the message says "I", and negative if it asks about the assistant."""
    return c.rows["is_user"] * (-1 if c.asks_assistant else 1 if cues.speaks_of_self(c.query.text) else 0.5)


@signal
def said_near(c: Candidates) -> np.ndarray | float:
    """How close to a date in the message it was said, or a date that it names lies."""
    if not c.query.dates:
        return 0.0
    said_off = c.query.days_off(c.rows["day"], c.rows["day"])
    days_off = np.minimum(said_off, c.query.days_off(c.rows["first_day"], c.rows["last_day"]))
    return c.with_stand_in(np.exp(-days_off / c.config.date_slack_days) + (said_off == 0)) / 2


@signal
def answer_type(c: Candidates) -> np.ndarray | float:
    """Whether it holds a date when the message asks for one, or a number when it asks for an amount."""
    if cues.asks_when(c.query.text):
        return c.rows["first_day"] > 0
    return c.rows["has_amount"] if cues.asks_amount(c.query.text) else 0.0


@signal
def anchor(c: Candidates) -> np.ndarray | float:
    """For "that X": whether it is the latest turn to hold an X. It fades as the message says more."""
    if not cues.points_back(c.query.text):
        return 0.0
    match = c.keyword * (1 + c.asks_assistant * (1 - c.rows["is_user"]))
    good, at = match >= c.config.anchor_match * match.max(), c.rows["at"]
    return relative(match * good * (at == at[good].max())) * min(1, 2 * c.vagueness) ** 2


@signal
def fact(c: Candidates) -> np.ndarray | float:
    """The confidence of its surest lasting statement, or `confirmed_boost` if the user confirmed one."""
    return np.maximum(c.rows["lasting"], c.config.confirmed_boost * c.rows["confirmed"]) * (
        "l3" in c.config.tiers
    )


@signal
def personal(c: Candidates) -> np.ndarray:
    """Whether it tells of its speaker, rather than speaking of its listener or asking."""
    return c.rows["personal"] - c.rows["asks"]


@signal
def new_topic(c: Candidates) -> np.ndarray:
    """How unlike the turn before it is. A matter is stated where it comes up, and then only echoed."""
    return c.rows["new_topic"]


# The design presets and plain search rank by these. The default gives them no weight.


@signal
def similarity(c: Candidates) -> np.ndarray:
    """Plain cosine similarity."""
    return c.cosine


@signal
def freshness(c: Candidates) -> np.ndarray:
    """`exp(-age / freshness_days)`."""
    return c.decay_since(c.rows["at"])


@signal
def decayed(c: Candidates) -> np.ndarray:
    """Cosine similarity times freshness."""
    return c.cosine * freshness(c)


@signal
def use(c: Candidates) -> np.ndarray:
    """Cosine similarity times a weight that recall and confirmation raise and idle time lowers."""
    raised = (1 + np.log1p(c.rows["uses"])) * np.maximum(fact(c), 1)
    return c.cosine * raised * c.decay_since(c.rows["used_at"])
