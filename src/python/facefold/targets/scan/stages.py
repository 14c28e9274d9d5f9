"""The stages of a scan fit: from a stiff shape and few probes to a supple one and many."""

import math
from typing import NamedTuple


class Stage(NamedTuple):
    """Lengths are shares of the skin's size."""

    probes: int
    # A gap this wide is not yet an outlier.
    slack: float
    # The least noise. While it is high the shape is stiff, and bad matches cannot crumple it.
    stiffness: float
    steps: float = math.inf


FINE = Stage(3000, 0.01, 1e-4)
# It follows only if the fit is held back by the scanner's noise, which more probes average away.
FINEST = FINE._replace(probes=16_000)

FROM_AFAR = (
    Stage(500, 0.12, 0.3, steps=2),
    Stage(500, 0.10, 0.08, steps=2),
    Stage(1000, 0.06, 0.04, steps=3),
    Stage(1000, 0.03, 0.02, steps=3),
    FINE,
)
# A stiffer start would move the pose to do the expression's work.
FROM_EXPRESSION = (Stage(1000, 0.08, 0.04, steps=2), *FROM_AFAR[2:])
FROM_NEAR = (Stage(1000, 0.06, 0.003, steps=3), FINE)
