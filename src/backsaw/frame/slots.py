"""Lays out the frame, adds the prologue and epilogues, and turns stack addresses into a register and an offset."""

from __future__ import annotations

from backsaw.frame.shrink_wrap import frame_only_where_needed
from backsaw.mir.code import (
    DYNAMIC_AREA,
    INCOMING_AREA,
    OUTGOING_AREA,
    SPILL_AREA,
    Block,
    Instr,
    Register,
    Slot,
    StackAddress,
    immediate,
)
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function, round_up
from backsaw.mir.ops import CALLS, RETURNS


def choose_frame_registers(function: Function) -> None:
    """Before allocation, which must leave them alone."""
    frame, target = function.frame, function.target
    wanted = target.options.frame_pointer or function.source.attributes.get("frame-pointer", "none")
    frame.is_realigned = frame.align > target.stack_align
    if frame.is_realigned or frame.is_dynamic or wanted == "all" or (wanted.startswith("non-leaf") and frame.has_calls):
        frame.needs_frame_pointer = True


def build_frame(function: Function) -> None:
    frame, target = function.frame, function.target
    used: set[Slot] = set()
    needing: list[Block] = []
    written = -1 if frame.saves_everything else 0
    allocated_saved = 0
    for bank in target.banks:
        allocated_saved |= bank.units & function.callee_saved.mask
    for block in function.blocks:
        changed = 0
        uses_frame = False
        for instr in block.instrs:
            for result in instr.defs:
                if isinstance(result, Register):
                    changed |= result.mask
            if instr.op.flags & CALLS and not instr.op.flags & RETURNS:
                uses_frame = frame.has_calls = True
            if instr.clobbers is not None and not instr.op.flags & RETURNS:
                changed |= instr.clobbers.mask
            for arg in instr.args:
                if isinstance(arg, StackAddress):
                    used.add(arg.slot)
                    uses_frame = uses_frame or arg.slot.area != INCOMING_AREA or arg.number < 0
                elif isinstance(arg, Register) and arg.mask & allocated_saved and not instr.op.flags & RETURNS:
                    uses_frame = True  # on this path the value may be undefined, and on another set within the frame
        written |= changed
        if uses_frame or changed & function.callee_saved.mask:
            needing.append(block)
    if frame.needs_frame_pointer:
        written |= target.frames.frame_pointer.mask
    if frame.is_dynamic:
        written |= target.frames.base_pointer.mask
    frame.saved = [register for register in function.callee_saved.registers if register.mask & written]
    _place_slots(function, [slot for slot in frame.slots if slot in used])
    if "naked" not in function.source.attributes:
        _add_prologue_and_epilogues(function, needing)
    _resolve_addresses(function)


def _place_slots(function: Function, slots: list[Slot]) -> None:
    """Spills and small objects lie nearest the stack pointer, where offsets are short."""
    frame, target = function.frame, function.target
    top = frame.outgoing.size
    if top or slots or frame.has_calls or frame.saved or frame.is_dynamic:
        top = max(top, target.frames.linkage_size)
    if frame.is_dynamic:
        top = frame.dynamic.offset = round_up(top, target.stack_align)
    for slot in sorted(slots, key=lambda slot: (slot is frame.guard, 0 if slot.area == SPILL_AREA else slot.size)):
        slot.offset = round_up(top, slot.align)
        top = slot.offset + slot.size
    target.frames.plan(function, top)
    frame.size = round_up(top + frame.save_size + frame.reserved_top, target.stack_align)


def _add_prologue_and_epilogues(function: Function, needing: list[Block]) -> None:
    frames = function.target.frames
    start, exits = frame_only_where_needed(function, needing)
    e = Emitter(function, start)
    for block in function.blocks:
        if (block.framed or block is start) and (block.instrs[-1].op.flags & RETURNS or block in exits):
            leaving = block.instrs.pop()
            e.block, e.origin, e.rule = block, leaving.origin, "epilogue"
            frames.epilogue(e, leaving)
    body, start.instrs = start.instrs, []
    e.block, e.origin, e.rule = start, None, "prologue"
    frames.prologue(e)
    start.instrs += body


def _resolve_addresses(function: Function) -> None:
    e = Emitter(function, function.blocks[0])
    for block in function.blocks:
        instrs, block.instrs = block.instrs, []
        e.block = block
        is_framed = block.framed
        for instr in instrs:
            is_framed = is_framed or instr.rule == "prologue"
            for index, arg in enumerate(instr.args):
                if isinstance(arg, StackAddress):
                    _resolve(e, instr, index, arg, is_framed)
                    break
            else:
                block.instrs.append(instr)


def _resolve(e: Emitter, instr: Instr, index: int, address: StackAddress, is_framed: bool) -> None:
    frame, target = e.function.frame, e.function.target
    area = address.slot.area
    base = target.stack_pointer
    offset = address.slot.offset + address.number + instr.args[index + 1].number
    if area == INCOMING_AREA:
        if is_framed and (frame.is_dynamic or frame.is_realigned):
            base = target.frames.frame_pointer
            offset -= frame.frame_pointer_offset
        elif is_framed:
            offset += frame.size
    elif frame.is_dynamic and area != OUTGOING_AREA and area != DYNAMIC_AREA:
        base = target.frames.base_pointer
    if instr.op.args[index + 1].fits(offset) and instr.op.args[index].registers >> base.number & 1:
        instr.args[index], instr.args[index + 1] = base, immediate(offset)
        e.append(instr)
    else:
        e.origin, e.rule = instr.origin, instr.rule
        target.frames.far_access(e, instr, index, base, offset)
