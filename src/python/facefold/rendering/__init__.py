"""Pictures of triangle meshes, with their depth, normals and landmarks."""

from .framing import frame
from .look import Light
from .renderer import Renderer, render
from .result import Rendering

__all__ = ["Light", "Renderer", "Rendering", "frame", "render"]
