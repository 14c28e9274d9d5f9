"""Fitting to an image of normals.

`image` checks and resamples the map, `search` finds the model in it, and `target` builds its term.
"""
