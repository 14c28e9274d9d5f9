"""The piecewise-affine warp, with both passes in the compiled core."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from facefold import _core
from facefold._core import checks
from facefold.warping.piecewise import PiecewiseAffine
from facefold.warping.sampling import Border, Interpolation, as_sampling

from .checks import as_floats, as_tensor, common_batch, expanded, require_cpu
from .operators import PREPARED, Differentiable, handle_of, last_derivative, operator, traced_whole

_MOST_INTERLEAVED = 4
# A layout spells an image's axes. In this one the channels come first in the shape, and last in memory.
_CHANNELS_LAST = "Chw"


def warp(
    image: Tensor,
    source: Any,
    piecewise_affine: PiecewiseAffine,
    *,
    channels_first: bool = False,
    interpolation: Interpolation = "bilinear",
    border: Border = "zero",
) -> Tensor:
    """Warp images so that ``source`` lands on a prepared target. Differentiable by ``image`` and ``source``.

    Parameters
    ----------
    image : (..., height, width, 1 to 4) tensor
        Or (..., height, width), with the same batch axes as ``source``.
    source : (..., k, 2) tensor or array
        Points (x, y) in the image, in pixels. Its batch axes broadcast with the image's.
    piecewise_affine : PiecewiseAffine
    channels_first : bool
        The image is (..., channels, height, width), with any number of channels.
    interpolation, border
        As for `facefold.warp`.

    Returns
    -------
    tensor
        Laid out as the image, with the target's height and width, and zero outside the mesh.
    """
    if not isinstance(piecewise_affine, PiecewiseAffine):
        came = type(piecewise_affine).__name__
        raise ValueError(f"piecewise_affine must be a facefold.PiecewiseAffine(target, shape), not {came}")
    image = as_floats("image", image, ("channels",) * channels_first + ("height", "width"))
    source = source if isinstance(source, Tensor) else as_tensor(source, torch.float64)
    source = as_floats("source", source, ("points", 2))
    require_cpu(image=image, source=source)

    if channels_first:
        is_interleaved = image.stride(-3) == 1 and image.shape[-3] <= _MOST_INTERLEAVED
        layout = _CHANNELS_LAST if is_interleaved else "chw"
    elif image.ndim == source.ndim and (
        image.shape[-1] > _MOST_INTERLEAVED or image.shape[:-2] == source.shape[:-2]
    ):
        layout = "hw"
    elif image.ndim >= 3 and image.shape[-1] <= _MOST_INTERLEAVED:
        layout = "hwc"
    else:
        raise ValueError(
            f"image must be (..., height, width, 1 to 4), or grey with the batch axes of source "
            f"{tuple(source.shape)}, not {tuple(image.shape)}; "
            "for (..., channels, height, width), pass channels_first=True"
        )
    batch = common_batch(image=image.shape[: -len(layout)], source=source.shape[:-2])
    tensors = expanded(image, batch, len(layout)), expanded(source, batch, 2)
    warped: Tensor = _apply(*tensors, handle_of(piecewise_affine), layout, interpolation, border)
    return warped


class _Warp(Differentiable):
    @staticmethod
    def forward(*arguments: Any) -> Any:
        return _warp(*arguments)

    @staticmethod
    def backward(context: Any, cotangents: Tensor) -> tuple[Tensor | None, ...]:
        by_image, by_source = context.needs_input_grad[:2]
        arguments = *context.saved_tensors, *context.settings, by_image, by_source
        image, source = last_derivative(_warp_backward, cotangents, *arguments)
        return image if by_image else None, source if by_source else None, None, None, None, None


_apply = traced_whole(_Warp)


def _like_warped(image: Tensor, source: Tensor, handle: int, layout: str, *_: str) -> Tensor:
    return _empty(image, layout, PREPARED[handle].shape)


def _like_gradients(cotangents: Tensor, image: Tensor, source: Tensor, *settings: Any) -> tuple[Tensor, ...]:
    _, layout, _, _, by_image, by_source = settings
    nothing = (*source.shape[:-2], 0)
    image_gradient = _empty(image, layout) if by_image else image.new_empty(nothing)
    return image_gradient, source.new_empty(source.shape if by_source else nothing)


def _empty(like: Tensor, layout: str, size: tuple[int, int] | None = None) -> Tensor:
    """An image as the operators lay out their results, with another height and width if they are given."""
    if layout == _CHANNELS_LAST:
        return _empty(like.movedim(-3, -1), "hwc", size).movedim(-1, -3)
    axis = like.ndim - len(layout) + layout.index("h")
    return like.new_empty((*like.shape[:axis], *size, *like.shape[axis + 2 :]) if size else like.shape)


@operator(_like_warped, batched=2)
def _warp(image: Tensor, source: Tensor, handle: int, layout: str, interpolation: str, border: str) -> Tensor:
    prepared: PiecewiseAffine = PREPARED[handle]
    pixels = _as_planes(image, layout)
    checks.as_image_shape(pixels.shape[2:4], "image")
    shape = (..., len(prepared.target), 2)
    points = checks.as_floats("source", source.numpy(force=True), shape, dtype=np.float64)
    # NumPy asks for huge pages, which make a large result much quicker to fill.
    warped = np.empty(pixels.shape[:2] + prepared.shape + pixels.shape[4:], pixels.dtype)
    inputs = pixels, points.reshape(-1, *points.shape[-2:]), as_sampling(interpolation, border)
    if not _core.warp.warp(prepared.coverage, *inputs, warped, None):
        raise ValueError("image holds a NaN or an infinity where the warp reads it")
    return _from_planes(warped, layout, points.shape[:-2])


@operator(_like_gradients, batched=3)
def _warp_backward(
    cotangents: Tensor,
    image: Tensor,
    source: Tensor,
    handle: int,
    layout: str,
    interpolation: str,
    border: str,
    by_image: bool,
    by_source: bool,
) -> tuple[Tensor, Tensor]:
    pixels, points = _as_planes(image, layout), source.numpy(force=True)
    batch, sources = points.shape[:-2], points.astype(np.float64, "C").reshape(-1, *points.shape[-2:])
    by_pixels = np.empty_like(pixels) if by_image else None
    by_points = np.empty_like(sources) if by_source else None
    inputs = pixels, sources, as_sampling(interpolation, border), _as_planes(cotangents, layout)
    _core.warp.backward(PREPARED[handle].coverage, *inputs, by_pixels, by_points)
    by_points = np.empty((*batch, 0)) if by_points is None else by_points.reshape(points.shape)
    image_gradient = (
        image.new_empty((*batch, 0)) if by_pixels is None else _from_planes(by_pixels, layout, batch)
    )
    return image_gradient, torch.from_numpy(by_points.astype(points.dtype))


def _as_planes(images: Tensor, layout: str) -> checks.Floats:
    """As (count, planes, height, width, interleaved channels), in the same memory if that is contiguous."""
    values = images.numpy(force=True)
    if layout == _CHANNELS_LAST:
        values, layout = values.swapaxes(-3, -2).swapaxes(-2, -1), "hwc"
    batch, item = values.shape[: -len(layout)], values.shape[-len(layout) :]
    shape = {"hw": (1, *item, 1), "hwc": (1, *item), "chw": (*item, 1)}[layout]
    return np.ascontiguousarray(values).reshape(math.prod(batch), *shape)


def _from_planes(planes: checks.Floats, layout: str, batch: tuple[int, ...]) -> Tensor:
    """The reverse of `_as_planes`."""
    item = planes.shape[1:4] if layout == "chw" else planes.shape[2 : 2 + len(layout)]
    values = planes.reshape(batch + item)
    return torch.from_numpy(values.swapaxes(-2, -1).swapaxes(-3, -2) if layout == _CHANNELS_LAST else values)
