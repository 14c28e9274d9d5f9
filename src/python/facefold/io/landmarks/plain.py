"""A table with a row for each point, with or without a header and labels. 3D Slicer's are such."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from facefold._core.checks import Floats
from facefold.io.reading import read_text
from facefold.io.tables import Row, refuse_long_rows, refuse_totals, split_rows, to_number

from .face import Face, format_points, in_lps, select, to_points
from .wide import Specimens

_AXES = {"x": 0, "col": 0, "column": 0, "y": 1, "row": 1, "z": 2}
# A line that begins with #, unless it is the header that NumPy writes, or a spreadsheet's error.
_COMMENT = re.compile(r"(?im)^#(?!([ ,;\t]*+([xyz]|row|col)\b){2,3} *$|N/A|[A-Z/0]++[!?]).*")
_LIKE_A_NUMBER = re.compile(r"(?i)[-+(\N{MINUS SIGN}]?[\d.][\d.,'\xa0\u202f]*+(e[-+]?\d++)?[-)]?|nan?")
_PANDAS_HEADERS = (["0", "1"], ["0", "1", "2"])
_SAMPLE_LINES = 20


def read(path: Path) -> Sequence[Face]:
    text = read_text(path, errors="replace")
    if (specimens := Specimens.find(text)) is not None:
        return specimens
    system = re.search(r"(?im)^\W*+CoordinateSystem *= *(\w+)", text)
    is_fcsv = path.suffix.lower() == ".fcsv" or "markups fiducial file" in text[:200].lower()
    text = re.sub(r"(?m)^# ", "", _COMMENT.sub("", text))
    rows = split_rows(text, _separator(text))
    refuse_totals(rows)
    if is_fcsv:
        rows = [row for row in rows if not row.cells[0].startswith("#")]
        # Since Slicer 5, a column after the fourteen that the header names is 2 for a point that was placed.
        placed = [row.cells[14:15] in ([], ["2"]) for row in rows]
        points = to_points([select(row, range(1, min(len(row.cells), 4))) for row in rows])
        return [_from_slicer(points, placed, system[1] if system else "RAS")]
    for place, row in enumerate(rows):
        names = [cell.lower() for cell in row.cells]
        below = (other for other in islice(rows, place + 1, None) if other.cells != row.cells)
        if "label" in names and (axes := next((a for a in ("lps", "ras") if set(a) <= set(names)), None)):
            flags = [names.index("defined")] if "defined" in names else []
            body = list(below)
            points = _below_header(row, body, [names.index(axis) for axis in axes])
            return [_from_slicer(points, [select(other, flags).cells != ["0"] for other in body], axes)]
        if columns := _named_axes(row):
            return [Face(_below_header(row, list(below), columns))]
        if sum(to_number(cell) is not None for cell in row.cells if cell) >= 2:
            return [Face(_without_header(rows[:place], rows[place:]))]
    raise ValueError("it has no rows of two or three numbers in UTF-8 text")


def encode(points: Floats) -> str:
    return ",".join("xyz"[: points.shape[1]]) + "\n" + format_points(points, ",")


def _from_slicer(points: Floats, placed: list[bool], system: str) -> Face:
    points[np.logical_not(placed)] = np.nan
    return Face(in_lps(points, system))


def _separator(text: str) -> str | None:
    """The separator that leaves the most numbers whole in the last lines."""
    sample = "\n".join(text.rstrip(",; \t\n").rsplit("\n", _SAMPLE_LINES)[-_SAMPLE_LINES:])

    def score(separator: str | None) -> int:
        cells = [cell for row in split_rows(sample, separator) for cell in row.cells if cell]
        return sum(1 if _LIKE_A_NUMBER.fullmatch(cell) else -any(map(str.isdigit, cell)) for cell in cells)

    return max(["\t", ";", ",", "|", None, " "], key=score)


def _named_axes(header: Row) -> list[int]:
    """The columns of x, y and perhaps z, if the row names them."""
    names = [re.split(r"[ _(\[]", cell.lower().lstrip("# "))[0] for cell in header.cells]
    places = [[place for place, name in enumerate(names) if _AXES.get(name) == axis] for axis in range(3)]
    if not (places[0] and places[1]):
        return []
    if {"x", "y"} <= set(names):
        places = [[place for place, name in enumerate(names) if name == axis] for axis in "xyz"]
    if max(map(len, places)) > 1:
        raise ValueError(f"line {header.line} names an axis twice; keep one column each for x, y and z")
    return [found[0] for found in places if found]


def _below_header(header: Row, rows: list[Row], columns: Sequence[int]) -> Floats:
    width = len(header.cells)
    if all(len(cells) == width + 1 and cells[0] == str(n) for n, (_, cells) in enumerate(rows, 1)):
        columns = [column + 1 for column in columns]  # R numbers the rows, in a column with no name
    else:
        refuse_long_rows(rows, width)
    rows = [select(row, columns) for row in rows]
    if rows and not any(rows[-1].cells):
        raise ValueError(
            f"line {rows[-1].line} has no coordinates; delete it, or write NA if the point is missing"
        )
    points = to_points(rows)
    if rows and not all(any(row.cells[axis] for row in rows) for axis in range(len(columns))):
        raise ValueError(f"one of the columns that line {header.line} names is empty")
    return points


def _without_header(above: list[Row], rows: list[Row]) -> Floats:
    """The points, when their columns are known only by position."""
    if above and any(to_number(cell) is not None for cell in above[-1].cells[1:] if cell):
        rows = [above[-1], *rows]  # a mistyped first point, not a title
    line, cells = rows[0]
    if not cells[0] and cells[1:] in _PANDAS_HEADERS:
        return _below_header(rows[0], rows[1:], range(1, len(cells)))
    if cells in _PANDAS_HEADERS and not above:
        raise ValueError(f"line {line} may be a point or pandas's header; use the header x,y or x,y,z")
    width = max(len(row.cells) for row in rows)
    first = [to_number(row.cells[0]) if row.cells[0] else None for row in rows]
    is_count = any(first == list(range(start, start + len(rows))) for start in (0, 1))
    if is_count and width == 3 and len(rows) > 4:
        raise ValueError(
            "its first column may be x or may number the points; add a header: x,y,z or point,x,y"
        )
    if first.count(None) == len(rows) or (is_count and width == 4):
        rows = [select(row, range(1, width)) for row in rows]
    elif width in (6, 9) and _ends_in_colours_or_normals(rows, width):
        rows = [select(row, range(3)) for row in rows]
    return to_points(rows)


def _ends_in_colours_or_normals(rows: list[Row], width: int) -> bool:
    """Whether the rows are a cloud's, and not three 2D points or a table on its side."""
    starts = range(0, width, 3)
    triples = to_points([select(row, range(first, first + 3)) for row in rows for first in starts])
    positions, *others = triples.reshape(len(rows), -1, 3).swapaxes(0, 1)

    def are_levels(values: Floats) -> bool:
        return bool((values == values.round().clip(0, 255)).all())

    return not are_levels(positions) and all(
        are_levels(values) or np.allclose(np.linalg.norm(values, axis=1), 1, atol=0.01) for values in others
    )
