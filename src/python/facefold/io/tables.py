"""Tables, read as spreadsheets save them and written so that a spreadsheet leaves their text alone."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from facefold._core.checks import Floats, PathLike

from .atomic import replacing
from .reading import folded, naming, read_text, reading

SEPARATORS = ",;\t|"
# "None" is left out, since it can be a category: a beard, say.
MISSING = {"", ".", "na", "n/a", "#n/a", "nan", "null"}
_PLAIN_SIGNS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", ",": ".", "_": "?"})
# What a spreadsheet would run as a formula or rewrite as a number or a date, and PsychoPy evaluate as a list.
_AT_RISK = re.compile(r"\s*([=+\-@\[].*|0\d+|\d{16,}|\d+([-/:.,]\d+)+|[\d.]+e[-+]?\d+)\s*", re.I | re.S)


class Row(NamedTuple):
    """The cells of a line that is not empty, and the line's number, from 1."""

    line: int
    cells: list[str]


def split_rows(text: str, separator: str | None) -> list[Row]:
    """The rows, without padding or trailing empty cells. A separator of None is any white space."""
    if separator is None:
        lines = enumerate(text.split("\n"), 1)
        return [Row(number, cells) for number, line in lines if (cells := line.split())]
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for cells in reader:
            cells = [cell.strip().strip("\0") for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(Row(reader.line_num, cells))
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}") from None
    return rows


def to_number(cell: str) -> float | None:
    """The cell's value, with a decimal point or comma; NaN if it is marked missing; None if it is text."""
    try:
        return float(cell.translate(_PLAIN_SIGNS))
    except ValueError:
        return math.nan if cell.lower() in MISSING or cell.lower() == "none" else None


def require_number(cell: str, line: int) -> float:
    """`to_number`, for a cell that must not be text."""
    number = to_number(cell)
    if number is None:
        hint = "; write it without thousands separators" if re.fullmatch(r"-?\d[\d.,'\s]+", cell) else ""
        raise ValueError(f"line {line}: {cell[:40]!r} is not a number{hint}")
    if math.isinf(number):
        raise ValueError(f"line {line}: {cell[:40]!r} is not finite")
    return number


def refuse_totals(rows: list[Row]) -> None:
    """Refuse a last row of sums, which would pass for one more point or person."""
    if rows and re.fullmatch(r"(?i)(grand )?(totals?|sum):?", rows[-1].cells[0]):
        raise ValueError(f"line {rows[-1].line} is a row of totals; delete it")


def refuse_long_rows(rows: list[Row], width: int) -> None:
    """Refuse a row with more cells than its header, as a decimal comma among commas gives."""
    for line, cells in rows:
        if len(cells) > width:
            raise ValueError(f"line {line} has {len(cells)} cells, but the header has {width}")


def require_clear_commas(rows: list[Row]) -> None:
    """Refuse numbers such as 1,234 unless the others show that a comma is the decimal mark."""
    marked = [(row.line, cell) for row in rows for cell in row.cells if "," in cell]
    doubtful = [(line, cell) for line, cell in marked if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell)]
    if doubtful and len(doubtful) == len(marked):
        # A thousands separator appears only from 1,000 up, so it leaves smaller numbers unmarked.
        if all("," in cell or not cell for row in rows for cell in row.cells):
            return
        line, cell = doubtful[0]
        raise ValueError(
            f"line {line}: {cell!r} could have a decimal comma or a thousands separator; "
            f"write {cell.replace(',', '.')} or {cell.replace(',', '')}"
        )


@dataclass(frozen=True)
class Table:
    """A file's rows below its header. Columns are named without regard to case."""

    path: Path
    columns: tuple[str, ...]
    rows: list[Row]

    def text(self, name: str) -> list[str]:
        """A column as it was typed, so that 007 stays 007, with each accented letter spelled one way."""
        return [normalize("NFC", _unguarded(row.cells[0])) for row in self._column(name)]

    def numbers(self, name: str) -> Floats:
        """A column as float64, with NaN for empty cells. Decimal commas and degree signs are understood."""
        rows = self._column(name)
        with naming(self.path):
            require_clear_commas(rows)
            return np.array([require_number(cell.removesuffix("°"), line) for line, (cell,) in rows])

    def __len__(self) -> int:
        return len(self.rows)

    def _column(self, name: str) -> list[Row]:
        with naming(self.path):
            if (count := self.columns.count(folded(name))) != 1:
                raise ValueError(
                    f"it has {count or 'no'} columns named {name!r} among {', '.join(self.columns)}"
                )
        place = self.columns.index(folded(name))
        return [Row(line, cells[place : place + 1] or [""]) for line, cells in self.rows]


def read_table(path: PathLike, required: Sequence[str] = ()) -> Table:
    """Read a CSV file. Its header is the first row that has the ``required`` columns."""
    with reading(path) as file:
        text = read_text(file)
        wanted = {folded(name) for name in required}
        readings = [_from_header(split_rows(text, separator), wanted) for separator in SEPARATORS]
        header, *rows = max(readings, key=lambda rows: _fitness(rows[0], wanted))
        columns = tuple(map(folded, header.cells))
        if absent := [name for name in required if folded(name) not in columns]:
            raise ValueError(f"it has no column {', '.join(absent)}; its header is {header.cells[:12]}")
        refuse_long_rows(rows, len(columns))
        if rows and "\n" in rows[-1].cells[-1] and text.count('"') % 2:
            raise ValueError(f"the quotation mark before {rows[-1].cells[-1][:20]!r} is never closed")
        refuse_totals(rows)
        return Table(file, columns, [row for row in rows if row.cells != header.cells])


def write_table(path: PathLike, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write a CSV file, atomically, with a column for every key.

    Text that a spreadsheet would run or rewrite gets a leading apostrophe, which `read_table` removes.
    A Path gets a leading ``./`` instead, so that it still opens. None is an empty cell.
    """
    columns = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    lines: list[list[Any]] = [columns, *([row.get(name) for name in columns] for row in rows)]
    csv.writer(text).writerows([_guarded(value) for value in line] for line in lines)
    with replacing(path) as file:
        # Excel takes accents for another encoding unless a byte-order mark says otherwise.
        file.write(text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig"))


def _count_wanted(row: Row, wanted: set[str]) -> int:
    return len(wanted.intersection(map(folded, row.cells)))


def _fitness(header: Row, wanted: set[str]) -> tuple[int, int]:
    """How well a separator splits a header: into the wanted names, and then into any names."""
    return _count_wanted(header, wanted), sum(cell[:1].isalpha() for cell in header.cells)


def _from_header(rows: list[Row], wanted: set[str]) -> list[Row]:
    """The rows from the header down. It has the most wanted names or, failing any, the most cells."""
    scores = [_count_wanted(row, wanted) for row in rows]
    if not any(scores):
        scores = [len(row.cells) for row in rows]
    return rows[scores.index(max(scores)) :] if rows else [Row(1, [])]


def _guarded(value: Any) -> Any:
    if isinstance(value, PurePath):
        return "./" * bool(_AT_RISK.fullmatch(value.as_posix())) + value.as_posix()
    return f"'{value}" if isinstance(value, str) and _AT_RISK.fullmatch(value.lstrip("'")) else value


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _AT_RISK.fullmatch(cell.lstrip("'")) else cell
