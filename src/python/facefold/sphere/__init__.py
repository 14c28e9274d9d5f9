"""Geometry on the unit sphere, in any dimension.

Points are unit vectors on the last axis, and leading axes broadcast. A vector whose length is more than
0.001 from 1 is an error. Angles are in radians.
"""

from .karcher import mean
from .maps import distance, exp, geodesic, log

__all__ = ["distance", "exp", "geodesic", "log", "mean"]
