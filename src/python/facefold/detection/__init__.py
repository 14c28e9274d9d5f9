"""Landmarks found by MediaPipe's face mesh, the optional ``detect`` extra. Nothing is sent anywhere."""

import numpy as np
from numpy.typing import ArrayLike

from facefold._core.checks import Floats, Image, PathLike, as_count, require_finite
from facefold.io.pixels import from_working, require_white_at_one, to_working

from .scheme import MESH_COUNTS, Detection, to_ibug

__all__ = ["MESH_COUNTS", "Detection", "detect", "find_faces", "find_landmarks", "to_ibug"]


def find_landmarks(image: ArrayLike | PathLike, face: int | None = None) -> Floats:
    """The 478 points of MediaPipe's face mesh in a photograph, hidden ones included.

    The face may be any way up, and turned by up to about 45 degrees.

    Parameters
    ----------
    image : (height, width) or (height, width, channels) array or path
    face : int, optional
        Which face, counting from 0 at the left. It must be given when there are several, though those
        under half the size of the largest do not count.

    Returns
    -------
    (478, 2) array

    Raises
    ------
    ValueError
        If there is no face, only a doubtful one, or several of which none was chosen.
    ImportError
        Without the ``detect`` extra.
    """
    return find_in_group(image, face)[0]


def find_in_group(image: ArrayLike | PathLike, face: int | None) -> tuple[Floats, list[Floats]]:
    """What `find_landmarks` finds, and the points of every sure face that was met on the way."""
    found, everyone = find_face(image, face)
    if found.doubt:
        raise ValueError(f"no face was found that can be trusted: {found.doubt}; supply its landmarks")
    return found.points, [each.points for each in everyone if not each.doubt]


def find_faces(image: ArrayLike | PathLike) -> list[Floats]:
    """The points (478, 2) of every face that is not doubtful, from left to right; there may be none."""
    return [face.points for face in detect(image) if not face.doubt]


def detect(image: ArrayLike | PathLike) -> list[Detection]:
    """Every face in a photograph, doubtful ones too, from left to right."""
    from .search import search

    return search(as_rgb(image))


def find_face(image: ArrayLike | PathLike, face: int | None) -> tuple[Detection, list[Detection]]:
    """What `find_landmarks` finds, even if it is doubtful, and all that it was chosen from."""
    from .search import search, subjects

    pixels, choice = as_rgb(image), None if face is None else as_count("face", face, 0)
    if choice is None:
        everyone = search(pixels, bystanders=False)
        if len(found := subjects(everyone)) < 2:
            return choose(found or everyone, None), everyone
    # Faces are numbered with the bystanders, in a refusal too.
    everyone = search(pixels)
    return choose(everyone, choice), everyone


def choose(faces: list[Detection], number: int | None) -> Detection:
    """The only sure face, or the one with this number among them; if none is sure, the likeliest."""
    if not faces:
        raise ValueError(
            "no face was found in the image; supply its landmarks, "
            "or use a photograph within 45 degrees of frontal"
        )
    sure = [face for face in faces if not face.doubt]
    if not sure:
        return max(faces, key=lambda face: face.confidence)
    if len(sure) > 1 if number is None else number >= len(sure):
        centres = enumerate(face.points.mean(axis=0) for face in sure)
        listed = ", ".join(f"{place} at ({x:.0f}, {y:.0f})" for place, (x, y) in centres)
        problem = f"the image has {len(sure)} faces" if number is None else f"the image has no face {number}"
        raise ValueError(f"{problem}; choose with face=, from: {listed}")
    return sure[number or 0]


def as_rgb(image: ArrayLike | PathLike) -> Image:
    """Any image as the networks take it: uint8, with three channels."""
    from facefold.io.images import load_image

    pixels = load_image("image", image)
    require_finite("image", pixels)
    require_white_at_one("image", pixels)
    if pixels.dtype == np.uint8 and pixels.shape[2:] == (3,):
        return pixels
    colors = to_working(pixels, 3)
    if pixels.dtype == np.uint16:  # Laboratory cameras keep their 10 or 12 bits at the low end.
        colors *= 2 ** (16 - max(round(colors.max() * 65535).bit_length(), 8))
    return from_working(colors, np.uint8)
