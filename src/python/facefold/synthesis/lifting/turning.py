"""`turn`, and the checks on its arguments."""

import os
from collections.abc import Iterable
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from facefold._core.checks import Floats, Image, as_choice, as_floats, as_number, require_finite
from facefold.appearance.landmark_checks import require_own_landmarks, share_inside
from facefold.appearance.sources import Source, name_of
from facefold.datasets.pose_set import as_yaws, require_head
from facefold.datasets.synthetic import synthetic_head
from facefold.detection import MESH_COUNTS, ibug, to_ibug
from facefold.io.images import load_image
from facefold.io.landmarks import read_landmarks
from facefold.io.pixels import white_level
from facefold.rendering.view import View
from facefold.shape.model import ShapeModel
from facefold.synthesis.arguments import as_background, given_or_detected

from .views import Region, Turner

MOST_PITCH = 45
_LEAST_FACE_PIXELS = 8


def turn(
    image: Source,
    landmarks: Source | None = None,
    to: ArrayLike = (-45, 0, 45),
    model: ShapeModel | None = None,
    *,
    pitch: float | None = None,
    roll: float | None = None,
    region: Region = "picture",
    face: int | None = None,
    others: Iterable[Source] | None = None,
    background: ArrayLike | None = None,
    check: bool = True,
) -> list[View]:
    """Show the head in a photograph in other poses, with no training set.

    A 3D model is fitted to the landmarks and gives the photograph's own pixels their depth. What the
    photograph does not show is mirrored from the other side of the head, or filled in from round about.

    Parameters
    ----------
    image : (height, width) or (height, width, channels) array or path
    landmarks : (68, 2) or (478, 2) array or path, optional
        iBUG points, where NaN rows are missing, or the detector's. By default they are detected.
    to : (views,) array
        The yaws to show, in degrees from -90 to 90.
    model : ShapeModel, optional
        A 3D face with the 68 iBUG landmarks. By default `facefold.datasets.synthetic_head`.
    pitch, roll : float, optional
        In degrees, for every view: positive raises the nose, and turns the head clockwise. Pitch is from -45
        to 45. By default the photograph's are kept.
    region : {"picture", "head", "face"}
        The head in its scene, which stays still; the head alone, with hair, ears and neck; or the face alone.
    face : int, optional
        Which of several faces to detect, counting from 0 at the left.
    others : iterable of arrays or paths, optional
        The landmarks of people in a group, who are kept still; this face's may be among them. When
        ``landmarks`` are detected, so are these.
    background : number or (channels,) array, optional
        The colour in place of the scene, in the image's own range. Round a head or a face, the default is
        the median of the image's border.
    check : bool
        Refuse landmarks that do not lie on a face in the image, as when they are another copy's.

    Returns
    -------
    list of View
        One for each yaw, of the image's shape and type, with 68 landmarks and the mask of what was turned.

    Examples
    --------
    >>> from facefold.datasets import render_pose_set
    >>> photo = next(render_pose_set(synthetic_head(), 1, rng=0, yaws=[0]))
    >>> turn(photo.image, photo.landmarks, to=[30])
    [<View: 256 x 256 uint8, 68 landmarks, yaw 30>]
    """
    pixels, yaws = load_image("image", image), as_yaws("to", to)
    require_finite("image", pixels)
    model = synthetic_head() if model is None else checked_model(model)
    as_choice("region", region, get_args(Region))
    pitch = None if pitch is None else as_number("pitch", pitch, -MOST_PITCH, MOST_PITCH)
    roll = None if roll is None else as_number("roll", roll, -180, 180)
    color = None if region == "picture" and background is None else _background(pixels, background)
    found, group = given_or_detected(pixels, landmarks, face)
    points = checked_landmarks(found, pixels, check and landmarks is not None)

    turner = Turner(pixels, model, points, group + checked_others(others), region, color)
    return [turner(yaw, pitch, roll) for yaw in yaws.tolist()]


def checked_model(model: ShapeModel) -> ShapeModel:
    require_head(model)
    if len(model.landmark_points) != ibug.COUNT:
        raise ValueError(
            f"model has {len(model.landmark_points)} landmarks, and the 68 iBUG points are needed; "
            "give them with model.replace(landmarks=...)"
        )
    return model


def checked_others(others: Iterable[Source] | None) -> list[Floats]:
    """The landmarks of those who have enough to place a head."""
    if isinstance(others, str | os.PathLike):
        raise ValueError("others must be a list, with the landmarks of each face")
    group = [_in_a_scheme(f"others[{n}]", each)[1] for n, each in enumerate(() if others is None else others)]
    return [each for each in group if np.isfinite(each).mean() > 0.5 and _span(each) >= _LEAST_FACE_PIXELS]


def checked_landmarks(landmarks: Source, image: Image, check: bool) -> Floats:
    as_given, points = _in_a_scheme(name := name_of(landmarks, "landmarks"), landmarks)
    if _span(points) < _LEAST_FACE_PIXELS:
        raise ValueError(f"landmarks span under {_LEAST_FACE_PIXELS} pixels; give a face's, in pixels")
    if check:
        require_own_landmarks(name, points, image)
    if share_inside(points[np.isfinite(points).all(axis=1)], image) < 0.5:
        height, width = image.shape[:2]
        raise ValueError(f"most landmarks lie outside the {width} x {height} image; they must be its pixels")
    return as_given


def _in_a_scheme(name: str, landmarks: Source) -> tuple[Floats, Floats]:
    """The landmarks as they came, and as iBUG's."""
    if isinstance(landmarks, str | os.PathLike):
        landmarks = read_landmarks(landmarks)
    points = as_given = as_floats(name, landmarks, ("landmarks", 2), dtype=np.float64, allow_nan=True)
    if len(points) in MESH_COUNTS:
        points = to_ibug(as_floats(name, points, points.shape))  # Of these, none may be missing.
    elif len(points) != ibug.COUNT:
        raise ValueError(
            f"{name} has {len(points)} points; the 68 of iBUG or the detector's 478 are needed, "
            "or none, to have them detected"
        )
    return as_given, points


def _span(points: Floats) -> float:
    given = points[np.isfinite(points).all(axis=1)]
    return float(np.ptp(given, axis=0).max()) if len(given) else 0


def _background(image: Image, background: ArrayLike | None) -> Floats:
    """The working colour, with any alpha, that was given or else is the median of the image's border."""
    if background is not None:
        return as_background(background, image, np.atleast_3d(image).shape[2])
    pixels = np.atleast_3d(image)
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    return np.asarray(np.median(border, axis=0) / white_level(image.dtype))
