"""Measure the detector, and write the package's tables: ``python -m benchmarks.calibration.measure``.

Renders of ICT-FaceKit (USC Institute for Creative Technologies, MIT) give its errors beside the truth.
The training people of the Face Research Lab London Set (DeBruine and Jones, 2017, CC BY 4.0) correct them.
"""

from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from scipy.spatial import KDTree

import facefold as ff
from facefold.detection import ibug, to_ibug
from facefold.geometry.alignment import symmetric_partners
from facefold.geometry.camera import view_rotation
from facefold.targets.landmarks import calibration
from facefold.targets.landmarks.calibration import Calibration

from .. import data
from . import views
from .views import PORTRAIT_MM, SELFIE_MM, head

# The terms of the cubic that photographs at three yaws and one pitch can correct.
LEVEL_TERMS = [0, 1, 3]
CANDIDATES = 80


# The rest were chosen by cross-validation among the training people.
# For each scheme: the number of shared modes, and a typical point's own scatter in mm.
NOISE = {468: (80, 1.5), 68: (50, 1.4)}
# Weights in the errors' covariance, beside the renders': of photographs' residuals, and networks' disputes.
PHOTOGRAPH_SHARES = 0.1, 0.3
RIDGE = 0.1  # of the mixing, in mm^2
# A real smile counts in the mixing as the square of this many renders.
SMILE_WEIGHT = 2
REGULARITIES = 24
# Among ICT-FaceKit's blendshapes.
JAW_OPEN, SMILES = 26, [45, 46]


class Errors(NamedTuple):
    """The points' offsets (n, k, 2) from their skin, in mm to the right and up, in views (n, 3, 3)."""

    offsets: np.ndarray
    rotations: np.ndarray

    def and_mirrored(self, partners: np.ndarray) -> "Errors":
        flip = np.array([-1, 1, 1])
        offsets, rotations = self.offsets[:, partners] * flip[:2], self.rotations * flip * flip[:, None]
        return Errors(np.vstack([self.offsets, offsets]), np.vstack([self.rotations, rotations]))

    def monomials(self) -> np.ndarray:
        x, y = -self.rotations[:, 2, :2].T
        return np.column_stack([x ** (n - j) * y**j for n in range(4) for j in range(n + 1)])


def in_scheme(points: np.ndarray, count: int) -> np.ndarray:
    return points[:, :count] if count > ibug.COUNT else np.array([to_ibug(each) for each in points])


def regress(features: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.tensordot(np.linalg.pinv(features), values, 1)


def seen(points: np.ndarray, rotations: np.ndarray, distance: float = np.inf) -> np.ndarray:
    """Points (n, k, 3) or (k, 3) in each view, to the right and up."""
    posed = points @ rotations.transpose(0, 2, 1)
    return posed[..., :2] / (1 + posed[..., 2:] / distance) * [1, -1]


def choose_skin(face: ff.ShapeModel, points: np.ndarray, rotations: np.ndarray, weights: np.ndarray):
    """Of the vertices near each point, the one whose motion is most like its own; and its mirror partner."""
    axes = (rotations[:, :2] * [[1], [-1]]).reshape(-1, 3)
    places = regress(axes, points.transpose(0, 2, 1).reshape(len(axes), -1)).T
    partners = symmetric_partners(places)[0] if len(places) > ibug.COUNT else np.array(ibug.MIRROR)
    features, modes = Errors(points, rotations).monomials(), np.vstack([face.modes, face.expressions])
    inverse = np.linalg.pinv(features)

    def variances(point: int, vertices: np.ndarray) -> np.ndarray:
        shapes = face.mean[vertices] + np.tensordot(weights, modes[:, vertices], 1)
        rows = (points[:, point, None] - seen(shapes, rotations)).reshape(len(points), -1)
        return np.square(rows - features @ (inverse @ rows)).mean(axis=0).reshape(-1, 2).sum(axis=1)

    tree, chosen = KDTree(face.mean), np.zeros(len(places), int)
    for point in np.flatnonzero(partners >= np.arange(len(places))):
        near = tree.query(places[point], CANDIDATES)[1]
        if partners[point] == point:
            near = near[np.abs(face.mean[near, 0]) < np.abs(face.mean[near, 0]).min() + 0.1]
        opposite = tree.query(face.mean[near] * [-1, 1, 1])[1]
        best = np.argmin(variances(point, near) + variances(partners[point], opposite))
        chosen[partners[point]], chosen[point] = opposite[best], near[best]
    return chosen, partners


def without_pose(rows: np.ndarray, places: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """Errors (n, k, 2), less what a small change of pose would explain."""
    x, y, z = ((places - places.mean(axis=0)) @ rotations.transpose(0, 2, 1) * [1, -1, -1]).transpose(2, 0, 1)
    zero, one = 0 * x, 0 * x + 1
    motions = np.array([(one, zero), (zero, one), (x, y), (-y, x), (z, zero), (zero, z)])
    jacobian = motions.transpose(2, 3, 1, 0).reshape(len(rows), -1, 6)
    errors, weights = rows.reshape(len(rows), -1, 1), 1
    for _ in range(2):
        weighted = (jacobian * weights).transpose(0, 2, 1)
        left = errors - jacobian @ np.linalg.solve(weighted @ jacobian, weighted @ errors)
        weights = 1 / left.var(axis=0)
    return left.reshape(rows.shape)


def noise_model(rows: np.ndarray, features: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log scatter by view and the shared modes of errors (n, k, 2), which ``shares`` (n,) weigh."""
    n_modes, typical = NOISE[rows.shape[1]]
    roots = np.sqrt(shares / shares.sum())[:, None]
    # Only a quadratic, since the logarithm of an error is noisy.
    scatter = np.zeros((features.shape[1], *rows.shape[1:]))
    sizes = np.log(np.hypot(rows, 0.3 * rows.std(axis=0)))
    scatter[:6] = regress(features[:, :6] * roots, sizes * roots[..., None])
    level = (rows / np.exp(np.tensordot(features, scatter, 1))).reshape(len(rows), -1) * roots
    own = np.linalg.norm(level, axis=0)
    scatter[0] += np.log(own).reshape(-1, 2)
    scatter[0] += np.log(typical) - scatter[0].mean()
    # A point keeps all its variance as its own too. The detector misses fine detail, which a fit that
    # trusted the quietest directions would take for evidence.
    _, lengths, directions = np.linalg.svd(level / own, full_matrices=False)
    return scatter, (lengths[:, None] * directions)[:n_modes].reshape(n_modes, -1, 2)


def regularities(points: np.ndarray) -> np.ndarray:
    """The quietest combinations of points (n, k, 2). On these they come to under 0.7 of the points' size."""
    centred = points - points.mean(axis=1, keepdims=True)
    centred /= np.sqrt(np.square(centred).sum(axis=2).mean(axis=1))[:, None, None]
    variances, directions = np.linalg.eigh(np.einsum("nic,njc->ij", centred, centred))
    # The very quietest is the sum, which centring has removed.
    quiet = (directions / np.sqrt(np.abs(variances))).T[1 : REGULARITIES + 1]
    return 0.7 * quiet / np.linalg.norm(quiet @ centred, axis=(1, 2)).max()


def on_photographs(table: Calibration, points: np.ndarray, expression: str) -> tuple[Errors, Errors, Errors]:
    """People's views (people, views, k, 2) as offsets from the mean face; and what their identities explain,
    and how their expressions move the skin."""
    model = head().crop(data.WHOLE_FACE)
    with patch.object(calibration, "measured", lambda _: table):
        fits = [
            ff.fit(model, ff.targets.Landmarks(each, detected=True), expression=expression) for each in points
        ]
    parts = [part for fit in fits for part in fit.parts]
    rotations = np.array([view_rotation(*part.angles[:2]) for part in parts])
    upright = [
        (each - part.pose.translation[:2]) / part.pose.scale @ (part.pose.rotation @ rotation.T)[:2, :2]
        for each, part, rotation in zip(np.concatenate(points), parts, rotations, strict=True)
    ]
    skin = KDTree(model.mean).query(table.places)[1]
    identities = np.tensordot([fit.coefficients for fit in fits], model.modes[:, skin], 1)
    # These people only smile, with both sides, though a turned view hides one.
    found, weights = (
        np.array([part.expression for part in parts]),
        np.zeros((len(parts), model.n_expressions)),
    )
    weights[:, JAW_OPEN], weights[:, SMILES] = found[:, JAW_OPEN], found[:, SMILES].max(axis=1, keepdims=True)
    moves = np.tensordot(weights, model.expressions[:, skin], 1)
    offsets = np.array(upright) * [1, -1] - seen(table.places, rotations)
    explained = (seen(each, rotations) for each in (identities.repeat(points.shape[1], axis=0), moves))
    return Errors(offsets, rotations), *(Errors(each, rotations) for each in explained)


def on_smiles(table: Calibration, pairs: np.ndarray, partners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How smiles move the skin, and the points, from views (people, neutral or smiling, yaws, k, 2)."""
    found = on_photographs(table, pairs.reshape(len(pairs), -1, *pairs.shape[3:]), "auto")
    offsets, identities, moves = (each.and_mirrored(partners) for each in found)
    left = (
        offsets.offsets - np.tensordot(offsets.monomials(), table.response[..., :2], 1) - identities.offsets
    )
    changes = (np.diff(each.reshape(-1, *pairs.shape[1:]), axis=1) for each in (moves.offsets, left))
    return tuple(each.reshape(-1, *pairs.shape[3:]) for each in changes)


def mixing_of(moves: np.ndarray, motions: np.ndarray) -> np.ndarray:
    """Ridge regression of the points' motions (n, k, 2) on the skin's, drawn to each following its own."""
    count = moves.shape[1]
    causes, effects = (each.transpose(0, 2, 1).reshape(-1, count) for each in (moves, motions - moves))
    gram = causes.T @ causes + RIDGE * len(causes) * np.eye(count)
    return np.eye(count) + np.linalg.solve(gram, causes.T @ effects).T


def close_up(places: np.ndarray, renders: dict, selfies: dict, partners: np.ndarray) -> np.ndarray:
    """What the detector leaves out of a near camera's perspective, as a drift for each 1/mm of nearness."""
    near, far = selfies["points"], renders["points"][: len(selfies["points"])]
    view, network = np.nonzero(np.isfinite(near + far).all(axis=(2, 3)))
    rotations = np.array([view_rotation(*angles) for angles in selfies["angles"]])[view]
    near, far = (in_scheme(points[view, network], len(partners)) * [1, -1] for points in (near, far))
    depths = (places @ rotations.transpose(0, 2, 1))[..., 2:]
    errors = Errors(near * (1 + depths / SELFIE_MM) - far * (1 + depths / PORTRAIT_MM), rotations)
    errors = errors.and_mirrored(partners)
    return regress(errors.monomials(), errors.offsets) / (1 / SELFIE_MM - 1 / PORTRAIT_MM)


def calibrate(
    count: int, renders: dict, selfies: dict, photographs: np.ndarray, smiles: np.ndarray
) -> Calibration:
    """From `views.renders` of the same heads from afar and from near, neutral `views.photographs`, and some
    people's (people, neutral or smiling, ...)."""
    model = head()
    face, n = model.crop(data.WHOLE_FACE), model.n_components
    view, network = np.nonzero(np.isfinite(renders["points"]).all(axis=(2, 3)))
    points = in_scheme(renders["points"][view, network], count) * [1, -1]
    rotations = np.array([view_rotation(*angles) for angles in renders["angles"]])[view]
    weights = renders["weights"][view].astype(np.float32)
    chosen, partners = choose_skin(face, points, rotations, weights)
    places, normals = face.mean[chosen], model.topology.vertex_normals(model.mean)[chosen]

    def both_ways(offsets: np.ndarray) -> Errors:
        return Errors(offsets, rotations).and_mirrored(partners)

    shapes = places + np.tensordot(weights[:, :n], face.modes[:, chosen], 1)
    errors = both_ways(points - seen(shapes, rotations))
    features = errors.monomials()
    bulge = regress(
        features, both_ways(seen(places, rotations, PORTRAIT_MM) - seen(places, rotations)).offsets
    )

    moves = both_ways(seen(np.tensordot(weights[:, n:], face.expressions[:, chosen], 1), rotations)).offsets
    motions = errors.offsets - np.tensordot(features, regress(features, errors.offsets - moves), 1)
    mixing = mixing_of(moves, motions)

    left = errors.offsets - mixing @ moves
    drift = regress(features, left)
    neutral = np.tile(~weights[:, n:].any(axis=1), 2)
    rows = without_pose(left - np.tensordot(features, drift, 1), places, errors.rotations)[neutral]
    features, shares = features[neutral], np.full(len(rows), 1 / len(rows))
    scatter, shared = noise_model(rows, features, shares)

    real = in_scheme(photographs.swapaxes(1, 2).reshape(-1, 478, 2), count)
    regular = regularities(np.vstack([real, points])) if count == ibug.COUNT else np.zeros((0, count))
    nearness = close_up(places, renders, selfies, partners)
    perspective = np.stack([-bulge - nearness / PORTRAIT_MM, nearness])
    landmarks, response = model.landmark_points.locate(model.mean), np.dstack([drift, scatter])
    table = Calibration(landmarks, places, normals, response, perspective, shared, mixing, regular)
    # Real skin is not painted skin. The drift is corrected so that the people's mean is the mean face.
    for _ in range(2):
        found = on_photographs(table, real.reshape(-1, photographs.shape[1], count, 2), "neutral")
        offsets, identities, _ = (each.and_mirrored(partners) for each in found)
        terms = offsets.monomials()
        level, left = terms[:, LEVEL_TERMS], offsets.offsets - np.tensordot(terms, drift, 1)
        drift[LEVEL_TERMS] += regress(level, left)
        unexplained = left - identities.offsets
        unexplained -= np.tensordot(level, regress(level, unexplained), 1)
        # Where the two networks differ on one photograph, that is error, however like identity it looks.
        by_network = left.reshape(-1, 2, photographs.shape[1], count, 2)
        disputed = (by_network - by_network[:, ::-1]).reshape(left.shape)
        every = np.append(shares, np.repeat(PHOTOGRAPH_SHARES, len(terms)) / len(terms))
        scatter, shared = noise_model(
            np.vstack([rows, unexplained, disputed]), np.vstack([features, terms, terms]), every
        )
        table = table._replace(response=np.dstack([drift, scatter]), shared=shared)
    # A real smile is not a blendshape's either.
    pairs = in_scheme(np.moveaxis(smiles, 3, 1).reshape(-1, 478, 2), count).reshape(-1, 2, 3, count, 2)
    for _ in range(2):
        skin, found = (SMILE_WEIGHT * each for each in on_smiles(table, pairs, partners))
        table = table._replace(mixing=mixing_of(np.vstack([moves, skin]), np.vstack([motions, found])))
    return table


def write_tables(renders: dict, selfies: dict, neutral: dict, smiling: dict) -> None:
    _, ours, theirs = np.intersect1d(neutral["people"], smiling["people"], return_indices=True)
    smiles = np.stack([neutral["points"][ours], smiling["points"][theirs]], axis=1)
    for count in NOISE:
        tables = calibrate(count, renders, selfies, neutral["points"], smiles)._asdict()
        path = Path(calibration.__file__).with_name(f"calibration{count}.npz")
        np.savez_compressed(path, **{name: table.astype(np.float16) for name, table in tables.items()})


if __name__ == "__main__":
    photographs = map(views.photographs, ("train.csv", "smiling.csv"))
    write_tables(views.renders(600), views.renders(120, SELFIE_MM), *photographs)
