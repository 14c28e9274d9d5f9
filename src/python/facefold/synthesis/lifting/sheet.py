"""A relief's triangles, drawn by the painter's algorithm. Points in the plane are complex numbers here."""

import numpy as np

from facefold._core.checks import Floats, Image, Indices, Mask
from facefold.warping import PiecewiseAffine
from facefold.warping.compositing import Layer, composite
from facefold.warping.filters import blur, extended, read_maps
from facefold.warping.regions import Window, has_alpha

from .cutout import Cutout
from .relief import Relief

# The colour inside a contour is read this many pixels from it.
_CLEAR = 0.8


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
        is_seen, back = np.zeros(len(points), bool), self._corners.compress(~faces_viewer, axis=1)
        is_seen[front] = True
        edges = np.stack([back, back[[1, 2, 0]]]).reshape(2, -1)
        _antialias(np.atleast_3d(canvas), mask, *points.take(edges[::flip, is_seen.take(edges).all(axis=0)]))
        return mask


def _antialias(canvas: Image, mask: Mask, starts: Floats, ends: Floats) -> None:
    """Smooth the steps along edges that run clockwise round a shape, by fading it out over one more pixel."""
    counts = np.ceil(np.abs(ends - starts)).astype(int)
    if not counts.any():
        return
    tangents = np.repeat(np.exp(1j * np.angle(ends - starts)), counts)
    along = np.arange(len(tangents)) - np.repeat(counts.cumsum() - counts, counts)
    points, outwards = np.repeat(starts, counts) + along * tangents, -1j * tangents
    pixels = np.round(points + np.array([[-_CLEAR], [0.5]]) * outwards)
    x, y, beyond = pixels.real.astype(int), pixels.imag.astype(int), ((pixels[1] - points) / outwards).real
    kept = ((x >= 0) & (y >= 0) & (x < mask.shape[1]) & (y < mask.shape[0])).all(axis=0)
    kept[kept] = mask[y[0, kept], x[0, kept]] & (beyond[kept] > 0) & (beyond[kept] < 1)
    inner, outer = canvas[y[:, kept], x[:, kept]].astype(float)
    canvas[y[1, kept], x[1, kept]] = inner + beyond[kept, None] * (outer - inner)
