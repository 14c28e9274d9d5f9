"""Where the 68 iBUG landmarks lie on the head."""

import numpy as np

from ..._checks import Indices
from ...ibug import MIRROR
from .patches import HeadMesh

# fmt: off
# Those on the midline and the image's right. Each is the skin's nearest vertex, seen from the front if no z is given.
_PLACES: dict[int, tuple[float, ...]] = {
    # jaw
    8: (0, -111, 88), 9: (18, -108, 80), 10: (33, -99, 66), 11: (45, -87, 50), 12: (54, -73, 36),
    13: (60, -56, 27), 14: (65, -38, 22), 15: (69, -20, 19), 16: (71, -2, 18),
    # brow
    22: (11, 14), 23: (22, 17), 24: (34, 19), 25: (45, 18), 26: (55, 12),
    # nose
    27: (0, 3), 28: (0, -9), 29: (0, -21), 30: (0, -33), 33: (0, -46.5, 102), 34: (6.5, -46, 98), 35: (13, -45, 95),
    # eye
    42: (16.5, -1.8), 43: (26, 3.7), 44: (37, 3.9), 45: (45.5, 0), 46: (37, -4.8), 47: (26, -4.6),
    # the lips' border, then their inner edges
    51: (0, -61.6), 52: (6, -60.4), 53: (16, -63.5), 54: (26, -67.6), 55: (17, -74), 56: (8, -77.2), 57: (0, -77.6),
    62: (0, -68), 63: (8, -67.4), 64: (22.5, -67.7), 65: (8, -67.9), 66: (0, -68.6),
}
# fmt: on


def find_vertices(mesh: HeadMesh) -> Indices:
    """The landmarks' vertices, in iBUG order."""
    skin = np.flatnonzero((mesh.parts == "skin") & (mesh.vertices[:, 2] > 0))
    points, vertices = mesh.vertices[skin], np.empty(len(MIRROR), np.int32)
    for landmark, place in _PLACES.items():
        vertices[landmark] = skin[np.square(points[:, : len(place)] - place).sum(axis=1).argmin()]
        vertices[MIRROR[landmark]] = mesh.mirror[vertices[landmark]]
    return vertices
