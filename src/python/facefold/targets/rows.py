"""Checks on a target's rows, which stand for vertices or landmarks, and on their weights."""

import numpy as np
from numpy.typing import ArrayLike

from facefold._core.checks import Floats, Mask, as_floats, sealed
from facefold.geometry.surface import draw_evenly
from facefold.shape.model import ShapeModel


def as_row_weights(weights: ArrayLike, count: int) -> Floats:
    """A ``weights`` argument, in float64."""
    checked = as_floats("weights", weights, (count,), dtype=np.float64)
    if (checked < 0).any():
        raise ValueError(f"weights must not be negative, but one is {checked.min():g}")
    return checked


def weights_of_present(name: str, missing: Mask, weights: ArrayLike | None) -> Floats | None:
    """Each row's weight, which is zero if it is missing; None if all are one."""
    if not len(missing):
        raise ValueError(f"{name} is empty")
    if missing.all():
        raise ValueError(f"{name} has nothing to fit: every row is missing")
    if weights is None and not missing.any():
        return None
    shares = np.where(missing, 0.0, 1.0 if weights is None else as_row_weights(weights, len(missing)))
    if not shares.any():
        raise ValueError(f"weights are zero for every row of {name} that is not missing")
    return sealed(shares)


def thinned(weights: Floats, count: int) -> Floats:
    """Weights of which at most ``count`` are not zero, and which give about the same sums."""
    if np.count_nonzero(weights) <= count:
        return weights
    return np.bincount(draw_evenly(weights, count), minlength=len(weights)) * float(weights.sum() / count)


def row_sums(rows: Floats) -> Floats:
    """The sum of each row of (k, d). NumPy's own is slow along short rows."""
    return rows @ np.ones(rows.shape[1], rows.dtype)


def typical_root(weights: Floats | None) -> float:
    """The factor by which these weights scale a typical residual that is not missing."""
    return 1.0 if weights is None else float(np.sqrt(weights[weights > 0].mean()))


def require_rows(name: str, rows: Floats, model: ShapeModel) -> None:
    """Refuse rows that are not one for each of the model's vertices."""
    if rows.shape != model.mean.shape:
        raise ValueError(
            f"{name} has shape {rows.shape}, but the model's vertices have {model.mean.shape}; "
            "for a mesh that is not registered to the model, use facefold.targets.Scan"
        )
