import csv
import pickle
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

import facefold as ff
from facefold import stimuli
from facefold.cli import main
from facefold.geometry.alignment import fit_similarity
from facefold.stimuli import Presentation
from facefold.stimuli.people import People
from facefold.stimuli.presentation import mean_luminance


def coefficients(faces):
    return np.array([face.coefficients for face in faces])


def test_a_continuum_has_equal_angles_and_constant_distinctiveness(meshes):
    a, b = stimuli.random_faces(meshes, 2, 0, distinctiveness=0.9)
    continuum = stimuli.morph(a, b, 11)
    assert_allclose([face.distinctiveness for face in continuum], 0.9, atol=1e-9)
    assert_allclose(
        np.diff([face.parameters["angle"] for face in continuum]), stimuli.distances([a, b])[0, 1] / 10
    )
    assert stimuli.morph(a, b, 3, linear=True)[1].distinctiveness < 0.8


def test_the_ends_of_a_morph_are_the_photographs_of_people_outside_the_model(london, data):
    _, _, (a, b, *_) = london
    ends = stimuli.morph(a, b, 3)[::2]
    for face, masked in zip((a, b), stimuli.show(ends, Presentation(align="none")), strict=True):
        photograph = ff.read_image(data / "london" / "neutral_front" / f"{face.name}.jpg")
        assert masked.mask.sum() > 30_000
        assert_array_equal(masked.image[masked.mask], photograph[masked.mask])


def test_the_ends_of_a_morph_are_meshes_outside_the_model_in_any_pose(meshes, head):
    shapes = head.decode(head.sample(2, 1))
    a, b = (meshes.face(10 * shape[:, [1, 2, 0]] + 500) for shape in shapes)
    for end, shape in zip(stimuli.morph(a, b, 2), shapes, strict=True):
        vertices = meshes.vertices(end)
        assert_allclose(fit_similarity(vertices, shape)(vertices), shape, atol=0.01)
        assert np.abs(vertices - shape).mean() < 3


def test_one_part_changes_and_the_other_stays(faces):
    a, b = faces[:2]
    shape, texture = (stimuli.morph(a, b, 2, part=part)[1] for part in ("shape", "texture"))
    views = stimuli.show([a, b, shape, texture])
    assert_allclose(views[2].landmarks, views[1].landmarks, atol=1e-6)
    assert_allclose(views[3].landmarks, views[0].landmarks, atol=1e-6)
    colors = [view.image[view.mask].mean(axis=0) for view in views]
    assert np.abs(colors[0] - colors[1]).max() > 10
    assert_allclose(colors[2:], colors[:2], atol=3)


def test_the_way_to_the_antiface_passes_through_the_chosen_face(faces):
    face, via = faces[:2]
    continuum = stimuli.morph(face, stimuli.antiface(face), 181, via=via)
    assert_allclose(continuum[-1].coefficients, -face.coefficients)
    assert stimuli.distances([via, *continuum])[0, 1:].min() <= 0.5
    with pytest.raises(ValueError, match=r"ana and anti-ana are opposites.*via"):
        stimuli.morph(face, stimuli.antiface(face))


def test_an_antiface_does_not_fold_where_its_coefficients_would(london):
    space, seen, _ = london
    frame, shape = space.appearance.frame, space.appearance.shape
    # Those around the eyes, nose and mouth; an outline may be hollow.
    offsets = frame.landmarks - frame.landmarks.mean(axis=0)
    inner = frame.triangles[
        (np.linalg.norm(offsets, axis=1)[frame.triangles] < 0.3 * max(frame.shape)).all(1)
    ]

    def folds(points):
        sides, usual = (np.diff(each[inner], axis=1) for each in (points, frame.landmarks))
        return (np.linalg.det(sides) * np.linalg.det(usual) < 0).sum()

    opposites = [2 * shape.mean - frame.aligned(space.landmarks_of(face)) for face in seen]
    drawn = [frame.aligned(space.landmarks_of(stimuli.antiface(face))) for face in seen]
    assert sum(map(folds, opposites)) > len(seen)
    assert sum(map(folds, drawn)) == 0
    assert np.linalg.norm(np.subtract(drawn, opposites), axis=2).mean() < 0.001 * max(frame.shape)


def test_the_landmark_file_in_the_spaces_scheme_is_read_and_a_caption_is_not(photos, sample_files, tmp_path):
    for suffix in (".jpg", ".pts"):
        shutil.copy(sample_files / f"photo{suffix}", tmp_path)
    ff.write_landmarks(tmp_path / "photo.tem", ff.read_landmarks(tmp_path / "photo.pts")[:40])
    (tmp_path / "photo.txt").write_text("Ana, last summer")
    found = [photos.face(tmp_path / "photo.jpg"), *photos.faces(tmp_path)]
    assert_array_equal(coefficients(found), [photos.face(sample_files / "photo.jpg").coefficients] * 2)


def test_stimuli_are_aligned_on_the_eyes_masked_and_matched_in_luminance(photos, faces):
    views = stimuli.show(faces[:4], Presentation(background="#102030", luminance="match", size=200))
    eyes = np.array([photos.eye_centres(view.landmarks) for view in views])
    assert_allclose(eyes, eyes[[0] * 4], atol=1e-6)
    assert eyes[0, 0, 1] == pytest.approx(eyes[0, 1, 1])
    assert {(view.image.shape, tuple(view.image[0, 0])) for view in views} == {((200, 200, 3), (16, 32, 48))}
    luminances = [mean_luminance(view.image, view.mask) for view in views]
    before = [mean_luminance(view.image, view.mask) for view in stimuli.show(faces[:4])]
    assert np.ptp(luminances) < 0.002 < 0.02 < np.ptp(before)


def fine_detail(face):
    frame, (view,) = face.space.appearance.frame, stimuli.show([face])
    grey = frame.spread(frame.sample(view.image, view.landmarks, 1))[..., 0]
    return (grey - gaussian_filter(grey, 3))[gaussian_filter(frame.mask * 1.0, 12) > 0.97]


def test_skin_keeps_its_texture_from_one_half_of_the_training_set_to_the_other(london):
    space, seen, _ = london
    continuum = stimuli.morph(stimuli.average(seen[:32]), stimuli.average(seen[32:]), 3)[:2]
    end, middle = (
        np.std(fine_detail(face) - fine_detail(space.from_coefficients(face.coefficients)))
        for face in continuum
    )
    assert middle == pytest.approx(end, rel=0.2)


def test_an_average_of_eight_keeps_fine_detail(london):
    space, seen, unseen = london
    mean = fine_detail(space.from_coefficients(np.zeros(space.n_components)))
    for group in (seen[:8], seen[30:38], unseen[:8], unseen[8:]):
        average, linear = stimuli.average(group), stimuli.average(group, linear=True)
        assert np.std(fine_detail(average) - mean) > 2 * np.std(fine_detail(linear) - mean)
        assert average.distinctiveness == pytest.approx(np.mean([f.distinctiveness for f in group]), rel=0.05)


def test_an_average_does_not_exaggerate_what_a_group_shares(meshes, rng):
    points = rng.normal(size=(40, 30)) + 1.5 * np.eye(30)[0]
    group = [meshes.from_coefficients(point) for point in points]
    assert stimuli.average(group).coefficients[0] == pytest.approx(points[:, 0].mean(), abs=0.01)
    assert_allclose(stimuli.average(group, karcher=True).coefficients, ff.identity.average(points))
    assert stimuli.average(group, karcher=True).coefficients[0] > 4
    assert_allclose(stimuli.average(group[:2], [1, 0]).coefficients, points[0], atol=1e-9)


def test_random_pairs_have_their_angle_and_follow_their_seed(meshes):
    pairs = stimuli.random_pairs(meshes, 3, 25, 7, distinctiveness=0.8)
    assert_allclose([stimuli.distances(pair)[0, 1] for pair in pairs], 25)
    assert_allclose([face.distinctiveness for pair in pairs for face in pair], 0.8)
    assert_array_equal(
        coefficients(pairs[2]), coefficients(stimuli.random_pairs(meshes, 3, 25, 7, distinctiveness=0.8)[2])
    )


def test_the_three_distances(meshes):
    x, y = np.eye(30)[:2] * np.sqrt(30)
    pair = [meshes.from_coefficients(x), meshes.from_coefficients(2 * y)]
    found = [stimuli.distances(pair, metric) for metric in ("angular", "euclidean", "radial")]
    assert_allclose(found, np.multiply.outer([90, np.sqrt(150), 1], 1 - np.eye(2)))


def test_distances_between_training_faces_vary(london):
    _, seen, _ = london
    assert stimuli.distances(seen)[np.triu_indices(len(seen), 1)].std() > 4
    assert np.std([face.distinctiveness for face in seen]) > 0.08


def test_a_trait_holds_other_columns_fixed_and_keeps_distinctiveness(meshes, rng, tmp_path):
    points = rng.normal(size=(400, 30))
    people = [meshes.from_coefficients(point, f"{index:03}_front") for index, point in enumerate(points)]
    rows = [f"{p[0] + 2 * (p[1] > 0):.3f};{i};{'Man' if p[1] > 0 else 'woman'}" for i, p in enumerate(points)]
    (tmp_path / "t.csv").write_text("\n".join(["Height;ID;Sex", *rows[::-1]]).replace(".", ","))
    loose, held = (stimuli.learn_trait(people, tmp_path / "t.csv", "height", hold) for hold in ([], ["sex"]))
    assert loose.slope[1] / loose.slope[0] > 0.4
    assert abs(held.slope[1] / held.slope[0]) < 0.1
    assert held.correlation > 0.9
    moved = held.apply(people[0], [-2, 0, 1.5])
    assert_allclose([face.distinctiveness for face in moved], people[0].distinctiveness)
    assert_allclose([held.score(face) - held.score(people[0]) for face in moved], [-2, 0, 1.5], atol=1e-9)
    with pytest.raises(ValueError, match="can move only from"):
        held.apply(people[0], 50)
    with pytest.raises(ValueError, match="0 rows for stranger"):
        stimuli.learn_trait([people[0].named("stranger")], tmp_path / "t.csv", "height")


@pytest.mark.parametrize(("column", "least"), [("gender", 0.6), ("attractiveness", 0.25)])
def test_a_trait_predicts_people_left_out(london, data, column, least):
    _, seen, unseen = london
    everyone, table = seen + unseen, data / "london" / "people.csv"
    values = People(everyone, table, [column], None).numbers(column)[:, 0]
    scores = np.empty(len(everyone))
    for fold in range(8):
        trait = stimuli.learn_trait([f for i, f in enumerate(everyone) if i % 8 != fold], table, column)
        scores[fold::8] = [trait.score(face) for face in everyone[fold::8]]
    assert np.corrcoef(scores, values)[0, 1] > least


def test_a_saved_space_makes_the_same_stimuli(photos, sample_files, tmp_path):
    photos.save(tmp_path / "space.ffm")
    views = [
        stimuli.show([stimuli.antiface(space.face(sample_files / "photo.jpg"))])[0]
        for space in (photos, ff.load_model(tmp_path / "space.ffm"))
    ]
    assert_array_equal(views[0].image, views[1].image)


def test_written_stimuli_are_listed_safely_and_read_back(photos, faces, tmp_path):
    made = [*stimuli.morph(faces[0].named("=SUM(A1)"), faces[1].named("007"), 3), faces[2].named("../-x")]
    stimuli.write(made, tmp_path / "out")
    assert {file.name for file in (tmp_path / "out").iterdir()} == {
        *stimuli.output.file_names(made, Presentation()),
        "stimuli.json",
    }
    with (tmp_path / "out" / "stimuli.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert all(name.isidentifier() for name in rows[0])
    assert (rows[1]["a"], rows[1]["b"], rows[1]["fraction"]) == ("'=SUM(A1)", "'007", "0.5")
    again = photos.face(tmp_path / "out" / rows[1]["image"])
    assert ff.identity.angle(again.coefficients, made[1].coefficients) < 20


def test_faces_left_in_pictures_of_different_sizes_are_all_previewed(photos, sample_files, tmp_path):
    image, points = ff.read_image(sample_files / "photo.jpg"), ff.read_landmarks(sample_files / "photo.pts")
    far = photos.face(np.pad(image, ((900, 0), (900, 0), (0, 0))), points + 900)
    stimuli.write([far, photos.face(image, points)], tmp_path, Presentation("blue", align="none"))
    halves = np.array_split(ff.read_image(tmp_path / "sheet.png").astype(int), 2, axis=1)
    skin = [(half[..., 0] > half[..., 2] + 10).sum() for half in halves]
    assert skin[1] == pytest.approx(skin[0], rel=0.05)
    assert skin[0] > 0


def test_the_command_repeats_itself_and_never_overwrites_its_input(sample_files, tmp_path, capsys):
    for folder in ("one", "two"):
        assert (
            main(["stimuli", "random", "--count", "1", "--size", "64", "--out", str(tmp_path / folder)]) == 0
        )
    for file in (tmp_path / "one").iterdir():
        assert file.read_bytes() == (tmp_path / "two" / file.name).read_bytes()

    for suffix in (".jpg", ".pts"):
        shutil.copy(sample_files / f"photo{suffix}", tmp_path / f"caricature_01{suffix}")
    model, photograph = str(sample_files / "photos"), str(tmp_path / "caricature_01.jpg")
    assert main(["stimuli", "caricature", "--model", model, photograph, "--out", str(tmp_path)]) == 1
    assert "caricature_01.pts is an input" in capsys.readouterr().err
    assert main(["stimuli", "caricature", photograph]) == 1
    assert "is a photograph, so --model must be" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("stimuli average photos", "photos holds photographs, so --model must be"),
        ("stimuli random --model bare", "photo.jpg has no landmark file"),
        ("stimuli random --model photos --region picture", "made of no photograph"),
        ("stimuli random --margin 0.1", "are for photographs"),
        ("stimuli symmetrize random:1", "only the faces of photographs"),
        ("stimuli random --background plaid", "background must be a colour"),
        ("train bare", "photo.jpg has no landmark file"),
        ("train photos --landmarks tem", "ana.jpg has no landmark file"),
        ("train photos/ana.jpg photos/ben.jpg", "give their folder"),
    ],
)
def test_a_first_mistake_is_named(words, message, sample_files, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(sample_files / "photos", "photos")
    (tmp_path / "bare").mkdir()
    ff.write_image("bare/photo.jpg", np.zeros((64, 64), np.uint8))
    assert main(words.split()) == 1
    assert message in capsys.readouterr().err


def test_a_face_from_another_process_mixes_with_those_of_its_space(faces):
    arrived = pickle.loads(pickle.dumps(faces[1]))
    here, there = (stimuli.show(stimuli.morph(faces[0], end, 3)) for end in (faces[1], arrived))
    assert_array_equal(there[1].image, here[1].image)


def test_faces_of_different_spaces_do_not_mix(faces, meshes):
    (other,) = stimuli.random_faces(meshes, 1, 0)
    with pytest.raises(ValueError, match="different spaces"):
        stimuli.morph(faces[0], other)
    with pytest.raises(ValueError, match="no texture components"):
        stimuli.antiface(other, part="texture")
