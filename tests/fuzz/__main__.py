"""Fuzz parsers with atheris: python -m tests.fuzz [--seconds 600] [--work FOLDER] [PARSER ...]

Each parser runs in a process of its own, and gets one line of report. Its corpus, its log and any input that
made it fail stay in the work folder, and a later run carries on from that corpus.
"""

import argparse
import re
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path


def fuzz(name, work, seconds):
    import atheris

    with atheris.instrument_imports(include=["facefold"]):
        from tests.fuzz import parsers

    parser, corpus = parsers.PARSERS[name], work / name
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(parser.seeds()):
        (corpus / f"seed{number}").write_bytes(seed)
    folder = Path(tempfile.mkdtemp(dir=work, prefix=f"{name}-files-"))
    parsers.add_companions(folder)
    warnings.simplefilter("error", RuntimeWarning)
    options = {
        "max_total_time": seconds,
        "timeout": 60,
        "rss_limit_mb": 1024,
        "print_final_stats": 1,
        "artifact_prefix": f"{corpus}-",
    }
    flags = [f"-{option}={value}" for option, value in options.items()]
    atheris.Setup([sys.argv[0], str(corpus), *flags], lambda data: parsers.check(parser, folder, data))
    atheris.Fuzz()


def supervise(name, work, seconds):
    """Run one parser's process, report on it, and say whether it found nothing."""

    def clocks():
        return time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    log, before = work / f"{name}.log", clocks()
    with log.open("w") as output:
        command = [
            sys.executable,
            "-m",
            "tests.fuzz",
            "--here",
            f"--work={work}",
            f"--seconds={seconds}",
            name,
        ]
        status = subprocess.run(command, stdout=output, stderr=output, check=False).returncode
    wall, cpu = (end - start for start, end in zip(before, clocks(), strict=True))
    counts = re.findall(r"number_of_executed_units: (\d+)", log.read_text(errors="replace")) or [0]
    verdict = f"FAILED, see {log}" if status else "clean"
    print(
        f"{name:9} {wall:5.0f} s wall {cpu:5.0f} s CPU {int(counts[0]):10,} executions  {verdict}", flush=True
    )
    return not status


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("names", nargs="*", metavar="PARSER", help="by default, all in parsers.py")
    options.add_argument("--seconds", type=int, default=600)
    options.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "facefold-fuzz")
    options.add_argument("--here", action="store_true", help="run one parser in this process")
    arguments = options.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    if arguments.here:
        fuzz(*arguments.names, arguments.work, arguments.seconds)
    from tests.fuzz.parsers import PARSERS

    results = [supervise(name, arguments.work, arguments.seconds) for name in arguments.names or PARSERS]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
