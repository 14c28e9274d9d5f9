"""The yaw of a face, from its shading.

To landmarks a deep nose and a turn look alike, but the light on each patch of skin tells them apart.
"""

from collections.abc import Sequence

import numpy as np

from .._checks import Floats, Image
from ..appearance import ReferenceFrame
from ..warping import remap
from .meshes import grid
from .patches import Patches
from .view_model import ViewModel, grey

# Faces are compared at most this many pixels high, in so many patches, and this far inside their outline.
_SIZE = 64
_ACROSS = 10
_RIM = 1.0
# The ridge, as a share of a patch's variance, and the share of the median patch's that is added to that.
_PENALTY = 0.02
_FLOOR = 0.01
# A patch's misfit is taken with this share of the median's, so that no chance agreement decides.
_DOUBT = 0.5


class YawGauge:
    """Generalised least squares in each patch of a view, learnt from ``around``: views of its scheme.

    A few people show how a patch varies, though not how a whole face does.
    """

    def __init__(self, view: ViewModel, around: Sequence[ViewModel]) -> None:
        self._view, scale = view, min(_SIZE / max(view.frame.shape), 1)
        self._frame = ReferenceFrame(view.frame.landmarks * scale, view.frame.triangles)
        depth = remap(view.outline, grid(self._frame.shape, 1) / scale)
        self._patches = Patches(depth >= min(_RIM, depth.max()), _ACROSS)

        features = np.dstack([self._features(other, other.faces()) for other in around])
        yaws = np.concatenate([np.full(len(other.details), other.yaw, np.float32) for other in around])
        self._yaw, self._mean = float(yaws.mean()), features.mean(axis=2, keepdims=True)
        turns = yaws - self._yaw
        slope = (features @ turns / (turns @ turns))[..., None]
        residuals = features - self._mean - slope * turns
        covariance = residuals @ residuals.swapaxes(1, 2)
        variance = np.einsum("pxx->p", covariance) / len(yaws)
        penalty = _PENALTY * (variance + _FLOOR * np.median(variance)) + 1e-6
        identity = np.eye(features.shape[1], dtype=np.float32)
        self._precision = np.linalg.inv(covariance + penalty[:, None, None] * identity)
        self._filters = self._precision @ slope
        self._information = _dot(self._filters, slope) + 1e-20

    def __call__(self, image: Image, landmarks: Floats) -> tuple[float, float]:
        """The yaw of a photograph, and the standard deviation of its patches' own answers.

        A patch counts for less the less it is like the training people's.
        """
        view = self._view
        texture, _, _ = view.measure(image, landmarks, view.yaw)
        offsets = self._features(view, view.frame.spread(grey(texture))) - self._mean
        evidence = _dot(self._filters, offsets)
        misfit = (_dot(self._precision @ offsets, offsets) - evidence**2 / self._information).clip(0)
        weights = self._information / (misfit + _DOUBT * np.median(misfit) + 1e-12)
        turns = evidence / self._information
        turn = np.average(turns, weights=weights)
        return self._yaw + float(turn), float(np.sqrt(np.average((turns - turn) ** 2, weights=weights)))

    def _features(self, view: ViewModel, greys: Floats) -> Floats:
        """Pictures (height, width, m) of a view's frame as patches (patches, pixels, m) of contrast."""
        faces = np.ascontiguousarray(greys.transpose(2, 0, 1))
        textures = np.hstack([self._frame.sample(face, view.frame.landmarks) for face in faces])
        levels = self._frame.spread(np.log(textures.clip(0) + 0.05))
        return self._patches.varying(self._patches.split(levels))


def _dot(first: Floats, second: Floats) -> Floats:
    return np.asarray((first * second).sum(axis=(1, 2)), np.float64)
