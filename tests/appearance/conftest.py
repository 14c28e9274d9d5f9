import numpy as np
import pytest

import facefold as ff
from benchmarks import faces
from benchmarks.faces import Faces


@pytest.fixture(scope="package")
def rendered(head):
    samples = list(ff.datasets.render_pose_set(head, 26, rng=0, yaws=[0], size=128))
    return Faces([sample.image for sample in samples], np.array([sample.landmarks for sample in samples]))


@pytest.fixture(scope="package")
def known(rendered):
    return Faces(rendered.images[:20], rendered.landmarks[:20])


@pytest.fixture(scope="package")
def unseen(rendered):
    return Faces(rendered.images[20:], rendered.landmarks[20:])


@pytest.fixture(scope="package")
def model(known):
    return ff.AppearanceModel.train(*known)


@pytest.fixture(scope="package")
def london_model(data):
    return ff.AppearanceModel.train(*faces.london("train"), size=128)
