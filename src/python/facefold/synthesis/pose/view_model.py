"""What a pose model knows of one view."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from facefold._core.caching import cached_property
from facefold._core.checks import (
    Floats,
    Image,
    Indices,
    Mask,
    as_array,
    as_floats,
    as_indices,
    as_number,
    frozen,
    require_finite,
    sealed,
)
from facefold.appearance import AppearanceModel, ReferenceFrame, Subspace
from facefold.geometry.pca import combine
from facefold.io.archive import Record
from facefold.io.pixels import with_channels
from facefold.io.reading import naming
from facefold.warping import triangulate
from facefold.warping.filters import blur, inpaint
from facefold.warping.regions import pixel_grid

from .backdrop import face_texture, outline_of
from .meshes import hidden_vertices, same_scheme
from .samples import Photograph

# Lighting is measured at least this many of the frame's pixels inside the face's outline.
_RIM = 2.0
# A face darker than this is black: there is no light to normalise.
_DARKEST = 1e-6
# Added to grey levels before they are compared by ratio, so that noise in the darkest does not count.
_BLACK_LEVEL = 0.05
# Fine detail is kept for this many people in each view, which bounds a large model's size.
_MOST_DETAILS = 80
# Two views need this many people in common to show how detail passes between them.
FEWEST_FOR_DETAIL = 5
# Lengths within a face are given for a frame this many pixels long.
_USUAL_SIZE = 128
# Patterns finer than this many `unit`s in the texture components belong to single training people.
_COARSE = 2.5
# From this yaw the temple shows, in these shares of the frame from its back and its top,
_TURNED, _TEMPLE = 30.0, (0.35, 0.5)
# and is partly hair where the mean face is darker than this.
_SKIN_LEVEL = 1.02


class Measured(NamedTuple):
    """A photograph in a view's frame."""

    texture: Floats  # (pixels, the photograph's channels), under even light
    light: Floats  # (channels,), its own
    behind: Mask  # (pixels,), where it had backdrop
    missing: Mask  # (pixels,), where it had ended or was transparent


@dataclass(frozen=True, eq=False)
class ViewModel:
    """The appearance model of one yaw. Its textures are roots of pixels, and each channel averages 1."""

    yaw: float
    appearance: AppearanceModel
    people: Indices  # (m,), whom each training photograph shows
    shapes: Floats  # (m, k, 2), their landmarks' offsets from the mean, in the frame
    levels: Floats  # (m, channels), the logarithm of their light
    details: Floats  # (up to m, pixels), the grey levels that the texture components leave of them
    outline: Floats  # (height, width), the distance inside the face's edge

    @classmethod
    def train(
        cls,
        yaw: float,
        frame: ReferenceFrame,
        photographs: dict[int, Photograph],
        n_components: float | None,
        channels: int,
    ) -> Self:
        """Learn from the photographs of people, by their numbers."""
        textures = np.empty((len(photographs), frame.n_pixels, channels), np.float32)
        backdrop_share = np.zeros(frame.n_pixels)
        for texture, photograph in zip(textures, photographs.values(), strict=True):
            image, points = photograph.image(), photograph.landmarks
            with naming(photograph.name):
                cleaned, behind, _ = face_texture(frame, image, points, photograph.backdrop, channels)
            texture[:] = _rooted(cleaned)
            backdrop_share += behind / len(textures)
        outline = outline_of(frame.mask & (frame.spread(backdrop_share)[..., 0] < 0.5))
        levels = np.maximum(_light_meter(frame, outline) @ textures, _DARKEST)
        textures /= levels[:, None]
        # What lies behind the face is to have no say in a photograph's coefficients.
        behind = outline[frame.mask] < -_RIM
        textures[:, behind] = textures[:, behind].mean(axis=0)

        landmarks = [photograph.landmarks for photograph in photographs.values()]
        with naming(f"at yaw {yaw:g}"):
            appearance = AppearanceModel.from_textures(frame, landmarks, textures, n_components)
        shapes = np.array([frame.aligned(points) for points in landmarks]) - appearance.shape.mean
        known = appearance.texture.decode(appearance.texture.scores[:_MOST_DETAILS])
        details = grey(textures[:_MOST_DETAILS] - known).astype(np.float16)
        arrays = np.array(list(photographs), np.int32), shapes, np.log(levels), details, outline
        return cls(yaw, appearance, *map(sealed, arrays))

    def to_record(self) -> Record:
        arrays = {name: getattr(self, name) for name in ("people", "shapes", "levels", "details", "outline")}
        return {"yaw": self.yaw, "appearance": self.appearance.to_record(), **arrays}

    @classmethod
    def from_record(cls, record: Record, n_people: int) -> Self:
        """A view from a record that may not be ours."""
        appearance = AppearanceModel.from_record(record["appearance"])
        count, frame = len(appearance.shape.scores), appearance.frame
        people = as_indices("people", record["people"], (count,), n_people)
        if (np.diff(people) <= 0).any():
            raise ValueError("a view's people must be distinct and in order")
        details = as_array("details", record["details"], (min(count, _MOST_DETAILS), frame.n_pixels))
        require_finite("details", details)
        shapes = as_floats("shapes", record["shapes"], (count, *frame.landmarks.shape))
        levels = as_floats("levels", record["levels"], (count, appearance.channels))
        outline = as_floats("outline", record["outline"], frame.shape, dtype=np.float32)
        yaw = as_number("yaw", record["yaw"], -180, 180)
        return cls(yaw, appearance, *map(frozen, (people, shapes, levels, details, outline)))

    @property
    def frame(self) -> ReferenceFrame:
        return self.appearance.frame

    @property
    def texture(self) -> Subspace:
        return self.appearance.texture

    @property
    def mean_shape(self) -> Floats:
        return self.appearance.shape.mean

    @property
    def unit(self) -> float:
        """How many of the frame's pixels make one pixel of a frame of the usual size."""
        return max(self.frame.shape) / _USUAL_SIZE

    def inside(self, depth: float) -> Mask:
        """The pixels (height, width) at least so far inside the face's outline, or else the deepest."""
        return _inside(self.outline, depth)

    def measure(self, image: Image, landmarks: Floats, backdrop: Floats | None) -> Measured:
        """A photograph's texture, without the backdrop if its colour is known."""
        cleaned, behind, missing = face_texture(self.frame, image, landmarks, backdrop)
        texture, mean = _rooted(cleaned), self.texture.mean
        light = np.maximum(self._meter @ texture, _DARKEST)
        if missing.any():
            # What the photograph lacks is taken to be the mean face, in the light of the rest.
            mean = with_channels(mean, len(light))
            light = np.maximum(~missing @ texture, _DARKEST) / np.maximum(~missing @ mean, _DARKEST)
            texture[missing] = mean[missing] * light
        return Measured(texture @ np.diag(1 / light), light, behind, missing)

    def faces(self, people: Indices | None = None) -> Floats:
        """Grey pictures (height, width, people) of training faces whose details are kept; by default all."""
        rows = np.arange(len(self.details)) if people is None else np.searchsorted(self.people, people)
        greys = grey(self.texture.modes).T @ self.texture.scores[rows].T.astype(np.float32)
        greys += self.details[rows].T
        return self.frame.spread(greys + grey(self.texture.mean)[:, None])

    def coarse_picture(self, coefficients: Floats) -> Floats:
        """The mean face (height, width, channels), plus the shading and colouring of these coefficients."""
        return combine("coefficients", np.append(1, coefficients), self._coarse_basis)

    def unexplained(self, people: Indices, coefficients: Floats) -> Floats:
        """Some `faces`, less the grey `coarse_picture` of each one's coefficients."""
        weights = np.vstack([np.ones(len(people)), coefficients.T], dtype=np.float32)
        return self.faces(people) - np.tensordot(grey(self._coarse_basis), weights, (0, 0))

    @cached_property
    def _coarse_basis(self) -> Floats:
        """Pictures of the mean face, and then of each texture component without its fine patterns."""
        modes = (blur(self.frame.spread(mode), _COARSE * self.unit) for mode in self.texture.modes)
        basis = np.stack([self.frame.spread(self.texture.mean), *modes], dtype=np.float32)
        return basis if self.is_skin.all() else np.array([inpaint(each, self.is_skin) for each in basis])

    @cached_property
    def is_skin(self) -> Mask:
        """False (height, width) at the temple, where some people's hair would darken everyone's."""
        x, y = np.moveaxis(pixel_grid(self.frame.shape) / self.frame.shape[::-1], 2, 0)
        from_back = x if self.yaw > 0 else 1 - x
        is_temple = (from_back < _TEMPLE[0]) & (y < _TEMPLE[1]) & (abs(self.yaw) > _TURNED)
        return np.asarray(~is_temple | (grey(self.frame.spread(self.texture.mean)) > _SKIN_LEVEL))

    @cached_property
    def _meter(self) -> Floats:
        return _light_meter(self.frame, self.outline)


def grey(textures: Floats) -> Floats:
    """The mean of the channels, which are the last axis."""
    channels = textures.shape[-1]
    means = textures.reshape(-1, channels) @ np.full(channels, 1 / channels, np.float32)
    return means.reshape(textures.shape[:-1])


def log_levels(greys: Floats) -> Floats:
    """The logarithm of grey levels, in which contrast is the same for dark skin as for light."""
    return np.asarray(np.log(np.maximum(greys, 0) + _BLACK_LEVEL))


def common_people(first: ViewModel, second: ViewModel) -> Indices:
    """The people whose details both views have."""
    return np.intersect1d(first.people[: len(first.details)], second.people[: len(second.details)])


def relative_light(source: ViewModel, target: ViewModel) -> Floats:
    """How much lighter (channels,) people are in one view than in another."""
    _, here, there = np.intersect1d(source.people, target.people, return_indices=True)
    if not len(here):
        return np.ones(source.appearance.channels)
    return np.asarray(np.exp(np.median(target.levels[there] - source.levels[here], axis=0)))


def spell_counts(views: Iterable[ViewModel]) -> str:
    """How many landmarks the views have, as in "40 or 478"."""
    return " or ".join(map(str, sorted({len(view.mean_shape) for view in views})))


def visible_frame(
    shapes: Sequence[Floats], size: int, yaw: float, frontal: ReferenceFrame | None
) -> ReferenceFrame:
    """A view's frame. Its mesh leaves out the landmarks that the face hides, around which it would fold."""
    frame = ReferenceFrame.from_shapes(shapes, size)
    if frontal is None or not same_scheme(frame.landmarks, frontal.landmarks):
        return frame
    in_sight = np.flatnonzero(~hidden_vertices(frame.landmarks, frontal.triangles, frontal.landmarks, yaw))
    return ReferenceFrame(frame.landmarks, in_sight[triangulate(frame.landmarks[in_sight])])


def _rooted(texture: Floats) -> Floats:
    """Square roots of working pixels. Brows and shadows darken by a factor, which these make more alike."""
    return np.sqrt(np.maximum(texture, 0))


def _inside(depths: Floats, least: float) -> Mask:
    return np.asarray(depths >= min(least, depths.max()))


def _light_meter(frame: ReferenceFrame, outline: Floats) -> Floats:
    """Weights (pixels,) that average the inside of the face."""
    inside = _inside(outline[frame.mask], _RIM)
    return np.asarray(inside / inside.sum(), np.float32)
