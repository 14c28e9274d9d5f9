"""Finding faces of any size and any way up.

BlazeFace (Bazarevsky et al., 2019) proposes boxes in the tiles of an image pyramid, and the face mesh
(Kartynnik et al., 2019) is shown each close up. A square is two complex numbers, x + iy: its centre, and
the step from the middle of its left side to that of its right.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from facefold._core.checks import Floats, Image
from facefold.geometry.curves import logistic
from facefold.io.pixels import from_working
from facefold.warping.filters import Crop, cropped
from facefold.warping.piecewise import PiecewiseAffine

from .process import infer
from .scheme import CHEEKS, OUTER_EYE_CORNERS, Detection

Square = tuple[complex, complex]
Box = tuple[float, Square]  # with its logit

_TILE, _CLOSE_UP = 128, 256
_CORNERS = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2
# The networks learnt from sharp pictures, so theirs are sampled from one that is this much finer.
_OVERSAMPLING = 1.5
# BlazeFace sees faces of a sixth of its tile, so tiles that halve in size and overlap by a third miss none.
_LEAST_SHARE, _STRIDE, _LEVELS, _SMALLEST_TILE = 1 / 6, 2 / 3, 4, 192
# A face under this share of a portrait's subject's size is a bystander's.
_BYSTANDER = 0.5
# The centres of its anchors, as shares of a tile: two in each of 16 x 16 cells, and six in each of 8 x 8.
_ANCHORS = np.array(
    [complex(x + 0.5, y + 0.5) / n for n, k in ((16, 2), (8, 6)) for y, x, _ in np.ndindex(n, n, k)]
) - (0.5 + 0.5j)
# The mesh was trained on squares of this many face sizes.
_MARGIN = 1.5
_UPRIGHT_FIRST = (1, -1, 1j, -1j)
# An ear can pass for a face, so a box that is turned, or where a larger face's ear is, needs more evidence.
_LOGIT_IF_SUSPECT = 1.4
# So can lettering on its side.
_CONFIDENCE_IF_TURNED = 0.9999
# The least ratio of their squares' sides.
_FACE_OVER_EAR = 1.5
# A face that both networks are this sure of needs no second look. Of 1,459 boxes on profiles and upside-down
# faces, none was both.
_PLAIN_LOGIT, _PLAIN_CONFIDENCE = 2, 1 - 1e-6

# Beyond these a face is doubtful. The mesh's yaw is seldom over 55 degrees, whatever the head's.
_LEAST_CONFIDENCE, _MOST_YAW, _FEWEST_PIXELS, _MOST_OUTSIDE = 0.995, 55, 32, 0.2
# On a face that it knows, a second look moves the points by under this share of the square's side.
_STEADY, _MOST_LOOKS = 0.01, 3
_SAME_SQUARE = 0.02


def search(pixels: Image, like: complex | None = None, bystanders: bool = True) -> list[Detection]:
    """The faces in a uint8 RGB image, from left to right.

    Finer levels are searched until one adds nothing to a sure face or, without ``bystanders``, could add only
    those. Given a square's step, it looks only for faces that way up and at least about that large.
    """
    turns = _UPRIGHT_FIRST if like is None else (like / abs(like),)
    smallest = max(_SMALLEST_TILE, 2 * abs(like or 0))
    corners = np.array([(0, 0), pixels.shape[1::-1]], float)
    sure: list[Detection] = []
    doubtful: list[Detection] = []
    side: float = max(pixels.shape)
    reduced = None
    for _ in range(_LEVELS):
        known = len(sure)
        if reduced is None or reduced.step > max(side / _TILE, 1):
            reduced = _reduced(pixels, corners, side / _TILE)
        for turn in turns:
            for logit, square in _proposals(pixels.shape, reduced, side, turn):
                face = None if _covered(square, sure) else _examine(pixels, logit, square, sure + doubtful)
                if face and not _covered(square_round(face.points), sure):
                    (doubtful if face.doubt else sure).append(face)
            if sure:
                break
        fine_enough = 0 if bystanders else _least_subject(sure) / _LEAST_SHARE
        if len(sure) == known > 0 or side <= fine_enough or (side := max(side / 2, fine_enough)) < smallest:
            break
    faces = sure
    for face in sorted(doubtful, key=lambda face: -face.confidence):
        if not _covered(square_round(face.points), faces):
            faces.append(face)
    return sorted(faces, key=lambda face: face.points[:, 0].mean())


def subjects(faces: list[Detection]) -> list[Detection]:
    """The sure faces that are not bystanders'."""
    sure = [face for face in faces if not face.doubt]
    return [face for face in sure if _span(face.points) >= _least_subject(sure)]


def follow(pixels: Image, square: Square, in_clip: bool = False) -> Detection | None:
    """The face in about this square, looked at until its points hold still.

    In a clip the square is the last frame's, and one look does if its points ask for the same one.
    """
    face = _look(pixels, square)
    for _ in range(_MOST_LOOKS - 1):
        if face is None:
            return None
        before, square = square, square_round(face.points, in_clip)
        if in_clip and np.abs(np.subtract(square, before)).max() < _SAME_SQUARE * abs(square[1]):
            return face
        again = _look(pixels, square)
        if again and np.linalg.norm(again.points - face.points, axis=1).mean() < _STEADY * abs(square[1]):
            return again if in_clip or face.doubt or again.doubt else face
        face = again
    return face and replace(face, doubt=face.doubt or "its points are unsteady, as a profile's are")


def _examine(pixels: Image, logit: float, square: Square, others: list[Detection]) -> Detection | None:
    """The face in a proposed square, if there is one."""
    centre, across = square
    may_be_ear = _may_be_ear(square, others)
    if logit > _PLAIN_LOGIT and _is_upright(square) and not may_be_ear:
        face = _look(pixels, square)
        if face and not face.doubt and face.confidence > _PLAIN_CONFIDENCE:
            return face
    # A face upside down also looks faintly like an upright one, so its box is judged both ways up.
    tile = _cut(pixels, (centre, 2 * across), _TILE)
    boxes = [box for turn in (1, -1) for box in _boxes(tile[::turn, ::turn], (centre, 2 * across * turn))]
    boxes = [box for box in boxes if abs(box[1][0] - centre) < abs(across) / 3]
    logit, surest = max(boxes, key=lambda box: box[0], default=(0, square))
    is_upright = _is_upright(square) and _is_upright(surest)
    if logit <= (0 if is_upright and not may_be_ear else _LOGIT_IF_SUSPECT):
        return None
    if is_upright:
        return follow(pixels, square)
    # A turned box is rough, so the mesh's first look only corrects it.
    rough = _look(pixels, surest)
    face = rough and follow(pixels, square_round(rough.points))
    if face and not face.doubt and face.confidence < _CONFIDENCE_IF_TURNED:
        return replace(face, doubt="it is not upright, and may not be a face")
    return face


def _look(pixels: Image, square: Square) -> Detection | None:
    values, logits = infer("mesh", _cut(pixels, square, _CLOSE_UP))
    if logits[0] < 0:
        return None
    mesh, confidence = values.reshape(-1, 3) / np.float64(_CLOSE_UP), float(logistic(logits)[0])
    places = square[0] + square[1] * (mesh[:, :2] - 0.5) @ [1, 1j]
    points = np.column_stack([places.real, places.imag])
    across = mesh[CHEEKS[1]] - mesh[CHEEKS[0]]
    outside = ((points < 0) | (points > pixels.shape[1::-1])).any(axis=1)
    doubts = {
        "it is in profile": abs(across[2]) > np.sin(np.radians(_MOST_YAW)) * np.linalg.norm(across),
        "it is too small": _span(points) < _FEWEST_PIXELS,
        "it is cut off by the picture's edge": outside.mean() > _MOST_OUTSIDE,
        "it is in profile, hidden or not a face": confidence < _LEAST_CONFIDENCE,
    }
    return Detection(points, confidence, next((doubt for doubt, holds in doubts.items() if holds), None))


def square_round(points: Floats, in_clip: bool = False) -> Square:
    """The square in which the mesh expects a face that has these points."""
    places = points @ [1, 1j]
    right = np.exp(1j * np.angle(places[OUTER_EYE_CORNERS[1]] - places[OUTER_EYE_CORNERS[0]]))
    level = places / right
    centre = complex(level.real.min() + level.real.max(), level.imag.min() + level.imag.max()) / 2
    # A turned face's extent is centred on its cheek. Following that from frame to frame inflates the yaw.
    if in_clip:
        centre = complex(level.real.mean(), centre.imag)
    return centre * right, _MARGIN * max(np.ptp(level.real), np.ptp(level.imag)) * right


def _span(points: Floats) -> float:
    return float(np.ptp(points, axis=0).max())


def _least_subject(faces: list[Detection]) -> float:
    return _BYSTANDER * max((_span(face.points) for face in faces), default=0)


def _is_upright(square: Square) -> bool:
    return square[1].real > abs(square[1].imag)


def _covered(square: Square, faces: list[Detection]) -> bool:
    """Whether a square's centre is within one of the faces' extent."""
    offsets = (face.points - (square[0].real, square[0].imag) for face in faces)
    return any((each.min(axis=0) <= 0).all() and (each.max(axis=0) >= 0).all() for each in offsets)


def _may_be_ear(square: Square, faces: list[Detection]) -> bool:
    """Whether a square is on the head of one of the faces, and much smaller than it."""
    centre, across = square
    return any(
        abs(centre - middle) < abs(side) and _FACE_OVER_EAR * abs(across) < abs(side)
        for middle, side in (square_round(face.points) for face in faces)
    )


def _proposals(shape: tuple[int, ...], reduced: Crop, side: float, turn: complex) -> list[Box]:
    """Likely faces in turned tiles of one side, the likeliest first."""
    size = np.array(shape[1::-1])
    spare = np.maximum(size - side, 0)
    counts = np.ceil(spare / (_STRIDE * side)).astype(int) + 1
    xs, ys = (np.linspace(n - 1 - s, n - 1 + s, k) / 2 for n, s, k in zip(size, spare, counts, strict=True))
    squares = [(complex(x, y), side * turn) for x in xs for y in ys]
    boxes = [box for square in squares for box in _boxes(_sampled(reduced, square, _TILE), square)]
    return sorted(boxes, key=lambda box: -box[0])


def _boxes(tile: Image, square: Square) -> list[Box]:
    """Each face's logit and the mesh's square for it, in a square's tile, by non-maximum suppression."""
    values, logits = infer("boxes", np.ascontiguousarray(tile))
    likely = np.flatnonzero(logits > 0)
    # A row holds the centre, the size, the two eyes and four more points.
    rows = values.reshape(len(logits), -1, 2)[likely] @ [1, 1j] / _TILE
    rows[:, 0] += _ANCHORS[likely]
    logits, boxes = logits[likely], []
    while len(rows):
        best = rows[logits.argmax()]
        same = np.abs(rows[:, 0] - best[0]) <= abs(best[1].real) / 2
        centre, size, left, right = np.average(rows[same, :4], axis=0, weights=logistic(logits[same]))
        across = _MARGIN * size.real * np.exp(1j * np.angle(right - left))
        boxes.append((float(logits.max()), (square[0] + square[1] * centre, square[1] * across)))
        rows, logits = rows[~same], logits[~same]
    return boxes


def _cut(pixels: Image, square: Square, side: int) -> Image:
    """A square of an image, ``side`` pixels wide. Where that halves it or more, it is blurred first."""
    if (shrink := abs(square[1]) / side) < 2:
        return _sampled(Crop(pixels, np.zeros(2), 1), square, side)
    return _sampled(_reduced(pixels, _corners(square), shrink), square, side)


def _reduced(pixels: Image, corners: Floats, shrink: float) -> Crop:
    crop = cropped(pixels, corners, shrink / _OVERSAMPLING, shrink / _OVERSAMPLING, 3)
    return crop._replace(pixels=from_working(crop.pixels, np.uint8))


def _sampled(crop: Crop, square: Square, side: int) -> Image:
    return _onto_square(side)(crop.pixels, crop.locate(_corners(square)), border="edge")


@cache
def _onto_square(side: int) -> PiecewiseAffine:
    return PiecewiseAffine(_corners(((side - 1) / 2 * (1 + 1j), side)), (side, side))


def _corners(square: Square) -> Floats:
    return np.asarray(square[0] + square[1] * _CORNERS).view(np.float64).reshape(4, 2)
