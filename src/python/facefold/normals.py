"""Vertex normals of a triangle mesh, their derivatives, and the angular error between two sets of them."""

from typing import Any, NamedTuple

import numpy as np

from ._checks import Floats, as_count, as_floats, as_output, as_triangles, frozen

WEIGHTINGS = ("uniform", "area", "angle")


class ErrorGradient(NamedTuple):
    error: Any
    gradient: Floats
    torque: Floats


def _dot(a, b):
    return (a * b).sum(-1, keepdims=True)


def _inverse(x):
    return np.divide(1, x, out=np.zeros_like(x), where=x.real > 0)


def _deliver(result, dtype, out):
    out = as_output(out, result.shape, dtype)
    out[...] = result
    return out


class Topology:
    def __init__(self, triangles, n_vertices):
        self.n_vertices = as_count("n_vertices", n_vertices)
        self.triangles = frozen(as_triangles(triangles, n_vertices))

    def _scatter(self, corners):
        rows = corners.reshape(-1, self.triangles.size, 3)
        sums = [[np.bincount(self.triangles.ravel(), c, self.n_vertices) for c in r.T] for r in rows]
        return np.swapaxes(sums, 1, 2).reshape(*corners.shape[:-3], -1, 3)

    def _sums(self, vertices, weighting):
        p = np.asarray(vertices, float)[..., self.triangles, :]
        a, b = np.roll(p, -1, -2) - p, np.roll(p, -2, -2) - p
        c = np.cross(a, b)
        size = np.sqrt(_dot(c, c))
        weight = {"uniform": 1, "area": size, "angle": np.arctan2(size, _dot(a, b))}[weighting]
        m = self._scatter(c * _inverse(size) * weight)
        inverse = _inverse(np.sqrt(_dot(m, m)))
        return m * inverse, inverse, a, b, c * _inverse(size), size, weight

    def vertex_normals(self, vertices, weighting="uniform", *, out=None):
        vertices = as_floats("vertices", vertices, (..., self.n_vertices, 3))
        return _deliver(self._sums(vertices, weighting)[0], vertices.dtype, out)

    def normals_backward(self, vertices, cotangents, weighting="uniform", *, out=None):
        n, inverse, a, b, face, size, weight = self._sums(vertices, weighting)
        g = ((cotangents - n * _dot(n, cotangents)) * inverse)[..., self.triangles, :]
        h = (g * weight).sum(-2, keepdims=True) * _inverse(size)
        grad = np.cross(a - b, h if weighting == "area" else h - face * _dot(face, h))
        if weighting == "angle":
            s = _dot(face, g)
            first, second = s - np.roll(s, -1, -2), s - np.roll(s, -2, -2)
            grad += np.cross(face, a * first * _inverse(_dot(a, a)) - b * second * _inverse(_dot(b, b)))
        return _deliver(self._scatter(grad), vertices.dtype, out)

    def normal_derivatives(self, vertices, directions, weighting="uniform", *, out=None):
        v = np.asarray(vertices, float)
        n = self._sums(v, weighting)[0]
        rows = [(self._sums(v + 1e-6 * d, weighting)[0] - n) * 1e6 for d in directions]
        return _deliver(np.array(rows), vertices.dtype, out)

    def _angles(self, vertices, target, weighting, weights, rotation):
        n = self._sums(vertices, weighting)[0]
        w = np.ones(self.n_vertices)[:, None] if weights is None else np.asarray(weights)[..., None]
        t = np.where(w != 0, target, 0)
        t = t if rotation is None else t @ np.swapaxes(rotation, -1, -2)
        s = np.cross(n, t)
        sine = np.sqrt(_dot(s, s))
        angle = np.arctan2(sine, _dot(n, t) + 0.0)
        return (w * angle**2).sum((-1, -2)), n, 2 * w * angle * _inverse(sine) * s

    def normal_error(self, vertices, target, weighting="uniform", *, weights=None, rotation=None):
        return self._angles(vertices, target, weighting, weights, rotation)[0]

    def normal_error_gradient(
        self, vertices, target, weighting="uniform", *, weights=None, rotation=None, out=None
    ):
        error, n, torque = self._angles(vertices, target, weighting, weights, rotation)
        gradient = self.normals_backward(vertices, np.cross(n, torque), weighting, out=out)
        return ErrorGradient(error, gradient, torque.sum(-2))

    def finite_difference_gradient(
        self, vertices, modes, target, weighting="uniform", *, weights=None, rotation=None, step=None
    ):
        step, v = step or 1e-6, np.asarray(vertices, float)
        errors = [self._angles(v + step * m, target, weighting, weights, rotation)[0] for m in (0, *modes)]
        return (np.array(errors[1:]) - errors[0]) / step


def vertex_normals(vertices, triangles, weighting="uniform", *, out=None):
    vertices = as_floats("vertices", vertices, (..., "vertices", 3))
    return Topology(triangles, vertices.shape[-2]).vertex_normals(vertices, weighting, out=out)
