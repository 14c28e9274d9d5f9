import weakref

import numpy as np
import pytest
from PIL import Image

from facefold.io.sheets import _wide_font, contact_sheet, write_animation

BLANK = np.full((90, 90), 255, np.uint8)


def test_every_type_of_image_is_shown_alike(rng):
    levels = rng.integers(0, 256, (40, 30, 3), np.uint8)
    sheets = [contact_sheet([[image]]) for image in (levels, levels / 255, levels * np.uint16(257))]
    assert all(np.array_equal(sheet, sheets[0]) for sheet in sheets)


def test_an_accented_label_is_readable():
    accented, plain = (contact_sheet([[BLANK]], [[name]]) for name in ("Zoë", "Zoe"))
    np.testing.assert_array_equal(accented, plain)


def test_names_in_another_alphabet_can_be_told_apart():
    ivan, yuri = (contact_sheet([[BLANK]], [[name]]) for name in ("Иван", "Юрий"))
    assert np.array_equal(ivan, yuri) == (_wide_font() is None)


@pytest.mark.parametrize("repeats", range(3, 8))
def test_a_long_title_stays_on_the_sheet(repeats):
    sheet = contact_sheet([[BLANK] * 3], title="many words " * repeats)
    assert sheet.min() < 200
    assert (sheet[:, -3:] == 255).all()


def test_an_animation_has_every_frame_at_the_largest_size(tmp_path):
    write_animation(tmp_path / "turn.gif", [BLANK, 0 * BLANK[:50], BLANK // 2])
    with Image.open(tmp_path / "turn.gif") as animation:
        assert (animation.n_frames, animation.size) == (3, (90, 90))


def test_an_animation_holds_no_frame_at_full_size(tmp_path):
    earlier = []

    def frames():
        for level in range(0, 200, 50):
            assert sum(frame() is not None for frame in earlier) <= 1
            earlier.append(weakref.ref(image := np.full((400, 800), level, np.uint8)))
            yield image

    write_animation(tmp_path / "turn.gif", frames(), largest=100)
    with Image.open(tmp_path / "turn.gif") as animation:
        assert (animation.n_frames, animation.size) == (4, (100, 50))
