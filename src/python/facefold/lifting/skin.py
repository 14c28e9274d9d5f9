"""A photograph's pixels on a head: its own where it saw them, else mirrored, else filled in."""

import numpy as np

from .._checks import Floats, Image
from ..alignment import Similarity
from ..datasets.fields import ramp
from ..pixels import white_level
from ..rendering import render
from ..warping import remap
from .chart import chart_of
from .head import Head
from .smoothing import blur, spread

# What the photograph saw is worked out in a picture of this side, at 1 mm to a pixel.
_SURVEY_SIDE = 256
# In mm: a point this far behind the surface is hidden, and one this near the outline may be background.
_HIDDEN = (3.0, 7.0)
_OUTLINE_DOUBT = 5.0
# Pixels serve a new view that widens them by the second of these factors, and not by the first.
_STRETCH = (5.0, 2.5)
# In degrees. Within this turn the photograph is taken as it is, since little that it missed can show.
_SMALL_TURN = 12.0
# Keeps ratios of dark colours sensible.
_BLACK = 0.05


class Skin:
    """The maps from which any view of a head is coloured."""

    def __init__(self, image: Image, head: Head) -> None:
        self._image, self._head, self._chart = image, head, chart_of(head.model)
        vertices = head.vertices[self._chart.used]
        posed = head.pose(vertices).astype(np.float32)
        self.per_vertex = np.column_stack([self._chart.places, posed[:, :2]]).astype(np.float32)

        self._normals = blur(self._chart.draw(self._chart.topology.vertex_normals(vertices)), 2)
        self._facing = self._facing_camera(head.pose)
        points = self._chart.draw(posed)
        self._clear = self._unobscured(posed, points)
        self._mirror_sources = points[:, ::-1, :2]

        colors = self._pixels(points[..., :2], "bilinear")
        seen = self._clear * ramp(self._facing, 0.1, 0.35)
        # The light differs between the sides, by a smooth factor that shows where both were seen.
        shades = np.log(np.maximum(colors, 0) + _BLACK)
        self._relighting = np.exp(spread(shades - shades[:, ::-1], seen * seen[:, ::-1], 8))
        borrowed = (1 - seen) * seen[:, ::-1]
        known = seen * colors + borrowed * self._relit(colors[:, ::-1], self._relighting)
        self._fill = spread(known / np.maximum(seen + borrowed, 1e-6), seen + borrowed, 2)

    def colors(self, attributes: Floats, pose: Similarity, yaw: float) -> Floats:
        """The colours (n, c), from 0 to 1, of points in a view, given `per_vertex` at each (n, 4)."""
        needed = np.maximum(self._facing_camera(pose), 0.1)
        own = self._clear * ramp(self._facing / needed, *np.reciprocal(_STRETCH))
        own = 1 - (1 - own) * ramp(abs(yaw - self._head.yaw), 0, _SMALL_TURN)
        mirrored = self._clear[:, ::-1] * ramp(self._facing[:, ::-1] / needed, *np.reciprocal(_STRETCH))

        def look_up(maps: Floats, places: Floats) -> Floats:
            return remap(np.asarray(maps, np.float32), places, border="edge")

        colors = self._pixels(attributes[:, 2:], "bicubic")
        shares = look_up(np.concatenate([own, mirrored, self._mirror_sources], axis=2), attributes[:, :2])
        lacking = np.flatnonzero(shares[:, 0] < 0.999)
        shares, places = shares[lacking], attributes[lacking, :2]
        other_side = self._relit(self._pixels(shares[:, 2:], "bicubic"), look_up(self._relighting, places))
        stand_in = look_up(self._fill, places)
        stand_in += shares[:, 1:2] * (other_side - stand_in)
        colors[lacking] = stand_in + shares[:, :1] * (colors[lacking] - stand_in)
        return colors

    def _pixels(self, places: Floats, interpolation: str) -> Floats:
        pixels = remap(self._image, places, interpolation=interpolation, border="edge")
        scaled: Floats = np.divide(pixels, white_level(pixels.dtype), dtype=np.float32)
        return scaled

    @staticmethod
    def _relit(colors: Floats, relighting: Floats) -> Floats:
        return (colors + _BLACK) * relighting - _BLACK

    def _facing_camera(self, pose: Similarity) -> Floats:
        return (self._normals @ -pose.rotation[2])[..., None]

    def _unobscured(self, posed: Floats, points: Floats) -> Floats:
        """From 0 to 1: how surely each point of the map shows in the photograph, and is no background."""
        scale = 1 / (self._chart.millimetre * self._head.pose.scale)
        middle = (posed.min(axis=0) + posed.max(axis=0)) / 2
        survey = Similarity(scale, np.eye(3), _SURVEY_SIDE / 2 - scale * middle)
        drawn = render(
            posed, self._chart.triangles, (_SURVEY_SIDE,) * 2, pose=survey, light=None, antialias=False
        )
        on_face = drawn.mask & (drawn.interpolate(self._chart.inside) > -3)
        depth = np.where(drawn.mask, drawn.depth, _SURVEY_SIDE)
        seen_at = survey(points)
        maps = np.dstack([depth, blur(on_face[..., None], _OUTLINE_DOUBT)])
        nearest, surrounded = remap(maps, seen_at[..., :2]).transpose(2, 0, 1)

        last = np.array(self._image.shape[1::-1]) - 1
        in_picture = ((points[..., :2] >= 0) & (points[..., :2] <= last)).all(axis=2)
        clear = (
            in_picture
            * ramp(nearest - seen_at[..., 2], -_HIDDEN[1], -_HIDDEN[0])
            * ramp(surrounded, 0.7, 0.9)
        )
        return ramp(blur(clear[..., None], 2.5), 0.5, 0.95)
