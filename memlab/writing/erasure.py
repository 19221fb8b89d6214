"""Forgetting: turns leave the tables, and all that quotes them is made again."""

from collections import defaultdict
from collections.abc import Sequence

from memlab.config import Config
from memlab.language.lasting import find_statements, note_matter
from memlab.records import Statement, Turn
from memlab.storage.rows import ScopeWriter
from memlab.tiers.consolidation import summarise
from memlab.tiers.working import REMEMBERED


def erase(writer: ScopeWriter, turns: Sequence[Turn], config: Config) -> None:
    erased = {turn.id for turn in turns}
    for session in dict.fromkeys(turn.session for turn in turns):
        _rewrite_episodes(writer, session, erased, config)
    typed = (statement for turn in writer.turns_in(REMEMBERED) for statement in writer.statements_of(turn.id))
    if any(kind == "correction" for _, kind, _ in typed):
        _detach_corrections(writer, erased)
    writer.delete_turns(turns)


def _rewrite_episodes(writer: ScopeWriter, session: str, erased: set[str], config: Config) -> None:
    """Summarise again, from its remaining turns, each episode that holds a turn about to be erased."""
    for episode in writer.episodes_in(session):
        if not erased.isdisjoint(episode.turn_ids):
            writer.delete_episode(episode)
            if kept := [turn for id in episode.turn_ids if id not in erased and (turn := writer.turn(id))]:
                writer.put_episode(summarise(writer, kept, config))


def _detach_corrections(writer: ScopeWriter, erased: set[str]) -> None:
    """A correction takes the matter of what it corrects, and a matter such as "allergy:peanut" quotes that.

    So where only corrections are left on such a matter, they move to one made from their own words.
    """
    losing: set[str] = set()
    left: defaultdict[str, dict[str, Statement]] = defaultdict(dict)
    for id, claim in writer.claims():
        if id in erased:
            losing.add(claim.statement.matter)
        else:
            left[claim.statement.matter][id] = claim.statement
    for matter, statements in left.items():
        if matter in losing and ":" in matter and all(map(_borrows_matter, statements.values())):
            own = note_matter(next(iter(statements.values())).text)
            for id in statements:
                writer.rename_matter(id, matter, own)
            writer.start_epoch()


def _borrows_matter(statement: Statement) -> bool:
    if statement.kind != "correction" or statement.matter == note_matter(statement.text):
        return False
    return all(found.matter != statement.matter for found in find_statements(statement.text))
