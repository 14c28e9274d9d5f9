"""What a model can be fitted to."""

from .landmarks import Landmarks
from .protocol import Combined, Target
from .vertices import Vertices

__all__ = ["Combined", "Landmarks", "Target", "Vertices"]
