"""The reference frame: the mean shape in pixels, on which textures are compared."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from facefold._core.caching import cached_property
from facefold._core.checks import (
    Floats,
    Image,
    Indices,
    Mask,
    as_count,
    as_image,
    as_triangles,
    frozen,
    require_finite,
    sealed,
)
from facefold.geometry.alignment import Similarity, align_all, fit_similarity, size_of
from facefold.geometry.surface import signed_areas
from facefold.io.archive import Record
from facefold.io.pixels import as_picture, color_channels, from_working
from facefold.rendering.view import View
from facefold.warping import PiecewiseAffine, triangulate
from facefold.warping.filters import blur, inpaint, reduced
from facefold.warping.regions import has_alpha, is_shown, nearest_pixel
from facefold.warping.triangulation import boundary_sides

from .landmark_checks import as_landmarks, require_on_image

MIN_SIZE = 8
MAX_SIZE = 4096
# Pixels around the mesh, so that interpolation at its edge stays inside the frame.
_BORDER = 2
# Interpolation alone is blur enough for a picture that shrinks by less than this.
_ALIASING_SHRINK = 1.25
# The default size keeps all the colour textures within about this much memory.
_TEXTURE_BYTES = 1 << 29
# A triangle keeps at least this share of its area on the mean face, give or take the tolerance.
_LEAST_SHARE = 0.25
_TOLERANCE = 0.01
_MAX_ROUNDS = 100


class ReferenceFrame:
    """A mesh on a pixel grid. A *texture* is the (n_pixels, 1 or 3) working pixels inside it, row by row.

    Parameters
    ----------
    landmarks : (k, 2) array
        The mean shape, in the frame's pixels.
    triangles : (t, 3) int array, optional
        Delaunay's by default.

    Attributes
    ----------
    shape : (height, width)
    mask : (height, width) bool array
    n_pixels : int
    """

    def __init__(self, landmarks: ArrayLike, triangles: ArrayLike | None = None) -> None:
        self.landmarks = frozen(as_landmarks("landmarks", landmarks))
        if triangles is None:
            triangles = triangulate(self.landmarks)
        self.triangles: Indices = frozen(as_triangles(triangles, len(self.landmarks)))
        width, height = (int(np.ceil(edge)) + _BORDER + 1 for edge in self.landmarks.max(axis=0))
        longest = MAX_SIZE + 4 * _BORDER
        self.shape = (
            as_count("the frame's height", height, 1, longest),
            as_count("the frame's width", width, 1, longest),
        )
        self._warp = PiecewiseAffine(self.landmarks, self.shape, self.triangles)
        self.mask: Mask = frozen(self._warp.mask)
        self._inside = np.flatnonzero(self.mask)
        self.n_pixels = len(self._inside)
        if not self.n_pixels:
            raise ValueError("the mean shape's triangles cover no pixel")

    @classmethod
    def from_shapes(
        cls, shapes: Sequence[Floats] | Floats, size: int, triangles: ArrayLike | None = None
    ) -> Self:
        """The frame of the Procrustes mean of shapes (k, 2), with its longer side ``size`` pixels."""
        mean, _ = align_all(shapes, scale=True)
        scale = as_count("size", size, MIN_SIZE, MAX_SIZE) / np.ptp(mean, axis=0).max()
        return cls((mean - mean.min(axis=0)) * scale + _BORDER, triangles)

    def checked(self, landmarks: ArrayLike, name: str = "landmarks") -> Floats:
        """The landmarks as float64, or a ValueError if they are not in this frame's scheme."""
        return as_landmarks(name, landmarks, self.landmarks)

    def placement(self, landmarks: Floats) -> Similarity:
        """The motion that lays the mean shape on the landmarks."""
        return fit_similarity(self.landmarks, landmarks)

    def aligned(self, landmarks: Floats) -> Floats:
        """The landmarks in the frame: their offset from the mean holds no shift, turn or change of size."""
        return self.placement(landmarks).inverse()(landmarks)

    def sample(self, image: ArrayLike, landmarks: ArrayLike, channels: int | None = None) -> Floats:
        """A photograph's texture, with its own colour channels unless told. Large faces do not alias.

        What is transparent or beyond the border is inpainted.
        """
        photograph, points = as_image("image", image), self.checked(landmarks)
        require_on_image("landmarks", points, photograph)
        shrink = size_of(points) / size_of(self.landmarks)
        pixels, places = reduced(photograph, points, shrink, channels or color_channels(photograph))
        require_finite("the face in image", pixels)
        picture = self._warp(pixels, places, border="edge")
        if (is_missing := self.missing(photograph, points)).any():
            # Pixels beside a hole have some of its colour.
            is_known = self.mask & (blur(is_missing, 0.7) == 0)
            if is_known.any():
                picture = inpaint(picture, is_known)
        return self.gather(picture)

    def missing(self, image: Image, landmarks: Floats) -> Mask:
        """The frame's pixels (height, width) where a photograph has ended, or is transparent."""
        if not has_alpha(image) and is_shown(image, landmarks).all():
            return np.zeros(self.shape, bool)
        return self.mask & ~is_shown(image, self._warp.interpolate(landmarks))

    def gather(self, picture: Image) -> Image:
        """The texture in a picture (height, width, channels) of the frame."""
        return picture.reshape(self.mask.size, -1).take(self._inside, axis=0)

    def spread(self, texture: Image) -> Image:
        """A texture as a picture (height, width, channels), each pixel outside the mesh like the nearest."""
        return texture.reshape(self.n_pixels, -1).take(self._nearest, axis=0)

    def paint(
        self, texture: Floats, landmarks: Floats, shape: tuple[int, int], dtype: DTypeLike = np.float32
    ) -> View:
        """A picture (height, width) of a texture stretched onto landmarks, black outside them."""
        warp = PiecewiseAffine(landmarks, shape, self.triangles)
        shrink = size_of(self.landmarks) / max(size_of(landmarks), 1.0)
        if shrink < _ALIASING_SHRINK:
            image = warp(self.spread(from_working(texture, dtype)), self.landmarks)
        else:
            picture = self.spread(texture.astype(np.float32, copy=False))
            pixels, points = reduced(picture, self.landmarks, shrink, picture.shape[2])
            image = warp(from_working(pixels, dtype), points, border="edge")
        return View(as_picture(image), landmarks, warp.mask)

    def unfolded(self, points: Floats, real: Sequence[Floats] = ()) -> Floats:
        """Landmarks (k, 2) in the frame, with the corners of each crushed or folded triangle pushed apart.

        A caricature may put an iris below its lid, which draws as a jagged seam. A triangle may be as thin as
        it is in any of the ``real`` shapes, so a real face is never changed.
        """
        usual = signed_areas(self.landmarks[self.triangles])
        # Triangles on the mesh's edge fold wherever a real outline is hollow.
        guarded = (usual != 0) & ~boundary_sides(self.triangles).any(axis=1)
        triangles, usual = self.triangles[guarded], usual[guarded]
        shares = [signed_areas(shape[triangles]) / usual for shape in real]
        least = np.min(shares, axis=0, initial=_LEAST_SHARE)
        points = points.copy()
        for _ in range(_MAX_ROUNDS):
            corners = points[triangles]
            lacking = np.maximum(least - signed_areas(corners) / usual, 0)
            if not (lacking > _TOLERANCE).any():
                break
            # An area grows fastest when a corner moves straight away from the opposite side.
            gradients = (corners[:, [1, 2, 0]] - corners[:, [2, 0, 1]])[..., ::-1] * (0.5, -0.5)
            # The shortest step that would mend each triangle alone. Neighbours' steps add, so half is taken.
            steps = lacking * usual / (np.square(gradients).sum(axis=(1, 2)) + 1e-12)
            np.add.at(points, triangles, steps[:, None, None] / 2 * gradients)
        return points

    def to_record(self) -> Record:
        """The arguments that make this frame."""
        return {"landmarks": self.landmarks, "triangles": self.triangles}

    def __reduce__(self) -> tuple[type[Self], tuple[Floats, Indices]]:
        return type(self), (self.landmarks, self.triangles)

    def __repr__(self) -> str:
        height, width = self.shape
        return f"<ReferenceFrame: {width} x {height}, {len(self.landmarks)} landmarks>"

    @cached_property
    def _nearest(self) -> NDArray[np.intp]:
        """For each pixel of the frame, the row of a texture that is nearest to it."""
        rows = np.cumsum(self.mask, dtype=np.intp).reshape(self.shape) - 1
        return sealed(rows[nearest_pixel(self.mask)])


def default_size(shapes: Floats, largest: int = 256) -> int:
    """The size of the faces in their photographs, within what memory allows."""
    affordable = np.sqrt(_TEXTURE_BYTES / (len(shapes) * 3 * np.float32().nbytes))
    typical = np.median(np.ptp(shapes, axis=1).max(axis=1))
    return max(round(min(typical, affordable, largest)), MIN_SIZE)
