"""The real data that benchmarks and experiments read."""

import os
from functools import cache
from pathlib import Path

import numpy as np

import facefold as ff


def folder() -> Path:
    if "FACEFOLD_TEST_DATA" not in os.environ:
        # asv takes this exception to mean "skip".
        raise NotImplementedError("set FACEFOLD_TEST_DATA to the folder of real data")
    return Path(os.environ["FACEFOLD_TEST_DATA"])


@cache
def ict(expressions: bool = False) -> ff.ShapeModel:
    """ICT-FaceKit, whole."""
    names = ["mean", "modes", "triangles", "landmarks68"] + ["expressions"] * expressions
    with np.load(folder() / "ict" / "ict_facekit.npz") as arrays:
        return ff.ShapeModel(*(arrays[name] for name in names), units="cm")
