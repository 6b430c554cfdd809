"""Jump tables, landing pads, the dynamic stack, and variadic arguments behind a plain pointer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from backsaw.errors import Unsupported
from backsaw.ir.types import I32, VOID
from backsaw.legalize import calls
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.calls import Call, Parameter, Signature
from backsaw.mir.code import Access, Instr, Value
from backsaw.mir.function import JumpTable, round_up
from backsaw.mir.ops import Op

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer


def _jump_table(b: Legalizer, instr: Instr) -> None:
    table = instr.detail
    assert isinstance(table, JumpTable)
    table.relative = b.target.pic or b.word.bits > 32
    # The load is not invariant: it must stay behind the check of the index.
    entry = b.load(b.word, b.add(table.symbol, b.shl(instr.args[0], 2)), Access(4, 4), G.SEXTLOAD)
    b.effect(G.JUMP_INDIRECT, [b.add(entry, table.symbol) if table.relative else entry], None, table)


def _landing(b: Legalizer, instr: Instr) -> list[Value]:
    exception, selector = [b.read(register, b.word) for register in b.target.abi.exception_registers]
    return [exception, b.narrowed(selector, I32)]


def _resume(b: Legalizer, instr: Instr) -> None:
    routine = b.rules.routines.get("_Unwind_Resume")
    call = Call(Signature([Parameter(b.word, [b.word])], Parameter(VOID, []), False, ""))
    call.may_throw = True
    calls.emit_call(b, b.function.unit.symbol(routine.name if routine else "_Unwind_Resume"), instr.args, call)


def _aligned_up(b: Legalizer, value: Value, align: int) -> Value:
    return b.and_(b.add(value, align - 1), -align)


def _allocate(b: Legalizer, instr: Instr) -> Value:
    size, align = instr.args[0], instr.args[1].number
    target = b.target
    slack = max(align - target.stack_align, 0)
    lowered = b.sub(b.read(target.stack_pointer, b.word), _aligned_up(b, b.add(size, slack), target.stack_align))
    b.write(target.stack_pointer, lowered)
    start = b.build(G.COPY, b.word, [b.function.frame.dynamic.address(b.word)])
    return _aligned_up(b, start, align) if slack else start


def _save_stack(b: Legalizer, instr: Instr) -> Value:
    return b.read(b.target.stack_pointer, b.word)


def _restore_stack(b: Legalizer, instr: Instr) -> None:
    b.function.frame.is_dynamic = True
    b.write(b.target.stack_pointer, instr.args[0])


def _return_place(b: Legalizer, instr: Instr) -> Value:
    """Wherever the target would load the return address from."""
    load = b.build(G.RETURN_ADDRESS, b.word, [b.constant(I32, 0)]).defined_by(G.LOAD)
    if load is None:
        raise Unsupported("llvm.addressofreturnaddress is not supported: the return address has no fixed place here")
    return load.args[0]


def _copy_list(b: Legalizer, instr: Instr) -> None:
    align = b.word.bits // 8
    size = b.target.abi.va_list_size or align
    b.effect(G.MEMCPY, [instr.args[0], instr.args[1], b.constant(b.word, size)], Access(size, align), "inline")


def _next_argument(b: Legalizer, instr: Instr) -> Value:
    """Arguments fill whole words, aligned to two at most; a smaller one is its word's less significant end."""
    type = instr.result.type
    layout = b.function.unit.layout
    step = b.word.bits // 8
    size, align = layout.store_size(type), max(min(layout.align_of(type), 2 * step), step)
    address = b.load_aligned(b.word, instr.args[0])
    if align > step:
        address = _aligned_up(b, address, align)
    b.store_aligned(b.add(address, round_up(size, step)), instr.args[0])
    at = max(step - size, 0) if b.target.big_endian else 0
    return b.load(type, b.add(address, at), Access(size, align).part(at, size))


REWRITES: Final[dict[Op, Rewrite]] = {
    G.JUMP_TABLE: _jump_table,
    G.LANDING: _landing,
    G.RESUME: _resume,
    G.ALLOCATE: _allocate,
    G.STACK_SAVE: _save_stack,
    G.STACK_RESTORE: _restore_stack,
    G.RETURN_PLACE: _return_place,
    G.VA_COPY: _copy_list,
    G.VA_ARG: _next_argument,
}
