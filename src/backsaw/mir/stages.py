"""What holds for a function's code between passes. `check.function` verifies it."""

from typing import Final

GENERIC: Final = 0  # generic operations on any type, in SSA form
LEGAL: Final = 1  # every type has a bank, and every operation a pattern
SELECTED: Final = 2  # machine instructions, still in SSA form
ALLOCATED: Final = 3  # physical registers only
LAID_OUT: Final = 4  # blocks fall through, and branches have labels
