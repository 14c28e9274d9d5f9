"""Vertex normals against Open3D, which weights only by area, and libigl.

Each peer is handed arrays of the types that it works in, and Open3D a mesh that is already built.
"""

from functools import partial
from itertools import product

import numpy as np

import facefold as ff

from ..meshes import MESHES
from .race import Race


def with_open3d(vertices, triangles):
    import open3d

    # It takes no notice of the environment's thread settings.
    open3d.utility.set_max_threads(1)
    # It is four times as fast with 64-bit indices.
    mesh = open3d.t.geometry.TriangleMesh(*map(open3d.core.Tensor, (vertices, triangles.astype(np.int64))))
    return lambda: mesh.compute_vertex_normals().vertex.normals.numpy()


def with_libigl(vertices, triangles, weighting):
    import igl

    kind = getattr(igl, f"PER_VERTEX_NORMALS_WEIGHTING_TYPE_{weighting.upper()}")
    return partial(igl.per_vertex_normals, vertices.astype(float), triangles.astype(np.int64), kind)


def check(ours, theirs):
    # The peers give no usable value where there is no normal.
    exists = ours.any(axis=1)
    difference = np.abs(ours - theirs)[exists].max()
    assert exists.mean() > 0.99, exists.mean()
    assert difference < 1e-3, difference
    return f"largest difference {difference:.0e}"


def races():
    for (name, make), dtype in product(MESHES.items(), ("float32", "float64")):
        vertices, triangles = make()
        vertices = vertices.astype(dtype)
        ways = {
            "prepared": (partial(ff.Topology(triangles, len(vertices)).vertex_normals, vertices), 4),
            "one-shot": (partial(ff.vertex_normals, vertices, triangles), 2),
        }
        for weighting in ("area", "uniform", "angle") if name == "ICT-FaceKit" else ("area",):
            peers = {"libigl": with_libigl(vertices, triangles, weighting)}
            if weighting == "area":
                peers["Open3D"] = with_open3d(vertices, triangles)
            job = f"Normals by {weighting}, {name}, {len(vertices) / 1000:.0f}k vertices, {dtype}"
            for way, (normals, target) in ways.items():
                yield Race(f"{job}, {way}", partial(normals, weighting), peers, target, check)
