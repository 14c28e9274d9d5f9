"""From what a user has, one photograph or several, to observations."""

from typing import Any

import numpy as np

from facefold._core.checks import Floats, as_array, as_floats, as_number
from facefold.appearance.landmark_checks import as_landmarks, require_own_landmarks
from facefold.appearance.sources import each_photograph, load_landmarks, name_of
from facefold.detection import MESH_COUNTS, to_ibug
from facefold.geometry.alignment import fit_similarity, size_of
from facefold.io.images import load_image
from facefold.io.pixels import color_channels, to_working
from facefold.synthesis.arguments import given_or_detected

from .atlas import FACING, Atlas
from .observation import Observation, observe
from .view_model import spell_counts
from .yaw import YawEstimator

# A view can stand for yaws this many degrees beyond it, where there is no other to help.
_BEYOND = 10.0
# A stated yaw that the landmarks put this many degrees away, on the other side, has the wrong sign.
_CONTRADICTED = 30.0
# A mean shape accounts for at least this share of the size of any face's landmarks.
_LEAST_FACE = 0.5
# Faces differ from their pose's mean by under 0.14 of its size, and from one 45 degrees away by over 0.25.
_OTHER_POSE = 0.2


def observe_all(
    estimator: YawEstimator,
    images: Any,
    landmarks: Any,
    yaws: Any,
    face: int | None = None,
    check: bool = False,
) -> list[Observation]:
    """Measure one photograph or several, finding whichever landmarks and yaws are None."""
    atlas, given = estimator.atlas, each_photograph("image", images, landmarks=landmarks, yaw=yaws)
    observations: list[Observation] = []
    for number, (source, own_points, yaw) in enumerate(given):
        suffix = f"[{number}]" if len(given) > 1 else ""
        image = load_image(f"image{suffix}", source)
        if observations and color_channels(image) != len(observations[0].light):
            image = to_working(image, len(observations[0].light))
        name = f"landmarks{suffix}"
        found, group = given_or_detected(image, own_points, face)
        points = face_landmarks(estimator, name, found)
        if check and own_points is not None:
            require_own_landmarks(name_of(own_points, name), points, image)
        is_estimated = yaw is None
        yaw = estimator(points) if is_estimated else _checked_yaw(estimator, f"yaw{suffix}", yaw, points)
        observations.append(
            observe(atlas, image, points, yaw, _view_for(atlas, name, len(points), yaw), group)
        )
        if check and is_estimated:
            _require_known_pose(atlas, name_of(source, f"image{suffix}"), observations[-1])
    return observations


def as_targets(atlas: Atlas, to: Any) -> list[float]:
    """The yaws to show, which must be among or between the trained ones."""
    yaws = np.atleast_1d(as_floats("to", to, (...,), dtype=np.float64))
    targets: list[float] = as_array("to", yaws, ("views",)).tolist()
    low, high = atlas.yaws[0], atlas.yaws[-1]
    for yaw in targets:
        if not low <= yaw <= high:
            raise ValueError(
                f"to has yaw {yaw:g}, outside the model's views, which run from {low:g} to {high:g}"
            )
        near = atlas.yaws[sorted(atlas.neighbours(yaw))]
        if np.ptp(near) >= FACING and np.abs(near - yaw).min() > _BEYOND:
            raise ValueError(
                f"to has yaw {yaw:g}, but the views at {near[0]:g} and {near[1]:g} are too far apart "
                "to show it; train with a view between them"
            )
    return targets


def face_landmarks(estimator: YawEstimator, name: str, source: Any) -> Floats:
    """Landmarks in a scheme of the model's, refused unless they are laid out like a face in some view."""
    landmarks = _in_scheme(estimator.atlas, name, load_landmarks(name, source))
    mean = estimator.atlas.views[estimator.nearest_view(landmarks)].mean_shape
    as_landmarks(name, landmarks, like=mean)
    if size_of(fit_similarity(mean, landmarks)(mean)) < _LEAST_FACE * size_of(landmarks):
        raise ValueError(f"the points of {name} are not laid out like a face; give them in the model's order")
    return landmarks


def _in_scheme(atlas: Atlas, name: str, landmarks: Floats) -> Floats:
    """The detector's points give iBUG's too."""
    counts = {len(view.mean_shape) for view in atlas.views}
    if len(landmarks) in counts:
        return landmarks
    if len(landmarks) in MESH_COUNTS:
        for points in (landmarks[: min(MESH_COUNTS)], to_ibug(landmarks)):
            if len(points) in counts:
                return points
    raise ValueError(
        f"{name} has {len(landmarks)} points, but the model's views have {spell_counts(atlas.views)}; "
        "supply landmarks in the scheme that it was trained on"
    )


def _checked_yaw(estimator: YawEstimator, name: str, value: Any, landmarks: Floats) -> float:
    atlas = estimator.atlas
    yaw = as_number(name, value, atlas.yaws[0] - _BEYOND, atlas.yaws[-1] + _BEYOND)
    apparent = atlas.yaws[estimator.nearest_view(landmarks)]
    if yaw * apparent < 0 and min(abs(yaw), abs(apparent)) >= _CONTRADICTED:
        raise ValueError(
            f"{name} is {yaw:g}, but the landmarks look like {apparent:g}; "
            "a negative yaw turns the nose to the image's left"
        )
    return atlas.within_views(yaw)


def _require_known_pose(atlas: Atlas, name: str, seen: Observation) -> None:
    if size_of(seen.shape) > _OTHER_POSE * size_of(atlas.views[seen.view].mean_shape):
        raise ValueError(
            f"the face in {name} is in no pose that the model knows, from {atlas.yaws[0]:g} to "
            f"{atlas.yaws[-1]:g} degrees; mirror it if it faces the other way, or train on a view like it"
        )


def _view_for(atlas: Atlas, name: str, count: int, yaw: float) -> int:
    near = {index: atlas.views[index] for index in atlas.neighbours(yaw)}
    for index, view in near.items():
        if len(view.mean_shape) == count:
            return index
    needed = spell_counts(near.values())
    raise ValueError(f"{name} has {count} points, but at yaw {yaw:g} the model's scheme has {needed}")
