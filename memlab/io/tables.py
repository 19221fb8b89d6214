"""Rows from a CSV, an Excel workbook or a DataFrame, under whichever ordinary names its columns have."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from functools import lru_cache
from itertools import islice, starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memlab import limits
from memlab.errors import InputError
from memlab.io.files import suffix
from memlab.io.grids import Lines, csv_lines, frame_lines, workbook_lines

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
class _Sheet:
    where: str
    lines: Lines
    header_line: int
    header: Sequence[Any]
    places: dict[str, int]
    missing: tuple[str, ...]

    @property
    def fit(self) -> tuple[int, int]:
        return -len(self.missing), len(self.places)


@dataclass(frozen=True)
class Table:
    """Can be gone through more than once; a CSV is read again each time, and never held in memory."""

    sheets: tuple[_Sheet, ...]
    notes: tuple[str, ...]

    def __iter__(self) -> Iterator[Row]:
        for sheet in self.sheets:
            header = _trimmed(sheet.header)
            for number, line in sheet.lines():
                cells = _trimmed(line)
                # Joined files repeat their header, and a table pasted from a chat ends in a code fence.
                if (
                    number <= sheet.header_line
                    or cells in ([], ["```"])
                    or (len(header) > 1 and cells == header)
                ):
                    continue
                where = f"{sheet.where} {number}"
                if len(cells) > len(header):
                    raise InputError(
                        f"{where} has {len(cells)} cells but the header names {len(header)}: "
                        "name every column, and put quotes around text that holds the separator"
                    )
                row = {field: cells[place] for field, place in sheet.places.items() if place < len(cells)}
                yield where, {field: value for field, value in row.items() if _filled(value)}


def read_table(source: "Path | pd.DataFrame", columns: Columns, encoding: str | None = None) -> Table:
    name, notes = str(source) if isinstance(source, Path) else "the DataFrame", []
    if not isinstance(source, Path):
        found = [_find_header(f"{name}, row", frame_lines(source), columns)]
    elif suffix(source) in (".xls", ".ods"):
        raise InputError(f"{name}: save it as .xlsx or .csv first")
    elif suffix(source) in (".xlsx", ".xlsm"):
        found = []
        for title, lines in workbook_lines(source).items():
            sheet = _find_header(f"{name}, sheet {title!r}, row", lines, columns)
            found.append(sheet)
            if sheet.header and sheet.missing:
                notes.append(f"sheet {title!r} lacks the columns and was not read")
    else:
        found = [_csv_sheet(source, columns, encoding)]
    sheets = tuple(sheet for sheet in found if not sheet.missing)
    if not sheets:
        raise _no_header(name, max(found, key=lambda sheet: sheet.fit), columns)
    if unused := dict.fromkeys(column for sheet in sheets for column in _unused_columns(sheet)):
        notes.append(f"columns not used: {', '.join(unused)}")
    return Table(sheets, tuple(notes))


def _csv_sheet(path: Path, columns: Columns, encoding: str | None) -> _Sheet:
    """The delimiter is the one that gives the best header. Under a wrong one quotes look misplaced."""
    tries = {
        delimiter: _find_header(f"{path}, line", csv_lines(path, encoding, delimiter, strict=False), columns)
        for delimiter in _DELIMITERS
    }
    best = max(tries, key=lambda delimiter: tries[delimiter].fit)
    return replace(tries[best], lines=csv_lines(path, encoding, best, strict=True))


def _unused_columns(sheet: _Sheet) -> Iterator[str]:
    used = [_key(cell_text(sheet.header[place])) for place in sheet.places.values()]
    for place, cell in enumerate(sheet.header):
        if _filled(cell) and place not in sheet.places.values():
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


def _find_header(where: str, lines: Lines, columns: Columns) -> _Sheet:
    """The header is the first of the opening rows that names the most fields, which passes over titles."""
    opening = islice(((n, cells) for n, cells in lines() if any(map(_filled, cells))), _ROWS_TO_FIND_HEADER)

    def headed(number: int, cells: Sequence[Any]) -> _Sheet:
        places = columns.locate(cells)
        return _Sheet(
            where, lines, number, cells, places, tuple(f for f in columns.required if f not in places)
        )

    return max(starmap(headed, opening), key=lambda sheet: sheet.fit, default=headed(0, ()))


def _no_header(name: str, nearest: _Sheet, columns: Columns) -> InputError:
    seen = ", ".join(filter(None, map(cell_text, nearest.header)))
    names = " or ".join(columns.names[nearest.missing[0]].split()[:3])
    hint = "; if it is UTF-16, say so with encoding= (--encoding)" if "\0" in seen else ""
    return InputError(f"{name} needs a column named {names}; found {seen[:200]!r}{hint}")
