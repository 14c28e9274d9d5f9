"""Telling a head from its scene, by colour.

As in GrabCut (Rother et al. 2004), colour histograms and labels are estimated in turn. The labels come from
a mean-field step on a Potts model, in place of a graph cut, and so are soft. In a scene that is not plain,
the detector's segmenter has its say too, where it is installed.
"""

import numpy as np

from facefold._core.checks import Floats, Indices
from facefold.detection.people import find_people
from facefold.geometry.curves import logistic, smoothstep
from facefold.warping.filters import blur

_LEVELS = 16
_ROUNDS = 3
# The log odds that a pixel gains when all its neighbours are head, and their deviation in pixels.
_COHESION, _NEIGHBOURHOOD = 3.0, 2.0
# The share of each histogram that is spread evenly, for colours that it has not met.
_UNSEEN = 0.02
# The share of a backdrop's colour that is also given to those a step brighter and darker.
_UNEVEN = 0.25
# The log odds against a colour that fills the whole scene: it is a backdrop, wherever it shows.
_BACKDROP = 8.0
# A plain backdrop's colours each have this share of the scene, this together, and under this of the head.
_COMMON, _PLAIN, _APART = 0.03, 0.95, 0.03
# Beyond these log odds, a place is taken for head or scene in that test.
_LIKELY = 1.4
# How often the segmenter errs where it is sure, and the most log odds that a colour gives beside it.
_ERRS, _MOST_COLOURED = 0.002, 3.0
# The chance at which it has found a person. It may not find the face of a statue or a drawing.
_FOUND = 0.95
# Between these log odds by place, part of a person ceases to be taken for an arm or for someone else.
_REMOTE = (-5, -1)


def segment(colors: Floats, prior: Floats, above_shoulders: Floats | None) -> Floats:
    """The chance (height, width) that each of these working colours (height, width, 3) shows the head.

    ``prior`` is the log odds of that, from the pixel's place alone. The segmenter knows people and not heads,
    so it needs the weights ``above_shoulders``; None does without it.
    """
    bins = _color_bins(colors)
    most_evidence, backdrop = np.inf, np.full(_LEVELS**3, _BACKDROP, np.float32)
    if (
        above_shoulders is not None
        and not _is_plain(bins, prior, above_shoulders)
        and (person := find_people(colors)) is not None
        and person[prior >= prior.max() / 2].mean() > _FOUND
    ):
        odds = np.log((person + _ERRS) / (1 + _ERRS - person))
        may_be_head = smoothstep(prior, *_REMOTE) * above_shoulders
        prior, most_evidence = prior + np.minimum(odds, odds * may_be_head), _MOST_COLOURED
        # Black hair on black is no backdrop.
        backdrop *= _histogram(bins, above_shoulders * (blur(person, _NEIGHBOURHOOD) > _FOUND)) < _APART
    chance, cohesion = logistic(prior), np.zeros_like(prior)
    for _ in range(_ROUNDS):
        head, scene = (_histogram(bins, np.square(np.square(share))) for share in (chance, 1 - chance))
        scene = _in_other_light(scene)
        evidence = np.log(head / scene).clip(-most_evidence, most_evidence) - backdrop * scene
        chance = logistic(prior + evidence.take(bins) + cohesion)
        cohesion = _COHESION * (2 * blur(chance, _NEIGHBOURHOOD) - 1)
    return _without_highlights(chance, prior)


def _without_highlights(chance: Floats, prior: Floats) -> Floats:
    """A highlight has a pale backdrop's colour, but its hole lies wholly where the head is likely."""
    from scipy.ndimage import label

    holes, count = label(chance < _FOUND)
    is_open = np.bincount(holes[prior < _LIKELY], minlength=count + 1) > 0
    is_open[0] = True
    return np.where(is_open[holes], chance, 1)


def _in_other_light(histogram: Floats) -> Floats:
    """With a backdrop's colours a step brighter and darker too: it is often brightest by the head."""
    padded = np.pad(histogram * (histogram > _COMMON), _LEVELS**2)
    return np.maximum(histogram, _UNEVEN * np.maximum(padded[: len(histogram)], padded[-len(histogram) :]))


def _is_plain(bins: Indices, prior: Floats, above_shoulders: Floats) -> bool:
    """Whether the scene has a few colours, which the head lacks."""
    scene = _histogram(bins, above_shoulders * (prior < -_LIKELY))
    is_backdrop = scene > _COMMON
    return bool(scene[is_backdrop].sum() > _PLAIN and is_backdrop.take(bins[prior > _LIKELY]).mean() < _APART)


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
