"""Fitting and decoding an appearance model, beside menpofit, on London's frontal photographs."""

import warnings
from functools import partial

import numpy as np

import facefold as ff

from .. import faces
from .race import Race

# menpofit's most accurate counts of shape components for each scheme, coarse scale first, by
# cross-validation inside the training people. More let it drift. It does best with every texture component.
MENPOFIT_SHAPE = {189: [2, 7], 58: [3, 10]}
ERROR_RATIO = 0.8


def menpo_image(image, landmarks=None, grey=False):
    """An RGB uint8 image and its (x, y) landmarks, as menpo holds them."""
    from menpo.image import Image
    from menpo.shape import PointCloud

    converted = Image(np.moveaxis(image, 2, 0) / 255)
    if landmarks is not None:
        converted.landmarks["face"] = PointCloud(landmarks[:, ::-1])
    return converted.as_greyscale() if grey else converted


def menpofit_aam(images, landmarks, grey=False, **options):
    """menpofit's `HolisticAAM` with these options, trained on RGB uint8 images."""
    import scipy.integrate

    # menpofit 0.7 uses names that NumPy and SciPy have since dropped.
    np.Inf, scipy.integrate.simps = np.inf, scipy.integrate.simpson  # noqa: NPY201
    from menpofit.aam import HolisticAAM

    pairs = zip(images, landmarks, strict=True)
    crops = [menpo_image(image, points, grey).crop_to_landmarks_proportion(0.3) for image, points in pairs]
    warnings.filterwarnings("ignore", module="menpofit")
    return HolisticAAM(crops, group="face", **options)


def fit_race(train, test):
    """Each unseen face, from the mean shape displaced by 3% of its size."""
    model, n_points = ff.AppearanceModel.train(*train), train.landmarks.shape[1]
    aam = menpofit_aam(*train, grey=True, diagonal=150, scales=(0.5, 1))
    from menpo.shape import PointCloud
    from menpofit.aam import LucasKanadeAAMFitter

    fitter = LucasKanadeAAMFitter(aam, n_shape=MENPOFIT_SHAPE[n_points])
    starts = faces.displaced_starts(model, test.landmarks, 0.03, np.random.default_rng(0))
    # menpofit rescales all that it is given, so it gets the face alone, already grey, outside the timing.
    prepared = [
        menpo_image(image, start, grey=True) for image, start in zip(test.images, starts, strict=True)
    ]
    crops = [image.crop_to_landmarks_proportion(0.3) for image in prepared]

    def ours():
        return [model.fit(image, start).landmarks for image, start in zip(test.images, starts, strict=True)]

    def menpofit():
        found = []
        for crop, start in zip(crops, starts, strict=True):
            within = crop.landmarks["face"].points
            moved = fitter.fit_from_shape(crop, PointCloud(within)).final_shape.points - within
            found.append(start + moved[:, ::-1])
        return found

    def check(our_points, their_points):
        mine, theirs = (
            np.median(faces.errors(found, test.landmarks)) for found in (our_points, their_points)
        )
        verdict = "" if mine <= ERROR_RATIO * theirs else f" (missed {ERROR_RATIO})"
        assert mine < theirs, (mine, theirs)
        return f"median error {mine:.2%} of face size against {theirs:.2%}: {mine / theirs:.2f}{verdict}"

    return Race(f"AAM fit, {len(starts)} faces, {n_points} points", ours, {"menpofit": menpofit}, 10, check)


def decode_race(train, size):
    model = ff.AppearanceModel.train(*train, n_components=20, size=size, fitter=False)
    diagonal = np.hypot(*np.ptp(model.frame.landmarks, axis=0))
    aam = menpofit_aam(
        *train, diagonal=diagonal, scales=1, max_shape_components=20, max_appearance_components=20
    )

    def check(view, instance):
        # The two number and sign their components differently, so it is the mean faces that are compared.
        theirs = instance.as_vector(keep_channels=True).mean(axis=1)
        np.testing.assert_allclose(view.image[view.mask].mean(axis=0) / 255, theirs, atol=0.01)
        np.testing.assert_allclose(view.mask.sum(), instance.n_true_pixels(), rtol=0.03)

    peer = partial(aam.instance, np.zeros(20), np.zeros(20))
    return Race(
        f"AAM instance, {size} px", partial(model.decode, np.zeros(40)), {"menpofit": peer}, 15, check
    )


def races():
    train, test = faces.london("train"), faces.london("test")
    yield fit_race(train, test)
    yield fit_race(train.subset(60, faces.TEM_58), test.subset(None, faces.TEM_58))
    # menpofit's time here grows with the triangles, so the smaller scheme is the kinder to it.
    yield decode_race(train.subset(None, faces.TEM_58), 256)
