"""Checks on tensors. They read no values, so that they can be compiled and vectorised."""

from typing import Any

import torch
from torch import Tensor


def as_floats(name: str, value: Any, axes: tuple[int | str, ...]) -> Tensor:
    """A float32 or float64 tensor that ends in these axes, each a length or a name for any length.

    Half precision, as from `torch.autocast`, is widened: it has too few digits for geometry.
    """
    if not isinstance(value, Tensor) or not value.is_floating_point():
        came = value.dtype if isinstance(value, Tensor) else type(value).__name__
        raise ValueError(f"{name} must be a tensor of floats, not {came}")
    shape = value.shape
    for place, axis in enumerate(axes, len(shape) - len(axes)):
        if place < 0 or (isinstance(axis, int) and axis != shape[place]):
            raise ValueError(f"{name} must have shape (..., {', '.join(map(str, axes))}), not {tuple(shape)}")
    return value if value.dtype in (torch.float32, torch.float64) else value.float()


def as_tensor(value: Any, dtype: torch.dtype | None = None) -> Tensor:
    """A tensor in this type. An array is copied, since PyTorch cannot share one that is read-only."""
    if isinstance(value, Tensor):
        return value.to(dtype)
    return torch.tensor(value.copy() if hasattr(value, "strides") else value, dtype=dtype)


def common_batch(**batches: tuple[int, ...]) -> tuple[int, ...]:
    """The shape that the arguments' leading axes broadcast to."""
    first, *others = batches.values()
    if others == [first] * len(others):
        return first
    try:
        return tuple(torch.broadcast_shapes(first, *others))  # type: ignore[no-untyped-call]
    except RuntimeError:
        came = " and ".join(f"{name} {tuple(batch)}" for name, batch in batches.items())
        raise ValueError(f"the batch axes of {came} do not broadcast") from None


def expanded(tensor: Tensor, batch: tuple[int, ...], item_axes: int) -> Tensor:
    """The tensor with these batch axes. If it has them already, autograd is spared a step."""
    return tensor if tensor.shape[:-item_axes] == batch else tensor.expand(*batch, *[-1] * item_axes)


def require_cpu(**tensors: Tensor | None) -> None:
    for name, tensor in tensors.items():
        if tensor is not None and not tensor.is_cpu:
            raise ValueError(f"{name} must be on the CPU, not on {tensor.device}; pass {name}.cpu()")
