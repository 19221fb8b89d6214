"""The `memlab` command. Each module here adds its subcommands with `register(commands)`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

import memlab
from memlab.errors import MemlabError

# The module that registers each command, in the order that `memlab --help` lists them.
_MODULES = {
    "import": "transfer",
    "export": "transfer",
    "search": "memory",
    "chat": "chat",
    "mcp": "memory",
    "label": "label",
    "compare": "compare",
    "report": "compare",
    "tune": "tune",
    "check": "check",
    "reproduce": "reproduce",
    "estimate": "hardware",
    "plan": "hardware",
    "calibrate": "hardware",
    "lab": "lab",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console or pipe in a code page such as GBK cannot show every character that people write.
        sys.stdout.reconfigure(errors="replace")
    try:
        arguments = _parse(argv)
        return arguments.run(arguments) or 0
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (MemlabError, OSError) as error:
        print(f"memlab: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    """A known command loads only its own module, so that it starts fast. Help needs them all."""
    parser = argparse.ArgumentParser(prog="memlab", description=memlab.__doc__)
    parser.add_argument("--version", action="version", version=memlab.__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in [_MODULES[argv[0]]] if argv and argv[0] in _MODULES else dict.fromkeys(_MODULES.values()):
        import_module(f"memlab.cli.{module}").register(commands)
    arguments, unknown = parser.parse_known_args(argv)
    if "passed_on" in arguments:
        arguments.passed_on = [option for option in unknown if option != "--"]
    elif unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    return arguments
