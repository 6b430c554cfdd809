"""Interrupt handlers. Each lets interrupts of higher priority in, and so first moves EPC and Status to its frame.

    addiu $sp, $sp, -32
    mfc0  $27, $14; sw $27, ...     EPC
    mfc0  $27, $12; sw $27, ...     Status
    ins   $27, $zero, 8, 5          mask this interrupt and those below it
    ins   $27, $zero, 1, 4          leave the exception level
    mtc0  $27, $12                  from here on, another handler may change $26 and $27
    ...                             save registers, then hi, lo and the like; the body; the reverse
    di; ehb
    ...                             restore EPC and Status
    addiu $sp, $sp, 32
    eret

A handler that saves the registers of the FPU or the DSP turns that unit on, as the interrupted code may have it off.
"""

from backsaw.errors import Unsupported
from backsaw.frame import handlers
from backsaw.frame.handlers import State
from backsaw.frame.prologue import move_stack_pointer
from backsaw.frame.saves import describe_saves, transfer_saves
from backsaw.ir.types import F64
from backsaw.mir.calls import Handler
from backsaw.mir.code import Instr, RegisterSet
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.mir.ops import EFFECTS, RETURNS, STOPS, Op
from backsaw.targets.mips import instructions as M
from backsaw.targets.mips.frame import MipsFrames
from backsaw.targets.mips.instructions import rd, rs, rt
from backsaw.targets.mips.registers import DOUBLES, FCC, GP, HILO, RA, SP, ZERO, R
from backsaw.targets.mips.system import READ_CONTROL, WRITE_CONTROL
from backsaw.targets.mips.variant import Variant

K0, K1 = R[26:28]
_MASKED = ["sw0", "sw1", "hw0", "hw1", "hw2", "hw3", "hw4", "hw5"]  # as Status lists them, from bit 8 up
_FPU_ON, _DSP_ON = 1 << 29, 1 << 24
_MODES_AND_FLAGS = 18  # the low bits of the FPU's control register; flushing to zero lies above, and stays


def _system_register(number: int, is_wide: bool = False) -> State:
    d, bits = "d" if is_wide else "", 0x40000000 | is_wide << 21 | number << 11
    read = Op(f"{d}mfc0 {{rt}}, ${number}", [rt], [], bits, EFFECTS)
    return State(read, Op(f"{d}mtc0 {{rt}}, ${number}", [], [rt], bits | 4 << 21, EFFECTS))


def _accumulator(number: int) -> list[State]:
    name = f", $ac{number}" if number else ""
    return [
        State(
            Op(f"mf{half} {{rd}}{name}", [rd], [], number << 21 | code, EFFECTS),
            Op(f"mt{half} {{rs}}{name}", [], [rs], number << 11 | code + 1, EFFECTS, clobbers=M.CHANGES_HILO),
        )
        for half, code in [("hi", 0x10), ("lo", 0x12)]
    ]


_STATUS, _CAUSE = _system_register(12), _system_register(13)
_EPC = {32: _system_register(14), 64: _system_register(14, True)}
_FLOAT_CONTROL = State(READ_CONTROL, WRITE_CONTROL)
_HILO = _accumulator(0)
_DSP_CONTROL = State(Op("rddsp {rd}", [rd], [], 0x7FFF04B8, EFFECTS), Op("wrdsp {rs}", [], [rs], 0x7C1FFCF8, EFFECTS))
_DSP = [*_accumulator(1), *_accumulator(2), *_accumulator(3), _DSP_CONTROL]
_DISABLE = Op("di", [], [], 0x41606000, EFFECTS)
_BARRIER = Op("ehb", [], [], 0xC0, EFFECTS)
_RETURN = Op("eret", [], [], 0x42000018, RETURNS | STOPS)


def handler(function: Function, variant: Variant) -> Handler:
    handlers.check_signature(function)
    if variant.release == 1:
        raise Unsupported("an interrupt handler needs release 2 or later")
    if variant.uses_got:
        raise Unsupported("an interrupt handler cannot find the GOT; compile with -fno-pic -mno-abicalls")
    saved = [*handlers.every_register(function.target).registers, *([] if variant.is_64 else [GP]), HILO, FCC]
    return Handler(RegisterSet(saved), _RETURN, HandlerFrames(variant))


class HandlerFrames(MipsFrames):
    def __init__(self, variant: Variant) -> None:
        super().__init__(variant)
        self.system = [_EPC[variant.word.bits], _STATUS]

    def plan(self, function: Function, body_size: int) -> None:
        states = self._states(function)
        frame, variant = function.frame, self.variant
        frame.saved = [register for register in frame.saved if register not in (HILO, FCC)]
        if frame.has_calls:  # a callee may use what this function's own code never does
            more = [GP] if variant.has_abicalls else []
            more += DOUBLES[1 : 24 if variant.is_64 else 32 : 2] if variant.floats == "64" else []
            frame.saved += [register for register in more if register not in frame.saved]
        if states:
            handlers.choose_carrier(function, RA)
        super().plan(function, body_size)
        handlers.place_states(function, self.system + states)

    def _states(self, function: Function) -> list[State]:
        frame, variant = function.frame, self.variant
        ops = {instr.op for instr in handlers.instructions(function)}
        runs_unknown_code = frame.has_calls or any(op.name == "asm" for op in ops)
        has_dsp = any(name.startswith("dsp") for name in variant.extensions)
        states = _DSP if has_dsp and runs_unknown_code else []
        if states or (HILO in frame.saved and variant.release < 6):
            states = _HILO + states
        uses_fpu = any(one.type is F64 or one is FCC for one in frame.saved) or not ops.isdisjoint(_FLOAT_CONTROL)
        if uses_fpu and variant.floats != "soft":
            if "msa" in variant.extensions:
                raise Unsupported("an interrupt handler cannot save MSA's registers, which floats and calls change")
            states = [*states, _FLOAT_CONTROL]
        return states

    def save(self, e: Emitter, depth: int) -> None:
        saved, states = e.function.frame.saved, handlers.kept_states(e.function)[len(self.system) :]
        move_stack_pointer(e, self, 0, depth, True)
        for state in self.system:
            handlers.save_state(e, state, depth, K1)
        self._admit_interrupts(e, _FPU_ON * (_FLOAT_CONTROL in states) | _DSP_ON * (_DSP_CONTROL in states))
        transfer_saves(e, saved, SP, depth, False)
        describe_saves(e, saved)
        for state in states:
            carrier = handlers.save_state(e, state, depth)
            if state is _FLOAT_CONTROL:
                e.emit(M.WORDS.insert, carrier, ZERO, 0, _MODES_AND_FLAGS, carrier)
                e.emit(WRITE_CONTROL, carrier)

    def _admit_interrupts(self, e: Emitter, units: int) -> None:
        """Status is in $27."""
        kind = e.function.source.attributes["interrupt"]
        if kind in _MASKED:
            e.emit(M.WORDS.insert, K1, ZERO, 8, _MASKED.index(kind) + 1, K1)
        else:  # the level that the external controller asks for becomes the current one
            e.emit(_CAUSE.read, K0)
            e.emit(M.WORDS.extract, K0, K0, 10, 6)
            e.emit(M.WORDS.insert, K1, K0, 10, 6, K1)
        e.emit(M.WORDS.insert, K1, ZERO, 1, 4, K1)
        if units:
            e.emit(M.LUI, K0, units >> 16)
            e.emit(M.OR, K1, K1, K0)
        e.emit(_STATUS.write, K1)
        if units:
            e.emit(_BARRIER)

    def restore(self, e: Emitter, depth: int, leaving: Instr) -> int:
        for state in handlers.kept_states(e.function)[len(self.system) :]:
            handlers.restore_state(e, state, depth)
        super().restore(e, depth, leaving)
        e.emit(_DISABLE)
        e.emit(_BARRIER)
        for state in self.system:
            handlers.restore_state(e, state, depth, K1)
        return depth
