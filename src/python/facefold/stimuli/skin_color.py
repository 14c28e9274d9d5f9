"""Telling skin by its likeness in brightness and hue to the person's own face."""

import numpy as np

from facefold._core.checks import Floats
from facefold.geometry.curves import smoothstep

# How far lit skin strays from its face's median, as a logarithm of brightness. Shadows stray twice as far.
SHADE = 0.6
# Skin has at least about this share of its face's saturation.
_SATURATION = 0.4
# Skin is farther from the backdrop's colour than from the face's, by about this ratio.
_NEARER_SKIN = (0.7, 1.4)
# Added to levels, so that the noise in black has no colour.
FLARE = np.float32(0.02)


def skin_likeness(pixels: Floats, face: Floats, stray: float = SHADE) -> Floats:
    """From 0 to 1, how like working pixels (height, width, channels) are to a face's (n, channels)."""
    usual, logs = (np.log(each.clip(0) + FLARE) for each in (np.median(face, axis=0), pixels))
    shade, hue = logs @ np.full_like(usual, 1 / len(usual)) - usual.mean(), usual - usual.mean()
    # A grey face has no hue, and then brightness alone decides.
    saturation = (logs @ hue + FLARE**2) / (hue @ hue + FLARE**2)
    likeness = smoothstep(abs(shade) / stray, 1.5, 0.5) * smoothstep(saturation / _SATURATION, 0.5, 1.5)
    return likeness.astype(np.float32)


def skin_before(walls: Floats, pixels: Floats, face: Floats, stray: float = SHADE) -> Floats:
    """`skin_likeness`, before walls (n, channels) that may pass for skin, as in warm light or in grey."""
    skin = skin_likeness(pixels, face, stray)
    if skin_likeness(walls, face, stray).any():
        unlike_face, *unlike_walls = (
            np.abs(pixels - each).max(axis=2) for each in (np.median(face, 0), *walls)
        )
        # The farther skin may stray, the nearer it may come to the wall.
        skin *= smoothstep(stray / SHADE * np.min(unlike_walls, 0) / unlike_face.clip(1e-6), *_NEARER_SKIN)
    return skin
