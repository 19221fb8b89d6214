"""Options that several commands share."""

import argparse
from typing import TypeAlias

from memlab.config import Config, parse_setting

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_config_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="PRESET_OR_FILE", help="a preset's name or a TOML file")
    parser.add_argument("--set", metavar="KNOB=VALUE", action="append", default=[], help="change one knob")


def config_from(arguments: argparse.Namespace, fallback: Config | str = "default") -> Config:
    return Config.load(arguments.config or fallback).replace(dict(map(parse_setting, arguments.set)))
