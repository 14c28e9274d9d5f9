"""Vertex normals and the normal error in a few lines of NumPy, and meshes to try them on."""

import numpy as np
from scipy.spatial.transform import Rotation


def vertex_normals(vertices, triangles, weighting="uniform"):
    corners = np.asarray(vertices, float)[triangles]
    first, second = np.roll(corners, -1, 1) - corners, np.roll(corners, -2, 1) - corners
    products = np.cross(first, second)
    sines = np.linalg.norm(products, axis=-1, keepdims=True)
    angles = np.arctan2(sines, (first * second).sum(-1, keepdims=True))
    sums = np.zeros(np.shape(vertices))
    np.add.at(sums, triangles, unit(products) * {"uniform": 1, "area": sines, "angle": angles}[weighting])
    return unit(sums)


def normal_error(vertices, triangles, target, weighting="uniform", weights=1):
    normals = vertex_normals(vertices, triangles, weighting)
    angles = np.arctan2(np.linalg.norm(np.cross(normals, target), axis=-1), (normals * target).sum(-1) + 0.0)
    return (weights * angles**2).sum()


def slope(function, step=1e-6):
    """The derivative at zero, by central differences."""
    return (function(step) - function(-step)) / (2 * step)


def unit(vectors):
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.divide(vectors, lengths, out=np.zeros_like(vectors), where=lengths > 0)


def terrain(rng, side, *, shuffled=True):
    """A rough, open surface with holes and vertices of many valences, in random order."""
    y, x = np.divmod(np.arange(side * side), side)
    vertices = np.column_stack([x, y, np.sin(x / 3) + np.cos(y / 4)]) + rng.uniform(
        -0.2, 0.2, (side * side, 3)
    )
    cells = np.flatnonzero((x < side - 1) & (y < side - 1))
    quads = cells[:, None] + np.array([0, 1, side + 1, side])
    quads = np.where(rng.random((len(cells), 1)) < 0.5, quads, np.roll(quads, 1, 1))
    triangles = quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    triangles = triangles[(rng.random(len(triangles)) < 0.93) | (np.arange(len(triangles)) == 0)]
    if not shuffled:
        return vertices, triangles
    order = rng.permutation(len(vertices))
    return vertices[order], rng.permutation(np.argsort(order)[triangles])


def with_degenerate_parts(vertices, triangles):
    """The mesh with triangles of no area, some of them long, and new vertices that are in no other."""
    a, b, c = triangles[0]
    twin, far, further, _unused, furthest = range(len(vertices), len(vertices) + 5)
    stride = np.array([700, 300, 900], vertices.dtype)
    added = [vertices[a], stride, 2 * stride, 1e6 * stride, 5 * stride]
    flat = [
        [a, a, a],
        [a, b, b],
        [c, a, twin],
        [a, far, far],
        [twin, b, a],
        [a, twin, far],
        [far, further, furthest],
    ]
    return np.vstack([vertices, added]), np.vstack([triangles, flat])


def rotation(vector):
    return Rotation.from_rotvec(vector).as_matrix()
