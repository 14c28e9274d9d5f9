"""Landmarks that are not a photograph's own are named, and poor photographs with their own are not."""

import numpy as np
import pytest
from scipy import ndimage

import facefold as ff
from facefold.appearance.landmark_checks import require_own_landmarks
from facefold.io.manifest import read_manifest


@pytest.fixture(scope="module")
def photographs(data):
    """Two people in every view and scheme."""
    files = [file for folder in data.glob("london/*/") for file in sorted(folder.glob("*.jpg"))[:2]]
    pairs = [(file, file.with_suffix(suffix)) for file in sorted(files) for suffix in (".pts", ".tem")]
    return [
        (ff.read_image(file)[..., 1], ff.read_landmarks(marks)) for file, marks in pairs if marks.exists()
    ]


MISTAKES = {
    "copy about 0.5": lambda image, points: (image.repeat(2, 0).repeat(2, 1), points),
    "copy about 1.[23]": lambda image, points: (image, points * 1.26),
    "outside the image": lambda image, points: (image, points * 2.4),
    "270 degrees": lambda image, points: (np.rot90(image), points),
    "90 degrees": lambda image, points: (np.rot90(image, -1), points),
    "another photograph's": lambda image, points: (np.roll(image, 30, axis=0), points),
    "blank": lambda image, points: (0 * image, points),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_named(photographs, cause):
    for photograph in photographs[::4]:
        image, points = MISTAKES[cause](*photograph)
        with pytest.raises(ValueError, match=f"of face.pts .*{cause}"):
            require_own_landmarks("face.pts", points, image)


def test_poor_photographs_and_rough_points_are_kept(photographs, rng):
    for image, points in photographs:
        gaps = np.where(np.arange(len(points))[:, None] % 9, points, np.nan)
        for kept in [
            (points, image),
            (points + rng.normal(0, 2, points.shape) + 2, image),
            (points, (image / 10 + rng.normal(0, 2, image.shape)) / 255),
            (points / 6, ndimage.uniform_filter(image, 6)[::6, ::6]),
            (points, image[: int(np.quantile(points[:, 1], 0.7))]),
            (gaps if len(points) == 189 else points[:5], image),
        ]:
            require_own_landmarks("landmarks", *kept)


def test_every_london_photograph_has_its_own_points_and_a_list_one_out_does_not(data):
    samples = read_manifest(data / "london/test.csv") + read_manifest(data / "london/smiling.csv")[::4]
    for sample in samples:
        require_own_landmarks(
            sample.subject, ff.read_landmarks(sample.landmarks), ff.read_image(sample.image)
        )
    front = [sample for sample in samples[:80] if sample.yaw == 0]
    with pytest.raises(ValueError, match=r"\.jpg do not lie on a face"):
        ff.AppearanceModel.train(
            [s.image for s in front[1:]], [s.landmarks for s in front[:-1]], fitter=False
        )


def swapped(points, first, second):
    order = np.arange(len(points))
    order[first], order[second] = order[second].copy(), order[first].copy()
    return points[order]


SPOILT = {
    r"3 at \(0, 0\)": lambda image, points: (image, np.r_[np.zeros((3, 2)), points[3:]]),
    r"1 at \(-1, -1\)": lambda image, points: (image, np.r_[points[:-1], [(-1, -1)]]),
    "another order": lambda image, points: (image, np.roll(points, 1, axis=0)),
    "in another order": lambda image, points: (image, swapped(points, slice(36, 42), slice(42, 48))),
    "blank": lambda image, points: (0 * image, points),
    "copy": lambda image, points: (image, points * 0.7),
}


@pytest.mark.parametrize("cause", SPOILT)
def test_every_kind_of_model_names_the_photograph_and_can_keep_it(head, cause):
    samples = list(ff.datasets.render_pose_set(head, 5, 0, [0, 30], 96))
    image, points = SPOILT[cause](samples[2].image, samples[2].landmarks)
    samples[2] = samples[2]._replace(image=image, landmarks=points)
    pairs = [(sample.image, sample.landmarks) for sample in samples[::2]]
    for name, train in [
        (
            r"\[1\]",
            lambda **check: ff.AppearanceModel.train(*zip(*pairs, strict=True), fitter=False, **check),
        ),
        (r"\[1\]", lambda **check: ff.stimuli.PhotoSpace.train(pairs, **check)),
        (r"samples\[2\]", lambda **check: ff.PoseModel.train(samples, size=32, **check)),
    ]:
        with pytest.raises(ValueError, match=f"{name}.*{cause}"):
            train()
        train(check=False)


@pytest.mark.parametrize("yaws", [[0, 10], [-30, 30], [-45, 0, 45], [-60, -20], [0, 90]])
@pytest.mark.parametrize("rows", [slice(None), [36, 45, 30, 48, 54]], ids=["68 points", "5 points"])
def test_yaws_of_the_wrong_sign_are_named(head, yaws, rows):
    samples = [
        s._replace(landmarks=s.landmarks[rows]) for s in ff.datasets.render_pose_set(head, 3, 0, yaws, 96)
    ]
    ff.PoseModel.train(samples, size=32)
    with pytest.raises(ValueError, match="wrong sign"):
        ff.PoseModel.train(sample._replace(yaw=-sample.yaw) for sample in samples)


@pytest.mark.parametrize(
    ("is_wrong", "message"),
    [
        (lambda sample, first: abs(sample.yaw) == 90, "wrong sign"),
        (
            lambda sample, first: sample.subject == first and abs(sample.yaw) == 45,
            "look like yaw -45, not 45",
        ),
        (
            lambda sample, first: sample.subject == first and abs(sample.yaw) == 90,
            "look like yaw -90, not 90",
        ),
    ],
)
def test_one_view_or_one_person_of_the_wrong_sign_is_named(data, is_wrong, message):
    samples = sorted(read_manifest(data / "london/test.csv"))[:25]
    with pytest.raises(ValueError, match=message):
        ff.PoseModel.train(s._replace(yaw=-s.yaw) if is_wrong(s, samples[0].subject) else s for s in samples)


def test_copies_of_photographs_do_not_raise_the_count_of_components(known):
    images, landmarks = known
    once, twice = (ff.AppearanceModel.train(images * n, [*landmarks] * n, fitter=False) for n in (1, 2))
    assert (twice.n_shape, twice.n_texture) == (once.n_shape, once.n_texture)
