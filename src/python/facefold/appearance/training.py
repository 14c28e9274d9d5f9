"""Training photographs, read one at a time."""

from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from os import PathLike as OsPath
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._checks import Floats, Image, PathLike, as_image
from ..pixels import PIXEL_TYPES, with_channels
from .frame import MIN_SIZE, ReferenceFrame
from .landmark_checks import as_landmarks, require_one_scheme

Sources: TypeAlias = Iterable[ArrayLike | PathLike]

# The default size keeps all the colour textures within about this much memory.
_TEXTURE_BYTES = 1 << 29
# A face's mean level is under 1 in the working form, and over this if its floats run to 255.
_OVER_RANGE = 2.0


def load_image(name: str, source: ArrayLike | PathLike) -> Image:
    """An image from an array or a file."""
    if isinstance(source, str | OsPath):
        from ..io.images import read_image

        return as_image(str(source), read_image(source))
    return as_image(name, source)


def load_landmarks(name: str, source: ArrayLike | PathLike, like: Floats | None = None) -> Floats:
    """Checked landmarks from an array or a file."""
    if isinstance(source, str | OsPath):
        from ..io.landmarks import read_landmarks

        return as_landmarks(str(source), read_landmarks(source), like)
    return as_landmarks(name, source, like)


def read_shapes(landmarks: Sources) -> Floats:
    """Every photograph's landmarks (m, k, 2), in one scheme."""
    names, shapes = [], []
    for name, source in _named("landmarks", landmarks):
        names.append(name)
        shapes.append(load_landmarks(name, source).copy())
    if len(shapes) < 2:
        raise ValueError(f"training needs at least 2 photographs, not {len(shapes)}")
    require_one_scheme(shapes, names)
    return np.array(shapes)


def read_images(images: Sources, count: int) -> Iterator[tuple[str, Image]]:
    """Each of ``count`` photographs, and its name for messages."""

    def refuse(found: object) -> NoReturn:
        raise ValueError(f"images has {found} photographs, but landmarks has {count}")

    found = 0
    for found, (name, source) in enumerate(_named("images", images), 1):
        if isinstance(images, Sized) and len(images) != count:
            refuse(len(images))
        if found > count:
            refuse(f"more than {count}")
        yield name, load_image(name, source)
    if found < count:
        refuse(found)


def default_size(shapes: Floats, largest: int = 256) -> int:
    """The size of the faces in their photographs, within what memory allows."""
    affordable = np.sqrt(_TEXTURE_BYTES / (len(shapes) * 3 * np.float32().nbytes))
    typical = np.median(np.ptp(shapes, axis=1).max(axis=1))
    return max(round(min(typical, affordable, largest)), MIN_SIZE)


def require_same_range(level: float, others: str, their_level: float) -> None:
    """Refuse a face whose mean level shows that its pixels run over another range than the others'."""
    low, high = sorted((level, their_level))
    if high > _OVER_RANGE and high > 16 * low:
        raise ValueError(
            f"the face in image averages {level:.3g} times white, but {others} {their_level:.3g}; "
            "white is 1 in a float image, so divide floats that run to 255 by 255"
        )


class TextureStack:
    """Textures in one array. It is grey until a colour photograph comes."""

    def __init__(self, frame: ReferenceFrame, count: int) -> None:
        self.textures: NDArray[np.float32] = np.empty((count, frame.n_pixels, 1), np.float32)
        self.dtype = PIXEL_TYPES[0]
        self._frame = frame
        self._count = 0

    def add(self, image: Image, landmarks: Floats) -> None:
        """Sample one more photograph."""
        texture = self._frame.sample(image, landmarks)
        if self._count:
            require_same_range(float(texture.mean()), "the first", float(self.textures[0].mean()))
        if texture.shape[1] > self.textures.shape[2]:
            grey, self.textures = self.textures, np.empty((len(self.textures), *texture.shape), np.float32)
            self.textures[: self._count] = with_channels(grey[: self._count], 3)
        self.textures[self._count] = texture
        self.dtype = max(self.dtype, image.dtype.name, key=PIXEL_TYPES.index)
        self._count += 1


def _named(name: str, sources: Sources) -> Iterator[tuple[str, Any]]:
    if isinstance(sources, str | OsPath) or not isinstance(sources, Iterable):
        raise ValueError(f"{name} must be several arrays or files, not {sources!r}")
    for index, source in enumerate(sources):
        yield str(source) if isinstance(source, str | OsPath) else f"{name}[{index}]", source


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Put a photograph's name before any ValueError."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
