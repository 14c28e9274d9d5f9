"""Drawing a face that is made of photographs.

A stimulus is its photographs, each warped once at full resolution, plus a correction from the model. For a
photograph itself the correction is zero, so it comes back whole, whatever the model can express. Detail that
blending cancels is raised to its sources' local strength, as in Tiddeman, Burt and Perrett (2001).
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from facefold._core.caching import cached_property
from facefold._core.checks import Floats, Image
from facefold.appearance import AppearanceModel
from facefold.geometry.alignment import Similarity, size_of
from facefold.geometry.curves import smoothstep
from facefold.io.pixels import as_picture, from_working, to_working, with_channels
from facefold.rendering.view import View
from facefold.warping import PiecewiseAffine
from facefold.warping.compositing import Layer, blend, composite, plain_canvas
from facefold.warping.filters import blur, reduced
from facefold.warping.regions import Window, has_alpha

from .face import Face
from .photograph import HELD_PIXELS, Photograph, completed, matte
from .presentation import Presentation
from .scene import Scene

# Standard deviations of blurs, as shares of the face's size.
_SKIN_TEXTURE = 0.012
_NEIGHBOURHOOD = 0.035
# Shares of the mean face's brightness, from deep shade to about that of the darkest skin in good light.
_SHADED = (0.25, 0.45)
# The smoothest share of a face, which is taken to be plain skin.
_PLAIN_SKIN = 0.25
# Blended detail is raised by at most this many times the factor that unrelated people's would lose.
_MOST_GAIN = 2.0
# Textures in memory at once: a continuum shares a few, but an average may have hundreds.
_HELD = 4


class _Bands(NamedTuple):
    """A photograph's texture, what the model leaves of it, the fine part of that, and its local strength."""

    texture: Floats
    residual: Floats
    detail: Floats
    strength: Floats

    def grain(self) -> "_Bands":
        """Plain skin's share of the detail, which an antiface keeps: a mole or a hair has no opposite."""
        strength = np.minimum(self.strength, np.quantile(self.strength, _PLAIN_SKIN).astype(np.float32))
        detail = self.detail * (strength / self.strength) ** 1.5
        return _Bands(self.texture, detail, detail, strength)


class Placement(NamedTuple):
    """A face's landmarks in a picture (height, width), and the motion from there to a photograph's."""

    landmarks: Floats
    shape: tuple[int, int]
    locate: Callable[[Floats], Similarity]


class PhotoPainter:
    """Paints faces in one presentation, and remembers the last few photographs, which a continuum shares."""

    def __init__(self, appearance: AppearanceModel, presentation: Presentation, pixels: int) -> None:
        self._model, self._frame, self._presentation = appearance, appearance.frame, presentation
        self._image = lru_cache(max(HELD_PIXELS // pixels, _HELD))(Photograph.read)
        self._bands = lru_cache(_HELD)(self._decompose)
        self._reduced = lru_cache(_HELD)(self._reduce)
        self._change = lru_cache(1)(self._summed_residuals)

    def paint(self, face: Face, placement: Placement) -> View:
        """A picture of the face, on the presentation's background or in its scene."""
        landmarks, shape, locate = placement
        window, channels = Window.around(landmarks, shape), self._model.channels
        points = landmarks - window.corner
        mesh = PiecewiseAffine(points, window.shape, self._frame.triangles)
        # Of each photograph's own pixels a face shows no negative amount, and at most 1 in all.
        shown = {source: float(weight) for source, (_, weight) in face.sources.items() if weight > 0}
        total = max(sum(shown.values()), 1.0)
        shown = {source: weight / total for source, weight in shown.items()}

        correction = self._frame.spread(self._correction(face, shown, total - 1))
        layers = [Layer(correction, mesh, self._frame.landmarks)]
        for source, weight in shown.items():
            if len(layers) > _HELD:
                layers = [Layer(blend(layers, channels), mesh, points)]
            crop, marked = self._reduced(source, _shrink(source.landmarks, points))
            layers.append(Layer(crop, mesh, marked, gain=weight, interpolation="bicubic"))
        opacity, step = matte(mesh.mask)
        background = with_channels(self._presentation.color(), channels)

        def composited(layers: list[Layer]) -> View:
            canvas = plain_canvas((*shape, channels), self._model.dtype, background)
            mask = composite(layers, Layer(opacity, mesh, points / step), canvas, window)
            return View(as_picture(canvas), landmarks, mask)

        view, is_alone = composited(layers), self._presentation.region == "face"
        if is_alone and self._presentation.luminance is None:
            return view
        exposed = self._presentation.exposed(blend(layers, channels), view.mask[window])
        if is_alone:
            return composited([Layer(exposed, mesh, points)])
        scene = Scene(landmarks, self._frame.triangles, shape, channels)
        picture = scene.blended(face.scene, locate, self._flattened)
        scene.set_face(picture, np.where(mesh.mask[..., None], exposed, picture[window]), window)
        if self._presentation.region == "head":
            scene.cut_out(picture, background)
        return replace(view, image=as_picture(from_working(picture, self._model.dtype)))

    def _correction(self, face: Face, shown: dict[Photograph, float], excess: float) -> Floats:
        """The texture (pixels, channels) to add to the photographs that are shown."""
        wanted = self._explained(face.coefficients)
        if face.changes:  # The steps of a transform differ only by a factor.
            factor = next(iter(face.changes.values()))
            shares = tuple((source, round(weight / factor, 9)) for source, weight in face.changes.items())
            wanted += factor * self._change(shares)
        blended, own, detail, contrast = np.zeros((4, *wanted.shape), np.float32)
        strength = np.zeros((len(wanted), 1), np.float32)
        weights = {source: float(weight) for source, (_, weight) in face.sources.items() if weight}
        for index, (source, weight) in enumerate(weights.items()):
            bands = self._bands(source) if weight > 0 else self._bands(source).grain()
            blended += shown.get(source, 0.0) * bands.texture
            own += shown.get(source, 0.0) * bands.residual
            wanted += abs(weight) * bands.residual
            detail += abs(weight) * bands.detail
            contrast += (-1) ** index * abs(weight) * bands.detail
            strength += abs(weight) * bands.strength
        if len(weights) > 1 and not face.linear:
            by_chance = sum(map(abs, weights.values())) / math.hypot(*weights.values())
            wanted += self._lost_detail(detail, contrast, strength, _MOST_GAIN * by_chance)
        plain = blended + (1 - sum(shown.values())) * self._model.texture.mean
        change = wanted - plain
        if excess > 1e-6:  # A caricature, which wants more than the whole of its photographs.
            change = _in_lightness(change, plain) * self._is_lit(plain) + (change - excess * own).mean(axis=0)
        return np.asarray(plain - blended + _within_range(change, plain))

    def _is_lit(self, texture: Floats) -> Floats:
        """0 where a texture is in deep shade, and so differs from the mean face's only by its light."""
        return smoothstep(self._brightness(texture) / self._usual_brightness, *_SHADED)

    @cached_property
    def _usual_brightness(self) -> Floats:
        return self._brightness(self._model.texture.mean).clip(1e-3)

    def _brightness(self, texture: Floats) -> Floats:
        return self._blurred(with_channels(texture, 1), _NEIGHBOURHOOD)

    def _lost_detail(self, detail: Floats, contrast: Floats, strength: Floats, most_gain: float) -> Floats:
        """What raises blended detail to a local strength.

        Over the whole training set, as halfway from its women to its men, it cancels to nothing. The rest
        then comes from ``contrast``, the photographs' detail with alternating signs: skin, but nobody's.
        """
        needed = strength / self._local_strength(detail)
        gain = np.minimum(needed, most_gain)
        lost: Floats = detail * (gain - 1)
        if (gain < needed).any():
            lacking = strength * np.sqrt(1 - np.square(gain / needed))
            lost += contrast * (lacking / self._local_strength(contrast))
        return lost

    def _explained(self, coefficients: Floats) -> Floats:
        return self._model.texture.decode(coefficients[self._model.n_shape :])

    def _summed_residuals(self, weights: tuple[tuple[Photograph, float], ...]) -> Floats:
        """Without their fine detail, which would be noise on another's skin."""
        bands = ((float(weight), self._bands(source)) for source, weight in weights)
        return np.asarray(sum(weight * (each.residual - each.detail) for weight, each in bands))

    def _flattened(self, source: Photograph) -> Image:
        """A photograph over the background, if it has transparent parts."""
        if not has_alpha(image := self._image(source)):
            return image
        alpha, color = to_working(image[..., -1]), self._presentation.color()
        return np.asarray(color + alpha * (to_working(image) - color))

    def _read(self, source: Photograph) -> tuple[Image, Floats]:
        return completed("image", self._image(source), source.landmarks)

    def _decompose(self, source: Photograph) -> _Bands:
        texture = self._frame.sample(*self._read(source), self._model.channels)
        residual = texture - self._explained(source.coefficients)
        detail = residual - self._blurred(residual, _SKIN_TEXTURE)
        return _Bands(texture, residual, detail, self._local_strength(detail))

    def _local_strength(self, detail: Floats) -> Floats:
        power = np.einsum("pc,pc->p", detail, detail)[:, None]
        return np.sqrt(np.maximum(self._blurred(power, _NEIGHBOURHOOD), np.float32(1e-10)))

    def _blurred(self, texture: Floats, share: float) -> Floats:
        return self._frame.gather(blur(self._frame.spread(texture), share * max(self._frame.shape)))

    def _reduce(self, source: Photograph, shrink: float) -> tuple[Floats, Floats]:
        return reduced(*self._read(source), shrink, self._model.channels)


def _shrink(source: Floats, target: Floats) -> float:
    """How much a photograph is reduced, in half octaves so that a continuum's faces share its blurring."""
    octaves = np.log2(max(size_of(source) / size_of(target), 1))
    return float(2 ** (np.floor(2 * octaves) / 2))


def _in_lightness(change: Floats, start: Floats) -> Floats:
    """A change's pattern of light and dark, in the hues that are there. Exaggerated hues would turn green."""
    levels, pattern = with_channels(start, 1), with_channels(change - change.mean(axis=0), 1)
    return pattern * np.divide(start, levels, out=np.ones_like(start), where=levels > 0)


def _within_range(change: Floats, start: Floats) -> Floats:
    """A change that eases off as it nears black or white, where it would be clipped."""
    room = np.maximum(np.where(change > 0, 1 - start, start), np.float32(1e-3))
    eased: Floats = change / np.sqrt(np.sqrt(1 + np.square(np.square(change / room))))
    return eased
