"""Bending pictures of some people until they match other pictures of the same people."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._checks import Floats, Indices, Mask
from ..warping import PiecewiseAffine, remap
from .pictures import band_passed, blurred, grey, grid, log_levels, remap_stack
from .view_model import ViewModel

_STEPS = 5
_SCALES = np.geomspace(0.6, 1.7, 19)
_KNOTS = 9
_STIFFNESS = 0.02
# What the mean face and the outline count for, beside all the people's own details.
_MEAN_WEIGHT = 0.5
_OUTLINE_WEIGHT = 0.3


@dataclass(frozen=True, eq=False)
class Faces:
    """The logarithm of the grey levels (height, width, 1 + people) of the mean face and of each person."""

    levels: Floats
    mask: Mask

    @classmethod
    def of(cls, view: ViewModel, rows: Indices) -> Self:
        levels = np.dstack([view.frame.spread(grey(view.appearance.texture.mean)), view.faces()[..., rows]])
        return cls(log_levels(levels), view.inside(1))

    def moved(self, points: Floats, mesh: PiecewiseAffine) -> Self:
        """The pictures with these points moved on to a mesh's."""
        return type(self)(remap_stack(self.levels, mesh.interpolate(points)), mesh.mask)

    def details(self, size: float) -> Floats:
        """Band-passed levels, with about unit length at each pixel, and zero outside the mask."""
        band = band_passed(self.levels, self.mask, size)
        mean, people = band[..., :1], band[..., 1:]
        if people.size:
            people -= people.mean(axis=2, keepdims=True)
            energy = blurred(np.square(people).sum(axis=2, keepdims=True), self.mask, 2 * size)
            people /= np.sqrt(energy + 0.1 * energy[self.mask].mean() + 1e-12)
        mean *= _MEAN_WEIGHT / (mean[self.mask].std() + 1e-6)
        return band

    def leading_edge(self, side: int) -> Floats:
        """For each row that has any face, the point (x, y) of it that is furthest to one side."""
        rows = np.flatnonzero(self.mask.any(axis=1))
        reach = np.where(self.mask[rows], side * np.arange(self.mask.shape[1]), -np.inf).max(axis=1)
        return np.column_stack([side * reach, rows])


def find_scale_and_shift(source: Faces, target: Faces, unit: float) -> tuple[float, Floats]:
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


class Bend:
    """A smooth map of the plane: an affine part and a grid of Gaussian bumps."""

    def __init__(self, points: Floats, scale: float = 1.0, shift: Floats | float = 0.0) -> None:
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


def refine(bend: Bend, source: Faces, target: Faces, size: float, side: int = 0) -> None:
    """Gauss-Newton steps on details of one size, and on the outline at one side (-1 or 1), if any."""
    stride = max(round(size), 2)
    inside = source.mask[::stride, ::stride]
    area = grid(source.mask.shape, stride)[inside]
    edge = source.leading_edge(side) if side else np.empty((0, 2))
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
