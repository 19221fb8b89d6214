"""Options that several commands share."""

import argparse
from pathlib import Path
from typing import TypeAlias

from memlab.config import Config, parse_setting
from memlab.errors import InputError

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_config_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="PRESET_OR_FILE", help="a preset's name or a TOML file")
    parser.add_argument("--set", metavar="KNOB=VALUE", action="append", default=[], help="change one knob")


def check_memory_exists(db: Path) -> None:
    """Opening a mistyped path would make an empty memory there."""
    if not db.expanduser().is_file():
        raise InputError(f"{db}: no such memory; make one with `memlab import` or `memlab chat`")


def config_from(arguments: argparse.Namespace, fallback: Config | str = "default") -> Config:
    return Config.load(arguments.config or fallback).replace(dict(map(parse_setting, arguments.set)))
