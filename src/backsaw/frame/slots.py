"""Lays out the frame, adds the prologue and epilogues, and turns stack addresses into a register and an offset."""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.frame.borrowing import names_registers
from backsaw.frame.probes import plan_probes
from backsaw.frame.registers import needs_fixed
from backsaw.machine.fixed import fixed_registers
from backsaw.mir import generic as G
from backsaw.mir.code import (
    DYNAMIC_AREA,
    EPILOGUE,
    INCOMING_AREA,
    OUTGOING_AREA,
    PROLOGUE,
    SPILL_AREA,
    Instr,
    Register,
    Slot,
    StackAddress,
    immediate,
)
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function, round_up
from backsaw.mir.ops import CALLS, RETURNS


def drop_arguments(function: Function) -> None:
    """Of a naked function, whose assembly finds them where the caller put them."""
    for block in function.blocks:
        for instr in block.instrs:
            if instr.op is G.CALL or instr.op is G.VA_START:
                raise Unsupported("a naked function has no frame to call from; it may hold only inline assembly")
            for arg in instr.args:
                if arg.defined_by(G.ARGUMENTS) is not None:
                    raise Unsupported("a naked function cannot use its parameters")
    entry = function.blocks[0]
    entry.instrs = [instr for instr in entry.instrs if instr.op is not G.ARGUMENTS]


def place_slots(function: Function) -> None:
    """Also settles which registers to save, and which blocks need the frame."""
    frame, target = function.frame, function.target
    used: set[Slot] = set()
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
            frame.needing.append(block)
    if frame.needs_frame_pointer:
        written |= target.frames.frame_pointer.mask
    if frame.is_dynamic:
        written |= function.base_pointer.mask
    frame.saved = [register for register in function.callee_saved.registers if register.mask & written]
    _place(function, [slot for slot in frame.slots if slot in used])
    if (used or frame.is_dynamic) and "naked" in function.source.attributes:
        raise Unsupported("a naked function has no frame for locals; it may hold only inline assembly")


def build_frame(function: Function) -> None:
    if "naked" not in function.source.attributes:
        _add_prologue_and_epilogues(function)
    _resolve_addresses(function)


def _place(function: Function, slots: list[Slot]) -> None:
    """Spills and small objects lie nearest the stack pointer, where offsets are short."""
    frame, target = function.frame, function.target
    top = frame.outgoing.size
    if top or slots or frame.has_calls or frame.saved or frame.is_dynamic:
        top = max(top, target.frames.linkage_size)
    if frame.is_dynamic:
        top = frame.dynamic.offset = round_up(top, target.stack_align)
    slots = sorted(slots, key=lambda slot: 0 if slot.area == SPILL_AREA else slot.size)
    if frame.guard is not None:
        slots.sort(key=lambda slot: (slot is frame.guard, slot.exposure))
    for slot in slots:
        slot.offset = round_up(top, slot.align)
        top = slot.offset + slot.size
    if top + frame.align >= (1 << (function.word.bits - 1)) - 0x10000:
        raise Unsupported(f"the frame needs {top} bytes, which is half the address space or more")
    plan_probes(function, top)
    target.frames.plan(function, top)
    frame.size = round_up(top + frame.save_size + frame.reserved_top, max(function.stack_align, target.stack_align))
    fixed = fixed_registers(target)
    for register in frame.saved if fixed.mask else []:
        if fixed.overlaps(register):
            raise needs_fixed(register, "its prologue")


def _add_prologue_and_epilogues(function: Function) -> None:
    frames = function.target.frames
    start, exits = function.frame.start or function.blocks[0], function.frame.exits
    start.framed = False
    e = Emitter(function, start)
    for block in function.blocks:
        if (block.framed or block is start) and (block.instrs[-1].op.flags & RETURNS or block in exits):
            leaving = block.instrs.pop()
            e.begin_epilogue(block, leaving)
            frames.epilogue(e, leaving)
    body, start.instrs = start.instrs, []
    e.begin_prologue(start)
    frames.prologue(e)
    start.instrs += body


def _resolve_addresses(function: Function) -> None:
    e = Emitter(function, function.blocks[0])
    for block in function.blocks:
        instrs, block.instrs = block.instrs, []
        e.block = block
        is_framed = block.framed
        for instr in instrs:
            is_framed = is_framed or instr.role == PROLOGUE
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
        is_lent = frame.lends_frame_pointer and names_registers(instr) and instr.role != EPILOGUE
        if is_lent and frame.is_realigned:
            raise Unsupported("inline assembly takes the frame pointer, which leads to this function's arguments")
        if is_lent and frame.is_dynamic:
            base = e.function.base_pointer
            offset += frame.size
        elif is_framed and (frame.is_dynamic or frame.is_realigned):
            base = target.frames.frame_pointer
            offset -= frame.frame_pointer_offset
        elif is_framed:
            offset += frame.size
    elif frame.is_dynamic and area != OUTGOING_AREA and area != DYNAMIC_AREA:
        base = e.function.base_pointer
    if instr.op.args[index + 1].fits(offset) and instr.op.args[index].registers >> base.number & 1:
        instr.args[index], instr.args[index + 1] = base, immediate(offset)
        e.append(instr)
    else:
        e.follow(instr)
        target.frames.far_access(e, instr, index, base, offset)
