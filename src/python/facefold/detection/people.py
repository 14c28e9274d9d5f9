"""Telling people from their scene, with the selfie segmenter in MediaPipe's wheel."""

import numpy as np

from facefold._core.checks import Floats
from facefold.io.pixels import from_working
from facefold.warping.filters import read_maps
from facefold.warping.regions import pixel_grid

from .process import infer
from .weights import in_wheel

_SIDE = 256


def find_people(colors: Floats) -> Floats | None:
    """The chance that each of these working colours (height, width, 3) shows a person.

    None without the segmenter. The picture should be upright, and about as fine as the network's.
    """
    if not in_wheel():
        return None
    shape = colors.shape[:2]
    step = np.divide(shape[::-1], _SIDE, dtype=np.float32)
    picture = read_maps(colors / max(colors.max(), 1e-6), (pixel_grid((_SIDE, _SIDE)) + 0.5) * step - 0.5)
    try:
        (mask,) = infer("people", from_working(picture, np.uint8))
    except (ImportError, OSError):  # as when the wheel lacks OpenGL, or has the wrong protobuf
        return None
    return read_maps(mask.reshape(_SIDE, _SIDE), (pixel_grid(shape) + 0.5) / step - 0.5)
