"""`memlab compare`, and `memlab report` for the runs that it saves."""

import argparse
from pathlib import Path
from typing import Any

from memlab.cli.options import (
    Commands,
    add_config_options,
    add_dataset_options,
    dataset_from,
    knobs_from,
    options_for,
)

_RUNS = Path("runs")


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "compare",
        help="compare memory systems on a labelled data set",
        description="Compare memory systems. With neither an experiment nor --dataset, it runs the `quick` "
        "experiment: one English test chat of the bundled set. Options override the experiment.",
    )
    add = parser.add_argument
    add("experiment", nargs="?", help="a TOML file, or the name of one that ships with memlab")
    add_dataset_options(parser)
    add("--split", help="dev, test or all")
    add("--language", help="only conversations and questions in this language (en, zh), or all")
    add("--category", metavar="PATTERN", help="only questions of this category; * matches any text")
    add("--conversations", type=int, metavar="N", help="only the first N conversations")
    add("--sample", type=_sample, metavar="N", help="a stratified sample of N questions, or all")
    add("--seed", type=int, help="of the sample")
    add("--systems", nargs="+", action="extend", metavar="NAME", help="built-ins, presets or config files")
    add("--buffer-rounds", type=int, metavar="N", help="the rounds that `buffer` keeps (default: 5)")
    add("--by-budget", action=argparse.BooleanOptionalAction, help="also measure at 250 to 4,000 tokens")
    add("--reader", metavar="SPEC", help="a GGUF file, hub model or server URL; none scores retrieval alone")
    add("--n-ctx", type=int, metavar="N", help="the reader's context window")
    add("--reply-tokens", type=int, metavar="N", help="the longest reply (default: 64)")
    add("--threads", type=int, metavar="N", help="of a local reader (default: one for each physical core)")
    add("--judge", metavar="SPEC", help="a model that scores the answers in place of the rules")
    add_config_options(parser)
    add(
        "--profile",
        nargs="+",
        action="extend",
        metavar="NAME_OR_FILE",
        help="devices to project for, or none",
    )
    add(
        "--model", metavar="NAME_OR_GGUF", help="the model that projections are for (default: llama2-7b:q4_0)"
    )
    add("--measure", action=argparse.BooleanOptionalAction, help="the reader's cold times and memory")
    add("--workers", metavar="N_OR_ADDRESS", help="local processes, or a Dask scheduler's address")
    add("--cache", action=argparse.BooleanOptionalAction, help="keep embeddings, contexts and replies")
    add("--out", type=Path, metavar="DIR", help="where the report goes (default: runs/RUN_ID)")
    add("--no-text", dest="text", action="store_false", help="save ids and scores only, to publish")
    parser.set_defaults(run=_compare)

    parser = commands.add_parser("report", help="make one report from saved runs, also from other machines")
    add = parser.add_argument
    add("runs", nargs="+", type=Path, metavar="RUN", help="a folder that compare wrote")
    add("--rescore", action="store_true", help="score the saved replies by today's rules")
    add("--out", type=Path, metavar="DIR", help="where the report goes (default: only print)")
    add("--no-text", dest="text", action="store_false", help="save ids and scores only, to publish")
    parser.set_defaults(run=_report)


def _sample(text: str) -> int | str:
    if text != "all" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a number of questions or all, not {text!r}")
    return text if text == "all" else int(text)


def _names(values: list[str]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def _compare(arguments: argparse.Namespace) -> int:
    from memlab.eval.compare import RUN_ID, compare
    from memlab.eval.experiment import load_experiment
    from memlab.models.readers import DEFAULT_READER

    experiment: dict[str, Any] = {}
    if arguments.experiment or not arguments.dataset:
        experiment = load_experiment(arguments.experiment or "quick")
    options: dict[str, Any] = {"out": _RUNS / RUN_ID} | experiment | options_for(compare, arguments)
    # An experiment's knobs adjust its own config, so another config comes without them.
    options["knobs"] = ({} if arguments.config else experiment.get("knobs", {})) | knobs_from(arguments)
    options["dataset"] = dataset_from(arguments, experiment.get("dataset", "bundled"))
    if any(question.answers is not None for question in options["dataset"].questions):
        options.setdefault("reader", DEFAULT_READER)
    if arguments.sample:  # An experiment's limit on conversations could leave fewer questions than that.
        options["conversations"] = arguments.conversations
    if arguments.sample == "all":
        options["sample"] = None
    if arguments.systems:
        options["systems"] = _names(arguments.systems)
    if arguments.profile:
        options["profiles"] = [name for name in _names(arguments.profile) if name != "none"]

    report = compare(**options)
    print(report)
    print(f"\nFull report: {(arguments.out or _RUNS / report.manifest['run']) / 'report.html'}")
    rows = report.rows
    if failed := int((rows["status"] == "failed").sum()):
        print(f"{failed:,} answers failed and are not scored. Run the same command again to retry them.")
    if cut := int(rows["truncated"].sum()):
        print(f"{cut:,} replies were cut and are not scored. To allow longer ones, raise --reply-tokens.")
    return 1 if failed or cut > rows["outcome"].count() else 0


def _report(arguments: argparse.Namespace) -> None:
    from memlab.eval.report import Report

    folders = list(dict.fromkeys(folder.expanduser().resolve() for folder in arguments.runs))
    names = [folder.name for folder in folders]
    if len(set(names)) < len(names):
        names = [f"{number}. {name}" for number, name in enumerate(names, 1)]
    reports = [
        Report.load(folder).rescore() if arguments.rescore else Report.load(folder) for folder in folders
    ]
    report = Report.join(dict(zip(names, reports, strict=True)))
    saved = arguments.out and report.save(arguments.out, arguments.text)
    print(report)
    if saved:
        print(f"\nFull report: {saved / 'report.html'}")
