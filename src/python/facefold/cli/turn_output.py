"""The files of ``facefold turn``: views, masks, contact sheets, animations, and the record of them."""

import json
import math
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import chain, count
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

import facefold as ff
from facefold._core.checks import Image
from facefold.io.atomic import write_json
from facefold.io.progress import report
from facefold.io.reading import folded
from facefold.io.sheets import contact_sheet, thumbnail, write_animation
from facefold.io.tables import write_table
from facefold.warping.filters import close_ups
from facefold.warping.regions import has_alpha

from .options import distinct_names

KINDS = ("views", "masks", "sheet", "animation")
RECORD = "turned.json"
# Entries go here a line at a time, and to the record at the end, so a run that is killed loses none.
_JOURNAL = "turned.journal"

_ENDS = {"views": (".png", ".pts"), "masks": ("_mask.png",)}
_FRAME_DEGREES = 5
_ROWS_A_SHEET = 12
# The least and the most pixels across a picture in a sheet, and in an animation.
_TILE_SIDES = (280, 280)
_FRAME_SIDES = (128, 640)


class Row(NamedTuple):
    """One person on a sheet."""

    tiles: list[Image]
    labels: list[str]
    source: str


class Output(AbstractContextManager["Output"]):
    """Writes each person's files into a folder, and at the end of a ``with`` block, the record of them.

    The record gives each file's photographs and ``origin``. A file is replaced only by one from the same
    photographs; for any other, the name gets a number. ``yaws`` are the views that are needed of each person:
    those asked for, and then the frames of the animation. ``tilt`` names any pitch and roll that were set.
    Several threads may call `add`.
    """

    def __init__(
        self,
        folder: Path,
        kinds: Collection[str],
        asked: Sequence[float],
        tilt: str,
        origin: dict[str, str],
        photographs: list[Path],
    ) -> None:
        self._folder, self._kinds, self._origin = folder, kinds, origin
        self._stills = {f"_yaw{yaw:+zg}{tilt}": yaw for yaw in asked if set(kinds) - {"animation"}}
        frames = math.ceil((max(asked) - min(asked)) / _FRAME_DEGREES) + 1 if "animation" in kinds else 0
        self.yaws = [*self._stills.values(), *np.linspace(min(asked), max(asked), frames)]
        self.endings = [
            still + end for still in self._stills for kind in kinds for end in _ENDS.get(kind, ())
        ]
        self._animation, self._sweep = f"{tilt}_turning.gif", f"{min(asked):g} to {max(asked):g}"
        self.endings += [self._animation] * bool(frames)
        self._earlier, self._written = self._read_record(), dict[str, dict[str, Any]]()
        self._rows: list[Row] = []
        self.sheets: list[str] = []
        self._claimed, self._lock = set[str](), Lock()
        # Names are allotted now, so that they do not go to whichever thread is first.
        self._owners = dict(zip(map(folded, distinct_names(photographs)), photographs, strict=True))

    def __exit__(self, *_: object) -> None:
        try:
            self._finish_sheet()
            if "views" in self._kinds and self._written:
                self._write_table()
        finally:
            if self._written:
                write_json(self._folder / RECORD, self._read_record() | self._written)
                (self._folder / _JOURNAL).unlink(missing_ok=True)

    def add(
        self,
        paths: Sequence[Path],
        images: Sequence[Image],
        face: int | str | None,
        suffix: str,
        inputs: str,
        turn: Callable[[], Sequence[ff.View]],
    ) -> list[Row]:
        """Write one person's views, which ``turn`` makes at ``yaws``, and return their row of any sheet.

        A file is kept if an earlier run wrote it from the same photographs, origin and other ``inputs``.
        """
        chosen = f" face {face}" if isinstance(face, int) else ""
        sources = [
            f"{path.name} {zlib.crc32(image.tobytes()):08x}{chosen}"
            for path, image in zip(paths, images, strict=True)
        ]
        entry = {"photographs": sources, **self._origin, "inputs": inputs}
        name = self._claim(paths[0].stem, [suffix + end for end in self.endings], sources, paths[0]) + suffix
        if name != paths[0].stem + suffix:
            report(f"{paths[0]} is written as {name}, since other files have its name")
        entries: dict[str, dict[str, Any]] = {name + ending: entry for ending in self.endings}
        if (animation := name + self._animation) in entries:
            entries[animation] = entry | {"sweep": self._sweep}
        kept = {file: self._earlier[file] for file, each in entries.items() if self._is_current(file, each)}
        self._note(kept)
        if "sheet" not in self._kinds and len(kept) == len(entries):
            return []

        views, entries = turn(), {file: each for file, each in entries.items() if file not in kept}
        self._note({file: {"photographs": sources} for file in entries})
        stills, frames = views[: len(self._stills)], views[len(self._stills) :]
        for still, view in zip(self._stills, stills, strict=True):
            picture, points, mask = (name + still + end for end in chain(*_ENDS.values()))
            if picture in entries:
                is_ours = self._earlier.get(mask, {}).get("photographs") == sources
                if is_ours and not self._is_current(mask, entry):
                    (self._folder / mask).unlink(missing_ok=True)
                ff.write_image(self._folder / picture, view.image)
            if points in entries:
                ff.write_landmarks(self._folder / points, view.landmarks)
                angles = {angle: getattr(view, angle) for angle in ("yaw", "pitch", "roll")}
                entries[points] = entry | {"view": {"subject": name, **angles, "photograph": str(paths[0])}}
            if mask in entries:
                ff.write_image(self._folder / mask, view.mask)
        if animation in entries:
            pictures = _close_ups([view.image for view in frames], frames, _FRAME_SIDES)
            write_animation(self._folder / animation, pictures + pictures[-2:0:-1])
        self._note(entries)
        if "sheet" not in self._kinds:
            return []
        labels = [name, *(f"yaw {yaw:g}" for yaw in self._stills.values())]
        return [Row(_tiles(images[0], stills), labels, sources[0])]

    def add_to_sheet(self, rows: Sequence[Row]) -> None:
        self._rows += rows
        if len(self._rows) >= _ROWS_A_SHEET:
            self._finish_sheet()

    def _is_current(self, file: str, entry: dict[str, Any]) -> bool:
        return entry.items() <= self._earlier.get(file, {}).items() and (self._folder / file).exists()

    def _write_table(self) -> None:
        """A row for every view in the folder, whichever run made it."""
        rows = []
        for file, entry in sorted((self._earlier | self._written).items()):
            if "view" in entry and (self._folder / file).exists():
                points = ff.read_landmarks(self._folder / file).round(2)
                files = {"image": Path(file).with_suffix(".png"), "landmarks": Path(file)}
                places = {f"{'xy'[axis]}{row}": value for (row, axis), value in np.ndenumerate(points)}
                rows.append(entry["view"] | files | places)
        write_table(self._folder / self._shared_file("views", ".csv", []), rows)

    def _finish_sheet(self) -> None:
        if self._rows:
            tiles, labels, sources = zip(*self._rows, strict=True)
            file, self._rows = self._shared_file("sheet", ".png", list(sources)), []
            ff.write_image(self._folder / file, contact_sheet(tiles, labels))
            self.sheets.append(file)

    def _shared_file(self, stem: str, ending: str, sources: list[str]) -> str:
        file = self._claim(stem, [ending], sources) + ending
        self._note({file: {"photographs": sources, **self._origin}})
        return file

    def _note(self, entries: Mapping[str, Mapping[str, Any]]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._lock, (self._folder / _JOURNAL).open("a") as journal:
            self._written |= {file: {**entry} for file, entry in entries.items()}
            journal.write(json.dumps(entries) + "\n")

    def _claim(self, stem: str, endings: Sequence[str], sources: list[str], owner: Path | None = None) -> str:
        """The stem, with a number if need be, that begins no other photograph's files."""

        def is_free(name: str, ending: str) -> bool:
            file, is_allotted = name + ending, owner and self._owners.get(folded(name), owner) != owner
            is_ours = self._earlier.get(file, {}).get("photographs") == sources
            is_taken = is_allotted or (self._folder / file).exists()
            return file.casefold() not in self._claimed and (is_ours or not is_taken)

        names = chain([stem], (f"{stem}_{number}" for number in count(2)))
        with self._lock:
            name = next(name for name in names if all(is_free(name, ending) for ending in endings))
            self._claimed.update((name + ending).casefold() for ending in endings)
        return name

    def _read_record(self) -> dict[str, dict[str, Any]]:
        path, journal = self._folder / RECORD, self._folder / _JOURNAL
        parts = [path.read_bytes()] if path.exists() else []
        parts += journal.read_bytes().split(b"\n")[:-1] if journal.exists() else []
        try:
            return {file: {**entry} for part in parts for file, entry in json.loads(part).items()}
        except (ValueError, TypeError, AttributeError):
            raise ValueError(
                f"{path} is not a record of facefold turn; move it, or choose another --out"
            ) from None


def _close_ups(images: Sequence[Image], views: Sequence[ff.View], sides: tuple[int, int]) -> list[Image]:
    """The same square of each image, which holds the face in every view. What is transparent is white."""
    opaque = [thumbnail(image, max(image.shape)) if has_alpha(image) else image for image in images]
    return close_ups(opaque, np.asarray(np.any([view.mask for view in views], axis=0)), *sides)


def _tiles(photograph: Image, views: Sequence[ff.View]) -> list[Image]:
    images = [photograph, *(view.image for view in views)]
    if photograph.shape[:2] == views[0].mask.shape:
        return _close_ups(images, views, _TILE_SIDES)
    # An aligned crop is no part of its photograph's frame, so both are shown whole.
    return [thumbnail(image, _TILE_SIDES[1]) for image in images]
