"""Two connections to one file, held against a dictionary through any sequence of calls."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from memory_fakes import WORDS, on_disk

from memlab import Config, Memory
from memlab.errors import InputError

CONFIG = Config(index="hnsw", consolidate_rounds=1)
SCOPES = ("ann", "bo")
scopes, sessions, sides = st.sampled_from(SCOPES), st.sampled_from("xy"), st.integers(0, 1)
turn_ids = st.sampled_from("abcdef")


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = TemporaryDirectory()
        self.memories = [self.open(), self.open()]
        self.turns = {scope: {} for scope in SCOPES}
        self.erased = []
        self.firms = (f"Q{first}{second}corp" for first in "bcdfg" for second in "abcdefghij")

    def open(self):
        return Memory(Path(self.folder.name) / "m.db", CONFIG, embedder=WORDS)

    def teardown(self):
        for memory in self.memories:
            memory.close()
        self.folder.cleanup()

    @rule(
        side=sides,
        scope=scopes,
        ids=st.sets(turn_ids, min_size=1, max_size=2),
        session=sessions,
        day=st.integers(0, 3),
    )
    def add(self, side, scope, ids, session, day):
        new = {
            id: {"id": id, "text": f"I work at {next(self.firms)}.", "session": session, "at": 86_400 * day}
            for id in sorted(ids)
        }
        if ids & self.turns[scope].keys():
            with pytest.raises(InputError):
                self.memories[side].add_many(new.values(), scope)
        else:
            self.memories[side].add_many([*new.values(), *self.turns[scope].values()], scope)
            self.turns[scope] |= new

    @rule(side=sides, scope=scopes, ids=st.sets(turn_ids))
    def forget_turns(self, side, scope, ids):
        self.expect_gone(scope, ids & self.turns[scope].keys(), self.memories[side].forget(ids, scope=scope))

    @rule(side=sides, scope=scopes, session=sessions)
    def forget_session(self, side, scope, session):
        ids = [id for id, turn in self.turns[scope].items() if turn["session"] == session]
        self.expect_gone(scope, ids, self.memories[side].forget(session=session, scope=scope))

    def expect_gone(self, scope, ids, count):
        assert count == len(ids)
        self.erased += [self.turns[scope].pop(id)["text"].split()[-1][:6].lower() for id in ids]

    @rule(side=sides, scope=scopes)
    def end_sessions(self, side, scope):
        self.memories[side].end_session(None, scope)
        covered = [id for ids in self.memories[1 - side].frame("episodes", scope)["turn_ids"] for id in ids]
        assert sorted(covered) == sorted(self.turns[scope])

    @rule(side=sides)
    def reopen(self, side):
        self.memories[side].close()
        self.memories[side] = self.open()

    @rule(side=sides, scope=scopes)
    def the_latest_employer_holds(self, side, scope):
        latest = sorted(self.turns[scope].values(), key=lambda turn: turn["at"])[-1:]
        table = self.memories[side].frame("facts", scope)
        assert list(table["text"][table["status"] == "active"]) == [turn["text"] for turn in latest]

    @invariant()
    def search_finds_exactly_the_turns_that_are_kept(self):
        for memory in self.memories:
            for scope, turns in self.turns.items():
                found = sorted((hit.id, hit.text) for hit in memory.search("work", scope=scope))
                assert found == sorted((id, turn["text"]) for id, turn in turns.items())

    @invariant()
    def nothing_erased_is_on_disk(self):
        data = on_disk(Path(self.folder.name))
        assert not [firm for firm in self.erased if firm.encode() in data]


TestMemory = Machine.TestCase
TestMemory.settings = settings(max_examples=8, stateful_step_count=20, phases=[Phase.generate])
