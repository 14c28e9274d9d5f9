import weakref

import numpy as np
import pytest
import trimesh

import facefold as ff
from facefold import cli
from facefold.detection import people
from facefold.io.manifest import read_manifest
from facefold.rendering import frame
from facefold.shape.outline import landmarks_in_view
from facefold.synthesis.reconstruction.unwrapping import layout_of

SHAPE, GREEN, SIZE = (300, 300), (0, 255, 0), 256


def person(head, seed=0):
    return head.decode(head.sample(1, seed)[0])


def photograph(head, yaw, vertices=None, **options):
    """An evenly lit picture before a green screen."""
    vertices = person(head) if vertices is None else vertices
    pose = frame(head.mean, SHAPE, yaw)
    options = {"colors": head.colors, "background": GREEN, "light": None, "pose": pose} | options
    marks = landmarks_in_view(head, vertices, options["pose"].rotation)
    return ff.render(vertices, head.triangles, SHAPE, landmarks=marks, **options)


def made_from(pictures, model=None, **options):
    return ff.reconstruct(
        [each.image for each in pictures], [each.landmarks for each in pictures], model, size=SIZE, **options
    )


def drawn(mesh, **options):
    look = {"texture": mesh.texture, "uv": mesh.uv, "uv_triangles": mesh.uv_triangles, "light": None}
    return ff.render(mesh.vertices, mesh.triangles, SHAPE, **look, **options)


def face_error(made, picture, **options):
    """The mean difference in levels, over the box of the brows, eyes, nose and lips."""
    (left, top), (right, bottom) = np.percentile(picture.landmarks[17:], [0, 100], axis=0).astype(int)
    return np.abs(drawn(made.mesh, **options).image.astype(int) - picture.image)[
        top:bottom, left:right
    ].mean()


def greenness(texture):
    return (texture[..., 1].astype(int) - texture[..., 0]).max()


@pytest.mark.parametrize("yaws", [[0], [35], [-35, 0, 35]])
def test_the_head_looks_like_its_photograph_and_has_no_backdrop_or_holes(head, yaws):
    pictures = [photograph(head, yaw) for yaw in yaws]
    made = made_from(pictures)
    assert len(made.fit.parts) == len(yaws)
    assert face_error(made, pictures[0], pose=made.fit.pose) < 6
    assert greenness(made.mesh.texture) < 15
    for yaw in (-90, 90, 180):
        view = drawn(made.mesh, yaw=yaw)
        assert view.image[view.mask].max(axis=1).min() > 5


def test_a_camera_in_exif_is_used(head, tmp_path):
    from PIL import Image
    from PIL.ExifTags import IFD, Base

    camera = ff.Camera(35 * np.hypot(*SHAPE) / np.hypot(36, 24), (149.5, 149.5))
    picture = photograph(head, 0, camera=camera, pose=frame(head.mean, SHAPE, camera=camera))
    tags = Image.Exif()
    tags.get_ifd(IFD.Exif)[Base.FocalLengthIn35mmFilm] = 35
    Image.fromarray(picture.image).save(tmp_path / "selfie.jpg", exif=tags, quality=98)
    made = ff.reconstruct(tmp_path / "selfie.jpg", picture.landmarks, size=SIZE)
    assert face_error(made, picture, pose=made.fit.pose, camera=camera) < 6


def test_a_skull_smaller_than_the_models_lets_in_no_backdrop(head):
    vertices = person(head)
    vertices[:, 1] = np.minimum(vertices[:, 1], 50 + (vertices[:, 1] - 50) * 0.6)
    assert greenness(made_from([photograph(head, 30, vertices)]).mesh.texture) < 15


def test_the_unseen_back_has_hair_above_and_skin_below(head):
    made, truth = made_from([photograph(head, 0)]), photograph(head, 180)
    back = drawn(made.mesh, pose=truth.pose)
    assert np.median(np.abs(back.image.astype(int) - truth.image)[back.mask & truth.mask]) < 20


@pytest.mark.parametrize("subject", ["036", "041", "070"])
def test_dark_hair_seen_only_from_the_front_covers_the_back(data, subject, monkeypatch):
    if subject == "036":  # His is thick, and colour alone must tell it from the backdrop.
        monkeypatch.setattr(people, "in_wheel", lambda: False)
    photo = data / "london" / "neutral_front" / f"{subject}_03.jpg"
    back = drawn(ff.reconstruct(photo, photo.with_suffix(".pts"), size=SIZE).mesh, yaw=180).image
    assert back[90, 150].mean() < 0.7 * back[240, 150].mean()


def test_photographs_of_different_exposures_meet_without_a_seam(head):
    pictures = [photograph(head, yaw) for yaw in (0, -40, 40)]
    images = [
        (each.image * gain).astype(np.uint8) for each, gain in zip(pictures, (1, 0.6, 0.8), strict=True)
    ]
    uneven = ff.reconstruct(images, [each.landmarks for each in pictures], size=SIZE)
    assert np.abs(uneven.mesh.texture.astype(int) - made_from(pictures).mesh.texture).mean() < 2


def test_the_silhouette_brings_a_side_view_nearer_the_truth(head):
    errors = []
    for seed in range(6):
        truth = person(head, seed)
        picture = photograph(head, 40, truth)
        points = np.random.default_rng(seed).normal(picture.landmarks, 1.5)
        fits = ff.fit(head, ff.targets.Landmarks(points)), ff.reconstruct(picture.image, points, size=64).fit
        errors.append(
            [np.linalg.norm(head.decode(each.coefficients) - truth, axis=1).mean() for each in fits]
        )
    without, refined = np.mean(errors, axis=0)
    assert refined < without


@pytest.mark.parametrize(
    "convert", [lambda i: i / 255, lambda i: i.astype(np.uint16) * 257, lambda i: i[..., 0]]
)
def test_any_pixel_type_gives_the_same_texture(head, convert):
    picture = photograph(head, 0, background=255)
    plain, other = (
        ff.reconstruct(i, picture.landmarks, size=SIZE) for i in (picture.image, convert(picture.image))
    )
    assert np.median(np.abs(plain.mesh.texture[..., 0].astype(int) - other.mesh.texture[..., 0])) <= 2


def test_transparent_pixels_are_not_painted(head):
    picture = photograph(head, 0)
    image = np.dstack([picture.image, 255 * picture.mask]).astype(np.uint8)
    x, y = picture.landmarks[41].astype(int)
    image[y + 10 : y + 25, x - 8 : x + 8] = (*GREEN, 0)
    assert greenness(ff.reconstruct(image, picture.landmarks, size=SIZE, check=False).mesh.texture) < 15


def test_a_makers_uv_is_kept_and_survives_saving_and_cropping(head, tmp_path):
    corners = (head.mean[:, :2] / 1000 + 0.5)[head.triangles]
    head.replace(uv=corners).save(tmp_path / "own.ffm")
    model = ff.load_model(tmp_path / "own.ffm").crop(head.mean[:, 2] > 0)
    np.testing.assert_array_equal(model.uv, (model.mean[:, :2] / 1000 + 0.5)[model.triangles])
    mesh = made_from([photograph(head, 0)], model).mesh
    np.testing.assert_array_equal(mesh.uv[mesh.uv_triangles], model.uv)
    assert model.replace(triangles=model.triangles[1:]).uv is None


def test_a_real_person_on_icts_tiles_keeps_their_skin_tone(data):
    model = ff.load_model(data / "ict" / "ict_facekit.npz")
    assert ff.load_model(data / "ict" / "FaceXModel").uv == pytest.approx(model.uv, abs=1e-5)
    sample = next(s for s in read_manifest(data / "london" / "all.csv") if (s.subject, s.yaw) == ("042", 45))
    mesh = ff.reconstruct(sample.image, sample.landmarks, model, size=SIZE).mesh
    assert 0 < mesh.uv.min() < mesh.uv.max() < 1
    # His skin is dark and the backdrop is pale.
    back = drawn(mesh, yaw=150)
    assert back.image[back.mask].max() < 150


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda image, points: ([], []), "at least one"),
        (lambda image, points: ([image, image], [points]), "an entry for each"),
        (lambda image, points: (image, points[:60]), "60 points"),
        (lambda image, points: ([image, 0 * image], [points, points]), r"images\[1\]"),
    ],
)
def test_mistakes_are_named(head, change, cause):
    picture = photograph(head, 0)
    with pytest.raises(ValueError, match=cause):
        ff.reconstruct(*change(picture.image, picture.landmarks))


def test_the_command_writes_heads_that_another_library_opens(head, tmp_path):
    for name, yaw in ("ana", 0), ("ben", 30):
        picture = photograph(head, yaw)
        ff.write_image(tmp_path / f"{name}.png", picture.image)
        ff.write_landmarks(tmp_path / f"{name}.pts", picture.landmarks)
    assert cli.main(["fit", str(tmp_path), "--out", str(tmp_path / "out")]) == 0
    expected = ff.reconstruct(tmp_path / "ben.png", tmp_path / "ben.pts").mesh
    np.testing.assert_array_equal(ff.read_mesh(tmp_path / "out/head/ben.obj").texture, expected.texture)
    opened = trimesh.load_mesh(tmp_path / "out/head/ben.glb", process=False)
    np.testing.assert_allclose(1000 * opened.triangles, expected.vertices[expected.triangles], atol=1e-3)
    np.testing.assert_allclose(opened.visual.uv[opened.faces], expected.uv[expected.uv_triangles], atol=1e-5)
    np.testing.assert_array_equal(opened.visual.material.baseColorTexture, expected.texture)


def test_a_model_keeps_the_layout_of_its_latest_size_only(head):
    first = weakref.ref(layout_of(head, 64))
    assert layout_of(head, 64) is first()
    layout_of(head, 65)
    assert first() is None


def test_a_side_view_alone_leaves_no_line_down_the_nose(head, data):
    pose, ratios = frame(head.mean, SHAPE), []
    for sample in [each for each in read_manifest(data / "london/test.csv") if each.yaw == 45][:6]:
        mesh = ff.reconstruct(sample.image, sample.landmarks).mesh
        picture = drawn(mesh, pose=pose, landmarks=head.landmark_points)
        x, y = np.rint(picture.landmarks[28]).astype(int)
        across = picture.image[y - 3 : y + 4, x - 5 : x + 6].mean(axis=(0, 2))
        ratios.append(across[4:7].min() / across[[0, -1]].mean())
    assert np.mean(ratios) > 0.92
