"""Fitting to a normal at each vertex: the objective of Patel and Smith.

`term` is the cost. It begins on a `sample` of the vertices, whose Jacobian comes from `stars`, and leaves
local minima by the detours in `folds`.
"""

from .target import Normals

__all__ = ["Normals"]
