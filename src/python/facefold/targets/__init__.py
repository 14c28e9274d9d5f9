"""What a model can be fitted to. Each kind has a module or a package; `protocol` says what they share."""

from .custom import Custom
from .gradient_check import check_gradient
from .landmarks.target import Landmarks
from .normal_map.target import NormalMap
from .normals import Normals
from .protocol import Combined, Target
from .scan.target import Scan
from .vertices import Vertices

__all__ = [
    "Combined",
    "Custom",
    "Landmarks",
    "NormalMap",
    "Normals",
    "Scan",
    "Target",
    "Vertices",
    "check_gradient",
]
