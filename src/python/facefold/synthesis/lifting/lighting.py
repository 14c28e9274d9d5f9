"""Keeping the light still while a head turns in it.

Shading is taken to be first-order spherical harmonics of the normal (Ramamoorthi and Hanrahan 2001), fitted
to the face. A node is multiplied by its new shading over its old (Marschner and Greenberg 1997).
"""

import numpy as np

from facefold._core.checks import Floats
from facefold.geometry.regression import solve_ridge

# The ratio is raised to this, since the normals are a guess and highlights do not follow them.
_STRENGTH = 0.4
# No shade is taken to be darker than this share of the face's brightness.
_DARKEST = 0.25


class Lighting:
    """The light on nodes with these unit normals (3, n) and brightnesses (n,), of which some show skin."""

    def __init__(self, normals: Floats, brightness: Floats, is_skin: Floats) -> None:
        harmonics = np.vstack([np.ones_like(brightness), normals])
        weighted = harmonics * is_skin
        light = solve_ridge(weighted @ harmonics.T, 1e-3, weighted @ brightness)
        self._normals, self._ambient, self._direction = normals, light[0], light[1:]
        self._darkest = _DARKEST * (is_skin @ brightness) / (is_skin.sum() + 1) + 1e-6
        self._before = self._shading(self._direction)

    def gains(self, turn: Floats) -> Floats:
        """The factor (n,) on each node's colour after a rotation or reflection."""
        return np.asarray((self._shading(self._direction @ turn) / self._before) ** _STRENGTH)

    def _shading(self, direction: Floats) -> Floats:
        return np.asarray(np.maximum(self._ambient + direction @ self._normals, self._darkest))
