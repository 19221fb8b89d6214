"""`memlab import` and `memlab export`."""

import argparse
from pathlib import Path

import memlab
from memlab.cli.options import (
    Commands,
    add_config_options,
    add_reading_options,
    check_memory_exists,
    open_memory,
    options_for,
)


def register(commands: Commands) -> None:
    parser = commands.add_parser("import", help="add your own chats to a memory")
    parser.add_argument(
        "files",
        metavar="FILE",
        nargs="+",
        type=Path,
        help="a ChatGPT, Claude.ai, Claude Code, OpenAI or ShareGPT export, a CSV or Excel file, "
        "or memlab's own export",
    )
    parser.add_argument("--db", required=True, type=Path, help="the memory's file; made if it is missing")
    parser.add_argument("--scope", help="whose memory the chats go to (default: default)")
    parser.add_argument("--revive", action="store_true", help="also add the turns that were forgotten")
    add_reading_options(parser)
    add_config_options(parser)
    parser.set_defaults(run=_import)

    parser = commands.add_parser("export", help="write every tier of a memory to JSON Lines or Parquet")
    parser.add_argument("file", metavar="FILE", type=Path, help="a .jsonl, .jsonl.gz or .parquet file")
    parser.add_argument("--db", required=True, type=Path, help="the memory's file")
    parser.set_defaults(run=_export)


def _import(arguments: argparse.Namespace) -> None:
    from memlab.io.files import check_file

    for file in arguments.files:
        check_file(file)
    options = options_for(memlab.import_chats, arguments)
    with open_memory(arguments) as memory:
        for file in arguments.files:
            print(memlab.import_chats(memory, file, **options), flush=True)


def _export(arguments: argparse.Namespace) -> None:
    check_memory_exists(arguments.db)
    with memlab.Memory(arguments.db, None) as memory:
        print(f"{arguments.file}: {memlab.export(memory, arguments.file)} records")
