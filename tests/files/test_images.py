import struct
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms

import facefold as ff
from facefold.io.images import encode_png, read_image_shape
from facefold.io.pixels import from_working, to_working
from facefold.io.reading import FileWarning
from tests.files import writers as w

PICTURE = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
DEEP = np.random.default_rng(0).integers(0, 65536, (5, 7, 4), np.uint16)
UPRIGHT = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, -1),
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: np.rot90,
}


def saved(picture, format="PNG", **options):
    return w.saved(picture.save, format, **options)


def png(width, height, depth, color_type, rows, extra=()):
    header = b"IHDR" + struct.pack(">IIBBxxx", width, height, depth, color_type)
    chunks = [header, *extra, b"IDAT" + zlib.compress(b"".join(b"\0" + row for row in rows)), b"IEND"]
    framed = [struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks]
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


def swapped_profile():
    """sRGB with its red and blue primaries exchanged, under another name."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    return profile.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))


@pytest.mark.parametrize("format", ["PNG", "TIFF", "JPEG"])
@pytest.mark.parametrize("orientation", UPRIGHT)
def test_exif_orientation(put, format, orientation):
    stored = np.array(Image.open(put("plain", saved(Image.fromarray(PICTURE), format))))
    path = put("turned", saved(Image.fromarray(PICTURE), format, exif=exif(orientation)))
    assert_array_equal(ff.read_image(path), UPRIGHT[orientation](stored))
    assert read_image_shape(path) == UPRIGHT[orientation](stored).shape[:2]


@pytest.mark.parametrize("name", ["a.heic", "a.avif"])
def test_a_phones_photograph_is_turned_upright_once(put, name):
    stored = np.uint8([[[250, 0, 0], [0, 250, 0], [0, 0, 250]], [[0] * 3, [120] * 3, [250] * 3]])
    picture = Image.fromarray(stored.repeat(32, axis=0).repeat(32, axis=1))
    pillow_heif.register_heif_opener()
    path = put(
        name, saved(picture, {"a.heic": "HEIF", "a.avif": "AVIF"}[name], exif=exif(6).tobytes(), quality=95)
    )
    assert_allclose(ff.read_image(path)[16::32, 16::32], UPRIGHT[6](stored), atol=8)
    assert read_image_shape(path) == (96, 64)


def test_without_its_plugin_heic_names_the_extra(put, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImportError, match=r"pip install.*heic"):
        ff.read_image(put("a.jpg", b"\0\0\0\x18ftypheic" + bytes(20)))


def test_further_pages_are_not_dropped_unsaid(put):
    pages = saved(Image.fromarray(PICTURE), "TIFF", save_all=True, append_images=[Image.new("L", (2, 2))])
    with pytest.warns(FileWarning, match="only the first"):
        assert_array_equal(ff.read_image(put("a.tif", pages)), PICTURE)


@pytest.mark.parametrize(("channels", "color_type"), [(1, 0), (2, 4), (3, 2), (4, 6)])
def test_16_bit_png_at_full_depth_and_upright(put, channels, color_type):
    image = DEEP[..., :channels].squeeze()
    rows = [row.astype(">u2").tobytes() for row in image]
    read = ff.read_image(put("a.png", png(7, 5, 16, color_type, rows, [b"eXIf" + exif(8).tobytes()[6:]])))
    assert read.dtype == np.uint16
    assert_array_equal(read, np.rot90(image))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_16_bit_tiff(tmp_path, order, compression, channels):
    image = DEEP[..., :channels].squeeze()
    options = {"byteorder": order, "compression": compression, "rowsperstrip": 2}
    pytest.importorskip("tifffile").imwrite(tmp_path / "a.tif", image, **options)
    assert_array_equal(ff.read_image(tmp_path / "a.tif"), image)


def test_16_bit_ppm(put):
    path = put("a.ppm", b"P6 7 5 65535\n" + DEEP[..., :3].astype(">u2").tobytes())
    assert_array_equal(ff.read_image(path), DEEP[..., :3])


def test_palette_one_bit_and_cmyk_become_what_they_show(put):
    palette = Image.fromarray(np.uint8([[0, 1]]))
    palette.putpalette([200, 10, 20, 30, 40, 250])
    assert ff.read_image(put("a.png", saved(palette))).tolist() == [[[200, 10, 20], [30, 40, 250]]]
    assert ff.read_image(put("b.png", saved(palette, transparency=1)))[0, :, 3].tolist() == [255, 0]
    assert ff.read_image(put("c.png", saved(Image.fromarray(np.array([[True, False]]))))).tolist() == [
        [255, 0]
    ]
    red = saved(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG")
    assert_allclose(ff.read_image(put("d.jpg", red))[0, 0], [255, 0, 0], atol=2)


def test_a_colour_profile_is_applied_unless_it_is_damaged(put):
    path = put("a.png", saved(Image.fromarray(PICTURE), icc_profile=swapped_profile()))
    assert_allclose(ff.read_image(path), PICTURE[..., ::-1], atol=1)
    rows = [row.astype(">u2").tobytes() for row in DEEP[..., :3]]
    deep = png(7, 5, 16, 2, rows, [b"iCCPname\0\0" + zlib.compress(swapped_profile())])
    assert_allclose(ff.read_image(put("b.png", deep)), DEEP[..., 2::-1], atol=2 * 257)
    assert_array_equal(
        ff.read_image(put("c.png", saved(Image.fromarray(PICTURE), icc_profile=b"junk"))), PICTURE
    )


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_round_trips(tmp_path, dtype, channels):
    image = DEEP.astype(dtype)[::-1, :, :channels]
    ff.write_image(tmp_path / "a.png", image)
    assert (tmp_path / "a.png").read_bytes() == encode_png(image)
    assert_array_equal(ff.read_image(tmp_path / "a.png"), image.squeeze(), strict=True)


def test_floats_masks_and_alpha_are_written_as_they_look(tmp_path):
    for name, image, expected in [
        ("a.png", [[-0.1, 0.2, 1.1]], [[0, 51, 255]]),
        ("a.png", np.array([[True, False]]), [[255, 0]]),
        ("a.jpg", np.zeros((1, 1, 4), np.uint8), [[[255, 255, 255]]]),
        ("a.bmp", np.uint16([[257 * 9]]), [[9]]),
    ]:
        ff.write_image(tmp_path / name, image)
        assert ff.read_image(tmp_path / name).tolist() == expected


@pytest.mark.parametrize(
    ("name", "image", "cause"),
    [
        ("a.png", [[255.0]], "0 to 1"),
        ("a.png", [[np.nan]], "finite"),
        ("a.tif", DEEP, "16-bit"),
        ("a.eps", DEEP, "png"),
    ],
)
def test_images_that_would_be_spoilt_are_not_written(tmp_path, refused, name, image, cause):
    refused(lambda path: ff.write_image(path, image), tmp_path / name, cause)


BAD = {
    "32768 a side": png(40_000, 10, 8, 2, [b""]),
    "exceeds limit": png(30_000, 30_000, 8, 2, [b""]),
    "(?i)truncated": saved(Image.fromarray(PICTURE), "JPEG")[:-20],
    "none of PNG": b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n",
    "finite": saved(Image.fromarray(np.float32([[np.nan]])), "TIFF"),
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_images_are_refused_by_name(put, refused, cause):
    refused(ff.read_image, put("a.png", BAD[cause]), cause)


def test_training_names_the_one_bad_photograph(put, rng):
    images = [put(f"{n}.png", encode_png(rng.integers(0, 256, (64, 48, 3), np.uint8))) for n in range(4)]
    images[2].write_bytes(images[2].read_bytes()[:200])
    with pytest.raises(ValueError, match=r"2\.png"):
        ff.AppearanceModel.train(iter(images), [w.POINTS + rng.normal(size=(6, 2)) for _ in images])


@pytest.mark.core
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_every_level_comes_back_from_the_working_form_and_the_rest_is_clipped(dtype):
    white = np.iinfo(dtype).max
    levels = np.resize(np.arange(white + 1, dtype=dtype), (1001, 701, 3))
    assert_array_equal(from_working(to_working(levels)[::-1], dtype), levels[::-1])
    beyond = np.array([-1e30, -0.1, 1.1, np.inf, np.nan])
    assert from_working(beyond, dtype).tolist() == [0, 0, white, white, 0]
