"""A table with a row for each specimen or frame, and columns such as x1, y1 or nose_x. OpenFace's is one."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Any, Self

import numpy as np

from facefold.io.tables import SEPARATORS, Row, refuse_long_rows, refuse_totals, split_rows, to_number

from .face import Face, select, to_points

_NUMBERED = re.compile(r"(?P<axis>[xyzXYZ])[_. ]?(?P<point>[0-9]{1,9})")
_NAMED = re.compile(r"(?P<point>.+)[_. ](?P<axis>[xyzXYZ])")
_LIKE_A_HEADER = re.compile(r"(?im)^.*?(\bx[_. ]?\d|[_. ]x\b).*")
_NAME_COLUMNS = ("id", "specimen", "subject", "name", "image", "file", "filename")


class Specimens(Sequence[Face]):
    """A long video has many rows of hundreds of cells, so each is parsed only when it is asked for."""

    def __init__(self, header: list[str], lines: list[tuple[int, str]], separator: str | None) -> None:
        self._header, self._separator = [name.lower() for name in header], separator
        self._columns = _coordinate_columns(header)
        self.lines = lines
        self.has_frames = self._header[0] == "frame"
        if self.has_frames and (odd := [n for n, line in lines if not line.lstrip(' "')[:1].isdecimal()]):
            raise ValueError(f"line {odd[0]} does not begin with a frame's number")
        refuse_totals([self._row(*line) for line in lines[-1:]])

    @classmethod
    def find(cls, text: str) -> Self | None:
        """The text's rows, if it has such a header."""
        for found in islice(_LIKE_A_HEADER.finditer(text, 0, 1 << 18), 20):
            for separator in *SEPARATORS, None:
                header = [cell for row in split_rows(found[0].lstrip("# "), separator) for cell in row.cells]
                if len(_coordinate_columns(header)) > 1:
                    above = text.count("\n", 0, found.start()) + 1
                    lines = enumerate(text.split("\n")[above:], above + 1)
                    kept = [(n, line) for n, line in lines if line.strip(' ,;\t|"') and line != found[0]]
                    return cls(header, kept, separator)
        return None

    def by_person(self) -> dict[str, list[tuple[int, str]]]:
        """The lines of each face that OpenFace followed. Other tables have one, numbered 0."""
        if not (self.has_frames and "face_id" in self._header):
            return {"0": self.lines}
        place, people = self._header.index("face_id"), dict[str, list[tuple[int, str]]]()
        for number, line in self.lines:
            cell = "".join(line.split(self._separator, place + 1)[place : place + 1])
            people.setdefault(cell.strip(' "'), []).append((number, line))
        return people

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, index: Any) -> Any:
        number, line = self.lines[index]
        row = self._row(number, line)
        if len(line.split(self._separator)) < len(self._header):
            raise ValueError(f"line {number} has fewer cells than the header; it may be cut off")
        refuse_long_rows([row], len(self._header))
        points = to_points([select(row, columns) for columns in self._columns])
        cells = dict(zip(self._header, row.cells, strict=False))
        if not cells.get("success", "1").lower().removesuffix("false").strip("0.,"):
            points[:] = np.nan
        first = row.cells[0] if to_number(row.cells[0]) is None else ""
        return Face(points, next((cells[name] for name in _NAME_COLUMNS if name in cells), first))

    def _row(self, number: int, line: str) -> Row:
        return Row(number, [cell for row in split_rows(line, self._separator) for cell in row.cells] or [""])


def _coordinate_columns(header: list[str]) -> list[list[int]]:
    """The columns of each point: numbered ones in order of number, or else named ones as they come."""
    if {"x", "y"} <= {name.lower() for name in header}:
        return []
    for pattern in _NUMBERED, _NAMED:
        found = [(place, match) for place, name in enumerate(header) if (match := pattern.fullmatch(name))]
        # OpenFace's lower case is pixels. Its upper case is 3D, and is used only if there is nothing else.
        if {"x", "X"} <= {match["axis"] for _, match in found} and pattern is _NUMBERED:
            found = [(place, match) for place, match in found if match["axis"].islower()]
            if any(match["axis"] == "z" for _, match in found):
                raise ValueError(
                    "the case of its header has changed; OpenFace's x_0 is in pixels, and X_0 in 3D"
                )
        points: dict[str, dict[str, int]] = {}
        for place, match in found:
            if points.setdefault(match["point"], {}).setdefault(match["axis"].lower(), place) != place:
                raise ValueError(f"it has two columns {match[0]}; in OpenFace's files their case differs")
        if sum(len(places) > 1 for places in points.values()) < 2:
            continue
        if pattern is _NAMED and "gaze_angle" in points:
            raise ValueError("OpenFace saved no landmarks in it; run it again with -2Dfp")
        axes = "xyz" if any("z" in places for places in points.values()) else "xy"
        if absent := [(name, axis) for name, places in points.items() for axis in axes if axis not in places]:
            raise ValueError("its point {} has no column for {}".format(*absent[0]))
        names = sorted(points, key=int) if pattern is _NUMBERED else list(points)
        return [[points[name][axis] for axis in axes] for name in names]
    return []
