"""Gaussian filters and pyramids, all on the core's one separable kernel.

A blur with weights is normalised convolution (Knutsson and Westin 1993). `inpaint` is the pull-push
interpolation of Gortler et al. (1996).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facefold import _core
from facefold._core.checks import Floats, Image, Mask
from facefold.io.pixels import from_working, white_level

from .piecewise import PiecewiseAffine
from .regions import mask_corners, pixel_grid
from .sampling import remap

# A reduced picture is this much finer than its samples will be, so that interpolation adds little blur.
_OVERSAMPLING = 1.5
# A close-up is this many times as wide as what it shows.
_CLOSE_UP = 1.2
# `extended` finds its fill at about this many pixels a side, and adds at most so many on each. Farther out
# the fill is smooth enough to be repeated.
_FILL_SIDE, _MOST_ADDED = 128, 512
# The core's Gaussian ends at this many standard deviations.
_REACH = 2.5


def blur(maps: Floats | Mask, sigma: float, weights: Floats | Mask | None = None) -> Floats:
    """Maps (height, width[, any channels]) under a Gaussian of this standard deviation, as float32.

    Only pixels of the maps are averaged, so their border does not darken. With ``weights`` (height, width),
    such as a mask, each pixel counts for its weight, and the result is 0 where none is near.

    Examples
    --------
    >>> blur(np.array([[3.0, 9.0, 3.0]]), 1, np.array([[True, False, True]])).round(3).tolist()
    [[3.0, 3.0, 3.0]]
    """
    if weights is None:
        return downsample(maps, 1, sigma)
    weights = np.asarray(weights, np.float32).reshape(maps.shape[:2] + (1,) * (maps.ndim - 2))
    return blur(maps * weights, sigma) / np.maximum(blur(weights, sigma), np.finfo(np.float32).tiny)


def blur_on_zeros(maps: Floats | Mask, sigma: float) -> Floats:
    """`blur` for maps that are zero beyond their border, as a mask is."""
    margin = math.ceil(_REACH * sigma) + 1
    padded = np.pad(np.asarray(maps, np.float32), [(margin, margin)] * 2 + [(0, 0)] * (maps.ndim - 2))
    return _resampled(padded, (margin, margin), 1, sigma, maps.shape[:2])


def band_pass(maps: Floats, sigma: float, mask: Mask) -> Floats:
    """The difference of Gaussians of ``sigma`` and three times that, inside a mask, and zero outside it."""
    return np.asarray((blur(maps, sigma, mask) - blur(maps, 3 * sigma, mask)) * mask[..., None])


def read_maps(maps: Floats | Mask, positions: Floats) -> Floats:
    """Maps (height, width[, any channels]) at positions (..., 2): bilinear, with the border repeated."""
    stack = np.ascontiguousarray(np.atleast_3d(maps), np.float32)
    places = np.ascontiguousarray(positions, np.float32).reshape(-1, 2)
    values = np.empty((len(places), stack.shape[2]), np.float32)
    _core.layers.read_stack(stack, places, values)
    return values.reshape(*positions.shape[:-1], *maps.shape[2:])


def downsample(maps: Floats | Mask, step: float, sigma: float | None = None) -> Floats:
    """A level of a Gaussian pyramid: pixel (i, j) is the blur of the maps at (step * i, step * j).

    By default ``sigma`` is just enough to prevent aliasing.
    """
    shape = [math.ceil((side - 1) / step) + 1 for side in maps.shape[:2]]
    sigma = _core.appearance.antialiasing(step) if sigma is None else sigma
    return _resampled(maps, (0, 0), step, sigma, shape)


def upsample(maps: Floats | Mask, step: float, shape: Sequence[int], top: int = 0) -> Floats:
    """The reverse of `downsample`, for (height, width) from row ``top``: bilinear, the border repeated.

    Examples
    --------
    >>> upsample(np.array([[0.0, 4.0]]), 2, (1, 4)).tolist()
    [[0.0, 2.0, 4.0, 4.0]]
    """
    return _resampled(maps, (0, top / step), 1 / step, 0, shape[:2])


def inpaint(maps: Floats, weights: Floats | Mask) -> Floats:
    """Maps (height, width, c), kept where weights (height, width) are 1 and filled in where they are 0.

    Examples
    --------
    >>> inpaint(np.array([[[2.0], [7.0], [7.0]]]), np.array([[1, 0, 0]])).round(3).ravel().tolist()
    [2.0, 2.0, 2.0]
    """
    known = np.asarray(weights, np.float32)[..., None]
    sums = np.concatenate([maps * known, known], axis=2, dtype=np.float32)
    if max(known.shape[:2]) <= 2:
        totals = sums.sum(axis=(0, 1))
        around = totals[:-1] / (totals[-1] or 1)
    else:
        coarse = downsample(sums, 2)
        cover = coarse[..., -1:]
        means = coarse[..., :-1] / np.maximum(cover, np.finfo(np.float32).tiny)
        # A coarse pixel stands for four, so a quarter of them is enough to know it.
        filled = inpaint(means, np.minimum(4 * cover[..., 0], 1))
        around = upsample(filled, 2, known.shape)
    return np.asarray(sums[..., :-1] + (1 - known) * around)


def extended(image: Image, points: Floats) -> tuple[Image, Floats]:
    """An image with its border inpainted out towards points (k, 2), and the points in that.

    Examples
    --------
    >>> extended(np.array([[7, 7]], np.uint8), np.array([[-2.0, 0]]))
    (array([[7, 7, 7, 7]], dtype=uint8), array([[0., 0.]]))
    """
    axes, (height, width) = points.T.copy(), image.shape[:2]
    beyond = (
        np.ceil([-axes.min(axis=1), axes.max(axis=1) + 1 - (width, height)]).clip(0, _MOST_ADDED).astype(int)
    )
    if not beyond.any():
        return image, points
    (left, top), size = beyond[0], beyond.sum(axis=0) + np.array([width, height])
    step = math.ceil(size.max() / _FILL_SIDE)
    places = pixel_grid(size[::-1] + step, step) - beyond[0]
    coarse = blur(np.atleast_3d(remap(image, places, border="edge")), 1) / white_level(image.dtype)
    # The first places beyond the border count as known, so that the fill starts from the border's colours.
    fill = inpaint(coarse, ((places >= -step) & (places < (width + step, height + step))).all(axis=2))
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (size + 1) - 1.0
    stretch = PiecewiseAffine(corners, size[::-1].tolist(), [[0, 1, 2], [0, 2, 3]])
    grown = stretch(from_working(fill, image.dtype), corners / step, border="edge")
    grown[top : top + height, left : left + width] = np.atleast_3d(image)
    return grown.reshape(*grown.shape[:2], *image.shape[2:]), points + beyond[0]


def _resampled(
    maps: Floats | Mask, origin: tuple[float, float], step: float, sigma: float, shape: Sequence[int]
) -> Floats:
    planes = np.ascontiguousarray(np.atleast_3d(maps), np.float32)
    out = np.empty((*shape, planes.shape[2]), np.float32)
    _core.appearance.resample(planes, _core.appearance.Reduction(*origin, step, sigma, 1), out)
    return out.reshape(*shape, *maps.shape[2:])


class Crop(NamedTuple):
    """Working pixels (height, width, channels), ``step`` apart from ``origin`` (x, y) in a photograph."""

    pixels: NDArray[np.float32]
    origin: Floats
    step: float

    def locate(self, points: Floats) -> Floats:
        """Where points of the photograph lie in these pixels."""
        return (points - self.origin) / self.step


def cropped(image: Image, points: Floats, step: float, shrink: float, channels: int) -> Crop:
    """As much of the box around ``points`` as the image has, with no detail finer than ``shrink`` pixels."""
    pixels, left, top, step = _core.appearance.crop(np.atleast_3d(image), points, step, shrink, channels)
    return Crop(pixels, np.array([left, top]), step)


def reduced(image: Image, points: Floats, shrink: float, channels: int) -> tuple[Floats, Floats]:
    """Working pixels around ``points``, fit to be sampled ``shrink`` pixels apart, and the points in them."""
    crop = cropped(image, points, shrink / _OVERSAMPLING, shrink, channels)
    return crop.pixels, crop.locate(points)


def close_ups(images: Sequence[Image], mask: Mask, least: int, most: int) -> list[Image]:
    """The square around a mask in each image, as RGB working pixels, from ``least`` to ``most`` a side."""
    corners = mask_corners(mask)
    extent, last = max(np.ptp(corners, axis=0).max(), 1), np.subtract(mask.shape[::-1], 1)
    # It keeps within the picture where it can, since the edge's pixels are smeared beyond.
    width = np.clip(last.min(), extent, _CLOSE_UP * extent)
    half = np.minimum(width, last) / 2
    middle = corners.mean(axis=0).clip(half, last - half)
    square, side = middle + np.array([[-width], [width]]) / 2, int(np.clip(width, least, most))
    grid = np.dstack(np.meshgrid(*np.linspace(square[0], square[1], side).T))
    crops = (cropped(image, square, width / side, width / side, 3) for image in images)
    return [remap(crop.pixels, crop.locate(grid), border="edge") for crop in crops]
