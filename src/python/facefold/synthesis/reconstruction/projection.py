"""A fitted head laid over its photograph."""

from typing import NamedTuple

import numpy as np

from facefold._core.checks import Floats, Image
from facefold.detection import MESH_COUNTS, to_ibug
from facefold.fitting.result import Part
from facefold.geometry.alignment import Similarity
from facefold.geometry.camera import Camera
from facefold.rendering import render
from facefold.shape.model import ShapeModel
from facefold.warping.filters import read_maps

from .anatomy import anatomy_of

# In mm: the pixel of the picture on which visibility is judged, and its room round the head.
# That must show more scene than hair, or thick hair is taken for the scene.
PIXEL, _ROOM = 2.0, 80.0


class Photograph(NamedTuple):
    """An image, with iBUG's or the detector's landmarks, and its camera if that is known."""

    image: Image
    landmarks: Floats
    camera: Camera | None


class Projection:
    """The v vertices of one part of a fit, as its photograph shows them.

    Attributes
    ----------
    shape, normals : (v, 3) arrays
        In the model's frame.
    places : (v, 2) array
        In the photograph, where a mm is ``millimetre`` pixels.
    box : (2, 2) array
        The corners of the part that holds the head, of which ``drawn`` is a coarse rendering.
    """

    def __init__(self, model: ShapeModel, identity: Floats, part: Part, photograph: Photograph) -> None:
        (self.image, points, camera), anatomy = photograph, anatomy_of(model)
        self.landmarks = to_ibug(points) if len(points) in MESH_COUNTS else points
        self.shape, self.rotation = model.decode(identity, part.expression), part.pose.rotation
        self.normals = model.topology.vertex_normals(self.shape)
        posed, scale = part.pose(self.shape), part.pose.scale * anatomy.millimetre
        distance = float(model.landmark_points.locate(posed)[:, 2].mean())
        self.places = camera.project(posed) if camera else posed[:, :2]
        self.millimetre = scale * (camera.focal_length / distance if camera else 1)

        head, room = self.places.T.compress(anatomy.bare > 0, axis=1), _ROOM * self.millimetre
        self.box = np.array([head.min(axis=1) - room, head.max(axis=1) + room])
        width, height = np.ceil(self.coarse(self.box[1])).astype(int)
        self.depths = (posed[:, 2] - distance) / scale
        flat, same = np.column_stack([self.coarse(self.places), self.depths]), Similarity.identity(3)
        self.drawn = render(flat, anatomy.triangles, (height, width), pose=same, light=None, antialias=False)

    def coarse(self, places: Floats) -> Floats:
        """Places (..., 2) in the photograph, in the pixels of ``drawn``."""
        return np.asarray((places - self.box[0]) / (PIXEL * self.millimetre))

    def depth_at(self, places: Floats) -> Floats:
        """The depth in mm of the nearest surface at places (..., 2) in the photograph; a metre if none."""
        return read_maps(self.drawn.depth.clip(max=1e3), self.coarse(places))
