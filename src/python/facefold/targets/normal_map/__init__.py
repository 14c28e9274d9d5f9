"""Fitting to an image of normals.

`image` checks and resamples the map, `search` finds the model in it, and `term` is the cost.
"""

from .target import NormalMap

__all__ = ["NormalMap"]
