"""Drawing the faces of a `PhotoSpace`."""

from functools import lru_cache

import numpy as np
from scipy.ndimage import uniform_filter

from .._checks import Floats, Mask, as_image_shape
from ..alignment import fit_similarity, size_of
from ..appearance.resampling import reduced
from ..appearance.sources import load_image
from ..pixels import as_picture, from_working, with_channels
from ..view import View
from ..warping import PiecewiseAffine
from .face import Face
from .photo_space import Photograph, PhotoSpace
from .photo_texture import TextureCorrector, photograph_weights
from .presentation import Presentation

# How far the outline is smoothed, as a share of the face's size.
_ROUNDING = 0.09


class PhotoPainter:
    """Paints faces in one presentation, keeping what they share."""

    def __init__(self, space: PhotoSpace, presentation: Presentation) -> None:
        self._space, self._presentation = space, presentation
        self._align = presentation.align or ("eyes" if space.eyes else "points")
        self._background = with_channels(presentation.color(), space.appearance.channels)
        self._corrector = TextureCorrector(space)
        self._pixels = lru_cache(maxsize=4)(self._read)

    def paint(self, face: Face) -> View:
        """The picture of one face."""
        landmarks, (height, width) = self._place(face)
        left, top = np.floor(landmarks.min(axis=0)).clip(0, (width - 1, height - 1)).astype(int)
        right, bottom = (
            np.ceil(landmarks.max(axis=0) + 1).clip((left + 1, top + 1), (width, height)).astype(int)
        )
        box = slice(top, bottom), slice(left, right)
        pixels, alpha = self._face(face, landmarks - (left, top), (bottom - top, right - left))

        mask = np.zeros((height, width), bool)
        mask[box] = alpha > 0.999
        pixels = self._presentation.exposed(pixels, mask[box])
        dtype, behind = self._space.appearance.dtype, self._background
        image = np.tile(from_working(behind, dtype), (height, width, 1))
        image[box] = from_working(behind + alpha[..., None] * (pixels - behind), dtype)
        return View(as_picture(image), landmarks, mask)

    def _place(self, face: Face) -> tuple[Floats, tuple[int, int]]:
        """Where the face's landmarks go, and the size of its picture."""
        space, size = self._space, self._presentation.size
        points, (height, width) = space.landmarks_of(face), space.canvas
        if self._align == "eyes":
            points = fit_similarity(space.eye_centres(points), space.eye_centres(space.template))(points)
        elif self._align == "none" and face.sources:
            shares = [abs(weight) + 1e-12 for weight, _ in face.sources.values()]
            photographed = np.average([source.landmarks for source in face.sources], 0, shares)
            points = fit_similarity(points, photographed)(points)
            height, width = load_image("image", next(iter(face.sources)).image).shape[:2]
        if size is None:
            return points, (height, width)
        return (points + 0.5) * size / height - 0.5, as_image_shape(
            (size, round(width * size / height)), "size"
        )

    def _face(self, face: Face, points: Floats, shape: tuple[int, int]) -> tuple[Floats, Floats]:
        """The face's working pixels, and how opaque each is."""
        frame = self._space.appearance.frame
        warp = PiecewiseAffine(points, shape, frame.triangles)
        pixels = warp(frame.spread(self._corrector.correction(face)), frame.landmarks)
        for source, weight in photograph_weights(face).items():
            crop, landmarks = self._pixels(source, _shrink(source.landmarks, points))
            pixels += weight * warp(crop, landmarks, interpolation="bicubic", border="edge")
        return pixels, _softened(warp.mask)

    def _read(self, source: Photograph, shrink: float) -> tuple[Floats, Floats]:
        image = load_image("image", source.image)
        return reduced(image, source.landmarks, shrink, self._space.appearance.channels)


def _softened(mask: Mask) -> Floats:
    """Opacity just inside a polygon, with its corners rounded and its edge feathered."""
    side = round(_ROUNDING * max(mask.shape) / 2) * 2 + 1
    cover = mask.astype(np.float32)
    for _ in range(2):
        cover = uniform_filter(cover, side, mode="constant")
    ramp = np.clip((cover - 0.58) / 0.12, 0, 1) * mask
    alpha: Floats = ramp * ramp * (3 - 2 * ramp)
    return alpha


def _shrink(source: Floats, target: Floats) -> float:
    """How much a photograph is reduced, in coarse steps so that a continuum's faces share its blurring."""
    return float(2 ** (np.floor(2 * np.log2(max(size_of(source) / size_of(target), 1))) / 2))
