"""Finding the photographs or the shapes in a folder."""

import re
from pathlib import Path

from .._checks import PathLike
from . import images, meshes
from .reading import folded, naming

# The formats that hold one face and lie beside its photograph, in order of preference.
_BESIDE = (".tem", ".pts", ".ljson", ".asf", ".csv", ".txt", ".npy")


def find_photographs(folder: PathLike, landmarks: str | None = None) -> list[tuple[Path, Path | None]]:
    """Each image in a folder, with the landmark file of the same name, or None if it has none.

    ``landmarks`` is a suffix. By default it is the one that most images have, and .tem before .pts,
    so that schemes are never mixed.
    """
    files = _list(folder)
    by_name = {folded(file.name): file for file in files}
    photographs = [file for file in files if file.suffix.lower() in images.SUFFIXES]

    def beside(suffix: str) -> list[Path | None]:
        names = [(folded(file.stem + suffix), folded(file.name + suffix)) for file in photographs]
        return [by_name.get(short) or by_name.get(long) for short, long in names]

    suffixes = [f".{landmarks.lstrip('.')}"] if landmarks else _BESIDE
    return list(
        zip(photographs, min(map(beside, suffixes), key=lambda found: found.count(None)), strict=True)
    )


def find_shapes(folder: PathLike) -> list[Path]:
    """The meshes in a folder or, if it has none, its landmark files; all of the commonest format."""
    files = _list(folder)
    for suffixes in (meshes.SUFFIXES, _BESIDE):
        if found := max(([f for f in files if f.suffix.lower() == end] for end in suffixes), key=len):
            return found
    return []


def _list(folder: PathLike) -> list[Path]:
    """The visible files, with face2 before face10."""

    def natural(file: Path) -> tuple[str, str]:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), folded(file.name)), file.name

    with naming(folder) as place:
        if not place.is_dir():
            raise ValueError("there is no such folder")
    return sorted((f for f in place.iterdir() if not f.name.startswith(".") and not f.is_dir()), key=natural)
