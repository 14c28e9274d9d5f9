import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import pytest

import facefold as ff
from facefold._core.caching import cached_property
from facefold._core.checks import as_floats, as_image, as_indices, frozen, gathered, require_finite


@pytest.mark.parametrize(
    ("indices", "count", "message"),
    [
        ([3, -1], None, "^indices holds -1; indices count from 0, and must not be negative$"),
        ([3, 2**32], None, "out of range"),
        ([3, -1], 68, "-1 to 3, out of range 0 to 67$"),
        ([1, 68], 68, "1-based"),
    ],
)
def test_a_bad_index_is_named_with_the_range_that_is_known(indices, count, message):
    with pytest.raises(ValueError, match=message):
        as_indices("indices", indices, ("indices",), count)


def test_a_frozen_array_is_out_of_its_givers_reach():
    owner = np.zeros(3)
    view = owner[:2]
    view.flags.writeable = False
    kept = frozen(view)
    owner[:] = 1
    assert not kept.any()
    assert frozen(kept) is kept


def test_a_read_only_view_of_a_buffer_is_copied():
    buffer = bytearray(8)
    kept = frozen(np.frombuffer(memoryview(buffer).toreadonly()))
    buffer[-1] = 64
    assert kept[0] == 0


def test_masked_values_are_missing():
    masked = np.ma.array([1, 2], mask=[False, True])
    assert as_floats("points", masked, (2,), allow_nan=True) == pytest.approx([1, np.nan], nan_ok=True)
    with pytest.raises(ValueError, match=r"points\[1\] is nan"):
        as_floats("points", masked, (2,))


@pytest.mark.parametrize("mode", ["P", "CMYK"])
def test_a_pillow_image_that_is_not_levels_is_refused(mode):
    with pytest.raises(ValueError, match=f"of mode {mode}; give its path"):
        as_image("image", PIL.Image.new(mode, (4, 4)))


def test_floats_that_run_to_255_are_refused_where_white_matters(head):
    photo = next(ff.datasets.render_pose_set(head, 1, rng=0, yaws=[0]))
    for call in ff.detection.find_landmarks, lambda image: ff.reconstruct(image, photo.landmarks):
        with pytest.raises(ValueError, match="divide floats that run to 255"):
            call(photo.image.astype(np.float32))


def test_an_iterators_arrays_are_kept_as_they_came():
    buffer = np.zeros(1)
    items = gathered((np.add(buffer, 1, out=buffer), {"again": buffer}) for _ in range(2))
    assert [(first[0], second["again"][0]) for first, second in items] == [(1, 1), (2, 2)]


def test_threads_do_not_queue_for_different_objects_cached_properties():
    both = threading.Barrier(2, timeout=10)

    class Meeting:
        @cached_property
        def arrival(self):
            return both.wait()

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(lambda each: each.arrival, [Meeting(), Meeting()])) == [0, 1]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_every_float_type_is_checked_for_values_that_are_not_finite(dtype, value):
    require_finite("values", np.array([1, 65000], dtype))
    with pytest.raises(ValueError, match="values"):
        require_finite("values", np.array([1, value], dtype))
