"""The aligned crop that face recognisers take."""

from dataclasses import replace

import numpy as np

from facefold.detection import MESH_COUNTS, ibug, to_ibug
from facefold.geometry.alignment import fit_similarity
from facefold.io.pixels import from_working
from facefold.rendering.view import View
from facefold.warping import remap
from facefold.warping.filters import cropped, inpaint
from facefold.warping.regions import is_shown, pixel_grid

# The middles of the eyes and of the mouth, as shares of the crop's side.
_PLACES = np.array([[0.38, 0.45], [0.62, 0.45], [0.5, 0.71]])


def aligned(view: View, size: int) -> View:
    """A frontal view as an upright square of ``size`` pixels, with the eyes and mouth in fixed places."""
    points = to_ibug(view.landmarks) if len(view.landmarks) in MESH_COUNTS else view.landmarks
    if len(points) != ibug.COUNT:
        raise ValueError(f"an aligned crop needs the 68 iBUG landmarks or the detector's, not {len(points)}")
    features = np.array([points[part].mean(axis=0) for part in (*ibug.EYES, slice(48, 60))])
    motion = fit_similarity(size * _PLACES - 0.5, features)
    sources, image = motion(pixel_grid((size, size))), np.atleast_3d(view.image)
    crop = cropped(image, sources.reshape(-1, 2), 1, motion.scale, image.shape[2])
    pixels = remap(crop.pixels, crop.locate(sources), interpolation="bicubic", border="edge")
    pixels = from_working(inpaint(pixels, is_shown(image[..., :1], sources)), image.dtype)
    mask = remap(view.mask.view(np.uint8), sources, interpolation="nearest") > 0
    landmarks = motion.inverse()(view.landmarks)
    return replace(
        view,
        image=pixels.reshape(size, size, *view.image.shape[2:]),
        landmarks=landmarks,
        mask=mask,
        roll=0.0,
    )
