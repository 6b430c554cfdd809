"""The prologue and epilogue of an ISA with a link register. A target's `SteppedFrames` spells each step.

    addi sp, sp, -496       save: lower the stack pointer no further than the saves can reach, and store them
    sd   ra, 488(sp)
    sd   s0, 480(sp)
    addi s0, sp, 496        set the frame pointer
    ...                     probe down to a limit
    add  sp, sp, ra         lower the stack pointer by the rest
    and  sp, sp, ra         realign it
    mv   s1, sp             set the base pointer

A step that the frame does not need is left out. An epilogue brings the stack pointer back to the saves, restores them
and pops what remains. Call frame information follows each change, so it holds at every instruction.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from backsaw.frame.probes import probed_depth
from backsaw.frame.saves import describe, is_described
from backsaw.mir.code import CONSTANT, Instr
from backsaw.mir.directives import def_cfa, def_cfa_offset
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function

if TYPE_CHECKING:
    from backsaw.frame.hooks import SteppedFrames


def write_prologue(e: Emitter, frames: SteppedFrames) -> None:
    function, frame = e.function, e.function.frame
    if not frame.size:
        return
    depth = frames.save_depth(function)
    frames.save(e, depth)
    if frame.needs_frame_pointer:
        frames.add_constant(e, frames.frame_pointer, function.target.stack_pointer, depth + frame.frame_pointer_offset)
        describe(e, def_cfa(frames.frame_pointer, -frame.frame_pointer_offset))
    if frame.probe_step:
        depth = _probe(e, frames, depth)
    move_stack_pointer(e, frames, depth, frame.size, not frame.needs_frame_pointer)
    if frame.is_realigned:
        frames.realign(e)
    set_base_pointer(e)


def write_epilogue(e: Emitter, frames: SteppedFrames, leaving: Instr) -> None:
    function, frame = e.function, e.function.frame
    stack_pointer = function.target.stack_pointer
    depth = 0
    if frame.size:
        depth = frames.save_depth(function)
        if frame.is_dynamic or frame.is_realigned:
            frames.add_constant(e, stack_pointer, frames.frame_pointer, -depth - frame.frame_pointer_offset)
        else:
            move_stack_pointer(e, frames, frame.size, depth, not frame.needs_frame_pointer)
        if frame.needs_frame_pointer:
            describe(e, def_cfa(stack_pointer, depth))
        remaining = frames.restore(e, depth, leaving)
        if remaining is None:
            return
        depth = remaining
    end: int = frames.entry_size - frame.popped_by(leaving)
    while depth > end:  # every register is back in the caller's hands, so none can hold a longer step
        following = max(depth - frames.longest_step, end)
        move_stack_pointer(e, frames, depth, following, True)
        depth = following
    e.append(leaving)


def set_base_pointer(e: Emitter) -> None:
    function = e.function
    if function.frame.is_dynamic:
        base_pointer, stack_pointer = function.base_pointer, function.target.stack_pointer
        e.emit(function.target.move_between(base_pointer, stack_pointer), base_pointer, stack_pointer)


def move_stack_pointer(e: Emitter, frames: SteppedFrames, depth: int, goal: int, finds_frame: bool) -> None:
    """From `depth` to `goal`. If unwinders find the frame by the stack pointer, each move of it is described."""
    if depth == goal:
        return
    stack_pointer = e.function.target.stack_pointer
    instrs = e.block.instrs
    at = len(instrs)
    frames.add_constant(e, stack_pointer, stack_pointer, depth - goal)
    if not finds_frame or not is_described(e.function):
        return
    steps = instrs[at:]
    del instrs[at:]
    for step in steps:
        instrs.append(step)
        if stack_pointer in step.defs:
            size = abs(step.args[-1].number if step.args[-1].kind == CONSTANT else goal - depth)
            depth += size if goal > depth else -size
            e.directive(def_cfa_offset(depth))


def _probe(e: Emitter, frames: SteppedFrames, depth: int) -> int:
    """Gives the new depth. While the stack pointer moves, unwinders find the frame by the limit."""
    frame, stack_pointer = e.function.frame, e.function.target.stack_pointer
    distance = probed_depth(e.function, frame.size - depth)
    if not distance:
        return depth
    limit = frames.probe_registers[0]
    frames.add_constant(e, limit, stack_pointer, -distance)
    if not frame.needs_frame_pointer:
        describe(e, def_cfa(limit, depth + distance))
    loop = e.emit(frames.probe, limit)
    loop.defs.extend(frames.probe_registers)
    loop.defs.append(stack_pointer)
    if not frame.needs_frame_pointer:
        describe(e, def_cfa(stack_pointer, depth + distance))
    return depth + distance


def farthest_offset(function: Function) -> int:
    """Of any stack address, from the start of its slot."""
    farthest = 0
    for slot in [function.frame.incoming] + function.frame.slots:
        for offset in slot.addresses:
            farthest = max(farthest, abs(offset))
    return farthest
