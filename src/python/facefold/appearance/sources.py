"""Photographs and their landmarks, from arrays or from files, with errors that say which one is at fault."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from facefold._core.checks import Floats, Image, PathLike
from facefold.detection import MESH_COUNTS, find_landmarks, ibug, to_ibug
from facefold.geometry.outliers import require_no_outliers
from facefold.io.images import load_image

from .landmark_checks import as_landmarks, require_one_scheme

Source: TypeAlias = ArrayLike | PathLike


class LandmarkFile(NamedTuple):
    """A file, and the points in it."""

    path: Path
    points: Floats


def load_landmarks(name: str, source: Source, like: Floats | None = None) -> Floats:
    """Checked landmarks from an array or a file."""
    if isinstance(source, str | os.PathLike):
        from facefold.io.landmarks import read_landmarks

        return as_landmarks(str(source), read_landmarks(source), like)
    return as_landmarks(name, source, like)


def each_photograph(name: str, images: Any, **columns: Any) -> list[tuple[Any, ...]]:
    """One image or several, each followed by its entry in every column. A column of None is None for all."""
    if not _is_several(images):
        return [(images, *columns.values())]
    if not (count := len(images)):
        raise ValueError(f"{name} is an empty list; at least one photograph is needed")
    lists = {label: [None] * count if column is None else column for label, column in columns.items()}
    for label, column in lists.items():
        if not (isinstance(column, list | tuple) or np.ndim(column)) or len(column) != count:
            raise ValueError(
                f"{name} has {count} photographs, so {label} must be None or a list of as many, "
                "with an entry for each"
            )
    return list(zip(images, *lists.values(), strict=True))


def _is_several(images: Any) -> bool:
    if not isinstance(images, list | tuple):
        return getattr(images, "ndim", 0) == 4
    # A list of lists is the rows of one picture.
    return (
        not images
        or isinstance(images[0], str | os.PathLike)
        or (not isinstance(images[0], list | tuple) and np.ndim(images[0]) >= 2)
    )


def read_landmarks_beside(
    photograph: PathLike, suits: Callable[[Floats], bool], index: int | None = None
) -> LandmarkFile | None:
    """Of the landmark files with a photograph's name, the first that suits, or failing that the first.

    ``index`` chooses among a file's faces. A file of one is then passed over, since it may be anyone's.
    """
    from facefold.io.folders import ALSO_TEXT, landmarks_beside
    from facefold.io.landmarks import read_faces, read_landmarks

    first = None
    for path in landmarks_beside(photograph):
        try:
            if index is not None and len(read_faces(path)) == 1:
                continue
            found = LandmarkFile(path, read_landmarks(path, index))
        except ValueError:
            if path.suffix.lower() in ALSO_TEXT:
                continue
            raise
        if suits(found.points):
            return found
        first = first or found
    return first


def detected_landmarks(name: str, image: Source, count: int = MESH_COUNTS[0]) -> Floats:
    """The detector's points for a photograph that came with none, in the scheme that has this many."""
    if count not in (*MESH_COUNTS, ibug.COUNT):
        raise ValueError(f"{name} has no landmark file, and the detector cannot find these {count} points")
    pixels = load_image(name, image)
    try:
        points = find_landmarks(pixels)
    except ValueError as error:
        # No caller has a way to choose among faces.
        reason = str(error).replace("with face=", "with facefold landmarks --face")
        raise ValueError(f"{name} has no landmark file: {reason}") from None
    return to_ibug(points) if count == ibug.COUNT else points[:count]


def landmarks_or_detected(pairs: Sequence[tuple[Path, Path | None]], progress: bool) -> list[Source]:
    """Each photograph's landmark file or, if it has none, the detector's points in the others' scheme."""
    from facefold.batch import in_order

    scheme = [len(load_landmarks("landmarks", file)) for file in [file for _, file in pairs if file][:1]]
    bare = [image for image, file in pairs if not file]
    found = in_order(
        lambda image: detected_landmarks(str(image), image, *scheme), bare, "Finding landmarks", progress
    )
    detected = dict(zip(bare, found, strict=True))
    return [file or detected[image] for image, file in pairs]


def read_shapes(landmarks: Iterable[Source], images: Iterable[Source] = (), check: bool = False) -> Floats:
    """Every photograph's landmarks (m, k, 2), in one scheme. An array takes its image's name."""
    files = images if isinstance(images, list | tuple) else ()
    names, shapes = [], []
    for index, (name, source) in enumerate(_named("landmarks", landmarks)):
        names.append(name_of(source, name_of(files[index], name) if index < len(files) else name))
        shapes.append(load_landmarks(names[-1], source).copy())
    if len(shapes) < 2:
        raise ValueError(f"training needs at least 2 photographs, not {len(shapes)}")
    require_one_scheme(shapes, names)
    if check:
        require_no_outliers(shapes, names)
    return np.array(shapes)


def read_images(images: Iterable[Source], count: int) -> Iterator[tuple[str, Image]]:
    """Each of ``count`` photographs in turn, after its name for messages."""

    def mismatch(found: int | str) -> ValueError:
        return ValueError(f"images has {found} photographs, but landmarks has {count}")

    found = 0
    for found, (name, source) in enumerate(_named("images", images), 1):
        if isinstance(images, Sized) and len(images) != count:
            raise mismatch(len(images))
        if found > count:
            raise mismatch(f"more than {count}")
        yield name, load_image(name, source)
    if found < count:
        raise mismatch(found)


def name_of(source: object, otherwise: str) -> str:
    """What a message calls a source: a file by its path, and an array by the argument that gave it."""
    return str(source) if isinstance(source, str | os.PathLike) else otherwise


def _named(name: str, sources: Iterable[Source]) -> Iterator[tuple[str, Source]]:
    if isinstance(sources, str | os.PathLike) or not isinstance(sources, Iterable):
        raise ValueError(f"{name} must be several arrays or files, not {sources!r}")
    for index, source in enumerate(sources):
        yield name_of(source, f"{name}[{index}]"), source
