"""An image of normals, as photometric stereo or a network gives."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from facefold import _core
from facefold._core.checks import Floats, Indices
from facefold.geometry.alignment import Similarity, unit_rows
from facefold.geometry.surface import Surface, vertex_areas
from facefold.io.model_base import once_per_model
from facefold.rendering.scene import as_pose
from facefold.shape.skin import skin_of
from facefold.targets.basis import Basis, PointBasis, basis_of, packed, patches_of, whole_motion
from facefold.targets.landmarks.marks import Marks
from facefold.targets.normal_jacobian import normal_jacobian
from facefold.targets.protocol import Report, Setup, Stage, Target, Term, as_noise
from facefold.targets.scan.samples import relief_of
from facefold.warping import remap

from .image import NormalImage
from .search import find_pose

# The blur of each level of the map, as a share of the model's extent in it. A stage's detail is its level,
# and its kernel scale an angle in radians.
_BLURS = (0.03, 0.012, 0.003, 0)
_STAGES: tuple[Stage, ...] = (
    Stage(steps=3, tolerance=1e-2, independent=6, kernel_scale=0.7, detail=0),
    Stage(steps=3, tolerance=1e-2, independent=60, kernel_scale=0.4, detail=1),
    Stage(steps=3, tolerance=1e-2, independent=300, kernel_scale=0.2, detail=2),
    Stage(steps=3, tolerance=3e-3, independent=2000, kernel_scale=0.05, detail=2),
    Stage(steps=3, tolerance=1e-3, discount=1, kernel_scale=0.02, detail=3),
    Stage(steps=3, tolerance=1e-3, discount=1, kernel_scale=0.01, detail=3),
)
# Pixels and triangles sample a surface differently, so even a perfect map agrees no better than this.
_LEAST_NOISE = math.radians(0.7)
_HESSIAN_VERTICES = 3000
_FEWEST_VERTICES = 20
# A head's longer side in a picture, over its skin's size.
_EXTENT = 3.5
# A fit has failed if its median error is over this many degrees, or it covers under this share of the map.
_HOPELESS, _LEAST_EXPLAINED = 15.0, 0.2
# Any round thing comes within that error, so its relief must also correlate this well with the model's.
_LEAST_LIKENESS = 0.35
# A search must find at least this share of the model in the map.
_LEAST_SEEN = 0.15
# A median error within this many times a given noise is that noise.
_NOISE_ALLOWED = 2
_ADVICE = "give landmarks or a pose, and mask out what the model lacks"


class NormalMap(Target):
    """The normals of a surface, pixel by pixel, in a scaled orthographic view.

    Parameters
    ----------
    normals : (height, width, 3 or 4) array
        Floats, of any length; zero and NaN are missing. Or uint8 or uint16, from -1 at 0 to 1 at the top.
        A fourth channel is opacity, and what is transparent is missing.
    mask : (height, width) array, optional
        The pixels to fit.
    landmarks : (k, 2) array, optional
        Four or more pixels (x, y), which give the starting pose. With neither these nor ``pose``, the model
        is searched for: upright within about 30 degrees, and 0.6 to 2.5 times the extent of the mask.
    indices : (k,) int array, optional
        Which of ``model.landmarks`` those are. By default all.
    pose : Similarity, optional
        A starting pose into the camera frame, such as `Rendering.pose`. ``solve_pose=False`` holds it.
    axes : "opengl", "directx" or "camera"
        The channels point right, up and to the viewer, as in `Rendering.normals`; or right, down and to
        the viewer; or right, down and away.
    noise : float, optional
        The standard deviation of a normal's tilt along one axis, in degrees. By default it is estimated.
    """

    def __init__(
        self,
        normals: ArrayLike,
        mask: ArrayLike | None = None,
        landmarks: ArrayLike | None = None,
        indices: ArrayLike | None = None,
        *,
        pose: Similarity | None = None,
        axes: str = "opengl",
        noise: float | None = None,
    ) -> None:
        self.image = NormalImage.checked(normals, mask, axes)
        self.landmarks = Marks.optional(landmarks, indices, dimensions=2)
        self.pose = None if pose is None else as_pose(pose)
        self.noise = as_noise(noise)

    def terms(self, setup: Setup) -> list[Term]:
        return [_MapTerm(self, setup)]

    def __repr__(self) -> str:
        return f"<NormalMap: {self.image.area / self.image.frame.scale**2:,.0f} pixels>"


class _MapTerm(Term):
    stages = _STAGES
    kinked = in_picture = True
    least_noise = _LEAST_NOISE
    dtype = np.float32

    def __init__(self, target: NormalMap, setup: Setup) -> None:
        self._target, self._setup, self._exposed = target, setup, _exposed_part(setup.basis)
        self.motion = whole_motion(setup.basis.model, setup.solve_pose, True)
        self.noise = target.noise and math.radians(target.noise)

    def start(self, weights: Floats, pose: Similarity | None) -> Similarity:
        target, basis = self._target, self._setup.basis
        if pose:
            self.stages = _STAGES[1:]
        pose = pose or target.pose
        if not self._setup.solve_pose and pose is None:
            raise ValueError("with solve_pose=False, a NormalMap needs its pose, or a start that has one")
        if self._setup.solve_pose and target.landmarks:
            pose = target.landmarks.pose(basis, weights)
        self._searched = pose is None
        return pose or find_pose(basis.model, target.image)

    def compile(self, weights: Floats, pose: Similarity) -> "_core.terms.Term":
        exposed, image = self._exposed, self._target.image
        model_extent = _EXTENT * skin_of(self._setup.basis.model).size * pose.scale * image.frame.scale
        self._levels = levels = [image.blurred(blur * min(model_extent, image.extent)) for blur in _BLURS]
        self._compiled = _core.terms.normal_map(
            exposed.basis.compiled,
            self.motion.compiled,
            exposed.basis.model.topology.compiled,
            exposed.surface.compiled,
            exposed.areas,
            patches_of(exposed.basis.model),
            exposed.jacobian,
            exposed.sampled.compiled,
            tuple(
                (level.pixels, level.frame.scale, level.frame.translation[:2].tolist()) for level in levels
            ),
        )
        return self._compiled

    def report(self, weights: Floats, pose: Similarity) -> Report:
        exposed, image = self._exposed, self._target.image
        angles = np.degrees(self._compiled.errors(weights, packed(pose)))
        distances = np.full(self._setup.basis.model.n_vertices, np.nan, np.float32)
        distances[exposed.vertices] = angles
        seen = np.flatnonzero(~np.isnan(angles))
        if len(seen) < _FEWEST_VERTICES:
            return Report(
                math.inf, "degrees", distances, f"the model does not overlap the normal map; {_ADVICE}"
            )
        facing = np.abs(exposed.normals[seen] @ pose.rotation[2])
        areas = exposed.areas[seen] * facing * (pose.scale * image.frame.scale) ** 2
        median = float(np.quantile(angles[seen], 0.5, weights=areas, method="inverted_cdf"))
        explained, failure = areas.sum() / image.area, None
        if (
            median > max(_HOPELESS, _NOISE_ALLOWED * (self._target.noise or 0))
            or explained < _LEAST_EXPLAINED
        ):
            failure = (
                f"the fit covers {explained:.0%} of the normal map and is {median:.0f} degrees off; {_ADVICE}"
            )
        elif self._likeness(weights, pose, distances) < _LEAST_LIKENESS:
            failure = f"the normal map does not have the model's relief; {_ADVICE}"
        return Report(median, "degrees", distances, failure)

    def _likeness(self, weights: Floats, pose: Similarity, distances: Floats) -> float:
        relief, level = relief_of(self._setup.basis), self._levels[1]
        pixels = (level.frame @ pose)(relief.samples.basis.locate(weights))[:, :2]
        normals = unit_rows(remap(level.pixels, pixels)[:, :3]) @ pose.rotation
        present = ~np.isnan(distances[relief.samples.vertices])
        # Enlarged, a smooth part of the model is like anything smooth.
        is_mere_part = self._searched and present.mean() < _LEAST_SEEN
        return 0.0 if is_mere_part else relief.correlation(normals, present)


class _ExposedPart(NamedTuple):
    """A model's skin and the vertices next to it, as a smaller model in single precision."""

    vertices: Indices
    basis: Basis
    surface: Surface
    normals: Floats
    # Zero for the vertices that are there only for their neighbours' normals.
    areas: Floats
    jacobian: tuple[Indices, Floats, Floats]
    sampled: PointBasis


@once_per_model
def _exposed_part(basis: Basis) -> _ExposedPart:
    model, triangles = basis.model, basis.model.topology.triangles
    on_skin = np.zeros(model.n_vertices, bool)
    on_skin[skin_of(model).vertices] = True
    vertices = np.unique(triangles[on_skin[triangles].any(axis=1)])
    part = model.replace(
        landmarks=None, expressions=model.expressions if basis.n_expressions else None, expression_names=None
    ).crop(vertices)
    part = part.replace(modes=part.modes.astype(np.float32, copy=False))
    small = basis_of(part)
    areas = (vertex_areas(part.mean, part.topology.triangles) * on_skin[vertices]).astype(np.float32)
    found = normal_jacobian(small, "uniform", _HESSIAN_VERTICES)
    jacobian = found.vertices, found.tangents, found.rows
    surface = Surface(part.mean, part.triangles)
    return _ExposedPart(
        vertices, small, surface, found.mean_normals, areas, jacobian, small.at(found.vertices)
    )
