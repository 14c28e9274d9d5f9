"""Fitting to landmarks, in a photograph or in space.

`marks` checks the user's points, and `pairs` finds the pose that they imply or names their fault. `term` is
their cost, in which `sliding` keeps outline points on the silhouette.
"""

from .target import Landmarks

__all__ = ["Landmarks"]
