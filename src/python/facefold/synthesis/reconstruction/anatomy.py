"""What painting a head needs to know of its model: regions, symmetry, and two ways to smooth over it."""

import numpy as np

from facefold._core.checks import Floats, Mask
from facefold.datasets.coloring import scalp_of
from facefold.datasets.eye_parts import opaque_triangles
from facefold.detection import ibug
from facefold.geometry.alignment import unit_rows
from facefold.geometry.curves import gaussian, smoothstep
from facefold.geometry.surface import pieces_of
from facefold.io.model_base import once_per_model
from facefold.shape.model import ShapeModel

# The landmarks of the eyes and the lips, which a texture must meet.
FEATURES = slice(36, ibug.COUNT)
# Lengths are in mm on the standard head.
_FEATURE_REACH = 10.0
# Lets features that touch on the model, as shut lips do, disagree a little.
_SLACK = 0.01
# Seen from here, the eyes and lips face forward, so a frontal photograph paints them all.
_BACK = (0, -30, -80)
_BROW, _RIDGE = 15.0, 8.0
_CELL = 30.0
_DOUBT, _DOUBT_GROWTH = 2.0, 0.2
# Below the chin, clothes take over from the neck.
_COLLAR = (0.0, 25.0)


class Anatomy:
    """Arrays over the v vertices of a model that has the 68 iBUG landmarks.

    Attributes
    ----------
    millimetre : float
        In the model's units.
    regions : (v, 3) array
        The share of each vertex that is skin, scalp, and eyes or teeth.
    bare : (v,) array
        1 above the collar, and 0 below it.
    face : (v,) bool array
        From the chin to the brows, in front of the ears.
    doubt : (v,) array
        How far, in mm, the person's surface may be from the fitted one. It grows away from the landmarks.
    outward : (v, 3) array
        The way that the head as a whole faces there.
    ridge : (v,) array
        1 on the ridge of the nose, and 0 away from it.
    partners : (v,) int array
        Each vertex's mirror image.
    influence : (v, features) array
        How far each vertex follows each of the `FEATURES`.
    """

    def __init__(self, model: ShapeModel) -> None:
        from scipy.sparse import csr_array
        from scipy.spatial import KDTree
        from scipy.spatial.distance import cdist

        landmarks = model.landmark_points.locate(model.mean)
        standard = ibug.to_standard_head(landmarks)
        points, marks = standard(model.mean), standard(landmarks)
        self.millimetre, self.triangles = 1 / standard.scale, opaque_triangles(model)
        scalp = scalp_of(points, marks)
        pieces = pieces_of(len(points), self.triangles)
        # Loose pieces that are no ears: eyeballs, teeth and gums.
        is_loose = pieces != np.bincount(pieces).argmax()
        inner = is_loose & (np.abs(points[:, 0]) < marks[ibug.JAW, 0].max() * 0.8)
        self.regions = np.column_stack([1 - scalp - inner, scalp * ~inner, inner]).clip(0).astype(np.float32)
        self.bare = smoothstep(marks[ibug.CHIN, 1] - points[:, 1], *_COLLAR[::-1])
        between = (marks[ibug.CHIN, 1] < points[:, 1]) & (points[:, 1] < marks[:, 1].max() + _BROW)
        self.face = between & (points[:, 2] > marks[:, 2].min()) & ~inner
        distances = cdist(points, marks)
        self.doubt = (_DOUBT + _DOUBT_GROWTH * distances.min(axis=1)).astype(np.float32)
        self.outward = unit_rows((points - _BACK) * [1, 0.5, 1])
        self.ridge = gaussian(distances[:, ibug.NOSE_TOP : ibug.NOSE_TOP + 3].min(axis=1), 0, _RIDGE)
        # Normals tell apart the lips, which touch.
        places = np.hstack([points, model.topology.vertex_normals(model.mean)])
        self.partners = KDTree(places, balanced_tree=False).query(places * np.tile([-1, 1, 1], 2))[1]
        # An exponential kernel hardly overshoots between close points.
        features = marks[FEATURES]
        gram = np.exp(cdist(features, features) / -_FEATURE_REACH) + _SLACK * np.eye(len(features))
        nearness = np.exp(np.divide(distances[:, FEATURES], -_FEATURE_REACH, dtype=np.float32))
        self.influence = nearness @ np.linalg.inv(gram).astype(np.float32)

        rows, columns = np.repeat(self.triangles, 3, axis=1).ravel(), np.tile(self.triangles, 3).ravel()
        shares = (1 / np.bincount(rows)[rows]).astype(np.float32)
        self._one_rings = csr_array((shares, (rows, columns)), shape=(len(points),) * 2)
        cells = np.unique(np.rint(points / _CELL), axis=0, return_inverse=True)[1]
        shares = (1 / np.bincount(cells)[cells]).astype(np.float32)
        self._cells = csr_array((shares, (cells, np.arange(len(points)))))
        squares = cdist(points, self._cells @ points, "sqeuclidean").astype(np.float32)
        self._kernel = (1 + squares / _CELL**2) ** -3

    def average(self, values: Floats | Mask) -> Floats:
        """The mean of values (v, ...) over each vertex's triangles."""
        return np.asarray(self._one_rings @ values)

    def spread(self, values: Floats, weights: Floats) -> Floats:
        """Smooth values (v, k, c) everywhere, from those (v, c) that have each of k weights (v, k).

        This is Shepard's interpolation (1968), between the cells of a coarse grid.
        """
        known = weights[:, :, None] * np.column_stack([values, np.ones(len(values), np.float32)])[:, None]
        sums = self._kernel @ (self._cells @ known.reshape(len(known), -1)).astype(np.float32)
        sums = sums.reshape(known.shape)
        return np.asarray(sums[..., :-1] / np.maximum(sums[..., -1:], np.finfo(np.float32).tiny))


@once_per_model
def anatomy_of(model: ShapeModel) -> Anatomy:
    return Anatomy(model)
