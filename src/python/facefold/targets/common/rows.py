"""Checks shared by the targets that have a row for each vertex."""

import numpy as np
from numpy.typing import ArrayLike

from ..._checks import Floats, Mask, as_floats, sealed
from ...shape.model import ShapeModel


def present_rows(
    name: str, rows: Floats, weights: ArrayLike | None, missing: Mask | None = None
) -> Floats | None:
    """Each row's weight, which is zero if it has a NaN or is ``missing``; None if all are one."""
    absent = np.isnan(rows @ np.ones(rows.shape[1], rows.dtype)) if missing is None else missing
    if absent.all():
        raise ValueError(
            f"{name} is empty" if not len(rows) else f"{name} has nothing to fit: every row is missing"
        )
    if weights is None:
        return sealed((~absent).astype(np.float64)) if absent.any() else None
    shares = as_floats("weights", weights, (len(rows),), dtype=np.float64)
    if shares.min() < 0:
        raise ValueError(f"weights must not be negative, but one is {shares.min():g}")
    shares = np.where(absent, 0.0, shares)
    if not shares.any():
        raise ValueError(f"weights are zero for every row of {name} that is not missing")
    return sealed(shares)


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
