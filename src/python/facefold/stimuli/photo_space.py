"""The space of a set of photographs."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

import facefold as ff
from facefold._core.caching import cached_property
from facefold._core.checks import Floats, Indices, PathLike, as_floats, as_image_shape, frozen, gathered
from facefold.appearance import AppearanceModel
from facefold.appearance.frame import default_size
from facefold.appearance.landmark_checks import require_own_landmarks
from facefold.appearance.sources import (
    Source,
    detected_landmarks,
    landmarks_or_detected,
    load_landmarks,
    name_of,
    read_landmarks_beside,
    read_shapes,
)
from facefold.batch import in_order
from facefold.detection import MESH_COUNTS, ibug
from facefold.geometry.alignment import fit_similarity, size_of, symmetric_partners
from facefold.geometry.outliers import OVERRULE, bow, require_no_outliers
from facefold.io.archive import Record
from facefold.io.folders import require_photographs
from facefold.io.images import load_image
from facefold.io.landmarks import write_landmarks
from facefold.io.model_base import Model
from facefold.io.progress import track
from facefold.rendering.view import View
from facefold.warping import PiecewiseAffine
from facefold.warping.filters import upsample

from .face import Face, Space
from .nuisance import axes_of, in_gamut, shape_coefficients
from .photo_painter import PhotoPainter, Placement
from .photograph import HELD_PIXELS, Photograph, Stamp, completed, matte, originals
from .presentation import Presentation
from .schemes import SCHEMES, as_eyes, centres, face_points, with_outer_points

# Detail finer than this many pixels a face comes from the photographs, not from the model.
_LARGEST_FRAME = 512
# The bow of a turn of 18 degrees. London's faces have at most 0.13 in their own view, and 0.35 in the next.
_TURNED = 0.25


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
    offset : (2,) array
        From the template, which is centred, to where the photographs usually have their faces.
    """

    kind = "space"

    appearance: AppearanceModel
    template: Floats
    canvas: tuple[int, int]
    eyes: tuple[Indices, ...] | None
    offset: Floats
    # The points that were detected for training, so that `face` need not find them again.
    _detected: dict[Stamp, Floats]

    def __init__(
        self,
        appearance: AppearanceModel,
        template: ArrayLike,
        canvas: Sequence[int],
        eyes: Sequence[ArrayLike] | None,
        offset: ArrayLike = (0, 0),
    ) -> None:
        points = as_floats("template", template, appearance.frame.landmarks.shape, dtype=np.float64)
        self._set(
            appearance=appearance,
            template=frozen(points),
            canvas=as_image_shape(canvas, "canvas"),
            eyes=as_eyes(eyes, len(points)),
            offset=frozen(as_floats("offset", offset, (2,), dtype=np.float64)),
            _detected={},
        )

    @classmethod
    def train(
        cls,
        photographs: PathLike | Iterable[tuple[Source, Source]],
        n_components: float | None = None,
        *,
        suffix: str | None = None,
        eyes: Sequence[ArrayLike] | None = None,
        check: bool = True,
        progress: bool = False,
    ) -> Self:
        """Learn a space from photographs in one pose.

        Parameters
        ----------
        photographs : folder, or iterable of (image, landmarks)
            In a folder, each has a landmark file of the same name, or is detected. Pairs hold arrays or
            paths. Copies of a photograph count once.
        n_components : int or float, optional
            For shape and for texture each. By default chosen by cross-validation, since with every
            component all training faces are equally far apart.
        suffix : str, optional
            Which landmark files to read in a folder, such as ".pts". By default .tem comes first.
        eyes : two indices or groups of indices, optional
            The landmarks of the eyes. Those of the common schemes are known.
        check : bool
            Refuse landmarks that look like a mistake, as `AppearanceModel.train` does.
        progress : bool
        """
        detected = {}
        if isinstance(photographs, str | os.PathLike):
            found = _landmarks_in(photographs, suffix, progress)
            detected = {
                Stamp.of(file): marks for file, marks in found.items() if isinstance(marks, np.ndarray)
            }
            photographs = found.items()
        pairs = gathered(photographs)
        if any(isinstance(pair, str | os.PathLike) for pair in pairs):
            raise ValueError("photographs must be a folder, or pairs of an image and its landmarks")
        images, canvases = [image for image, _ in pairs], []
        shapes = face_points(read_shapes((points for _, points in pairs), images, check))
        if eyes is None and shapes.shape[1] in SCHEMES:
            eyes = SCHEMES[shapes.shape[1]].eyes
        known_eyes = as_eyes(eyes, shapes.shape[1])
        for index, source in enumerate(track(images, "Checking photographs", progress)):
            name = name_of(source, f"images[{index}]")
            image = load_image(name, source)
            if check:
                require_own_landmarks(name, shapes[index], image)
            whole, shapes[index] = completed(name, image, shapes[index])
            canvases.append(image.shape[:2])
            has_room = np.prod(canvases, axis=1).sum() < HELD_PIXELS
            images[index] = whole if has_room or whole is not image else source
        typical = int(np.argsort([size_of(points) for points in shapes])[len(shapes) // 2])
        height, width = canvases[typical]

        kept = originals(images, shapes)
        if len(kept) < 2:  # However alike two photographs are, they can be morphed.
            kept = list(range(len(images)))
        images, distinct = [images[index] for index in kept], shapes[kept]
        size = default_size(distinct, _LARGEST_FRAME)
        appearance = AppearanceModel.train(
            images, distinct, n_components, size=size, fitter=False, check=False, progress=progress
        )
        template = appearance.shape.mean
        if known_eyes:  # They are made level.
            left_to_right = np.array(sorted(centres(template, known_eyes).tolist()))
            template = fit_similarity(left_to_right, np.array([[0.0, 0.0], [1.0, 0.0]]))(template)
        template = template * size_of(shapes[typical]) / size_of(template)
        template += (np.array([width, height]) - 1 - template.min(axis=0) - template.max(axis=0)) / 2
        usual = np.median(shapes.mean(axis=1) / np.flip(canvases, 1), axis=0) * (width, height)
        space = cls(appearance, template, (height, width), known_eyes, usual - template.mean(axis=0))
        space._set(_detected=detected)
        return space

    @property
    def variances(self) -> tuple[Floats, Floats]:
        return self.appearance.shape.variances, self.appearance.texture.variances

    @property
    def nuisance_axes(self) -> Floats:
        return axes_of(self.appearance).nuisance

    @cached_property
    def _identity_axes(self) -> Floats:
        return axes_of(self.appearance).identity

    def in_gamut(self, coefficients: Floats) -> Floats:
        return in_gamut(self.appearance, coefficients)

    def face(
        self, source: Source, landmarks: Source | None = None, name: str | None = None, *, check: bool = True
    ) -> Face:
        """The face in a photograph, which need not be one of the model's.

        ``source`` is an image or its path. With a path, ``landmarks`` defaults to the file of the same name
        that is in the model's scheme; without one they are detected. ``check`` refuses landmarks that look
        like a mistake. A file is read again for drawing, so it must not change while the face is in use.
        """
        pixels = load_image("image", source)
        file = Path(source) if isinstance(source, str | os.PathLike) else None
        stamp = Stamp.of(file) if file else None
        if landmarks is None and file and stamp:
            landmarks = self._file_beside(file) or self._detected.get(stamp)
        if landmarks is None:
            landmarks = detected_landmarks(name_of(source, "image"), pixels, len(self.template))
        label = name_of(landmarks, name_of(source, "landmarks"))
        marks = frozen(load_landmarks(label, landmarks))
        points = self.appearance.frame.checked(face_points(marks), label)
        if check:
            require_no_outliers([self.template, self.template, points], ["the mean", "the mean", label])
            require_own_landmarks(label, points, pixels)
            self._require_same_pose(label, points)
        encoded = self.appearance.encode(*completed(label, pixels, points), check=False)
        texture = encoded[self.appearance.n_shape :]
        coefficients = frozen(np.concatenate([shape_coefficients(self.appearance, points), texture]))
        tem = Path(label).resolve() if label.lower().endswith(".tem") else None
        real = Photograph(stamp or frozen(pixels), pixels.shape[:2], frozen(points), coefficients, marks, tem)
        name = name or (file.stem if file else "face")
        return Face(name, self, coefficients, sources={real: np.ones(2)}, scene={real: 1.0})

    def mirrored(self, face: Face) -> Face:
        """A face's mirror image."""
        (view,) = self.draw([face], Presentation(align="none", region="picture" if face.scene else "face"))
        # The mean face's lips may meet, so some of this face tells the upper from the lower.
        own = fit_similarity(view.landmarks, self.template)(view.landmarks)
        partners, _ = symmetric_partners(0.7 * self.template + 0.3 * own)
        points = view.landmarks[partners] * (-1, 1) + (view.image.shape[1] - 1, 0)
        return self.face(view.image[:, ::-1], points, check=False)

    def faces(self, folder: PathLike, *, check: bool = True, progress: bool = False) -> list[Face]:
        files = [file for file, _ in require_photographs(folder)]
        return list(in_order(lambda file: self.face(file, check=check), files, "Reading faces", progress))

    def draw(self, faces: Sequence[Face], presentation: Presentation) -> Iterator[View]:
        is_whole = presentation.region != "face"
        if is_whole and (bare := next((face for face in faces if not face.scene), None)):
            raise ValueError(f'{bare.name} is made of no photograph, so it has no hair; its region is "face"')
        stay = presentation.region == "picture" and all(len(face.scene) == 1 for face in faces)
        usual = "none" if stay and presentation.margin is None else "eyes" if self.eyes else "points"
        presentation = replace(presentation, align=presentation.align or usual)
        painter = PhotoPainter(self.appearance, presentation, math.prod(self.canvas))
        views = (painter.paint(face, self._placed(face, presentation)) for face in faces)
        return (_turned(view, presentation.yaw) if presentation.yaw else view for view in views)

    def geometry_suffixes(self, face: Face, presentation: Presentation) -> tuple[str, ...]:
        has_curves = face.scene and all(source.template for source in face.scene) and not presentation.yaw
        return (".pts", ".tem") if has_curves else (".pts",)

    def write_geometry(self, path: Path, face: Face, view: View) -> None:
        if path.suffix == ".pts":
            return write_landmarks(path, view.landmarks)
        points = sum(share * with_outer_points(view.landmarks, of.marks) for of, share in face.scene.items())
        return write_landmarks(path, points, curves_from=next(iter(face.scene)).template)

    def landmarks_of(self, face: Face) -> Floats:
        """A face's landmarks, in the place and at the size of the template."""
        frame, shape = self.appearance.frame, self.appearance.shape
        points = shape.decode(face.coefficients[: shape.n_components])
        real = []
        for source, (weight, _) in face.sources.items():
            photographed = frame.aligned(source.landmarks)
            points += weight * (photographed - shape.decode(source.coefficients[: shape.n_components]))
            if weight > 0:
                real.append(photographed)
        return frame.placement(self.template)(frame.unfolded(points, real))

    def eye_centres(self, landmarks: Floats) -> Floats:
        """The middle of each eye, (2, 2)."""
        if self.eyes is None:
            raise ValueError("this model does not know its eyes' landmarks; name them when training it")
        return centres(landmarks, self.eyes)

    def to_record(self) -> Record:
        fields = {"template": self.template, "canvas": self.canvas, "eyes": self.eyes, "offset": self.offset}
        return fields | {"appearance": self.appearance.to_record()}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        arguments: Record = record | {"appearance": AppearanceModel.from_record(record["appearance"])}
        return cls(**arguments)

    def __repr__(self) -> str:
        return (
            f"<PhotoSpace: {self.appearance.n_shape} shape and {self.appearance.n_texture} texture "
            f"components, {len(self.template)} landmarks, {self.canvas[1]} x {self.canvas[0]} pixels>"
        )

    def _require_same_pose(self, name: str, points: Floats) -> None:
        mean = (self.template - self.template.mean(axis=0)) / size_of(self.template)
        if len(mean) in SCHEMES and abs(bow(fit_similarity(mean, points).inverse()(points), mean)) > _TURNED:
            raise ValueError(f"the face of {name} is turned far from the pose of this space. {OVERRULE}")

    def _file_beside(self, photograph: Path) -> Path | None:
        found = read_landmarks_beside(
            photograph, lambda points: len(face_points(points)) == len(self.template)
        )
        return found.path if found else None

    def _placed(self, face: Face, presentation: Presentation) -> Placement:
        """Where a face goes, in a picture of what size. The datum is what it is aligned to."""
        points, size = self.landmarks_of(face), np.array(self.canvas[::-1])
        anchors = self.eye_centres if presentation.align == "eyes" else np.asarray
        datum = self.template + self.offset * (presentation.region != "face")
        if presentation.align == "none" and face.scene:
            datum = np.sum([share * source.landmarks for source, share in face.scene.items()], axis=0)
            size = np.array(next(iter(face.scene)).shape[::-1])
        if presentation.margin is not None:
            room = presentation.margin * np.ptp(datum[:, 1])
            size = np.ceil(np.ptp(datum, axis=0) + 2 * room) + 1
            datum = datum - np.floor(datum.min(axis=0) - room)
        zoom = (presentation.size or size[1]) / size[1]
        datum, (width, height) = (datum + 0.5) * zoom - 0.5, np.rint(size * zoom).astype(int).tolist()
        return Placement(
            fit_similarity(anchors(points), anchors(datum))(points),
            as_image_shape((height, width), "size"),
            lambda photographed: fit_similarity(anchors(photographed), anchors(datum)).inverse(),
        )


def _turned(view: View, yaw: float) -> View:
    """The background turns with a cut-out, so its soft edge makes no halo."""
    points = view.landmarks
    if len(points) not in (*MESH_COUNTS, ibug.COUNT):
        points = detected_landmarks("a stimulus to turn", view.image)
    (turned,) = ff.turn(view.image, points, [yaw], check=False)
    is_drawn = (np.atleast_3d(turned.image) != turned.image[0, 0]).any(axis=2)
    opacity, step = matte(PiecewiseAffine(turned.landmarks, view.mask.shape).mask & is_drawn)
    return replace(turned, mask=upsample(opacity, step, view.mask.shape) >= 1)


def _landmarks_in(folder: PathLike, suffix: str | None, progress: bool) -> dict[Path, Source]:
    """Each photograph's landmark file or, if it has none and no suffix is asked for, its detected points."""
    pairs = require_photographs(folder, suffix)
    if suffix and (bare := next((image for image, file in pairs if not file), None)):
        raise ValueError(f"{bare} has no landmark file that ends in {suffix}")
    return dict(zip((image for image, _ in pairs), landmarks_or_detected(pairs, progress), strict=True))
