"""Guesses how often each block runs, for one call of the function.

Each loop, from the inside out, spreads one entry over its blocks; what comes back to the header gives its trips.
"""

from __future__ import annotations

from typing import Final

from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Block, Loop

COLD_WEIGHT: Final = 0.0005
EXIT_WEIGHT: Final = 0.07
UNLIKELY: Final = 0.375
MOST_TRIPS: Final = 32.0


def total_of(numbers: list[float]) -> float:
    """Compiled code needs a float, which `sum` does not give for an empty list."""
    total = 0.0
    for number in numbers:
        total += number
    return total


def estimate_frequencies(blocks: list[Block], loops: list[Loop]) -> None:
    for block in reversed(blocks):
        if len(block.chances) != len(block.successors):
            _guess_chances(block)
    for loop in loops:
        returning = _propagate(loop.blocks, 1.0)
        loop.trips = 1 / max(1 - returning, 1 / MOST_TRIPS)
    _propagate(blocks, 1.0)


def flatten_frequencies(blocks: list[Block], power: float) -> None:
    """Where size matters, an instruction costs about the same wherever it stands. Busy blocks still count more."""
    for block in blocks:
        block.frequency = block.frequency**power


def _propagate(blocks: list[Block], entry: float) -> float:
    """Spreads frequency along forward edges, and gives how much returns to the first block."""
    first = blocks[0]
    last_index = blocks[-1].index
    for block in blocks:
        block.frequency = 0.0
    first.frequency = entry
    returning = 0.0
    for block in blocks:
        if block is not first and block.loop is not None and block.loop.header is block:
            block.frequency *= block.loop.trips
        block.frequency = min(max(block.frequency, 1e-9), 1e12)
        for index, successor in enumerate(block.successors):
            flow = block.frequency * block.chances[index]
            if successor is first:
                returning += flow
            elif block.index < successor.index <= last_index:
                successor.frequency += flow
    return returning


def _guess_chances(block: Block) -> None:
    successors = block.successors
    if len(successors) == 1:
        block.chances = [1.0]
        block.cold = block.cold or successors[0].cold
        return
    total, all_cold = 0.0, True
    for successor in successors:
        total += _weight(block, successor)
        all_cold = all_cold and successor.cold
    block.cold = block.cold or all_cold
    if len(successors) == 2 and _weight(block, successors[0]) == _weight(block, successors[1]):
        chance = _chance_of_condition(block)
        block.chances = [chance, 1 - chance]
    else:
        block.chances = [_weight(block, successor) / total for successor in successors]


def _weight(block: Block, successor: Block) -> float:
    leaves = block.loop is not None and not block.loop.contains(successor)
    return COLD_WEIGHT if successor.cold else EXIT_WEIGHT if leaves else 1.0


def _chance_of_condition(block: Block) -> float:
    """Values are seldom equal to a given other, and seldom negative."""
    branch = block.instrs[-1]
    test = branch.args[0].definition if branch.op is G.BRANCH else None
    if test is None or len(test.args) != 2:
        return 0.5
    against_sign = test.args[1].kind == CONSTANT and 0 <= test.args[1].number <= 1
    if (test.op is G.EQ or test.op is G.NE) and test.args[0].defined_by(G.AND) is not None:
        return 0.5
    if test.op is G.EQ or test.op is G.FOEQ or test.op is G.FUNO or (test.op is G.SLT and against_sign):
        return UNLIKELY
    if test.op is G.NE or test.op is G.FUNE or test.op is G.FORD or (test.op is G.SGE and against_sign):
        return 1 - UNLIKELY
    return 0.5
