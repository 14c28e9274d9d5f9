"""Refining a fit by the face's occluding contour, matched to the photograph's edges (Bas et al. 2016).

From the side, the outline of the far cheek and the nose tells the depth that landmarks lack.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from facefold._core.checks import Floats
from facefold.batch.threads import SingleThreaded
from facefold.fitting import FitResult, fit
from facefold.geometry.alignment import Similarity, unit_rows
from facefold.geometry.camera import view_angles
from facefold.geometry.curves import gaussian
from facefold.shape.model import ShapeModel
from facefold.targets.basis import Motion
from facefold.targets.protocol import Report, ResidualTerm, Setup, Target, Term
from facefold.warping.filters import cropped, read_maps

from .anatomy import anatomy_of
from .projection import PIXEL, Photograph, Projection

# In degrees. Nearer the front, the outline tells nothing new.
_LEAST_YAW = 15
# A vertex is on the contour if its cosine to the viewer is under this, with a drop of so many mm beside it.
_EDGE_ON, _DROP = 0.2, 30.0
# In mm: where an edge is sought, how near it is expected, and the error of a contour's points' mean.
_OFFSETS, _NEAR, _ERROR = np.arange(-8, 8.5, 0.5), 7.0, 0.5
# The least change of colour over a mm that makes an edge.
_CONTRAST = 0.03
# Deviations of the fitted pose: turns in radians, shifts in mm, and the share of its size.
_POSE_ERRORS = np.array([0.025] * 3 + [1.0] * 3 + [0.01])


def fit_with_silhouettes(
    model: ShapeModel, targets: Sequence[Target], photographs: Sequence[Photograph], **options: Any
) -> FitResult:
    """`fit` to each photograph's landmarks, and then again with the outlines that this finds."""
    first = fit(model, targets, **options)
    turned = [
        (part, photograph)
        for part, photograph in zip(first.parts, photographs, strict=True)
        if first.converged and abs(view_angles(part.pose.rotation)[0]) > _LEAST_YAW
    ]
    if not turned:
        return first
    # BLAS rounds differently on more threads, and a fit to exact landmarks magnifies that.
    with SingleThreaded():
        rows = np.vstack([_equations(model, Projection(model, first.coefficients, *each)) for each in turned])
        if not len(rows):
            return first
        matrix, misses = np.hsplit(rows, [-1])
        outlines = _Equations(matrix, matrix @ first.coefficients + misses[:, 0])
        second = fit(model, [*targets, outlines], **options)
    return replace(second, parts=second.parts[:-1], cost=second.cost - second.parts[-1].cost)


def _equations(model: ShapeModel, seen: Projection) -> Floats:
    """Rows (k, n + 1) of unit error: how k points of the contour move with each mode, and must move."""
    anatomy, mm = anatomy_of(model), seen.millimetre
    rim = np.flatnonzero(anatomy.face & (np.abs(seen.normals @ seen.rotation[2]) < _EDGE_ON))
    outward = unit_rows(seen.normals[rim] @ seen.rotation[:2].T)
    occludes = seen.depth_at(seen.places[rim] + PIXEL * mm * outward) > seen.depths[rim] + _DROP
    rim, outward = rim[occludes], outward[occludes]
    lines = seen.places[rim, None] + mm * _OFFSETS[:, None] * outward[:, None]
    crop = cropped(seen.image, np.vstack([seen.places[anatomy.face], *lines]), mm, PIXEL * mm, 3)
    edges = np.linalg.norm(np.gradient(read_maps(crop.pixels, crop.locate(lines)), _OFFSETS, axis=1), axis=2)
    kept = edges.max(axis=1) > _CONTRAST
    rim, misses = rim[kept], _OFFSETS[(edges * gaussian(_OFFSETS, 0, _NEAR)).argmax(axis=1)][kept]

    # A mode's share of rigid motion is taken up by the pose, which the landmarks hold.
    marks, directions = model.landmark_points, outward[kept] @ seen.rotation[:2] / anatomy.millimetre
    motion = Motion(marks.locate(seen.shape).mean(axis=0))
    at_marks = motion.jacobian(marks.locate(seen.shape)).reshape(-1, motion.size)
    rigid = np.linalg.lstsq(at_marks, marks.locate(model.modes).reshape(model.n_components, -1).T)[0]
    by_pose = np.einsum("kd,kdp->kp", directions, motion.jacobian(seen.shape[rim]))
    by_mode = np.einsum("kd,nkd->kn", directions, model.modes[:, rim]) - by_pose @ rigid

    by_pose *= _POSE_ERRORS * np.repeat([1, anatomy.millimetre, 1], [3, 3, 1])
    root = np.linalg.cholesky(len(rim) * _ERROR**2 * np.eye(len(rim)) + by_pose @ by_pose.T)
    return np.linalg.solve(root, np.column_stack([by_mode, misses]))


class _Equations(Target, ResidualTerm):
    """Linear equations in the identity's coefficients, each with an error of 1."""

    def __init__(self, matrix: Floats, values: Floats) -> None:
        self._matrix, self._values = matrix, values
        self.motion, self.noise, self.count = Motion.fixed(3), 1.0, len(values)

    def terms(self, setup: Setup) -> list[Term]:
        return [self]

    def start(self, weights: Floats, pose: Similarity | None) -> Similarity:
        self._jacobian = np.pad(self._matrix, ((0, 0), (0, len(weights) - self._matrix.shape[1])))
        return Similarity.identity(3)

    def residuals(self, weights: Floats, pose: Similarity) -> Floats:
        return np.asarray(self._jacobian @ weights - self._values)

    def linearise(self, weights: Floats, pose: Similarity) -> tuple[Floats, Floats]:
        return self.residuals(weights, pose), self._jacobian

    def report(self, weights: Floats, pose: Similarity) -> Report:
        return Report(float(np.sqrt(self.cost(weights, pose) / self.count)), "deviations")
