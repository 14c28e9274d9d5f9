"""A face in a space: its coefficients, and how much it carries of real people's residuals."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from facefold import identity
from facefold._core.caching import cached_property
from facefold._core.checks import Floats, Mask, PathLike, as_choice, as_floats, frozen
from facefold.rendering.view import View

from .presentation import Presentation

# Whether an operation acts on shape, and on texture.
PARTS = {"both": (True, True), "shape": (True, False), "texture": (False, True)}


@dataclass(frozen=True, eq=False, repr=False)
class Face:
    """A real face or a stimulus. Spaces and operations make them.

    Attributes
    ----------
    name : str
    space : Space
    coefficients : (n,) array
        In standard deviations.
    parameters : dict
        How it was made; these become its row of the table.
    sources : dict
        For each real face in it, the weights of the shape and the texture that the model leaves unexplained.
    linear : bool
        Whether blending was left to fade that texture.
    changes : dict
        The signed weights of the unexplained texture that transforms have added.
    scene : dict
        Each photograph's share in the hair, neck and scene round it.
    """

    name: str
    space: "Space"
    coefficients: Floats
    parameters: Mapping[str, Any] = field(default_factory=dict)
    sources: Mapping[Any, Floats] = field(default_factory=dict)
    linear: bool = False
    changes: Mapping[Any, float] = field(default_factory=dict)
    scene: Mapping[Any, float] = field(default_factory=dict)

    @property
    def distinctiveness(self) -> float:
        """Of its identity alone: 0 for the mean face, and about 1 for a real one."""
        return float(identity.distinctiveness(self.space.measured_axes() @ self.coefficients))

    def named(self, name: str, **parameters: Any) -> "Face":
        """The same face under another name, with further parameters."""
        return replace(self, name=name, parameters={**self.parameters, **parameters})

    def __repr__(self) -> str:
        return f"<Face {self.name!r}: distinctiveness {self.distinctiveness:.2f}>"

    def _repr_png_(self) -> bytes:
        return next(self.space.draw([self], Presentation()))._repr_png_()


class Space(ABC):
    """A model, with the way from files to its faces and from its faces to pictures."""

    @property
    @abstractmethod
    def variances(self) -> tuple[Floats, Floats]:
        """The variance along each shape component, and along each texture component."""

    @abstractmethod
    def face(self, source: Any, *, check: bool = True) -> Face:
        """The face in a file. ``check`` refuses one that looks like a mistake."""

    @abstractmethod
    def faces(self, folder: PathLike, *, check: bool = True, progress: bool = False) -> list[Face]:
        """Every face in a folder."""

    @abstractmethod
    def draw(self, faces: Sequence[Face], presentation: Presentation) -> Iterator[View]:
        """A picture of each face."""

    @abstractmethod
    def geometry_suffixes(self, face: Face, presentation: Presentation) -> tuple[str, ...]:
        """Those of the mesh or the landmark files that let a stimulus be read back as a face."""

    @abstractmethod
    def write_geometry(self, path: Path, face: Face, view: View) -> None:
        """Write one of those files."""

    @property
    def n_components(self) -> int:
        """The number of coefficients of a face."""
        return sum(map(len, self.variances))

    @property
    def nuisance_axes(self) -> Floats:
        """Orthonormal directions (r, n) that change skin tone, lighting or the opening of the mouth."""
        return np.empty((0, self.n_components))

    def identity_axes(self, part: str = "both") -> Floats:
        """Orthonormal directions (k, n) that change identity alone. None, or at least two."""
        axes = self._identity_axes[~self._identity_axes[:, ~self.span(part)].any(axis=1)]
        return axes if len(axes) > 1 else axes[:0]

    def measured_axes(self, part: str = "both") -> Floats:
        """Those along which angles and distinctiveness are measured: of identity, or else all."""
        axes = self.identity_axes(part)
        return axes if len(axes) else np.eye(self.n_components)[self.span(part)]

    def in_gamut(self, coefficients: Floats) -> Floats:
        """Coefficients with their skin no paler or darker than the space's people have."""
        return coefficients

    def from_coefficients(self, coefficients: ArrayLike, name: str = "face") -> Face:
        """The model's own face for coefficients (n,)."""
        vector = as_floats("coefficients", coefficients, (self.n_components,), dtype=np.float64)
        return Face(name, self, frozen(vector))

    def span(self, part: str) -> Mask:
        """Which coefficients belong to "shape", "texture" or "both"."""
        chosen = np.repeat(PARTS[as_choice("part", part, PARTS)], [len(each) for each in self.variances])
        if not chosen.any():
            raise ValueError(f"part is {part!r}, but this model has no {part} components")
        return chosen

    @cached_property
    def _identity_axes(self) -> Floats:
        return np.eye(self.n_components)


def space_of(faces: Sequence[Face]) -> Space:
    """The space that some faces share."""
    if not isinstance(faces, Sequence) or not faces or not all(isinstance(face, Face) for face in faces):
        raise ValueError(
            "a list of one or more Face objects is needed, as space.face() and space.faces() give them"
        )
    if odd := next((face for face in faces if not _are_copies(face.space, faces[0].space)), None):
        raise ValueError(f"{odd.name} and {faces[0].name} come from different spaces")
    return faces[0].space


def _are_copies(first: Space, second: Space) -> bool:
    """A space may have been loaded twice, or have come from another process."""
    return first is second or (
        repr(first) == repr(second) and all(map(np.array_equal, first.variances, second.variances))
    )
