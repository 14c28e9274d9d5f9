"""Fitting to a normal at each vertex: the objective of Patel and Smith.

`term` is the cost. It begins on a `sample` of the vertices, which `sampling` chooses and `stars` cuts out of
the mesh, and it leaves local minima by the detours in `folds`.
"""

from .target import Normals

__all__ = ["Normals"]
