"""What a fit solves for: the weights of a model's modes, and steps in its pose.

The core works in space, so a flat model and its poses are embedded at z = 0 on their way there.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from facefold import _core
from facefold._core.caching import cached_property
from facefold._core.checks import Floats, Indices, sealed, well_laid_out
from facefold.geometry.alignment import Similarity, small_motions
from facefold.io.model_base import once_per_model
from facefold.shape.model import ShapeModel
from facefold.shape.surface_points import SurfacePoints

# The core's step in a pose: three turns, three shifts and a change of size.
POSE_SIZE = 7
_IN_THE_PLANE = np.array([0, 0, 1, 1, 1, 0, 1], bool)
# A patch is this share of the shape's size across: about as fine as a model's modes are.
_PATCH = 0.25


class Motion:
    """Small turns, shifts and changes of size, in that order, made in the model's frame before the pose.

    So a step moves the model's points just as a mode does, whatever the target's frame and units.

    Parameters
    ----------
    centre : (d,) array
        The model point to turn and grow about. Near the middle of the fitted points is best.
    turn, shift, grow : bool
        Which freedoms there are.
    """

    def __init__(self, centre: Floats, *, turn: bool = True, shift: bool = True, grow: bool = True) -> None:
        self.centre = np.asarray(centre, np.float64)
        self.free = np.array([turn] * 3 + [shift] * 3 + [grow])
        if len(centre) == 2:
            self.free &= _IN_THE_PLANE
        self.size = int(np.count_nonzero(self.free))
        self.compiled = in_space(self.centre).tolist(), self.free.tolist()

    @classmethod
    def fixed(cls, dimensions: int) -> "Motion":
        """No freedom at all."""
        return cls(np.zeros(dimensions), turn=False, shift=False, grow=False)

    def jacobian(self, points: Floats) -> Floats:
        """How model points (k, d) move with each freedom: (k, d, size), in the model's frame."""
        velocities = small_motions(in_space(points - self.centre)).transpose(1, 2, 0)
        return velocities[:, : len(self.centre), self.free]

    def pull_back(self, points: Floats, gradient: Floats) -> Floats:
        """The gradient (size,) of a function whose gradient at model points (k, d) is (k, d)."""
        # Velocities are linear in a point, so those of the centre and its unit offsets give them all.
        at_centre, *at_offsets = self.jacobian(
            self.centre + np.eye(len(self.centre) + 1, len(self.centre), -1)
        )
        moments = np.einsum("ka,kd->ad", points - self.centre, gradient)
        pulled: Floats = np.einsum("kd->d", gradient) @ at_centre + np.tensordot(
            moments, at_offsets - at_centre
        )
        return pulled

    def apply(self, pose: Similarity, step: Floats) -> Similarity:
        """The pose after a step (size,)."""
        whole = np.zeros(POSE_SIZE)
        whole[self.free] = step
        return unpacked(_core.fitting.moved(packed(pose), self.compiled[0], whole), len(self.centre))

    def columns(self, n_weights: int) -> Indices:
        """Of derivatives by the weights and all of the core's step, those by the weights and the freedoms."""
        return np.append(np.arange(n_weights), n_weights + np.flatnonzero(self.free)).astype(np.int32)


@dataclass(frozen=True, eq=False)
class PointBasis:
    """A few points of a model: their ``mean`` (k, d) and their ``modes`` (k, d, m), a point at a time."""

    mean: Floats
    modes: Floats

    def locate(self, weights: Floats) -> Floats:
        """The points (k, d), in the model's frame."""
        if not weights.any():
            return self.mean
        offsets: Floats = np.einsum("kdm,m->kd", self.modes, weights.astype(self.modes.dtype))
        return self.mean + offsets

    def jacobian(self, motion: Motion, points: Floats) -> Floats:
        """How the points, now at (k, d), move with each weight and freedom: (k, d, m + motion.size)."""
        return np.concatenate([self.modes, motion.jacobian(points)], axis=-1)

    def __getitem__(self, rows: Any) -> "PointBasis":
        return PointBasis(self.mean[rows], self.modes[rows])

    @cached_property
    def compiled(self) -> tuple[Floats, Floats]:
        """The mean and the modes, as the core reads them."""
        modes = in_space(self.modes.transpose(0, 2, 1)).transpose(0, 2, 1)
        return well_laid_out(in_space(self.mean), np.float64), well_laid_out(modes, np.float32)


class Basis:
    """A model's identity modes and then, if they are in play, its expressions. Get one from `basis_of`."""

    def __init__(self, model: ShapeModel, expressions: bool) -> None:
        self.model, self.dtype, self.dimensions = model, model.modes.dtype, model.mean.shape[1]
        self.blocks = [model.modes] + (
            [model.expressions] if expressions and model.expressions is not None else []
        )
        self.size = sum(map(len, self.blocks))
        self.n_expressions = self.size - model.n_components

    @cached_property
    def compiled(self) -> "_core.fitting.Basis32 | _core.fitting.Basis64":
        """Its counterpart in the core."""
        kind = _core.fitting.Basis32 if self.dtype == np.float32 else _core.fitting.Basis64
        return kind(in_space(self.model.mean), tuple(map(in_space, self.blocks)))

    def decode(self, weights: Floats) -> Floats:
        """The whole shape (vertices, d)."""
        return self.compiled.decode(weights)[:, : self.dimensions]

    def posed(self, weights: Floats, pose: Similarity, dtype: DTypeLike = np.float64) -> Floats:
        """The whole shape (vertices, d) in a pose."""
        return posed(self.decode(weights), pose, dtype)

    def pull_back(self, gradient: Floats) -> Floats:
        """The gradient (m,) of a function whose gradient at the vertices is (vertices, d)."""
        return self.compiled.pull_back(well_laid_out(in_space(gradient), self.dtype))

    def at(self, points: Indices | SurfacePoints) -> PointBasis:
        """The basis at some vertices, or at points on triangles, in the model's type."""
        if not isinstance(points, SurfacePoints):
            modes = self.compiled.gather(well_laid_out(points, np.int32))
            return PointBasis(self.model.mean[points], modes[:, : self.dimensions])
        corners = self.at(points.corners.ravel()).modes.reshape(len(points), 3, self.dimensions, self.size)
        modes = np.einsum("kc,kcdm->kdm", points.weights.astype(self.dtype), corners)
        return PointBasis(points.locate(self.model.mean), modes)


def basis_of(model: ShapeModel, expressions: bool = True) -> Basis:
    """The model's basis, with all that has been prepared for it."""
    return _basis(model, expressions and model.n_expressions > 0)


_basis = once_per_model(Basis)


@once_per_model
def centre_and_size(model: ShapeModel) -> tuple[Floats, float]:
    """The mean shape's centre, and its vertices' root-mean-square distance from there."""
    # Not by BLAS, whose long sums depend on its threads.
    centre = model.mean.mean(axis=0, dtype=np.float64)
    return centre, float(np.sqrt(np.square(model.mean - centre).sum(axis=1).mean()))


@once_per_model
def whole_motion(model: ShapeModel, solve_pose: bool, grow: bool) -> Motion:
    """The motion of a whole shape about the mean's centre."""
    return Motion(centre_and_size(model)[0], turn=solve_pose, shift=solve_pose, grow=solve_pose and grow)


@once_per_model
def patches_of(model: ShapeModel) -> Indices:
    """Each vertex's patch, within which residuals are compared to tell noise from misfit."""
    cells = (model.mean - model.mean.min(axis=0)) // (_PATCH * centre_and_size(model)[1] or 1)
    # One number for each cell, since finding unique rows is slow.
    keys = cells.astype(np.int64) @ (1 << 20) ** np.arange(cells.shape[1])
    return sealed(np.unique(keys, return_inverse=True)[1].astype(np.int32))


def in_space(points: Floats) -> Floats:
    """Points (..., 2 or 3) with three coordinates."""
    return points if points.shape[-1] == 3 else np.concatenate([points, 0 * points[..., :1]], axis=-1)


def packed(pose: Similarity) -> Floats:
    """A pose as the core takes it: the scale, the rotation and the translation in one row."""
    rotation = pose.rotation
    if len(rotation) == 2:
        rotation = np.vstack([in_space(rotation), [0, 0, 1]])
    return np.array(
        [pose.scale, *rotation.ravel().tolist(), *in_space(pose.translation).tolist()], np.float64
    )


def unpacked(row: Floats, dimensions: int) -> Similarity:
    """The pose in a row from the core."""
    return Similarity(
        float(row[0]), row[1:10].reshape(3, 3)[:dimensions, :dimensions], row[10 : 10 + dimensions]
    )


def posed(shape: Floats, pose: Similarity, dtype: DTypeLike) -> Floats:
    """A new array, of this type, of many points (k, d) in a pose."""
    moved = np.empty((len(shape), 3), dtype)
    _core.fitting.apply_pose(packed(pose), well_laid_out(in_space(shape), shape.dtype), moved)
    return np.ascontiguousarray(moved[:, : shape.shape[1]])
