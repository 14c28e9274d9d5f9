"""Specimens that would spoil a model: the Hampel identifier, on Procrustes distances from the medoid.

The test has a breakdown point of one half, so bad specimens cannot hide each other. But a set of adults says
nothing of how unlike them an infant may be. So an outlier is refused only if a known mistake explains it, or
if it differs by more than growth, expression or a turn of the head can.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from facefold._core.checks import Floats, Mask

from .alignment import best_matching, nearest_orthogonal, size_of

OVERRULE = "If that is as it should be, pass check=False (--no-check to a command)"
SWAPPED = "look like (row, column); points are (x, y), so pass points[:, ::-1]"

# Hampel's cutoff, in median absolute deviations: 3.5 standard deviations of a Gaussian.
_CUTOFF = 5.2
# A few specimens may agree by chance, so that deviation is taken as at least this share of the median.
_LEAST_DEVIATION = 0.2
# A mistake explains a shape if mending it leaves less than this share of the squared distance.
_EXPLAINED = 0.25
# Sizes may differ by this factor: more than a newborn's face from an adult's, and less than cm from inches.
GROWTH = 2.2
# Proportions may differ by this factor, and so may one size from the next in a series.
_STRETCH = 1.5
# In root-mean-square radii: how far a point may move from its neighbours, as lips do in a scream,
_TEAR = 1.0
_NEIGHBOURS = 2
# how far all may move, which is more than when a head turns by 45 degrees in a picture,
_UNLIKE = 0.55
# and how far one may move when it turns by 90.
_TURNED = 3.0
_ROUNDING = 1e-3
# The medoid is chosen among this many shapes, by this many of their points.
_CANDIDATES = 16
_SAMPLED_POINTS = 256
# Matching points takes cubic time.
_MOST_MATCHED = 1000
_MOST_NAMED = 4


def require_no_outliers(
    shapes: Sequence[Floats] | Floats,
    names: Sequence[str],
    *,
    same_size: bool = False,
    same_place: bool = False,
    lookalikes: Mapping[str, Floats] | None = None,
) -> None:
    """Raise a ValueError that names each shape (k, d) that is a mistake, and the likely cause.

    Parameters
    ----------
    same_size, same_place : bool
        Whether size, and position and rotation, would go into the model, and so must agree too.
    lookalikes : mapping, optional
        Shapes that a wrong one may resemble, by what to say if it does.
    """
    central = _central(shapes)
    medoid = central[0]
    # The median of three, since the medoid too may have a stray point.
    usual = np.median([_laid_on(_unit(shapes[index]), _unit(shapes[medoid])) for index in central], axis=0)

    def misfits(index: int) -> Floats:
        return _lengths(_laid_on(_unit(shapes[index]), usual) - usual)

    problems = {}
    distances = np.array([misfits(index).max() for index in range(len(shapes))])
    outliers = np.flatnonzero(_is_outlying(distances, _ROUNDING)).tolist()
    for index in outliers:
        shape, worst = _unit(shapes[index]), int(misfits(index).argmax())
        problem = _placeholders(shapes[index], shapes[central[-1] if index == medoid else medoid], worst)
        problem = problem or _mistake(shape, usual, worst, lookalikes or {})
        # Of two shapes, neither is the usual one.
        if not problem and len(shapes) > 2:
            others = (_unit(shapes[other]) for other in outliers if other != index)
            problem = _distortion(shape, usual, worst, others)
        if problem:
            problems[index] = problem
    if same_size:
        for index, ratio in _in_other_units(np.array([size_of(shape) for shape in shapes])).items():
            problem = f"span {ratio:.3g} times the usual size, as if in other units"
            problems.setdefault(index, f"{problem}; rescale them, or remove size")
    if same_place:
        distances = np.array([_lengths(shape - shapes[medoid]).mean() for shape in shapes])
        for index in np.flatnonzero(_is_outlying(distances, _UNLIKE * size_of(shapes[medoid]))).tolist():
            problems.setdefault(index, "lie in another place or pose; train with align=True")
    if problems:
        lines = [f"the points of {names[index]} {problems[index]}" for index in sorted(problems)]
        more = [f"and {len(lines) - _MOST_NAMED} more like these"] if len(lines) > _MOST_NAMED else []
        raise ValueError("beside the others, " + "; ".join(lines[:_MOST_NAMED] + more) + f". {OVERRULE}")


def _is_outlying(distances: Floats, least: float) -> Mask:
    """Which distances are too great by the Hampel identifier, and greater than ``least``."""
    median = _median(distances)
    deviation = max(_median(np.abs(distances - median)), _LEAST_DEVIATION * median)
    return np.asarray(distances > max(median + _CUTOFF * deviation, least))


def _in_other_units(sizes: Floats) -> dict[int, float]:
    """Outliers in size that no series of growing specimens joins to the rest, and their relative sizes."""
    logs = np.log(np.maximum(sizes, 1e-300))
    logs -= np.quantile(logs, 0.5, method="higher")
    ordered = np.sort(logs)
    gaps = ordered[1:][np.diff(ordered) > np.log(_STRETCH)]
    is_apart = np.searchsorted(gaps, logs, "right") != np.searchsorted(gaps, 0, "right")
    is_far = np.abs(logs) > max(_CUTOFF * _median(np.abs(logs)), np.log(GROWTH))
    return {int(index): float(np.exp(logs[index])) for index in np.flatnonzero(is_apart & is_far)}


def _median(values: Floats) -> float:
    """The low median, which in a set of two equal halves belongs to one of them."""
    return float(np.quantile(values, 0.5, method="lower"))


def mirroring(points: Floats, like: Floats) -> str | None:
    """How points (k, d) are a mirror image of ``like``, in words, if they are."""
    covariance = like.T @ _unit(points)
    if np.linalg.det(covariance) >= 0:
        return None
    left, values, right = np.linalg.svd(covariance / (len(like) * size_of(like)))
    mirrored, direct = values.sum(), values.sum() - 2 * values[-1]
    if 1 - mirrored**2 >= _EXPLAINED * (1 - direct**2) - 1e-9:
        return None
    if len(covariance) > 2:
        return "look mirrored, as if from the other side or with one axis reversed"
    # Where the mirror takes the x axis.
    x, y = (left @ right)[:, 0]
    if y > abs(x):
        return SWAPPED
    if x > abs(y):
        return "look mirrored top to bottom; y runs down the image"
    return "look mirrored; if the image was flipped, exchange the left and right points too"


def bow(shape: Floats, frontal: Floats) -> float:
    """How far a face (k, 2) is turned to the image's right of another: about 0.015 for each degree.

    Both are centred, upright and of unit size. A face is convex, so its middle moves farther than its sides.
    """
    x, y = frontal.T
    return float(np.linalg.lstsq(np.column_stack([-(x**2), x, y, np.ones_like(x)]), shape[:, 0])[0][0])


def _unit(shape: Floats) -> Floats:
    """A shape about its centre and at unit size."""
    centred = shape - np.einsum("kd->d", shape, dtype=np.float64) / len(shape)
    return np.asarray(centred / (np.sqrt(np.vdot(centred, centred) / len(shape)) or 1))


def _central(shapes: Sequence[Floats] | Floats) -> list[int]:
    """The shape with the least median Procrustes distance to the others, and two nearest it if any."""
    stride = -(-len(shapes[0]) // _SAMPLED_POINTS)
    some = np.array([_unit(shape[::stride]) for shape in shapes])
    # At random, since a stride could keep step with a set's own order.
    candidates = np.sort(np.random.default_rng(0).permutation(len(some))[:_CANDIDATES])
    covariances = some[candidates, None].mT @ some
    values = np.linalg.svd(covariances, compute_uv=False)
    values[..., -1] *= np.sign(np.linalg.det(covariances))
    agreements = values.sum(axis=2)
    best = np.quantile(agreements, 0.5, axis=1, method="higher").argmax()
    return [int(index) for index in np.argsort(-agreements[best], kind="stable")[: 3 if len(some) > 2 else 1]]


def _mistake(shape: Floats, usual: Floats, worst: int, lookalikes: Mapping[str, Floats]) -> str | None:
    """The known mistake that explains an outlier of unit size, if one does."""
    if not shape.any():
        return "all lie in one place"
    laid = _laid_on(shape, usual)
    enough = _EXPLAINED * _squared_distance(laid, usual)
    for likeness, other in lookalikes.items():
        if _resembles(shape, _unit(other), enough):
            return likeness
    if mistake := mirroring(shape, usual):
        return mistake
    if len(shape) <= _MOST_MATCHED and any(_is_reordered(each, usual, enough) for each in (laid, shape)):
        return f"seem to be in another order, point {worst} for one"
    return None


def _distortion(shape: Floats, usual: Floats, worst: int, other_outliers: Iterable[Floats]) -> str | None:
    """How an outlier of unit size differs more than a living thing can, if it does."""
    laid = _laid_on(shape, usual)
    enough = _EXPLAINED * _squared_distance(laid, usual)
    affine, _, rank, _ = np.linalg.lstsq(usual, laid, rcond=_ROUNDING)
    factors = np.linalg.svd(affine, compute_uv=False)[: max(rank, 1)]
    if factors[0] > _STRETCH * factors[-1] and _squared_distance(usual @ affine, laid) < enough:
        return "look stretched or squashed along one axis, as if its unit differed"
    if min(_tear(laid, usual), _tear(usual, laid)) < _TEAR and size_of(laid - usual) < _UNLIKE:
        return None
    # A picture of a head that is turned far is no mistake, and seldom comes alone.
    could_be_turned = shape.shape[1] == 2 and _lengths(laid - usual).max() < _TURNED
    if could_be_turned and any(_resembles(shape, other, enough) for other in other_outliers):
        return None
    return f"are far from their places, point {worst} most, as if in another order or of another thing"


def _placeholders(shape: Floats, usual: Floats, worst: int) -> str | None:
    """Whether an outlier's worst point is one that a program wrote for a missing point."""
    is_blank = _at_origin(shape) & ~_at_origin(usual)
    if not is_blank[worst]:
        return None
    place = ", ".join(f"{round(value)}" for value in shape[worst].tolist())
    return f"include {is_blank.sum()} at ({place}), such as point {worst}, as if they were missing"


def _at_origin(shape: Floats) -> Mask:
    """Which points are at 0, or at -1, which is 0 in a file that counts from 1."""
    rounding = 1e-5 * size_of(shape)
    return np.asarray((np.abs(shape).max(axis=1) <= rounding) | (np.abs(shape + 1).max(axis=1) <= rounding))


def _tear(shape: Floats, usual: Floats) -> float:
    """The farthest that a point has moved from its nearest neighbours. Living things deform smoothly."""
    from scipy.spatial import KDTree

    moves = shape - usual
    near = KDTree(usual).query(usual, min(_NEIGHBOURS + 1, len(usual)))[1]
    return float(np.linalg.norm(moves[near] - moves[:, None], axis=-1).max())


def _is_reordered(shape: Floats, usual: Floats, squared_distance: float) -> bool:
    from scipy.spatial import KDTree

    # No matching does better than nearest neighbours, which are far quicker to find.
    could_be = np.square(KDTree(usual).query(shape)[0]).sum() < squared_distance
    return bool(could_be and np.square(best_matching(shape, usual)[1]).sum() < squared_distance)


def _resembles(shape: Floats, other: Floats, squared_distance: float) -> bool:
    return _squared_distance(_laid_on(shape, other), other) < squared_distance


def _laid_on(shape: Floats, usual: Floats) -> Floats:
    return shape @ nearest_orthogonal(usual.T @ shape).T


def _squared_distance(first: Floats, second: Floats) -> float:
    return float(np.square(first - second).sum())


def _lengths(offsets: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("kd,kd->k", offsets, offsets)))
