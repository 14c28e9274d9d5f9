"""A table with a row for each point, with or without a header and a column of labels."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..._checks import Floats
from ..cells import Row, split_rows, to_number
from ..reading import read_text
from . import openface
from .face import Face, format_points, to_points

_AXES = {"x": 0, "col": 0, "column": 0, "y": 1, "row": 1, "z": 2}
# A line that begins with #, unless it is the header that NumPy writes, or a spreadsheet's missing value.
_COMMENT = re.compile(r"(?im)^#(?! *(x|y|row|col)\b|N/A).*")
_SAMPLE_LINES = 20


def read(path: Path) -> Sequence[Face]:
    text = read_text(path)
    if mark := openface.MARK.search(text, 0, 1 << 16):
        return openface.Frames(text, mark)
    text = _COMMENT.sub("", text)
    rows = split_rows(text, _separator(text))
    for place, row in enumerate(rows):
        if columns := _named_axes(row):
            return [
                Face(
                    to_points(
                        [_select(point, columns) for point in rows[place + 1 :] if point.cells != row.cells]
                    )
                )
            ]
        if sum(to_number(cell) is not None for cell in row.cells if cell) >= 2:
            return [Face(_without_header(rows[:place], rows[place:]))]
    raise ValueError("it has no rows of two or three numbers")


def encode(points: Floats) -> str:
    return ",".join("xyz"[: points.shape[1]]) + "\n" + format_points(points, ",")


def _separator(text: str) -> str | None:
    """The separator that makes the last lines most numeric."""
    sample = "\n".join(text.rstrip(",; \t\n").rsplit("\n", _SAMPLE_LINES)[-_SAMPLE_LINES:])

    def score(separator: str | None) -> int:
        cells = [cell for row in split_rows(sample, separator) for cell in row.cells if cell]
        return sum(-1 if to_number(cell) is None else 1 for cell in cells)

    return max(["\t", ";", ",", "|", None], key=score)


def _named_axes(header: Row) -> list[int]:
    """The columns of x, y and perhaps z, if the row names them."""
    names = [re.split(r"[ _(\[]", cell.lower().lstrip("# "))[0] for cell in header.cells if cell != "#"]
    places = [[place for place, name in enumerate(names) if _AXES.get(name) == axis] for axis in range(3)]
    if not (places[0] and places[1]):
        return []
    if {"x", "y"} <= set(names):
        places = [[place for place, name in enumerate(names) if name == axis] for axis in "xyz"]
    if max(map(len, places)) > 1:
        raise ValueError(f"line {header.line} names an axis twice; keep one column each for x, y and z")
    return [found[0] for found in places if found]


def _select(row: Row, columns: Sequence[int]) -> Row:
    return Row(row.line, [row.cells[column] if column < len(row.cells) else "" for column in columns])


def _without_header(above: list[Row], rows: list[Row]) -> Floats:
    """The points, when their columns are known only by position."""
    if above and any(to_number(cell) is not None for cell in above[-1].cells[1:] if cell):
        rows = [above[-1], *rows]  # a mistyped first point, not a title
    elif len(rows) > 1 and rows[0].cells in (
        ["0", "1"],
        ["0", "1", "2"],
        ["", "0", "1"],
        ["", "0", "1", "2"],
    ):
        if rows[0].cells[0]:
            raise ValueError(
                f"line {rows[0].line} may be a point or pandas's header; use the header x,y or x,y,z"
            )
        return to_points([_select(row, range(1, len(rows[0].cells))) for row in rows[1:]])
    width = max(len(row.cells) for row in rows)
    first = [to_number(row.cells[0]) if row.cells[0] else None for row in rows]
    is_count = first[0] in (0, 1) and np.array_equal(first, np.arange(len(rows)) + (first[0] or 0))  # type: ignore[arg-type]
    if is_count and width == 3 and len(rows) > 4:
        raise ValueError(
            "its first column may be x or may number the points; add a header: x,y,z or point,x,y"
        )
    if not any(number is not None for number in first) or (is_count and width == 4):
        rows = [_select(row, range(1, width)) for row in rows]
    return to_points(rows)
