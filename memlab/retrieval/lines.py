"""A turn or a fact as a line of a context, with notes on what is known to have changed since."""

from memlab.records import Fact
from memlab.retrieval.candidates import Candidates
from memlab.retrieval.excerpts import excerpt
from memlab.retrieval.page import Line
from memlab.retrieval.rendering import pasted_context, render_day, resolved_dates
from memlab.tiers.lifecycle import has_expired


def turn_line(
    c: Candidates,
    block: str,
    number: int,
    passage: int,
    characters: int | None = None,
    with_dates: bool = True,
) -> Line:
    """The whole turn, or about `characters` of it from around one of its passages."""
    episodic = c.episodic
    turn, row = episodic.turns[number], episodic.passages[passage]
    words = turn.text
    if block != "working" and pasted_context(words):
        words = episodic.text(passage)
    elif characters is not None and len(words) > characters:
        words = excerpt(words, (int(row["start"]), int(row["stop"])), characters, c.idf)
    notes = []
    if block != "working":
        if with_dates and c.config.resolve_dates and (row["first_day"] or row["parts"] > 1):
            notes += resolved_dates(words, turn.time)
        if row["lasting"] or row["parts"] > 1:
            notes += _changes(c, number, words)
        if len(repeats := [n for n in episodic.repeats[turn.who, turn.text] if n != c.query.asking]) > 1:
            notes += _repetition(c, repeats)
    text = f"{turn.who}: {words} ({'; '.join(notes)})" if notes else f"{turn.who}: {words}"
    return Line(block, (float(row["at"]), number), turn.time.date(), text, turn.id, words)


def fact_line(c: Candidates, fact: Fact, number: int) -> Line:
    turn = c.episodic.turns[number]
    notes = resolved_dates(fact.text, turn.time) if c.config.resolve_dates else []
    text = f"{turn.who}: {fact.text} ({'; '.join(notes)})" if notes else f"{turn.who}: {fact.text}"
    turn_id = turn.id if fact.text == turn.text.strip() else None
    return Line(
        "profile", (turn.time.timestamp(), number), turn.time.date(), text, turn_id, fact.text, (turn.id,)
    )


def _changes(c: Candidates, number: int, words: str) -> list[str]:
    """Each names its sentence if the line has others, which may well still hold."""
    semantic, notes = c.scope.semantic, []
    if "l3" not in c.config.tiers or not semantic.may_be_outdated(number):
        return []
    facts = [fact for fact, *_ in semantic.stated_in(number, c.config) if fact.text in words]
    holding = {fact.text for fact in facts if fact.status == "active" and not has_expired(fact, c.query.now)}
    for fact in facts:
        if fact.valid_until and (fact.status != "active" or has_expired(fact, c.query.now)):
            subject = f'"{fact.text}" ' * (fact.text != words.strip()) + "partly " * (fact.text in holding)
            notes.append(
                f"{subject}{'done' if fact.status == 'done' else 'changed'} on {render_day(fact.valid_until)}"
            )
    return list(dict.fromkeys(notes))


def _repetition(c: Candidates, numbers: list[int]) -> list[str]:
    times = c.episodic.passages["at"][[c.episodic.passages_of(number).start for number in numbers]]
    first, last = (
        render_day(c.episodic.turns[numbers[place]].time) for place in (times.argmin(), times.argmax())
    )
    return [f"said {len(numbers)} times" + ("" if first == last else f", from {first} to {last}")]
