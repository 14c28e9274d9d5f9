"""How fine detail passes from one view to another, learnt patch by patch from the training people.

Brows and stubble recur where the atlas says. A nostril or a lid looks different from the side, but in a way
that its neighbourhood predicts far better than the whole face does.
"""

from typing import NamedTuple

import numpy as np

from .._checks import Floats
from ..warping import PiecewiseAffine, remap
from .atlas import Atlas, Chart
from .meshes import remap_stack
from .patches import Patches
from .view_model import BLACK_LEVEL, grey
from .visibility import shares

_ACROSS = 20
# Detail is carried whole where at least this much of it recurs in training people.
_RECURRING = 0.6
# Where even the better patches recur less than this, the fault is in the landmarks, and less is asked.
_WELL_ALIGNED = 0.4
# For this share of the mean patch's energy, detail is taken to recur. So marks on smooth skin are kept.
_PRIOR = 0.3
# Reliability is pooled over this many patches.
_SMOOTHING = 0.7
# The ridge, as a share of a patch's energy, and how many patterns its correction is made from.
_PENALTY = 0.8
_RANK = 10
_ITERATIONS = 3
# The correction is other people's detail, so it is held back in favour of the person's own.
_STRENGTH = 0.8
# A patch with more than this many times the usual energy shows something that training did not.
_UNUSUAL = 10.0


class Residuals(NamedTuple):
    """What regression leaves of the same people in two views, as grey pictures (height, width, people)."""

    source: int
    target: int
    before: Floats
    after: Floats


class DetailLink:
    """Made from people in two views, and from their mirror images if the opposite views are there.

    Attributes
    ----------
    reliability : (2, nodes) array
        How far what the source shows at each node, and at its twin, holds in the target.
    """

    def __init__(self, atlas: Atlas, own: Residuals, mirrored: Residuals | None) -> None:
        source, target, before, after = own
        view, nodes = atlas.views[target], atlas.chart(target).nodes
        self.mesh = PiecewiseAffine(nodes, view.frame.shape, atlas.triangles(view.yaw))
        self._patches = patches = Patches(view.outline > -1, _ACROSS)
        self._positions = self._sides(atlas.chart(source))
        warped = remap_stack(before, self._positions)
        if mirrored:
            sides, (_, across) = (self._sides(atlas.chart(i)) for i in (mirrored.source, mirrored.target))
            warped = np.concatenate([warped, remap_stack(mirrored.before, sides[::-1])], axis=3)
            after = np.dstack([after, remap_stack(mirrored.after, across) * self.mesh.mask[..., None]])

        self.reliability = self._reliability(warped * self.mesh.mask[..., None], after, nodes)
        yaws = atlas.yaws[source], view.yaw
        carried = self._spread(shares(atlas, source, *yaws, self.reliability).weights * atlas.fade(target))
        missing = patches.split(after - np.einsum("syxm,syx->yxm", warped, carried))
        # People are compared by contrast, so a difference counts for more where the face is dark.
        contrast = 1 / (view.frame.spread(grey(view.appearance.texture.mean))[..., 0].clip(0) + BLACK_LEVEL)
        self._seen = self._spread(shares(atlas, source, *yaws).weights) * contrast
        features = patches.varying(patches.split(np.einsum("syxm,syx->yxm", warped, self._seen)))
        self._regress(patches.band_pass @ features, patches.varying(missing))

    def correction(self, residual: Floats) -> Floats:
        """What to add (height, width) to the target for a grey residual in the source's frame."""
        direct, mirrored = remap(residual, self._positions) * self._seen
        codes = (self._encoder @ self._patches.split(direct + mirrored)[..., None])[..., 0]
        codes *= np.minimum(self._usual / (np.einsum("pr,pr->p", codes, codes) + 1e-20), 1)[:, None]
        return self._patches.join(codes[:, None] @ self._decoder)

    def _sides(self, chart: Chart) -> Floats:
        """Where each of the target's pixels, and its twin, is in a view: (2, height, width, 2)."""
        return self._spread(np.array([chart.nodes, chart.twins]))

    def _spread(self, values: Floats) -> Floats:
        return np.array([self.mesh.interpolate(side) for side in values.astype(np.float32)])

    def _reliability(self, warped: Floats, after: Floats, nodes: Floats) -> Floats:
        patches = self._patches
        shared = np.array([patches.shared(side, after) for side in warped])
        energy = np.array([patches.shared(side, side) for side in warped]).clip(1e-20)
        better = np.quantile(shared[0] / energy[0], 0.75)
        asked = _RECURRING * np.clip(better / _WELL_ALIGNED, 0.3, 1) ** 2
        prior = _PRIOR * max(patches.shared(after, after).mean(), 1e-20)
        shared, energy = (
            np.array([patches.at(side, nodes, _SMOOTHING) for side in sums]) for sums in (shared, energy)
        )
        return np.asarray(((shared / asked + prior) / (energy + prior)).clip(0, 1))

    def _regress(self, features: Floats, missing: Floats) -> None:
        """Reduced-rank ridge regression for each patch, of (patches, pixels, people) arrays."""
        people = features.shape[2]
        gram = features.swapaxes(1, 2) @ features
        energy = np.einsum("pmm->p", gram) / people
        penalty = _PENALTY * (energy + 0.01 * energy.mean() + 1e-20)
        inverse = np.linalg.inv(gram + penalty[:, None, None] * np.eye(people, dtype=np.float32))
        modes = _leading_patterns(missing @ (inverse @ gram)).swapaxes(1, 2)
        encoder = modes @ missing @ inverse @ features.swapaxes(1, 2)
        self._usual = _UNUSUAL * np.square(encoder @ features).sum(axis=(1, 2)) / people
        self._encoder = self._patches.on_raw(encoder @ self._patches.band_pass)
        self._decoder = np.ascontiguousarray(_STRENGTH * modes * self._patches.windows[:, None])


def _leading_patterns(patches: Floats) -> Floats:
    """An orthonormal basis (patches, pixels, rank) for most of each patch, by subspace iteration."""
    basis = patches[..., :_RANK]
    for _ in range(_ITERATIONS):
        basis = np.linalg.qr(patches @ (patches.swapaxes(1, 2) @ basis)).Q
    return basis
