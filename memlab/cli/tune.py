"""`memlab tune`, with its ablation and index sweep."""

import argparse
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import memlab
from memlab.cli.options import Commands, add_config_options, add_dataset_options, config_from, dataset_from
from memlab.config import parse_setting
from memlab.errors import InputError
from memlab.paths import replacing

if TYPE_CHECKING:
    import pandas as pd

_SHARED = ("sample", "seed", "cache")
_OPTIONS = {
    "search": ("objective", "method", "space", "trials", "reader", "workers"),
    "ablate": ("objective", "by", "split", "reader", "workers"),
    "sweep": ("indexes", "nprobe", "ef_search", "padding", "split"),
}


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "tune",
        help="search for better knobs; also ablations and an index sweep",
        description="Search knobs on the dev split, report the gain on test, and write a config.",
    )
    add = parser.add_argument
    add("mode", nargs="?", choices=_OPTIONS, default="search", help="default: search")
    add_dataset_options(parser)
    add("--sample", type=int, metavar="N", help="a stratified sample of N questions")
    add("--seed", type=int)
    add_config_options(parser)
    add("--cache", action=argparse.BooleanOptionalAction, help="keep embeddings and answers on disk")
    add("--out", type=Path, metavar="FILE", help="the config (default: tuned.toml), or another mode's CSV")

    add = parser.add_argument_group("search and ablate").add_argument
    add("--objective", "--metric", metavar="METRIC", help="default: recall@10; for tiers, evidence_recall")
    add("--reader", metavar="SPEC", help="for metrics of answers: a GGUF file, hub model or server URL")
    add("--workers", metavar="N_OR_ADDRESS", help="local processes, or a Dask scheduler's address")

    add = parser.add_argument_group("search").add_argument
    add("--method", choices=("learned", "grid", "random"), help="default: learned")
    add("--space", action="append", metavar="KNOB=A,B or KNOB=LOW..HIGH", help="default: the ranking weights")
    add("--trials", type=int, metavar="N", help="how many settings to try")

    add = parser.add_argument_group("ablate and sweep").add_argument
    add("--split", help="dev (the default), test or all")
    add("--by", nargs="+", choices=("signal", "tier"), help="ablate; default: both")
    add("--indexes", nargs="+", metavar="INDEX", help="sweep; default: flat ivf ivf-pq hnsw hnsw-pq")
    add("--nprobe", nargs="+", type=int, metavar="N", help="sweep")
    add("--ef-search", nargs="+", type=int, metavar="N", help="sweep")
    add("--padding", type=int, metavar="TURNS", help="sweep; default: 20000")
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    names = {name for own in (_SHARED, *_OPTIONS.values()) for name in own}
    options = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    if unused := sorted(set(options) - {*_SHARED, *_OPTIONS[arguments.mode]}):
        raise InputError(f"`memlab tune {arguments.mode}` does not take --{unused[0].replace('_', '-')}")
    options |= {"config": config_from(arguments), "dataset": dataset_from(arguments)}
    out = arguments.out and arguments.out.expanduser()
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)  # Fail before the work, not after it.
    if arguments.mode == "search":
        _search(options, out or Path("tuned.toml"))
    elif arguments.mode == "ablate":
        _show(memlab.ablate(metric=options.pop("objective", None), **options), out, "ablation.csv")
    else:
        _show(memlab.sweep_index(**options), out, "sweep.csv")


def _search(options: dict[str, Any], out: Path) -> None:
    from memlab.eval.tuning import UnprovenGainWarning, tune

    if "space" in options:
        options["space"] = dict(map(_axis, options["space"]))
    with warnings.catch_warnings(action="ignore", category=UnprovenGainWarning):  # It is printed below.
        tuned = tune(**options)
    print(tuned)
    config = _file(out, "tuned.toml")
    trials = config.with_suffix(".trials.csv")
    with replacing(config) as scratch:
        tuned.config.save(scratch)
    with replacing(trials) as scratch:
        tuned.trials.to_csv(scratch)
    print(f"\nWrote {config} and {trials}")


def _axis(text: str) -> tuple[str, Any]:
    """`KNOB=A,B,C`, `KNOB=LOW..HIGH`, or a TOML list for values that hold commas."""
    knob, given = parse_setting(text)
    if not isinstance(given, str):
        return knob, given
    ends = [parse_setting(f"={end}")[1] for end in given.split("..")]
    if len(ends) == 2 and all(isinstance(end, int | float) for end in ends):
        return knob, tuple(ends)
    return knob, [parse_setting(f"={choice}")[1] for choice in given.split(",")]


def _file(out: Path, name: str) -> Path:
    """`compare --out` names a folder, so a name without a suffix is taken for one here too."""
    return out if out.suffix and not out.is_dir() else out / name


def _show(table: "pd.DataFrame", out: Path | None, name: str) -> None:
    print(table.round(3).astype(object).fillna("-").to_string(index=False))
    if out:
        with replacing(path := _file(out, name)) as scratch:
            table.to_csv(scratch, index=False)
        print(f"\nWrote {path}")
