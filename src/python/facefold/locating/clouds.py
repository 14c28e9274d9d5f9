"""A surface as evenly spaced points, at several scales, and its bumps and hollows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._checks import Floats
from ..surface import Surface, frames_of

_FEWEST_CELLS = 70
_CELLS_PER_AXIS = 1 << 15
# In spacings: the radius over which a bump's height is measured.
_BUMP_RADIUS = 2.6


@dataclass(frozen=True, eq=False)
class Cloud:
    """The centres (k, 3) of a surface's parts in the cells of a grid, and the samples (k,) in each."""

    points: Floats
    masses: Floats
    spacing: float

    @classmethod
    def of(cls, samples: Floats) -> "Cloud":
        """The samples (k, 3) themselves, on no grid."""
        return cls(samples, np.ones(len(samples)), 0)

    def thinned(self, spacing: float) -> "Cloud":
        """The same surface on a coarser grid."""
        cells = (self.points - _middle(self.points)) / spacing + _CELLS_PER_AXIS / 2
        x, y, z = np.clip(cells, 0, _CELLS_PER_AXIS - 1).astype(np.int64).T
        _, cell = np.unique((x * _CELLS_PER_AXIS + y) * _CELLS_PER_AXIS + z, return_inverse=True)
        masses = np.bincount(cell, self.masses).astype(np.float64)
        sums = np.column_stack([np.bincount(cell, axis * self.masses) for axis in self.points.T])
        return Cloud(sums / masses[:, None], masses, spacing)

    def without_strays(self) -> "Cloud":
        """Without the cells that hold a mere sample or two and lie in no sheet with their neighbours."""
        typical = float(np.average(self.masses, weights=self.masses))
        light = np.flatnonzero(self.masses < min(3, 0.2 * typical))
        if len(light) < 0.15 * len(self.points):
            return self
        centres, normals = self.surface.planes(self.points[light], 2 * self.spacing)
        offsets = (self.points[light] - centres) / self.spacing
        heights = np.abs(np.einsum("kd,kd->k", offsets, normals))
        in_sheet = (heights < 0.15) & (np.linalg.norm(offsets, axis=1) < 0.5) & normals.any(axis=1)
        kept = np.ones(len(self.points), bool)
        kept[light] = in_sheet
        return Cloud(self.points[kept], self.masses[kept], self.spacing) if kept.any() else self

    @cached_property
    def surface(self) -> Surface:
        """The points, prepared for queries."""
        return Surface(self.points)

    def bumps(self, most: int) -> tuple[Floats, Floats]:
        """The places (b, 3) and frames (b, 3, 3) of the highest bumps and deepest hollows.

        A frame's last column points from the surroundings to the tip, however the surface is wound.
        """
        radius = _BUMP_RADIUS * self.spacing
        centres, normals = self.surface.planes(self.points, radius)
        offsets = self.points - centres
        heights = np.einsum("kd,kd->k", offsets, normals)
        # At a rim the surroundings lie to one side.
        central = np.einsum("kd,kd->k", offsets, offsets) - heights**2 < (0.25 * radius) ** 2
        rows = np.flatnonzero(central & (heights != 0))
        rows = rows[np.argsort(-np.abs(heights[rows]))[: 12 * most]]
        tips: list[int] = []
        while len(rows) and len(tips) < most:
            tips.append(rows[0])
            rows = rows[np.square(self.points[rows] - self.points[rows[0]]).sum(axis=1) > (0.8 * radius) ** 2]
        return self.points[tips], frames_of(normals[tips] * np.sign(heights[tips, None]))


def pyramid(samples: Floats, most: int) -> list[Cloud]:
    """Clouds from coarse to fine, each with about twice the cells of the last, up to about ``most``."""
    extent = float(np.quantile(np.linalg.norm(_few(samples) - _middle(samples), axis=1), 0.8))
    if not extent:
        return []
    # A sphere of that radius would have about `most` cells.
    spacing = extent * np.sqrt(16 / most)
    # Each level is made from the one two before it, whose cells it holds whole.
    finer = [Cloud.of(samples)] * 2
    levels: list[Cloud] = []
    while len((cloud := finer[-2].thinned(spacing)).points) >= _FEWEST_CELLS and spacing < extent:
        # A grid much finer than the samples shows no more than they do.
        if len(cloud.points) < 0.85 * len(samples):
            levels.insert(0, cloud.without_strays())
        finer.append(cloud)
        spacing *= np.sqrt(2)
    return levels


def _few(points: Floats) -> Floats:
    return points[:: len(points) // 500 + 1]


def _middle(points: Floats) -> Floats:
    middle: Floats = np.median(_few(points), axis=0)
    return middle
