"""Show the person in a photograph at other poses.

With a 3D model, which is the default, the photograph is lifted onto it and no
training set is needed. With a pose model from `facefold train`, the new views
are learnt from other people's photographs. Landmarks are read from a file
beside each photograph, such as photo.pts, or else found by the detect extra.
A run that was stopped carries on where it left off.
"""

import argparse
import zlib
from functools import partial
from pathlib import Path
from typing import TypeAlias, get_args

import facefold as ff
from facefold._core.checks import Floats, as_count, as_number
from facefold.appearance.sources import read_landmarks_beside
from facefold.batch import in_order
from facefold.detection import MESH_COUNTS, find_faces, ibug
from facefold.io.folders import require_photographs
from facefold.synthesis.lifting.aligning import aligned
from facefold.synthesis.lifting.turning import MOST_PITCH
from facefold.synthesis.lifting.views import Region

from . import describe, options
from .turn_output import KINDS, Output, Row

AnyModel: TypeAlias = "ff.ShapeModel | ff.PoseModel"

# The options, besides the model and the landmarks, that change a view.
_SETTINGS = ("region", "pitch", "roll", "frontal", "yaw", "face")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: facefold turn photo.jpg --to -45 0 45 --write views sheet"
    add = parser.add_argument
    add("photographs", nargs="+", type=Path, metavar="PHOTOGRAPH", help="image files, or folders of them")
    pose = parser.add_mutually_exclusive_group().add_argument
    pose(
        "--to",
        nargs="+",
        type=float,
        default=[-45, 0, 45],
        metavar="YAW",
        help="in degrees; negative turns the nose to the picture's left (default: -45 0 45)",
    )
    pose(
        "--frontal",
        nargs="?",
        type=int,
        const=256,
        metavar="SIZE",
        help="an upright, aligned crop (256 pixels)",
    )
    add("--pitch", type=float, help="in degrees; positive raises the nose (default: the photograph's)")
    add("--roll", type=float, help="in degrees, clockwise (default: the photograph's)")
    add("--region", choices=get_args(Region), help="(default: picture, or face with a pose model)")
    options.add_model(parser)
    add(
        "--write",
        nargs="+",
        choices=KINDS,
        default=["views"],
        help="views are PNG and .pts files and a table; an animation sweeps --to (default: views)",
    )
    options.add_out(parser, "turned")
    add("--landmarks", help="a file, the suffix of the files beside the photographs, or 'detect'")
    add("--face", type=face, help="'all', or which from 0: in a file of several, or detected from the left")
    options.add_no_check(parser)
    trained = parser.add_argument_group("with a pose model").add_argument
    trained("--yaw", type=float, help="the photographs' own yaw (default: estimated)")
    trained("--method", choices=["auto", "affine", "pursuit"], help="(default: auto, which keeps the person)")
    trained("--together", action="store_true", help="the photographs all show one person; combine them")


def face(word: str) -> int | str:
    return word if word == "all" else int(word)


def run(arguments: argparse.Namespace) -> int:
    photographs, model = _photographs(arguments), _open_model(arguments)
    people = [photographs] if arguments.together else [[path] for path in photographs]
    method = "lifting" if isinstance(model, ff.ShapeModel) else arguments.method or "auto"
    settings = " ".join(f"{name}={getattr(arguments, name)}" for name in _SETTINGS)
    origin = options.origin(arguments.model, model) | {"method": method, "settings": settings}
    yaws = [0] if arguments.frontal else arguments.to
    angles = {name: angle for name in ("pitch", "roll") if (angle := getattr(arguments, name)) is not None}
    tilt = "".join(f"_{name}{angle:+zg}" for name, angle in angles.items())
    output = Output(arguments.out, arguments.write, yaws, tilt, origin, [paths[0] for paths in people])
    # Landmark files are inputs too, and a view's own may have the name of one.
    inputs = [*photographs, *(path.with_suffix(".pts") for path in photographs)]
    outputs = (arguments.out / (path.stem + ending) for path in photographs for ending in output.endings)
    options.protect_inputs(outputs, [*inputs, arguments.model, arguments.landmarks])

    def rows_or_fault(paths: list[Path]) -> list[Row] | str:
        try:
            return _turn_person(arguments, output, model, paths)
        except (ValueError, ImportError, MemoryError) as error:
            return describe(error, arguments)

    turned = 0
    with output:
        for paths, result in zip(people, in_order(rows_or_fault, people, "Turning", True), strict=True):
            if isinstance(result, str):
                options.complain(paths[0], result)
            else:
                output.add_to_sheet(result)
                turned += 1
    if turned:
        sheets = f"; see {', '.join(output.sheets)}" if output.sheets else ""
        print(f"Turned {turned} of {len(people)} into {arguments.out}{sheets}")
        options.say_if_synthetic(arguments.model)
    return int(turned < len(people))


def _photographs(arguments: argparse.Namespace) -> list[Path]:
    paths = options.list_files(
        arguments.photographs, lambda path: [image for image, _ in require_photographs(path)]
    )
    if len(paths) > 1 and Path(arguments.landmarks or "").is_file():
        raise ValueError(f"--landmarks names one file, but there are {len(paths)} photographs; give a suffix")
    return paths


def _open_model(arguments: argparse.Namespace) -> AnyModel:
    """The model, once it is known to allow the options."""
    # Pose models take a third of a second to import.
    others: list[type[AnyModel]] = [] if arguments.model == "synthetic" else [ff.PoseModel]
    model = options.open_model(arguments.model, ff.ShapeModel, *others)
    low, high = (-90, 90) if isinstance(model, ff.ShapeModel) else (model.yaws[0], model.yaws[-1])
    for yaw in [0] if arguments.frontal else arguments.to:
        as_number("--to", yaw, low, high)
    needs_poses = arguments.yaw is not None or arguments.method or arguments.together
    if needs_poses and isinstance(model, ff.ShapeModel):
        raise ValueError("--yaw, --method and --together need a pose model; make one with facefold train")
    for name, most in ("pitch", MOST_PITCH), ("roll", 180):
        if (angle := getattr(arguments, name)) is not None:
            as_number(f"--{name}", angle, -most, most)
            if arguments.frontal or not isinstance(model, ff.ShapeModel):
                raise ValueError(f"--{name} cannot be set with --frontal or with a pose model")
    if arguments.frontal is not None:
        as_count("--frontal", arguments.frontal, 16, 4096)
    if arguments.face == "all" and (arguments.together or arguments.landmarks not in (None, "detect")):
        raise ValueError(
            "--face all detects every face, so it cannot be given with --landmarks or --together"
        )
    return model


def _turn_person(
    arguments: argparse.Namespace, output: Output, model: AnyModel, paths: list[Path]
) -> list[Row]:
    """Write what is still missing of one person's views, or of each person's in a group."""
    images, rows = [ff.read_image(path) for path in paths], []
    group = find_faces(images[0]) if arguments.face == "all" else []

    def turn(landmarks: list[Floats | None]) -> list[ff.View]:
        yaws, method = output.yaws, arguments.method or "auto"
        shared = {"face": arguments.face if landmarks[0] is None else None, "check": arguments.check}
        shared |= {"others": group} | ({"region": arguments.region} if arguments.region else {})
        if isinstance(model, ff.ShapeModel):
            pitch = 0 if arguments.frontal else arguments.pitch
            views = ff.turn(images[0], landmarks[0], yaws, model, pitch=pitch, roll=arguments.roll, **shared)
        else:
            views = model.synthesize(images, landmarks, [arguments.yaw] * len(images), yaws, method, **shared)
        return [aligned(view, arguments.frontal) for view in views] if arguments.frontal else views

    faces: dict[str, list[Floats | None]]
    if arguments.face == "all":
        faces = {f"_face{number}": [points] for number, points in enumerate(group)}
        if not faces:
            raise ValueError("no face was found that can be trusted")
    else:
        faces = {"": [_landmarks(path, model, arguments) for path in paths]}
    # A model that is trained again keeps its name.
    made = Path(arguments.model).stat().st_mtime_ns if Path(arguments.model).exists() else 0
    for suffix, landmarks in faces.items():
        inputs = zlib.crc32(b"%d" % made + b"".join(each.tobytes() for each in landmarks if each is not None))
        rows += output.add(paths, images, arguments.face, suffix, f"{inputs:08x}", partial(turn, landmarks))
    return rows


def _landmarks(photograph: Path, model: AnyModel, arguments: argparse.Namespace) -> Floats | None:
    """The points in the file that was named, or in one beside the photograph; None to have them detected."""
    if arguments.landmarks == "detect":
        return None
    if arguments.landmarks:
        file = Path(arguments.landmarks)
        if not file.suffix and not file.is_file():
            file = photograph.with_suffix(f".{file.name.lstrip('.')}")
        return ff.read_landmarks(file, arguments.face)

    counts = {ibug.COUNT}
    if not isinstance(model, ff.ShapeModel):
        counts = {len(view.frame.landmarks) for view in model.appearances}
    usable = {*counts, *MESH_COUNTS}
    found = read_landmarks_beside(photograph, lambda points: len(points) in usable, arguments.face)
    if found and len(found.points) not in usable:
        raise ValueError(
            f"{found.path} has {len(found.points)} points, but the model needs "
            f"{' or '.join(map(str, sorted(counts)))}; supply those, or --landmarks detect"
        )
    return found.points if found else None
