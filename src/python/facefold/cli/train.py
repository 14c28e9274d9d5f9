"""Build a model. What kind depends on what it is given:

  registered meshes or outlines, or their folder   a shape model
  a .tps file or a table of many specimens         a shape model
  a folder of photographs                          a face space, for stimuli
  a manifest (subject, yaw, image, landmarks)      a pose model, for turn

Photographs with no landmark file are given to the detect extra.
A shape model serves fit, turn and stimuli. If --out ends in .h5, it is
written for Statismo and Scalismo.
"""

import argparse
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

import facefold as ff
from facefold.io import images, meshes
from facefold.io.archive import is_archive
from facefold.io.folders import find_photographs
from facefold.io.manifest import read_manifest
from facefold.io.model_base import Model, has_hdf5_name
from facefold.io.shapes import holds_specimens
from facefold.io.tables import write_table

from . import options

# The options that apply to one kind of model only.
_FOR_SHAPES = ("remove_size", "units", "template", "landmark_vertices", "evaluate")
_FOR_PHOTOGRAPHS = ("landmarks", "eyes")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: facefold train meshes --components 0.98 --out heads.ffm"
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="a folder, manifest or shapes")
    options.add_out(parser, "model.ffm", "file")
    options.add_components(parser)
    options.add_seed(parser)
    options.add_no_check(parser)

    shapes = parser.add_argument_group("shapes").add_argument
    shapes("--remove-size", action="store_true", help="scale all to one size first")
    shapes("--units", help="such as mm")
    shapes(
        "--template",
        metavar="MODEL",
        help="the model that the meshes were fitted with, to stand as it does and keep its landmarks "
        "(default: the one that fit or register recorded, or 'synthetic' or 'ict' if it has their mesh)",
    )
    shapes("--landmark-vertices", nargs="+", type=int, metavar="I", help="0-based, for later fits")
    shapes("--evaluate", action="store_true", help="also write the model's measures, as CSV and PNG")

    photographs = parser.add_argument_group("photographs").add_argument
    photographs("--landmarks", metavar="SUFFIX", help="which files to read (default: .tem, then .pts)")
    photographs("--eyes", nargs=2, type=int, metavar="I", help="the pupils, in an unusual scheme")


def run(arguments: argparse.Namespace) -> None:
    first, *others = arguments.inputs
    if not arguments.out.parent.is_dir():
        raise ValueError(f"{arguments.out}: there is no folder {arguments.out.parent}")
    if arguments.out.name.lower().endswith(".h5.json"):
        raise ValueError(f"{arguments.out}: that format is only read; for Scalismo, end the name in .h5")
    if first.suffix.lower() in images.SUFFIXES and not first.is_dir():
        raise ValueError(f"{first} is a photograph; to train on photographs, give their folder")
    if others or holds_specimens(first):
        model = _train_on_shapes(arguments)
    elif not first.is_dir():
        model = _train_on_manifest(first, arguments)
    elif arguments.landmarks or options.holds_photographs(first):
        model = _train_on_photographs(first, arguments)
    else:
        model = _train_on_shapes(arguments)
    if isinstance(model, ff.ShapeModel) and has_hdf5_name(arguments.out):
        ff.export_statismo(model, arguments.out)
    else:
        model.save(arguments.out)
    print(f"Wrote {arguments.out}: {options.summary(model)}")


def _train_on_photographs(folder: Path, arguments: argparse.Namespace) -> Model:
    _refuse_unused(arguments, "photographs", _FOR_SHAPES)
    pairs = find_photographs(folder, arguments.landmarks)
    files = [file for pair in pairs for file in pair]
    _protect([arguments.out], files)
    options.name_left_out(folder, files)
    settings = {"suffix": arguments.landmarks, "eyes": arguments.eyes, "check": arguments.check}
    return ff.stimuli.PhotoSpace.train(folder, arguments.components, progress=True, **settings)


def _train_on_manifest(manifest: Path, arguments: argparse.Namespace) -> Model:
    _refuse_unused(arguments, "a manifest", _FOR_SHAPES + _FOR_PHOTOGRAPHS)
    listed = [str(file) for sample in read_manifest(manifest) for file in (sample.image, sample.landmarks)]
    _protect([arguments.out], [manifest, *listed])
    return ff.PoseModel.train(manifest, arguments.components, check=arguments.check, progress=True)


def _train_on_shapes(arguments: argparse.Namespace) -> Model:
    _refuse_unused(arguments, "shapes", _FOR_PHOTOGRAPHS)
    files, out = options.list_files(arguments.inputs), arguments.out
    table, picture = out.with_name(f"{out.stem}-evaluation.csv"), out.with_name(f"{out.stem}-evaluation.png")
    outputs = [out, table, picture] if arguments.evaluate else [out]
    _protect(outputs, [*files, arguments.template])
    options.protect_others(outputs[1:], options.has_header(table, b"components,"))
    named = arguments.template
    template = options.open_model(named, ff.ShapeModel) if named else _template(files[0])
    settings = {"remove_size": arguments.remove_size, "check": arguments.check, "progress": True}
    if arguments.evaluate:
        # Without matplotlib, ff.plot fails here and not after the slow work.
        plot, report = ff.plot, ff.evaluation.evaluate(files, arguments.seed, **settings)
        write_table(table, report.rows())
        plot.save(plot.evaluation(report), picture)
        print(f"Wrote {table} and {picture}: the chi-square check supports {report.supported} components")
    details = {"landmarks": arguments.landmark_vertices} if arguments.landmark_vertices else {}
    return ff.ShapeModel.train(
        files, None, arguments.components, template=template, units=arguments.units, **settings, **details
    )


def _template(file: Path) -> "ff.ShapeModel | None":
    """The recorded or built-in model whose mesh a file has, if any. Nothing is downloaded to find out."""
    from facefold.datasets.ict import cached_file

    mesh = ff.read_mesh(file, texture=False) if file.suffix.lower() in meshes.SUFFIXES else None
    if mesh is None or mesh.triangles is None:
        return None
    names = ["synthetic", "ict"] if cached_file().exists() else ["synthetic"]
    for record in (file.with_name("fit.json"), file.absolute().parent.parent / "fit" / f"{file.stem}.json"):
        recorded = options.read_record(record, "model_path").get("model_path")
        if isinstance(recorded, str) and Path(recorded).exists():
            names.insert(0, recorded)
    if (of_register := file.parent / options.TEMPLATE).exists():
        names.insert(0, str(of_register))
    for name in names:
        model = options.open_model(name, ff.ShapeModel)
        has_its_triangles = np.array_equal(mesh.triangles, np.asarray(model.triangles))
        if has_its_triangles and mesh.vertices.shape == model.mean.shape:
            print(f"The meshes are those of {name}, so the model stands as that does and keeps its landmarks")
            return model
    return None


def _protect(outputs: list[Path], inputs: Iterable[Path | str | None]) -> None:
    """The model, which is the first output, may replace only a model."""
    options.protect_inputs(outputs, inputs)
    if (out := outputs[0]).is_file() and out.stat().st_size:
        options.protect_others([out], _is_model(out))


def _is_model(path: Path) -> bool:
    if has_hdf5_name(path):
        with suppress(ValueError):
            ff.load_model(path)
            return True
    return path.suffix.lower() == ".ffm" or is_archive(path)


def _refuse_unused(arguments: argparse.Namespace, kind: str, names: tuple[str, ...]) -> None:
    if kind != "shapes" and has_hdf5_name(arguments.out):
        raise ValueError(f"{arguments.out}: a Statismo file holds only a shape model; end the name in .ffm")
    for name in names:
        if getattr(arguments, name):
            raise ValueError(f"--{name.replace('_', '-')} does not apply to training on {kind}")
