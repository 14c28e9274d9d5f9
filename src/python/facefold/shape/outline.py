"""Landmarks that mark a shape's outline in a picture, and so follow its silhouette as it turns.

A landmark is on the outline if, from the front, the surface there is steep and no other landmark lies
farther out; in the iBUG scheme these are the first 17. Each has a level path across the surface towards
the midline. Once the shape has turned so far that the landmark is hidden, the outermost point of its
path stands for it.
"""

from dataclasses import dataclass

import numpy as np

from facefold._core.checks import Floats, Indices
from facefold.detection import ibug
from facefold.geometry.alignment import size_of, unit_rows
from facefold.geometry.surface import trimmings, vertex_areas
from facefold.io.model_base import once_per_model

from .model import ShapeModel
from .surface_points import SurfacePoints

PATH_STEPS = 24
# The largest share of an outline landmark's normal that points at the viewer.
_STEEP = 0.62
# It is outermost to within this share of the landmarks' size.
_OUTERMOST = 0.1
# One within this share of the shape's size from the middle has surface beyond it, however steep its spot is.
_CENTRAL = 0.5
# If more than this share of iBUG's jaw points pass those tests, the scheme is iBUG's and all are taken.
_JAW_SHARE = 1 / 3
# A path stops at this share of its landmark's distance from the midline, short of a face's nose.
_INNERMOST = 0.33
# Fewer landmarks than this trace no outline.
_FEWEST = 5


@dataclass(frozen=True, eq=False)
class Outline:
    """A model's outline landmarks, k of them.

    Attributes
    ----------
    landmarks : (k,) int array
        Which of the model's landmarks they are.
    paths : SurfacePoints
        Equally many points for each in turn, starting at the landmark.
    tangents : (k, 3) array
        The direction in which the silhouette crosses each path.
    neighbours : (k, 2) int array
        The two outline landmarks nearest to each, as rows of these arrays.
    """

    landmarks: Indices
    paths: SurfacePoints
    tangents: Floats
    neighbours: Indices


def landmarks_in_view(model: ShapeModel, vertices: Floats, rotation: Floats) -> SurfacePoints:
    """The model's landmarks as a picture of a shape shows them, outline points on the silhouette.

    ``vertices`` (v, 3) are in the model's frame, and ``rotation`` takes that to the camera's.
    """
    outline = outline_of(model)
    outwards = np.cross(rotation[2], outline.tangents)
    reach = np.vecdot(outline.paths.locate(vertices).reshape(-1, PATH_STEPS, 3), outwards[:, None])
    slid = outline.paths[reach.argmax(axis=1) + PATH_STEPS * np.arange(len(reach))]
    corners, weights = model.landmark_points.corners.copy(), model.landmark_points.weights.copy()
    corners[outline.landmarks], weights[outline.landmarks] = slid.corners, slid.weights
    return SurfacePoints(corners, weights)


@once_per_model
def landmark_normals(model: ShapeModel) -> Floats:
    """The mean shape's unit normals (landmarks, 3) at the landmarks; zero if it has no clear outside."""
    unknown = np.zeros((len(model.landmark_points), 3))
    if model.triangles is None or model.mean.shape[1] != 3:
        return unknown
    normals = model.topology.vertex_normals(model.mean).astype(np.float64)
    if np.vdot(normals, model.mean - model.mean.mean(axis=0)) < 0:
        return unknown
    return unit_rows(model.landmark_points.locate(normals))


@once_per_model
def outline_of(model: ShapeModel) -> Outline:
    """The model's outline landmarks, of which there may be none."""
    normals = landmark_normals(model)
    places, middle = _frontal_places(model)
    landmarks = _outline_landmarks(places - middle, normals, size_of(model.mean[:, :2]))
    paths = level_paths(model, landmarks, _INNERMOST)
    tangents = np.zeros((0, 3))
    if len(landmarks):
        along = paths.locate(model.topology.vertex_normals(model.mean)).reshape(-1, PATH_STEPS, 3)
        facing = unit_rows(along.sum(axis=1))
        sides = np.sign(places[landmarks, :1] - middle[0])
        tangents = sides * unit_rows([0, 1, 0] - facing * facing[:, 1:2])
    nearest = np.linalg.norm(places[landmarks, None] - places[landmarks], axis=2).argsort(axis=1)
    return Outline(landmarks, paths, tangents, nearest[:, 1:3].reshape(-1, 2).astype(np.int32))


def level_paths(model: ShapeModel, landmarks: Indices, innermost: float) -> SurfacePoints:
    """``PATH_STEPS`` points for each of these landmarks in turn, across the front of the mean shape.

    A path starts at its landmark and ends at the share ``innermost`` of its distance from the midline.
    """
    starts = model.landmark_points[landmarks]
    corners = np.repeat(starts.corners[:, None], PATH_STEPS, axis=1)
    weights = np.repeat(starts.weights[:, None], PATH_STEPS, axis=1)
    # On a round section these are equal steps.
    shares = np.cos(np.linspace(0, np.arccos(innermost), PATH_STEPS))[1:]
    _, (midline, _) = _frontal_places(model)
    for row, (x, y) in enumerate(starts.locate(model.mean)[:, :2]):
        met, path = _frontmost(model, midline + (x - midline) * shares, y)
        corners[row, 1:][met], weights[row, 1:][met] = path.corners, path.weights
    return SurfacePoints(corners.reshape(-1, 3), weights.reshape(-1, 3))


def _frontal_places(model: ShapeModel) -> tuple[Floats, Floats]:
    """The mean shape's landmarks (k, 2) as seen from the front, and the middle of their extent."""
    places = model.landmark_points.locate(model.mean)[:, :2].astype(np.float64)
    return places, (places.min(axis=0) + places.max(axis=0)) / 2


def _outline_landmarks(places: Floats, normals: Floats, shape_size: float) -> Indices:
    reach = unit_rows(normals[:, :2]) @ places.T
    outermost = reach.diagonal() >= reach.max(axis=1) - _OUTERMOST * size_of(places)
    steep = (np.abs(normals[:, 2]) < _STEEP) & normals.any(axis=1)
    found = outermost & steep & (np.linalg.norm(places, axis=1) > _CENTRAL * shape_size)
    if len(places) == ibug.COUNT and found[ibug.JAW].mean() > _JAW_SHARE:
        return np.arange(ibug.COUNT, dtype=np.int32)[ibug.JAW]
    return np.flatnonzero(found & (found.sum() >= _FEWEST)).astype(np.int32)


def _frontmost(model: ShapeModel, xs: Floats, y: float) -> tuple[Indices, SurfacePoints]:
    """Which of the points (x, y) the mean shape covers from the front, and its points there."""
    triangles = _solid_triangles(model)
    above = model.mean[:, 1] > y
    first, second, third = above[triangles.T]
    crossing = triangles[(first != second) | (first != third)]
    corners = model.mean[crossing].astype(np.float64)
    across, up = corners[..., 0] - xs[:, None, None], corners[..., 1] - y
    # The areas that each point makes with each triangle's sides are its barycentric coordinates.
    areas = np.roll(across, -1, -1) * np.roll(up, 1, -1) - np.roll(across, 1, -1) * np.roll(up, -1, -1)
    totals = areas.sum(axis=-1)
    point, triangle = np.nonzero((areas >= 0).all(axis=-1) & (totals > 0))
    weights = areas[point, triangle] / totals[point, triangle, None]
    front_first = np.argsort(-(weights * corners[triangle, :, 2]).sum(axis=1))
    met, rows = np.unique(point[front_first], return_index=True)
    return met.astype(np.int32), SurfacePoints(crossing[triangle], weights)[front_first[rows]]


@once_per_model
def _solid_triangles(model: ShapeModel) -> Indices:
    """Eyelashes stand out from a face, but are not its silhouette."""
    assert model.triangles is not None
    slight = trimmings(model.triangles, vertex_areas(model.mean, model.triangles))
    return model.triangles[~slight[model.triangles[:, 0]]]
