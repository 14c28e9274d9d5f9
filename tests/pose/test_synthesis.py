from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import ndimage

import facefold as ff
from facefold.io.pixels import LUMA

from .measures import mean_error, pixel_error, shape_error, turned


@pytest.mark.parametrize(("source", "to"), [(0, 40), (0, -80), (-80, 0), (40, -40)])
def test_the_default_beats_the_baselines(poses, strangers, source, to):
    def shapes(method):
        views = [turned(poses, person[source], to, method) for person in strangers]
        return sum(shape_error(v.landmarks, p[to].landmarks) for v, p in zip(views, strangers, strict=True))

    for baseline in ("nearest", "mean"):
        assert shapes("auto") < shapes(baseline)
        # The one miss: on the lit side, a profile made from the front has 5% more pixel error than the mean.
        allowed = 1.08 if (to, baseline) == (-80, "mean") else 1
        error, baseline_error = (
            mean_error(poses, strangers, source, to, each) for each in ("auto", baseline)
        )
        assert error < allowed * baseline_error


@pytest.mark.parametrize(("source", "to"), [(0, 20), (20, 0), (20, 20)])
def test_yaws_between_views_are_not_rounded(poses, stranger, source, to):
    view = turned(poses, stranger[source], to)
    errors = {yaw: shape_error(view.landmarks, stranger[yaw].landmarks) for yaw in (-20, 0, 20, 40)}
    assert 3 * errors.pop(to) < min(errors.values())
    assert pixel_error(view, stranger[to]) < pixel_error(
        turned(poses, stranger[source], to, "mean"), stranger[to]
    )


@pytest.mark.parametrize("yaw", [0, 40])
def test_a_photograph_at_its_own_yaw_comes_back(poses, stranger, yaw):
    view = turned(poses, stranger[yaw], yaw)
    np.testing.assert_allclose(view.landmarks, stranger[yaw].landmarks, atol=0.05)
    core = ndimage.binary_erosion(view.mask, iterations=6)
    assert np.abs(view.image.astype(int) - stranger[yaw].image)[core].mean() < 0.5


@pytest.mark.parametrize("method", ["auto", "affine"])
def test_exposure_and_colour_cast_pass_through(poses, stranger, method):
    plain, cast = stranger[0]._replace(image=stranger[0].image / 255), np.array([0.3, 0.5, 0.9])
    lit = turned(poses, plain._replace(image=plain.image * cast), 40, method)
    np.testing.assert_allclose(lit.image, turned(poses, plain, 40, method).image * cast, atol=1e-3)


def test_a_mark_stays_on_its_own_cheek(poses, stranger):
    photo = stranger[0]
    image = photo.image.copy()
    x, y = ((photo.landmarks[41] + photo.landmarks[48]) / 2).astype(int)
    image[y - 1 : y + 2, x - 1 : x + 2] //= 4
    marked, plain = turned(poses, photo._replace(image=image), 40), turned(poses, photo, 40)
    darkened = (plain.image.astype(int) - marked.image).mean(axis=2) > 0.3 * photo.image[y, x].mean()
    places = np.argwhere(darkened)[:, ::-1]
    assert len(places) >= 4
    assert np.ptp(places, axis=0).max() < 7
    # The cheek does not lie on the line between the eye and the mouth, so the mark moves a little off it.
    assert np.abs(places.mean(axis=0) - (plain.landmarks[41] + plain.landmarks[48]) / 2).max() < 8


def test_an_open_mouth_stays_open(poses, stranger):
    photo = stranger[0]
    opened = photo.landmarks.copy()
    opened[[*range(55, 60), 65, 66, 67, *range(6, 11)], 1] += 8
    view = turned(poses, photo._replace(landmarks=opened), 40)
    gap, was = (points[66, 1] - points[62, 1] for points in (view.landmarks, opened))
    assert gap == pytest.approx(was, abs=1.5)


@pytest.mark.parametrize(("source", "to"), [(0, 40), (0, 80), (40, 0), (-80, 20), (40, -40)])
def test_no_backdrop_gets_into_the_face(poses, stranger, source, to):
    image = stranger[source].image.copy()
    image[(image == image[0, 0]).all(axis=2)] = (0, 255, 0)
    view = turned(poses, stranger[source]._replace(image=image), to)
    red, green, _ = view.image[view.mask].astype(int).T
    assert (green - red).max() < 40
    assert ndimage.label(view.mask)[1] == 1
    assert (ndimage.binary_fill_holes(view.mask) == view.mask).all()


def test_views_change_smoothly_with_yaw(poses, stranger):
    views = poses.synthesize(stranger[0].image, stranger[0].landmarks, 0, np.arange(-80, 81, 5))
    steps = np.linalg.norm(np.diff([view.landmarks for view in views], axis=0), axis=2)
    assert steps.max() < 0.1 * np.ptp(stranger[0].landmarks[:, 1])
    assert (np.diff([view.landmarks[30, 0] - view.landmarks[:, 0].mean() for view in views[8:-8]]) > 0).all()


def test_several_photographs_do_better_than_one(poses, strangers):
    def errors(*sources):
        found = []
        for person in strangers:
            _, yaws, images, landmarks = zip(*(person[yaw] for yaw in sources), strict=True)
            (view,) = poses.synthesize(images, landmarks, yaws, [0])
            found.append((shape_error(view.landmarks, person[0].landmarks), pixel_error(view, person[0])))
        return np.mean(found, axis=0)

    assert (errors(40, -40) < errors(40)).all()
    # The light is from the left, and a second photograph adds nothing to the pixels of the one that faces it.
    assert (errors(-40, 40) < errors(-40) * (1, 1.02)).all()


def test_detail_finer_than_the_model_is_kept(poses, head):
    (photo,) = ff.datasets.render_pose_set(head, 1, 1, [0], 512)
    striped = photo.image * np.where(np.arange(512) % 6 < 3, 1 / 255, 0.7 / 255)[:, None, None]
    view = turned(poses, photo._replace(image=striped), 40)
    x, y = ((view.landmarks[41] + view.landmarks[48]) / 2).astype(int)
    column = view.image[y - 6 : y + 6, x, 0]
    assert column.min() / column.max() < 0.8
    assert np.ptp(view.landmarks[:, 1]) == pytest.approx(np.ptp(photo.landmarks[:, 1]), rel=0.05)


@pytest.mark.parametrize(("dtype", "white"), [("uint16", 65535), ("float32", 1), ("float64", 1)])
@pytest.mark.parametrize("to", [40, 25])
def test_the_view_has_the_type_of_the_photograph(poses, stranger, dtype, white, to):
    image = (stranger[0].image / 255 * white).astype(dtype)
    view = turned(poses, stranger[0]._replace(image=image), to)
    assert (view.image.dtype, view.image.shape) == (image.dtype, image.shape)
    np.testing.assert_allclose(view.image / white, turned(poses, stranger[0], to).image / 255, atol=0.6 / 255)


def test_grey_and_alpha_are_kept(poses, stranger):
    photo, color = stranger[0], turned(poses, stranger[0], 25)
    grey = turned(poses, photo._replace(image=photo.image @ LUMA / 255), 25)
    assert grey.image.shape == photo.image.shape[:2]
    assert np.abs(grey.image - color.image @ LUMA / 255)[color.mask].mean() < 0.02
    clear = turned(poses, photo._replace(image=np.dstack([photo.image, np.full((192, 192), 255, "u1")])), 25)
    opacity = clear.image[..., 3:] / 255
    flattened = opacity * clear.image[..., :3] + (1 - opacity) * color.image[0, 0]
    np.testing.assert_allclose(flattened, color.image, atol=1.5)
    assert (clear.image[clear.mask, 3] == 255).all()
    assert clear.image[0, 0, 3] == 0


@pytest.mark.parametrize("to", [0, 20, -40])
def test_what_is_transparent_is_filled_in(poses, stranger, to):
    photo = stranger[0]
    image = np.dstack([photo.image, np.full((192, 192), 255, "u1")])
    (left, top), (_, bottom) = photo.landmarks[[35, 54]].astype(int)
    image[top - 12 : bottom, left + 6 :] = 0
    holed, whole = turned(poses, photo._replace(image=image), to), turned(poses, photo, to)
    inside = holed.mask & whole.mask
    assert (holed.image[inside, 3] == 255).all()
    assert np.quantile(holed.image[inside, 0] / whole.image[inside, 0].clip(1), 0.01) > 0.6


def test_what_is_beyond_the_photograph_is_not_drawn_as_streaks(poses, stranger):
    photo = stranger[0]
    image = photo.image[:, : int(photo.landmarks[54, 0])].copy()
    image[::2, -1] = (0, 255, 0)
    view = turned(poses, photo._replace(image=image), -40)
    red, green, _ = view.image[view.mask].astype(int).T
    assert (green - red).max() < 40


def test_a_grey_model_keeps_a_photographs_colour(samples, stranger):
    model = ff.PoseModel.train(s._replace(image=s.image @ LUMA / 255) for s in samples if abs(s.yaw) <= 40)
    assert pixel_error(turned(model, stranger[0], 40), stranger[40]) < 0.05


@pytest.mark.parametrize("stored_channels", [1, 3])
def test_one_grey_view_drains_no_colour(samples, stranger, stored_channels):
    def stored(sample):
        grey = np.dstack([sample.image @ LUMA / 255] * stored_channels)
        return sample._replace(image=grey) if sample.yaw == 40 else sample

    model = ff.PoseModel.train(stored(each) for each in samples if abs(each.yaw) <= 40)
    assert pixel_error(turned(model, stranger[0], 40), stranger[40]) < 0.05


def test_the_background_may_be_chosen(poses, stranger):
    assert turned(poses, stranger[0], 40).image[0, 0].tolist() == stranger[0].image[0, 0].tolist()
    assert turned(poses, stranger[0], 40, background=(1, 2, 3)).image[0, 0].tolist() == [1, 2, 3]


def test_a_face_at_the_edge_is_moved_into_the_picture(poses, stranger):
    right = int(stranger[80].landmarks[:, 0].max()) + 2
    view = turned(poses, stranger[80]._replace(image=stranger[80].image[:, :right]), 0)
    assert view.landmarks[:, 0].max() <= right - 1 + 1e-6


def test_a_sparse_model_estimates_yaw_from_landmarks_alone(poses, stranger):
    photo = stranger[20]
    assert poses.estimate_yaw(photo.landmarks, photo.image) == poses.estimate_yaw(photo.landmarks)


def test_yaw_is_estimated_when_not_given(poses, stranger):
    photo = stranger[-40]
    (view,) = poses.synthesize(photo.image, photo.landmarks, to=[0])
    expected = turned(poses, photo._replace(yaw=poses.estimate_yaw(photo.landmarks)), 0)
    np.testing.assert_array_equal(view.image, expected.image)


def test_a_batch_keeps_its_order_and_goes_on_past_a_failure(poses, stranger):
    photos = [stranger[0], (stranger[0].image, np.zeros((5, 2))), stranger[40]._asdict()]
    with ThreadPoolExecutor(2) as executor:
        first, failed, last = poses.synthesize_many(photos, executor, to=[-40])
    assert isinstance(failed, ValueError)
    for (view,), yaw in ((first, 0), (last, 40)):
        np.testing.assert_array_equal(view.image, turned(poses, stranger[yaw], -40).image)


def test_the_thread_count_changes_nothing(poses, head, set_threads):
    (photo,) = ff.datasets.render_pose_set(head, 1, 1, [0], 640)
    images = [set_threads(count) or turned(poses, photo, 40).image for count in (1, 3)]
    np.testing.assert_array_equal(*images)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"to": [85]}, "outside the model's views"),
        ({"to": [np.nan]}, "finite"),
        ({"to": [[0]]}, "to must have shape"),
        ({"yaw": 120}, "yaw must be from"),
        ({"yaw": -40}, "landmarks look like 40"),
        ({"method": "best"}, "method must be one of"),
        ({"landmarks": np.random.default_rng(0).random((30, 2))}, "has 30 points"),
        ({"landmarks": np.full((68, 2), np.nan)}, "missing"),
        ({"image": np.full((192, 192, 3), np.nan)}, "finite"),
        ({"image": np.zeros((4, 4), "u1")}, "outside the image"),
        ({"image": []}, "at least one"),
        ({"image": [np.zeros((9, 9))] * 2}, "a list of as many"),
        ({"image": np.zeros((192, 192), "u1")}, "blank"),
        ({"face": 0}, "cannot be given with landmarks"),
        ({"background": (1, 2)}, "background must have shape"),
        ({"background": 300}, "background must be from 0 to 255"),
        ({"landmarks": 190 * np.random.default_rng(0).random((68, 2))}, "not laid out like a face"),
        ({"smoothness": -1}, "smoothness must be"),
    ],
)
def test_bad_arguments_are_named(poses, stranger, change, message):
    good = {"image": stranger[40].image, "landmarks": stranger[40].landmarks, "yaw": 40, "to": [0]}
    with pytest.raises(ValueError, match=message):
        poses.synthesize(**good | change)


def test_rows_and_columns_are_named_before_yaw_is_estimated(poses, stranger):
    with pytest.raises(ValueError, match=r"\(row, column\)"):
        poses.estimate_yaw(stranger[0].landmarks[:, ::-1])


@pytest.mark.parametrize("level", [0, 1e14, -1])
def test_odd_photographs_give_finite_views(poses, stranger, rng, level):
    scattered = stranger[0].landmarks + rng.normal(0, 15, (68, 2))
    for view in poses.synthesize(np.full((100, 100, 3), level, "f"), scattered, 0, [-80, 25], check=False):
        assert np.isfinite(view.image).all()
        assert np.isfinite(view.landmarks).all()
