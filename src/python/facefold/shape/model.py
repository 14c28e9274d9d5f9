"""The linear shape model."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from facefold._core.caching import cached_property
from facefold._core.checks import (
    Floats,
    Indices,
    Seed,
    Shape,
    as_array,
    as_floats,
    as_indices,
    as_triangles,
    frozen,
    sealed,
)
from facefold.geometry.alignment import fit_similarity, size_of
from facefold.geometry.normals import Topology
from facefold.geometry.outliers import OVERRULE
from facefold.geometry.pca import (
    column_blocks,
    combine,
    count_components,
    principal_components,
    random_coefficients,
)
from facefold.io.archive import Record
from facefold.io.model_base import Model

from .gaussian_process import smooth_modes
from .surface_points import SurfacePoints
from .training import Shapes, TrainingSet

# A shape that the modes fit to within this share of its radius is in their frame.
_CLOSE = 0.02
# The variance inflation factor up to which float32 gives coefficients to about 0.01.
_MOST_INFLATION = 1e4


class ShapeModel(Model):
    """A mean shape and its modes of variation. Nothing in it assumes a face.

    Parameters
    ----------
    mean : (vertices, 3) or (vertices, 2) array
    modes : (n, vertices, 3 or 2) array
        The displacement for one standard deviation. They are kept as given, orthogonal or not, and
        their type, float32 or float64, is the model's.
    triangles : (t, 3) int array or None
        0-based and counter-clockwise.
    landmarks : (k,) int array or SurfacePoints, optional
        Vertex indices, or points on triangles.
    expressions : (e, vertices, 3 or 2) array, optional
        Displacements that do not change who it is.
    expression_names, landmark_names : sequence of str, optional
    blendshapes : bool
        Whether expression weights lie in [0, 1]; if not, they are in standard deviations.
    colors : (vertices, 3) array, optional
        The mean colour: RGB from 0 to 1.
    color_modes : (c, vertices, 3) array, optional
        The change of colour for one standard deviation.
    uv : (t, 3, 2) array, optional
        The maker's texture coordinates at each triangle's corners.
    units : str, optional
        Such as "mm".
    size_removed : bool
        Whether its training shapes were scaled to one size, so that it says nothing of size.
    name : str, optional

    Examples
    --------
    >>> model = ShapeModel([[0.0, 0.0], [1.0, 0.0]], [[[0.0, 0.0], [0.5, 0.0]]], None)
    >>> model.decode([2.0]).tolist()
    [[0.0, 0.0], [2.0, 0.0]]
    """

    kind = "shape"

    mean: Floats
    modes: Floats
    triangles: Indices | None
    landmarks: Indices | SurfacePoints | None
    expressions: Floats | None
    expression_names: tuple[str, ...] | None
    landmark_names: tuple[str, ...] | None
    blendshapes: bool
    colors: Floats | None
    color_modes: Floats | None
    uv: Floats | None
    units: str | None
    size_removed: bool
    name: str | None

    def __init__(
        self,
        mean: ArrayLike,
        modes: ArrayLike,
        triangles: ArrayLike | None,
        landmarks: ArrayLike | SurfacePoints | None = None,
        expressions: ArrayLike | None = None,
        *,
        expression_names: Sequence[str] | None = None,
        landmark_names: Sequence[str] | None = None,
        blendshapes: bool = True,
        colors: ArrayLike | None = None,
        color_modes: ArrayLike | None = None,
        uv: ArrayLike | None = None,
        units: str | None = None,
        size_removed: bool = False,
        name: str | None = None,
    ) -> None:
        count, dimensions = as_array("mean", mean, ("vertices", (2, 3))).shape
        basis = frozen(as_floats("modes", modes, ("modes", count, dimensions)))
        if not basis.size:
            raise ValueError(f"modes has shape {basis.shape}; a model needs at least one mode and one vertex")

        def optional(label: str, value: ArrayLike | None, shape: Shape) -> Floats | None:
            return None if value is None else frozen(as_floats(label, value, shape, dtype=basis.dtype))

        if isinstance(landmarks, SurfacePoints):
            landmarks = landmarks.checked(count)
        elif landmarks is not None:
            landmarks = frozen(as_indices("landmarks", landmarks, ("landmarks",), count))
        self._set(
            mean=optional("mean", mean, (count, dimensions)),
            modes=basis,
            triangles=None if triangles is None else frozen(as_triangles(triangles, count)),
            landmarks=landmarks,
            expressions=optional("expressions", expressions, ("expressions", count, dimensions)),
            expression_names=None if expression_names is None else tuple(map(str, expression_names)),
            landmark_names=None if landmark_names is None else tuple(map(str, landmark_names)),
            blendshapes=bool(blendshapes),
            colors=optional("colors", colors, (count, 3)),
            color_modes=optional("color_modes", color_modes, ("modes", count, 3)),
            uv=optional("uv", uv, (0 if triangles is None else len(np.asarray(triangles)), 3, 2)),
            units=None if units is None else str(units),
            size_removed=bool(size_removed),
            name=None if name is None else str(name),
        )
        if self.expression_names is not None and len(self.expression_names) != self.n_expressions:
            count = len(self.expression_names)
            raise ValueError(f"expression_names has {count} names for {self.n_expressions} expressions")
        if self.landmark_names is not None and len(self.landmark_names) != len(self.landmark_points):
            count = len(self.landmark_names)
            raise ValueError(f"landmark_names has {count} names for {len(self.landmark_points)} landmarks")
        if self.colors is None and self.color_modes is not None:
            raise ValueError("color_modes needs colors, the mean colour")

    @classmethod
    def train(
        cls,
        shapes: Shapes,
        triangles: ArrayLike | None = None,
        n_components: float | None = None,
        *,
        align: bool = True,
        remove_size: bool = False,
        template: "ShapeModel | None" = None,
        check: bool = True,
        progress: bool = False,
        **details: Any,
    ) -> Self:
        """Learn a model by Procrustes and PCA from shapes in correspondence.

        Parameters
        ----------
        shapes : iterable of (vertices, 3 or 2) arrays, meshes or paths
            Read once, so it may be a stream.
        triangles : (t, 3) int array, optional
            By default those of the meshes or files, if they have any.
        n_components : int or float, optional
            A count, or a share of the variance. By default all.
        align : bool
            Remove position and rotation first. No shape is ever mirrored.
        remove_size : bool
            Remove size too.
        template : ShapeModel, optional
            The model that the shapes were fitted or registered with. The new one stands as it does, whatever
            the shapes' poses, and takes its triangles, landmarks and UVs.
        check : bool
            Refuse a shape that looks like a mistake beside the others: mirrored, reordered or in other units.
        progress : bool
            Show a progress bar.
        **details
            ``landmarks``, ``units`` and the rest, as the constructor takes them.
        """
        data = TrainingSet(shapes, align=align, remove_size=remove_size, check=check, progress=progress)
        if template is not None:
            template = as_shape_model(template, "template")
            data.adopt(template.mean, template.triangles, move=align)
            if "landmarks" not in details:
                details["landmarks"] = template.landmarks
                details.setdefault("landmark_names", template.landmark_names)
            details.setdefault("uv", template.uv if triangles is None else None)
        mean, modes, _ = principal_components(data.blocks, n_components, data.dtype, data.precision)
        mean = mean.reshape(data.shapes[0].shape)
        faces = data.triangles if triangles is None else triangles
        return cls(mean, modes.reshape(-1, *mean.shape), faces, size_removed=remove_size, **details)

    @classmethod
    def from_mesh(
        cls,
        vertices: ArrayLike,
        triangles: ArrayLike | None,
        landmarks: ArrayLike | SurfacePoints | None = None,
        *,
        n_components: int = 90,
        extent: float = 0.7,
        deviation: float = 0.04,
        **details: Any,
    ) -> Self:
        """A model of one template's smooth deformations, to fit or register before there is any to train on.

        Parameters
        ----------
        vertices, triangles
            The template, in any pose and units.
        landmarks : (k,) int array, (k, 3) array or SurfacePoints, optional
            Vertex indices, or points on the template.
        n_components : int
            More allow finer deformations.
        extent, deviation : float
            How far apart two points still move together, and how far a point typically moves along each axis,
            as shares of the vertices' root-mean-square distance from their centre.
        **details
            ``units`` and the rest, as the constructor takes them.
        """
        mean = as_floats("vertices", vertices, ("vertices", (2, 3)))
        modes = smooth_modes(mean, n_components, extent, deviation)
        if landmarks is not None and not isinstance(landmarks, SurfacePoints) and np.ndim(landmarks) == 2:
            landmarks = SurfacePoints.marked(landmarks, mean, triangles)
        return cls(mean, modes, triangles, landmarks, **details)

    @property
    def n_components(self) -> int:
        """The number of modes."""
        return len(self.modes)

    @property
    def n_vertices(self) -> int:
        """The number of vertices."""
        return len(self.mean)

    @property
    def n_expressions(self) -> int:
        """The number of expressions."""
        return 0 if self.expressions is None else len(self.expressions)

    @cached_property
    def landmark_points(self) -> SurfacePoints:
        """The landmarks, however they were given; ``.locate(vertices)`` finds them on a shape."""
        if self.landmarks is None:
            raise ValueError(
                "this model has no landmarks; add some with model.replace(landmarks=...), "
                "or train it with --template or --landmark-vertices"
            )
        if isinstance(self.landmarks, SurfacePoints):
            return self.landmarks
        return SurfacePoints.at_vertices(self.landmarks).checked(self.n_vertices)

    @cached_property
    def topology(self) -> Topology:
        """The triangles, prepared for computing normals."""
        if self.triangles is None or self.mean.shape[1] != 3:
            raise ValueError("this model has no surface; normals need a 3D model with triangles")
        return Topology(self.triangles, self.n_vertices)

    @cached_property
    def gram(self) -> Floats:
        """The modes' dot products with each other, (n, n) float64."""
        gram = np.zeros((self.n_components, self.n_components))
        for block in column_blocks(self.modes.reshape(self.n_components, -1))():
            wide = block.astype(np.float64)
            gram += wide @ wide.T
        return sealed(gram)

    def decode(self, coefficients: ArrayLike, expression: ArrayLike | None = None) -> Floats:
        """The shapes (..., vertices, d) for coefficients (..., n) and expression weights (..., e)."""
        shapes = combine("coefficients", coefficients, self.modes)
        shapes += self.mean
        if expression is None:
            return shapes
        if self.expressions is None:
            raise ValueError("expression was given, but this model has no expressions")
        return shapes + combine("expression", expression, self.expressions)

    def decode_colors(self, coefficients: ArrayLike) -> Floats:
        """The vertex colours (..., vertices, 3), from 0 to 1, for colour coefficients (..., c)."""
        if self.colors is None or self.color_modes is None:
            raise ValueError("this model has no color_modes")
        return np.clip(self.colors + combine("coefficients", coefficients, self.color_modes), 0, 1)

    def encode(self, vertices: ArrayLike, *, check: bool = True) -> Floats:
        """The least-squares coefficients (..., n) of shapes (..., vertices, d) in the model's own frame.

        For a shape in another pose, or with parts missing, fit to `facefold.targets.Vertices`. ``check``
        refuses a shape that is plainly in another pose or unit.
        """
        shapes = as_floats("vertices", vertices, (..., *self.mean.shape))
        offsets = (shapes - self.mean).astype(self.modes.dtype, copy=False).reshape(-1, self.mean.size)
        if self._is_ill_conditioned:
            offsets = offsets.astype(np.float64)
        products = offsets @ self.modes.reshape(self.n_components, -1).T
        coefficients: Floats = products @ self._gram_inverse
        if check:
            squares = (np.vecdot(offsets, offsets) - np.vecdot(coefficients, products)) / self.n_vertices
            self._require_in_frame(shapes.reshape(-1, *self.mean.shape), np.sqrt(squares.clip(0)))
        return coefficients.reshape(*shapes.shape[:-2], self.n_components).astype(shapes.dtype)

    def sample(self, count: int, rng: Seed, distinctiveness: float | None = None) -> Floats:
        """Random coefficients (count, n): Gaussian, or uniform on the sphere of that distinctiveness."""
        return random_coefficients(count, self.n_components, rng, distinctiveness)

    def truncate(self, n_components: float) -> Self:
        """The model with only its first modes: a count, or a share of the variance."""
        variances = np.einsum("nvd,nvd->n", self.modes, self.modes, dtype=np.float64)
        return self.replace(modes=self.modes[: count_components(n_components, variances)])

    def crop(self, vertices: ArrayLike | slice) -> Self:
        """The model on some of its vertices, given as indices, a boolean mask or a slice.

        Coefficients keep their meaning. Triangles and landmarks that need a dropped vertex are dropped.
        """
        kept = _selection(vertices, self.n_vertices)
        renumbered = np.full(self.n_vertices, -1, np.int32)
        renumbered[kept] = np.arange(len(kept))
        changes: Record = {}
        for name in ("mean", "modes", "expressions", "colors", "color_modes"):
            if (array := getattr(self, name)) is not None:
                changes[name] = sealed(np.take(array, kept, axis=-2))
        if self.triangles is not None:
            whole = (renumbered[self.triangles] >= 0).all(axis=1)
            changes["triangles"] = renumbered[self.triangles[whole]] if whole.any() else None
            changes["uv"] = self.uv[whole] if self.uv is not None and whole.any() else None
        if self.landmarks is not None:
            points = SurfacePoints(renumbered[self.landmark_points.corners], self.landmark_points.weights)
            whole = points.corners.min(axis=1) >= 0
            landmarks = points if isinstance(self.landmarks, SurfacePoints) else points.corners[:, 0]
            changes["landmarks"] = landmarks[whole] if whole.any() else None
            changes["landmark_names"] = list(compress(self.landmark_names or (), whole)) or None
        return self.replace(**changes)

    def replace(self, **changes: Any) -> Self:
        """A model like this one, with some of the constructor's arguments changed."""
        describes = {"landmarks": "landmark_names", "triangles": "uv"}
        outdated: Record = {field: None for changed, field in describes.items() if changed in changes}
        return type(self)(**self._fields() | outdated | changes)

    def to_record(self) -> Record:
        record = self._fields()
        if isinstance(self.landmarks, SurfacePoints):
            record["landmarks"] = vars(self.landmarks)
        return record

    @classmethod
    def from_record(cls, record: Record) -> Self:
        if isinstance(record["landmarks"], dict):
            record = record | {"landmarks": SurfacePoints(**record["landmarks"])}
        return cls(**record)

    def __repr__(self) -> str:
        counts = {
            "modes": self.n_components,
            f"vertices in {self.mean.shape[1]}D": self.n_vertices,
            "triangles": 0 if self.triangles is None else len(self.triangles),
            "landmarks": 0 if self.landmarks is None else len(self.landmarks),
            "expressions": self.n_expressions,
        }
        parts = [f"{n:,} {what.removesuffix('s') if n == 1 else what}" for what, n in counts.items() if n]
        if self.colors is not None:
            parts.append("colour")
        if self.units:
            parts.append(f"in {self.units}")
        title = f"ShapeModel {self.name!r}" if self.name else "ShapeModel"
        return f"<{title}: {', '.join(parts)}>"

    def _require_in_frame(self, shapes: Floats, residuals: Floats) -> None:
        """Refuse a shape that the mean, merely moved and scaled, fits twice as well as all the modes do."""
        for index in np.flatnonzero(residuals > _CLOSE * self._size):
            if not (self._size and (size := size_of(shapes[index]))):
                continue
            misfit = size_of(fit_similarity(self.mean, shapes[index])(self.mean) - shapes[index])
            if 2 * misfit < min(residuals[index], size):
                raise ValueError(
                    f"vertices{f'[{index}]' * (len(shapes) > 1)} is in another pose or unit than the model; "
                    f"use facefold.fit(model, facefold.targets.Vertices(vertices)). {OVERRULE}"
                )

    @cached_property
    def _size(self) -> float:
        return size_of(self.mean)

    def _fields(self) -> Record:
        return {field: getattr(self, field) for field in ShapeModel.__annotations__}

    @cached_property
    def _gram_inverse(self) -> Floats:
        # Scaled to a unit diagonal first, so that a small mode is not taken for a redundant one.
        lengths = np.sqrt(np.diag(self.gram))
        lengths[lengths == 0] = 1
        scales = np.outer(lengths, lengths)
        cutoff = max(1e-13, 100 * float(np.finfo(self.modes.dtype).eps) ** 2)
        inverse: Floats = np.linalg.pinv(self.gram / scales, cutoff, hermitian=True) / scales
        return inverse

    @cached_property
    def _is_ill_conditioned(self) -> bool:
        """Modes that are nearly dependent, as on a small crop, magnify float32's rounding."""
        return bool((self.gram.diagonal() * self._gram_inverse.diagonal()).max() > _MOST_INFLATION)


def as_shape_model(model: Any, name: str = "model") -> ShapeModel:
    """An argument that must be a ShapeModel."""
    if not isinstance(model, ShapeModel):
        raise ValueError(f"{name} must be a ShapeModel, not {type(model).__name__}")
    return model


def _selection(vertices: ArrayLike | slice, count: int) -> Indices:
    """The indices of a choice among ``count`` vertices, given as indices, a boolean mask or a slice."""
    if isinstance(vertices, slice):
        vertices = np.arange(count)[vertices]
    elif as_array("vertices", vertices, ("vertices",)).dtype == bool:
        vertices = np.flatnonzero(as_array("vertices", vertices, (count,)))
    kept = as_indices("vertices", vertices, ("vertices",), count)
    if not len(kept) or len(np.unique(kept)) != len(kept):
        raise ValueError("vertices must select at least one vertex, and none twice")
    return kept
