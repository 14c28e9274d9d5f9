"""A normal map in its working form: checked, in the camera's axes, cropped, and at a modest size."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from facefold._core.checks import Floats, Image, as_array, as_choice, as_image_shape, require_finite, sealed
from facefold.geometry.alignment import Similarity
from facefold.io.pixels import white_level
from facefold.warping.filters import downsample

# The signs that turn each convention's channels into the camera frame's x right, y down and z away.
AXES = {"opengl": (1, -1, -1), "directx": (1, 1, -1), "camera": (1, 1, 1)}
# More pixels than this across say nothing more to a mesh.
_WIDEST = 640
# At this many pixels across, a map's noise no longer hides whether it shows a surface.
_CHECKED_WIDTH = 64
_FEWEST_PIXELS = 100
# An encoded normal is unit to within this. Grey is far too short to be one, and black far too long.
_LENGTH_ERROR = 0.3
# A map is reduced as it is blurred, until the blur's deviation is about this many pixels.
_BLUR_PIXELS = 1.5
# True normals' x and y average near 0, and those encoded from 0 to 1 near 0.5. This tells them apart.
_ENCODED_MEAN = 0.3
# A height's mixed derivatives are equal. If they correlate less than this, one axis is reversed.
_OPPOSED = -0.4
# Slopes are not taken where a normal points less than this towards the viewer.
_STEEP = 0.5


class NormalImage(NamedTuple):
    """A map, and where it lies.

    Attributes
    ----------
    pixels : (height, width, 4) array
        The normals times the share of each pixel that they cover, and then that share.
    frame : Similarity
        From the camera frame to these pixels.
    """

    pixels: Floats
    frame: Similarity

    @classmethod
    def checked(cls, normals: ArrayLike, mask: ArrayLike | None, axes: str) -> Self:
        """From a user's map, in floats or encoded in integers."""
        channels = as_array("normals", normals, ("height", "width", (3, 4)))
        given, alpha = channels[..., :3], channels[..., 3:]
        as_image_shape(given.shape[:2], "normals")
        vectors = _decoded(given) * np.array(AXES[as_choice("axes", axes, AXES)], np.float32)
        lengths = np.sqrt(np.square(vectors) @ np.ones(3, np.float32))
        present = lengths > 0 if given.dtype.kind == "f" else np.abs(lengths - 1) < _LENGTH_ERROR
        if alpha.size:
            present &= alpha[..., 0] > white_level(alpha.dtype) / 2
        if mask is not None:
            present &= as_array("mask", mask, given.shape[:2]) > 0
        if np.count_nonzero(present) < _FEWEST_PIXELS:
            raise ValueError(
                f"normals has {np.count_nonzero(present)} pixels that hold a normal and lie in the mask; "
                f"at least {_FEWEST_PIXELS} are needed"
            )
        pixels = np.zeros((*present.shape, 4), np.float32)
        np.divide(vectors, lengths[..., None], out=pixels[..., :3], where=present[..., None])
        pixels[..., 3] = present

        rows, columns = np.flatnonzero(present.any(axis=1)), np.flatnonzero(present.any(axis=0))
        cropped = pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        corner = Similarity(1.0, np.eye(3), np.array([1 - columns[0], 1 - rows[0], 0.0]))
        image = NormalImage(np.pad(cropped, [(1, 1), (1, 1), (0, 0)]), corner)
        image = image.reduced(image.extent / _WIDEST)
        _require_surface(image.reduced(image.extent / _CHECKED_WIDTH).pixels, axes)
        return cls(sealed(image.pixels), image.frame)

    @property
    def extent(self) -> int:
        """The longer side, in its own pixels."""
        return int(max(self.pixels.shape[:2]))

    @property
    def area(self) -> float:
        """How many of its own pixels are covered."""
        return float(self.pixels[..., 3].sum())

    def reduced(self, step: float, sigma: float | None = None) -> "NormalImage":
        """With its pixels this far apart, after a blur: by default, just enough to prevent aliasing."""
        if step <= 1 and not sigma:
            return self
        shrink = Similarity(1 / step, np.eye(3), np.zeros(3))
        return NormalImage(downsample(self.pixels, step, sigma), shrink @ self.frame)

    def blurred(self, sigma: float) -> "NormalImage":
        """Smoothed by a Gaussian whose deviation is this many of its own pixels."""
        return self.reduced(max(sigma / _BLUR_PIXELS, 1), sigma)


def _decoded(given: Image) -> Floats:
    if given.dtype.name in ("uint8", "uint16"):
        return given * np.float32(2 / np.iinfo(given.dtype).max) - np.float32(1)
    if given.dtype.kind != "f":
        raise ValueError(f"normals must be floats, or encoded in uint8 or uint16, not {given.dtype}")
    require_finite("normals", given, allow_nan=True)
    return given.astype(np.float32)


def _require_surface(pixels: Floats, axes: str) -> None:
    """Refuse normals that no surface in view could have, naming the likely slip."""
    x, y, z, coverage = np.moveaxis(pixels, -1, 0)
    never_negative = min(x.min(), (y * AXES[axes][1]).min()) >= 0
    if never_negative and min(x.sum(), abs(y.sum())) > _ENCODED_MEAN * coverage.sum():
        raise ValueError("normals look encoded from 0 to 1 or 255; pass 2 * normals - 1 or uint8, and a mask")
    if z.sum() >= 0:
        raise ValueError(
            f"normals point away from the viewer if axes={axes!r}; check axes and the channels' order"
        )
    whole = (coverage > 0.999) & (z < -_STEEP)
    x, y = np.divide([x, y], z, out=np.zeros((2, *z.shape), z.dtype), where=whole)
    inside = whole[1:, 1:] & whole[:-1, 1:] & whole[1:, :-1] & whole[:-1, :-1]
    down = np.diff(x[:, 1:] + x[:, :-1], axis=0)[inside]
    across = np.diff(y[1:] + y[:-1], axis=1)[inside]
    opposed = down @ across < _OPPOSED * np.linalg.norm(down) * np.linalg.norm(across)
    if opposed and len(down) > _FEWEST_PIXELS:
        raise ValueError(
            f"normals fit no surface with axes={axes!r}, but would with x or y reversed; "
            '"opengl" has y up, and "directx" has y down'
        )
