"""Long runs of numbers in a mesh file, converted without a Python loop."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def parse_numbers(text: bytes, dtype: DTypeLike, what: str) -> NDArray[Any]:
    """Every number in text that holds nothing else but white space."""
    try:
        # NumPy would read nothing but white space as one number.
        return np.fromstring(text.strip(), dtype, sep=" ")
    except (ValueError, DeprecationWarning):
        hint = "; use decimal points, not commas" if b"," in text else ""
        raise ValueError(f"its {what} hold something that is not a number{hint}") from None


def word_starts(text: bytes) -> NDArray[np.intp]:
    """Where each word begins."""
    is_ink = np.frombuffer(b" " + text, np.uint8) > ord(" ")
    return np.flatnonzero(is_ink[1:] > is_ink[:-1])


class Stream:
    """A place in a file of text lines and blocks of numbers, which are text or binary."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.position = 0

    def line(self) -> bytes:
        """The next line, stripped."""
        end = self.data.find(b"\n", self.position) + 1 or len(self.data)
        line, self.position = self.data[self.position : end], end
        return line.strip()

    def binary(self, count: int, dtype: DTypeLike, what: str) -> NDArray[Any]:
        """The next ``count`` items."""
        size = count * np.dtype(dtype).itemsize
        if size > len(self.data) - self.position:
            raise ValueError(f"it is cut off in its {what}")
        self.position += size
        return np.frombuffer(self.data, dtype, count, self.position - size)
