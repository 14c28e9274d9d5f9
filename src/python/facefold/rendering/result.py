"""What the renderer returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from facefold import _core
from facefold._core.caching import cached_property
from facefold._core.checks import Floats, Image, Indices, Mask, well_laid_out
from facefold.geometry.alignment import Similarity
from facefold.geometry.camera import Camera
from facefold.warping.piecewise import spread

from .look import BLACK, CLAY
from .scene import Solid


@dataclass(frozen=True, eq=False, repr=False)
class Rendering:
    """A picture of a mesh. The rest is computed when first read, and describes each pixel's centre.

    Attributes
    ----------
    image : (height, width, 3) array
    pose : Similarity
        From the mesh's frame to the camera's.
    camera : Camera or None
    """

    image: Image
    pose: Similarity
    camera: Camera | None
    _solid: Solid
    _antialias: bool | int
    _marks: Floats | None  # the landmarks, in the mesh's frame
    _drawn: "_core.render.Scene | None" = None

    @cached_property
    def triangle_index(self) -> Indices:
        """The triangle that each pixel (height, width) shows, or -1."""
        return self._scene.labels()

    @cached_property
    def mask(self) -> Mask:
        """The pixels (height, width) that show the mesh."""
        return self.triangle_index >= 0

    @cached_property
    def depth(self) -> Floats:
        """The camera frame's z (height, width): larger is farther, and infinite off the mesh.

        In an orthographic view it is in pixels, and 0 is the middle of a framed mesh.
        """
        return self._map(self._scene.depths, 1)[..., 0]

    @cached_property
    def normals(self) -> Floats:
        """Unit normals (height, width, 3) of the side that is seen, and zeros off the mesh.

        As in a normal map, +x is the picture's right, +y its top, and +z the viewer.
        """
        return self._map(self._scene.normals, 3)

    @cached_property
    def barycentric(self) -> Floats:
        """The weights (height, width, 3) of the corners of each pixel's triangle, and zeros off the mesh."""
        return self._map(self._scene.barycentric, 3)

    @cached_property
    def landmarks(self) -> Floats | None:
        """Where the landmarks (k, 2) lie in the image, hidden or not; None if none were given."""
        if self._marks is None:
            return None
        posed = self.pose(self._marks)
        pixels = posed[:, :2] if self.camera is None else self.camera.project(posed)
        return pixels.astype(self._solid.vertices.dtype)

    @cached_property
    def visible(self) -> Mask | None:
        """Which landmarks (k,) are in the picture with no surface in front; None if none were given."""
        if self._marks is None:
            return None
        visible = np.empty(len(self._marks), bool)
        self._scene.find_visible(well_laid_out(self._marks, np.float64), visible)
        return visible

    def interpolate(self, values: ArrayLike) -> Floats:
        """Spread values (n,) or (n, c) at the vertices over the pixels (height, width[, c]).

        The result is zero off the mesh. Given the vertices themselves, this lifts each pixel on to the mesh.
        """
        return spread(self._scene.interpolate, values, self._solid.n_vertices, self.triangle_index.shape)

    @cached_property
    def _scene(self) -> "_core.render.Scene":
        if self._drawn is not None:
            return self._drawn
        # A pickle has no scene. Drawing is what finds each pixel's triangle; the picture is thrown away.
        scene = self._solid.set_scene(self.image.shape[:2], self.pose, self.camera, self._antialias)
        scene.draw(CLAY, None, BLACK, np.empty(self.image.shape, np.uint8))
        return scene

    def _map(self, compute: Callable[[Floats], None], channels: int) -> Floats:
        out = np.empty((*self.triangle_index.shape, channels), self._solid.vertices.dtype)
        compute(out)
        return out

    def __reduce__(self) -> tuple[Any, ...]:
        return Rendering, (self.image, self.pose, self.camera, self._solid, self._antialias, self._marks)

    def __repr__(self) -> str:
        height, width = self.triangle_index.shape
        return f"<Rendering: {width} x {height} {self.image.dtype}>"

    def _repr_png_(self) -> bytes:
        from facefold.io.images import encode_png

        return encode_png(self.image)
