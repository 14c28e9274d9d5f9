"""Make face-space stimuli from photographs or from a 3D model.

--model is a folder of photographs with .tem or .pts files, a model trained
from one, or any 3D model. Each run writes PNGs, meshes or landmarks, a contact
sheet, an animation, and stimuli.csv, which PsychoPy reads as conditions.
"""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from itertools import chain, count, product
from pathlib import Path
from typing import Any, cast

import facefold as ff
from facefold import stimuli
from facefold.appearance.sources import landmarks_or_detected
from facefold.io import images, meshes
from facefold.io.folders import find_shapes, landmarks_beside
from facefold.stimuli import Face, MeshSpace, PhotoSpace, Presentation, Space, output, sets
from facefold.stimuli.face import PARTS
from facefold.stimuli.operations import ENDS, METRICS
from facefold.stimuli.people import People
from facefold.stimuli.presentation import ALIGNMENTS, REGIONS

from . import options

_FACE = (
    "a photograph with its landmark file beside it, a mesh in correspondence with the model, or random:SEED"
)
_FACES = "photographs with landmark files, meshes in correspondence with the model, or folders of them"


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "example: facefold stimuli morph --model photos photos/a.jpg photos/b.jpg"
    kinds = parser.add_subparsers(title="kinds", metavar="KIND", required=True)

    def add_kind(make: Callable[..., Any], faces: int | str, example: str) -> ArgumentParser:
        name = make.__name__.lstrip("_")
        command = kinds.add_parser(name, help=make.__doc__, formatter_class=RawDescriptionHelpFormatter)
        command.description, command.epilog = make.__doc__, f"example: facefold stimuli {name} {example}"
        options.add_model(command, "a folder of photographs, a model file")
        options.add_components(command)
        options.add_out(command, f"stimuli/{name}")
        command.set_defaults(make=make, usual_out=command.get_default("out"))
        options.add_no_check(command)
        add = command.add_argument
        add("--overwrite", action="store_true", help="replace a different set that is in that folder")
        if faces:
            add("faces", nargs=faces, metavar="FACE", help=_FACES if faces == "+" else _FACE)
            add("--part", choices=PARTS, default="both", help="of photographs (default: both)")
        if make is not _distances:
            _add_presentation(command)
        return command

    photos = "--model photos photos"
    for make, faces, other in ((_morph, 2, "photos/b.jpg"), (_antiface, 1, "--via photos/b.jpg")):
        add = add_kind(make, faces, f"{photos}/a.jpg {other}").add_argument
        add("--steps", type=int, default=11, help="how many faces, with both ends (default: 11)")
        add("--via", metavar="FACE", help="an identity to pass through")
        add("--linear", action="store_true", help="go straight and not along the sphere")
        if make is _morph:
            add("--keep", choices=ENDS, help="the end whose hair and scene stay (default: they blend)")

    add = add_kind(_transform, "+", f"{photos}/a.jpg \\\n    --from female.png --to male.png").add_argument
    for option, name in (("--from", "start"), ("--to", "end")):
        add(option, dest=name, nargs="+", required=True, metavar="FACE", help="a prototype, or its faces")
    add("--percent", nargs="+", type=float, default=[-50, 0, 50], metavar="P", help="(default: -50 0 50)")
    add = add_kind(_symmetrize, "+", f"{photos}/a.jpg").add_argument
    add("--percent", nargs="+", type=float, default=[0, 100], metavar="P", help="(default: 0 100)")

    command = add_kind(_average, "+", f"{photos} \\\n    --table people.csv --by gender")
    command.add_argument("--linear", action="store_true", help="the usual, blander average, for comparison")
    command.add_argument("--karcher", action="store_true", help="the paper's; exaggerates what faces share")
    either = command.add_mutually_exclusive_group().add_argument
    either("--weights", nargs="+", type=float, metavar="W", help="one for each face")
    either("--by", metavar="COLUMN", help="make an average for each value in this column")
    _add_table(command, required=False)

    add = add_kind(_caricature, "+", f"{photos}/a.jpg --factors 1 1.5").add_argument
    factors = "0 is the mean face, and 1 the face itself (default: 0.5 1 1.5)"
    add("--factors", nargs="+", type=float, default=[0.5, 1, 1.5], metavar="K", help=factors)

    command = add_kind(_random, 0, "--angle 30 --seed 1")
    add = command.add_argument
    add("--count", type=int, default=6, help="how many faces or pairs (default: 6)")
    add("--angle", type=float, help="make pairs this many degrees apart")
    add("--distinctiveness", type=float, default=1.0, help="1 is that of a real face (default: 1)")
    options.add_seed(command)

    rated = f"{photos} \\\n    --table people.csv --trait rating --hold age --apply-to photos/a.jpg"
    command = add_kind(_trait, "+", rated)
    add = command.add_argument
    _add_table(command, required=True)
    add("--person", metavar="COLUMN", help="says whose each row is, if people have several (default: found)")
    add("--trait", required=True, metavar="COLUMN", help="numbers, or two words")
    add("--hold", nargs="+", default=[], metavar="COLUMN", help="columns to hold fixed")
    add("--nuisance", action="store_true", help="let it change skin tone, lighting and the mouth's opening")
    add("--apply-to", nargs="+", required=True, metavar="FACE", help="the faces to change")
    levels = "1 is what goes with one more standard deviation (default: -3 to 3, as far as a face can go)"
    add("--levels", nargs="+", type=float, metavar="SD", help=levels)
    options.add_seed(command)

    add_kind(_distances, "+", photos).set_defaults(run=_distances)


def _add_table(command: ArgumentParser, required: bool) -> None:
    command.add_argument("--table", type=Path, required=required, metavar="CSV", help="a row for each person")
    command.add_argument("--key", metavar="COLUMN", help="holds how the files' names start (default: found)")


def _add_presentation(command: ArgumentParser) -> None:
    def luminance(text: str) -> str | float:
        return text if text == "match" else float(text)

    add = command.add_argument_group("presentation").add_argument
    add("--region", choices=REGIONS, default="face", help="of photographs to show (default: face)")
    add(
        "--margin", type=float, metavar="SHARE", help="crop to the face and this share of its height round it"
    )
    add("--background", default="gray", help="a colour, such as white (default: gray)")
    add("--align", choices=ALIGNMENTS, help="for photographs (default: eyes)")
    add("--luminance", type=luminance, help="'match', or a mean relative luminance such as 0.3")
    add("--size", type=int, metavar="PIXELS", help="the pictures' height")
    add("--view", dest="yaw", type=float, default=0.0, help="the yaw to draw, in degrees (default: 0)")


def run(arguments: Namespace) -> None:
    settings = {field.name: getattr(arguments, field.name) for field in fields(Presentation)}
    presentation = Presentation(**settings)
    faces = arguments.make(_open_space(arguments), arguments)
    folder = _out_folder(output.file_names(faces, presentation), arguments)
    output.write(faces, folder, presentation, overwrite=arguments.overwrite, progress=True)
    print(f"Wrote {len(faces)} to {folder}; see {folder / output.SHEET}")


def _morph(space: Space, arguments: Namespace) -> list[Face]:
    """A continuum in equal angular steps."""
    if folder := next((word for word in arguments.faces if Path(word).is_dir()), None):
        raise ValueError(f"{folder} is a folder; a morph is between two faces, such as two averages")
    a, b = _read_faces(space, arguments.faces, arguments.check)
    return _continuum(a, b, arguments)


def _antiface(space: Space, arguments: Namespace) -> list[Face]:
    """A face and its opposite; with --via or --linear, the continuum between."""
    face = _read_face(space, arguments.faces[0], arguments.check)
    opposite = stimuli.antiface(face, part=arguments.part)
    return _continuum(face, opposite, arguments) if arguments.via or arguments.linear else [face, opposite]


def _average(space: Space, arguments: Namespace) -> list[Face]:
    """An average that keeps distinctiveness and skin texture."""
    if bool(arguments.by) != bool(arguments.table):
        raise ValueError("--by and --table need each other")
    faces = _read_faces(space, arguments.faces, arguments.check)
    groups = {"average": faces}
    if arguments.by:
        key = _key(faces, [arguments.by], arguments)
        groups = stimuli.group_by(faces, arguments.table, arguments.by, key=key)
    settings = {"linear": arguments.linear, "karcher": arguments.karcher, "part": arguments.part}
    return [
        stimuli.average(group, arguments.weights, **settings).named(name) for name, group in groups.items()
    ]


def _transform(space: Space, arguments: Namespace) -> list[Face]:
    """Faces moved by a percentage of the difference between two prototypes."""
    start, end = (
        stimuli.average(_read_faces(space, words, arguments.check), linear=True).named(
            "+".join(Path(word).stem for word in words)
        )
        for words in (arguments.start, arguments.end)
    )
    return _each(space, arguments, stimuli.transform, start, end, arguments.percent)


def _symmetrize(space: Space, arguments: Namespace) -> list[Face]:
    """Photographs with a percentage of their asymmetry taken away."""
    return _each(space, arguments, stimuli.symmetrize, arguments.percent)


def _caricature(space: Space, arguments: Namespace) -> list[Face]:
    """Faces more or less distinctive."""
    return _each(space, arguments, stimuli.caricatures, arguments.factors)


def _random(space: Space, arguments: Namespace) -> list[Face]:
    """Random identities, or pairs at a set angle."""
    settings = {"rng": arguments.seed, "distinctiveness": arguments.distinctiveness}
    if arguments.angle is None:
        faces = stimuli.random_faces(space, arguments.count, **settings)
    else:
        faces = list(chain(*stimuli.random_pairs(space, arguments.count, arguments.angle, **settings)))
    return [face.named(face.name, seed=arguments.seed) for face in faces]


def _trait(space: Space, arguments: Namespace) -> list[Face]:
    """A continuum along a trait, which is learned from faces and a table."""
    faces = _read_faces(space, arguments.faces, arguments.check)
    settings = {name: getattr(arguments, name) for name in ("trait", "hold", "person", "part", "nuisance")}
    key = _key(faces, [arguments.trait, *arguments.hold], arguments)
    trait = stimuli.learn_trait(faces, arguments.table, key=key, rng=arguments.seed, **settings)
    print(f"Read {len(faces)} faces. {options.summary(trait)}")
    changed = _read_faces(space, arguments.apply_to, arguments.check)
    return list(chain(*(trait.apply(face, arguments.levels) for face in changed)))


def _distances(arguments: Namespace) -> None:
    """Matrices of angular, Euclidean and radial distances."""
    space = _open_space(arguments)
    faces = _read_faces(space, arguments.faces, arguments.check)
    names = [f"{metric}.csv" for metric in METRICS]
    folder = _out_folder(names, arguments)
    record = output.provenance(space)
    with sets.replacing_set(folder, names, record, arguments.overwrite) as draft:
        for metric, name in zip(METRICS, names, strict=True):
            output.write_distances(faces, draft / name, metric, part=arguments.part)
    print(f"Wrote {', '.join(names)} to {folder}")


def _each(space: Space, arguments: Namespace, make: Callable[..., list[Face]], *settings: Any) -> list[Face]:
    faces = _read_faces(space, arguments.faces, arguments.check)
    return [made for face in faces for made in make(face, *settings, part=arguments.part)]


def _continuum(a: Face, b: Face, arguments: Namespace) -> list[Face]:
    via = _read_face(a.space, arguments.via, arguments.check) if arguments.via else None
    settings = {"linear": arguments.linear, "part": arguments.part, "keep": vars(arguments).get("keep")}
    return stimuli.morph(a, b, arguments.steps, via=via, **settings)


def _key(faces: list[Face], columns: list[str], arguments: Namespace) -> str:
    key = People(faces, arguments.table, columns, arguments.key).key
    print(f"The faces are found in {arguments.table} by its column {key!r}")
    return key


def _open_space(arguments: Namespace) -> Space:
    """The space that ``--model`` names, trained now on a folder of photographs or on a morph's own two."""
    name, components = arguments.model, arguments.components
    if name == "synthetic" and arguments.make is _morph and all(map(_is_photograph, arguments.faces)):
        beside = [landmarks_beside(face) for face in arguments.faces]
        files = next(((a, b) for a, b in product(*beside) if a.suffix.lower() == b.suffix.lower()), None)
        if files is None and all(beside):
            raise ValueError("the two photographs' landmark files must be of one kind")
        marks = files or [next(iter(each), None) for each in beside]
        given = list(zip(map(Path, arguments.faces), marks, strict=True))
        pairs = zip(arguments.faces, landmarks_or_detected(given, progress=False), strict=True)
        return PhotoSpace.train(pairs, components, check=arguments.check)
    if Path(name).is_dir() and not options.holds_model(Path(name)):
        has_meshes = any(file.suffix.lower() in meshes.SUFFIXES for file in find_shapes(name))
        if has_meshes and not options.holds_photographs(Path(name)):
            raise ValueError(f"{name} holds meshes; make a model of them with facefold train, and give that")
        return PhotoSpace.train(name, components, check=arguments.check, progress=True)
    model = options.open_model(name, PhotoSpace, ff.ShapeModel)
    options.say_if_synthetic(name)
    if isinstance(model, ff.ShapeModel):
        return MeshSpace(model if components is None else model.truncate(components))
    if components is not None:
        raise ValueError(f"{name} is trained already; give --components to facefold train")
    return cast(PhotoSpace, model)


def _read_face(space: Space, word: str, check: bool) -> Face:
    """The face in a file, or the one of ``random:SEED``."""
    kind, _, seed = word.partition(":")
    if kind == "random" and seed.isdecimal():
        return stimuli.random_faces(space, 1, int(seed))[0].named(word)
    if isinstance(space, MeshSpace) and _is_photograph(word):
        raise _needs_photographs(f"{word} is a photograph")
    return space.face(word, check=check)


def _read_faces(space: Space, words: Iterable[str], check: bool) -> list[Face]:
    """The faces that words name, where a word may also be a folder. Folders tell namesakes apart."""
    faces, folders = list[Face](), list[str]()
    for word in words:
        if isinstance(space, MeshSpace) and options.holds_photographs(Path(word)):
            raise _needs_photographs(f"{word} holds photographs")
        if Path(word).is_dir():
            faces += space.faces(word, check=check, progress=True)
        else:
            faces.append(_read_face(space, word, check))
        folder = Path(word) if Path(word).is_dir() else Path(word).parent
        folders += [folder.absolute().name] * (len(faces) - len(folders))
    placed = [face.named(f"{folder}/{face.name}") for face, folder in zip(faces, folders, strict=True)]
    return placed if len({face.name for face in placed}) > len({face.name for face in faces}) else faces


def _out_folder(names: list[str], arguments: Namespace) -> Path:
    """Where these files go: by default, a folder of their own. No input's set is replaced."""
    folder: Path = arguments.out
    if folder is arguments.usual_out and not arguments.overwrite:
        numbered = (Path(f"{arguments.out}_{number}") for number in count(2))
        folder = next(each for each in chain([folder], numbered) if not any(each.glob("*")))
    touched = (folder / name for name in chain(names, sets.earlier_set(folder)))
    options.protect_inputs(touched, _files_read(arguments))
    return folder


def _files_read(arguments: Namespace) -> Iterator[Path]:
    """The files named on the command line, their namesakes, and the files in the folders named."""
    given = vars(arguments)
    lists = (given.get(name, ()) for name in ("faces", "apply_to", "start", "end"))
    words = chain(map(given.get, ("model", "table", "via")), *lists)
    for path in (Path(word) for word in words if word):
        if path.is_dir():
            yield from path.iterdir()
        elif path.exists():
            yield from (file for file in path.parent.iterdir() if file.stem == path.stem)


def _is_photograph(word: str) -> bool:
    return Path(word).suffix.lower() in images.SUFFIXES


def _needs_photographs(reason: str) -> ValueError:
    return ValueError(f"{reason}, so --model must be a folder of photographs, or trained on one")
