"""Fitting to a raw scan.

`term` is the cost, in stages from stiff to fine. `matching` pairs the model's skin with the scan at each
step. `judging` decides what matching cannot: whether a mouth is wide open, and whether the model is there.
"""

from .target import Scan

__all__ = ["Scan"]
