"""Frames that save ra and the first few of s0 to s11 at once: by Zcmp's instructions, or by libgcc's routines.

    cm.push   {ra, s0-s1}, -32          call t0, __riscv_save_2
    ...                                 addi sp, sp, -16
                                        ...
                                        addi sp, sp, 16
    cm.popret {ra, s0-s1}, 32           tail __riscv_restore_2

Other saved registers lie below these, and are stored one by one. A function that neither suits has a plain frame.
"""

from abc import abstractmethod

from backsaw.frame.prologue import move_stack_pointer
from backsaw.frame.saves import describe, describe_saves, place_saves, transfer_saves
from backsaw.machine.fixed import fixed_registers
from backsaw.mir.code import Instr, Register, Symbol, immediate
from backsaw.mir.directives import def_cfa_offset
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function, round_up
from backsaw.mir.ops import CALLS, EFFECTS, Op
from backsaw.targets.riscv import instructions as R
from backsaw.targets.riscv.frame import RiscvFrames
from backsaw.targets.riscv.further_compression import POP, POP_AND_RETURN, PUSH
from backsaw.targets.riscv.registers import RA, SAVED, SP, X

_ORDER = [RA, *SAVED]
T0, T1 = X[5:7]
_CALL_BY_T0 = Op("call t0, {callee}", [], R.CALL.args, 0x00000317_000302E7, CALLS | EFFECTS, size=8)
_MOST_EXTRA = 48  # bytes that a push may lower the stack pointer by, beyond its registers


class _Batch:
    """The registers that one function saves at once, and how far that lowers the stack pointer."""

    def __init__(self) -> None:
        self.registers: list[Register] = []
        self.depth = 0


class _BatchedFrames(RiscvFrames):
    @abstractmethod
    def choose(self, function: Function, count: int) -> int:
        """How many registers to save at once, so as to cover the first `count`; 0 for a plain frame."""

    @abstractmethod
    def place(self, function: Function, batch: _Batch, others: list[Register], body_size: int) -> None:
        """Sets each save's offset, `frame.save_size` and the batch's depth."""

    @abstractmethod
    def save_batch(self, e: Emitter, batch: _Batch) -> Instr: ...

    @abstractmethod
    def leave_by_batch(self, e: Emitter, batch: _Batch) -> Instr:
        """Restores the registers and returns."""

    def plan(self, function: Function, body_size: int) -> None:
        super().plan(function, body_size)
        frame = function.frame
        count = max((index + 1 for index, register in enumerate(_ORDER) if register in frame.saved), default=0)
        if not count or frame.reserved_top or frame.probe_step:
            return
        registers = _ORDER[: self.choose(function, count)]
        if registers and not any(fixed_registers(function.target).overlaps(one) for one in registers):
            batch, others = function.record(_Batch), [one for one in frame.saved if one not in registers]
            batch.registers, frame.saved = registers, registers + others
            self.place(function, batch, others, body_size)

    def save_depth(self, function: Function) -> int:
        batch = function.record(_Batch)
        if batch.registers and len(batch.registers) == len(function.frame.saved):
            return batch.depth
        return max(super().save_depth(function), batch.depth)

    def save(self, e: Emitter, depth: int) -> None:
        batch = e.function.record(_Batch)
        if not batch.registers:
            super().save(e, depth)
            return
        saving = self.save_batch(e, batch)
        saving.defs.append(SP)
        saving.args += [SP, *batch.registers]
        describe(e, def_cfa_offset(batch.depth))
        describe_saves(e, batch.registers)
        others = e.function.frame.saved[len(batch.registers) :]
        move_stack_pointer(e, self, batch.depth, depth, True)
        transfer_saves(e, others, SP, depth, False)
        describe_saves(e, others)

    def restore(self, e: Emitter, depth: int, leaving: Instr) -> int | None:
        frame, batch = e.function.frame, e.function.record(_Batch)
        if not batch.registers:
            return super().restore(e, depth, leaving)
        others = frame.saved[len(batch.registers) :]
        transfer_saves(e, others, SP, depth, True)
        describe_saves(e, others, True)
        move_stack_pointer(e, self, depth, batch.depth, True)
        if leaving.op is not R.RET or frame.popped:
            return self.restore_batch(e, batch)
        returning = self.leave_by_batch(e, batch)
        returning.defs += [SP, *batch.registers]
        returning.args += [SP, *leaving.args]
        return None

    def restore_batch(self, e: Emitter, batch: _Batch) -> int:
        """Before a tail call. Gives the depth at which it leaves the stack pointer."""
        transfer_saves(e, batch.registers, SP, batch.depth, True)
        describe_saves(e, batch.registers, True)
        return batch.depth


class PushingFrames(_BatchedFrames):
    """A push puts ra lowest, which is not where a frame pointer must find it."""

    def choose(self, function: Function, count: int) -> int:
        return 0 if function.frame.needs_frame_pointer else 13 if count == 12 else count  # no list ends with s10

    def place(self, function: Function, batch: _Batch, others: list[Register], body_size: int) -> None:
        frame = function.frame
        place_saves(function, batch.registers[::-1] + others)
        size = round_up(body_size + frame.save_size, 16)
        frame.save_size = size - body_size  # a push moves by multiples of 16, even under ilp32e
        batch.depth = min(size, self._least(function, batch) + _MOST_EXTRA)

    def _least(self, function: Function, batch: _Batch) -> int:
        return round_up(len(batch.registers) * function.word.bits // 8, 16)

    def _emit(self, e: Emitter, op: Op, batch: _Batch) -> Instr:
        extra = batch.depth - self._least(e.function, batch)
        return e.put(op, [], [immediate(len(batch.registers)), immediate(batch.depth), immediate(extra)])

    def save_batch(self, e: Emitter, batch: _Batch) -> Instr:
        return self._emit(e, PUSH, batch)

    def leave_by_batch(self, e: Emitter, batch: _Batch) -> Instr:
        return self._emit(e, POP_AND_RETURN, batch)

    def restore_batch(self, e: Emitter, batch: _Batch) -> int:
        popping = self._emit(e, POP, batch)
        popping.defs += [SP, *batch.registers]
        popping.args.append(SP)
        describe(e, def_cfa_offset(0))
        describe_saves(e, batch.registers, True)
        return 0


class MillicodeFrames(_BatchedFrames):
    """The routines overwrite t0 and t1. Each moves every register that its multiple of 16 bytes holds.

    Under ilp32e, libraries differ on the size of all but the last, which takes 12 bytes.
    """

    def allows_shrink_wrapping(self, function: Function) -> bool:
        return not function.record(_Batch).registers and super().allows_shrink_wrapping(function)

    def choose(self, function: Function, count: int) -> int:
        frame, target = function.frame, function.target
        kept = function.callee_saved.mask | fixed_registers(target).mask
        if kept & (T0.mask | T1.mask) or "zero-call-used-regs" in function.source.attributes:
            return 0
        if RA not in frame.saved and sum(register in frame.saved for register in SAVED) < 2:  # no shorter
            return 0
        if target.stack_align < 16:
            return 3
        moved = _ORDER[: round_up(count, 128 // function.word.bits)]
        return 0 if any(fixed_registers(target).overlaps(register) for register in moved) else count

    def place(self, function: Function, batch: _Batch, others: list[Register], body_size: int) -> None:
        frame = function.frame
        place_saves(function, batch.registers)
        batch.depth = frame.reserved_top = round_up(frame.save_size, function.target.stack_align)
        place_saves(function, others)
        frame.save_size, frame.reserved_top = frame.save_size + batch.depth, 0

    def _routine(self, e: Emitter, verb: str, batch: _Batch) -> Symbol:
        return Symbol(f"__riscv_{verb}_{len(batch.registers) - 1}", e.function.word, False)

    def save_batch(self, e: Emitter, batch: _Batch) -> Instr:
        return e.put(_CALL_BY_T0, [T0, T1], [self._routine(e, "save", batch)])

    def leave_by_batch(self, e: Emitter, batch: _Batch) -> Instr:
        return e.put(R.TAIL, [], [self._routine(e, "restore", batch)])
