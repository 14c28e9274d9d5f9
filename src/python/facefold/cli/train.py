"""Build a model. What kind depends on what it is given:

registered meshes or outlines, or a folder of them   a shape model, for fit, turn and stimuli
a folder of photographs with landmark files          a face space, for stimuli
a manifest (subject, yaw, image, landmarks)          a pose model, for turn

A shape model whose --out ends in .h5 is written for Statismo and Scalismo.
"""

import argparse
from pathlib import Path

import facefold as ff

from ..io.folders import find_photographs, find_shapes
from ..model_base import Model
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: facefold train meshes --components 0.98 --out heads.ffm"
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="a folder, a manifest, or shapes"
    )
    options.add_out(parser, "model.ffm", "file")
    options.add_components(parser)

    shapes = parser.add_argument_group("shapes")
    shapes.add_argument("--remove-size", action="store_true", help="scale all to one size first")
    shapes.add_argument("--units", help="such as mm")
    shapes.add_argument(
        "--landmark-vertices", nargs="+", type=int, metavar="I", help="0-based, for later fits"
    )
    shapes.add_argument(
        "--evaluate", action="store_true", help="also write the model's measures, as CSV and PNG"
    )
    options.add_seed(parser)

    photographs = parser.add_argument_group("photographs")
    photographs.add_argument(
        "--landmarks", metavar="SUFFIX", help="which files to read (default: .tem, then .pts)"
    )
    photographs.add_argument(
        "--eyes", nargs=2, type=int, metavar="I", help="the pupils, in an unusual scheme"
    )


def run(arguments: argparse.Namespace) -> None:
    first, *others = arguments.inputs
    if not arguments.out.parent.is_dir():
        raise ValueError(f"{arguments.out}: there is no folder {arguments.out.parent}")
    if (
        not others
        and first.is_dir()
        and any(marks for _, marks in find_photographs(first, arguments.landmarks))
    ):
        model = _train_on_photographs(first, arguments)
    elif not others and not first.is_dir():
        model = _train_on_manifest(first, arguments)
    else:
        files = [
            file for path in arguments.inputs for file in (find_shapes(path) if path.is_dir() else [path])
        ]
        model = _train_on_shapes(files, arguments)
    if isinstance(model, ff.ShapeModel) and _is_statismo(arguments.out):
        ff.export_statismo(model, arguments.out)
    else:
        model.save(arguments.out)
    print(f"Wrote {arguments.out}: {repr(model)[1:-1]}")


def _train_on_photographs(folder: Path, arguments: argparse.Namespace) -> Model:
    _refuse_unused(arguments, "photographs", "remove_size", "units", "landmark_vertices", "evaluate")
    pairs = find_photographs(folder, arguments.landmarks)
    options.protect_inputs([arguments.out], [file for pair in pairs for file in pair])
    settings = {"suffix": arguments.landmarks, "eyes": arguments.eyes}
    return ff.stimuli.PhotoSpace.train(folder, arguments.components, progress=True, **settings)


def _train_on_manifest(manifest: Path, arguments: argparse.Namespace) -> Model:
    from ..io.manifest import read_manifest

    unused = "remove_size", "units", "landmark_vertices", "evaluate", "landmarks", "eyes"
    _refuse_unused(arguments, "a manifest", *unused)
    listed = [str(file) for sample in read_manifest(manifest) for file in (sample.image, sample.landmarks)]
    options.protect_inputs([arguments.out], [manifest, *listed])
    return ff.PoseModel.train(manifest, arguments.components, progress=True)


def _train_on_shapes(files: list[Path], arguments: argparse.Namespace) -> Model:
    _refuse_unused(arguments, "shapes", "landmarks", "eyes")
    if not files:
        raise ValueError(
            f"{arguments.inputs[0]} holds no meshes, landmark files or photographs with landmarks"
        )
    table, picture = (
        arguments.out.with_name(f"{arguments.out.stem}-evaluation{end}") for end in (".csv", ".png")
    )
    options.protect_inputs([arguments.out] + [table, picture] * arguments.evaluate, files)
    settings = {"remove_size": arguments.remove_size, "progress": True}
    if arguments.evaluate:
        from ..io.tables import write_table

        plot, report = ff.plot, ff.evaluation.evaluate(files, arguments.seed, **settings)
        write_table(table, report.rows())
        plot.save(plot.evaluation(report), picture)
        print(f"Wrote {table} and {picture}: the chi-square check supports {report.supported} components")
    details = {"units": arguments.units, "landmarks": arguments.landmark_vertices}
    return ff.ShapeModel.train(files, None, arguments.components, **settings, **details)


def _is_statismo(path: Path) -> bool:
    return path.suffix.lower() in (".h5", ".hdf5")


def _refuse_unused(arguments: argparse.Namespace, kind: str, *names: str) -> None:
    if kind != "shapes" and _is_statismo(arguments.out):
        raise ValueError(f"{arguments.out}: a Statismo file holds only a shape model; end the name in .ffm")
    for name in names:
        if getattr(arguments, name):
            raise ValueError(f"--{name.replace('_', '-')} does not apply to training on {kind}")
