"""What is known about the common landmark schemes, by their number of points."""

from collections.abc import Sequence
from typing import NamedTuple


class Scheme(NamedTuple):
    # Two groups of points; the middle of each is an eye.
    eyes: tuple[Sequence[int], Sequence[int]] | None = None
    # Points on the hair, ears and neck.
    beyond_the_face: Sequence[int] = ()


SCHEMES = {
    58: Scheme((range(13, 21), range(21, 29))),  # IMM
    68: Scheme((range(36, 42), range(42, 48))),  # iBUG
    189: Scheme(([0], [1]), [*range(115, 125), *range(145, 158), 183, 184]),  # WebMorph's FRL template
    468: Scheme(([33, 133], [362, 263])),  # MediaPipe
    478: Scheme(([468], [473])),  # MediaPipe, with irises
}
