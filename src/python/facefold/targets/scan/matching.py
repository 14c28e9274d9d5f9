"""Matching a model's skin to a scan, and deciding how far to trust each match."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._checks import Floats, Indices
from ...alignment import Similarity
from ...model_base import once_per_model
from ...shape.model import ShapeModel
from ...shape.skin import Skin, skin_of
from ...surface import Surface
from ..protocol import Basis, PointBasis

# Lengths are shares of the skin's size. Finer detail than this is a scanner's noise.
SMOOTHING = 0.015
_REGIONS, _REGION_RADIUS = 100, 0.15
# A gap of this many standard deviations has a quarter of the trust.
_OUTLYING = 3.0
_LEAST_COSINE = 0.25
_MEDIAN_TO_DEVIATION = 1.48


@dataclass(frozen=True, eq=False)
class Probes:
    """The k vertices that feel for a scan.

    Attributes
    ----------
    regions : (k, r) array
        Their shares in small overlapping regions.
    neighbours : (k // 2,) int array
        For each of those in odd rows, the nearest in an even row.
    breadths : (e,) array
        Each expression's sum of squared moves, as a share of the greatest.
    """

    skin: Skin
    basis: PointBasis
    regions: Floats
    neighbours: Indices
    breadths: Floats

    def nearby_mean(self, values: Floats, weights: Floats) -> Floats:
        """The weighted mean (k, c) of values (k, c) around each vertex."""
        sums = self.regions.T @ np.column_stack([values * weights[:, None], weights])
        means: Floats = self.regions @ (sums[:, :-1] / (sums[:, -1:] + 1e-9))
        return means


@once_per_model
def probes_of(model: ShapeModel, expressions: bool, count: int) -> Probes:
    """About this many probes, densest where the model's interest is."""
    skin = skin_of(model).some(count, skin_of(model).interest)
    origin, unit = skin.points.mean(axis=0), _REGION_RADIUS * skin.size
    points, middles = ((some.points - origin) / unit for some in (skin, skin.some(_REGIONS, skin.areas**0.5)))
    nearness = 2 * points @ middles.T - np.square(middles).sum(axis=1)
    regions = np.exp(np.maximum(nearness - nearness.max(axis=1, keepdims=True), -50))
    regions /= regions.sum(axis=1, keepdims=True)
    neighbours = 2 * Surface(points[::2]).nearest(points[1::2])[0]
    basis = Basis(model, expressions).at(skin.vertices)
    breadths = np.square(basis.modes[..., model.n_components :]).sum(axis=(0, 1))
    return Probes(skin, basis, regions, neighbours, breadths / (breadths.max(initial=0) or 1))


class Matching:
    """Each probe's tangent plane on the scan, for one shape and pose. Lengths are in the scan's units.

    Parameters
    ----------
    posed : (k, 3) array
        Where the probes are.
    slack : float
        A gap that is not yet an outlier however well the rest fits, as a share of the skin's size.
    """

    def __init__(self, scan: Surface, probes: Probes, posed: Floats, pose: Similarity, slack: float) -> None:
        self.probes = probes
        self.size = probes.skin.size * pose.scale
        found = scan.closest(posed, (0.05 + 3 * slack) * self.size, SMOOTHING * self.size)
        self._points, self.normals, self._covered = found.points, found.normals, ~found.beyond_rim
        self._gaps = self.gaps(posed)
        self._cosines = np.einsum("kd,kd->k", found.normals @ pose.rotation, probes.skin.normals)
        self._usable = self._covered & (np.abs(self._cosines) > _LEAST_COSINE)
        self.median_gap = float(np.median(np.abs(self._gaps[self._usable]))) if self._usable.any() else 0.0
        self.deviation = _MEDIAN_TO_DEVIATION * self.median_gap
        self.reach = max(slack * self.size, _OUTLYING * self.deviation)

    def gaps(self, posed: Floats) -> Floats:
        """The signed distances (k,) of the probes, wherever they now are (k, 3), from their planes."""
        gaps: Floats = np.einsum("kd,kd->k", posed - self._points, self.normals)
        return gaps

    @cached_property
    def trust(self) -> Floats:
        """Each match's weight (k,): Geman and McClure's, and less in a region that fits worse than most.

        Hair and clothes cross the model's surface here and there, so only their regions give them away.
        """
        if not self._usable.any():
            return np.zeros(len(self._gaps))
        squares = (self._gaps / self.reach) ** 2
        nearby = (
            self.probes.nearby_mean(np.minimum(squares, 9)[:, None], self._covered.astype(float))[:, 0] + 1e-9
        )
        usual = np.median(nearby[self._usable])
        trust: Floats = self._usable * (2 * usual / (usual + nearby) / (1 + squares)) ** 2
        return trust

    @cached_property
    def correlation(self) -> float:
        """How alike neighbouring gaps are: near 0 for a scanner's noise, near 1 for what the model lacks."""
        gaps = self._gaps * np.sign(self._cosines) * np.sqrt(self.trust)
        odd, even = gaps[1::2], gaps[self.probes.neighbours]
        return max(float(odd @ even / (np.linalg.norm(odd) * np.linalg.norm(even) or 1)), 0.0)
