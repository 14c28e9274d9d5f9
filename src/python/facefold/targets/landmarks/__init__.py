"""Fitting to landmarks, in a photograph or in space.

`marks` checks the user's points, `correspondence` finds the pose that they imply or names their fault, and
`target` builds their term.
"""
