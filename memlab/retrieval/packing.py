"""Fills a token budget from the three tiers, and never exceeds it."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from itertools import compress

import numpy as np

from memlab.config import Config
from memlab.language.cues import question_share
from memlab.retrieval.candidates import Candidates
from memlab.retrieval.context import Context
from memlab.retrieval.derived import add_entities, add_facts, add_summaries
from memlab.retrieval.later import later_passages
from memlab.retrieval.lines import fact_line, turn_line
from memlab.retrieval.page import Line, Page, TokenCounter
from memlab.retrieval.ranking import Ranked, Ranking
from memlab.retrieval.rendering import render_today
from memlab.retrieval.signals import Signal
from memlab.tiers.working import last_session_end, working_turns

_LINE_TOKENS = 25  # About what a short turn costs, to judge how many candidates can fill a budget.
_TOKEN_CHARACTERS = 4
_LABEL_CHARACTERS = 30  # What a line costs besides its words.
_MISSES = 4  # So many lines in a row that do not fit mean that the page is full.


def turns_to_fill(budget: int, config: Config) -> int:
    return min(config.max_turns, budget // _LINE_TOKENS)


def pack(c: Candidates, signals: Mapping[str, Signal], budget: int, count: TokenCounter) -> Context:
    config, turns = c.config, c.episodic.turns
    if config.context_share < 1:
        budget = min(budget, int(config.context_share * config.context_window))
    page = Page(budget, count, render_today(c.query.now) if config.show_today else "")
    packer, ranking = _Packer(c, page), Ranking(c, signals)
    ranked, support = list(ranking), _support(c)
    supported = bool(c) and (not config.gate or support >= config.gate_threshold)
    working = working_turns(c.scope, c.query.session, config, c.query.asking)

    packer.add_profile(config.profile_share)
    packer.add_recent("working", working, config.working_share)
    if c.query.session is not None and len(working) <= 2 and config.resume_turns and "l1" in config.tiers:
        ended = last_session_end(c.scope, c.query.session, config)
        packer.add_recent("resumed", ended, config.working_share * c.vagueness)
    if supported:
        packer.add_ranked(ranked, ranking.scores)
        if config.max_facts or config.max_summaries:
            chosen = [
                r.number
                for r in ranked
                if packer.reasons.get(r.number) not in ("min_score", "merge_similarity")
            ]
            add_facts(page, c, chosen)
            add_entities(page, c)
            add_summaries(page, c, chosen, working)
    packer.use_what_is_left(working)

    shown = [key for key in page.lines if isinstance(key, int)]
    page.is_partial = packer.is_partial(shown)
    text, recalled, tokens = page.settle()
    lines = page.lines
    turn_ids = list(dict.fromkeys(line.turn_id for line in lines.values() if line.turn_id is not None))
    otherwise = "budget" if supported else "gated"
    return Context(
        question=c.query.text,
        text=text,
        tokens=tokens,
        turn_ids=turn_ids,
        support=support,
        supported=supported,
        index=c.index_kind,
        cited_ids=list(
            dict.fromkeys(id for line in lines.values() for id in line.cites if id not in turn_ids)
        ),
        recalled=recalled,
        working=[
            replace(turns[n], text=lines[n].words)
            for n in working
            if n in lines and lines[n].block == "working"
        ],
        shortlist=ranking.shortlist(ranked),
        reasons=[packer.reasons.get(r.number, "kept" if r.number in lines else otherwise) for r in ranked],
        config=config,
    )


def _support(c: Candidates) -> float:
    """How well the best candidate matches: the mean of its cosine and its share of the message's terms."""
    if not c:
        return 0.0
    return float(
        np.clip((c.legible * c.cosine + (2 - c.legible) * (c.term_weights @ c.has_term)).max() / 2, 0, 1)
    )


class _Packer:
    """A turn's line has the turn's number as its key, so no turn is shown twice."""

    def __init__(self, c: Candidates, page: Page) -> None:
        self._c, self._page, self._config = c, page, c.config
        self._rows = c.episodic.passages
        self._in_profile: dict[int, list[Hashable]] = {}  # The keys of each turn's lines there.
        self._said: set[tuple[str, str]] = set()
        self._cut: list[int] = []
        self.reasons: dict[
            int, str
        ] = {}  # Why a turn is not among the recalled, where the budget is not why.

    def add_profile(self, share: float) -> None:
        """What the user confirmed and what keeps them safe count as more relevant than their words show."""
        c, page = self._c, self._page
        profile = (
            c.scope.semantic.profile(self._config)
            if self._config.profile_share and "l3" in self._config.tiers
            else []
        )
        if not profile:
            return
        passages = np.array([held.passage for held in profile])
        urgency = [
            1.0 if fact.confirmed else fact.confidence * _URGENCY.get(fact.kind, 0.5) for fact, *_ in profile
        ]
        order = np.lexsort((-passages, -(0.3 * np.array(urgency) + c.likeness(passages))))
        limit, misses = page.spent + share * page.budget, 0
        for place in order.tolist():
            fact, passage, _ = profile[place]
            number = int(self._rows["turn"][passage])
            if number == c.query.asking or fact.id in page.lines or not c.is_recallable(fact):
                continue
            if number in page.lines and fact.text in page.lines[number].words:
                continue
            lines: dict[Hashable, Line] = {fact.id: fact_line(c, fact, number)}
            if page.put(lines | self._later(passage, self._config.later_similarity + 0.2, 1), limit):
                self._in_profile.setdefault(number, []).append(fact.id)
                self._said.add((fact.subject, fact.text))
            elif (misses := misses + 1) == _MISSES:
                return

    def add_recent(self, block: str, numbers: list[int], share: float) -> None:
        """From the last turn back. One that does not fit is cut, and leaves room for the one before it."""
        c, page = self._c, self._page
        limit = page.spent + share * page.budget
        for place, number in reversed(list(enumerate(numbers))):
            if number in page.lines and page.lines[number].block == block:
                continue
            passages, room = c.episodic.passages_of(number), limit - page.spent
            line = turn_line(c, block, number, passages.start)
            if page.count(line.text) > room * (0.6 if place else 1):
                characters = max(
                    self._config.excerpt_characters, int(room * len(line.text) / page.count(line.text) / 3)
                )
                line = turn_line(c, block, number, passages.start, characters)
            if not page.put({number: line}, limit):
                return
            if block == "working":
                self.reasons[number] = "in working memory"

    def add_ranked(self, ranked: list[Ranked], scores: np.ndarray) -> None:
        c, config, page = self._c, self._config, self._page
        alike = _like_a_better_one(c, ranked) if config.merge_similarity else ()
        is_question, rank, misses = question_share(c.query.text) > 0, 0, 0
        for number, passage, column in self._by_value(ranked, scores):
            turn = c.episodic.turns[number]
            if config.min_score and scores[column] < config.min_score:
                self.reasons[number] = "min_score"
            elif number in alike:
                self.reasons[number] = "merge_similarity"
            elif rank >= config.max_turns:
                self.reasons.setdefault(number, "max_turns")
            elif number in self.reasons or misses >= _MISSES:
                continue
            elif is_question and turn.text == c.query.text:
                self.reasons[number] = "repeats the question"
            elif (
                (turn.who, turn.text) in self._said
                and number not in page.lines
                and number not in self._in_profile
            ):
                self.reasons[number] = "duplicate"
            else:
                rank += 1
                misses = 0 if self._add_turn(number, passage, rank) else misses + 1

    def _by_value(self, ranked: list[Ranked], scores: np.ndarray) -> list[Ranked]:
        """After the best turn, a short one goes ahead of a longer one that scores little more."""
        rows, config = self._c.rows, self._config
        characters = np.minimum(
            (rows["stop"] - rows["start"]) * rows["parts"], 1.3 * config.excerpt_characters
        )
        value = (scores - config.length_cost * np.log(characters + _LABEL_CHARACTERS)).tolist()
        return ranked[:1] + sorted(ranked[1:], key=lambda found: -value[found.column])

    def _add_turn(self, number: int, passage: int, rank: int) -> bool:
        """Add a turn with what was said later on its matter, or neither."""
        c, config, page = self._c, self._config, self._page
        turn = c.episodic.turns[number]
        is_statement = rank <= 3 or self._rows["lasting"][passage]
        lines = (
            self._later(
                passage, 1 - (1 - config.later_similarity) / rank**0.2, config.later_turns if rank <= 3 else 1
            )
            if is_statement
            else {}
        )
        lines |= self._replacements(number)
        if number in page.lines or (number in self._in_profile and (turn.who, turn.text) in self._said):
            self.reasons.setdefault(number, "kept")
            return page.put(lines)
        room = max(config.excerpt_characters, int(config.turn_share * page.budget * _TOKEN_CHARACTERS / rank))
        for characters in dict.fromkeys([room, config.excerpt_characters]):
            if page.put(lines | {number: turn_line(c, "turns", number, passage, characters)}):
                self._said.add((turn.who, turn.text))
                return True
        return False

    def _later(self, passage: int, least: float, most: int) -> dict[Hashable, Line]:
        if not self._config.later_turns:
            return {}
        return self._lines(
            [found for alike, found in later_passages(self._c, passage)[:most] if alike >= least]
        )

    def _replacements(self, number: int) -> dict[Hashable, Line]:
        c = self._c
        if not c.scope.semantic.may_be_outdated(number):
            return {}
        stated = c.scope.semantic.stated_in(number, self._config)
        return self._lines([p for *_, p in stated if p is not None and (c.mask is None or c.mask[p])])

    def _lines(self, passages: list[int]) -> dict[Hashable, Line]:
        numbers = ((int(self._rows["turn"][passage]), passage) for passage in passages)
        least = self._config.excerpt_characters
        return {
            n: turn_line(self._c, "turns", n, passage, least)
            for n, passage in numbers
            if n not in self._page.lines
        }

    def use_what_is_left(self, working: list[int]) -> None:
        """Room that is left goes to more of the live session and the profile, and to turns that were cut."""
        c, page = self._c, self._page
        if page.budget - page.spent < _LINE_TOKENS:
            return
        for number in reversed(working):
            if not page.put({number: turn_line(c, "working", number, c.episodic.passages_of(number).start)}):
                break
        self.add_profile(1.0)
        for number, line in list(page.lines.items()):
            if isinstance(number, int) and line.words != (text := c.episodic.turns[number].text):
                if len(text) < 8 * (page.budget - page.spent) + len(line.words):
                    page.put({number: turn_line(c, line.block, number, c.episodic.passages_of(number).start)})

    def is_partial(self, shown: list[int]) -> bool:
        episodic, lines = self._c.episodic, self._page.lines
        if len(episodic.repeats) > len(lines) + 1:
            return True
        whole = self._said.intersection(episodic.repeats) - {
            (episodic.turns[n].who, episodic.turns[n].text)
            for n in shown
            if lines[n].words != episodic.turns[n].text
        }
        whole |= {(episodic.turns[n].who, lines[n].words) for n in shown}
        return any(
            said not in whole and numbers != [self._c.query.asking]
            for said, numbers in episodic.repeats.items()
        )


_URGENCY = {"safety": 1.0, "instruction": 1.0, "identity": 0.5}


def _like_a_better_one(c: Candidates, ranked: list[Ranked]) -> set[int]:
    vectors = c.episodic.vectors[[found.passage for found in ranked]]
    likeness = np.triu(c.legible * vectors @ vectors.T, 1).max(axis=0)
    return set(compress((found.number for found in ranked), likeness >= c.config.merge_similarity))
