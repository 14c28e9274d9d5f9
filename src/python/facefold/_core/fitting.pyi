from .._checks import Floats, Indices, Mask

def combine(mean: Floats, blocks: list[Floats], weights: Floats, shape: Floats) -> None: ...
def correlate(blocks: list[Floats], field: Floats, products: Floats) -> None: ...
def gather(blocks: list[Floats], vertices: Indices, rows: Floats) -> None: ...
def best_step(
    gradient: Floats,
    curvature: Floats,
    position: Floats,
    lower: Floats,
    upper: Floats,
    radius: float,
    on_sphere: bool,
    step: Floats,
    free: Mask,
) -> float: ...
def invert(matrix: Floats, free: Mask, inverse: Floats) -> None: ...
