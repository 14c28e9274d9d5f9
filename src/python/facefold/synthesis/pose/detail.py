"""How fine detail passes from one view to another: local linear regression (Chai et al. 2006).

Brows and stubble recur where the atlas says. A nostril or a lid looks different from the side, but in a way
that its own patch predicts far better than the whole face does.
"""

from functools import partial
from typing import NamedTuple, Self

import numpy as np

from facefold._core.checks import Floats, as_floats
from facefold.geometry.curves import smoothstep
from facefold.geometry.regression import solve_ridge
from facefold.io.archive import Record
from facefold.warping.filters import blur, read_maps

from .atlas import Atlas
from .patches import Patches
from .weights import transfer_weights

# Patches along the frame's longer side, and frequencies along a patch's.
_ACROSS, _FREQUENCIES = 16, 7
# Detail is transferred whole where this much of it recurs in training people. Less is asked of two views
# whose upper quartile of patches recurs less than the second share, since their landmarks are at fault.
_RECURRING, _WELL_ALIGNED = 0.74, 0.45
# For this share of the mean patch's energy, detail is taken to recur. So marks on smooth skin are kept.
_PRIOR = 0.3
# Reliability is pooled over this many patches.
_POOLING = 0.7
# The ridge penalty, as a share of a patch's energy, and the share of the mean patch's that is added to that.
_PENALTY, _FLOOR = 1.0, 0.01
# Regression shrinks a person's own detail towards the mean face, which looks airbrushed, so it is scaled up
# until that quartile recurs too. The gain is at most this.
_MOST_GAIN = 1.6
# The correction fades out over this many `ViewModel.unit`s beside the temple's hair.
_FADE = 4.0


class Residuals(NamedTuple):
    """What regression leaves of the same people in two views, as grey pictures (height, width, people)."""

    source: int
    target: int
    before: Floats
    after: Floats


class DetailRegression:
    """From one view to another. Either `learn` or `restore` completes it.

    Attributes
    ----------
    reliability : (2, nodes) array
        How far what the source shows at each node, and at its mirror image, holds in the target.
    """

    reliability: Floats
    _matrices: Floats

    def __init__(self, atlas: Atlas, source: int, target: int) -> None:
        self._atlas, self.mesh = atlas, atlas.chart(target).mesh
        view = atlas.views[target]
        self._patches = Patches((view.outline > -1) & self.mesh.mask, _ACROSS, _FREQUENCIES)
        self._on_skin = smoothstep(blur(view.is_skin, _FADE * view.unit), 0.6, 1)
        self._positions = self._at_pixels(atlas.chart(source).sides)
        self._weights = partial(transfer_weights, atlas, source, atlas.yaws[source], atlas.yaws[target])
        self._seen = self._at_pixels(self._weights().weights[..., None])

    def learn(self, own: Residuals, mirrored: Residuals | None) -> Self:
        """Learn from people in the two views, and from their mirror images in the opposite views."""
        sides, after = read_maps(own.before, self._positions), own.after
        if mirrored:
            before, flipped = (self._at_pixels(self._atlas.chart(i).sides) for i in mirrored[:2])
            sides = np.concatenate([sides, read_maps(mirrored.before, before[::-1])], axis=-1)
            after = np.dstack([after, read_maps(mirrored.after, flipped[1])])
        analyse = self._patches.analyse
        after = analyse(after)
        self.reliability, slope = self._recurrence(np.array([*map(analyse, sides)]), after)
        gain = np.clip(_RECURRING / slope, 1, _MOST_GAIN)
        moved = self._weights(self.reliability).weights * self._atlas.fade(own.target)
        features, transferred = (
            analyse((each * sides).sum(axis=0)) for each in (self._seen, self._at_pixels(moved[..., None]))
        )
        # Rounded as it will be saved, so that a saved model gives the same views.
        self._matrices = _ridge(features, gain * after - transferred).astype(np.float16).astype(np.float32)
        return self

    def restore(self, record: Record) -> Self:
        """Take what was learnt from `to_record`."""
        count, size = self._patches.shape
        self.reliability = as_floats("reliability", record["reliability"], (2, len(self.mesh.target)))
        self._matrices = as_floats("matrices", np.asarray(record["matrices"], "f"), (count, size, size))
        return self

    def to_record(self) -> Record:
        return {"reliability": self.reliability, "matrices": self._matrices.astype(np.float16)}

    def __call__(self, residual: Floats) -> Floats:
        """What to add (height, width) to the target for a grey residual (height, width, 1) in the source."""
        features = self._patches.analyse((self._seen * read_maps(residual, self._positions)).sum(axis=0))
        return self._on_skin * self._patches.synthesise((self._matrices @ features)[..., 0])

    def _at_pixels(self, sides: Floats) -> Floats:
        """Values (2, nodes, c) for the two sides, at each of the target's pixels: (2, height, width, c)."""
        return np.array([self.mesh.interpolate(side.astype(np.float32)) for side in sides])

    def _recurrence(self, sides: Floats, after: Floats) -> tuple[Floats, float]:
        """The `reliability`, from the slope of the target's detail on each side's; and its upper quartile."""
        shared, energy = np.einsum("spdm,pdm->ps", sides, after), np.einsum("spdm,spdm->ps", sides, sides)
        slope = float(np.quantile(shared / (energy + 1e-20), 0.75, axis=0).max(initial=1e-6))
        asked = _RECURRING * min(slope / _WELL_ALIGNED, 1)
        prior = _PRIOR * np.vdot(after, after) / len(after) + 1e-20
        shared, energy = (self._patches.spread(each, self.mesh.target, _POOLING) for each in (shared, energy))
        return ((shared / asked + prior) / (energy + prior)).clip(0, 1).T, slope


def _ridge(features: Floats, targets: Floats) -> Floats:
    """Each patch's ridge regression (patches, d, d), from features (patches, d, people) to targets."""
    energies = np.einsum("pdm,pdm->pm", features, features)[:, None]
    # Cauchy weights keep a few strong examples from deciding a patch.
    weighted = (features / (1 + energies / (energies.mean(axis=2, keepdims=True) + 1e-20))).mT
    gram = features @ weighted
    energy = np.einsum("pdd->p", gram) / features.shape[2]
    penalty = _PENALTY * (energy + _FLOOR * energy.mean()) + 1e-20
    return np.asarray(targets @ weighted @ solve_ridge(gram, penalty))
