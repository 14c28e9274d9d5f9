"""A real face's photograph: read with nothing missing inside its landmarks, and told from its copies."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from facefold._core.checks import Floats, Image, Mask
from facefold.appearance.frame import ReferenceFrame
from facefold.appearance.landmark_checks import require_on_image
from facefold.appearance.sources import Source
from facefold.geometry.alignment import size_of
from facefold.io.images import load_image
from facefold.io.pixels import as_picture, color_channels, from_working, to_working, white_level
from facefold.warping import PiecewiseAffine
from facefold.warping.filters import blur_on_zeros, downsample, inpaint, upsample
from facefold.warping.regions import Window

# Decoded photographs are kept until they have this many pixels in all.
HELD_PIXELS = 1 << 26
# The standard deviation of the blur that rounds an outline, as a share of the face's size.
_ROUNDING = 0.037
# A face fades in between these levels of its blurred mask. Both are over a half, so just inside its edge.
_CLEAR, _OPAQUE = 0.58, 0.7
# A mask is blurred, and photographs are compared, with about this many pixels a side.
_THUMBNAIL = 128
# More of a face than this is not made up.
_MOST_MISSING = 0.2
# Copies differ by less than this share of the face's radius, and of white. Two shots of one person, by more.
_SAME = 0.02


class Stamp(NamedTuple):
    """What tells a file from any other, and from itself once it is edited."""

    path: Path
    checksum: int

    @classmethod
    def of(cls, file: Path) -> Self:
        return cls(file.resolve(), zlib.crc32(file.read_bytes()))


@dataclass(frozen=True, eq=False)
class Photograph:
    """A real face. A file is read again when it is needed, so a folder of them takes little memory."""

    source: Stamp | Image
    shape: tuple[int, int]
    landmarks: Floats
    coefficients: Floats
    marks: Floats  # all its landmarks, with any on hair, ears and neck
    template: Path | None  # its .tem file, which has the curves through them

    def read(self) -> Image:
        if not isinstance(self.source, Stamp):
            return self.source
        image = load_image("image", path := self.source.path)
        if Stamp.of(path) != self.source:
            raise ValueError(
                f"{path} has changed since its face was made; make the face again, or from an array"
            )
        return image


def matte(mask: Mask) -> tuple[Floats, float]:
    """Opacity, to be clipped to [0, 1], that rounds and feathers a mask; and the spacing of its pixels."""
    step = max(max(mask.shape) / _THUMBNAIL, 1)
    cover = blur_on_zeros(downsample(mask, step), _ROUNDING * max(mask.shape) / step)
    return (cover - _CLEAR) / (_OPAQUE - _CLEAR), step


def completed(name: str, image: Image, landmarks: Floats) -> tuple[Image, Floats]:
    """The image, or a copy in which what it lacks of the face is inpainted; and the landmarks in that.

    It lacks what is transparent, what lies beyond its border and, if it is itself a stimulus, its faded edge.
    """
    require_on_image(name, landmarks, image)
    pixels, channels = np.atleast_3d(image), color_channels(image)
    window = Window.around(landmarks, image.shape)
    corners = pixels[window][[0, 0, -1, -1], [0, -1, 0, -1]]
    beyond = np.ceil([-landmarks.min(axis=0), landmarks.max(axis=0) + 1 - image.shape[1::-1]]).clip(0)
    has_holes = (pixels[window][..., channels:] < white_level(image.dtype)).any()
    if not (beyond.any() or has_holes or (corners == corners[0]).all()):
        return image, landmarks
    if (beyond > np.ptp(landmarks, axis=0) / 2).any():
        raise _too_little(name)

    borders = beyond.T[::-1].astype(int)
    alpha = pixels[..., -1] / white_level(image.dtype) if pixels.shape[2] > channels else 1
    known = np.pad(np.full(image.shape[:2], alpha, np.float32), borders)
    pixels, points = np.pad(pixels[..., :channels], [*borders, (0, 0)], "edge"), landmarks + beyond[0]
    window = Window.around(points, pixels.shape, margin=2)
    part, known = pixels[window], known[window]
    face = PiecewiseAffine(points - window.corner, window.shape).mask
    if known[face].mean() < 1 - _MOST_MISSING:
        raise _too_little(name)
    drawn = (part != part[0, 0]).any(axis=2)
    if drawn.any() and not drawn[~face].any():
        from scipy.ndimage import binary_fill_holes

        opacity, step = matte(binary_fill_holes(drawn))
        known = known * (upsample(opacity, step, window.shape) >= 1)
    pixels[window] = from_working(inpaint(to_working(part), known), image.dtype)
    return as_picture(pixels), points


def originals(images: Sequence[Source], shapes: Floats) -> list[int]:
    """The indices of the photographs that are no copy of an earlier one, at any size or quality."""
    from scipy.spatial.distance import cdist

    frame = ReferenceFrame.from_shapes(shapes, _THUMBNAIL)
    aligned = np.array([frame.aligned(points).ravel() for points in shapes])
    is_alike = cdist(aligned, aligned) < _SAME * size_of(frame.landmarks) * np.sqrt(len(frame.landmarks))

    @cache
    def texture(index: int) -> Floats:
        return frame.sample(load_image("image", images[index]), shapes[index], 3)

    def is_copy(index: int) -> bool:
        earlier = np.flatnonzero(is_alike[index, :index]).tolist()
        return any(np.mean(np.square(texture(index) - texture(other))) < _SAME**2 for other in earlier)

    return [index for index in range(len(shapes)) if not is_copy(index)]


def _too_little(name: str) -> ValueError:
    return ValueError(f"over {_MOST_MISSING:.0%} of the face of {name} is transparent or outside the picture")
