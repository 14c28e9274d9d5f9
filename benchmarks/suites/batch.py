import facefold as ff
from facefold.batch import map_with_model


class Executors:
    """What it costs to hand out items that take no time."""

    def setup(self):
        ff.set_num_threads(2)

    def time_thousand_items(self):
        map_with_model(max, 0, range(1000))
