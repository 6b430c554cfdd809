"""Passes for the functions that use the unit."""

from __future__ import annotations

from functools import cache

from backsaw.ir.types import F64, F128
from backsaw.mir.code import Block, Instr, Register, Value
from backsaw.mir.dependence import changes_memory
from backsaw.mir.function import Function
from backsaw.mir.ops import CALLS, EFFECTS, RETURNS, Field, Op
from backsaw.mir.uses import update_uses
from backsaw.targets.x86 import floats
from backsaw.targets.x86.registers import WIDE, XMM
from backsaw.targets.x86.sse.instructions import DECLARED, MEMORY_FORMS, declare
from backsaw.targets.x86.wide import WIDE_LOAD

_LOADS = (floats.SINGLE.load, floats.DOUBLE.load, floats.WHOLE_LOAD, WIDE_LOAD)
_ZERO_UPPER = Op("vzeroupper", [], [], 0x77F8C5, EFFECTS, size=3)


def fold_loads(function: Function) -> None:
    """Lets an instruction read memory itself, if nothing else needs what a load before it gives.

    Needs: selected SSA. Spoils: `Instr.position`.
    """
    if not function.level:
        return
    update_uses(function)
    for block in function.blocks:
        stretch = 0  # in which memory does not change
        folded: set[Instr] = set()
        for instr in block.instrs:
            instr.position = stretch
            stretch += changes_memory(instr, function.target)
            if instr.op in MEMORY_FORMS and (load := _fold(instr)):
                folded.add(load)
        block.instrs = [instr for instr in block.instrs if instr not in folded]


def _fold(instr: Instr) -> Instr | None:
    form, args = MEMORY_FORMS[instr.op], instr.args
    commutes = instr.op.swapped is not None
    if commutes and instr.op.has_ties:  # the other source is then overwritten
        commutes = args[1].uses == 1 and args[1].type is instr.result.type
    for at in [form.at, 0] if commutes else [form.at]:
        load = args[at].definition
        if load is None or load.op not in _LOADS or args[at].uses > 1 or not load.is_removable:
            continue
        is_near = load.block is instr.block and load.position == instr.position
        if is_near and load.memory.size >= form.size and load.memory.align >= form.align:
            instr.op, instr.args, instr.access = form.op, args[:at] + args[at + 1 :] + load.args, load.access
            return load
    return None


def _is_wide(instr: Instr) -> bool:
    if instr.op in DECLARED:
        return any(field.type is F128 and field.show for field in instr.op.defs + instr.op.args)
    return any(value.type is WIDE for value in instr.defs + instr.args)


def clear_upper_halves(function: Function) -> None:
    """Before other code runs, which would be slowed by them. Needs: physical registers. Spoils: nothing."""

    def walk(block: Block, is_dirty: bool) -> tuple[list[Instr], bool]:
        instrs: list[Instr] = []
        for instr in block.instrs:
            if is_dirty and instr.op.flags & (CALLS | RETURNS):
                instrs.append(Instr(_ZERO_UPPER, [], [], instr.origin))
                is_dirty = False
            is_dirty = is_dirty or _is_wide(instr)
            instrs.append(instr)
        return instrs, is_dirty

    entered_dirty: set[Block] = set()
    waiting = function.blocks.copy()
    for block in waiting:  # it grows
        if walk(block, block in entered_dirty)[1]:
            waiting += [successor for successor in block.successors if successor not in entered_dirty]
            entered_dirty.update(block.successors)
    for block in function.blocks:
        block.instrs = walk(block, block in entered_dirty)[0]


def use_vex(function: Function) -> None:
    """Among registers of 256 bits, an instruction without VEX would wait for their upper halves.

    Needs: expanded instructions. Spoils: nothing.
    """
    for block in function.blocks:
        for instr in block.instrs:
            instr.defs, instr.args = [list(map(_by_short_name, values)) for values in (instr.defs, instr.args)]
            _encode_with_vex(instr)


def _by_short_name(value: Value) -> Value:
    return XMM[value.number] if isinstance(value, Register) and value.type is WIDE else value


def _encode_with_vex(instr: Instr) -> None:
    twin = _twin(instr.op)
    if twin is None:
        return
    if instr.op.defs and instr.op.defs[0].name == "both":
        instr.args = [instr.result] * 2 + instr.args[1:]
    instr.op = twin


@cache
def _twin(op: Op) -> Op | None:
    form, defs, args, syntax = op.form, op.defs, op.args, op.syntax
    if form is None or form.is_vex or not any(field.type in (F64, F128) for field in defs + args):
        return None
    if defs and defs[0].name == "both":
        defs, args = [Field("reg", type=F64)], [Field("vex", type=F64), Field("rm", type=F64), *args[1:]]
        syntax = syntax.replace("%{both}, %{both}", "%{rm}, %{vex}, %{reg}")
    elif op.has_ties:
        args, syntax = [Field("vex", type=F64), *args[1:]], syntax.replace("%{reg}", "%{vex}, %{reg}")
    code = ["V", *["W"] * bool(form.rex), *(f"{byte:02X}" for byte in form.prefixes + form.opcode)]
    return declare(f"v{syntax}", defs, args, " ".join(code + ["ib"] * form.immediate_size), op.flags)
