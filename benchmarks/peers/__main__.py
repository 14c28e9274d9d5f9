"""Print how many times as fast facefold is as the fastest peer at each job, on one thread.

example: FACEFOLD_TEST_DATA=data python -m benchmarks.peers normals warp
"""

import argparse
import os
import pkgutil
from importlib import import_module
from pathlib import Path

from .race import run, spell

THREAD_SETTINGS = ("OMP", "OPENBLAS", "MKL", "NUMBA", "OPENCV_FOR_THREADS", "IGL", "TBB")


def main() -> None:
    modules = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    topics = [name for name in modules if name not in ("__main__", "race")]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "topics", nargs="*", metavar="TOPIC", help=f"some of {', '.join(topics)}; default all"
    )
    parser.add_argument("--match", default="", help="only jobs with this in their name")
    arguments = parser.parse_args()

    # Libraries read these when they are first imported. llvmpipe counts threads beside the caller's.
    os.environ.update({f"{name}_NUM_THREADS": "1" for name in THREAD_SETTINGS}, LP_NUM_THREADS="0")
    print("| Job | facefold | Fastest peer | Its time | Times as fast | Target | Accuracy |")
    print("|---|--:|---|--:|--:|--:|---|")
    for topic in arguments.topics or topics:
        for race in import_module(f"{__package__}.{topic}").races():
            if arguments.match in race.job:
                result = run(race)
                ratio = result.peer / result.ours
                target = f"{race.target:g}{' (missed)' * (ratio < race.target)}"
                cells = race.job, spell(result.ours), result.peer_name, spell(result.peer), f"{ratio:.1f}"
                print("|", " | ".join([*cells, target, result.note]), "|", flush=True)


if __name__ == "__main__":
    main()
