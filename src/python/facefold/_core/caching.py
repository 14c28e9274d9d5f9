"""`functools.cached_property` as it is from Python 3.12: without a lock.

Python 3.11 has one lock for all of a class's instances, so threads queue for it, and a child that is forked
while it is held waits for ever.
"""

import functools
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    def cached_property(method: Callable[[Any], Any]) -> functools.cached_property:
        cached = functools.cached_property(method)
        cached.lock = nullcontext()
        return cached
