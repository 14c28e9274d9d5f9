"""The renderer's entry point."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from facefold._core.checks import (
    PIXEL_TYPES,
    Floats,
    Image,
    as_array,
    as_choice,
    as_image,
    as_image_shape,
    as_indices,
    as_number,
    as_output,
)
from facefold.geometry.alignment import Similarity
from facefold.geometry.camera import Camera, as_camera, view_rotation
from facefold.io.pixels import require_white_at_one
from facefold.shape.surface_points import SurfacePoints

from .look import Light, as_background, as_light, colored_surface, textured_surface
from .result import Rendering
from .scene import Solid, as_pose, frame_solid

_DEFAULT_LIGHT = Light()


def render(
    vertices: ArrayLike, triangles: ArrayLike, shape: tuple[int, int], yaw: float = 0, **options: Any
) -> Rendering:
    """Draw a triangle mesh, smoothly shaded. Both sides of each triangle are drawn.

    Parameters
    ----------
    vertices : (n, 3) array
        With +y up and +z out of the face, in any units.
    triangles : (t, 3) int array
    shape : (height, width)
    yaw, pitch, roll : float
        In degrees. The mesh is framed to fill the picture, at a scale that does not change with yaw.
    pose : Similarity, optional
        Into the camera frame, in place of the angles and the framing. See `frame`.
    camera : Camera, optional
        For perspective; the whole mesh must be in front of it. The default view is orthographic.
    colors : (3,) or (n, 3) array, optional
        RGB, as floats from 0 to 1 or integers to 255. The default is a pale clay.
    texture : image, optional
        In place of ``colors``. Its alpha is ignored.
    uv : (m, 2) array, or (t, 3, 2) as `ShapeModel.uv` is
        As in an OBJ file: (0, 0) is the texture's lower left corner, and (1, 1) its upper right.
    uv_triangles : (t, 3) int array, optional
        Indices into ``uv``, unless it has a row for each vertex.
    light : Light or None
        By default, ``Light()``. None shows the colours as they are.
    background : grey level, (3,) colour or image of this ``shape``
        By default, black.
    antialias : bool or int
        True, the default, adds each pixel's corners to its centre where the picture is not smooth.
        A number up to 8 samples every pixel on a grid that many times as fine.
    landmarks : (k,) int array or SurfacePoints, optional
        Points to project, and to test for visibility.
    dtype : {uint8, uint16, float32, float64}, optional
        Of the image. By default that of ``out`` or of the texture, and otherwise uint8.
    out : (height, width, 3) array, optional
        Receives the image.

    Examples
    --------
    >>> corners = [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
    >>> picture = render(corners, [[0, 1, 2]], (64, 64), colors=(255, 0, 0), light=None)
    >>> picture.image[50, 10].tolist(), picture.normals[50, 10].round(6) + 0
    ([255, 0, 0], array([0., 0., 1.]))
    """
    return Renderer(vertices, triangles)(shape, yaw, **options)


class Renderer:
    """A mesh, prepared for many pictures. Immutable, picklable and safe to share between threads.

    Call it with the arguments of `render` that follow ``triangles``.
    """

    def __init__(self, vertices: ArrayLike, triangles: ArrayLike) -> None:
        self._solid = Solid(vertices, as_array("triangles", triangles, ("triangles", 3)))

    def __call__(
        self,
        shape: tuple[int, int],
        yaw: float = 0,
        *,
        pitch: float = 0,
        roll: float = 0,
        pose: Similarity | None = None,
        camera: Camera | None = None,
        colors: ArrayLike | None = None,
        texture: ArrayLike | None = None,
        uv: ArrayLike | None = None,
        uv_triangles: ArrayLike | None = None,
        light: Light | None = _DEFAULT_LIGHT,
        background: ArrayLike = 0,
        antialias: bool | int = True,
        landmarks: ArrayLike | SurfacePoints | None = None,
        dtype: DTypeLike | None = None,
        out: Image | None = None,
    ) -> Rendering:
        """Draw the mesh. See `render` for the arguments."""
        solid, shape, camera = self._solid, as_image_shape(shape), as_camera(camera)
        if pose is None:
            pose = frame_solid(solid, shape, view_rotation(yaw, pitch, roll), camera)
        elif as_number("yaw", yaw) or as_number("pitch", pitch) or as_number("roll", roll):
            raise ValueError("give either pose or the angles yaw, pitch and roll, not both")
        else:
            pose = as_pose(pose)

        if texture is None:
            surface = colored_surface(colors, solid.n_vertices)
        elif colors is None:
            texture = as_image("texture", texture)
            surface = textured_surface(texture, uv, uv_triangles, solid.n_vertices, solid.n_triangles)
        else:
            raise ValueError("give either colors or texture, not both")

        behind, marks = as_background(background, shape), _locate(landmarks, solid.vertices)
        image = as_output(out, (*shape, 3), _image_type(dtype, out, texture), texture)
        for name, picture in (("texture", texture), ("background", behind)):
            if picture is not None and picture.ndim > 1 and image.dtype.kind != "f":
                require_white_at_one(name, picture)
        scene = solid.set_scene(shape, pose, camera, antialias)
        scene.draw(surface, as_light(light), behind, image)
        return Rendering(image, pose, camera, solid, antialias, marks, scene)


def _image_type(dtype: DTypeLike | None, out: Image | None, texture: Image | None) -> str:
    if dtype is None:
        model = out if isinstance(out, np.ndarray) else texture
        if model is None:
            return "uint8"
        dtype = model.dtype
    try:
        name = np.dtype(dtype).name
    except TypeError:
        name = str(dtype)
    return as_choice("the image's dtype", name, PIXEL_TYPES)


def _locate(landmarks: ArrayLike | SurfacePoints | None, vertices: Floats) -> Floats | None:
    if landmarks is None:
        return None
    if isinstance(landmarks, SurfacePoints):
        return landmarks.checked(len(vertices)).locate(vertices)
    return vertices[as_indices("landmarks", landmarks, ("landmarks",), len(vertices))]
