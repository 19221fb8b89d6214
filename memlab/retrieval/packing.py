"""Fills a token budget from the three tiers, and never exceeds it."""

import numpy as np

from memlab.config import Config
from memlab.language.cues import question_share
from memlab.records import Turn
from memlab.retrieval.context import Context
from memlab.retrieval.gate import read_cues, support
from memlab.retrieval.packing_derived import add_entities, add_facts, add_summaries
from memlab.retrieval.packing_turns import add_turns
from memlab.retrieval.page import Line, Page, TokenCounter
from memlab.retrieval.ranking import Ranking
from memlab.retrieval.rendering import render_turns
from memlab.retrieval.shortlist import Shortlist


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
    reasons: dict[int, str] = {}
    if ranking and supported:
        reasons = _add_recalled(page, ranking, echoes, working)
    elif ranking:
        reasons = dict.fromkeys(ranking.best_passages(), "gated")
    shortlist = ranking.shortlist(list(reasons)) if ranking else Shortlist()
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
        index=shortlist.index,
        cited_ids=list(dict.fromkeys(id for line in page.lines for id in line.cites if id not in shown)),
        recalled=page.render("facts", "summaries", "turns"),
        working=[turn for turn in working if turn.id in live],
        shortlist=shortlist,
        reasons=[
            "budget" if reason == "kept" and turn.id not in shown else reason
            for turn, reason in zip(shortlist.turns, reasons.values(), strict=True)
        ],
        sources=_sources(page, shortlist, level),
        cues=cues,
        config=config,
    )


def _add_recalled(page: Page, ranking: Ranking, echoes: np.ndarray, working: list[Turn]) -> dict[int, str]:
    c, reasons = ranking.candidates, add_turns(page, ranking, echoes)
    ranked = [column for column, reason in reasons.items() if reason not in ("min_score", "merge_similarity")]
    if "l3" in c.config.tiers:
        add_facts(page, c, ranked)
        add_entities(page, c)
    add_summaries(page, c, ranked, working)
    return reasons


def _sources(page: Page, shortlist: Shortlist, level: float) -> list[tuple[str, float]]:
    """A recalled line is trusted by the support, and by the root of its share of a softmax over scores."""
    scores = {turn.id: score for turn, score in zip(shortlist.turns, shortlist.scores, strict=True)}
    recalled = [line for line in page.lines if line.block != "working"]
    lowest = min(scores.values(), default=0.0)
    logits = [max(scores.get(id, lowest) for id in line.cites or [line.turn_id or ""]) for line in recalled]
    shares = np.exp(np.array(logits) - np.logaddexp.reduce(logits)).tolist()
    trusted = [(line.text, level * share**0.5) for line, share in zip(recalled, shares, strict=True)]
    return trusted + [(line.text, 1.0) for line in page.lines if line.block == "working"]


def _echoes(ranking: Ranking, asking: Turn | None) -> np.ndarray:
    """The candidates that are the question itself, as stored now or asked before. They cannot answer it."""
    c = ranking.candidates
    turns = map(c.turn, range(len(c)))
    asks = question_share(c.query.text) > 0
    return np.array([turn.text == c.query.text and (asks or turn is asking) for turn in turns])
