"""Ranking signals. Each gives one value per candidate; a score is their sum under `Config.weights`."""

from collections.abc import Callable

import numpy as np

from memlab.language import cues
from memlab.language.terms import is_word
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
    return c.with_stand_in(c.keyword)


@signal
def tokens(c: Candidates) -> np.ndarray:
    """How closely each token of the question is matched by some token of the passage, rare ones first."""
    return c.tokens


@signal
def window_terms(c: Candidates) -> np.ndarray:
    """The share of the question's terms found in the passage or the turns around it."""
    return c.with_stand_in(relative(c.term_weights @ c.terms_around.best_with(c.has_term)))


@signal
def window_tokens(c: Candidates) -> np.ndarray:
    """Token matching over the passage and the turns around it."""
    return c.legible * c.token_scale(c.token_weights @ c.window_similarity)


@signal
def previous(c: Candidates) -> np.ndarray:
    """How well the turn before matches."""
    return c.match_around.before


@signal
def reply(c: Candidates) -> np.ndarray:
    """How well the turn before matches, if it asks: an answer rarely repeats the question's words."""
    return c.match_around.before * (c.episodic.passages["asks"][c.rows["before"]] > 0)


@signal
def following(c: Candidates) -> np.ndarray:
    """How well the turn after matches."""
    return c.match_around.after


@signal
def two_before(c: Candidates) -> np.ndarray:
    """How well the turn two before matches, which is usually by the same person."""
    return c.match_around.two_before


@signal
def two_after(c: Candidates) -> np.ndarray:
    """How well the turn two after matches."""
    return c.match_around.two_after


@signal
def session(c: Candidates) -> np.ndarray:
    """The best match in the same session."""
    sessions, best = c.rows["session"].copy(), np.zeros(len(c.episodic.sessions))
    np.maximum.at(best, sessions, c.match)
    return best[sessions]


@signal
def session_focus(c: Candidates) -> np.ndarray:
    """How many strong matches the same session holds."""
    sessions = c.rows["session"]
    return relative(np.sqrt(np.bincount(sessions, (c.match**2) ** 2)[sessions]))


@signal
def summary(c: Candidates) -> np.ndarray:
    """Whether the episode's summary quotes the passage."""
    return c.rows["quoted"]


@signal
def speaker(c: Candidates) -> np.ndarray:
    """Whether it was said by someone whom the question names."""
    return sum((c.rows["who"] == c.episodic.people[name] for name in c.query.people), np.zeros(len(c)))


@signal
def user_role(c: Candidates) -> np.ndarray | float:
    """Whether the user said it, when the question is about the user and not about what the assistant said."""
    return c.rows["is_user"] if c.query.asks_user else 0.0


@signal
def assistant_role(c: Candidates) -> np.ndarray | float:
    """Whether the assistant said it, when the question asks what the assistant said."""
    return 1 - c.rows["is_user"] if c.query.asks_assistant else 0.0


def _closeness(c: Candidates, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    return np.exp(-c.query.days_off(first, last) / c.config.date_slack_days)


@signal
def said_near(c: Candidates) -> np.ndarray | float:
    """How close to a date named in the question it was said."""
    return _closeness(c, c.rows["day"], c.rows["day"]) if c.query.dates else 0.0


@signal
def said_on(c: Candidates) -> np.ndarray | float:
    """Whether it was said on the very day that the question names."""
    days = [date.first.toordinal() for date in c.query.dates if date.first == date.last]
    return (c.rows["day"][:, None] == days).any(axis=1) if days else 0.0


@signal
def happened_near(c: Candidates) -> np.ndarray | float:
    """How close a date named in the passage is to one named in the question."""
    return _closeness(c, c.rows["first_day"], c.rows["last_day"]) if c.query.dates else 0.0


@signal
def answers_when(c: Candidates) -> np.ndarray | float:
    """Whether it names a date, when the question asks for one."""
    return c.rows["first_day"] > 0 if cues.asks_when(c.query.text) else 0.0


@signal
def answers_name(c: Candidates) -> np.ndarray | float:
    """Whether it names someone or something that the question does not, when that asks for a name."""
    if not cues.asks_name(c.query.text):
        return 0.0
    known = {*c.query.entities, *map(str.casefold, c.episodic.people)}
    return np.array([not known.issuperset(c.episodic.entities[turn]) for turn in c.turn_numbers])


@signal
def answers_amount(c: Candidates) -> np.ndarray | float:
    """Whether it holds a number, when the question asks how many, how much or how long."""
    if not cues.asks_amount(c.query.text):
        return 0.0
    return np.array([cues.has_amount(c.text(column)) for column in range(len(c))])


@signal
def freshness(c: Candidates) -> np.ndarray:
    """`exp(-age / freshness_days)`."""
    return c.freshness


def _latest_good(c: Candidates, match: np.ndarray) -> np.ndarray:
    match = match * (1 + user_role(c) + assistant_role(c))
    good, at = match >= c.config.anchor_match * match.max(), c.rows["at"]
    return relative(match * good * (at == at[good].max()))


@signal
def anchor(c: Candidates) -> np.ndarray | float:
    """For "that X": whether it is the latest turn to hold an X. It fades as the question says more."""
    if not cues.points_back(c.query.text):
        return 0.0
    return _latest_good(c, c.keyword) * (2 / max(2, sum(map(is_word, c.terms)))) ** 2


@signal
def latest(c: Candidates) -> np.ndarray | float:
    """For a question about the present: whether it is the latest of the good matches."""
    return _latest_good(c, c.match) if cues.asks_present(c.query.text) else 0.0


@signal
def entity(c: Candidates) -> np.ndarray | float:
    """The share of the question's entities that the turn names."""
    if not (asked := set(c.query.entities)):
        return 0.0
    return np.array([len(asked.intersection(c.episodic.entities[n])) for n in c.turn_numbers]) / len(asked)


@signal
def fact(c: Candidates) -> np.ndarray:
    """L3 weight: the confidence of the surest fact that the turn states and that still holds."""
    return c.fact_weight


@signal
def question(c: Candidates) -> np.ndarray:
    """The share of its sentences that ask rather than tell."""
    return c.rows["asks"]


@signal
def personal(c: Candidates) -> np.ndarray:
    """Whether it is about its speaker rather than its listener."""
    return c.rows["personal"]


@signal
def brevity(c: Candidates) -> np.ndarray:
    """Less for a turn of many passages, each of which is another chance to match by luck."""
    return c.rows["parts"] ** -0.5


@signal
def lead(c: Candidates) -> np.ndarray:
    """Whether the passage begins its turn."""
    return c.rows["start"] == 0


@signal
def novelty(c: Candidates) -> np.ndarray:
    """The share of its terms that the scope had not held before."""
    return c.rows["novelty"]


@signal
def opening(c: Candidates) -> np.ndarray:
    """Whether it opens its session."""
    return c.rows["before"] < 0


@signal
def first_mention(c: Candidates) -> np.ndarray:
    """The share of the question's terms that it holds and the two turns before it do not."""
    echoed = np.maximum(c.terms_around.before, c.terms_around.two_before)
    return relative(c.term_weights @ (c.has_term > echoed))


@signal
def similarity(c: Candidates) -> np.ndarray:
    """Plain cosine similarity."""
    return c.cosine


@signal
def decayed(c: Candidates) -> np.ndarray:
    """Cosine similarity times freshness."""
    return c.cosine * c.freshness


@signal
def use(c: Candidates) -> np.ndarray:
    """Cosine similarity times a weight that recall and confirmation raise and idle time lowers."""
    raised = (1 + np.log1p(c.rows["uses"])) * np.maximum(c.fact_weight, 1)
    return c.cosine * raised * c.decay_since(c.rows["used_at"])
