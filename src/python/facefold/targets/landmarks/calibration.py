"""Where the detector's points lie on a face, and how they err; and all that carried over to another model.

The tables were measured by ``benchmarks.calibration`` on renders of ICT-FaceKit (USC Institute for Creative
Technologies, MIT) and on the Face Research Lab London Set (DeBruine and Jones, 2017, CC BY 4.0).
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facefold._core.caching import cached_property
from facefold._core.checks import Floats, Indices
from facefold.batch.threads import SingleThreaded
from facefold.detection import ibug
from facefold.geometry.alignment import Similarity, fit_similarity, size_of, small_motions
from facefold.geometry.regression import solve_ridge
from facefold.geometry.surface import pieces_of
from facefold.io.model_base import once_per_model
from facefold.shape.model import ShapeModel
from facefold.targets.basis import Basis, PointBasis

from .marks import ibug_numbers

# The lips touch, so a point's vertex is also chosen by its normal: a unit of that counts as this many mm.
_NORMAL_MM = 3
# How far a model may be from the measured head where its modes do not account for it.
_APART_MM = 3
# A model needs this many landmarks, within this share of their size of a face's, and axes within 45 degrees.
_FEWEST, _UNLIKE, _UPRIGHT = 6, 0.3, 0.7


class Calibration(NamedTuple):
    """One scheme of k detected points, in mm.

    Attributes
    ----------
    landmarks : (68, 3) array
        The iBUG points of the head that was measured.
    places, normals : (k, 3) arrays
        The skin that each point moves with.
    response : (10, k, 4) array
        A cubic in the direction to the viewer: the drift to the right and up, and each one's log scatter.
    perspective : (2, 10, k, 2) array
        That drift holds a portrait's perspective. Under a camera it gains the first of these, and the second
        over the distance, since the detector reports only part of a near view's distortion.
    shared : (m, k, 2) array
        Modes of the errors that points share, over their scatters.
    mixing : (k, k) array
        How far each point moves when an expression moves another's skin.
    regularities : (r, k) array
        Combinations of the points that nearly vanish, on any face and in any view.
    """

    landmarks: Floats
    places: Floats
    normals: Floats
    response: Floats
    perspective: Floats
    shared: Floats
    mixing: Floats
    regularities: Floats


@cache
def measured(count: int) -> Calibration:
    """The calibration of the mesh's 468 points, or of the 68 that are made from them."""
    with np.load(Path(__file__).with_name(f"calibration{count}.npz")) as tables:
        return Calibration(**{name: table.astype(np.float32) for name, table in tables.items()})


@dataclass(frozen=True, eq=False)
class DetectedPoints:
    """A calibration in a model's units, of which ``millimetre`` is one mm, with its basis at the points."""

    basis: PointBasis
    response: Floats
    perspective: Floats
    shared: Floats
    millimetre: float

    def weighted(self, rows: Indices, weights: Floats) -> "DetectedPoints":
        """Some of the points, each one's own variance divided by its weight."""
        if len(rows) == len(self.basis.mean) and (weights == 1).all():
            return self
        response = self.response[:, rows]
        response[0, :, 2:] -= np.log(weights)[:, None] / 2
        shared = self.shared[:, rows] * np.sqrt(weights)[:, None]
        return DetectedPoints(
            self.basis[rows], response, self.perspective[:, :, rows], shared, self.millimetre
        )

    def response_at(self, distance: float | None) -> Floats:
        """The response under a camera this far away, in the model's units, or under none."""
        response = np.array(self.response, np.float32, order="C")
        if distance is not None:
            response[..., :2] += self.perspective[0] + self.perspective[1] * self.millimetre / distance
        return response

    @cached_property
    def whitening(self) -> Floats:
        """U, where I - U'U is the errors' inverse covariance by Woodbury's identity."""
        modes = self.shared.reshape(len(self.shared), -1).astype(np.float64)
        with SingleThreaded():
            root = np.linalg.solve(np.linalg.cholesky(np.eye(len(modes)) + modes @ modes.T), modes)
        return np.ascontiguousarray(root, np.float32)


def is_from_mesh(points: Floats) -> bool:
    """Whether points (68, 2) are `detection.to_ibug`'s, whose spacing is more regular than any others'."""
    return bool(np.linalg.norm(measured(ibug.COUNT).regularities @ (points - points[0])) < size_of(points))


@once_per_model
def motion_onto(model: ShapeModel) -> Similarity | None:
    """From the measured head to an upright model; None if the model lacks the iBUG landmarks that takes."""
    ours, theirs = _firm_landmarks(model)
    if len(ours) < _FEWEST or theirs.shape[1] != 3:
        return None
    motion = fit_similarity(ours, theirs)
    is_alike = size_of(motion(ours) - theirs) < _UNLIKE * size_of(theirs)
    return motion if is_alike and motion.rotation.diagonal().min() > _UPRIGHT else None


@once_per_model
def detected_points(basis: Basis, count: int) -> DetectedPoints:
    """A scheme's points on a model."""
    table, identities = measured(count), basis.model.n_components
    vertices, places, millimetre = _attached(basis.model, count)
    modes = basis.at(vertices).modes.astype(np.float32)
    with SingleThreaded():  # BLAS rounds differently on more threads.
        modes[..., identities:] = np.tensordot(table.mixing, modes[..., identities:], 1)
    response = table.response * np.array([millimetre, millimetre, 1, 1], np.float32)
    return DetectedPoints(
        PointBasis(places, modes), response, millimetre * table.perspective, table.shared, millimetre
    )


def _firm_landmarks(model: ShapeModel) -> tuple[Floats, Floats]:
    """The measured head's and the model's, without the jaw's and the brows', on which makers disagree."""
    numbers = ibug_numbers(model)
    firm = numbers >= ibug.NOSE_TOP
    theirs = model.landmark_points.locate(model.mean)[firm]
    return measured(ibug.COUNT).landmarks[numbers[firm]].astype(np.float64), theirs.astype(np.float64)


@once_per_model
def _attached(model: ShapeModel, count: int) -> tuple[Indices, Floats, float]:
    """Each point's vertex, its place on the mean shape, and the length of one mm."""
    from scipy.spatial import KDTree

    table, motion, (ours, theirs) = measured(count), motion_onto(model), _firm_landmarks(model)
    assert motion is not None
    # To find its vertex, Shepard's interpolation of what the similarity leaves.
    nearness = 1 / (np.square(table.places[:, None] - ours).sum(axis=2) + 1e-3) ** 2
    places = motion(table.places) + nearness / nearness.sum(axis=1, keepdims=True) @ (theirs - motion(ours))

    skin, normals = np.arange(model.n_vertices), np.zeros_like(model.mean)
    if model.triangles is not None:
        pieces = pieces_of(model.n_vertices, model.triangles)
        skin = skin[np.isin(pieces, pieces[model.landmark_points.corners[ibug_numbers(model) >= 0]])]
        normals = model.topology.vertex_normals(model.mean)
    reach = _NORMAL_MM * motion.scale
    tree = KDTree(np.hstack([model.mean, reach * normals])[skin], balanced_tree=False)
    nearest = tree.query(np.hstack([places, reach * table.normals @ motion.rotation.T]))[1]
    vertices = skin[nearest].astype(np.int32)
    # Beyond a cropped model's edge, the nearest vertex says nothing of the surface.
    gaps = np.linalg.norm(model.mean[vertices] - places, axis=1, keepdims=True)
    trusted = normals[vertices] / (1 + (gaps / (2 * _APART_MM * motion.scale)) ** 4)
    return vertices, _on_mean(model, motion, table, vertices, trusted), motion.scale


def _on_mean(
    model: ShapeModel, motion: Similarity, table: Calibration, vertices: Indices, normals: Floats
) -> Floats:
    """The measured places, less the modes and similarity that best take the mean shape to that head.

    Makers put their landmarks a mm or two apart. Following them exactly would give everyone that difference
    as identity, or as an expression.
    """
    firm, (ours, theirs) = ibug_numbers(model) >= ibug.NOSE_TOP, _firm_landmarks(model)
    places, count = motion(table.places), len(theirs)
    known = np.vstack([theirs, model.mean[vertices]])
    motions = small_motions(known - theirs.mean(axis=0), size_of(theirs))
    modes = np.hstack([model.landmark_points.locate(model.modes)[:, firm], model.modes[:, vertices]])
    fields = np.vstack([modes, motions, [np.vstack([motion(ours), places]) - known]])
    # Landmarks are matched point to point, and the surface point to plane.
    rows = np.hstack([fields[:, :count].reshape(len(fields), -1), np.vecdot(fields[:, count:], normals)])
    with SingleThreaded():
        gram = rows[:-1] @ rows.T
        weights = solve_ridge(gram[:, :-1], (_APART_MM * motion.scale) ** 2, gram[:, -1])
        places -= np.tensordot(weights, fields[:-1, count:], 1)
    # Depth is the model's own, which a frontal view cannot take for an expression.
    places[:, 2] += np.vecdot(model.mean[vertices] - places, normals) * normals[:, 2]
    return places
