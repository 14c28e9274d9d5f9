import numpy as np

import facefold as ff
from facefold import _core
from facefold.warping.filters import reduced

from .. import faces


class Kernels:
    params = ((256, 4096),)
    param_names = ("side",)

    def setup(self, side):
        rng = np.random.default_rng(0)
        self.image = rng.integers(0, 256, (side, side, 3), np.uint8)
        self.corners = np.array([(0, 0), (side, side)], float)
        self.picture = rng.random((side // 4 + 2, side // 4 + 2), np.float32)

    def time_reduce_to_128(self, side):
        reduced(self.image, self.corners, side / 128, 3)

    def peakmem_reduce_to_128(self, side):
        self.time_reduce_to_128(side)

    def time_orientation_cells(self, side):
        _core.appearance.orientation_cells(self.picture)


class Training:
    params = ((60, 2000), (False, True))
    param_names = ("photographs", "fitter")
    timeout = 600

    def setup(self, count, fitter):
        self.faces = faces.rendered(60, 256)

    def time_train(self, count, fitter):
        rng = np.random.default_rng(0)
        people = np.arange(count) % len(self.faces.images)
        landmarks = rng.normal(self.faces.landmarks[people], 0.3)
        ff.AppearanceModel.train((self.faces.images[i].copy() for i in people), landmarks, fitter=fitter)

    def peakmem_train(self, count, fitter):
        self.time_train(count, fitter)


class Using:
    params = ((256, 2048),)
    param_names = ("side",)

    def setup(self, side):
        self.model = ff.AppearanceModel.train(*faces.rendered(30, 256))
        images, landmarks = faces.rendered(1, side)
        self.image, self.landmarks = images[0], landmarks[0]
        (self.near,), (self.far,) = (
            faces.displaced_starts(self.model, landmarks, share, np.random.default_rng(0))
            for share in (0.03, 0.3)
        )
        self.coefficients = self.model.encode(self.image, self.landmarks)

    def time_encode(self, side):
        self.model.encode(self.image, self.landmarks)

    def time_decode(self, side):
        self.model.decode(self.coefficients, (side, side))

    def time_fit(self, side):
        self.model.fit(self.image, self.near)

    def time_fit_from_far_off(self, side):
        self.model.fit(self.image, self.far)

    def peakmem_fit(self, side):
        self.time_fit(side)
