import facefold as ff


class Stimuli:
    """At the size of the London photographs."""

    timeout = 180

    def setup(self):
        samples = ff.datasets.render_pose_set(ff.datasets.synthetic_head(), 16, 0, yaws=[0], size=675)
        self.photographs = [(sample.image, sample.landmarks) for sample in samples]
        self.space = ff.stimuli.PhotoSpace.train(self.photographs)

    def faces(self, count):
        return [self.space.face(*photograph) for photograph in self.photographs[:count]]

    def time_train(self):
        ff.stimuli.PhotoSpace.train(self.photographs)

    def time_continuum(self):
        ff.stimuli.show(ff.stimuli.morph(*self.faces(2), steps=11))

    def time_average_of_eight(self):
        ff.stimuli.show([ff.stimuli.average(self.faces(8))])

    def peakmem_continuum(self):
        self.time_continuum()
