"""How the head varies: named traits, each a smooth motion of the surface, turned into principal modes; and
blendshapes, each the motion of the vertices at an expression's fullest.
"""

from typing import NamedTuple

import numpy as np

from facefold._core.checks import Floats, sealed
from facefold.datasets.coloring import Triple
from facefold.geometry.alignment import small_motions
from facefold.geometry.curves import blob, curve_through, smoothstep
from facefold.geometry.pca import spectrum

from . import eyes, mouth
from .patches import HeadMesh


class Region(NamedTuple):
    """A feature and its mirror image, with one standard deviation of their variation along x, y and z."""

    centre: Triple
    radii: Triple
    shift: Triple  # in mm
    stretch: Triple = (0, 0, 0)  # in per cent

    def weights(self, mesh: HeadMesh) -> Floats:
        """Each vertex's share (vertices, 1) in one side's motion. A region on the midline is both sides."""
        return blob(mesh.vertices, self.centre, self.radii)[:, None] * (1 if self.centre[0] else 0.5)


# fmt: off
_REGIONS = {
    #                           centre           radii            shift            stretch
    "head":             Region(( 0,  -10,   0), (900, 900, 900), (0,   0,   0),   (3.0, 2.6, 2.8)),
    "cranium":          Region(( 0,   80, -20), (120,  70, 120), (0,   3.0, 2.5), (2.6, 0,   0)),
    "back of the head": Region(( 0,   15, -95), ( 90,  70,  60), (0,   0,   3.6)),
    "forehead":         Region(( 0,   58,  85), ( 65,  36,  60), (0,   2.0, 2.6), (3.0, 0,   0)),
    "temple":           Region((68,   25,  40), ( 28,  28,  36), (1.4, 0,   0)),
    "brow ridge":       Region((26,   19,  90), ( 30,  13,  35), (0,   1.3, 1.5)),
    "outer brow":       Region((50,   19,  74), ( 17,  12,  25), (0,   1.2, 0)),
    "glabella":         Region(( 0,   18,  96), ( 16,  14,  25), (0,   0,   1.0)),
    "eye":              Region((32,    0,  78), ( 27,  21,  32), (1.6, 1.1, 1.6), (5.0, 7.0, 0)),
    "outer eye":        Region((47,    0,  72), ( 15,  14,  22), (0,   0.9, 0)),
    "inner eye":        Region((17,   -1,  80), ( 10,  11,  16), (0.6, 0.5, 0.8)),
    "under the eye":    Region((32,  -16,  80), ( 17,   8,  22), (0,   0,   0.7)),
    "midface":          Region(( 0,  -35,  95), ( 55,  36,  55), (0,   1.6, 2.0)),
    "cheekbone":        Region((57,  -20,  58), ( 26,  23,  36), (1.9, 1.5, 1.8)),
    "cheek":            Region((46,  -53,  66), ( 23,  26,  34), (2.0, 0,   1.8)),
    "nose":             Region(( 0,  -32, 108), ( 24,  22,  22), (0,   1.6, 2.0), (9.0, 0,   0)),
    "nose root":        Region(( 0,    3,  95), ( 12,  13,  16), (0,   1.2, 1.5), (10,  0,   0)),
    "nose bridge":      Region(( 0,  -15, 105), ( 12,  12,  15), (0,   0,   1.3), (12,  0,   0)),
    "nose tip":         Region(( 0,  -35, 116), ( 14,  13,  14), (0,   1.5, 1.1), (11,  0,   0)),
    "nose wing":        Region((16,  -40,  96), ( 10,  11,  15), (1.3, 0.9, 0.8)),
    "lower face":       Region(( 0,  -98,  80), ( 75,  48,  75), (0,   3.0, 2.2), (4.0, 0,   0)),
    "mouth":            Region(( 0,  -68,  98), ( 38,  21,  36), (0,   1.4, 2.0), (7.5, 0,   0)),
    "lips":             Region(( 0,  -68, 102), ( 26,  14,  24), (0,   0,   0.9), (0,   20,  0)),
    "upper lip":        Region(( 0,  -59, 103), ( 21,   7,  20), (0,   0.7, 0.8)),
    "lower lip":        Region(( 0,  -78, 101), ( 20,   7,  20), (0,   0.8, 0.9)),
    "mouth corner":     Region((26,  -68,  86), ( 12,  13,  20), (0,   0.9, 0.8)),
    "chin":             Region(( 0, -105,  92), ( 28,  19,  30), (0,   1.6, 2.2), (10,  0,   0)),
    "jaw angle":        Region((54,  -78,  22), ( 30,  30,  38), (2.4, 2.4, 0)),
    "jowl":             Region((36,  -94,  62), ( 22,  20,  28), (1.3, 1.2, 0)),
    "under the chin":   Region(( 0, -121,  50), ( 38,  18,  26), (0,   2.4, 0)),
    "neck":             Region(( 0, -145, -20), (120,  55, 120), (0,   0,   3.0), (6.0, 0,   5.5)),
    "ear":              Region((76,  -10, -12), ( 34,  48,  36), (0,   2.0, 2.0), (0,   7.0, 6.0)),
    "ear rim":          Region((86,    0, -25), ( 11,  32,  22), (1.4, 0,   0)),
}

# Traits that go together in real heads, as standard deviations of the traits above.
_BUILDS = {
    "robust": {
        "head stretch x": 0.7, "head stretch y": 0.9, "head stretch z": 0.8, "forehead shift z": -0.5,
        "brow ridge shift z": 1.0, "brow ridge shift y": -0.7, "eye stretch y": -0.6,
        "nose shift z": 0.6, "nose stretch x": 0.5, "cheek shift z": -0.5, "lower face shift y": -0.5,
        "jaw angle shift x": 0.7, "jaw angle shift y": -0.8, "chin stretch x": 0.8,
        "neck stretch x": 0.9, "neck stretch z": 0.9,
    },
    "full": {
        "cheek shift x": 1.0, "cheek shift z": 0.7, "jowl shift x": 1.0, "jowl shift y": -0.8,
        "jaw angle shift x": 0.7, "under the chin shift y": -1.2,
        "neck stretch x": 0.7, "neck stretch z": 0.7,
    },
    "flat": {
        "nose shift z": -0.8, "nose root shift z": -0.9, "nose wing shift x": 0.9, "eye shift z": 0.7,
        "cheekbone shift z": 0.6, "cheekbone shift x": 0.5, "mouth shift z": 0.7, "lips stretch y": 0.7,
    },
}

# Regions that sit a little to one side, or higher on one side than the other: mm along x, y and z.
_ASYMMETRIES = {
    "nose": (0.8, 0, 0), "lower face": (1.0, 0, 0), "eye": (0, 0.4, 0), "outer brow": (0, 0.5, 0),
    "mouth corner": (0, 0.5, 0), "cheek": (0.7, 0, 0), "ear": (0, 0.9, 0),
}

# Each pull of a muscle: centre, radii and motion, in mm.
_PULLS: dict[str, list[tuple[Triple, Triple, Triple]]] = {
    "smile": [((27, -67, 86), (17, 15, 30), (7, 6.5, -5.5)), ((38, -36, 80), (20, 18, 30), (1.5, 3, 2.5))],
    "mouth_down": [((26, -70, 86), (13, 15, 30), (1, -4.5, -1))],
    "pucker": [((26, -68, 87), (17, 16, 30), (-8, 0, 5)), ((0, -68, 100), (20, 14, 30), (0, 0, 5))],
    "brows_up": [((28, 24, 88), (32, 16, 40), (0, 6, 0))],
    "frown": [((15, 18, 93), (18, 11, 30), (-2.5, -3.5, 1))],
}
# fmt: on
# One standard deviation of the upper lids' height, as a share of a blink.
_LID_DROOP = 0.07
_JAW_HINGE = (0, -18, 8)
_JAW_ANGLE = np.radians(13)


def principal_modes(mesh: HeadMesh, count: int) -> Floats:
    """The first modes (count, vertices, 3) of heads whose traits are independent and Gaussian."""
    traits = _symmetric_traits(mesh)
    builds = [sum(amount * traits[name] for name, amount in build.items()) for build in _BUILDS.values()]
    one_sided = [_REGIONS[name].weights(mesh) * shift for name, shift in _ASYMMETRIES.items()]
    asymmetries = [mesh.with_mirror_image(motion, sign=-1) for motion in one_sided]
    motions = np.array([*traits.values(), *builds, *asymmetries]).reshape(-1, mesh.vertices.size)
    rigid = np.linalg.qr(small_motions(mesh.vertices)[:6].reshape(6, -1).T).Q
    motions -= motions @ rigid @ rigid.T
    _, mixtures = spectrum(motions @ motions.T)
    modes: Floats = (mixtures[:, :count].T @ motions).astype(np.float32)
    return sealed(modes.reshape(count, -1, 3))


def _symmetric_traits(mesh: HeadMesh) -> dict[str, Floats]:
    traits = {"upper lid": _LID_DROOP * _lid_motion(mesh)}
    for name, region in _REGIONS.items():
        weight = region.weights(mesh)
        for axis, letter in enumerate("xyz"):
            if shift := region.shift[axis]:
                traits[f"{name} shift {letter}"] = mesh.with_mirror_image(weight * (shift * np.eye(3)[axis]))
            if stretch := region.stretch[axis] / 100:
                offsets = (mesh.vertices - region.centre) * (stretch * np.eye(3)[axis])
                traits[f"{name} stretch {letter}"] = mesh.with_mirror_image(weight * offsets)
    return traits


def _lid_motion(mesh: HeadMesh) -> Floats:
    """The upper lids' slide over the eyeballs, from open to shut."""
    x, y, z = mesh.folded.T
    upper, lower = curve_through(eyes.UPPER_LID, x), curve_through(eyes.LOWER_LID, x)
    share = (mesh.parts == "skin") * (z > 50) * (y > (upper + lower) / 2) * smoothstep(y - upper, 11, 0)
    drop = 0.95 * (upper - lower) * share
    forward = eyes.eyeball_depth(x, y - drop) - eyes.eyeball_depth(x, y) + 0.12 * drop
    return np.column_stack([np.zeros_like(x), -drop, forward])


def blendshapes(mesh: HeadMesh) -> dict[str, Floats]:
    """The expressions (vertices, 3), by name."""
    skin = (mesh.parts != "eyeball")[:, None]
    shapes = {"jaw_open": _open_jaw(mesh)}
    for name, pulls in _PULLS.items():
        motions = [blob(mesh.vertices, centre, radii)[:, None] * pull for centre, radii, pull in pulls]
        shapes[name] = skin * mesh.with_mirror_image(np.sum(motions, axis=0))
    return shapes | {"blink": _lid_motion(mesh)}


def _open_jaw(mesh: HeadMesh) -> Floats:
    x, y, z = mesh.folded.T
    below = mouth.parting(x) + 0.35 * np.maximum(80 - z, 0) * smoothstep(x, 25, 45) - y
    # The lips part cleanly in the middle; towards their corners and over the cheeks the skin stretches.
    parted = np.maximum(1 - (x / mouth.CORNER[0]) ** 3, 0) * (z > 60)
    share = parted * (below > 0) + (1 - parted) * smoothstep(below, -20, 18)
    share *= smoothstep(z, -5, 55) * smoothstep(y, -160, -112)
    motion: Floats = share[:, None] * np.cross([_JAW_ANGLE, 0, 0], mesh.vertices - _JAW_HINGE)
    return motion
