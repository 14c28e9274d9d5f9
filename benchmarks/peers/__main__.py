"""Print how many times as fast facefold is as the fastest peer at each job, on one thread.

example: FACEFOLD_TEST_DATA=data python -m benchmarks.peers normals warp
"""

import argparse
import os
import pkgutil
from importlib import import_module
from pathlib import Path

from ..tables import spell, table
from .race import Race, run

THREAD_SETTINGS = ("OMP", "OPENBLAS", "MKL", "NUMBA", "OPENCV_FOR_THREADS", "IGL", "TBB")
HEADER = ("Job", "facefold", "Fastest peer", "Its time", "Times as fast", "Target", "Accuracy")


def row(race: Race) -> list[str]:
    result = run(race)
    ratio = result.peer / result.ours
    target = f"{race.target:g}{' (missed)' * (ratio < race.target)}"
    times = spell(result.ours), result.peer_name, spell(result.peer)
    return [race.job, *times, f"{ratio:.1f}", target, result.note]


def main() -> None:
    modules = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    topics = [name for name in modules if name not in ("__main__", "race")]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "topics", nargs="*", metavar="TOPIC", help=f"some of {', '.join(topics)}; default all"
    )
    parser.add_argument("--match", default="", help="only jobs with this in their name")
    arguments = parser.parse_args()
    if unknown := set(arguments.topics) - set(topics):
        parser.error(f"no topic is called {min(unknown)!r}; they are {', '.join(topics)}")

    # Libraries read these when they are first imported. llvmpipe counts threads beside the caller's.
    os.environ.update({f"{name}_NUM_THREADS": "1" for name in THREAD_SETTINGS}, LP_NUM_THREADS="0")
    chosen = (import_module(f"{__package__}.{topic}") for topic in arguments.topics or topics)
    races = (race for module in chosen for race in module.races())
    table(HEADER, (row(race) for race in races if arguments.match in race.job))


if __name__ == "__main__":
    main()
