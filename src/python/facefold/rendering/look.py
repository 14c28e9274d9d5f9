"""Colours, textures and light, checked and put as the core takes them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from facefold import _core
from facefold._core.checks import (
    Floats,
    Image,
    as_array,
    as_floats,
    as_image,
    as_indices,
    as_number,
    require_finite,
    sealed,
)
from facefold.io.pixels import to_working, white_level

BLACK = sealed(np.zeros(3, np.float32))
CLAY = _core.render.Surface(np.array([0.87, 0.82, 0.77], np.float32))
# Colour models overshoot white a little. Floats beyond this are on another scale.
_BRIGHTEST = 4
# Files hold texture coordinates to as few as four decimals.
_UV_ROUNDING = 1e-4


@dataclass(frozen=True)
class Light:
    """A distant white light that stays with the camera. It casts no shadows.

    A colour is shown as ``color * (ambient + diffuse * cosine) + specular * highlight``.

    Parameters
    ----------
    direction : (x, y, z)
        Towards the light: +x is the picture's right, +y its top, and +z the viewer.
    ambient, diffuse, specular : float
    """

    direction: tuple[float, float, float] = (-0.3, 0.4, 0.85)
    ambient: float = 0.25
    diffuse: float = 0.75
    specular: float = 0.06

    def __post_init__(self) -> None:
        direction = tuple(as_floats("direction", self.direction, (3,)).tolist())
        if not any(direction):
            raise ValueError("direction is zero; it must point towards the light")
        object.__setattr__(self, "direction", direction)
        for name in ("ambient", "diffuse", "specular"):
            object.__setattr__(self, name, as_number(name, getattr(self, name), 0, 100))


def as_light(light: Light | None) -> "_core.render.Light | None":
    if light is None:
        return None
    if not isinstance(light, Light):
        raise ValueError(f"light must be a facefold.rendering.Light or None, not {type(light).__name__}")
    direction = [x / math.hypot(*light.direction) for x in light.direction]
    return _core.render.Light(direction, light.ambient, light.diffuse, light.specular)


def colored_surface(colors: ArrayLike | None, n_vertices: int) -> "_core.render.Surface":
    if colors is None:
        return CLAY
    values = as_array("colors", colors, (...,))
    values = as_array("colors", values, (n_vertices, 3) if values.ndim > 1 else (3,))
    return _core.render.Surface(_as_colors("colors", values))


def textured_surface(
    texture: Image, uv: ArrayLike | None, uv_triangles: ArrayLike | None, n_vertices: int, n_triangles: int
) -> "_core.render.Surface":
    if uv is None:
        raise ValueError("a texture needs uv, its coordinates on the mesh")
    if texture.dtype.kind == "f":
        require_finite("texture", texture)
    if uv_triangles is None and as_array("uv", uv, (...,)).ndim == 3:
        uv = as_floats("uv", uv, (n_triangles, 3, 2)).reshape(-1, 2)
        uv_triangles = np.arange(len(uv)).reshape(-1, 3)
    coordinates, repeats = _on_first_tile(as_floats("uv", uv, ("points", 2)))
    corners = None
    if uv_triangles is not None:
        corners = as_indices("uv_triangles", uv_triangles, (n_triangles, 3), len(coordinates))
    elif len(coordinates) != n_vertices:
        raise ValueError(
            f"uv has {len(coordinates)} rows for {n_vertices} vertices, so uv_triangles is needed"
        )
    return _core.render.Surface(coordinates.astype(np.float32), np.atleast_3d(texture), corners, repeats)


def _on_first_tile(uv: Floats) -> tuple[Floats, bool]:
    """The coordinates moved by whole tiles, and whether they still reach into another.

    A texture that is used once must not have its opposite edges blended, as those of tiles are.
    """
    if uv.min(initial=0) < 0 or uv.max(initial=0) > 1:
        uv = uv - np.floor([column.min() + _UV_ROUNDING for column in uv.T])
    return uv, bool(uv.max(initial=0) > 1 + _UV_ROUNDING)


def as_background(background: ArrayLike, shape: tuple[int, int]) -> Floats:
    """One colour (3,), or one for each pixel (height, width, 3)."""
    if isinstance(background, int) and background == 0:
        return BLACK
    values = as_array("background", background, (...,))
    if values.ndim < 2:
        color = as_array("background", values, (3,)) if values.ndim else values.repeat(3)
        return _as_colors("background", color)
    if values.shape[:2] != shape:
        raise ValueError(f"background must be a colour or an image of shape {shape}, not {values.shape}")
    require_finite("background", values)
    return to_working(as_image("background", values), 3)


def _as_colors(name: str, values: Image) -> Floats:
    """With 1 for white. Plain integers are levels to 255, unless they are all 0 or 1."""
    colors = as_floats(name, values, (...,), dtype=np.float32)
    if values.dtype.kind == "u" and values.itemsize <= 2:
        return colors / np.float32(white_level(values.dtype))
    brightest = colors.max()
    if values.dtype.kind != "f" and 1 < brightest <= 255:
        return colors / np.float32(255)
    if brightest > _BRIGHTEST:
        raise ValueError(f"{name} reaches {brightest:g}; white is 1 in floats and 255 in integers")
    return colors
