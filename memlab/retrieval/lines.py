"""A turn or a fact as a line of a context, with notes on what is known to have changed since."""

from memlab.records import Fact, Turn
from memlab.retrieval.candidates import Candidates
from memlab.retrieval.excerpts import both_ends, excerpt, is_shown_whole
from memlab.retrieval.page import Line, TokenCounter, counted
from memlab.retrieval.rendering import defused, pasted_context, render_day, resolved_dates
from memlab.tiers.lifecycle import has_expired


class Lines:
    """A line that depends on neither the message nor later turns is made once, and kept with its scope."""

    def __init__(self, c: Candidates, count: TokenCounter) -> None:
        self._c, self._count, self._made = c, count, c.scope.lines

    def of_turn(
        self, block: str, number: int, passage: int, characters: int | None, with_dates: bool
    ) -> Line:
        """The whole turn, or about `characters` of it from around one of its passages."""
        c, turn = self._c, self._c.episodic.turns[number]
        is_recalled, is_whole = (
            block != "working",
            characters is None or is_shown_whole(turn.text, characters),
        )
        with_dates = with_dates and is_recalled and c.config.resolve_dates
        repeats = c.episodic.repeats[c.episodic.wordings[number]]
        has_history = is_recalled and (len(repeats) > 1 or c.scope.semantic.may_be_outdated(number))
        key = (number, block, with_dates) if is_whole and not has_history else None
        if line := self._made.get(key):
            return line
        words, row = turn.text, c.episodic.passages[passage]
        if is_recalled and (pasted := pasted_context(words)):
            own = f"{words[: pasted[0]]} … {words[pasted[1] :]}".strip()
            words, key = (
                own if characters is None or is_shown_whole(own, characters) else c.episodic.text(passage),
                None,
            )
        elif characters is not None and not is_whole:
            words = excerpt(words, (int(row["start"]), int(row["stop"])), characters, c.idf)
        notes = (
            resolved_dates(words, turn.time) if with_dates and (row["first_day"] or row["parts"] > 1) else []
        )
        if has_history:
            notes += self._changes(number, words) + self._repetition(
                [n for n in repeats if n != c.query.asking]
            )
        line = Line(
            (turn.time.timestamp(), number), block, *self._counted(turn, words, notes), turn.id, words
        )
        if key:
            self._made[key] = line
        return line

    def of_ends(self, block: str, number: int, characters: int) -> Line:
        """A recent turn in at most so many characters. What matters next is mostly at its end."""
        turn = self._c.episodic.turns[number]
        text = turn.text
        pasted = pasted_context(text) if block != "working" else None
        words = both_ends(text[: pasted[0]] + text[pasted[1] :] if pasted else text, characters)
        return Line((turn.time.timestamp(), number), block, *self._counted(turn, words, []), turn.id, words)

    def of_fact(self, fact: Fact, number: int) -> Line:
        turn, with_dates = self._c.episodic.turns[number], self._c.config.resolve_dates
        if (key := (number, fact.text, with_dates, "profile")) not in self._made:
            text = self._counted(turn, fact.text, resolved_dates(fact.text, turn.time) if with_dates else [])
            turn_id = turn.id if fact.text == turn.text.strip() else None
            self._made[key] = Line(
                (turn.time.timestamp(), number), "profile", *text, turn_id, fact.text, (turn.id,)
            )
        return self._made[key]

    def _counted(self, turn: Turn, words: str, notes: list[str]) -> tuple[str, str, int, int]:
        words = defused(words)
        text = f"{turn.who}: {words} ({'; '.join(notes)})" if notes else f"{turn.who}: {words}"
        return counted(turn.time, text, self._count)

    def _changes(self, number: int, words: str) -> list[str]:
        """Each names its sentence if the line has others, which may well still hold."""
        c, notes = self._c, []
        stated = c.scope.semantic.stated_in(number, c.config) if "l3" in c.config.tiers else []
        facts = [fact for fact, *_ in stated if fact.text in words]
        holding = [fact for fact in facts if fact.status == "active" and not has_expired(fact, c.query.now)]
        for fact in facts:
            if fact.valid_until and fact not in holding:
                subject = f'"{fact.text}" ' * (fact.text != words.strip())
                extent = "partly " * any(other.text == fact.text for other in holding)
                verb = "done" if fact.status == "done" else "changed"
                notes.append(f"{subject}{extent}{verb} on {render_day(fact.valid_until)}")
        return list(dict.fromkeys(notes))

    def _repetition(self, numbers: list[int]) -> list[str]:
        if len(numbers) < 2:
            return []
        times = [self._c.episodic.turns[number].time for number in numbers]
        first, last = render_day(min(times)), render_day(max(times))
        return [f"said {len(numbers)} times" + ("" if first == last else f", from {first} to {last}")]
