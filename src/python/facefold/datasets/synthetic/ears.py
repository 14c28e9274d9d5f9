"""The ear: a shell in rings about its canal, out to the rim and round its back into the head."""

import numpy as np

from ..._checks import Floats
from ..fields import bell, ramp, spline
from .patches import Patch

_CANAL = (69.0, -14.0, -7.0)
_FLARE = 0.36
# fmt: off
# Degrees from straight ahead, over the top: the distance from the canal to the rim.
_OUTLINE = {0: 10, 45: 15, 75: 27, 105: 34, 135: 30, 180: 21, 225: 20, 255: 24, 280: 25, 310: 16}
_SECTION = {
    #             share of the way to the rim, height
    "canal":     (0.0,  1.0),
    "bowl":      (0.3,  1.0),
    "bowl wall": (0.46, 3.0),
    "antihelix": (0.58, 6.5),
    "groove":    (0.76, 4.5),
    "helix":     (0.86, 8.0),
    "rim":       (1.0,  6.5),
    "back":      (0.93, 2.0),
    "root":      (0.62, -16.0),
}
# fmt: on
_LOBE_ANGLE = 272


def ear() -> Patch:
    """The ear on the side of positive x."""
    degrees = np.linspace(0, 360, 33)
    section = np.array(list(_SECTION.values()))
    share, height = spline(np.arange(len(section)), section, np.arange(0, len(section) - 0.9, 0.5)).T[
        ..., None
    ]
    radius = share * _outline(degrees)
    up, forward = radius * np.sin(np.radians(degrees)), radius * np.cos(np.radians(degrees))

    on_face = np.arange(len(share))[:, None] <= 2 * list(_SECTION).index("helix")
    lobe = bell(degrees, _LOBE_ANGLE, 35) * ramp(share, 0.45, 0.65) * on_face
    height = height + (7 - height) * lobe
    # In front the rim sinks into the cheek.
    height -= 7.5 * ramp(forward, 2, 11) * ramp(share, 0.6, 1)
    outward = height - _FLARE * np.minimum(forward, 0) * ramp(height, -16, 2) + 0.12 * up
    return Patch("ear", _CANAL + np.stack([outward, up, forward], axis=-1)[:, ::-1])


def _outline(degrees: Floats) -> Floats:
    angles = np.add.outer([-360, 0, 360], list(_OUTLINE)).ravel()
    return spline(angles, np.tile(list(_OUTLINE.values()), 3), degrees % 360)
