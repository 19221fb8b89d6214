"""Numbered lines of cells from a CSV, an Excel workbook or a DataFrame, with no meaning given to them yet."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memlab import limits
from memlab.errors import InputError
from memlab.io.files import check_size, open_text, open_zip

if TYPE_CHECKING:
    import pandas as pd

Line = tuple[int, Sequence[Any]]


def csv_lines(path: Path, encoding: str | None, delimiter: str, *, strict: bool) -> Iterator[Line]:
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


def workbook_lines(path: Path) -> dict[str, list[Line]]:
    with open_zip(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()))
    try:
        shown, typed = _cells(path, data_only=True), _cells(path, data_only=False)
    except Exception as error:  # openpyxl has no error type of its own for a damaged workbook.
        raise InputError(f"{path} is not a readable Excel workbook: {error}") from error
    return {title: list(enumerate(map(_shown_or_typed, shown[title], typed[title]), 1)) for title in shown}


def _shown_or_typed(shown: Sequence[Any], typed: Sequence[Any]) -> list[Any]:
    """Text that starts with "=" is often saved as a formula with no result; then the text is the value."""
    return [formula if result is None else result for result, formula in zip_longest(shown, typed)]


def _cells(path: Path, data_only: bool) -> dict[str, list[tuple[Any, ...]]]:
    from openpyxl import load_workbook

    with closing(load_workbook(path, read_only=True, data_only=data_only)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs state a wrong size, which would hide rows.
        return {sheet.title: list(sheet.values) for sheet in book.worksheets}


def frame_lines(frame: "pd.DataFrame") -> list[Line]:
    if not hasattr(frame, "itertuples"):
        raise InputError(f"expected a file's path or a DataFrame, not a {type(frame).__name__}")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    plain = [[cell.tolist() if hasattr(cell, "tolist") else cell for cell in row] for row in rows]
    return list(enumerate([list(frame.columns), *plain], -1))
