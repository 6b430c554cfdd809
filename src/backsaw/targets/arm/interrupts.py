"""Interrupt handlers.

The M profile stacks the caller-saved registers itself and returns from a handler as from a function. Elsewhere a
handler saves those that it changes below its ordinary saves, and its return restores the flags and the mode:

    push {r11, lr}
    push {r0, r1, r2, r3, r12}
    vmrs r12, fpscr; str r12, [sp, #-4]!; mov r12, #0; vmsr fpscr, r12
    vpush {d0-d7}; vpush {d16-d31}
    ...
    subs pc, lr, #4
"""

import re
from functools import cache

from backsaw.errors import Unsupported
from backsaw.frame.handlers import instructions
from backsaw.frame.saves import describe, describe_push
from backsaw.ir.types import I32
from backsaw.machine.target import Target
from backsaw.mir.calls import Handler
from backsaw.mir.code import Instr, Register, RegisterSet
from backsaw.mir.directives import def_cfa_offset
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.mir.ops import RETURNS, STOPS
from backsaw.mir.physical import units_read, units_written
from backsaw.targets.arm.frame import ArmFrames, Saves
from backsaw.targets.arm.instructions import Wide
from backsaw.targets.arm.registers import ARGUMENTS, IP, LR, SP, D, R
from backsaw.targets.arm.system import READ_CONTROL, WRITE_CONTROL, stack_doubles

# How far past the place to resume each kind of exception leaves lr.
_OVERSHOOT = {"": 4, "IRQ": 4, "FIQ": 4, "ABORT": 4, "SWI": 0, "UNDEF": 0}
_FIQ_OWNS = [*R[8:11], IP]  # and r11, which is saved all the same, as part of a frame record
_CORE_UNITS = RegisterSet(R).mask
_USUAL_UNITS = RegisterSet(R + D[:16]).mask


class ScratchSaves:
    """What a handler pushes after its `Saves`, in order."""

    words: list[Register]
    has_status: bool  # the FPSCR
    doubles: list[range]  # by number


def handler_for(function: Function) -> Handler:
    kind, frames = function.source.attributes["interrupt"], function.target.frames
    assert isinstance(frames, ArmFrames) and function.assignment is not None
    if kind not in _OVERSHOOT:
        raise Unsupported(f"{kind!a} is no kind of interrupt on ARM; use IRQ, FIQ, SWI, ABORT or UNDEF")
    if frames.is_thumb1 and not frames.isa.core.is_microcontroller:
        raise Unsupported('Thumb-1 cannot return from an interrupt; give the handler __attribute__((target("arm")))')
    if any(register.type is not I32 for register in function.assignment.result_registers):
        raise Unsupported("an interrupt handler cannot return a result in floating-point registers")
    return _handler(function.target, kind, "save-fp" in function.source.attributes)


@cache
def _handler(target: Target, kind: str, saves_floats: bool) -> Handler:
    usual = target.frames
    assert isinstance(usual, ArmFrames)
    isa = usual.isa
    scratch = [register for register in target.call_clobbers.registers if register is not LR]
    if isa.core.is_microcontroller:
        saved = target.callee_saved.registers + [one for one in scratch if saves_floats and one.type is not I32]
        returning = isa.ret
    else:
        saved = [one for one in target.callee_saved.registers + scratch if kind != "FIQ" or one not in _FIQ_OWNS]
        bits = (0xF3DE8F00 if isa.core.thumb else 0xE25EF000) | _OVERSHOOT[kind]
        returning = isa.declare_control(f"subs pc, lr, #{_OVERSHOOT[kind]}", [], bits, RETURNS | STOPS)
    return Handler(RegisterSet(saved), returning, HandlerFrames(isa, usual.vfp, target.features))


def _hides_floats(instr: Instr) -> bool:
    """Whether it is inline assembly that owns up to floating-point state, which no operand need show."""
    if instr.op.name != "asm" or instr.origin is None:
        return False
    return re.search(r"\{([sdq]\d+|fpscr)\}", instr.origin.operands[0].name.lower()) is not None


class HandlerFrames(ArmFrames):
    def plan(self, function: Function, body_size: int) -> None:
        frame, extra = function.frame, function.record(ScratchSaves)
        self._spare_realignment(function, body_size)
        scratch = [one for one in frame.saved if not function.target.callee_saved.overlaps(one)]
        frame.saved = [one for one in frame.saved if one not in scratch]
        self._plan_floats(function, extra, RegisterSet(scratch))
        extra.words = self._words(function, scratch, extra.has_status)
        size = 4 * len(extra.words) + 4 * extra.has_status + 8 * sum(map(len, extra.doubles))
        super().plan(function, body_size + size)
        depth = frame.reserved_top + frame.save_size
        for index, register in enumerate(reversed(extra.words), 1):
            frame.save_offsets[register] = -depth - 4 * index
        frame.saved = frame.saved + extra.words
        frame.save_size += size
        function.record(Saves).others = size

    def _spare_realignment(self, function: Function, body_size: int) -> None:
        """An interrupt may find the stack aligned only to a word, which harms none but locals and callees."""
        frame = function.frame
        wanted = function.target.options.frame_pointer or function.source.attributes.get("frame-pointer")
        if body_size or frame.has_calls or frame.is_dynamic or LR in frame.saved or wanted == "all":
            return
        instrs = list(instructions(function))
        if not any((units_read(instr) | units_written(instr)) & self.frame_pointer.mask for instr in instrs):
            frame.is_realigned = frame.needs_frame_pointer = False
            frame.saved = [one for one in frame.saved if one is not self.frame_pointer]

    def _plan_floats(self, function: Function, extra: ScratchSaves, changed: RegisterSet) -> None:
        extra.has_status, extra.doubles = False, []
        if self.vfp is None or not function.callee_saved.overlaps(D[0]):
            return
        instrs = list(instructions(function))
        is_unknown = function.frame.has_calls or any(map(_hides_floats, instrs))
        extra.has_status = is_unknown or any(
            (units_read(instr) | units_written(instr)) & ~_CORE_UNITS or "fpscr" in instr.op.syntax for instr in instrs
        )
        if count := max([one.number + 1 for one in D[:8] if changed.overlaps(one)], default=0):
            extra.doubles.append(range(count))
        if "d32" in function.target.features and (is_unknown or changed.mask & ~_USUAL_UNITS):
            extra.doubles.append(range(16, 32))

    def _words(self, function: Function, scratch: list[Register], has_status: bool) -> list[Register]:
        """r12 carries the FPSCR. A wide push takes two registers or more, and an even count keeps the stack aligned."""
        kept = [one for one in [*ARGUMENTS, IP] if function.callee_saved.overlaps(one)]
        words = {one for one in kept if one in scratch or (has_status and one is IP)}
        for spare in [*kept, *R[4:6]]:
            if len(words) == 1 or (words and (len(words) + has_status) % 2 and spare in kept):
                words.add(spare)
        return [one for one in R if one in words]

    def save(self, e: Emitter, depth: int) -> None:
        super().save(e, depth)
        extra = e.function.record(ScratchSaves)
        depth -= e.function.record(Saves).others
        if extra.words:
            self.push(e, extra.words)
            depth = describe_push(e, extra.words, depth)
        if extra.has_status:
            assert isinstance(self.isa, Wide)
            e.emit(READ_CONTROL, IP)
            e.emit(self.isa.addressing.before[self.isa.str_], SP, IP, SP, -4)
            depth = _moved(e, depth + 4)
            if not self.isa.core.is_microcontroller:  # which loads its own modes for a handler
                e.emit(self.isa.mov_immediate, IP, 0)
                e.emit(WRITE_CONTROL, IP)
        for numbers in extra.doubles:
            e.put(stack_doubles(numbers, False), [SP], [])
            depth = _moved(e, depth + 8 * len(numbers))

    def restore(self, e: Emitter, depth: int, leaving: Instr) -> int | None:
        extra = e.function.record(ScratchSaves)
        for numbers in reversed(extra.doubles):
            e.put(stack_doubles(numbers, True), [SP, *D[numbers.start : numbers.stop]], [])
            depth = _moved(e, depth - 8 * len(numbers))
        if extra.has_status:
            assert isinstance(self.isa, Wide)
            e.emit(self.isa.addressing.after[self.isa.ldr], IP, SP, SP, 4)
            depth = _moved(e, depth - 4)
            e.emit(WRITE_CONTROL, IP)
        if extra.words:
            self.pop(e, extra.words)
            depth = describe_push(e, extra.words, depth, is_pop=True)
        return super().restore(e, depth, leaving)


def _moved(e: Emitter, depth: int) -> int:
    describe(e, def_cfa_offset(depth))
    return depth
