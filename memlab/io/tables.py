"""Rows from a CSV, an Excel workbook or a DataFrame, under whichever ordinary names its columns have."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memlab import limits
from memlab.errors import InputError
from memlab.io.files import suffix
from memlab.io.grids import Line, csv_lines, frame_lines, workbook_lines

if TYPE_CHECKING:
    import pandas as pd

Row = tuple[str, dict[str, Any]]  # Words that say where it is, and its filled cells by field.

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
_DELIMITERS = ",;\t|"
_ROWS_TO_FIND_HEADER = 30


@dataclass(frozen=True)
class Columns:
    """Each field's possible names (with spaces between, the likeliest first), and the required fields."""

    names: Mapping[str, str]
    required: tuple[str, ...]

    def locate(self, header: Iterable[Any]) -> dict[str, int]:
        keys = [_key(cell_text(cell)) for cell in header]
        return {
            field: keys.index(name)
            for field, names in self.names.items()
            if (name := next(filter(keys.__contains__, names.split()), None))
        }

    def missing(self, header: Iterable[Any]) -> list[str]:
        places = self.locate(header)
        return [field for field in self.required if field not in places]

    def fit(self, header: Sequence[Any]) -> tuple[int, int]:
        """How good a header these cells make: the required fields count first, and then all of them."""
        return -len(self.missing(header)), len(self.locate(header))

    def unused(self, record: Mapping[str, Any]) -> list[str]:
        """The keys of a JSON object that hold something, and that `pick` does not take."""
        keys = [key for key, value in record.items() if _filled(value) and value not in ([], {})]
        used = self.locate(keys).values()
        return [key for place, key in enumerate(keys) if place not in used]

    def pick(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """The fields of a JSON object, as those of a table's row."""
        filled = {key: value for key, value in record.items() if _filled(value)}
        values = list(filled.values())
        return {field: values[place] for field, place in self.locate(filled).items()}


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    notes: list[str]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)


@dataclass(frozen=True)
class _Sheet:
    where: str
    lines: Iterable[Line]
    header_line: int
    header: Sequence[Any]


def read_table(source: "Path | pd.DataFrame", columns: Columns, encoding: str | None = None) -> Table:
    sheets = _sheets(source, columns, encoding)
    best = max((sheet.header for sheet in sheets.values()), key=columns.fit)
    if missing := columns.missing(best):
        name = source if isinstance(source, Path) else "the DataFrame"
        wanted = " or ".join(columns.names[missing[0]].split()[:3])
        seen = ", ".join(filter(None, map(cell_text, best)))
        hint = "; if it is UTF-16, say so with encoding= (--encoding)" if "\0" in seen else ""
        raise InputError(f"{name} needs a column named {wanted}; found {seen[:200]!r}{hint}")
    rows: list[Row] = []
    notes: list[str] = []
    unused: list[str] = []
    for title, sheet in sheets.items():
        if not columns.missing(sheet.header):
            places = columns.locate(sheet.header)
            unused += _unused_columns(sheet, places)
            rows += _rows(sheet, places)
        elif sheet.header:
            notes.append(f"sheet {title!r} lacks the columns and was not read")
    if unused:
        notes.append(f"columns not used: {', '.join(dict.fromkeys(unused))}")
    return Table(rows, notes)


def _sheets(source: "Path | pd.DataFrame", columns: Columns, encoding: str | None) -> dict[str, _Sheet]:
    """A workbook's sheets by title. Any other source has one, with no title."""
    if not isinstance(source, Path):
        lines = frame_lines(source)
        return {"": _Sheet("the DataFrame, row", lines, *_header(lines, columns))}
    if suffix(source) in (".xls", ".ods"):
        raise InputError(f"{source}: save it as .xlsx or .csv first")
    if suffix(source) in (".xlsx", ".xlsm"):
        return {
            title: _Sheet(f"{source}, sheet {title!r}, row", lines, *_header(lines, columns))
            for title, lines in workbook_lines(source).items()
        }
    # The delimiter is the one that gives the best header. Under a wrong one quotes look misplaced.
    headers = {
        mark: _header(csv_lines(source, encoding, mark, strict=False), columns) for mark in _DELIMITERS
    }
    best = max(headers, key=lambda mark: columns.fit(headers[mark][1]))
    return {"": _Sheet(f"{source}, line", csv_lines(source, encoding, best, strict=True), *headers[best])}


def _header(lines: Iterable[Line], columns: Columns) -> Line:
    """The first of the opening rows that names the most fields, which passes over titles."""
    opening = islice((line for line in lines if _trimmed(line[1])), _ROWS_TO_FIND_HEADER)
    return max(opening, key=lambda line: columns.fit(line[1]), default=(0, ()))


def _rows(sheet: _Sheet, places: dict[str, int]) -> Iterator[Row]:
    header = _trimmed(sheet.header)
    for number, line in sheet.lines:
        cells, where = _trimmed(line), f"{sheet.where} {number}"
        # Joined files repeat their header, and a table pasted from a chat ends in a code fence.
        if number <= sheet.header_line or cells in ([], ["```"]) or (len(header) > 1 and cells == header):
            continue
        if len(cells) > len(header):
            raise InputError(
                f"{where} has {len(cells)} cells but the header names {len(header)}: "
                "name every column, and put quotes around text that holds the separator"
            )
        row = {field: cells[place] for field, place in places.items() if place < len(cells)}
        yield where, {field: value for field, value in row.items() if _filled(value)}


def _unused_columns(sheet: _Sheet, places: dict[str, int]) -> Iterator[str]:
    used = [_key(cell_text(sheet.header[place])) for place in places.values()]
    for place, cell in enumerate(sheet.header):
        if _filled(cell) and place not in places.values():
            if _key(cell_text(cell)) in used:
                raise InputError(f"{sheet.where} {sheet.header_line} has two columns named {cell!r}")
            yield cell_text(cell)


def cell_text(value: Any) -> str:
    """Spreadsheets and pandas turn the id 7 into 7.0, and a date into its midnight."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    elif isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return "" if value is None else str(value).strip()


def keyword(value: Any) -> str:
    """A role, a category or a split, however it was typed."""
    return unicodedata.normalize("NFKC", cell_text(value)).lower().rstrip(".:")


@lru_cache(maxsize=1024)
def _key(name: str) -> str:
    """ "Created At", "created_at" and "createdAt (UTC)" are one name."""
    return re.sub(r"[\W_]+", "", name[: limits.NAME_CHARACTERS].partition("(")[0]).lower()


def _filled(value: Any) -> bool:
    return bool(value.strip()) if isinstance(value, str) else value is not None


def _trimmed(cells: Sequence[Any]) -> list[Any]:
    trimmed = list(cells)
    while trimmed and not _filled(trimmed[-1]):
        trimmed.pop()
    return trimmed
