"""Where each value lives, by the rows of the listing."""

from __future__ import annotations

from typing import NamedTuple

from backsaw.mir.code import SPILL_AREA, Block, Instr, Register
from backsaw.mir.function import Function
from backsaw.mir.locations import Locations, Place
from backsaw.mir.printer import slot_name


class Bar(NamedTuple):
    """From the row that writes the place to the last that reads it. `value` numbers the virtual register."""

    place: str
    start: int
    end: int
    value: int


def live_ranges(function: Function, locations: Locations, rows: dict[Instr | Block, int]) -> list[Bar]:
    """Sorted by place: the registers in the allocator's order, then the spill slots."""
    registers = [register for bank in function.target.banks for register in bank.registers]
    places: list[Place] = [*registers, *(slot for slot in function.frame.slots if slot.area == SPILL_AREA)]
    found: dict[Place, list[Bar]] = {place: [] for place in places}
    for block in function.blocks:
        for each in locations.ranges(block):
            if (place := each.place) in found:
                name = place.name if isinstance(place, Register) else slot_name(place)
                found[place].append(Bar(name, rows[block] + each.first, rows[block] + each.last + 1, each.value.number))
    return [bar for bars in found.values() for bar in bars]
