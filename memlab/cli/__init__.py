"""The `memlab` command. Each module adds its subcommands, and imports what they need only to run them."""

import argparse
import sys
from collections.abc import Sequence

import memlab
from memlab.cli import check, compare, hardware, lab, memory, reproduce, transfer, tune
from memlab.errors import MemlabError


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="memlab", description=memlab.__doc__)
    parser.add_argument("--version", action="version", version=memlab.__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (compare, tune, check, reproduce, hardware, transfer, memory, lab):
        module.register(commands)
    arguments = parser.parse_args(argv)
    try:
        return arguments.run(arguments) or 0
    except (MemlabError, OSError) as error:
        print(f"memlab: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
