"""Fills a token budget from the three tiers, and never exceeds it."""

from collections import defaultdict
from itertools import compress, islice

import numpy as np

from memlab.config import Config
from memlab.language.cues import question_share
from memlab.language.terms import terms
from memlab.records import Hit, Turn
from memlab.retrieval.context import Context
from memlab.retrieval.gate import read_cues, support
from memlab.retrieval.page import Line, Page, TokenCounter
from memlab.retrieval.ranking import Ranking
from memlab.retrieval.rendering import render_day, render_line, render_turns, with_dates_resolved
from memlab.tiers.lifecycle import has_expired, is_recallable, promoted


def pack(
    question: str,
    ranking: Ranking | None,
    working: list[Turn],
    budget: int,
    count: TokenCounter,
    config: Config,
) -> Context:
    if config.context_share < 1:
        budget = min(budget, int(config.context_share * config.context_window))
    page = Page(budget, count)
    # A caller may store the question before recalling for it; it is then asked, not history.
    asking = working[-1] if working and working[-1].text == question else None
    waiting = [turn for turn in working if turn is not asking]
    echoes = _echoes(ranking, asking) if ranking else np.zeros(0, bool)

    def add_working(share: float) -> None:
        while waiting and page.add(Line("working", render_turns(waiting[-1:]), waiting[-1].id), share):
            waiting.pop()

    cues = read_cues(ranking, ~echoes) if ranking else {}
    level = support(cues, config.gate_weights) if cues else 0.0
    supported = bool(cues) and (not config.gate or level >= config.gate_threshold)
    add_working(config.working_share)
    outcomes: list[tuple[Hit, str]] = []
    if ranking and supported:
        outcomes = _add_turns(page, ranking, echoes)
        hits = [hit for hit, why in outcomes if why not in ("min_score", "merge_similarity")]
        _add_facts(page, ranking, hits)
        _add_summaries(page, ranking, hits, working)
    elif ranking:
        outcomes = [(hit, "gated") for hit in ranking.hits(len(ranking.scores))]
    recalled_ids = {line.turn_id for line in page.lines}
    waiting[:] = [turn for turn in waiting if turn.id not in recalled_ids]
    add_working(1.0)
    text, tokens = page.settle()
    shown = [line.turn_id for line in page.lines if line.turn_id is not None]
    live = {line.turn_id for line in page.lines if line.block == "working"}
    return Context(
        question=question,
        text=text,
        tokens=tokens,
        turn_ids=shown,
        support=level,
        supported=supported,
        index=ranking.candidates.index_kind if ranking else "none",
        cited_ids=list(dict.fromkeys(id for line in page.lines for id in line.cites if id not in shown)),
        recalled=page.render("facts", "summaries", "turns"),
        working=[turn for turn in working if turn.id in live],
        candidates=[
            (hit, "budget" if why == "kept" and hit.id not in shown else why) for hit, why in outcomes
        ],
        sources=_sources(page, [hit for hit, _ in outcomes], level),
        cues=cues,
        config=config,
    )


def _sources(page: Page, hits: list[Hit], level: float) -> list[tuple[str, float]]:
    """A recalled line is trusted by the support, and by the root of its share of a softmax over scores."""
    scores = {hit.id: hit.score for hit in hits}
    recalled = [line for line in page.lines if line.block != "working"]
    lowest = min(scores.values(), default=0.0)
    logits = [max(scores.get(id, lowest) for id in line.cites or [line.turn_id or ""]) for line in recalled]
    shares = np.exp(np.array(logits) - np.logaddexp.reduce(logits)).tolist()
    trusted = [(line.text, level * share**0.5) for line, share in zip(recalled, shares, strict=True)]
    return trusted + [(line.text, 1.0) for line in page.lines if line.block == "working"]


def _echoes(ranking: Ranking, asking: Turn | None) -> np.ndarray:
    """The candidates that are the question itself, as stored now or asked before. They cannot answer it."""
    c = ranking.candidates
    turns = (c.episodic.turns[number] for number in c.rows["turn"].tolist())
    asks = question_share(c.query.text) > 0
    return np.array([turn.text == c.query.text and (asks or turn is asking) for turn in turns])


def _add_turns(page: Page, ranking: Ranking, echoes: np.ndarray) -> list[tuple[Hit, str]]:
    c, config = ranking.candidates, ranking.candidates.config
    live = {line.turn_id for line in page.lines}
    kept: list[int] = []
    outcomes = []
    tried = 0
    columns, best = _current_first(ranking), ranking.scores[~echoes].max()
    replacements = {c.rows["turn"][current] for _, current in c.updates}
    alike = _like_a_better_one(ranking, columns) if config.merge_similarity else set()
    for column, hit in zip(columns, ranking.hits_at(columns), strict=True):
        if config.min_score and hit.score < config.min_score:
            reason = "min_score"
        elif column in alike:
            reason = "merge_similarity"
        elif hit.id in live:
            reason = "in working memory"
        elif echoes[column]:
            reason = "repeats the question"
        elif tried >= config.max_turns:
            reason = "max_turns"
        elif 0 < config.score_margin < best - hit.score and c.rows["turn"][column] not in replacements:
            reason = "score_margin"
        elif any(_is_duplicate(ranking, column, other) for other in kept):
            reason = "duplicate"
        else:
            tried += 1
            reason = "kept" if _add_turn(page, ranking, column, hit) else "budget"
            kept += [column] * (reason == "kept")
        outcomes.append((hit, reason))
    return outcomes


def _current_first(ranking: Ranking) -> list[int]:
    """The ranking, with each superseded fact's replacement moved ahead of it."""
    c = ranking.candidates
    replacements = defaultdict(list)
    for stale, current in c.updates:
        replacements[stale].append(current)
    by_turn: dict[int, int] = {}
    for column in ranking.best_passages():
        for ahead in (*replacements[column], column):
            by_turn.setdefault(c.rows["turn"][ahead], ahead)
    return list(by_turn.values())


def _like_a_better_one(ranking: Ranking, columns: list[int]) -> set[int]:
    c = ranking.candidates
    vectors = c.vectors[columns]
    likeness = np.triu(c.legible * vectors @ vectors.T, 1).max(axis=0)
    return set(compress(columns, likeness >= c.config.merge_similarity))


def _is_duplicate(ranking: Ranking, column: int, other: int) -> bool:
    c = ranking.candidates
    one, another = c.turn(column), c.turn(other)
    return (one.text, one.who) == (another.text, another.who) and one.time.date() == another.time.date()


def _add_turn(page: Page, ranking: Ranking, column: int, hit: Hit) -> bool:
    c, turn = ranking.candidates, ranking.candidates.turn(column)
    facts = c.facts.get(c.rows["turn"][column], ())
    ended = [
        f.valid_until
        for f in facts
        if f.valid_until and (f.status != "active" or has_expired(f, c.query.now))
    ]
    note = f"changed on {render_day(max(ended))}" if ended else ""

    def line(text: str) -> Line:
        text = with_dates_resolved(text, turn) if c.config.resolve_dates else text
        return Line("turns", render_line(turn.time, turn.who, text, note), turn.id)

    if hit.passage == turn.text:
        return page.add(line(turn.text))
    # No token is longer than a few dozen characters, which spares counting a huge turn.
    room = c.config.turn_share * page.budget
    if len(turn.text) <= 32 * room and page.count(turn.text) <= room and page.add(line(turn.text)):
        return True
    row = c.rows[column]
    return page.add(line("… " * bool(row["start"]) + hit.passage + " …" * bool(row["stop"] < len(turn.text))))


def _add_facts(page: Page, ranking: Ranking, hits: list[Hit]) -> None:
    """Facts that share a term with the question and whose turn is not shown, then promoted entities."""
    c, config = ranking.candidates, ranking.candidates.config
    if "l3" not in config.tiers:
        return
    shown, asked = {line.turn_id for line in page.lines}, set(c.terms)
    stated = {c.episodic.turns[turn].id: facts for turn, facts in c.facts.items()}
    # One sentence can state several facts.
    for fact in {fact.text: fact for hit in hits for fact in stated.get(hit.id, ())}.values():
        # Where only facts are ranked, the ranking has already said which bear on the question.
        on_topic = config.facts_only or asked.intersection(terms(fact.text))
        about_asked = fact.subject in (c.query.people or [fact.subject]) and on_topic
        is_new = shown.isdisjoint(fact.source_ids) and is_recallable(fact, c.query.now, config)
        if page.size("facts") < config.max_facts and about_asked and is_new:
            page.add(
                Line(
                    "facts",
                    render_line(fact.valid_from, fact.subject, fact.text, fact.kind),
                    cites=fact.source_ids,
                )
            )
    room = min(config.max_entities, config.max_facts - page.size("facts"))
    for entity in promoted(c.scope, c.query.entities, c.query.now, config)[:room] if room else ():
        turn = c.episodic.turns[c.episodic.numbers[entity.source_ids[-1]]]
        start = max(0, turn.text.casefold().find(entity.name) - config.summary_characters // 2)
        snippet = turn.text[start : start + config.summary_characters]
        page.add(Line("facts", render_line(turn.time, entity.name, snippet, "entity"), cites=(turn.id,)))


def _add_summaries(page: Page, ranking: Ranking, hits: list[Hit], working: list[Turn]) -> None:
    """The live session's latest episode, then those of the hits; none whose turns are all in L1."""
    episodic, config = ranking.candidates.episodic, ranking.candidates.config
    if not config.max_summaries:
        return
    session = episodic.sessions[working[0].session] if working else []
    summarised = filter(episodic.episode_of.get, (episodic.turns[n].id for n in reversed(session)))
    ids = [*islice(summarised, 1), *(hit.id for hit in hits)]
    live = {turn.id for turn in working}
    episodes = {e.turn_ids[0]: e for e in map(episodic.episode_of.get, ids) if e and set(e.turn_ids) - live}
    for first_id, episode in list(episodes.items())[: config.max_summaries]:
        text = " ".join(dict.fromkeys([episode.summary, *episode.decisions, *episode.todos]))
        day = episodic.turns[episodic.numbers[first_id]].time
        page.add(Line("summaries", render_line(day, "summary", text), cites=tuple(episode.source_ids)))
