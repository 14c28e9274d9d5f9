"""The space of a set of photographs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike as OsPath
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._checks import Floats, Image, Indices, PathLike, as_floats, as_image_shape, as_indices, frozen
from ..alignment import fit_similarity, size_of
from ..appearance import AppearanceModel
from ..appearance.landmark_checks import as_landmarks
from ..appearance.training import default_size, load_image, load_landmarks, read_shapes
from ..io.archive import Record
from ..io.folders import find_photographs, landmarks_beside
from ..io.landmarks import write_landmarks
from ..model_base import Model
from ..progress import track
from ..view import View
from .face import Face, Space
from .presentation import Presentation
from .schemes import SCHEMES, Scheme

Source: TypeAlias = ArrayLike | PathLike

# Finer detail than this many pixels a face comes from the photographs, not from the model.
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
        The model of the face itself, without hair, ears or neck.
    template : (k, 2) array
        The mean landmarks, where stimuli are drawn.
    canvas : (height, width)
        The size of stimuli: that of a typical photograph.
    modelled : int array
        Which of the k landmarks the appearance model has.
    eyes : two int arrays, or None
        The landmarks of each eye.
    """

    kind = "space"
    geometry_suffix = ".pts"

    appearance: AppearanceModel
    template: Floats
    canvas: tuple[int, int]
    modelled: Indices
    eyes: tuple[Indices, ...] | None

    def __init__(
        self,
        appearance: AppearanceModel,
        template: ArrayLike,
        canvas: Sequence[int],
        modelled: ArrayLike,
        eyes: Sequence[ArrayLike] | None,
    ) -> None:
        points = as_floats("template", template, ("landmarks", 2), dtype=np.float64)
        self._set(
            appearance=appearance,
            template=frozen(points),
            canvas=as_image_shape(canvas, "canvas"),
            modelled=frozen(
                as_indices("modelled", modelled, (len(appearance.frame.landmarks),), len(points))
            ),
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
        whole_head: bool = False,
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
        whole_head : bool
            Model and show everything inside the landmarks, even hair, ears and neck.
        progress : bool
        """
        pairs = _pairs_in(photographs, suffix) if isinstance(photographs, str | OsPath) else list(photographs)
        shapes = read_shapes(landmarks for _, landmarks in pairs)
        scheme = SCHEMES.get(shapes.shape[1], Scheme())
        known_eyes = _as_eyes(scheme.eyes if eyes is None else eyes, shapes.shape[1])
        modelled = np.delete(np.arange(shapes.shape[1]), [] if whole_head else list(scheme.beyond_the_face))
        inner = shapes[:, modelled]
        size = default_size(inner, _LARGEST_FRAME)
        images = [image for image, _ in pairs]
        appearance = AppearanceModel.train(images, inner, n_components, size=size, progress=progress)

        frame = appearance.frame
        mean = np.mean([frame.placement(points[modelled]).inverse()(points) for points in shapes], axis=0)
        typical = int(np.argsort([size_of(points) for points in inner])[len(inner) // 2])
        height, width = load_image("image", images[typical]).shape[:2]
        if known_eyes:
            left, right = sorted(_eye_centres(mean, known_eyes).tolist())
            level = np.array([[0.0, 0.0], [1.0, 0.0]])
            mean = fit_similarity(np.array([left, right]), level)(mean)
        mean *= size_of(inner[typical]) / size_of(mean[modelled])
        mean += (np.array([width, height]) - 1 - mean[modelled].min(axis=0) - mean[modelled].max(axis=0)) / 2
        return cls(appearance, mean, (height, width), modelled, known_eyes)

    @property
    def variances(self) -> tuple[Floats, Floats]:
        return self.appearance.shape.variances, self.appearance.texture.variances

    def face(self, source: Source, landmarks: Source | None = None, name: str | None = None) -> Face:
        """The face in a photograph, which need not be one of the model's.

        ``source`` is an image or its path. With a path, ``landmarks`` defaults to the file of the same name
        that has the model's number of points.
        """
        is_file = isinstance(source, str | OsPath)
        kept = Path(source) if isinstance(source, str | OsPath) else frozen(load_image("image", source))
        image = load_image("image", kept)
        if landmarks is None:
            if not isinstance(kept, Path):
                raise ValueError("an image that is an array needs its landmarks")
            landmarks = self._landmarks_beside(kept)
        points = frozen(load_landmarks("landmarks", landmarks, self.template))
        coefficients = frozen(self.appearance.encode(image, points[self.modelled]).astype(np.float64))
        name = name or (Path(str(source)).stem if is_file else "face")
        return Face(name, self, coefficients, {}, {Photograph(kept, points, coefficients): np.ones(2)})

    def faces(self, folder: PathLike, *, progress: bool = False) -> list[Face]:
        return [self.face(image) for image, _ in track(_pairs_in(folder, None), "Reading faces", progress)]

    def draw(self, faces: Sequence[Face], presentation: Presentation) -> Iterator[View]:
        from .photo_painter import PhotoPainter

        return map(PhotoPainter(self, presentation).paint, faces)

    def write_geometry(self, stem: Path, face: Face, view: View) -> None:
        write_landmarks(f"{stem}{self.geometry_suffix}", view.landmarks)

    def landmarks_of(self, face: Face) -> Floats:
        """All of a face's landmarks, in the place and at the size of the template."""
        points = self._explained(face.coefficients)
        for photograph, (weight, _) in face.sources.items():
            motion = fit_similarity(self.template[self.modelled], photograph.landmarks[self.modelled])
            points += weight * (
                motion.inverse()(photograph.landmarks) - self._explained(photograph.coefficients)
            )
        return points

    def eye_centres(self, landmarks: Floats) -> Floats:
        """The middle of each eye, (2, 2)."""
        if self.eyes is None:
            raise ValueError("this model does not know its eyes' landmarks; name them when training it")
        return _eye_centres(landmarks, self.eyes)

    def to_record(self) -> Record:
        fields = {name: getattr(self, name) for name in ("template", "canvas", "modelled", "eyes")}
        return fields | {"appearance": self.appearance.to_record()}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(**record | {"appearance": AppearanceModel.from_record(record["appearance"])})

    def __repr__(self) -> str:
        return (
            f"<PhotoSpace: {self.appearance.n_shape} shape and {self.appearance.n_texture} texture components, "
            f"{len(self.template)} landmarks, {self.canvas[1]} x {self.canvas[0]} pixels>"
        )

    def _explained(self, coefficients: Floats) -> Floats:
        explained: Floats = self.template + np.tensordot(coefficients[: len(self._modes)], self._modes, 1)
        return explained

    @cached_property
    def _modes(self) -> Floats:
        """The shape modes on the template. A point beyond the face moves as the nearest modelled ones do."""
        inner = self.template[self.modelled]
        pulls = (np.linalg.norm(self.template[:, None] - inner, axis=-1) + 1e-6) ** -4
        pulls[self.modelled] = np.eye(len(inner))
        motion = self.appearance.frame.placement(inner)
        modes = self.appearance.shape.modes @ (motion.scale * motion.rotation.T)
        return np.asarray(pulls / pulls.sum(axis=1, keepdims=True) @ modes)

    def _landmarks_beside(self, image: Path) -> Floats:
        files = landmarks_beside(image)
        if not files:
            raise ValueError(f"{image} has no landmark file beside it, such as {image.stem}.tem or .pts")
        readings = ((file, load_landmarks("landmarks", file)) for file in files)
        file, points = min(readings, key=lambda reading: len(reading[1]) != len(self.template))
        return as_landmarks(str(file), points, self.template)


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
