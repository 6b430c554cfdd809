"""Prologues and epilogues. $ra is never allocated: once saved, it serves far offsets and far jumps."""

from backsaw.frame.probes import probed_depth
from backsaw.ir.types import I32
from backsaw.machine.hooks import Frames
from backsaw.mir.code import Instr, Register, immediate
from backsaw.mir.directives import FRAME_RULE, Directive, def_cfa, def_cfa_offset, restore, saved_at
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function, round_up, signed
from backsaw.mir.ops import EFFECTS, Op
from backsaw.targets.mips import instructions as M
from backsaw.targets.mips.floats import DOUBLE, MTC1
from backsaw.targets.mips.pseudos import LONG_CONSTANT
from backsaw.targets.mips.registers import DOUBLES, FP, GP, RA, S7, SINGLES, SP, ZERO, R
from backsaw.targets.mips.variant import Variant

NEAR = 32752  # the largest frame that one instruction makes and undoes
FIRST_STEP = 1024  # of a larger one, enough for the saves


class MipsFrames(Frames):
    """The frame pointer holds the stack pointer as it was at entry."""

    frame_pointer = FP
    base_pointer = S7
    moves_base_pointer = probes_stack = True

    def __init__(self, variant: Variant) -> None:
        self.variant = variant
        self.ops = M.INTEGERS[variant.word.bits]
        self.arguments = R[4:12] + DOUBLES[12:20] if variant.is_64 else R[4:8] + DOUBLES[12:15:2]

    def table_pointers(self, function: Function) -> list[Register]:
        """o32 reloads $gp after whatever destroys it."""
        return [GP] if self.variant.is_64 and self.variant.uses_got else []

    def clear(self, e: Emitter, registers: list[Register]) -> None:
        for register in registers:
            if register.type is I32:
                e.emit(M.MOVE, register, ZERO)
            else:  # the one way that suits every width of register
                e.emit(MTC1, SINGLES[register.number], ZERO)
                e.emit(DOUBLE.from_word, DOUBLES[register.number], SINGLES[register.number])

    def allows_shrink_wrapping(self, function: Function) -> bool:
        return not function.frame.needs_scratch

    def plan(self, function: Function, body_size: int) -> None:
        frame = function.frame
        farthest = max((abs(offset) for slot in [frame.incoming, *frame.slots] for offset in slot.addresses), default=0)
        has_far_offsets = body_size + farthest > NEAR - FIRST_STEP
        assembly = function.target.assembly
        if has_far_offsets or frame.probe_step or assembly.size_of(function) > assembly.jump.args[0].high // 2:
            frame.needs_scratch = True
        if RA not in frame.saved and (frame.needs_frame_pointer or frame.needs_scratch):
            frame.saved.insert(0, RA)
        frame.save_size = -self._saves(function)[-1][1] - frame.reserved_top if frame.saved else 0

    def _saves(self, function: Function) -> list[tuple[Register, int, Op, Op]]:
        """Each register, its offset from the stack pointer at entry, and its load and store."""
        saves = []
        depth = function.frame.reserved_top
        for register in function.frame.saved:
            size, ops = (self.ops.bits // 8, self.ops) if register.type is I32 else (8, DOUBLE)
            depth = round_up(depth + size, size)
            saves.append((register, -depth, ops.load, ops.store))
        return saves

    def _first_step(self, function: Function) -> int:
        """A large frame is made in two steps, with the saves between them."""
        frame = function.frame
        saves = round_up(frame.reserved_top + frame.save_size, function.target.stack_align)
        return saves if frame.probe_step else frame.size if frame.size <= NEAR else max(FIRST_STEP, saves)

    def _describe_save(self, e: Emitter, register: Register, offset: int) -> None:
        if register.type is I32 or self.variant.is_64:
            e.directive(saved_at(register, offset))
            return
        low = 4 if self.variant.big_endian else 0  # o32 describes a double as two registers
        e.directive(saved_at(register, offset + low))
        e.directive(Directive(FRAME_RULE, "offset", [register.dwarf + 1, offset + 4 - low]))

    def prologue(self, e: Emitter) -> None:
        frame, ops = e.function.frame, self.ops
        first = self._first_step(e.function)
        if not first:
            return
        e.emit(ops.addi, SP, SP, -first)
        e.directive(def_cfa_offset(first))
        saves = self._saves(e.function)
        for register, offset, _, store in saves:
            e.emit(store, register, SP, first + offset)
        for register, offset, _, _ in saves:
            self._describe_save(e, register, offset)
        if frame.needs_frame_pointer:
            e.emit(ops.addi, FP, SP, first)
            e.directive(def_cfa(FP, 0))
        depth = first + self._probe(e, first)
        if frame.size != depth:
            self._move_stack_pointer(e, depth - frame.size)
            if not frame.needs_frame_pointer:
                e.directive(def_cfa_offset(frame.size))
        if frame.is_realigned:
            e.emit(LONG_CONSTANT, RA, -frame.align)
            e.emit(M.AND, SP, SP, RA)
        if frame.is_dynamic:
            e.emit(M.MOVE, e.function.base_pointer, SP)
        if frame.table_home:
            e.emit(ops.store, GP, frame.table_home, 0)

    def _probe(self, e: Emitter, first: int) -> int:
        """Gives how far it has lowered the stack pointer."""
        frame = e.function.frame
        depth = probed_depth(e.function, frame.size - first)
        if depth:
            e.emit(LONG_CONSTANT, RA, -depth)
            e.emit(self.ops.add, RA, RA, SP)
            if not frame.needs_frame_pointer:
                e.directive(def_cfa(RA, first + depth))
            e.emit(PROBE, RA)
            if not frame.needs_frame_pointer:
                e.directive(def_cfa(SP, first + depth))
        return depth

    def epilogue(self, e: Emitter, leaving: Instr) -> None:
        frame = e.function.frame
        first = self._first_step(e.function)
        if frame.is_dynamic or frame.is_realigned:
            e.emit(self.ops.addi, SP, FP, -first)
        elif frame.size > first:
            self._move_stack_pointer(e, frame.size - first)
        if frame.needs_frame_pointer or frame.size > first:
            e.directive(def_cfa(SP, first))
        for register, offset, load, _ in self._saves(e.function):
            e.emit(load, register, SP, first + offset)
        for register in frame.saved:
            e.directive(restore(register))
            if register.type is not I32 and not self.variant.is_64:
                e.directive(Directive(FRAME_RULE, "restore", [register.dwarf + 1]))
        popped = frame.popped_by(leaving)
        for done in range(0, first + popped, NEAR):  # no register is free to hold a larger step
            step = min(first + popped - done, NEAR)
            e.emit(self.ops.addi, SP, SP, step)
            e.directive(def_cfa_offset(first - done - step))
        e.append(leaving)

    def far_access(self, e: Emitter, instr: Instr, index: int, base: Register, offset: int) -> None:
        is_own = bool(instr.defs) and instr.result.type is I32 and instr.result not in (ZERO, base, *instr.args)
        scratch = instr.result if is_own else RA
        low = signed(offset, 16)
        e.emit(LONG_CONSTANT, scratch, signed(offset - low, self.ops.bits))
        e.emit(self.ops.add, scratch, scratch, base)
        instr.args[index : index + 2] = [scratch, immediate(low)]
        e.append(instr)

    def _move_stack_pointer(self, e: Emitter, distance: int) -> None:
        if M.simm16.fits(distance):
            e.emit(self.ops.addi, SP, SP, distance)
        else:
            e.emit(LONG_CONSTANT, RA, signed(distance, self.ops.bits))
            e.emit(self.ops.add, SP, SP, RA)


def _expand_probe(e: Emitter, instr: Instr) -> None:
    loop = e.start(e.new_block())
    e.emit(M.INTEGERS[e.function.word.bits].addi, SP, SP, -e.function.frame.probe_step)
    e.emit(M.WORDS.store, ZERO, SP, 0)
    e.emit(M.BNE, SP, instr.args[0], loop)
    e.start(e.new_block())


PROBE = Op("probe {rs}", [], [M.rs], 0, EFFECTS, size=16, expand=_expand_probe)  # down to this limit
