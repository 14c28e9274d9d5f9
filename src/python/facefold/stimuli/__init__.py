"""Face-space stimuli from photographs or from a 3D model.

A space (`PhotoSpace` or `MeshSpace`) turns files into `Face` objects. The operations make new faces from
them, in the same way for both. `show` draws faces, and `write` saves them as an experiment needs them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
