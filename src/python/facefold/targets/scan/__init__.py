"""Fitting to a raw scan.

`term` is the cost, which passes through `stages`. At each step, `matching` pairs the model's `probes` with
the scan. `judging` decides what matching cannot: whether a mouth is open, and whether the model is there.
"""

from .target import Scan

__all__ = ["Scan"]
