"""An input photograph, measured against the model."""

from dataclasses import dataclass

import numpy as np

from facefold._core.checks import Floats, Image, Mask
from facefold.geometry.alignment import Similarity, fit_similarity
from facefold.io.pixels import with_channels
from facefold.warping.filters import read_maps
from facefold.warping.regions import is_shown

from .atlas import THIN, Atlas
from .backdrop import color_ahead

# A photograph this share of the way to the next view looks no different.
_NEGLIGIBLE = 0.05


@dataclass(frozen=True, eq=False)
class Observation:
    """A photograph in the terms of the nearest trained view that has its landmarks."""

    image: Image
    landmarks: Floats
    group: list[Floats]  # the landmarks of every face that was detected
    yaw: float
    view: int
    shape: Floats  # (k, 2), the landmarks' offsets from the mean at this yaw, in the view's frame
    texture: Floats  # (pixels, the model's channels), under even light and less `drift`
    drift: Floats | None  # what the mean texture gains between the view's yaw and this one
    coefficients: Floats  # of the texture
    light: Floats  # (the image's colour channels,)
    placement: Similarity  # from head coordinates to the image
    nodes: Floats  # (n, 2), the atlas in the image
    is_shown: Mask  # (n,), false beside where the image ends or is transparent
    on_backdrop: Mask  # (n,), true beside backdrop


def observe(
    atlas: Atlas, image: Image, landmarks: Floats, yaw: float, index: int, group: list[Floats]
) -> Observation:
    """Measure a photograph at any yaw near that of a view."""
    view, chart = atlas.views[index], atlas.chart(index)
    backdrop = color_ahead(image, landmarks, yaw)
    if refine := atlas.refiner(index):
        landmarks = refine(image, landmarks, backdrop)
    texture, light, behind, missing = view.measure(image, landmarks, backdrop)
    mean = view.texture.mean
    if texture.shape != mean.shape:
        # A grey photograph is taken to have the mean face's colours.
        texture = mean + with_channels(texture - with_channels(mean, len(light)), mean.shape[1])
    if (drift := _drift(atlas, index, yaw)) is not None:
        texture -= drift

    mean_landmarks, mean_nodes = atlas.face(index, yaw)
    placement = fit_similarity(mean_landmarks, landmarks)
    offsets = placement.inverse()(landmarks) - mean_landmarks
    nodes = placement(mean_nodes + chart.to_nodes.locate(offsets))
    return Observation(
        image=image,
        landmarks=landmarks,
        group=group,
        yaw=yaw,
        view=index,
        shape=offsets / chart.scale,
        texture=texture,
        drift=drift,
        coefficients=view.texture.encode(texture),
        light=light,
        placement=placement,
        nodes=nodes,
        is_shown=is_shown(image, nodes) & ~_nodes_on(atlas, index, missing),
        on_backdrop=_nodes_on(atlas, index, behind),
    )


def _drift(atlas: Atlas, index: int, yaw: float) -> Floats | None:
    """What a view's mean texture gains on the way to a yaw, as the view on its other side shows it."""
    others = [(i, share) for i, share in atlas.neighbours(yaw).items() if i != index and share > _NEGLIGIBLE]
    if not others:
        return None
    ((other, share),) = others
    view, there, chart = atlas.views[index], atlas.views[other], atlas.chart(other)
    mesh = atlas.chart(index).mesh
    quality = share * chart.inset * np.minimum(chart.width / (atlas.width(yaw) + THIN), 1) * atlas.fade(index)
    at_pixels = view.frame.gather(
        mesh.interpolate(np.column_stack([chart.nodes, quality]).astype(np.float32))
    )
    positions, weights = at_pixels[:, :2], at_pixels[:, 2:]
    mean = read_maps(there.frame.spread(there.texture.mean), positions)
    return np.asarray((mean - view.texture.mean) * weights)


def _nodes_on(atlas: Atlas, index: int, pixels: Mask) -> Mask:
    """Which nodes are corners of a triangle that has any of these pixels of a view's texture."""
    mesh, frame = atlas.chart(index).mesh, atlas.views[index].frame
    is_on = np.zeros(len(mesh.target), bool)
    if pixels.any():
        is_on[mesh.triangles[mesh.triangle_index[frame.spread(pixels)[..., 0] & mesh.mask]]] = True
    return is_on
