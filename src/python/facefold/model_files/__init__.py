"""Opening a model, ours or another maker's. No file ever runs code."""

from importlib import import_module
from typing import Any

from .._checks import PathLike
from ..io.archive import read_archive

_KINDS = {
    "shape": ("shape.model", "ShapeModel"),
    "appearance": ("appearance", "AppearanceModel"),
    "pose": ("pose", "PoseModel"),
    "space": ("stimuli", "PhotoSpace"),
}


def load_model(path: PathLike) -> Any:
    """Open a saved model."""
    kind, record = read_archive(path)
    module, name = _KINDS[kind]
    return getattr(import_module(f"facefold.{module}"), name).from_record(record)
