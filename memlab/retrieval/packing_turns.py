"""Which of the ranked turns go on the page, and why the others do not."""

from collections import defaultdict
from datetime import date
from itertools import compress

import numpy as np

from memlab.records import Turn
from memlab.retrieval.candidates import Candidates
from memlab.retrieval.page import Line, Page
from memlab.retrieval.ranking import Ranking
from memlab.retrieval.rendering import render_day, render_line, with_dates_resolved
from memlab.tiers.lifecycle import has_expired

_LONGEST_TOKEN = 32  # In characters. It spares counting the tokens of a huge turn.


def add_turns(page: Page, ranking: Ranking, echoes: np.ndarray) -> dict[int, str]:
    """Each candidate turn's column, best first, with "kept" or what kept it out."""
    c, config = ranking.candidates, ranking.candidates.config
    live = {line.turn_id for line in page.lines}
    kept = set()
    reasons = {}
    tried = 0
    columns, best = _current_first(ranking), ranking.scores[~echoes].max()
    lowest = best - config.score_margin if config.score_margin else -np.inf
    # A stale fact is never shown without its replacement, however low that scores.
    owed = {c.turn_numbers[current] for stale, current in c.updates if ranking.scores[stale] >= lowest}
    alike = _like_a_better_one(c, columns) if config.merge_similarity else set()
    for column, score in zip(columns, ranking.scores[columns].tolist(), strict=True):
        if config.min_score and score < config.min_score:
            reason = "min_score"
        elif column in alike:
            reason = "merge_similarity"
        elif c.turn(column).id in live:
            reason = "in working memory"
        elif echoes[column]:
            reason = "repeats the question"
        elif tried >= config.max_turns:
            reason = "max_turns"
        elif score < lowest and c.turn_numbers[column] not in owed:
            reason = "score_margin"
        elif _identity(c.turn(column)) in kept:
            reason = "duplicate"
        else:
            tried += 1
            reason = "kept" if _add_turn(page, c, column) else "budget"
            if reason == "kept":
                kept.add(_identity(c.turn(column)))
        reasons[column] = reason
    return reasons


def _current_first(ranking: Ranking) -> list[int]:
    """The ranking, with each superseded fact's replacement moved ahead of it."""
    c = ranking.candidates
    if not c.updates:
        return list(ranking.best_passages())
    replacements = defaultdict(list)
    for stale, current in c.updates:
        replacements[stale].append(current)
    by_turn: dict[int, int] = {}
    for column in ranking.best_passages():
        for ahead in (*replacements[column], column):
            by_turn.setdefault(c.turn_numbers[ahead], ahead)
    return list(by_turn.values())


def _like_a_better_one(c: Candidates, columns: list[int]) -> set[int]:
    vectors = c.vectors[columns]
    likeness = np.triu(c.legible * vectors @ vectors.T, 1).max(axis=0)
    return set(compress(columns, likeness >= c.config.merge_similarity))


def _identity(turn: Turn) -> tuple[str, str, date]:
    return turn.text, turn.who, turn.time.date()


def _add_turn(page: Page, c: Candidates, column: int) -> bool:
    """The whole turn if it is short enough, or else its passage."""
    turn, passage, note = c.turn(column), c.text(column), _change_note(c, column)

    def add(text: str) -> bool:
        text = with_dates_resolved(text, turn) if c.config.resolve_dates else text
        return page.add(Line("turns", render_line(turn.time, turn.who, text, note), turn.id))

    if passage == turn.text:
        return add(turn.text)
    room = c.config.turn_share * page.budget
    if len(turn.text) <= _LONGEST_TOKEN * room and page.count(turn.text) <= room and add(turn.text):
        return True
    row = c.rows[column]
    return add(("… " if row["start"] else "") + passage + (" …" if row["stop"] < len(turn.text) else ""))


def _change_note(c: Candidates, column: int) -> str:
    ends = [
        fact.valid_until
        for fact in c.facts.get(c.turn_numbers[column], ())
        if fact.valid_until and (fact.status != "active" or has_expired(fact, c.query.now))
    ]
    return f"changed on {render_day(max(ends))}" if ends else ""
