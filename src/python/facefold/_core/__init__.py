"""The compiled core, in the widest instruction set that this processor runs."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from . import cpu

INSTRUCTION_SETS = [name for name in cpu.instruction_sets() if find_spec(f"{__name__}.{name}")]
INSTRUCTION_SET = os.environ.get("FACEFOLD_INSTRUCTION_SET") or INSTRUCTION_SETS[-1]
if INSTRUCTION_SET not in INSTRUCTION_SETS:
    raise ValueError(f"FACEFOLD_INSTRUCTION_SET is {INSTRUCTION_SET!r}; this machine runs {INSTRUCTION_SETS}")

if TYPE_CHECKING:
    from . import appearance as appearance
    from . import fitting as fitting
    from . import io as io
    from . import layers as layers
    from . import magnitude as magnitude
    from . import nonrigid as nonrigid
    from . import normals as normals
    from . import render as render
    from . import surface as surface
    from . import terms as terms
    from . import threads as threads
    from . import warp as warp
else:
    _module = import_module(f"{__name__}.{INSTRUCTION_SET}")
    globals().update({name: topic for name, topic in vars(_module).items() if not name.startswith("_")})


def _default_thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(int(asked), cores) if asked.isdecimal() and int(asked) > 0 else cores


threads.set_count(_default_thread_count())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=threads.forget_workers)
