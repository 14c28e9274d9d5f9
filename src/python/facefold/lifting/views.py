"""Drawing a lifted face at a new yaw."""

import numpy as np

from .._checks import Floats, Image, Mask
from ..alignment import Similarity
from ..datasets.fields import ramp
from ..pixels import from_working, white_level
from ..rendering import render
from ..view import View
from .chart import FADE, chart_of
from .head import Head
from .skin import Skin


def draw_view(head: Head, skin: Skin, yaw: float, backdrop: Image) -> View:
    """The face at a yaw, over a copy of the backdrop."""
    chart, pose = chart_of(head.model), head.turned(yaw)
    image, mask = backdrop.copy(), np.zeros(backdrop.shape[:2], bool)
    posed = pose(head.vertices[chart.used])
    rows, columns = window = _window(posed[chart.inside > -2 * FADE], mask.shape)
    canvas = np.atleast_3d(image)[window]

    shift = Similarity(1.0, np.eye(3), np.array([-columns.start, -rows.start, 0.0]))
    drawn = render(posed, chart.triangles, canvas.shape[:2], pose=shift, light=None, antialias=False)
    inside = drawn.interpolate(chart.inside.astype(np.float32))
    mask[window] = drawn.mask & (inside >= 0)
    painted = drawn.mask & (inside > -FADE)

    colors = skin.colors(drawn.interpolate(skin.per_vertex)[painted], pose, yaw)
    behind = canvas[0, 0] / np.float32(white_level(image.dtype))
    opacity = ramp(inside[painted], -FADE, 0)[:, None]
    canvas[painted] = from_working(behind + opacity * (colors - behind), image.dtype)
    _soften_edge(canvas, painted)
    return View(image, head.landmarks(pose)[:, :2], mask, yaw)


def _window(points: Floats, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The rows and columns of a picture that hold these points, with a little to spare; never none."""
    sides = np.array(shape[::-1])
    low = np.clip(points[:, :2].min(axis=0) - 2, 0, sides - 1).astype(int)
    high = np.clip(points[:, :2].max(axis=0) + 4, low + 1, sides).astype(int)
    return slice(low[1], high[1]), slice(low[0], high[0])


def _soften_edge(canvas: Image, painted: Mask) -> None:
    """Average each pixel just outside the painted ones with its neighbours, so that no steps show."""
    touching = painted[:-2, 1:-1] | painted[2:, 1:-1] | painted[1:-1, :-2] | painted[1:-1, 2:]
    rows, columns = np.nonzero(touching & ~painted[1:-1, 1:-1])
    down, across = np.indices((3, 3)).reshape(2, 9, 1)
    canvas[rows + 1, columns + 1] = canvas[rows + down, columns + across].mean(axis=0)
