"""The iBUG scheme of 68 landmarks. Left and right are the image's."""

COUNT = 68
JAW = range(17)
CHIN = 8
OUTER_EYE_CORNERS = (36, 45)
EYES = (slice(36, 42), slice(42, 48))

# fmt: off
# Each landmark's counterpart on the other side of the face.
MIRROR = (
    *range(16, -1, -1),                              # jaw
    *range(26, 16, -1),                              # brows
    27, 28, 29, 30, 35, 34, 33, 32, 31,              # nose
    45, 44, 43, 42, 47, 46, 39, 38, 37, 36, 41, 40,  # eyes
    54, 53, 52, 51, 50, 49, 48, 59, 58, 57, 56, 55,  # the lips' border
    64, 63, 62, 61, 60, 67, 66, 65,                  # their inner edges
)
# fmt: on
