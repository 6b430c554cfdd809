"""What the interrupt handlers of all targets share. Like frame.hooks, this file is never compiled.

A handler counts every register as callee-saved, so it saves those that it writes and those that its calls may.
Machine state that no store can reach, such as the floating-point status, goes to the stack through an integer register.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from backsaw.errors import Unsupported
from backsaw.machine.target import Target
from backsaw.mir.code import Instr, Register, RegisterSet
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function, round_up
from backsaw.mir.ops import Op


class State(NamedTuple):
    """A word of machine state. `read` has one result and `write` one source."""

    read: Op
    write: Op


class _Kept:
    """The states that one handler saves."""

    offsets: dict[State, int]  # from the stack pointer at entry
    carrier: Register


def every_register(target: Target) -> RegisterSet:
    """Those that the allocator or a prologue may write. Of two that overlap, the wider stands for both."""
    registers = list(target.callee_saved.registers)
    taken = target.callee_saved.mask
    for bank in sorted(target.banks, key=lambda bank: (bank is not target.banks[0], -bank.size)):
        for register in bank.registers:
            if not register.mask & taken:
                registers.append(register)
                taken |= register.mask
    return RegisterSet(registers)


def check_signature(function: Function) -> None:
    signature = function.signature
    if signature.parameters or signature.variadic or signature.result.leaves:
        raise Unsupported("an interrupt handler takes no arguments and returns nothing")


def instructions(function: Function) -> Iterator[Instr]:
    return (instr for block in function.blocks for instr in block.instrs)


def choose_carrier(function: Function, spare: Register) -> None:
    """Before the saves are placed: an integer register that is saved anyway, or else `spare`, which then is."""
    saved, integers = function.frame.saved, function.target.banks[0].registers
    carrier = function.record(_Kept).carrier = next((one for one in saved if one in integers), spare)
    if carrier not in saved:
        saved.insert(0, carrier)


def place_states(function: Function, states: Sequence[State]) -> None:
    """Below the saved registers."""
    frame, word = function.frame, function.word.bits // 8
    top = round_up(frame.reserved_top + frame.save_size, word)
    function.record(_Kept).offsets = {state: -top - word * (index + 1) for index, state in enumerate(states)}
    frame.save_size = top + word * len(states) - frame.reserved_top


def kept_states(function: Function) -> list[State]:
    return list(function.record(_Kept).offsets)


def save_state(e: Emitter, state: State, depth: int, carrier: Register | None = None) -> Register:
    """Gives the register that still holds it."""
    kept, target = e.function.record(_Kept), e.function.target
    carrier = carrier or kept.carrier
    e.emit(state.read, carrier)
    e.emit(target.banks[0].store, carrier, target.stack_pointer, depth + kept.offsets[state])
    return carrier


def restore_state(e: Emitter, state: State, depth: int, carrier: Register | None = None) -> None:
    kept, target = e.function.record(_Kept), e.function.target
    carrier = carrier or kept.carrier
    e.emit(target.banks[0].load, carrier, target.stack_pointer, depth + kept.offsets[state])
    e.emit(state.write, carrier)
