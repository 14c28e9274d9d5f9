"""A clip's frames, one at a time, from a video file or a folder of pictures."""

from collections.abc import Iterator

import numpy as np

from facefold._core.checks import Image, PathLike, import_extra
from facefold.batch import one_ahead

from .folders import require_photographs
from .images import read_image
from .reading import as_path, decoding, naming

# Playlists are left out: they would have FFmpeg open other files and addresses.
_CONTAINERS = "mov,matroska,avi,gif,mpeg,mpegts,asf,flv,ogg,mxf,yuv4mpegpipe"


def read_frames(path: PathLike) -> Iterator[tuple[float, Image]]:
    """Each frame's time in seconds, which is NaN in a folder, and its picture as a player shows it."""
    return one_ahead(_decoded(path))


def _decoded(path: PathLike) -> Iterator[tuple[float, Image]]:
    if as_path(path).is_dir():
        yield from ((np.nan, read_image(file)) for file, _ in require_photographs(path))
        return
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
        for frame in container.decode(video=0):
            pixels = frame.to_ndarray(width=round(frame.width * aspect), height=frame.height, format="rgb24")
            yield np.nan if frame.time is None else frame.time, np.rot90(pixels, round(frame.rotation / 90))
