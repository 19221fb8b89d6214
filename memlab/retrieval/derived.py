"""What the design presets show in place of turns: facts, promoted entities and summaries."""

from itertools import islice

from memlab.language.entities import find_entities
from memlab.language.terms import terms
from memlab.records import Turn
from memlab.retrieval.candidates import Candidates
from memlab.retrieval.page import Line, Page, counted
from memlab.retrieval.ranking import Ranking
from memlab.tiers.lifecycle import promoted


def add_derived(page: Page, ranking: Ranking, reasons: dict[int, str], working: list[int]) -> None:
    c = ranking.candidates
    if c.config.max_facts or c.config.max_summaries:
        numbers = (found.number for found in ranking.by(ranking.scores))
        ranked = [
            number for number in numbers if reasons.get(number) not in ("min_score", "merge_similarity")
        ]
        _add_facts(page, c, ranked)
        _add_entities(page, c)
        _add_summaries(page, c, ranked, working)


def _add(page: Page, block: str, source: Turn, text: str, cites: tuple[str, ...]) -> None:
    page.put({text: Line((0, 0), block, *counted(source.time, text, page.count), cites=cites)})


def _add_facts(page: Page, c: Candidates, ranked: list[int]) -> None:
    """Facts of the ranked turns that share a term with the message, and whose turn is not shown."""
    config, shown = c.config, {line.turn_id for line in page.lines.values()}
    for number in ranked if "l3" in config.tiers else ():
        for fact, *_ in c.scope.semantic.stated_in(number, config):
            if page.size("facts") >= config.max_facts:
                return
            # Where only facts are ranked, the ranking has already said which bear on the message.
            on_topic = "l2" not in config.tiers or not c.idf.keys().isdisjoint(terms(fact.text))
            of_whom_asked = not c.query.people or fact.subject in c.query.people
            is_new = shown.isdisjoint(fact.source_ids) and fact.id not in page.lines
            if on_topic and of_whom_asked and is_new and c.is_recallable(fact):
                source = c.episodic.turn(fact.source_ids[-1])
                _add(page, "facts", source, f"{fact.subject} ({fact.kind}): {fact.text}", fact.source_ids)


def _add_entities(page: Page, c: Candidates) -> None:
    """The promoted entities that the message names, each by the words around its latest mention."""
    room, width = (
        min(c.config.max_entities, c.config.max_facts - page.size("facts")),
        c.config.summary_characters,
    )
    if room <= 0 or "l3" not in c.config.tiers:
        return
    for entity in promoted(c.scope, find_entities(c.query.text), c.query.now, c.config)[:room]:
        turn = c.episodic.turn(entity.source_ids[-1])
        start = max(0, turn.text.casefold().find(entity.name) - width // 2)
        _add(page, "facts", turn, f"{entity.name} (entity): {turn.text[start : start + width]}", (turn.id,))


def _add_summaries(page: Page, c: Candidates, ranked: list[int], working: list[int]) -> None:
    """The live session's latest episode, then those of the ranked turns; none whose turns are all in L1."""
    episodic, live = c.episodic, {c.episodic.turns[number].id for number in working}
    session = episodic.sessions[episodic.turns[working[0]].session] if working else []
    summarised = filter(episodic.episode_of.get, (episodic.turns[n].id for n in reversed(session)))
    ids = [*islice(summarised, 1), *(episodic.turns[number].id for number in ranked)]
    episodes = {e.turn_ids[0]: e for e in map(episodic.episode_of.get, ids) if e and set(e.turn_ids) - live}
    for first_id, episode in islice(episodes.items(), c.config.max_summaries):
        quotes = " ".join(dict.fromkeys([episode.summary, *episode.decisions, *episode.todos]))
        _add(page, "summaries", episodic.turn(first_id), f"summary: {quotes}", tuple(episode.source_ids))
