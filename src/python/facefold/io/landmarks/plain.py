"""A table of two or three columns, a row for each point, with or without a header."""

import re
from pathlib import Path

from ..._checks import Floats
from ..cells import Row, split_rows, to_number
from ..reading import read_text
from .face import Face, format_points, to_points

_AXES = {"x": 0, "col": 0, "column": 0, "y": 1, "row": 1, "z": 2}


def read(path: Path) -> list[Face]:
    text = re.sub(r"(?m)^#(?! *x\b|N/A).*", "", read_text(path))
    rows = split_rows(text, _separator(text))
    start = next((i for i, row in enumerate(rows) if _is_point(row)), len(rows))
    if columns := next(filter(None, map(_named_axes, reversed(rows[:start]))), None):
        return [Face(to_points([_select(row, columns) for row in rows[start:]]))]
    return [Face(to_points(rows[start:]))]


def encode(points: Floats) -> str:
    return ",".join("xyz"[: points.shape[1]]) + "\n" + format_points(points, ",")


def _separator(text: str) -> str | None:
    """The separator that makes the last lines most numeric."""
    sample = "\n".join(text.rstrip(",; \t\n").rsplit("\n", 20)[-20:])

    def score(separator: str | None) -> int:
        cells = [cell for row in split_rows(sample, separator) for cell in row.cells if cell]
        return sum(-1 if to_number(cell) is None else 1 for cell in cells)

    return max(["\t", ";", ",", "|", None], key=score)


def _is_point(row: Row) -> bool:
    return sum(to_number(cell) is not None for cell in row.cells if cell) >= 2


def _named_axes(header: Row) -> list[int]:
    names = [re.split(r"[ _(\[]", cell.lower().lstrip("# "))[0] for cell in header.cells]
    found = {_AXES[name]: column for column, name in enumerate(names) if name in _AXES}
    return [found[axis] for axis in sorted(found)] if {0, 1} <= set(found) else []


def _select(row: Row, columns: list[int]) -> Row:
    return Row(row.line, [row.cells[column] if column < len(row.cells) else "" for column in columns])
