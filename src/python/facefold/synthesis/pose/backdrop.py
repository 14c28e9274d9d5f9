"""Telling a face from what is behind it. A profile's landmarks enclose some of both."""

import numpy as np
from scipy import ndimage

from facefold._core.checks import Floats, Image, Mask
from facefold.appearance import ReferenceFrame
from facefold.io.pixels import to_working, with_channels
from facefold.warping.filters import blur
from facefold.warping.regions import nearest_pixel

# The backdrop's colour is the median of this many pixels. As shares of the face's size,
_SAMPLES = 33
# they are on an arch of this radius over a frontal face,
_ANGLES = np.radians(np.linspace(-120, 120, _SAMPLES))
_ARCH = 0.95 * np.column_stack([np.sin(_ANGLES), -np.cos(_ANGLES)])
# or this far ahead of a face that is turned by so many degrees.
_AHEAD, _TURNED = 0.04, 15.0
# The skin's colour is the median of one pixel in this many.
_SKIN_STRIDE = 16
# A colour is the backdrop's if it is within this share of the way from the backdrop's to the skin's.
_TOLERANCE = 0.3
_OUTLINE_SMOOTHING = 1.2


def color_around(image: Image, points: Floats, yaw: float) -> Floats:
    """The backdrop's working colour (3,): ahead of a turned face, or on an arch clear of a frontal one."""
    if (ahead := color_ahead(image, points, yaw)) is not None:
        return ahead
    low, high = points.min(axis=0), points.max(axis=0)
    return _median_at(image, (low + high) / 2 + _ARCH * (high - low).max())


def color_ahead(image: Image, landmarks: Floats, yaw: float) -> Floats | None:
    """The median working colour (3,) just beyond the nose; None near the front, where hair may be there."""
    if abs(yaw) < _TURNED:
        return None
    low, high = landmarks.min(axis=0), landmarks.max(axis=0)
    x = (high if yaw > 0 else low)[0] + np.sign(yaw) * _AHEAD * (high - low).max()
    return _median_at(image, np.linspace((x, low[1]), (x, high[1]), _SAMPLES))


def face_texture(
    frame: ReferenceFrame,
    image: Image,
    landmarks: Floats,
    backdrop: Floats | None,
    channels: int | None = None,
) -> tuple[Floats, Mask, Mask]:
    """A photograph's texture, where it has backdrop of this colour, and where it ends or is transparent.

    Skin is drawn out over both.
    """
    texture = frame.sample(image, landmarks, channels)
    behind, missing = np.zeros(frame.shape, bool), _grown(frame.missing(image, landmarks))
    if missing[frame.mask].all():
        raise ValueError("the landmarks enclose only transparent pixels, or none of the image's")
    if backdrop is not None:
        behind = _backdrop_in(frame, texture, with_channels(backdrop, texture.shape[1]), missing)
    is_face = frame.mask & ~missing & ~_grown(behind)
    if (missing.any() or behind.any()) and is_face.any():
        rows = (np.cumsum(frame.mask) - 1).reshape(frame.shape)[nearest_pixel(is_face)]
        texture = texture.take(rows[frame.mask], axis=0)
    return texture, behind[frame.mask], missing[frame.mask]


def outline_of(is_face: Mask) -> Floats:
    """How far each pixel (height, width) is inside a face's smoothed edge; negative outside it."""
    distance = ndimage.distance_transform_edt(is_face) - ndimage.distance_transform_edt(~is_face)
    distance -= 0.5 * np.sign(distance)
    # Half a pixel further in, so that the outline and not the mesh's straight edge ends a picture.
    return blur(distance, _OUTLINE_SMOOTHING) - np.float32(0.5)


def _backdrop_in(frame: ReferenceFrame, texture: Floats, color: Floats, missing: Mask) -> Mask:
    """The pixels (height, width) of this colour that reach in from the edge, unless they are most of them."""
    skin = np.median(texture[np.flatnonzero(~missing[frame.mask])[::_SKIN_STRIDE]], axis=0)
    alike = np.square(texture - color) @ np.ones_like(color) < _TOLERANCE**2 * np.square(skin - color).sum()
    outside = ~frame.mask
    outside[frame.mask] = alike
    regions, _ = ndimage.label(outside)
    behind = (regions == regions[0, 0]) & frame.mask
    return np.asarray(behind & (behind[frame.mask].mean() < 0.5))


def _grown(mask: Mask) -> Mask:
    """A mask with the next pixels, which are mixtures."""
    return np.asarray(ndimage.binary_dilation(mask, np.ones((3, 3), bool))) if mask.any() else mask


def _median_at(image: Image, points: Floats) -> Floats:
    nearest = points.clip(0, (image.shape[1] - 1, image.shape[0] - 1))
    # Where the picture's edge cuts the face, the pixel nearest to a point beyond it is skin.
    is_inside = (nearest == points).all(axis=1)
    x, y = nearest[is_inside | ~is_inside.any()].astype(int).T
    color = np.sort(to_working(image[y, x][None], 3)[0], axis=0)[len(x) // 2]
    return np.where(np.isfinite(color), color, np.float32(0))
