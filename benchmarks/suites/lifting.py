import numpy as np

import facefold as ff
from facefold.detection import find_landmarks

from .. import data, faces


class Turn:
    params = (("synthetic", "ict"), (256, 2048))
    param_names = ("model", "size")

    def setup(self, model, size):
        self.model = data.ict(expressions=True) if model == "ict" else None
        (self.image,), (self.landmarks,) = faces.rendered(1, size, yaw=20)
        self.time_one_view(model, size)

    def time_one_view(self, model, size):
        ff.turn(self.image, self.landmarks, -30, self.model)

    def time_sweep(self, model, size):
        ff.turn(self.image, self.landmarks, np.linspace(-60, 60, 13), self.model)

    def peakmem_one_view(self, model, size):
        self.time_one_view(model, size)


class Detect:
    params = (256, 2048)
    param_names = ("size",)

    def setup(self, size):
        (self.image,) = faces.rendered(1, size, yaw=20).images
        try:
            find_landmarks(self.image)
        except ImportError as error:
            raise NotImplementedError(error) from None

    def time_find_landmarks(self, size):
        find_landmarks(self.image)
