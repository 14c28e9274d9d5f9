"""Lucas-Kanade alignment with a linear warp and a Gaussian prior (Baker and Matthews 2004).

Gauss-Newton minimises  sum_p w_p |I(x_p + B_p d) - T(x_p)|^2 + d' P d  over displacements d. It takes the
template's gradient for the picture's, so the Hessian is formed once.
"""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from facefold._core.caching import cached_property
from facefold._core.checks import Floats, Image, Mask, as_floats
from facefold.warping.filters import band_pass, blur, read_maps
from facefold.warping.regions import pixel_grid

from .meshes import embed
from .view_model import ViewModel, grey, log_levels

_STEPS = 4
# In `ViewModel.unit`s: the size of the details compared, from first round to last,
_DETAIL_SIZES = (3.0, 1.8, 1.1)
# the distances over which contrast is evened out and people's differences are pooled,
_EVENING, _POOLING = 12.0, 3.0
# how far a landmark is expected to be out, inside the face and on its rim, and that rim's width,
_LOOSE, _FIRM, _RIM = 3.0, 1.2, 3.0
# and how far apart landmarks are that are out alike.
_RADIUS = 12.0
# The share of a landmark's error that is its own.
_OWN = 0.3
# The least contrast and the least difference between people that count, as shares of the usual.
_FAINTEST, _LEAST_VARIANCE = 0.1, 0.05
# Pixels between the points that are compared.
_STRIDE = 2


class LucasKanade:
    """Aligns pictures (height, width, c) to a template like them.

    Parameters
    ----------
    template : (height, width, c) array
    points : (n, 2) array
        Where they are compared.
    weights : (n,) array
    basis : (n, k) array
        How far each of the displacements (k, 2) moves each point.
    precision : (k, k) array
        The displacements' inverse covariance, along either axis.
    """

    def __init__(
        self, template: Floats, points: Floats, weights: Floats, basis: Floats, precision: Floats
    ) -> None:
        self._points, self._basis, self._precision = points, basis, precision
        self._template = read_maps(template, points)
        gradients = np.stack([read_maps(np.gradient(template, axis=i), points) for i in (1, 0)], axis=1)
        self._weighted = gradients * weights[:, None, None]
        tensors = self._weighted @ gradients.mT
        hessian = np.block([[basis.T @ (basis * tensors[:, i, j, None]) for j in (0, 1)] for i in (0, 1)])
        self._inverse = np.linalg.inv(hessian + np.kron(np.eye(2), precision))

    def __call__(self, picture: Floats, displacements: Floats) -> Floats:
        """Better displacements (k, 2) than these."""
        for _ in range(_STEPS):
            residuals = read_maps(picture, self._points + self._basis @ displacements) - self._template
            pulls = np.einsum("ndc,nc->nd", self._weighted, residuals)
            gradient = self._basis.T @ pulls + self._precision @ displacements
            displacements = displacements - (self._inverse @ gradient.T.ravel()).reshape(2, -1).T
        return displacements


def compared_points(mask: Mask) -> Floats:
    """The points (n, 2) of a mask at which to compare pictures."""
    return pixel_grid(mask.shape, _STRIDE)[mask[::_STRIDE, ::_STRIDE]]


def normalised_details(levels: Floats, view: ViewModel, size: float, mask: Mask) -> Floats:
    """The details of one size in pictures (height, width, m) of a view, with their contrast evened out."""
    band = band_pass(levels, size * view.unit, mask)
    energy = np.square(band)
    nearby = blur(energy, _EVENING * view.unit, mask)
    return np.asarray(band / np.sqrt(nearby + _FAINTEST * energy[mask].mean(axis=0) + 1e-12))


class LandmarkRefiner:
    """Moves loose landmarks a little, until the face that they enclose lines up with a view's mean face.

    A profile's landmarks are often a few pixels off the eye and the lips. That blurs the model of the view,
    and hides which of a person's details are which in another view.

    Attributes
    ----------
    templates : (rounds, height, width, 2) array
        The mean and the variance of the training faces' details. They are learnt unless they are given.
    """

    def __init__(self, view: ViewModel, templates: ArrayLike | None = None) -> None:
        self._view, self._mask, frame = view, view.inside(0), view.frame
        shape = len(_DETAIL_SIZES), *frame.shape, 2
        self.templates = as_floats("templates", self._learn() if templates is None else templates, shape)

    @cached_property
    def _rounds(self) -> dict[float, LucasKanade]:
        view, points, rounds = self._view, compared_points(self._mask), {}
        on_mesh = embed(points, view.frame.landmarks, view.frame.triangles)
        basis, precision = on_mesh.locate(np.eye(len(view.mean_shape))), _landmark_precision(view)
        for size, template in zip(_DETAIL_SIZES, self.templates, strict=True):
            # Blurred pixels are not independent: about this many points share one residual.
            sharing = 4 * np.pi * (size * view.unit / _STRIDE) ** 2
            weights = 1 / (sharing * (read_maps(template[..., 1], points) + _LEAST_VARIANCE))
            rounds[size] = LucasKanade(template[..., :1], points, weights, basis, precision)
        return rounds

    def _learn(self) -> Floats:
        view, faces = self._view, log_levels(self._view.faces())
        details = (normalised_details(faces, view, size, self._mask) for size in _DETAIL_SIZES)
        pooled = partial(blur, sigma=_POOLING * view.unit, weights=self._mask)
        return np.array([np.dstack([grey(each), pooled(each.var(axis=2))]) for each in details])

    def __call__(self, image: Image, landmarks: Floats, backdrop: Floats | None) -> Floats:
        """A photograph's landmarks, refined."""
        view, offsets = self._view, np.zeros_like(landmarks)
        levels = log_levels(view.frame.spread(grey(view.measure(image, landmarks, backdrop).texture)))
        for size, align in self._rounds.items():
            offsets = align(normalised_details(levels, view, size, self._mask), offsets)
        placement = view.frame.placement(landmarks)
        return placement(placement.inverse()(landmarks) + offsets)


def _landmark_precision(view: ViewModel) -> Floats:
    """The inverse covariance (k, k) of the landmarks' errors."""
    points = view.frame.landmarks
    distances = np.linalg.norm(points[:, None] - points, axis=2) / (_RADIUS * view.unit)
    correlation = (1 - _OWN) * np.exp(-(distances**2)) + _OWN * np.eye(len(points))
    errors = view.unit * np.where(read_maps(view.outline, points) < _RIM * view.unit, _FIRM, _LOOSE)
    return np.linalg.inv(correlation * np.outer(errors, errors))
