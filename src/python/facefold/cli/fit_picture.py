"""The picture that ``facefold fit`` writes: target, fit and error map, side by side."""

from dataclasses import replace

import numpy as np

import facefold as ff
from facefold._core.checks import Floats, Image
from facefold.fitting.result import Part
from facefold.geometry.alignment import Similarity, fit_similarity
from facefold.io.sheets import contact_sheet, thumbnail
from facefold.rendering import frame
from facefold.rendering.error_scale import ErrorScale
from facefold.warping.regions import pixel_grid
from facefold.warping.sampling import remap

from .fit_inputs import Input
from .shape_views import Scene, dotted, in_3d

_SIDE, _BAR = 420, 10
_YAWS = (0, -60)
_PLAIN_SHAPE, _MARK = (170, 170, 170), (0, 190, 70)
# How much of a picture is shown: these many times the extent of its landmarks, or else of the fit.
_AROUND_LANDMARKS, _AROUND_FIT = 1.9, 1.1

_Rows = list[list[Image]]


def draw_fit(model: ff.ShapeModel, inputs: list[Input], result: ff.FitResult) -> Image:
    """A row for each picture that was fitted, and for each of two views of anything else."""
    rows, labels = [], []
    for given, part in zip(inputs, result.parts, strict=True):
        shape = model.decode(result.coefficients, part.expression)
        assert part.distances is not None
        scale = ErrorScale.suited_to(part.distances, part.residual)
        draw = _picture_rows if given.in_picture else _space_rows
        rows += (views := draw(model, given, part, shape, scale.colors(part.distances)))
        views[-1][-1][-_BAR:] = scale.bar(_SIDE)
        error = f"error from 0 to {scale.top:g} or more\ntypically {part.residual:.3g} {part.unit}"
        labels += [["", "", ""] for _ in views]
        labels[-1] = [f"{given.files[0].name} ({given.kind})", "fit", error]
    title = f"Distinctiveness {result.distinctiveness:.2f}"
    if not result.converged:
        title = f"Failed: {result.reason}"
    return contact_sheet(rows, labels, title, largest=_SIDE)


def _space_rows(model: ff.ShapeModel, given: Input, part: Part, shape: Floats, errors: Image) -> _Rows:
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
            triangles = given.mesh.triangles if given.kind == "scan" else model.triangles
            target = target_scene.draw(vertices, triangles)
        if marks is not None:
            target = dotted(target, target_scene.project(marks), _MARK, 3)
        dots = scene.project(marks) if marks is not None and given.kind == "landmarks" else None
        error_map = _error_map(scene, model, shape, errors, dots)
        rows.append([target, scene.draw(shape, model.triangles), error_map])
    return rows


def _picture_rows(model: ff.ShapeModel, given: Input, part: Part, shape: Floats, errors: Image) -> _Rows:
    """The part of the picture around the landmarks or the fit, or all of it if there is neither."""
    if given.landmarks is not None:
        around = given.landmarks
    elif part.failure and given.image is not None:
        around = np.array([(0, 0), given.image.shape[1::-1]], float)
    else:
        around = Scene.blank(part.pose, 1, given.camera).project(shape)
    low, high = np.nanmin(around, axis=0), np.nanmax(around, axis=0)
    extent = (high - low).max() * (_AROUND_FIT if given.landmarks is None else _AROUND_LANDMARKS)
    zoom = _SIDE / max(extent, 1e-9)
    crop = Similarity(zoom, np.eye(3), np.append(_SIDE / 2 - zoom * (low + high) / 2, 0))

    blank = Scene.blank(crop @ part.pose, _SIDE)
    if given.camera:
        x, y, _ = crop([*given.camera.principal_point, 0])
        blank = Scene.blank(part.pose, _SIDE, ff.Camera(zoom * given.camera.focal_length, (x, y)))
    scene = blank
    if given.image is not None:
        is_signed = given.kind == "normal-map" and given.image.dtype.kind == "f"
        scene = replace(blank, backdrop=_cropped(given.image / 2 + 0.5 if is_signed else given.image, crop))
    marks = None if given.landmarks is None else crop(in_3d(given.landmarks))[:, :2]
    target = scene.backdrop if marks is None else dotted(scene.backdrop, marks, _MARK, 2)
    error_map = _error_map(blank, model, shape, errors, marks if given.kind == "landmarks" else None)
    return [[target, scene.draw(shape, model.triangles), error_map]]


def _error_map(
    scene: Scene, model: ff.ShapeModel, shape: Floats, errors: Image, dots: Floats | None
) -> Image:
    """The shape in its vertices' error colours or, given landmarks' pixels, with theirs as dots on it."""
    if dots is None:
        return scene.draw(shape, model.triangles, errors)
    plain = scene.draw(shape, model.triangles, np.full((len(shape), 3), _PLAIN_SHAPE, np.uint8))
    return dotted(plain, dots, errors, 3)


def _framing(vertices: Floats, yaw: float) -> Scene:
    present = in_3d(vertices[np.isfinite(vertices).all(axis=1)])
    return Scene.blank(frame(present, (_SIDE, _SIDE), yaw), _SIDE)


def _cropped(image: Image, crop: Similarity) -> Image:
    longest = max(image.shape[:2])
    small = thumbnail(image, max(min(round(longest * crop.scale), longest), 1))
    shrink = max(small.shape[:2]) / longest
    places = (pixel_grid((_SIDE, _SIDE)) - crop.translation[:2]) / crop.scale
    # As a negative, so that what lies beyond the picture is white.
    return 255 - remap(255 - small, (places + 0.5) * shrink - 0.5, interpolation="bicubic")
