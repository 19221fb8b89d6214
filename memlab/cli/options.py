"""Options that several commands share."""

import argparse
from collections.abc import Callable
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import memlab
from memlab.config import Config, parse_setting
from memlab.errors import InputError

if TYPE_CHECKING:
    from memlab.eval.datasets import Dataset

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def options_for(function: Callable[..., Any], arguments: argparse.Namespace) -> dict[str, Any]:
    """The options that were given and that `function` takes, so that its own defaults hold for the rest."""
    options = {name: getattr(arguments, name, None) for name in signature(function).parameters}
    return {name: value for name, value in options.items() if value is not None}


def add_config_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="PRESET_OR_FILE", help="a preset's name or a TOML file")
    parser.add_argument("--set", metavar="KNOB=VALUE", action="append", default=[], help="change one knob")


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", help="of text files that are not UTF-8, such as cp1252 or gb18030")
    parser.add_argument("--date-order", metavar="ORDER", help="dmy, mdy or ymd, for dates like 01/02/2024")
    parser.add_argument("--timezone", help="the zone that you chatted in, such as Europe/London")


def reading_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("encoding", "date_order", "timezone")}


def add_dataset_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dataset", metavar="NAME_OR_FILE", help="default: bundled")
    add_reading_options(parser)


def dataset_from(arguments: argparse.Namespace, fallback: str = "bundled") -> "Dataset":
    return memlab.load_dataset(arguments.dataset or fallback, **reading_options(arguments))


def check_memory_exists(db: Path) -> None:
    """Opening a mistyped path would make an empty memory there."""
    if not db.expanduser().is_file():
        raise InputError(f"{db}: no such memory; make one with `memlab import` or `memlab chat`")


def knobs_from(arguments: argparse.Namespace) -> dict[str, Any]:
    return dict(map(parse_setting, arguments.set))


def config_from(arguments: argparse.Namespace, fallback: Config | str = "default") -> Config:
    return Config.load(arguments.config or fallback).replace(knobs_from(arguments))


def open_memory(arguments: argparse.Namespace, **options: Any) -> "memlab.Memory":
    """An existing file keeps the settings that it was made with, unless options change them."""
    config = config_from(arguments, memlab.Memory.stored_config(arguments.db))
    return memlab.Memory(arguments.db, config, **options)
