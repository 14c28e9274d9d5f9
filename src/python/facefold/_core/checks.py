"""Checks on arguments. Each returns the value as the library uses it, or raises a ValueError that
names the argument, what came and what is needed."""

import math
import operator
import os
from collections.abc import Collection, Iterable
from importlib import import_module
from types import EllipsisType, ModuleType
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import magnitude

Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.int32]
Mask: TypeAlias = NDArray[np.bool_]
Image: TypeAlias = NDArray[Any]
PathLike: TypeAlias = str | os.PathLike[str]
Seed: TypeAlias = np.random.Generator | int
# An axis is a length, a name for any length, or a tuple of allowed lengths; a leading ... is a batch.
Shape: TypeAlias = tuple[int | str | tuple[int, ...] | EllipsisType, ...]
AnyArray = TypeVar("AnyArray", bound=NDArray[Any])

# Squares and their sums must stay finite in float32.
MAX_MAGNITUDE = magnitude.LIMIT
MAX_PIXELS = 1 << 28
MAX_SIDE = 1 << 15
MAX_VERTICES = 1 << 26
MAX_TRIANGLES = 1 << 27
MAX_INDEX = 2**31 - 1
PIXEL_TYPES = ("uint8", "uint16", "float32", "float64")
# Pillow's modes whose arrays would pass for grey, RGB or RGBA.
_NOT_LEVELS = ("P", "PA", "CMYK", "YCbCr", "LAB", "HSV")


def as_array(name: str, value: ArrayLike, shape: Shape) -> NDArray[Any]:
    """An array of real numbers with this shape, in whatever type and layout it came. Masked ones are NaN."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ValueError(f"{name} is not an array of numbers: {error}") from None
    if array.dtype.kind not in "fiub":
        came = f"dtype {array.dtype}" if array.ndim else type(value).__name__
        raise ValueError(f"{name} must be an array of real numbers, not {came}")
    if isinstance(value, np.ndarray) and (mask := getattr(value, "mask", None)) is not None and mask.any():
        array = np.where(mask, np.nan, array)
    if not _has_shape(array.shape, shape):
        raise ValueError(f"{name} must have shape {_spell(shape)}, not {array.shape}")
    return array


def as_floats(
    name: str,
    value: ArrayLike,
    shape: Shape,
    *,
    dtype: DTypeLike | None = None,
    allow_nan: bool = False,
    scan: bool = True,
) -> Floats:
    """A C-contiguous float32 or float64 array of finite values, copied only if it must be.

    ``scan=False`` is for a kernel that meets bad values as it reads them, and then calls `require_finite`.
    """
    array = as_array(name, value, shape)
    if scan:
        require_finite(name, array, allow_nan=allow_nan)
    if dtype is None:
        dtype = np.float32 if array.dtype.kind == "f" and array.itemsize <= 4 else np.float64
    return well_laid_out(array, dtype)


def well_laid_out(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """The array as the core reads it: of this type, C-contiguous and aligned."""
    array = np.asarray(array, dtype, order="C")
    return array if array.flags.aligned else array.copy()


def require_finite(name: str, array: NDArray[Any], *, allow_nan: bool = False) -> None:
    """Refuse infinities, values too large to compute with and, unless allowed, NaN."""
    if magnitude.surely_within(array) or array.size == 0 or array.dtype in (np.uint8, np.uint16):
        return
    if array.dtype == np.float16 and np.isfinite(array).all():  # Its minimum is slow to find.
        return
    if -MAX_MAGNITUDE <= float(array.min()) <= float(array.max()) <= MAX_MAGNITUDE:
        return
    bad = ~(np.abs(array) <= np.float64(MAX_MAGNITUDE))
    if allow_nan:
        bad &= ~np.isnan(array)
    if bad.any():
        where = tuple(int(i) for i in np.unravel_index(bad.argmax(), bad.shape))
        place = f"{name}{list(where)}" if where else name
        raise ValueError(f"{place} is {array[where]}; values must be finite and under {MAX_MAGNITUDE:g}")


def as_weights(weights: ArrayLike | None, shape: tuple[int, ...]) -> Floats:
    """Shares that sum to 1 on the last axis, broadcast with ``shape``; equal ones for None."""
    if weights is None:
        return np.full(shape, 1 / shape[-1])
    array = as_floats("weights", weights, (..., shape[-1]), dtype=np.float64)
    totals = array.sum(axis=-1, keepdims=True)
    if (array < 0).any() or not totals.all():
        raise ValueError("weights must not be negative, nor all zero")
    try:
        return np.broadcast_to(array / totals, np.broadcast_shapes(array.shape, shape))
    except ValueError:
        raise ValueError(f"weights has shape {array.shape}, which does not broadcast with {shape}") from None


def as_indices(name: str, value: ArrayLike, shape: Shape, count: int | None = None) -> Indices:
    """C-contiguous int32 indices into ``count`` items, or into a number that is not yet known."""
    array = as_array(name, value, shape)
    if array.size:
        if array.dtype.kind not in "iu":
            raise ValueError(f"{name} must hold integer indices, not {array.dtype}")
        low, high = int(array.min()), int(array.max())
        if count is None and low < 0:
            raise ValueError(f"{name} holds {low}; indices count from 0, and must not be negative")
        last = MAX_INDEX if count is None else count - 1
        if low < 0 or high > last:
            hint = "; they look 1-based, so subtract 1" if low >= 1 and high == count else ""
            raise ValueError(f"{name} has indices {low} to {high}, out of range 0 to {last}{hint}")
    return well_laid_out(array, np.int32)


def as_triangles(triangles: ArrayLike, n_vertices: int, *, scan: bool = True) -> Indices:
    """At least one triangle, as rows of three vertex indices.

    ``scan=False`` is for a kernel that takes int32 or int64, and meets bad indices as it reads them.
    """
    array = as_array("triangles", triangles, ("triangles", 3))
    if not len(array):
        raise ValueError("triangles is empty; at least one is needed")
    as_count("the number of triangles", len(array), 1, MAX_TRIANGLES)
    if not scan and array.dtype in (np.int32, np.int64):
        return well_laid_out(array, array.dtype)
    return as_indices("triangles", array, array.shape, n_vertices)


def as_image(name: str, value: ArrayLike) -> Image:
    """A C-contiguous uint8, uint16, float32 or float64 image, grey or of 1 to 4 channels."""
    if (mode := getattr(value, "mode", None)) in _NOT_LEVELS:
        raise ValueError(f'{name} is a Pillow image of mode {mode}; give its path, or convert it to "RGB"')
    array = as_array(name, value, (...,))
    if array.ndim not in (2, 3) or not array.size or array.shape[2:] > (4,):
        raise ValueError(f"{name} must be (height, width) or (height, width, 1 to 4), not {array.shape}")
    if array.dtype.newbyteorder("=") not in PIXEL_TYPES:
        raise ValueError(f"{name} must be uint8, uint16, float32 or float64, not {array.dtype}")
    as_image_shape(array.shape[:2], name)
    return well_laid_out(array, array.dtype.newbyteorder("="))


def as_image_shape(shape: Any, name: str = "shape") -> tuple[int, int]:
    """A (height, width) within the limits on image size."""
    try:
        height, width = map(operator.index, shape)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be two integers, (height, width), not {shape!r}") from None
    if not (0 < height <= MAX_SIDE and 0 < width <= MAX_SIDE and height * width <= MAX_PIXELS):
        raise ValueError(
            f"{name} is {height} by {width} pixels; the limits are 1 to {MAX_SIDE} a side "
            f"and {MAX_PIXELS:,} in all"
        )
    return height, width


def as_output(out: AnyArray | None, shape: tuple[int, ...], dtype: DTypeLike, *inputs: Any) -> NDArray[Any]:
    """A new array for a result, or the caller's ``out`` if it can hold it without touching an input."""
    if out is None:
        return np.empty(shape, dtype)
    if not (isinstance(out, np.ndarray) and out.shape == shape and out.dtype == dtype):
        came = f"{out.dtype} {out.shape}" if isinstance(out, np.ndarray) else type(out).__name__
        raise ValueError(f"out must be a {np.dtype(dtype)} array of shape {shape}, not {came}")
    if not out.flags.carray:
        raise ValueError("out must be writable and C-contiguous")
    if any(np.may_share_memory(out, array) for array in inputs):
        raise ValueError("out must not overlap an input")
    return out


def as_count(name: str, value: Any, low: int = 1, high: int = MAX_INDEX) -> int:
    """An integer from ``low`` to ``high``."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not low <= value <= high:
        raise ValueError(f"{name} must be an integer from {low} to {high}, not {value!r}")
    return int(value)


def as_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number from ``low`` to ``high``."""
    is_plain = isinstance(value, float) or (type(value) is int and abs(value) <= MAX_MAGNITUDE)
    number = float(value if is_plain else as_array(name, value, ()))
    if not abs(number) <= MAX_MAGNITUDE:
        raise ValueError(f"{name} must be finite and under {MAX_MAGNITUDE:g}, not {number}")
    if not low <= number <= high:
        span = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be {span}, not {number:g}")
    return number


def as_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """One of a few words."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def as_rng(rng: Seed) -> np.random.Generator:
    """The caller's generator, or one from their seed."""
    if isinstance(rng, np.random.Generator):
        return rng
    if not isinstance(rng, int | np.integer) or rng < 0:
        raise ValueError(f"rng must be a numpy.random.Generator or a seed of 0 or more, not {rng!r}")
    return np.random.default_rng(rng)


def frozen(array: AnyArray) -> AnyArray:
    """The array, read-only and out of its giver's reach. One that is sealed already is not copied."""
    owner = array.base if isinstance(array.base, np.ndarray) else array
    is_open = array.flags.writeable or owner.flags.writeable or isinstance(owner.base, memoryview | bytearray)
    return sealed(array.copy()) if is_open else array


def gathered(items: Iterable[Any]) -> list[Any]:
    """The items. An iterator's arrays are copied, since it may fill one buffer again and again."""

    def kept(item: Any) -> Any:
        if type(item) in (tuple, list):
            return type(item)(map(kept, item))
        if type(item) is dict:
            return {key: kept(value) for key, value in item.items()}
        return item.copy() if isinstance(item, np.ndarray) else item

    return list(items if isinstance(items, Collection) else map(kept, items))


def sealed(array: AnyArray) -> AnyArray:
    """Make an array of our own read-only, in place."""
    if isinstance(array.base, np.ndarray):
        array.base.flags.writeable = False
    array.flags.writeable = False
    return array


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """An optional dependency, or an ImportError that says how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {module.partition('.')[0]} ({error}); "
            f'in a clone of facefold, run: pip install ".[{extra}]"'
        ) from error


def _has_shape(found: tuple[int, ...], wanted: Shape) -> bool:
    if wanted and wanted[0] is ...:
        wanted = wanted[1:]
        found = found[max(len(found) - len(wanted), 0) :]
    if found == wanted:
        return True
    if len(found) != len(wanted):
        return False
    for length, axis in zip(found, wanted, strict=True):
        if not (isinstance(axis, str) or (length in axis if isinstance(axis, tuple) else length == axis)):
            return False
    return True


def _spell(shape: Shape) -> str:
    def spell_axis(axis: object) -> str:
        if isinstance(axis, tuple):
            return " or ".join(map(str, axis))
        return "..." if axis is ... else str(axis)

    axes = ", ".join(map(spell_axis, shape))
    return f"({axes},)" if len(shape) == 1 else f"({axes})"
