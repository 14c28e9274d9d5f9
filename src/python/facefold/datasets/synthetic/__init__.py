"""The embedded model: a head that is generated from named measures, with no scan behind it."""

from functools import cache

import numpy as np

from facefold._core.checks import Indices
from facefold.batch.threads import SingleThreaded
from facefold.datasets.coloring import paint
from facefold.detection.ibug import MIRROR
from facefold.shape.model import ShapeModel

from . import ears, eyes, mouth, nose, skull, variation
from .patches import HeadMesh, Patch

_MODES = 80
# fmt: off
# The iBUG landmarks on the midline and the image's right. A place with no z is as seen from the front.
_PLACES: dict[int, tuple[float, ...]] = {
    # jaw
    8: (0, -111, 85), 9: (18, -109, 78), 10: (34, -100, 64), 11: (47, -88, 48), 12: (57, -73, 34),
    13: (63, -56, 26), 14: (66, -38, 23), 15: (69, -19, 22), 16: (70, -2, 22),
    # the brow's upper edge
    22: (12, 18.5), 23: (25, 21.5), 24: (38, 22.5), 25: (47, 20.5), 26: (54, 15.5),
    # the nose's ridge, then its base
    27: (0, 4), 28: (0, -8), 29: (0, -20), 30: (0, -32),
    33: (0, -47, 102), 34: (6.5, -46, 99), 35: (14, -44.5, 95),
    # eye
    42: (17, -1.6), 43: (26, 3.5), 44: (37, 3.6), 45: (45, 0), 46: (37, -4.3), 47: (26, -4.3),
    # the lips' border
    51: (0, -61.6), 52: (6, -60.6), 53: (16, -63.2), 54: (26, -67.3),
    55: (17, -74), 56: (8, -77), 57: (0, -77.4),
    # their inner edges
    62: (0, -68.1), 63: (8, -67.6), 64: (22.5, -67.4), 65: (8, -68), 66: (0, -68.5),
}
# fmt: on


@cache
def synthetic_head() -> ShapeModel:
    """A synthetic head model, which needs no download.

    It is sculpted by code to ordinary adult proportions, and its variation is invented. It serves demos,
    tests and `facefold.turn`; it is no evidence about real faces.

    Returns
    -------
    ShapeModel
        In mm and float32, with 80 orthogonal modes, the 68 iBUG landmarks, colours, colour modes and
        blendshapes.

    Examples
    --------
    >>> head = synthetic_head()
    >>> head.name, head.n_components, len(head.landmarks)
    ('synthetic', 80, 68)
    """
    with SingleThreaded():  # BLAS rounds differently on more threads.
        mesh = _sculpt()
        points = _landmark_vertices(mesh)
        modes, shapes = variation.principal_modes(mesh, _MODES), variation.blendshapes(mesh)
        colors, color_modes = paint(mesh.vertices, mesh.vertices[points], mesh.parts == "eyeball")
    return ShapeModel(
        mesh.vertices,
        modes,
        mesh.triangles,
        points,
        np.array(list(shapes.values())),
        expression_names=list(shapes),
        colors=colors,
        color_modes=color_modes,
        units="mm",
        name="synthetic",
    )


def _sculpt() -> HeadMesh:
    grid, lid_row = eyes.open_eye(skull.loft())
    skull.add_relief(grid)
    grid = mouth.part_lips(grid)
    nose.raise_nose(grid)
    eyes.shape_lids(grid, lid_row)
    return HeadMesh.from_half([Patch("skin", grid, gap=lid_row), eyes.eyeball(), ears.ear()])


def _landmark_vertices(mesh: HeadMesh) -> Indices:
    """The landmarks' vertices, in iBUG order."""
    skin = np.flatnonzero((mesh.parts == "skin") & (mesh.vertices[:, 2] > 0))
    points, vertices = mesh.vertices[skin], np.empty(len(MIRROR), np.int32)
    for landmark, place in _PLACES.items():
        vertices[landmark] = skin[np.square(points[:, : len(place)] - place).sum(axis=1).argmin()]
        vertices[MIRROR[landmark]] = mesh.mirror[vertices[landmark]]
    return vertices
