"""Fills a token budget from the three tiers, and never exceeds it."""

import numpy as np

from memlab.config import Config
from memlab.language.cues import question_share
from memlab.records import Hit, Turn
from memlab.retrieval.context import Context
from memlab.retrieval.gate import read_cues, support
from memlab.retrieval.packing_derived import add_entities, add_facts, add_summaries
from memlab.retrieval.packing_turns import add_turns
from memlab.retrieval.page import Line, Page, TokenCounter
from memlab.retrieval.ranking import Ranking
from memlab.retrieval.rendering import render_turns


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
        outcomes = add_turns(page, ranking, echoes)
        hits = [hit for hit, why in outcomes if why not in ("min_score", "merge_similarity")]
        if "l3" in config.tiers:
            add_facts(page, ranking.candidates, hits)
            add_entities(page, ranking.candidates)
        add_summaries(page, ranking.candidates, hits, working)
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
    turns = map(c.turn, range(len(c)))
    asks = question_share(c.query.text) > 0
    return np.array([turn.text == c.query.text and (asks or turn is asking) for turn in turns])
