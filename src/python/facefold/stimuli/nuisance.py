"""Nuisance variables of photographs: what differs between faces but is not to be taken for identity.

Each is a linear measure of the coefficients, such as the skin's mean colour. Identity is the null space of
them all, so a move within it changes none. An expression that the model never saw is no such measure; a
ridge penalty keeps it from lengthening the coefficients.
"""

from typing import NamedTuple

import numpy as np

from facefold._core.checks import Floats
from facefold.appearance import AppearanceModel
from facefold.geometry.alignment import size_of, unit_rows
from facefold.io.model_base import once_per_model

from .schemes import SCHEMES

# A measure is left to identity if it varies by less than this share of white, or of the face's radius.
_INVISIBLE = 1 / 255
# The squared misfit, over the last component's variance, at which that component is halved. At this, London's
# unseen neutral faces lie about 2 degrees from least squares, and smiles are about as distinctive as they.
_MISFIT = 120


class Axes(NamedTuple):
    """Orthonormal rows (..., n) in the space of coefficients. Each lies in shape or in texture."""

    nuisance: Floats
    identity: Floats


@once_per_model
def axes_of(model: AppearanceModel) -> Axes:
    """The directions of skin tone, lighting and the mouth's opening; and those of identity.

    Proportions that go with a smile or with skin tone are in neither: they are not exaggerated to keep a
    face distinctive, but a trait or a caricature may change them.
    """
    from scipy.linalg import block_diag, null_space

    tone, lighting = _tone_and_lighting(model)
    opening, proportions = _mouth_and_jaw(model)
    # The regression of shape on lightness, so that a morph is no caricature of its ends' common ancestry.
    ancestry = model.texture.scores @ tone.mean(axis=0) @ model.shape.scores / len(model.shape.scores)
    light = _visible(np.vstack([tone, lighting]))
    form = _visible(np.vstack([opening, proportions, ancestry]))
    identity = [null_space(rows).T if len(rows) else np.eye(rows.shape[1]) for rows in (form, light)]
    return Axes(block_diag(_visible(opening), light), block_diag(*identity))


def in_gamut(model: AppearanceModel, coefficients: Floats) -> Floats:
    """Coefficients with tone and lighting drawn towards the mean, until a training face is as extreme.

    Skin tone is skewed, so the mirror image of a dark face's may be whiter than white.
    """
    texture = coefficients[model.n_shape :]
    lightness, light = _tone_and_lighting(model)[0].mean(axis=0), axes_of(model).nuisance[:, model.n_shape :]
    level, real = texture @ lightness, model.texture.scores @ lightness
    excess = 1 - np.clip(level, real.min(), real.max()) / level if level else 0
    return np.concatenate([coefficients[: model.n_shape], texture - excess * (light @ texture) @ light])


def shape_coefficients(model: AppearanceModel, landmarks: Floats) -> Floats:
    """The shape of landmarks (k, 2), with the small components shrunk if the model cannot follow it.

    Least squares would spread a smile over a neutral model's small components, and double their length.
    """
    shape, points = model.shape, model.frame.aligned(landmarks)
    coefficients, variances = shape.encode(points), shape.variances
    if not shape.n_components:
        return coefficients
    # A caricature's misfit grows with it, and is no expression.
    exaggeration = max(np.square(coefficients) @ variances / variances.sum(), 1)
    misfit = np.square(points - shape.decode(coefficients)).sum() / exaggeration / variances.min()
    return np.asarray(coefficients * variances / (variances + variances.min() * (misfit / _MISFIT) ** 2))


@once_per_model
def _tone_and_lighting(model: AppearanceModel) -> tuple[Floats, Floats]:
    """Each texture mode's mean colour (channels, n), and its brightness's slope across and down (2, n)."""
    places = np.argwhere(model.frame.mask).T.astype(np.float32)
    ramps = (places - places.mean(axis=1, keepdims=True)) / places.std(axis=1, keepdims=True)
    moments = np.vstack([np.ones_like(ramps[0]), ramps]) @ model.texture.modes / model.frame.n_pixels
    return moments[:, 0].T.astype(np.float64), moments[:, 1:].mean(axis=2).T.astype(np.float64)


def _mouth_and_jaw(model: AppearanceModel) -> tuple[Floats, Floats]:
    """How each shape mode parts the lips (1, n); and lifts their corners, widens them and the jaw (3, n)."""
    mean = model.frame.landmarks
    modes = model.shape.modes / size_of(mean)
    if (scheme := SCHEMES.get(len(mean))) is None:
        return np.empty((0, len(modes))), np.empty((0, len(modes)))
    (left, right), (upper, lower) = scheme.mouth_corners, scheme.lips
    across = unit_rows(mean[[right]] - mean[[left]])[0]
    x, y = (modes @ across).T, (modes @ (-across[1], across[0])).T
    lift = y[upper] - (y[left] + y[right]) / 2
    widths = [x[second] - x[first] for first, second in (scheme.mouth_corners, scheme.jaw)]
    return y[[lower]] - y[[upper]], np.array([lift, *widths])


def _visible(measures: Floats) -> Floats:
    """Orthonormal directions in which one standard deviation changes the measures (m, n) visibly."""
    _, sizes, directions = np.linalg.svd(measures, full_matrices=False)
    return np.asarray(directions[sizes > _INVISIBLE])
