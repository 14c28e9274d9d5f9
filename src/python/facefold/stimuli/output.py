"""Stimuli as pictures, and as a folder that an experiment can use."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from .._checks import Image, PathLike
from ..io.images import write_image
from ..io.tables import write_table
from ..progress import track
from ..view import View
from .face import Face, space_of
from .operations import distances
from .presentation import Presentation, mean_luminance

TABLE, SHEET, ANIMATION = "stimuli.csv", "sheet.png", "animation.gif"
_COLUMNS = 7
# The sheet and the animation are previews, and show no more than this many.
_PREVIEWED = 120


def show(faces: Sequence[Face], presentation: Presentation | None = None) -> list[View]:
    """A picture of each face, with its landmarks and mask."""
    return list(_draw(faces, presentation))


def write(
    faces: Sequence[Face],
    folder: PathLike,
    presentation: Presentation | None = None,
    *,
    progress: bool = False,
) -> None:
    """Write faces into a folder, as `paths` lists the files.

    Each face gets a PNG, and its mesh or its landmarks. The set gets a contact sheet, an animation if there
    are several, and a table of each face's file and parameters that PsychoPy reads as conditions.
    """
    from ..io.sheets import contact_sheet, thumbnail, write_animation

    space, folder = space_of(faces), Path(folder)
    rows, box = [], None
    previews: list[Image] = []
    views = track(_draw(faces, presentation), "Drawing", progress, len(faces))
    for face, stem, view in zip(faces, _stems(faces), views, strict=True):
        folder.mkdir(parents=True, exist_ok=True)
        write_image(folder / f"{stem}.png", view.image)
        space.write_geometry(folder / stem, face, view)
        measures = {
            "distinctiveness": face.distinctiveness,
            "luminance": mean_luminance(view.image, view.mask),
        }
        rows.append({"image": Path(f"{stem}.png"), "stimulus": face.name, **face.parameters, **measures})
        if len(previews) < _PREVIEWED:
            box = box or _around(view)
            previews.append(thumbnail(view.image[box], 512))
    write_table(folder / TABLE, rows)

    labels = [_label(face) for face in faces]
    lines = [slice(start, start + _COLUMNS) for start in range(0, len(previews), _COLUMNS)]
    sheet = contact_sheet([previews[line] for line in lines], [labels[line] for line in lines])
    write_image(folder / SHEET, sheet)
    if len(previews) > 1:
        write_animation(folder / ANIMATION, previews + previews[-2:0:-1], fps=8)


def paths(faces: Sequence[Face], folder: PathLike) -> list[Path]:
    """The files that `write` makes."""
    suffixes = ".png", space_of(faces).geometry_suffix
    names = [stem + suffix for stem in _stems(faces) for suffix in suffixes]
    return [Path(folder, name) for name in [*names, TABLE, SHEET] + [ANIMATION] * (len(faces) > 1)]


def write_distances(
    faces: Sequence[Face], path: PathLike, metric: str = "angular", *, part: str = "both"
) -> None:
    """Write the matrix of `distances` as a table with a row and a column for each face."""
    names = [face.name for face in faces]
    if len({*names, ""}) <= len(names):
        raise ValueError("a table of distances needs a different name for each face")
    rows = zip(names, distances(faces, metric, part=part).tolist(), strict=True)
    write_table(path, [{"": name, **dict(zip(names, row, strict=True))} for name, row in rows])


def _draw(faces: Sequence[Face], presentation: Presentation | None) -> Iterator[View]:
    space, presentation = space_of(faces), presentation or Presentation()
    if not isinstance(presentation, Presentation):
        raise ValueError(f"presentation must be a Presentation, not {type(presentation).__name__}")
    if presentation.luminance == "match":
        plain = space.draw(faces, replace(presentation, luminance=None))
        common = float(np.mean([mean_luminance(view.image, view.mask) for view in plain]))
        presentation = replace(presentation, luminance=common)
    return space.draw(faces, presentation)


def _around(view: View) -> tuple[slice, ...]:
    """The part of the picture that previews show: this face, with room for larger ones."""
    places = np.nonzero(view.mask if view.mask.any() else ~view.mask)
    margins = [np.ptp(axis) // 5 for axis in places]
    return tuple(
        slice(max(np.min(a) - m, 0), np.max(a) + m + 1) for a, m in zip(places, margins, strict=True)
    )


def _stems(faces: Sequence[Face]) -> list[str]:
    """File names that are distinct and safe on any system, whatever the faces are called."""
    names = [re.sub(r"\W+", "-", face.name).strip("-")[:60] or "face" for face in faces]
    digits = max(len(str(len(faces))), 2)
    return [f"{name}_{number:0{digits}}" for number, name in enumerate(names, 1)]


def _label(face: Face) -> str:
    varied = [(key, face.parameters.get(key)) for key in ("fraction", "factor", "level", "pair")]
    settings = [f"{key} {value:g}" for key, value in varied if value is not None]
    return f"{', '.join([face.name, *settings])}\ndistinctiveness {face.distinctiveness:.2f}"
