"""How much of a photograph to transfer to each part of a new view.

What it did not see is filled from the face's other side: the soft symmetry of Hassner et al. (2015).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facefold._core.checks import Floats
from facefold.geometry.curves import smoothstep

from .atlas import THIN, Atlas

# A turn of this many degrees changes enough that the photograph is no longer taken just as it is.
_TURN = 15.0
# How far down the face the forehead reaches, as a share of its height.
_FOREHEAD = 0.35
# Skin's width in the photograph over its width in the new view: from too narrow to serve, to wide enough.
_WIDE_ENOUGH = (0.1, 0.4)
# How many times as well as a spot its mirror image is seen: from no better, to clearly better.
_BETTER = (1.0, 1.33)
# Between photographs, seeing a place's mirror image counts for this much beside seeing the place.
_MIRRORED_CLAIM = 0.2


class Taken(NamedTuple):
    """What is taken from one photograph, at each node of the atlas."""

    weights: Floats  # (2, n): of what it shows at the node, and at the node's mirror image
    claim: Floats  # (n,), against other photographs


def turn_between(source: float, target: float) -> float:
    """From 0 at a photograph's own yaw to 1 well away from it."""
    return min(abs(target - source) / _TURN, 1)


def transfer_weights(
    atlas: Atlas,
    index: int,
    source: float,
    target: float,
    reliability: Floats | float = 1.0,
    clear: Floats | float = 1.0,
) -> Taken:
    """The weights at yaw ``target`` of a photograph at yaw ``source``, measured in the view ``index``.

    ``reliability`` is that of a `DetailRegression`, and ``clear`` (n,) is 0 where the photograph has no face.
    """
    turn, inset = turn_between(source, target), atlas.chart(index).inset
    at_nodes = np.column_stack(np.broadcast_arrays(atlas.width(source) + THIN, inset, clear))
    widths, inset, clear = np.moveaxis(atlas.both_sides(at_nodes), -1, 0)
    if not atlas.shares_landmarks[index]:
        # Above a view's own landmarks the model explains nothing, so there is no residual.
        heights = atlas.chart(atlas.front).nodes[:, 1]
        clear *= np.where(heights - heights.min() < _FOREHEAD * np.ptp(heights), inset, 1)
    # The further the turn, the less is taken of the face's edge and of detail that does not recur.
    trust = clear * (1 - turn * (1 - inset * reliability))
    trust[1] *= atlas.is_symmetric
    own, mirrored = trust * smoothstep(widths / (atlas.width(target) + THIN), *_WIDE_ENOUGH)
    # No face is symmetric, so the mirror image only makes up what is missing, where it was seen better.
    seen, seen_mirrored = trust * widths
    lead = smoothstep(seen_mirrored / np.maximum(seen, 1e-6), *_BETTER)
    weights = np.array([own, (1 - own) * mirrored * lead])
    # A photograph at the wanted yaw all but silences the others.
    return Taken(weights, ((1, _MIRRORED_CLAIM) @ (weights * widths**2) + 1e-6) / (turn + 1e-3))


def portions(taken: Sequence[Taken]) -> Floats:
    """Each photograph's part (photographs, n) in each node. They sum to 1."""
    claims = np.array([each.claim for each in taken])
    return np.asarray(claims / claims.sum(axis=0))
