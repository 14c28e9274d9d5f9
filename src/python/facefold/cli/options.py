"""Options and inputs that mean the same in every command."""

import argparse
import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain, count, takewhile
from pathlib import Path
from typing import Any, TypeVar

import facefold as ff
from facefold.io import meshes
from facefold.io.folders import find_photographs, find_shapes, left_out
from facefold.io.model_base import provenance
from facefold.io.progress import report
from facefold.io.reading import folded

AnyModel = TypeVar("AnyModel")

# Where `register` keeps the mesh and landmarks of its model, in its output folder.
TEMPLATE = ".records/template.ffm"
_OF_REGISTER = r"landmarks|matched|scans\.csv|sheet-\d+\.png"


def add_model(parser: argparse.ArgumentParser, files: str = "a model file or folder") -> None:
    parser.add_argument(
        "--model", default="synthetic", help=f"{files}, 'ict' (downloaded once) or 'synthetic' (the default)"
    )


def add_out(parser: argparse.ArgumentParser, default: str, what: str = "folder") -> None:
    parser.add_argument(
        "-o", "--out", type=Path, default=Path(default), help=f"the {what} to write (default: %(default)s)"
    )


def add_components(parser: argparse.ArgumentParser) -> None:
    def count_or_share(text: str) -> float:
        return int(text) if text.isdecimal() else float(text)

    parser.add_argument(
        "--components",
        type=count_or_share,
        metavar="N",
        help="how many components to keep: a count, or a share of the variance such as 0.95",
    )


def add_no_check(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-check", dest="check", action="store_false", help="keep inputs that look like mistakes"
    )


def add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed", type=int, default=0, help="the same seed gives the same result (default: 0)"
    )


def open_model(name: str, *kinds: type[AnyModel]) -> AnyModel:
    """The model that ``--model`` names, which must be of one of these kinds."""
    model: Any
    if name == "synthetic":
        model = ff.datasets.synthetic_head()
    elif name == "ict":
        model = ff.datasets.ict_facekit(progress=True)
    elif Path(name).suffix.lower() in meshes.SUFFIXES:
        template = ff.read_mesh(name, texture=False)
        model = ff.ShapeModel.from_mesh(template.vertices, template.triangles)
    else:
        model = ff.load_model(name)
    if not isinstance(model, kinds):
        needed = " or ".join(kind.__name__ for kind in kinds)
        raise ValueError(f"{name} holds a {type(model).__name__}; this command needs a {needed}")
    return model


def open_surface(name: str, purpose: str) -> "ff.ShapeModel":
    """`open_model`, for a purpose that needs a 3D model with triangles."""
    model = open_model(name, ff.ShapeModel)
    if model.triangles is None or model.mean.shape[1] != 3:
        raise ValueError(f"{name} has no surface; {purpose} needs a 3D mesh with triangles")
    return model


def summary(model: object) -> str:
    """A model in one line."""
    return repr(model).strip("<>")


def origin(name: str, model: "ff.ShapeModel | ff.PoseModel") -> dict[str, str]:
    """What an output records of the model that ``--model`` names, and of this release."""
    if isinstance(model, ff.ShapeModel):
        record = provenance(model, model.gram.diagonal())
    else:
        record = provenance(model, (value for view in model.appearances for value in view.shape.variances))
    return record | {"model": f"{Path(name).name}: {record['model']}"}


def say_if_synthetic(name: str) -> None:
    if name == "synthetic":
        print("The model is the synthetic head, which is made from no real people; --model names another")


def list_files(paths: Iterable[Path], find: Callable[[Path], list[Path]] = find_shapes) -> list[Path]:
    """Each path or, for a folder, the files that ``find`` gives. Whatever else a folder holds is named."""
    files = []
    for path in paths:
        found = find(path) if path.is_dir() else [path]
        if not found:
            raise ValueError(f"{path} holds no meshes, landmark files or photographs")
        if path.is_dir():
            name_left_out(path, found)
        files += found
    return files


def complain(path: Path, reason: str) -> None:
    """Report one input's failure, in a line that names it once."""
    report(f"facefold: {reason}" if str(path) in reason else f"facefold: {path}: {reason}")


def name_left_out(folder: Path, used: Iterable[Path | None]) -> None:
    ours = _OF_REGISTER if (folder / ".records").is_dir() else "overlays"
    if others := [path.name for path in left_out(folder, used) if not re.fullmatch(ours, path.name)]:
        print(f"Left out of {folder}: {', '.join(others)}")


def distinct_names(paths: list[Path]) -> list[str]:
    """Each file's stem, with a number if an earlier file has it."""
    stems, names = {folded(path.stem) for path in paths}, dict[str, str]()
    for path in paths:
        numbered = (name for n in count(2) if folded(name := f"{path.stem}_{n}") not in stems)
        name = next(name for name in chain([path.stem], numbered) if folded(name) not in names)
        names[folded(name)] = name
    return list(names.values())


def numbered_sheets(folder: Path, suffix: str) -> list[Path]:
    """The pages sheet-1, sheet-2 and so on that an earlier run left."""
    return list(takewhile(Path.exists, (folder / f"sheet-{number}{suffix}" for number in count(1))))


def holds_model(folder: Path) -> bool:
    """Whether a folder is itself a model, as ICT-FaceKit's is."""
    from facefold.shape.formats.ict import model_folder

    try:
        return bool(model_folder(folder))
    except ValueError:
        return False


def holds_photographs(path: Path) -> bool:
    """Whether a path is a folder of photographs, and not of meshes with their textures."""
    photographs = find_photographs(path) if path.is_dir() else []
    if not photographs:
        return False
    shapes = find_shapes(path)
    scans = {file.stem for file in shapes if file.suffix.lower() in meshes.SUFFIXES}
    # A scan, its texture and its 3D landmarks have one name.
    for image, marks in photographs:
        with suppress(ValueError):  # as for a note beside a scan
            if marks and (image.stem not in scans or ff.read_landmarks(marks).shape[1] == 2):
                return True
    # Notes and camera settings have the suffixes of some landmark files.
    return len(photographs) >= len(shapes) and not scans


def protect_inputs(outputs: Iterable[Path], inputs: Iterable[Path | str | None]) -> None:
    """Refuse to go on if an output is one of the inputs, under any name."""

    def identity(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    read = {identity(Path(path)) for path in inputs if path and Path(path).exists()}
    for path in outputs:
        if path.exists() and identity(path) in read:
            raise ValueError(f"{path} is an input, and would be overwritten; choose another --out")


def read_record(path: Path, key: str) -> dict[str, Any]:
    """The JSON record that an earlier run left, which is known by a key; empty if there is none."""
    with suppress(OSError, ValueError, TypeError):
        if key in (record := dict(json.loads(path.read_bytes()))):
            return record
    return {}


def has_header(table: Path, header: bytes) -> bool:
    """Whether a table exists, and starts as an earlier run's would."""
    if not table.is_file():
        return False
    with table.open("rb") as file:
        return file.read(len(header)) == header


def protect_others(outputs: Iterable[Path], are_ours: object) -> None:
    """Refuse to go on if an output exists, unless an earlier run of this command is known to have made it."""
    for path in () if are_ours else outputs:
        if path.exists():
            raise ValueError(f"{path} was not made by this command; move it, or choose another --out")
