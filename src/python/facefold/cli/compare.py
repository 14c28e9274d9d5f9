"""Map how registered shapes differ. What is compared depends on what it is given:

  two folders, or one with --groups   the second group's mean less the first's, with a permutation test
  one mesh with --model               its distance from the model's mean, in standard deviations
  one mesh with --asymmetry           its distance from its own mirror image

It writes map.png, map.ply (the coloured mesh) and map.csv (a row for each vertex).
Vertices that `register` found no counterpart for are grey, and are not tested.
"""

import argparse
from pathlib import Path

import numpy as np

import facefold as ff
from facefold._core.checks import Mask
from facefold.comparison import GroupDifference, ShapeMap
from facefold.io.folders import find_shapes, name_words
from facefold.io.reading import folded, naming
from facefold.io.sheets import contact_sheet
from facefold.io.tables import read_table, write_table
from facefold.rendering.error_scale import ramp_colors

from . import options
from .shape_views import Scene, framed, upright

_SIDE, _BAR, _YAWS = 384, 8, (-50, 0, 50)
# From inwards to outwards.
_RAMP = np.array([[20, 70, 170], [110, 175, 235], [250, 250, 250], [250, 150, 100], [185, 15, 35]])
_NO_VALUE = (150, 150, 150)
_SIGNIFICANT, _MOST_DEVIATIONS = 0.05, 3
# A vertex is compared if this share of each group's scans showed it.
_ENOUGH_MATCHED = 0.9


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: facefold compare registered --groups groups.csv"
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="one mesh, or one or two folders"
    )
    kind = parser.add_mutually_exclusive_group().add_argument
    kind("--groups", type=Path, metavar="CSV", help="with the columns name and group, and two groups")
    kind("--model", help="a shape model of the reference group")
    kind("--asymmetry", action="store_true", help="compare a mesh's two sides")
    parser.add_argument("--remove-size", action="store_true", help="scale all to one size first")
    options.add_out(parser, "comparison")
    options.add_seed(parser)
    options.add_no_check(parser)


def run(arguments: argparse.Namespace) -> None:
    outputs = picture, colored, table = [arguments.out / f"map.{end}" for end in ("png", "ply", "csv")]
    options.protect_inputs([arguments.out, *outputs], [*arguments.inputs, arguments.groups, arguments.model])
    options.protect_others(outputs, options.has_header(table, b"value,dx,dy,dz"))
    found, title = _one_shape(arguments) if arguments.model or arguments.asymmetry else _two_groups(arguments)
    top = _MOST_DEVIATIONS if arguments.model else float(f"{np.nanmax(np.abs(found.values)):.2g}") or 1.0
    columns = {"value": found.values, **dict(zip(("dx", "dy", "dz"), found.displacements.T, strict=True))}
    maps = {"Red stands out, and blue lies deeper": found.values}
    if isinstance(found, GroupDifference):
        columns["p"] = found.p_values
        shown = np.where(found.p_values <= _SIGNIFICANT, found.values, np.nan)
        maps[f"Only where p is {_SIGNIFICANT} or less, corrected for the number of vertices"] = shown
    colors = [ramp_colors(each, -top, top, _RAMP, _NO_VALUE) for each in maps.values()]
    turn = upright(found.vertices, found.triangles)
    views = [Scene.blank(framed(found.vertices, turn, _SIDE, yaw), _SIDE) for yaw in _YAWS]
    rows = [[view.draw(found.vertices, found.triangles, each) for view in views] for each in colors]
    for _, middle, _ in rows:
        middle[-_BAR:] = ramp_colors(np.linspace(-1, 1, _SIDE), -1, 1, _RAMP, _NO_VALUE)
    unit = "standard deviations" if arguments.model else "in the meshes' units"
    labels = [["", f"from {-top:g} to {top:g}\n{unit}", ""]] * len(rows)

    arguments.out.mkdir(parents=True, exist_ok=True)
    ff.write_image(picture, contact_sheet(rows, labels, title, list(maps)))
    ff.write_mesh(colored, found.vertices, found.triangles, colors[0])
    values = np.column_stack(list(columns.values())).tolist()
    write_table(table, [dict(zip(columns, row, strict=True)) for row in values])
    print(f"{title}\nValues run from {np.nanmin(found.values):.3g} to {np.nanmax(found.values):.3g}")
    print(f"Wrote map.png, map.ply and map.csv in {arguments.out}")


def _one_shape(arguments: argparse.Namespace) -> tuple[ShapeMap, str]:
    path, *others = arguments.inputs
    if others or path.is_dir():
        raise ValueError("--model and --asymmetry take one mesh")
    mesh = ff.read_mesh(path, texture=False)
    model = options.open_model(arguments.model, ff.ShapeModel) if arguments.model else None
    matched = _matched([path])
    with naming(path):
        if mesh.triangles is None or (model and len(mesh.vertices) != model.n_vertices):
            raise ValueError("it is not a registered mesh; see facefold register")
        if model is None:
            found = ff.comparison.asymmetry(mesh.vertices, mesh.triangles, where=matched)
            title = "its mirror image"
        else:
            found = ff.comparison.deviation(
                model, mesh.vertices, where=matched, remove_size=arguments.remove_size
            )
            title = f"the mean of {Path(arguments.model).name}, in standard deviations"
    return found, f"{path.name} less {title}"


def _two_groups(arguments: argparse.Namespace) -> tuple[ShapeMap, str]:
    if len(arguments.inputs) != (1 if arguments.groups else 2):
        raise ValueError(
            "give two folders, one folder with --groups, or one mesh with --model or --asymmetry"
        )
    if arguments.groups:
        groups = _listed_groups(arguments.inputs[0], arguments.groups)
    else:
        groups = {str(folder): find_shapes(folder) for folder in arguments.inputs}
    if len(groups) != 2:
        raise ValueError(f"two groups are needed, not {len(groups)}: {', '.join(groups)}")
    first, second = groups.values()
    settings = {"rng": arguments.seed, "remove_size": arguments.remove_size, "check": arguments.check}
    where = _matched(first, second)
    found = ff.comparison.group_difference(first, second, where=where, **settings)
    names = [f"{name} ({len(files)})" for name, files in groups.items()]
    return found, f"{names[1]} less {names[0]}: p = {found.p_value:.2g}"


def _matched(*groups: list[Path]) -> Mask | None:
    """The vertices that nearly all of each group's scans showed, if ``register`` has recorded that."""
    files = {mesh: mesh.parent / "matched" / f"{mesh.stem}.npy" for group in groups for mesh in group}
    masks = {mesh: np.load(file) for mesh, file in files.items() if file.exists()}
    if missing := [file for mesh, file in files.items() if mesh not in masks]:
        more = f" and {len(missing) - 1} more are" if missing[1:] else " is"
        print(f"{missing[0]}{more} not there, so what such a mesh's scan lacked is compared too")
    if len(counts := {len(mask): mesh for mesh, mask in masks.items()}) > 1:
        listed = " and ".join(f"{mesh} has {count:,} vertices" for count, mesh in counts.items())
        raise ValueError(f"{listed}; register all with one template")
    known = [[masks[mesh] for mesh in group if mesh in masks] for group in groups]
    shares = [np.mean(each, axis=0) for each in known if each]
    return np.min(shares, axis=0) >= _ENOUGH_MATCHED if shares else None


def _listed_groups(folder: Path, path: Path) -> dict[str, list[Path]]:
    """Each group's meshes, in the table's order. A name may keep its scan's suffix, or lose its zeros."""
    table, files = read_table(path, ["name", "group"]), find_shapes(folder)
    by_name, by_words = {folded(file.stem): file for file in files}, dict[tuple[str, ...], list[Path]]()
    for each in files:
        by_words.setdefault(name_words(each.name), []).append(each)
    group_of: dict[Path, str] = {}
    spellings: dict[str, str] = {}
    for name, group in zip(table.text("name"), table.text("group"), strict=True):
        alike = by_words.get(name_words(name), [])
        file = by_name.get(folded(name)) or by_name.get(folded(Path(name).stem))
        file = file or (alike[0] if len(alike) == 1 else None)
        if file in group_of:
            raise ValueError(f"{path}: it lists {name} twice")
        if file and group:
            group_of[file] = spellings.setdefault(folded(group), group)
        else:
            print(f"Left out {name}, which has no {'group' if file else f'mesh in {folder}'}")
    if unlisted := [file.name for file in files if file not in group_of]:
        print(f"In neither group: {', '.join(unlisted)}")
    return {group: [file for file in group_of if group_of[file] == group] for group in spellings.values()}
