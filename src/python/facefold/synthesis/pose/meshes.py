"""Flat triangle meshes that may fold over themselves, as a face's does when it turns.

They need no depth: when the nose turns to the right, a line of sight crosses the frontal view from left to
right, and so meets whatever is leftmost there first.
"""

import numpy as np

from facefold._core.checks import Floats, Indices, Mask
from facefold.geometry.surface import Surface
from facefold.shape.surface_points import SurfacePoints

# A vertex is hidden when it is this share of the face's width behind the surface.
_BEHIND = 0.04
# The heights of the same landmarks in two views have at least this correlation.
_SAME_HEIGHTS = 0.95


def embed(points: Floats, vertices: Floats, triangles: Indices) -> SurfacePoints:
    """Points (n, 2) in barycentric coordinates on a mesh. Those outside it go to its edge."""
    lifted, queries = (np.pad(each, ((0, 0), (0, 1))) for each in (vertices, points))
    return SurfacePoints.on_triangles(triangles, *Surface(lifted, triangles).barycentric(queries))


def hidden_vertices(vertices: Floats, triangles: Indices, frontal: Floats, yaw: float) -> Mask:
    """Which vertices of a frontal mesh are covered when they lie at ``vertices``, at this yaw."""
    points = np.column_stack([vertices, np.sign(yaw) * frontal[:, 0]])
    return ~Surface(points, triangles).visible(points, bias=_BEHIND * float(np.ptp(frontal[:, 0])))


def same_scheme(first: Floats, second: Floats) -> bool:
    """Whether two mean shapes are of the same landmarks. Turning leaves their heights as they were."""
    return len(first) == len(second) and bool(np.corrcoef(first[:, 1], second[:, 1])[0, 1] > _SAME_HEIGHTS)
