import numpy as np

import facefold as ff
from facefold.rendering import Renderer

from .. import meshes


class Render:
    params = (("grid 5k", "grid 50k", "grid 500k", "ict"), (256, 1024))
    param_names = ("mesh", "size")

    def setup(self, mesh, size):
        sides = {"grid 5k": 51, "grid 50k": 159, "grid 500k": 501}
        self.mesh = meshes.grid(sides[mesh]) if mesh in sides else meshes.ict()
        self.shape = size, size
        self.prepared = Renderer(*self.mesh)
        vertices = self.mesh[0]
        self.colors = (vertices - vertices.min(axis=0)) / np.ptp(vertices, axis=0)
        self.texture = np.random.default_rng(0).integers(0, 256, (512, 512, 3), np.uint8)

    def time_default(self, mesh, size):
        ff.render(*self.mesh, self.shape)

    def peakmem_default(self, mesh, size):
        ff.render(*self.mesh, self.shape)

    def time_prepared(self, mesh, size):
        self.prepared(self.shape, 30)

    def time_aliased(self, mesh, size):
        ff.render(*self.mesh, self.shape, antialias=False)

    def time_vertex_colors(self, mesh, size):
        ff.render(*self.mesh, self.shape, colors=self.colors)

    def time_texture(self, mesh, size):
        ff.render(*self.mesh, self.shape, texture=self.texture, uv=self.colors[:, :2])

    def time_every_output(self, mesh, size):
        picture = ff.render(*self.mesh, self.shape, 30, landmarks=np.arange(68) * 30)
        return picture.mask, picture.depth, picture.normals, picture.barycentric, picture.visible
