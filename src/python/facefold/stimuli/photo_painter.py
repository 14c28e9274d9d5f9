"""Drawing the faces of a `PhotoSpace`."""

from functools import lru_cache

import numpy as np
from scipy.ndimage import uniform_filter

from .._checks import Floats, Mask, as_count, as_image_shape
from ..alignment import fit_similarity, size_of
from ..appearance.resampling import reduced
from ..appearance.training import load_image
from ..pixels import as_picture, from_working, with_channels
from ..view import View
from ..warping import PiecewiseAffine
from .face import Face
from .photo_space import Photograph, PhotoSpace
from .photo_texture import TextureCorrector, photograph_weights
from .presentation import Presentation, over, with_luminance

# How far the outline is smoothed, as a share of the face's size.
_ROUNDING = 0.09
# The corners and the middles of the sides, as shares of a picture.
_RIM = np.array([[0, 0], [0.5, 0], [1, 0], [1, 0.5], [1, 1], [0.5, 1], [0, 1], [0, 0.5]])


class PhotoPainter:
    """Paints faces in one presentation, keeping what they share."""

    def __init__(self, space: PhotoSpace, presentation: Presentation) -> None:
        self._space, self._presentation = space, presentation
        self._align = presentation.align or ("eyes" if space.eyes else "points")
        self._corrector = TextureCorrector(space)
        self._pixels = lru_cache(maxsize=4)(self._read)

    def paint(self, face: Face) -> View:
        """The picture of one face."""
        appearance = self._space.appearance
        landmarks, shape = self._place(face)
        inner = landmarks[self._space.modelled]
        low = np.clip(np.floor(inner.min(axis=0)), 0, np.array(shape[::-1]) - 1).astype(int)
        high = np.clip(np.ceil(inner.max(axis=0)) + 1, low + 1, shape[::-1]).astype(int)
        box = slice(low[1], high[1]), slice(low[0], high[0])
        pixels, alpha = self._face(face, inner - low, (high[1] - low[1], high[0] - low[0]))

        if self._presentation.background is None and face.sources:
            surround = self._surround(face, landmarks, shape)
            image, behind = from_working(surround, appearance.dtype), surround[box]
        else:
            color = self._presentation.color()
            behind = with_channels(color, appearance.channels)
            image = np.tile(from_working(behind, appearance.dtype), (*shape, 1))
        mask = np.zeros(shape, bool)
        mask[box] = alpha[..., 0] > 0.999
        if isinstance(self._presentation.luminance, float | int):
            pixels = with_luminance(pixels, mask[box], self._presentation.luminance)
        image[box] = over(pixels, alpha, behind, appearance.dtype)
        return View(as_picture(image), landmarks, mask)

    def _place(self, face: Face) -> tuple[Floats, tuple[int, int]]:
        """Where the face's landmarks go, and the size of its picture."""
        space = self._space
        points, (height, width) = space.landmarks_of(face), space.canvas
        if self._align == "eyes":
            points = fit_similarity(space.eye_centres(points), space.eye_centres(space.template))(points)
        elif self._align == "none" and face.sources:
            where = sum(share * source.landmarks for source, share in _shares(face, 0).items())
            points = fit_similarity(points[space.modelled], np.asarray(where)[space.modelled])(points)
            height, width = load_image("image", next(iter(face.sources)).image).shape[:2]
        if self._presentation.size is None:
            return points, (height, width)
        zoom = as_count("size", self._presentation.size, 16) / height
        return (points + 0.5) * zoom - 0.5, as_image_shape(
            (round(height * zoom), round(width * zoom)), "size"
        )

    def _face(self, face: Face, points: Floats, shape: tuple[int, int]) -> tuple[Floats, Floats]:
        """The face's working pixels, and how opaque each is."""
        frame = self._space.appearance.frame
        warp = PiecewiseAffine(points, shape, frame.triangles)
        pixels = warp(frame.spread(self._corrector.correction(face)), frame.landmarks)
        for source, weight in photograph_weights(face).items():
            own = source.landmarks[self._space.modelled]
            crop, offset = self._pixels(source, _shrink(own, points), False)
            pixels += weight * warp(crop, own - offset, interpolation="bicubic", border="edge")
        return pixels, _softened(warp.mask)

    def _surround(self, face: Face, landmarks: Floats, shape: tuple[int, int]) -> Floats:
        """The photographs around the face, blended as they follow its landmarks."""
        modelled = self._space.modelled
        low = np.minimum(landmarks.min(axis=0) - 8, 0)
        rim = low + _RIM * (np.maximum(landmarks.max(axis=0) + 8, np.array(shape[::-1]) - 1) - low)
        target = np.vstack([landmarks, rim])
        warp = PiecewiseAffine(target, shape)
        blend = np.zeros((*shape, self._space.appearance.channels), np.float32)
        for source, share in _shares(face, 1).items():
            back = fit_similarity(landmarks[modelled], source.landmarks[modelled])
            whole, _ = self._pixels(source, _shrink(source.landmarks[modelled], landmarks[modelled]), True)
            blend += share * warp(
                whole, np.vstack([source.landmarks, back(rim)]), interpolation="bicubic", border="edge"
            )
        return blend

    def _read(self, source: Photograph, shrink: float, whole: bool) -> tuple[Floats, Floats]:
        """A photograph's working pixels, or those around its face, and where they start."""
        image = load_image("image", source.image)
        points = np.array([(0, 0), image.shape[1::-1]], float) if whole else source.landmarks
        pixels, moved = reduced(image, points, shrink, self._space.appearance.channels)
        return pixels, points[0] - moved[0]


def _softened(mask: Mask) -> Floats:
    """Opacity (height, width, 1) just inside a polygon, with its corners rounded and its edge feathered."""
    side = round(_ROUNDING * max(mask.shape) / 2) * 2 + 1
    cover = mask.astype(np.float32)
    for _ in range(2):
        cover = uniform_filter(cover, side, mode="constant")
    ramp = np.clip((cover - 0.58) / 0.12, 0, 1) * mask
    alpha: Floats = (ramp * ramp * (3 - 2 * ramp))[..., None]
    return alpha


def _shares(face: Face, part: int) -> dict[Photograph, float]:
    """Each photograph's share in the face's shape (0) or texture (1), whatever its sign."""
    sizes = np.abs([weights[part] for weights in face.sources.values()]) + 1e-12
    return dict(zip(face.sources, (sizes / sizes.sum()).tolist(), strict=True))


def _shrink(source: Floats, target: Floats) -> float:
    """How much a photograph is reduced, in coarse steps so that a continuum's faces share its blurring."""
    return float(2 ** (np.floor(2 * np.log2(max(size_of(source) / size_of(target), 1))) / 2))
