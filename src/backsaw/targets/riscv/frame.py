"""Prologues and epilogues. `ra` is never allocated: once saved, it serves far offsets and far jumps."""

from backsaw.frame.probes import probed_depth
from backsaw.frame.registers import needs_fixed
from backsaw.ir.types import I32, Type
from backsaw.machine.hooks import Frames
from backsaw.mir.code import Instr, Register, immediate
from backsaw.mir.directives import def_cfa, def_cfa_offset, restore, saved_at
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function, round_up
from backsaw.mir.ops import EFFECTS, Op
from backsaw.targets.riscv import instructions as R
from backsaw.targets.riscv.pseudos import LONG_CONSTANT, split
from backsaw.targets.riscv.registers import ARGUMENTS, FLOAT_ARGUMENTS, RA, S0, S1, SP, ZERO, X

NEAR = 2032  # the largest frame that one instruction makes and undoes
SHORT_REACH = 496  # of compressed saves


class RiscvFrames(Frames):
    frame_pointer = S0
    base_pointer = S1
    moves_base_pointer = probes_stack = True
    arguments = ARGUMENTS + FLOAT_ARGUMENTS

    def __init__(self, word: Type, floats: R.Floats | None) -> None:
        self.integers = (word.bits // 8, *((R.LW, R.SW) if word is I32 else (R.LD, R.SD)))
        self.floats = (floats.type.bits // 8, floats.load, floats.store) if floats else self.integers
        self.to_float = (floats or R.SINGLE).from_integer["w"]

    def clear(self, e: Emitter, registers: list[Register]) -> None:
        for register in registers:
            e.emit(*((R.LI, register, 0) if register.type is I32 else (self.to_float, register, ZERO)))

    def allows_shrink_wrapping(self, function: Function) -> bool:
        return not function.frame.needs_scratch

    def plan(self, function: Function, body_size: int) -> None:
        frame = function.frame
        slots = [frame.incoming, *frame.slots]
        farthest = max((abs(offset) for slot in slots for offset in slot.addresses), default=0)
        has_far_offsets = body_size + frame.reserved_top + 8 * len(frame.saved) + farthest > NEAR - 64
        if "reserve-x6" in function.target.features and any(one.instrs[-1].op is R.TAIL for one in function.blocks):
            raise needs_fixed(X[6], "a tail call")
        if has_far_offsets or frame.probe_step or function.target.assembly.size_of(function) > R.far.high // 2:
            frame.needs_scratch = True
        if RA not in frame.saved and (frame.needs_frame_pointer or frame.needs_scratch):
            frame.saved.insert(0, RA)
        frame.save_size = -self._saves(function)[-1][1] - frame.reserved_top if frame.saved else 0
        frame.frame_pointer_offset = -frame.reserved_top

    def _saves(self, function: Function) -> list[tuple[Register, int, Op, Op]]:
        """Each register, its offset from the stack pointer at entry, and its load and store."""
        saves = []
        depth = function.frame.reserved_top
        for register in function.frame.saved:
            size, load, store = self.integers if register.type is I32 else self.floats
            depth = round_up(depth + size, size)
            saves.append((register, -depth, load, store))
        return saves

    def _first_step(self, function: Function) -> int:
        """A large frame is made in two steps, with the saves between them."""
        frame = function.frame
        saves = round_up(frame.reserved_top + frame.save_size, function.target.stack_align)
        return saves if frame.probe_step else frame.size if frame.size <= NEAR else max(SHORT_REACH, saves)

    def prologue(self, e: Emitter) -> None:
        frame = e.function.frame
        first = self._first_step(e.function)
        if not first:
            return
        e.emit(R.ADDI, SP, SP, -first)
        e.directive(def_cfa_offset(first))
        saves = self._saves(e.function)
        for register, offset, _, store in saves:
            e.emit(store, register, SP, first + offset)
        for register, offset, _, _ in saves:
            e.directive(saved_at(register, offset))
        if frame.needs_frame_pointer:
            e.emit(R.ADDI, S0, SP, first + frame.frame_pointer_offset)
            e.directive(def_cfa(S0, -frame.frame_pointer_offset))
        depth = first + _probe(e, first)
        if frame.size != depth:
            _move_stack_pointer(e, depth - frame.size)
            if not frame.needs_frame_pointer:
                e.directive(def_cfa_offset(frame.size))
        if frame.is_realigned:
            e.emit(LONG_CONSTANT, RA, -frame.align)
            e.emit(R.AND, SP, SP, RA)
        if frame.is_dynamic:
            e.emit(R.MV, e.function.base_pointer, SP)

    def epilogue(self, e: Emitter, leaving: Instr) -> None:
        frame = e.function.frame
        first = self._first_step(e.function)
        if frame.is_dynamic or frame.is_realigned:
            e.emit(R.ADDI, SP, S0, -first - frame.frame_pointer_offset)
        elif frame.size > first:
            _move_stack_pointer(e, frame.size - first)
        if frame.needs_frame_pointer or frame.size > first:
            e.directive(def_cfa(SP, first))
        for register, offset, load, _ in self._saves(e.function):
            e.emit(load, register, SP, first + offset)
        for register in frame.saved:
            e.directive(restore(register))
        popped = frame.popped_by(leaving)
        for done in range(0, first + popped, NEAR):  # no register is free to hold a larger step
            step = min(first + popped - done, NEAR)
            e.emit(R.ADDI, SP, SP, step)
            e.directive(def_cfa_offset(first - done - step))
        e.append(leaving)

    def far_access(self, e: Emitter, instr: Instr, index: int, base: Register, offset: int) -> None:
        scratch = instr.defs[0] if instr.defs and instr.defs[0] in X[5:] else RA
        low = split(offset)[1]
        e.emit(LONG_CONSTANT, scratch, offset - low)
        e.emit(R.ADD, scratch, scratch, base)
        instr.args[index : index + 2] = [scratch, immediate(low)]
        e.append(instr)


def _probe(e: Emitter, first: int) -> int:
    """Gives how far it has lowered the stack pointer."""
    frame = e.function.frame
    depth = probed_depth(e.function, frame.size - first)
    if depth:
        e.emit(LONG_CONSTANT, RA, -depth)
        e.emit(R.ADD, RA, RA, SP)
        if not frame.needs_frame_pointer:
            e.directive(def_cfa(RA, first + depth))
        e.emit(PROBE, RA)
        if not frame.needs_frame_pointer:
            e.directive(def_cfa(SP, first + depth))
    return depth


def _expand_probe(e: Emitter, instr: Instr) -> None:
    loop = e.start(e.new_block())
    e.emit(R.ADDI, SP, SP, -e.function.frame.probe_step)
    e.emit(R.SW, ZERO, SP, 0)
    e.emit(R.BNE, SP, instr.args[0], loop)
    e.start(e.new_block())


PROBE = Op("probe {rs1}", [], [R.rs1], 0, EFFECTS, size=12, expand=_expand_probe)  # down to this limit


def _move_stack_pointer(e: Emitter, distance: int) -> None:
    if R.simm12.fits(distance):
        e.emit(R.ADDI, SP, SP, distance)
    else:
        e.emit(LONG_CONSTANT, RA, distance)
        e.emit(R.ADD, SP, SP, RA)
