"""Pixels of any type and channel count, to and from one working form.

The working form is float32 with 0 for black and 1 for white, and a last axis of 1 (grey) or 3 (RGB).
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from facefold import _core
from facefold._core.checks import Floats, Image

LUMA = np.array(_core.layers.LUMA, np.float32)
# A mean level is under 1 in the working form, and over this if its floats run to 255.
OVER_RANGE = 2.0
WHITE_IS_ONE = "white is 1 in a float image, so divide floats that run to 255 by 255"


def white_level(dtype: DTypeLike) -> int:
    """The value of white: 255, 65535, or 1 for floats."""
    kind = np.dtype(dtype)
    return 1 if kind.kind == "f" else (1 << 8 * kind.itemsize) - 1


def require_white_at_one(name: str, image: Image) -> None:
    """Refuse floats that run to 255."""
    colors = np.atleast_3d(image)[::8, ::8, : color_channels(image)]
    if image.dtype.kind == "f" and (level := colors.mean()) > OVER_RANGE:
        raise ValueError(f"{name} averages {level:.3g}, but {WHITE_IS_ONE}")


def color_channels(image: Image) -> int:
    """3 for an RGB image and 1 for a grey one, with or without alpha."""
    return 3 if image.ndim == 3 and image.shape[2] >= 3 else 1


def with_channels(pixels: Floats, channels: int) -> Floats:
    """Float pixels (..., 1 to 4) as grey (..., 1) or RGB (..., 3). Alpha is dropped."""
    if pixels.shape[-1] < 3:
        return pixels[..., :1] if channels == 1 else np.repeat(pixels[..., :1], 3, axis=-1)
    return pixels[..., :3] if channels == 3 else pixels[..., :3] @ LUMA[:, None]


def to_working(image: Image, channels: int | None = None) -> Floats:
    """An image as a new (height, width, 1 or 3) array in the working form.

    Examples
    --------
    >>> to_working(np.array([[0, 255]], np.uint8)).tolist()
    [[[0.0], [1.0]]]
    """
    pixels = np.divide(np.atleast_3d(image), white_level(image.dtype), dtype=np.float32)
    return np.ascontiguousarray(with_channels(pixels, channels or color_channels(image)))


def from_working(pixels: Floats, dtype: DTypeLike) -> NDArray[Any]:
    """Working pixels of any shape as ``dtype``. Integers are rounded and clipped; floats are neither."""
    if white_level(dtype) == 1:
        return pixels.astype(dtype, copy=False)
    levels = np.empty(pixels.shape, dtype)
    _core.layers.quantize(np.ascontiguousarray(pixels, np.float32).reshape(-1), levels.reshape(-1))
    return levels


def as_picture(pixels: Image) -> Image:
    """Pixels (height, width, channels) as users get them: grey has no channel axis."""
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def to_linear(levels: Floats) -> Floats:
    """sRGB levels from 0 to 1 as linear light."""
    return np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)


def from_linear(light: Floats) -> Floats:
    """Linear light as sRGB levels."""
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
