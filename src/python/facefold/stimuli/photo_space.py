"""The space of a set of photographs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike as OsPath
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._checks import Floats, Image, Indices, PathLike, as_floats, as_image_shape, as_indices, frozen
from ..alignment import fit_similarity, size_of
from ..appearance import AppearanceModel
from ..appearance.sources import load_image, load_landmarks, read_shapes
from ..appearance.training import default_size
from ..io.archive import Record
from ..io.folders import find_photographs, landmarks_beside
from ..io.landmarks import write_landmarks
from ..model_base import Model
from ..progress import track
from ..view import View
from .face import Face, Space
from .presentation import Presentation
from .schemes import eyes_of, face_points

Source: TypeAlias = ArrayLike | PathLike

# Detail finer than this many pixels a face comes from the photographs, not from the model.
_LARGEST_FRAME = 512


@dataclass(frozen=True, eq=False)
class Photograph:
    """A real face. A file is read again when it is needed, so a folder of them takes little memory."""

    image: Image | Path
    landmarks: Floats
    coefficients: Floats


class PhotoSpace(Model, Space):
    """A face space learned from photographs. Make one with `train`.

    Attributes
    ----------
    appearance : AppearanceModel
        Of the face itself: landmarks on the hair, ears and neck are left out.
    template : (k, 2) array
        The mean face's landmarks, where stimuli are drawn.
    canvas : (height, width)
        The size of stimuli: that of a typical photograph.
    eyes : two int arrays, or None
        The landmarks of each eye.
    """

    kind = "space"
    geometry_suffix = ".pts"

    appearance: AppearanceModel
    template: Floats
    canvas: tuple[int, int]
    eyes: tuple[Indices, ...] | None

    def __init__(
        self,
        appearance: AppearanceModel,
        template: ArrayLike,
        canvas: Sequence[int],
        eyes: Sequence[ArrayLike] | None,
    ) -> None:
        points = as_floats("template", template, appearance.frame.landmarks.shape, dtype=np.float64)
        self._set(
            appearance=appearance,
            template=frozen(points),
            canvas=as_image_shape(canvas, "canvas"),
            eyes=_as_eyes(eyes, len(points)),
        )

    @classmethod
    def train(
        cls,
        photographs: PathLike | Iterable[tuple[Source, Source]],
        n_components: float | None = None,
        *,
        suffix: str | None = None,
        eyes: Sequence[ArrayLike] | None = None,
        progress: bool = False,
    ) -> Self:
        """Learn a space from photographs in one pose.

        Parameters
        ----------
        photographs : folder, or iterable of (image, landmarks)
            In a folder, each has a landmark file of the same name. Pairs hold arrays or paths.
        n_components : int or float, optional
            For shape and for texture each. By default chosen by cross-validation, since with every
            component all training faces are equally far apart.
        suffix : str, optional
            Which landmark files to read in a folder, such as ".pts". By default .tem comes first.
        eyes : two indices or groups of indices, optional
            The landmarks of the eyes. Those of the common schemes are known.
        progress : bool
        """
        pairs = _pairs_in(photographs, suffix) if isinstance(photographs, str | OsPath) else list(photographs)
        images, marked = [image for image, _ in pairs], read_shapes(points for _, points in pairs)
        shapes = face_points(marked)
        known_eyes = _as_eyes(eyes_of(marked.shape[1]) if eyes is None else eyes, shapes.shape[1])
        size = default_size(shapes, _LARGEST_FRAME)
        appearance = AppearanceModel.train(
            images, shapes, n_components, size=size, fitter=False, progress=progress
        )

        typical = int(np.argsort([size_of(points) for points in shapes])[len(shapes) // 2])
        height, width = load_image("image", images[typical]).shape[:2]
        template = appearance.shape.mean
        if known_eyes:
            left_to_right = np.array(sorted(_eye_centres(template, known_eyes).tolist()))
            template = fit_similarity(left_to_right, np.array([[0.0, 0.0], [1.0, 0.0]]))(template)
        template = template * size_of(shapes[typical]) / size_of(template)
        template += (np.array([width, height]) - 1 - template.min(axis=0) - template.max(axis=0)) / 2
        return cls(appearance, template, (height, width), known_eyes)

    @property
    def variances(self) -> tuple[Floats, Floats]:
        return self.appearance.shape.variances, self.appearance.texture.variances

    def face(self, source: Source, landmarks: Source | None = None, name: str | None = None) -> Face:
        """The face in a photograph, which need not be one of the model's.

        ``source`` is an image or its path. With a path, ``landmarks`` defaults to the file of the same name
        that is in the model's scheme.
        """
        image: Image | Path
        if isinstance(source, str | OsPath):
            image = Path(source)
            name, choices = name or image.stem, landmarks_beside(image) if landmarks is None else [landmarks]
        else:
            image, choices = frozen(load_image("image", source)), [] if landmarks is None else [landmarks]
        pixels = load_image("image", image)
        if not choices:
            raise ValueError(
                f"{name or 'the image'} needs landmarks: an array, or a .tem or .pts file beside it"
            )
        readings = [(choice, face_points(load_landmarks("landmarks", choice))) for choice in choices]
        chosen, points = min(readings, key=lambda reading: len(reading[1]) != len(self.template))
        points = self.appearance.frame.checked(
            points, str(chosen) if isinstance(chosen, str | OsPath) else "landmarks"
        )
        coefficients = frozen(self.appearance.encode(pixels, points).astype(np.float64))
        photograph = Photograph(image, frozen(points), coefficients)
        return Face(name or "face", self, coefficients, {}, {photograph: np.ones(2)})

    def faces(self, folder: PathLike, *, progress: bool = False) -> list[Face]:
        return [self.face(image) for image, _ in track(_pairs_in(folder, None), "Reading faces", progress)]

    def draw(self, faces: Sequence[Face], presentation: Presentation) -> Iterator[View]:
        from .photo_painter import PhotoPainter

        return map(PhotoPainter(self, presentation).paint, faces)

    def write_geometry(self, stem: Path, face: Face, view: View) -> None:
        write_landmarks(f"{stem}{self.geometry_suffix}", view.landmarks)

    def landmarks_of(self, face: Face) -> Floats:
        """A face's landmarks, in the place and at the size of the template."""
        frame, shape = self.appearance.frame, self.appearance.shape
        points = shape.decode(face.coefficients[: shape.n_components])
        for source, (weight, _) in face.sources.items():
            explained = shape.decode(source.coefficients[: shape.n_components])
            points += weight * (frame.aligned(source.landmarks) - explained)
        return frame.placement(self.template)(points)

    def eye_centres(self, landmarks: Floats) -> Floats:
        """The middle of each eye, (2, 2)."""
        if self.eyes is None:
            raise ValueError("this model does not know its eyes' landmarks; name them when training it")
        return _eye_centres(landmarks, self.eyes)

    def to_record(self) -> Record:
        fields = {"template": self.template, "canvas": self.canvas, "eyes": self.eyes}
        return fields | {"appearance": self.appearance.to_record()}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        appearance = AppearanceModel.from_record(record["appearance"])
        return cls(appearance, record["template"], record["canvas"], record["eyes"])

    def __repr__(self) -> str:
        return (
            f"<PhotoSpace: {self.appearance.n_shape} shape and {self.appearance.n_texture} texture "
            f"components, {len(self.template)} landmarks, {self.canvas[1]} x {self.canvas[0]} pixels>"
        )


def _pairs_in(folder: PathLike, suffix: str | None) -> list[tuple[Source, Source]]:
    pairs: list[tuple[Source, Source]] = []
    for image, landmarks in find_photographs(folder, suffix):
        if landmarks is None:
            raise ValueError(f"{image} has no landmark file beside it like those of the other photographs")
        pairs.append((image, landmarks))
    if not pairs:
        raise ValueError(f"{folder} holds no photographs")
    return pairs


def _as_eyes(eyes: Sequence[ArrayLike] | None, count: int) -> tuple[Indices, ...] | None:
    if eyes is None:
        return None
    groups = tuple(frozen(as_indices("eyes", np.atleast_1d(eye), ("points",), count)) for eye in eyes)
    if len(groups) != 2 or not all(map(len, groups)) or np.array_equal(*groups):
        raise ValueError(f"eyes must be two different landmarks or groups of them, not {eyes!r}")
    return groups


def _eye_centres(landmarks: Floats, eyes: tuple[Indices, ...]) -> Floats:
    return np.array([landmarks[eye].mean(axis=0) for eye in eyes])
