"""The loose pieces of a face model's eyes: the eyeballs, and the films and lashes that lie over them."""

from typing import NamedTuple

import numpy as np

from facefold._core.checks import Indices, Mask
from facefold.detection import ibug
from facefold.geometry.surface import pieces_of
from facefold.io.model_base import once_per_model
from facefold.shape.model import ShapeModel

# A piece belongs to an eye if all of it is within this many eye widths of that eye's middle.
_REACH = 1.3


class EyeParts(NamedTuple):
    """Masks over a model's vertices."""

    eyeballs: Mask
    films: Mask


@once_per_model
def eye_parts(model: ShapeModel) -> EyeParts:
    """The parts of a model that has triangles and the 68 iBUG landmarks. An eye's deepest is its ball."""
    assert model.triangles is not None
    pieces = pieces_of(model.n_vertices, model.triangles)
    eyeballs, loose = np.zeros((2, model.n_vertices), bool)
    for eye in ibug.EYES:
        lids = model.landmark_points.locate(model.mean)[eye]
        far = np.linalg.norm(model.mean - lids.mean(axis=0), axis=1) > _REACH * np.ptp(lids[:, 0])
        near = np.setdiff1d(pieces, pieces[far])
        if len(near):
            loose |= np.isin(pieces, near)
            eyeballs |= pieces == max(near, key=lambda piece: np.ptp(model.mean[pieces == piece, 2]))
    return EyeParts(eyeballs, loose & ~eyeballs)


@once_per_model
def opaque_triangles(model: ShapeModel) -> Indices:
    """The model's triangles, less those that its maker draws as transparent and that would hide its eyes."""
    assert model.triangles is not None
    if model.landmarks is None or len(model.landmark_points) != ibug.COUNT:
        return model.triangles
    return model.triangles[~eye_parts(model).films[model.triangles[:, 0]]]
