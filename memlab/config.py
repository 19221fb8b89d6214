"""Every knob, in one frozen `Config` that reads and writes TOML."""

from __future__ import annotations

import dataclasses
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_args

import tomli_w

from memlab import limits
from memlab.errors import InputError
from memlab.knobs import CUSTOM_SIGNAL, Stage, Weights, checked, migrated, new_knob, unknown
from memlab.records import FactKind

PRESET_FOLDER = Path(__file__).parent / "presets"
PRESETS = ("default", "accurate", "multilingual", "funnel", "hybrid", "distill", "anchor", "typed", "bare")
STARTING_KNOBS = (
    *("budget", "working_turns", "working_share", "profile_share", "excerpt_characters", "later_turns"),
    *("weights", "embedder", "index", "nprobe"),
)
DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


def read_toml(path: str | Path) -> dict[str, Any]:
    try:
        if Path(path).stat().st_size > limits.CONFIG_BYTES:
            raise InputError(f"{path}: larger than the limit of {limits.CONFIG_BYTES:,} bytes")
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: TOML must be saved as UTF-8") from error
    except (OSError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from error


@cache
def _fitted(preset: str) -> dict[str, Any]:
    """The knobs that eval/scripts/fit.py chose for a preset on the dev splits."""
    return read_toml(PRESET_FOLDER / "fitted.toml").get(preset, {})


_DEFAULT = _fitted("default")
_KINDS = get_args(FactKind)
_TIERS = ("l1", "l2", "l3")
_INDEXES = ("auto", "flat", "ivf", "ivf-pq", "hnsw", "hnsw-pq")


@dataclass(frozen=True, kw_only=True)
class Config:
    """Ingest knobs shape what is stored; query and answer knobs can change on an open memory."""

    # fmt: off
    embedder: str = new_knob("ingest", DEFAULT_EMBEDDER,
        "A sentence-transformers model, by hub name or folder.")
    embedder_backend: str = new_knob("ingest", "auto",
        "`onnx` is int8 ONNX Runtime, exported once; `auto` takes it for the default embedder, else `torch`.",
        one_of=("auto", "onnx", "torch"))
    threads: int = new_knob("ingest", 0,
        "Threads for embedding; 0 uses the cores, up to 8.", high=256)
    passage_characters: int = new_knob("ingest", 600,
        "Longer turns are indexed in passages of this size. A Chinese character counts as three.",
        low=20, high=2000)
    read_passages: int = new_knob("ingest", 3,
        "Passages of a user's turn that the default transformer reads. Later ones, and long assistant turns, "
        "are embedded from a table of token vectors, 50 times faster; 0 reads everything.")
    mask_secrets: bool = new_knob("ingest", True, "Replace credentials with a placeholder before storage.")
    consolidate_rounds: int = new_knob("ingest", 20,
        "Close an episode after this many rounds of two turns, if its session goes on; 0 turns it off.")
    consolidate_tokens: int = new_knob("ingest", 0,
        "Close an episode at this many estimated tokens; 0 turns it off.")
    consolidate_on: tuple[str, ...] = new_knob("ingest", (),
        "Close an episode when the user asks to remember something, or states a decision.",
        one_of=("remember", "decision"))
    summary_characters: int = new_knob("ingest", 200, "Length of an episode's extractive summary.", low=20)
    episode_labels: int = new_knob("ingest", 5, "Entities, and tags, kept for each episode.")

    index: str = new_knob("query", "auto",
        "The kind of vector index. A memory that is too small to train it uses flat search.", one_of=_INDEXES)
    auto_index_size: int = new_knob("query", 20_000,
        "`auto` is flat below this many passages in a scope, then IVF.")
    nlist: int = new_knob("query", 0, "IVF lists; 0 takes twice the square root of the size.")
    nprobe: int = new_knob("query", 32, "IVF lists searched.", low=1)
    M: int = new_knob("query", 32, "HNSW links per vector.", low=2, high=512)
    ef_construction: int = new_knob("query", 200, "HNSW search width while building.", low=1, high=1e5)
    ef_search: int = new_knob("query", 128, "HNSW search width while searching.", low=1, high=1e5)
    pq_size: int = new_knob("query", 48,
        "PQ bytes per vector; it must divide the embedder's dimension.", low=1)
    pq_refine: int = new_knob("query", 4,
        "A PQ index proposes this many times the candidates, which are then scored exactly.", low=1)
    retrain_growth: float = new_knob("query", 3.0,
        "Retrain IVF and PQ when a scope has grown this many times.", low=1.1)
    open_scopes: int = new_knob("query", 256,
        "Scopes held in RAM; the least recently used is reloaded when needed.", low=1)

    tiers: tuple[str, ...] = new_knob("query", _TIERS, "The tiers that recall draws on.", one_of=_TIERS)
    dense_candidates: int = new_knob("query", 80,
        "Passages proposed by vector search; 0 turns vector search off.")
    keyword_candidates: int = new_knob("query", 40, "Passages proposed by BM25.")
    date_candidates: int = new_knob("query", 20, "Passages proposed from the dates that the question names.")
    recent_candidates: int = new_knob("query", 0, "Latest passages proposed.")
    neighbours: int = new_knob("query", 2,
        "Turns either side of a good candidate that join it and lend it their scores.", high=2)
    main_speaker_share: float = new_knob("query", 0.1,
        "A speaker with this share of the turns is matched as a speaker, and not by name as a keyword.",
        high=1)
    query_terms: int = new_knob("query", 96,
        "The rarest terms of a long question that are searched for.", low=1)
    bm25_k1: float = new_knob("query", 0.9, "How slowly repeats of a term stop counting.")
    bm25_b: float = new_knob("query", 0.4, "How much BM25 discounts long passages.", high=1)
    keyword_stand_in: float = new_knob("query", 2.0,
        "If the embedder cannot read a question, keywords and dates count 1 + this many times as much.")
    date_slack_days: float = new_knob("query", 4.0,
        "Days outside a named date at which its signal falls to 1/e.", low=0.01)
    freshness_days: float = new_knob("query", 30.0,
        "Time constant (not half-life) of freshness, in days.", low=0.01)
    anchor_match: float = new_knob("query", 0.75,
        "For \"that file\", the latest turn wins if it matches at least this share as well as the best.",
        high=1)
    weights: Mapping[str, float] = new_knob("query", _DEFAULT["weights"],
        "The weight of each signal; a score is their weighted sum.")

    horizon_hours: float = new_knob("query", 0.0,
        "Older turns are recalled only as the source of an L3 fact or entity; 0 turns it off.")
    archive_days: float = new_knob("query", 0.0,
        "Archive what went this long without being recalled; 0 turns it off.")
    capacity: int = new_knob("query", 0,
        "Archive all but this many most recently used facts; 0 turns it off.")
    reinforce: bool = new_knob("query", False,
        "Record what `recall` returns, for archiving and the `use` signal.")
    fact_kinds: tuple[str, ...] = new_knob("query", _KINDS,
        "The kinds of fact that are recalled.", one_of=_KINDS)
    fact_confidence: float = new_knob("query", 0.6,
        "Facts and entities below this confidence are not recalled.", high=1)
    facts_per_session: int = new_knob("query", 0, "Archive all but a session's surest facts; 0 keeps all.")
    confirmed_boost: float = new_knob("query", 1.5, "Factor on the L3 weight of a confirmed fact.")
    tags: tuple[str, ...] = new_knob("query", (),
        "Recall only from episodes with one of these tags or entities.")
    promote_sessions: int = new_knob("query", 3,
        "Sessions that must name an entity before it enters L3.", low=1)
    promote_user_mentions: int = new_knob("query", 2, "How many of an entity's mentions must be a user's.")
    promote_hours: float = new_knob("query", 0.0,
        "The hours within which an entity's mentions must fall; 0 sets no limit.")
    promote_confidence: float = new_knob("query", 0.6, "Confidence of a newly promoted entity.", high=1)
    confidence_growth: float = new_knob("query", 1.1,
        "Factor on confidence for each further mention.", low=1, high=10)
    confidence_ceiling: float = new_knob("query", 0.95,
        "Confidence that repetition alone cannot pass.", high=1)

    budget: int = new_knob("query", 1000, "Tokens that a context may take.")
    context_window: int = new_knob("query", 8192, "The reader's context size, for `context_share`.", low=1)
    context_share: float = new_knob("query", 1.0, "The share of that window that a context may take.", high=1)
    working_turns: int = new_knob("query", 6, "Latest turns of the live session that L1 holds.")
    open_turns: int = new_knob("query", 0,
        "How many turns further back L1 keeps todos and unanswered questions.")
    working_share: float = new_knob("query", 0.25,
        "The share of the budget that L1 may take ahead of recalled turns.", high=1)
    resume_turns: int = new_knob("query", 4,
        "Last turns of the previous session that a new one may be shown; 0 turns it off.")
    profile_share: float = new_knob("query", 0.18,
        "The share of the budget that the profile may take ahead of recalled turns; 0 shows none.", high=1)
    turn_share: float = new_knob("query", 0.12,
        "The least share of the budget that the best turn may take. The second gets half, and so on.",
        high=1)
    excerpt_characters: int = new_knob("query", 200,
        "The least that is shown of a turn that is too long for its share.", low=1)
    length_cost: float = new_knob("query", 1.3,
        "How strongly short turns are preferred when the budget is shared out; 0 ignores length.")
    max_turns: int = new_knob("query", 1000, "Recalled turns in a context.")
    min_score: float = new_knob("query", 0.0, "Leave out what scores less than this; 0 turns it off.")
    later_turns: int = new_knob("query", 2,
        "Later turns on its matter that go with the best turn; others get one. 0 shows only sure changes.",
        high=20)
    later_similarity: float = new_knob("query", 0.35,
        "How alike a later turn must be to go with the best turn. The bar rises for lower ranks.", high=1)
    max_facts: int = new_knob("query", 0, "Facts of the ranked turns that are listed by themselves.")
    max_entities: int = new_knob("query", 0, "How many of the `max_facts` may be promoted entities.")
    max_summaries: int = new_knob("query", 0, "Episode summaries in a context.")
    merge_similarity: float = new_knob("query", 0.0,
        "Show only the better of two passages this similar; 0 merges only identical ones.", high=1)
    show_today: bool = new_knob("query", True, "Open a context with today's date.")
    resolve_dates: bool = new_knob("query", True,
        "Show the date that a relative date in a recalled turn means, where that is certain.")
    memory_position: str = new_knob("query", "user",
        "Where `Context.messages` puts what was recalled.", one_of=("system-start", "system-end", "user"))
    gate: bool = new_knob("query", False, "Recall nothing when support is below `gate_threshold`.")
    gate_threshold: float = new_knob("query", 0.2, "The support that the gate asks for.", high=1)

    answer_check: bool = new_knob("answer", False,
        "In a comparison, treat any system's answer that is not grounded in its context as none.")
    answer_threshold: float = new_knob("answer", 0.14,
        "How well, from 0 to 1, a context must bear an answer out to pass the answer check.", high=1)
    # fmt: on

    def __post_init__(self) -> None:
        for knob in dataclasses.fields(self):
            object.__setattr__(self, knob.name, checked(knob, getattr(self, knob.name)))

    @classmethod
    def load(cls, source: Config | str | Path = "default") -> Config:
        """A preset by name, or a TOML file of knobs. A file's `preset` key names what it starts from."""
        if isinstance(source, Config):
            return source
        if source in PRESETS:
            return _preset(str(source))
        if not isinstance(source, str | Path) or not Path(source).exists():
            raise InputError(f"{source}: neither a file nor a preset ({', '.join(PRESETS)})")
        values = read_toml(source)
        try:
            if (start := values.pop("preset", "default")) not in PRESETS:
                raise unknown("preset", start, PRESETS)
            return _preset(start).replace(values)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    def replace(self, changes: Mapping[str, Any] | None = None, /, **knobs: Any) -> Config:
        """A copy with some knobs changed. Name one weight as `weights.dense`; the others stay."""
        values = {knob.name: getattr(self, knob.name) for knob in dataclasses.fields(self)}
        for name, value in migrated({**(changes or {}), **knobs}).items():
            table, _, entry = name.partition(".")
            if table not in values or (entry and not isinstance(values[table], Weights | dict)):
                raise unknown("knob", name, self.knobs())
            value = {entry: value} if entry else value
            merges = isinstance(values[table], Mapping) and isinstance(value, Mapping)
            values[table] = {**values[table], **value} if merges else value
        return Config(**values)

    def knobs(self) -> dict[str, Any]:
        return self.stage("ingest") | self.stage("query") | self.stage("answer")

    def stage(self, stage: Stage) -> dict[str, Any]:
        """One stage's knobs, flat: a weight is named like `weights.dense`."""
        flat: dict[str, Any] = {}
        for knob in dataclasses.fields(self):
            if knob.metadata["stage"] == stage:
                value = getattr(self, knob.name)
                if isinstance(value, Weights):
                    flat |= {f"{knob.name}.{name}": weight for name, weight in value.items()}
                else:
                    flat[knob.name] = value
        return flat

    def to_toml(self) -> str:
        values = vars(self).items()
        return tomli_w.dumps({name: dict(v) if isinstance(v, Weights) else v for name, v in values})

    def save(self, path: str | Path) -> None:
        Path(path).write_text(self.to_toml(), encoding="utf-8")

    def changes(self) -> list[tuple[str, Any, Any]]:
        """The knobs that differ from the default config, each with its value and its default."""
        usual = Config().knobs().get
        return [(name, value, usual(name)) for name, value in self.knobs().items() if value != usual(name)]

    def chosen(self) -> dict[str, Any]:
        """What a database keeps: the ingest knobs and the user's own choices, so that the rest follow the
        defaults of whichever memlab reads it. A custom signal's weight is left out, as its function is."""
        changed = {name: value for name, value, _ in self.changes()}
        return self.stage("ingest") | {
            n: v for n, v in changed.items() if not n.startswith(f"weights.{CUSTOM_SIGNAL}")
        }

    def _repr_html_(self) -> str:
        from memlab.display import config_html

        return config_html(self, self.changes())


@cache
def _preset(name: str) -> Config:
    values = {} if name == "default" else read_toml(PRESET_FOLDER / f"{name}.toml")
    base = values.pop("preset", None)
    if name == "bare":
        start = Config(weights=dict.fromkeys(_DEFAULT["weights"], 0.0))
    else:
        start = _preset(base) if base else Config()
    return start.replace(_fitted(name)).replace(values)


def parse_setting(setting: str) -> tuple[str, Any]:
    """Read `KNOB=VALUE`, where the value is TOML or bare text."""
    name, equals, text = (part.strip() for part in setting.partition("="))
    if not equals:
        raise InputError(f"expected KNOB=VALUE, got {setting!r}")
    try:
        return name, tomllib.loads(f"value = {text.lower() if text in ('True', 'False') else text}")["value"]
    except tomllib.TOMLDecodeError:
        return name, text
