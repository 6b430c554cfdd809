"""Where a prologue keeps the registers that it saves, and how it tells unwinders.

A depth counts bytes down from the stack pointer at entry.
"""

from __future__ import annotations

from typing import Final

from backsaw.mir.code import Register, immediate
from backsaw.mir.directives import Directive, def_cfa_offset, restore, saved_at, together
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function, round_up

MOST_DWARF_NUMBERS: Final = 1 << 10


def _size_of(function: Function, register: Register) -> int:
    """A register that no bank holds may still overlap those of one, as a double does two singles."""
    bank = function.target.bank_of.get(register.type)
    return register.type.bits // 8 if bank is None else bank.size


def place_saves(function: Function, registers: list[Register], is_packed: bool = False) -> None:
    """One below the other, each as wide as its bank, and aligned unless packed. Sets `frame.save_size` too."""
    frame = function.frame
    depth = frame.reserved_top
    for register in registers:
        size = _size_of(function, register)
        depth = depth + size if is_packed else round_up(depth + size, size)
        frame.save_offsets[register] = -depth
    frame.save_size = depth - frame.reserved_top


def transfer_saves(e: Emitter, registers: list[Register], base: Register, depth: int, loads: bool) -> None:
    """Stores or loads each in its place, given the depth of `base`."""
    function = e.function
    for register in registers:
        bank = function.target.bank_of[register.type]
        offset = immediate(depth + function.frame.save_offsets[register])
        if loads:
            e.put(bank.load, [register], [base, offset])
        else:
            e.put(bank.store, [], [register, base, offset])


def is_described(function: Function) -> bool:
    """Where a target has unwind tables of its own, only debuggers read call frame information."""
    return function.target.assembly.uses_cfi or function.source.debug_location >= 0


def describe(e: Emitter, rule: Directive) -> None:
    if is_described(e.function):
        e.directive(rule)


def describe_saves(e: Emitter, registers: list[Register], are_restored: bool = False) -> None:
    function = e.function
    if not registers or not is_described(function):
        return
    known = function.target.save_rules
    rules: list[Directive] = []
    for register in registers:
        if register.dwarf < 0:
            continue
        offset = function.frame.save_offsets[register]
        key = register.dwarf if are_restored else offset * MOST_DWARF_NUMBERS + register.dwarf  # no offset is 0
        own = known.get(key)
        if own is None:
            parts = function.target.frames.described_as.get(register) or [(register, 0)]
            own = known[key] = [restore(part) if are_restored else saved_at(part, offset + at) for part, at in parts]
        rules.extend(own)
    e.directive(together(rules))


def describe_push(e: Emitter, registers: list[Register], depth: int, is_pop: bool = False) -> int:
    """After one instruction has moved both the registers and the stack pointer. Gives the new depth."""
    size = len(registers) * _size_of(e.function, registers[0])
    depth += -size if is_pop else size
    describe(e, def_cfa_offset(depth))
    describe_saves(e, registers, is_pop)
    return depth
