import facefold as ff

from .. import directions


class Sphere:
    params = ((1, 1_000, 50_000),)
    param_names = ("points",)

    def setup(self, count):
        self.points = directions.pairs(count)
        self.a, self.b = self.points.squeeze()
        self.tangents = ff.sphere.log(self.a, self.b)

    def time_distance(self, count):
        ff.sphere.distance(self.a, self.b)

    def time_log(self, count):
        ff.sphere.log(self.a, self.b)

    def time_exp(self, count):
        ff.sphere.exp(self.a, self.tangents)

    def time_geodesic(self, count):
        ff.sphere.geodesic(self.a, self.b, 0.3)

    def time_mean(self, count):
        ff.sphere.mean(self.points[0])

    def peakmem_log(self, count):
        ff.sphere.log(self.a, self.b)
