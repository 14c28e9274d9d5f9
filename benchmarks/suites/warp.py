import numpy as np

import facefold as ff
from facefold.warping import remap, triangulate


class Warp:
    params = ((128, 256, 1024), (68, 478), ("uint8 RGB", "float32 RGB", "float32 grey"))
    param_names = ("size", "points", "pixels")

    def setup(self, size, points, pixels):
        rng = np.random.default_rng(0)
        dtype, colors = pixels.split()
        self.shape = size, size
        self.image = rng.integers(0, 256, self.shape + (3,) * (colors == "RGB")).astype(dtype)
        self.target = rng.uniform(0.05, 0.95, (points, 2)) * size
        self.source = self.target + 0.03 * size * np.sin(6 * self.target[:, ::-1] / size)
        self.prepared = ff.PiecewiseAffine(self.target, self.shape)
        self.positions = self.prepared.interpolate(self.source.astype(np.float32))

    def time_prepared(self, *_):
        self.prepared(self.image, self.source)

    def time_bicubic(self, *_):
        self.prepared(self.image, self.source, interpolation="bicubic")

    def time_one_shot(self, *_):
        ff.warp(self.image, self.source, self.target, self.shape)

    def peakmem_one_shot(self, *_):
        ff.warp(self.image, self.source, self.target, self.shape)

    def time_remap(self, *_):
        remap(self.image, self.positions)


class Triangulate:
    params = (68, 478, 4000)
    param_names = ("points",)

    def setup(self, points):
        self.points = np.random.default_rng(0).uniform(size=(points, 2))

    def time_delaunay(self, points):
        triangulate(self.points)
