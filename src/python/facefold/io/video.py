"""A clip's frames, one at a time, from a video file or a folder of pictures."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from facefold._core.checks import Image, PathLike, import_extra
from facefold.batch import one_ahead

from .folders import require_photographs
from .images import read_image
from .reading import as_path, decoding, naming, natural_key, sparing, warn

Frame = tuple[float, Image | None]

# Playlists are left out: they would have FFmpeg open other files and addresses.
_CONTAINERS = "mov,matroska,avi,gif,mpeg,mpegts,asf,flv,ogg,mxf,yuv4mpegpipe"
_USUAL_RATE = 25
# Stamps may repeat, or go back by this many frames, without having started again.
_UNEVEN = 3
_FRACTION = re.compile(r"(?<=\d\.)\d+$")


def read_frames(path: PathLike) -> Iterator[Frame]:
    """Each frame's seconds since the first, which is NaN in a folder, and its picture as a player shows it.

    A damaged frame's picture is None.
    """
    return one_ahead(_in_folder(path) if as_path(path).is_dir() else _in_video(path))


def frame_files(folder: PathLike) -> list[Path]:
    """A folder's pictures, in the order of their frames."""
    files = [file for file, _ in require_photographs(folder)]
    # Names may be times, in which 0.25 comes before 0.5. Those have leading zeros, or whole seconds with no
    # fraction, and only counts have trailing zeros.
    parts = [part for file in files for part in _FRACTION.findall(file.stem)]
    wholes = {file.stem.rpartition(".")[0] for file in files if _FRACTION.search(file.stem)}
    are_times = any(file.stem in wholes for file in files) or any(part[0] == "0" for part in parts)
    if are_times and not any(part[1:].endswith("0") for part in parts):
        width = max(map(len, parts))
        files.sort(key=lambda file: natural_key(_FRACTION.sub(lambda m: m[0].ljust(width, "0"), file.stem)))
    return files


def _in_folder(path: PathLike) -> Iterator[Frame]:
    for file in frame_files(path):
        picture = None
        with sparing(as_path(path), "a frame"):
            picture = read_image(file)
        yield np.nan, picture


def _in_video(path: PathLike) -> Iterator[Frame]:
    av = import_extra("av", "video", "reading a video")
    with (
        naming(path) as place,
        place.open("rb") as file,
        decoding("a video"),
        av.open(file, container_options={"format_whitelist": _CONTAINERS}) as container,
    ):
        if (stream := container.streams.best("video")) is None:
            raise ValueError("it has no pictures")
        # AVI stores no times for showing, and those that FFmpeg makes up ignore H.264's reordering.
        stamp = "dts" if container.format.name == "avi" else "pts"
        stamped = _decoded(container.demux(stream), stamp, av.InvalidDataError)
        frames = _on_one_clock(stamped, 1 / float(stream.guessed_rate or _USUAL_RATE))
        aspect, matrix = stream.sample_aspect_ratio or 1, None
        for is_lost, run in groupby(frames, lambda each: each[1] is None):
            if is_lost:
                gap = list(run)
                warn(path, f"its frames from {gap[0][0]:.2f} to {gap[-1][0]:.2f} s are damaged")
                yield from gap
                continue
            for time, frame in run:
                matrix = matrix or _display_matrix(frame)
                pixels = frame.to_ndarray(
                    width=round(frame.width * aspect), height=frame.height, format="rgb24"
                )
                yield time, _displayed(pixels, *matrix)


def _decoded(packets: Iterable[Any], stamp: str, damage: type[Exception]) -> Iterator[tuple[float, Any]]:
    """Each frame's time stamp, and the frame unless it is damaged."""

    def time_of(stamped: Any) -> float:
        return math.nan if (ticks := getattr(stamped, stamp)) is None else float(ticks * stamped.time_base)

    lost: set[float] = set()  # Frames are predicted from others, so damage lasts until a key frame.
    damaged = -math.inf  # A key frame from before this time may still come out, and mends nothing.
    for packet in packets:
        if lost and packet.size:
            lost.add(time_of(packet))
        try:
            frames = packet.decode()
        except damage:
            lost.add(time_of(packet))
            damaged = max(damaged, time_of(packet))
            continue
        for frame in frames:
            time = time_of(frame)
            if frame.is_corrupt or (lost and (not frame.key_frame or time <= damaged)):
                lost.add(time)
                continue
            yield from ((each, None) for each in sorted(lost) if not each >= time)
            lost.clear()
            yield time, frame
    yield from ((each, None) for each in sorted(lost))


def _on_one_clock(frames: Iterable[tuple[float, Any]], period: float) -> Iterator[tuple[float, Any]]:
    """Times that rise from 0. Stamps start anywhere, go missing, and start again where files were joined."""
    offset, last = math.nan, -period
    for stamp, frame in frames:
        if not stamp + offset > last - _UNEVEN * period:
            offset = last + period - stamp
        last = last + period if math.isnan(offset) else max(stamp + offset, last)
        yield last, frame


def _display_matrix(frame: Any) -> list[int]:
    """a, b, c and d, where the stored pixel (x, y) is shown at (a x + c y, b x + d y)."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    return [1, 0, 0, 1] if stored is None else np.frombuffer(stored, np.int32)[[0, 1, 3, 4]].tolist()


def _displayed(pixels: Image, a: int, b: int, c: int, d: int) -> Image:
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
