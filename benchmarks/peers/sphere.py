"""The sphere, beside pymanopt and geomstats."""

from collections.abc import Iterator

import numpy as np

import facefold as ff

from ..directions import DIMENSIONS, pairs, unit
from .race import Race


def agree(ours, theirs, tolerance=1e-8) -> str:
    gap = np.abs(ours - theirs).max()
    assert gap < tolerance, gap
    return f"within {gap:.0e}"


def races() -> Iterator[Race]:
    vars(np)["trapz"] = np.trapezoid  # geomstats still uses the old name.
    from geomstats.geometry.hypersphere import Hypersphere
    from geomstats.learning.frechet_mean import FrechetMean
    from pymanopt.manifolds import Sphere

    a, b = pairs(50_000)
    one, other, manifold = a[0], b[0], Sphere(DIMENSIONS)
    peer = {"pymanopt": lambda: manifold.log(one, other)}
    yield Race("Sphere log, one pair", lambda: ff.sphere.log(one, other), peer, 4, agree)

    space, tangents = Hypersphere(DIMENSIONS - 1), ff.sphere.log(a, b)
    batches = {
        "log": (lambda: ff.sphere.log(a, b), lambda: space.metric.log(b, a), 2),
        "exp": (lambda: ff.sphere.exp(a, tangents), lambda: space.metric.exp(tangents, a), 3),
        "distance": (lambda: ff.sphere.distance(a, b), lambda: space.metric.dist(a, b), 3),
    }
    for name, (ours, theirs, target) in batches.items():
        yield Race(f"Sphere {name}, 50,000 pairs", ours, {"geomstats": theirs}, target, agree)

    # About 45 degrees from a common centre: geomstats needs thousands of steps on points spread evenly.
    points = unit(one + b[:10_000])
    estimator = FrechetMean(space).set(epsilon=1e-20, max_iter=10_000)
    peer = {"geomstats": lambda: estimator.fit(points).estimate_}
    yield Race("Karcher mean, 10,000 points", lambda: ff.sphere.mean(points), peer, 10, agree)
