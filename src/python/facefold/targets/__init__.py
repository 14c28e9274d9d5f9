"""What a model can be fitted to."""

from .checking import check_gradient
from .custom import Custom
from .landmarks import Landmarks
from .normals import Normals
from .protocol import Combined, Target
from .scan import Scan
from .vertices import Vertices

__all__ = ["Combined", "Custom", "Landmarks", "Normals", "Scan", "Target", "Vertices", "check_gradient"]
