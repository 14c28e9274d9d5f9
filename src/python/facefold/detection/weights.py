"""Where the detector's weights come from: MediaPipe's wheel, the user's file, or one download."""

import hashlib
import os
from importlib.util import find_spec
from pathlib import Path

from facefold._core.checks import import_extra
from facefold.io.downloads import cache_folder, download

CHOICE = "FACEFOLD_DETECTOR"
SITE = "https://storage.googleapis.com/mediapipe-models/face_landmarker/face_landmarker/float16/1/"
NAME = "face_landmarker.task"
SHA256 = "64184e229b263107bc2b804c6625db1341ff2bb731874b0bcc2fe6544e0bc9ff"


def in_wheel() -> Path | None:
    """MediaPipe's folder of networks, if it is to be used.

    Its later releases, which lack them, report their use to Google.
    """
    wheel = None if os.environ.get(CHOICE) else find_spec("mediapipe")
    modules = Path(wheel.origin).with_name("modules") if wheel and wheel.origin else None
    return modules if modules and any(modules.glob("*/*_with_attention.tflite")) else None


def find_weights() -> Path:
    """MediaPipe's folder of networks, or else Google's ``face_landmarker.task``, checked."""
    if chosen := os.environ.get(CHOICE):
        path = Path(chosen).expanduser().resolve()
        if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != SHA256:
            raise OSError(f"{CHOICE} names {path}, which is not a copy of {SITE}{NAME}")
        return path
    if modules := in_wheel():
        return modules
    import_extra("ai_edge_litert", "detect", "finding landmarks")
    remedy = f"save {SITE}{NAME} and set {CHOICE} to its path"
    try:
        download(SITE, {NAME: SHA256}, cache_folder(), remedy)
    except ValueError:  # which would be taken for the photograph's fault
        raise OSError(f"the {NAME} that was downloaded has the wrong checksum; {remedy}") from None
    return cache_folder() / NAME
