"""Vector registers around allocation: those that the convention keeps, and spills of a size that only the core knows.

Spilled vectors lie below the fixed frame, as a dynamic alloca's memory does, so unwinders go by the frame pointer.
The slot that the allocator made holds the address:

    csrr t1, vlenb          at entry
    sub  sp, sp, t1
    addi t1, sp, OUTGOING
    sd   t1, SLOT(s1)
    ld   ra, SLOT(s1)       at each spill
    vs1r.v v8, (ra)

Whether there will be any is known only afterwards, so the frame and base pointers are reserved in every case.
"""

from __future__ import annotations

from backsaw.frame.probes import probe_step
from backsaw.frame.registers import choose_frame_registers, needs_fixed
from backsaw.mir import generic as G
from backsaw.mir.code import ORDINARY, Access, Block, Instr, Slot, StackAddress, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.mir.ops import RETURNS
from backsaw.regalloc.prescribed import prescribe_registers
from backsaw.targets.riscv import instructions as R
from backsaw.targets.riscv.registers import RA, SP, ZERO, X
from backsaw.targets.riscv.rvv.instructions import READ_BYTES
from backsaw.targets.riscv.rvv.registers import BANKS, SAVED
from backsaw.targets.riscv.rvv.state import State

_TRANSFERS = {op for bank in BANKS for op in (bank.load, bank.store)}


def prepare(function: Function) -> None:
    """The pass "vector-registers". Needs: selected SSA that nothing moves any more. Spoils: use counts."""
    state, frame = function.record(State), function.frame
    prescribe_registers(function)
    if state.keeps_saved:
        _keep_saved(function)
    if not frame.named:
        state.frame_flags = frame.is_dynamic, frame.needs_frame_pointer
    frame.is_dynamic = True
    function.has_use_counts = False


def _keep_saved(function: Function) -> None:
    """Each becomes a value that lives from the entry to every return, so it is spilled only if need be."""

    def copy(block: Block, at: int, to: Value, source: Value) -> Instr:
        made = Instr(G.COPY, [to], [source], block.instrs[at].origin)
        made.block = block
        block.instrs.insert(at, made)
        return made

    for register in SAVED:
        value = function.new_value(register.type)
        value.definition = copy(function.blocks[0], 0, value, register)
        for block in function.blocks:
            if block.instrs[-1].op.flags & RETURNS:
                copy(block, -1, register, value)
                block.instrs[-1].args.append(register)


def place_spills(function: Function) -> None:
    """The pass "vector-slots". Needs: physical registers, and no frame yet."""
    frame, flags = function.frame, function.record(State).frame_flags
    e, bank = Emitter(function, function.blocks[0]), function.target.banks[0]
    slots: dict[Slot, None] = {}
    for block in function.blocks:
        e.block, instrs, block.instrs = block, block.instrs, []
        for instr in instrs:
            if instr.op in _TRANSFERS and isinstance(address := instr.args[-2], StackAddress):
                slots[address.slot] = None
                instr.args[-2], instr.role = RA, ORDINARY
                e.follow(instr)
                e.emit(bank.load, RA, address, 0, access=Access(bank.size, bank.size))
            block.instrs.append(instr)
    if slots:
        _make_room(e, list(slots))
    elif flags is not None:
        frame.is_dynamic, frame.needs_frame_pointer = flags
        choose_frame_registers(function)


def _make_room(e: Emitter, slots: list[Slot]) -> None:
    function, bank, scratch = e.function, e.function.target.banks[0], X[6]
    if function.frame.reserved & scratch.mask:
        raise needs_fixed(scratch, "the room of its spilled vectors")
    e.block = entry = function.blocks[0]
    body, entry.instrs = entry.instrs, []
    for slot in slots:
        count, slot.size, slot.align = slot.size // BANKS[0].size, bank.size, bank.size
        e.emit(READ_BYTES, scratch)
        if count > 1:
            e.emit(R.SLLI, scratch, scratch, count.bit_length() - 1)
        e.emit(R.SUB, SP, SP, scratch)
        if probe_step(function):
            e.emit(bank.store, ZERO, SP, 0, access=Access(bank.size, bank.size, True))
        e.emit(R.STACK_ADDRESS, scratch, function.frame.dynamic.address(function.word), 0)
        e.emit(bank.store, scratch, slot.address(function.word), 0, access=Access(bank.size, bank.size))
    entry.instrs += body
