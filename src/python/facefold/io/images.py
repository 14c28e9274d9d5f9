"""Images in and out: the picture that a viewer shows, at its full depth."""

import io
import os
import struct
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from facefold._core.checks import Image, PathLike, as_image, import_extra, require_finite
from facefold.geometry.camera import Camera, centred_camera

from .atomic import replacing
from .pixels import from_working
from .reading import known_suffix, naming

# Only these are opened: Pillow would hand some others, such as EPS, to an interpreter.
FORMATS = {
    ".png": "PNG",
    **dict.fromkeys([".jpg", ".jpeg", ".jfif", ".jpe"], "JPEG"),
    **dict.fromkeys([".tif", ".tiff"], "TIFF"),
    **dict.fromkeys([".ppm", ".pgm"], "PPM"),
    ".bmp": "BMP",
    ".gif": "GIF",
    ".webp": "WEBP",
    ".tga": "TGA",
    ".avif": "AVIF",
    **dict.fromkeys([".heic", ".heif"], "HEIF"),
}
SUFFIXES = tuple(FORMATS)
_PNG_COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by the number of channels
_PNG_SUBTRACT_ROW_ABOVE = 2

_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95, "subsampling": 0},
    **{format: {"quality": 95} for format in ("AVIF", "HEIF")},
    "WEBP": {"lossless": True, "exact": True},
}


def read_image(path: PathLike) -> Image:
    """Read an image as a viewer shows it.

    It is turned as its EXIF tag says, and palette, CMYK and other colour spaces become sRGB.

    Parameters
    ----------
    path : str or Path
        A PNG, JPEG, TIFF, BMP, GIF, WebP, AVIF, PPM or TGA file, or with the ``heic`` extra, HEIC.

    Returns
    -------
    (height, width) or (height, width, channels) array
        Grey, grey and alpha, RGB or RGBA; uint8, or uint16 or float32 if the file is that deep.
    """
    from .image_decoding import decode

    return decode(path)


def read_image_shape(path: PathLike) -> tuple[int, int]:
    """The height and width that `read_image` would give, without decoding the pixels."""
    from .image_decoding import upright_shape

    return upright_shape(path)


def read_camera(path: PathLike) -> Camera | None:
    """The camera that took a photograph, from its EXIF focal length, for the picture that `read_image` gives.

    It is None without such a tag, or if the tags show that the picture was cropped. Resizing does no harm.
    """
    from .image_decoding import focal_length

    length = focal_length(path)
    return centred_camera(length, read_image_shape(path)) if length else None


def load_image(name: str, source: ArrayLike | PathLike) -> Image:
    """An image from an array or a file."""
    if isinstance(source, str | os.PathLike):
        return as_image(str(source), read_image(source))
    return as_image(name, source)


def write_image(path: PathLike, image: ArrayLike) -> None:
    """Write an image, atomically, in the format that the suffix names.

    Parameters
    ----------
    path : str or Path
        PNG keeps 16 bits and alpha. For JPEG, alpha is laid over white.
    image : (height, width) or (height, width, 1 to 4) array
        uint8, uint16, bool, or floats from 0 to 1, which are stored in 8 bits.
    """
    with naming(path) as target:
        format = FORMATS[known_suffix(target, SUFFIXES, "an image")]
        data = encode_png(image) if format == "PNG" else _encode(image, format)
    with replacing(target) as file:
        file.write(data)


def encode_png(image: ArrayLike) -> bytes:
    """A PNG file's bytes. Pillow takes several times as long, and cannot write 16-bit colour."""
    from isal import isal_zlib

    pixels = np.atleast_3d(_as_levels(image))
    height, width, channels = pixels.shape
    rows = pixels.astype(pixels.dtype.newbyteorder(">"), copy=False).reshape(height, -1).view(np.uint8)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = _PNG_SUBTRACT_ROW_ABOVE, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    header = struct.pack(">IIBBxxx", width, height, 8 * pixels.itemsize, _PNG_COLOR_TYPES[channels])
    parts = [b"\x89PNG\r\n\x1a\n"]
    for chunk in b"IHDR" + header, b"IDAT" + isal_zlib.compress(filtered.data), b"IEND":
        parts += [struct.pack(">I", len(chunk) - 4), chunk, struct.pack(">I", isal_zlib.crc32(chunk))]
    return b"".join(parts)


def register_heif() -> str:
    """Load Pillow's plugin for HEIC, and give the format's name."""
    import_extra("pillow_heif", "heic", "A HEIC image").register_heif_opener()
    return "HEIF"


def _encode(image: ArrayLike, format: str) -> bytes:
    from PIL import Image as Pillow

    pixels = _as_levels(image)
    if pixels.dtype == np.uint16:
        if format not in ("TIFF", "PPM"):
            pixels = np.rint(pixels / 257).astype(np.uint8)
        elif pixels.ndim == 3:
            raise ValueError("16-bit colour can be written only as .png")
    picture = Pillow.fromarray(pixels)
    if picture.has_transparency_data and format in ("JPEG", "PPM", "BMP"):
        white = Pillow.new("RGBA", picture.size, "white")
        picture = Pillow.alpha_composite(white, picture.convert("RGBA")).convert(picture.mode[:-1])
    data = io.BytesIO()
    picture.save(data, register_heif() if format == "HEIF" else format, **_SAVE_OPTIONS.get(format, {}))
    return data.getvalue()


def _as_levels(image: ArrayLike) -> Image:
    """The image as uint8 or uint16, with no axis for a single channel."""
    is_mask = isinstance(image, np.ndarray) and image.dtype == bool
    pixels = as_image("image", np.asarray(image, np.float32) if is_mask else image)
    if pixels.dtype.kind == "f":
        require_finite("image", pixels)
        if pixels.max() > 2:
            raise ValueError(f"a float image runs from 0 to 1, but this reaches {pixels.max():g}")
        pixels = from_working(pixels, np.uint8)
    return pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
