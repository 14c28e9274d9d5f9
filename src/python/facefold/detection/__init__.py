"""Landmarks found by MediaPipe's face mesh, the optional ``detect`` extra. Nothing is sent anywhere."""

import numpy as np
from numpy.typing import ArrayLike

from facefold._core.checks import Floats, Image, PathLike, as_count, require_finite
from facefold.io.pixels import from_working, require_white_at_one, to_working

from .scheme import MESH_COUNTS, Detection, to_ibug

__all__ = ["MESH_COUNTS", "Detection", "detect", "find_faces", "find_landmarks", "to_ibug"]

# Of a clip's frames that show no face, one in this many is searched at every size and every way up.
_THOROUGH_EVERY = 25


def find_landmarks(image: ArrayLike | PathLike, face: int | None = None) -> Floats:
    """The 478 points of MediaPipe's face mesh in a photograph, hidden ones included.

    The face may be any way up, and turned by up to about 45 degrees.

    Parameters
    ----------
    image : (height, width) or (height, width, channels) array or path
    face : int, optional
        Which face, counting from 0 at the left. It must be given when there are several, though people
        far behind a portrait's subject do not count.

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
    from .search import search

    choice = None if face is None else as_count("face", face, 0)
    everyone = search(as_rgb(image), bystanders=choice is not None)
    return choose(everyone, choice), everyone


class Follower:
    """Call it on a clip's frames in turn, for one face's points, or None where that is lost or doubtful.

    ``face`` chooses among those of the first frame that has any.
    """

    def __init__(self, face: int | None = None) -> None:
        self._choice = None if face is None else as_count("face", face, 0)
        self._last: Floats | None = None
        self._last_frame: Image | None = None  # in which the face was followed, but nobody else was sought
        self._alone, self._searches = True, 0

    def __call__(self, image: ArrayLike | PathLike) -> Floats | None:
        from .search import follow, square_round

        pixels = as_rgb(image)
        if self._last is None:
            if sure := self._search(pixels, 1):
                self._last, self._alone = choose(sure, self._choice).points, len(sure) == 1
            return self._last
        centre, across = square = square_round(self._last, in_clip=True)
        face = follow(pixels, square, in_clip=True)
        if face is None or face.doubt:
            sure = self._search(pixels, across)
            gaps = [abs(square_round(face.points)[0] - centre) for face in sure]
            self._alone &= len(sure) < 2
            # In company, a face that is found elsewhere may be someone else's.
            if not sure or not (min(gaps) < abs(across) / 2 or self._was_alone()):
                return None
            face = sure[int(np.argmin(gaps))]
        self._last, self._searches = face.points, 0
        self._last_frame = pixels.copy() if self._alone else None
        return face.points

    def _was_alone(self) -> bool:
        if self._alone and self._last_frame is not None:
            self._alone = len(detect(self._last_frame)) < 2
        return self._alone

    def _search(self, pixels: Image, like: complex) -> list[Detection]:
        from .search import search

        faces = search(pixels, like if self._searches % _THOROUGH_EVERY else None)
        self._searches += 1
        return [face for face in faces if not face.doubt]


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
    return from_working(to_working(pixels, 3), np.uint8)
