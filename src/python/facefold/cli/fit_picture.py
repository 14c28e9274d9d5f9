"""The picture that ``facefold fit`` writes: target, fit and error map, side by side."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

import facefold as ff

from .._checks import Floats, Image
from ..alignment import Similarity, fit_similarity
from ..fitting.result import Part
from ..io.sheets import contact_sheet, thumbnail
from ..rendering import frame
from .fit_inputs import Input

_SIDE, _MARGIN = 420, 24
_YAWS = (0, -60)
_PAPER, _NO_DATA, _MARK, _POINT = 255, (205, 205, 205), (0, 190, 70), (110, 100, 95)
# From no error to the largest: its lightness falls steadily, so it reads in grey too.
_RAMP = np.array([[255, 250, 205], [255, 200, 90], [240, 110, 50], [185, 25, 60], [85, 10, 85]])


@dataclass(frozen=True)
class _Scene:
    """A view of the model's frame, over a backdrop."""

    pose: Similarity
    backdrop: Image
    camera: ff.Camera | None = None

    def project(self, points: Floats) -> Floats:
        placed = self.pose(_solid(points))
        return self.camera.project(placed) if self.camera else placed[:, :2]

    def draw(self, vertices: Floats, triangles: Any, colors: Any = None) -> Image:
        """A mesh, or points if it has no triangles."""
        if triangles is None or vertices.shape[1] == 2:
            far_first = np.argsort(-self.pose(_solid(vertices))[:, 2])
            if colors is None:
                colors = np.linspace(1.9, 0.5, len(vertices))[far_first.argsort(), None] * _POINT
            radius = 3 if len(vertices) < 1000 else 1
            return _dotted(self.backdrop, self.project(vertices)[far_first], colors[far_first], radius)
        height, width = self.backdrop.shape[:2]
        return ff.render(
            vertices,
            triangles,
            (height, width),
            pose=self.pose,
            camera=self.camera,
            colors=colors,
            background=self.backdrop,
        ).image


def draw_fit(model: ff.ShapeModel, inputs: list[Input], result: ff.FitResult) -> Image:
    """A row for each picture that was fitted, and for each of two views of anything else."""
    rows, labels = [], []
    for given, part in zip(inputs, result.parts, strict=True):
        shape = model.decode(result.coefficients, part.expression)
        views = (
            _picture_row(model, given, part, shape)
            if given.in_picture
            else _space_rows(model, given, part, shape)
        )
        rows += [[_with_margin(picture) for picture in view] for view in views]
        words = [
            f"{given.files[0].name} ({given.kind})",
            "fit",
            f"error: typically {part.residual:.3g} {part.unit}",
        ]
        labels += [[""] * 3] * (len(views) - 1) + [words]
    title = (
        f"Distinctiveness {result.distinctiveness:.2f}" if result.converged else f"Failed: {result.reason}"
    )
    return contact_sheet(rows, labels, title, largest=_SIDE + _MARGIN)


def _space_rows(model: ff.ShapeModel, given: Input, part: Part, shape: Floats) -> list[list[Image]]:
    to_model = part.pose.inverse()
    if given.mesh is not None and given.kind == "normals":
        # Normals give no position or size.
        to_model = fit_similarity(given.mesh.vertices, shape)
    marks = None if given.landmarks is None else to_model(given.landmarks)
    rows = []
    for yaw in _YAWS[: shape.shape[1] - 1]:
        scene = target_scene = _framing(shape, yaw)
        target = scene.backdrop
        if given.mesh is not None:
            vertices = to_model(given.mesh.vertices)
            # Where a failed fit lies says nothing of where the target is.
            target_scene = _framing(vertices, yaw) if part.failure else scene
            target = target_scene.draw(
                vertices, given.mesh.triangles if given.kind == "scan" else model.triangles
            )
        if marks is not None:
            target = _dotted(target, target_scene.project(marks), _MARK, 3)
        fitted = scene.draw(shape, model.triangles)
        rows.append([target, fitted, _error_map(scene, model, shape, part, None if given.mesh else marks)])
    return rows


def _picture_row(model: ff.ShapeModel, given: Input, part: Part, shape: Floats) -> list[list[Image]]:
    """The part of the picture around the fit, at the sheet's size."""
    fitted = _Scene(part.pose, np.empty(0), given.camera).project(shape)
    around = fitted if given.landmarks is None else given.landmarks
    low, high = np.nanmin(around, axis=0), np.nanmax(around, axis=0)
    zoom = _SIDE / max((high - low).max() * (1.1 if given.landmarks is None else 1.9), 1e-9)
    crop = Similarity(zoom, np.eye(3), np.append(_SIDE / 2 - zoom * (low + high) / 2, 0))

    blank = backdrop = np.full((_SIDE, _SIDE, 3), _PAPER, np.uint8)
    if given.image is not None:
        backdrop = _cropped(
            given.image, crop, signed=given.kind == "normal-map" and given.image.dtype.kind == "f"
        )
    pose, camera = crop @ part.pose, None
    if given.camera:
        x, y, _ = crop([*given.camera.principal_point, 0])
        pose, camera = part.pose, ff.Camera(zoom * given.camera.focal_length, (x, y))
    marks = None if given.landmarks is None else crop(_solid(given.landmarks))[:, :2]
    target = backdrop if marks is None else _dotted(backdrop, marks, _MARK, 2)
    errors = _error_map(
        _Scene(pose, blank, camera), model, shape, part, marks if given.kind == "landmarks" else None, True
    )
    return [[target, _Scene(pose, backdrop, camera).draw(shape, model.triangles), errors]]


def _error_map(
    scene: _Scene,
    model: ff.ShapeModel,
    shape: Floats,
    part: Part,
    marks: Floats | None,
    projected: bool = False,
) -> Image:
    """The shape coloured by its vertices' errors or, given landmarks, by theirs as dots on it."""
    assert part.distances is not None
    known = part.distances[np.isfinite(part.distances)]
    # Parts that a scan lacks must not flatten the scale.
    top = float(f"{min(np.quantile(known, 0.98), 8 * part.residual):.1e}") if len(known) else 0
    colors = _ramp(part.distances / (top or 1))
    if marks is None:
        picture = scene.draw(shape, model.triangles, colors)
    else:
        picture = scene.draw(shape, model.triangles, np.full((len(shape), 3), 170, np.uint8))
        picture = _dotted(picture, marks if projected else scene.project(marks), colors, 3)
    return _with_scale(picture, top)


def _with_scale(picture: Image, top: float) -> Image:
    scaled = Pillow.fromarray(_with_margin(picture))
    left, width = _SIDE // 4, _SIDE // 2
    scaled.paste(
        Pillow.fromarray(_ramp(np.linspace(0, 1, width))[None].repeat(12, axis=0)), (left, _SIDE + 6)
    )
    pen, font = ImageDraw.Draw(scaled), ImageFont.load_default(16)
    pen.text((left - 6, _SIDE + 12), "0", "black", font, anchor="rm")
    pen.text((left + width + 6, _SIDE + 12), f"{top:g} or more", "black", font, anchor="lm")
    return np.array(scaled)


def _with_margin(picture: Image) -> Image:
    return np.pad(picture, ((0, _SIDE + _MARGIN - len(picture)), (0, 0), (0, 0)), constant_values=_PAPER)


def _framing(vertices: Floats, yaw: float) -> _Scene:
    present = _solid(vertices[np.isfinite(vertices).all(axis=1)])
    return _Scene(frame(present, (_SIDE, _SIDE), yaw), np.full((_SIDE, _SIDE, 3), _PAPER, np.uint8))


def _cropped(image: Image, crop: Similarity, signed: bool) -> Image:
    longest = max(image.shape[:2])
    small = thumbnail(image / 2 + 0.5 if signed else image, max(min(round(longest * crop.scale), longest), 1))
    shrink = max(small.shape[:2]) / longest
    # Pillow measures from a pixel's corner.
    x, y, _ = (crop.inverse()([-0.5, -0.5, 0]) + 0.5) * shrink
    step = shrink / crop.scale
    affine = Pillow.Transform.AFFINE, (step, 0, x, 0, step, y), Pillow.Resampling.BICUBIC
    return np.array(Pillow.fromarray(small).transform((_SIDE, _SIDE), *affine, fillcolor="white"))


def _dotted(picture: Image, places: Floats, colors: Any, radius: int) -> Image:
    """A copy with a disc at each place (k, 2), later ones on top."""
    shown = ((places >= radius) & (places < _SIDE - 1 - radius)).all(axis=1)
    x, y = np.rint(places[shown]).astype(int).T
    steps = np.arange(-radius, radius + 1)
    down, across = np.array(np.nonzero(steps**2 + steps[:, None] ** 2 <= radius * (radius + 1))) - radius
    dotted = picture.copy()
    dotted[y[:, None] + down, x[:, None] + across] = np.broadcast_to(colors, (len(places), 3))[shown, None]
    return dotted


def _ramp(shares: Floats) -> Image:
    colors = np.column_stack(
        [np.interp(shares, np.linspace(0, 1, len(_RAMP)), channel) for channel in _RAMP.T]
    )
    return np.where(np.isnan(colors), _NO_DATA, colors).astype(np.uint8)


def _solid(points: Floats) -> Floats:
    return np.pad(points, ((0, 0), (0, 3 - points.shape[1])))
