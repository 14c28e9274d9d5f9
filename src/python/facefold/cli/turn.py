"""Show the person in a photograph at other poses.

With a 3D model, which is the default, the photograph is lifted onto it and no training set is needed. With a
pose model from `facefold train`, the new views are learnt from other people's photographs. Landmarks are read
from a file beside each photograph, such as photo.pts, or else found by the detect extra.
"""

import argparse
import math
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from tqdm import tqdm

import facefold as ff

from .._checks import Floats, Image, as_number
from ..appearance.resampling import cropped
from ..detection import MESH_COUNTS
from ..io.folders import find_photographs, landmarks_beside
from ..io.sheets import contact_sheet, write_animation
from ..progress import track
from ..warping import remap
from . import describe, options

AnyModel: TypeAlias = "ff.ShapeModel | ff.PoseModel"

# A file beside a photograph with one of these suffixes need not be its landmarks.
_ALSO_CAPTIONS = (".txt", ".csv")
_FRAME_DEGREES = 5
_ROWS_A_SHEET = 12
# The least and the most pixels across a picture in a sheet, and in an animation.
_TILE_SIDES = (280, 280)
_FRAME_SIDES = (128, 640)


@dataclass(frozen=True)
class _Person:
    """The photographs that give one set of views, and how its files' names begin."""

    name: str
    photographs: tuple[Path, ...]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: facefold turn photo.jpg --to -45 0 45 --write views sheet"
    add = parser.add_argument
    add("photographs", nargs="+", type=Path, metavar="PHOTOGRAPH", help="image files, or folders of them")
    add(
        "--to",
        nargs="+",
        type=float,
        default=[-45, 0, 45],
        metavar="YAW",
        help="in degrees; negative turns the nose to the picture's left (default: -45 0 45)",
    )
    options.add_model(parser)
    add(
        "--write",
        nargs="+",
        choices=["views", "masks", "sheet", "animation"],
        default=["views"],
        help="views are PNG and .pts files; an animation sweeps the range of --to (default: views)",
    )
    options.add_out(parser, "turned")
    add("--landmarks", help="a file, the suffix of the files beside the photographs, or 'detect'")
    add("--face", type=int, help="which of several detected faces, counting from 0 at the left")
    trained = parser.add_argument_group("with a pose model").add_argument
    trained("--yaw", type=float, help="the photographs' own yaw (default: estimated)")
    trained("--method", choices=["auto", "affine", "pursuit"], help="(default: auto, which keeps the person)")
    trained("--together", action="store_true", help="the photographs all show one person; combine them")


def run(arguments: argparse.Namespace) -> int:
    people = _people(arguments)
    model = _open_model(arguments)
    inputs = [path for person in people for path in person.photographs]
    outputs = [path for person in people for path in _outputs(person, arguments)]
    outputs += [_sheet_path(arguments, page) for page in range(math.ceil(len(people) / _ROWS_A_SHEET))]
    # Landmark files are inputs too, and a view's own may have the name of one.
    inputs += [path.with_suffix(".pts") for path in inputs]
    options.protect_inputs(outputs, [*inputs, arguments.model, arguments.landmarks])

    failures, sheets = 0, _Sheets(arguments)
    for person in track(people, "Turning", show=True):
        try:
            _turn(person, model, arguments, sheets)
        except (ValueError, ImportError, MemoryError) as error:
            failures += 1
            message = describe(error).replace("face=", "--face")
            where = "" if str(person.photographs[0]) in message else f"{person.photographs[0]}: "
            tqdm.write(f"facefold: {where}{message}", file=sys.stderr)
    sheets.flush()
    if failures < len(people):
        print(f"Turned {len(people) - failures} of {len(people)} into {arguments.out}")
    return int(failures > 0)


def _people(arguments: argparse.Namespace) -> list[_Person]:
    paths = []
    for path in arguments.photographs:
        found = [image for image, _ in find_photographs(path)] if path.is_dir() else [path]
        if not found:
            raise ValueError(f"{path} holds no photographs")
        paths += found
    if len(paths) > 1 and Path(arguments.landmarks or "").is_file():
        raise ValueError(f"--landmarks names one file, but there are {len(paths)} photographs; give a suffix")
    if arguments.together:
        return [_Person(paths[0].stem, tuple(paths))]
    stems = Counter(path.stem.casefold() for path in paths)
    return [
        _Person(path.stem if stems[path.stem.casefold()] == 1 else f"{path.stem}_{number}", (path,))
        for number, path in enumerate(paths, 1)
    ]


def _open_model(arguments: argparse.Namespace) -> AnyModel:
    """The model, once it is known to allow the options."""
    kinds: tuple[type[AnyModel], ...] = ff.ShapeModel, ff.PoseModel
    model = options.open_model(arguments.model, *kinds)
    low, high = (model.yaws[0], model.yaws[-1]) if isinstance(model, ff.PoseModel) else (-90, 90)
    for yaw in arguments.to:
        as_number("--to", yaw, low, high)
    if isinstance(model, ff.ShapeModel) and (
        arguments.yaw is not None or arguments.method or arguments.together
    ):
        raise ValueError("--yaw, --method and --together need a pose model; make one with facefold train")
    return model


def _view_path(person: _Person, arguments: argparse.Namespace, yaw: float, ending: str) -> Path:
    return Path(arguments.out, f"{person.name}_yaw{yaw + 0.0:+g}{ending}")


def _sheet_path(arguments: argparse.Namespace, page: int) -> Path:
    return Path(arguments.out, f"sheet_{page + 1}.png" if page else "sheet.png")


def _animation_path(person: _Person, arguments: argparse.Namespace) -> Path:
    return Path(arguments.out, f"{person.name}_turning.gif")


def _outputs(person: _Person, arguments: argparse.Namespace) -> Iterator[Path]:
    yield _animation_path(person, arguments)
    for yaw in arguments.to:
        yield from (_view_path(person, arguments, yaw, ending) for ending in (".png", ".pts", "_mask.png"))


class _Sheets:
    """Contact sheets, written a page at a time."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self._rows: dict[str, list[Image]] = {}
        self._page = 0

    def add(self, name: str, photograph: Image, views: Sequence[ff.View]) -> None:
        self._rows[name] = _tiles([photograph, *(view.image for view in views)], views, _TILE_SIDES)
        if len(self._rows) == _ROWS_A_SHEET:
            self.flush()

    def flush(self) -> None:
        if self._rows:
            labels = [[name, *(f"yaw {yaw:g}" for yaw in self._arguments.to)] for name in self._rows]
            sheet = contact_sheet(list(self._rows.values()), labels)
            ff.write_image(_sheet_path(self._arguments, self._page), sheet)
            self._rows, self._page = {}, self._page + 1


def _turn(person: _Person, model: AnyModel, arguments: argparse.Namespace, sheets: _Sheets) -> None:
    images = [ff.read_image(path) for path in person.photographs]
    landmarks = [_landmarks(path, model, arguments) for path in person.photographs]
    stills = arguments.to if set(arguments.write) - {"animation"} else []
    low, high = min(arguments.to), max(arguments.to)
    count = math.ceil((high - low) / _FRAME_DEGREES) + 1 if "animation" in arguments.write else 0
    yaws = [*stills, *np.linspace(low, high, count)]
    if isinstance(model, ff.ShapeModel):
        views = ff.turn(images[0], landmarks[0], yaws, model, face=arguments.face)
    else:
        own, method = [arguments.yaw] * len(images), arguments.method or "auto"
        views = model.synthesize(images, landmarks, own, yaws, method, face=arguments.face)

    arguments.out.mkdir(parents=True, exist_ok=True)
    for yaw, view in zip(stills, views, strict=False):
        if "views" in arguments.write:
            ff.write_image(_view_path(person, arguments, yaw, ".png"), view.image)
            ff.write_landmarks(_view_path(person, arguments, yaw, ".pts"), view.landmarks)
        if "masks" in arguments.write:
            ff.write_image(_view_path(person, arguments, yaw, "_mask.png"), view.mask)
    if "sheet" in arguments.write:
        sheets.add(person.name, images[0], views[: len(stills)])
    if sweep := views[len(stills) :]:
        frames = _tiles([view.image for view in sweep], sweep, _FRAME_SIDES)
        write_animation(_animation_path(person, arguments), frames + frames[-2:0:-1])


def _landmarks(photograph: Path, model: AnyModel, arguments: argparse.Namespace) -> Floats | None:
    """The points in the file that was named, or in the first beside the photograph that suits the model."""
    if arguments.landmarks == "detect" or (arguments.face is not None and not arguments.landmarks):
        return None
    if arguments.landmarks:
        named = Path(arguments.landmarks)
        is_suffix = not named.suffix and not named.is_file()
        return ff.read_landmarks(photograph.with_suffix(f".{named.name.lstrip('.')}") if is_suffix else named)
    own = (
        [len(view.frame.landmarks) for view in model.appearances] if isinstance(model, ff.PoseModel) else [68]
    )
    unsuitable = None
    for path in landmarks_beside(photograph):
        try:
            points = ff.read_landmarks(path)
        except ValueError:
            if path.suffix.lower() in _ALSO_CAPTIONS:
                continue
            raise
        if len(points) in (*own, *MESH_COUNTS):
            return points
        unsuitable = f"{path} has {len(points)} points"
    if unsuitable:
        needed = " or ".join(map(str, sorted(set(own))))
        raise ValueError(f"{unsuitable}, but the model needs {needed}; supply those, or --landmarks detect")
    return None


def _tiles(images: Sequence[Image], views: Sequence[ff.View], sides: tuple[int, int]) -> list[Image]:
    """The square of each image where the views have their faces, scaled to a side within two limits."""
    points = np.vstack([view.landmarks for view in views])
    low, high = points.min(axis=0), points.max(axis=0)
    reach = 0.7 * (high - low).max()
    corners, side = (low + high) / 2 + [[-reach], [reach]], int(np.clip(2 * reach, *sides))
    grid, shrink = np.dstack(np.meshgrid(*np.linspace(corners[0], corners[1], side).T)), 2 * reach / side
    crops = (cropped(image, corners, shrink, shrink, 3) for image in images)
    return [remap(crop.pixels, crop.locate(grid), border="edge") for crop in crops]
