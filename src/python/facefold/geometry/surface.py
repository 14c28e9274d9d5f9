"""Triangle meshes and point clouds: closest points, lines of sight, areas and connected pieces."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facefold import _core
from facefold._core.caching import cached_property
from facefold._core.checks import Floats, Indices, Mask, as_floats, as_number, as_triangles, frozen

_NO_TRIANGLES = np.empty((0, 3), np.int32)
_ENOUGH_FOR_A_MEDIAN = 300
_INVERSE_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
# A piece with under this share of the largest one's area is a trimming.
_TINY = 0.01
# Normals lean 0.4 to 0.8 away from a face's middle. Under this lean towards it, a mesh is taken for flat.
_PLAINLY_CURVED = 0.1


class Matches(NamedTuple):
    """What `Surface.closest` finds for q queries.

    Attributes
    ----------
    points : (q, 3) array
        On a cloud they lie between the samples, on the plane of the nearest ones.
    normals : (q, 3) array
        Unit and of either sign, or zero where the surface has no plane.
    distances : (q,) array
        Infinite where nothing lies within the limit.
    beyond_rim : (q,) bool array
        The surface ends before it passes the query, as at a hole, so the match says nothing of it.
    """

    points: Floats
    normals: Floats
    distances: Floats
    beyond_rim: Mask


class Surface:
    """A mesh or a point cloud, prepared for closest-point queries.

    It may be in any units and far from the origin. Its triangles need not be welded or wound alike.

    Parameters
    ----------
    vertices : (n, 3) array
    triangles : (t, 3) int array, optional
        Without them the vertices are a point cloud.

    Examples
    --------
    >>> surface = Surface([[0, 0, 0], [4, 0, 0], [0, 4, 0]], [[0, 1, 2]])
    >>> found = surface.closest([[1, 1, 2], [-3, 1, 0]])
    >>> found.distances.round(3).tolist(), found.beyond_rim.tolist()
    ([2.0, 3.0], [False, True])
    """

    vertices: Floats
    triangles: Indices | None

    def __init__(self, vertices: ArrayLike, triangles: ArrayLike | None = None) -> None:
        self.vertices = frozen(as_floats("vertices", vertices, ("vertices", 3)))
        if not len(self.vertices):
            raise ValueError("vertices is empty; a surface needs points")
        self.triangles = None if triangles is None else frozen(as_triangles(triangles, len(self.vertices)))

    def closest(self, queries: ArrayLike, limit: float = math.inf, smoothing: float = 0) -> Matches:
        """The closest point of the surface to each of the queries (q, 3).

        Parameters
        ----------
        queries : (q, 3) array
        limit : float
            Look no farther, which is faster.
        smoothing : float
            Where the surface is sampled much more finely than this radius, match the plane through
            the samples within it, which averages their noise away.
        """
        radius = as_number("smoothing", smoothing, low=0)
        return Matches(*self.compiled.closest(_as_queries(queries), limit, radius))

    def nearest(self, queries: ArrayLike, limit: float = math.inf) -> tuple[Indices, Floats]:
        """The nearest triangle or point (q,) and its distance (q,); past ``limit``, -1 and infinity."""
        return self.compiled.nearest(_as_queries(queries), limit)

    def barycentric(self, queries: ArrayLike) -> tuple[Indices, Floats]:
        """The nearest triangle (q,) of a mesh, and its corners' weights (q, 3) at the closest point."""
        which, points = self.nearest(queries)[0], self.closest(queries).points
        corners = self.vertices[np.asarray(self.triangles)[which]] - points[:, None]
        # A triangle with no area gets equal weights.
        areas = np.linalg.norm(np.cross(corners[:, [1, 2, 0]], corners[:, [2, 0, 1]]), axis=2) + 1e-300
        return which, areas / areas.sum(axis=1, keepdims=True)

    def visible(self, points: Floats, toward: ArrayLike = (0, 0, -1), bias: float = 0.0) -> Mask:
        """Which points (q, 3) can be seen past the mesh, by a shadow ray from each (Appel 1968).

        ``toward`` (3,) or (q, 3) is the direction to the viewer; the default suits a camera's frame. Surface
        that is nearer than ``bias`` along the ray hides nothing, so points on the surface need some.
        """
        directions = np.divide(toward, np.linalg.norm(np.asarray(toward, float), axis=-1, keepdims=True))
        origins = _as_queries(points + bias * directions)
        return ~self.compiled.blocked(origins, _as_queries(np.broadcast_to(directions, origins.shape)))

    def planes(self, queries: ArrayLike, radius: float) -> tuple[Floats, Floats]:
        """The centre (q, 3) and normal (q, 3) of the plane through the samples near each query."""
        return self.compiled.planes(_as_queries(queries), as_number("radius", radius, low=0))

    def sample(self, count: int) -> Floats:
        """Points (count, 3) spread by area over a mesh, or at most that many of a cloud's distinct points."""
        return self.compiled.sample(count)

    def __reduce__(self) -> tuple[Any, ...]:
        return Surface, (self.vertices, self.triangles)

    @cached_property
    def compiled(self) -> "_core.surface.Surface":
        """Its counterpart in the core, which holds the tree."""
        faces = _NO_TRIANGLES if self.triangles is None else self.triangles
        return _core.surface.Surface(self.vertices, faces, self._bulk[0], self.size or 1.0)

    @property
    def size(self) -> float:
        """How far most of the surface reaches from its middle, whatever its outliers."""
        return self._bulk[1]

    @cached_property
    def _bulk(self) -> tuple[list[float], float]:
        count = len(self.vertices if self.triangles is None else self.triangles)
        rows = (golden_sequence(_ENOUGH_FOR_A_MEDIAN) * count).astype(np.intp)
        points = self.vertices[rows if self.triangles is None else self.triangles[rows].ravel()]
        middle = np.median(points.astype(np.float64), axis=0)
        spans = np.abs(points - middle).max(axis=1)
        return middle.tolist(), float(np.median(spans[spans > 0])) if spans.any() else 0.0


def golden_sequence(count: int) -> Floats:
    """Fractions (count,) of which any first few are evenly spread, and in step with no scanner's raster."""
    return (np.arange(count) * _INVERSE_GOLDEN_RATIO + 0.5) % 1


def draw_evenly(weights: Floats, count: int) -> Indices:
    """Ascending indices (count,), each as often as its share of the weights says."""
    totals = np.cumsum(weights, dtype=np.float64)
    rows: Indices = np.searchsorted(totals, (np.arange(count) + 0.5) * (totals[-1] / count)).astype(np.int32)
    return rows


def ranks(sizes: NDArray[Any]) -> NDArray[np.intp]:
    """Each item's place within its group, for consecutive groups of these sizes."""
    starts: NDArray[np.intp] = np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.arange(len(starts)) - starts


def frames_of(normals: Floats) -> Floats:
    """Rotations (k, 3, 3) whose last columns are the unit normals (k, 3)."""
    across = np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)])
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    return np.stack([across, np.cross(normals, across), normals], axis=2)


def _as_queries(queries: ArrayLike) -> Floats:
    return as_floats("queries", queries, ("queries", 3), dtype=np.float64)


def signed_areas(corners: Floats) -> Floats:
    """The areas of flat triangles (t, 3, 2); the sign changes when one is seen from behind."""
    (ux, vx), (uy, vy) = (corners[:, 1:] - corners[:, :1]).T
    return np.asarray((ux * vy - uy * vx) / 2)


def vertex_areas(vertices: Floats, triangles: Indices) -> Floats:
    """A third of the area of the triangles at each vertex."""
    thirds = np.linalg.norm(_vector_areas(vertices, triangles), axis=0) / 3
    return np.bincount(triangles.ravel(), np.repeat(thirds, 3), len(vertices)).astype(np.float64)


def facing_out(vertices: Floats, triangles: Indices) -> Indices:
    """The triangles, all reversed if they plainly face the mesh's middle, by its signed volume."""
    if vertices.shape[1] != 3:
        return triangles
    areas, places = _vector_areas(vertices, triangles), vertices[triangles[:, 0]].T.astype(np.float64)
    sizes = np.linalg.norm(areas, axis=0)
    places -= (places @ sizes / (sizes.sum() or 1))[:, None]
    is_inside_out = np.vdot(places, areas) < -_PLAINLY_CURVED * np.linalg.norm(places, axis=0) @ sizes
    return np.ascontiguousarray(triangles[:, ::-1]) if is_inside_out else triangles


def _vector_areas(vertices: Floats, triangles: Indices) -> Floats:
    """As (3, t), since NumPy is slow along short rows."""
    corners = vertices.T.take(triangles.T, axis=1)
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0], axis=0) / 2


def trimmings(triangles: Indices, areas: Floats) -> Mask:
    """Which vertices belong to tiny pieces beside a large one, such as eyelashes, given each one's area."""
    pieces = pieces_of(len(areas), triangles)
    totals = np.bincount(pieces, areas)
    tiny: Mask = totals[pieces] < _TINY * totals.max()
    return tiny


def pieces_of(count: int, triangles: Indices) -> Indices:
    """For each of ``count`` vertices, the lowest vertex that it is joined to."""
    # SciPy has this, but importing it would outlast a fit.
    roots = np.arange(count, dtype=np.int32)
    first, second = triangles[:, :2].ravel(), triangles[:, 1:].ravel()
    while (apart := roots[first] != roots[second]).any():
        first, second = roots[first[apart]], roots[second[apart]]
        np.minimum.at(roots, np.maximum(first, second), np.minimum(first, second))
        while not np.array_equal(deeper := roots[roots], roots):
            roots = deeper
    return roots


def grid_triangles(rows: int, columns: int) -> Indices:
    """The triangles (t, 3) of a grid whose nodes are numbered row by row."""
    nodes = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)[:-1, :-1, None]
    return (nodes + np.array([0, columns, 1, 1, columns, columns + 1], np.int32)).reshape(-1, 3)


def split_at_seams(triangles: Indices, uv: Floats, uv_triangles: Indices) -> tuple[Indices, Floats, Indices]:
    """Each distinct pair of a vertex and its uv, in the vertices' order, and the triangles of those pairs."""
    # As complex numbers and then as integers, pairs sort many times faster than as rows.
    places, place_of = np.unique(uv @ [1, 1j], return_inverse=True)
    corners = triangles.astype(np.int64) * len(places) + place_of[uv_triangles]
    distinct, numbers = np.unique(corners, return_inverse=True)
    owners, own_places = np.divmod(distinct, len(places))
    own_uv = places[own_places, None].view(np.float64)
    return owners.astype(np.int32), own_uv, numbers.reshape(-1, 3).astype(np.int32)
