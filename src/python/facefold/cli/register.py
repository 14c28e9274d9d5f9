"""Put a model's vertices, or those of one template mesh, on every scan in a folder. It writes:

  NAME.ply             the registered mesh, in the scan's frame and colours, unless the scan failed
  landmarks/NAME.csv   the model's landmarks on it
  matched/NAME.npy     which vertices have a counterpart in the scan
  scans.csv            each scan's size, distances, share matched and coefficients, or why it failed
  sheet-1.png, ...     pictures to check, failures first

Run it again to carry on after a stop. The output folder goes straight into train and compare.
"""

import argparse
import hashlib
import os
import pickle
import sys
from collections.abc import Container
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

import facefold as ff
from facefold._core.checks import Floats, Image, import_extra
from facefold.batch import map_with_model
from facefold.geometry.alignment import size_of
from facefold.geometry.surface import Surface
from facefold.io import images, meshes
from facefold.io.atomic import replacing, write_json
from facefold.io.meshes.mesh import GREY
from facefold.io.model_base import once_per_model
from facefold.io.pixels import to_working
from facefold.io.reading import folded
from facefold.io.sheets import contact_sheet, in_rows
from facefold.io.tables import write_table
from facefold.rendering import frame
from facefold.warping.sampling import remap

from . import describe, options
from .fit_inputs import in_scheme
from .shape_views import Scene, framed, upright

_SIDE, _SCANS_ACROSS, _SCANS_A_SHEET = 260, 2, 16
_MATCHED, _UNMATCHED = (1.0, 0.95, 0.9), (0.4, 0.6, 1.0)


class _Files(NamedTuple):
    mesh: Path
    landmarks: Path
    matched: Path
    picture: Path
    record: Path

    @classmethod
    def of(cls, out: Path, name: str) -> Self:
        patterns = "{}.ply", "landmarks/{}.csv", "matched/{}.npy", ".records/{}.png", ".records/{}.json"
        return cls(*(out / pattern.format(name) for pattern in patterns))


@dataclass(frozen=True)
class _Job:
    """One scan's files. Its record is written last, and says what the others were made from."""

    scan: Path
    marks: Path | None
    indices: list[int] | None
    out: Path
    model_digest: str

    @property
    def outputs(self) -> _Files:
        return _Files.of(self.out, self.scan.stem)

    @property
    def source(self) -> str:
        endings = ".mtl", "_texture.png", *images.SUFFIXES
        textures = (self.scan.with_name(self.scan.stem + ending) for ending in endings)
        files = [file.stat() for file in (self.scan, self.marks, *textures) if file and file.exists()]
        return repr([self.model_digest, self.indices, [(file.st_size, file.st_mtime_ns) for file in files]])

    def finished_row(self) -> dict[str, Any] | None:
        mesh, _, matched, picture, record = self.outputs
        earlier = options.read_record(record, "row")
        is_whole = mesh.exists() and matched.exists() and picture.exists()
        return earlier["row"] if is_whole and earlier.get("source") == self.source else None

    def protect_namesake(self) -> None:
        """Refuse to replace the mesh of another scan of this name. One that has gone may have moved."""
        if scan := options.read_record(self.outputs.record, "scan").get("scan"):
            other, mesh = (self.out / scan).resolve(), self.outputs.mesh
            if mesh.exists() and other.exists() and other != self.scan.resolve():
                raise ValueError(f"{mesh} was made from {other}; delete it, or choose another --out")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: facefold register scans --model template.obj --out registered"
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="FOLDER", help="a folder of meshes or clouds, or such files")
    add("--model", required=True, help="a template mesh, a model file or folder, 'ict' or 'synthetic'")
    add("--model-landmarks", type=Path, metavar="FILE", help="3D points on the template, to carry over")
    add("--landmarks", metavar="SUFFIX", help="start from each scan's landmark file, if it has one: csv, say")
    add("--indices", nargs="+", type=int, metavar="I", help="which of the model's those are, from 0")
    add("--dask", metavar="ADDRESS", help="a scheduler whose workers see these files (default: every core)")
    options.add_out(parser, "registered")


def run(arguments: argparse.Namespace) -> int:
    model = options.open_surface(arguments.model, "registration")
    if arguments.model_landmarks:
        points = ff.read_landmarks(arguments.model_landmarks)
        model = model.replace(landmarks=ff.SurfacePoints.marked(points, model.mean, model.triangles))
    options.say_if_synthetic(arguments.model)
    jobs = _plan(model, arguments)
    rows = {job.scan: row for job in jobs if (row := job.finished_row())}
    if rows:
        print(f"Kept {len(rows)} of {len(jobs)} from an earlier run")
    waiting = [job for job in jobs if job.scan not in rows]
    with ExitStack() as stack:
        executor = None
        if arguments.dask:
            client = import_extra("distributed", "dask", "--dask").Client(arguments.dask)
            executor = stack.enter_context(client).get_executor()
        outcomes = map_with_model(_register, model, waiting, executor, progress=True)
    for job, outcome in zip(waiting, outcomes, strict=True):
        rows[job.scan] = outcome if isinstance(outcome, dict) else {"failure": describe(outcome, arguments)}

    write_table(arguments.out / "scans.csv", [{"name": job.scan.stem} | rows[job.scan] for job in jobs])
    _write_sheets(arguments.out, jobs, rows)
    failures = [job.scan for job in jobs if rows[job.scan]["failure"]]
    for scan in failures:
        print(f"facefold: {scan.name} failed: {rows[scan]['failure']}", file=sys.stderr)
    print(f"Registered {len(jobs) - len(failures)} of {len(jobs)} in {arguments.out}; look at sheet-1.png")
    return int(bool(failures))


def _plan(model: ff.ShapeModel, arguments: argparse.Namespace) -> list[_Job]:
    if arguments.indices and not arguments.landmarks:
        raise ValueError("--indices says which landmarks the files of --landmarks hold; give that too")
    if arguments.landmarks and model.landmarks is None:
        raise ValueError(f"{arguments.model} has no landmarks to match; give its own with --model-landmarks")
    scans = options.list_files(arguments.inputs)
    if not any(scan.suffix.lower() in meshes.SUFFIXES or scan in arguments.inputs for scan in scans):
        raise ValueError(f"{arguments.inputs[0]} holds no scans: {', '.join(meshes.SUFFIXES)}")
    scans[0].stat()  # A mistyped folder is reported as missing.
    record = model.to_record()
    parts = [record[name] for name in ("mean", "modes", "triangles", "landmarks", "expressions")]
    digest = hashlib.sha256(pickle.dumps(parts))
    jobs: dict[str, _Job] = {}
    for scan in map(Path.absolute, scans):
        marks = scan.with_suffix(f".{arguments.landmarks.lstrip('.')}") if arguments.landmarks else None
        job = _Job(scan, marks, arguments.indices, arguments.out.absolute(), digest.hexdigest())
        if (other := jobs.setdefault(folded(scan.stem), job)) is not job:
            raise ValueError(f"{other.scan} and {scan} would both be written as {scan.stem}.ply; rename one")
    if arguments.landmarks and not any(job.marks and job.marks.exists() for job in jobs.values()):
        raise ValueError(f"no scan has a landmark file of its own name that ends in {arguments.landmarks}")
    outputs = [arguments.out, *(file for job in jobs.values() for file in job.outputs)]
    inputs = [arguments.model, arguments.model_landmarks, *scans, *{scan.parent for scan in scans}]
    options.protect_inputs(outputs, inputs)
    records = arguments.out / ".records"
    summaries = [arguments.out / "scans.csv", *options.numbered_sheets(arguments.out, ".png")]
    options.protect_others(summaries, records.exists())
    for job in jobs.values():
        options.protect_others(job.outputs, job.outputs.picture.exists())
        job.protect_namesake()
    # These go first, so that a stopped run leaves no account of an earlier one.
    for file in [*summaries, *_left_by_other_scans(arguments.out, jobs)]:
        file.unlink(missing_ok=True)
    records.mkdir(parents=True, exist_ok=True)
    # `train` takes its frame and landmarks from this.
    model.replace(expressions=None, expression_names=None).truncate(1).save(arguments.out / options.TEMPLATE)
    return list(jobs.values())


def _left_by_other_scans(out: Path, names: Container[str]) -> list[Path]:
    """The files of earlier scans that are not among these. A mesh is refused, since `train` would read it."""
    earlier = sorted(file.stem for file in out.glob(".records/*.png"))
    others = [_Files.of(out, name) for name in earlier if folded(name) not in names]
    if kept := ", ".join(files.mesh.name for files in others if files.mesh.exists()):
        raise ValueError(
            f"{out} holds the meshes of other scans: {kept}; "
            "give their scans too, delete them, or choose another --out"
        )
    return [file for files in others for file in files]


def _register(model: ff.ShapeModel, job: _Job) -> dict[str, Any]:
    """Write one scan's files, and return its row of the table."""
    mesh_file, landmark_file, matched_file, picture_file, record_file = job.outputs
    for stale in job.outputs:
        stale.unlink(missing_ok=True)
    scan = ff.read_mesh(job.scan)
    marks: tuple[Any, ...] = ()
    if job.marks and job.marks.exists():
        marks = in_scheme(ff.read_landmarks(job.marks), model, job.indices), job.indices
    target = ff.targets.Scan(scan.vertices, scan.triangles, *marks)
    result = ff.register(model, target)
    colors = _colors_at(result.vertices, scan, target.surface)
    if colors is not None:
        colors[~result.matched] = GREY
    mesh = ff.Mesh(result.vertices, model.triangles, colors=colors)
    ff.write_image(picture_file, _picture(model, scan, mesh, result))
    if not result.converged:
        return {"failure": result.reason}

    matched_file.parent.mkdir(exist_ok=True)
    with replacing(matched_file) as file:
        np.save(file, result.matched)
    ff.write_mesh(mesh_file, mesh)
    if model.landmarks is not None and len(model.landmarks):
        landmark_file.parent.mkdir(exist_ok=True)
        ff.write_landmarks(landmark_file, model.landmark_points.locate(result.vertices))
    distances = result.distances[result.matched]
    figures = {
        "size": size_of(result.vertices),
        "matched": result.matched.mean(),
        "mean_distance": distances.mean(),
        "max_distance": distances.max(),
        "fit_distance": np.mean(np.asarray(result.fit.distances)[result.matched]),
        **{f"c{number}": value for number, value in enumerate(result.fit.coefficients, 1)},
    }
    row = {"failure": None} | {name: float(f"{value:.6g}") for name, value in figures.items()}
    place = os.path.relpath(job.scan.resolve(), job.out.resolve())
    write_json(record_file, {"scan": place, "source": job.source, "row": row})
    return row


def _colors_at(points: Floats, scan: ff.Mesh, surface: Surface) -> Floats | None:
    """The scan's colours (k, 3) nearest to some points, if it has any."""
    if scan.texture is not None and scan.uv is not None and scan.uv_triangles is not None:
        uv = ff.SurfacePoints.on_triangles(scan.uv_triangles, *surface.barycentric(points)).locate(scan.uv)
        pixels = uv * (1, -1) % 1 * scan.texture.shape[1::-1] - 0.5
        return to_working(remap(scan.texture, pixels[None], border="edge"), 3).reshape(-1, 3)
    if scan.colors is None:
        return None
    if scan.triangles is None:
        return scan.colors[surface.nearest(points)[0]]
    return ff.SurfacePoints.on_triangles(scan.triangles, *surface.barycentric(points)).locate(scan.colors)


@once_per_model
def _view_of(model: ff.ShapeModel) -> ff.Similarity:
    return framed(model.mean, upright(model.mean, np.asarray(model.triangles)), _SIDE, -20)


def _picture(model: ff.ShapeModel, scan: ff.Mesh, mesh: ff.Mesh, result: ff.Registration) -> Image:
    """The scan, the registered mesh, and that mesh with a chequer that shows where each part has gone."""
    view = _view_of(model)
    pose = view @ result.fit.pose.inverse() if result.converged else frame(scan.vertices, (_SIDE, _SIDE))
    scene, look = Scene.blank(pose, _SIDE), dict[str, Any]()
    if scan.texture is not None:
        look = {"texture": scan.texture, "uv": scan.uv, "uv_triangles": scan.uv_triangles}
    elif scan.triangles is not None:
        look = {"colors": scan.colors}
    scanned = scene.draw(scan.vertices, scan.triangles, **look)
    if not result.converged:
        return scanned
    draw = partial(scene.draw, mesh.vertices, mesh.triangles)
    squares = 255 - 60 * ((np.indices((_SIDE, _SIDE)) // (_SIDE // 16)).sum(axis=0) % 2).astype(np.uint8)
    chequer = draw(texture=squares, uv=view(model.mean)[:, :2] / _SIDE, light=None) / 255
    chequered = chequer * draw(np.where(result.matched[:, None], _MATCHED, _UNMATCHED))
    return np.hstack([scanned, draw(mesh.colors), chequered.astype(np.uint8)])


def _write_sheets(out: Path, jobs: list[_Job], rows: dict[Path, dict[str, Any]]) -> None:
    def picture(job: _Job) -> Image:
        return ff.read_image(file) if (file := job.outputs.picture).exists() else np.ones((_SIDE, 3 * _SIDE))

    def label(job: _Job) -> str:
        row = rows[job.scan]
        return f"{job.scan.name}: " + ("FAILED" if row["failure"] else f"{row['matched']:.0%} matched")

    order = sorted(jobs, key=lambda job: rows[job.scan].get("matched", -1))
    title = "The scan, the registered mesh, and a chequer fixed to it (blue: unmatched)"
    for number, page in enumerate(in_rows(order, _SCANS_A_SHEET), 1):
        pictures = in_rows([picture(job) for job in page], _SCANS_ACROSS)
        labels = in_rows([label(job) for job in page], _SCANS_ACROSS)
        ff.write_image(out / f"sheet-{number}.png", contact_sheet(pictures, labels, title, largest=3 * _SIDE))
