"""Finding the photographs or the shapes in a folder."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path, PureWindowsPath
from unicodedata import normalize

from facefold._core.checks import PathLike

from . import images, meshes
from .reading import as_path, folded, naming, natural_key

# The formats that hold one face and lie beside its photograph, in order of preference.
_BESIDE = (".tem", ".pts", ".ljson", ".asf", ".tps", ".csv", ".txt", ".npy")
_SHAPES = (*_BESIDE, ".fcsv", ".pp", ".tlms", ".tsv", ".json")
# A file with one of these suffixes need not hold landmarks.
ALSO_TEXT = (".txt", ".csv", ".tsv", ".json")
# The folders that our commands write have one of these records, and such pictures beside the faces.
_RECORDS = {"stimuli.json", "turned.json"}
_PREVIEW = re.compile(r"sheet(_\d+)?\.png|animation\.gif|.+_turning\.gif|.+_yaw.+_mask\.png")


def find_photographs(folder: PathLike, landmarks: str | None = None) -> list[tuple[Path, Path | None]]:
    """Each image in a folder, with the landmark file of the same name, or None if it has none.

    ``landmarks`` is a suffix. By default it is the one that most images have, and .tem before .pts,
    so that schemes are never mixed. A file of a preferred format is taken too if it has as many points,
    as when one face was corrected in another program.
    """
    files = _list(folder)
    by_name = {folded(file.name): file for file in files}
    photographs = [file for file in files if file.suffix.lower() in images.SUFFIXES]
    if by_name.keys() & _RECORDS:
        photographs = [file for file in photographs if not _PREVIEW.fullmatch(file.name)]
    suffixes = [f".{landmarks.lstrip('.')}"] if landmarks else _BESIDE
    choices = ([_partner(image, suffix, by_name) for image in photographs] for suffix in suffixes)
    usual = min(choices, key=lambda found: found.count(None))
    example, count = next(filter(None, usual), None), cache(_count_points)

    def preferred(image: Path, file: Path | None) -> Path | None:
        if example is None:
            return file
        first = next(filter(None, (_partner(image, suffix, by_name) for suffix in suffixes)), None)
        return first if first and first != file and 0 < count(first) == count(example) else file

    return [(image, preferred(image, file)) for image, file in zip(photographs, usual, strict=True)]


def require_photographs(folder: PathLike, landmarks: str | None = None) -> list[tuple[Path, Path | None]]:
    """`find_photographs`, for a folder that must hold some."""
    if pairs := find_photographs(folder, landmarks):
        return pairs
    raise ValueError(f"{folder} holds no photographs")


def landmarks_beside(image: PathLike) -> list[Path]:
    """The landmark files that have this image's name, in order of preference."""
    path = as_path(image)
    by_name = {folded(file.name): file for file in _list(path.parent, beginning=path.stem)}
    return [file for suffix in _BESIDE if (file := _partner(path, suffix, by_name))]


def find_shapes(folder: PathLike) -> list[Path]:
    """The meshes in a folder, of any formats; or, if it has none, one landmark file of each name."""
    files = _list(folder)
    if found := [file for file in files if file.suffix.lower() in meshes.SUFFIXES]:
        return found
    counts = Counter(file.suffix.lower() for file in files)
    commonest, *rarer = sorted(_SHAPES, key=lambda suffix: -counts[suffix])
    chosen: dict[str, Path] = {}
    for suffix in (commonest, *(suffix for suffix in rarer if suffix not in ALSO_TEXT)):
        chosen = {folded(file.stem): file for file in files if file.suffix.lower() == suffix} | chosen
    kept = set(chosen.values())
    return [file for file in files if file in kept or file.suffix.lower() == commonest]


def left_out(folder: PathLike, used: Iterable[Path | None]) -> list[Path]:
    """What else a folder holds, but for such companions of the files used as a mesh's texture."""
    names = {file.name for file in used if file}
    stems = {folded(Path(name).stem) for name in names}

    def is_companion(entry: Path) -> bool:
        stem = folded(entry.stem).removesuffix("_texture")
        return entry.suffix.lower() not in meshes.SUFFIXES and (stem in stems or entry.stem in names)

    entries = _list(folder, folders=True)
    return [entry for entry in entries if entry.name not in names and not is_companion(entry)]


def name_words(name: str) -> tuple[str, ...]:
    """A name's words and numbers, without its folder, suffix, case, or the zeros that spreadsheets drop."""
    file = PureWindowsPath(normalize("NFKC", name).casefold())
    bare = file.stem if file.suffix in (*images.SUFFIXES, *meshes.SUFFIXES) else file.name
    return tuple(word.lstrip("0") for word in re.findall(r"[^\W\d_]+|\d+", bare))


def _count_points(file: Path) -> int:
    from .landmarks import read_landmarks

    with suppress(ValueError):
        return len(read_landmarks(file))
    return 0


def _partner(image: Path, suffix: str, by_name: dict[str, Path]) -> Path | None:
    return by_name.get(folded(image.stem + suffix)) or by_name.get(folded(image.name + suffix))


def _list(folder: PathLike, beginning: str = "", folders: bool = False) -> list[Path]:
    """The visible files whose names begin so, in natural order."""
    with naming(folder) as place:
        if not place.is_dir():
            raise ValueError("there is no such folder")
    start = folded(beginning)
    with os.scandir(place) as entries:
        names = [
            entry.name
            for entry in entries
            if folded(entry.name).startswith(start) and (folders or not entry.is_dir())
        ]
    return [place / name for name in sorted(names, key=natural_key) if not name.startswith(".")]
