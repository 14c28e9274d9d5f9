from typing import Any

from numpy.typing import NDArray

LIMIT: float

# True only for contiguous floats, none of them NaN or over the limit.
def surely_within(array: NDArray[Any], /) -> bool: ...
