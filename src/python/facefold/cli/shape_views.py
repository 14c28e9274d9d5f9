"""Pictures of a mesh or of points, which may lie in any pose."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

import facefold as ff
from facefold._core.checks import Floats, Image, Indices
from facefold.geometry.surface import Surface, frames_of
from facefold.rendering import frame

# A surface is open if its mean normal is longer than this.
_ONE_SIDED = 0.25
# A face's pose is known to a few degrees, and the way that another surface faces only roughly.
_FACE_ALIGNED, _ROUGHLY_ALIGNED = np.cos(np.radians([8, 35]))
_POINT = (110, 100, 95)
# So many points are shaded as a surface, and fewer by their depth. More than the most would not show.
_DENSE, _MOST_POINTS = 1000, 200_000


def upright(vertices: Floats, triangles: Indices) -> ff.Similarity:
    """The turn that brings a face, or else an open surface's outside, to the front, unless it is near."""
    found = ff.fit(ff.datasets.synthetic_head(), ff.targets.Scan(vertices, triangles), expression="neutral")
    front = ff.vertex_normals(vertices, triangles).mean(axis=0, dtype=np.float64)
    length = np.linalg.norm(front)
    axes: Floats = np.eye(3)
    if found.converged and found.pose.rotation.diagonal().min() < _FACE_ALIGNED:
        axes = found.pose.rotation
    elif not found.converged and length > _ONE_SIDED and front[2] < _ROUGHLY_ALIGNED * length:
        axes = frames_of(front[None] / length)[0]
    return ff.Similarity(1.0, axes.T, np.zeros(3))


def framed(vertices: Floats, turn: ff.Similarity, side: int, yaw: float) -> ff.Similarity:
    """The pose that frames a mesh after a turn."""
    return frame(turn(vertices), (side, side), yaw, margin=0.02) @ turn


@dataclass(frozen=True)
class Scene:
    """A view of a mesh's frame, over a uint8 backdrop."""

    pose: ff.Similarity
    backdrop: Image
    camera: ff.Camera | None = None

    @classmethod
    def blank(cls, pose: ff.Similarity, side: int, camera: ff.Camera | None = None) -> Self:
        return cls(pose, np.full((side, side, 3), 255, np.uint8), camera)

    def project(self, points: Floats) -> Floats:
        placed = self.pose(in_3d(points))
        return self.camera.project(placed) if self.camera else placed[:, :2]

    def draw(self, vertices: Floats, triangles: Indices | None, colors: Any = None, **look: Any) -> Image:
        """A mesh, or points if it has no triangles."""
        if triangles is not None and vertices.shape[1] == 3:
            look |= {"pose": self.pose, "camera": self.camera, "background": self.backdrop, "dtype": np.uint8}
            return ff.render(vertices, triangles, self.backdrop.shape[:2], colors=colors, **look).image
        placed = self.pose(in_3d(vertices))
        far_first = np.argsort(-placed[:, 2])
        if colors is not None:
            colors = colors[far_first]
        elif len(vertices) < _DENSE or vertices.shape[1] == 2:
            colors = np.linspace(1.9, 0.5, len(vertices))[:, None] * _POINT
        else:
            cloud, far_first = Surface(placed), far_first[:: 1 + len(vertices) // _MOST_POINTS]
            colors = (0.5 + 1.6 * np.abs(cloud.closest(placed[far_first]).normals[:, 2:]) ** 2) * _POINT
        radius = 3 if len(vertices) < _DENSE else 1
        return dotted(self.backdrop, self.project(vertices)[far_first], colors, radius)


def dotted(picture: Image, places: Floats, colors: Any, radius: int) -> Image:
    """A copy of a square picture with a disc at each place (k, 2), later ones on top."""
    shown = ((places >= radius) & (places < len(picture) - 1 - radius)).all(axis=1)
    x, y = np.rint(places[shown]).astype(int).T
    steps = np.arange(-radius, radius + 1)
    down, across = np.array(np.nonzero(steps**2 + steps[:, None] ** 2 <= radius * (radius + 1))) - radius
    copy = picture.copy()
    copy[y[:, None] + down, x[:, None] + across] = np.broadcast_to(colors, (len(places), 3))[shown, None]
    return copy


def in_3d(points: Floats) -> Floats:
    """Points (k, 2 or 3), with a z of 0 if they have none."""
    return np.pad(points, ((0, 0), (0, 3 - points.shape[1])))
