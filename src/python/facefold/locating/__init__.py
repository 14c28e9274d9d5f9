"""Finding a model in a scan, with no landmarks and in unknown units.

Bumps and hollows of the scan, at every scale, are laid on the model's in every spin (`proposals`). The
poses that fit best nearby then compete to explain the whole of the model's skin (`contest`).
"""

from ..alignment import Similarity
from ..shape.model import ShapeModel
from ..surface import Surface
from .clouds import pyramid
from .contest import hold_contest
from .proposals import propose

_SAMPLES = 40_000
# The most cells that a level may have in each round. Finer levels find a model that is a smaller part.
_ROUNDS = (3000, 14_000)
_CONVINCING = 0.5


def locate(model: ShapeModel, scan: Surface) -> Similarity | None:
    """The pose in which the mean shape best lies on the scan, or None if there is nothing to try."""
    levels = pyramid(scan.sample(_SAMPLES), 2 * _ROUNDS[-1])
    best, done = None, 0
    for most in _ROUNDS:
        end = sum(len(level.points) <= most for level in levels)
        poses = propose(model, levels[done:end])
        if len(poses):
            winner = hold_contest(model, levels[min(end, len(levels) - 1)], poses)
            best = winner if best is None or winner.score > best.score else best
        if best and best.score > _CONVINCING:
            break
        done = end
    return best.pose if best else None
