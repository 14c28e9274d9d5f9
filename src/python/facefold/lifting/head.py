"""The head in a photograph: a model fitted to its landmarks, then bent so that it meets them."""

from dataclasses import dataclass

import numpy as np

from .._checks import Floats
from ..alignment import Similarity
from ..camera import view_angles, view_rotation
from ..fitting import fit
from ..shape.model import ShapeModel
from ..shape.outline import landmarks_in_view
from ..targets import Landmarks
from .chart import chart_of

# In mm: how far a landmark's correction spreads, and the miss beyond which it is taken for a mistake.
_REACH = 15.0
_STRAY = 15.0
# Lets landmarks that touch on the model, as shut lips do, disagree a little.
_SLACK = 0.01


@dataclass(frozen=True, eq=False)
class Head:
    """Vertices (v, 3) in the model's frame, and the pose that lays them on the photograph."""

    model: ShapeModel
    vertices: Floats
    pose: Similarity

    @property
    def yaw(self) -> float:
        """In the photograph, in degrees."""
        return view_angles(self.pose.rotation)[0]

    def turned(self, yaw: float) -> Similarity:
        """The pose at another yaw, with the same pitch and roll, and the face's middle where it was."""
        landmarks = self.model.landmark_points.locate(self.vertices)
        pivot = (landmarks.min(axis=0) + landmarks.max(axis=0)) / 2
        scale, rotation = self.pose.scale, view_rotation(yaw, *view_angles(self.pose.rotation)[1:])
        return Similarity(scale, rotation, self.pose(pivot) - scale * rotation @ pivot)

    def landmarks(self, pose: Similarity) -> Floats:
        """The landmarks (68, 3) in the camera frame, with the far side of the jaw on the outline."""
        return pose(landmarks_in_view(self.model, self.vertices, pose.rotation).locate(self.vertices))


def fit_head(model: ShapeModel, landmarks: Floats) -> Head:
    """The head whose landmarks are these (68, 2)."""
    from scipy.spatial.distance import cdist

    result = fit(model, Landmarks(landmarks))
    if failure := result.parts[0].failure:
        raise ValueError(f"landmarks are not those of a face: {failure}")
    pose, posed = result.pose, result.vertices.astype(np.float64)
    fitted = Head(model, pose.inverse()(posed), pose).landmarks(pose)
    millimetre = chart_of(model).millimetre * pose.scale

    misses = landmarks - fitted[:, :2]
    trusted = np.linalg.norm(misses, axis=1) < _STRAY * millimetre

    def influence(points: Floats) -> Floats:
        weights: Floats = np.exp(cdist(points, fitted[trusted]) / (-_REACH * millimetre))
        return weights

    pulls = np.linalg.solve(influence(fitted[trusted]) + _SLACK * np.eye(trusted.sum()), misses[trusted])
    posed[:, :2] += influence(posed) @ pulls
    return Head(model, pose.inverse()(posed), pose)
