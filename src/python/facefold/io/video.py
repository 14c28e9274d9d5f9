"""A clip's frames, one at a time, from a video file or a folder of pictures."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from facefold._core.checks import Image, PathLike, import_extra
from facefold.batch import one_ahead

from .folders import require_photographs
from .images import read_image
from .reading import as_path, decoding, naming, sparing, warn

Frame = tuple[float, Image | None]

# Playlists are left out: they would have FFmpeg open other files and addresses.
_CONTAINERS = "mov,matroska,avi,gif,mpeg,mpegts,asf,flv,ogg,mxf,yuv4mpegpipe"


def read_frames(path: PathLike) -> Iterator[Frame]:
    """Each frame's time in seconds, which is NaN in a folder, and its picture as a player shows it.

    A damaged frame's picture is None.
    """
    return one_ahead(_in_folder(path) if as_path(path).is_dir() else _in_video(path))


def _in_folder(path: PathLike) -> Iterator[Frame]:
    for file, _ in require_photographs(path):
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
        if not container.streams.video:
            raise ValueError("it has no pictures")
        aspect = container.streams.video[0].sample_aspect_ratio or 1
        lost: set[float] = set()  # Frames are predicted from others, so damage lasts until a key frame.
        damaged = -np.inf  # A key frame from before this time may still come out, and mends nothing.
        for packet in container.demux(video=0):
            if lost and packet.size:
                lost.add(_time_of(packet))
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                lost.add(_time_of(packet))
                damaged = max(damaged, _time_of(packet))
                continue
            for frame in frames:
                time, width = _time_of(frame), round(frame.width * aspect)
                if frame.is_corrupt or (lost and (not frame.key_frame or time <= damaged)):
                    lost.add(time)
                    continue
                yield from _gap(path, sorted(each for each in lost if not each >= time))
                lost.clear()
                pixels = frame.to_ndarray(width=width, height=frame.height, format="rgb24")
                yield time, np.rot90(pixels, round(frame.rotation / 90))
        yield from _gap(path, sorted(lost))


def _gap(path: PathLike, times: list[float]) -> list[Frame]:
    if times:
        warn(path, f"its frames from {times[0]:.2f} to {times[-1]:.2f} s are damaged")
    return [(time, None) for time in times]


def _time_of(stamped: Any) -> float:
    return np.nan if stamped.pts is None else float(stamped.pts * stamped.time_base)
