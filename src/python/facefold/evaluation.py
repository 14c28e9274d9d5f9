"""How good a model some shapes make, and how many of its dimensions they support.

The measures are Davies's compactness, generalisation and specificity, and Patel and Smith's chi-square check.
"""

from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from facefold._core.checks import Floats, Mask, Seed, as_count, as_rng
from facefold.geometry.outliers import OVERRULE
from facefold.geometry.pca import centred_gram, left_out_scores, spectrum, squared_distances
from facefold.io.progress import track
from facefold.shape.training import Shapes, TrainingSet

_RANDOM_SHAPES = 500
# Up to this many shapes are left out one at a time, and more in this many folds.
_MOST_SINGLY = 200
_FOLDS = 10
# By default quarters are held out until this many shapes have been, but at most this many times.
_ENOUGH_HELD_OUT = 2000
_MOST_SPLITS = 80
# The share of the whole variance below which a component is rounding error.
_ROUNDING = 1e-13
# The share of the usual squared distance between neighbours below which two are one, saved twice.
_SAME = 1e-5


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Measures of a model against its number of components: item ``i`` is for ``i + 1`` of them.

    Errors are root-mean-square distances between vertices, in the shapes' units.

    Attributes
    ----------
    compactness : array
        The share of the variance that is kept.
    generalisation : array
        The mean error in rebuilding a shape that was left out of training.
    specificity : array
        The mean error from a random shape of the model to the nearest real one.
    length_mean, length_variance : arrays
        Of the squared length of held-out shapes' coefficients. If they lie near the identity sphere, it is
        chi-square: with n components, its mean is n and its variance 2n.
    """

    compactness: Floats
    generalisation: Floats
    specificity: Floats
    length_mean: Floats
    length_variance: Floats

    @property
    def supported(self) -> int:
        """The most components at which that mean is within a factor of 1.5 and that variance of 2."""
        counts = np.arange(1, len(self.length_mean) + 1)
        mean_agrees = np.abs(np.log(self.length_mean / counts)) <= np.log(1.5)
        variance_agrees = np.abs(np.log(self.length_variance / (2 * counts))) <= np.log(2)
        return int(counts[mean_agrees & variance_agrees].max(initial=0))

    def rows(self) -> list[dict[str, float]]:
        """The measures as a table, with a row for each number of components."""
        measures, counts = vars(self), range(1, len(self.compactness) + 1)
        table = zip_longest(counts, *(values.tolist() for values in measures.values()), fillvalue=np.nan)
        return [dict(zip(["components", *measures], row, strict=True)) for row in table]

    def __repr__(self) -> str:
        return (
            f"<Evaluation: {len(self.compactness)} components, {self.supported} supported, "
            f"left-out error {self.generalisation[-1]:.3g}>"
        )


def evaluate(
    shapes: Shapes,
    rng: Seed,
    *,
    splits: int | None = None,
    align: bool = True,
    remove_size: bool = False,
    check: bool = True,
    progress: bool = False,
) -> Evaluation:
    """Compactness, generalisation, specificity, and Patel and Smith's chi-square check.

    The shapes are aligned once, all together. The rest works on their dot products, so its time does not
    grow with the number of vertices. Generalisation leaves out one shape at a time or, past 200, a tenth.

    Parameters
    ----------
    shapes, align, remove_size, check, progress
        As `ShapeModel.train` takes them. At least 4 shapes; ``check`` also refuses two that are the same.
    rng : numpy.random.Generator or int
    splits : int, optional
        How many times a random quarter of the shapes is held out for the chi-square check. By default 80,
        and fewer past 100 shapes.
    """
    generator, splits = as_rng(rng), None if splits is None else as_count("splits", splits, 2)
    data = TrainingSet(shapes, align=align, remove_size=remove_size, check=check, progress=progress)
    count, gram = len(data), centred_gram(data.blocks)[1] / len(data[0])
    values, vectors = spectrum(gram)
    if count < 4 or len(values) < 2:
        raise ValueError(f"an evaluation needs at least 4 shapes that differ, and {count} came")
    if check:
        _require_no_copies(gram, data.names)
    splits = splits or min(max(4 * _ENOUGH_HELD_OUT // count, 2), _MOST_SPLITS)

    folds = np.arange(count) if count <= _MOST_SINGLY else generator.permutation(count) % _FOLDS
    errors = [_errors(gram, folds == fold) for fold in track(np.unique(folds), "Leaving out", progress)]
    rounds = track(range(splits), "Holding out", progress)
    quarters = (generator.permutation(count) < count // 4 for _ in rounds)
    squares = _common_part([np.cumsum(_held_out(gram, is_out)[0] ** 2, axis=1) for is_out in quarters])
    return Evaluation(
        compactness=np.cumsum(values) / values.sum(),
        generalisation=_common_part(errors).mean(axis=0),
        specificity=_specificity(vectors * np.sqrt(values), generator),
        length_mean=squares.mean(axis=0),
        length_variance=squares.var(axis=0, ddof=1),
    )


def _require_no_copies(gram: Floats, names: list[str]) -> None:
    squares = squared_distances(gram)
    # The second nearest, since every shape may have come twice.
    usual = np.median(np.partition(squares, 2, axis=1)[:, 2])
    if len(copies := np.argwhere(np.triu(squares <= _SAME * usual, 1))):
        first, second = (names[index] for index in copies[0])
        raise ValueError(f"{first} and {second} are one shape, so it cannot be left out. {OVERRULE}")


def _held_out(gram: Floats, is_out: Mask) -> tuple[Floats, Floats]:
    return left_out_scores(gram, is_out, _ROUNDING * float(np.trace(gram)))


def _errors(gram: Floats, is_out: Mask) -> Floats:
    """The errors (shapes, components) in rebuilding some shapes from a model of the others."""
    scores, variances = _held_out(gram, is_out)
    with_mean = gram[:, ~is_out].mean(axis=1)
    from_mean = gram.diagonal()[is_out] - 2 * with_mean[is_out] + with_mean[~is_out].mean()
    return np.asarray(np.sqrt(np.maximum(from_mean[:, None] - np.cumsum(scores**2 * variances, axis=1), 0)))


def _specificity(points: Floats, generator: np.random.Generator) -> Floats:
    """From the shapes' principal coordinates, in which distance is the root-mean-square distance."""
    from scipy.linalg.blas import dger

    draws = generator.standard_normal((_RANDOM_SHAPES, points.shape[1])) * points.std(axis=0, ddof=1)
    # Squared distances (real, random), less the random shape's own squared length, which picks no nearest.
    squares = np.tile(np.sum(points**2, axis=1), (_RANDOM_SHAPES, 1)).T
    nearest = []
    for drawn, real in zip(draws.T, points.T, strict=True):
        squares = dger(-2.0, real, drawn, a=squares, overwrite_a=True)
        nearest.append(squares.min(axis=0))
    return np.asarray(np.sqrt(np.maximum(nearest + np.cumsum(draws.T**2, axis=0), 0)).mean(axis=1))


def _common_part(curves: list[Floats]) -> Floats:
    """Rows of curves, cut to the shortest, since some subsets of the shapes span fewer dimensions."""
    length = min(curve.shape[1] for curve in curves)
    if not length:
        raise ValueError("an evaluation needs at least 4 shapes that differ; most of these are alike")
    return np.vstack([curve[:, :length] for curve in curves])
