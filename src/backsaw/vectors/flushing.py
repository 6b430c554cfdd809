"""For units whose float arithmetic takes a subnormal for zero."""

from backsaw.ir.code import REASSOCIATE
from backsaw.select.matcher import Match


def may_flush(match: Match) -> bool:
    """A pattern's guard: the function's denormal mode allows that, or the operation's fast-math flags do."""
    attributes, origin = match.function.source.attributes, match.instr.origin
    mode = attributes.get("denormal-fp-math-f32") or attributes.get("denormal-fp-math", "")
    return set(mode.split(",")) == {"preserve-sign"} or (origin is not None and origin.flags & REASSOCIATE != 0)
