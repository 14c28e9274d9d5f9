"""A relief's triangles, drawn by the painter's algorithm. Points in the plane are complex numbers here."""

import numpy as np

from facefold._core.checks import Floats, Image, Indices, Mask
from facefold.geometry.surface import ranks
from facefold.warping import PiecewiseAffine
from facefold.warping.compositing import Layer, composite
from facefold.warping.filters import blur, extended, read_maps
from facefold.warping.regions import Window, has_alpha

from .cutout import Cutout
from .relief import Relief


class Sheet:
    """The part of a relief that a matte covers, with its photograph.

    With ``keeps_alpha``, what is transparent in the photograph is drawn transparent.
    """

    def __init__(self, image: Image, relief: Relief, matte: Floats, keeps_alpha: bool) -> None:
        places = relief.points[..., :2]
        is_used = blur(read_maps(matte, Cutout.locate(places)), 0.5).ravel() > 0
        corners = relief.triangles.T.compress(is_used.take(relief.triangles.T).any(axis=0), axis=1)
        is_used[corners] = True
        self._nodes = np.flatnonzero(is_used)
        self._corners: Indices = (np.cumsum(is_used) - 1).take(corners)
        places = places.reshape(-1, 2).take(self._nodes, axis=0).astype(np.float64)
        self._on_matte = Cutout.locate(places)
        self._image, self._sources = extended(image, relief.placement(places))
        self._alpha = self._image[..., -1].copy() if keeps_alpha and has_alpha(image) else None

    def take(self, values: Floats) -> Floats:
        """One of the relief's maps, at these nodes."""
        return values.take(self._nodes).astype(np.float32)

    def draw(
        self,
        canvas: Image,
        targets: Floats,
        depths: Floats,
        matte: Floats,
        opacity: Floats,
        flip: int,
        gains: Floats,
    ) -> Mask:
        """Paint it with its nodes at targets (n, 2), and return where it is opaque. -1 flips its winding."""
        points = targets[:, 0] + 1j * targets[:, 1]
        first, second, third = points.take(self._corners)
        faces_viewer = flip * ((second - first) * (third - first).conj()).imag > 0
        front = self._corners.compress(faces_viewer & (opacity > 0).take(self._corners).any(axis=0), axis=1)
        if not front.size:
            return np.zeros(canvas.shape[:2], bool)
        front = front.take(np.argsort(-depths.take(front).sum(axis=0)), axis=1)
        window = Window.around(targets.take(front[0], axis=0), canvas.shape, np.abs(third - second).max())
        mesh = PiecewiseAffine(targets - window.corner, window.shape, front.T)
        colors = Layer(self._image, mesh, self._sources, gains, interpolation="bicubic")
        # A gain above 1 keeps rounding from letting the canvas through.
        cover = Layer(matte, mesh, self._on_matte, opacity, 1.001)
        if self._alpha is None:
            mask = composite([colors], cover, canvas, window)
        else:
            alpha = canvas[..., -1].copy()
            composite([Layer(self._alpha, mesh, self._sources)], cover, alpha, window)
            mask = composite([colors], cover, canvas, window) & (alpha > 0)
            canvas[..., -1] = alpha

        # The matte softens the outline, but not the contours where the sheet folds away.
        contours = _shared_edges(front, self._corners.compress(~faces_viewer, axis=1), len(points))
        _antialias(np.atleast_3d(canvas), mask, *targets[contours])
        return mask


def _shared_edges(front: Indices, back: Indices, count: int) -> Indices:
    """The edges (2, e) between two sets of triangles (3, t) on ``count`` nodes."""
    is_behind = np.bincount(back.ravel(), minlength=count) > 0
    front = front.compress(is_behind.take(front).any(axis=0), axis=1)
    # Neighbours run along their common edge in opposite directions.
    shared = np.intersect1d(front * count + front[[1, 2, 0]], back[[1, 2, 0]] * count + back)
    return np.array(np.divmod(shared, count))


def _antialias(canvas: Image, mask: Mask, starts: Floats, ends: Floats) -> None:
    """Geometric post-process anti-aliasing (Persson 2011) of the edges between points (e, 2).

    The part of a pixel that an edge cuts off takes the colour of the neighbour on that side, and so the pixel
    stays in the mask only if that is in it.
    """
    steps = ends - starts
    major = np.eye(2, dtype=bool)[np.abs(steps).argmax(axis=1)]
    first, last = np.ceil(np.sort([starts[major], ends[major]], axis=0)).astype(int)
    edge = np.repeat(np.arange(len(steps)), last - first)
    along = first[edge] + ranks(last - first)
    crossings = starts[edge] + ((along - starts[major][edge]) / steps[major][edge])[:, None] * steps[edge]
    offsets = (crossings - (pixels := np.rint(crossings))) * ~major[edge]
    pairs = np.array([pixels, pixels + np.sign(offsets)], int).clip(0, np.subtract(mask.shape[::-1], 1))
    x, y = np.moveaxis(pairs, 2, 0)
    own, beside = canvas[y, x].astype(float)
    canvas[y[0], x[0]] = own + (0.5 - np.abs(offsets).sum(axis=1, keepdims=True)) * (beside - own)
    np.logical_and.at(mask, (y[0], x[0]), mask[y[1], x[1]])
