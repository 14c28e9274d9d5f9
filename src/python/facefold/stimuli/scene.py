"""What lies round a stimulus's face: the hair, ears, neck and scene of its photographs.

Each photograph follows the face near it, and keeps still far away. Hair and neck need no landmarks: several
photographs are aligned there to their mean by the demons of Thirion (1998). Lengths are in sizes of the face.
"""

from collections.abc import Callable, Mapping
from itertools import islice

import numpy as np

from facefold import _core
from facefold._core.checks import Floats, Image, Indices, Mask
from facefold.geometry.alignment import Similarity
from facefold.geometry.curves import gaussian, smoothstep
from facefold.geometry.surface import grid_triangles
from facefold.io.pixels import color_channels, with_channels
from facefold.synthesis.lifting.matting import segment
from facefold.warping import PiecewiseAffine
from facefold.warping.compositing import Layer, blend, composite
from facefold.warping.filters import blur, cropped, downsample, inpaint, read_maps, reduced, upsample
from facefold.warping.regions import Window, is_shown, pixel_grid

from .photograph import Photograph
from .skin_color import FLARE, SHADE, skin_before, skin_likeness

# The grid's step. It is up to twice that where a picture would have more cells a side than this.
_STEP, _CELLS = 1 / 40, 200
# The face moves what lies this near it. Photographs are aligned about this far out.
_NEAR, _FAR = 0.6, 1.5
# The width of every soft edge.
_FEATHER = 0.1
# The blur of each round of the demons, and the faintest edge that they follow.
_BLURS, _FAINT = np.repeat([0.16, 0.11, 0.07], 4), 0.1
# Those blurs leave no detail that a grid of this step lacks.
_FLOW_STEP = 1 / 20
# Below the chin, clothes may differ from the backdrop by as little as this.
_CHIN, _FAINT_CLOTHES = 0.5, 0.05
# Photographs that are drawn in one pass.
_TOGETHER = 4
# Rows that are tinted together, so that a large picture needs no second copy.
_STRIP = 128
# One that is reduced by less than this needs a blur of under 0.3 pixels, which changes nothing.
_UNBLURRED = 1.16
# A backdrop is not plain if over this share of its border differs. Tall hair alone comes to less.
_CLUTTER = 0.15
# Half a neck's width, and the log odds of seeing the head by distance from it or the face.
_NECK, _ODDS = 0.2, ((0, 0.05, 0.3, 0.7, 1.1), (8, 1.5, 0, -1, -6))
# The distances from the face to the farther top corner over which a picture comes to be tightly cropped.
_HEADROOM = (1.0, 0.7)
# Skin at these levels is partly clipped, and is taken to go on this far above white.
_BLOWN, _ABOVE_WHITE = (0.8, 0.9), 0.6


class Scene:
    """A grid over a picture (height, width), on which photographs are warped round a face's landmarks."""

    def __init__(self, landmarks: Floats, triangles: Indices, shape: tuple[int, int], channels: int) -> None:
        from scipy.ndimage import distance_transform_edt

        size, last = float(np.ptp(landmarks, axis=0).max()), np.subtract(shape, 1)
        self._step = max(float(np.clip(max(shape) / _CELLS, _STEP * size, 2 * _STEP * size)), 1)
        self._landmarks, self._size, self._channels = landmarks, size / self._step, channels
        self._cells = pixel_grid(np.ceil(last / self._step + 1).astype(int).tolist())
        self._grid = np.minimum(self._cells * self._step, last[::-1])
        rows, columns, _ = self._cells.shape
        self._mesh = PiecewiseAffine(self._grid.reshape(-1, 2), shape, grid_triangles(rows, columns))
        self._face = PiecewiseAffine(landmarks / self._step, (rows, columns), triangles)
        outside, inside = distance_transform_edt(~self._face.mask), distance_transform_edt(self._face.mask)
        x, y = np.moveaxis(self._cells - landmarks.mean(axis=0) / self._step, 2, 0)[..., None] / self._size
        self._x, self._y = abs(x), y
        self._distance = ((outside - inside) / self._size).astype(np.float32)[..., None]
        self._shown = np.ones((rows, columns))  # how much of each cell the photographs show

    def blended(
        self,
        shares: Mapping[Photograph, float],
        locate: Callable[[Floats], Similarity],
        read: Callable[[Photograph], Image],
    ) -> Floats:
        """The photographs' mean, as working pixels. ``locate`` leads from the picture to one's landmarks.

        Each is inpainted beyond its own border, so that no other's skin shows there at more than its share.
        """
        motions, places, looks = [locate(source.landmarks) for source in shares], [], []
        for source, motion in zip(shares, motions, strict=True):
            offsets = self._face.interpolate(motion.inverse()(source.landmarks) - self._landmarks)
            follows = smoothstep(self._distance, _NEAR, 0)
            places.append(self._grid + inpaint(offsets, self._face.mask) * follows)
            image, place, step = read(source), motion(places[-1]), self._step * motion.scale
            crop = cropped(image, place.reshape(-1, 2), step, step, self._channels)
            looks.append(np.dstack([read_maps(crop.pixels, crop.locate(place)), is_shown(image, place)]))
        weights = np.array(list(shares.values()), np.float32)
        flows = self._flows([self._features(look[..., :-1]) for look in looks], weights)
        reached = self._cells + flows
        moved = np.array([read_maps(*each) for each in zip(looks, reached, strict=True)])

        # A flow may lead off the grid, whose last row would be drawn out into streaks.
        shown = (moved[..., -1] > 0.99) & is_shown(self._distance, reached)
        fading = shown * [np.maximum(2 * blur(each, _FEATHER * self._size) - 1, 1e-3) for each in shown]
        covers = weights[:, None, None] * fading / np.maximum(fading.max(axis=0), 1e-30)
        fills = [inpaint(each, known) for each, known in zip(moved[..., :-1], shown, strict=True)]
        lacks = 1.001 * weights[:, None, None] - covers  # never all zero
        filled = np.einsum("syx,syxc->yxc", lacks / lacks.sum(axis=0), fills)
        self._shown = covers.sum(axis=0)
        rest = (1 - self._shown).round(5).ravel()  # A triangle of weight zero costs nothing.
        fill = Layer(filled, self._mesh, self._mesh.target / self._step, rest)
        layers = map(self._layer, map(read, shares), motions, places + self._step * flows, covers)
        picture = blend([fill, *islice(layers, _TOGETHER)], self._channels)
        while more := list(islice(layers, _TOGETHER)):
            picture += blend(more, self._channels)
        return picture

    def set_face(self, picture: Floats, face: Floats, window: Window) -> None:
        """Lay a face's pixels over a window of the picture, whose skin takes on their colour."""
        from scipy.ndimage import binary_fill_holes

        old, covered, inside = downsample(picture, self._step), picture[window].copy(), self._face.mask
        picture[window] = face
        new, picture[window] = downsample(picture, self._step), covered
        both = skin_likeness(old, old[inside]) * skin_likeness(new, new[inside])
        trusted = both * (self._distance[..., 0] < -_FEATHER / 2)
        before, after = (blur(inpaint(each, trusted), _FEATHER * self._size) for each in (old, new))
        white = 1 + _ABOVE_WHITE * float(smoothstep(before[inside].max(axis=1).mean(), *_BLOWN))
        gain = (after + FLARE) / (before + FLARE)
        gain *= (white + FLARE - before) / (white + FLARE - after.clip(0, 1))

        # Only ears, forehead and neck are tinted, and no wall that has their colour.
        x, y = self._x, self._y
        below_chin = smoothstep(y - x, 0, _FEATHER) * (y > 0)
        near = np.maximum(blur(self._head(old), 1)[..., None] > 0.15, below_chin)
        grain = self._step / 6
        spacing = max(1.5 * grain, 1)
        skin = skin_before(self._beside(old), downsample(picture, spacing, grain), old[inside], 2 * SHADE)
        # On the jaw and under the chin, shadows are skin however black they are.
        jaw = smoothstep(self._distance - 2 * _FEATHER * (y > 2 * x), _FEATHER, 0) * (y > 0)
        usual = before[inside][:, 0].mean() + FLARE
        shadow = smoothstep(downsample(picture[..., 0], spacing) / usual, 1.5, 0.5)
        skin = np.maximum(skin, upsample(blur(jaw[..., 0], 1), self._step / spacing, skin.shape) * shadow)
        if after[inside].mean() > before[inside].mean():  # Or its edge would stay dark.
            skin = np.minimum(2 * blur(skin, self._step / 4 / spacing), 1)
        tint = (gain - 1) * blur(near, 0.5)
        for top in range(0, len(picture), _STRIP):
            strip = picture[top : top + _STRIP]
            changes = upsample(tint, self._step, strip.shape, top)
            _core.layers.tint(strip, changes, upsample(skin, spacing, strip.shape, top), usual, white)

        # Above the brows, a fringe is the picture's own or none. What skin encloses is a highlight instead.
        brows = np.quantile(self._landmarks[:, 1], 0.1) / self._step
        is_bare = np.maximum(both, binary_fill_holes(both > 0.8))
        hair = smoothstep(self._cells[..., 1], brows + 1, brows - 1) * (1 - blur(is_bare, 1))
        opacity = smoothstep(self._distance[..., 0] + 1 / self._size, 0, -_FEATHER / 2) * (1 - hair)
        layer = Layer.unwarped(face)
        matte = Layer(opacity, layer.mesh, (layer.source + window.corner) / self._step)
        composite([layer], matte, picture, window)

    def cut_out(self, picture: Floats, color: Floats) -> None:
        """Put a working colour in place of all but the head and neck, even where it shows through hair."""
        small = downsample(picture, self._step)
        is_head = self._head(small)
        inner, outer = blur(is_head, 1) > 0.9, blur(is_head, 1.5) < 0.03
        head, plate = (self._enlarged(inpaint(small, known)) for known in (inner, outer))
        # In between, a pixel's opacity is how far its colour has gone from the backdrop's to the head's.
        span = head - plate
        gone = np.einsum("yxc,yxc->yx", picture - plate, span)
        share = gone / (np.einsum("yxc,yxc->yx", span, span) + FLARE**2)
        sure, possible = (self._enlarged(blur(known, 1)) for known in (inner, ~outer & (self._shown > 0)))
        opacity = np.maximum(share.clip(0, 1)[..., None], smoothstep(sure, 0.3, 0.9))
        picture += (1 - opacity) * (color - plate)
        above_collar = self._enlarged(smoothstep(np.hypot(self._x, self._y.clip(0)), 1, 1 - 2 * _FEATHER))
        picture[:] = color + smoothstep(possible, 0.2, 0.9) * above_collar * (picture - color)

    def _head(self, look: Floats) -> Mask:
        """The cells of the head and neck."""
        from scipy.ndimage import binary_fill_holes, binary_opening, binary_propagation

        distance = np.minimum(self._distance, np.where(self._y > 0, self._x - _NECK, np.inf))[..., 0]
        # With little room above the face, hair would fill the part that is taken for the scene.
        is_tight = smoothstep(distance[0].max(), *_HEADROOM)
        distance *= 1 - 0.75 * is_tight * (smoothstep(self._x, 0.6, 0.4) * (self._y < 0))[..., 0]
        above_shoulders = smoothstep(self._y[..., 0], _CHIN - _FEATHER, _FEATHER)
        chance = segment(with_channels(look, 3), np.interp(distance, *_ODDS), above_shoulders)
        is_head = binary_opening(chance > 0.5)
        return np.asarray(binary_fill_holes(binary_propagation(self._face.mask, mask=is_head)))

    def _layer(self, image: Image, motion: Similarity, places: Floats, cover: Floats) -> Layer:
        """A photograph, of which the grid shows the places that a motion leads to."""
        points = motion(places.reshape(-1, 2))
        if motion.scale > _UNBLURRED or color_channels(image) > self._channels:
            image, points = reduced(image, points, motion.scale, self._channels)
        return Layer(image, self._mesh, points, cover.ravel(), interpolation="bicubic")

    def _enlarged(self, maps: Floats) -> Floats:
        """Maps of the grid, at the picture's size and with an axis of channels."""
        return upsample(np.atleast_3d(maps), self._step, self._mesh.shape)

    def _beside(self, look: Floats) -> Floats:
        """The colours (2, channels) at the picture's sides, level with the face."""
        return np.asarray(look[abs(self._y[:, 0, 0]).argmin(), [0, -1]])

    def _features(self, look: Floats) -> Floats:
        """Where skin is, and where the backdrop is not. Unlike colours, these are alike in everyone."""
        border = np.vstack([look[0], look[: len(look) // 2, 0], look[: len(look) // 2, -1]])
        backdrop = np.median(border, axis=0)
        # A backdrop is seldom lit evenly, so a white shirt is told only from the part that is near it.
        beside = self._beside(look)
        head = np.abs(look - backdrop).max(axis=2) / _FAINT
        clothes = np.abs(look - beside.mean(axis=0)).max(axis=2) / _FAINT_CLOTHES
        figure = smoothstep(np.where(self._y[..., 0] > _CHIN, clothes, head), 1, 3)
        skin = skin_before(np.array([backdrop, *beside]), look, look[self._face.mask])
        features = np.dstack([skin, np.maximum(figure, skin)])
        # In a real scene, whatever lies round the head would be taken for hair or skin.
        if np.mean(np.abs(border - backdrop).max(axis=1) > 2 * _FAINT) > _CLUTTER:
            is_head = smoothstep(blur(self._head(look), 1.5), 0, 0.5)[..., None]
            features *= np.maximum(is_head, smoothstep(self._y, _CHIN, _CHIN + 2 * _FEATHER))
        return features.astype(np.float32)

    def _flows(self, features: list[Floats], weights: Floats) -> Floats:
        """For each photograph, the steps (rows, columns, 2) from the mean's cells to its own."""
        shrink = max(_FLOW_STEP * self._size, 1)
        distance, *features = (downsample(each, shrink) for each in (self._distance, *features))
        free = smoothstep(distance, 0, _FEATHER) * gaussian(distance, 0, _FAR)
        cells = pixel_grid(distance.shape)
        flows = np.zeros((len(weights), *cells.shape), np.float32)
        for sigma in (_BLURS * self._size / shrink).tolist() if len(weights) > 1 else ():
            moved = map(read_maps, features, cells + flows)
            warped = np.array([blur(each, sigma / 3) for each in moved])
            mean = np.tensordot(weights, warped, 1)
            for flow, each in zip(flows, warped, strict=True):
                gradients, errors = np.array(np.gradient((mean + each) / 2, axis=(1, 0))), mean - each
                push = np.einsum("dyxc,yxc->yxd", gradients, errors)
                squares = gradients[0] ** 2 + gradients[1] ** 2 + (errors / (2 * sigma)) ** 2
                stiffness = squares[..., :1] + squares[..., 1:]
                flow += free * blur(push, sigma) / (blur(stiffness, sigma) + (_FAINT / sigma) ** 2)
                flow[:] = blur(flow, sigma / 2) * (distance > 0)
            flows -= np.tensordot(weights, flows, 1)
        steps = np.array([upsample(shrink * flow, shrink, self._cells.shape) for flow in flows])
        return steps * (self._distance > 0)
