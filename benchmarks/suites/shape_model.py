import numpy as np

import facefold as ff


def stream(count, vertices):
    rng = np.random.default_rng(0)
    mean = rng.normal(size=(vertices, 3))
    return (mean + rng.random((vertices, 3)) / 50 for _ in range(count))


class Training:
    params = (((50, 5_000, 20), (1_000, 50_000, 200)),)
    param_names = ("meshes, vertices, components",)
    timeout = 600

    def time_train(self, size):
        ff.ShapeModel.train(stream(*size[:2]), None, size[2])

    def peakmem_train(self, size):
        self.time_train(size)


class Using:
    def setup(self):
        self.model = ff.datasets.synthetic_head()
        self.coefficients = self.model.sample(32, 0)
        self.shapes = self.model.decode(self.coefficients)
        self.model.encode(self.shapes)

    def time_decode_one(self):
        self.model.decode(self.coefficients[0])

    def time_decode_32(self):
        self.model.decode(self.coefficients)

    def time_encode_32(self):
        self.model.encode(self.shapes)

    def time_evaluate(self):
        ff.evaluation.evaluate(self.shapes, 0)
