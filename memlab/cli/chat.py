"""`memlab chat`."""

import argparse
import re
import sys
import uuid

import memlab
from memlab.cli.memory import add_memory_options, hit_line, show
from memlab.cli.options import Commands, open_memory
from memlab.errors import InputError, ReaderError
from memlab.memory import Memory
from memlab.models.readers import DEFAULT_READER, Reader

_SYSTEM = "You are a helpful assistant. Use what you remember of earlier conversations where it is relevant."
_COMMAND = re.compile(r"/([a-z]+)(?:\s+(.*))?")
_HELP = """\
/facts          show the facts that it knows, with their ids
/search WORDS   show the stored turns that match, with their ids
/remember TEXT  keep a fact or an instruction for every later message
/forget ID...   erase turns or facts for good
/quit           end the chat, as Ctrl-D does"""


def register(commands: Commands) -> None:
    chat = commands.add_parser("chat", help="talk to a local model that remembers")
    chat.add_argument("--reader", default=DEFAULT_READER, metavar="SPEC", help="default: %(default)s")
    chat.add_argument("--session", help="carry on this session (default: a new one)")
    chat.add_argument("--max-tokens", type=int, default=256, help="longest reply (default: %(default)s)")
    chat.add_argument("--quiet", action="store_true", help="do not show what was recalled")
    add_memory_options(chat)
    chat.set_defaults(run=run_chat)


def run_chat(arguments: argparse.Namespace) -> None:
    reader = memlab.load_reader(arguments.reader)
    arguments.session = arguments.session or f"chat-{uuid.uuid4().hex[:8]}"
    with open_memory(arguments, count_tokens=reader.count_tokens) as memory:
        print(f"Session {arguments.session}. /help lists the commands, and /quit ends.", file=sys.stderr)
        try:
            while (said := input("you> ").strip()) != "/quit":
                try:
                    if command := _COMMAND.fullmatch(said):
                        show(_run_command(memory, arguments.scope, command[1], command[2] or ""))
                    elif said:
                        _answer(memory, reader, said, arguments)
                except (InputError, ReaderError) as error:
                    print(f"memlab: {error}", file=sys.stderr)
        except EOFError:
            print()
        finally:
            memory.end_session(arguments.session, arguments.scope)


def _answer(memory: Memory, reader: Reader, said: str, arguments: argparse.Namespace) -> None:
    session, scope = arguments.session, arguments.scope
    # Half of what is left, since the chat template adds tokens of its own to every message.
    room = max(0, reader.n_ctx - reader.count_tokens(_SYSTEM + said) - arguments.max_tokens) // 2
    context = memory.recall(said, session, min(room, memory.config.budget), scope=scope)
    memory.add(said, session=session, scope=scope)  # Before the model runs, so that a failure loses nothing.
    if context.recalled and not arguments.quiet:
        show("\n".join(f"  | {line}" for line in context.recalled.splitlines()))
    reply = reader.complete(context.messages(_SYSTEM), arguments.max_tokens).text.strip()
    show(f"model> {reply}")
    if reply:
        memory.add(reply, role="assistant", session=session, scope=scope)


def _run_command(memory: Memory, scope: str, name: str, rest: str) -> str:
    if name == "facts":
        facts = memory.frame("facts", scope).query("status == 'active'")
        return "\n".join(f"{fact.id}  {fact.text}" for fact in facts.itertuples()) or "No facts yet."
    if name == "search" and rest:
        return "\n".join(map(hit_line, memory.search(rest, scope=scope))) or "Nothing found."
    if name == "remember" and rest:
        return f"Remembered as {memory.remember(rest, scope=scope)}."
    if name == "forget" and rest:
        count = memory.forget(rest.split(), scope=scope)
        return f"Turns erased: {count}." if count else "Nothing has that id. /facts and /search show ids."
    return _HELP
