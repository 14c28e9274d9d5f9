"""The manifest of a pose training set: who is in each photograph, and at what yaw."""

from pathlib import Path
from typing import Any, NamedTuple

from facefold._core.checks import PathLike

from .landmarks import SUFFIXES
from .reading import locate, naming
from .tables import read_table

COLUMNS = ("subject", "yaw", "image")


class Sample(NamedTuple):
    """One photograph of one person. The image and the landmarks are paths or arrays.

    Landmarks that are None, as from an empty cell or no column, are detected.
    """

    subject: str
    yaw: float
    image: Any
    landmarks: Any


def read_manifest(path: PathLike) -> list[Sample]:
    """Read a table of subject, yaw, image and any landmarks. Paths are relative to it, and must exist."""
    columns = list(COLUMNS)
    table = read_table(path, required=columns)
    # Landmark files under a mistyped heading must not be passed over for the detector.
    lists_files = any(cell.lower().endswith(SUFFIXES) for row in table.rows for cell in row.cells)
    if lists_files or "landmarks" in table.columns:
        columns.append("landmarks")
    cells = zip(*map(table.text, columns), strict=True)
    samples = []
    with naming(path) as file:
        for row, yaw, (subject, typed, *names) in zip(table.rows, table.numbers("yaw"), cells, strict=True):
            if not subject:
                raise ValueError(f"line {row.line} has no subject")
            if not -180 <= yaw <= 180:
                raise ValueError(f"line {row.line}: yaw must be from -180 to 180 degrees, not {typed!r}")
            image = _find(names[0], file.parent, row.line)
            landmarks = _find(names[1], file.parent, row.line) if any(names[1:]) else None
            samples.append(Sample(subject, float(yaw), image, landmarks))
        if not samples:
            raise ValueError("it has a header but no rows")
    return samples


def _find(name: str, folder: Path, line: int) -> Path:
    if not name:
        raise ValueError(f"line {line} must name an image")
    if found := locate(name, folder):
        return found
    raise ValueError(f"line {line}: there is no file {name}; paths are relative to the manifest's folder")
