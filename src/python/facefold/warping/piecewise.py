"""The warp that is affine on each triangle of a flat mesh."""

from collections.abc import Callable
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from facefold import _core
from facefold._core.caching import cached_property
from facefold._core.checks import (
    Floats,
    Image,
    Indices,
    Mask,
    as_array,
    as_floats,
    as_image,
    as_image_shape,
    as_indices,
    as_output,
    frozen,
    require_finite,
    sealed,
    well_laid_out,
)

from .sampling import Border, Interpolation, as_sampling
from .triangulation import as_corners, delaunay

# A long batch returns to Python this often, so that Ctrl-C is heard.
_PIXELS_PER_CALL = 1 << 25


class _Options(TypedDict, total=False):
    interpolation: Interpolation
    border: Border
    out: Image | None


class PiecewiseAffine:
    """A warp onto fixed points, prepared for many images. Immutable, picklable and safe across threads.

    Parameters
    ----------
    target : (k, 2) array
        Points (x, y) in the warped image.
    shape : (height, width)
        Of the warped image.
    triangles : (t, 3) int array, optional
        By default, the Delaunay triangulation of ``target``. Where they overlap, the later one wins.

    Examples
    --------
    >>> corners = np.array([[0, 0], [2, 0], [0, 2]])
    >>> enlarge = PiecewiseAffine(corners, (3, 3))
    >>> enlarge(np.array([[10, 20], [30, 40]], np.uint8), corners / 2)
    array([[10, 15, 20],
           [20, 25,  0],
           [30,  0,  0]], dtype=uint8)
    """

    def __init__(self, target: ArrayLike, shape: tuple[int, int], triangles: ArrayLike | None = None) -> None:
        self._target = frozen(as_corners("target", target))
        self._shape = as_image_shape(shape)
        if triangles is None:
            self._triangles = sealed(delaunay(self._target))
        else:
            self._triangles = frozen(as_indices("triangles", triangles, ("triangles", 3), len(self._target)))
        self.coverage = _core.warp.Coverage(self._target, self._triangles, *self._shape)

    @property
    def target(self) -> Floats:
        """The points (k, 2) that sources land on."""
        return self._target

    @property
    def shape(self) -> tuple[int, int]:
        """The (height, width) of warped images."""
        return self._shape

    @property
    def triangles(self) -> Indices:
        """Rows (t, 3) of indices into the points."""
        return self._triangles

    @cached_property
    def triangle_index(self) -> Indices:
        """The triangle that owns each pixel (height, width), or -1."""
        labels = np.empty(self._shape, np.int32)
        self.coverage.label(labels)
        return sealed(labels)

    @cached_property
    def mask(self) -> Mask:
        """The pixels (height, width) inside the mesh or on its border."""
        return sealed(self.triangle_index >= 0)

    @overload
    def __call__(
        self,
        image: ArrayLike,
        source: ArrayLike,
        *,
        return_mask: Literal[False] = ...,
        **options: Unpack[_Options],
    ) -> Image: ...
    @overload
    def __call__(
        self, image: ArrayLike, source: ArrayLike, *, return_mask: Literal[True], **options: Unpack[_Options]
    ) -> tuple[Image, Mask]: ...
    def __call__(
        self,
        image: ArrayLike,
        source: ArrayLike,
        *,
        interpolation: Interpolation = "bilinear",
        border: Border = "zero",
        out: Image | None = None,
        return_mask: bool = False,
    ) -> Image | tuple[Image, Mask]:
        """Warp an image or a batch, so that ``source`` lands on the target. See `warp` for the arguments."""
        sampling = as_sampling(interpolation, border)
        pixels, sources, batch = _as_batch(image, source, len(self._target))
        count, channels = len(sources), pixels.shape[len(batch) + 2 :]
        warped = as_output(out, batch + self._shape + channels, pixels.dtype, pixels, sources)
        images = pixels.reshape(count, 1, *pixels.shape[len(batch) :][:2], -1)
        results = warped.reshape(count, 1, *self._shape, -1)
        masks = np.empty((count, *self._shape), bool) if return_mask else None
        step = _PIXELS_PER_CALL // (self._shape[0] * self._shape[1]) + 1
        for start in range(0, count, step):
            part = slice(start, start + step)
            mask = None if masks is None else masks[part]
            if not _core.warp.warp(self.coverage, images[part], sources[part], sampling, results[part], mask):
                require_finite("image", pixels)
        return warped if masks is None else (warped, masks.reshape(batch + self._shape))

    def interpolate(self, values: ArrayLike) -> Floats:
        """Spread values (k,) or (k, c) at the points over the pixels (height, width[, c]), zero outside.

        Given source points, this is the dense map of where each pixel comes from.
        """
        return spread(self.coverage.interpolate, values, len(self._target), self._shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._target, self._shape, self._triangles)

    def __repr__(self) -> str:
        height, width = self._shape
        return f"<PiecewiseAffine: {len(self._triangles):,} triangles on {width} x {height} pixels>"


@overload
def warp(
    image: ArrayLike,
    source: ArrayLike,
    target: ArrayLike,
    shape: tuple[int, int],
    triangles: ArrayLike | None = ...,
    *,
    return_mask: Literal[False] = ...,
    **options: Unpack[_Options],
) -> Image: ...
@overload
def warp(
    image: ArrayLike,
    source: ArrayLike,
    target: ArrayLike,
    shape: tuple[int, int],
    triangles: ArrayLike | None = ...,
    *,
    return_mask: Literal[True],
    **options: Unpack[_Options],
) -> tuple[Image, Mask]: ...
def warp(
    image: ArrayLike,
    source: ArrayLike,
    target: ArrayLike,
    shape: tuple[int, int],
    triangles: ArrayLike | None = None,
    **options: Any,
) -> Any:
    """Warp an image so that its ``source`` points land on the ``target`` points.

    Parameters
    ----------
    image : (h, w) or (h, w, 1 to 4) array
        uint8, uint16, float32 or float64. A batch has one more axis in front.
    source : (k, 2) array
        Points (x, y) in the image; (n, k, 2) for a batch.
    target, shape, triangles
        As for `PiecewiseAffine`, which prepares them once for many images.
    interpolation : {"bilinear", "nearest", "bicubic"}
        Bicubic keeps fine detail, and may overshoot a float image's range.
    border : {"zero", "edge"}
        What lies beyond the image: zeros, or its outermost pixels repeated.
    out : array, optional
        Where to write the result.
    return_mask : bool
        Also return the pixels that are in the mesh and came from inside the image.

    Returns
    -------
    array
        Of this ``shape``, with the image's channels and type, and zero outside the mesh.
    """
    return PiecewiseAffine(target, shape, triangles)(image, source, **options)


def spread(
    kernel: Callable[[Floats, Floats], None], values: ArrayLike, count: int, shape: tuple[int, ...]
) -> Floats:
    """Run a kernel that interpolates values (count,) or (count, c) over an image of this shape."""
    known = as_floats("values", values, (...,))
    as_array("values", known, (count, "columns") if known.ndim > 1 else (count,))
    columns = known.size // count
    out = np.empty(shape + known.shape[1:], known.dtype)
    kernel(known.reshape(count, columns), out.reshape(*shape, columns))
    return out


def _as_batch(image: ArrayLike, source: ArrayLike, n_points: int) -> tuple[Image, Floats, tuple[int, ...]]:
    """The image or images, their sources (n, k, 2), and the shape of the batch: () or (n,)."""
    sources = as_floats("source", source, (..., n_points, 2), dtype=np.float64)
    pixels = as_array("image", image, (...,))
    if sources.ndim == 2 and pixels.ndim < 4:
        return as_image("image", pixels), sources[None], ()
    if not (pixels.ndim in (3, 4) and len(pixels) and sources.shape[:-2] in ((), pixels.shape[:1])):
        raise ValueError(
            "a batch needs n images (n, height, width[, channels]) and source (n, points, 2), "
            f"not image {pixels.shape} and source {sources.shape}"
        )
    dtype = as_image("each image", pixels[0]).dtype
    sources = np.broadcast_to(sources, (len(pixels), n_points, 2))
    return well_laid_out(pixels, dtype), well_laid_out(sources, np.float64), pixels.shape[:1]
