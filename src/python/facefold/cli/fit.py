"""Fit a 3D model to each input. What an input is follows from the file, unless --as says:

a mesh or a point cloud                        a scan, in any pose and units
a mesh with the model's number of vertices     registered: its vertices (or --as normals)
a landmark file, 2D or 3D                      landmarks
a photograph                                   its landmarks: from the file beside it, or detected
a .npy image (or a picture, --as normal-map)   a normal map

One input, or several --together, gives fit.obj, neutral.obj, coefficients.csv, fit.json and fit.png.
Photographs also give a textured head, as head.obj and head.glb.
Several, or a folder, give fit/NAME.obj, neutral/NAME.obj and so on, and a row each in fits.csv.
"""

import argparse
from pathlib import Path
from typing import Any

import facefold as ff
from facefold.batch import map_with_model
from facefold.io import meshes
from facefold.io.progress import report, track
from facefold.io.tables import write_table

from . import BAD_INPUT, describe, options
from .fit_inputs import KINDS, Input, Sources, list_inputs, read_input
from .fit_output import TABLE, earlier_fits, earlier_head, earlier_record, files_of, table_row, write_fit

_SOLVER_OPTIONS = "distinctiveness", "method", "expression", "gradient"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: facefold fit scan.obj --model ict --out fitted"
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="files, or folders of them")
    parser.add_argument("--together", action="store_true", help="the inputs are one person; combine them")
    options.add_model(parser)
    options.add_components(parser)
    options.add_out(parser, "fit")
    options.add_no_check(parser)

    given = parser.add_argument_group("inputs").add_argument
    given("--as", dest="kind", choices=KINDS, help="what the inputs are, if not the default")
    given("--landmarks", nargs="+", type=Path, metavar="FILE", help="a file for each input, or 'detect'")
    given("--indices", nargs="+", type=int, metavar="I", help="which of the model's they are, from 0")
    given("--face", type=int, metavar="I", help="which, from 0: in a file of several, or from the left")
    given("--no-slide", action="store_true", help="outline points are fixed on the surface")
    given("--focal-length", type=float, metavar="PIXELS", help="for a perspective camera")
    given("--principal-point", nargs=2, type=float, metavar=("X", "Y"), help="default: the middle")
    given("--mask", type=Path, metavar="IMAGE", help="the pixels of a normal map to fit")
    given("--axes", choices=("opengl", "directx", "camera"), default="opengl", help="a normal map's")
    given("--noise", type=float, help="in the input's units, or degrees (default: estimated)")

    solver = parser.add_argument_group("solver").add_argument
    solver(
        "--distinctiveness",
        type=_distinctiveness,
        default="auto",
        help="auto, free, or a number, of which 1 is the paper's sphere (default: auto)",
    )
    solver("--method", choices=("auto", "coarse-to-fine"), default="auto", help="ours, or the paper's")
    solver(
        "--gradient", choices=("analytic", "finite-difference"), default="analytic", help="for the paper's"
    )
    solver(
        "--expression",
        choices=("auto", "shared", "neutral"),
        default="auto",
        help="one an input, one, or none",
    )
    solver("--fixed-pose", action="store_true", help="the inputs are in the model's frame")


def run(arguments: argparse.Namespace) -> int:
    if arguments.out.suffix.lower() in meshes.SUFFIXES and not arguments.out.is_dir():
        raise ValueError(f"--out names a folder for all of a fit's files, so it cannot be {arguments.out}")
    sources = list_inputs(arguments)
    model = options.open_model(arguments.model, ff.ShapeModel)
    if arguments.components is not None:
        model = model.truncate(arguments.components)
    options.say_if_synthetic(arguments.model)
    if arguments.together or (len(sources) == 1 and not arguments.inputs[0].is_dir()):
        return _fit_one_person(sources, model, arguments)
    return _fit_each(sources, model, arguments)


def _fit_one_person(sources: Sources, model: ff.ShapeModel, arguments: argparse.Namespace) -> int:
    inputs = []
    for path, marks in track(sources, "Reading", show=True):
        try:
            inputs.append(read_input(path, marks, model, arguments))
        except BAD_INPUT as error:
            options.complain(path, describe(error, arguments))
    if not inputs:
        return 1
    stale = earlier_head(arguments.out)
    files = files_of(model, arguments.out, head=any(each.photograph for each in inputs))
    read = [file for group in (*sources, *(each.files for each in inputs)) for file in group]
    options.protect_inputs([*files.values(), *stale], [arguments.model, *read])
    options.protect_others(files.values(), earlier_record(arguments.out))
    options.protect_others((path for name, path in files.items() if name.startswith("head")), stale)
    result = _fit(inputs, model, arguments)
    written = write_fit(files, inputs, result, model, arguments.model)
    for path in set(stale) - set(written):
        path.unlink(missing_ok=True)

    for each, part in zip(inputs, result.parts, strict=True):
        print(f"{each.files[0]} ({each.kind}): residual {part.residual:.3g} {part.unit}")
    remarks = ", at the longest plausible length" if result.capped else ""
    remarks += ", direction undetermined" if result.undetermined else ""
    print(f"Distinctiveness {result.distinctiveness:.2f}{remarks}, after {result.iterations} steps")
    print(f"Wrote {', '.join(path.name for path in written)} in {arguments.out}")
    if not result.converged:
        report(f"facefold: the fit failed: {result.reason}")
    return int(not result.converged or len(inputs) < len(sources))


def _fit_each(sources: Sources, model: ff.ShapeModel, arguments: argparse.Namespace) -> int:
    paths = [path for path, _ in sources]
    names = options.distinct_names(paths)
    outputs = [files_of(model, arguments.out, name) for name in names]
    planned = [arguments.out / TABLE, *(path for files in outputs for path in files.values())]
    options.protect_inputs(planned, [arguments.model, *(file for pair in sources for file in pair)])
    if stale := earlier_fits(arguments.out, model, dict(zip(names, paths, strict=True))):
        _require_one_success(sources, model, arguments)
    for path in stale:
        path.unlink()
    origin, rows = options.origin(arguments.model, model), list[dict[str, Any]]()
    for path, name in zip(paths, names, strict=True):
        rows.append({"name": name, "file": path, "converged": False, "reason": "not reached", **origin})
    # First, so that even a run that is killed leaves a table of what may be in the folder.
    arguments.out.mkdir(parents=True, exist_ok=True)
    write_table(arguments.out / TABLE, rows)

    def fit_row(model: ff.ShapeModel, number: int) -> None:
        try:
            given, files = read_input(*sources[number], model, arguments), outputs[number]
            result = _fit([given], model, arguments)
            if not result.converged:
                # The folders of meshes go on to be trained on, so a failure leaves only its account.
                files = {name: files[name] for name in ("fit.json", "fit.png")}
            write_fit(files, [given], result, model, arguments.model)
            rows[number] = rows[number] | table_row(given, result, model)
        except BAD_INPUT as error:
            rows[number]["reason"] = describe(error, arguments)
        if not rows[number]["converged"]:
            options.complain(paths[number], rows[number]["reason"])

    try:
        for error in filter(None, map_with_model(fit_row, model, range(len(rows)), progress=True)):
            raise error
    finally:
        write_table(arguments.out / TABLE, rows)
    fitted = sum(row["converged"] for row in rows)
    print(f"Fitted {fitted} of {len(rows)}, each on its own; see {arguments.out / TABLE}")
    return int(fitted < len(rows))


def _require_one_success(sources: Sources, model: ff.ShapeModel, arguments: argparse.Namespace) -> None:
    """So that a mistaken model or option, with which every input fails, costs no earlier fit."""
    for path, marks in sources:
        try:
            if (result := _fit([read_input(path, marks, model, arguments)], model, arguments)).converged:
                return
            reason = result.reason
        except BAD_INPUT as error:
            reason = describe(error, arguments)
    raise ValueError(f"every input fails, so the fits in {arguments.out} are kept; the last: {reason}")


def _fit(inputs: list[Input], model: ff.ShapeModel, arguments: argparse.Namespace) -> ff.FitResult:
    targets = [each.target for each in inputs]
    photographs = [each.photograph for each in inputs if each.photograph]
    settings = {name: getattr(arguments, name) for name in _SOLVER_OPTIONS}
    if len(photographs) == len(inputs) and arguments.method == "auto" and not arguments.fixed_pose:
        from facefold.synthesis.reconstruction.silhouette import fit_with_silhouettes

        return fit_with_silhouettes(model, targets, photographs, **settings)
    return ff.fit(model, targets, solve_pose=not arguments.fixed_pose, **settings)


def _distinctiveness(text: str) -> str | float:
    try:
        return text if text in ("auto", "free") else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be auto, free or a number, not {text!r}") from None
