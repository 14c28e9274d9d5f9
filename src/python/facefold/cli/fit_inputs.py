"""The files that ``facefold fit`` is given, as targets."""

import argparse
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

import facefold as ff
from facefold._core.checks import Floats, Image, as_indices
from facefold.appearance.sources import read_landmarks_beside
from facefold.detection import MESH_COUNTS, find_landmarks, ibug, to_ibug
from facefold.geometry.alignment import procrustes_distance
from facefold.geometry.camera import centred_camera
from facefold.io import images, meshes
from facefold.io.folders import find_photographs, find_shapes
from facefold.io.pixels import to_working
from facefold.io.progress import report
from facefold.io.reading import decoding, naming
from facefold.io.shapes import read_shape
from facefold.targets import Target

from . import options

if TYPE_CHECKING:
    from facefold.synthesis.reconstruction.projection import Photograph

KINDS = ("scan", "vertices", "normals", "landmarks", "normal-map")
# An unlabelled table of at least this many 3D points is a cloud.
_CLOUD = 500
# A mesh that is this unlike the mean has lost its vertices' order, as it does in an STL file.
_OUT_OF_ORDER = 0.5
_DETECT = [Path("detect")]
# Each file that was named or lies in a named folder, with the landmark file given for it.
Sources: TypeAlias = list[tuple[Path, Path | None]]


@dataclass
class Input:
    """A target, the files that it came from, and what a picture of it needs."""

    kind: str
    files: list[Path]
    target: Target = field(init=False)
    mesh: "ff.Mesh | None" = None
    image: Image | None = None
    landmarks: Floats | None = None
    camera: ff.Camera | None = None
    in_picture: bool = False
    photograph: "Photograph | None" = None


def list_inputs(arguments: argparse.Namespace) -> Sources:
    def find(folder: Path) -> list[Path]:
        is_album = options.holds_photographs(folder)
        return [image for image, _ in find_photographs(folder)] if is_album else find_shapes(folder)

    paths = options.list_files(arguments.inputs, find)
    marks = [None] * len(paths) if arguments.landmarks in (None, _DETECT) else arguments.landmarks
    has_images = any(path.suffix.lower() in images.SUFFIXES for path in paths)
    if arguments.landmarks == _DETECT and (arguments.kind == "normal-map" or not has_images):
        raise ValueError("--landmarks detect is for photographs, and no input is one")
    if len(marks) != len(paths):
        raise ValueError(f"--landmarks needs a file for each of {len(paths)} inputs, not {len(marks)}")
    return list(zip(paths, marks, strict=True))


def read_input(path: Path, marks: Path | None, model: ff.ShapeModel, arguments: argparse.Namespace) -> Input:
    """One input, with the landmark file given for it, if any."""
    given = _read(path, bool(marks), model, arguments)
    given.files += [file for file in (marks, arguments.mask) if file]
    if marks:
        if given.kind in ("vertices", "normals") or given.landmarks is not None:
            raise ValueError(f"{path} is read as {given.kind}, so it takes no --landmarks; see --as")
        given.landmarks = ff.read_landmarks(marks, arguments.face)
    elif given.kind == "landmarks" and given.landmarks is None:
        given.landmarks = _landmarks_of_photograph(given, model, arguments)
    if arguments.mask and given.kind != "normal-map":
        raise ValueError(f"--mask is for a normal map, but {path} is read as {given.kind}; see --as")
    mask = ff.read_image(arguments.mask) if arguments.mask else None
    with naming(" with ".join(map(str, given.files))):
        if given.landmarks is not None:
            given.landmarks = in_scheme(given.landmarks, model, arguments.indices)
        given.target = _target(given, model, mask, arguments)
        if given.kind == "landmarks" and given.image is not None and not arguments.indices:
            given.photograph = _photograph(given, model, arguments.check and len(given.files) > 1)
    return given


def _read(path: Path, is_marked: bool, model: ff.ShapeModel, arguments: argparse.Namespace) -> Input:
    kind = arguments.kind
    if path.suffix.lower() in images.SUFFIXES:
        if kind not in (None, "landmarks", "normal-map"):
            raise ValueError(f"{path} is an image, which cannot be read as {kind}")
        return Input(kind or "landmarks", [path], image=ff.read_image(path), in_picture=True)
    if path.suffix.lower() == ".npy" and kind in (None, "normal-map"):
        with naming(path), decoding("a NumPy file"):
            array = np.load(path, mmap_mode="r")
        if kind or (array.ndim == 3 and array.shape[2] == 3 and min(array.shape[:2]) > 1):
            return Input("normal-map", [path], image=np.array(array), in_picture=True)
    if kind == "normal-map":
        raise ValueError(f"{path}: a normal map must be an image or a .npy file")

    is_chosen = arguments.face is not None and path.suffix.lower() not in meshes.SUFFIXES
    shape = ff.read_landmarks(path, arguments.face) if is_chosen else read_shape(path)
    mesh = shape if isinstance(shape, ff.Mesh) else ff.Mesh(shape, None)
    count, dimensions = mesh.vertices.shape
    if kind is None and mesh.vertices.shape == model.mean.shape and not is_marked:
        is_renumbered = mesh.triangles is not None and not np.array_equal(
            mesh.triangles, np.asarray(model.triangles)
        )
        is_scan = is_renumbered and procrustes_distance(model.mean, mesh.vertices) > _OUT_OF_ORDER
        kind = "scan" if is_scan else "vertices"
    elif kind is None:
        is_scan = isinstance(shape, ff.Mesh) or (dimensions == 3 and count >= _CLOUD)
        kind = "scan" if is_scan else "landmarks"
    if kind == "landmarks":
        return Input(kind, [path], landmarks=mesh.vertices, in_picture=dimensions < model.mean.shape[1])
    return Input(kind, [path], mesh=mesh)


def _landmarks_of_photograph(given: Input, model: ff.ShapeModel, arguments: argparse.Namespace) -> Floats:
    def suits(points: Floats) -> bool:
        wanted = len(arguments.indices or model.landmark_points)
        counts = [wanted] if arguments.indices else [wanted, ibug.COUNT, *MESH_COUNTS]
        return len(in_scheme(points, model, arguments.indices)) in counts

    wants_file = arguments.landmarks != _DETECT
    if wants_file and (beside := read_landmarks_beside(given.files[0], suits, arguments.face)):
        given.files.append(beside.path)
        return beside.points
    assert given.image is not None
    return find_landmarks(given.image, arguments.face)


def _photograph(given: Input, model: ff.ShapeModel, check: bool) -> "Photograph | None":
    """What a textured head is made from; None if the model is no head with iBUG's landmarks."""
    from facefold.synthesis.lifting.turning import checked_landmarks, checked_model
    from facefold.synthesis.reconstruction.projection import Photograph

    assert given.image is not None
    assert given.landmarks is not None
    try:
        ibug.to_standard_head(checked_model(model).landmark_points.locate(model.mean))
    except ValueError:
        report(f"{given.files[0]} gives no textured head, which needs a 3D face with the 68 iBUG landmarks")
        return None
    checked_landmarks(given.landmarks, given.image, check)
    return Photograph(given.image, given.landmarks, given.camera)


def in_scheme(points: Floats, model: ff.ShapeModel, indices: list[int] | None) -> Floats:
    """Only the points that ``indices`` names, if all were given; of the detector's, among iBUG's."""
    count = len(model.landmark_points)
    if indices and count == ibug.COUNT and len(points) in MESH_COUNTS and points.shape[1] == 2:
        points = to_ibug(points)
    if indices and len(indices) < count == len(points):
        return points[as_indices("--indices", indices, ("indices",), count)]
    return points


def _target(given: Input, model: ff.ShapeModel, mask: Image | None, arguments: argparse.Namespace) -> Target:
    noise, indices = arguments.noise, arguments.indices
    if given.kind == "normal-map":
        assert given.image is not None
        inside = None if mask is None else to_working(mask, 1)[..., 0] > 0.5
        if given.landmarks is not None and len(given.landmarks) in MESH_COUNTS and not indices:
            given.landmarks = to_ibug(given.landmarks)
        return ff.targets.NormalMap(
            given.image, inside, given.landmarks, indices, axes=arguments.axes, noise=noise
        )
    if given.mesh is None:
        assert given.landmarks is not None
        given.camera = _camera(given, model, arguments)
        return ff.targets.Landmarks(
            given.landmarks, indices, not arguments.no_slide, camera=given.camera, noise=noise
        )
    vertices = given.mesh.vertices
    if given.kind == "scan":
        return ff.targets.Scan(vertices, given.mesh.triangles, given.landmarks, indices, noise=noise)
    if vertices.shape != model.mean.shape:
        raise ValueError(
            f"it has {len(vertices):,} vertices, so it is not registered to the model's {model.n_vertices:,}"
        )
    if given.kind == "normals":
        return ff.targets.Normals(model.topology.vertex_normals(vertices), noise=noise)
    return ff.targets.Vertices(vertices, noise=noise)


def _camera(given: Input, model: ff.ShapeModel, arguments: argparse.Namespace) -> ff.Camera | None:
    image = given.image
    if arguments.focal_length is None:
        if arguments.principal_point:
            raise ValueError("--principal-point needs --focal-length")
        return None if image is None or model.mean.shape[1] == 2 else ff.read_camera(given.files[0])
    if arguments.principal_point:
        return ff.Camera(arguments.focal_length, arguments.principal_point)
    if image is None:
        raise ValueError("--focal-length needs --principal-point, or the photograph as the input")
    return centred_camera(arguments.focal_length, image.shape)
