"""Stimuli as pictures, and as a folder that an experiment can use."""

import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np

from facefold._core.checks import Image, PathLike
from facefold.batch import one_ahead
from facefold.io import model_base
from facefold.io.images import write_image
from facefold.io.progress import track
from facefold.io.sheets import contact_sheet, in_rows, thumbnail, write_animation
from facefold.io.tables import write_table
from facefold.rendering.view import View
from facefold.warping.regions import Window, mask_corners

from .face import Face, Space, space_of
from .operations import distances
from .presentation import Presentation, mean_luminance
from .sets import replacing_set

TABLE, SHEET, ANIMATION = "stimuli.csv", "sheet.png", "animation.gif"
# A sheet is one row if it has few faces. Otherwise its rows are of even length, so pairs stay together.
_LONE_ROW, _COLUMNS = 7, 6
# The sheet and the animation are previews, and show no more than this many.
_PREVIEWED = 120
_PREVIEW_SIDE = 512
# Room around a face for larger ones, as a share of its size.
_PREVIEW_ROOM = 0.2


def show(faces: Sequence[Face], presentation: Presentation | None = None) -> list[View]:
    """A picture of each face, with its landmarks and mask."""
    return list(space_of(faces).draw(faces, _settled(faces, presentation)))


def write(
    faces: Sequence[Face],
    folder: PathLike,
    presentation: Presentation | None = None,
    *,
    overwrite: bool = False,
    progress: bool = False,
) -> None:
    """Write faces into a folder as one set, whole or not at all.

    Each face gets a PNG, and its mesh or its landmarks. The set gets a contact sheet, an animation if there
    are several, a table of each face's file and parameters that PsychoPy reads as conditions, and a record.
    A different set in the folder is replaced only with ``overwrite``, and other files never are.
    """
    space, presentation = space_of(faces), _settled(faces, presentation)
    origin, rows, window = provenance(space), [], None
    record = origin | {"presentation": asdict(presentation)}
    previews: list[Image] = []
    with replacing_set(Path(folder), file_names(faces, presentation), record, overwrite) as draft:
        views = track(one_ahead(space.draw(faces, presentation)), "Drawing", progress, len(faces))
        for face, stem, view in zip(faces, _stems(faces), views, strict=True):
            image, luminance = Path(f"{stem}.png"), mean_luminance(view.image, view.mask)
            write_image(draft / image, view.image)
            for suffix in space.geometry_suffixes(face, presentation):
                space.write_geometry(draft / f"{stem}{suffix}", face, view)
            measures = {"distinctiveness": face.distinctiveness, "luminance": luminance}
            rows.append({"image": image, "stimulus": face.name, **face.parameters, **measures, **origin})
            if len(previews) < _PREVIEWED:
                window = _preview_window(view, window)
                is_mask = presentation.region == "face"
                previews.append(thumbnail(view.image[window] if is_mask else view.image, _PREVIEW_SIDE))
        write_table(draft / TABLE, rows)
        _write_previews(previews, [_label(face) for face in faces[:_PREVIEWED]], draft)


def file_names(faces: Sequence[Face], presentation: Presentation) -> list[str]:
    """The files of the set that `write` makes, beside its record."""
    suffixes = [(".png", *face.space.geometry_suffixes(face, presentation)) for face in faces]
    names = [stem + suffix for stem, own in zip(_stems(faces), suffixes, strict=True) for suffix in own]
    return names + ([TABLE, SHEET, ANIMATION] if len(faces) > 1 else [TABLE, SHEET])


def provenance(space: Space) -> dict[str, Any]:
    """The model and the release that make a set."""
    return model_base.provenance(getattr(space, "model", space), np.concatenate(space.variances))


def write_distances(
    faces: Sequence[Face], path: PathLike, metric: str = "angular", *, part: str = "both"
) -> None:
    """Write the matrix of `distances` as a table with a row and a column for each face."""
    names = [face.name for face in faces]
    if not all(names):
        raise ValueError("a table of distances needs a name for each face")
    if len(set(names)) < len(names):
        raise ValueError(
            f"a table of distances needs a different name for each face, not {mode(names)!r} again"
        )
    rows = zip(names, distances(faces, metric, part=part).tolist(), strict=True)
    write_table(path, [{"": name, **dict(zip(names, row, strict=True))} for name, row in rows])


def _settled(faces: Sequence[Face], presentation: Presentation | None) -> Presentation:
    """The presentation, with the faces' mean luminance in the place of "match"."""
    presentation = presentation or Presentation()
    if not isinstance(presentation, Presentation):
        raise ValueError(f"presentation must be a Presentation, not {type(presentation).__name__}")
    if presentation.luminance == "match":
        plain = space_of(faces).draw(faces, replace(presentation, luminance=None))
        common = float(np.mean([mean_luminance(view.image, view.mask) for view in plain]))
        presentation = replace(presentation, luminance=common)
    return presentation


def _preview_window(view: View, last: Window | None) -> Window:
    """The part of a picture to preview: the last one's if it holds this face, so an animation keeps still."""
    if last and 0 < view.mask[last].sum() == view.mask.sum():
        return last
    corners = mask_corners(view.mask)
    return Window.around(corners, view.mask.shape, _PREVIEW_ROOM * np.ptp(corners, axis=0).max())


def _write_previews(pictures: list[Image], labels: list[str], folder: Path) -> None:
    columns = len(pictures) if len(pictures) <= _LONE_ROW else _COLUMNS
    write_image(folder / SHEET, contact_sheet(in_rows(pictures, columns), in_rows(labels, columns)))
    if len(pictures) > 1:
        write_animation(folder / ANIMATION, pictures + pictures[-2:0:-1], fps=8)


def _stems(faces: Sequence[Face]) -> list[str]:
    """File names that are distinct and safe on any system, whatever the faces are called."""
    names = [re.sub(r"\W+", "-", face.name).strip("-")[:60] or "face" for face in faces]
    digits = max(len(str(len(faces))), 2)
    return [f"{name}_{number:0{digits}}" for number, name in enumerate(names, 1)]


def _label(face: Face) -> str:
    """What tells a face from the others on the sheet: whose it is, its step, and its distinctiveness."""
    made = face.parameters
    title = face.name
    if "pair" in made:
        title = f"pair {made['pair']}{made.get('member', '')}"
    for step in ("fraction", "factor", "level", "percent"):
        if step in made:
            title = f"{made.get('face', face.name)}, {made.get('trait', step)} {made[step]:.3g}"
    return f"{title}\ndistinctiveness {face.distinctiveness:.2f}"
