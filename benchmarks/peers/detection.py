"""Finding a portrait's 478 points, against MediaPipe's own pipeline round the same networks."""

import numpy as np
from PIL import Image

import facefold as ff
from facefold.detection import find_landmarks

from .. import data
from .race import Race


def races():
    from mediapipe.python.solutions.face_mesh import FaceMesh

    portrait = ff.read_image(data.folder() / "london" / "neutral_front" / "001_03.jpg")
    enlarged = np.array(Image.fromarray(portrait).resize((3000, 3000), Image.Resampling.BICUBIC))
    with FaceMesh(static_image_mode=True, refine_landmarks=True) as mesh:
        yield race_on(portrait, mesh)
        yield race_on(np.pad(enlarged, ((0, 0), (500, 500), (0, 0)), "edge"), mesh)


def race_on(image, mesh):
    height, width = image.shape[:2]
    image.flags.writeable = False  # or MediaPipe would copy it

    def check(ours, theirs):
        points = np.array([(p.x * width, p.y * height) for p in theirs.multi_face_landmarks[0].landmark])
        gap = np.linalg.norm(ours - points, axis=1).mean() / np.ptp(ours, axis=0).max()
        assert gap < 0.02, gap
        return f"{gap:.1%} of the face's size apart"

    job = f"Detect a portrait, {width} by {height} px"
    return Race(job, lambda: find_landmarks(image), {"MediaPipe": lambda: mesh.process(image)}, 2, check)
