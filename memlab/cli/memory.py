"""`memlab search` and `memlab chat`."""

import argparse
import json
import sys
import uuid
from dataclasses import asdict
from pathlib import Path

import memlab
from memlab.cli.options import Commands, add_config_options, check_memory_exists, open_memory
from memlab.errors import InputError, ReaderError
from memlab.models.readers import DEFAULT_READER

_SYSTEM = "You are a helpful assistant. Use what you remember of earlier conversations where it is relevant."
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

    chat = commands.add_parser("chat", help="talk to a local model that remembers")
    chat.add_argument("--reader", default=DEFAULT_READER, metavar="SPEC", help="default: %(default)s")
    chat.add_argument("--session", help="carry on this session (default: a new one)")
    chat.add_argument("--max-tokens", type=int, default=256, help="longest reply (default: %(default)s)")
    chat.add_argument("--quiet", action="store_true", help="do not show what was recalled")
    chat.set_defaults(run=run_chat)

    for parser in (search, chat):
        parser.add_argument("--db", type=Path, required=True, help="the memory's file")
        parser.add_argument("--scope", default="default")
        add_config_options(parser)


def run_search(arguments: argparse.Namespace) -> None:
    check_memory_exists(arguments.db)
    with open_memory(arguments) as memory:
        hits = memory.search(arguments.query, arguments.k, arguments.now, arguments.scope)
        if not hits and arguments.scope not in memory.scopes():
            scopes = ", ".join(memory.scopes()) or "none"
            raise InputError(f"{arguments.db} has no scope {arguments.scope!r}; it has: {scopes}")
    for hit in hits:
        if arguments.json:
            print(json.dumps(asdict(hit) | {"at": hit.at.isoformat()}, ensure_ascii=False))
        else:
            passage = " ".join(hit.passage.split())
            line = f"{hit.score:5.1f}  {hit.at.date()}  {hit.id}  {hit.speaker or hit.role}: {passage}"
            print(line.translate(_CONTROL))


def run_chat(arguments: argparse.Namespace) -> None:
    reader, scope = memlab.load_reader(arguments.reader), arguments.scope
    session = arguments.session or f"chat-{uuid.uuid4().hex[:8]}"
    with open_memory(arguments, count_tokens=reader.count_tokens) as memory:
        print(f"Session {session}. End with /quit or Ctrl-D.", file=sys.stderr)
        try:
            while (said := input("you> ").strip()) != "/quit":
                if not said:
                    continue
                # Half of what is left, since the chat template adds tokens of its own to every message.
                room = max(0, reader.n_ctx - reader.count_tokens(_SYSTEM + said) - arguments.max_tokens) // 2
                context = memory.recall(said, session, min(room, memory.config.budget), scope=scope)
                memory.add(said, session=session, scope=scope)
                if context.recalled and not arguments.quiet:
                    print(
                        "\n".join(f"  | {line}" for line in context.recalled.splitlines()).translate(_CONTROL)
                    )
                try:
                    reply = reader.complete(context.messages(_SYSTEM), arguments.max_tokens).text.strip()
                except ReaderError as error:
                    print(f"memlab: {error}", file=sys.stderr)
                    continue
                print(f"model> {reply}".translate(_CONTROL))
                memory.add(reply, role="assistant", session=session, scope=scope)
        except EOFError:
            print()
        finally:
            memory.end_session(session, scope)
