"""Landmarks as a user gives them, and the model's points that they stand for."""

import statistics
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from facefold._core.caching import cached_property
from facefold._core.checks import Floats, Indices, Mask, as_floats, as_indices, frozen
from facefold.detection import ibug
from facefold.geometry.alignment import Similarity, dimensions_spanned, size_of
from facefold.io.model_base import once_per_model
from facefold.shape.model import ShapeModel
from facefold.shape.outline import landmark_normals
from facefold.targets.basis import Basis, PointBasis, basis_of
from facefold.targets.rows import as_row_weights, row_sums

from .correspondence import LandmarkPairs

_FEWEST = 4
# Landmarks face one way if their unit normals' mean is longer than this.
_AGREEMENT = 0.4


class UnitsError(ValueError):
    """Points, or a focal length, are not in pixels."""


@dataclass(frozen=True, eq=False)
class Marks:
    """One observation's landmarks, without those that are missing.

    Attributes
    ----------
    name : str
        What errors call them.
    points : (k, 2 or 3) array
    weights : (k,) array
    rows : (k,) int array
        Where each stood in the user's array.
    indices : int array or None
        Which of the model's landmarks each row of that array is; None for all, in order.
    n_given : int
        That array's length.
    """

    name: str
    points: Floats
    weights: Floats
    rows: Indices
    indices: Indices | None
    n_given: int

    @classmethod
    def checked(
        cls,
        name: str,
        points: Floats,
        indices: ArrayLike | None,
        weights: ArrayLike | None = None,
        fewest: int = _FEWEST,
    ) -> Self:
        """The usable ones of points (k, 2 or 3), of which there must be ``fewest``, not all on a line."""
        count = len(points)
        shares = np.ones(count) if weights is None else as_row_weights(weights, count)
        rows = np.nonzero(~np.isnan(row_sums(points)) & (shares > 0))[0].astype(np.int32)
        if len(rows) < fewest:
            came = f"has {len(rows)}" if count else "is empty"
            if len(rows) < count:
                came += f" (and {count - len(rows)} that are NaN, so not finite, or have no weight)"
            raise ValueError(f"too few landmarks: {name} {came}, and at least {fewest} are needed")
        kept = points.take(rows, axis=0).astype(np.float64)
        if dimensions_spanned(kept) < 2:
            raise ValueError(f"{name} all coincide or lie on one line, which leaves the pose unknown")
        which = None if indices is None else frozen(as_indices("indices", indices, (count,)))
        if which is not None and len(set(which.tolist())) < count:
            raise ValueError(f"indices names landmark {statistics.mode(which.tolist())} more than once")
        return cls(name, kept, shares[rows], rows, which, count)

    @classmethod
    def optional(
        cls, landmarks: ArrayLike | None, indices: ArrayLike | None, dimensions: int, fewest: int = _FEWEST
    ) -> Self | None:
        """The ``landmarks`` and ``indices`` arguments of a target that can do without them."""
        if landmarks is None:
            if indices is not None:
                raise ValueError("indices says which landmarks are given, but landmarks is None")
            return None
        points = as_floats("landmarks", landmarks, ("landmarks", dimensions), allow_nan=True)
        return cls.checked("landmarks", points, indices, fewest=fewest)

    @cached_property
    def size(self) -> float:
        """The points' root-mean-square distance from their centre."""
        return size_of(self.points)

    def matched(self, model: ShapeModel) -> Self:
        """If these are iBUG's 68 and the model has only some of those, those; otherwise the same points."""
        numbers = ibug_numbers(model)
        if self.indices is not None or not self.n_given == ibug.COUNT != len(numbers) or numbers.max() < 0:
            return self
        indices = (np.arange(ibug.COUNT)[:, None] == numbers).argmax(axis=1).astype(np.int32)
        return replace(self.only(np.isin(self.rows, numbers)), indices=indices)

    def only(self, kept: Mask) -> Self:
        """Some of the points."""
        if kept.sum() < _FEWEST:
            raise ValueError(f"too few landmarks: {self.name} has {kept.sum()} that the model can use")
        return replace(self, points=self.points[kept], weights=self.weights[kept], rows=self.rows[kept])

    def which(self, model: ShapeModel) -> Indices:
        """Which of the model's landmarks the points are, (k,)."""
        count = len(model.landmark_points)
        if self.indices is not None:
            return as_indices("indices", self.indices, (self.n_given,), count)[self.rows]
        if self.n_given != count:
            raise ValueError(
                f"{self.name} has too {'few' if self.n_given < count else 'many'} landmarks: {self.n_given} "
                f"for the model's {count}; say which they are with indices"
            )
        return self.rows

    def paired(self, basis: Basis, weights: Floats, in_pixels: bool = True) -> LandmarkPairs:
        """The points, paired with their places on one of the model's shapes."""
        which = self.which(basis.model)
        is_whole = self.indices is None and len(which) == self.n_given
        front, variation = _traits_of_all(basis.model) if is_whole else _traits(basis.model, which)
        known = landmark_basis(basis).locate(weights).take(which, axis=0)
        pairs = LandmarkPairs(known, self.points, self.weights, self.rows, front, variation, self.size)
        if in_pixels and pairs.are_fractions:
            raise self.fractions_error()
        return pairs

    def fractions_error(self) -> UnitsError:
        return UnitsError(
            f"{self.name} seem to be fractions of a picture, and must be pixels; "
            "multiply them by its width and height"
        )

    def pose(self, basis: Basis, weights: Floats) -> Similarity:
        """The pose in which one of the model's shapes has these landmarks, unless they have a fault."""
        return self.matched(basis.model).paired(basis, weights).checked_pose("the landmarks")


@once_per_model
def ibug_numbers(model: ShapeModel) -> Indices:
    """Each landmark's iBUG number, or -1. Basel's are known by name, and FLAME's 51 lack the jaw."""
    count = len(model.landmark_points)
    named = np.array(
        [ibug.BASEL_NAMES.get(name, -1) for name in model.landmark_names or [""] * count], np.int32
    )
    if named.max() < 0 and count in (ibug.COUNT, ibug.COUNT - len(ibug.JAW)):
        return np.arange(ibug.COUNT - count, ibug.COUNT, dtype=np.int32)
    return named


@once_per_model
def landmark_basis(basis: Basis) -> PointBasis:
    """The basis at the model's landmarks, in double precision."""
    points = basis.at(basis.model.landmark_points)
    return PointBasis(points.mean.astype(np.float64), points.modes.astype(np.float64))


def _traits(model: ShapeModel, which: Indices) -> tuple[Floats, float]:
    """The way that some landmarks face, if they agree, and how far shapes move them, over their size."""
    places = landmark_basis(basis_of(model, expressions=False)).mean[which]
    if dimensions_spanned(places) < 2:
        raise ValueError(f"the model's landmarks {which.tolist()} lie on one line; give others too")
    front = landmark_normals(model)[which].mean(axis=0)
    agreement = np.linalg.norm(front)
    front = front / agreement if agreement > _AGREEMENT else np.zeros(3)
    return front, float(np.sqrt(_variances(model)[which].mean())) / size_of(places)


@once_per_model
def _traits_of_all(model: ShapeModel) -> tuple[Floats, float]:
    return _traits(model, np.arange(len(model.landmark_points), dtype=np.int32))


@once_per_model
def _variances(model: ShapeModel) -> Floats:
    """Each landmark's mean squared distance from its mean place, over the model's identities."""
    variances: Floats = np.square(landmark_basis(basis_of(model, expressions=False)).modes).sum(axis=(1, 2))
    return variances
