"""Regression from the views that photographs are in to another view."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..._checks import Floats, Indices
from ..atlas import Atlas
from ..observation import Observation
from ..view_model import ViewModel
from .regression import fit_ridge
from .visibility import portions, shares

# What shape counts for in predicting texture, and texture in predicting shape.
_CROSS_WEIGHT = 0.5
# A shape's residual is taken for noise up to this many times the energy that is usual in training.
_ORDINARY = 2.0


@dataclass(frozen=True, eq=False)
class Prediction:
    """A person in the target view."""

    shape: Floats  # (k, 2), offsets from the mean in the view's frame
    texture: Floats  # coefficients
    explained: Mapping[int, Floats]  # for each source view, the coefficients that ``texture`` accounts for


class Link:
    """Learnt on the people who are in the target view and in any of the sources."""

    def __init__(self, atlas: Atlas, sources: tuple[int, ...], target: int) -> None:
        self._atlas, self._sources, self._target = atlas, sources, target
        views, view = [atlas.views[index] for index in sources], atlas.views[target]
        rows = np.flatnonzero(np.isin(view.people, np.concatenate([source.people for source in views])))
        if len(rows) < 2:
            rows = np.arange(len(view.people))
        self.people = view.people[rows]
        self._source_shapes = [_of(self.people, source, source.shapes) for source in views]
        self._source_scores = [_of(self.people, source, source.appearance.texture.scores) for source in views]
        self._shapes, self._scores = view.shapes[rows], view.appearance.texture.scores[rows]

        # Shape and texture are made equally large, with each texture component at its own size.
        shapes = np.hstack([_flat(shapes) for shapes in self._source_shapes])
        scores = np.hstack(self._source_scores)
        units = np.sqrt(np.concatenate([source.appearance.texture.variances for source in views]))
        units *= (np.linalg.norm(shapes) or 1) / (np.linalg.norm(scores * units) or 1)
        features, ones = np.hstack([shapes, scores]), np.ones(shapes.shape[1])
        self._shape_ridge = fit_ridge(features, np.append(ones, _CROSS_WEIGHT * units), _flat(self._shapes))
        wanted = self._scores * np.sqrt(view.appearance.texture.variances)
        self._texture_ridge = fit_ridge(features, np.append(_CROSS_WEIGHT * ones, units), wanted)
        self._learn_carrying()

    def __call__(self, observations: Sequence[Observation]) -> Prediction:
        groups = [[one for one in observations if one.view == index] for index in self._sources]
        shapes = [_mean([one.shape for one in group]) for group in groups]
        scores = [_mean([one.coefficients for one in group]) for group in groups]
        features = np.concatenate([*(shape.ravel() for shape in shapes), *scores])
        by_shape, by_texture = self._shape_ridge(features), self._texture_ridge(features)

        residuals = [
            shape - _mixed(by_shape, known) for shape, known in zip(shapes, self._source_shapes, strict=True)
        ]
        # What goes beyond the training people's residuals is not noise but, for instance, an expression.
        ordinary = min(_ORDINARY * self._usual / (_energy(residuals) + 1e-30), 1)
        carried = self._carried([residual[:, None] for residual in residuals])[:, 0]
        shape = _mixed(by_shape, self._shapes) + (1 - ordinary * (1 - self._gain)) * carried
        explained = {
            i: by_texture @ known for i, known in zip(self._sources, self._source_scores, strict=True)
        }
        return Prediction(shape, by_texture @ self._scores, explained)

    def left_out_textures(self, people: Indices) -> tuple[Floats, Floats]:
        """The coefficients that some people get when each is left out: first source, then target."""
        rows = np.searchsorted(self.people, people)
        errors = self._texture_ridge.left_out[rows]
        source, target = (scores[rows] - errors @ scores for scores in (self._source_scores[0], self._scores))
        return source, target

    def _learn_carrying(self) -> None:
        """How much of a shape's residual recurs in the target view, across and down, for people left out."""
        atlas, left_out = self._atlas, self._shape_ridge.left_out
        yaw = atlas.yaws[self._target]
        found = [shares(atlas, index, atlas.yaws[index], yaw) for index in self._sources]
        self._weights = []
        for index, one, portion in zip(self._sources, found, portions(found), strict=True):
            # The part of a sideways offset that the turn leaves sideways; a twin's runs the other way.
            across = np.cos(np.radians([yaw - atlas.yaws[index], yaw + atlas.yaws[index]])) * (1, -1)
            scale = atlas.chart(index).scale / atlas.chart(self._target).scale
            axes = scale * np.column_stack([across, (1, 1)])
            self._weights.append((one.weights * portion)[..., None, None] * axes[:, None, None])

        residuals = [_mixed(left_out, shapes).swapaxes(0, 1) for shapes in self._source_shapes]
        self._usual = _energy(residuals) / len(left_out)
        carried, errors = self._carried(residuals), _mixed(left_out, self._shapes).swapaxes(0, 1)
        shared, energy = (np.einsum("kmd,kmd->d", carried, other) for other in (errors, carried))
        self._gain = ((shared + 1e-30) / (energy + 1e-30)).clip(0, 1)

    def _carried(self, residuals: Sequence[Floats]) -> Floats:
        """Offsets (k, faces, 2) of each source view's landmarks, as offsets of the target's."""
        atlas, total = self._atlas, np.zeros(())
        for index, residual, weights in zip(self._sources, residuals, self._weights, strict=True):
            sides = atlas.with_twins(atlas.chart(index).to_nodes @ _flat(residual))
            direct, mirrored = sides.reshape(2, -1, *residual.shape[1:]) * weights
            total = total + direct + mirrored
        return np.asarray(atlas.chart(self._target).to_landmarks @ _flat(total)).reshape(-1, *total.shape[1:])


def _of(people: Indices, view: ViewModel, values: Floats) -> Floats:
    """A view's values for these people. Those who are not in it count as its mean face."""
    rows = np.searchsorted(view.people, people).clip(max=len(values) - 1)
    found: Floats = values[rows]
    found[view.people[rows] != people] = 0
    return found


def _mixed(weights: Floats, shapes: Floats) -> Floats:
    return (weights @ _flat(shapes)).reshape(*weights.shape[:-1], *shapes.shape[1:])


def _flat(values: Floats) -> Floats:
    return values.reshape(len(values), -1)


def _mean(values: Sequence[Floats]) -> Floats:
    return np.asarray(sum(values[1:], values[0]) / len(values))


def _energy(arrays: Sequence[Floats]) -> float:
    return float(sum(np.vdot(array, array) for array in arrays))
