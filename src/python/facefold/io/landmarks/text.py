"""The landmark formats that are lines of text: .pts, .tem, .asf, .tlms and .tps."""

import re
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from facefold._core.checks import Floats
from facefold.io import images
from facefold.io.reading import declared_count, locate, read_text, sparing, warn
from facefold.io.tables import Row, require_number, split_rows

from .face import Face, format_points, to_points

_TEM_COMMENTS = '#/{}["'


def read_pts(path: Path) -> list[Face]:
    """iBUG's format, whose pixels count from 1. OpenFace 1 spells the count npoints."""
    header, opened, rest = read_text(path, errors="replace").partition("{")
    body, closed, _ = rest.partition("}")
    declared = re.search(r"n_?points\s*+:?\s*+(\S+)", header, re.IGNORECASE)
    if not (declared and opened):
        raise ValueError("an iBUG .pts file has n_points, then rows of x y in braces")
    if not closed:
        raise ValueError("it is cut off before its closing brace")
    rows = split_rows("\n" * header.count("\n") + body, None)
    points = to_points(rows, declared_count(declared[1], "points"))
    return [Face(points - 1 if points.shape[1] == 2 else points)]


def encode_pts(points: Floats) -> str:
    return f"version: 1\nn_points: {len(points)}\n{{\n{format_points(points + 1, ' ')}}}\n"


def read_tem(path: Path) -> list[Face]:
    """WebMorph's and Psychomorph's: a count, the points, then curves that are only for drawing."""
    rows = _words(path, _TEM_COMMENTS)
    count = declared_count(" ".join(rows[0].cells) if rows else "", "points")
    if len(rows) > count + 1 and len(rows[count + 1].cells) > 1:
        raise ValueError(f"it declares {count} points, but line {rows[count + 1].line} holds another")
    return [Face(to_points(rows[1 : count + 1], count))]


def encode_tem(points: Floats, curves: str = "") -> str:
    return "{}\n{}{}".format(len(points), format_points(points, "\t"), curves or "0\n")


def read_tem_curves(path: Path, count: int) -> str:
    """The lines that follow a template's points, of which it must have this many."""
    if (found := len(read_tem(path)[0].points)) != count:
        raise ValueError(f"its curves are for {found} points, not {count}")
    return "".join(" ".join(row.cells) + "\n" for row in _words(path, _TEM_COMMENTS)[count + 1 :])


def read_asf(path: Path) -> list[Face]:
    """IMM's, whose points are fractions of the size of the image beside the file."""
    rows = _words(path, "#")
    count = declared_count(" ".join(rows[0].cells) if rows else "", "points")
    point_rows = [row for row in rows[1:] if len(row.cells) >= 7 and row.cells[0].isdecimal()]
    fractions = to_points([Row(line, cells[2:4]) for line, cells in point_rows], count)
    name = PureWindowsPath(" ".join(rows[-1].cells)).name if len(rows) > count + 1 else path.name
    if not (image := _image_beside(path, [name, path.name])):
        raise ValueError(
            f"its points are fractions of its image's size, so {name}'s image must lie beside it"
        )
    return [Face(fractions * images.read_image_shape(image)[::-1], image.name)]


def read_tlms(path: Path) -> list[Face]:
    """scalismo-faces's rows of a name, 1 if visible, and a point. One that is not visible is missing."""
    rows = _words(path, "#")
    if odd := next((line for line, cells in rows if cells[1:2] not in (["0"], ["1"])), None):
        raise ValueError(f"line {odd} must have a name, 1 or 0 for whether it is visible, and a point")
    points = to_points([Row(line, cells[2:]) for line, cells in rows])
    points[[cells[1] == "0" for _, cells in rows]] = np.nan
    return [Face(points)]


class Entry(NamedTuple):
    """A line KEY=value, and the rows of numbers below it."""

    key: str
    value: str
    line: int
    rows: list[Row]


def read_tps(path: Path) -> list[Face]:
    """The format of geometric morphometrics: many specimens, each with landmarks and perhaps curves."""
    specimens: list[list[Entry]] = []
    for number, line in enumerate(read_text(path, errors="replace").split("\n"), 1):
        key, equals, value = (part.strip() for part in line.partition("="))
        if key.upper() in ("LM", "LM3"):
            specimens.append([])
        if not (specimens and key) or key.startswith("#"):
            continue
        if equals or key.upper() in ("LM", "LM3"):
            specimens[-1].append(Entry(key.upper(), value, number, []))
        else:
            specimens[-1][-1].rows.append(Row(number, line.split()))
    faces = [_specimen(entries) for entries in specimens]
    # tpsDig's y runs up the image, so it can be made to run down only where the image is there.
    heights = [_image_height(path, entries, is_alone=len(faces) == 1) for entries in specimens]
    if not (usual := next(filter(None, heights), None)):
        return faces
    if not all(heights):
        # Left as written, these would be mirror images of the rest.
        absent = heights.count(None)
        warn(path, f"{absent} specimens have no image here; theirs is taken as {usual} pixels high")
    for face, height in zip(faces, heights, strict=True):
        for points in face.points, *face.curves:
            points[:, 1] = (height or usual) - 1 - points[:, 1]
    return faces


def _image_height(path: Path, entries: list[Entry], is_alone: bool) -> int | None:
    names = [entry.value for entry in entries if entry.key == "IMAGE"] + [path.name] * is_alone
    if entries[0].key == "LM" and (image := _image_beside(path, names)):
        with sparing(path, "a specimen's image"):
            return images.read_image_shape(image)[0]
    return None


def _specimen(entries: list[Entry]) -> Face:
    named = {entry.key: entry for entry in entries}
    name = named["ID"].value if "ID" in named else ""
    if not name and "IMAGE" in named:
        name = PureWindowsPath(named["IMAGE"].value).name
    scale = require_number(named["SCALE"].value, named["SCALE"].line) if "SCALE" in named else None
    curves = tuple(_points(entry) for entry in entries if entry.key == "POINTS")
    return Face(_points(entries[0]), name, curves, scale)


def _points(entry: Entry) -> Floats:
    count = declared_count(entry.value, "points")
    if len(entry.rows) != count:
        raise ValueError(f"line {entry.line} declares {count} points, but {len(entry.rows)} follow")
    points = to_points(entry.rows)
    # This is how tpsDig marks a missing landmark.
    points[(points == -1).all(axis=1)] = np.nan
    return points


def _words(path: Path, comment_marks: str) -> list[Row]:
    rows = split_rows(read_text(path, errors="replace"), None)
    return [row for row in rows if row.cells[0][0] not in comment_marks]


def _image_beside(path: Path, names: list[str]) -> Path | None:
    """The image of one of these names. Copies of a set often have their images converted."""
    found = (locate(name, path.parent) or locate(PureWindowsPath(name).name, path.parent) for name in names)
    stems = [PureWindowsPath(name).stem for name in names]
    converted = (locate(stem + suffix, path.parent) for stem in stems for suffix in images.SUFFIXES)
    files = filter(None, chain(found, converted))
    return next((file for file in files if file.suffix.lower() in images.SUFFIXES), None)
