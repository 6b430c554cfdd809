"""The largest input that the parser accepts."""

from typing import Final

MAX_INTEGER_BITS: Final = 65536
MAX_LANES: Final = 65536
MAX_NESTING: Final = 100  # of types and of constants; passes may recurse over both
