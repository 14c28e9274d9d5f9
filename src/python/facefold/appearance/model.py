"""The appearance model."""

from collections.abc import Iterable
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from facefold._core.caching import cached_property
from facefold._core.checks import (
    PIXEL_TYPES,
    Floats,
    as_array,
    as_choice,
    as_floats,
    as_image_shape,
    require_finite,
)
from facefold.geometry.pca import count_components
from facefold.io.archive import Record
from facefold.io.images import load_image
from facefold.io.model_base import Model
from facefold.io.pixels import OVER_RANGE, WHITE_IS_ONE
from facefold.io.progress import track
from facefold.io.reading import naming
from facefold.rendering.view import View

from .descent import AppearanceFit, Examples, Fitter
from .frame import ReferenceFrame, default_size
from .landmark_checks import require_own_landmarks
from .sources import Source, load_landmarks, name_of, read_images, read_shapes
from .subspace import Subspace

ComponentCounts: TypeAlias = float | tuple[float | None, float | None] | None

# A decoded picture has room for each landmark to move this many standard deviations.
_ROOM = 4.0
# One face is never this many times as bright as another on the same scale.
_BRIGHTER = 16


class AppearanceModel(Model):
    """Principal components of the landmarks of photographed faces, and of their shape-free textures.

    Make one with `train`. A face is one vector in standard deviations: shape first, then texture.

    Attributes
    ----------
    frame : ReferenceFrame
        The mean shape in pixels, its triangles and its mask.
    shape, texture : Subspace
        The components of landmarks (k, 2) in the frame, and of textures (pixels, channels).
    n_shape, n_texture, n_components : int
    channels : int
        3 if any training photograph was in colour, and 1 if not.
    dtype : numpy.dtype
        The type of decoded images: the deepest among the training photographs.
    """

    kind = "appearance"

    frame: ReferenceFrame
    shape: Subspace
    texture: Subspace
    n_shape: int
    n_texture: int
    n_components: int
    channels: int
    dtype: np.dtype[Any]
    _fitter: Fitter | None

    def __init__(
        self,
        frame: ReferenceFrame,
        shape: Subspace,
        texture: Subspace,
        dtype: DTypeLike = np.uint8,
        fitter: Fitter | None = None,
    ) -> None:
        as_array("the mean shape", shape.mean, frame.landmarks.shape)
        as_array("the mean texture", texture.mean, (frame.n_pixels, (1, 3)))
        as_array("the texture's scores", texture.scores, (len(shape.scores), texture.n_components))
        if fitter:
            as_array("the fitter's mean shape", fitter.prior.mean, frame.landmarks.shape)
        if not shape.n_components + texture.n_components:
            raise ValueError("the photographs are all alike; at least two that differ are needed")
        self._set(
            frame=frame,
            shape=shape,
            texture=texture,
            n_shape=shape.n_components,
            n_texture=texture.n_components,
            n_components=shape.n_components + texture.n_components,
            channels=texture.mean.shape[1],
            dtype=np.dtype(as_choice("dtype", np.dtype(dtype).name, PIXEL_TYPES)),
            _fitter=fitter,
        )

    @classmethod
    def train(
        cls,
        images: Iterable[Source],
        landmarks: Iterable[Source],
        n_components: ComponentCounts = None,
        *,
        size: int | None = None,
        triangles: ArrayLike | None = None,
        fitter: bool = True,
        check: bool = True,
        progress: bool = False,
    ) -> Self:
        """Learn a model from photographs and their landmarks.

        Parameters
        ----------
        images : iterable of arrays or paths
            Read one at a time. Sizes, depths and channels may differ; alpha is ignored.
        landmarks : iterable of (k, 2) arrays or paths
            Points (x, y) in one scheme, for each image.
        n_components : int, float or None, or a pair of them for shape and texture
            A count or a share of the variance, for shape and for texture each. None keeps the components
            that faces left out of training share.
        size : int, optional
            The longer side of the mean face in pixels. By default, as in the photographs but at most 256.
        triangles : (t, 3) int array, optional
            The mesh over the landmarks; Delaunay's by default.
        fitter : bool
            Whether to learn `fit` too, which is most of the work on a small set.
        check : bool
            Refuse landmarks that look like a mistake beside the others, or do not lie on their photograph.
        progress : bool

        Examples
        --------
        >>> import facefold as ff
        >>> photos = list(ff.datasets.render_pose_set(ff.datasets.synthetic_head(), 6, rng=0, yaws=[0]))
        >>> images, landmarks = [p.image for p in photos], [p.landmarks for p in photos]
        >>> model = ff.AppearanceModel.train(images, landmarks, n_components=3, fitter=False)
        >>> model.encode(images[0], landmarks[0]).shape
        (6,)
        """
        shapes = read_shapes(landmarks, images, check)
        _counts(n_components, len(shapes))  # A bad count is refused before the slow work.
        frame = ReferenceFrame.from_shapes(shapes, default_size(shapes) if size is None else size, triangles)
        textures, dtype = np.empty((len(shapes), frame.n_pixels, 1), np.float32), PIXEL_TYPES[0]
        examples = Examples(frame.landmarks, len(shapes)) if fitter else None
        photographs = track(read_images(images, len(shapes)), "Reading photographs", progress, len(shapes))
        for index, (name, image) in enumerate(photographs):
            with naming(name):
                texture = frame.sample(image, shapes[index])
                if index:
                    _require_same_range(float(texture.mean()), "the first", float(textures[0].mean()))
                if examples:
                    examples.offer(index, image, shapes[index])
            if texture.shape[1] > textures.shape[2]:  # They are grey until a colour photograph comes.
                grey, textures = textures[:index], np.empty((len(shapes), *texture.shape), np.float32)
                textures[:index] = grey
            textures[index], dtype = texture, max(dtype, image.dtype.name, key=PIXEL_TYPES.index)
            if check:
                require_own_landmarks(name, shapes[index], image)
        model = cls.from_textures(frame, shapes, textures, n_components, dtype=dtype)
        learned = examples.learn(progress) if examples else None
        return cls(frame, model.shape, model.texture, model.dtype, learned)

    @classmethod
    def from_textures(
        cls,
        frame: ReferenceFrame,
        landmarks: ArrayLike,
        textures: NDArray[np.floating[Any]],
        n_components: ComponentCounts = None,
        *,
        dtype: DTypeLike = np.uint8,
    ) -> Self:
        """Learn from landmarks (m, k, 2) and the textures (m, pixels, channels) that ``frame`` sampled.

        ``n_components`` is as for `train`, and ``dtype`` is the type of decoded pictures.
        """
        shapes = as_floats("landmarks", landmarks, ("photographs", *frame.landmarks.shape), dtype=np.float64)
        textures = as_array("textures", textures, (len(shapes), frame.n_pixels, (1, 3)))
        require_finite("textures", textures)
        n_shape, n_texture = _counts(n_components, len(shapes))
        shape = Subspace.train(np.array([frame.aligned(points) for points in shapes]), n_shape, np.float64)
        return cls(frame, shape, Subspace.train(textures, n_texture, np.float32), dtype)

    @property
    def training_coefficients(self) -> Floats:
        """The training faces (m, n_components), in the order given."""
        return np.hstack([self.shape.scores, self.texture.scores])

    def encode(self, image: Source, landmarks: Source, *, check: bool = True) -> Floats:
        """The coefficients (n_components,) of the face at landmarks (k, 2) in an image.

        They do not depend on the face's place, size or tilt in the image. ``check`` refuses landmarks that
        do not lie on a face there.
        """
        points = load_landmarks("landmarks", landmarks, self.frame.landmarks)
        pixels = load_image("image", image)
        texture = self.frame.sample(pixels, points, self.channels)
        if check:
            require_own_landmarks(name_of(landmarks, "landmarks"), points, pixels)
        _require_same_range(float(texture.mean()), "the model's", float(self.texture.mean.mean()))
        return np.concatenate([self.shape.encode(self.frame.aligned(points)), self.texture.encode(texture)])

    def decode(self, coefficients: ArrayLike, shape: tuple[int, int] | None = None) -> View:
        """The picture of a face, on black.

        Parameters
        ----------
        coefficients : (n_components,) array
        shape : (height, width), optional
            The size of the picture, to which the face is scaled. By default the face has the size of the
            reference frame, and all of a model's pictures have one size.
        """
        vector = as_floats("coefficients", coefficients, (self.n_components,))
        natural = self._picture_shape
        height, width = natural if shape is None else as_image_shape(shape)
        scale = min(height / natural[0], width / natural[1])
        centred = self.shape.decode(vector[: self.n_shape]) - _middle(self.frame.landmarks)
        points = centred * scale + (width / 2, height / 2) - 0.5
        texture = self.texture.decode(vector[self.n_shape :])
        return self.frame.paint(texture, points, (height, width), self.dtype)

    def fit(self, image: Source, start: Source) -> AppearanceFit:
        """Find a face's landmarks in an image, from rough ones (k, 2).

        The mean shape, ``frame.landmarks``, laid roughly over the face is a good start. Check the
        result's ``converged`` before using its ``landmarks``.
        """
        if self._fitter is None:
            raise ValueError(
                "this model has no fitter; make one with AppearanceModel.train(..., fitter=True)"
            )
        pixels = load_image("image", image)
        return self._fitter.fit(pixels, load_landmarks("start", start, self.frame.landmarks))

    def to_record(self) -> Record:
        return {
            "frame": self.frame.to_record(),
            "shape": self.shape.to_record(),
            "texture": self.texture.to_record(),
            "dtype": self.dtype.name,
            "fitter": self._fitter and self._fitter.to_record(),
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        shape, texture = Subspace(**record["shape"]), Subspace(**record["texture"])
        fitter = Fitter.from_record(record["fitter"]) if record.get("fitter") else None
        return cls(ReferenceFrame(**record["frame"]), shape, texture, record["dtype"], fitter)

    def __repr__(self) -> str:
        height, width = self.frame.shape
        return (
            f"<AppearanceModel: {self.n_shape} shape and {self.n_texture} texture components from "
            f"{len(self.shape.scores)} photographs, {len(self.frame.landmarks)} landmarks, "
            f"{width} x {height} {'RGB' if self.channels == 3 else 'grey'}>"
        )

    @cached_property
    def _picture_shape(self) -> tuple[int, int]:
        reach = np.abs(self.frame.landmarks - _middle(self.frame.landmarks))
        reach += _ROOM * np.linalg.norm(self.shape.modes, axis=0)
        width, height = (2 * int(np.ceil(side)) + 2 for side in reach.max(axis=0))
        return height, width


def _middle(points: Floats) -> Floats:
    middle: Floats = (points.min(axis=0) + points.max(axis=0)) / 2
    return middle


def _counts(n_components: ComponentCounts, samples: int) -> tuple[float | None, float | None]:
    """What is asked for shape and for texture, refused if so many photographs cannot give it."""
    pair = n_components if isinstance(n_components, tuple | list) else (n_components, n_components)
    if len(pair) != 2:
        raise ValueError(
            f"n_components must be one value, or two for shape and texture, not {n_components!r}"
        )
    for wanted in pair:
        count_components(wanted, np.ones(samples - 1))
    return pair[0], pair[1]


def _require_same_range(level: float, others: str, their_level: float) -> None:
    """Refuse a face whose mean level shows that its pixels run over another range than the others'."""
    low, high = sorted((level, their_level))
    if high > OVER_RANGE and high > _BRIGHTER * low:
        raise ValueError(
            f"the face in image averages {level:.3g} times white, but {others} {their_level:.3g}; "
            f"{WHITE_IS_ONE}"
        )
