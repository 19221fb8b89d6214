"""Fills a token budget from the three tiers, and never exceeds it."""

import math
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from memlab.language.cues import asks_to_resume, asks_when, question_share
from memlab.language.terms import terms
from memlab.records import Fact
from memlab.retrieval.candidates import Candidates
from memlab.retrieval.context import Context
from memlab.retrieval.derived import add_derived
from memlab.retrieval.later import later_passages
from memlab.retrieval.lines import Lines
from memlab.retrieval.page import Line, Page, TokenCounter
from memlab.retrieval.ranking import Ranking
from memlab.retrieval.rendering import render_today
from memlab.tiers.working import last_session_end, working_turns

LINE_TOKENS = 25  # About what a short turn costs.
_TOKEN_CHARACTERS = 4
_LABEL_CHARACTERS = 30  # What a line costs besides its words.
_MISSES = 3  # So many lines in a row that do not fit mean that there is no more room.
_CLOSELY_READ = 3  # The best turns, which the answer most likely rests on.
_PROFILE_RANK = 10  # A line of the profile brings later turns as a recalled turn of this rank does.
_SURE = 0.8
_URGENCY_BONUS = 0.3  # What a step of urgency counts for in the profile, beside the match.
_GREETING_TERMS = 6  # A live session with fewer terms has not yet said what it is about.


def pack(ranking: Ranking, budget: int, count: TokenCounter) -> Context:
    c = ranking.candidates
    config, turns = c.config, c.episodic.turns
    if config.context_share < 1:
        budget = min(budget, int(config.context_share * config.context_window))
    page = Page(budget, count, render_today(c.query.now) if config.show_today else "")
    packer, support = _Packer(c, page), c.support()
    supported = bool(c) and (not config.gate or support >= config.gate_threshold)
    working = working_turns(c.scope, c.query.session, config, c.query.asking)

    packer.add_recent("working", working, config.working_share)
    packer.add_profile(config.profile_share)
    if supported and (share := _resuming_share(c, working)):
        packer.add_recent("turns", last_session_end(c.scope, c.query.session, config, c.query.asking), share)
    if supported:
        packer.add_ranked(ranking)
        add_derived(page, ranking, packer.reasons, working)
    packer.use_what_is_left(working)

    text, recalled, tokens = page.settle(packer.is_partial())
    lines = page.lines
    turn_ids = list(dict.fromkeys(line.turn_id for line in lines.values() if line.turn_id is not None))
    live = (n for n in working if n in lines and lines[n].block == "working")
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
        working=[replace(turns[n], text=lines[n].words) for n in live],
        shortlist=ranking.shortlist(),
        reasons={turns[number].id: reason for number, reason in packer.reasons.items()},
        config=config,
    )


def _resuming_share(c: Candidates, working: list[int]) -> float:
    """The room for the end of the last session: L1's if the message takes it up, and some in any new one."""
    greeting = sum(len(terms(c.episodic.turns[number].text[:200])) for number in working[-2:])
    if len(working) > 2 or greeting >= _GREETING_TERMS:
        return 0.0
    if asks_to_resume(c.query.text) or not c.terms:
        return c.config.working_share
    return c.config.working_share * c.vagueness if c.query.session is not None else 0.0


def _urgency(fact: Fact) -> int:
    """2 for a sure matter of safety, 1 for another that surely belongs in the profile, and else 0."""
    is_plain = not fact.matter.startswith("note:")
    # Much that people say is loosely about who they are, so that kind is sure only in a plain wording.
    is_sure = fact.confirmed or is_plain or (fact.kind != "identity" and fact.confidence >= _SURE)
    return is_sure * (2 if fact.kind == "safety" or fact.matter.startswith("allergy:") else 1)


class _Packer:
    """A turn's line has the turn's number as its key, so no turn is shown twice."""

    def __init__(self, c: Candidates, page: Page) -> None:
        self._c, self._page, self._config = c, page, c.config
        self._turn_of, self._lasting = c.episodic.passages["turn"], c.episodic.passages["lasting"]
        self._lines = Lines(c, page.count)
        self._said: set[tuple[str, str]] = set()  # Who said what, of all that is shown.
        self._asks_about_time = bool(c.query.dates) or asks_when(c.query.text)
        self.reasons: dict[
            int, str
        ] = {}  # Why a turn is not among the recalled, where the budget is not why.

    def add_recent(self, block: str, numbers: list[int], share: float) -> None:
        """From the last turn back. One that does not fit is cut, and leaves room for the one before it."""
        c, page = self._c, self._page
        limit = page.spent + share * page.budget
        for place, number in reversed(list(enumerate(numbers))):
            turn, passage = c.episodic.turns[number], c.episodic.passages_of(number).start
            if block != "working" and (turn.who, turn.text) in self._said:
                continue
            room, line = limit - page.spent, self._lines.of_turn(block, number, passage, None, False)
            if line.tokens > room * (2 / 3 if place else 1):
                characters = max(
                    self._config.excerpt_characters, int(len(line.text) * room / line.tokens / 3)
                )
                line = self._lines.of_turn(block, number, passage, characters, False)
            if not page.put({number: line}, limit):
                return
            self._said.add((turn.who, line.words))
            if block == "working":
                self.reasons[number] = "in working memory"

    def add_profile(self, share: float) -> None:
        """The most relevant first. What is only likely to belong there may take half of the share."""
        c, page, config = self._c, self._page, self._config
        profile = c.scope.semantic.profile(config) if config.profile_share and "l3" in config.tiers else []
        if not profile:
            return
        passages, urgency = np.array([(held.passage, _urgency(held.fact)) for held in profile]).T
        start, misses = page.spent, 0
        for place in np.lexsort((-passages, -(c.likeness(passages) + _URGENCY_BONUS * urgency))).tolist():
            fact, passage, _ = profile[place]
            number, limit = (
                int(self._turn_of[passage]),
                start + share * page.budget / (1 if urgency[place] else 2),
            )
            is_shown = (fact.subject, fact.text) in self._said or (
                number in page.lines and fact.text in page.lines[number].words
            )
            if is_shown or number == c.query.asking or page.spent > limit or not c.is_recallable(fact):
                continue
            lines = {fact.id: self._lines.of_fact(fact, number), **self._later(passage, _PROFILE_RANK)}
            # However small the share, the first line has its place.
            if page.put(lines, limit if page.has("profile") else None):
                self._said.add((fact.subject, fact.text))
            elif urgency[place] and (misses := misses + 1) == _MISSES:
                return

    def add_ranked(self, ranking: Ranking) -> None:
        """After the best turn, a short one goes ahead of a longer one that scores little more."""
        c, config, reasons, turns = self._c, self._config, self.reasons, self._c.episodic.turns
        characters = np.minimum(
            (c.rows["stop"] - c.rows["start"]) * c.rows["parts"], config.excerpt_characters
        )
        values = ranking.scores - config.length_cost * np.log(characters + _LABEL_CHARACTERS)
        values[ranking.scores == ranking.scores.max()] = np.inf
        better: list[int] = []
        rank = misses = 0
        for number, passage, column in ranking.by(values):
            turn = turns[number]
            if config.min_score and ranking.scores[column] < config.min_score:
                reasons[number] = "min_score"
            elif config.merge_similarity and self._is_like_any(passage, better):
                reasons[number] = "merge_similarity"
            elif rank >= config.max_turns:
                reasons.setdefault(number, "max_turns")
            elif number in reasons:
                pass
            elif turn.text == c.query.text and question_share(turn.text):
                reasons[number] = "repeats the question"
            else:
                rank += 1
                misses = 0 if self._add_turn(number, passage, rank) else misses + 1
                if misses == _MISSES:
                    return
            better.append(passage)

    def _is_like_any(self, passage: int, others: list[int]) -> bool:
        vectors = self._c.episodic.vectors
        return bool(
            (self._c.legible * vectors[others] @ vectors[passage] >= self._config.merge_similarity).any()
        )

    def _add_turn(self, number: int, passage: int, rank: int) -> bool:
        """Add a turn with what was said later on its matter, or neither."""
        c, config, page = self._c, self._config, self._page
        turn, (latest, passage) = c.episodic.turns[number], self._last_said(number, passage)
        is_shown = (turn.who, turn.text) in self._said or latest in page.lines
        if latest != number:
            self.reasons[number], number = "duplicate", latest
            if is_shown:
                return True
        lines = self._later(passage, rank) if rank <= _CLOSELY_READ or self._lasting[passage] else {}
        if is_shown:
            return page.put(lines)
        room = max(config.excerpt_characters, int(config.turn_share * page.budget * _TOKEN_CHARACTERS / rank))
        with_dates = rank <= _CLOSELY_READ or self._asks_about_time
        for characters in (room, config.excerpt_characters)[
            : 1 + (len(turn.text) > config.excerpt_characters < room)
        ]:
            if page.put(
                {number: self._lines.of_turn("turns", number, passage, characters, with_dates), **lines}
            ):
                self._said.add((turn.who, turn.text))
                return True
        return False

    def _last_said(self, number: int, passage: int) -> tuple[int, int]:
        """One line stands for a turn's repeats, at the last of them: something else may be said between."""
        c, episodic = self._c, self._c.episodic
        repeats = episodic.repeats[episodic.turns[number].who, episodic.turns[number].text]
        if len(repeats) == 1:
            return number, passage
        allowed = (n for n in repeats if c.mask is None or c.mask[episodic.passages_of(n).start])
        latest = max(allowed, key=lambda n: (episodic.turns[n].time, n))
        return latest, passage + episodic.passages_of(latest).start - episodic.passages_of(number).start

    def _later(self, passage: int, rank: int) -> dict[Hashable, Line]:
        """What surely replaced a passage's facts, and the likeliest changes. A lower rank asks for more."""
        c, config, number = self._c, self._config, int(self._turn_of[passage])
        found = [held.replacement for held in c.outdated(number) if held.replacement is not None]
        if config.later_turns:
            least = config.later_similarity + math.log(rank) / 10
            found += later_passages(c, passage, least, config.later_turns if rank == 1 else 1)
        lines: dict[Hashable, Line] = {}
        for later in found:
            number, later = self._last_said(int(self._turn_of[later]), later)
            if number not in self._page.lines:
                characters = config.excerpt_characters
                lines[number] = self._lines.of_turn("turns", number, later, characters, self._asks_about_time)
        return lines

    def use_what_is_left(self, working: list[int]) -> None:
        """It goes to more of the live session and the profile, and to the rest of turns that were cut."""
        c, page = self._c, self._page
        if page.budget - page.spent < LINE_TOKENS and page.has("turns"):
            return
        for number in reversed(working):
            if not self._show_whole("working", number):
                break
        self.add_profile(1.0)
        for key, line in list(page.lines.items()):
            if (
                isinstance(key, int)
                and 0 < len(c.episodic.turns[key].text) - len(line.words) < page.budget * 8
            ):
                self._show_whole(line.block, key)

    def _show_whole(self, block: str, number: int) -> bool:
        passage = self._c.episodic.passages_of(number).start
        return self._page.put({number: self._lines.of_turn(block, number, passage, None, True)})

    def is_partial(self) -> bool:
        """Whether anything that was said is missing from the page."""
        episodic, lines = self._c.episodic, self._page.lines.values()
        if len(episodic.repeats) > len(lines) + 1:
            return True
        shown, own = {line.words for line in lines}, [self._c.query.asking]
        return any(text not in shown and numbers != own for (_, text), numbers in episodic.repeats.items())
