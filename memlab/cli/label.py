"""`memlab label`."""

import argparse
import shlex
from collections import Counter
from pathlib import Path

import memlab
from memlab.cli.options import Commands, add_reading_options, options_for

_SHOWN = 3


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "label",
        help="draft a labelled data set from your own chats",
        description="Have a reader draft questions and everyday requests about sampled turns of your chats.",
    )
    add = parser.add_argument
    add("chats", metavar="CHATS", nargs="+", type=Path, help="files that can be imported, or a memory's .db")
    add("--out", metavar="FILE", type=Path, required=True, help="a .jsonl file; labels in it are kept")
    add("--reader", metavar="SPEC", help="a GGUF file, hub model or server URL (default: SmolLM2-360M)")
    add("--sample", metavar="N", type=int, help="how many labels the file should hold (default: 150)")
    add("--seed", type=int, help="of the sample of turns (default: 0)")
    add("--scope", help="of a memory or a memlab export (default: default)")
    add("--cache", action=argparse.BooleanOptionalAction, help="keep the reader's replies on disk (default)")
    add_reading_options(parser)
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    dataset = memlab.draft_labels(**options_for(memlab.draft_labels, arguments))
    conversation = dataset.conversations[0]
    splits = Counter(map(conversation.split_of, conversation.questions))
    print(
        f"{arguments.out} holds {len(conversation.questions)} labels ({splits['dev']} dev, "
        f"{splits['test']} test) on {len(conversation.turns):,} turns."
    )
    for note in filter(None, (dataset.credit, *dataset.notes)):
        print(f"  {note}")
    print("For example:")
    for question in conversation.questions[:_SHOWN]:
        print(f"  {question.text}")
    print(f"Next: memlab tune --dataset {shlex.quote(str(arguments.out))}")
