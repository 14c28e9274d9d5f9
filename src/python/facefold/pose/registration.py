"""Laying the atlas on a view whose landmarks are not the frontal view's.

The view beside it is turned to its yaw, and that picture is bent until the two agree: in the mean face, in
the outline, and in each person's own brows, stubble and moles.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._checks import Floats, Indices, Mask
from ..warping import PiecewiseAffine, remap
from .atlas import Atlas
from .meshes import grid, remap_stack
from .view_model import ViewModel, common_people, grey, log_levels

# In pixels of a face 128 high: the size of the details compared, from first round to last.
_DETAIL_SIZES = (3.0, 2.0, 1.2, 0.8)
_STEPS = 5
_SCALES = np.geomspace(0.6, 1.7, 19)
_KNOTS = 9
_STIFFNESS = 0.02
_MEAN_WEIGHT = 0.5
_OUTLINE_WEIGHT = 0.3


@dataclass(frozen=True, eq=False)
class _Picture:
    """The logarithm of the grey levels (height, width, 1 + people) of the mean face and of each person."""

    levels: Floats
    mask: Mask

    @classmethod
    def of(cls, view: ViewModel, rows: Indices) -> Self:
        levels = np.dstack([view.frame.spread(grey(view.appearance.texture.mean)), view.faces()[..., rows]])
        return cls(log_levels(levels), view.outline > 1)

    def details(self, size: float) -> Floats:
        """Band-passed levels, with about unit length at each pixel, and zero outside the mask."""
        from scipy.ndimage import gaussian_filter

        mask = self.mask[..., None].astype(np.float32)

        def smooth(values: Floats, sigma: float) -> Floats:
            total, cover = (
                gaussian_filter(v, (sigma, sigma, 0), truncate=2.5) for v in (values * mask, mask)
            )
            return np.asarray(total / (cover + 1e-6))

        band = (smooth(self.levels, size) - smooth(self.levels, 3 * size)) * mask
        mean, people = band[..., :1], band[..., 1:]
        if people.size:
            people -= people.mean(axis=2, keepdims=True)
            energy = smooth(np.square(people).sum(axis=2, keepdims=True), 2 * size)
            people /= np.sqrt(energy + 0.1 * energy[self.mask].mean() + 1e-12)
        mean *= _MEAN_WEIGHT / (mean[self.mask].std() + 1e-6)
        return band

    def leading_edge(self, side: float) -> Floats:
        """For each row that has any face, the point (x, y) of it that is furthest to one side."""
        rows = np.flatnonzero(self.mask.any(axis=1))
        reach = np.where(self.mask[rows], side * np.arange(self.mask.shape[1]), -np.inf).max(axis=1)
        return np.column_stack([side * reach, rows])


def register(views: Sequence[ViewModel]) -> Atlas:
    """The atlas of some views. Those with landmarks of their own are placed from the front outwards."""
    atlas = Atlas(views, {})
    for index in sorted(range(len(views)), key=lambda index: abs(index - atlas.front)):
        if not atlas.shares_landmarks(index):
            inner = index - int(np.sign(index - atlas.front))
            inner_rows, rows = common_people(views[inner], views[index])
            source, target = _Picture.of(views[inner], inner_rows), _Picture.of(views[index], rows)
            atlas.registered[index] = _place(atlas, index, inner, source, target)
    return atlas


def _place(atlas: Atlas, index: int, inner: int, source: _Picture, target: _Picture) -> Floats:
    yaw = atlas.yaws[index]
    nodes = _guess(atlas, yaw, inner)
    nodes = nodes - nodes.min(axis=0) + 2
    width, height = nodes.max(axis=0).astype(int) + 3
    mesh = PiecewiseAffine(nodes, (height, width), atlas.triangles(yaw))
    turned = _Picture(remap_stack(source.levels, mesh.interpolate(atlas.chart(inner).nodes)), mesh.mask)

    unit, side = max(target.mask.shape) / 128, float(np.sign(index - inner))
    bend = _Bend(nodes, *_search(turned, target, unit))
    for size in _DETAIL_SIZES:
        _refine(bend, turned, target, size * unit, side)
    return bend(nodes)


def _guess(atlas: Atlas, yaw: float, inner: int) -> Floats:
    """The nodes at a new yaw, with depth from the views placed so far or, if there is one, of a dome."""
    placed = [i for i in range(len(atlas.yaws)) if i in atlas.registered or atlas.shares_landmarks(i)]
    if len(placed) > 1:
        angles = np.radians(atlas.yaws[placed])
        across = np.array([atlas.chart(i).head_nodes[:, 0] for i in placed])
        x, depth = np.linalg.lstsq(np.column_stack([np.cos(angles), np.sin(angles)]), across)[0]
    else:
        x, y = atlas.chart(inner).head_nodes.T
        half_width = np.abs(x).max()
        depth = half_width * (np.sqrt(1.05 - (x / half_width) ** 2) - 0.2 * (y / np.abs(y).max()) ** 2)
    angle = np.radians(yaw)
    return np.column_stack([x * np.cos(angle) + depth * np.sin(angle), atlas.chart(inner).head_nodes[:, 1]])


def _search(source: _Picture, target: _Picture, unit: float) -> tuple[float, Floats]:
    """The scale and shift with which the source's coarse details best match the target's."""
    from scipy import fft

    step = max(round(3 * unit), 1)
    moving, fixed = source.details(2.5 * unit), target.details(2.5 * unit)[::step, ::step]
    size = [fft.next_fast_len(3 * side, True) for side in fixed.shape[:2]]
    spectrum = fft.rfft2(fixed, size, axes=(0, 1))
    found = []
    for scale in _SCALES:
        scaled = remap_stack(moving, grid(source.mask.shape, step / scale))
        product = (spectrum * fft.rfft2(scaled, size, axes=(0, 1)).conj()).sum(axis=2)
        agreement = fft.irfft2(product, size) / (np.linalg.norm(scaled) + 1e-12)
        peak = np.array(np.unravel_index(agreement.argmax(), size))
        shift = np.where(peak < fixed.shape[:2], peak, peak - size)[::-1] * step
        found.append((agreement.max(), float(scale), shift))
    return max(found, key=lambda item: item[0])[1:]


class _Bend:
    """A smooth map of the plane: an affine part and a grid of Gaussian bumps."""

    def __init__(self, points: Floats, scale: float, shift: Floats) -> None:
        self._scale, self._shift = scale, shift
        self._size = float(np.ptp(points, axis=0).max())
        self._centre = points.mean(axis=0)
        self._spacing = self._size / (_KNOTS - 1)
        width, height = points.max(axis=0) + self._spacing
        self._knots = grid((height, width), self._spacing).reshape(-1, 2)
        self.coefficients = np.zeros((len(self._knots) + 3, 2))

    def basis(self, points: Floats) -> Floats:
        bumps = np.exp(-np.square(points[:, None] - self._knots).sum(axis=2) / self._spacing**2)
        # Scaled up so that the one penalty on the coefficients hardly resists the affine part.
        affine = 8 * np.column_stack([np.ones(len(points)), (points - self._centre) / self._size])
        return np.hstack([affine, bumps])

    def __call__(self, points: Floats, basis: Floats | None = None) -> Floats:
        basis = self.basis(points) if basis is None else basis
        return points * self._scale + self._shift + basis @ self.coefficients


def _refine(bend: _Bend, source: _Picture, target: _Picture, size: float, side: float) -> None:
    """Gauss-Newton steps on details of one size, and on the outline that the nose points to."""
    stride = max(round(size), 2)
    inside = source.mask[::stride, ::stride]
    area, edge = grid(source.mask.shape, stride)[inside], source.leading_edge(side)
    wanted = source.details(size)[::stride, ::stride][inside]
    details = target.details(size)
    fields = [details, *np.gradient(details, axis=(1, 0))]
    points = np.vstack([area, edge])
    basis = bend.basis(points)
    for _ in range(_STEPS):
        moved, moved_edge = np.split(bend(points, basis), [len(area)])
        values, *slopes = (remap_stack(field, moved) for field in fields)
        jacobian = np.stack(slopes, axis=1) * remap(target.mask.astype(np.float32), moved)[:, None, None]
        jacobian *= size * stride
        misfit = (wanted - values) * (size * stride)
        normal, gap = _outline_gap(moved_edge, target.leading_edge(side), size)
        curvature = np.vstack([jacobian @ jacobian.swapaxes(1, 2), normal[:, :, None] * normal[:, None]])
        pull = np.vstack([np.einsum("pdc,pc->pd", jacobian, misfit), normal * gap[:, None]])

        blocks = [[basis.T @ (basis * curvature[:, i, j, None]) for j in range(2)] for i in range(2)]
        stiffness = _STIFFNESS * len(area) * stride**2 / len(bend.coefficients)
        matrix = np.block(blocks) + stiffness * np.eye(bend.coefficients.size)
        gradient = basis.T @ pull - stiffness * bend.coefficients
        bend.coefficients += np.linalg.solve(matrix, gradient.T.ravel()).reshape(2, -1).T


def _outline_gap(points: Floats, edge: Floats, size: float) -> tuple[Floats, Floats]:
    """The weighted normal of an outline level with each point, and the way to the outline along it."""
    columns, rows = edge.T
    slope = np.interp(points[:, 1], rows[1:-1], (columns[2:] - columns[:-2]) / 2)
    length = np.hypot(1, slope)
    gap = (np.interp(points[:, 1], rows, columns) - points[:, 0]) / length
    is_level = (points[:, 1] > rows[0] + 2) & (points[:, 1] < rows[-1] - 2)
    weight = np.sqrt(_OUTLINE_WEIGHT * is_level / (1 + (gap / (2 * size)) ** 2))
    return np.column_stack([weight, -slope * weight]) / length[:, None], gap * weight
