"""Morphs, averages, caricatures, random faces and distances, for faces of any space.

Each is a weighted sum of faces, whose identity is then put where `facefold.identity` says. The rest, such as
skin tone, lighting and expression, stays a weighted sum: the sphere would exaggerate what the faces share.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from facefold import identity
from facefold._core.checks import (
    Floats,
    Seed,
    as_choice,
    as_count,
    as_floats,
    as_number,
    as_rng,
    as_weights,
    frozen,
)
from facefold.geometry.pca import random_coefficients

from .face import PARTS, Face, Space, space_of
from .photo_space import PhotoSpace

MAX_STIMULI = 100_000
METRICS = ("angular", "euclidean", "radial")
ENDS = ("first", "last")

# In degrees. No one way round the sphere joins faces that are farther apart.
_OPPOSITE = 179.99
# A mean this many standard errors from zero is a feature of the group.
_CLEARLY_SHARED = 2.2
# The average of this many faces may be doubled in length; of more, less.
_LARGE_GROUP = 20


def morph(
    a: Face,
    b: Face,
    steps: int = 11,
    *,
    via: Face | None = None,
    linear: bool = False,
    part: str = "both",
    keep: str | None = None,
) -> list[Face]:
    """A continuum from ``a`` to ``b`` in equal angular steps. Its ends are the two faces themselves.

    Only identity follows the sphere. Skin tone, lighting and expression go straight from end to end.

    Parameters
    ----------
    a, b : Face
    steps : int
        How many faces, with both ends.
    via : Face, optional
        An identity to pass through. The way to the `antiface` needs one.
    linear : bool
        Go straight, for comparison: the middle is then blander than the ends.
    part : {"both", "shape", "texture"}
        What changes; the rest stays that of ``a``.
    keep : {"first", "last"}, optional
        The end whose hair and scene every face has, where they are shown. By default they blend too.
    """
    stops = [a, b] if via is None else [a, via, b]
    space = space_of(stops)
    axes, measured = space.identity_axes(part), space.measured_axes(part)
    points = [measured @ face.coefficients for face in stops]
    is_straight, arrivals = linear or not len(axes), [0.0, 1.0]
    if via is not None:
        legs = identity.angle(points[1], points[::2])
        arrivals.insert(1, float(np.clip(legs[0] / max(legs.sum(), 1e-12), 1e-9, 1 - 1e-9)))
    # The faces of a space of two are opposites too, but there the straight way is the only one.
    elif not linear and (_angle(*points) or 0) > _OPPOSITE and (len(axes) or _is_anti(a) or _is_anti(b)):
        raise ValueError(
            f"{a.name} and {b.name} are opposites, like a face and its antiface; "
            "give a face to go via, or make the morph linear"
        )

    made = {"a": a.name, "b": b.name} | ({} if via is None else {"via": via.name})
    made["path"] = "linear" if is_straight else "sphere"
    kept = None if keep is None else (b if as_choice("keep", keep, ENDS) == "last" else a).scene
    faces = []
    for t in np.linspace(0, 1, as_count("steps", steps, 2, MAX_STIMULI)).tolist():
        face = _sum(stops, [float(np.interp(t, arrivals, row)) for row in np.eye(len(stops))], part)
        if not is_straight:
            face = _placed(face, axes, identity.morph(points[0], points[-1], t, *points[1:-1]))
        turned = _angle(points[0], measured @ face.coefficients)
        face = replace(face, linear=linear, scene=kept or face.scene)
        faces.append(face.named("morph", **made, fraction=t, angle=turned))
    return faces


def average(
    faces: Sequence[Face],
    weights: ArrayLike | None = None,
    *,
    linear: bool = False,
    karcher: bool = False,
    part: str = "both",
) -> Face:
    """A weighted average that keeps its faces' skin texture and, for a small group, their distinctiveness.

    The Karcher mean lengthens whatever the faces share, so that of forty men is a caricature of a man.
    By default, what they clearly share is left as it is, and a large group is lengthened less.
    Skin tone, lighting and expression are never lengthened.

    Parameters
    ----------
    faces : sequence of Face
    weights : (m,) array, optional
    linear : bool
        The usual average, for comparison: blander and smoother.
    karcher : bool
        Exactly `facefold.identity.average`, whatever the group.
    part : {"both", "shape", "texture"}
        What is averaged on the sphere; the rest is averaged linearly.
    """
    space = space_of(faces)
    if linear and karcher:
        raise ValueError("an average is linear or karcher, not both")
    size = (len(faces),)
    shares = as_weights(None if weights is None else as_floats("weights", weights, size), size)
    face = _sum(faces, shares, "both")
    face = replace(face, linear=linear or part == "shape" or _is_mean(face.coefficients))
    axes = np.eye(space.n_components)[space.span(part)] if karcher else space.identity_axes(part)
    is_straight = linear or not len(axes)
    if not is_straight:
        points = np.array([axes @ each.coefficients for each in faces])
        face = _placed(face, axes, (identity.average if karcher else _tempered_average)(points, shares))
    path = "karcher" if karcher else "linear" if is_straight else "sphere"
    members = {"members": "+".join(each.name for each in faces)}
    if weights is not None:
        members["weights"] = " ".join(f"{share:.4g}" for share in shares)
    return face.named("average", part=part, faces=len(faces), path=path, **members)


def transform(face: Face, start: Face, end: Face, percents: ArrayLike, *, part: str = "both") -> list[Face]:
    """The face moved by each percentage of the difference from ``start`` to ``end``, as in WebMorph.

    The move is straight, and includes skin tone and expression (Rowland and Perrett 1995). The face keeps
    its own skin texture, hair and scene. ``part`` is "shape", "texture" (the colours) or "both".
    """
    made = []
    for percent in as_floats("percents", percents, (...,), dtype=np.float64).ravel().tolist():
        shares = np.array([100, -percent, percent]) / 100
        moved, shaped = (_sum([face, start, end], shares, each) for each in (part, "shape"))
        own = {source: shares * (0, 1) for source, shares in face.sources.items()}
        added = _mixed([moved.sources, own], [1, -1])
        changes = _mixed([moved.changes, {source: shares[1] for source, shares in added.items()}], [1, 1])
        sources = face.sources if part == "texture" else shaped.sources
        moved = replace(moved, sources=sources, changes=changes, scene=face.scene)
        made.append(moved.named("transform", face=face.name, start=start.name, end=end.name, percent=percent))
    return made


def symmetrize(face: Face, percents: ArrayLike = 100, *, part: str = "both") -> list[Face]:
    """A photographed face with each percentage of its asymmetry taken away. It keeps its hair and scene."""
    if not isinstance(space := space_of([face]), PhotoSpace):
        raise ValueError("only the faces of photographs can be made symmetric")
    mirrored, made = space.mirrored(face), []
    for percent in as_floats("percents", percents, (...,), dtype=np.float64).ravel().tolist():
        moved = replace(_sum([face, mirrored], [1 - percent / 200, percent / 200], part), scene=face.scene)
        made.append(moved.named("symmetric", face=face.name, percent=percent))
    return made


def caricatures(face: Face, factors: ArrayLike, *, part: str = "both") -> list[Face]:
    """The face with its departure from the mean scaled by each factor: 1 is itself and 0 is the mean.

    Past 1, skin tone and lighting stay the face's own.
    """
    space, made = space_of([face]), []
    light = space.nuisance_axes[~space.nuisance_axes[:, : len(space.variances[0])].any(axis=1)]
    for factor in as_floats("factors", factors, (...,), dtype=np.float64).ravel().tolist():
        scaled = _sum([face], [factor], part)
        scaled = _placed(scaled, light, light @ face.coefficients) if factor > 1 else scaled
        made.append(scaled.named("caricature", face=face.name, factor=factor))
    return made


def antiface(face: Face, *, part: str = "both") -> Face:
    """The face that departs from the mean in every opposite way, within the skin tones of the space."""
    opposite = _sum([face], [-1], part)
    if part != "shape":
        opposite = replace(opposite, coefficients=frozen(face.space.in_gamut(opposite.coefficients)))
    return opposite.named(f"anti-{face.name}", face=face.name)


def random_faces(space: Space, count: int, rng: Seed, *, distinctiveness: float = 1.0) -> list[Face]:
    """Random identities of one distinctiveness. They have the model's detail only."""
    length = as_number("distinctiveness", distinctiveness, low=0)
    points = random_coefficients(as_count("count", count, 1, MAX_STIMULI), _size(space), rng, 1)
    axes = space.measured_axes()
    return [_random(space, point, axes @ point, length).named("random") for point in points]


def random_pairs(
    space: Space, count: int, angle: float, rng: Seed, *, distinctiveness: float = 1.0
) -> list[tuple[Face, Face]]:
    """Pairs of random identities of one distinctiveness, ``angle`` degrees apart and otherwise alike."""
    turn, generator = np.radians(as_number("angle", angle, 0, 180)), as_rng(rng)
    if _size(space) < 2:
        raise ValueError("a pair at an angle needs a model of at least 2 components")
    length, axes, pairs = as_number("distinctiveness", distinctiveness, low=0), space.measured_axes(), []
    for number in range(1, as_count("count", count, 1, MAX_STIMULI) + 1):
        points = random_coefficients(2, space.n_components, generator, distinctiveness=1)
        first, other = points @ axes.T
        across = other - (other @ first) / (first @ first) * first
        second = np.cos(turn) * first + np.sin(turn) * across * np.linalg.norm(first) / np.linalg.norm(across)
        a, b = (_random(space, points[0], direction, length) for direction in (first, second))
        made = {"pair": number, "angle": float(angle)}
        pairs.append((a.named("pair", **made, member="a"), b.named("pair", **made, member="b")))
    return pairs


def distances(faces: Sequence[Face], metric: str = "angular", *, part: str = "both") -> Floats:
    """The matrix of distances between faces.

    "angular" is the difference of identity in degrees, and "radial" is that of distinctiveness. "euclidean"
    is in standard deviations of all the coefficients, so it alone counts skin tone and lighting.
    """
    from scipy.spatial.distance import cdist

    space, points = space_of(faces), np.array([face.coefficients for face in faces])
    identities = points @ space.measured_axes(part).T
    if as_choice("metric", metric, METRICS) == "angular":
        return identity.angle(identities[:, None], identities)
    if metric == "radial":
        lengths = identity.distinctiveness(identities)
        return np.abs(lengths[:, None] - lengths)
    return np.asarray(cdist(points * space.span(part), points * space.span(part)))


def _sum(faces: Sequence[Face], weights: Sequence[float] | Floats, part: str) -> Face:
    """A weighted sum of one part of faces, residuals and all. The other part is the first face's."""
    space, first = space_of(faces), faces[0]
    summed = np.asarray(weights) @ [face.coefficients for face in faces]
    coefficients, moving = np.where(space.span(part), summed, first.coefficients), np.array(PARTS[part])
    carried = [first.sources, *(face.sources for face in faces)]
    sources = _mixed(carried, [~moving, *np.outer(weights, moving)])
    colored = weights if moving[1] else np.eye(len(faces))[0]
    changes = _mixed([face.changes for face in faces], colored)
    # A caricature or an antiface has its face's own hair.
    scene = _mixed([face.scene for face in faces], np.abs(colored)) or first.scene
    scene = {source: share / sum(scene.values()) for source, share in scene.items()}
    return Face("", space, frozen(coefficients), {"part": part}, sources, first.linear, changes, scene)


def _mixed(mappings: Sequence[Mapping[Any, Any]], weights: Iterable[Any]) -> dict[Any, Any]:
    """A weighted sum of what mappings hold for each source, without those that come to nothing."""
    sums: dict[Any, Any] = {}
    for mapping, weight in zip(mappings, weights, strict=True):
        for source, value in mapping.items():
            sums[source] = sums.get(source, 0) + weight * value
    return {source: value for source, value in sums.items() if np.abs(value).max() > 1e-12}


def _placed(face: Face, axes: Floats, point: Floats) -> Face:
    """The face moved along orthonormal axes (k, n) to a point (k,) on them."""
    return replace(face, coefficients=frozen(face.coefficients + (point - axes @ face.coefficients) @ axes))


def _random(space: Space, point: Floats, direction: Floats, distinctiveness: float) -> Face:
    """The face of a random point, with an identity of this direction. Its skin tone stays a real face's."""
    face = space.from_coefficients(space.in_gamut(point * min(distinctiveness, 1)))
    scale = distinctiveness / identity.distinctiveness(direction)
    return _placed(face, space.measured_axes(), scale * direction)


def _tempered_average(points: Floats, weights: Floats) -> Floats:
    """From the linear average out to the sphere, in the components where the faces agree only by chance."""
    straight, count = weights @ points, 1 / (weights @ weights)
    if _is_mean(straight):
        return straight
    on_sphere = identity.average(points, weights)
    standard_errors = straight * np.sqrt(count)
    step = (on_sphere - straight) * np.exp(-((standard_errors / _CLEARLY_SHARED) ** 4))
    if not (square := step @ step) > 1e-12:
        return straight
    # So many steps give the length of on_sphere: the positive root of a quadratic.
    along, missing = straight @ step, on_sphere @ on_sphere - straight @ straight
    to_sphere = (np.sqrt(np.maximum(along**2 + square * missing, 0)) - along) / square
    farthest = _LARGE_GROUP / count * np.sqrt(straight @ straight / square)
    tempered: Floats = straight + np.minimum(to_sphere, farthest) * step
    return tempered


def _is_mean(coefficients: Floats) -> bool:
    """True of the average of the whole training set, or of a face and its antiface."""
    return bool(np.abs(coefficients).max() < 1e-6)


def _size(space: Space) -> int:
    if not isinstance(space, Space):
        raise ValueError(f"space must be a PhotoSpace or a MeshSpace(model), not {type(space).__name__}")
    return space.n_components


def _is_anti(face: Face) -> bool:
    return any(shares.min() < 0 for shares in face.sources.values())


def _angle(a: Floats, b: Floats) -> float | None:
    """None at the mean face, which has no direction."""
    return None if _is_mean(a) or _is_mean(b) else float(identity.angle(a, b))
