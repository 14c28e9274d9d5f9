"""The points of a model that are compared with a scan. Each set is prepared once for a model."""

from dataclasses import dataclass, replace

import numpy as np

from facefold._core.caching import cached_property
from facefold._core.checks import Floats, Indices, Mask, well_laid_out
from facefold.io.model_base import once_per_model
from facefold.shape.model import ShapeModel
from facefold.shape.skin import Skin, skin_of
from facefold.targets.basis import Basis, Motion, PointBasis, patches_of

# Sizes of prefix. Within each the vertices are in the model's order, so that queries follow the surface.
_FITTING, _SEARCHING, _JUDGING = (300, 1000, 3000), (48, 128, 400), (500,)
# The search's samples come from this many, drawn by area up to this quantile, lest coarse parts swamp them.
_CANDIDATES, _AMPLE_AREA = 3000, 0.7
# Relief is the difference between normals that are blurred over these two shares of the skin's size.
_NARROW_BLUR, _WIDE_BLUR = 0.09, 0.3
# Within these limits, flat parts still get a few samples and a crease does not get them all.
_BASE_RELIEF, _MOST_RELIEF = 0.03, 0.5
# The radius is a share of the skin's size.
_REGIONS, _REGION_RADIUS = 100, 0.15


@dataclass(frozen=True, eq=False)
class Samples:
    """Exposed vertices, with the mean shape's normals (k, 3), their patches (k,) and the skin's size."""

    vertices: Indices
    basis: PointBasis
    normals: Floats
    patches: Indices
    size: float

    @classmethod
    def of(cls, model: ShapeModel, skin: Skin, basis: PointBasis) -> "Samples":
        return cls(
            skin.vertices.astype(np.int32),
            basis,
            well_laid_out(skin.normals, np.float64),
            patches_of(model)[skin.vertices],
            skin.size,
        )

    def first(self, count: int, columns: Indices) -> "Samples":
        """The first samples, with only these modes."""
        basis = PointBasis(self.basis.mean[:count], self.basis.modes[:count, :, columns])
        return Samples(self.vertices[:count], basis, self.normals[:count], self.patches[:count], self.size)

    @cached_property
    def compiled(self) -> tuple[object, ...]:
        return self.basis.compiled, self.normals, self.patches, self.size


@once_per_model
def scan_motion(model: ShapeModel, grow: bool) -> Motion:
    """The motion about the middle of the exposed surface."""
    return Motion(skin_of(model).points.mean(axis=0), grow=grow)


@once_per_model
def fitting_samples(basis: Basis) -> Samples:
    """Densest where the model's interest is."""
    whole = skin_of(basis.model)
    skin = whole.some(_FITTING, whole.interest)
    return Samples.of(basis.model, skin, basis.at(skin.vertices))


@once_per_model
def searching_samples(model: ShapeModel) -> Samples:
    """With no modes. They favour relief, since one smooth part is much like another."""
    skin = skin_of(model)
    skin = skin.some([_CANDIDATES], np.minimum(skin.areas, np.quantile(skin.areas, _AMPLE_AREA)))
    skin = replace(skin, normals=skin.blurred_normals(_NARROW_BLUR))
    relief = np.minimum(np.linalg.norm(skin.normals - skin.blurred_normals(_WIDE_BLUR), axis=1), _MOST_RELIEF)
    skin = skin.some(_SEARCHING, (relief + _BASE_RELIEF) * skin.interest**0.5)
    return Samples.of(model, skin, PointBasis(skin.points, np.zeros((len(skin.points), 3, 0))))


@dataclass(frozen=True, eq=False)
class Relief:
    """How a model's normals differ from those around them, at k samples with shares (k, r) in regions.

    Any smooth thing lies close to much of a model, so distances alone cannot tell that it has been found.
    """

    samples: Samples
    regions: Floats

    def correlation(self, normals: Floats, present: Mask) -> float:
        """With the relief of normals (k, 3) of either sign, in the model's frame, where they are present."""
        ours, kept = self.samples.normals, present[:, None]
        both = np.hstack([ours, normals * np.sign(np.vecdot(ours, normals))[:, None]]) * kept
        around = self.regions @ (self.regions.T @ both / (self.regions.T @ kept + 1e-9))
        ours, theirs = np.hsplit((both - around) * kept, 2)
        # On a plane the relief is all rounding, which must not pass for agreement.
        return float(
            np.vdot(ours, theirs) / (np.linalg.norm(ours) * np.linalg.norm(theirs) + 1e-6 * len(kept))
        )


@once_per_model
def relief_of(basis: Basis) -> Relief:
    """Its regions are Gaussian, about evenly spread middles."""
    whole = skin_of(basis.model)
    skin = whole.some(_JUDGING, whole.interest)
    offsets = skin.points[:, None] - skin.some([_REGIONS], np.sqrt(skin.areas)).points
    squares = np.square(offsets / (_REGION_RADIUS * skin.size)).sum(axis=2)
    # Without the limit, far regions would get subnormal numbers, which are slow.
    shares = np.exp(-np.minimum(squares - squares.min(axis=1, keepdims=True), 50))
    return Relief(
        Samples.of(basis.model, skin, basis.at(skin.vertices)), shares / shares.sum(axis=1, keepdims=True)
    )
