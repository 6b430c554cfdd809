"""Lets an instruction read memory itself, where a load before it fills a register for that instruction alone.

    mov r, [slot]; add a, r                     becomes     add a, [slot]
    mov r, [slot]; add r, 1; mov [slot], r      becomes     add [slot], 1

Selection has done so for the program's own loads. This serves reloads, and what only allocation has brought together.

Needs: `Block.live_in`, as "copies" leaves it; compound addresses. Spoils: nothing.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.mir import generic as G
from backsaw.mir.code import ABSENT, RELOAD, SPILL, Instr, Register, Value, immediate
from backsaw.mir.function import Function
from backsaw.mir.ops import CHEAP, Op
from backsaw.mir.physical import live_out, units_of, units_read, units_written, without
from backsaw.select.bundles import bundled

FARTHEST: Final = 6  # moves between a load and its reader


@final
class Form:
    """`op` has the sources of another instruction but for `source`, and then an address at which it reads `size`."""

    def __init__(self, source: int, size: int, op: Op) -> None:
        self.source = source
        self.size = size
        self.op = op


@final
class Folding:
    """For a little-endian target, on which an instruction may read fewer bytes than the load did."""

    def __init__(self) -> None:
        self.loads: dict[Op, int] = {}  # with the bytes that each reads
        self.forms: dict[Op, list[Form]] = {}
        self.updates: dict[Op, Op] = {}  # on a whole slot in place: the second source, if any, then the address

    def add(self, op: Op, source: int, size: int, form: Op) -> None:
        self.forms.setdefault(op, []).append(Form(source, size, form))

    def apply(self, function: Function) -> None:
        """The pass."""
        if not function.level:
            return
        for block in function.blocks:
            instrs = block.instrs
            if self._has_candidate(instrs):
                self._fold_in(instrs, live_out(block), function)

    def _has_candidate(self, instrs: list[Instr]) -> bool:
        for instr in instrs:  # noqa: SIM110
            if instr.access is not None and instr.op in self.loads:
                return True
        return False

    def _fold_in(self, instrs: list[Instr], live: int, function: Function) -> None:
        stack_pointer = function.target.stack_pointer
        done: list[Instr] = []
        while instrs:
            instr = instrs.pop()
            if instr.role == SPILL:
                update = self._update(instrs, instr, live)
                if update is not None:
                    if function.locations is not None:
                        function.locations.replaced(instr, update)
                    instr = update
            else:
                forms = self.forms.get(instr.op.first or instr.op)
                if forms is not None:
                    for form in forms:
                        if self._fold(instrs, instr, form, live, stack_pointer):
                            break
            live = without(live, units_written(instr)) | units_read(instr)
            done.append(instr)
        done.reverse()
        instrs.extend(done)

    def _fold(self, before: list[Instr], instr: Instr, form: Form, live: int, stack_pointer: Register) -> bool:
        register, op = instr.args[form.source], instr.op
        others = instr.args[: form.source] + instr.args[form.source + 1 :]
        if not isinstance(register, Register) or register.mask & (
            without(live, units_written(instr)) | units_of(others)
        ):
            return False
        at = _loader(before, register, stack_pointer)
        if at < 0 or self.loads.get(before[at].op, 0) < form.size or not before[at].is_removable:
            return False
        load = before.pop(at)
        end = len((op.first or op).args) - 1
        instr.op = form.op if op.second is None else bundled(form.op, op.second)
        instr.args, instr.access = others[:end] + _address(load) + others[end:], load.access
        return True

    def _update(self, before: list[Instr], spill: Instr, live: int) -> Instr | None:
        if len(before) < 2:
            return None
        load, change, register = before[-2], before[-1], spill.args[0]
        if load.role != RELOAD or load.args[0] is not spill.args[1] or load.result is not register:
            return None
        form = self.updates.get(change.op)
        if form is None or change.result is not register or units_written(load) & (live | units_of(change.args[1:])):
            return None
        del before[-2:]
        change.op, change.defs, change.args, change.access = form, [], change.args[1:] + _address(load), load.access
        return change


def _loader(before: list[Instr], register: Register, stack_pointer: Register) -> int:
    """The index of what wrote the register, if only moves follow it and none needs it or changes its sources."""
    written = 0
    for at in range(len(before) - 1, max(len(before) - 1 - FARTHEST, -1), -1):
        instr = before[at]
        if units_written(instr) & register.mask:
            return -1 if units_read(instr) & written else at
        is_move = instr.op is G.COPY or instr.role == RELOAD or instr.op.flags & CHEAP != 0
        if not is_move or units_read(instr) & register.mask or instr.result is stack_pointer:
            break
        written |= units_written(instr)
    return -1


def _address(load: Instr) -> list[Value]:
    return load.args if len(load.args) == 4 else load.args + [ABSENT, immediate(0)]
