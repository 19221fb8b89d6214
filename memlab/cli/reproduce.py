"""`memlab reproduce`."""

import argparse
import textwrap
from pathlib import Path

from memlab.cli.options import Commands, add_dataset_options, dataset_from, options_for
from memlab.errors import InputError


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "reproduce",
        help="test the claims of the five designs, or rebuild the README's tables",
        description="Test each claim of the five designs in its own metric, and give it a verdict by rule. "
        "With --tables, rebuild memlab's published tables instead. Files are written as the work goes on.",
    )
    add = parser.add_argument
    add("claims", nargs="*", metavar="DESIGN_OR_FILE", help="designs or claim files (default: all five)")
    add("--tables", nargs="*", metavar="NAME_OR_FILE", help="recall, updates or answers (default: all three)")
    add_dataset_options(parser)
    add("--reader", metavar="SPEC", help="a GGUF file, hub model or server URL; none skips claims on answers")
    add("--sample", type=int, metavar="N", help="questions for every experiment, in place of its own number")
    add("--costly", action="store_true", help="also run the experiments with thousands of tokens a question")
    add("--cache", action=argparse.BooleanOptionalAction, default=True, help="keep finished work on disk")
    add("--out", type=Path, default=Path("runs/reproduce"), metavar="FOLDER", help="default: %(default)s")
    parser.set_defaults(run=_reproduce)


def _reproduce(arguments: argparse.Namespace) -> None:
    (_claims if arguments.tables is None else _tables)(arguments)


def _tables(arguments: argparse.Namespace) -> None:
    from memlab.eval.markup import plain_table
    from memlab.eval.reproduce.tables import TABLES, rebuild_tables

    if arguments.claims or arguments.dataset or arguments.costly:
        raise InputError(
            "--tables takes no design, --dataset or --costly: each table's file names its own sets"
        )
    given = {"reader": arguments.reader, "sample": arguments.sample, "cache": arguments.cache}
    options = {name: value for name, value in given.items() if value is not None}
    for name, table in rebuild_tables(arguments.tables or TABLES, arguments.out, **options):
        print(plain_table(table))
        print(f"\nSaved as {arguments.out / name}.md\n")


def _claims(arguments: argparse.Namespace) -> None:
    from memlab.eval.markup import printable
    from memlab.eval.reproduce import DESIGNS, reproduce
    from memlab.models.readers import DEFAULT_READER

    options = options_for(reproduce, arguments)
    options.setdefault("reader", DEFAULT_READER)
    options.update(claims=arguments.claims or DESIGNS, dataset=dataset_from(arguments))
    table = reproduce(**options)
    for row in table.to_dict("records"):
        ours = f"ours:    {row['ours']} ({row['basis']})" if row["ours"] else row["conditions"]
        details = textwrap.indent(f"claimed: {row['claimed']}\n{ours}", "  ")
        print(printable(f"{row['design']}: {row['claim']}: {row['verdict'].upper()}\n{details}"))
    print(f"\nConditions and rules: {arguments.out / 'claims.md'}")
