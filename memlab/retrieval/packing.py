"""Fills a token budget from the three tiers, and never exceeds it."""

import math
from collections.abc import Hashable
from dataclasses import replace
from itertools import islice

import numpy as np

from memlab.language.cues import asks_to_resume, asks_when, question_share
from memlab.language.terms import terms
from memlab.retrieval.candidates import Candidates
from memlab.retrieval.context import Context
from memlab.retrieval.derived import add_derived
from memlab.retrieval.later import LaterPassages
from memlab.retrieval.lines import Lines
from memlab.retrieval.page import Line, Page, TokenCounter
from memlab.retrieval.profile import standing_facts
from memlab.retrieval.ranking import Ranking
from memlab.retrieval.rendering import render_today
from memlab.tiers.working import last_session_end, working_turns

LINE_TOKENS = 25  # About what a short turn costs.
_TOKEN_CHARACTERS = 4
_LABEL_CHARACTERS = 30  # What a line costs besides its words.
_MISSES = 3  # So many lines in a row that do not fit mean that there is no more room.
_CLOSELY_READ = 3  # The best turns, which the answer most likely rests on.
_UNSURE_RANK = 20  # An unsure line of the profile brings later turns as a turn of this rank does.
_MOST_FOR_ONE = 0.5  # Of the budget, for the live session or for one recalled turn.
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

    # A message such as "yes, the second one" means nothing without the turns before it.
    live_share = max(
        config.working_share, min(_MOST_FOR_ONE, config.working_share * (1 + 2 * c.vagueness**2))
    )
    packer.add_recent("working", working, live_share)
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


class _Packer:
    """A turn's line has the turn's number as its key, so no turn is recalled twice."""

    def __init__(self, c: Candidates, page: Page) -> None:
        self._c, self._page, self._config = c, page, c.config
        self._turn_of, self._lasting = c.episodic.passages["turn"], c.episodic.passages["lasting"]
        self._lines, self._later_passages = Lines(c, page.count), LaterPassages(c)
        self._said: set[Hashable] = set()  # The wording of each turn, and each fact, that is shown.
        self._asks_about_time = bool(c.query.dates) or asks_when(c.query.text)
        # Why a turn is not among the recalled, where the budget is not why.
        self.reasons: dict[int, str] = {}

    def add_recent(self, block: str, numbers: list[int], share: float) -> None:
        """From the last turn back. One that does not fit is cut, and leaves room for the one before it."""
        c, page = self._c, self._page
        limit = page.spent + share * page.budget
        for place, number in reversed(list(enumerate(numbers))):
            if block != "working" and c.episodic.wordings[number] in self._said:
                continue
            line, room = self._whole(block, number), (limit - page.spent) * (2 / 3 if place else 0.9)
            if line.tokens > room and len(line.words) > self._config.excerpt_characters:
                line = self._lines.of_ends(block, number, int(len(line.words) * room / line.tokens))
            if not line.words or not page.put({number: line}, limit):
                return
            self._said.add(c.episodic.wordings[number])
            if block == "working":
                self.reasons[number] = "in working memory"

    def add_profile(self, share: float) -> None:
        c, page = self._c, self._page
        start, misses = page.spent, 0
        for fact, passage, reach in standing_facts(c):
            number, limit = int(self._turn_of[passage]), start + share * reach * page.budget
            is_shown = (fact.subject, fact.text) in self._said or (
                number in page.lines and fact.text in page.lines[number].words
            )
            if is_shown or number == c.query.asking or page.spent > limit or not c.is_recallable(fact):
                continue
            line = self._lines.of_fact(fact, number)
            later = self._later(passage, _CLOSELY_READ if reach >= 1 else _UNSURE_RANK)
            # However small the share, the first line has its place.
            if page.put({fact.id: line, **later}, limit if page.has("profile") else None):
                self._said |= {(fact.subject, fact.text), line.turn_id and c.episodic.wordings[number]}
            elif reach >= 1 and (misses := misses + 1) == _MISSES:
                return

    def add_ranked(self, ranking: Ranking) -> None:
        """After the best turn, a short one goes ahead of a longer one that scores little more."""
        c, config, reasons, turns = self._c, self._config, self.reasons, self._c.episodic.turns
        characters = np.minimum(
            (c.rows["stop"] - c.rows["start"]) * c.rows["parts"], config.excerpt_characters
        )
        values = ranking.scores - config.length_cost * np.log(characters + _LABEL_CHARACTERS)
        values[ranking.scores == ranking.scores.max()] = np.inf
        # The weights are fitted as log odds, so these are each candidate's chance of being the one needed.
        odds = np.exp(ranking.scores - ranking.scores.max())
        if c.asks_assistant:  # The request is what matches, and the reply to it is what is wanted.
            odds = np.maximum(odds, c.in_turn_before(odds * c.rows["is_user"]))
        chances = np.minimum(odds / odds.sum(), _MOST_FOR_ONE).tolist()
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
                misses = 0 if self._add_turn(number, passage, rank, chances[column]) else misses + 1
                if misses == _MISSES:
                    return
            better.append(passage)

    def _is_like_any(self, passage: int, others: list[int]) -> bool:
        vectors = self._c.episodic.vectors
        return bool(
            (self._c.legible * vectors[others] @ vectors[passage] >= self._config.merge_similarity).any()
        )

    def _add_turn(self, number: int, passage: int, rank: int, chance: float) -> bool:
        """Add a turn with what was said later on its matter, or neither."""
        c, config, page = self._c, self._config, self._page
        wording, (latest, passage) = c.episodic.wordings[number], self._last_said(number, passage)
        is_shown = wording in self._said or latest in page.lines
        if latest != number:
            self.reasons[number], number = "duplicate", latest
            if is_shown:
                return True
        later = self._later(passage, rank) if rank <= _CLOSELY_READ or self._lasting[passage] else {}
        if is_shown:
            return page.put(later)
        room = int(max(config.turn_share / rank, chance) * page.budget * _TOKEN_CHARACTERS)
        with_dates = rank <= _CLOSELY_READ or self._asks_about_time
        shortest = config.excerpt_characters
        tries = [(characters, later) for characters in dict.fromkeys([max(room, shortest), shortest])]
        if rank == 1:  # Guesses at a change must not keep the best turn out of a small context.
            sure = len(self._replacements(number))
            tries += [(shortest, dict(islice(later.items(), n))) for n in reversed(range(sure, len(later)))]
        for characters, others in tries:
            line = self._lines.of_turn("turns", number, passage, characters, with_dates)
            if page.put({number: line, **others}):
                self._said.add(wording)
                return True
        return False

    def _last_said(self, number: int, passage: int) -> tuple[int, int]:
        """One line stands for a turn's repeats, at the last of them: something else may be said between."""
        c, episodic = self._c, self._c.episodic
        if len(repeats := episodic.repeats[episodic.wordings[number]]) == 1:
            return number, passage
        allowed = (n for n in repeats if c.mask is None or c.mask[episodic.passages_of(n).start])
        latest = max(allowed, key=lambda n: (episodic.turns[n].time, n), default=number)
        own = episodic.passages_of(latest)
        return latest, min(own.stop - 1, own.start + passage - episodic.passages_of(number).start)

    def _replacements(self, number: int) -> list[int]:
        return [held.replacement for held in self._c.outdated(number) if held.replacement is not None]

    def _later(self, passage: int, rank: int) -> dict[Hashable, Line]:
        """What surely replaced a passage's facts, and the likeliest changes. A lower rank asks for more."""
        config, found = self._config, self._replacements(int(self._turn_of[passage]))
        if config.later_turns:
            least = config.later_similarity + math.log(rank) / 10
            found += self._later_passages.of(passage, least, config.later_turns if rank == 1 else 1)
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
            if not page.put({number: self._whole("working", number)}):
                break
        self.add_profile(1.0)
        for key, line in list(page.lines.items()):
            missing = len(c.episodic.turns[key].text) - len(line.words) if isinstance(key, int) else 0
            if isinstance(key, int) and 0 < missing < 2 * _TOKEN_CHARACTERS * (page.budget - page.spent):
                page.put({key: self._whole(line.block, key)})

    def _whole(self, block: str, number: int) -> Line:
        return self._lines.of_turn(block, number, self._c.episodic.passages_of(number).start, None, True)

    def is_partial(self) -> bool:
        """Whether anything that was said is missing from the page."""
        episodic, lines = self._c.episodic, self._page.lines.values()
        if len(episodic.repeats) > len(lines) + 1:
            return True
        shown = {line.words.strip() for line in lines} | {""}
        return any(
            numbers != [self._c.query.asking]
            and all(episodic.turns[n].text.strip() not in shown for n in numbers)
            for numbers in episodic.repeats.values()
        )
