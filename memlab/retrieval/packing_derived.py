"""What a page takes besides turns: facts, promoted entities and summaries. Each cites its turns."""

from itertools import islice

from memlab.language.terms import terms
from memlab.records import Turn
from memlab.retrieval.candidates import Candidates
from memlab.retrieval.page import Line, Page
from memlab.retrieval.rendering import render_line
from memlab.tiers.lifecycle import is_recallable, promoted


def add_facts(page: Page, c: Candidates, ranked: list[int]) -> None:
    """Facts that share a term with the question and whose turn is not shown."""
    shown, asked = {line.turn_id for line in page.lines}, set(c.terms)
    stated = (fact for column in ranked for fact in c.facts.get(c.turn_numbers[column], ()))
    # By text, since one sentence can state several facts.
    for fact in {fact.text: fact for fact in stated}.values():
        if page.size("facts") >= c.config.max_facts:
            return
        # Where only facts are ranked, the ranking has already said which bear on the question.
        on_topic = c.config.facts_only or not asked.isdisjoint(terms(fact.text))
        of_whom_asked = not c.query.people or fact.subject in c.query.people
        is_new = shown.isdisjoint(fact.source_ids)
        if on_topic and of_whom_asked and is_new and is_recallable(fact, c.query.now, c.config):
            text = render_line(fact.valid_from, fact.subject, fact.text, fact.kind)
            page.add(Line("facts", text, cites=fact.source_ids))


def add_entities(page: Page, c: Candidates) -> None:
    """The promoted entities that the question names, each by the words around its latest mention."""
    room = min(c.config.max_entities, c.config.max_facts - page.size("facts"))
    if not room:
        return
    width = c.config.summary_characters
    for entity in promoted(c.scope, c.query.entities, c.query.now, c.config)[:room]:
        turn = c.episodic.turn(entity.source_ids[-1])
        start = max(0, turn.text.casefold().find(entity.name) - width // 2)
        text = render_line(turn.time, entity.name, turn.text[start : start + width], "entity")
        page.add(Line("facts", text, cites=(turn.id,)))


def add_summaries(page: Page, c: Candidates, ranked: list[int], working: list[Turn]) -> None:
    """The live session's latest episode, then those of the ranked turns; none whose turns are all in L1."""
    if not c.config.max_summaries:
        return
    episodic, live = c.episodic, {turn.id for turn in working}
    session = episodic.sessions[working[0].session] if working else []
    summarised = filter(episodic.episode_of.get, (episodic.turns[n].id for n in reversed(session)))
    ids = [*islice(summarised, 1), *(c.turn(column).id for column in ranked)]
    episodes = {e.turn_ids[0]: e for e in map(episodic.episode_of.get, ids) if e and set(e.turn_ids) - live}
    for first_id, episode in islice(episodes.items(), c.config.max_summaries):
        quotes = " ".join(dict.fromkeys([episode.summary, *episode.decisions, *episode.todos]))
        text = render_line(episodic.turn(first_id).time, "summary", quotes)
        page.add(Line("summaries", text, cites=tuple(episode.source_ids)))
