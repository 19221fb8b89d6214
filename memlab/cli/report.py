"""`memlab report`."""

import argparse
from pathlib import Path

from memlab.cli.options import Commands


def register(commands: Commands) -> None:
    parser = commands.add_parser("report", help="make one report from saved runs, also from other machines")
    add = parser.add_argument
    add("runs", nargs="+", type=Path, metavar="RUN", help="a folder that compare wrote")
    add("--rescore", action="store_true", help="score the saved replies by today's rules")
    add("--out", type=Path, metavar="DIR", help="where the report goes (default: only print)")
    add("--no-text", action="store_true", help="save ids and scores only, to publish")
    parser.set_defaults(run=_report)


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
    saved = arguments.out and report.save(arguments.out, text=not arguments.no_text)
    print(report)
    if saved:
        print(f"\nFull report: {saved / 'report.html'}")
