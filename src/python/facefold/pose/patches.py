"""Overlapping square patches of a frame."""

import numpy as np

from .._checks import Floats, Mask
from ..warping import remap

# Patches along the frame's longer side. Each overlaps its neighbours by half.
_ACROSS = 20
# Details, in cycles across a patch.
_BAND = (1.1, 4.5)


class Patches:
    """The patches that touch a face, each with a window. `join` undoes `split` inside the face."""

    def __init__(self, is_face: Mask) -> None:
        self._shape = height, width = is_face.shape
        self._step = step = max(round(max(height, width) / _ACROSS), 1)
        rows, columns = (np.arange(-step, side, step)[:, None] + np.arange(2 * step) for side in self._shape)
        y, x = np.broadcast_arrays(rows[:, None, :, None], columns[None, :, None, :])
        pixels = y.clip(0, height - 1) * width + x.clip(0, width - 1)
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width) & is_face.take(pixels)
        self._is_kept = inside.any(axis=(2, 3))
        self._pixels = pixels[self._is_kept].reshape(-1, 4 * step**2)
        self.band_pass = _band_pass(2 * step)
        sine = np.sin(np.pi * (np.arange(2 * step) + 0.5) / (2 * step))
        self.windows = (inside * np.outer(sine, sine))[self._is_kept].reshape(self._pixels.shape).astype("f")

    def split(self, picture: Floats) -> Floats:
        """A picture (height, width, ...) as patches (patches, pixels, ...), not yet windowed."""
        return np.asarray(picture.reshape(-1, *picture.shape[2:]).take(self._pixels, axis=0))

    def join(self, patches: Floats) -> Floats:
        """The sum (height, width) of patches (patches, pixels), each in its place."""
        height, width = self._shape
        sums = np.bincount(self._pixels.ravel(), patches.ravel(), height * width)
        return sums.astype(np.float32).reshape(height, width)

    def varying(self, patches: Floats) -> Floats:
        """Patches (patches, pixels, m) windowed, and with their weighted means taken out."""
        return self._without_mean(patches * self.windows[..., None])

    def on_raw(self, filters: Floats) -> Floats:
        """Filters (patches, r, pixels) for the result of `varying`, as filters for that of `split`."""
        return np.ascontiguousarray(
            self._without_mean(filters.swapaxes(1, 2)).swapaxes(1, 2) * self.windows[:, None]
        )

    def at(self, values: Floats, points: Floats, smoothing: float) -> Floats:
        """Values (patches,) blurred over ``smoothing`` patches and read at points (n, 2) of the frame."""
        from scipy.ndimage import gaussian_filter

        grid = np.zeros(self._is_kept.shape)
        grid[self._is_kept] = values
        return remap(gaussian_filter(grid, smoothing), (points + 0.5) / self._step, border="edge")

    def _without_mean(self, windowed: Floats) -> Floats:
        unit = (self.windows / np.linalg.norm(self.windows, axis=1, keepdims=True))[..., None]
        return np.asarray(windowed - unit * (unit.swapaxes(1, 2) @ windowed))


def _band_pass(side: int) -> Floats:
    """The symmetric matrix that keeps a flattened square patch's details, and not its shading or noise."""
    from scipy.fft import dct

    cosines = dct(np.eye(side), axis=0, norm="ortho")
    basis, cycles = np.kron(cosines, cosines), np.hypot(*np.indices((side, side))).ravel() / 2
    low, high = _BAND
    gains = (1 - np.exp(-((cycles / low) ** 2))) * np.exp(-((cycles / high) ** 2))
    return np.asarray((basis.T * gains) @ basis, np.float32)
