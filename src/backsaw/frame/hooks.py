"""Frames in the shape of frame.prologue. Like machine.hooks, this file is never compiled, so targets can extend it."""

from __future__ import annotations

from abc import abstractmethod

from backsaw.frame.prologue import farthest_offset, move_stack_pointer, write_epilogue, write_prologue
from backsaw.frame.saves import describe_saves, place_saves, transfer_saves
from backsaw.machine.hooks import Frames
from backsaw.mir.code import Block, Instr, Register, immediate
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function, round_up, signed
from backsaw.mir.ops import EFFECTS, Op
from backsaw.stdlib import Sequence

SPARE_REACH = 64  # bytes, for the saves and the alignment that a frame may yet gain


class SteppedFrames(Frames):
    """A depth counts bytes down from the stack pointer at entry."""

    moves_base_pointer = probes_stack = True
    longest_step: int  # by which `add_constant` moves the stack pointer without another register
    probe_registers: Sequence[Register]  # saved before the probes, which overwrite them; the first holds their limit

    def __init__(self) -> None:
        self.probe = Op("probe", flags=EFFECTS, size=20, expand=self._expand_probe)

    def save_depth(self, function: Function) -> int:
        """Where the stack pointer is while registers are saved and restored."""
        return function.frame.reserved_top + function.frame.save_size

    @abstractmethod
    def add_constant(self, e: Emitter, to: Register, base: Register, number: int) -> None:
        """It may overwrite only registers that `plan` has saved for that."""

    @abstractmethod
    def save(self, e: Emitter, depth: int) -> None:
        """Lowers the stack pointer to `depth`, and saves and describes `frame.saved`."""

    @abstractmethod
    def restore(self, e: Emitter, depth: int, leaving: Instr) -> int | None:
        """Gives the depth at which it leaves the stack pointer, or None if it has done the work of `leaving` too."""

    @abstractmethod
    def realign(self, e: Emitter) -> None:
        """Rounds the stack pointer down to `frame.align`."""

    @abstractmethod
    def probe_once(self, e: Emitter, again: Block) -> None:
        """Lowers the stack pointer by `frame.probe_step`, stores there, and branches unless that is the limit."""

    def prologue(self, e: Emitter) -> None:
        write_prologue(e, self)

    def epilogue(self, e: Emitter, leaving: Instr) -> None:
        write_epilogue(e, self, leaving)

    def _expand_probe(self, e: Emitter, instr: Instr) -> None:
        self.probe_once(e, e.start(e.new_block()))
        e.start(e.new_block())


class PlainFrames(SteppedFrames):
    """For an ISA that saves each register with a store of its own. The target only names instructions.

    The link register is never allocated: once saved, it holds large constants and serves far offsets and far jumps.
    It lies just below where the frame pointer points.
    """

    link: Register
    zero: Register
    save_reach: int  # the depth of the saves in a frame that takes two steps
    add_immediate: Op
    add: Op
    and_: Op
    constant: Op  # any that fits a word
    branch_unless_equal: Op

    def __init__(self, word_size: int) -> None:
        super().__init__()
        self.offset = self.add_immediate.args[1]
        self.longest_step = self.offset.high & -16
        self.probe_registers = [self.link]
        self.return_address_offset = -word_size

    def allows_shrink_wrapping(self, function: Function) -> bool:
        return not function.frame.needs_scratch

    def plan(self, function: Function, body_size: int) -> None:
        frame, assembly = function.frame, function.target.assembly
        frame.reserved_top = round_up(frame.reserved_top, function.word.bits // 4)  # which aligns the frame pointer
        frame.frame_pointer_offset = -frame.reserved_top
        reach = body_size + frame.reserved_top + 8 * len(frame.saved) + farthest_offset(function)
        has_far_offsets = reach > self.longest_step - SPARE_REACH
        if has_far_offsets or frame.probe_step or assembly.size_of(function) > assembly.jump.args[0].high // 2:
            frame.needs_scratch = True
        if (frame.needs_frame_pointer or frame.needs_scratch) and self.link not in frame.saved:
            frame.saved.insert(0, self.link)
        place_saves(function, frame.saved)

    def save_depth(self, function: Function) -> int:
        frame = function.frame
        if frame.size <= self.longest_step and not frame.probe_step:
            return frame.size
        least = round_up(frame.reserved_top + frame.save_size, function.target.stack_align)
        return least if frame.probe_step else max(self.save_reach, least)

    def save(self, e: Emitter, depth: int) -> None:
        saved = e.function.frame.saved
        move_stack_pointer(e, self, 0, depth, True)
        transfer_saves(e, saved, e.function.target.stack_pointer, depth, False)
        describe_saves(e, saved)

    def restore(self, e: Emitter, depth: int, leaving: Instr) -> int | None:
        saved = e.function.frame.saved
        transfer_saves(e, saved, e.function.target.stack_pointer, depth, True)
        describe_saves(e, saved, True)
        return depth

    def add_constant(self, e: Emitter, to: Register, base: Register, number: int) -> None:
        if self.offset.fits(number):
            e.emit(self.add_immediate, to, base, number)
        else:
            e.emit(self.constant, self.link, signed(number, e.function.word.bits))
            e.emit(self.add, to, base, self.link)

    def realign(self, e: Emitter) -> None:
        stack_pointer = e.function.target.stack_pointer
        e.emit(self.constant, self.link, -e.function.frame.align)
        e.emit(self.and_, stack_pointer, stack_pointer, self.link)

    def probe_once(self, e: Emitter, again: Block) -> None:
        target = e.function.target
        e.emit(self.add_immediate, target.stack_pointer, target.stack_pointer, -e.function.frame.probe_step)
        e.emit(target.banks[0].store, self.zero, target.stack_pointer, 0)
        e.emit(self.branch_unless_equal, target.stack_pointer, self.link, again)

    def far_access(self, e: Emitter, instr: Instr, index: int, base: Register, offset: int) -> None:
        """A load builds the address in its own result."""
        result = instr.defs[0] if instr.defs else None
        is_own = result in e.function.target.banks[0].registers and result is not base and result not in instr.args
        scratch = instr.result if is_own else self.link
        low = signed(offset, self.offset.high.bit_length() + 1)
        e.emit(self.constant, scratch, signed(offset - low, e.function.word.bits))
        e.emit(self.add, scratch, scratch, base)
        instr.args[index : index + 2] = [scratch, immediate(low)]
        e.append(instr)
