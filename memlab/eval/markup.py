"""Text and tables for the terminal, Markdown and CSV, in which users' text stays text."""

import math
import re
import textwrap
from collections.abc import Sequence
from itertools import pairwise

import pandas as pd

# An underscore inside a word marks nothing, and "[a, b]" is a link only with a "(" after it.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(:\[]|:(?=//)")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_TEXT_WIDTH = 110
MISSING = "-"


def share(value: float) -> str:
    """A percentage that says 0% or 100% only when it is so."""
    text = f"{value:.0%}"
    return {"0%": "<1%", "100%": ">99%"}.get(text, text) if 0 < round(value, 9) < 1 else text


def at_least(bound: float) -> str:
    return f"≥{math.floor(round(100 * bound, 6))}%" if bound > 0 else MISSING


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def markdown_text(value: object) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(printable(str(value)).split()))


def markdown_table(table: pd.DataFrame) -> str:
    header, *body = (
        "| " + " | ".join(map(markdown_text, row)) + " |" for row in [table.columns, *table.to_numpy()]
    )
    return "\n".join([header, "|---" * table.shape[1] + "|", *body])


def printable(text: str) -> str:
    """Without the characters that a terminal would obey, or that XML and UTF-8 cannot hold."""
    return _CONTROL.sub(" ", text)


def wrapped(text: str, bullet: str = "") -> str:
    indent = " " * len(bullet)
    return textwrap.fill(
        text, _TEXT_WIDTH, initial_indent=bullet, subsequent_indent=indent, break_on_hyphens=False
    )


def text_table(table: pd.DataFrame) -> str:
    """Words to the left, figures to the right. A heading may have two lines, and an index of text gives a
    caption to each run of rows."""
    columns: list[list[str]] = []
    for name, values in table.items():
        column = [*str(name).partition("\n")[::2], *values]
        pad = str.ljust if not columns or all(value[:1].isalpha() for value in values) else str.rjust
        columns.append([pad(cell, max(map(len, column))) for cell in column])
    first, second, *rows = ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
    lines = [first, second] if second else [first]
    for (before, caption), row in zip(pairwise([None, *table.index]), rows, strict=True):
        lines += [wrapped(f"[{caption}]"), row] if isinstance(caption, str) and caption != before else [row]
    return "\n".join(lines)


def plain_table(table: pd.DataFrame) -> str:
    """A table of unformatted values, for the terminal."""
    return printable(table.round(3).astype(object).fillna(MISSING).to_string(index=False))


def csv_bytes(table: pd.DataFrame) -> bytes:
    """A leading apostrophe keeps a spreadsheet from running a label as a formula."""
    safe = table.map(
        lambda cell: f"'{cell}" if isinstance(cell, str) and cell.lstrip()[:1] in {*"=+-@"} else cell
    )
    return safe.to_csv(index=False, float_format="%.6g", lineterminator="\n").encode(errors="replace")
