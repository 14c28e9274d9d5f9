"""Legacy VTK."""

import re
from pathlib import Path

import numpy as np

from .mesh import Mesh


def read(path: Path) -> Mesh:
    data = path.read_bytes()
    found = re.search(rb"BINARY\s+DATASET POLYDATA\s+POINTS (\d+) float\n", data)
    if not found or b"\nPOLYGONS " in data:
        raise ValueError("only binary VTK outlines are read")
    return Mesh(np.frombuffer(data, ">f4", 3 * int(found[1]), found.end()).reshape(-1, 3))
