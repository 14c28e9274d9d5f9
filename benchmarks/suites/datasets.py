from collections import deque

import facefold as ff

from .. import data


class SyntheticHead:
    def time_generate(self):
        ff.datasets.synthetic_head.__wrapped__()

    def peakmem_generate(self):
        ff.datasets.synthetic_head.__wrapped__()


class PoseSet:
    params = (("synthetic", "ict"), (128, 512))
    param_names = ("model", "size")

    def setup(self, model, size):
        self.model = data.model(model)
        next(ff.datasets.render_pose_set(self.model, 1, 0, size=size))

    def time_one_person(self, model, size):
        deque(ff.datasets.render_pose_set(self.model, 1, 0, size=size), maxlen=0)

    def peakmem_five_people(self, model, size):
        deque(ff.datasets.render_pose_set(self.model, 5, 0, size=size), maxlen=0)
