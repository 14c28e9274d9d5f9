"""How much of a photograph to carry to each part of a new view."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._checks import Floats
from ..atlas import THIN, Atlas

# Skin is not carried when the photograph has under the first share of the pixels that the new view
# needs for it, and is carried whole from the second.
_STRETCH = (0.1, 0.4)
# A turn of this many degrees changes enough that the photograph is no longer taken just as it is.
_TURN = 15.0
# Shares of the face, from the top.
_FRINGE = 0.1
_FOREHEAD = 0.35
# Between photographs, the share of a place goes with this power of the width at which each saw it.
_PREFERENCE = 2
_TWIN_CLAIM = 0.2


@dataclass(frozen=True, eq=False)
class Shares:
    """What is taken from one photograph, at each node of the atlas."""

    weights: Floats  # (2, n): of what it shows at the node, and at the node's twin
    claim: Floats  # (n,), against other photographs
    turn: float  # from 0 at the photograph's own yaw to 1 well away from it


def shares(
    atlas: Atlas, index: int, source: float, target: float, reliability: Floats | float = 1.0
) -> Shares:
    """The shares at yaw ``target`` of a photograph at yaw ``source``, measured in the view ``index``."""
    turn = min(abs(target - source) / _TURN, 1)
    seen = atlas.with_twins(np.column_stack([atlas.width(source), atlas.chart(index).inset]))
    width, inset = seen[..., 0] + THIN, seen[..., 1]
    low, high = _STRETCH
    weights = ((width / (atlas.width(target) + THIN) - low) / (high - low)).clip(0, 1)
    heights = atlas.chart(atlas.front).head_nodes[:, 1]
    depth = (heights - heights.min()) / np.ptp(heights)
    if atlas.shares_landmarks(index):
        # A turn moves nothing across the top edge, so a fringe is carried right up to it.
        inset[:, depth < _FRINGE] = 1
    else:
        # Above a view's own landmarks the model explains nothing, so there is no residual to carry.
        weights *= np.where(depth < _FOREHEAD, inset, 1)
    weights *= 1 - turn * (1 - inset * reliability)
    # No face is symmetric, so a twin stands in only where it was seen better.
    weights[1] *= (1 - weights[0]) * (3 * (width[1] / width[0] - 1)).clip(0, 1) * atlas.is_symmetric
    claim = (1, _TWIN_CLAIM) @ (weights * width**_PREFERENCE)
    return Shares(weights, (claim + 1e-6) / (turn + 1e-3), turn)


def portions(all_shares: Sequence[Shares]) -> Floats:
    """Each photograph's part (photographs, n) in each node. They sum to 1."""
    claims = np.array([one.claim for one in all_shares])
    return np.asarray(claims / claims.sum(axis=0))
