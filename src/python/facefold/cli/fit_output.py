"""The files of ``facefold fit``: meshes, coefficients, a record and a picture, and a table of many fits."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import facefold as ff
from facefold.geometry.alignment import at_true_size, true_size
from facefold.io.atomic import write_json
from facefold.io.tables import read_table, write_table

from . import options
from .fit_inputs import Input
from .fit_picture import draw_fit

TABLE = "fits.csv"
_METRES = {"um": 1e-6, "mm": 1e-3, "cm": 1e-2}
_HEAD = ["head.obj", "head.glb", "head.mtl", "head_texture.png"]


def files_of(
    model: ff.ShapeModel, folder: Path, name: str | None = None, head: bool = True
) -> dict[str, Path]:
    """Where each of a fit's files goes. Among many fits, ``neutral.obj`` goes to ``neutral/NAME.obj``."""
    suffix = ".obj" if model.mean.shape[1] == 3 else ".csv"
    files = [f"fit{suffix}", f"neutral{suffix}", "coefficients.csv", "fit.json", "fit.png"]
    files += _HEAD if head else []
    if name is None:
        return {file: folder / file for file in files}
    kinds = {file: re.split("[._]", file)[0] for file in files}
    return {file: folder / kinds[file] / file.replace(kinds[file], name, 1) for file in files}


def earlier_record(folder: Path) -> dict[str, Any]:
    """What the last single fit in this folder recorded, if there was one."""
    return options.read_record(folder / "fit.json", "distinctiveness")


def earlier_head(folder: Path) -> list[Path]:
    """The files of a textured head that the last fit in this folder recorded writing."""
    return [folder / file for file in _HEAD] if earlier_record(folder).get("textured_head") else []


def earlier_fits(folder: Path, model: ff.ShapeModel, inputs: dict[str, Path]) -> list[Path]:
    """The files of earlier fits of these named inputs. Any other file in the way is refused."""
    earlier: dict[str, str] = {}
    if (folder / TABLE).exists():
        table = read_table(folder / TABLE, ("name", "file"))
        earlier = dict(zip(table.text("name"), table.text("file"), strict=True))
    stale = []
    for name in {*inputs, *earlier}:
        found = [path for path in files_of(model, folder, name).values() if path.exists()]
        is_known = name in earlier and name in inputs
        if found and not (is_known and Path(earlier[name]).resolve() == inputs[name].resolve()):
            raise ValueError(f"{found[0]} was not made from these inputs; choose another --out")
        stale += found
    return stale


def write_fit(
    files: dict[str, Path], inputs: list[Input], result: ff.FitResult, model: ff.ShapeModel, model_name: str
) -> list[Path]:
    """Write those of a fit's files that are listed, and return them."""
    photographs, head = [each.photograph for each in inputs], None
    if result.converged and any(photographs):
        from facefold.synthesis.reconstruction.head import textured_head

        head = textured_head(model, result, photographs)
    files = {name: path for name, path in files.items() if head or not name.startswith("head")}
    for path in files.values():
        path.parent.mkdir(parents=True, exist_ok=True)
    # The record goes first, so that a run that is stopped still owns its files.
    origin: dict[str, Any] = options.origin(model_name, model)
    origin["model_path"] = None if model_name in ("synthetic", "ict") else str(Path(model_name).resolve())
    origin["textured_head"] = head is not None
    write_json(files["fit.json"], origin | _summary(model, inputs, result))
    if head:
        ff.write_mesh(files["head.obj"], head)
        in_metres = head.vertices * _METRES.get(model.units or "", 1)  # as glTF requires
        ff.write_mesh(files["head.glb"], replace(head, vertices=in_metres))
    if "coefficients.csv" in files:
        fitted, neutral, coefficients, *_ = files.values()
        shape = result.vertices
        if inputs[0].in_picture:  # whose frame is upside down, and in pixels
            shape = model.decode(result.coefficients, result.expression)
        identity = at_true_size(model.decode(result.coefficients), model.mean, _size(inputs, result) or 1)
        for path, vertices in (fitted, shape), (neutral, identity):
            if vertices.shape[1] == 3:
                ff.write_mesh(path, vertices, model.triangles)
            else:
                ff.write_landmarks(path, vertices)
        write_table(coefficients, [{"coefficient": value} for value in result.coefficients.tolist()])
    ff.write_image(files["fit.png"], draw_fit(model, inputs, result))
    return list(files.values())


def table_row(given: Input, result: ff.FitResult, model: ff.ShapeModel) -> dict[str, Any]:
    """What the table says of one input's fit. A failed one has no measures."""
    row: dict[str, Any] = {"kind": given.kind, "converged": result.converged, "reason": result.reason}
    if not result.converged:
        return row
    row |= {name: getattr(result, name) for name in ("residual", "unit", "distinctiveness", "capped")}
    if result.angles is not None:
        row |= dict(zip(("yaw", "pitch", "roll"), result.angles.tolist(), strict=True))
    if given.in_picture:
        row["focal_length"] = given.camera and given.camera.focal_length
    row["size"] = _size([given], result)
    row |= {f"coefficient_{number}": value for number, value in enumerate(result.coefficients.tolist(), 1)}
    for index, value in enumerate([] if result.expression is None else result.expression.tolist()):
        row[f"expression_{model.expression_names[index] if model.expression_names else index + 1}"] = value
    return row


def _size(inputs: list[Input], result: ff.FitResult) -> float | None:
    """The person's size over that of the shape that the coefficients give, if any input tells it."""
    sizes = [
        true_size(part.pose.scale)
        for each, part in zip(inputs, result.parts, strict=True)
        if not each.in_picture and each.kind != "normals" and len(part.pose.translation) == 3
    ]
    return float(np.mean(sizes)) if sizes else None


def _summary(model: ff.ShapeModel, inputs: list[Input], result: ff.FitResult) -> dict[str, Any]:
    def plain(values: Any) -> Any:
        """JSON has no NaN."""
        return None if values is None else np.where(np.isfinite(values), values, np.array(None)).tolist()

    parts = []
    for given, part in zip(inputs, result.parts, strict=True):
        pose = {name: plain(value) for name, value in vars(part.pose).items()}
        entry = {"file": str(given.files[0]), "kind": given.kind, "unit": part.unit, "pose": pose}
        measures = "angles", "residual", "expression", "distances"
        camera = {"camera": given.camera and vars(given.camera)}
        parts.append(entry | camera | {name: plain(getattr(part, name)) for name in measures})
    facts = {name: getattr(result, name) for name in ("converged", "reason", "capped", "distinctiveness")}
    facts |= {"size": _size(inputs, result), "expression_names": model.expression_names}
    return facts | {"inputs": parts}
