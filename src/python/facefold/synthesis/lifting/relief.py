"""A photograph of a head as a relief: a grid over it, each node at the depth of what it shows.

The face's depth is the fitted model's, and the rest is that of a plain skull and neck. This is the 3D meshing
of Zhu et al.'s face profiling (2016), but the scene is left out of the mesh so that it can stay still.
Lengths are in mm. The relief's frame is the camera's, turned upright and moved to the head's pivot.
"""

import math
from typing import NamedTuple

import numpy as np

from facefold._core.checks import Floats, Indices
from facefold.detection import ibug
from facefold.geometry.alignment import Similarity
from facefold.geometry.camera import view_angles, view_rotation
from facefold.geometry.curves import smoothstep
from facefold.geometry.surface import grid_triangles
from facefold.io.model_base import once_per_model
from facefold.rendering import render
from facefold.shape.model import ShapeModel
from facefold.shape.surface_points import SurfacePoints
from facefold.warping.filters import blur, inpaint, read_maps

from .head import Head
from .uv_map import FADE, SHAPE, uv_map_of

# The corners of the part of a photograph that may turn.
BOUNDS = np.array([[-170, -210], [170, 190]], np.float32)
# The yaws over which a photograph goes from frontal to seen from the side.
_FROM_THE_SIDE = (10, 35)
# On the standard head, for each of those: the point that it turns about, and the middle of the neck. From the
# front, both are well forward, which keeps the near side of the jaw over the neck.
_PIVOTS, _NECKS = np.array([[0, -20, 15], [0, -20, -5]]), np.array([[0, -120, 25], [0, -120, -12]])
_SKULL, _SKULL_RADII, _NECK_RADII = (0, 25, -5), (79, 95, 100), (54, 130, 56)
# How far an ear's rim is behind the top of the jaw, and out from it.
_EAR_BACK, _EAR_OUT = 55, 15
# How far the jaw overhangs the neck. Without this step, the neck would turn out as a square jaw.
_OVERHANG = 12
# The grid's step at the nose, and the distance from there at which it starts to grow.
_STEP, _FINE_REACH = 3.0, 55.0
# In degrees: how far beyond the face's edge its mesh goes.
_SPARE = 2 * FADE


class Relief:
    """Maps (rows, columns[, 3]) of the grid's nodes.

    Attributes
    ----------
    angles : (yaw, pitch, roll)
    rotation : (3, 3) array
        From the head's frame to the relief's.
    placement : Similarity
        From the relief's x and y to the photograph.
    to_head : Similarity
        From the model's frame to the head's.
    points : map
    triangles : (t, 3) int array
    inside : map
        How many degrees a node is inside the face's edge.
    skull, neck : maps
        The distance from each one's middle, where 1 is its outline.
    mobility : map
        The skinning weight: 1 on the head, falling down the neck to 0 at the shoulders.
    rim : map
        From 0 on the face to 1 at the outline of the skull and neck.
    """

    def __init__(self, head: Head) -> None:
        model, self.angles = head.model, view_angles(head.pose.rotation)
        standard = ibug.to_standard_head(model.landmark_points.locate(model.mean))
        sideways = float(smoothstep(abs(self.angles[0]), *_FROM_THE_SIDE))
        pivot, neck = [1 - sideways, sideways] @ np.array([_PIVOTS, _NECKS])
        self.to_head = Similarity(standard.scale, np.eye(3), standard.translation - pivot)
        self.rotation = view_rotation(*self.angles[:2])
        self.placement = Similarity(
            head.pose.scale / standard.scale,
            (head.pose.rotation @ self.rotation.T)[:2, :2],
            head.pose(self.to_head.inverse().translation)[:2],
        )
        landmarks = self.to_head(model.landmark_points.locate(head.vertices)) @ self.rotation.T
        self._before_ear = landmarks[[0, 2] if self.angles[0] > 0 else [16, 14], :2]
        self._nose = landmarks[30, :2].astype(np.float32)
        self._first, last = np.floor(self._steps_from_nose(BOUNDS))
        steps = np.dstack(np.meshgrid(*map(np.arange, self._first, last + 2))).astype(np.float32)
        places = self._nose + _FINE_REACH * np.sinh(steps * (_STEP / _FINE_REACH))
        self.triangles = grid_triangles(*places.shape[:2])

        face_depth, self.inside = self._draw_face(head, places.shape[:2])
        self.skull, skull_depth = _ellipsoid(places, self.rotation, _SKULL - pivot, _SKULL_RADII)
        self.neck, neck_depth = _ellipsoid(places, self.rotation, neck - pivot, _NECK_RADII)
        (x, y), (chin_x, chin_y, _) = np.moveaxis(places, 2, 0), landmarks[ibug.CHIN].tolist()
        # From the side the neck shows up to the ear, and the skull's outline would dent the cheek there.
        plain = blur(skull_depth + smoothstep(y + 35 * sideways, 20, 70) * (neck_depth - skull_depth), 1.5)
        on_face = self.inside > -FADE
        near_face = blur(on_face, 2.5)
        known = smoothstep(blur(on_face, 1), 0.6, 0.95) * on_face
        rise = inpaint(np.where(known > 0, face_depth - plain, 0)[..., None], known + (near_face < 0.01))
        depth = plain + rise[..., 0]
        # The grid's steps would show along the face's edge.
        smooth = blur(depth, 1.3)
        depth = smooth + smoothstep(near_face, 0.7, 1) * (blur(depth, 0.8) - smooth)
        # From the side, the far outline is seen edge on, and its depth is too unsure to be turned sharply.
        ahead = (x - float(landmarks[27, 0])) * math.copysign(1, self.angles[0])
        ahead += 18 * smoothstep(y - chin_y, -40, -10)  # The whole chin counts, or its tip would lag behind.
        is_ahead = sideways * smoothstep(ahead, -10, 15) * smoothstep(y - chin_y, 35, 15)
        if is_ahead.any():
            # The nose is not levelled, or its ridge would cross the midline and be lost in the mirror.
            level = np.minimum(blur(inpaint(depth[..., None], known)[..., 0], 3), depth)
            depth += is_ahead * smoothstep(blur(on_face, 4), 0.98, 0.75) * (level - depth)
        is_under_jaw = smoothstep(near_face, 0.65, 0.15) * smoothstep(y - chin_y, -85, -45) * (1 - is_ahead)
        depth += _OVERHANG * is_under_jaw
        self.points = np.dstack([places, depth]).astype(np.float32)

        with_face = smoothstep(near_face, 0.02, 0.4)
        below_jaw = y - chin_y + 35 * smoothstep(np.abs(x - chin_x / 2), 30, 90)
        self.mobility = np.maximum(smoothstep(below_jaw, 60, -15), with_face)
        self.rim = (1 - with_face) * (1 - is_ahead) * smoothstep(np.minimum(self.skull, self.neck), 0.5, 1.05)

    def read(self, maps: Floats, places: Floats) -> Floats:
        """Maps of the nodes, at places (..., 2)."""
        return read_maps(maps, self._steps_from_nose(places) - self._first)

    def normals(self) -> Floats:
        """Three maps, of the smoothed unit normals' x, y and z."""
        x, y, depth = np.moveaxis(self.points, 2, 0)
        down, across = np.gradient(blur(depth, 0.7), y[:, 0], x[0])
        return np.asarray([across, down, -np.ones_like(depth)] / np.sqrt(1 + across**2 + down**2))

    def follow(self, pixels: Floats, yaws: Floats) -> list[Floats]:
        """Where pixels (k, 2) of the face go, at each yaw."""
        points = self.read(self.points, self.placement.inverse()(pixels)) @ self.rotation
        return [self.placement(points @ view_rotation(yaw, self.angles[1])[:2].T) for yaw in yaws]

    def near_ear(self, x: Floats, y: Floats) -> Floats:
        """From 0 at the near ear's root to 1 at its rim, or to -1 if it is on the left. Elsewhere it is 0."""
        (top_x, top_y), (low_x, low_y) = self._before_ear.tolist()
        yaw, down = math.radians(self.angles[0]), (y - top_y) / (low_y - top_y)
        rim = -_EAR_BACK * math.sin(yaw) - math.copysign(_EAR_OUT * math.cos(yaw), yaw)
        across = np.interp((x - top_x - (low_x - top_x) * down) / rim, (0.4, 1, 1.25), (0, 1, 0))
        return np.asarray(
            np.sign(rim) * across * np.exp(-np.square(np.square((down - 0.5) / 0.8))), np.float32
        )

    def _steps_from_nose(self, places: Floats) -> Floats:
        return np.asarray(np.arcsinh((places - self._nose) / _FINE_REACH) * (_FINE_REACH / _STEP))

    def _draw_face(self, head: Head, shape: tuple[int, int]) -> tuple[Floats, Floats]:
        """The maps of the face's depth, and of `inside`."""
        skin = _skin_of(head.model)
        points = self.to_head(skin.points.locate(head.vertices)) @ self.rotation.T
        points[:, :2] = self._steps_from_nose(points[:, :2]) - self._first
        drawn = render(
            points, skin.triangles, shape, pose=Similarity.identity(3), light=None, antialias=False
        )
        return drawn.depth.astype(np.float32), drawn.interpolate(skin.inside + _SPARE) - _SPARE


class _Skin(NamedTuple):
    """A coarse mesh of a face's outermost surface. It spans the mouth, so teeth keep to their lips."""

    points: SurfacePoints
    triangles: Indices
    inside: Floats


@once_per_model
def _skin_of(model: ShapeModel) -> _Skin:
    uv, pixels = uv_map_of(model), np.arange(np.prod(SHAPE)).reshape(SHAPE)[::2, ::2]
    points, triangles = uv.surface[pixels.ravel()], grid_triangles(*pixels.shape)
    inside = points.locate(uv.inside[:, None].astype(np.float32))[:, 0]
    used, renumbered = np.unique(triangles[(inside[triangles] > -_SPARE).all(axis=1)], return_inverse=True)
    on_model = SurfacePoints(uv.used[points.corners[used]], points.weights[used])
    return _Skin(on_model, renumbered.astype(np.int32), inside[used])


def _ellipsoid(
    places: Floats, rotation: Floats, centre: Floats, radii: tuple[int, ...]
) -> tuple[Floats, Floats]:
    """The distance of places from an ellipsoid's middle, where 1 is its outline, and the depth of its front.

    Beyond the outline, the depth is the outline's.
    """
    middle, spread = rotation @ centre, (rotation * np.square(radii)) @ rotation.T
    root = np.linalg.cholesky(spread).astype(np.float32)
    whitened = (places - middle[:2].astype(np.float32)) @ np.linalg.inv(root[:2, :2]).T
    radius = np.hypot(whitened[..., 0], whitened[..., 1])
    bulge = root[2, 2] * np.sqrt(np.maximum(1 - radius**2, 0))
    return radius, float(middle[2]) + whitened @ root[2, :2] / np.maximum(radius, 1) - bulge
