"""The ``facefold`` command. Each subcommand is a module with ``add_arguments`` and ``run``."""

import argparse
import re
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib import import_module

import facefold as ff

# What a user's files or machine can cause, as opposed to a fault in facefold.
BAD_INPUT = ValueError, OSError, ImportError, MemoryError

COMMANDS = {
    "demo": "write a web page that shows both papers at work; needs no files",
    "train": "build a model from meshes, photographs or a pose manifest",
    "fit": "fit a 3D model to a scan, a mesh, landmarks or a normal map",
    "register": "put one mesh's vertices on every scan in a folder",
    "compare": "map a difference between groups, from a model, or between sides",
    "landmarks": "find the landmarks of a folder of photographs",
    "track": "follow a head through a video: angles and blendshapes for every frame",
    "turn": "show the person in a photograph at other poses",
    "stimuli": "make morphs, averages, caricatures and other face-space stimuli",
    "info": "say what a file is and how it was understood, or describe this install",
}


def build_parser(commands: Sequence[str]) -> argparse.ArgumentParser:
    """The parser. Only the named commands' modules are imported, which keeps start-up quick."""
    parser = argparse.ArgumentParser(
        prog="facefold", description="Statistical face models.", epilog="example: facefold demo"
    )
    parser.add_argument("--version", action="version", version=f"facefold {ff.__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = subparsers.add_parser(
            name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if name in commands:
            module = import_module(f"{__name__}.{name}")
            command.description = module.__doc__
            command.set_defaults(run=module.run)
            module.add_arguments(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A failure is one line, never a traceback."""
    words = list(sys.argv[1:] if argv is None else argv)
    arguments = argparse.Namespace()
    try:
        build_parser(words[:1]).parse_args(words, arguments)
        with warnings.catch_warnings(), _tidy_if_killed():
            warnings.showwarning = lambda message, *_, **__: print(f"facefold: {message}", file=sys.stderr)
            return int(arguments.run(arguments) or 0)
    except KeyboardInterrupt:
        return 130
    except BAD_INPUT as error:
        print(f"facefold: {describe(error, arguments)}", file=sys.stderr)
        return 1


def describe(error: BaseException, arguments: argparse.Namespace) -> str:
    """An error as one line. If the command has --face, that stands for the library's arguments."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    line = " ".join(str(error).split()) or type(error).__name__
    return re.sub("with (face=|index), from", "with --face, from", line) if "face" in arguments else line


def _tidy_if_killed() -> ExitStack:
    """In this block SIGTERM unwinds the stack, as Ctrl-C does, so that unfinished files are taken away."""
    block = ExitStack()
    with suppress(ValueError):  # Only the main thread hears signals.
        earlier = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        block.callback(signal.signal, signal.SIGTERM, earlier)
    return block
