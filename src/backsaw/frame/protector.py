"""Stack protectors: a secret word above the locals, checked before every return."""

from __future__ import annotations

from backsaw.ir.types import VOID
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.calls import Call, Parameter, Signature
from backsaw.mir.code import Access, Block, Value
from backsaw.mir.flow import order_blocks
from backsaw.mir.function import Function


def _wants_protection(function: Function) -> bool:
    attributes, frame = function.source.attributes, function.frame
    if "sspreq" in attributes:
        return True
    if "sspstrong" not in attributes and "ssp" not in attributes:
        return False
    smallest = 1 if "sspstrong" in attributes else 8
    return frame.is_dynamic or any([slot.size >= smallest for slot in frame.slots])


def protect_stack(function: Function) -> None:
    if not _wants_protection(function):
        return
    b = Builder(function, function.blocks[0])
    b.rule = "stack protector"
    size = function.word.bits // 8
    access = Access(size, size, True)
    function.frame.guard = function.frame.add(size, size)
    copy = function.frame.guard.address(function.word)
    body = b.block.instrs[1:]
    del b.block.instrs[1:]
    b.store(_secret(b, access), copy, access)
    b.block.instrs.extend(body)
    failure = _failure(b)
    for block in [block for block in function.blocks if block.instrs[-1].op is G.RETURN]:
        call = block.instrs[-2].detail if len(block.instrs) > 1 else None
        if isinstance(call, Call):
            call.tail = call.must_tail
        count = 2 if isinstance(call, Call) and call.must_tail else 1
        leaving = block.instrs[-count:]
        del block.instrs[-count:]
        b.block, b.origin = block, leaving[0].origin
        intact = function.new_block()
        b.branch(b.binary(G.EQ, b.load(b.word, copy, access), _secret(b, access)), intact, failure)
        b.start(intact)
        for instr in leaving:
            b.append(instr)
    order_blocks(function)


def _secret(b: Builder, access: Access) -> Value:
    place = b.target.stack_guard
    address = (
        b.function.unit.symbol("__stack_chk_guard") if place is None else b.add(b.read(place[0], b.word), place[1])
    )
    return b.load(b.word, address, access)


def _failure(b: Builder) -> Block:
    b.start(b.function.new_block())
    b.block.cold = True
    call = Call(Signature([], Parameter(VOID, []), False, ""))
    b.effect(G.CALL, [b.function.unit.symbol("__stack_chk_fail")], None, call)
    b.effect(G.UNREACHABLE, [])
    return b.block
