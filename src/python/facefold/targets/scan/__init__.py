"""Fitting to a raw scan, by point-to-plane ICP.

`samples` prepares the model's side, `start` finds the pose and any large expression, and `target` builds the
term and judges the result.
"""
