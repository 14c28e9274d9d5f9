"""A photograph in two layers: mattes of the head, and a clean plate of the scene without it."""

from collections.abc import Iterable

import numpy as np

from facefold._core.caching import cached_property
from facefold._core.checks import Floats, Image
from facefold.geometry.curves import smoothstep
from facefold.io.pixels import white_level
from facefold.warping import PiecewiseAffine, remap
from facefold.warping.compositing import Layer, composite
from facefold.warping.filters import blur, cropped, downsample, inpaint, read_maps
from facefold.warping.regions import Window, has_alpha, mask_corners, pixel_grid

from .matting import segment
from .relief import BOUNDS, Relief
from .uv_map import FADE

# In mm: a pixel of the mattes.
_PIXEL = 2.5
_PIXELS = pixel_grid(np.ptp(BOUNDS, axis=0)[::-1] / _PIXEL + 1)
PLACES = _PIXELS * _PIXEL + BOUNDS[0]
_ABOVE_SHOULDERS = smoothstep(PLACES[..., 1], 50, 10)
# The log odds of seeing the head, by distance from the middle of the skull or neck, where 1 is the outline;
_ODDS_BY_RADIUS = (0.75, 0.95, 1.1, 1.5, 1.85), (4, 1.5, -0.5, -1.5, -6)
# and what is added by degrees inside the face's edge.
_ODDS_BY_INSIDE = (-FADE, 0, 5, 12), (0, 1, 2, 16)
# An image that has transparent parts was cut out already, which adds this to what is left.
_CUT_OUT = 4
# A place is a neighbour's where their log odds lead by this, and it then loses this.
_LEAD, _THEIRS = 3, 12
# Long hair hangs beside the neck, so distance from that counts for less.
_BESIDE_NECK = 0.4
# The share of its light that the neck loses under the jaw.
_SHADE = 0.3
# The local contrast of a scene, as a share of the brightest level: from plain to busy.
_BUSY = (0.004, 0.012)


class Cutout:
    """The layers of one photograph. Each matte is a map on which `locate` finds a relief's places.

    Attributes
    ----------
    image : array
        The photograph, with a colour filled in wherever it is transparent.
    """

    def __init__(self, image: Image, relief: Relief, neighbours: Iterable[Relief], keeps_scene: bool) -> None:
        self._photograph, self._placement = image, relief.placement
        sources, step = relief.placement(PLACES), _PIXEL * relief.placement.scale
        crop = cropped(image, sources[[0, 0, -1, -1], [0, -1, 0, -1]], step, step, 3)
        self.image, self._colors = image, read_maps(crop.pixels, crop.locate(sources))

        maps = relief.read(np.dstack([_odds(relief), relief.mobility, relief.inside, relief.neck]), PLACES)
        odds, self._mobility, self._inside, self._neck = np.ascontiguousarray(np.moveaxis(maps, 2, 0))
        self._opacity = np.ones_like(odds)
        if has_alpha(image):
            self._opacity = remap(image, sources, border="edge")[..., -1] / np.float32(
                white_level(image.dtype)
            )
        if self._opacity.min() < 0.5:
            odds = self._fill_transparent(odds)
        self._on_neighbour = np.zeros_like(odds)
        for neighbour in neighbours:
            theirs = neighbour.read(_odds(neighbour), neighbour.placement.inverse()(sources))
            self._on_neighbour = np.maximum(self._on_neighbour, smoothstep(theirs - odds, 0, _LEAD))
        # In its own scene a head's margin hides a rough matte, so the segmenter is not worth its time.
        above_shoulders = None if keeps_scene else _ABOVE_SHOULDERS
        self._chance = blur(segment(self._colors, odds - _THEIRS * self._on_neighbour, above_shoulders), 0.7)

    @staticmethod
    def locate(places: Floats) -> Floats:
        return np.asarray((places - BOUNDS[0]) / _PIXEL)

    def brightness_and_head(self, places: Floats) -> Floats:
        """The photograph's brightness and the `head` matte (2, n), at places (n, 2)."""
        maps = np.dstack([self._colors @ np.full(3, 1 / 3, np.float32), self.head])
        return read_maps(maps, self.locate(places)).T

    @cached_property
    def face(self) -> Floats:
        """From the jaw to the top of the forehead."""
        chance = blur(self._chance * smoothstep(self._inside, -2 * FADE, -FADE), 2.2)
        # Left to rise above 1, so that the opaque part has a smooth outline too.
        return np.maximum((chance - 0.6) / 0.25, 0)

    @cached_property
    def head(self) -> Floats:
        """With hair, ears and neck."""
        return smoothstep(self._chance, 0.65, 0.97) * smoothstep(self._mobility, 0, 0.3)

    @cached_property
    def surroundings(self) -> Floats:
        """The head and a margin, which covers all that the `plate` changes."""
        return smoothstep(self._nearness, 0.02, 0.12) * smoothstep(self._mobility, 0, 0.05)

    @cached_property
    def plate(self) -> Image:
        """The photograph with the head painted out, down to the neck."""
        is_scene = self._nearness[::2, ::2] < 0.1
        scene = inpaint(self._colors[::2, ::2], is_scene)
        scene, near_face = read_maps(scene, _PIXELS / 2), blur(self._inside > -FADE, 3.5)
        # Behind the face the neck goes straight on up, from the first row that is clear of the chin.
        row = np.flatnonzero(near_face.max(axis=1) > 0.05).max(initial=0)
        column = smoothstep(self._chance[row], 0.3, 0.7) * smoothstep(self._neck, 1, 0.85)
        scene += column[..., None] * (self._colors[row] * (1 - _SHADE * near_face[..., None]) - scene)
        hole = smoothstep(self._nearness, 0.12, 0.3) * smoothstep(self._mobility, 0.3, 0.6)
        # The neck stays, but for the underside of the chin, which would stick out of it.
        from_neck = self._neck + 0.3 * smoothstep(near_face, 0, 0.03)
        hole *= 1 - smoothstep(from_neck, 1.15, 1) * smoothstep(near_face, 0.3, 0.05)
        plate = self._photograph.copy()
        self._paint(plate, scene, hole)
        if has_alpha(plate):
            alpha = self._photograph[..., -1].copy()
            self._paint(alpha, read_maps(inpaint(self._opacity[::2, ::2, None], is_scene), _PIXELS / 2), hole)
            plate[..., -1] = alpha
        return plate

    @cached_property
    def _nearness(self) -> Floats:
        """From 1 on the head to 0 clear of it. Over a plain scene it reaches farther, for stray hairs."""
        solid = smoothstep(self._chance, 0.3, 0.6)
        coarse, grey = downsample(solid, 2), self._colors[::2, ::2, 1]
        far = blur(coarse, 2.5)
        contrast = blur(np.abs(grey - blur(grey, 1)), 6, far < 0.02) / max(grey.max(), 1e-6)
        reach = read_maps(2 * far * smoothstep(contrast, *_BUSY[::-1]), _PIXELS / 2)
        return np.asarray(np.maximum(blur(solid, 1.6), reach) * (1 - self._on_neighbour))

    def _fill_transparent(self, odds: Floats) -> Floats:
        """Lay the photograph over its own colours, spread out. Only a face is taken to go on unseen."""
        is_opaque, is_face = blur(self._opacity < 0.5, 0.7) == 0, self._inside > _ODDS_BY_INSIDE[0][-1]
        if not (is_opaque & is_face).any():
            raise ValueError("the landmarks enclose only transparent pixels, or too few of the image's")
        self._colors, self.image = inpaint(self._colors, is_opaque), self._photograph.copy()
        self._paint(self.image, self._colors, np.ones_like(odds))
        alpha, whole = self._photograph[..., -1], Window(*map(slice, (0, 0), self.image.shape))
        composite([Layer.unwarped(self._photograph)], Layer.unwarped(alpha), self.image, whole)
        self.image[..., -1] = alpha
        return np.where((self._opacity > 0.5) | is_face, odds + _CUT_OUT, -5 * _CUT_OUT)

    def _paint(self, canvas: Image, colors: Floats, matte: Floats) -> None:
        """Draw a map on the photograph's canvas."""
        corners = np.add(mask_corners(matte > 0), [[-1], [1]])[[[0, 0], [1, 0], [1, 1], [0, 1]], [0, 1]]
        targets = self._placement(corners * _PIXEL + BOUNDS[0])
        window = Window.around(targets, canvas.shape)
        mesh = PiecewiseAffine(targets - window.corner, window.shape, [[0, 1, 2], [0, 2, 3]])
        composite([Layer(colors, mesh, corners)], Layer(matte, mesh, corners), canvas, window)


def _odds(relief: Relief) -> Floats:
    """The map of the log odds of seeing the head."""
    radius = np.minimum(relief.skull, 1 + np.maximum(relief.neck - 1, -0.1) * _BESIDE_NECK)
    return np.asarray(np.interp(radius, *_ODDS_BY_RADIUS) + np.interp(relief.inside, *_ODDS_BY_INSIDE))
