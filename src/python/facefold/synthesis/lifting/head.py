"""The head in a photograph: a model fitted to its landmarks."""

from dataclasses import dataclass

import numpy as np

from facefold._core.checks import Floats
from facefold.detection import ibug, to_ibug
from facefold.fitting.fit import fit
from facefold.geometry.alignment import Similarity, size_of
from facefold.shape.model import ShapeModel
from facefold.shape.outline import landmarks_in_view
from facefold.targets import Landmarks
from facefold.targets.landmarks.calibration import is_from_mesh

from .uv_map import uv_map_of

# As a share of the size of landmarks that are not the detector's. Their errors go together, and a fit that
# took them for chance would follow them with an unlikely depth.
_NOISE = 0.05
# In mm: the miss beyond which a landmark is taken for a mistake.
_STRAY = 15.0


@dataclass(frozen=True, eq=False)
class Head:
    """A head, and the pose that lays it on the photograph.

    Attributes
    ----------
    model : ShapeModel
    pose : Similarity
    vertices : (v, 3) array
        In the model's frame.
    misses : (68, 3) array
        From its landmarks to the photograph's, in the model's frame.
    """

    model: ShapeModel
    pose: Similarity
    vertices: Floats
    misses: Floats

    def landmarks(self, rotation: Floats) -> Floats:
        """The photograph's landmarks (68, 3) in the model's frame, with the jaw's on a view's outline."""
        return landmarks_in_view(self.model, self.vertices, rotation).locate(self.vertices) + self.misses


def fit_head(model: ShapeModel, landmarks: Floats) -> Head:
    """The head whose landmarks are iBUG's (68, 2), or the detector's."""
    points = landmarks if len(landmarks) == ibug.COUNT else to_ibug(landmarks)
    given = points[np.isfinite(points).all(axis=1)]
    is_detected = points is not landmarks or (len(given) == ibug.COUNT and is_from_mesh(points))
    result = fit(model, Landmarks(landmarks, noise=None if is_detected else _NOISE * size_of(given)))
    if not result.converged:
        raise ValueError(f"no face could be fitted to landmarks: {result.reason}")
    pose, vertices = result.pose, model.decode(result.coefficients, result.expression)
    fitted = landmarks_in_view(model, vertices, pose.rotation).locate(vertices)
    misses = (points - pose(fitted)[:, :2]) @ pose.rotation[:2] / pose.scale
    misses[~(np.linalg.norm(misses, axis=1) < _STRAY * uv_map_of(model).millimetre)] = 0
    return Head(model, pose, vertices, misses)
