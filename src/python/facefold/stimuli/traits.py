"""A direction in face space, learned from ratings or measures of people.

It is the ridge regression of the trait on the faces, with covariates partialled out. Nested cross-validation
over people measures it, and a permutation test of the partialled data judges it.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from facefold._core.checks import Floats, PathLike, Seed, as_floats, as_rng, frozen
from facefold.geometry.regression import fit_ridge, left_out_errors, ridge_path

from .face import Face, Space, space_of
from .people import People

# People needed beyond one for each column that is held fixed.
_SPARE_PEOPLE = 4
# The least share of a trait's variance that is left when each person's photographs are averaged.
_BETWEEN_PEOPLE = 0.2
_FOLDS = 10
_PERMUTATIONS = 999
_SIGNIFICANT = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Trait:
    """How faces differ with a trait, other things being equal.

    Attributes
    ----------
    name : str
    space : Space
    slope : (n,) array
        The change of coefficients that goes with one standard deviation more of the trait.
    correlation : float
        How well it is predicted for people left out of learning it. Chance is a little below 0.
    people : int
        How many it was learned from.
    p_value : float
        How often ratings shuffled among the people are predicted as well.
    part : {"both", "shape", "texture"}
    settings : dict
        The rest of how it was learned, for the table of stimuli.
    """

    name: str
    space: Space
    slope: Floats
    correlation: float
    people: int
    p_value: float = np.nan
    part: str = "both"
    settings: Mapping[str, Any] = field(default_factory=dict)

    def score(self, face: Face) -> float:
        """Where a face lies along the direction, in the steps that `apply` takes."""
        if space_of([face]) is not self.space:
            raise ValueError(f"{face.name} and the trait {self.name} come from different spaces")
        return float(face.coefficients @ self.slope / (self.slope @ self.slope))

    def reach(self, face: Face) -> tuple[float, float]:
        """The levels between which a face can keep its distinctiveness."""
        self.score(face)
        axes = self.space.identity_axes(self.part)
        start, slope = axes @ face.coefficients, axes @ self.slope
        if not slope.any():
            return -np.inf, np.inf
        here, radius = start @ slope / (slope @ slope), np.linalg.norm(start) / np.linalg.norm(slope)
        return float(-radius - here), float(radius - here)

    def apply(self, face: Face, levels: ArrayLike | None = None) -> list[Face]:
        """The face moved by each number of the trait's standard deviations, at its own distinctiveness.

        By default those from -3 to 3 that it can `reach`.
        """
        (low, high), axes, faces = self.reach(face), self.space.identity_axes(self.part), []
        slope = axes @ self.slope @ axes
        # Identity keeps its length: what it gains along the trait, it loses across it.
        across = axes @ face.coefficients @ axes + (low + high) / 2 * slope if slope.any() else slope
        if levels is None:
            levels = [level for level in range(-3, 4) if low < level < high] or [0]
        for level in as_floats("levels", levels, (...,), dtype=np.float64).ravel().tolist():
            if not low < min(level, 0) <= max(level, 0) < high:
                raise ValueError(
                    f"at its own distinctiveness, {face.name} can move only from {low:.2f} to "
                    f"{high:.2f} standard deviations of {self.name}, not {level:g}"
                )
            room_left = np.sqrt((1 - level / low) * (1 - level / high))
            moved = face.coefficients + level * self.slope + (room_left - 1) * across
            made = {"face": face.name, "trait": self.name, "level": level}
            made |= {
                "r": self.correlation,
                "p": self.p_value,
                "people": self.people,
                "part": self.part,
                **self.settings,
            }
            faces.append(replace(face, name=self.name, coefficients=frozen(moved), parameters=made))
        return faces

    def __repr__(self) -> str:
        evidence = f"r = {self.correlation:.2f} when left out, p = {self.p_value:.3f}"
        return f"<Trait {self.name!r}: from {self.people} people, {evidence}>"


def learn_trait(
    faces: Sequence[Face],
    table: PathLike,
    trait: str,
    hold: Sequence[str] = (),
    *,
    key: str | None = None,
    person: str | None = None,
    part: str = "both",
    nuisance: bool = False,
    rng: Seed = 0,
) -> Trait:
    """Regress one column of a table on faces, with other columns held fixed.

    It warns if the trait is predicted no better than by chance.

    Parameters
    ----------
    faces : sequence of Face
        Those with a missing value are left out. A person's faces are averaged, and count once.
    table : path
        A CSV file with a row for each person, or for each face.
    trait : str
        A column of numbers, or of two words; then the direction is towards the later in the alphabet.
    hold : sequence of str
        Columns of numbers or words.
    key : str, optional
        The column that holds the faces' names, or how they start. By default it is found.
    person : str, optional
        The column that says whose each row is. By default "subject" or "person", or else the keys' start.
    part : {"both", "shape", "texture"}
    nuisance : bool
        Whether the trait may change skin tone, lighting and the opening of the mouth.
    rng : int or Generator
        For the permutation test.
    """
    space, hold = space_of(faces), [hold] if isinstance(hold, str) else hold
    rows = People(faces, table, [trait, *hold], key)
    values = rows.numbers(trait)
    if values.shape[1] != 1:
        raise ValueError(
            f"{table}: {trait!r} must hold numbers or two words, not {values.shape[1] + 1} words"
        )
    design = np.hstack([values, np.ones_like(values), *map(rows.numbers, hold)])
    known = np.isfinite(design).all(axis=1)
    owners = rows.owners(trait, person)[known]
    is_theirs = np.unique(owners)[:, None] == owners
    if len(is_theirs) < (needed := design.shape[1] - 1 + _SPARE_PEOPLE):
        raise ValueError(f"{table} has every value for only {len(is_theirs)} people; {needed} are needed")
    averaging = is_theirs / is_theirs.sum(axis=1, keepdims=True)
    spread, design = design[known, 0].var(), averaging @ design[known]
    values, held = design[:, 0], design[:, 1:]
    if values.var() < _BETWEEN_PEOPLE * spread:
        raise ValueError(
            f"{table}: {trait!r} differs mostly between one person's photographs, which are averaged; "
            "to move a face from one kind of photograph to another, use transform"
        )

    free = np.diag(space.span(part) * 1.0)
    if not nuisance:
        free -= free @ space.nuisance_axes.T @ space.nuisance_axes
    points = averaging @ np.array([face.coefficients for face in faces])[known] @ free
    own_points, own_values = _partialled(held, points, values)
    if own_values.std() <= 1e-9 * np.abs(values).max():
        raise ValueError(f"{table}: {trait!r} does not vary among people once {list(hold)} are held fixed")
    if own_points.std() <= 1e-9:
        raise ValueError("in this space the faces differ only in tone, lighting or expression; train on more")

    # In the data's own metric, so that each regression learns the components' variances from its own people.
    scales = np.concatenate([np.sqrt(each / each.sum()) for each in space.variances if len(each)])
    if person is None and _has_twins(points * scales, values):
        raise ValueError(
            f"{table}: many faces have just the {trait!r} of the face most like them, as one person's "
            "photographs would; name the column that says whose each is (--person)"
        )
    direction = free @ _ridge_weights(own_points, scales, own_values)
    step = (own_points @ direction) @ own_values / (own_values @ own_values) * values.std(ddof=1)
    slope = step * direction / (direction @ direction)
    correlation = _cross_validated(points, scales, values, held)
    p_value = _permutation_test(own_points * scales, own_values, as_rng(rng))
    if correlation <= 0 or p_value > _SIGNIFICANT:
        evidence = f"r = {correlation:.2f}, p = {p_value:.2g}"
        message = f"{trait!r} was not learned: it is predicted no better than by chance ({evidence})"
        warnings.warn(f"{message}, so moving a face along it may show nothing of it", stacklevel=2)
    towards = rows.labels(trait)[np.nanargmax(rows.numbers(trait))] if len(set(values)) == 2 else "more"
    settings = {"towards": towards, "hold": " ".join(hold), "nuisance": nuisance}
    return Trait(trait, space, frozen(slope), correlation, len(values), p_value, part, settings)


def _partialled(held: Floats, points: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The data in an orthonormal basis of what the held columns cannot explain, so rows stay uncorrelated."""
    from scipy.linalg import null_space

    if held.shape[1] == 1:  # With only the mean to remove, each row stays one person, and the test is exact.
        return points - points.mean(axis=0), values - values.mean()
    basis = null_space(held.T).T
    return basis @ points, basis @ values


def _has_twins(points: Floats, values: Floats) -> bool:
    """Whether many nearest neighbours have equal values: far more than would by chance."""
    from scipy.spatial import KDTree

    share = np.mean(values[KDTree(points).query(points, 2)[1]].std(axis=1) == 0)
    return bool(share > max(1 / 3, 4 * np.mean(values[:, None] == values)))


def _ridge_weights(points: Floats, scales: Floats, values: Floats) -> Floats:
    return fit_ridge(points, scales, values[:, None]).matrix @ values


def _cross_validated(points: Floats, scales: Floats, values: Floats, held: Floats) -> float:
    """The correlation with predictions whose mean, covariates, weights and penalty never saw that person."""
    data, pairs = np.column_stack([values, points]), []
    # Stratified by the trait, so that the files' order does not matter.
    folds = np.lexsort([points.sum(axis=1), values]).argsort() % _FOLDS
    for is_out in np.unique(folds)[:, None] == folds:
        own_points, own_values = _partialled(held[~is_out], points[~is_out], values[~is_out])
        unseen = data[is_out] - held[is_out] @ np.linalg.lstsq(held[~is_out], data[~is_out])[0]
        pairs.append([unseen[:, 0], unseen[:, 1:] @ _ridge_weights(own_points, scales, own_values)])
    return float(np.corrcoef(np.hstack(pairs))[0, 1])


def _permutation_test(features: Floats, values: Floats, rng: np.random.Generator) -> float:
    """The share of shuffles with as small a leave-one-out error, each at its own best penalty."""
    shuffles = np.vstack([values, rng.permuted(np.tile(values, (_PERMUTATIONS, 1)), axis=1)]).T
    centred = features - features.mean(axis=0)
    errors = np.min([left_out_errors(root, shuffles) for root in ridge_path(centred @ centred.T)], axis=0)
    return float(np.mean(errors <= errors[0] * (1 + 1e-9)))
