"""Setting a learnt face in the photograph's own head, turned as `facefold.turn` turns it."""

import numpy as np

from facefold._core.checks import Floats
from facefold.datasets.synthetic import synthetic_head
from facefold.detection import MESH_COUNTS, find_landmarks, ibug
from facefold.geometry.alignment import Similarity, fit_similarity, size_of
from facefold.geometry.curves import smoothstep
from facefold.rendering.view import View
from facefold.synthesis.lifting.views import Region, Turner

from .atlas import Atlas
from .observation import Observation

# A training set's yaws may be nominal, so the head is tried at these offsets, in degrees.
_OFFSETS = np.arange(-10.0, 11)
# The nodes that place the face are the best seen, in both views, of every this many.
_ONE_IN = 2
# A face fades into its head over these shares of its height: where skin goes on, and at its own outline.
_WIDE, _NARROW = 0.09, 0.012


class Setting:
    """The head and scene of one photograph."""

    def __init__(
        self,
        atlas: Atlas,
        photograph: Observation,
        others: list[Floats],
        region: Region,
        color: Floats | None,
    ) -> None:
        image, points = photograph.image, photograph.landmarks
        if len(points) not in (ibug.COUNT, *MESH_COUNTS):
            try:
                points = find_landmarks(image)
            except (ValueError, ImportError) as error:
                raise ValueError(
                    f"region {region!r} needs the 68 iBUG landmarks or the detector's, not these "
                    f"{len(points)}, and detecting them failed: {error}"
                ) from error
        self._atlas, self._photograph = atlas, photograph
        self._turner = Turner(image, synthetic_head(), points, photograph.group + others, region, color)

    def __call__(self, yaw: float, nodes: Floats) -> tuple[View, Similarity]:
        """The head that best suits a face's nodes at a yaw, and the motion that lays them on it."""
        atlas, photograph, relief = self._atlas, self._photograph, self._turner.relief
        widths = np.minimum(atlas.width(yaw), atlas.width(photograph.yaw))
        seen = np.argsort(-widths, kind="stable")[: len(nodes) // _ONE_IN]
        yaws, nodes = np.clip(yaw + _OFFSETS, -90, 90), nodes[seen]
        places = relief.follow(photograph.nodes[seen], yaws)
        motions = [fit_similarity(nodes, each) for each in places]
        best = np.argmin(
            [size_of(motion(nodes) - each) for motion, each in zip(motions, places, strict=True)]
        )
        return self._turner(float(yaws[best])), motions[best]


def feathers(points: Floats, source: float, target: float) -> Floats:
    """How far in from its edge a face becomes opaque, near each of its points (n, 2), in their units.

    On the side that either view turns away, the turned head is a guess, so the cheek keeps its own outline.
    """
    size = np.ptp(points, axis=0)
    x, y = ((points - points.min(axis=0)) / size).T
    ahead = (2 * x - 1) * np.sin(np.radians(max(source, target, key=abs)))
    is_cheek = smoothstep(y, 0.1, 0.35) * smoothstep(y, 1, 0.8)
    return np.asarray(size[1] * _WIDE * (_NARROW / _WIDE) ** (smoothstep(ahead, 0, 0.4) * is_cheek))
