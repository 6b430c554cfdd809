"""Prologues, epilogues and far offsets. The frame pointer points at the caller's, with the return address above it."""

from backsaw.errors import Unsupported
from backsaw.frame.hooks import SteppedFrames
from backsaw.frame.prologue import move_stack_pointer
from backsaw.frame.saves import describe, describe_push, describe_saves, place_saves
from backsaw.ir.types import I32
from backsaw.machine.fixed import fixed_registers
from backsaw.mir import generic as G
from backsaw.mir.code import Block, Instr, Register, RegisterSet, immediate
from backsaw.mir.directives import def_cfa_offset
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.mir.ops import LOADS, RETURNS, Op
from backsaw.mir.physical import units_read, units_written
from backsaw.stdlib import lru_cache
from backsaw.targets.arm.fields import NE
from backsaw.targets.arm.isa import Isa
from backsaw.targets.arm.registers import ARGUMENTS, FLOAT_SAVED, IP, LR, PC, SAVED, SP, D, Q, R, mask_of
from backsaw.targets.arm.vfp import Vfp

LOW_SAVED, HIGH_SAVED = SAVED[:4], SAVED[4:]
SCRATCH = R[4]  # for what Thumb cannot do to the stack pointer itself
NEAR_STACK = 3 * 508  # Thumb-1 moves the stack pointer further through a register
NEAR_CODE = 400  # a longer Thumb-1 function may need `bl` to jump, once its constants and far offsets are added


class Saves:
    """What the prologue pushes, in order."""

    first: list[Register]
    second: list[Register]  # r8-r11, where Thumb cannot push them with the others
    doubles: list[Register]
    others = 0  # bytes that only an interrupt handler saves


class FarAccesses(dict[Instr, tuple[Register, int]]):
    """The base and offset of each that still needs a register for its address."""


@lru_cache(maxsize=256)
def _groups(
    needed: frozenset[Register], fixed: RegisterSet, is_thumb1: bool, is_split: bool, above: int | None
) -> tuple[list[Register], list[Register], list[Register]]:
    """As in `Saves`. `above` counts the words over them, if the frame holds nothing below them."""
    saved = {register for register in needed if register.type is I32}
    doubles = FLOAT_SAVED[: max([one.number - 7 for one in needed - saved], default=0)]
    high = [register for register in HIGH_SAVED if not fixed.overlaps(register)]
    if is_thumb1 and saved & set(high):
        saved.update(LOW_SAVED + high)
    if saved:
        saved.add(LR)
    second = [register for register in HIGH_SAVED if is_split and register in saved]
    if len(second) == 1:
        second = high[-2:] if second[0] in high[-2:] else high[:2]
    saved -= set(second)
    # One more register costs less than aligning the stack apart, and a wide push needs two.
    is_odd = above is not None and (len(saved) + len(second) + above) % 2
    if saved and (is_odd or (len(saved) == 1 and not is_thumb1)):
        saved.update([one for one in LOW_SAVED + ([] if is_split else high) if one not in saved][:1])
    return [one for one in R if one in saved], second, doubles


class ArmFrames(SteppedFrames):
    base_pointer = R[6]
    chain_offset, return_address_offset = 0, 4
    longest_step = 504  # in any instruction set
    probe_registers = R[4:6]  # the limit, and a copy of the stack pointer
    scratch = (IP,)

    def __init__(self, isa: Isa, vfp: Vfp | None, features: frozenset[str] = frozenset()) -> None:
        super().__init__()
        self.isa = isa
        self.vfp = vfp
        self.is_thumb1 = isa.core.is_thumb1
        if self.is_thumb1 and "aapcs-frame-chain" in features:
            raise Unsupported("-mframe-chain=aapcs is not supported in Thumb-1")
        self.frame_pointer = R[7] if isa.core.thumb and "aapcs-frame-chain" not in features else R[11]

    def clear(self, e: Emitter, registers: list[Register]) -> None:
        zero = next((register for register in registers if register in ARGUMENTS), None)
        floats = [register for register in registers if register.type is not I32 and register not in Q]
        copies = floats + [IP] if self.is_thumb1 and IP in registers else floats
        for register in registers:
            if register in Q:
                from backsaw.targets.arm.neon.instructions import instructions

                e.emit(instructions(self.isa).zeros, register)
            elif register not in copies:
                e.emit(self.isa.mov_immediate, register, 0)
        if copies and zero is None:  # the others hold results, or were not to be cleared
            self.push(e, R[:2])
            e.emit(self.isa.mov_immediate, R[0], 0)
        for register in copies:
            if self.vfp is None:
                e.emit(self.isa.mov, register, zero or R[0])
            elif register in D:
                e.emit(self.vfp.to_double, register, zero or R[0], zero or R[0])
            else:
                e.emit(self.vfp.to_single, register, zero or R[0])
        if copies and zero is None:
            self.pop(e, R[:2])

    def allows_shrink_wrapping(self, function: Function) -> bool:
        return not self.is_thumb1

    def plan(self, function: Function, body_size: int) -> None:
        frame, needed = function.frame, set(function.frame.saved)
        if self.isa.core.thumb and (frame.is_dynamic or frame.is_realigned):
            needed.add(SCRATCH)
        if frame.probe_step:
            needed.update(self.probe_registers)
        if self.is_thumb1:
            needed |= self._thumb1_needs(function, needed, body_size)
        is_split = self.is_thumb1 or (frame.needs_frame_pointer and self.frame_pointer is R[7])
        above = None if body_size else frame.reserved_top // 4
        saves = function.record(Saves)
        groups = _groups(frozenset(needed), fixed_registers(function.target), self.is_thumb1, is_split, above)
        first, second, doubles = saves.first, saves.second, saves.doubles = groups
        frame.saved = first + second + doubles
        place_saves(function, (doubles + second + first)[::-1], is_packed=True)
        frame.frame_pointer_offset = -frame.reserved_top - 8

    def _thumb1_needs(self, function: Function, saved: set[Register], body_size: int) -> set[Register]:
        needs: set[Register] = set()
        endings = {block.instrs[-1].op for block in function.blocks}
        isa, frame = self.isa, function.frame
        may_jump_far = isa.table_jump in endings or function.target.assembly.size_of(function) > NEAR_CODE
        if may_jump_far and not isa.core.is_baseline:
            needs.add(LR)
        leaves_oddly = any(op.flags & RETURNS and op is not isa.ret for op in endings) or (
            isa.core.version < 5 and function.assignment is not None and R[3] in function.assignment.result_registers
        )
        pops_lr = bool(saved or needs) and bool(frame.reserved_top or frame.popped or leaves_oddly)
        return needs | {SCRATCH} if pops_lr or body_size > NEAR_STACK - 8 else needs

    def save(self, e: Emitter, depth: int) -> None:
        saves, reached = e.function.record(Saves), e.function.frame.reserved_top
        move_stack_pointer(e, self, 0, reached, True)
        for group in (saves.first, saves.second):
            if group:
                self.push(e, group)
                reached = describe_push(e, group, reached)
        if saves.doubles:
            assert self.vfp is not None
            e.emit(self.vfp.push, len(saves.doubles))
            describe_push(e, saves.doubles, reached)

    def restore(self, e: Emitter, depth: int, leaving: Instr) -> int | None:
        isa, frame, saves = self.isa, e.function.frame, e.function.record(Saves)
        if saves.doubles:
            assert self.vfp is not None
            e.emit(self.vfp.pop, len(saves.doubles)).defs += [*saves.doubles, SP]
            depth = describe_push(e, saves.doubles, depth, is_pop=True)
        if saves.second:
            self.pop(e, saves.second)
            depth = describe_push(e, saves.second, depth, is_pop=True)
        if not saves.first:
            return depth
        popped = saves.first
        if leaving.op is isa.ret and not frame.reserved_top + frame.popped:
            if isa.core.version >= 5:
                self.pop(e, [*popped[:-1], PC], isa.pop_and_return).args += leaving.args
                return None
            if self.is_thumb1 and R[3] not in leaving.args:  # ARMv4T's `pop` cannot return to the other state
                if popped[:-1]:
                    self.pop(e, popped[:-1])
                    describe_push(e, popped[:-1], depth, is_pop=True)
                self.pop(e, [R[3]])
                describe(e, def_cfa_offset(0))
                e.emit(isa.return_through, R[3], *leaving.args)
                return None
        if self.is_thumb1:  # which cannot pop lr
            popped = popped[:-1]
            e.emit(isa.stack_forms[isa.ldr][0], SCRATCH, SP, 4 * len(popped))
            e.emit(isa.mov, LR, SCRATCH)
            describe_saves(e, [LR], are_restored=True)
        self.pop(e, popped)
        return describe_push(e, popped, depth, is_pop=True)

    def epilogue(self, e: Emitter, leaving: Instr) -> None:
        if leaving.op is G.JUMP and e.block.successors[0].instrs[0].op is self.isa.ret:  # then the pop can return
            onward = e.block.successors.pop()
            onward.predecessors.remove(e.block)
            leaving, e.block.chances = onward.instrs[0].clone(), []
        super().epilogue(e, leaving)

    def add_constant(self, e: Emitter, to: Register, base: Register, number: int) -> None:
        is_far = self.is_thumb1 and abs(number) > NEAR_STACK
        if to is SP and self.isa.core.thumb and (base is not SP or is_far):
            self.isa.add_constant(e, SCRATCH, base, number)
            e.emit(self.isa.mov, SP, SCRATCH)
        else:
            self.isa.add_constant(e, to, base, number)

    def realign(self, e: Emitter) -> None:
        if self.isa.core.thumb:
            e.emit(self.isa.mov, SCRATCH, SP)
            self.isa.align_down(e, SCRATCH, e.function.frame.align)
            e.emit(self.isa.mov, SP, SCRATCH)
        else:
            self.isa.align_down(e, SP, e.function.frame.align)

    def probe_once(self, e: Emitter, again: Block) -> None:
        isa, (limit, here) = self.isa, self.probe_registers
        isa.add_constant(e, SP, SP, -e.function.frame.probe_step)
        e.emit(isa.mov, here, SP)
        e.emit(isa.str_, here, here, 0)
        e.emit(isa.cmp, here, limit)
        e.emit(isa.branches[NE], again)

    def recompute_base_pointer(self, e: Emitter) -> None:
        """After a longjmp, which restores only the stack and frame pointers."""
        frame, base_pointer = e.function.frame, e.function.base_pointer
        if frame.is_dynamic:
            self.isa.add_constant(e, base_pointer, self.frame_pointer, -frame.size - frame.frame_pointer_offset)
            if frame.is_realigned:
                self.isa.align_down(e, base_pointer, frame.align)

    def push(self, e: Emitter, registers: list[Register]) -> None:
        if self.is_thumb1 and registers[0] in HIGH_SAVED:
            for low, high in zip(LOW_SAVED, registers, strict=False):
                e.emit(self.isa.mov, low, high)
            registers = LOW_SAVED[: len(registers)]
        e.emit(self.isa.push, mask_of(registers), *registers).defs.append(SP)

    def pop(self, e: Emitter, registers: list[Register], op: Op | None = None) -> Instr:
        is_staged = self.is_thumb1 and registers[0] in HIGH_SAVED
        popped = LOW_SAVED[: len(registers)] if is_staged else registers
        instr = e.emit(op or self.isa.pop, mask_of(popped))
        instr.defs += [*popped, SP]
        if is_staged:
            for low, high in zip(popped, registers, strict=True):
                e.emit(self.isa.mov, high, low)
        return instr

    def far_access(self, e: Emitter, instr: Instr, index: int, base: Register, offset: int) -> None:
        if instr.op is self.isa.stack_address:
            self.isa.add_constant(e, instr.result, base, offset)
            return
        for op in self.isa.stack_forms.get(instr.op) or [instr.op]:
            instr.op = op
            if op.args[index].registers >> base.number & 1 and op.args[index + 1].fits(offset):
                instr.args[index : index + 2] = [base, immediate(offset)]
                e.append(instr)
                return
        if instr.op.flags & LOADS and instr.result.type is I32:
            assert isinstance(instr.result, Register)
            self._access_through(e, instr, instr.result, base, offset)
        else:
            e.function.record(FarAccesses)[instr] = (base, offset)
            instr.args[index : index + 2] = [self.frame_pointer, immediate(0)]  # for the while
            e.append(instr)

    def _access_through(self, e: Emitter, instr: Instr, scratch: Register, base: Register, offset: int) -> None:
        field = instr.op.args[-1]
        near = offset & field.high if offset >= 0 and not offset % field.step else 0
        self.isa.add_constant(e, scratch, base, offset - near)
        instr.args[-2:] = [scratch, immediate(near)]
        e.append(instr)

    def finish_far_accesses(self, function: Function) -> None:
        """The pass that finds each far store a register for its address: one about to be overwritten, or a pushed one.

        Needs: the `frame` pass. Spoils: nothing.
        """
        waiting = function.record(FarAccesses)
        if not waiting:
            return
        barred = function.frame.reserved | self.frame_pointer.mask
        usable = [one for one in function.target.banks[0].registers if not one.mask & barred]
        for block in function.blocks:
            instrs, block.instrs = block.instrs, []
            e = Emitter(function, block)
            for index, instr in enumerate(instrs):
                if instr not in waiting:
                    e.append(instr)
                    continue
                base, offset = waiting[instr]
                e.follow(instr)
                dead = _dead_units(instrs[index : index + 24])
                scratch = next((one for one in usable if one.mask & dead), None)
                borrowed = [] if scratch else [one for one in R[:4] if not one.mask & units_read(instr)][:2]
                if borrowed:
                    self.push(e, borrowed)
                offset += 4 * len(borrowed) if base is SP else 0
                self._access_through(e, instr, scratch or borrowed[0], base, offset)
                if borrowed:
                    self.pop(e, borrowed)


def _dead_units(instrs: list[Instr]) -> int:
    """Those that the instructions write before they read them."""
    read = dead = 0
    for instr in instrs:
        read |= units_read(instr)
        dead |= units_written(instr) & ~read
    return dead
