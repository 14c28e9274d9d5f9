"""What is known about the common landmark schemes, by their number of points."""

from collections.abc import Sequence

import numpy as np

from .._checks import Floats

_EYES: dict[int, tuple[Sequence[int], Sequence[int]]] = {
    58: (range(13, 21), range(21, 29)),  # IMM
    68: (range(36, 42), range(42, 48)),  # iBUG
    164: ([0], [1]),  # The next, as `face_points` leaves it
    189: ([0], [1]),  # WebMorph's FRL template
    468: ([33, 133], [362, 263]),  # MediaPipe
    478: ([468], [473]),  # MediaPipe, with irises
}
_HAIR_EARS_AND_NECK = {189: [*range(115, 125), *range(145, 158), 183, 184]}


def eyes_of(count: int) -> tuple[Sequence[int], Sequence[int]] | None:
    """Two groups of points, with an eye at the middle of each; None for an unknown scheme."""
    return _EYES.get(count)


def face_points(landmarks: Floats) -> Floats:
    """Landmarks (..., k, 2) without those on hair, ears and neck, which would blend into double images."""
    return np.delete(landmarks, _HAIR_EARS_AND_NECK.get(landmarks.shape[-2], []), axis=-2)
