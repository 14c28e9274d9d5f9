"""The default method: regression with residual transfer.

`regression` predicts shape and coarse texture. The pixels that it leaves unexplained are warped across as
layers, by `weights`, and `detail` corrects them for the turn.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import islice, permutations

import numpy as np

from facefold._core.checks import Floats
from facefold.io.archive import Record
from facefold.warping.compositing import Layer

from .atlas import KEPT, Atlas
from .detail import DetailRegression, Residuals
from .observation import Observation
from .painting import Portrait, Scene, in_channels_of
from .regression import Prediction, ViewRegression
from .view_model import FEWEST_FOR_DETAIL, common_people, grey
from .weights import Taken, portions, transfer_weights, turn_between

# A model file holds the detail regressions of this many pairs of views: all those of five views.
_MOST_SAVED = 20


class ResidualTransfer:
    """What passes between two views is learnt when it is first needed, unless it was ``saved``."""

    def __init__(self, atlas: Atlas, saved: Sequence[Record] = ()) -> None:
        self._atlas, self._saved = atlas, {(each["source"], each["target"]): each for each in saved}
        self._regression = lru_cache(KEPT)(partial(ViewRegression, atlas))
        self._detail = lru_cache(KEPT)(self._learn_detail)

    def __call__(self, photographs: Sequence[Observation], yaw: float, views: Sequence[int]) -> Scene:
        """The person in some views, with the layers to add to their picture at a yaw."""
        atlas, near = self._atlas, self._atlas.neighbours(yaw)
        sources = tuple(sorted({photograph.view for photograph in photographs}))
        predictions = {index: self._regression(sources, index)(photographs) for index in views}
        portraits = {index: self._portrait(index, prediction) for index, prediction in predictions.items()}

        fade, light = atlas.fade(views[0]), photographs[0].light
        layers = []
        taken = [self._taken(photograph, yaw) for photograph in photographs]
        for photograph, (weights, _), portion in zip(photographs, taken, portions(taken), strict=True):
            view, turn = atlas.views[photograph.view], turn_between(photograph.yaw, yaw)
            coefficients = np.dot([*near.values()], [predictions[i].explained[photograph.view] for i in near])
            explained = view.coarse_picture(coefficients)
            layers += self._residual(photograph, explained, weights * (portion * fade), light)
            residual = grey(view.frame.spread(photograph.texture) - explained)[..., None]
            for index in near:
                if turn and (detail := self._detail(photograph.view, index)):
                    strength = turn * (detail.mesh.interpolate(portion) if len(photographs) > 1 else 1)
                    portraits[index].brighten(strength * detail(residual))
        return Scene(portraits, layers)

    def to_records(self) -> list[Record]:
        """The detail regressions that are the slowest part of a first view, from the most frontal sources."""
        frontal_first = np.argsort(np.abs(self._atlas.yaws), kind="stable").tolist()
        return [
            {"source": source, "target": target, **detail.to_record()}
            for source, target in islice(permutations(frontal_first, 2), _MOST_SAVED)
            if (detail := self._detail(source, target))
        ]

    def _portrait(self, index: int, prediction: Prediction) -> Portrait:
        view, shape = self._atlas.views[index], prediction.shape
        if not self._atlas.shares_landmarks[index]:
            # A view's own landmarks are all in sight, so a fold among them is a fault of the regression.
            shape = view.frame.unfolded(view.mean_shape + shape) - view.mean_shape
        return Portrait(shape, view.coarse_picture(prediction.texture))

    def _taken(self, photograph: Observation, yaw: float) -> Taken:
        details = [
            (share, self._detail(photograph.view, i)) for i, share in self._atlas.neighbours(yaw).items()
        ]
        reliability = sum(share * (detail.reliability if detail else 1.0) for share, detail in details)
        turn = turn_between(photograph.yaw, yaw)
        clear: Floats = np.where(photograph.is_shown, 1 - turn * photograph.on_backdrop, 0.0)
        return transfer_weights(self._atlas, photograph.view, photograph.yaw, yaw, reliability, clear)

    def _residual(
        self, photograph: Observation, explained: Floats, weights: Floats, light: Floats
    ) -> "list[partial[Layer]]":
        """The photograph at its full resolution less what the model explains of it, and all that mirrored."""
        view, chart = self._atlas.views[photograph.view], self._atlas.chart(photograph.view)
        if photograph.drift is not None:
            explained = explained + view.frame.spread(photograph.drift)
        # The compositor skips triangles that have no weight.
        layers, weights = [], np.where(weights < 1 / 64, 0, weights)
        sides = zip(self._atlas.both_sides(photograph.nodes), chart.sides, weights, strict=True)
        for in_image, in_frame, side_weights in sides:
            layer = partial(Layer, weights=side_weights, gain=-light)
            layers += [
                partial(
                    layer, photograph.image, source=in_image, gain=light / photograph.light, takes_root=True
                ),
                partial(layer, in_channels_of(light, explained), source=in_frame),
            ]
        return layers

    def _learn_detail(self, source: int, target: int) -> DetailRegression | None:
        if saved := self._saved.get((source, target)):
            return DetailRegression(self._atlas, source, target).restore(saved)
        if (own := self._residuals(source, target)) is None:
            return None
        first, second = map(self._atlas.opposite, (source, target))
        mirrored = None if first is None or second is None else self._residuals(first, second)
        return DetailRegression(self._atlas, source, target).learn(own, mirrored)

    def _residuals(self, source: int, target: int) -> Residuals | None:
        views = self._atlas.views
        people = common_people(views[source], views[target])
        if source == target or len(people) < FEWEST_FOR_DETAIL:
            return None
        predicted = partial(self._regression((source,), target).left_out_textures, people)
        return Residuals(
            source, target, *(views[i].unexplained(people, predicted(i)) for i in (source, target))
        )
