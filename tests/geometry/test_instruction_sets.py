"""Every core that this processor runs gives the baseline's results."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import facefold as ff
from facefold import _core


def results():
    head, rng = ff.datasets.synthetic_head(), np.random.default_rng(0)
    face = head.decode(head.sample(1, rng)[0])
    found = {"core": _core.INSTRUCTION_SET}
    for weighting in ("uniform", "area", "angle"):
        found[f"normals {weighting}"] = ff.vertex_normals(face, head.triangles, weighting)
        found[f"prepared {weighting}"] = head.topology.vertex_normals(face.astype(float), weighting)
    found["fit to normals"] = ff.fit(head, ff.targets.Normals(found["normals uniform"])).coefficients / 100
    found["fit to a scan"] = ff.fit(head, ff.targets.Scan(face, head.triangles)).vertices / 2000

    drawn = ff.render(face, head.triangles, (97, 131), 30, colors=head.colors, landmarks=head.landmarks)
    found["picture"] = drawn.image
    moved = drawn.landmarks + rng.normal(size=(68, 2))
    for dtype in (np.uint8, np.uint16, np.float32):
        for channels in (1, 2, 3, 4):
            image = (rng.random((97, 131, channels)) * (1 if dtype == np.float32 else 255)).astype(dtype)
            found[f"warp {dtype.__name__} {channels}"] = ff.warp(image, drawn.landmarks, moved, (90, 120))
    return found


def results_in(name, folder):
    code = f"import numpy, sys, {__name__} as test; numpy.savez(sys.argv[1], **test.results())"
    environment = os.environ | {"FACEFOLD_INSTRUCTION_SET": name}
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", code, folder / name], env=environment, cwd=root, check=True)
    with np.load(folder / f"{name}.npz") as arrays:
        return dict(arrays)


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    return results_in("baseline", tmp_path_factory.mktemp("baseline"))


@pytest.mark.parametrize("name", _core.INSTRUCTION_SETS)
def test_a_core_agrees_with_the_baseline(name, baseline, tmp_path):
    found = results_in(name, tmp_path)
    assert found.pop("core") == name
    for key, values in found.items():
        if values.dtype.kind == "f":
            assert_allclose(values, baseline[key], atol=2e-4, err_msg=key)
        else:
            assert np.mean(np.abs(values.astype(int) - baseline[key]) > 1) < 1e-3, key
