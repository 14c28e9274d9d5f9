"""Models and training sets: the embedded head, ICT-FaceKit, and rendered sets of poses."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
