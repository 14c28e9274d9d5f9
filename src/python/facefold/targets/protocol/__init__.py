"""What a fit asks of a target.

A `Target` is the user's data, checked and immutable. For each fit it makes one `Term` for every
observation that has a pose of its own. A term may change as the fit goes on; the fit owns its unknowns:

``weights``
    (m,) float64: the identity coefficients, then the expression weights, as the `Basis` orders them.
``pose``
    A `Similarity` from the model's frame to the target's.

Derivatives have one column for each weight, then one for each freedom of the term's `Motion`.
"""

from .basis import Basis, PointBasis, Rows, once_per_basis
from .motion import Motion, posed
from .target import Combined, Setup, Target, Targets, as_noise, as_target
from .term import Report, ResidualTerm, Term

__all__ = [
    "Basis",
    "Combined",
    "Motion",
    "PointBasis",
    "Report",
    "ResidualTerm",
    "Rows",
    "Setup",
    "Target",
    "Targets",
    "Term",
    "as_noise",
    "as_target",
    "once_per_basis",
    "posed",
]
