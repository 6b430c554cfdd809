"""Prologues, epilogues and far offsets. The frame pointer points at the caller's, with the return address above it."""

from typing import NamedTuple

from backsaw.emit.directives import def_cfa, def_cfa_offset, saved_at
from backsaw.ir.types import I32
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Register, immediate
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.mir.ops import LOADS, Op
from backsaw.target.hooks import Frames
from backsaw.targets.arm.abi import LEAVES_BY_JUMP
from backsaw.targets.arm.isa import Isa
from backsaw.targets.arm.registers import FLOAT_SAVED, LR, PC, SAVED, SP, R, mask_of
from backsaw.targets.arm.vfp import Vfp

LOW_SAVED, HIGH_SAVED = SAVED[:4], SAVED[4:]
SCRATCH = R[4]  # for what Thumb cannot do to the stack pointer itself
SHORT_STEP = 504  # of the stack pointer, in one instruction of any set
NEAR_STACK = 3 * 508  # Thumb-1 moves the stack pointer further through a register
NEAR_CODE = 400  # a longer Thumb-1 function may need `bl` to jump, once its constants and far offsets are added
FAR = "far accesses"


class Saves(NamedTuple):
    """What the prologue pushes, in order."""

    first: list[Register]
    second: list[Register]  # r8-r11, where Thumb cannot push them with the others
    doubles: list[Register]

    @property
    def size(self) -> int:
        return 4 * len(self.first) + 4 * len(self.second) + 8 * len(self.doubles)


def saves_of(function: Function) -> Saves:
    saves = function.notes["saves"]
    assert isinstance(saves, Saves)
    return saves


def body_size(function: Function) -> int:
    return function.frame.size - function.frame.save_size - function.frame.reserved_top


class ArmFrames(Frames):
    base_pointer = R[6]

    def __init__(self, isa: Isa, vfp: Vfp | None) -> None:
        self.isa = isa
        self.vfp = vfp
        self.is_thumb1 = isa.core.is_thumb1
        self.frame_pointer = R[7] if isa.core.thumb else R[11]

    def allows_shrink_wrapping(self, function: Function) -> bool:
        return not self.is_thumb1

    def plan(self, function: Function, body_size: int) -> None:
        frame, thumb = function.frame, self.isa.core.thumb
        saved = {register for register in frame.saved if register.type is I32}
        doubles = FLOAT_SAVED[: max([one.number - 7 for one in frame.saved if one.type is not I32], default=0)]
        if thumb and (frame.is_dynamic or frame.is_realigned):
            saved.add(SCRATCH)
        if self.is_thumb1:
            saved |= self._thumb1_needs(function, saved, body_size)
        if saved:
            saved.add(LR)
        is_split = thumb and (self.is_thumb1 or frame.needs_frame_pointer)
        second = [register for register in HIGH_SAVED if is_split and register in saved]
        if len(second) == 1:
            second = HIGH_SAVED[2:] if second[0] in HIGH_SAVED[2:] else HIGH_SAVED[:2]
        saved -= set(second)
        # One more register costs less than aligning the stack apart, and a wide push needs two.
        is_odd = (len(saved) + len(second) + frame.reserved_top // 4) % 2 and not body_size
        if saved and (is_odd or (len(saved) == 1 and not self.is_thumb1)):
            saved.update([one for one in (LOW_SAVED if is_split else SAVED) if one not in saved][:1])
        saves = function.notes["saves"] = Saves([one for one in R if one in saved], second, doubles)
        frame.saved = [*saves.first, *second, *doubles]
        frame.save_size = saves.size
        frame.frame_pointer_offset = -frame.reserved_top - 8

    def _thumb1_needs(self, function: Function, saved: set[Register], body_size: int) -> set[Register]:
        needs = set(SAVED) if saved & set(HIGH_SAVED) else set()
        has_table = any(block.instrs[-1].op is self.isa.table_jump for block in function.blocks)
        if has_table or function.target.assembly.size_of(function) > NEAR_CODE:
            needs.add(LR)
        frame = function.frame
        pops_lr = bool(saved or needs) and bool(frame.reserved_top or frame.popped or LEAVES_BY_JUMP in function.notes)
        return needs | {SCRATCH} if pops_lr or body_size > NEAR_STACK - 8 else needs

    def prologue(self, e: Emitter) -> None:
        isa, frame, saves = self.isa, e.function.frame, saves_of(e.function)
        depth = frame.reserved_top
        self._move_stack(e, -depth)
        for group in (saves.first, saves.second):
            if group:
                self._push(e, group)
                depth = self._describe(e, group, depth)
        if saves.doubles:
            assert self.vfp is not None
            e.emit(self.vfp.push, len(saves.doubles))
            depth = self._describe(e, saves.doubles, depth)
        if frame.needs_frame_pointer:
            isa.add_constant(e, self.frame_pointer, SP, depth + frame.frame_pointer_offset)
        self._move_stack(e, -body_size(e.function))
        if frame.size and e.function.source.debug_location >= 0:
            rule = def_cfa(self.frame_pointer, -frame.frame_pointer_offset)
            e.directive(rule if frame.needs_frame_pointer else def_cfa_offset(frame.size))
        if frame.is_realigned and isa.core.thumb:
            e.emit(isa.mov, SCRATCH, SP)
            isa.align_down(e, SCRATCH, frame.align)
            e.emit(isa.mov, SP, SCRATCH)
        elif frame.is_realigned:
            isa.align_down(e, SP, frame.align)
        if frame.is_dynamic:
            e.emit(isa.mov, self.base_pointer, SP)

    def recompute_base_pointer(self, e: Emitter) -> None:
        """After a longjmp, which restores only the stack and frame pointers."""
        frame = e.function.frame
        if frame.is_dynamic:
            self.isa.add_constant(e, self.base_pointer, self.frame_pointer, -frame.size - frame.frame_pointer_offset)
            if frame.is_realigned:
                self.isa.align_down(e, self.base_pointer, frame.align)

    def _describe(self, e: Emitter, pushed: list[Register], depth: int) -> int:
        """Only debuggers read call frame information here. Gives the new depth."""
        size = pushed[0].type.bits // 8
        depth += size * len(pushed)
        if e.function.source.debug_location >= 0:
            e.directive(def_cfa_offset(depth))
            for index, register in enumerate(pushed):
                e.directive(saved_at(register, size * index - depth))
        return depth

    def _push(self, e: Emitter, registers: list[Register]) -> None:
        if self.is_thumb1 and registers == HIGH_SAVED:
            for low, high in zip(LOW_SAVED, HIGH_SAVED, strict=True):
                e.emit(self.isa.mov, low, high)
            registers = LOW_SAVED
        e.emit(self.isa.push, mask_of(registers), *registers).defs.append(SP)

    def _pop(self, e: Emitter, registers: list[Register], op: Op | None = None) -> Instr:
        is_staged = self.is_thumb1 and registers == HIGH_SAVED
        popped = LOW_SAVED if is_staged else registers
        instr = e.emit(op or self.isa.pop, mask_of(popped))
        instr.defs += [*popped, SP]
        for low, high in zip(LOW_SAVED, HIGH_SAVED, strict=True) if is_staged else []:
            e.emit(self.isa.mov, high, low)
        return instr

    def _move_stack(self, e: Emitter, distance: int) -> None:
        if self.is_thumb1 and abs(distance) > NEAR_STACK:
            self.isa.add_constant(e, SCRATCH, SP, distance)
            e.emit(self.isa.mov, SP, SCRATCH)
        elif distance:
            self.isa.add_constant(e, SP, SP, distance)

    def epilogue(self, e: Emitter, leaving: Instr) -> None:
        isa, frame, saves = self.isa, e.function.frame, saves_of(e.function)
        if frame.is_dynamic or frame.is_realigned:
            isa.add_constant(e, SCRATCH if isa.core.thumb else SP, self.frame_pointer, 8 - saves.size)
            if isa.core.thumb:
                e.emit(isa.mov, SP, SCRATCH)
        else:
            self._move_stack(e, body_size(e.function))
        if saves.doubles:
            assert self.vfp is not None
            e.emit(self.vfp.pop, len(saves.doubles)).defs += [*saves.doubles, SP]
        if saves.second:
            self._pop(e, saves.second)
        others, top = saves.first[:-1], frame.reserved_top + frame.popped_by(leaving)
        if leaving.op is G.JUMP and e.block.successors[0].instrs[0].op is isa.ret:  # then the pop can return itself
            onward = e.block.successors.pop()
            onward.predecessors.remove(e.block)
            leaving, e.block.chances = onward.instrs[0].clone(), []
        if saves.first and leaving.op is isa.ret and not top:
            self._pop(e, [*others, PC], isa.pop_and_return).args += leaving.args
            return
        if saves.first and self.is_thumb1:
            e.emit(isa.stack_forms[isa.ldr][0], SCRATCH, SP, 4 * len(others))
            e.emit(isa.mov, LR, SCRATCH)
            self._pop(e, others)
            top += 4
        elif saves.first:
            self._pop(e, saves.first)
        for done in range(0, top, SHORT_STEP):  # every register is back in the caller's hands
            self._move_stack(e, min(top - done, SHORT_STEP))
        e.append(leaving)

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
            waiting = e.function.notes.setdefault(FAR, {})
            assert isinstance(waiting, dict)
            waiting[instr] = (base, offset)
            instr.args[index : index + 2] = [self.frame_pointer, immediate(0)]  # for the while
            e.append(instr)

    def _access_through(self, e: Emitter, instr: Instr, scratch: Register, base: Register, offset: int) -> None:
        field = instr.op.args[-1]
        near = offset & field.high if offset >= 0 and not offset % field.step else 0
        self.isa.add_constant(e, scratch, base, offset - near)
        instr.args[-2:] = [scratch, immediate(near)]
        e.append(instr)

    def finish_far_accesses(self, function: Function) -> None:
        """A store needs a register for its address: one that is about to be overwritten, or else a borrowed one."""
        waiting = function.notes.get(FAR)
        if not isinstance(waiting, dict):
            return
        usable = [
            one for one in function.target.banks[0].registers if one not in (self.frame_pointer, self.base_pointer)
        ]
        for block in function.blocks:
            instrs, block.instrs = block.instrs, []
            e = Emitter(function, block)
            for index, instr in enumerate(instrs):
                if instr not in waiting:
                    e.append(instr)
                    continue
                base, offset = waiting[instr]
                e.origin, e.rule = instr.origin, instr.rule
                dead = _dead_units(instrs[index : index + 24])
                scratch = next((one for one in usable if one.mask & dead), None)
                borrowed = [] if scratch else [one for one in R[:3] if one not in instr.args][:2]
                if borrowed:
                    self._push(e, borrowed)
                offset += 4 * len(borrowed) if base is SP else 0
                self._access_through(e, instr, scratch or borrowed[0], base, offset)
                if borrowed:
                    self._pop(e, borrowed)


def _dead_units(instrs: list[Instr]) -> int:
    """Those that the instructions write before they read them."""
    read = dead = 0
    for instr in instrs:
        for value in instr.args:
            read |= value.mask if isinstance(value, Register) else 0
        for value in instr.defs:
            dead |= value.mask & ~read if isinstance(value, Register) else 0
        dead |= instr.clobbers.mask & ~read if instr.clobbers else 0
    return dead
