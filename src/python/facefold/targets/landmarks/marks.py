"""Landmarks as a user gives them, and the model's points that they stand for."""

import statistics
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..._checks import Floats, Indices, as_floats, as_indices, frozen
from ...alignment import size_of
from ...model_base import once_per_model
from ...shape.model import ShapeModel
from ...shape.outline import landmark_normals
from ..protocol import Basis, PointBasis
from .pairs import LandmarkPairs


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
        cls, name: str, points: Floats, indices: ArrayLike | None, weights: ArrayLike | None, fewest: int
    ) -> Self:
        """The usable ones of points (k, 2 or 3), of which there must be ``fewest``, not all on a line."""
        count = len(points)
        shares = (
            np.ones(count) if weights is None else as_floats("weights", weights, (count,), dtype=np.float64)
        )
        if (shares < 0).any():
            raise ValueError(f"weights must not be negative, but one is {shares.min():g}")
        rows = np.flatnonzero(~np.isnan(points).any(axis=1) & (shares > 0)).astype(np.int32)
        if len(rows) < fewest:
            came = "is empty" if not count else f"has {len(rows)}"
            lost = f" (and {count - len(rows)} that are NaN, so not finite, or have no weight)" * (
                len(rows) < count
            )
            raise ValueError(f"too few landmarks: {name} {came}{lost}, and at least {fewest} are needed")
        kept = points[rows].astype(np.float64)
        if _on_a_line(kept):
            raise ValueError(f"{name} all coincide or lie on one line, which leaves the pose unknown")
        which = None if indices is None else frozen(as_indices("indices", indices, (count,)))
        if which is not None and len(set(which.tolist())) < count:
            raise ValueError(f"indices names landmark {statistics.mode(which.tolist())} more than once")
        return cls(name, kept, shares[rows], rows, which, count)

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

    def paired(self, model: ShapeModel, known: Floats) -> LandmarkPairs:
        """The points, paired with their places (k, d) on a shape of the model."""
        which = self.which(model)
        if _on_a_line(known):
            raise ValueError(f"the model's landmarks {which.tolist()} lie on one line; give others too")
        front = landmark_normals(model)[which].mean(axis=0)
        agreement = np.linalg.norm(front)
        front = front / agreement if agreement > 0.4 else np.zeros(3)
        variation = float(np.sqrt(_variances(model)[which].mean())) / size_of(known)
        return LandmarkPairs(known, self.points, self.weights, self.rows, front, variation)


def landmark_basis(basis: Basis) -> PointBasis:
    """The basis at the model's landmarks, in double precision."""
    return _landmark_basis(basis.model, bool(basis.n_expressions))


@once_per_model
def _landmark_basis(model: ShapeModel, expressions: bool) -> PointBasis:
    points = Basis(model, expressions).at(model.landmark_points)
    return PointBasis(points.mean.astype(np.float64), points.modes.astype(np.float64))


@once_per_model
def _variances(model: ShapeModel) -> Floats:
    """Each landmark's mean squared distance from its mean place, over the model's identities."""
    variances: Floats = np.square(_landmark_basis(model, False).modes).sum(axis=(1, 2))
    return variances


def _on_a_line(points: Floats) -> bool:
    centred = points - points[0]
    *_, second, first = np.linalg.eigvalsh(centred.T @ centred)
    return bool(second <= 1e-10 * first)
