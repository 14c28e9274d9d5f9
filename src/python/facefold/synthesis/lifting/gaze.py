"""Making an eye look ahead. One that looks aside would cross its mirror image, or part from it.

Lengths are in mm.
"""

import numpy as np

from facefold._core.checks import Floats, Image
from facefold.geometry.curves import gaussian, smoothstep
from facefold.io.pixels import to_working
from facefold.warping import remap

from .relief import Relief

# The iris is the darkest stretch of this radius, at one of these shares of the way across the eye.
_IRIS, _SHARES = 5.0, np.linspace(0, 1, 41)
_CLEAR_OF_CORNERS = np.abs(_SHARES - 0.5) < 0.31
# Seen from the side, an iris that looks ahead seems to lie this far from the eye's middle, towards the nose.
_AHEAD = (0, 2)
# Its move fades out over these distances across the eye, and up and down.
_ACROSS, _UP = (14, 4), (12, 5)


def gaze_shift(image: Image, relief: Relief, eye: Floats, points: Floats) -> Floats:
    """The moves (3, n) of a relief's points (3, n) that turn ahead the eye at iBUG points (6, 2)."""
    between_lids = (eye[:4] + eye[[0, 5, 4, 3]]) / 2
    line = np.column_stack([np.interp(3 * _SHARES, range(4), axis) for axis in between_lids.T])
    levels = to_working(remap(image, relief.placement(line)[None], border="edge"), 1).ravel()
    x, y, _ = (relief.read(relief.points, line) @ relief.rotation).T
    near = gaussian(x[:, None], x, _IRIS)
    iris = np.where(_CLEAR_OF_CORNERS, near @ levels / near.sum(axis=1), np.inf).argmin()
    inset, axes = abs(x[0] + x[-1]) / 2 - abs(x[iris]), relief.rotation.T.astype(np.float32)
    move = float(np.sign(x[iris]) * (inset - np.clip(inset, *_AHEAD)))
    across, up = np.abs(axes[:2] @ points - np.array([[x[iris]], [y[iris]]], np.float32))
    return np.outer(move * axes[0], smoothstep(across, *_ACROSS) * smoothstep(up, *_UP))
