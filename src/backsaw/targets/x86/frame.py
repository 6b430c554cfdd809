"""Frames. From the top: the return address, the pushed registers with rbp first, saved vector registers, the slots."""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.frame.hooks import SteppedFrames
from backsaw.frame.prologue import move_stack_pointer
from backsaw.frame.saves import describe, describe_push
from backsaw.ir.types import I64
from backsaw.mir.code import ABSENT, Block, Instr, Register, immediate
from backsaw.mir.directives import def_cfa_offset
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.stdlib import Sequence
from backsaw.targets.x86 import fields as F
from backsaw.targets.x86 import floats
from backsaw.targets.x86 import instructions as X
from backsaw.targets.x86.instructions import Q
from backsaw.targets.x86.registers import R11, RAX, RBP, RBX, RCX, RSP, XMM

HUGE, LARGEST = 1 << 28, 1 << 40  # bytes of locals
LONGEST_STEP = 1 << 30


def _pushed(function: Function) -> list[Register]:
    return [register for register in function.frame.saved if register.type is I64]


def _stored(function: Function) -> list[Register]:
    """Only `preserve_all` keeps vector registers."""
    return [register for register in function.frame.saved if register.type is not I64]


def _may_change(function: Function, register: Register, leaving: Instr) -> bool:
    is_kept = function.callee_saved.overlaps(register) or function.frame.reserved & register.mask
    return leaving.op is X.RET and register not in leaving.args and not is_kept


class X86Frames(SteppedFrames):
    frame_pointer, base_pointer = RBP, RBX
    entry_size, red_zone = 8, 128
    repeats_prologue = packs_by_use = True
    return_address_offset, chain_offset = 8, 0
    longest_step, probe_registers = LONGEST_STEP, (R11,)

    def reserved(self, function: Function) -> Sequence[Register]:
        """In a huge frame, r11 serves the offsets that 32 bits cannot hold."""
        frame = function.frame
        return [R11] if sum([slot.size for slot in frame.slots], frame.outgoing.size + frame.align) > HUGE else []

    def table_pointers(self, function: Function) -> Sequence[Register]:
        return ()

    def allows_shrink_wrapping(self, function: Function) -> bool:
        """Probes take r11, which is free only at the entry."""
        return not function.frame.probe_step

    def plan(self, function: Function, body_size: int) -> None:
        frame = function.frame
        if body_size > LARGEST:
            raise Unsupported(f"the frame needs {body_size} bytes, and at most a tebibyte is supported")
        frame.saved.sort(key=lambda register: (register is not RBP, register.type is not I64))
        frame.frame_pointer_offset = -16
        frame.save_size = self.entry_size
        for register in frame.saved:
            frame.save_size += 8 if register.type is I64 else 16
            frame.save_offsets[register] = -frame.save_size

    def save_depth(self, function: Function) -> int:
        """A word of padding goes with the pushes."""
        frame, least = function.frame, super().save_depth(function)
        is_plain = not frame.needs_frame_pointer and not frame.probe_step and not _stored(function)
        return frame.size if is_plain and frame.size == least + 8 else least

    def add_constant(self, e: Emitter, to: Register, base: Register, number: int) -> None:
        while abs(number) > LONGEST_STEP:
            step = LONGEST_STEP if number > 0 else -LONGEST_STEP
            self.add_constant(e, to, base, step)
            base, number = to, number - step
        if to is base:
            e.emit(Q.arithmetic["add" if number > 0 else "sub"].immediate, to, to, abs(number))
        elif number:
            e.emit(Q.sum_immediate, to, base, number)
        else:
            e.emit(Q.move, to, base)

    def save(self, e: Emitter, depth: int) -> None:
        reached = self.entry_size
        for register in _pushed(e.function):
            e.put(X.PUSH, [RSP], [register, RSP])
            reached = describe_push(e, [register], reached)
        if depth - reached == 8:  # shorter than a subtraction
            e.put(X.PUSH, [RSP], [RAX, RSP])
            describe(e, def_cfa_offset(depth))
        else:
            move_stack_pointer(e, self, reached, depth, True)
        for register in _stored(e.function):
            e.emit(floats.WHOLE_SPILL, register, RSP, depth + e.function.frame.save_offsets[register])

    def restore(self, e: Emitter, depth: int, leaving: Instr) -> int:
        stored = _stored(e.function)
        for register in stored:
            e.emit(floats.WHOLE_RELOAD, register, RSP, depth + e.function.frame.save_offsets[register])
        reached = self.entry_size + 8 * len(_pushed(e.function))
        if depth - reached == 8 and _may_change(e.function, RCX, leaving):
            e.put(X.POP, [RCX, RSP], [RSP])
            describe(e, def_cfa_offset(reached))
        else:
            move_stack_pointer(e, self, depth, reached, True)
        for register in reversed(_pushed(e.function)):
            e.put(X.POP, [register, RSP], [RSP])
            reached = describe_push(e, [register], reached, True)
        return reached

    def realign(self, e: Emitter) -> None:
        if e.function.frame.align > 1 << 31:
            raise Unsupported("a local may be aligned to at most 2 GiB")
        e.emit(Q.arithmetic["and"].immediate, RSP, RSP, -e.function.frame.align)

    def probe_once(self, e: Emitter, again: Block) -> None:
        self.add_constant(e, RSP, RSP, -e.function.frame.probe_step)
        e.emit(X.ACCESSES[8].store_immediate, 0, RSP, 0, ABSENT, 0)
        e.emit(X.ACCESSES[8].cmp, RSP, R11)
        e.emit(X.JUMPS[F.EQUAL ^ 1], again)

    def clear(self, e: Emitter, registers: list[Register]) -> None:
        for register in registers:
            e.emit(*((X.CLEAR, register) if register.type is I64 else (floats.CLEAR, XMM[register.number])))

    def far_access(self, e: Emitter, instr: Instr, index: int, base: Register, offset: int) -> None:
        if not e.function.frame.reserved & R11.mask:
            raise Unsupported(f"an address in the frame is {offset} bytes away, far outside it")
        e.emit(X.SET_ANY, R11, offset)
        e.emit(Q.sum, R11, base, R11)
        instr.args[index : index + 2] = [R11, immediate(0)]
        e.append(instr)
