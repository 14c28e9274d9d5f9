"""What a model can be fitted to."""

from .landmarks import Landmarks
from .protocol import Combined, Target
from .scan import Scan
from .vertices import Vertices

__all__ = ["Combined", "Landmarks", "Scan", "Target", "Vertices"]
