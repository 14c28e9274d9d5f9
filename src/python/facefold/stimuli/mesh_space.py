"""The space of a 3D model."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

import facefold as ff
from facefold._core.checks import Floats, PathLike, as_floats, frozen
from facefold.appearance.sources import name_of
from facefold.geometry.alignment import at_true_size, size_of
from facefold.io.folders import find_shapes
from facefold.io.pixels import from_working, to_working
from facefold.io.progress import track
from facefold.io.shapes import read_shape
from facefold.rendering import frame, render
from facefold.rendering.view import View
from facefold.shape.model import ShapeModel

from .face import Face, Space
from .presentation import Presentation

_SIZE = 512
# Room around the mean shape for larger heads.
_MARGIN = 1.12


@dataclass(frozen=True, eq=False)
class _Residual:
    """What the model leaves of a real mesh: fine detail, expression and size."""

    offsets: Floats


class MeshSpace(Space):
    """The face space of a 3D `ShapeModel` with triangles. Its stimuli are meshes, and pictures of them."""

    def __init__(self, model: ShapeModel) -> None:
        if not isinstance(model, ShapeModel) or model.triangles is None or model.mean.shape[1] != 3:
            raise ValueError(f"a MeshSpace needs a 3D ShapeModel with triangles, not {model!r}")
        self.model, self._triangles = model, model.triangles

    @property
    def variances(self) -> tuple[Floats, Floats]:
        return np.diag(self.model.gram), np.empty(0)

    def face(self, source: ArrayLike | PathLike, name: str | None = None, *, check: bool = True) -> Face:
        """The face of a mesh in correspondence with the model, in any pose: its vertices, or its path.

        It keeps its true size, in the model's units.
        """
        label = name_of(source, "vertices")
        if isinstance(source, str | os.PathLike):
            name, shape = name or Path(source).stem, read_shape(source)
            source = shape if isinstance(shape, np.ndarray) else shape.vertices
        vertices = as_floats(label, source, ("vertices", self.model.mean.shape[1]))
        if len(vertices) != self.model.n_vertices:
            raise ValueError(
                f"{label} has {len(vertices):,} vertices and the model has {self.model.n_vertices:,}; "
                "give the model that it came from, or fit this one to it first"
            )
        result = ff.fit(self.model, ff.targets.Vertices(vertices), distinctiveness="free")
        if check and not result.converged:
            raise ValueError(
                f"{label} is not in correspondence with the model ({result.reason}); fit it first"
            )
        coefficients = frozen(np.asarray(result.coefficients, np.float64))
        placed = at_true_size(result.pose.inverse()(vertices), self.model.mean, result.pose.scale)
        residual = _Residual(placed - self.model.decode(coefficients))
        return Face(name or "face", self, coefficients, {}, {residual: np.array([1.0, 0.0])})

    def faces(self, folder: PathLike, *, check: bool = True, progress: bool = False) -> list[Face]:
        if not (files := find_shapes(folder)):
            raise ValueError(f"{folder} holds no meshes")
        return [self.face(file, check=check) for file in track(files, "Reading faces", progress)]

    def vertices(self, face: Face) -> Floats:
        """A face's mesh, in the model's frame."""
        vertices = self.model.decode(face.coefficients)
        for source, (weight, _) in face.sources.items():
            vertices += weight * source.offsets
        return vertices

    def draw(self, faces: Sequence[Face], presentation: Presentation) -> Iterator[View]:
        if presentation.region != "face" or presentation.margin is not None:
            raise ValueError("region and margin are for photographs; a mesh is drawn whole")
        shape, mean = (presentation.size or _SIZE,) * 2, self.model.mean
        # One camera serves every set, unless a head would not fit.
        room = max(_MARGIN, *(size_of(self.vertices(face)) / size_of(mean) for face in faces))
        pose = frame(mean.mean(axis=0) + room * (mean - mean.mean(axis=0)), shape, presentation.yaw)
        for face in faces:
            drawn = render(
                self.vertices(face),
                self._triangles,
                shape,
                pose=pose,
                colors=self.model.colors,
                background=presentation.color(),
                landmarks=self.model.landmarks,
                antialias=3,
            )
            exposed = from_working(presentation.exposed(to_working(drawn.image), drawn.mask), np.uint8)
            image = np.where(drawn.mask[..., None], exposed, drawn.image)
            landmarks = np.empty((0, 2)) if drawn.landmarks is None else drawn.landmarks
            yield View(image, landmarks, drawn.mask, presentation.yaw)

    def geometry_suffixes(self, face: Face, presentation: Presentation) -> tuple[str, ...]:
        return (".obj",)

    def write_geometry(self, path: Path, face: Face, view: View) -> None:
        ff.write_mesh(path, self.vertices(face), self._triangles, self.model.colors)

    def __repr__(self) -> str:
        return f"<MeshSpace of {self.model!r}>"
