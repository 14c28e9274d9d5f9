"""Piecewise-affine warps, and reading an image between its pixels."""

from .piecewise import PiecewiseAffine, warp
from .sampling import remap
from .triangulation import triangulate

__all__ = ["PiecewiseAffine", "remap", "triangulate", "warp"]
