"""A texture from posed photographs, by view-weighted blending with seam levelling (Waechter et al. 2014).

Each photograph also serves mirrored. What none shows is filled in from the same region of the head.
"""

from typing import NamedTuple

import numpy as np

from facefold._core.checks import Floats, Image
from facefold.geometry.camera import view_angles
from facefold.geometry.curves import smoothstep
from facefold.shape.model import ShapeModel
from facefold.synthesis.lifting.matting import segment
from facefold.warping.compositing import Layer, composite
from facefold.warping.filters import cropped, read_maps
from facefold.warping.regions import Window, is_shown, pixel_grid

from .anatomy import FEATURES, Anatomy, anatomy_of
from .projection import PIXEL, Projection
from .unwrapping import UVLayout

# Lengths are in mm. How far behind the nearest surface a vertex is hidden, and is seen.
_HIDDEN = (10.0, 5.0)
# How far within the head's outline a vertex is trusted.
_WITHIN = (3.0, 10.0)
# Outside the model's outline: hair's usual thickness, and the scale on which it gives way to the scene.
_HAIR, _DOUBT_OUTSIDE = 5.0, 20.0
# The cosines to the viewer over which skin comes to be trusted.
_GRAZING = (0.15, 0.45)
# A landmark that is missed by more is taken for a mistake.
_STRAY = 10.0
# The ridge of the nose is read this much nearer a viewer who is in profile.
_CLEAR = 8.0
# The width of skin across the face's chart.
_CHART = 300.0
# A mirror image counts for this much, and the best view wins by this power of its merit.
_MIRRORED, _SHARPNESS = 0.8, 16
_NEGLIGIBLE = 0.05
# Colours that differ by more than this show different things, such as hair and skin.
_UNLIKE = 0.15
_FADING_RINGS = 3


class Sight(NamedTuple):
    """What one photograph shows of each of a model's v vertices."""

    pixels: Floats  # (height, width, 3), round the head
    places: Floats  # (v, 2), in those pixels
    colors: Floats  # (v, 3)
    shown: Floats  # (v,), from 0 to 1: that the pixel is on the head, and near this vertex
    trust: Floats  # (v,), from 0 to 1: that the pixel shows this very vertex
    merit: Floats  # (v,), for choosing among photographs

    def mirrored(self, anatomy: Anatomy) -> "Sight":
        mirror = Sight(self.pixels, *(each.take(anatomy.partners, axis=0) for each in self[1:]))
        return mirror._replace(merit=_MIRRORED * mirror.merit)


def sight_of(model: ShapeModel, seen: Projection, size: int) -> Sight:
    """What a photograph gives to a texture of this side."""
    from scipy.ndimage import distance_transform_edt as distance_within

    anatomy, mask, step = anatomy_of(model), seen.drawn.mask, PIXEL * seen.millimetre
    misses = (seen.landmarks - model.landmark_points.locate(seen.places))[FEATURES]
    misses[~(np.linalg.norm(misses, axis=1) < _STRAY * seen.millimetre)] = 0
    places = seen.places + anatomy.influence @ misses.astype(np.float32)
    # From the side, the ridge of the nose lies at its dark outline, which a mirror would draw as a line.
    toward = -seen.rotation[2]
    places += np.outer(anatomy.ridge, _CLEAR * seen.millimetre * toward[0] * seen.rotation[:2, 0])
    texel = seen.millimetre * _CHART / size
    fine = cropped(seen.image, places[anatomy.bare > 0], texel, texel, 3)

    crop, grid = cropped(seen.image, seen.box, step, step, 3), seen.box[0] + step * pixel_grid(mask.shape)
    colors = read_maps(crop.pixels, crop.locate(grid))
    inside = PIXEL * (distance_within(mask) - distance_within(~mask))
    doubt = np.where(mask, seen.drawn.interpolate(anatomy.doubt), _DOUBT_OUTSIDE)
    bridge, nose, chin = model.landmark_points.locate(seen.places)[[27, 30, 8], 1]
    is_upright = abs(view_angles(seen.rotation)[2]) < 45  # as the segmenter needs
    above_shoulders = smoothstep(grid[..., 1], chin, nose) if is_upright else None
    hair = _HAIR * smoothstep(grid[..., 1], nose, bridge) * is_upright
    prior = inside / doubt + hair / _DOUBT_OUTSIDE
    on_head = (segment(colors, prior, above_shoulders) > 0.5) & is_shown(seen.image, grid)
    # Where hair goes on beyond the model's outline, the rim shows it, though the rim is not painted.
    within_hair = read_maps(PIXEL * distance_within(on_head), seen.coarse(places))
    within = np.minimum(within_hair, read_maps(inside.clip(0), seen.coarse(places)))

    behind = seen.depths - seen.depth_at(seen.places)
    cosines = np.where(anatomy.regions[:, 2], toward[2], seen.normals @ toward)
    facing = anatomy.average(anatomy.average(cosines))
    shown = (smoothstep(behind, *_HIDDEN) * (within_hair > _HAIR) * anatomy.bare).astype(np.float32)
    trust = shown * smoothstep(within, *_WITHIN) * smoothstep(facing, *_GRAZING)
    # A triangle takes its pixels from between its corners, so all must be on the head.
    trust = (trust * (anatomy.average(within < PIXEL) == 0)).astype(np.float32)
    for _ in range(_FADING_RINGS):
        trust = np.minimum(trust, anatomy.average(trust))
    merit = trust * np.maximum(facing + 2 * anatomy.outward @ toward, 0.1).astype(np.float32)
    at_vertices = read_maps(colors, seen.coarse(places))
    return Sight(fine.pixels, fine.locate(places), at_vertices, shown, trust, merit)


def paint(model: ShapeModel, sights: list[Sight], layout: UVLayout) -> Image:
    """The texture. Its light is that of the first sight."""
    anatomy, best = anatomy_of(model), np.max([sight.merit for sight in sights], axis=0)
    mirrors, least_gain = [sight.mirrored(anatomy) for sight in sights], _NEGLIGIBLE * best.sum()
    sights = sights + [each for each in mirrors if (each.merit - best).clip(0).sum() > least_gain]
    merits = np.array([sight.merit for sight in sights])
    shares = (merits / np.maximum(merits.max(axis=0), 1e-9)).clip(0.5) ** _SHARPNESS
    shares[shares < _NEGLIGIBLE] = 0
    cover = np.max([sight.trust for sight in sights], axis=0)
    shares *= cover / np.maximum(shares.sum(axis=0), 1)

    layers, base = [], np.zeros((model.n_vertices, 3), np.float32)
    known, surely = sights[0].colors.copy(), np.zeros_like(cover)
    for sight, share in zip(sights, shares, strict=True):
        if not share.any():
            continue
        gain, offsets = _levelling(anatomy, sight.colors, known, surely * sight.trust)
        places = sight.places[layout.owners]
        layers.append(Layer(sight.pixels, layout.texels, places, share[layout.owners], gain))
        base += share[:, None] * offsets
        added = (1 - surely) * sight.trust
        surely = surely + added
        known += (added / np.maximum(surely, 1e-9))[:, None] * (gain * sight.colors + offsets - known)
    base += (1 - cover[:, None]) * _fill(anatomy, known, cover, sights[0].shown)

    texture = np.zeros((*layout.texels.shape, 3), np.uint8)
    smooth = Layer.unwarped(layout.texels.interpolate(base[layout.owners]))
    composite([*layers, smooth], None, texture, Window(*map(slice, (0, 0), layout.texels.shape)))
    texels = texture.reshape(-1, 3).view("V3")[:, 0]
    texels[layout.gutter[0]] = texels[layout.gutter[1]]
    return texture


def _levelling(anatomy: Anatomy, colors: Floats, goal: Floats, overlap: Floats) -> tuple[Floats, Floats]:
    """The gain (3,) for exposure, and the smooth offsets (v, 3) for light, that take colours to a goal."""
    if not overlap.any():
        return np.ones(3, np.float32), np.zeros_like(colors)
    gain = (overlap @ goal + 1e-3) / (overlap @ colors + 1e-3)
    gaps = goal - gain * colors
    return gain, anatomy.spread(gaps, (overlap * _likeness(gaps))[:, None])[:, 0]


def _likeness(gaps: Floats) -> Floats:
    """Geman-McClure weights (v,) for differences of colour (v, 3)."""
    return np.asarray((1 + np.vecdot(gaps, gaps) / _UNLIKE**2) ** -2)


def _fill(anatomy: Anatomy, colors: Floats, cover: Floats, shown: Floats) -> Floats:
    """Colours (v, 3) for every vertex, from the known ones of its region."""
    complexion = np.quantile(colors, 0.5, 0, method="inverted_cdf", weights=cover * (anatomy.face + 1e-6))
    # Hair on the temples is no guide to skin. From the front, most hair is on the rim, too oblique to paint.
    weights = np.column_stack([cover * _likeness(colors - complexion), np.maximum(cover, shown), cover])
    known = weights * (anatomy.regions**4 + 1e-6)
    return np.asarray(np.einsum("vr,vrc->vc", anatomy.regions, anatomy.spread(colors, known)))
