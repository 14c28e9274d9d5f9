"""One job, done by facefold and by its peers, timed side by side."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Call = Callable[[], Any]


@dataclass(frozen=True)
class Race:
    """A module in this folder yields these from its ``races()``."""

    job: str
    ours: Call
    peers: dict[str, Call]
    # How many times as fast as the fastest peer facefold is meant to be.
    target: float
    # Given our result and one peer's, it raises unless they agree, and may return a note on accuracy.
    check: Callable[[Any, Any], str | None]


@dataclass(frozen=True)
class Outcome:
    """Our time and the fastest peer's, in seconds, and the check's note on that peer."""

    ours: float
    peer: float
    peer_name: str
    note: str


def run(race: Race, seconds: float = 1.0, rounds: int = 5) -> Outcome:
    """Check the results, then time the entrants in turns, so that a slow spell falls on all alike."""
    result = race.ours()
    notes = {name: race.check(result, peer()) for name, peer in race.peers.items()}
    entrants = [race.ours, *race.peers.values()]
    turns = [[fastest(call, seconds / rounds) for call in entrants] for _ in range(rounds)]
    ours, *peers = map(min, zip(*turns, strict=True))
    peer, name = min(zip(peers, race.peers, strict=True))
    return Outcome(ours, peer, name, notes[name] or "")


def fastest(call: Call, seconds: float) -> float:
    """The shortest of as many calls as fit in the time, and at least one."""
    times, deadline = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
