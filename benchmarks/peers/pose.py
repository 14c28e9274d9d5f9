"""A new view of an unseen person through `PoseModel.synthesize`, beside menpofit's `instance()`."""

from functools import partial

import numpy as np

import facefold as ff
from facefold.detection import to_ibug
from facefold.io.manifest import read_manifest
from facefold.warping import remap

from .. import data, faces
from .appearance import menpofit_aam
from .race import Race

SIZE = 256


def races():
    london = data.folder() / "london"
    poses = ff.PoseModel.train(london / "train.csv")
    known = [row for row in read_manifest(london / "train.csv") if row.yaw == 45]
    # menpofit's time grows with its triangles, so it is given 68 of our 478 points.
    train = faces.Faces(
        [ff.read_image(row.image) for row in known], [to_ibug(ff.read_landmarks(r.landmarks)) for r in known]
    )
    unseen = next(row for row in read_manifest(london / "test.csv") if row.yaw == 0)

    # The face fills the picture, as menpofit's does.
    image, points = ff.read_image(unseen.image), ff.read_landmarks(unseen.landmarks)
    scale = 0.96 * SIZE / np.ptp(points, axis=0).max()
    moved = (points - (points.min(axis=0) + points.max(axis=0)) / 2) * scale + SIZE / 2
    pixels = np.dstack(np.meshgrid(np.arange(SIZE), np.arange(SIZE)))
    photograph = remap(image, (pixels - moved[0]) / scale + points[0])
    ours = partial(poses.synthesize, photograph, moved, 0, [45])

    diagonal = np.hypot(*np.ptp(ours()[0].landmarks, axis=0))
    aam = menpofit_aam(
        *train, diagonal=diagonal, scales=1, max_shape_components=20, max_appearance_components=20
    )

    def check(views, instance):
        # menpofit only decodes coefficients that it is given, so the pictures agree in size alone.
        np.testing.assert_allclose(views[0].mask.sum(), instance.n_true_pixels(), rtol=0.15)
        return "ours includes measuring the photograph"

    yield Race(
        f"New view, {SIZE} px",
        ours,
        {"menpofit": partial(aam.instance, np.zeros(20), np.zeros(20))},
        15,
        check,
    )
