"""Points on the identity sphere."""

import numpy as np

# The Basel Face Model's number of components.
DIMENSIONS = 199


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def pairs(count, offset=0):
    """Unit vectors (2, count, DIMENSIONS). An offset of 1 gathers them about 45 degrees from a centre."""
    return unit(np.random.default_rng(0).normal(offset, size=(2, count, DIMENSIONS)))
