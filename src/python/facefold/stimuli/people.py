"""What a table says about the people behind some faces."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import PureWindowsPath

import numpy as np

from facefold._core.checks import Floats, Indices, PathLike
from facefold.io.folders import name_words
from facefold.io.reading import folded
from facefold.io.tables import MISSING, read_table

from .face import Face, space_of

_PERSON_COLUMNS = ("subject", "person")
# On London, one person's faces are 0.7 as far apart as strangers', and those of one sex and age 0.99.
_ALIKE = 0.9
# Statisticians write these, of either sign, for a value that is missing.
_CODES = (99, 999, 9999)
_STARTS_AS_NUMBER = re.compile(r"[-+.,]*\d")


class People:
    """A table's rows, matched to faces by name.

    A row's key is a face's name or the start of it, word by word, so 001 and 1 both find 001_03.jpg.
    `key` is the column that holds them. Unless it is named, no other may pair the faces with other rows.
    """

    def __init__(
        self, faces: Sequence[Face], path: PathLike, columns: Sequence[str], key: str | None
    ) -> None:
        space_of(faces)
        self._faces, self._table = faces, read_table(path, [*columns, *([key] if key else [])])
        candidates = [key] if key else [name for name in self._table.columns if name and name not in columns]
        matches = {name: self._match(name) for name in candidates or self._table.columns[:1]}
        found = {name: sum(len(rows) == 1 for rows in matches[name]) for name in matches}
        self.key = max(found, key=found.__getitem__)
        for face, rows in zip(faces, matches[self.key], strict=True):
            if len(rows) != 1:
                raise ValueError(
                    f"{path} has {len(rows)} rows for {face.name} in column {self.key!r}; it needs one"
                )
        self._rows = [row for (row,) in matches[self.key]]
        # A rival need not find every face: the true key may have a slip, and the row numbers none.
        for rival in (name for name in matches if found[name] > len(faces) / 2):
            if any(rows and row not in rows for row, rows in zip(self._rows, matches[rival], strict=True)):
                raise ValueError(
                    f"{path}: columns {self.key!r} and {rival!r} both hold the faces' names, but in "
                    "different rows; say which is the key (--key)"
                )

    def owners(self, trait: str, column: str | None = None) -> Indices:
        """A number for each face that is the same for one person's, though each may have its own row."""
        if column := column or next((name for name in _PERSON_COLUMNS if name in self._table.columns), None):
            return _numbered([name or row for name, row in zip(self.labels(column), self._rows, strict=True)])
        texts, ratings = self._table.text(self.key), dict(zip(self._rows, self.labels(trait), strict=True))
        keys = {row: name_words(texts[row]) for row in self._rows}
        doubtful: list[str] = []
        lengths = range(1, max(map(len, keys.values())))
        for part in [*(slice(length) for length in lengths), *(slice(length, None) for length in lengths)]:
            # Keys that start alike are one person's, like 001_03 and 001_08, unless the start is a category,
            # like female_01, or a name that a few happen to share. So are sad_01 and glad_01, if rated alike.
            sizes = Counter(key[part] for key in keys.values())
            are_rated_alike = len({(key[part], ratings[row]) for row, key in keys.items()}) == len(sizes)
            have_several = not part.start and sum(size > 1 for size in sizes.values()) > len(sizes) / 2
            if len(sizes) > max(sizes.values()) > 1 and (are_rated_alike or have_several):
                owners = _numbered([keys[row][part] for row in self._rows])
                if _look_alike(self._faces, owners):  # Photographs of one day start alike too.
                    return owners
                doubtful = [
                    texts[self._rows[face]] for face in np.flatnonzero(owners == np.bincount(owners).argmax())
                ]
        if doubtful:
            raise ValueError(
                f"{self._table.path}: keys such as {doubtful[0]} and {doubtful[-1]} may be one person's, "
                f"but the faces are not alike; name the column that says whose each is (--person), "
                f"or {self.key!r} if all are different people"
            )
        return _numbered(self._rows)

    def _match(self, column: str) -> list[list[int]]:
        """For each face, the rows whose key is the longest start of its name, but for its namesakes'."""
        texts, rows_by_key, matches = self._table.text(column), dict[tuple[str, ...], list[int]](), []
        for row, text in enumerate(texts):
            rows_by_key.setdefault(name_words(text), []).append(row)
        folders = {_folder_of(face.name) for face in self._faces} - {""}
        for face in self._faces:
            words, others = name_words(face.name), folders - {_folder_of(face.name)}
            starts = (words[:length] for length in range(len(words), 0, -1))
            rows = next((rows_by_key[key] for key in starts if key in rows_by_key), [])
            matches.append([row for row in rows if _folder_of(texts[row]) not in others])
        return matches

    def labels(self, column: str) -> list[str | None]:
        """Each face's value as text in lower case, or None where it is missing."""
        cells = [
            unicodedata.normalize("NFKC", cell).casefold().rstrip(".") for cell in self._table.text(column)
        ]
        labels = [None if cells[row] in MISSING else cells[row] for row in self._rows]
        if not any(labels):
            raise ValueError(f"{self._table.path}: column {column!r} is empty for these faces")
        return labels

    def numbers(self, column: str) -> Floats:
        """A column of numbers as (faces, 1), or one of words as 0 or 1 for each word after the first.

        Missing values are NaN.
        """
        labels = self.labels(column)
        levels = sorted({label for label in labels if label})
        if sum(bool(_STARTS_AS_NUMBER.match(level)) for level in levels) > len(levels) / 2:
            try:
                values = self._table.numbers(column)[self._rows]
            except ValueError:
                # A slip among numbers, or a mark such as ?, and not a few bands like 18-24.
                if len(levels) > len(labels) / 4 or not all(re.search(r"\w", level) for level in levels):
                    raise
            else:
                self._refuse_codes(column, values)
                return values[:, None]
        indicators = [[label == level if label else np.nan for level in levels[1:]] for label in labels]
        return np.array(indicators, float)

    def _refuse_codes(self, column: str, values: Floats) -> None:
        """Refuse a code for a missing value, if it is farther from the others than they are apart."""
        is_code = np.isin(np.abs(values), _CODES)
        others = np.unique(values[~is_code & np.isfinite(values)])
        for code in values[is_code] if len(others) > 1 else ():
            if np.abs(others - code).min() > np.ptp(others):
                raise ValueError(
                    f"{self._table.path}: column {column!r} runs from {others[0]:g} to {others[-1]:g} "
                    f"but for {code:g}; empty that cell, or write {code:g}.01 if it is real"
                )


def group_by(
    faces: Sequence[Face], table: PathLike, column: str, *, key: str | None = None
) -> dict[str, list[Face]]:
    """The faces that share each value of a table's column. A face with no value is in no group.

    ``key`` names the column that holds the faces' names, or how they start; by default it is found.
    """
    groups: dict[str, list[Face]] = {}
    for face, label in zip(faces, People(faces, table, [column], key).labels(column), strict=True):
        if label:
            groups.setdefault(label, []).append(face)
    return dict(sorted(groups.items()))


def _folder_of(name: str) -> str:
    return folded(PureWindowsPath(name).parent.name)


def _look_alike(faces: Sequence[Face], owners: Indices) -> bool:
    from scipy.spatial.distance import pdist

    gaps = pdist(np.array([face.coefficients for face in faces]) @ faces[0].space.measured_axes().T)
    are_mates = pdist(owners[:, None]) == 0
    return bool(gaps[are_mates].mean() < _ALIKE * gaps[~are_mates].mean())


def _numbered(values: Sequence[Hashable]) -> Indices:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values])
