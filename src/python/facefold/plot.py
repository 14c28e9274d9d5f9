"""Figures of models and results. They need the ``plot`` extra.

Each function returns a matplotlib figure that shows itself in a notebook and leaves pyplot's state alone.
Those with an ``ax`` argument can draw on axes of yours instead.
"""

import io
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

import facefold as ff
from facefold._core.checks import Floats, PathLike, as_count, as_floats, as_image, as_number, import_extra
from facefold.fitting import FitResult
from facefold.io.atomic import replacing
from facefold.io.pixels import to_working
from facefold.rendering import frame, render
from facefold.rendering.error_scale import ErrorScale
from facefold.shape.model import ShapeModel

import_extra("matplotlib", "plot", "facefold.plot")

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

_RING: dict[str, Any] = {"marker": "o", "markersize": 6, "markerfacecolor": "white"}
_PICTURE = (400, 400)


def save(figure: Figure, path: PathLike) -> None:
    """Write a figure in the format that the suffix names, atomically."""
    with replacing(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:] or "png")


def convergence(results: FitResult | Mapping[str, FitResult], ax: Axes | None = None) -> Figure:
    """The cost of a fit, or of several named fits, against the number of gradients found.

    A ring marks each new stage. The cost measures something else from there on, so the line to it is dotted.
    """
    figure, ax = _axes_or_new(ax)
    fits = _named(results)
    for name, result in fits.items():
        if not isinstance(result, FitResult):
            raise ValueError(
                f"results must be a FitResult or a dictionary of them, not {type(result).__name__}"
            )
        if result.error is not None:
            raise ValueError(f"the fit {name or 'given'} has no history: {result.reason}")
        _draw_history(ax, result, name)
    # A function of the user's may be zero or negative.
    is_positive = all((result.history > 0).all() for result in fits.values())
    ax.set(xlabel="Gradient evaluations", ylabel="Cost", yscale="log" if is_positive else "linear")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if len(fits) > 1:
        # One solver may need a hundred times as many as another.
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    keys = ax.get_legend_handles_labels()[0]
    if any(result.history_stages.any() for result in fits.values()):
        keys.append(Line2D([], [], color="0.3", linestyle=":", label="new stage", **_RING))
    if keys:
        ax.legend(handles=keys)
    return figure


def distinctiveness(paths: Sequence[Any] | Mapping[str, Sequence[Any]], ax: Axes | None = None) -> Figure:
    """Distinctiveness along a morph, or several named ones: coefficients (steps, n), or stimuli's faces."""
    figure, ax = _axes_or_new(ax)
    for name, path in _named(paths).items():
        values = [
            face.distinctiveness if hasattr(face, "space") else ff.identity.distinctiveness(face)
            for face in path
        ]
        ax.plot(np.linspace(0, 1, len(values)), values, ".-", label=name)
    ax.set(xlabel="Fraction of the way", ylabel="Distinctiveness", ylim=(0, 1.1 * ax.dataLim.ymax))
    if isinstance(paths, Mapping):
        ax.legend()
    return figure


def evaluation(report: "ff.evaluation.Evaluation") -> Figure:
    """Compactness, generalisation, specificity and the chi-square check, against the number of components."""
    figure = _new_figure(11, 6)
    axes = figure.subplot_mosaic("aabbcc;dddeee")
    panels = [
        ("Compactness", "Share of the variance", report.compactness, None),
        ("Generalisation", "Error of a left-out shape", report.generalisation, None),
        ("Specificity", "From a random shape to a real one", report.specificity, None),
        ("Held-out squared length: mean", "", report.length_mean, 1),
        ("Held-out squared length: variance", "", report.length_variance, 2),
    ]
    for ax, (title, label, values, slope) in zip(axes.values(), panels, strict=True):
        counts = np.arange(1, len(values) + 1)
        ax.plot(counts, values, ".-", markersize=3, label="observed")
        ax.set(title=title, xlabel="Components", ylabel=label)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        if slope:
            ax.plot(counts, slope * counts, "--", label="chi-square")
            ax.axvline(report.supported, color="0.6", linewidth=1, label=f"{report.supported} supported")
            ax.set_yscale("log" if values.max() > 10 * slope * len(values) else "linear")
            ax.legend()
    return figure


def manifolds(poses: "ff.PoseModel", part: str = "shape", people: int = 25) -> Figure:
    """The first people's curves over yaw in the reference space, with a dot at the most frontal view."""
    curves = poses.curves(part)[: as_count("people", people)]
    pairs = list(combinations(range(min(curves.shape[2], 3)), 2))
    if not pairs:
        raise ValueError(f"a picture of the manifolds needs 2 {part} components, and this model has fewer")
    figure = _new_figure(3.8 * len(pairs), 3.8)
    front = int(np.abs(poses.yaws).argmin())
    for ax, (across, up) in zip(figure.subplots(1, len(pairs), squeeze=False)[0], pairs, strict=True):
        ax.plot(curves[..., across].T, curves[..., up].T, "o-", linewidth=1, markersize=4, markevery=[front])
        ax.set(xlabel=f"Component {across + 1}", ylabel=f"Component {up + 1}")
    figure.suptitle(f"Each person's {part} from {poses.yaws[0]:g} to {poses.yaws[-1]:g} degrees")
    return figure


def modes(
    model: "ShapeModel | ff.AppearanceModel", count: int = 4, deviations: float = 3, yaw: float = 25
) -> Figure:
    """A column for each of a model's first modes, moved that many standard deviations each way.

    An appearance model shows ``count`` modes of shape and then as many of texture.
    """
    if not isinstance(model, ShapeModel | ff.AppearanceModel):
        raise ValueError(f"model must be a ShapeModel or an AppearanceModel, not {type(model).__name__}")
    count, reach = as_count("count", count, 1, 20), as_number("deviations", deviations, 0)
    parts = {"Mode": range(model.n_components)}
    if isinstance(model, ff.AppearanceModel):
        parts = {"Shape": range(model.n_shape), "Texture": range(model.n_shape, model.n_components)}
    columns = {f"{name} {i + 1}": mode for name, part in parts.items() for i, mode in enumerate(part[:count])}

    figure = _new_figure(2.2 * len(columns), 4.8)
    grid = figure.subplots(2, len(columns), squeeze=False, sharex=True, sharey=True)
    for axes, (title, mode) in zip(grid.T, columns.items(), strict=True):
        for ax, step in zip(axes, (reach, -reach), strict=True):
            coefficients = step * np.eye(1, model.n_components, mode)[0]
            if isinstance(model, ShapeModel):
                _show_shape(ax, model, model.decode(coefficients), yaw)
            else:
                _show_image(ax, model.decode(coefficients).image)
            ax.set_title(f"{title}, {step:+g} sd", fontsize=10)
    return figure


def error_map(
    result: FitResult, limit: float | None = None, yaw: float = 0, ax: Axes | None = None
) -> Figure:
    """The fitted shape, coloured by each vertex's error up to ``limit``, and grey where there is none."""
    model, errors = result.model, result.distances
    if model is None or errors is None or errors.shape != (model.n_vertices,):
        raise ValueError(
            "an error map needs a result with its model, and a target with an error at each vertex"
        )
    if limit is None:
        scale = ErrorScale.suited_to(errors, result.residual)
    else:
        scale = ErrorScale(as_number("limit", limit, low=1e-15))
    figure, ax = _axes_or_new(ax, 4.8, 4)
    shape = model.decode(result.coefficients, result.expression)
    _show_shape(ax, model, shape, yaw, scale.colors(errors) / 255)
    bar = ScalarMappable(Normalize(0, scale.top), ListedColormap(scale.bar(256) / 255))
    figure.colorbar(bar, ax=ax, label=f"Error ({result.unit})", extend="max")
    return figure


def landmarks(image: ArrayLike, points: ArrayLike, numbers: bool = False, ax: Axes | None = None) -> Figure:
    """Landmarks (k, 2) over a photograph, with their 0-based ``numbers`` if wanted."""
    marks = as_floats("points", points, ("points", 2), allow_nan=True)
    figure, ax = _axes_or_new(ax, 6, 6)
    _show_image(ax, image)
    ax.scatter(marks[:, 0], marks[:, 1], s=7, c="lime", edgecolors="black", linewidths=0.3)
    for number, (x, y) in enumerate(marks.tolist() if numbers else ()):
        ax.annotate(
            str(number), (x, y), xytext=(2, 2), textcoords="offset points", fontsize=5, color="yellow"
        )
    return figure


def _show_image(ax: Axes, image: ArrayLike) -> None:
    ax.imshow(to_working(as_image("image", image), 3).clip(0, 1))
    ax.set_axis_off()


def _show_shape(
    ax: Axes, model: ShapeModel, vertices: Floats, yaw: float, colors: Floats | None = None
) -> None:
    """A surface is rendered. Anything else is drawn as points over its mean, on its two widest axes."""
    if model.triangles is not None and vertices.shape[1] == 3:
        pose = frame(model.mean, _PICTURE, yaw)
        picture = render(vertices, model.triangles, _PICTURE, pose=pose, colors=colors, background=1.0)
        _show_image(ax, picture.image)
        return
    across, up = np.sort(np.argsort(np.ptp(model.mean, axis=0))[-2:])
    ax.scatter(model.mean[:, across], model.mean[:, up], s=2, c="0.8")
    ax.scatter(vertices[:, across], vertices[:, up], s=2, c=colors)
    ax.set_aspect("equal")
    ax.set_axis_off()


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def _new_figure(width: float, height: float) -> Figure:
    """An empty figure of this many inches."""
    return _NotebookFigure((width, height), dpi=110, layout="constrained")


def _axes_or_new(ax: Axes | None, width: float = 5.5, height: float = 3.6) -> tuple[Figure, Axes]:
    """The caller's axes and their figure, or new ones."""
    ax = ax or _new_figure(width, height).subplots()
    return cast(Figure, ax.figure), ax


def _draw_history(ax: Axes, result: FitResult, name: str) -> None:
    points = np.column_stack([result.history_gradients, result.history])
    firsts = np.flatnonzero(np.diff(result.history_stages)) + 1
    # A NaN breaks a line.
    (line,) = ax.plot(*np.insert(points, firsts, np.nan, axis=0).T, ".-", markersize=4, label=name)
    for first in firsts:
        ax.plot(*points[first - 1 : first + 1].T, ":", color=line.get_color(), markevery=[1], **_RING)


def _named(items: Any) -> Mapping[str, Any]:
    if isinstance(items, Mapping) and not items:
        raise ValueError("the dictionary is empty, so there is nothing to plot")
    return items if isinstance(items, Mapping) else {"": items}
