"""Rows from a CSV, an Excel workbook or a DataFrame, under whichever ordinary names its columns have."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime, time
from functools import lru_cache, partial
from itertools import islice, starmap, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memlab import limits
from memlab.errors import InputError
from memlab.storage.formats.files import check_size, open_text, open_zip, suffix

if TYPE_CHECKING:
    import pandas as pd

Row = tuple[str, dict[str, Any]]  # Words that say where it is, and its filled cells by field.
Lines = Callable[[], Iterator[tuple[int, Sequence[Any]]]]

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
            if (name := next((name for name in names.split() if name in keys), None))
        }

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
    notes = []
    if not isinstance(source, Path):
        name, found = "the DataFrame", [_find_header("the DataFrame, row", _frame_lines(source), columns)]
    elif suffix(source) in (".xls", ".ods"):
        raise InputError(f"{source}: save it as .xlsx or .csv first")
    elif suffix(source) in (".xlsx", ".xlsm"):
        name, found = str(source), []
        for title, lines in _workbook(source).items():
            sheet = _find_header(f"{source}, sheet {title!r}, row", lines, columns)
            found.append(sheet)
            if sheet.header and sheet.missing:
                notes.append(f"sheet {title!r} lacks the columns and was not read")
    else:
        tries = [
            _find_header(f"{source}, line", partial(_csv_lines, source, encoding, delimiter, False), columns)
            for delimiter in _DELIMITERS
        ]
        best, delimiter = max(zip(tries, _DELIMITERS, strict=True), key=lambda pair: pair[0].fit)
        lines = partial(_csv_lines, source, encoding, delimiter, True)
        name, found = str(source), [replace(best, lines=lines)]
    sheets = tuple(sheet for sheet in found if not sheet.missing)
    if not sheets:
        raise _no_header(name, max(found, key=lambda sheet: sheet.fit), columns)
    unused: dict[str, None] = {}
    for sheet in sheets:
        used = [_key(cell_text(sheet.header[place])) for place in sheet.places.values()]
        for place, cell in enumerate(sheet.header):
            if _filled(cell) and place not in sheet.places.values():
                if _key(cell_text(cell)) in used:
                    raise InputError(f"{sheet.where} {sheet.header_line} has two columns named {cell!r}")
                unused[cell_text(cell)] = None
    if unused:
        notes.append(f"columns not used: {', '.join(unused)}")
    return Table(sheets, tuple(notes))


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


def _csv_lines(
    path: Path, encoding: str | None, delimiter: str, strict: bool
) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.TURN_CHARACTERS))
    with open_text(path, encoding) as text:
        reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=strict)
        number = 1
        try:
            for cells in reader:
                yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{path}, line {number}: a quote is unclosed or misplaced ({error})") from error


def _workbook(path: Path) -> dict[str, Lines]:
    with open_zip(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()))
    try:
        shown, typed = _cells(path, data_only=True), _cells(path, data_only=False)
    except Exception as error:  # openpyxl has no error type of its own for a damaged workbook.
        raise InputError(f"{path} is not a readable Excel workbook: {error}") from error
    # Text that starts with "=" is often saved as a formula with no result; then the text is the value.
    return {
        title: _numbered(
            [
                [b if a is None else a for a, b in zip_longest(*pair)]
                for pair in zip(rows, typed[title], strict=True)
            ],
            1,
        )
        for title, rows in shown.items()
    }


def _cells(path: Path, data_only: bool) -> dict[str, list[tuple[Any, ...]]]:
    from openpyxl import load_workbook

    with closing(load_workbook(path, read_only=True, data_only=data_only)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs state a wrong size, which would hide rows.
        return {sheet.title: list(sheet.values) for sheet in book.worksheets}


def _frame_lines(frame: "pd.DataFrame") -> Lines:
    if not hasattr(frame, "itertuples"):
        raise InputError(f"expected a file's path or a DataFrame, not a {type(frame).__name__}")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    plain = [[cell.tolist() if hasattr(cell, "tolist") else cell for cell in row] for row in rows]
    return _numbered([list(frame.columns), *plain], -1)


def _numbered(rows: list[list[Any]], first: int) -> Lines:
    return lambda: enumerate(rows, first)
