"""An input photograph, measured against the model."""

from dataclasses import dataclass

import numpy as np

from .._checks import Floats, Image
from ..alignment import Similarity, fit_similarity
from ..pixels import with_channels
from .atlas import Atlas
from .view_model import rooted


@dataclass(frozen=True, eq=False)
class Observation:
    """A photograph in the terms of the nearest trained view that has its landmarks."""

    image: Image
    yaw: float
    view: int
    shape: Floats  # (k, 2), the landmarks' offsets from the mean at this yaw, in the view's frame
    texture: Floats  # (pixels, the model's channels), under even light
    coefficients: Floats  # of the texture
    light: Floats  # (the image's colour channels,)
    placement: Similarity  # from head coordinates to the image
    nodes: Floats  # (n, 2), the atlas in the image


def observe(atlas: Atlas, image: Image, landmarks: Floats, yaw: float, index: int) -> Observation:
    """Measure a photograph at any yaw near that of a view."""
    view, chart = atlas.views[index], atlas.chart(index)
    texture = rooted(view.frame.sample(image, landmarks))
    light = view.light_of(texture)
    texture = texture @ np.diag(1 / light)
    mean = view.appearance.texture.mean
    if texture.shape != mean.shape:
        # A grey photograph is taken to have the mean face's colours.
        texture = mean + with_channels(texture - with_channels(mean, len(light)), mean.shape[1])
    coefficients = view.appearance.texture.encode(texture)

    mean_landmarks = atlas.mean_landmarks(index, yaw)
    placement = fit_similarity(mean_landmarks, landmarks)
    offsets = placement.inverse()(landmarks) - mean_landmarks
    nodes = placement(atlas.mean_nodes(yaw) + chart.to_nodes @ offsets)
    return Observation(
        image, yaw, index, offsets / chart.scale, texture, coefficients, light, placement, nodes
    )
