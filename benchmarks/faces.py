"""Photographs with landmarks, London's or rendered, and how fits to them are started and scored."""

from functools import cache
from typing import NamedTuple

import numpy as np

import facefold as ff
from facefold.io.manifest import read_manifest

from . import data

# The 58 of the 189 points that are most like the IMM database's: jaw, eyes, brows, mouth and nose.
TEM_58 = np.r_[
    109:115, 125:128, 129, 131:134, 18:34, 71:76, 78:83, 87, 88, 90, 92, 93, 104, 106, 108,
    51, 53, 55, 57, 59, 61:64, 66:69,
]  # fmt: skip


class Faces(NamedTuple):
    images: list[np.ndarray]
    landmarks: np.ndarray

    def subset(self, people, points):
        return Faces(self.images[:people], self.landmarks[:people, points])


@cache
def london(part: str) -> Faces:
    """The frontal photographs of "train" or "test", with the authors' landmarks."""
    paths = [row.image for row in read_manifest(data.folder() / "london" / f"{part}.csv") if row.yaw == 0]
    landmarks = [ff.read_landmarks(path.with_suffix(".tem")) for path in paths]
    return Faces([ff.read_image(path) for path in paths], np.array(landmarks))


@cache
def rendered(people: int, size: int, yaw: float = 0) -> Faces:
    """People of the synthetic head."""
    samples = list(ff.datasets.render_pose_set(ff.datasets.synthetic_head(), people, 0, [yaw], size))
    return Faces([sample.image for sample in samples], np.array([sample.landmarks for sample in samples]))


def face_sizes(landmarks):
    """The mean of each face's width and height."""
    return np.ptp(landmarks, axis=-2).mean(axis=-1)


def displaced_starts(model, landmarks, share, rng):
    """The mean shape laid on each face, then moved in a random direction by a share of the face's size."""
    angles = rng.uniform(0, 2 * np.pi, len(landmarks))
    shifts = share * face_sizes(landmarks)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    placed = [model.frame.placement(points)(model.frame.landmarks) for points in landmarks]
    return placed + shifts[:, None]


def errors(found, landmarks):
    """Each face's mean distance from its true landmarks, as a share of its size."""
    return np.linalg.norm(np.subtract(found, landmarks), axis=-1).mean(axis=-1) / face_sizes(landmarks)
