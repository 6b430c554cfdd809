"""The largest input that the parser accepts."""

from typing import Final

MAX_INTEGER_BITS: Final = 65536
MAX_LANES: Final = 65536
MAX_VECTOR_BITS: Final = 1 << 22
MAX_MEMBERS: Final = 1 << 20  # of an aggregate used as a value, which becomes that many values; memory has no limit
MAX_NESTING: Final = 100  # of types and of constants; passes may recurse over both
