"""What every reader shares: errors that name the file and its likely kind, and limits on what it declares."""

import codecs
import errno
import inspect
import json
import math
import os
import re
import traceback
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path, PureWindowsPath
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from facefold._core.checks import PathLike

MAX_COUNT = 100_000_000
MAX_FILE_BYTES = 1 << 31
MAX_ARRAY_BYTES = 1 << 32
_MAX_DEFLATE_RATIO = 1032
_CODE_FENCE = re.compile(r"(?m)^ *+```++[\w ,;\t]*+$")
# The line after the first that has a bar, if that one has words. Lower down, dashes mark missing values.
_HEADER_RULE = re.compile(r"(?mi)\A((?:[^|\n]*+\n)*+(?=.*[a-df-z]).*\n)(?=.*\|)[ |:-]++$")

_EXPORT = "export it as OBJ, PLY or GLB, for instance from Blender or MeshLab"
# fmt: off
# For a file that is not read: its suffixes, its first bytes, what it is, and the remedy.
_FOREIGN = [
    ("", rb"version https://git-lfs", "a Git LFS pointer", "run git lfs pull to get the file itself"),
    ("", rb"(?i)\s*<(!doctype )?html", "a web page", "download the file itself, signing in if need be"),
    (".zip .tar .gz .tgz .7z .rar", rb"\x1f\x8b\x08|7z\xbc\xaf|Rar!", "an archive", "unpack it"),
    (".fbx", rb"Kaydara FBX|; FBX", "an FBX scene", _EXPORT),
    (".usd .usda .usdc .usdz", rb"PXR-USDC|#usda", "a USD scene", _EXPORT),
    (".blend .dae .3ds .3mf .abc .wrl .x3d .ztl", rb"BLENDER|#VRML", "a modelling program's scene", _EXPORT),
    (".pcd .e57 .las .laz .ptx", rb"# \.PCD|LASF", "a point cloud", "save it as PLY from CloudCompare"),
    (".dcm .nii .nrrd .mha", rb"(?s).{128}DICM|NRRD", "a medical volume", "export a surface from 3D Slicer"),
    (".xlsx .xls .ods .numbers", None, "a workbook", "save the sheet as CSV UTF-8"),
    (".dng .cr2 .cr3 .nef .arw .raf .orf .rw2", None, "a camera's raw file", "develop it to JPEG or TIFF"),
    (".exr .psd .jxl .pdf .svg", rb"v/1\x01|8BPS|%PDF", "a picture of another kind", "save it as PNG"),
    (".mp4 .mov .avi .mkv .webm", None, "a video", "give it to facefold.track, or save its frames"),
    (".pt .pth .ckpt .onnx", None, "a network's weights", "save mean, modes and triangles as .npz"),
]
# fmt: on
# Meshes are known by their suffix, so one that is misnamed is not read.
_MESHES = {".ply": rb"ply\s", ".glb": rb"glTF", ".vtk": rb"# vtk DataFile", ".off": rb"C?OFF\s"}


class FileError(ValueError):
    """A fault in a file. The message begins with the file's name."""


class MissingFileError(FileNotFoundError, FileError):
    """A file that is not there, which is both an OSError and bad input."""


class FileWarning(UserWarning):
    """Part of a file was left out, and the rest was read. The message begins with the file's name."""


class UndecodableError(ValueError):
    """Another library's failure to decode a file."""


def as_path(path: PathLike) -> Path:
    """The argument as a Path."""
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"path must be a string or a Path, not {type(path).__name__}")
    return Path(path)


@contextmanager
def naming(path: PathLike) -> Iterator[Path]:
    """Begin any ValueError from the block with the file's name, or an argument's, unless it has one."""
    file = as_path(path)
    try:
        yield file
    except FileError:
        raise
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FileError(f"{file}: line {line} is not UTF-8 text; save the file as UTF-8") from None
    except ValueError as error:
        raise FileError(f"{file}: {error}") from None


@contextmanager
def reading(
    path: PathLike, max_bytes: float = MAX_FILE_BYTES, *, allow_empty: bool = False
) -> Iterator[Path]:
    """`naming`, for a file that must exist, hold something and be within the limit on size."""
    with naming(path) as file:
        if not file.exists():
            raise MissingFileError(errno.ENOENT, os.strerror(errno.ENOENT), str(file))
        if not file.is_file():
            raise ValueError("it is a folder, and a file is needed" if file.is_dir() else "it is not a file")
        size = file.stat().st_size
        if not (size or allow_empty):
            raise ValueError("the file is empty")
        if size > max_bytes:
            raise ValueError(f"the file has {size:,} bytes; the limit is {max_bytes:,}")
        # Values that are not finite are refused once they are read, so they need no warning on the way.
        with np.errstate(over="ignore", invalid="ignore"):
            try:
                yield file
            except FileError:
                raise
            except ValueError:
                _refuse_foreign(file)
                raise


def warn(path: PathLike, loss: str) -> None:
    """Say what a reader left out, at the caller's own line."""
    modules = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(inspect.currentframe())
    )
    ours = takewhile(lambda name: name.startswith(("facefold.", "contextlib")), modules)
    warnings.warn(f"{path}: {loss}", FileWarning, stacklevel=len(list(ours)) + 1)


@contextmanager
def sparing(path: Path, part: str) -> Iterator[None]:
    """Make a fault in a part that the rest can do without, such as a texture, only a warning."""
    try:
        yield
    except (ValueError, OSError, ImportError) as error:
        warn(path, f"{part} could not be read: {error}")


@contextmanager
def decoding(what: str) -> Iterator[None]:
    """Run another library's decoder, which on damaged bytes may raise nearly any kind of exception."""
    try:
        yield
    except (FileError, UndecodableError, PermissionError, ImportError):
        raise
    except Exception as error:
        raise UndecodableError(f"it cannot be read as {what}: {str(error) or type(error).__name__}") from None


def read_text(path: Path, errors: str = "strict") -> str:
    """A UTF-8 file's text, with any byte-order mark dropped and every line ending made a newline.

    A Markdown code fence or a header's rule, which come with a pasted table, becomes an empty line.
    """
    text = path.read_text(encoding="utf-8-sig", errors=errors)
    text = _CODE_FENCE.sub("", text) if "`" in text else text
    return _HEADER_RULE.sub(r"\1", text) if "|" in text else text


def read_bytes(path: Path) -> bytes:
    """A file's bytes, for the formats that may be text or binary, without any byte-order mark."""
    return path.read_bytes().removeprefix(codecs.BOM_UTF8)


def read_json(path: Path) -> Any:
    """A JSON file's content."""
    text = read_text(path)
    with decoding("JSON"):
        return json.loads(text)


def known_suffix(path: Path, suffixes: Collection[str], what: str) -> str:
    """The file's suffix in lower case, which must be one of these."""
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"{what} must end in one of {', '.join(suffixes)}, not {path.suffix!r}")
    return path.suffix.lower()


def declared_count(word: str | bytes, what: str) -> int:
    """A count that a header declares."""
    text = (word.decode("latin-1") if isinstance(word, bytes) else word).strip()
    if not (text.isascii() and text.isdecimal()):
        raise ValueError(f"the number of {what} must be a whole number, not {text[:40]!r}")
    if len(text) > 20 or int(text) > MAX_COUNT:
        raise ValueError(f"it declares {text[:40]} {what}; the limit is {MAX_COUNT:,}")
    return int(text)


def as_whole(values: NDArray[Any], what: str) -> NDArray[Any]:
    """Indices or counts, which a file may have stored as floats."""
    if values.dtype.kind == "f" and not ((np.abs(values) < 2**31) & (values == np.floor(values))).all():
        raise ValueError(f"its {what} must be whole numbers")
    return values.astype(np.int64)


def require_room(n_bytes: int, file_size: float = math.inf) -> None:
    """Refuse arrays that a file declares to be larger than the limit, or than it could hold compressed."""
    if n_bytes > MAX_ARRAY_BYTES:
        raise ValueError(f"it declares {n_bytes:,} bytes of arrays; the limit is {MAX_ARRAY_BYTES:,}")
    if n_bytes > file_size * _MAX_DEFLATE_RATIO:
        raise ValueError(f"it declares {n_bytes:,} bytes of arrays, more than it can hold")


def locate(written: str, folder: Path) -> Path | None:
    """The file that another file names, though written on a system with other slashes, case or accents."""
    if os.path.isfile(folder / written):  # noqa: PTH113  (Path.is_file raises on a name that is too long)
        return folder / written
    path = PureWindowsPath(written)
    # Another computer's absolute path: its longest ending that exists here.
    starts = range(max(1, len(path.parts) - 32), len(path.parts)) if path.anchor else [0]
    return next(filter(None, (_descend(folder, path.parts[start:]) for start in starts)), None)


def folded(name: str) -> str:
    """A name as file systems that ignore case and the spelling of accents compare it."""
    return normalize("NFC", name).casefold()


def natural_key(name: str) -> tuple[str, str]:
    """A key that sorts face2 before face10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), folded(name)), name


def _descend(place: Path, parts: tuple[str, ...]) -> Path | None:
    for part in parts:
        if not place.is_dir():
            return None
        if not os.path.exists(place / part):  # noqa: PTH110
            matches = [entry.name for entry in place.iterdir() if folded(entry.name) == folded(part)]
            if len(matches) != 1:
                return None
            part = matches[0]
        place /= part
    return place if place.is_file() else None


def _refuse_foreign(path: Path) -> None:
    """Raise a ValueError if the file is recognised as one that facefold does not read as it stands."""
    with path.open("rb") as file:
        start, suffix = file.read(256), path.suffix.lower()
    for suffixes, mark, what, remedy in _FOREIGN:
        if suffix in suffixes.split() or (mark and re.match(mark, start)):
            raise ValueError(f"it seems to be {what}; {remedy}")
    for proper, mark in _MESHES.items():
        if suffix != proper and re.match(mark, start):
            raise ValueError(f"it seems to be a {proper} mesh; end its name so, and read it as a mesh")
