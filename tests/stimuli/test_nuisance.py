"""Skin tone, lighting and expression are never taken for identity."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

import facefold as ff
from facefold import stimuli
from facefold.io.folders import find_photographs
from facefold.stimuli.nuisance import shape_coefficients
from facefold.stimuli.presentation import mean_luminance

SMALL = stimuli.Presentation(size=160)


def luminances(faces):
    return np.array([mean_luminance(view.image, view.mask) for view in stimuli.show(faces, SMALL)])


def assert_between_ends(values, tolerance):
    low, high = sorted([values[0], values[-1]])
    assert low * (1 - tolerance) <= min(values)
    assert max(values) <= high * (1 + tolerance)


@pytest.fixture(scope="module")
def by_tone(london):
    _, seen, unseen = london
    return [(seen + unseen)[index] for index in luminances(seen + unseen).argsort()]


@pytest.fixture(scope="module")
def smiles(data):
    """Each smiling person's neutral and smiling faces, in a space that has seen no smile."""
    space = stimuli.PhotoSpace.train(data / "london/neutral_front", suffix=".pts")
    return [
        (space.face(data / f"london/neutral_front/{image.stem[:3]}_03.jpg"), space.face(image))
        for image, _ in find_photographs(data / "london/smiling_front")
    ]


def test_no_morph_of_the_darkest_and_palest_leaves_its_ends_luminance(by_tone):
    for pair in combinations(by_tone[:5] + by_tone[-5:], 2):
        assert_between_ends(luminances(stimuli.morph(*pair, 3)), 0.05)


def test_a_morph_of_photographs_has_equal_steps_of_identity_and_distinctiveness(by_tone):
    a, b = by_tone[:2]
    continuum = stimuli.morph(a, b, 5)
    assert_allclose(np.diag(stimuli.distances(continuum), 1), stimuli.distances([a, b])[0, 1] / 4)
    expected = np.linspace(a.distinctiveness, b.distinctiveness, 5)
    assert_allclose([face.distinctiveness for face in continuum], expected)


def test_neither_dark_skin_nor_a_smile_makes_a_face_distinctive(by_tone, smiles):
    assert np.mean([face.distinctiveness for face in by_tone[:5]]) < 1.15
    assert (
        np.median([smiling.distinctiveness / neutral.distinctiveness for neutral, smiling in smiles]) < 1.15
    )


def test_a_smile_grows_without_a_change_of_tone_or_jaw(smiles):
    two_smiles = smiles[2][1], smiles[5][1]
    for pair in [*smiles, two_smiles]:
        continuum = stimuli.morph(*pair, 4)
        assert_between_ends(luminances(continuum), 0.05)
        shapes = np.array([face.space.landmarks_of(face) for face in continuum])
        for left, right in ((172, 397), (136, 365), (61, 291)):
            assert_between_ends(np.linalg.norm(shapes[:, left] - shapes[:, right], axis=1), 0.02)


def test_side_lighting_that_both_ends_share_is_not_exaggerated(data):
    pairs = find_photographs(data / "london/neutral_front")[:40]
    ramp = np.linspace(-1, 1, 675, dtype=np.float32)[:, None]
    sides = [0.6, 0.6, *np.random.default_rng(0).normal(0, 0.25, 38)]
    lit = [
        (np.clip(ff.read_image(image) / np.float32(300) * (1 + side * ramp), 0, 1), points)
        for (image, points), side in zip(pairs, sides, strict=True)
    ]
    space = stimuli.PhotoSpace.train(lit)
    views = stimuli.show(stimuli.morph(space.face(*lit[0]), space.face(*lit[1]), 3), SMALL)
    halves = [[view.image[:, x][view.mask[:, x]].mean() for x in (np.s_[:80], np.s_[80:])] for view in views]
    assert_between_ends([right - left for left, right in halves], 0.05)


@pytest.mark.parametrize("extreme", [np.s_[:4], np.s_[-4:]], ids=["darkest", "palest"])
def test_averages_traits_and_caricatures_keep_skin_tone(by_tone, data, extreme):
    group = by_tone[extreme]
    assert_allclose(*luminances([stimuli.average(group), stimuli.average(group, linear=True)]), rtol=0.05)
    trait = stimuli.learn_trait(by_tone, data / "london/people.csv", "attractiveness")
    own, *changed = luminances(
        [group[0], *trait.apply(group[0], [-2, 2]), *stimuli.caricatures(group[0], 1.5)]
    )
    assert_allclose(changed[:2], own, rtol=0.05)
    assert changed[2] == pytest.approx(own, rel=0.15)


def test_a_trait_changes_skin_tone_if_asked(by_tone, tmp_path):
    rows = "".join(f"{face.name},{rank}\n" for rank, face in enumerate(by_tone))
    (tmp_path / "t.csv").write_text("file,pallor\n" + rows)
    trait = stimuli.learn_trait(by_tone, tmp_path / "t.csv", "pallor", nuisance=True)
    darker, paler = luminances(trait.apply(by_tone[40], [-1, 1]))
    assert paler > 1.2 * darker


def test_the_antiface_of_the_darkest_face_is_a_real_skin_tone(by_tone):
    opposite = stimuli.antiface(by_tone[0])
    assert stimuli.distances([by_tone[0], opposite])[0, 1] == pytest.approx(180)
    anti, palest = luminances([opposite, by_tone[-1]])
    assert anti < 1.1 * palest


def test_random_photographs_have_the_identity_asked_for(london):
    pairs = stimuli.random_pairs(london[0], 2, 40, 0, distinctiveness=1.3)
    assert_allclose([stimuli.distances(pair)[0, 1] for pair in pairs], 40)
    faces = [*pairs[0], *stimuli.random_faces(london[0], 2, 0, distinctiveness=1.3)]
    assert_allclose([face.distinctiveness for face in faces], 1.3)


def test_a_caricature_of_dark_skin_keeps_its_hue(by_tone):
    for face in by_tone[:3]:
        views = stimuli.show(stimuli.caricatures(face, [1, 2], part="texture"))
        own, doubled = (view.image[view.mask] + 5.0 for view in views)
        assert np.quantile(own[:, 0] / own[:, 1] - doubled[:, 0] / doubled[:, 1], 0.95) < 0.04


def test_a_face_in_another_pose_is_refused(smiles, data):
    space, turned = smiles[0][0].space, data / "london/neutral_left_3quarter/005_02.jpg"
    with pytest.raises(ValueError, match=r"005_02.pts is turned far"):
        space.face(turned)
    assert space.face(turned, check=False).name == "005_02"


def test_a_new_neutral_face_and_its_caricature_have_their_least_squares_shape(london):
    space, _, unseen = london
    model, growths = space.appearance, []
    for face in unseen:
        points = model.frame.aligned(next(iter(face.sources)).landmarks)
        own = face.coefficients[: model.n_shape]
        assert ff.identity.angle(own, model.shape.encode(points)) < 10
        tripled = shape_coefficients(model, model.shape.mean + 3 * (points - model.shape.mean))
        growths.append(np.linalg.norm(tripled) / np.linalg.norm(own))
    assert min(growths) > 2  # A bland face's caricature is shrunk a little.
    assert np.median(growths) == pytest.approx(3, abs=0.1)
