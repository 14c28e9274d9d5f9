from typing import Any

import numpy as np
from numpy.typing import NDArray

CELL_PIXELS: int
ORIENTATIONS: int

class Reduction:
    def __init__(self, left: float, top: float, step: float, blur: float, gain: float) -> None: ...

def resample(image: NDArray[Any], reduction: Reduction, out: NDArray[np.float32]) -> None: ...
def orientation_cells(picture: NDArray[np.float32], cells: NDArray[np.float32]) -> None: ...
