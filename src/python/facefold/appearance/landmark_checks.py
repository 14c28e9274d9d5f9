"""Checks on a photograph's landmarks that name the likely mistake.

Whether they belong to the picture is told by oriented edge matching. Landmark schemes run along a face's
curves, so edges should follow the lines from each point to the next: the score is the mean cos(2 angle).
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from facefold._core.checks import Floats, Image, as_array, as_floats, as_image, require_finite
from facefold.detection import MESH_COUNTS, to_ibug
from facefold.geometry.alignment import size_of
from facefold.geometry.outliers import OVERRULE, SWAPPED, mirroring
from facefold.warping.filters import cropped

# The least spread across the points, as a share of the spread along them.
_THINNEST = 1e-3
# Edges are measured with the landmarks' root-mean-square radius this many pixels long.
_RADIUS = 20
# In radii: the longest step along a curve, and how far the points are moved in search of a better place.
_LONGEST_STEP = 0.5
_REACH = 1.0
# A scheme follows curves if it has this many such steps. A denser one covers the skin too.
_FEWEST_STEPS = 24
_MOST_POINTS = 200
# London's photographs score 0.28 or more with their own points, and gain at most 0.12 elsewhere.
_CHANCE = 0.1
_CONVINCING = 0.3
_CLEAR_GAIN = 0.16
# With less of a face in the picture, its texture would be mostly made up.
_LEAST_INSIDE = 1 / 3
# A picture is blank where its levels span less than this share of white.
_BLANK = 0.01
_ELSEWHERE = "they may be another photograph's, or a cropped copy's"


def as_landmarks(name: str, value: ArrayLike, like: Floats | None = None) -> Floats:
    """Points (k, 2) in float64 that span an area, with the count and handedness of ``like``."""
    array = as_array(name, value, ("points", 2))
    if like is not None and len(array) != len(like):
        raise ValueError(f"{name} has {len(array)} points, but the model's landmark scheme has {len(like)}")
    if np.isnan(array).any():
        missing = np.flatnonzero(np.isnan(array).any(axis=1))
        raise ValueError(f"{name} has {len(missing)} missing (NaN), first point {missing[0]}; all are needed")
    points = as_floats(name, array, ("points", 2), dtype=np.float64)
    if len(points) < 3:
        raise ValueError(f"{name} has {len(points)} points; at least 3 are needed")
    offsets = points - points[0]
    (xx, xy), (_, yy) = (offsets.T @ offsets).tolist()
    if xx * yy - xy**2 <= (_THINNEST * (xx + yy)) ** 2:
        raise ValueError(f"{name} has all its points in one place or on one line; they must span a face")
    if like is not None and (mistake := mirroring(points, like)):
        raise ValueError(f"the points of {name} {mistake}")
    return points


def require_one_scheme(shapes: Sequence[Floats], names: Sequence[str]) -> None:
    """Refuse the first shape whose count of points is not that of most."""
    usual = np.bincount([len(shape) for shape in shapes]).argmax()
    for name, shape in zip(names, shapes, strict=True):
        if len(shape) != usual:
            raise ValueError(
                f"{name} has {len(shape)} points, but most have {usual}; use one landmark scheme"
            )


def share_inside(points: Floats, image: Image) -> float:
    """The share of the points that lie on the image."""
    height, width = image.shape[:2]
    return float(((points >= -0.5) & (points <= (width - 0.5, height - 0.5))).all(axis=1).mean())


def require_on_image(name: str, points: Floats, image: Image) -> None:
    """Refuse points that belong to no face in this image. Some may lie outside it."""
    inside = share_inside(points, image)
    if inside < 0.5 and share_inside(points[:, ::-1], image) == 1:
        raise ValueError(f"the points of {name} mostly lie outside the image and {SWAPPED}")
    if inside == 0:
        height, width = image.shape[:2]
        raise ValueError(f"the points of {name} all lie outside the image, which is {width} x {height}")
    if np.ptp(points, axis=0).max() <= 2:
        raise ValueError(f"the points of {name} span under 2 pixels; they must be in pixels, not fractions")


def require_own_landmarks(name: str, points: Floats, image: Image) -> None:
    """Raise a ValueError, with the likely cause, unless a face in the image lies at these landmarks.

    It finds a blank picture, and points from a copy of another size, from before an EXIF rotation, with
    their axes exchanged, or from another photograph. It needs no model. A scheme that does not list its
    points along curves, such as eyes and nose alone, is checked only for a blank picture.

    Parameters
    ----------
    name : str
        What the message calls the landmarks.
    points : (k, 2) float array
        In any scheme. NaN rows are missing points.
    image : (height, width) or (height, width, channels) array
    """
    image, present = as_image("image", image), points[~np.isnan(points).any(axis=1)]
    require_on_image(name, present, image)
    if share_inside(present, image) < _LEAST_INSIDE:
        raise ValueError(
            f"the points of {name} mostly lie outside the image, as if from a larger copy. {OVERRULE}"
        )
    curves = to_ibug(present) if len(present) in MESH_COUNTS else present
    can_match = _follows_curves(curves)
    cause = _mismatch(curves, image) if can_match else None
    if (cause == _ELSEWHERE or not can_match) and _is_blank(name, curves, image):
        cause = "it is blank there"
    if cause:
        raise ValueError(f"the points of {name} do not lie on a face in the picture: {cause}. {OVERRULE}")


def _mismatch(points: Floats, image: Image) -> str | None:
    """The likely cause, if the picture's edges do not follow the points' curves."""
    scores = _scores(points, image, _REACH)
    within_a_pixel = slice(len(scores) // 2 - 1, len(scores) // 2 + 2)
    here, anywhere = scores[within_a_pixel, within_a_pixel].max(), scores.max()
    if here < _CONVINCING:
        guesses = {
            mistake: _scores(mended, image, _REACH / 5).max()
            for mistake, mended in _mended(points, image)
            if share_inside(mended, image) > 0.9
        }
        # Among so many guesses, some score well by chance.
        if (best := max(guesses.values(), default=0)) > max(anywhere, _CONVINCING, here + 2 * _CHANCE):
            return "they " + ", or ".join(mistake for mistake in guesses if guesses[mistake] > 0.9 * best)
    is_chance = here < _CHANCE * share_inside(points, image)
    is_astray = anywhere > max(here, _CONVINCING - _CHANCE) + _CLEAR_GAIN
    return _ELSEWHERE if is_chance or is_astray else None


def _is_blank(name: str, points: Floats, image: Image) -> bool:
    step = size_of(points) / _RADIUS
    face = cropped(image, points, step, step, 1).pixels
    require_finite(f"the face of {name} in image", face)
    return bool(np.ptp(face) < _BLANK)


def _mended(points: Floats, image: Image) -> Iterator[tuple[str, Floats]]:
    """Each common mistake, and where the points belong if it was made."""
    (x, y), (bottom, right) = points.T, np.subtract(image.shape[:2], 1)
    yield SWAPPED, np.column_stack([y, x])
    yield "look mirrored top to bottom; y runs down the image", np.column_stack([x, bottom - y])
    yield "fit its mirror image", np.column_stack([right - x, y])
    for degrees, turned in {90: (right - y, x), 180: (right - x, bottom - y), 270: (y, bottom - x)}.items():
        yield f"were marked before a rotation of {degrees} degrees, as by EXIF", np.column_stack(turned)
    for factor in 2 ** (np.r_[-48:-1, 2:49] / 12):
        if size_of(points) * factor > _RADIUS / 2:
            yield f"are from a copy about {1 / factor:.2g} times its size", points * factor


def _steps(points: Floats) -> tuple[Floats, np.ndarray]:
    """The middle (n, 2) of each step along a curve, and its direction as a unit complex number."""
    steps = np.diff(points[:, 0] + 1j * points[:, 1])
    on_curve = (steps != 0) & (np.abs(steps) < _LONGEST_STEP * size_of(points))
    return (points[:-1] + points[1:])[on_curve] / 2, np.sign(steps[on_curve])


def _follows_curves(points: Floats) -> bool:
    return len(points) <= _MOST_POINTS and len(_steps(points)[0]) >= max(_FEWEST_STEPS, len(points) / 2)


def _scores(points: Floats, image: Image, reach: float) -> Floats:
    """How well edges follow the points' curves, for each shift (y, x) of up to ``reach`` radii."""
    radius = size_of(points)
    box = np.array([points.min(axis=0) - reach * radius, points.max(axis=0) + reach * radius])
    crop = cropped(image, box, radius / _RADIUS, radius / _RADIUS, 1)
    down, across = np.gradient(np.pad(np.nan_to_num(crop.pixels[..., 0], posinf=0, neginf=0), 1, "edge"))
    # Squaring doubles an angle, so that an edge counts the same from light to dark as from dark to light.
    edges = np.asarray(across + 1j * down)[1:-1, 1:-1] ** 2
    edges /= np.abs(edges) + np.median(np.abs(edges)) + 1e-10

    middles, directions = _steps(points)
    # Less their mean, the normals find nothing in stripes.
    normals = (np.mean(directions**2) - directions**2).astype(np.complex64)
    shift = max(round(reach * radius / crop.step), 1)
    columns, rows = (np.rint(crop.locate(middles)).clip(-1, edges.shape[::-1]).astype(int) + 1).T
    around = sliding_window_view(np.pad(edges, shift + 1), (2 * shift + 1,) * 2)[rows, columns]
    # A matrix product would wake BLAS's threads, which then spin.
    return np.asarray(np.einsum("n,nyx->yx", normals.conj(), around).real / (np.abs(normals).sum() + 1e-9))
