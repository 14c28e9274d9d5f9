"""One photograph of a person to other poses, learnt from photographs of other people."""

from .model import PoseModel
from .published.manifold import CurveEstimate

__all__ = ["CurveEstimate", "PoseModel"]
