"""One mesh laid on every view, which says where a point of the face is at any yaw and how well it is seen.

Its *nodes* are the frontal view's landmarks, and then a grid between them. *Head coordinates* are those of
the frontal view's frame; at every yaw they have the face's middle at the origin and keep their heights.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from math import radians, sin
from typing import NamedTuple, Self

import numpy as np

from facefold._core.caching import cached_property
from facefold._core.checks import Floats, Indices, Mask, as_floats, frozen
from facefold.appearance import ReferenceFrame
from facefold.geometry.alignment import reflected
from facefold.geometry.surface import signed_areas
from facefold.io.archive import Record
from facefold.shape.surface_points import SurfacePoints
from facefold.warping import PiecewiseAffine, triangulate
from facefold.warping.filters import read_maps
from facefold.warping.triangulation import boundary_sides

from .lucas_kanade import LandmarkRefiner
from .meshes import embed, hidden_vertices, same_scheme
from .view_model import ViewModel

# What is derived for a yaw or a pair of views is kept for this many: a sweep of the paper's 91 poses.
KEPT = 96
# Skin that a view squeezes to less than this share of its frontal width is as good as hidden.
THIN = 0.05
# Views this many degrees apart face each other, and say nothing of depth.
FACING = 135.0

# As shares of the face's height: the step of the grid of nodes,
_GRID_STEP = 1 / 18
# the distance over which the skin's width is averaged,
_BLUR = 0.025
# and how far inside the outline `Chart.inset` reaches 1.
_EDGE = 0.02
# The grid keeps this many steps away from the landmarks.
_CLEARANCE = 0.7
# Beyond this yaw the most frontal view is too lopsided to show the face's symmetry.
_FRONTAL = 10.0


class Chart(NamedTuple):
    """The atlas on one view."""

    nodes: Floats  # (n, 2), in the view's frame
    sides: Floats  # (2, n, 2), those nodes and their mirror images on the face's other side
    mesh: PiecewiseAffine  # over the nodes, in that frame
    scale: float  # head units in a pixel of that frame
    head_nodes: Floats
    head_landmarks: Floats
    to_nodes: SurfacePoints  # the nodes, on the view's own mesh
    to_landmarks: SurfacePoints  # the view's landmarks, on the atlas's
    width: Floats  # (n,), of the skin around each node, over its width from the front; 0 where hidden
    inset: Floats  # (n,), from 0 at the outline of the view's face to 1 well inside it


class Atlas:
    """Made from the views. Their landmarks place the nodes, unless a view is `register`ed."""

    def __init__(self, views: Sequence[ViewModel]) -> None:
        self.views = views
        self.registered: dict[int, Floats] = {}
        self._yaws = [view.yaw for view in views]
        self.yaws = np.array(self._yaws)
        self.front = int(np.abs(self.yaws).argmin())
        self.is_symmetric = bool(abs(self.yaws[self.front]) <= _FRONTAL)
        frontal = views[self.front]
        self._height = float(np.ptp(frontal.frame.landmarks[:, 1]))
        self._from_front = _nodes_of(frontal.frame, _GRID_STEP * self._height)
        self._frontal: Floats = self._from_front.locate(frontal.mean_shape)
        self._triangles = triangulate(self._frontal)
        self._mirror = embed(reflected(self._frontal), self._frontal, self._triangles)
        # Whether each view has the frontal view's landmark scheme.
        self.shares_landmarks = [same_scheme(view.mean_shape, frontal.mean_shape) for view in views]
        self._charts: dict[int, Chart] = {}
        self._refiners: dict[int, LandmarkRefiner] = {}

    @classmethod
    def from_records(cls, records: Sequence[Record], n_people: int) -> Self:
        """An atlas from a record of each view, which may not be ours."""
        views = [ViewModel.from_record(record, n_people) for record in records]
        if len(views) < 2 or (np.diff([view.yaw for view in views]) <= 0).any():
            raise ValueError("a pose model needs at least 2 views, in order of yaw")
        if len({view.appearance.channels for view in views}) > 1:
            raise ValueError("a pose model's views must be all grey or all in colour")
        atlas = cls(views)
        for index, record in enumerate(records):
            if record["nodes"] is not None or not atlas.shares_landmarks[index]:
                atlas.register(index, as_floats("nodes", np.asarray(record["nodes"]), atlas._frontal.shape))
            # Format version 1 has none.
            if record.get("templates") is not None:
                atlas._refiners[index] = LandmarkRefiner(views[index], record["templates"])
        return atlas

    def to_records(self) -> list[Record]:
        """Each view, with its registered nodes and its refiner's templates."""
        records = [view.to_record() for view in self.views]
        for index, record in enumerate(records):
            refiner = self.refiner(index)
            record.update(nodes=self.registered.get(index), templates=refiner and refiner.templates)
        return records

    def views_with(self, count: int) -> list[int]:
        """The views that have so many landmarks."""
        return [index for index, view in enumerate(self.views) if len(view.mean_shape) == count]

    def chart(self, index: int) -> Chart:
        """The atlas on a view."""
        if index not in self._charts:
            self._charts[index] = self._make_chart(index)
        return self._charts[index]

    def refiner(self, index: int) -> LandmarkRefiner | None:
        """What refines the landmarks of a view that has its own."""
        if index not in self._refiners and not self.shares_landmarks[index]:
            self._refiners[index] = LandmarkRefiner(self.views[index])
        return self._refiners.get(index)

    def register(self, index: int, nodes: Floats) -> None:
        """Say where the nodes are in a view's frame."""
        self.registered[index] = frozen(nodes)
        self._charts.pop(index, None)

    def neighbours(self, yaw: float) -> dict[int, float]:
        """The view at a yaw or the two around it, nearest first, with their shares."""
        yaws = self._yaws
        after = bisect_left(yaws, yaw)
        if after in (0, len(yaws)) or yaws[after] == yaw:
            return {min(after, len(yaws) - 1): 1.0}
        share = (yaw - yaws[after - 1]) / (yaws[after] - yaws[after - 1])
        return {after: share, after - 1: 1 - share} if share > 0.5 else {after - 1: 1 - share, after: share}

    def nearest(self, indices: Iterable[int], yaw: float) -> int:
        """Which of some views is nearest to a yaw."""
        return min(indices, key=lambda index: abs(self._yaws[index] - yaw))

    def within_views(self, yaw: float) -> float:
        """The yaw, or the first or last view's if it is beyond them."""
        return float(min(max(yaw, self._yaws[0]), self._yaws[-1]))

    def inner(self, index: int) -> int:
        """The next view towards the front."""
        return index - int(np.sign(index - self.front))

    def opposite(self, index: int) -> int | None:
        """The view that is this one's mirror image, if there is one."""
        yaw = -self._yaws[index]
        return self._yaws.index(yaw) if self.is_symmetric and yaw in self._yaws else None

    def face(
        self, index: int, yaw: float, shapes: Mapping[int, Floats] | None = None
    ) -> tuple[Floats, Floats]:
        """A face's landmarks, in a nearby view's scheme, and its nodes, in head coordinates at a yaw.

        It is the mean face, unless ``shapes`` has a person's in that view and those around the yaw.
        """
        weights, landmarks, nodes = self._turning(yaw), {}, {}
        for view in {index, *weights}:
            chart = self.chart(view)
            landmarks[view], nodes[view] = chart.head_landmarks, chart.head_nodes
            if shapes:
                offsets = shapes[view] * chart.scale
                landmarks[view] = landmarks[view] + offsets
                nodes[view] = nodes[view] + chart.to_nodes.locate(offsets)

        def turned(points: Mapping[int, Floats]) -> Floats:
            return np.asarray(sum(points[view] * weight for view, weight in weights.items()))

        at_yaw = turned(nodes)
        if all(self.shares_landmarks[view] for view in landmarks):
            return turned(landmarks), at_yaw
        return landmarks[index] + self.chart(index).to_landmarks.locate(at_yaw - nodes[index]), at_yaw

    def width(self, yaw: float) -> Floats:
        """`Chart.width` at any yaw."""
        return np.asarray(sum(share * self.chart(i).width for i, share in self.neighbours(yaw).items()))

    def hidden(self, nodes: Floats, yaw: float) -> Mask:
        """Which nodes the face covers when they lie there."""
        return hidden_vertices(nodes, self._triangles, self._frontal, yaw - self.yaws[self.front])

    def triangles(self, yaw: float) -> Indices:
        """The mesh, in the order in which to draw it."""
        return self._drawing_orders[yaw > self.yaws[self.front]]

    def fade(self, index: int) -> Floats:
        """0 at the nodes where the mesh ends inside a view's face, which would leave a seam; else 1."""
        return 1 - self._rim * self.chart(index).inset

    def both_sides(self, values: Floats) -> Floats:
        """Values (..., n, d) at the nodes, and at their mirror images, as (2, ..., n, d)."""
        return np.array([values, self._mirror.locate(values)])

    def _turning(self, yaw: float) -> dict[int, tuple[float, float]]:
        """The weights on each neighbour's x and y that take points round a vertical axis to a yaw."""
        near = self.neighbours(yaw)
        weights = {}
        for (index, share), other in zip(near.items(), reversed(near), strict=True):
            turn, span = self._yaws[other] - yaw, self._yaws[other] - self._yaws[index]
            across = sin(radians(turn)) / sin(radians(span)) if 0 < abs(span) < FACING else share
            weights[index] = across, share
        return weights

    @cached_property
    def _rim(self) -> Floats:
        """1 at the nodes on the mesh's boundary, and 0 at the rest."""
        is_outer = boundary_sides(self._triangles)
        ends = self._triangles[is_outer | np.roll(is_outer, 1, axis=1)]
        return np.isin(np.arange(len(self._frontal)), ends).astype(float)

    @cached_property
    def _drawing_orders(self) -> dict[bool, Indices]:
        """The triangles for the painter's algorithm, by whether the nose turns to the right."""
        across = self._frontal[self._triangles, 0].sum(axis=1)
        return {side > 0: self._triangles[np.argsort(-side * across, kind="stable")] for side in (-1, 1)}

    @cached_property
    def _nearby(self) -> Floats:
        """Gaussian weights (nodes, triangles) that gather the triangles near each node."""
        nodes = (self._frontal @ [1, 1j] / (_BLUR * self._height)).astype(np.complex64)
        distances = np.abs(nodes[:, None] - nodes[self._triangles].mean(axis=1))
        return np.asarray(np.exp(-np.minimum(distances**2 / 2, 50)))

    def _make_chart(self, index: int) -> Chart:
        view, nodes = self.views[index], self.registered.get(index)
        if nodes is None:
            nodes = self._from_front.locate(view.mean_shape)
        scale = float(self._frontal[:, 1].std() / nodes[:, 1].std())
        hidden = self.hidden(nodes, view.yaw)
        frontal_areas = signed_areas(self._frontal[self._triangles])
        areas = signed_areas(nodes[self._triangles] * scale) * np.sign(frontal_areas)
        in_sight = (areas > 0) & (hidden[self._triangles].sum(axis=1) < 2)
        seen, whole = np.array([areas * in_sight, np.abs(frontal_areas)], np.float32) @ self._nearby.T
        width = seen / whole * ~hidden
        inset = (read_maps(view.outline, nodes) * scale / (_EDGE * self._height)).clip(0, 1)
        if self.shares_landmarks[index]:
            to_nodes, to_landmarks = self._from_front, self._from_front[: len(view.mean_shape)]
        else:
            to_nodes = embed(nodes, view.mean_shape, view.frame.triangles)
            to_landmarks = embed(view.mean_shape, nodes, self._triangles[in_sight | ~in_sight.any()])
        centre = (nodes[:, 0].min() + nodes[:, 0].max()) / 2, nodes[:, 1].mean()
        head_nodes, head_landmarks = ((points - centre) * scale for points in (nodes, view.mean_shape))
        mesh = PiecewiseAffine(nodes, view.frame.shape, self.triangles(view.yaw))
        return Chart(
            nodes,
            self.both_sides(nodes),
            mesh,
            scale,
            head_nodes,
            head_landmarks,
            to_nodes,
            to_landmarks,
            width,
            inset,
        )


def _nodes_of(frame: ReferenceFrame, step: float) -> SurfacePoints:
    """A frame's landmarks, and then a grid in the gaps between them."""
    height, width = frame.shape
    grid = np.mgrid[0 : width - 1 : step, 0 : height - 1 : step].reshape(2, -1).T
    is_inside = read_maps(frame.mask, grid) > 0.99
    is_clear = (
        np.abs(np.subtract.outer(grid @ [1, 1j], frame.landmarks @ [1, 1j])).min(axis=1) > _CLEARANCE * step
    )
    own = SurfacePoints.at_vertices(np.arange(len(frame.landmarks), dtype=np.int32))
    between = embed(grid[is_inside & is_clear], frame.landmarks, frame.triangles)
    return SurfacePoints(np.vstack([own.corners, between.corners]), np.vstack([own.weights, between.weights]))
