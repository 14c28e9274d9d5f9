"""Write one web page that shows both papers at work: morphs, averages and a fit
on the identity sphere, then pose manifolds and a picture turned to every pose."""

import argparse
import html
import time
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from scipy.optimize import minimize

import facefold as ff
from facefold._core.checks import Floats, Image
from facefold.io.sheets import contact_sheet
from facefold.rendering import frame
from facefold.rendering.error_scale import ErrorScale

from . import options

_FILES = "index.html", "morph.png", "average.png", "fit.png", "fit.obj", "turn.png", "profiles.png"
_PICTURE, _INSET = (340, 320), (100, 70)
_EXAGGERATION = 1.5
_FITTED_SHARE = 0.625
_NOISE_DEGREES = 20
_TRAINING_PEOPLE = 12
_YAWS = range(-90, 91, 15)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: facefold demo --seed 2 --out demo"
    options.add_model(parser)
    options.add_out(parser, "facefold-demo")
    options.add_seed(parser)


def run(arguments: argparse.Namespace) -> None:
    model, out = options.open_surface(arguments.model, "the demo"), arguments.out
    options.protect_inputs([out / name for name in _FILES], [arguments.model])
    rng = np.random.default_rng(arguments.seed)
    print(f"Model: {options.summary(model)}")
    out.mkdir(parents=True, exist_ok=True)

    _morph_and_average(model, rng, out)
    worst, curves = _fit(model, rng, out), _turn(model, rng, out)
    is_synthetic = arguments.model == "synthetic"
    page = Template(files(__package__).joinpath("demo.html").read_text("utf-8")).substitute(
        model="the built-in synthetic head" if is_synthetic else html.escape(options.summary(model)),
        exaggeration=_EXAGGERATION,
        noise=_NOISE_DEGREES,
        worst=f"{worst:g}",
        people=_TRAINING_PEOPLE,
        curves=_as_svg(curves),
    )
    (out / "index.html").write_text(page, "utf-8")
    print(f"\nOpen {(out / 'index.html').resolve().as_uri()}")


def _morph_and_average(model: ff.ShapeModel, rng: np.random.Generator, out: Path) -> None:
    print("Morphing and averaging faces")
    faces, steps = model.sample(5, rng, distinctiveness=_EXAGGERATION), np.linspace(0, 1, 5)
    offsets = np.linalg.norm(model.decode(faces) - model.mean, axis=-1)
    scale = ErrorScale.suited_to(offsets, offsets.mean())
    # The most striking faces make the plainest morph. Either way round the sphere will do.
    start, other = faces[offsets.mean(axis=1).argsort()[-2:]]

    def with_map(face: Floats) -> Image:
        shape = model.decode(face)
        colors = scale.colors(np.linalg.norm(shape - model.mean, axis=1))
        picture = _draw(model, shape, model.colors)
        picture[-_INSET[0] :, : _INSET[1]] = _draw(model, shape, colors, _INSET)
        return picture

    def sheet(rows: dict[str, Floats]) -> Image:
        lengths = map(ff.identity.distinctiveness, rows.values())
        labels = [[f"distinctiveness {length:.1f}" for length in row] for row in lengths]
        pictures = [list(map(with_map, row)) for row in rows.values()]
        return contact_sheet(pictures, labels, row_titles=list(rows))

    straight = ff.identity.caricature(start, 1 - 2 * steps)
    round_sphere = ff.identity.morph(start, -start, steps, via=-other)
    ff.write_image(out / "morph.png", sheet({"In a straight line": straight, "On the sphere": round_sphere}))
    averages = np.array([faces.mean(axis=0), ff.identity.average(faces)])
    rows = {"Five faces": faces, "Their linear average, and their Karcher mean": averages}
    ff.write_image(out / "average.png", sheet(rows))


def _fit(whole: ff.ShapeModel, rng: np.random.Generator, out: Path) -> float:
    """Returns the top of the error maps' scale."""
    print("Fitting to an unseen face's noisy normals")
    model = whole.truncate(max(round(_FITTED_SHARE * whole.n_components), 1))
    unseen = whole.decode(whole.sample(1, rng, distinctiveness=1)[0])
    normals = model.topology.vertex_normals(unseen)
    # The mean angle of noise in two directions is sqrt(pi / 2) of its standard deviation.
    noisy = normals + rng.normal(0, np.radians(_NOISE_DEGREES) / np.sqrt(np.pi / 2), normals.shape)
    has_normal = np.asarray(normals.any(axis=1))
    target = ff.targets.Normals(noisy * has_normal[:, None])

    def by_bfgs() -> Floats:
        start = np.zeros(model.n_components)
        return np.asarray(minimize(ff.Objective(model, target), start, jac=True, method="BFGS").x)

    def by_fit(method: str) -> Floats:
        result = ff.fit(model, target, method=method, solve_pose=False, expression="neutral")
        if not result.converged:
            raise ValueError(f"the fit by method {method!r} failed: {result.reason}")
        return result.coefficients

    solvers: dict[str, Callable[[], Floats]] = {
        "mean face": partial(np.zeros, model.n_components),
        "BFGS": by_bfgs,
        "published": partial(by_fit, "coarse-to-fine"),
        "ours": partial(by_fit, "auto"),
    }
    shapes, errors = [], []
    labels: list[str] = []
    for name, solve in solvers.items():
        start = time.perf_counter()
        coefficients, milliseconds = solve(), 1000 * (time.perf_counter() - start)
        shapes.append(model.decode(coefficients))
        cosines = np.sum(model.topology.vertex_normals(shapes[-1]) * normals, axis=1)
        errors.append(np.where(has_normal, np.degrees(np.arccos(cosines.clip(-1, 1))), np.nan))
        labels.append(
            f"{np.nanmean(errors[-1]):.2f} degrees" + (f" in {milliseconds:.0f} ms" if labels else "")
        )
        print(f"  {name:14}{labels[-1]}")

    scale = ErrorScale.suited_to(errors[0], float(np.nanmean(errors[-1])))
    maps = [_draw(model, shape, scale.colors(error)) for shape, error in zip(shapes, errors, strict=True)]
    rows = [
        [_draw(model, shape) for shape in (unseen, *shapes)],
        [_draw(model, unseen, noisy.clip(-1, 1) / 2 + 0.5), *maps],
    ]
    ff.write_image(
        out / "fit.png", contact_sheet(rows, [["true face", *solvers], ["noisy normals", *labels]])
    )
    ff.write_mesh(out / "fit.obj", shapes[-1], model.triangles)
    return scale.top


def _turn(model: ff.ShapeModel, rng: np.random.Generator, out: Path) -> Floats:
    """Returns the training people's curves, in the first shape component."""
    print(f"Turning one picture, after training on {_TRAINING_PEOPLE} other people")
    poses = ff.PoseModel.train(ff.datasets.render_pose_set(model, _TRAINING_PEOPLE, rng, _YAWS, size=192))
    truth = {each.yaw: each for each in ff.datasets.render_pose_set(model, 1, rng, _YAWS, size=320)}
    synthesize = partial(poses.synthesize, truth[0].image, truth[0].landmarks, 0)
    for name, yaws in ("turn", range(-30, 31, 15)), ("profiles", _YAWS[::2]):
        ours = synthesize(yaws, region="head" if name == "turn" else "face")
        rows = {
            "The true views. Only the middle one is given": [truth[yaw].image for yaw in yaws],
            "Ours": [view.image for view in ours],
            "The paper's method": [view.image for view in synthesize(yaws, "affine")],
        }
        labels = [[f"{yaw} degrees" for yaw in yaws]] * len(rows)
        ff.write_image(out / f"{name}.png", contact_sheet(list(rows.values()), labels, row_titles=list(rows)))
    return poses.curves()[..., 0]


def _draw(model: ff.ShapeModel, shape: Floats, colors: Any = None, size: tuple[int, int] = _PICTURE) -> Image:
    assert model.triangles is not None
    pose = frame(model.mean, size, -35, margin=0.05)
    return ff.render(shape, model.triangles, size, pose=pose, colors=colors, background=0.25).image


def _as_svg(curves: Floats) -> str:
    """Curves (people, views), to fill the page's axes."""
    across = np.linspace(0, 600, curves.shape[1])
    return "\n".join(
        f'<polyline stroke="hsl({360 * person // len(curves)} 65% 42%)" '
        f'points="{" ".join(map("{:.0f},{:.0f}".format, across, down))}"/>'
        for person, down in enumerate(400 * (curves.max() - curves) / np.ptp(curves))
    )
