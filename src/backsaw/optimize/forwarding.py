"""Passes values from stores to loads through stack slots whose address goes nowhere else, and drops unread stores.

Needs: legal generic instructions.
Spoils: use counts.
"""

from __future__ import annotations

from backsaw.mir import generic as G
from backsaw.mir.code import LOCAL_AREA, Instr, Slot, StackAddress
from backsaw.mir.function import Function
from backsaw.mir.uses import resolve_args


def forward_stores(function: Function) -> None:
    if not function.frame.slots or function.frame.returns_twice:
        return
    private = _private_slots(function)
    if not private:
        return
    read: set[Slot] = set()
    for block in function.blocks:
        stores: dict[Slot, dict[int, Instr]] = {}
        for instr in block.instrs:
            address = _address(instr)
            if address is None or address.slot not in private:
                continue
            resolve_args(instr)
            known = stores.setdefault(address.slot, {})
            if instr.op is G.STORE:
                for start in range(address.number - 15, address.number + instr.memory.size):
                    if start in known and start + known[start].memory.size > address.number:
                        del known[start]
                known[address.number] = instr
            elif (store := known.get(address.number)) is not None and _gives_what_was_stored(instr, store):
                instr.result.replacement = store.args[0]
            else:
                read.add(address.slot)
    unread = private - read
    if not unread:
        return
    for block in function.blocks:
        kept: list[Instr] = []
        for instr in block.instrs:
            if instr.op is not G.STORE or (address := _address(instr)) is None or address.slot not in unread:
                kept.append(instr)
            elif function.bindings is not None:
                function.bindings.assign(instr, address, instr.memory.size, instr.args[0], False)
        block.instrs = kept


def _address(instr: Instr) -> StackAddress | None:
    op = instr.op
    if op is not G.STORE and op is not G.LOAD and op is not G.ZEXTLOAD and op is not G.SEXTLOAD:
        return None
    address = instr.args[-1]
    return address if isinstance(address, StackAddress) and instr.memory.is_plain else None


def _private_slots(function: Function) -> set[Slot]:
    private = {slot for slot in function.frame.slots if slot.area == LOCAL_AREA}
    for block in function.blocks:
        for instr in block.instrs:
            for index, arg in enumerate(instr.args):
                if isinstance(arg, StackAddress) and (index < len(instr.args) - 1 or _address(instr) is None):
                    private.discard(arg.slot)
    return private


def _gives_what_was_stored(load: Instr, store: Instr) -> bool:
    return load.op is G.LOAD and load.result.type is store.args[0].type and load.memory.size == store.memory.size
