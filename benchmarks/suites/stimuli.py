import facefold as ff

from .. import faces


class Stimuli:
    """At the size of the London photographs."""

    timeout = 180

    def setup(self):
        self.photographs = list(zip(*faces.rendered(16, 675), strict=True))
        self.space = ff.stimuli.PhotoSpace.train(self.photographs)

    def first_faces(self, count):
        return [self.space.face(*photograph) for photograph in self.photographs[:count]]

    def time_train(self):
        ff.stimuli.PhotoSpace.train(self.photographs)

    def time_continuum(self):
        ff.stimuli.show(ff.stimuli.morph(*self.first_faces(2), steps=11))

    def time_average_of_eight(self):
        ff.stimuli.show([ff.stimuli.average(self.first_faces(8))])

    def peakmem_continuum(self):
        self.time_continuum()
