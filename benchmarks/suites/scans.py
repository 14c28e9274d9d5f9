import numpy as np

import facefold as ff
from facefold.camera import view_rotation
from facefold.surface import Surface

from .. import data

FIVE = [36, 45, 30, 48, 54]


def bumpy_sheet(side):
    x, y = np.indices((side, side)).reshape(2, -1) / side
    corners = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1, 1)
    triangles = (corners + np.array([[0, side, 1], [1, side, side + 1]])).reshape(-1, 3)
    return np.column_stack([x, y, 0.1 * np.sin(9 * x) * np.cos(7 * y)]), triangles


class ClosestPoints:
    params = ((70, 700), ("mesh", "cloud"))
    param_names = ("side", "kind")

    def setup(self, side, kind):
        self.vertices, triangles = bumpy_sheet(side)
        self.triangles = triangles if kind == "mesh" else None
        self.surface = Surface(self.vertices, self.triangles)
        self.queries = np.random.default_rng(0).normal(bumpy_sheet(100)[0], 0.01)

    def time_prepare(self, side, kind):
        Surface(self.vertices, self.triangles)

    def peakmem_prepare(self, side, kind):
        Surface(self.vertices, self.triangles)

    def time_closest(self, side, kind):
        self.surface.closest(self.queries)


class FitLandmarks:
    params = (("synthetic", "ict"), (False, True))
    param_names = ("model", "slide")

    def setup(self, name, slide):
        self.model = data.ict(expressions=True) if name == "ict" else ff.datasets.synthetic_head()
        rng = np.random.default_rng(0)
        points = self.model.landmark_points.locate(self.model.decode(self.model.sample(1, rng)[0]))
        self.pixels = rng.normal((points @ view_rotation(20).T)[:, :2], 0.02 * points.std())
        self.time_fit(name, slide)

    def time_fit(self, name, slide):
        ff.fit(self.model, ff.targets.Landmarks(self.pixels, slide=slide))


class FitScan:
    params = (("synthetic mesh", "synthetic cloud of 500k", "real"), (True, False))
    param_names = ("scan", "landmarks")

    def setup(self, scan, landmarks):
        if scan == "real":
            self.model = data.ict(expressions=True)
            mesh = ff.read_mesh(data.folder() / "scan" / "james.obj", texture=False)
            self.scan, marks = (
                (mesh.vertices, mesh.triangles),
                np.loadtxt(data.folder() / "scan" / "james_ibug68.txt"),
            )
        else:
            self.model = ff.datasets.synthetic_head()
            face = self.model.decode(self.model.sample(1, 0)[0])
            self.scan, marks = (face, self.model.triangles), self.model.landmark_points.locate(face)
        if "cloud" in scan:
            self.scan = np.random.default_rng(0).normal(Surface(*self.scan).sample(500_000), 0.1), None
        self.marks = (marks[FIVE], FIVE) if landmarks else ()
        self.time_fit(scan, landmarks)

    def time_fit(self, scan, landmarks):
        ff.fit(self.model, ff.targets.Scan(*self.scan, *self.marks))

    def time_first_fit(self, scan, landmarks):
        """With all that is derived once from a model."""
        ff.fit(self.model.replace(), ff.targets.Scan(*self.scan, *self.marks))

    def peakmem_fit(self, scan, landmarks):
        self.time_fit(scan, landmarks)
