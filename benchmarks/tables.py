"""Results as the docs show them. It must not import NumPy, since the races set thread counts after it."""

from collections.abc import Iterable, Sequence
from itertools import chain


def table(header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Print a Markdown table, each row as it comes."""
    for row in chain([header, ["---"] * len(header)], rows):
        cells = (cell if isinstance(cell, str) else f"{cell:.3g}" for cell in row)
        print("|", " | ".join(cells), "|", flush=True)


def spell(seconds: float) -> str:
    """A time in its handiest unit."""
    scale, unit = (1e6, "us") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:.3g} {unit}"
