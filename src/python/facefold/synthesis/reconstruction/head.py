"""`reconstruct`, and its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike

from facefold._core.checks import as_count, require_finite
from facefold.appearance.sources import Source, each_photograph, name_of
from facefold.datasets.synthetic import synthetic_head
from facefold.fitting import FitResult
from facefold.io.images import load_image, read_camera
from facefold.io.meshes import Mesh
from facefold.io.pixels import require_white_at_one
from facefold.io.reading import naming
from facefold.shape.model import ShapeModel
from facefold.synthesis.arguments import given_or_detected
from facefold.synthesis.lifting.turning import checked_landmarks, checked_model
from facefold.targets import Landmarks

from .painting import paint, sight_of
from .projection import Photograph, Projection
from .silhouette import fit_with_silhouettes
from .unwrapping import layout_of


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """A person's head: a textured ``mesh`` in the model's frame and units, and the ``fit`` that shaped it."""

    mesh: Mesh
    fit: FitResult


def reconstruct(
    images: Source | Sequence[Source],
    landmarks: Source | Sequence[Source | None] | None = None,
    model: ShapeModel | None = None,
    *,
    size: int = 1024,
    face: int | None = None,
    check: bool = True,
) -> Reconstruction:
    """Make a whole textured head from one photograph of a person, or several.

    Parameters
    ----------
    images : array or path, or a list of them
        A file's EXIF focal length is used.
    landmarks : (68, 2) or (478, 2) array or path, or a list with one for each image, optional
        iBUG points, or the detector's. By default they are detected.
    model : ShapeModel, optional
        A 3D head with the 68 iBUG landmarks. By default `facefold.datasets.synthetic_head`.
    size : int
        The texture's side, in pixels.
    face : int, optional
        Which of several faces to detect, counting from 0 at the left.
    check : bool
        Refuse landmarks that do not lie on a face in their image.

    Examples
    --------
    >>> from facefold.datasets import render_pose_set
    >>> photo = next(render_pose_set(synthetic_head(), 1, rng=0, yaws=[0]))
    >>> reconstruct(photo.image, photo.landmarks, size=256).mesh
    <Mesh: 14,604 vertices, 28,902 triangles, uv, texture>
    """
    size = as_count("size", size, 64, 8192)
    model = synthetic_head() if model is None else checked_model(model)
    photographs = []
    for index, (source, given) in enumerate(each_photograph("images", images, landmarks=landmarks)):
        image = load_image(name := name_of(source, f"images[{index}]"), source)
        require_finite(name, image)
        require_white_at_one(name, image)
        with naming(name):
            found, _ = given_or_detected(image, given, face)
            points = checked_landmarks(found, image, check and given is not None)
        camera = read_camera(source) if isinstance(source, str | PathLike) else None
        photographs.append(Photograph(image, points, camera))
    targets = [Landmarks(each.landmarks, camera=each.camera) for each in photographs]
    result = fit_with_silhouettes(model, targets, photographs)
    if not result.converged:
        raise ValueError(f"no face could be fitted to landmarks: {result.reason}")
    return Reconstruction(textured_head(model, result, photographs, size), result)


def textured_head(
    model: ShapeModel, result: FitResult, photographs: Sequence[Photograph | None], size: int = 1024
) -> Mesh:
    """A fit's head, textured from its parts' photographs. The most frontal gives expression and light."""
    pairs = zip(result.parts, photographs, strict=True)
    seen = [Projection(model, result.coefficients, part, each) for part, each in pairs if each]
    seen.sort(key=lambda each: each.rotation[2, 2])
    sights, layout = [sight_of(model, each, size) for each in seen], layout_of(model, size)
    if not any(sight.trust.any() for sight in sights):
        raise ValueError("the landmarks enclose only transparent pixels, or too few of the image's")
    return Mesh(seen[0].shape, layout.triangles, layout.uv, layout.uv_triangles, paint(model, sights, layout))
