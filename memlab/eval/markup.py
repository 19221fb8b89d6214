"""Text and tables for the terminal, Markdown and CSV, in which users' text stays text."""

import re

import pandas as pd

# An underscore inside a word marks nothing, and "[a, b]" is a link only with a "(" after it.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(:\[]|:(?=//)")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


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


def text_table(table: pd.DataFrame) -> str:
    """Words to the left, numbers to the right."""
    columns = []
    for name, values in table.items():
        column = [str(name), *values]
        pad = str.ljust if any(value[:1].isalpha() for value in values) else str.rjust
        columns.append([pad(cell, max(map(len, column))) for cell in column])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def csv_bytes(table: pd.DataFrame) -> bytes:
    """A leading apostrophe keeps a spreadsheet from running a label as a formula."""
    safe = table.map(
        lambda cell: f"'{cell}" if isinstance(cell, str) and cell.lstrip()[:1] in {*"=+-@"} else cell
    )
    return safe.to_csv(index=False, float_format="%.6g", lineterminator="\n").encode(errors="replace")
