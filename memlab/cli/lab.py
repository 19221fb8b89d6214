"""`memlab lab`."""

import argparse
import shutil
import time
from pathlib import Path

from memlab.cli.options import Commands
from memlab.errors import InputError, needs_extra
from memlab.paths import replacing, shipped


def register(commands: Commands) -> None:
    lab = commands.add_parser(
        "lab",
        help="open JupyterLab on memlab's notebooks",
        epilog="Other options go to JupyterLab, such as --no-browser, --allow-root or --ip=127.0.0.1. "
        "Join each to its value with =.",
        allow_abbrev=False,
    )
    lab.add_argument(
        "folder",
        metavar="DIR",
        type=Path,
        nargs="?",
        default="notebooks",
        help="notebooks that are missing there are copied in (default: %(default)s)",
    )
    lab.add_argument("--port", type=int, help="default: JupyterLab's own")
    lab.add_argument(
        "--execute", action="store_true", help="instead, run memlab's notebooks and save their outputs"
    )
    lab.set_defaults(run=run_lab, passed_on=[])


def run_lab(arguments: argparse.Namespace) -> None:
    with needs_extra("lab"):
        from jupyterlab.labapp import LabApp

        from memlab.notebook.execution import execute

    folder = arguments.folder.expanduser()
    if arguments.execute and arguments.passed_on:
        raise InputError(f"--execute starts no JupyterLab to take {arguments.passed_on[0]}")
    notebooks = _copy_missing(folder)
    if arguments.execute:
        for path in notebooks:
            start = time.perf_counter()
            execute(path)
            print(f"{path}: {time.perf_counter() - start:.0f} s", flush=True)
        return
    options = [f"--ServerApp.root_dir={folder.resolve()}"]
    options += [] if arguments.port is None else [f"--port={arguments.port}"]
    LabApp.launch_instance(options + arguments.passed_on)


def _copy_missing(folder: Path) -> list[Path]:
    """Returns memlab's notebooks in `folder`, which may hold the user's own too."""
    sources = sorted(shipped("notebooks").glob("*.ipynb"))
    for source in sources:
        if not (folder / source.name).exists():
            with replacing(folder / source.name) as scratch:
                shutil.copyfile(source, scratch)
    return [folder / source.name for source in sources]
