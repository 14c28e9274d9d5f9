"""Given landmarks paired with a model's: the pose that they imply, and what is wrong with them."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from facefold._core.checks import Floats, Indices
from facefold.geometry.alignment import Similarity, fit_similarity, size_of
from facefold.geometry.camera import fit_orthographic

# Lengths are shares of the landmarks' size. One point's misfit under this may be just another shape.
_PLAUSIBLE = 0.25
# A typical misfit over the first is worth correcting, and one over the second is no shape's.
_SUSPECT, _HOPELESS = 0.15, 0.45
# A model that varies much needs more: this many times its variation, for one point and for the typical one.
_FAR_VARIATIONS, _HOPELESS_VARIATIONS = 2, 3
# A swapped point stands out by this many median errors, and the other's place leaves this share of its gap.
_FAR_MEDIANS, _GAP_LEFT = 5, 0.5
# A correction must leave under this share of the misfit.
_MISFIT_LEFT = 0.6
# The risk that it does so by chance: as is borne at a suspect misfit, and at most for a larger one.
_RISK, _MOST_RISK = 0.01, 0.1
# Rounds of reweighting, and an error that is never distrusted, however well the other points fit.
_ROUNDS, _HARMLESS = 3, 0.01
# Among so few, a wrong pair spoils any alignment, so each swap is tried instead.
_FEW = 12
_MOST_LISTED = 4
# Fractions of a picture lie within this of its middle, and these are its likeliest shapes.
_FRAME, _ASPECTS = 0.75, (9 / 16, 3 / 4, 1, 4 / 3, 16 / 9)


class _Alignment(NamedTuple):
    """A pose, and each point's error in it as a share of the landmarks' size."""

    pose: Similarity
    errors: Floats


@dataclass(frozen=True, eq=False)
class LandmarkPairs:
    """Points of a model, and where they were seen.

    Attributes
    ----------
    known : (k, d) array
    seen : (k, d) array, or (k, 2) in a picture
    weights : (k,) array
    rows : (k,) int array
        Where each stood in the user's array.
    front : (3,) array
        The way that the points face, or zero if they may be seen from any side.
    variation : float
        How far shapes move the points, as a share of their size.
    size : float
        That of ``seen``.
    """

    known: Floats
    seen: Floats
    weights: Floats
    rows: Indices
    front: Floats
    variation: float
    size: float

    def checked_pose(self, name: str) -> Similarity:
        """The pose that takes ``known`` to ``seen``, or a ValueError that names the landmarks' fault."""
        pose, errors = self._align()
        if errors.max() < _PLAUSIBLE:
            return pose
        is_usual = errors @ errors < max(_SUSPECT, self.variation) ** 2 * len(errors)
        if len(errors) > _FEW and is_usual and not self._crossings(pose, errors):
            return pose
        mirrored = replace(self, seen=self.seen * [-1, 1, 1][: self.seen.shape[1]])._align()
        if self._is_far_better(mirrored.errors, errors):
            raise ValueError(f"{name} are mirrored: {self._cause_of_mirroring(mirrored.pose)}")
        for rows in (1, -1) if len(errors) > _FEW else ():
            if self._is_far_better(
                replace(self, seen=np.roll(self.seen, rows, axis=0))._align().errors, errors
            ):
                way = "early" if rows > 0 else "late"
                raise ValueError(f"{name} seem to be one row {way}; was a header or a point lost or added?")
        if len(errors) <= _FEW:
            swaps = self._best_swap(errors)
        else:
            # Outer points have such leverage that wrong ones would hold the pose, so also begin without them.
            remoteness = np.square((self.known - self.known.mean(axis=0)) / size_of(self.known)).sum(axis=1)
            found = self._align_majority(errors), self._align_majority(remoteness)
            pose, errors = min(found, key=lambda alignment: _median(alignment.errors))
            swaps = self._crossings(pose, errors)
        if swaps:
            listed = ", ".join(f"{self.rows[i]} with {self.rows[j]}" for i, j in swaps[:_MOST_LISTED])
            if len(swaps) > _MOST_LISTED:
                listed += f" and {len(swaps) - _MOST_LISTED} more pairs"
            raise ValueError(
                f"{name} seem to be swapped ({listed}), counting rows from 0; give them in the model's order"
            )
        if _median(errors) > max(_HOPELESS, _HOPELESS_VARIATIONS * self.variation):
            raise ValueError(
                f"{name} match the model's in no pose: are they swapped about, or in another scheme's "
                "order? Give them in the model's order, or say which they are with indices"
            )
        return pose

    def _align(self) -> _Alignment:
        """The least-squares pose."""
        if self._is_picture:
            pose = fit_orthographic(self.known, self.seen, self.weights, self.front)
        else:
            pose = fit_similarity(self.known, self.seen, self.weights)
        offsets = self._placed(pose) - self.seen
        return _Alignment(pose, np.sqrt(np.vecdot(offsets, offsets)) / self.size)

    def _align_majority(self, errors: Floats) -> _Alignment:
        """The pose that suits most of the points, reweighted from these first errors."""
        for _ in range(_ROUNDS):
            trust = 1 / (1 + (errors / (_median(errors) + _HARMLESS)) ** 2) ** 2
            pose, errors = replace(self, weights=self.weights * trust)._align()
        return _Alignment(pose, errors)

    @property
    def _is_picture(self) -> bool:
        return bool(self.seen.shape[1] < self.known.shape[1])

    @property
    def are_fractions(self) -> bool:
        """Whether the points lie in the unit square, and are not plainly those of a square picture."""
        if (
            not self._is_picture
            or self.size > 1
            or np.abs(self.seen - 0.5).max() > _FRAME
            or self.seen.mean(axis=0).min() < 0
        ):
            return False
        stretched = [replace(self, seen=self.seen * [aspect**0.5, aspect**-0.5]) for aspect in _ASPECTS]
        misfits = [
            np.square(replace(each, size=size_of(each.seen))._align().errors).sum() for each in stretched
        ]
        return len(self.seen) <= _FEW or _ASPECTS[int(np.argmin(misfits))] != 1

    def _placed(self, pose: Similarity) -> Floats:
        return pose(self.known)[:, : self.seen.shape[1]]

    def _is_far_better(self, errors: Floats, before: Floats) -> bool:
        """Whether a correction removes a misfit that neither shape nor chance explains."""
        now, then = (np.sqrt(np.average(each**2, weights=self.weights)) for each in (errors, before))
        pose_freedoms = 6 if self._is_picture else 7
        spare = max(self.seen.size - pose_freedoms, 1)
        # The larger the misfit, the less it takes to believe that it is not chance.
        risk = min(_RISK * (then / _SUSPECT) ** 3, _MOST_RISK)
        most_left = min(_MISFIT_LEFT, risk ** (1 / spare))
        return bool(then > max(_SUSPECT, self.variation) and now < then * most_left)

    def _cause_of_mirroring(self, mirrored_pose: Similarity) -> str:
        if not self._is_picture:
            return "left and right are swapped, an axis is reversed, or two columns are exchanged"
        sideways, downwards = mirrored_pose.rotation[:2, 1]
        if abs(sideways) > abs(downwards):
            return "they seem to be (row, column), and must be (x, y); pass points[:, ::-1]"
        if downwards > 0:
            return "their y seems to point up, and must point down the image"
        return "the picture is flipped, or left and right are swapped"

    def _best_swap(self, errors: Floats) -> list[tuple[int, int]]:
        def errors_after(pair: tuple[int, int]) -> Floats:
            seen = self.seen.copy()
            seen[list(pair)] = seen[list(pair[::-1])]
            return replace(self, seen=seen)._align().errors

        trials = {pair: errors_after(pair) for pair in combinations(range(len(errors)), 2)}
        best = min(trials, key=lambda pair: float(trials[pair] @ trials[pair]))
        return [best] if self._is_far_better(trials[best], errors) else []

    def _crossings(self, pose: Similarity, errors: Floats) -> list[tuple[int, int]]:
        """The pairs of points that each lie far from their own place and close to the other's."""
        limit = max(_PLAUSIBLE, _FAR_VARIATIONS * self.variation, _FAR_MEDIANS * _median(errors))
        far = np.flatnonzero(errors > limit)
        if not len(far):
            return []
        gaps = np.linalg.norm(self.seen[far, None] - self._placed(pose)[far], axis=2)
        nearest, each = gaps.argmin(axis=1), np.arange(len(far))
        close = gaps[each, nearest] < _GAP_LEFT * gaps.diagonal()
        # Where a whole feature is swapped, its points may each land nearest to a neighbour's place.
        back = gaps[nearest, each] < _GAP_LEFT * gaps[nearest, nearest]
        pairs = np.sort(np.column_stack([far, far[nearest]])[close & back], axis=1)
        return sorted({(first, second) for first, second in pairs.tolist()})


def _median(values: Floats) -> float:
    """NumPy's own would be a tenth of a fit's time."""
    return float(np.sort(values)[len(values) // 2])
