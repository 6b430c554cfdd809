"""Where each value lives, by the rows of the listing."""

from __future__ import annotations

from typing import NamedTuple

from backsaw.mir.code import SPILL_AREA, Block, Instr, Register
from backsaw.mir.function import Function
from backsaw.mir.locations import Locations, Place
from backsaw.mir.printer import slot_name


class Bar(NamedTuple):
    """From the row that writes the place to the last that reads it. `value` numbers the virtual register."""

    start: int
    end: int
    value: int


def live_ranges(function: Function, locations: Locations, rows: dict[Instr | Block, int]) -> dict[str, list[Bar]]:
    """By place: the registers in the allocator's order, then the spill slots. A bar runs on into the next block."""
    registers = [register for bank in function.target.banks for register in bank.registers]
    places: list[Place] = [*registers, *(slot for slot in function.frame.slots if slot.area == SPILL_AREA)]
    lanes: dict[Place, list[Bar]] = {place: [] for place in places}
    latest: dict[tuple[Place, int], int] = {}  # where in its lane
    for block in function.blocks:
        for each in locations.ranges(block):
            bars = lanes.get(each.place)
            if bars is None:
                continue
            bar = Bar(rows[block] + each.first, rows[block] + each.last + 1, each.value.number)
            at = latest.get((each.place, bar.value))
            if at is not None and each.first == 0 and bars[at].end == bar.start:
                bars[at] = bars[at]._replace(end=bar.end)
            else:
                latest[each.place, bar.value] = len(bars)
                bars.append(bar)
    return {_name(place): bars for place, bars in lanes.items() if bars}


def _name(place: Place) -> str:
    return place.name if isinstance(place, Register) else slot_name(place)
