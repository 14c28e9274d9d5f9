"""Dense registration: a model's fit to a scan, and then non-rigid ICP on to the scan's surface."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from facefold import _core
from facefold._core.checks import Floats, Indices, Mask, well_laid_out
from facefold.datasets.eye_parts import opaque_triangles
from facefold.geometry.alignment import fit_similarity
from facefold.geometry.normals import vertex_normals
from facefold.geometry.surface import Surface, facing_out, golden_sequence
from facefold.io.model_base import once_per_model
from facefold.shape.gaussian_process import are_generic
from facefold.shape.model import ShapeModel, as_shape_model
from facefold.shape.skin import seen_squarely, skin_of
from facefold.targets import Scan

from .fit import fit
from .result import FitResult

# How many of the scan's points seek the mesh: enough to hold each vertex along all three axes.
_SAMPLES_PER_VERTEX, _FEWEST_SAMPLES = 2, 12_000
_ROUNDING = 1e-5
# A closed mesh's mean normal is shorter than this.
_CLOSED = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Registration:
    """A model's mesh, laid on a scan.

    Attributes
    ----------
    vertices : (vertices, 3) array
        In the scan's frame and units.
    matched : (vertices,) bool array
        False where the scan has no such place. There the mesh keeps the model's shape, joined to the rest.
    distances : (vertices,) array
        Each vertex's distance from the scan.
    converged : bool
        False if the model was not found in the scan. The vertices are then the fit's, and none is matched.
    reason : str
        Why it failed, or why the fit stopped.
    fit : FitResult
        The fit that it started from.
    """

    vertices: Floats
    matched: Mask
    distances: Floats
    converged: bool
    reason: str
    fit: FitResult

    def __repr__(self) -> str:
        if not self.converged:
            return f"<Registration: NOT converged ({self.reason})>"
        distance = self.distances[self.matched].mean()
        return f"<Registration: {self.matched.mean():.0%} matched, at a mean distance of {distance:.2g}>"


def register(model: ShapeModel, scan: Scan, **options: Any) -> Registration:
    """Put each of a model's vertices on its own place in a scan, even where the model cannot make the shape.

    Parameters
    ----------
    model : ShapeModel
        With triangles. `ShapeModel.from_mesh` makes one from a single template.
    scan : facefold.targets.Scan
    **options
        As `fit` takes them.

    Examples
    --------
    >>> import facefold as ff
    >>> head = ff.datasets.synthetic_head()
    >>> face = head.decode(head.sample(1, rng=0)[0])
    >>> result = ff.register(head.truncate(10), ff.targets.Scan(face, head.triangles))
    >>> result.converged, bool(result.distances[result.matched].mean() < 0.05)
    (True, True)
    """
    if not isinstance(scan, Scan):
        raise ValueError(f"scan must be a facefold.targets.Scan, not {type(scan).__name__}")
    kept, welded, triangles, opaque = _welded(as_shape_model(model))
    start, surface = fit(model, scan, **options), scan.surface
    vertices, matched = start.vertices.astype(np.float64), np.zeros(model.n_vertices, bool)
    if start.converged:
        rest: Floats = vertices
        if are_generic(model.modes):
            # Such modes carry a template to the scan, but know no better than it where its vertices belong.
            template = model.decode(np.zeros(model.n_components), start.expression)
            rest = fit_similarity(template, vertices)(template)
        mesh = vertices[kept], rest[kept], triangles, seen_squarely(vertices[kept], opaque)
        size, samples = skin_of(model).size * start.pose.scale, _samples(surface, vertices)
        moved, found = _core.nonrigid.refine(
            *mesh, size, surface.compiled, *samples, surface.triangles is None
        )
        vertices, matched = moved[welded], found[welded]
    reason = "no vertex reached the scan" if start.converged and not matched.any() else start.reason
    distances = surface.nearest(vertices)[1]
    if surface.triangles is None:
        # A cloud's surface lies between its points.
        near = surface.closest(vertices[matched])
        distances[matched] = np.abs(np.vecdot(near.points - vertices[matched], near.normals))
    dtype = start.vertices.dtype
    return Registration(
        vertices.astype(dtype), matched, distances.astype(dtype), bool(matched.any()), reason, start
    )


def wound_outwards(vertices: Floats, triangles: Indices) -> Indices:
    """The triangles, reversed if they are inside out. An open mesh that is no face may be a bowl."""
    if (turned := facing_out(vertices, triangles)) is triangles:
        return triangles
    if np.linalg.norm(vertex_normals(vertices, triangles).mean(axis=0)) < _CLOSED:
        return turned
    from facefold.datasets.synthetic import synthetic_head

    is_face = fit(synthetic_head(), Scan(vertices, triangles), expression="neutral").converged
    return turned if is_face else triangles


@once_per_model
def _welded(model: ShapeModel) -> tuple[Indices, Indices, Indices, Indices]:
    """The vertices left when seams are closed, each vertex's place among them, and their triangles.

    The last are the triangles again, without any lashes or films over the eyes.
    """
    if model.triangles is None:
        raise ValueError("the model has no triangles; registration needs a mesh")
    _, firsts, places = np.unique(model.mean, axis=0, return_index=True, return_inverse=True)
    # Lips that touch in the mean shape are no seam, and part in another.
    expression = np.ones(model.n_expressions) if model.n_expressions else None
    other, twins = model.decode(np.ones(model.n_components), expression), firsts[places]
    together = np.abs(other - other[twins]).max(axis=1) < _ROUNDING * np.abs(other).max()
    kept, welded = np.unique(np.where(together, twins, np.arange(len(twins))), return_inverse=True)
    triangles: Indices = well_laid_out(welded[wound_outwards(model.mean, model.triangles)], np.int32)
    is_opaque = np.isin(model.triangles[:, 0], opaque_triangles(model))
    return kept.astype(np.int32), welded.astype(np.int32), triangles, triangles[is_opaque]


def _samples(scan: Surface, fitted: Floats) -> tuple[Floats, Floats]:
    """Some of the scan's vertices around a fitted shape, and their normals."""
    axes = np.ascontiguousarray(fitted.T)
    low, high = axes.min(axis=1), axes.max(axis=1)
    margin = 0.1 * (high - low).max()
    rows = np.flatnonzero(((scan.vertices > low - margin) & (scan.vertices < high + margin)).all(axis=1))
    if len(rows) > (count := max(_SAMPLES_PER_VERTEX * len(fitted), _FEWEST_SAMPLES)):
        rows = rows[np.sort((golden_sequence(count) * len(rows)).astype(np.intp))]
    points = well_laid_out(scan.vertices[rows], np.float64)
    if scan.triangles is None:
        return points, scan.closest(points).normals
    return points, well_laid_out(vertex_normals(scan.vertices, scan.triangles)[rows], np.float64)
