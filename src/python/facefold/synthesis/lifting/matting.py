"""Telling a head from its scene, by colour.

As in GrabCut (Rother et al. 2004), colour histograms and labels are estimated in turn. The labels come from
a mean-field step on a Potts model, in place of a graph cut, and so are soft.
"""

import numpy as np

from facefold._core.checks import Floats, Indices
from facefold.geometry.curves import logistic
from facefold.warping.filters import blur

_LEVELS = 16
_ROUNDS = 3
# The log odds that a pixel gains when all its neighbours are head, and their deviation in pixels.
_COHESION, _NEIGHBOURHOOD = 3.0, 2.0
# The share of each histogram that is spread evenly, for colours that it has not met.
_UNSEEN = 0.02
# The log odds against a colour that fills the whole scene: it is a backdrop, wherever it shows.
_BACKDROP = 8.0


def segment(colors: Floats, prior: Floats) -> Floats:
    """The chance (height, width) that each of these working colours (height, width, 3) shows the head.

    ``prior`` is the log odds of that, from the pixel's place alone.
    """
    bins = _color_bins(colors)
    chance, cohesion = logistic(prior), np.zeros_like(prior)
    for _ in range(_ROUNDS):
        head, scene = (_histogram(bins, np.square(np.square(share))) for share in (chance, 1 - chance))
        evidence = np.log(head / scene) - _BACKDROP * scene
        chance = logistic(prior + evidence.take(bins) + cohesion)
        cohesion = _COHESION * (2 * blur(chance, _NEIGHBOURHOOD) - 1)
    return chance


def _color_bins(colors: Floats) -> Indices:
    """Bins of brightness and two opponent colours, which are finer, since skin is near to grey."""
    opponents = np.array([[1 / 3, 1.5, 0.75], [1 / 3, -1.5, 0.75], [1 / 3, 0, -1.5]], np.float32)
    scaled = colors.reshape(-1, 3) @ (opponents * (_LEVELS / max(colors.max(), 1e-6)))
    levels = np.floor(scaled + np.array([0, 1, 1], np.float32) * (_LEVELS + 1) / 2).clip(0, _LEVELS - 1)
    return np.asarray(levels @ np.array([_LEVELS**2, _LEVELS, 1], np.float32), np.int32).reshape(
        colors.shape[:2]
    )


def _histogram(bins: Indices, weights: Floats) -> Floats:
    counts = np.bincount(bins.ravel(), weights.ravel(), _LEVELS**3)
    return np.asarray(counts / (counts.sum() + 1) + _UNSEEN / len(counts), np.float32)
