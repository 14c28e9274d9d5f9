"""Maps of how registered shapes differ: group from group, one from a model, and left from right.

Shapes are aligned by Procrustes, and every map measures along the surface's normal. The test of two groups is
Goodall's (1991) by permutation, with Westfall and Young's (1993) max-T correction at each vertex.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from facefold._core.checks import (
    Floats,
    Indices,
    Mask,
    Seed,
    as_array,
    as_count,
    as_floats,
    as_rng,
    as_triangles,
    gathered,
)
from facefold.fitting.registration import register, wound_outwards
from facefold.geometry.alignment import (
    align_all,
    dimensions_spanned,
    fit_similarity,
    procrustes_distance,
    reflected,
    size_of,
)
from facefold.geometry.normals import vertex_normals
from facefold.geometry.outliers import GROWTH
from facefold.geometry.pca import BLOCK_VALUES
from facefold.geometry.surface import Surface
from facefold.shape.gaussian_process import are_generic
from facefold.shape.model import ShapeModel, as_shape_model
from facefold.shape.training import TrainingSet
from facefold.targets import Scan

__all__ = ["GroupDifference", "ShapeMap", "asymmetry", "deviation", "group_difference"]

# A strip down the middle, with under this share of what was scanned, does not fix the plane of symmetry.
_LEAST_PAIRED = 0.4
# A shape that is this Procrustes distance beyond a model's own variation is taken to be out of order.
_UNLIKE = 0.25
# Statistics that differ by rounding alone are ties.
_TIE = 1 - 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class ShapeMap:
    """A value at each vertex of a mesh.

    Attributes
    ----------
    vertices, triangles : (vertices, 3) and (t, 3) arrays
    values : (vertices,) array
        Positive outwards, and NaN where there is none.
    displacements : (vertices, 3) array
        The whole difference, in the shapes' units, of which ``values`` measures the part along the normal.
    """

    vertices: Floats
    triangles: Indices
    values: Floats
    displacements: Floats


@dataclass(frozen=True, eq=False, repr=False)
class GroupDifference(ShapeMap):
    """The second group's mean less the first's, on the mean of all.

    Attributes
    ----------
    p_value : float
        The chance of means so far apart, over all vertices, if the groups did not differ.
    p_values : (vertices,) array
        That of each of the ``values``, corrected for the number of vertices.
    """

    p_value: float
    p_values: Floats


def group_difference(
    first: Iterable[Any],
    second: Iterable[Any],
    triangles: ArrayLike | None = None,
    *,
    rng: Seed = 0,
    permutations: int = 1999,
    where: ArrayLike | None = None,
    remove_size: bool = False,
    check: bool = True,
) -> GroupDifference:
    """How two groups' means differ, and whether by more than chance.

    Parameters
    ----------
    first, second : iterables of (vertices, 3) arrays, meshes or paths
        Two or more in each, in any poses. Each must be of a different individual.
    triangles : (t, 3) int array, optional
        By default those of the meshes or files.
    rng : seed or Generator
    permutations : int
        How many times the groups are drawn again at random.
    where : (vertices,) bool array, optional
        The vertices to align and compare, such as those that the scans showed. The others get NaN.
    remove_size, check : bool
        As for `ShapeModel.train`.
    """
    if any(isinstance(group, str | PathLike) for group in (first, second)):
        raise ValueError("each group must be several shapes or files, not one path")
    groups, permutations = [gathered(first), gathered(second)], as_count("permutations", permutations)
    sizes = [len(group) for group in groups]
    if min(sizes) < 2:
        raise ValueError(f"each group needs at least 2 shapes; they have {sizes[0]} and {sizes[1]}")
    data = TrainingSet(groups[0] + groups[1], remove_size=remove_size, check=check)
    shapes = np.hstack(list(data.blocks())).reshape(len(data), -1, data[0].shape[1])
    used = _as_where(where, shapes[0])
    if not used.all():
        motions = align_all(shapes[:, used], scale=remove_size)[1]
        shapes = np.array([motion(shape) for motion, shape in zip(motions, shapes, strict=True)])
    mean = shapes.mean(axis=0)
    if (faces := data.triangles if triangles is None else triangles) is None:
        raise ValueError("the shapes have no triangles, which a map needs; give meshes, or triangles")
    faces = wound_outwards(mean, as_triangles(faces, len(mean)))
    shapes = (shapes - mean) * used[:, None]
    heights = np.vecdot(shapes, vertex_normals(mean, faces))
    # The pooled deviation is the same in every permutation, and these scores rank them as Student's t does.
    scores = heights / np.maximum(heights.std(axis=0), 1e-9 * size_of(mean))

    contrast = np.repeat([-1 / sizes[0], 1 / sizes[1]], sizes)
    contrasts = np.vstack([contrast, as_rng(rng).permuted(np.tile(contrast, (permutations, 1)), axis=1)])
    rows = shapes.reshape(len(shapes), -1)
    distances = np.vecdot(contrasts @ (rows @ rows.T), contrasts)
    blocks = np.array_split(contrasts, min(len(contrasts) * len(mean) // BLOCK_VALUES + 1, len(contrasts)))
    peaks = np.sort(np.concatenate([np.abs(block @ scores).max(axis=1) for block in blocks]))
    p_value = float(np.mean(distances >= _TIE * distances[0]))
    p_values = (len(peaks) - np.searchsorted(peaks, _TIE * np.abs(contrast @ scores))) / len(peaks)
    blank = np.where(used, 0, np.nan)
    values, displacements = contrast @ heights + blank, np.tensordot(contrast, shapes, 1) + blank[:, None]
    return GroupDifference(mean, faces, values, displacements, p_value, p_values + blank)


def deviation(
    model: ShapeModel, vertices: ArrayLike, *, where: ArrayLike | None = None, remove_size: bool = False
) -> ShapeMap:
    """How far a shape stands out from a model's mean, in the model's standard deviations at each vertex.

    Parameters
    ----------
    model : ShapeModel
        Trained on a reference group that the shape was not in.
    vertices : (vertices, 3) array
        Registered to it, in any pose. The map is in the model's frame.
    where : (vertices,) bool array, optional
        As for `group_difference`.
    remove_size : bool
        Compare shape alone. This also allows other units than the model's. A model that was trained without
        size always does so.
    """
    mean = as_shape_model(model).mean.astype(np.float64)
    remove_size = remove_size or model.size_removed
    if are_generic(model.modes):
        raise ValueError("one template has no standard deviations; train a model on the reference group")
    faces = wound_outwards(mean, model.topology.triangles)
    normals = vertex_normals(mean, faces)
    shape = as_floats("vertices", vertices, mean.shape, dtype=np.float64)
    ratio = size_of(shape) / size_of(mean)
    if not remove_size and not 1 / GROWTH < ratio < GROWTH:
        raise ValueError(f"the shape is {ratio:.3g} times the model's size; change its units, or remove size")
    used = _as_where(where, mean)
    variation = np.linalg.norm(model.modes) / np.sqrt(len(mean)) / size_of(mean)
    given, mirrored = (procrustes_distance(mean[used], each[used]) for each in (shape, reflected(shape)))
    if given > min(_UNLIKE + 2 * variation, 2 * mirrored):
        raise ValueError("the shape is mirrored, or its vertices are not in the model's order; register it")

    def aligned(points: Floats) -> Floats:
        return fit_similarity(points, mean, used * 1.0, scale=remove_size)(points)

    # The model's variation is aligned as the shape is, since a mode may hold a motion of the whole.
    spread = np.sqrt(sum(np.vecdot(aligned(mean + mode) - mean, normals) ** 2 for mode in model.modes))
    shape = aligned(shape)
    offsets = np.where(used[:, None], shape - mean, np.nan)
    values = np.vecdot(offsets, normals) / np.where(spread > 0, spread, np.nan)
    return ShapeMap(shape, faces, values, offsets)


def asymmetry(vertices: ArrayLike, triangles: ArrayLike, *, where: ArrayLike | None = None) -> ShapeMap:
    """How far each vertex of a mesh stands out from its counterpart on the other side, in the mesh's units.

    The mesh is registered to its own mirror image, so it may have any pose and any triangles. ``where``
    marks the vertices that a scan showed; a vertex is compared only if its counterpart is among them too.
    """
    model = ShapeModel.from_mesh(vertices, triangles)
    shape, used = model.mean, _as_where(where, model.mean)
    faces = wound_outwards(shape, model.topology.triangles)
    reflection = shape * [-1, 1, 1]
    result = register(model, Scan(reflection, faces[:, ::-1]))
    if not result.converged:
        raise ValueError("the shape does not resemble its mirror image, so it has no two sides to compare")
    paired = result.matched & used & used[Surface(reflection).nearest(result.vertices)[0]]
    if paired.sum() < _LEAST_PAIRED * used.sum():
        raise ValueError("too little of one side was scanned to compare it with the other")
    mirrored = fit_similarity(result.vertices, shape, paired * 1.0, scale=False)(result.vertices)
    offsets = np.where(paired[:, None], shape - mirrored, np.nan)
    values = np.vecdot(offsets, vertex_normals(shape, faces))
    return ShapeMap(shape, faces, values, offsets)


def _as_where(where: ArrayLike | None, shape: Floats) -> Mask:
    count = len(shape)
    used = np.ones(count, bool) if where is None else as_array("where", where, (count,)).astype(bool)
    if not used.any() or dimensions_spanned(shape[used]) < 2:
        raise ValueError("too few vertices are left to compare: aligning needs three, not on one line")
    return used
