"""Meshes of several sizes and kinds of vertex order, as float32 vertices and int32 triangles."""

import numpy as np

from . import data


def grid(side):
    """A rippled dome, in rows."""
    x, y = np.meshgrid(*2 * [np.linspace(-1, 1, side)])
    z = 0.5 * np.exp(-2 * (x**2 + y**2)) + 0.02 * np.sin(12 * x) * np.cos(9 * y)
    first = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    triangles = (first + np.array([0, 1, side + 1, 0, side + 1, side])).reshape(-1, 3)
    return np.stack([x, y, z], axis=-1).reshape(-1, 3).astype(np.float32), triangles.astype(np.int32)


def ict(part=slice(None)):
    """ICT-FaceKit's mean, or its first vertices."""
    vertices, triangles = data.ict().mean[part], data.ict().triangles
    return vertices, triangles[(triangles < len(vertices)).all(axis=1)]


def scan():
    mesh = data.scan()
    return mesh.vertices.astype(np.float32), mesh.triangles


def edges_of(triangles):
    """The ends (2, edges) of each edge, and the edge on each side (triangles, 3)."""
    count = int(triangles.max()) + 1
    ends = np.sort(np.stack([triangles, np.roll(triangles, -1, axis=1)], axis=-1).astype(np.int64))
    keys, sides = np.unique(ends[..., 0] * count + ends[..., 1], return_inverse=True)
    return np.stack(np.divmod(keys, count)), sides.reshape(-1, 3)


def subdivided(vertices, triangles):
    """Each triangle in four. The new vertices come after the old, far from their neighbours in memory."""
    ends, sides = edges_of(triangles)
    middles = vertices[ends].mean(axis=0)
    corners = np.hstack([triangles, len(vertices) + sides]).astype(np.int32)
    quarters = np.ascontiguousarray(corners[:, [0, 3, 5, 1, 4, 3, 2, 5, 4, 3, 4, 5]])
    return np.vstack([vertices, middles]), quarters.reshape(-1, 3)


MESHES = {
    "small grid": lambda: grid(71),
    "ICT's narrow face": lambda: ict(data.NARROW_FACE),
    "ICT-FaceKit": ict,
    "scan": scan,
    "ICT subdivided twice": lambda: subdivided(*subdivided(*ict())),
    "large grid": lambda: grid(707),
}
