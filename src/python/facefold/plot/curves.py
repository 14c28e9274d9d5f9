"""Graphs."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .. import identity
from .._checks import as_count
from .figure import axes_or_new, new_figure

if TYPE_CHECKING:
    from ..evaluation import Evaluation
    from ..fitting import FitResult
    from ..pose import PoseModel


def convergence(results: "FitResult | Mapping[str, FitResult]", ax: Axes | None = None) -> Figure:
    """The cost at each step of a fit, or of several named fits."""
    figure, ax = axes_or_new(ax)
    for name, result in _named(results).items():
        ax.loglog(np.arange(1, len(result.history) + 1), result.history, ".-", markersize=3, label=name)
    ax.set(xlabel="Step", ylabel="Cost")
    if isinstance(results, Mapping):
        ax.legend()
    return figure


def distinctiveness(paths: Sequence[Any] | Mapping[str, Sequence[Any]], ax: Axes | None = None) -> Figure:
    """Distinctiveness along a morph, or several named ones: coefficients (steps, n), or stimuli's faces."""
    figure, ax = axes_or_new(ax)
    for name, path in _named(paths).items():
        values = identity.distinctiveness([getattr(face, "coefficients", face) for face in path])
        ax.plot(np.linspace(0, 1, len(values)), values, ".-", label=name)
    ax.set(xlabel="Fraction of the way", ylabel="Distinctiveness", ylim=(0, 1.1 * ax.dataLim.ymax))
    if isinstance(paths, Mapping):
        ax.legend()
    return figure


def evaluation(report: "Evaluation") -> Figure:
    """Compactness, generalisation, specificity and the chi-square check, against the number of components."""
    figure = new_figure(11, 6)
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


def manifolds(poses: "PoseModel", part: str = "shape", people: int = 25) -> Figure:
    """The first people's curves over yaw in the reference space, with a dot at the most frontal view."""
    curves = poses.curves(part)[: as_count("people", people)]
    pairs = list(combinations(range(min(curves.shape[2], 3)), 2))
    if not pairs:
        raise ValueError(f"a picture of the manifolds needs 2 {part} components, and this model has fewer")
    figure = new_figure(3.8 * len(pairs), 3.8)
    front = int(np.abs(poses.yaws).argmin())
    for ax, (across, up) in zip(figure.subplots(1, len(pairs), squeeze=False)[0], pairs, strict=True):
        ax.plot(curves[..., across].T, curves[..., up].T, "o-", linewidth=1, markersize=4, markevery=[front])
        ax.set(xlabel=f"Component {across + 1}", ylabel=f"Component {up + 1}")
    figure.suptitle(f"Each person's {part} from {poses.yaws[0]:g} to {poses.yaws[-1]:g} degrees")
    return figure


def _named(items: Any) -> Mapping[str, Any]:
    return items if isinstance(items, Mapping) else {"": items}
