"""Follow a head through a video or a folder of frames. It writes:

  track.csv      a row a frame: angles, position, confidence and blendshapes
  track.json     the clip, options, model and version that made them
  neutral.obj    the person's identity
  preview.gif    the clip beside the tracked head

A frame in which the face was lost has found = 0, and empty cells.
"""

import argparse
import math
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

import facefold as ff
from facefold._core.checks import Image
from facefold.datasets.eye_parts import opaque_triangles
from facefold.geometry.camera import centred_camera
from facefold.io import progress
from facefold.io.atomic import write_json
from facefold.io.reading import FileWarning
from facefold.io.sheets import thumbnail, write_animation
from facefold.io.tables import write_table
from facefold.io.video import frame_files, read_frames

from . import options

_FILES = "track.csv", "track.json", "neutral.obj", "preview.gif"
# A long clip's preview skips frames, so that it can be held in memory.
_PREVIEW_FRAMES, _PREVIEW_SIDE, _PREVIEW_FPS = 150, 320, 25
# Browsers slow down a GIF of more frames a second.
_FASTEST_GIF = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: facefold track talk.mp4 --model ict"
    add = parser.add_argument
    add("clip", type=Path, help="a video, or a folder of frames")
    options.add_model(parser)
    options.add_out(parser, "track")
    add("--face", type=int, help="which of several faces, from 0 at the left")
    add("--focal-length", type=float, help="in pixels; positions are then in the model's units")
    add("--no-smooth", dest="smooth", action="store_false", help="leave each frame's pose as it was fitted")
    add("--no-preview", dest="preview", action="store_false", help="write no preview")


def run(arguments: argparse.Namespace) -> None:
    table, record, mesh, preview = (arguments.out / name for name in _FILES)
    options.protect_inputs([table, record, mesh, preview], [arguments.clip, arguments.model])
    options.protect_others([table, record, mesh, preview], options.read_record(record, "software"))
    if arguments.out.exists() and arguments.out.samefile(arguments.clip):
        raise ValueError(f"{arguments.out} holds the frames; choose another --out")
    model, camera = options.open_model(arguments.model, ff.ShapeModel), None
    if arguments.focal_length is not None:
        for image in islice((each for _, each in read_frames(arguments.clip) if each is not None), 1):
            camera = centred_camera(arguments.focal_length, image.shape)
    arguments.out.mkdir(parents=True, exist_ok=True)
    settings = {"camera": camera, "face": arguments.face, "smooth": arguments.smooth}
    files = frame_files(arguments.clip) if arguments.clip.is_dir() else []
    clip = ff.track(model, arguments.clip, progress=True, **settings)

    names = "yaw", "pitch", "roll", "x", "y", "z" if camera else "scale"
    columns = {"frame": np.arange(len(clip.found)), "time": clip.times, "found": clip.found.astype(int)}
    columns["confidence"] = clip.confidence
    columns |= dict(zip(names, [*clip.angles.T, *clip.positions.T], strict=True)) | clip.blendshapes
    # A model in micrometres has a tiny scale.
    rounded = (each.round(10 if name == "scale" else 4) for name, each in columns.items())
    cells = [np.where(np.isnan(each), np.array(None), each).tolist() for each in rounded]
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]
    for row, file in zip(rows, files, strict=False):
        row["file"] = file.name
    asked = {name: getattr(arguments, name) for name in ("face", "focal_length", "smooth")}
    write_json(record, {"clip": arguments.clip.name, **asked, **options.origin(arguments.model, model)})
    write_table(table, rows)
    ff.write_mesh(mesh, model.decode(clip.coefficients), model.triangles)
    preview.unlink(missing_ok=True)  # It may be of an earlier clip.
    if arguments.preview and model.triangles is not None:
        seconds = np.nan_to_num(np.ptp(clip.times)) / max(len(clip.times) - 1, 1) or 1 / _PREVIEW_FPS
        step = math.ceil(max(len(clip.found) / _PREVIEW_FRAMES, 1 / (seconds * _FASTEST_GIF)))
        pictures = _pictures(clip, arguments.clip, step)
        with warnings.catch_warnings(action="ignore", category=FileWarning):  # given on the first reading
            write_animation(preview, pictures, max(1 / float(seconds * step), 2), 2 * _PREVIEW_SIDE)
    print(f"Found the face in {clip.found.sum()} of {len(clip.found)} frames, and wrote {arguments.out}")
    options.say_if_synthetic(arguments.model)


def _pictures(clip: "ff.Clip", path: Path, step: int) -> Iterator[Image]:
    """Each frame beside a copy with the head drawn over it, or a dark copy. A damaged frame is black."""
    triangles = opaque_triangles(clip.model)
    frames = islice(enumerate(read_frames(path)), 0, None, step)
    for number, (_, image) in progress.track(frames, "Preview", True, len(clip.found[::step])):
        if image is None:
            yield np.zeros((1, 1, 3), np.uint8)
            continue
        small = thumbnail(image, _PREVIEW_SIDE)
        drawn = small // 4
        if clip.found[number]:
            vertices, zoom = clip.vertices(number), len(small) / len(image)
            if clip.camera:
                nearness = clip.camera.focal_length / clip.positions[number, 2]
                vertices = np.column_stack([clip.camera.project(vertices), nearness * vertices[:, 2]])
            pose = ff.Similarity(zoom, np.eye(3), np.array([1, 1, 0]) * (zoom - 1) / 2)
            drawn = ff.render(vertices, triangles, small.shape[:2], pose=pose, background=small).image
        yield np.hstack([small, drawn])
