"""Print what a second thread gains, and how time grows with size.

example: FACEFOLD_TEST_DATA=data python -m benchmarks.scaling
"""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import facefold as ff

from . import data, meshes
from .peers.race import fastest, spell


def jobs():
    """Each job at a small size, and at two more that are about ten times apart."""
    rng = np.random.default_rng(0)
    surfaces = [meshes.grid(side) for side in (40, 224, 708)]
    for vertices, triangles in surfaces:
        topology, size = ff.Topology(triangles, len(vertices)), f"{len(vertices):,} vertices"
        normals = topology.vertex_normals(vertices)
        yield "Normals, prepared", size, partial(topology.vertex_normals, vertices, out=normals.copy())
        yield "Normals, one-shot", size, partial(ff.vertex_normals, vertices, triangles)
        yield "Normal error and gradient", size, partial(topology.normal_error_gradient, vertices, normals)
    for side, (vertices, triangles) in zip((64, 324, 1024), surfaces, strict=True):
        yield (
            "Render",
            f"{len(triangles):,} triangles, {side} px",
            partial(ff.render, vertices, triangles, (side, side)),
        )
    for side in (64, 648, 2048):
        image, target = rng.integers(0, 256, (side, side, 3), np.uint8), rng.random((68, 2)) * side
        source, shape = target + rng.normal(size=(68, 2)) * side / 200, (side, side)
        yield "Warp, prepared", f"{side} px", partial(ff.PiecewiseAffine(target, shape), image, source)
        yield "Warp, one-shot", f"{side} px", partial(ff.warp, image, source, target, shape)
    for count in (100, 10_000, 100_000):
        a, b = (
            points / np.linalg.norm(points, axis=1)[:, None]
            for points in 1 + rng.normal(size=(2, count, 199))
        )
        yield "Sphere log", f"{count:,} pairs", partial(ff.sphere.log, a, b)
        yield "Karcher mean", f"{count:,} points", partial(ff.sphere.mean, a)
    model = data.ict()
    faces = [
        ff.targets.Normals(each)
        for each in model.topology.vertex_normals(model.decode(model.sample(30, rng)))
    ]
    for count in (1, 3, 30):
        yield (
            "fit_many to normals",
            f"{count} faces",
            partial(ff.fit_many, model, faces[:count], solve_pose=False),
        )


def main() -> None:
    rows = {}
    for name, size, call in jobs():
        times = {1: [], 2: []}
        for threads in (1, 2) * 4:
            ff.set_num_threads(threads)
            with threadpool_limits(1):
                times[threads].append(fastest(call, 0.15))
        one, two = min(times[1]), min(times[2])
        rows.setdefault(name, []).append(f"{size}: {spell(one)}, {one / two:.2f}")
    print("| Job | Small | Usual | Ten times that |\n|---|---|---|---|")
    for name, cells in rows.items():
        print("|", " | ".join([name, *cells]), "|")


if __name__ == "__main__":
    main()
