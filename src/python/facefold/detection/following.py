"""Following one face through a clip. Those beside it are followed too, so that it is not taken for one."""

import numpy as np
from numpy.typing import ArrayLike

from facefold._core.checks import Floats, Image, as_count

from . import as_rgb, choose
from .scheme import Detection
from .search import follow, search, square_round

# Of the frames that show no face, one in this many is searched at every size and every way up.
_THOROUGH_EVERY = 25
# Of those that show it, one in this many is searched for people who have come.
_COMPANY_EVERY = 10
# Gaps between faces, in sides of the subject's square: of one face seen twice, of a lost face and where
# it was, of heads that do not overlap, and of a neighbour, who might pass in front before the next search.
_SAME, _NEAR, _CLEAR, _BESIDE = 0.1, 0.5, 1, 2


class Follower:
    """Call it on a clip's frames in turn, for one face's points, or None where that is lost or doubtful.

    ``face`` chooses among those of the first frame that has any.
    """

    def __init__(self, face: int | None = None) -> None:
        self._choice = None if face is None else as_count("face", face, 0)
        self._last: Floats | None = None
        self._uncovered: list[Floats] = []  # its last points with nobody close, if there have been any
        self._last_frame: Image | None = None  # in which the face was followed, but nobody else was sought
        self._neighbours: list[Floats] = []
        self._alone, self._searches, self._finds = True, 0, 0

    def __call__(self, image: ArrayLike) -> Floats | None:
        pixels = as_rgb(image)
        if self._last is None:
            faces = self._search(pixels, 1)
            if _sure(faces):
                self._last = choose(faces, self._choice).points
                self._meet(self._last, _sure(faces))
            return self._last
        last, across = self._last, square_round(self._last, in_clip=True)[1]
        points = self._unless_a_neighbours(pixels, _followed(pixels, last), last)
        if points is None and (points := self._find_again(last, self._search(pixels, across))) is None:
            return None
        self._last, self._searches, self._finds = points, 0, self._finds + 1
        if self._finds % _COMPANY_EVERY == 0:
            self._meet(points, _sure(search(pixels, across)))
        if all(_gap(points, each) > _CLEAR for each in self._neighbours):
            self._uncovered = [points]
        self._last_frame = pixels.copy() if self._alone else None
        return points

    def _unless_a_neighbours(self, pixels: Image, points: Floats | None, last: Floats) -> Floats | None:
        """Follow the neighbours. A face that hides another is reached from both, and goes to the likelier."""
        neighbours = []
        for before in self._neighbours:
            if (now := _followed(pixels, before)) is None:
                continue
            if points is not None and _gap(points, now) < _SAME:
                if min(_change(points, each) for each in [last, *self._uncovered]) < _change(now, before):
                    continue
                points = None
            neighbours.append(now)
        self._neighbours = neighbours
        return points

    def _meet(self, subject: Floats, faces: list[Floats]) -> None:
        others = [each for each in faces if _gap(subject, each) > _SAME]
        self._alone &= not others
        self._neighbours += [each for each in self._strangers(others) if _gap(subject, each) < _BESIDE]

    def _strangers(self, faces: list[Floats]) -> list[Floats]:
        return [each for each in faces if all(_gap(each, known) > _SAME for known in self._neighbours)]

    def _find_again(self, last: Floats, faces: list[Detection]) -> Floats | None:
        self._alone &= len(_sure(faces)) < 2
        nearest = min(self._strangers(_sure(faces)), key=lambda each: _gap(last, each), default=None)
        if nearest is None or _gap(last, nearest) < _NEAR:
            return nearest
        # A face elsewhere is someone else's if the subject has only turned away, and may be in company.
        self._alone &= all(_gap(last, face.points) > _NEAR for face in faces)
        if self._alone and self._last_frame is not None:
            self._alone = len(search(self._last_frame)) < 2
        return nearest if self._alone else None

    def _search(self, pixels: Image, like: complex) -> list[Detection]:
        faces = search(pixels, like if self._searches % _THOROUGH_EVERY else None)
        self._searches += 1
        return faces


def _followed(pixels: Image, points: Floats) -> Floats | None:
    face = follow(pixels, square_round(points, in_clip=True), in_clip=True)
    return None if face is None or face.doubt else face.points


def _sure(faces: list[Detection]) -> list[Floats]:
    return [face.points for face in faces if not face.doubt]


def _gap(points: Floats, others: Floats) -> float:
    """Between two faces' middles, in sides of the first one's square."""
    return float(np.linalg.norm((points - others).mean(axis=0)) / abs(square_round(points)[1]))


def _change(points: Floats, before: Floats) -> float:
    """Of a face's shape and size, wherever it has gone."""
    return float((points - before).std(axis=0).sum())
