"""How stimuli are shown: their alignment, background and luminance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facefold._core.checks import MAX_SIDE, Floats, Image, Mask, as_choice, as_count, as_floats, as_number
from facefold.io.pixels import from_linear, to_linear, to_working

ALIGNMENTS = ("eyes", "points", "none")
REGIONS = ("face", "head", "picture")
_MOST_STOPS = 12
# Of linear light in the primaries of sRGB.
_LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)


@dataclass(frozen=True)
class Presentation:
    """How stimuli are shown.

    Parameters
    ----------
    background : str or (red, green, blue)
        A colour's name, such as "white" or "#808080", or levels from 0 to 255.
    align : {"eyes", "points", "none"}, optional
        For photographs: put the eyes of every face at the same pixels, fit all its landmarks to the mean
        face's, or leave it where it was photographed. By default "eyes", if the model knows them; but
        uncropped whole pictures stay in place if each has only one photograph's scene.
    luminance : float or "match", optional
        Give every face this mean relative luminance, between 0 and 1, or the mean of them all.
    size : int, optional
        The pictures' height in pixels. By default that of the model's photographs, or 512 for meshes.
    yaw : float
        The angle to draw them from. At 0 a photograph keeps its own.
    region : {"face", "head", "picture"}
        For photographs: the face alone, with its hair, ears and neck, or with the whole scene.
    margin : float, optional
        For photographs: crop to the mean face, with this share of its height on every side.
    """

    background: str | Sequence[float] = "gray"
    align: str | None = None
    luminance: float | str | None = None
    size: int | None = None
    yaw: float = 0.0
    region: str = "face"
    margin: float | None = None

    def __post_init__(self) -> None:
        as_choice("region", self.region, REGIONS)
        if self.margin is not None:
            as_number("margin", self.margin, 0, 2)
        if self.align is not None:
            as_choice("align", self.align, ALIGNMENTS)
        if self.luminance is not None and self.luminance != "match":
            as_number("luminance", self.luminance, 0.001, 0.9)
        if self.size is not None:
            as_count("size", self.size, 16, MAX_SIDE)
        self.color()

    def color(self) -> Floats:
        """The background as RGB from 0 to 1."""
        from PIL import ImageColor

        levels = self.background
        if isinstance(levels, str):
            try:
                levels = ImageColor.getrgb(levels)[:3]
            except ValueError:
                raise ValueError(
                    f"background must be a colour such as white or #404040, not {levels!r}"
                ) from None
        color = as_floats("background", levels, (3,), dtype=np.float32) / np.float32(255)
        if color.min() < 0 or color.max() > 1:
            raise ValueError(f"background must have levels from 0 to 255, not {self.background}")
        return color

    def exposed(self, pixels: Floats, inside: Mask) -> Floats:
        """Working pixels, with those inside at the luminance asked for. Highlights bend and never clip."""
        if (target := self.luminance) is None or isinstance(target, str):
            return pixels
        from scipy.optimize import brentq

        light = to_linear(pixels.clip(0, 1))
        measured = light[inside]

        def excess(stops: float) -> float:
            return _luminance(_brightened(measured, stops)) - target

        if not excess(-_MOST_STOPS) < 0 < excess(_MOST_STOPS):
            raise ValueError(f"no exposure gives this face a mean luminance of {target:g}")
        return from_linear(_brightened(light, brentq(excess, -_MOST_STOPS, _MOST_STOPS, xtol=1e-4)))


def mean_luminance(image: Image, mask: Mask) -> float:
    """The mean relative luminance of an sRGB picture inside a mask."""
    return _luminance(to_linear(to_working(image[mask][None])[0].clip(0, 1))) if mask.any() else 0.0


def _brightened(light: Floats, stops: float) -> Floats:
    gain = np.float32(2**stops)
    # Bent on the way down too, a clipped highlight would stay white while the rest went black.
    return np.asarray(light * gain / (1 + max(gain - 1, 0) * light.max(axis=-1, keepdims=True)))


def _luminance(light: Floats) -> float:
    means = light.mean(axis=0, dtype=np.float64)
    return float(means @ _LUMINANCE if len(means) == 3 else means[0])
