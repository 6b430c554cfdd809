"""Allocas, loads, stores and atomic operations."""

from __future__ import annotations

from typing import Final

from backsaw.frame.probes import probe_step
from backsaw.frame.protector import exposure_of
from backsaw.ir import values as ir
from backsaw.ir.code import (
    ACQ_REL,
    ACQUIRE,
    NOT_ATOMIC,
    RELEASE,
    SINGLE_THREAD,
    VOLATILE,
    Instruction,
)
from backsaw.ir.types import I8, Type
from backsaw.mir import generic as G
from backsaw.mir.code import LOCAL_AREA, Access, StackAddress, Value
from backsaw.translate.translator import Translator
from backsaw.translate.variables import escaping_allocas

LARGEST_MOVED: Final = 128  # bytes of a local that goes from a later block into the fixed frame


def alloca(t: Translator, instruction: Instruction) -> None:
    size = t.layout.size_of(instruction.source_type)
    align = instruction.align or t.layout.preferred_align(instruction.source_type)
    count = instruction.operands[0] if instruction.operands else None
    if (count is None or count.kind == ir.NUMBER) and (t.current.index == 0 or _is_private(t, instruction)):
        address = _fixed(t, instruction, size if count is None else size * count.number, align)
    else:
        address = allocate(t, t.constant(t.word, size) if count is None else t.mul(t.as_word(count), size), align)
    t.define(instruction.result, address)


def _is_private(t: Translator, alloca: Instruction) -> bool:
    if not t.function.is_naive:
        return False
    if t.escaping is None:
        t.escaping = escaping_allocas(t.body)
    return alloca not in t.escaping and t.layout.size_of(alloca.source_type) <= LARGEST_MOVED and not alloca.operands


def start_life(t: Translator, operands: list[ir.Value]) -> None:
    """Tells promotion that a local holds nothing here. Older IR gives a size before the address."""
    address = t.value(operands[-1])
    if isinstance(address, StackAddress) and address.slot.area == LOCAL_AREA and address.number == 0:
        size = address.slot.size if len(operands) == 1 else min(address.slot.size, operands[0].number)
        t.effect(G.MEMSET, [address, t.function.undefined(I8), t.constant(t.word, size)], Access(size, 1))


def _fixed(t: Translator, instruction: Instruction, size: int, align: int) -> Value:
    function, frame = t.function, t.function.frame
    home = frame.homes.get(instruction)
    slot = frame.add(0, 1) if home is None or function.is_naive else home
    if function.is_naive:
        frame.variables.append(slot)
        if home is not None:
            slot.group = home.number
            frame.retired.append(home)
    given = min(function.stack_align, t.target.stack_align)
    slack = align - given if align > given and "no-realign-stack" in function.source.attributes else 0
    slot.size = max(slot.size, size + slack, 1)
    slot.align = max(slot.align, align - slack)
    slot.exposure = max(slot.exposure, exposure_of(function, instruction, size))
    frame.align = max(frame.align, slot.align)
    return _aligned_up(t, slot.address(t.word), align) if slack else slot.address(t.word)


def _aligned_up(t: Translator, value: Value, align: int) -> Value:
    return t.and_(t.add(value, align - 1), -align)


def allocate(t: Translator, size: Value, align: int) -> Value:
    t.function.frame.is_dynamic = True
    usual, kept, step = t.target.stack_align, t.function.stack_align, probe_step(t.function)
    if not step and kept <= usual:
        return t.build(G.ALLOCATE, t.word, [size, t.constant(t.word, align)])
    size = _aligned_up(t, t.add(size, max(align - usual, 0)), max(kept, usual))
    start = _probed(t, size, step) if step else t.build(G.ALLOCATE, t.word, [size, t.constant(t.word, 1)])
    return _aligned_up(t, start, align) if align > usual else start


def _probed(t: Translator, size: Value, step: int) -> Value:
    """Allocates a step at a time, and reads at the stack pointer after each. The pieces adjoin."""
    head, more, last = t.function.new_block(), t.function.new_block(), t.function.new_block()
    t.jump(head)
    t.start(head)
    left = t.phi(t.word)
    t.feed(left, size)
    t.branch(t.binary(G.UGT, left, step), more, last, 0.3)
    t.start(more)
    _allocate_and_probe(t, t.constant(t.word, step))
    t.feed(left, t.sub(left, step))
    t.jump(head)
    t.start(last)
    return _allocate_and_probe(t, left)


def _allocate_and_probe(t: Translator, size: Value) -> Value:
    start = t.build(G.ALLOCATE, t.word, [size, t.constant(t.word, 1)])
    t.load(t.word, t.build(G.STACK_SAVE, t.word, []), Access(t.word.bits // 8, t.word.bits // 8, True))
    return start


def _access(t: Translator, instruction: Instruction, type: Type) -> Access:
    size = t.layout.store_size(type)
    align = instruction.align or (t.layout.align_of(type) if instruction.ordering == NOT_ATOMIC else size)
    return Access(size, align, instruction.flags & VOLATILE != 0, instruction.ordering)


def load(t: Translator, instruction: Instruction) -> None:
    type = instruction.type
    access = _access(t, instruction, type)
    address = t.value(instruction.operands[0])
    if type.is_aggregate:
        leaves = [
            t.build(G.LOAD, leaf, [t.add(address, offset)], access.part(offset, t.layout.store_size(leaf)))
            for leaf, offset in t.unit.leaves(type)
        ]
        t.define_leaves(instruction.result, leaves)
    else:
        op = G.LOAD if access.ordering == NOT_ATOMIC else G.ATOMIC_LOAD
        t.define(instruction.result, t.build(op, t.type_of(type), [address], access))


def store(t: Translator, instruction: Instruction) -> None:
    stored, pointer = instruction.operands
    access = _access(t, instruction, stored.type)
    if stored.kind == ir.UNDEF and access.is_plain:
        return
    address = t.value(pointer)
    if stored.type.is_aggregate:
        for value, (leaf, offset) in zip(t.leaves(stored), t.unit.leaves(stored.type), strict=True):
            t.store(value, t.add(address, offset), access.part(offset, t.layout.store_size(leaf)))
    else:
        t.effect(G.STORE if access.ordering == NOT_ATOMIC else G.ATOMIC_STORE, [t.value(stored), address], access)


def fence(t: Translator, instruction: Instruction) -> None:
    if instruction.flags & SINGLE_THREAD:
        t.effect(G.BARRIER, [])
    else:
        t.effect(G.FENCE, [], Access(0, 1, False, instruction.ordering))


def read_modify_write(t: Translator, instruction: Instruction) -> None:
    args = [t.value(operand) for operand in instruction.operands]
    access = _access(t, instruction, instruction.type)
    t.define(instruction.result, t.build(G.ATOMIC_RMW, args[1].type, args, access, instruction.variant))


def compare_exchange(t: Translator, instruction: Instruction) -> None:
    args = [t.value(operand) for operand in instruction.operands]
    access = _access(t, instruction, instruction.operands[1].type)
    needs_both = instruction.ordering == RELEASE and instruction.failure_ordering == ACQUIRE
    access.ordering = ACQ_REL if needs_both else max(instruction.ordering, instruction.failure_ordering)
    old, matched = t.build_many(G.CMPXCHG_FLAG, [args[1].type, t.word], args, access)
    t.define_leaves(instruction.result, [old, t.bit(t.known_boolean(matched))])


def variadic_argument(t: Translator, instruction: Instruction) -> None:
    t.define(instruction.result, t.build(G.VA_ARG, t.type_of(instruction.type), [t.value(instruction.operands[0])]))
