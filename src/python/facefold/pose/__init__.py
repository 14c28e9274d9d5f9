"""One photograph of a person to other poses, learnt from photographs of other people."""

from .manifold import CurveEstimate
from .model import PoseModel

__all__ = ["CurveEstimate", "PoseModel"]
