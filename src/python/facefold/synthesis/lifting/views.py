"""Drawing a relief in a new pose, over a canvas.

The face turns rigidly, and the neck follows by linear blend skinning. The outline of the hair is held back,
since a round head keeps its outline as it turns. A side that the photograph hardly saw is drawn from the
relief's mirror image, as in Hassner et al.'s frontalisation (2015). Lengths are in mm, and y is down.
"""

from typing import Literal, TypeAlias

import numpy as np

from facefold._core.caching import cached_property
from facefold._core.checks import Floats, Image
from facefold.detection import ibug
from facefold.geometry.camera import view_rotation
from facefold.geometry.curves import smoothstep
from facefold.rendering.view import View
from facefold.shape.model import ShapeModel
from facefold.warping.compositing import plain_canvas
from facefold.warping.filters import blur

from .cutout import PLACES, Cutout
from .gaze import gaze_shift
from .head import fit_head
from .lighting import Lighting
from .relief import Relief
from .sheet import Sheet
from .uv_map import FADE

Region: TypeAlias = Literal["picture", "head", "face"]

# Half the head is mirrored if the photograph's yaw is over this, and the view keeps under this share of it.
_MIRRORED_YAW, _MIRRORED_SHARE = 19, 0.5
_SEAM_WIDTH = 8
# How firmly the outline is held: at the crown, and on the side that comes into view. Between these turns the
# other side lets go, and this one is held from the cheek back, to stand in for the unseen side of the head.
_CROWN, _NEAR_SIDE, _FLANK, _FAR_TURNS = 0.9, 0.25, 0.55, (20, 55)
# As a head turns to the front: how firmly its back is held, and its nape; and how far the ear stands out.
_BACK, _NAPE, _EAR = 0.62, 0.3, 54
# The heights between which the other side ceases to be held, as the top must be if it is to stay round.
_TOP = (-110, -50)
# The least and most distance between neighbours, in the summed deviations of their landmarks.
_NEAR = (0.25, 2.5)


class Turner:
    """A photograph, prepared for views of one region of the head that has these landmarks.

    ``others`` are the landmarks of people who keep still, and may include its own.
    ``color`` is the background, or None for the scene.
    """

    def __init__(
        self,
        image: Image,
        model: ShapeModel,
        landmarks: Floats,
        others: list[Floats],
        region: Region,
        color: Floats | None,
    ) -> None:
        self._head, self._region, self._color = fit_head(model, landmarks), region, color
        self.relief = relief = Relief(self._head)
        neighbours = [Relief(fit_head(model, each)) for each in others if _are_near(each, landmarks)]
        self._cutout = cutout = Cutout(image, relief, neighbours, keeps_scene=color is None)
        self._matte = (
            cutout.surroundings if color is None else cutout.face if region == "face" else cutout.head
        )
        self._sheet = Sheet(self._cutout.image, relief, self._matte, keeps_alpha=color is None)

        maps = (*np.moveaxis(relief.points, 2, 0), relief.mobility, relief.rim, relief.skull, relief.neck)
        *points, self._mobility, self._rim, skull, neck, inside = map(
            self._sheet.take, (*maps, relief.inside)
        )
        self._points, y = np.array(points), points[1]
        brightness, is_head = cutout.brightness_and_head(self._points[:2].T)
        normals = np.array([self._sheet.take(each) for each in relief.normals()])
        self._lighting = Lighting(normals, brightness, is_head * (inside > FADE))
        self._is_relit = is_head * self._mobility
        # Far from the skull and neck the matte is a guess, so what lies there is held too.
        is_remote = smoothstep(skull, 1.05, 1.5) * smoothstep(neck, 1, 1.5)
        self._held = self._rim * np.maximum(_CROWN * smoothstep(y, -30, -80), is_remote)
        self._held_at_back = self._rim * np.maximum(
            _NAPE + (_BACK - _NAPE) * smoothstep(y, -20, -70), is_remote
        )
        is_flank = np.maximum(
            smoothstep(inside, 22, 0) * smoothstep(y, -40, 0), smoothstep(inside, 4, -2 * FADE)
        )
        self._flank = (_FLANK * is_flank + (1 - _FLANK) * self._rim * smoothstep(y, -15, -50)) * (
            region != "face"
        )
        self._skull, self._neck, self._inside = skull, neck, inside

    def __call__(self, yaw: float, pitch: float | None = None, roll: float | None = None) -> View:
        """The view at these angles; None keeps the photograph's."""
        relief, image = self.relief, self._cutout.image
        was_yaw, was_pitch, was_roll = relief.angles
        pitch, roll = was_pitch if pitch is None else pitch, was_roll if roll is None else roll
        rotation = view_rotation(yaw, pitch)
        rolling = view_rotation(yaw, pitch, roll - was_roll) @ rotation.T
        spin = rolling[:2, :2]
        landmarks = relief.to_head(self._head.landmarks(rotation))
        # A face with no head round it keeps its place.
        middle = (landmarks.min(axis=0) + landmarks.max(axis=0)) / 2 * (self._region == "face")
        shift = (relief.rotation[:2] - spin @ rotation[:2]) @ middle

        color, side = self._color, np.sign(was_yaw)
        canvas = self._cutout.plate.copy() if color is None else plain_canvas(image.shape, image.dtype, color)
        to_front = side * was_yaw - max(side * yaw, 0)
        matte, mask = self._matte, np.zeros(image.shape[:2], bool)
        parts, points = [(1, np.ones_like(self._rim))], self._points
        if abs(was_yaw) > _MIRRORED_YAW and yaw / was_yaw < _MIRRORED_SHARE:
            matte = self._seamless if color is None else matte
            parts = self._halves(-1 if side * yaw < 0 else 1)
            points = self._looking_ahead
        for flip, opacity in parts:
            turn = (rotation * [flip, 1, 1] @ relief.rotation.T).astype(np.float32)
            back = float(smoothstep(to_front, 0, 15) * smoothstep(flip * side * yaw, -15, 0))
            targets = relief.placement(self._turned(points, turn, flip, back, spin).T + shift)
            gains = 1 + self._is_relit * (self._lighting.gains(rolling.astype(np.float32) @ turn) - 1)
            mask |= self._sheet.draw(canvas, targets, turn[2] @ self._points, matte, opacity, flip, gains)
        if image.dtype.kind == "f":  # Bicubic interpolation overshoots.
            np.clip(canvas, *self._range, out=canvas)
        landmarks = relief.placement(landmarks @ (spin @ rotation[:2]).T + shift)
        return View(canvas, landmarks, mask, yaw, pitch, roll)

    @cached_property
    def _ear(self) -> Floats:
        return self.relief.near_ear(*self._points[:2])

    @cached_property
    def _range(self) -> tuple[float, float]:
        image, color = self._cutout.image, () if self._color is None else self._color
        return float(min(image.min(), 0, *color)), float(max(image.max(), 1, *color))

    @cached_property
    def _seamless(self) -> Floats:
        """The matte without its margin beside the face and throat, which would leave backdrop on the midline.

        There it stops short of the outline, whose pixels are part backdrop.
        """
        relief, (x, y) = self.relief, np.moveaxis(PLACES, 2, 0)
        before_throat = smoothstep(y, 40, 65) * (x * relief.angles[0] > 0)
        margin = relief.read(relief.rim, PLACES) * (1 - before_throat)
        tight = smoothstep(blur(self._cutout.head, 1), 0.65, 1)
        return np.asarray(tight + margin * (self._matte - tight))

    @cached_property
    def _looking_ahead(self) -> Floats:
        """The points, with the near eye's iris in its middle."""
        relief, head = self.relief, self._head
        landmarks = head.model.landmark_points.locate(head.vertices) + head.misses
        eye = relief.to_head(landmarks[ibug.EYES[relief.angles[0] < 0]]) @ relief.rotation[:2].T
        return self._points + gaze_shift(self._cutout.image, relief, eye, self._points)

    @cached_property
    def _is_symmetric(self) -> Floats:
        y = self._points[1]
        # From the side, what lies behind the nape is a ponytail, which has no twin.
        nape = smoothstep(y, -60, -20) * float(
            np.interp(abs(self.relief.angles[0]), (20, 40), (1 / 6, 1 / 3))
        )
        is_on_skull = smoothstep(self._skull + nape, 1.5, 1.25) * smoothstep(y, 55, 15)
        is_under_jaw = smoothstep(self._neck, 1, 0.8) * smoothstep(self._mobility, 0.2, 0.9)
        is_face, is_ear = smoothstep(self._inside, -2 * FADE, -FADE), smoothstep(np.abs(self._ear), 0.4, 0.9)
        return np.asarray(np.max([is_on_skull, is_under_jaw, is_face, is_ear], axis=0))

    def _halves(self, nearer: int) -> list[tuple[int, Floats]]:
        """The opacity of each part of the relief (1) or its mirror image (-1), from the back to the front."""
        far = np.sign(self.relief.angles[0]) * self.relief.rotation[:, 0] @ self._points
        y = self._points[1]
        is_throat = (
            smoothstep(y, 40, 65) * smoothstep(self._inside, FADE + 1, 1) * smoothstep(self._neck, 1.3, 1.1)
        )
        # The plate has the throat, where the relief has the gap before it.
        is_gap = is_throat * smoothstep(far - 20 * smoothstep(self._mobility, 0.6, 0.95), -45, -30)
        shown = 1 - is_gap * (self._color is None)
        unpaired = np.maximum(1 - self._is_symmetric, smoothstep(y, -100, -120))
        parts = [(1, shown * unpaired * (far > -2 * _SEAM_WIDTH))]
        for flip, end in (-nearer, 2 * _SEAM_WIDTH), (nearer, 0):
            kept = smoothstep(far - end, _SEAM_WIDTH / 2, -_SEAM_WIDTH / 2)
            parts.append((flip, shown * kept * (1 if flip > 0 else self._is_symmetric)))
        return parts

    def _turned(self, points: Floats, turn: Floats, flip: int, back: float, spin: Floats) -> Floats:
        """The places (2, nodes) after a turn out of the picture's plane, and then a spin in it."""
        still, rigid = self._points[:2] * np.array([[flip], [1]], np.float32), turn[:2] @ points
        # The nose moves away from the side that comes into view.
        is_near = smoothstep(turn[:2, 2] @ still / max(np.hypot(*turn[:2, 2]), 1e-9), 15, 60)
        is_far = float(smoothstep(np.degrees(np.arccos(min(turn[2, 2], 1))), *_FAR_TURNS))
        near_side = np.maximum(_NEAR_SIDE * self._rim, is_far * self._flank) * is_near
        lets_go = is_far * (1 - is_near) * smoothstep(still[1], *_TOP)
        held = np.maximum(near_side, self._held * (1 - lets_go))
        if back:
            held += back * (self._held_at_back - held)
            rigid[0] += back * flip * _EAR * min(turn[0, 2] ** 2, 0.5) * self._ear
        return np.asarray(still + self._mobility * (spin @ (rigid + held * (still - rigid)) - still))


def _are_near(first: Floats, second: Floats) -> bool:
    """Whether the heads that have these landmarks may touch. A face is not its own neighbour."""
    (centre, size), (other, other_size) = (
        (np.nanmean(each, axis=0), np.nanstd(each, axis=0).sum()) for each in (first, second)
    )
    return bool(_NEAR[0] < np.linalg.norm(centre - other) / (size + other_size) < _NEAR[1])
