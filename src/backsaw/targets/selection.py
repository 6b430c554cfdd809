"""Guards and operands that every target's patterns use."""

from collections.abc import Callable

from backsaw.mir.ops import Field
from backsaw.select.matcher import Match
from backsaw.select.patterns import Computed, Hole


def derived(part: Field | Hole, compute: Callable[[int], int]) -> Computed:
    """An immediate computed from the constant that `part` matched."""
    return Computed(lambda match: compute(match[part].number))


def runs_seldom(match: Match) -> bool:
    """In a busy loop, a constant or an address is better made once, before the loop."""
    return match.instr.block is None or match.instr.block.frequency < 2
