"""Training samples, read once in any order and handed back a view at a time."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any, TypeAlias

import numpy as np

from facefold._core.checks import Floats, Image, PathLike, as_number
from facefold.appearance.landmark_checks import require_on_image, require_one_scheme, require_own_landmarks
from facefold.appearance.sources import (
    detected_landmarks,
    landmarks_or_detected,
    load_landmarks,
    name_of,
)
from facefold.geometry.alignment import size_of
from facefold.geometry.outliers import OVERRULE, bow, require_no_outliers
from facefold.io.images import load_image
from facefold.io.manifest import Sample, read_manifest
from facefold.io.pixels import color_channels
from facefold.io.progress import track
from facefold.warping.regions import Window

from .backdrop import color_ahead

Samples: TypeAlias = PathLike | Iterable[Any]

# Leaving one person out of a view must leave some variation.
MIN_PEOPLE = 3
# Room around the landmarks for the filter that shrinks a face, as a share of its size.
_MARGIN = 0.05
_CONVENTION = "a negative yaw turns the nose to the image's left"
# Yaws are often nominal, so only a view this many degrees away is plainly another.
_CLEAR_TURN = 25
# A turn of about 5 degrees bows a face by this share of its radius.
_CLEAR_BOW = 0.02
# London's turned views have a skewness of 1.1 to 1.5, and its frontal ones of 0.
_CLEAR_SKEW = 0.5
# Fewer points than this cannot be said to crowd.
_CROWD = 24


@dataclass(frozen=True, eq=False)
class Photograph:
    """A face, cut out of its picture and put by at ``offset`` in a file."""

    name: str
    landmarks: Floats
    channels: int
    backdrop: Floats | None
    file: IO[bytes]
    offset: int

    def image(self) -> Image:
        """Its pixels."""
        self.file.seek(self.offset)
        return np.asarray(np.load(self.file))


def collect(
    samples: Samples, file: IO[bytes], check: bool, progress: bool
) -> dict[float, dict[str, Photograph]]:
    """The photographs by yaw and then by person, both in order. Their pixels go to ``file``.

    A view's frame is its mean shape, so no texture can be taken until the last sample has come.
    """
    views: dict[float, dict[str, Photograph]] = defaultdict(dict)
    shapes: dict[float, list[Floats]] = defaultdict(list)
    stray = None
    for name, (subject, yaw, image, landmarks) in _named(samples, progress):
        yaw = as_number(f"the yaw of {name}", yaw, -180, 180) + 0.0
        if earlier := views[yaw].get(str(subject)):
            raise ValueError(f"{earlier.name} and {name} both show {subject} at yaw {yaw:g}; keep one")
        pixels = load_image(f"the image of {name}", image)
        scheme = [len(shape) for shape in shapes[yaw][:1]]
        points = load_landmarks(
            name, detected_landmarks(name, pixels, *scheme) if landmarks is None else landmarks
        )
        views[yaw][str(subject)] = _put_by(name, yaw, pixels, points, file)
        shapes[yaw].append(points.copy())
        if check and not stray:
            try:
                require_own_landmarks(name, points, pixels)
            except ValueError as error:
                stray = error

    if len(views) < 2:
        raise ValueError(f"samples must hold at least 2 different yaws, not {len(views)}")
    for yaw, people in views.items():
        if len(people) < MIN_PEOPLE:
            raise ValueError(
                f"samples hold {len(people)} of the {MIN_PEOPLE} people needed at yaw {yaw:g}; "
                "photographs of one view must have the same yaw, so round measured yaws"
            )
        require_one_scheme([p.landmarks for p in people.values()], [p.name for p in people.values()])
    # What the landmarks say of each other is the more exact diagnosis, so it comes first.
    if check:
        require_true_yaws(shapes, {yaw: [p.name for p in people.values()] for yaw, people in views.items()})
    if stray:
        raise stray
    return {yaw: dict(sorted(views[yaw].items())) for yaw in sorted(views)}


def _put_by(name: str, yaw: float, image: Image, landmarks: Floats, file: IO[bytes]) -> Photograph:
    require_on_image(name, landmarks, image)
    window = Window.around(landmarks, image.shape, 2 + _MARGIN * np.ptp(landmarks, axis=0).max())
    offset = file.tell()
    np.save(file, image[window])
    backdrop = color_ahead(image, landmarks, yaw)
    is_grey = color_channels(image) == 1 or (image[window][..., 1:3] == image[window][..., :1]).all()
    return Photograph(name, landmarks - window.corner, 1 if is_grey else 3, backdrop, file, offset)


def _named(samples: Samples, progress: bool) -> Iterator[tuple[str, Sample]]:
    items = (
        _with_landmarks(read_manifest(samples), progress)
        if isinstance(samples, str | os.PathLike)
        else samples
    )
    if not isinstance(items, Iterable):
        raise ValueError(f"samples must be a manifest's path or an iterable, not {type(items).__name__}")
    for index, item in enumerate(track(items, "Reading photographs", progress)):
        fields = _fields(f"samples[{index}]", item)
        yield name_of(fields.image, f"samples[{index}]"), fields


def _with_landmarks(samples: list[Sample], progress: bool) -> list[Sample]:
    """A manifest's, of which the bare ones are detected together, on every thread."""
    for yaw in dict.fromkeys(sample.yaw for sample in samples if sample.landmarks is None):
        rows = [row for row, sample in enumerate(samples) if sample.yaw == yaw]
        found = landmarks_or_detected([samples[row][2:] for row in rows], progress)
        for row, landmarks in zip(rows, found, strict=True):
            samples[row] = samples[row]._replace(landmarks=landmarks)
    return samples


def _fields(name: str, item: Any) -> Sample:
    if isinstance(item, Mapping) and all(field in item for field in Sample._fields):
        return Sample(*(item[field] for field in Sample._fields))
    if all(hasattr(item, field) for field in Sample._fields):
        return Sample(*(getattr(item, field) for field in Sample._fields))
    if isinstance(item, tuple | list) and len(item) == len(Sample._fields):
        return Sample(*item)
    raise ValueError(
        f"{name} must have a subject, yaw, image and landmarks; this {type(item).__name__} does not"
    )


def require_true_yaws(views: Mapping[float, Sequence[Floats]], names: Mapping[float, Sequence[str]]) -> None:
    """Refuse landmarks that do not belong in their view, and a view that is turned the other way."""
    means = {yaw: _median_shape(shapes) for yaw, shapes in views.items()}
    front = min(means, key=abs)
    for yaw, shapes in views.items():
        lookalikes = {
            f"look like yaw {other:g}, not {yaw:g}; {_CONVENTION}": means[other]
            for other in (min(means, key=lambda other: abs(other + yaw)), front, *means)
            if abs(other - yaw) >= _CLEAR_TURN and means[other].shape == means[yaw].shape
        }
        require_no_outliers(shapes, names[yaw], lookalikes=lookalikes)
    for yaw, mean in means.items():
        if _side(mean, means[front]) * np.sin(np.radians(yaw - front)) < -1e-9:
            raise ValueError(
                f"the faces at yaw {yaw:g}, such as {names[yaw][0]}, are turned the other way, so the yaws "
                f"seem to have the wrong sign; {_CONVENTION}. {OVERRULE}"
            )


def _median_shape(shapes: Sequence[Floats]) -> Floats:
    """The median of each point, over shapes that are centred and of unit size."""
    return np.asarray(np.median([(shape - shape.mean(axis=0)) / size_of(shape) for shape in shapes], axis=0))


def _side(shape: Floats, frontal: Floats) -> int:
    """1 if a shape is turned to the image's right of the frontal one, -1 if to its left, and 0 if unclear."""
    if shape.shape == frontal.shape:
        turn = bow(shape, frontal)
        return int(np.sign(turn)) if abs(turn) > _CLEAR_BOW else 0
    # In a scheme of its own, a profile's points crowd at the front, and the jaw trails behind.
    skewness = np.mean(shape[:, 0] ** 3) / shape[:, 0].std() ** 3
    return -int(np.sign(skewness)) if abs(skewness) > _CLEAR_SKEW and len(shape) >= _CROWD else 0
