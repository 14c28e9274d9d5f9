"""Landmark files in and out. In the library, image points are (x, y) and count from 0."""

from numpy.typing import ArrayLike

from ..._checks import Floats, PathLike, as_floats
from ..atomic import replacing
from ..reading import known_suffix, naming, reading
from . import plain, pts, tem

_READERS = {".pts": pts.read, ".tem": tem.read, ".csv": plain.read, ".txt": plain.read}
_WRITERS = {".pts": pts.encode, ".tem": tem.encode, ".csv": plain.encode}
SUFFIXES = tuple(_READERS)


def read_landmarks(path: PathLike, index: int | str | None = None) -> Floats:
    """Read one face's landmarks."""
    with reading(path) as file:
        faces = _READERS[known_suffix(file, SUFFIXES, "a landmark file")](file)
        return as_floats("points", faces[0].points, ("points", (2, 3)), allow_nan=True)


def write_landmarks(path: PathLike, points: ArrayLike) -> None:
    """Write landmarks."""
    with naming(path) as target:
        encode = _WRITERS[known_suffix(target, _WRITERS, "a landmark file to write")]
        text = encode(as_floats("points", points, ("points", (2, 3)), allow_nan=True))
    with replacing(target) as file:
        file.write(text.encode())
