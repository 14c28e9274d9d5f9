"""What the fitter sees: the edges of a photograph, warped from an estimate onto the mean shape."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from facefold import _core
from facefold._core.checks import Floats, Image, as_count, require_finite

from .prior import ShapePrior

# Grey crops around one face: a level for each stage.
Pyramid: TypeAlias = _core.appearance.Pyramid

_CELL = _core.appearance.CELL_PIXELS
# Squares of the warp's grid across the face, and their least side in pixels.
_GRID_SQUARES = 20
_LEAST_SQUARE = 4
# The pyramid reaches this far beyond the start, as a share of the face's size.
_MARGIN = 0.3


class Features:
    """A view of the face, ``size`` pixels across, as cells of gradient orientation.

    Each anchor has a window of ``window`` by ``window`` cells. The shape bends a regular grid, so the
    warp has no thin triangles and shows what lies around the outline too.
    """

    def __init__(self, prior: ShapePrior, level: int, size: int, window: int) -> None:
        self.size, self.window = as_count("size", size, 8, 512), as_count("window", window, 1, 16)
        scale = size / prior.size
        origin = prior.mean.min(axis=0) * scale - window * _CELL / 2 - 1
        counts = np.ceil(np.ptp(prior.mean, axis=0) * scale / _CELL).astype(int) + window
        sides = counts * _CELL + 2
        self.shape = int(sides[1]), int(sides[0])
        self.landmarks = prior.mean * scale - origin

        def grid_axis(axis: int) -> _core.appearance.GridAxis:
            lines = int((sides[axis] - 1) / max(size / _GRID_SQUARES, _LEAST_SQUARE)) + 2
            places = (np.linspace(0, sides[axis] - 1, lines) + origin[axis]) / scale
            return _core.appearance.GridAxis(counts[axis], places, prior.nearness(places, axis))

        corners = np.rint((prior.anchor_points * scale - origin - 0.5) / _CELL - window / 2).astype(int)
        first_cells = (corners.clip(0, counts - window) @ (1, counts[0])).astype(np.int32)
        within = np.add.outer(np.arange(window) * counts[0], np.arange(window)).ravel()
        self.windows: NDArray[np.intp] = np.add.outer(first_cells, within)  # (anchors, window ** 2)
        self.core = _core.appearance.Features(
            prior.core, level, grid_axis(1), grid_axis(0), window, first_cells
        )


def make_pyramid(image: Image, landmarks: Floats, side: float, sizes: Sequence[int]) -> Pyramid:
    """Grey crops around a face that is ``side`` pixels across, one for views of each size."""
    pyramid = Pyramid(np.atleast_3d(image), landmarks, _MARGIN * side, [side / size for size in sizes])
    if image.dtype.kind == "f":
        require_finite("the face in image", pyramid.pixels(sizes.index(max(sizes))))
    return pyramid
