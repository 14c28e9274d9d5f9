"""Long runs of numbers in a mesh file, converted without a Python loop."""

import re
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

BYTE_ORDER_MARK = b"\xef\xbb\xbf"

_NUMBER = re.compile(rb"[-+]?(\d++\.?\d*+|\.\d++)(e[-+]?\d++)?|[-+]?(nan|inf)", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(rb"[-+]?\d++")


def parse_numbers(text: bytes, dtype: DTypeLike, what: str) -> NDArray[Any]:
    """Every number in text that holds nothing else but white space."""
    return parse_words(text, dtype, what)[0]


def parse_words(text: bytes, dtype: DTypeLike, what: str) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """`parse_numbers`, and where each number begins."""
    is_ink = np.frombuffer(b" " + text, np.uint8) > ord(" ")
    starts = np.flatnonzero(is_ink[1:] > is_ink[:-1])
    try:
        numbers = np.fromstring(text.strip(), dtype, sep=" ")
    except (ValueError, DeprecationWarning):
        numbers = None
    if numbers is None or len(numbers) != len(starts):
        pattern = _NUMBER if np.dtype(dtype).kind == "f" else _WHOLE_NUMBER
        odd = next((word for word in text.split() if not pattern.fullmatch(word)), b"")
        hint = "; use decimal points, not commas" if b"," in odd else ""
        raise ValueError(
            f"its {what} hold {odd[:40].decode(errors='replace')!r}, which is not valid there{hint}"
        )
    return numbers, starts


def parse_rows(text: bytes, what: str, least: int) -> NDArray[np.float64]:
    """Lines of at least so many numbers, each between two newlines, as an array as wide as the shortest."""
    numbers, starts = parse_words(text, np.float64, what)
    sizes = count_by_line(text, starts)
    width = int(sizes.min()) if len(sizes) else least
    if width < least:
        raise ValueError(f"row {sizes.argmin() + 1} of its {what} has {width} numbers, and needs {least}")
    if len(numbers) == width * len(sizes):
        return numbers.reshape(-1, width)
    return numbers[(np.cumsum(sizes) - sizes)[:, None] + np.arange(width)]


def count_by_line(text: bytes, places: NDArray[np.intp]) -> NDArray[np.intp]:
    """How many of these ascending places lie between each newline and the next."""
    return np.diff(np.searchsorted(places, np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))))


def as_whole(values: NDArray[Any], what: str) -> NDArray[Any]:
    """Indices or counts, which a file may have stored as floats."""
    if values.dtype.kind == "f" and not ((np.abs(values) < 2**31) & (values == np.floor(values))).all():
        raise ValueError(f"its {what} must be whole numbers")
    return values.astype(np.int64)


def with_newlines(text: bytes) -> bytes:
    """Text with Windows and old Macintosh line endings made newlines."""
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
