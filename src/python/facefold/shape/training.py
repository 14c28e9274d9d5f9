"""Registered shapes, held compactly and aligned, as PCA reads them."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike as OsPath
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from facefold._core.checks import Floats, Indices, PathLike, as_floats
from facefold.geometry.alignment import Similarity, align_all, fit_similarity, procrustes_distance
from facefold.geometry.outliers import require_no_outliers
from facefold.geometry.pca import BLOCK_VALUES
from facefold.io.progress import track

Shapes: TypeAlias = Iterable[ArrayLike | PathLike] | PathLike

# Past this, a stream is held in float32, which is still finer than any scanner.
_FLOAT64_BYTES = 1 << 26
# Beyond this Procrustes distance, the tangent space would enlarge a shape by over a tenth.
_TANGENT_REACH = 0.3


class TrainingSet(Sequence[Floats]):
    """Shapes (vertices, 2 or 3) in correspondence, and the motion that aligns each.

    ``dtype`` is the type in which they came, and ``precision`` the narrowest in which any is held.
    """

    def __init__(
        self, shapes: Shapes, *, remove_size: bool, check: bool, align: bool = True, progress: bool = False
    ) -> None:
        if isinstance(shapes, str | OsPath) and Path(shapes).is_file():
            shapes = [shapes]  # a file of several specimens
        if isinstance(shapes, str | OsPath) or not isinstance(shapes, Iterable):
            raise ValueError(f"shapes must be several arrays or files, not {shapes!r}")
        if remove_size and not align:
            raise ValueError("remove_size needs align=True")
        self.shapes: list[Floats] = []
        self.triangles: Indices | None = None
        self.dtype = np.dtype(np.float32)
        self._origins: list[Floats] = []
        self._is_narrow = False
        is_stream = not isinstance(shapes, np.ndarray | list | tuple)
        self.names: list[str] = []
        scaled: dict[bool, PathLike] = {}
        for index, shape in enumerate(track(shapes, "Reading shapes", progress)):
            specimens: list[tuple[str, Any]] = [(f"shapes[{index}]", shape)]
            if is_file := isinstance(shape, str | OsPath):
                from facefold.io.shapes import read_specimens

                specimens, has_scale = read_specimens(shape)
                if has_scale is not None:
                    scaled.setdefault(has_scale, shape)
            for name, specimen in specimens:
                self.names.append(name)
                self._add(self._checked(name, specimen), copy=is_stream or is_file)
        if len(self.shapes) < 2:
            raise ValueError(f"training needs at least 2 shapes, not {len(self.shapes)}")
        if len(scaled) > 1 and not remove_size:
            raise ValueError(
                f"{scaled[True]} has a SCALE and {scaled[False]} lacks one, so their units differ; "
                "add it, or use remove_size=True (--remove-size)"
            )
        if check:
            require_no_outliers(self, self.names, same_size=not remove_size, same_place=not align)
        self.precision = np.dtype(np.float32) if self._is_narrow else self.dtype
        self._motions = self._find_motions(align, remove_size)

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, index: int) -> Floats:  # type: ignore[override]
        """A shape as it came."""
        origin = self._origins[index]
        return self.shapes[index] + origin if origin.any() else self.shapes[index]

    def adopt(self, template: Floats, triangles: Indices | None, move: bool) -> None:
        """Take a template's triangles and, if ``move``, its position and rotation."""
        if template.shape != self.shapes[0].shape:
            raise ValueError(
                f"template has vertices {template.shape}, but the shapes have {self.shapes[0].shape}"
            )
        self._match_triangles("template", triangles)
        self.triangles = self.triangles if triangles is None else triangles  # in the order of its UVs
        if move:
            mean = sum(motion(shape) for motion, shape in zip(self._motions, self.shapes, strict=True))
            onto = fit_similarity(np.asarray(mean) / len(self), template, scale=False)
            self._motions = [onto @ motion for motion in self._motions]

    def blocks(self) -> Iterator[Floats]:
        """The aligned shapes' coordinates, some vertices at a time."""
        step = max(BLOCK_VALUES // (len(self.shapes) * self.shapes[0].shape[1]), 1)
        for start in range(0, len(self.shapes[0]), step):
            pairs = zip(self._motions, self.shapes, strict=True)
            yield np.array([motion(shape[start : start + step]).ravel() for motion, shape in pairs])

    def _checked(self, name: str, shape: Any) -> Floats:
        if hasattr(shape, "vertices"):
            self._match_triangles(name, getattr(shape, "triangles", None))
            shape = shape.vertices
        vertices = as_floats(name, shape, ("vertices", (2, 3)), allow_nan=True)
        if np.isnan(vertices.sum()):
            row = np.isnan(vertices).any(axis=1).argmax()
            raise ValueError(f"{name} has a missing point (NaN) in row {row}; every point must be finite")
        if not len(vertices):
            raise ValueError(f"{name} has no vertices")
        if self.shapes and vertices.shape != self.shapes[0].shape:
            raise ValueError(
                f"{name} has {len(vertices)} vertices in {vertices.shape[1]}D, but the shapes before it have "
                f"{len(self.shapes[0])} in {self.shapes[0].shape[1]}D; training shapes must correspond, "
                "so register raw scans first"
            )
        return vertices

    def _match_triangles(self, name: str, triangles: Indices | None) -> None:
        if triangles is None or not len(triangles):
            return
        if self.triangles is None:
            self.triangles = triangles
        elif not _same_surface(triangles, self.triangles):
            raise ValueError(
                f"{name} has other triangles than the meshes before it, so it does not correspond"
            )

    def _add(self, vertices: Floats, copy: bool) -> None:
        """Keep a shape. What the caller holds is not copied; a stream's is, as it may reuse its buffer."""
        self.dtype = np.result_type(self.dtype, vertices)
        origin = np.zeros(vertices.shape[1])
        if copy:
            # About its own centre, a shape loses least in float32.
            origin = vertices.mean(axis=0)
            self._is_narrow |= len(self.shapes) * vertices.nbytes > _FLOAT64_BYTES
            vertices = (vertices - origin).astype(np.float32 if self._is_narrow else vertices.dtype)
        self._origins.append(origin)
        self.shapes.append(vertices)

    def _find_motions(self, align: bool, remove_size: bool) -> list[Similarity]:
        still = np.eye(self.shapes[0].shape[1])
        if not align:
            return [Similarity(1.0, still, origin) for origin in self._origins]
        back = Similarity(1.0, still, np.mean(self._origins, axis=0))
        mean, motions = align_all(self.shapes, scale=remove_size)
        if remove_size and max(procrustes_distance(mean, shape) for shape in self.shapes) < _TANGENT_REACH:
            # Into the mean's tangent space. Otherwise the least modes hold a change of size, and magnify it.
            motions = [fit_similarity(mean, shape).inverse() for shape in self.shapes]
        return [back @ motion for motion in motions]


def _same_surface(first: Indices, second: Indices) -> bool:
    """Whether two lists hold the same triangles, in any order."""
    if np.array_equal(first, second):
        return True
    one, other = (np.unique(np.sort(triangles, axis=1), axis=0) for triangles in (first, second))
    return len(first) == len(second) and np.array_equal(one, other)
