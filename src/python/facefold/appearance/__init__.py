"""Statistical models of the shape and texture of photographed faces."""

from .frame import ReferenceFrame
from .model import AppearanceModel
from .subspace import Subspace

__all__ = ["AppearanceModel", "ReferenceFrame", "Subspace"]
