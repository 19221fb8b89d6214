"""The `Memory` facade."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from memlab import limits
from memlab.config import Config
from memlab.errors import InputError, MemlabError
from memlab.knobs import CUSTOM_SIGNAL
from memlab.language.tokens import estimate_tokens
from memlab.models.embedders import Embedder, load_embedder
from memlab.models.readers import Reader
from memlab.records import FactKind, Hit, Turn
from memlab.retrieval.candidates import Candidates
from memlab.retrieval.context import Context
from memlab.retrieval.packing import LINE_TOKENS, pack
from memlab.retrieval.page import TokenCounter
from memlab.retrieval.query import parse_query
from memlab.retrieval.ranking import Ranking, SignalTable
from memlab.retrieval.signals import SIGNALS, Signal
from memlab.storage.store import Store
from memlab.tiers.scope import OpenScopes
from memlab.writing import dumps
from memlab.writing.extraction import Extraction
from memlab.writing.intake import (
    TimeLike,
    clean_count,
    clean_ids,
    clean_name,
    clean_text,
    clean_time,
    clean_turns,
)
from memlab.writing.writer import Writer

if TYPE_CHECKING:
    import pandas as pd


class Memory:
    """A three-tier memory in one SQLite file, or in RAM without a path. Threads and processes may share it.

    `config=None` takes the config that the file was made with. `count_tokens` is the reader's counter, for
    budgets. `signals` adds ranking signals, named `custom_...`. `extractor` is a reader that finds more
    facts. `reembed` converts a file that another embedder made, which is otherwise refused.
    """

    def __init__(
        self,
        path: str | Path | None = None,
        config: Config | str | Path | None = "default",
        *,
        embedder: Embedder | None = None,
        count_tokens: TokenCounter | None = None,
        signals: Mapping[str, Signal] | None = None,
        extractor: Reader | None = None,
        reembed: bool = False,
    ) -> None:
        self.path = None if path is None or path == ":memory:" else Path(path).expanduser().resolve()
        if misnamed := [name for name in signals or () if not name.startswith(CUSTOM_SIGNAL)]:
            raise InputError(
                f"the name of your own signal must start with {CUSTOM_SIGNAL!r}: {misnamed[0]!r}"
            )
        self._signals = SIGNALS | dict(signals or {})
        self._count_tokens = count_tokens or estimate_tokens
        self._adopt(self.stored_config(self.path) if config is None else Config.load(config))
        self._embedder = embedder or load_embedder(self.config)
        self._store = Store(self.path)
        self._scopes = OpenScopes(self._store)
        self._writer = Writer(self._store, self._scopes, self._embedder, self.config, extractor is not None)
        try:
            if reembed and self._writer.is_other_embedder(by_output=True):
                self._writer.reembed()
            self._writer.check_embedder(by_output=False)
            self._writer.scrub(must=False)
        except BaseException:
            self._store.close()
            raise
        self._extraction = Extraction(self._store, extractor) if extractor else None

    @staticmethod
    def stored_config(path: str | Path | None) -> Config:
        """The config that a file was made with; the default if there is no such file."""
        if path is None or not Path(path).expanduser().exists():
            return Config()
        with closing(Store(Path(path).expanduser())) as store:
            return Config().replace(tomllib.loads(store.meta("config") or ""))

    @property
    def config(self) -> Config:
        return self._config

    def configure(self, config: Config | str | Path | None = None, /, **knobs: Any) -> Self:
        """Change query and answer knobs, with no new ingest."""
        changed = Config.load(config or self.config).replace(knobs)
        if fixed := dict(changed.stage("ingest").items() - self.config.stage("ingest").items()):
            raise InputError(f"{', '.join(sorted(fixed))}: an ingest knob cannot change on an open memory")
        self._adopt(changed)
        self._writer.config = changed
        return self

    def _adopt(self, config: Config) -> None:
        for name, weight in config.weights.items():
            if weight and name.startswith(CUSTOM_SIGNAL) and name not in self._signals:
                raise InputError(f"knob weights.{name} needs its function: Memory(signals={{{name!r}: ...}})")
        self._config = config

    def add(
        self,
        text: str,
        role: str = "user",
        speaker: str | None = None,
        session: str = "default",
        at: TimeLike = None,
        id: str | None = None,
        scope: str = "default",
    ) -> str:
        """Store one turn and return its id. On return it is on disk and searchable."""
        turn = {"text": text, "role": role, "speaker": speaker, "session": session, "at": at, "id": id}
        return self.add_many([turn], scope)[0]

    def add_many(
        self, turns: Iterable[Turn | Mapping[str, Any]], scope: str = "default", *, revive: bool = True
    ) -> list[str]:
        """Store all of the turns or OpenAI-shaped messages, or none if one is bad, and return their ids.

        With `revive=False`, as in an import, those that were forgotten stay out and get no id.
        """
        cleaned, scope = clean_turns(turns, self.config.mask_secrets), clean_name(scope, "scope")
        if not revive:
            cleaned = self._writer.unforgotten(cleaned, scope)
        self._writer.add(cleaned, scope)
        if self._extraction:
            self._extraction.wake()
        return [turn.id for turn in cleaned]

    def end_session(self, session: str | None = "default", scope: str = "default") -> None:
        """Summarise what is left of a session, or of every session with None."""
        self._writer.end_session(_clean_session(session), clean_name(scope, "scope"))

    def wait_for_extraction(self, timeout: float | None = None) -> bool:
        """Wait until the extractor has tried every turn; False if the time ran out."""
        return self._extraction.wait(timeout) if self._extraction else True

    def search(
        self,
        query: str,
        k: int = 10,
        now: TimeLike = None,
        scope: str = "default",
        session: str | None = None,
    ) -> list[Hit]:
        """The `k` turns that best answer `query`, as asked in the live `session`, if one is named."""
        k = clean_count(k, "k")
        with self._candidates(query, session, k, now, scope) as candidates:
            return Ranking(candidates, self._signals).hits(k) if candidates else []

    def signals(
        self, query: str, now: TimeLike = None, scope: str = "default", session: str | None = None
    ) -> SignalTable:
        """Every signal of every candidate, to try other weights without searching again."""
        with self._candidates(query, session, 1, now, scope) as candidates:
            return SignalTable.of(candidates, self._signals)

    def recall(
        self,
        query: str,
        session: str | None = None,
        budget: int | None = None,
        now: TimeLike = None,
        scope: str = "default",
    ) -> Context:
        """A context of at most `budget` tokens for the message `query`, in the live `session` if named."""
        budget = self.config.budget if budget is None else clean_count(budget, "budget")
        wanted = min(self.config.max_turns, budget // LINE_TOKENS)
        with self._candidates(query, session, wanted, now, scope, recalling=True) as candidates:
            context = pack(Ranking(candidates, self._signals), budget, self._count_tokens)
        if self.config.reinforce and (used := context.turn_ids + context.cited_ids):
            self._writer.record_uses(used, clean_time(now), clean_name(scope, "scope"))
        return context

    @contextmanager
    def _candidates(
        self,
        text: str,
        session: str | None,
        at_least: int,
        now: TimeLike,
        scope: str,
        recalling: bool = False,
    ) -> Iterator[Candidates]:
        """A message's candidates, under the lock of their scope. The message is embedded outside that."""
        text, session = clean_text(text, "query", limits.QUERY_CHARACTERS), _clean_session(session)
        scope, config, time = clean_name(scope, "scope"), self.config, clean_time(now, "now")
        with self._scopes.open(scope, config) as current:
            query = parse_query(text, time, session, current.episodic, config, recalling)
            searchable = current.episodic.numbers and text.strip()
        if searchable and not current.embedder_checked:
            self._writer.check_embedder(by_output=True)
            current.embedder_checked = True
        embedding = self._embedder.embed_query(query.topic) if searchable else None
        with self._scopes.lock(scope):
            if embedding:
                self._scopes.index(scope, current, config)
            yield Candidates(current, query, embedding, config, at_least)

    def forget(
        self,
        ids: Iterable[str] | None = None,
        session: str | None = None,
        everything: bool = False,
        scope: str = "default",
        *,
        scrub: bool = True,
    ) -> int:
        """Erase turns or facts by id, a session or a scope, and return how many turns went.

        The whole file is then rewritten, to clear its bytes. `scrub=False` leaves that to a later `forget`,
        or to `close`, so that many erasures share one rewrite.
        """
        choices = (ids is not None) + (session is not None) + (everything is True)
        if choices != 1 or not isinstance(everything, bool):
            raise InputError("forget takes exactly one of ids, session and everything=True")
        count = self._writer.forget(
            clean_name(scope, "scope"), None if ids is None else clean_ids(ids), _clean_session(session)
        )
        if scrub:
            self._writer.scrub(must=True)
        return count

    def remember(
        self,
        text: str,
        kind: FactKind | None = None,
        speaker: str | None = None,
        at: TimeLike = None,
        scope: str = "default",
    ) -> str:
        """Keep `text` in the profile as a confirmed fact, and return its id. A `kind` left out is guessed."""
        return self._writer.remember(text, kind, speaker, at, clean_name(scope, "scope"))

    def correct(self, fact_id: str, text: str, at: TimeLike = None, scope: str = "default") -> str:
        """Replace a fact by `text`, keeping the old one as history. Returns the new fact's id."""
        return self._writer.correct(fact_id, text, at, clean_name(scope, "scope"))

    def confirm(self, fact_id: str, scope: str = "default") -> None:
        self._writer.amend(fact_id, clean_name(scope, "scope"), confirmed=True)

    def expire(self, fact_id: str, at: TimeLike = None, scope: str = "default") -> None:
        """Archive a fact from `at` on. Its turns stay, marked as changed; `forget` erases them."""
        self._writer.amend(fact_id, clean_name(scope, "scope"), expires=clean_time(at))

    def turn(self, id: str, scope: str = "default") -> Turn | None:
        with self._store.read(clean_name(scope, "scope")) as reader:
            return reader.turn(clean_name(id, "id"))

    def scopes(self) -> list[str]:
        return self._store.scopes()

    def frame(
        self, name: str = "turns", scope: str | None = None, embeddings: bool = False, now: TimeLike = None
    ) -> "pd.DataFrame":
        """`turns`, `working`, `episodes`, `facts` or `entities`, of one scope or of all."""
        from memlab.frames import frame

        labels = self.scopes() if scope is None else [clean_name(scope, "scope")]
        return frame(name, self._scopes, labels, embeddings, clean_time(now, "now"), self.config)

    def sql(self, query: str, parameters: Any = ()) -> "pd.DataFrame":
        """The result of a read-only query; docs/architecture.md describes the tables."""
        import pandas as pd

        columns, rows = self._store.select(query, parameters)
        return pd.DataFrame(rows, columns=columns)

    def stats(self, scope: str = "default") -> dict[str, Any]:
        """A scope's size, the index really in use, and how often scopes were found in RAM."""
        with self._scopes.open(scope := clean_name(scope, "scope"), self.config) as current:
            indexed = self._scopes.index(scope, current, self.config)
            return {
                "turns": len(current.episodic.numbers),
                "passages": int(current.episodic.present.sum()),
                "episodes": len(current.episodic.episodes),
                "facts": len(current.semantic.facts(self.config)),
                "index": current.index.kind if indexed else "none",
                "index_bytes": current.index.nbytes if indexed else 0,
                "cache_hit_rate": 1 - self._scopes.loads / self._scopes.lookups,
            }

    def dump(self) -> Iterator[dict[str, Any]]:
        """Every tier as JSON-ready records, which `restore` takes back."""
        return dumps.dump(self._store)

    def restore(self, records: Iterable[Mapping[str, Any]], *, revive: bool = False) -> None:
        """Take in what `dump` gave. Turns that were forgotten here stay out, unless `revive`."""
        dumps.restore(self._store, self._writer, records, self.config, revive)

    def backup(self, path: str | Path) -> None:
        """Write a consistent copy to a new file, also while others write."""
        self._writer.scrub(must=False)  # The copy is page for page, so it would take any stray bytes along.
        self._store.backup(Path(path).expanduser())

    def close(self) -> None:
        if self._extraction:
            self._extraction.stop()
        if self._writer.owes_scrub:
            self._writer.scrub(must=False)
        self._store.close()

    def __len__(self) -> int:
        return self._store.count()

    def __bool__(self) -> bool:
        return True  # An empty memory is still a memory: `memory or Memory()` must not replace it.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Memory({str(self.path)!r})" if self.path else "Memory()"

    def _repr_html_(self) -> str | None:
        from memlab.display import memory_html

        try:
            return memory_html(self.path, len(self), self.scopes(), self.stats, self.config.changes())
        except MemlabError:
            return None  # Jupyter then shows the plain repr, as suits a closed memory.


def _clean_session(session: str | None) -> str | None:
    return None if session is None else clean_name(session, "session")
