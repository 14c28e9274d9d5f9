"""Tables of people, and what a trait may claim."""

import warnings

import numpy as np
import pytest

import facefold as ff
from facefold import stimuli
from facefold.cli import main
from facefold.io.tables import read_table

pytestmark = pytest.mark.filterwarnings("ignore:.* was not learned")


def table(folder, header, rows):
    (folder / "t.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return folder / "t.csv"


def named(space, rng, names):
    return [space.from_coefficients(rng.normal(size=space.n_components), name) for name in names]


@pytest.mark.parametrize("hold", [[], ["age"]])
def test_random_ratings_of_a_models_own_people_are_not_predicted(head, rng, tmp_path, hold, recwarn):
    shapes = head.decode(head.sample(14, 0))
    space = stimuli.MeshSpace(ff.ShapeModel.train(shapes, head.triangles))
    faces = [space.face(shape, f"p{index}") for index, shape in enumerate(shapes)]
    traits = []
    warnings.simplefilter("always")
    for _ in range(40):
        path = table(tmp_path, "id,rating,age", [(face.name, *rng.normal(size=2)) for face in faces])
        traits.append(stimuli.learn_trait(faces, path, "rating", hold))
    assert np.median([trait.correlation for trait in traits]) < 0.15
    assert 0.35 < np.mean([trait.p_value for trait in traits]) < 0.65
    assert 34 <= sum("was not learned" in str(each.message) for each in recwarn) <= 40


@pytest.mark.parametrize("layout", ["a row a person", "a row a face", "a column of people"])
def test_a_persons_faces_count_once_and_are_left_out_together(meshes, rng, tmp_path, layout):
    faces = [
        meshes.from_coefficients(person + 0.1 * rng.normal(size=30), f"{number:03}_{shot}")
        for number, person in enumerate(rng.normal(size=(20, 30)))
        for shot in "abc"
    ]
    if layout == "a column of people":
        faces = [face.named(f"img{index}") for index, face in enumerate(faces)]
    traits = []
    for ratings in rng.normal(size=(15, 20)):
        header, rows = "file,rating", [(face.name, ratings[index // 3]) for index, face in enumerate(faces)]
        if layout == "a row a person":
            rows = list(enumerate(ratings))
        elif layout == "a column of people":
            header, rows = f"{header},Subject", [(*row, f"s{index // 3}") for index, row in enumerate(rows)]
        traits.append(stimuli.learn_trait(faces, table(tmp_path, header, rows), "rating"))
    assert {trait.people for trait in traits} == {20}
    assert np.median([trait.correlation for trait in traits]) < 0.15


@pytest.mark.parametrize(
    "names",
    [
        [f"face_{n}" for n in range(12)],
        [f"{sex}_{n}" for sex in ("female", "male") for n in range(6)],
        ["ana_lee", "ana_roy", *(f"{letter}_kim" for letter in "bcdefghijk")],
    ],
)
def test_different_people_whose_names_start_alike_all_count(meshes, rng, tmp_path, names):
    path = table(tmp_path, "file,rating", [(name, rng.normal()) for name in names])
    assert stimuli.learn_trait(named(meshes, rng, names), path, "rating").people == 12


def test_a_real_trait_is_significant(meshes, rng, tmp_path):
    faces = named(meshes, rng, [f"p{n}" for n in range(60)])
    path = table(
        tmp_path, "id,rating", [(face.name, face.coefficients[0] + 0.5 * rng.normal()) for face in faces]
    )
    trait = stimuli.learn_trait(faces, path, "rating")
    assert trait.correlation > 0.7
    assert trait.p_value == 0.001


@pytest.mark.parametrize("slip", [False, True])
def test_two_columns_that_pair_faces_with_different_rows_are_refused(meshes, rng, tmp_path, slip):
    faces = named(meshes, rng, [f"{n:03}" for n in range(1, 9)])
    rows = [(n + 1, "oo8" if slip and not n else f"{8 - n:03}", "ab"[n // 4]) for n in range(8)]
    path = table(tmp_path, "no,code,group", rows)
    with pytest.raises(ValueError, match=r"'no' and 'code'.*key"):
        stimuli.group_by(faces, path, "group")
    assert stimuli.group_by(faces, path, "group", key="no")["a"] == faces[:4]


def test_columns_that_agree_or_match_by_chance_are_no_rivals(meshes, rng, tmp_path):
    faces = named(meshes, rng, [f"{n:03}" for n in range(1, 9)])
    rows = [(n + 1, f"{n + 1:03}.jpg", 7 + 5 * n, "ab"[n // 4]) for n in range(8)]
    assert stimuli.group_by(faces, table(tmp_path, "no,file,age,group", rows), "group")["b"] == faces[4:]


def test_the_command_prints_its_key_and_its_evidence(sample_files, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(sample_files)
    words = "stimuli trait meshes --table people.csv --trait age --apply-to random:1 --levels 0 --size 32"
    assert main([*words.split(), "--out", str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert all(part in said for part in ("column 'subject'", "from 12 people", "p = 0."))


@pytest.mark.parametrize("form", ["AF{person:02}{shot}S", "{shot}_{person}", "{person}{shot}", "img{index}"])
def test_a_persons_faces_never_count_as_several_people(meshes, rng, tmp_path, form):
    points, ratings = rng.normal(size=(20, 30)), rng.normal(size=20)
    rows = [
        (form.format(person=index // 2, shot=("ne", "ha")[index % 2], index=index), ratings[index // 2])
        for index in range(40)
    ]
    shots = np.repeat(points, 2, axis=0) + 0.3 * rng.normal(size=(40, 30))
    faces = [meshes.from_coefficients(shot, name) for shot, (name, _) in zip(shots, rows, strict=True)]
    path = table(tmp_path, "file,rating", rows)
    if form == "img{index}":
        with pytest.raises(ValueError, match="--person"):
            stimuli.learn_trait(faces, path, "rating")
        assert stimuli.learn_trait(faces, path, "rating", person="file").people == 40
    else:
        assert stimuli.learn_trait(faces, path, "rating").people == 20


def test_the_default_levels_are_those_that_a_face_can_reach(meshes):
    x, y = np.eye(30)[:2]
    trait, face = stimuli.Trait("t", meshes, x, 1.0, 10), meshes.from_coefficients(1.5 * x + 2 * y)
    assert trait.reach(face) == pytest.approx((-4, 1))
    assert [moved.parameters["level"] for moved in trait.apply(face.named("f"))] == [-3, -2, -1, 0]


def test_a_spreadsheets_missing_value_makes_no_group(meshes, tmp_path):
    (tmp_path / "people.csv").write_text("subject,gender\nana,female\nben,#N/A\n")
    faces = [
        face.named(name)
        for face, name in zip(stimuli.random_faces(meshes, 2, 0), ["ana", "ben"], strict=True)
    ]
    assert stimuli.group_by(faces, tmp_path / "people.csv", "gender") == {"female": faces[:1]}


def test_strangers_whose_names_start_alike_are_not_merged(meshes, rng, tmp_path):
    faces = named(meshes, rng, [f"IMG_2024030{index // 4}_{index}" for index in range(24)])
    path = table(tmp_path, "file,rating", [(face.name, rng.normal()) for face in faces])
    with pytest.raises(ValueError, match="may be one person's, but the faces are not alike"):
        stimuli.learn_trait(faces, path, "rating")
    assert stimuli.learn_trait(faces, path, "rating", person="file").people == 24


def test_r_does_not_depend_on_the_order_of_the_faces(london, data):
    faces, path = london[1] + london[2], data / "london/people.csv"
    shuffled = [faces[index] for index in np.random.default_rng(0).permutation(len(faces))]
    first, second = (stimuli.learn_trait(each, path, "age").correlation for each in (faces, shuffled))
    assert first == pytest.approx(second)


def test_what_differs_within_each_person_is_refused_by_name(meshes, rng, tmp_path):
    faces = named(meshes, rng, [f"shot{index}" for index in range(24)])
    rows = [(face.name, index // 2 + 100, ["calm", "glad"][index % 2]) for index, face in enumerate(faces)]
    with pytest.raises(ValueError, match="differs mostly between one person's photographs"):
        stimuli.learn_trait(faces, table(tmp_path, "file,person,mood", rows), "mood")


def test_a_traits_stimuli_record_how_it_was_learned(london, data):
    trait = stimuli.learn_trait(london[1], data / "london/people.csv", "gender", ["age"], part="shape")
    (face,) = trait.apply(london[2][0], 0.5)
    expected = {"towards": "male", "hold": "age", "part": "shape", "nuisance": False}
    assert face.parameters.items() >= expected.items()


@pytest.mark.parametrize(
    ("cell", "cause"), [("?", "'\\?' is not a number"), ("99", "but for 99"), (".", None)]
)
def test_a_mark_for_a_missing_rating_is_never_taken_for_one(meshes, rng, tmp_path, cell, cause):
    faces = named(meshes, rng, [f"p{number}" for number in range(24)])
    rows = [(face.name, rng.normal(), number % 3 if number else cell) for number, face in enumerate(faces)]
    arguments = faces, table(tmp_path, "id,rating,children", rows), "rating", ["children"]
    if cause:
        with pytest.raises(ValueError, match=cause):
            stimuli.learn_trait(*arguments)
    else:
        assert stimuli.learn_trait(*arguments).people == 23


def test_folders_tell_namesakes_apart(head, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = ["women/1.obj", "women/2.obj", "men/1.obj", "men/2.obj"]
    for file, shape in zip(files, head.decode(head.sample(4, 0)), strict=True):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        ff.write_mesh(file, shape, head.triangles)
    table(tmp_path, "file,age", zip(files, ["old", "young", "young", "old"], strict=True))
    assert (
        main(["stimuli", "average", "women", "men", "--table", "t.csv", "--by", "age", "--out", "made"]) == 0
    )
    assert read_table("made/stimuli.csv").text("members") == ["women/1+men/2", "women/2+men/1"]
