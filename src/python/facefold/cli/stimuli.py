"""Make face-space stimuli from photographs or from a 3D model.

--model is a folder of photographs with .tem or .pts files, a model trained from one, or any 3D model.
A FACE is a photograph with its landmark file beside it, a mesh in correspondence with the model, or
random:SEED. FACES may also be folders. Each run writes PNGs, meshes or landmarks, a contact sheet, an
animation, and stimuli.csv, which PsychoPy reads as conditions.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import cast

import facefold as ff

from ..io import images
from ..io.folders import find_photographs
from ..stimuli import Face, MeshSpace, PhotoSpace, Presentation, Space, output
from ..stimuli.face import PARTS
from ..stimuli.operations import METRICS
from ..stimuli.presentation import ALIGNMENTS
from . import options

Make = Callable[[Space, argparse.Namespace], list[Face]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: facefold stimuli morph --model photos photos/a.jpg photos/b.jpg"
    kinds = parser.add_subparsers(title="kinds", metavar="KIND", required=True)

    def kind(
        make: Make, example: str, *shared: Callable[[argparse.ArgumentParser], None]
    ) -> argparse.ArgumentParser:
        name = make.__name__
        epilog = f"example: facefold stimuli {name} {example}"
        command = kinds.add_parser(name, help=make.__doc__, description=make.__doc__, epilog=epilog)
        command.set_defaults(make=make)
        options.add_model(command)
        options.add_components(command)
        options.add_out(command, f"stimuli/{name}")
        for add in shared:
            add(command)
        return command

    command = kind(morph, "--model photos photos/a.jpg photos/b.jpg", _add_path, _add_part, _add_looks)
    command.add_argument("faces", nargs=2, metavar="FACE")

    command = kind(
        antiface, "--model photos photos/a.jpg --via photos/b.jpg", _add_path, _add_part, _add_looks
    )
    command.add_argument("faces", nargs=1, metavar="FACE")

    command = kind(
        average, "--model photos photos --table people.csv --by gender", _add_table, _add_part, _add_looks
    )
    command.add_argument("faces", nargs="+", metavar="FACES")
    command.add_argument("--linear", action="store_true", help="the usual, blander average, for comparison")
    command.add_argument(
        "--karcher", action="store_true", help="the paper's, which exaggerates what faces share"
    )
    choice = command.add_mutually_exclusive_group()
    choice.add_argument("--weights", nargs="+", type=float, metavar="W", help="one for each face")
    choice.add_argument("--by", metavar="COLUMN", help="make an average for each value in this column")

    command = kind(caricature, "--model photos photos/a.jpg --factors 0.5 1 1.5", _add_part, _add_looks)
    command.add_argument("faces", nargs="+", metavar="FACES")
    command.add_argument(
        "--factors", nargs="+", type=float, default=[0.5, 1, 1.5], metavar="K", help="1 is the face"
    )

    command = kind(random, "--count 6 --angle 30 --seed 1", options.add_seed, _add_looks)
    command.add_argument("--count", type=int, default=6, help="how many faces or pairs (default: 6)")
    command.add_argument("--angle", type=float, help="make pairs this many degrees apart")
    command.add_argument(
        "--distinctiveness", type=float, default=1.0, help="1 is that of a real face (default: 1)"
    )

    example = "--model photos photos --table people.csv --trait rating --hold age --apply-to a.jpg"
    command = kind(trait, example, _add_table, _add_part, _add_looks)
    command.add_argument("faces", nargs="+", metavar="FACES", help="the people to learn from")
    command.add_argument("--trait", required=True, metavar="COLUMN", help="numbers, or two words")
    command.add_argument("--hold", nargs="+", default=[], metavar="COLUMN", help="columns to hold fixed")
    command.add_argument("--apply-to", nargs="+", required=True, metavar="FACES", help="the faces to change")
    command.add_argument(
        "--levels",
        nargs="+",
        type=float,
        default=range(-3, 4),
        metavar="SD",
        help="(default: -3 to 3 deviations)",
    )

    command = kind(distances, "--model photos photos", _add_part)
    command.add_argument("faces", nargs="+", metavar="FACES")


def run(arguments: argparse.Namespace) -> None:
    faces = arguments.make(_open_space(arguments), arguments)
    if faces:
        looks = Presentation(**{field.name: getattr(arguments, field.name) for field in fields(Presentation)})
        options.protect_inputs(output.paths(faces, arguments.out), _inputs(arguments))
        output.write(faces, arguments.out, looks, progress=True)
        print(f"Wrote {len(faces)} to {arguments.out}; see {arguments.out / output.SHEET}")


def morph(space: Space, arguments: argparse.Namespace) -> list[Face]:
    """a continuum from one face to another, in equal angular steps"""
    a, b = (_face(space, word) for word in arguments.faces)
    return _continuum(a, b, arguments)


def antiface(space: Space, arguments: argparse.Namespace) -> list[Face]:
    """a face and its opposite; with --via or --linear, the continuum between them"""
    face = _face(space, arguments.faces[0])
    opposite = ff.stimuli.antiface(face, part=arguments.part)
    return _continuum(face, opposite, arguments) if arguments.via or arguments.linear else [face, opposite]


def average(space: Space, arguments: argparse.Namespace) -> list[Face]:
    """a weighted average that keeps distinctiveness and skin texture"""
    faces = _faces(space, arguments.faces)
    groups = {"average": faces}
    if arguments.by or arguments.table:
        groups = ff.stimuli.group_by(faces, _table(arguments, "by"), arguments.by, key=arguments.key)
    settings = {"linear": arguments.linear, "karcher": arguments.karcher, "part": arguments.part}
    return [
        ff.stimuli.average(group, arguments.weights, **settings).named(name) for name, group in groups.items()
    ]


def caricature(space: Space, arguments: argparse.Namespace) -> list[Face]:
    """faces made more or less distinctive"""
    faces = _faces(space, arguments.faces)
    return [
        made
        for face in faces
        for made in ff.stimuli.caricatures(face, arguments.factors, part=arguments.part)
    ]


def random(space: Space, arguments: argparse.Namespace) -> list[Face]:
    """random identities, or pairs of them at a set angle"""
    settings = {"rng": arguments.seed, "distinctiveness": arguments.distinctiveness}
    if arguments.angle is None:
        faces = ff.stimuli.random_faces(space, arguments.count, **settings)
    else:
        faces = [
            f
            for pair in ff.stimuli.random_pairs(space, arguments.count, arguments.angle, **settings)
            for f in pair
        ]
    return [face.named(face.name, seed=arguments.seed) for face in faces]


def trait(space: Space, arguments: argparse.Namespace) -> list[Face]:
    """a continuum along a trait that is learned from a table"""
    people, table = _faces(space, arguments.faces), _table(arguments, "trait")
    found = ff.stimuli.learn_trait(
        people, table, arguments.trait, arguments.hold, key=arguments.key, part=arguments.part
    )
    print(f"Learned from {found.people} of {len(people)} faces; r = {found.correlation:.2f} when left out")
    return [
        made for face in _faces(space, arguments.apply_to) for made in found.apply(face, arguments.levels)
    ]


def distances(space: Space, arguments: argparse.Namespace) -> list[Face]:
    """matrices of angular, Euclidean and radial distances"""
    faces = _faces(space, arguments.faces)
    files = {metric: arguments.out / f"{metric}.csv" for metric in METRICS}
    options.protect_inputs(files.values(), _inputs(arguments))
    arguments.out.mkdir(parents=True, exist_ok=True)
    for metric, file in files.items():
        ff.stimuli.write_distances(faces, file, metric, part=arguments.part)
        print(f"Wrote {file}")
    return []


def _add_path(command: argparse.ArgumentParser) -> None:
    command.add_argument("--steps", type=int, default=11, help="how many faces, with both ends (default: 11)")
    command.add_argument("--via", metavar="FACE", help="an identity to pass through")
    command.add_argument("--linear", action="store_true", help="go straight and not along the sphere")


def _add_part(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--part", choices=PARTS, default="both", help="what to use of photographs (default: both)"
    )


def _add_table(command: argparse.ArgumentParser) -> None:
    command.add_argument("--table", type=Path, metavar="CSV", help="a row for each person")
    command.add_argument("--key", metavar="COLUMN", help="holds how the files' names start (default: found)")


def _add_looks(command: argparse.ArgumentParser) -> None:
    def luminance(text: str) -> str | float:
        return text if text == "match" else float(text)

    looks = command.add_argument_group("presentation")
    looks.add_argument("--background", default="gray", help="a colour, such as white (default: gray)")
    looks.add_argument("--align", choices=ALIGNMENTS, help="for photographs (default: eyes)")
    looks.add_argument(
        "--luminance", type=luminance, help="'match', or a mean relative luminance such as 0.3"
    )
    looks.add_argument("--size", type=int, metavar="PIXELS", help="the pictures' height")
    looks.add_argument(
        "--view", dest="yaw", type=float, default=0.0, help="for meshes: the yaw to draw (default: 0)"
    )


def _open_space(arguments: argparse.Namespace) -> Space:
    name, count = arguments.model, arguments.components
    if Path(name).is_dir() and any(landmarks for _, landmarks in find_photographs(name)):
        return PhotoSpace.train(name, count, progress=True)
    model = options.open_model(name, PhotoSpace, ff.ShapeModel)
    if isinstance(model, ff.ShapeModel):
        return MeshSpace(model if count is None else model.truncate(count))
    if count is not None:
        raise ValueError(f"{name} is trained already; give --components to facefold train")
    return cast(PhotoSpace, model)


def _face(space: Space, word: str) -> Face:
    if word.startswith("random:") and word[7:].isdecimal():
        return ff.stimuli.random_faces(space, 1, int(word[7:]))[0].named(word)
    if isinstance(space, MeshSpace) and Path(word).suffix.lower() in images.SUFFIXES:
        raise ValueError(
            f"{word} is a photograph, so --model must be a folder of photographs, or trained on one"
        )
    return space.face(word)


def _faces(space: Space, words: list[str]) -> list[Face]:
    return [
        f for w in words for f in (space.faces(w, progress=True) if Path(w).is_dir() else [_face(space, w)])
    ]


def _continuum(a: Face, b: Face, arguments: argparse.Namespace) -> list[Face]:
    via = _face(a.space, arguments.via) if arguments.via else None
    return ff.stimuli.morph(a, b, arguments.steps, via=via, linear=arguments.linear, part=arguments.part)


def _table(arguments: argparse.Namespace, option: str) -> Path:
    if not (arguments.table and getattr(arguments, option)):
        raise ValueError(f"--{option} and --table need each other")
    return Path(arguments.table)


def _inputs(arguments: argparse.Namespace) -> Iterator[Path]:
    """The files named on the command line, those in the folders named, and their namesakes."""
    given = vars(arguments)
    for word in [
        arguments.model,
        given.get("table"),
        given.get("via"),
        *given.get("faces", ()),
        *given.get("apply_to", ()),
    ]:
        if word and (path := Path(word)).exists():
            yield from (
                path.iterdir() if path.is_dir() else (f for f in path.parent.iterdir() if f.stem == path.stem)
            )
