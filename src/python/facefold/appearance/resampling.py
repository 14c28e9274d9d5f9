"""Part of a photograph at a lower resolution, without aliasing."""

import numpy as np

from .._checks import Floats, Image
from ..pixels import to_working


def reduced(image: Image, points: Floats, shrink: float, channels: int) -> tuple[Floats, Floats]:
    """Working pixels around ``points``, fit to be sampled ``shrink`` pixels apart, and the points in them."""
    from scipy import ndimage

    last = np.array(image.shape[1::-1])
    low = np.clip(np.floor(points.min(axis=0) - 2 * shrink), 0, last - 1).astype(int)
    high = np.clip(np.ceil(points.max(axis=0) + 2 * shrink) + 1, low + 1, last).astype(int)
    crop = to_working(image[low[1] : high[1], low[0] : high[0]], channels)
    blur = 0.5 * np.sqrt(max(shrink**2 - 1, 0))
    return ndimage.gaussian_filter(crop, (blur, blur, 0), truncate=2.5), points - low
