"""Drawing a new view: the model's picture, and over it what the photographs add."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .. import _core
from .._checks import Floats, Image
from ..alignment import Similarity
from ..pixels import from_working
from ..view import View
from .atlas import Atlas
from .observation import Observation
from .stage import Stage


@dataclass(frozen=True, eq=False)
class Face:
    """A person in a trained view."""

    shape: Floats  # (k, 2), offsets from the mean in the view's frame
    picture: Floats  # (height, width, channels) of that frame, under even light
    shading: Floats  # (channels,), the light here over that in the first photograph


@dataclass(frozen=True, eq=False)
class Layer:
    """An image that is added on the atlas's mesh."""

    image: Image  # (height, width, channels)
    nodes: Floats  # (n, 2), the atlas in it
    weights: Floats  # (n,)
    gain: Floats  # (channels,)


@dataclass(frozen=True, eq=False)
class Scene:
    """All that a view is drawn from."""

    yaw: float
    stage: Stage
    faces: Mapping[int, Face]  # for the stage's views
    layers: Sequence[Layer] = ()


def paint(atlas: Atlas, scene: Scene, photograph: Observation, background: Floats) -> View:
    """The view, of the photograph's size and type, with the face where it was and as large."""
    stage, near = scene.stage, atlas.neighbours(scene.yaw)
    landmarks, nodes = _geometry(atlas, scene)
    placement = _placement(photograph, scene.yaw)
    vertices = placement(np.vstack([landmarks, nodes]))
    size = np.array(photograph.image.shape[1::-1])
    vertices += _shift_into(size, vertices, photograph.nodes)

    pixels = _blank(photograph.image, background)
    mask = np.zeros(pixels.shape[:2], bool)
    low, high = _bounds(vertices)
    corner = np.floor(low).clip(0, size - 1).astype(int)
    width, height = (np.ceil(high).clip(corner, size - 1) + 1 - corner).astype(int).tolist()
    local, ones = vertices - corner, np.ones(len(vertices))

    base = _core.warp.Coverage(local, stage.triangles, height, width)
    picture = stage.picture({index: face.picture for index, face in scene.faces.items()})
    light = photograph.light * sum(share * scene.faces[index].shading for index, share in near.items())
    layers = [(base, picture, stage.vertices, ones, _three(light))]
    if scene.layers:
        mesh = _core.warp.Coverage(local[len(landmarks) :], atlas.triangles(scene.yaw), height, width)
        layers += [(mesh, one.image, one.nodes, one.weights, _three(one.gain)) for one in scene.layers]
    outline = (base, stage.outline[..., None], stage.vertices, ones, [placement.scale] * 3)
    box = corner[1], corner[0], height, width
    _core.layers.draw(layers, outline, box, _three(background), pixels, mask)
    return View(pixels.reshape(photograph.image.shape), vertices[: len(landmarks)], mask, scene.yaw)


def _geometry(atlas: Atlas, scene: Scene) -> tuple[Floats, Floats]:
    """The person's landmarks, in the nearest view's scheme, and their nodes, in head coordinates."""
    near = list(atlas.neighbours(scene.yaw))
    charts = {index: atlas.chart(index) for index in near}
    offsets = {index: scene.faces[index].shape * chart.scale for index, chart in charts.items()}
    own = {index: chart.head_nodes + chart.to_nodes @ offsets[index] for index, chart in charts.items()}
    nodes, chart = atlas.turned(scene.yaw, own), charts[near[0]]
    return chart.head_landmarks + offsets[near[0]] + chart.to_landmarks @ (nodes - own[near[0]]), nodes


def _placement(photograph: Observation, yaw: float) -> Similarity:
    """A profile's tilt is a nod, which must not become a lean when the face turns to the front."""
    was = photograph.placement
    nodding = max(np.sin(np.radians(photograph.yaw)) ** 2 - np.sin(np.radians(yaw)) ** 2, 0)
    angle = np.arctan2(was.rotation[1, 0], was.rotation[0, 0]) * (1 - nodding)
    cosine, sine = np.cos(angle), np.sin(angle)
    return Similarity(was.scale, np.array([[cosine, -sine], [sine, cosine]]), was.translation)


def _shift_into(size: Floats, points: Floats, before: Floats) -> Floats:
    """The least move that keeps a face in a picture (width, height), or no further out than it was."""
    (low, high), (was_low, was_high) = _bounds(points), _bounds(before)
    least, most = np.minimum(was_low, 0) - low, np.maximum(was_high, size - 1) - high
    return np.where(least <= most, np.clip(0, least, most), (least + most) / 2)


def _bounds(points: Floats) -> tuple[Floats, Floats]:
    columns = np.ascontiguousarray(points.T)
    return columns.min(axis=1), columns.max(axis=1)


def _blank(like: Image, background: Floats) -> Image:
    """A picture (height, width, channels) of the background, which is transparent if it can be."""
    pixels = np.empty_like(np.atleast_3d(like), order="C")
    pixels[0] = 0
    pixels[0, :, : len(background)] = from_working(background, like.dtype)
    pixels[1:] = pixels[0]
    return pixels


def _three(color: Floats) -> list[float]:
    return (color.tolist() * 3)[:3]
