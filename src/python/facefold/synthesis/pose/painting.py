"""Drawing a new view: the model's picture, and over it what the photographs add."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from facefold._core.checks import Floats
from facefold.geometry.alignment import Similarity
from facefold.io.pixels import with_channels
from facefold.rendering.view import View
from facefold.warping import PiecewiseAffine
from facefold.warping.compositing import Layer, composite, plain_canvas
from facefold.warping.regions import Window

from .atlas import KEPT, Atlas
from .layout import Layout, layout_at
from .observation import Observation
from .setting import Setting, feathers
from .view_model import relative_light


class Portrait(NamedTuple):
    """A person in a trained view."""

    shape: Floats  # (k, 2), offsets from the mean in the view's frame
    picture: Floats  # (height, width, the model's channels) of that frame, under even light

    def brighten(self, amount: Floats) -> None:
        """Add grey levels (height, width) to the picture."""
        for channel in range(self.picture.shape[2]):
            self.picture[..., channel] += amount


class Scene(NamedTuple):
    """All that a view is drawn from."""

    portraits: Mapping[int, Portrait]  # in the views of its layout
    layers: "Sequence[partial[Layer]]" = ()  # each lacks only its mesh, which is the atlas's


# From a yaw, and the views of the layout there.
Predictor: TypeAlias = Callable[[float, Sequence[int]], Scene]


class Painter:
    """Draws views like a photograph: of its size, type and light, with the face where it was and as large."""

    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas
        self._layout = lru_cache(KEPT)(partial(layout_at, atlas))
        self._relative_light = lru_cache(KEPT)(relative_light)

    def __call__(
        self, predict: Predictor, yaw: float, photograph: Observation, around: Floats | Setting
    ) -> View:
        """The face on a colour, or set in its head."""
        atlas, layout = self._atlas, self._layout(yaw)
        scene = predict(yaw, layout.views)
        shapes = {index: portrait.shape for index, portrait in scene.portraits.items()}
        landmarks, nodes = atlas.face(layout.views[0], yaw, shapes)
        head, placement = around(yaw, nodes) if callable(around) else (None, _placement(photograph, yaw))
        vertices = placement(np.vstack([landmarks, nodes]))
        if head is None:
            vertices += _shift_into(photograph, vertices)
        window = Window.around(vertices, photograph.image.shape)
        in_window = vertices - window.corner

        mesh = PiecewiseAffine(in_window, window.shape, layout.triangles)
        picture, light = self._lit_picture(scene, layout, photograph)
        layers = [Layer(in_channels_of(light, picture), mesh, layout.vertices, gain=light)]
        matte = Layer(layout.outline, mesh, layout.vertices, gain=placement.scale)
        on_nodes = PiecewiseAffine(in_window[len(landmarks) :], window.shape, atlas.triangles(yaw))
        layers += [layer(mesh=on_nodes) for layer in scene.layers]
        if head is None:
            pixels = plain_canvas(photograph.image.shape, photograph.image.dtype, np.asarray(around))
        else:
            widths = feathers(layout.vertices, photograph.yaw, yaw)
            pixels, matte = head.image, Layer(layout.outline, mesh, layout.vertices, 1 / widths)
        mask = composite(layers, matte, pixels, window, squared=True)
        return View(pixels, vertices[: len(landmarks)], mask if head is None else mask | head.mask, yaw)

    def _lit_picture(self, scene: Scene, layout: Layout, photograph: Observation) -> tuple[Floats, Floats]:
        """The layout's picture, and the light to multiply it by."""
        views, light = self._atlas.views, photograph.light
        from_source = partial(self._relative_light, views[photograph.view])
        near = self._atlas.neighbours(photograph.yaw)
        own = sum(share * from_source(views[index]) for index, share in near.items())
        gains = {index: from_source(views[index]) / own for index in layout.views}
        if layout.readings:
            pictures = {index: portrait.picture for index, portrait in scene.portraits.items()}
            return layout.blend(pictures, gains), light
        (index,) = layout.views
        return scene.portraits[index].picture, light * in_channels_of(light, gains[index])


def in_channels_of(light: Floats, colors: Floats) -> Floats:
    """The model's colours (..., channels) made grey if the light is. Grey ones suit any light."""
    return with_channels(colors, 1) if len(light) == 1 else colors


def _placement(photograph: Observation, yaw: float) -> Similarity:
    """A profile's tilt is a nod, which must not become a lean when the face turns to the front."""
    was = photograph.placement
    nodding = max(np.sin(np.radians(photograph.yaw)) ** 2 - np.sin(np.radians(yaw)) ** 2, 0)
    angle = np.arctan2(was.rotation[1, 0], was.rotation[0, 0]) * (1 - nodding)
    cosine, sine = np.cos(angle), np.sin(angle)
    return Similarity(was.scale, np.array([[cosine, -sine], [sine, cosine]]), was.translation)


def _shift_into(photograph: Observation, points: Floats) -> Floats:
    """The least move that keeps a face's points in the photograph, or no further out than they were."""
    size = np.array(photograph.image.shape[1::-1])
    least = np.minimum(photograph.nodes.min(axis=0), 0) - points.min(axis=0)
    most = np.maximum(photograph.nodes.max(axis=0), size - 1) - points.max(axis=0)
    return np.asarray(np.where(least <= most, np.clip(0, least, most), (least + most) / 2))
