"""`memlab tune`, with its ablation and index sweep."""

import argparse
import warnings
from pathlib import Path
from typing import Any

import memlab
from memlab.cli.options import (
    Commands,
    add_config_options,
    add_reading_options,
    config_from,
    options_for,
    reading_options,
)
from memlab.config import parse_setting
from memlab.errors import InputError
from memlab.eval.outputs import Outputs

_FUNCTIONS = {"search": "tune", "ablate": "ablate", "sweep": "sweep_index"}
# The file of each mode that gives a table, and how its header starts.
_TABLES = {"ablate": ("ablation.csv", "by,variant,metric,"), "sweep": ("sweep.csv", "index,used,nprobe,")}
_CONFIG_HEADING = "# Written by `memlab tune`, which may replace this file."


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "tune",
        help="search for better knobs; also ablations and an index sweep",
        description="Search knobs on the dev split, report the gain on test, and write a config.",
    )
    add = parser.add_argument
    add("mode", nargs="?", choices=_FUNCTIONS, default="search", help="default: search")
    add("--dataset", action="append", metavar="NAME_OR_FILE", help="default: bundled; repeat it for several")
    add_reading_options(parser)
    add("--sample", type=int, metavar="N", help="a stratified sample of N questions")
    add("--seed", type=int)
    add_config_options(parser)
    add("--cache", action=argparse.BooleanOptionalAction, help="keep embeddings and answers on disk")
    add("--out", type=Path, metavar="FILE", help="the config (default: tuned.toml), or another mode's CSV")

    add = parser.add_argument_group("search and ablate").add_argument
    add(
        "--objective",
        "--metric",
        metavar="METRIC",
        help="default: evidence_recall; to ablate signals, recall@10",
    )
    add("--reader", metavar="SPEC", help="for metrics of answers: a GGUF file, hub model or server URL")
    add("--workers", metavar="N_OR_ADDRESS", help="local processes, or a Dask scheduler's address")

    add = parser.add_argument_group("search").add_argument
    add("--method", choices=("learned", "grid", "random"), help="default: learned")
    add("--space", action="append", metavar="KNOB=A,B or KNOB=LOW..HIGH", help="default: weights and packing")
    add("--trials", type=int, metavar="N", help="how many settings to try")
    add("--packing", action=argparse.BooleanOptionalAction, help="also search the knobs that fill a context")

    add = parser.add_argument_group("ablate and sweep").add_argument
    add("--split", help="dev (the default), test or all")
    add("--by", nargs="+", choices=("signal", "tier"), help="ablate; default: both")
    add("--indexes", nargs="+", metavar="INDEX", help="sweep; default: flat ivf ivf-pq hnsw hnsw-pq")
    add("--nprobe", nargs="+", type=int, metavar="N", help="sweep")
    add("--ef-search", nargs="+", type=int, metavar="N", help="sweep")
    add("--recall", type=float, help="sweep: the share of exact search's results to reach; default: 0.95")
    add("--size", type=int, metavar="TURNS", help="sweep: the size of history to choose an index for")
    add("--padding", type=int, metavar="TURNS", help="sweep: turns to add, without --size; default: 20000")
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    if arguments.mode == "ablate":  # It calls the objective its metric.
        arguments.metric, arguments.objective = arguments.objective, None
    by_mode = {mode: options_for(getattr(memlab, name), arguments) for mode, name in _FUNCTIONS.items()}
    options = by_mode[arguments.mode]
    if unused := sorted(set().union(*by_mode.values()) - set(options)):
        raise InputError(f"`memlab tune {arguments.mode}` does not take --{unused[0].replace('_', '-')}")
    sets = [
        memlab.load_dataset(name, **reading_options(arguments)) for name in arguments.dataset or ["bundled"]
    ]
    if arguments.mode == "sweep" and len(sets) > 1:
        raise InputError("`memlab tune sweep` takes one --dataset")
    options |= {"config": config_from(arguments), "dataset": sets if len(sets) > 1 else sets[0]}
    if arguments.mode == "search":
        _search(options, _file(arguments.out or Path(), "tuned.toml"))
    else:
        _tabulate(arguments.mode, options, arguments.out)


def _search(options: dict[str, Any], config: Path) -> None:
    from memlab.eval.tuning import UnprovenGainWarning, tune

    trials = config.with_suffix(".trials.csv")
    outputs = Outputs(config.parent, {config.name: _CONFIG_HEADING, trials.name: "trial,source,"})
    if "space" in options:
        options["space"] = dict(map(_axis, options["space"]))
    with warnings.catch_warnings(action="ignore", category=UnprovenGainWarning):  # It is printed below.
        tuned = tune(**options)
    outputs.write(config.name, f"{_CONFIG_HEADING}\n{tuned.config.to_toml()}")
    outputs.write(trials.name, tuned.trials.to_csv())
    print(f"{tuned}\n\nWrote {config} and {trials}")


def _tabulate(mode: str, options: dict[str, Any], out: Path | None) -> None:
    from memlab.eval.markup import csv_bytes, plain_table

    name, header = _TABLES[mode]
    if out:
        path = _file(out, name)
        outputs = Outputs(path.parent, {path.name: header})
    table = getattr(memlab, _FUNCTIONS[mode])(**options)
    print(plain_table(table))
    if out:
        outputs.write(path.name, csv_bytes(table))
        print(f"\nWrote {path}")
    if mode == "sweep":
        print(f"\n{memlab.index_advice(table)}")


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
    out = out.expanduser()
    return out if out.suffix and not out.is_dir() else out / name
