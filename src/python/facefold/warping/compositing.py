"""The compositor: a weighted sum of warped images, cut out by a matte and laid over a canvas.

The last step is Porter and Duff's (1984) "over". The core does it all a row at a time, so no layer is stored.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from facefold import _core
from facefold._core.checks import Floats, Image, Mask
from facefold.io.pixels import from_working, white_level

from .piecewise import PiecewiseAffine
from .regions import Window


class Layer(NamedTuple):
    """An image, warped on to a mesh. It adds nothing outside the mesh, and repeats its own border."""

    image: Image  # (height, width[, channels]) of any pixel type, with white taken as 1; alpha is ignored
    mesh: PiecewiseAffine  # of the window's shape
    source: Floats  # (k, 2), the mesh's points in the image
    weights: Floats | float = 1.0  # (k,), interpolated over the triangles
    gain: Floats | float = 1.0  # for each of 1 or 3 channels
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"
    takes_root: bool = False  # of the image's values, for a sum that is then squared

    @classmethod
    def unwarped(cls, image: Image) -> Self:
        """An image that has the window's shape already."""
        height, width = image.shape[:2]
        corners = np.array([[-1, -1], [width, -1], [width, height], [-1, height]], float)
        return cls(image, PiecewiseAffine(corners, (height, width), [[0, 1, 2], [0, 2, 3]]), corners)


def composite(
    layers: Sequence[Layer], matte: Layer | None, canvas: Image, window: Window, *, squared: bool = False
) -> Mask:
    """Draw the sum of layers over a window of the canvas, in place, and return where it is opaque.

    Parameters
    ----------
    layers : sequence of Layer
    matte : Layer, or None to cover the whole window
        Its one channel, clipped to [0, 1], is the opacity. For a feathered edge, give the distance inside an
        outline, with a gain of one over the feather's width.
    canvas : (height, width[, channels]) array
        A scene or a `plain_canvas`, contiguous, of any pixel type. It may have alpha.
    window : Window
    squared : bool
        Whether the layers sum to the square root of the picture.

    Examples
    --------
    >>> canvas, window = np.zeros((1, 3), np.uint8), Window(slice(0, 1), slice(1, 3))
    >>> white, matte = Layer.unwarped(np.ones((1, 2))), Layer.unwarped(np.array([[0.2, 1]]))
    >>> composite([white], matte, canvas, window).tolist(), canvas.tolist()
    ([[False, False, True]], [[0, 51, 255]])
    """
    mask = np.zeros(canvas.shape[:2], bool)
    box = window.rows.start, window.columns.start, *window.shape
    _core.layers.draw(
        [*map(_for_core, layers)], matte and _for_core(matte), box, squared, np.atleast_3d(canvas), mask
    )
    return mask


def blend(layers: Sequence[Layer], channels: int) -> Floats:
    """The layers' sum alone, as working pixels (height, width, 1 or 3), to be changed before it is drawn."""
    height, width = layers[0].mesh.shape
    total = np.zeros((height, width, channels), np.float32)
    composite(layers, None, total, Window(slice(0, height), slice(0, width)))
    return total


def plain_canvas(shape: tuple[int, ...], dtype: DTypeLike, color: Floats) -> Image:
    """A picture of one working colour (channels,). If that lacks the picture's alpha, it is transparent."""
    canvas = np.empty(shape, dtype)
    row = np.zeros_like(np.atleast_3d(canvas)[0])
    row[:, : len(color)] = from_working(color, dtype)
    np.atleast_3d(canvas)[:] = row  # Whole rows repeat far faster than pixels.
    return canvas


def _for_core(layer: Layer) -> "_core.layers._Layer":
    white = white_level(layer.image.dtype) ** (0.5 if layer.takes_root else 1)
    return (
        layer.mesh.coverage,
        np.ascontiguousarray(np.atleast_3d(layer.image)),
        np.ascontiguousarray(layer.source, np.float64),
        np.full(len(layer.source), layer.weights, np.float64),
        (np.full(3, layer.gain) / white).tolist(),
        layer.interpolation == "bicubic",
        layer.takes_root,
    )
