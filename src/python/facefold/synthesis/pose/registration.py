"""Laying the atlas on each view by its pictures: RBF registration, from the front outwards.

The view beside it is turned to its yaw, and that picture is deformed by Gaussian radial basis functions until
the same people's features, brows, stubble and moles agree. This places a view that has landmarks of its own.
It also corrects one that has the frontal view's, since a detector's points slide as a head turns.
"""

from collections.abc import Sequence

import numpy as np

from facefold._core.checks import Floats, Mask
from facefold.warping import PiecewiseAffine
from facefold.warping.filters import read_maps
from facefold.warping.regions import pixel_grid

from .atlas import Atlas
from .lucas_kanade import LucasKanade, compared_points, normalised_details
from .view_model import FEWEST_FOR_DETAIL, ViewModel, common_people, grey, log_levels

# In `ViewModel.unit`s: the size of the details compared, from first round to last.
_DETAIL_SIZES = (3.0, 2.0, 1.2, 0.8)
# Views nearer than this many degrees to the last are not corrected: the errors would add up.
_APART = 20.0
# Faces of fewer pixels than this have too little detail to be compared.
_LEAST_SIZE = 24
# The scales at which a view with landmarks of its own is sought.
_SCALES = np.geomspace(0.6, 1.7, 19)
# There are this many basis functions along the face, and this penalty a pixel on their mean square.
_KNOTS, _STIFFNESS = 9, 0.02
# The affine part is scaled up so much that the penalty hardly resists it.
_AFFINE_GAIN = 8
# What the mean face counts for, beside all the people's own details.
_MEAN_WEIGHT = 0.5
# A lone view is taken for a cylinder a little wider than the face, which falls back at the top and bottom:
# the square of its radius, and that fall, in half widths.
_DOME_SQUARE, _DOME_FALL = 1.05, 0.2


def register(views: Sequence[ViewModel], size: int) -> Atlas:
    """The atlas of views whose faces are ``size`` pixels long."""
    atlas = Atlas(views)
    _, *outwards = sorted(range(len(views)), key=lambda index: abs(index - atlas.front))
    for index in outwards:
        view, inner = views[index], views[atlas.inner(index)]
        is_apart = abs(view.yaw - inner.yaw) >= _APART
        if not atlas.shares_landmarks[index]:
            if size < _LEAST_SIZE:
                raise ValueError(
                    f"the view at yaw {view.yaw:g} has a landmark scheme of its own, "
                    f"so size must be at least {_LEAST_SIZE}, not {size}"
                )
            pair = _ViewPair(atlas, index)
            nodes = pair.searched(_extrapolated(atlas, index))
            atlas.register(index, nodes + pair.displacements(nodes, _DETAIL_SIZES))
        elif is_apart and len(common_people(inner, view)) >= FEWEST_FOR_DETAIL and size >= _LEAST_SIZE:
            # The landmarks place the nodes roughly, and those on the outline stay there.
            chart = atlas.chart(index)
            moves = _ViewPair(atlas, index).displacements(chart.nodes, _DETAIL_SIZES[1:])
            atlas.register(index, chart.nodes + moves * chart.inset[:, None])
    return atlas


class _ViewPair:
    """The mean face and the same people, in a view and in the next towards the front."""

    def __init__(self, atlas: Atlas, index: int) -> None:
        self._view, inner = atlas.views[index], atlas.views[atlas.inner(index)]
        self._inner_nodes = atlas.chart(atlas.inner(index)).nodes
        self._triangles, people = atlas.triangles(self._view.yaw), common_people(inner, self._view)
        self._source, self._target = (
            log_levels(np.dstack([view.frame.spread(grey(view.texture.mean)), view.faces(people)]))
            for view in (inner, self._view)
        )

    def searched(self, nodes: Floats) -> Floats:
        """The nodes after the scale and shift that give coarse details the highest cross-correlation."""
        from scipy import fft

        nodes, step = nodes - nodes.min(axis=0), max(round(_DETAIL_SIZES[0] * self._view.unit), 1)
        width, height = nodes.max(axis=0).astype(int) + 2
        turned, mask = self._turned(nodes, (height, width))
        moving = self._details(turned, _DETAIL_SIZES[0], mask)
        fixed = self._details(self._target, _DETAIL_SIZES[0], self._view.inside(1))[::step, ::step]
        size = [fft.next_fast_len(3 * side, True) for side in fixed.shape[:2]]
        spectrum = fft.rfft2(fixed, size, axes=(0, 1))
        agreements = []
        for scale in _SCALES:
            scaled = read_maps(moving, pixel_grid(mask.shape, step / scale))
            product = (spectrum * fft.rfft2(scaled, size, axes=(0, 1)).conj()).sum(axis=2)
            agreements.append(fft.irfft2(product, size) / (np.linalg.norm(scaled) + 1e-12))
        if np.max(agreements) < 1e-6:
            return np.asarray(nodes)
        best, *peak = np.unravel_index(np.argmax(agreements), np.shape(agreements))
        # The correlation wraps round, so its far end holds the negative shifts.
        shift = np.where(np.less(peak, fixed.shape[:2]), peak, np.subtract(peak, size))[::-1] * step
        return np.asarray(nodes * _SCALES[best] + shift)

    def displacements(self, nodes: Floats, sizes: Sequence[float]) -> Floats:
        """The smooth moves (n, 2) of nodes that are roughly in place, which best align the pictures."""
        turned, mask = self._turned(nodes, self._view.frame.shape)
        mask = mask & self._view.inside(1)
        points = compared_points(mask)
        if not len(points):
            return np.zeros(nodes.shape)
        basis, at_nodes = np.split(_radial_basis(np.vstack([points, nodes])), [len(points)])
        count = basis.shape[1]
        precision = _STIFFNESS * len(points) / count * np.eye(count)
        coefficients: Floats = np.zeros((count, 2))
        for size in sizes:
            weights = np.full(len(points), (size * self._view.unit) ** 2)
            align = LucasKanade(self._details(turned, size, mask), points, weights, basis, precision)
            coefficients = align(self._details(self._target, size, mask), coefficients)
        return np.asarray(at_nodes @ coefficients)

    def _turned(self, nodes: Floats, shape: tuple[int, int]) -> tuple[Floats, Mask]:
        """The inner view's pictures with the nodes moved to these places, and their mask."""
        mesh = PiecewiseAffine(nodes, shape, self._triangles)
        return read_maps(self._source, mesh.interpolate(self._inner_nodes)), mesh.mask

    def _details(self, levels: Floats, size: float, mask: Mask) -> Floats:
        """The mean face's details and then each person's own, with about unit length at each pixel."""
        details = normalised_details(levels, self._view, size, mask)
        mean, people = details[..., :1], details[..., 1:]
        mean *= _MEAN_WEIGHT
        if people.size:
            people -= grey(people)[..., None]
            people /= np.sqrt(people.shape[2])
        return details


def _radial_basis(points: Floats) -> Floats:
    """An affine part and a grid of Gaussians over points (n, 2), as (n, coefficients)."""
    places = (points - points.min(axis=0)) / np.ptp(points, axis=0).max()
    knots = pixel_grid(places.max(axis=0)[::-1] * (_KNOTS - 1) + 1).reshape(-1, 2)
    gaussians = np.exp(-np.square(places[:, None] * (_KNOTS - 1) - knots).sum(axis=2))
    return np.hstack([_AFFINE_GAIN * np.column_stack([np.ones(len(points)), places - 0.5]), gaussians])


def _extrapolated(atlas: Atlas, index: int) -> Floats:
    """The nodes at a view's yaw, with depth from the views placed so far or, if there is one, of a dome."""
    placed = [i for i in range(len(atlas.yaws)) if i in atlas.registered or atlas.shares_landmarks[i]]
    inner, turn = atlas.inner(index), np.radians(atlas.yaws[index])
    x, y = atlas.chart(inner).head_nodes.T
    if len(placed) > 1:
        angles = np.radians(atlas.yaws[placed])
        across = np.array([atlas.chart(i).head_nodes[:, 0] for i in placed])
        x, depth = np.linalg.lstsq(np.column_stack([np.cos(angles), np.sin(angles)]), across)[0]
    else:
        half_width = np.abs(x).max()
        dome = np.sqrt(_DOME_SQUARE - (x / half_width) ** 2) - _DOME_FALL * (y / np.abs(y).max()) ** 2
        # The dome faces the camera in that view, which need not be frontal.
        depth, turn = half_width * dome, turn - np.radians(atlas.yaws[inner])
    return np.column_stack([x * np.cos(turn) + depth * np.sin(turn), y])
