"""What goes into a new view, by the default method and by the published ones."""

from collections.abc import Sequence
from functools import cached_property, lru_cache, partial

import numpy as np

from .._checks import Floats
from ..pixels import white_level, with_channels
from .atlas import Atlas
from .detail import DetailLink
from .link import Link, Prediction
from .manifold import CurveEstimate, Manifold
from .observation import Observation
from .painting import Face, Layer, Scene
from .stage import stage_at
from .view_model import common_people, grey
from .visibility import Shares, portions, shares

PARTS = ("shape", "texture")

# What is derived for a yaw or a pair of views is kept for this many: a sweep of the paper's 91 poses.
_KEPT = 96
_FEWEST_FOR_DETAIL = 5


class Synthesiser:
    """An atlas, and what is derived from it when it is first needed."""

    def __init__(self, atlas: Atlas) -> None:
        self.atlas = atlas
        self._stage = lru_cache(_KEPT)(partial(stage_at, atlas))
        self._link = lru_cache(_KEPT)(partial(Link, atlas))
        self._detail = lru_cache(_KEPT)(self._learn_detail)
        self._shading = lru_cache(_KEPT)(self._measure_shading)

    @cached_property
    def manifolds(self) -> dict[str, Manifold]:
        """The training people's curves, for shape and for texture."""
        views = self.atlas.views
        people = [view.people for view in views]
        return {
            p: Manifold(self.atlas.yaws, [getattr(v.appearance, p) for v in views], people) for p in PARTS
        }

    def coefficients(self, observation: Observation, part: str) -> Floats:
        """A photograph's shape or texture in its view's appearance model."""
        shape = self.atlas.views[observation.view].appearance.shape
        return shape.encode(shape.mean + observation.shape) if part == "shape" else observation.coefficients

    def published(
        self, observations: Sequence[Observation], curves: dict[str, CurveEstimate], yaw: float
    ) -> Scene:
        """A view that is read off a person's estimated curves."""
        stage, faces = self._stage(yaw), {}
        for index in stage.views:
            model = self.atlas.views[index].appearance
            shape, texture = (self.manifolds[p].restore(index, curves[p].curve[index]) for p in PARTS)
            offsets = model.shape.decode(shape) - model.shape.mean
            faces[index] = self._face(observations[0], index, offsets, model.texture.decode(texture))
        return Scene(yaw, stage, faces)

    def carried(self, observations: Sequence[Observation], yaw: float) -> Scene:
        """A view by regression, with all that the regression leaves of the photographs carried across."""
        atlas, stage, near = self.atlas, self._stage(yaw), self.atlas.neighbours(yaw)
        sources = tuple(sorted({one.view for one in observations}))
        predictions = {index: self._link(sources, index)(observations) for index in stage.views}
        textures = {i: atlas.views[i].appearance.texture.decode(p.texture) for i, p in predictions.items()}
        faces = {i: self._face(observations[0], i, p.shape, textures[i]) for i, p in predictions.items()}
        fade = atlas.fade(next(iter(near)))

        found = [self._shares(one, yaw) for one in observations]
        layers = []
        for one, taken, portion in zip(observations, found, portions(found), strict=True):
            explained = self._explained(one, predictions, near)
            layers += self._layers(one, explained, taken.weights * (portion * fade), observations[0].light)
            residual = atlas.views[one.view].frame.spread(grey(one.texture - explained))[..., 0]
            for index, face in faces.items():
                if taken.turn and (detail := self._detail(one.view, index)):
                    strength = taken.turn * (detail.mesh.interpolate(portion) if len(found) > 1 else 1)
                    _brighten(face.picture, strength * detail.correction(residual))
        return Scene(yaw, stage, faces, layers)

    def _shares(self, photograph: Observation, yaw: float) -> Shares:
        reliability: Floats | float = 0.0
        for index, share in self.atlas.neighbours(yaw).items():
            detail = self._detail(photograph.view, index)
            reliability = reliability + share * (detail.reliability if detail else 1.0)
        return shares(self.atlas, photograph.view, photograph.yaw, yaw, reliability)

    def _explained(
        self, photograph: Observation, predictions: dict[int, Prediction], near: dict[int, float]
    ) -> Floats:
        coefficients = sum(share * predictions[i].explained[photograph.view] for i, share in near.items())
        return self.atlas.views[photograph.view].appearance.texture.decode(coefficients)

    def _layers(
        self, photograph: Observation, explained: Floats, weights: Floats, light: Floats
    ) -> list[Layer]:
        """The photograph at its full resolution, less what the model explains of it, and both mirrored."""
        atlas, image = self.atlas, np.atleast_3d(photograph.image)
        model = atlas.views[photograph.view].frame.spread(_shown(explained, light))
        gain = light / photograph.light / white_level(image.dtype)
        sides = atlas.with_twins(np.hstack([photograph.nodes, atlas.chart(photograph.view).nodes]))
        layers = []
        for nodes, side in zip(sides, weights, strict=True):
            x, y = nodes[:, 0], nodes[:, 1]
            side *= (x > -1) & (x < image.shape[1]) & (y > -1) & (y < image.shape[0])
            if side.any():
                layers += [
                    Layer(image, nodes[:, :2].copy(), side, gain),
                    Layer(model, nodes[:, 2:].copy(), side, -light),
                ]
        return layers

    def _face(self, first: Observation, index: int, shape: Floats, texture: Floats) -> Face:
        picture = self.atlas.views[index].frame.spread(_shown(texture, first.light))
        return Face(shape, picture, _shown(self._shading(first.view, index), first.light))

    def _measure_shading(self, source: int, target: int) -> Floats:
        """How much lighter (channels,) faces are in one view than in another."""
        before, after = self.atlas.views[source], self.atlas.views[target]
        _, here, there = np.intersect1d(before.people, after.people, return_indices=True)
        if not len(here):
            return np.ones(before.appearance.channels)
        return np.asarray(np.exp(np.median(after.levels[there] - before.levels[here], axis=0)))

    def _learn_detail(self, source: int, target: int) -> DetailLink | None:
        before, after = self.atlas.views[source], self.atlas.views[target]
        here, there = common_people(before, after)
        if source == target or len(here) < _FEWEST_FOR_DETAIL:
            return None
        missed_here, missed_there = self._link((source,), target).texture_errors(before.people[here])
        return DetailLink(
            self.atlas, source, target, before.greys(here, missed_here), after.greys(there, missed_there)
        )


def _shown(values: Floats, light: Floats) -> Floats:
    """The model's colours (..., channels) as a photograph with this light has them; grey serves for any."""
    return with_channels(values, 1) if len(light) == 1 else values


def _brighten(picture: Floats, amount: Floats) -> None:
    for channel in range(picture.shape[2]):
        picture[..., channel] += amount
