"""Regular expressions that the build has compiled. Importing `re` and compiling them would take 8 ms of each start.

The build stores the engine's program for each call of `regex` that is made on import, or whose argument is a constant.
A program is found by its whole pattern, so none can go stale.
"""

from __future__ import annotations

import _sre  # type: ignore[import-not-found, unused-ignore]
import marshal

from backsaw.compiled import REGEXES
from backsaw.stdlib import TYPE_CHECKING, cache

if TYPE_CHECKING:
    from re import Pattern


@cache
def regex(pattern: str) -> Pattern[str]:
    """The same as `re.compile`."""
    arguments = REGEXES.get((_sre.MAGIC, pattern))
    if arguments is None:
        import re

        return re.compile(pattern)
    compiled: Pattern[str] = _sre.compile(pattern, *marshal.loads(arguments))
    return compiled
