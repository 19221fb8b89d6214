"""Forgetting: turns leave the tables, all that quotes them is made again, and the file is rewritten."""

import logging
from collections import defaultdict
from collections.abc import Iterable

from memlab.config import Config
from memlab.errors import StorageError
from memlab.language.statements import find_statements
from memlab.records import Statement, Turn
from memlab.storage.store import ScopeWriter, Store
from memlab.tiers.analysis import note
from memlab.tiers.consolidation import summarise
from memlab.tiers.scope import OpenScopes

_log = logging.getLogger(__name__)


class Eraser:
    def __init__(self, store: Store, scopes: OpenScopes, config: Config) -> None:
        self._store, self._scopes, self._config = store, scopes, config
        self.owes_scrub = False

    def erase(self, scope: str, ids: Iterable[str] | None, session: str | None) -> int:
        """Delete and count the turns with `ids`, or else those of `session`, or else all."""
        with self._store.write(scope) as writer:
            if turns := _chosen(writer, ids, session):
                erased = {turn.id for turn in turns}
                for name in dict.fromkeys(turn.session for turn in turns):
                    _rewrite_episodes(writer, name, erased, self._config)
                _detach_corrections(writer, erased)
                writer.delete_turns(erased)
                writer.start_epoch()
                self._scopes.discard(scope)
                self._store.request_scrub()
                self.owes_scrub = True
        return len(turns)

    def scrub(self) -> None:
        """Clear the file's bytes of all that has been erased, by any process."""
        self.owes_scrub = False
        try:
            self._store.scrub_if_requested()
        except StorageError as error:
            raise StorageError(
                f"{error}; forgotten turns are gone from the memory, but may remain in the file's bytes "
                "until it is next opened, or forget is called again"
            ) from error

    def scrub_or_warn(self) -> None:
        """For calls other than `forget`, since a file that cannot be rewritten can still be read."""
        try:
            self.scrub()
        except StorageError as error:
            _log.warning("%s", error)


def _chosen(writer: ScopeWriter, ids: Iterable[str] | None, session: str | None) -> list[Turn]:
    if ids is not None:
        return [turn for id in sorted(ids) if (turn := writer.turn(id))]
    return writer.turns() if session is None else writer.turns_in(session)


def _rewrite_episodes(writer: ScopeWriter, session: str, erased: set[str], config: Config) -> None:
    """Summarise again, from its remaining turns, each episode that holds a turn about to be erased."""
    for episode in writer.episodes_in(session):
        if not erased.isdisjoint(episode.turn_ids):
            writer.delete_episode(episode)
            if kept := [turn for id in episode.turn_ids if id not in erased and (turn := writer.turn(id))]:
                writer.put_episode(summarise(kept, config))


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
            own = _note_matter(next(iter(statements.values())))
            for id in statements:
                writer.rename_matter(id, matter, own)


def _borrows_matter(statement: Statement) -> bool:
    if statement.kind != "correction" or statement.matter == _note_matter(statement):
        return False
    return all(found.matter != statement.matter for found in find_statements(statement.text))


def _note_matter(statement: Statement) -> str:
    return note(statement.text, statement.kind, statement.confidence).matter
