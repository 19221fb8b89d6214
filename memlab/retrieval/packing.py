"""Fills a token budget from the three tiers, and never exceeds it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from memlab.config import Config
from memlab.language.terms import terms
from memlab.records import Hit, Turn
from memlab.retrieval.context import Context, join_blocks
from memlab.retrieval.gate import read_cues, support
from memlab.retrieval.ranking import Ranking
from memlab.retrieval.rendering import render_day, render_line, render_turns, with_dates_resolved
from memlab.tiers.lifecycle import has_expired, is_recallable, promoted

TokenCounter = Callable[[str], int]

_HEADINGS = {
    "facts": "Known facts:",
    "summaries": "Summaries of earlier conversations:",
    "turns": "From earlier conversations, most relevant first:",
    "working": "This conversation so far:",
}


@dataclass(frozen=True, slots=True)
class _Line:
    block: str
    text: str
    turn_id: str | None = None
    cites: tuple[str, ...] = ()


class _Page:
    """Lines in the order in which they were granted room."""

    def __init__(self, budget: int, count: TokenCounter) -> None:
        self.lines: list[_Line] = []
        self.budget, self.count, self._spent = budget, count, 0

    def add(self, line: _Line, share: float = 1.0) -> bool:
        opens_block = all(other.block != line.block for other in self.lines)
        cost = self.count(f"{_HEADINGS[line.block]}\n\n" * opens_block + f"{line.text}\n")
        if fits := self._spent + cost <= share * self.budget:
            self.lines.append(line)
            self._spent += cost
        return fits

    def size(self, block: str) -> int:
        return sum(line.block == block for line in self.lines)

    def render(self, *blocks: str) -> str:
        def block(name: str) -> str:
            texts = [line.text for line in self.lines if line.block == name]
            return (
                "\n".join([_HEADINGS[name], *(texts[::-1] if name == "working" else texts)]) if texts else ""
            )

        return join_blocks(*map(block, blocks))

    def settle(self) -> tuple[str, int]:
        """The text and its count. Tokenizers are not additive, so the whole is counted and trimmed if over."""
        while text := self.render(*_HEADINGS):
            if (tokens := self.count(text)) <= self.budget:
                return text, tokens
            self.lines.pop()
        return "", 0


def pack(
    question: str,
    ranking: Ranking | None,
    working: list[Turn],
    budget: int,
    count: TokenCounter,
    config: Config,
) -> Context:
    page = _Page(
        min(budget, int(config.context_share * config.context_window))
        if config.context_share < 1
        else budget,
        count,
    )
    # A caller may store the question before recalling for it; it is then asked, not history.
    waiting = working[:-1] if working and working[-1].text == question else list(working)

    def add_working(share: float) -> None:
        while waiting and page.add(_Line("working", render_turns(waiting[-1:]), waiting[-1].id), share):
            waiting.pop()

    cues = read_cues(ranking) if ranking else {}
    level = support(cues, config.gate_weights) if cues else 0.0
    supported = bool(cues) and (not config.gate or level >= config.gate_threshold)
    add_working(config.working_share)
    outcomes: list[tuple[Hit, str]] = []
    if ranking and supported:
        outcomes = _add_turns(page, ranking)
        _add_facts(page, ranking, [hit for hit, _ in outcomes])
        _add_summaries(page, ranking, [*working[:1], *(hit for hit, _ in outcomes)])
    elif ranking:
        outcomes = [(ranking.hit(column), "gated") for column in ranking.best_passages()]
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
        cues=cues,
        config=config,
    )


def _add_turns(page: _Page, ranking: Ranking) -> list[tuple[Hit, str]]:
    c, config = ranking.candidates, ranking.candidates.config
    live = {line.turn_id for line in page.lines}
    kept: list[int] = []
    outcomes = []
    tried = 0
    for column in _current_first(ranking):
        hit = ranking.hit(column)
        if hit.id in live:
            reason = "in working memory"
        elif hit.text == c.query.text:
            reason = "repeats the question"
        elif tried >= config.max_turns:
            reason = "max_turns"
        elif 0 < config.score_margin < ranking.scores.max() - hit.score and kept:
            reason = "weak match"
        elif any(_is_duplicate(ranking, column, other) for other in kept):
            reason = "merged"
        else:
            tried += 1
            reason = "kept" if _add_turn(page, ranking, column, hit) else "budget"
            kept += [column] * (reason == "kept")
        outcomes.append((hit, reason))
    return outcomes


def _current_first(ranking: Ranking) -> list[int]:
    """The ranking, with what replaced a superseded fact moved ahead of it, so that a stale one is never alone."""
    c = ranking.candidates
    replacements = defaultdict(list)
    for stale, current in c.updates:
        replacements[stale].append(current)
    by_turn: dict[int, int] = {}
    for column in ranking.best_passages():
        for ahead in (*replacements[column], column):
            by_turn.setdefault(c.rows["turn"][ahead], ahead)
    return list(by_turn.values())


def _is_duplicate(ranking: Ranking, column: int, other: int) -> bool:
    c = ranking.candidates
    if c.config.merge_similarity:
        return bool(c.legible * c.vectors[column] @ c.vectors[other] >= c.config.merge_similarity)
    return c.rows[["who", "day"]][column] == c.rows[["who", "day"]][other] and c.text(column) == c.text(other)


def _add_turn(page: _Page, ranking: Ranking, column: int, hit: Hit) -> bool:
    c, turn = ranking.candidates, ranking.candidates.turn(column)
    facts = c.facts.get(column, ())
    ended = [
        f.valid_until
        for f in facts
        if f.valid_until and (f.status != "active" or has_expired(f, c.query.now))
    ]
    note = f"changed on {render_day(max(ended))}" if ended else ""

    def line(text: str) -> _Line:
        text = with_dates_resolved(text, turn) if c.config.resolve_dates else text
        return _Line("turns", render_line(turn.time, turn.who, text, note), turn.id)

    if hit.passage == turn.text:
        return page.add(line(turn.text))
    # No token is longer than a few dozen characters, which spares counting a huge turn.
    room = c.config.turn_share * page.budget
    if len(turn.text) <= 32 * room and page.count(turn.text) <= room and page.add(line(turn.text)):
        return True
    row = c.rows[column]
    return page.add(line("… " * bool(row["start"]) + hit.passage + " …" * bool(row["stop"] < len(turn.text))))


def _add_facts(page: _Page, ranking: Ranking, hits: list[Hit]) -> None:
    """Facts that share a term with the question and whose turn is not shown, then promoted entities."""
    c, config = ranking.candidates, ranking.candidates.config
    if "l3" not in config.tiers:
        return
    shown, asked = {line.turn_id for line in page.lines}, set(c.terms)
    stated = {c.turn(column).id: facts for column, facts in c.facts.items()}
    for fact in dict.fromkeys(fact for hit in hits for fact in stated.get(hit.id, ())):
        about_asked = fact.subject in (c.query.people or [fact.subject]) and asked.intersection(
            terms(fact.text)
        )
        is_new = shown.isdisjoint(fact.source_ids) and is_recallable(fact, c.query.now, config)
        if page.size("facts") < config.max_facts and about_asked and is_new:
            page.add(
                _Line(
                    "facts",
                    render_line(fact.valid_from, fact.subject, fact.text, fact.kind),
                    cites=fact.source_ids,
                )
            )
    for entity in (
        promoted(c.scope, c.query.entities, config)[: config.max_entities] if config.max_entities else ()
    ):
        turn = c.episodic.turns[c.episodic.numbers[entity.source_ids[-1]]]
        start = max(0, turn.text.casefold().find(entity.name) - config.summary_characters // 2)
        snippet = turn.text[start : start + config.summary_characters]
        page.add(_Line("facts", render_line(turn.time, entity.name, snippet, "entity"), cites=(turn.id,)))


def _add_summaries(page: _Page, ranking: Ranking, turns: list[Turn | Hit]) -> None:
    episodic, config = ranking.candidates.episodic, ranking.candidates.config
    episodes = {e.turn_ids[0]: e for turn in turns if (e := episodic.episode_of.get(turn.id))}
    for first_id, episode in list(episodes.items())[: config.max_summaries]:
        text = " ".join(dict.fromkeys([episode.summary, *episode.decisions, *episode.todos]))
        day = episodic.turns[episodic.numbers[first_id]].time
        page.add(_Line("summaries", render_line(day, "summary", text), cites=tuple(episode.source_ids)))
