"""The default method: regression, with all that it leaves of the photographs carried across."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from ..._checks import Floats
from ...appearance.unfolding import unfolded
from ...pixels import white_level
from ..atlas import KEPT, THIN, Atlas
from ..observation import Observation
from ..painting import Face, Layer, shown
from ..pictures import grey
from ..view_model import FEWEST_FOR_DETAIL, FINER, common_people
from .detail import DetailLink, Residuals
from .link import Link, Prediction
from .visibility import Shares, portions, shares


class Carrier:
    """What passes between two views is learnt when it is first needed."""

    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas
        self._link = lru_cache(KEPT)(partial(Link, atlas))
        self._detail = lru_cache(KEPT)(self._learn_detail)
        self._shares = lru_cache(KEPT)(self._learnt_shares)

    def __call__(
        self, photographs: Sequence[Observation], yaw: float, views: Sequence[int]
    ) -> tuple[dict[int, Face], list[Layer]]:
        """The person in some views, and the layers to add to their picture at a yaw."""
        atlas, near = self._atlas, self._atlas.neighbours(yaw)
        sources = tuple(sorted({one.view for one in photographs}))
        predictions = {index: self._link(sources, index)(photographs) for index in views}
        faces = {index: self._face(index, one) for index, one in predictions.items()}

        fade, light = atlas.fade(views[0]), photographs[0].light
        layers = [self._fine_mean(index, yaw, share * fade, light) for index, share in near.items()]
        found = [self._shares(one.view, one.yaw, yaw) for one in photographs]
        for one, taken, portion in zip(photographs, found, portions(found), strict=True):
            view = atlas.views[one.view]
            coefficients = np.dot(
                [*near.values()], [predictions[index].explained[one.view] for index in near]
            )
            explained = view.coarse_texture(coefficients)
            picture = view.frame.spread(explained if one.drift is None else explained + one.drift)
            usable = 1 - taken.turn * (1 - atlas.with_twins(one.shown))
            weights = taken.weights * usable * (portion * fade)
            layers += self._layers(one, picture, weights, light)

            residual = view.frame.spread(grey(one.texture - explained))[..., 0]
            for index, face in faces.items():
                if taken.turn and (detail := self._detail(one.view, index)):
                    part = detail.mesh.interpolate(portion) if len(found) > 1 else 1
                    face.brighten(taken.turn * part * detail.correction(residual))
        return faces, layers

    def _face(self, index: int, prediction: Prediction) -> Face:
        view, shape = self._atlas.views[index], prediction.shape
        if not self._atlas.shares_landmarks(index):
            # A view's own landmarks are all in sight, so a fold among them is a fault of the regression.
            shape = unfolded(view.mean_shape + shape, view.frame) - view.mean_shape
        return Face(shape, view.frame.spread(view.coarse_texture(prediction.texture)))

    def _fine_mean(self, index: int, yaw: float, weights: Floats, light: Floats) -> Layer:
        """What a view's frame misses of the mean face, as far as that view saw what shows at the yaw."""
        chart = self._atlas.chart(index)
        seen = np.minimum((chart.width + THIN) / (self._atlas.width(yaw) + THIN), 1)
        return Layer(self._atlas.views[index].fine_mean, FINER * chart.nodes, weights * seen, light)

    def _layers(
        self, photograph: Observation, explained: Floats, weights: Floats, light: Floats
    ) -> list[Layer]:
        """The photograph at its full resolution less what the model explains of it, and all that mirrored."""
        image, chart = np.atleast_3d(photograph.image), self._atlas.chart(photograph.view)
        fine_mean = self._atlas.views[photograph.view].fine_mean
        gain = light / photograph.light / white_level(image.dtype) ** 0.5
        sides = zip(
            self._atlas.with_twins(photograph.nodes), (chart.nodes, chart.twins), weights, strict=True
        )
        layers = []
        for in_image, in_frame, side in sides:
            layers += [
                Layer(image, in_image, side, gain, is_rooted=False),
                Layer(shown(explained, light), in_frame, side, -light),
                Layer(fine_mean, FINER * in_frame, side, -light),
            ]
        return layers

    def _learnt_shares(self, source: int, source_yaw: float, yaw: float) -> Shares:
        details = [(share, self._detail(source, i)) for i, share in self._atlas.neighbours(yaw).items()]
        reliability = sum(share * (detail.reliability if detail else 1.0) for share, detail in details)
        return shares(self._atlas, source, source_yaw, yaw, reliability)

    def _learn_detail(self, source: int, target: int) -> DetailLink | None:
        if (own := self._residuals(source, target)) is None:
            return None
        first, second = map(self._atlas.opposite, (source, target))
        mirrored = None if first is None or second is None else self._residuals(first, second)
        return DetailLink(self._atlas, own, mirrored)

    def _residuals(self, source: int, target: int) -> Residuals | None:
        before, after = self._atlas.views[source], self._atlas.views[target]
        here, there = common_people(before, after)
        if source == target or len(here) < FEWEST_FOR_DETAIL:
            return None
        found_here, found_there = self._link((source,), target).left_out_textures(before.people[here])
        return Residuals(
            source, target, before.unexplained(here, found_here), after.unexplained(there, found_there)
        )
