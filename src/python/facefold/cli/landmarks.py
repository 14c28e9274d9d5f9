"""Find the face in each photograph of a folder, and write its landmarks beside it.

A file that is already there is never replaced, so corrections are safe; delete
it to have it made again. Sheets in overlays/ show every face with its points.
Doubtful points are drawn in red, and written to overlays/ only: correct them
and move them beside their photograph. The status is 1 if any has no file,
or one that does not lie on its face or lacks the --points asked for.
"""

import argparse
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

import facefold as ff
from facefold import detection
from facefold._core.checks import Image, as_count
from facefold.appearance.landmark_checks import require_own_landmarks
from facefold.batch import in_order
from facefold.io.folders import find_photographs
from facefold.io.sheets import contact_sheet, in_rows, overlay, thumbnail

from . import describe, options

_COLUMNS, _PER_SHEET, _SIDE = 6, 30, 256
_SURE, _KEPT, _DOUBTFUL = (0, 230, 70), (0, 190, 255), (255, 30, 30)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: facefold landmarks photos --points 68"
    add = parser.add_argument
    add("folder", type=Path, help="of photographs, or one photograph")
    add("-o", "--out", type=Path, help="the folder to write (default: that of the photographs)")
    add("--points", type=int, choices=(478, 68), help="the detector's own (default), or iBUG's")
    add("--format", choices=("pts", "tem", "csv"), default="pts", help="of the files (default: pts)")
    add("--face", type=int, help="which of several faces, from 0 at the left")


def run(arguments: argparse.Namespace) -> int:
    given = arguments.folder
    folder = given.parent if given.is_file() else given
    pairs = find_photographs(folder, arguments.format)
    stems = Counter(photograph.stem.casefold() for photograph, _ in pairs)
    pairs = [pair for pair in pairs if given.is_dir() or pair[0].samefile(given)]
    if not pairs:
        raise ValueError(f"{given} holds no photographs")
    if given.is_dir():
        options.name_left_out(folder, [photograph for photograph, _ in pairs])
    if arguments.face is not None:
        as_count("--face", arguments.face, 0)
    out = arguments.out or folder
    sheets = out / "overlays"
    sheets.mkdir(parents=True, exist_ok=True)
    for stale in options.numbered_sheets(sheets, ".jpg") if given.is_dir() else ():
        stale.unlink()

    jobs = []
    for photograph, beside in pairs:
        name = photograph.stem if stems[photograph.stem.casefold()] == 1 else photograph.name
        file = beside if beside and out.samefile(folder) else out / f"{name}.{arguments.format}"
        jobs.append((photograph, file))
    marked = in_order(lambda job: _mark(*job, arguments), jobs, "photographs", True)

    outcomes: Counter[str] = Counter()
    pictures, labels = [], []
    for number, (picture, outcome, reason) in enumerate(marked, 1):
        photograph, file = jobs[number - 1]
        if reason:
            options.complain(photograph, reason)
        outcomes[outcome] += 1
        pictures.append(picture)
        labels.append(f"{photograph.name}\n{outcome.upper() if reason else outcome}")
        if len(pictures) == _PER_SHEET or number == len(pairs):
            sheet = contact_sheet(in_rows(pictures, _COLUMNS), in_rows(labels, _COLUMNS))
            title = f"sheet-{(number - 1) // _PER_SHEET + 1}" if given.is_dir() else file.stem
            ff.write_image(sheets / f"{title}.jpg", sheet)
            pictures, labels = [], []
    counts = ", ".join(f"{count} {outcome}" for outcome, count in sorted(outcomes.items()))
    print(f"Landmarks in {out}: {counts}. Check them in {sheets}")
    return int(outcomes["doubtful"] + outcomes["failed"] > 0)


def _mark(photograph: Path, file: Path, arguments: argparse.Namespace) -> tuple[Image, str, str | None]:
    """Write a photograph's file unless it exists. Returns its overlay, the outcome, and any fault."""
    image: Image = np.full((_SIDE, _SIDE), 128, np.uint8)
    try:
        image = ff.read_image(photograph)
        if file.exists():
            return _kept(image, file, arguments)
        face, _ = detection.find_face(image, arguments.face)
    except ValueError as error:
        return thumbnail(image, _SIDE), "failed", describe(error, arguments)
    points = detection.to_ibug(face.points) if arguments.points == 68 else face.points
    file = file.parent / "overlays" / file.name if face.doubt else file
    if not file.exists():
        ff.write_landmarks(file, points)
    picture = overlay(image, points, _DOUBTFUL if face.doubt else _SURE, _SIDE)
    return picture, "doubtful" if face.doubt else "found", face.doubt


def _kept(image: Image, file: Path, arguments: argparse.Namespace) -> tuple[Image, str, str | None]:
    points = ff.read_landmarks(file)
    picture = partial(overlay, image, points, side=_SIDE)
    try:
        require_own_landmarks(file.name, points, detection.as_rgb(image))
    except ValueError:
        fault = f"{file} does not lie on a face in it; correct that file, or delete it to have it made again"
        return picture(_DOUBTFUL), "doubtful", fault
    if len(points) != (arguments.points or len(points)):
        fault = f"{file} has {len(points)} points, not {arguments.points}; delete it to have it made again"
        return picture(_DOUBTFUL), "doubtful", fault
    return picture(_KEPT), "kept", None
