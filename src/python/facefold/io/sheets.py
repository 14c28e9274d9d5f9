"""Several pictures in one: contact sheets and animations."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import TypeVar
from unicodedata import combining, normalize

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from facefold._core.checks import Floats, Image, PathLike, as_image

from .atomic import replacing
from .pixels import as_picture, from_working, white_level

Item = TypeVar("Item")

_PAPER, _INK = (255, 255, 255), (30, 30, 30)
_SMALLEST_TEXT = 6
# The fonts with many alphabets that macOS, Windows and Linux usually have.
_WIDE_FONTS = "Arial Unicode.ttf", "msyh.ttc", "NotoSansCJK-Regular.ttc", "DejaVuSans.ttf"
_PALETTE_SAMPLE = (64, 64)


def contact_sheet(
    rows: Sequence[Sequence[Image]],
    labels: Sequence[Sequence[str]] | None = None,
    title: str | None = None,
    row_titles: Sequence[str] | None = None,
    *,
    largest: int = 384,
) -> Image:
    """Rows of pictures as one uint8 RGB image, with a label under each and a title over each row.

    Pictures are shrunk, all by one factor, until none is more than ``largest`` pixels a side.
    """
    sizes = np.array([np.shape(image)[1::-1] for row in rows for image in row])
    if not len(sizes):
        raise ValueError("a contact sheet needs at least one picture")
    shrink = min(1.0, largest / sizes.max())
    width, height = (int(side) for side in np.ceil(sizes.max(axis=0) * shrink))
    text = max(12, width // 15)
    gap, line = text // 2, round(text * 1.35)
    label_lines = max((label.count("\n") + 1 for row in labels or () for label in row), default=0)
    top = gap + (2 * line if title else 0)
    row_height = (line + gap if row_titles else 0) + height + label_lines * line + gap

    columns = max(map(len, rows))
    sheet = Pillow.new("RGB", (gap + columns * (width + gap), top + len(rows) * row_height), _PAPER)
    pen = ImageDraw.Draw(sheet)

    if title:
        _write(pen, title, gap, gap, 1.35 * text, sheet.width - 2 * gap)
    for r, row in enumerate(rows):
        y = top + r * row_height
        if row_titles:
            _write(pen, row_titles[r], gap, y + gap // 2, 1.1 * text, sheet.width - 2 * gap)
            y += line + gap
        for c, picture in enumerate(map(_as_picture, row)):
            x = gap + c * (width + gap)
            size = max(round(picture.width * shrink), 1), max(round(picture.height * shrink), 1)
            corner = x + (width - size[0]) // 2, y + (height - size[1]) // 2
            sheet.paste(picture.resize(size, Pillow.Resampling.LANCZOS), corner)
            if labels:
                _write(pen, labels[r][c], x + width / 2, y + height + gap // 3, text, width, centred=True)
    return np.array(sheet)


def in_rows(items: Sequence[Item], length: int) -> list[Sequence[Item]]:
    """The items in runs of this length. The last may be shorter."""
    return [items[first : first + length] for first in range(0, len(items), length)]


def thumbnail(image: Image, largest: int) -> Image:
    """A uint8 RGB copy of a picture, no more than ``largest`` pixels a side."""
    picture = _as_picture(image)
    picture.thumbnail((largest, largest), Pillow.Resampling.LANCZOS)
    return np.array(picture)


def overlay(image: Image, points: Floats, color: tuple[int, int, int], side: int) -> Image:
    """The square of a picture round some points (k, 2), ``side`` pixels wide, with a dot on each."""
    shown = points[np.isfinite(points).all(axis=1), :2] + 0.5
    if not len(shown):
        return thumbnail(image, side)
    # Points that are far outside the picture must not ask for a vast square.
    span = int(min(1.3 * np.ptp(shown, axis=0).max(), 2 * max(image.shape))) + 1
    left, top = np.rint((shown.min(axis=0) + shown.max(axis=0) - span) / 2).clip(-span, max(image.shape))
    picture = _as_picture(image).crop((left, top, left + span, top + span)).resize((side, side))
    pen = ImageDraw.Draw(picture)
    for x, y in ((shown - (left, top)) * side / span - 0.5).clip(-side, 2 * side):
        pen.circle((x, y), 0.7 if len(shown) > side else 1.5, color)
    return np.array(picture)


def write_animation(path: PathLike, images: Iterable[Image], fps: float = 12, largest: int = 640) -> None:
    """Write a looping GIF. Frames of unequal size are centred.

    Each frame is shrunk to at most ``largest`` pixels a side as it comes, and only that copy is held.
    """
    pictures = [Pillow.fromarray(thumbnail(image, largest)) for image in images]
    if not pictures:
        raise ValueError(f"{path}: an animation needs at least one frame")
    width, height = max(p.width for p in pictures), max(p.height for p in pictures)
    frames = []
    for picture in pictures:
        frame = Pillow.new("RGB", (width, height), picture.getpixel((0, 0)))
        frame.paste(picture, ((width - picture.width) // 2, (height - picture.height) // 2))
        # A palette from a sample of the pixels is thirty times as quick as Pillow's own.
        palette = frame.resize(_PALETTE_SAMPLE, Pillow.Resampling.NEAREST).quantize()
        frames.append(frame.quantize(palette=palette, dither=Pillow.Dither.NONE))
    first, *rest = frames
    # GIF counts in hundredths of a second, so it is each frame's end that is rounded.
    durations = np.diff(np.round(np.arange(len(frames) + 1) * 1000 / fps, -1)).tolist()
    with replacing(path) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)


def _write(
    pen: ImageDraw.ImageDraw, words: str, x: float, y: float, size: float, room: float, centred: bool = False
) -> None:
    """Write words at a size, or smaller if they need more width than there is room for."""
    # Pillow's own font has no accented letters, and no other alphabets.
    plain = "".join(letter for letter in normalize("NFKD", words) if not combining(letter))
    wide = None if plain.isascii() else _wide_font()
    words = normalize("NFC", words) if wide else plain
    for pixels in range(round(size), _SMALLEST_TEXT - 1, -1):
        font = wide.font_variant(size=pixels) if wide else ImageFont.load_default(pixels)
        if pen.multiline_textbbox((0, 0), words, font)[2] <= room:
            break
    pen.multiline_text((x, y), words, _INK, font, anchor="ma" if centred else "la", align="center")


@cache
def _wide_font() -> ImageFont.FreeTypeFont | None:
    for name in _WIDE_FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name)
    return None


def _as_picture(image: Image) -> Pillow.Image:
    """Any of our images as 8-bit RGB, with what is transparent shown as paper."""
    pixels = as_image("image", image)
    if pixels.dtype != np.uint8:
        pixels = from_working(np.nan_to_num(pixels / white_level(pixels.dtype)).clip(0, 1), np.uint8)
    picture = Pillow.fromarray(as_picture(np.atleast_3d(pixels)))
    if picture.has_transparency_data:
        picture = Pillow.alpha_composite(Pillow.new("RGBA", picture.size, _PAPER), picture.convert("RGBA"))
    return picture.convert("RGB")
