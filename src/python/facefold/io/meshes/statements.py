"""The lines of an OBJ or MTL file, picked out by keyword without a Python loop."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .numbers import BYTE_ORDER_MARK, with_newlines

_NEWLINE, _SPACE, _TAB = b"\n \t"


class Statements:
    """A file's lines, each a keyword and its arguments."""

    def __init__(self, path: Path) -> None:
        text = with_newlines(path.read_bytes().removeprefix(BYTE_ORDER_MARK))
        self.has_last_newline = text.endswith(b"\n")
        if b"\\" in text:
            # Only a line of numbers continues: a comment may end in a Windows folder's name.
            text = re.sub(rb"\\\n(?=[ \t]*+[-\d.])", b" ", text)
        self._index(b"\n" + text + b"\n")
        if np.isin(self._characters[self._newlines[:-1] + 1], (_SPACE, _TAB)).any():
            self._index(re.sub(rb"\n[ \t]+", b"\n", self._text))

    def lines(self, keyword: bytes) -> NDArray[np.intp]:
        """The numbers of the lines that have this keyword."""
        lines = np.arange(len(self._newlines) - 1)
        for place, character in enumerate(keyword, 1):
            lines = lines[self._characters[self._newlines[lines] + place] == character]
        return lines[self._characters[self._newlines[lines] + len(keyword) + 1] <= _SPACE]

    def arguments(self, keyword: bytes) -> bytes:
        """What follows each use of the keyword, less any comment, each between two newlines."""
        lines = self.lines(keyword)
        firsts, lasts = lines[np.diff(lines, prepend=-2) > 1], lines[np.diff(lines, append=2**62) > 1]
        runs = zip(self._newlines[firsts].tolist(), self._newlines[lasts + 1].tolist(), strict=True)
        text = bytearray().join([*(self._text[start:end] for start, end in runs), b"\n"])
        lengths = self._newlines[lines + 1] - self._newlines[lines]
        for place in range(1, len(keyword) + 1):
            np.frombuffer(text, np.uint8)[np.cumsum(lengths) - lengths + place] = _SPACE
        return re.sub(rb"#.*", b"", text) if b"#" in text else bytes(text)

    def names(self, keyword: bytes) -> list[bytes]:
        """The rest of each line that has this keyword. A name may hold a #."""
        spans = (self._newlines[line : line + 2] for line in self.lines(keyword))
        return [self._text[start + len(keyword) + 1 : end].strip() for start, end in spans]

    def count_before(self, keyword: bytes, later: bytes) -> NDArray[np.intp]:
        """For each ``later`` statement, how many with this keyword come before it."""
        return np.searchsorted(self.lines(keyword), self.lines(later))

    def _index(self, text: bytes) -> None:
        self._text = text
        self._characters = np.frombuffer(text, np.uint8)
        self._newlines = np.flatnonzero(self._characters == _NEWLINE)
