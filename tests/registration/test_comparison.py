from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import facefold as ff
from facefold.geometry.alignment import align_all
from facefold.geometry.surface import facing_out
from tests.registration.test_register import relief
from tests.scans import sheet


@pytest.fixture(scope="module")
def population():
    smooth = ff.ShapeModel.from_mesh(*sheet(12, relief), deviation=0.02)
    return ff.ShapeModel.train(smooth.decode(smooth.sample(300, 0)), smooth.triangles)


def draw(model, count, rng):
    turns = Rotation.random(count, random_state=rng).as_matrix()
    return model.decode(model.sample(count, rng)) @ turns + rng.normal(0, 100, (count, 1, 3))


def test_groups_that_do_not_differ_are_rejected_one_time_in_twenty(population, rng):
    rejected = []
    for _ in range(400):
        shapes = draw(population, 12, rng)
        found = ff.comparison.group_difference(
            shapes[:5], shapes[5:], population.triangles, rng=rng, permutations=99, check=False
        )
        rejected.append([found.p_value <= 0.05, found.p_values.min() <= 0.05])
    # Three standard errors.
    assert np.mean(rejected, axis=0) == pytest.approx([0.05, 0.05], abs=0.033)


def test_the_p_value_is_that_of_all_relabellings(population, rng):
    shapes = draw(population, 8, rng)
    aligned = np.array(
        [motion(shape) for motion, shape in zip(align_all(shapes, scale=False)[1], shapes, strict=True)]
    )
    gaps = [
        np.linalg.norm(aligned[list(some)].mean(axis=0) - np.delete(aligned, some, axis=0).mean(axis=0))
        for some in combinations(range(8), 3)
    ]
    found = ff.comparison.group_difference(shapes[:3], shapes[3:], population.triangles, permutations=20_000)
    assert found.p_value == pytest.approx(np.mean(np.array(gaps) >= gaps[0]), abs=0.015)


def test_a_difference_is_found_where_it_is(population, rng):
    first, second = population.decode(population.sample(40, rng)).reshape(2, 20, -1, 3)
    second[:, 66] += 10 * population.topology.vertex_normals(population.mean)[66]
    found = ff.comparison.group_difference(first, second, population.triangles)
    assert found.values[66] == pytest.approx(10, abs=1)
    assert np.flatnonzero(found.p_values < 0.01).tolist() == [66]


@pytest.mark.parametrize("remove_size", [False, True])
def test_vertices_that_are_left_out_have_no_effect(population, rng, remove_size):
    shapes = population.decode(population.sample(12, rng))
    where = population.mean[:, 0] > np.median(population.mean[:, 0])
    spoilt = shapes.copy()
    spoilt[6:, ~where] += (3, 0, 10)
    options = {"where": where, "remove_size": remove_size}
    inner = np.setdiff1d(
        np.flatnonzero(where), population.triangles[~where[population.triangles].all(axis=1)]
    )

    found, expected = (
        ff.comparison.group_difference(each[:6], each[6:], population.triangles, check=False, **options)
        for each in (spoilt, shapes)
    )
    assert found.p_value == pytest.approx(expected.p_value, abs=0.002)
    assert found.values[inner] == pytest.approx(expected.values[inner], abs=0.02)
    found, expected = (ff.comparison.deviation(population, each[6], **options) for each in (spoilt, shapes))
    np.testing.assert_allclose(found.values, expected.values, atol=1e-6)
    assert np.array_equal(np.isnan(found.values), ~where)


def test_too_few_vertices_to_align_are_refused(population):
    with pytest.raises(ValueError, match="aligning needs three"):
        ff.comparison.deviation(population, population.mean, where=np.arange(population.n_vertices) < 2)


def test_the_models_own_shapes_deviate_by_one(population, rng):
    # A mode that only moves the whole is no variation of shape.
    model = population.replace(modes=np.vstack([population.modes, np.full((1, *population.mean.shape), 30)]))
    scores = [ff.comparison.deviation(model, shape).values for shape in draw(model, 40, rng)]
    assert np.std(scores) == pytest.approx(1, abs=0.1)
    with pytest.raises(ValueError, match="10 times the model's size"):
        ff.comparison.deviation(model, 10 * model.mean)
    with pytest.raises(ValueError, match="one template"):
        ff.comparison.deviation(ff.ShapeModel.from_mesh(model.mean, model.triangles), model.mean)


@pytest.mark.parametrize("winding", [1, -1])
def test_asymmetry_shows_on_both_sides_with_opposite_signs(head, winding):
    turn = Rotation.from_euler("xyz", [20, 70, 130], degrees=True).as_matrix()
    cheek = head.mean[head.landmarks[[2, 31, 41]]].mean(axis=0)
    peak, partner = (np.linalg.norm(head.mean - cheek * [x, 1, 1], axis=1).argmin() for x in (1, -1))
    rise = 5 * np.exp(-np.square(head.mean - head.mean[peak]).sum(axis=1) / (2 * 12**2))
    swollen = head.mean + rise[:, None] * head.topology.vertex_normals(head.mean)[peak]
    values = ff.comparison.asymmetry(swollen @ turn, head.triangles[:, ::winding]).values
    assert values[[peak, partner]] == pytest.approx([5, -5], abs=0.7)
    assert np.nanmax(np.abs(ff.comparison.asymmetry(head.mean @ turn, head.triangles).values)) < 0.5


def test_a_model_trained_without_size_compares_shape_alone(population, rng, tmp_path):
    shapes = draw(population, 7, rng) * rng.uniform(0.8, 1.2, (7, 1, 1))
    ff.ShapeModel.train(shapes, population.triangles, remove_size=True).save(tmp_path / "model.ffm")
    model = ff.load_model(tmp_path / "model.ffm")
    # None of seven can be over 6 / sqrt(7) deviations from their mean.
    assert max(np.abs(ff.comparison.deviation(model, shape).values).max() for shape in shapes) < 2.4


def test_asymmetry_is_not_measured_against_what_was_not_scanned(head):
    x, y, _ = head.mean.T
    values = ff.comparison.asymmetry(head.mean, head.triangles, where=(x < 20) | (y > 0)).values
    assert np.isnan(values[(abs(x) > 25) & (y < -5)]).all()
    assert np.isfinite(values[(abs(x) > 25) & (y > 5)]).mean() > 0.5
    with pytest.raises(ValueError, match="too little of one side"):
        ff.comparison.asymmetry(head.mean, head.triangles, where=x < 8)


def test_outwards_does_not_depend_on_the_winding(head):
    shapes, reverse = head.decode(head.sample(4, 0)), head.triangles[:, ::-1]
    maps = [
        ff.comparison.group_difference(shapes[:2], shapes[2:], each) for each in (head.triangles, reverse)
    ]
    assert maps[0].values == pytest.approx(maps[1].values, nan_ok=True)
    maps = [ff.comparison.deviation(each, shapes[0]) for each in (head, head.replace(triangles=reverse))]
    assert maps[0].values == pytest.approx(maps[1].values, nan_ok=True)


def test_inches_are_not_taken_for_centimetres(head):
    with pytest.raises(ValueError, match="change its units"):
        ff.comparison.deviation(head, 1.1 * head.mean / 2.54)


def test_groups_may_come_through_one_buffer(population, rng):
    def refilled(shapes):
        buffer = np.empty_like(shapes[0])
        for buffer[:] in shapes:
            yield buffer

    groups = np.split(draw(population, 8, rng), 2)
    listed, streamed = (
        ff.comparison.group_difference(*each, population.triangles)
        for each in (groups, map(refilled, groups))
    )
    assert (listed.values == streamed.values).all()


def test_a_bowl_is_not_taken_for_a_mesh_that_is_inside_out():
    bowl, triangles = sheet(12, relief)
    bowl[:, 2] = 0
    bowl -= bowl.mean(axis=0)
    up = ff.vertex_normals(bowl, triangles)[0]
    bowl += np.square(bowl).sum(axis=1, keepdims=True) / np.ptp(bowl) * up
    assert facing_out(bowl, triangles) is not triangles
    swollen = bowl + 0.02 * np.ptp(bowl) * np.eye(len(bowl))[65, :, None] * up
    found = ff.comparison.group_difference([bowl] * 2, [swollen] * 2, triangles, check=False)
    assert found.values[65] > 0


def test_only_the_part_that_is_compared_must_correspond_and_it_must_not_be_mirrored(head):
    face, side = head.decode(head.sample(1, 0)[0]), (head.mean[:, 0] > 10) & (head.mean[:, 2] > 40)
    whole, part = (ff.comparison.deviation(head, each, where=side) for each in (face, face * side[:, None]))
    np.testing.assert_allclose(part.values, whole.values, atol=1e-4)
    with pytest.raises(ValueError, match="mirrored"):
        ff.comparison.deviation(head, face * [-1, 1, 1], where=side)
