"""The arguments that `turn` and `PoseModel.synthesize` share."""

import numpy as np
from numpy.typing import ArrayLike

from facefold._core.checks import Floats, Image, as_array, as_floats
from facefold.appearance.sources import Source
from facefold.detection import find_in_group
from facefold.io.pixels import white_level


def given_or_detected(
    image: Image, landmarks: Source | None, face: int | None
) -> tuple[Source, list[Floats]]:
    """The landmarks, or if they are None, the detector's for this ``face``; and all that it detected."""
    if landmarks is not None and face is not None:
        raise ValueError("face chooses among detected faces, so it cannot be given with landmarks")
    return find_in_group(image, face) if landmarks is None else (landmarks, [])


def as_background(background: ArrayLike, image: Image, channels: int) -> Floats:
    """A working colour (channels,), from one level or a level for each channel in the image's own range."""
    color, white = np.atleast_1d(as_floats("background", background, (...,))), white_level(image.dtype)
    as_array("background", color, (tuple({1, channels}),))
    if image.dtype.kind == "u" and not 0 <= color.min() <= color.max() <= white:
        raise ValueError(f"background must be from 0 to {white}, not {color}")
    return np.broadcast_to(color / white, channels)
