"""Ridge regression from the views that photographs are in to another view, of shape and coarse texture.

What it leaves of the shape, such as an expression, is moved across by the geometry of the turn alone.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from facefold._core.checks import Floats, Indices
from facefold.geometry.regression import fit_ridge

from .atlas import Atlas
from .observation import Observation
from .view_model import ViewModel
from .weights import portions, transfer_weights

# What shape counts for in predicting texture, and texture in predicting shape.
_CROSS_WEIGHT = 0.5
# A shape's residual is taken for noise up to this many times the energy that is usual in training.
_ORDINARY = 2.0


class Prediction(NamedTuple):
    """A person in the target view."""

    shape: Floats  # (k, 2), offsets from the mean in the view's frame
    texture: Floats  # coefficients
    explained: Mapping[int, Floats]  # for each source view, the coefficients that ``texture`` accounts for


class ViewRegression:
    """Learnt on the people who are in the target view and in any of the sources."""

    def __init__(self, atlas: Atlas, sources: tuple[int, ...], target: int) -> None:
        self._atlas, self._target, views = atlas, target, atlas.views
        shared = np.intersect1d(views[target].people, np.concatenate([views[i].people for i in sources]))
        self._people = shared if len(shared) > 1 else views[target].people
        self._shapes = {i: _rows_of(self._people, views[i], views[i].shapes) for i in (*sources, target)}
        self._scores = {i: _rows_of(self._people, views[i], views[i].texture.scores) for i in self._shapes}

        # Shape and texture are made equally large, with each texture component at its own size.
        shapes, scores = (np.hstack([part[i] for i in sources]) for part in (self._shapes, self._scores))
        sizes = np.sqrt(np.concatenate([views[i].texture.variances for i in sources]))
        sizes *= (np.linalg.norm(shapes) or 1) / (np.linalg.norm(scores * sizes) or 1)
        features, ones = np.hstack([shapes, scores]), np.ones(shapes.shape[1])
        textures = self._scores[target] * np.sqrt(views[target].texture.variances)
        self._for_shape = fit_ridge(features, np.append(ones, _CROSS_WEIGHT * sizes), self._shapes[target])
        self._for_texture = fit_ridge(features, np.append(_CROSS_WEIGHT * ones, sizes), textures)

        self._gains = dict(zip(sources, _offset_gains(atlas, sources, target), strict=True))
        left_out = self._for_shape.left_out
        self._usual_energy = np.square(left_out @ shapes).sum() / len(left_out)
        moved = self._moved({i: left_out @ self._shapes[i] for i in sources})
        errors = (left_out @ self._shapes[target]).reshape(moved.shape)
        # The share (x, y) of a left-out person's residual that recurs in the target.
        slope = (moved * errors).sum(axis=(0, 1)) / ((moved**2).sum(axis=(0, 1)) + 1e-30)
        self._recurring = slope.clip(0, 1)

    def __call__(self, photographs: Sequence[Observation]) -> Prediction:
        groups = {i: [each for each in photographs if each.view == i] for i in self._gains}
        shapes = {i: np.mean([each.shape.ravel() for each in group], axis=0) for i, group in groups.items()}
        scores = [np.mean([each.coefficients for each in group], axis=0) for group in groups.values()]
        features = np.concatenate([*shapes.values(), *scores])
        for_shape, for_texture = self._for_shape(features), self._for_texture(features)

        residuals = {i: shape - for_shape @ self._shapes[i] for i, shape in shapes.items()}
        # What goes beyond the training people's residuals is not noise but, for instance, an expression.
        energy = sum(residual @ residual for residual in residuals.values())
        ordinary = min(_ORDINARY * self._usual_energy / (energy + 1e-30), 1)
        moved = (1 - ordinary * (1 - self._recurring)) * self._moved(residuals)
        explained = {i: for_texture @ scores for i, scores in self._scores.items()}
        shape = (for_shape @ self._shapes[self._target]).reshape(-1, 2) + moved
        return Prediction(shape, explained[self._target], explained)

    def left_out_textures(self, people: Indices, index: int) -> Floats:
        """The coefficients in a source or the target that some people get when each is left out."""
        rows, scores = np.searchsorted(self._people, people), self._scores[index]
        return np.asarray(scores[rows] - self._for_texture.left_out[rows] @ scores)

    def _moved(self, offsets: Mapping[int, Floats]) -> Floats:
        """Offsets (..., 2 k) of each source's landmarks, as offsets (..., k, 2) of the target's."""
        atlas, total = self._atlas, np.zeros(())
        for index, flat in offsets.items():
            at_nodes = atlas.chart(index).to_nodes.locate(flat.reshape(*flat.shape[:-1], -1, 2))
            total = total + np.einsum("s...nd,snd->...nd", atlas.both_sides(at_nodes), self._gains[index])
        return atlas.chart(self._target).to_landmarks.locate(total)


def _rows_of(people: Indices, view: ViewModel, values: Floats) -> Floats:
    """A view's values for some people, a row for each. Those who are not in it count as its mean face."""
    rows = np.searchsorted(view.people, people).clip(max=len(view.people) - 1)
    return np.asarray(values.reshape(len(values), -1)[rows] * (view.people[rows] == people)[:, None])


def _offset_gains(atlas: Atlas, sources: Sequence[int], target: int) -> list[Floats]:
    """What the turn from each source multiplies offsets by: (node or mirror image, nodes, x or y)."""
    after, gains = atlas.yaws[target], []
    taken = [transfer_weights(atlas, index, atlas.yaws[index], after) for index in sources]
    for index, (weights, _), portion in zip(sources, taken, portions(taken), strict=True):
        # Part of a sideways offset becomes depth. Its mirror image's runs the other way.
        across = np.cos(np.radians([after - atlas.yaws[index], after + atlas.yaws[index]])) * (1, -1)
        scale = atlas.chart(index).scale / atlas.chart(target).scale
        gains.append(scale * (weights * portion)[..., None] * np.column_stack([across, (1, 1)])[:, None])
    return gains
