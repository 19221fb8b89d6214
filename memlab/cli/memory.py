"""`memlab search` and `memlab mcp`."""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

from memlab.cli.options import Commands, add_config_options, check_memory_exists, open_memory
from memlab.errors import InputError
from memlab.records import Hit

# Stored text could otherwise move the cursor or retitle the terminal.
_CONTROL = {code: "\ufffd" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"}


def register(commands: Commands) -> None:
    search = commands.add_parser("search", help="search a memory")
    search.add_argument("query")
    search.add_argument("-k", "--k", type=int, default=10, help="turns to show (default: %(default)s)")
    search.add_argument("--now", help="the ISO time that words like 'yesterday' count from")
    search.add_argument(
        "--json", action="store_true", help="print each hit, with its signals, as a JSON line"
    )
    search.set_defaults(run=run_search)

    mcp = commands.add_parser("mcp", help="serve a memory to an MCP client, over standard input and output")
    mcp.set_defaults(run=run_mcp)
    for parser in (search, mcp):
        add_memory_options(parser)


def add_memory_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--db", type=Path, required=True, help="the memory's file")
    parser.add_argument("--scope", default="default", help="whose memory in it (default: %(default)s)")
    add_config_options(parser)


def show(text: str) -> None:
    print(text.translate(_CONTROL))


def hit_line(hit: Hit) -> str:
    passage = " ".join(hit.passage.split())
    return f"{hit.score:5.1f}  {hit.at.date()}  {hit.id}  {hit.speaker or hit.role}: {passage}"


def run_search(arguments: argparse.Namespace) -> None:
    check_memory_exists(arguments.db)
    with open_memory(arguments) as memory:
        hits = memory.search(arguments.query, arguments.k, arguments.now, arguments.scope)
        if not hits and arguments.scope not in memory.scopes():
            scopes = ", ".join(memory.scopes()) or "none"
            raise InputError(f"{arguments.db} has no scope {arguments.scope!r}; it has: {scopes}")
    # JSON's escapes carry the characters that another encoding would lose.
    escaped = not (sys.stdout.encoding or "utf").lower().startswith("utf")
    for hit in hits:
        if arguments.json:
            print(json.dumps(asdict(hit) | {"at": hit.at.isoformat()}, ensure_ascii=escaped))
        else:
            show(hit_line(hit))


def run_mcp(arguments: argparse.Namespace) -> None:
    from memlab.mcp import memory_server

    with open_memory(arguments) as memory:
        memory_server(memory, arguments.scope).run()
