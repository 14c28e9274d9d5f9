from collections.abc import Sequence
from typing import TypeAlias

from .checks import Floats, Image, Mask
from .warp import Coverage

# coverage, image (height, width, channels), sources (points, 2), weights (points,), gain (3,),
# is_bicubic, takes_root
_Layer: TypeAlias = tuple[Coverage, Image, Floats, Floats, Sequence[float], bool, bool]

LUMA: list[float]

def draw(
    layers: Sequence[_Layer],
    matte: _Layer | None,
    box: Sequence[int],  # top, left, height, width
    is_squared: bool,
    out: Image,
    mask: Mask,
) -> None: ...
def quantize(values: Floats, out: Image) -> None: ...
def tint(pixels: Floats, changes: Floats, shares: Floats, usual: float, white: float) -> None: ...
def read_stack(stack: Floats, positions: Floats, out: Floats) -> None: ...
