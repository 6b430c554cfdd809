"""Exceptions by setjmp and longjmp: the part that is the same for every target.

A function with landing pads keeps a context in its frame and on the runtime's list. Before each call that may throw
it stores the call's number there. The runtime jumps to the function's one dispatch block, which the target adds once
the frame is known, and which goes on to the pad. No register survives that jump, so the target's invokes clobber all.

Needs: generic code that is not yet legalized.
Spoils: nothing; it adds no block.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.ir.types import VOID
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.calls import Call, LandingPad, Parameter, Signature
from backsaw.mir.code import Access, Slot, Symbol, Value
from backsaw.mir.exceptions import has_landing_pads, table_name
from backsaw.mir.function import Function

# The fields of a context, for 32-bit words. The last three begin its jump buffer.
CALL_SITE: Final = 4
EXCEPTION: Final = 8
SELECTOR: Final = 12
PERSONALITY: Final = 24
TABLE: Final = 28
FRAME_POINTER: Final = 32
DISPATCH: Final = 36
STACK_POINTER: Final = 40
SIZE: Final = 52
NO_PAD: Final = -1  # as a call site


@final
class Context:
    def __init__(self, slot: Slot, dispatch: Symbol) -> None:
        self.slot = slot
        self.dispatch = dispatch
        self.landings: list[LandingPad] = []  # that of call site 1 comes first


@final
class Registration:
    def __init__(self) -> None:
        self.context: Context | None = None  # of a function with landing pads


def context_of(function: Function) -> Context | None:
    return function.record(Registration).context


def register_context(function: Function, address_bits: int) -> None:
    """Runs after translation. `address_bits` are added to the dispatch address, to name its instruction set."""
    if not has_landing_pads(function):
        return
    context = Context(function.frame.add(SIZE, 4), function.new_label("dispatch"))
    function.record(Registration).context = context
    b = Builder(function, function.blocks[0])
    b.rule = "sjlj"
    for block in function.blocks:
        instrs, block.instrs = block.instrs, []
        b.block = block
        has_left = False
        for instr in instrs:
            b.origin = instr.origin
            call = instr.detail if isinstance(instr.detail, Call) else None
            if not has_left and (instr.op is G.RETURN or (call is not None and call.must_tail)):
                _call(b, context, "_Unwind_SjLj_Unregister")
                has_left = True
            elif call is not None:
                _before_call(b, context, call)
            elif instr.op is G.RESUME:
                _store(b, context, CALL_SITE, b.constant(b.word, NO_PAD))
            block.instrs.append(instr)
            if instr.op is G.ARGUMENTS:
                _enter(b, context, address_bits)


def _enter(b: Builder, context: Context, address_bits: int) -> None:
    function = b.function
    _store(b, context, PERSONALITY, function.unit.symbol(function.source.personality))
    _store(b, context, TABLE, Symbol(table_name(function), b.word, True))
    _store(b, context, FRAME_POINTER, b.build(G.FRAME_ADDRESS, b.word, [b.constant(b.word, 0)]))
    _store(b, context, DISPATCH, context.dispatch.but(offset=address_bits))
    _store(b, context, STACK_POINTER, b.build(G.STACK_SAVE, b.word, []))
    _store(b, context, CALL_SITE, b.constant(b.word, NO_PAD))
    _call(b, context, "_Unwind_SjLj_Register")


def _before_call(b: Builder, context: Context, call: Call) -> None:
    call.tail = False
    if call.landing is not None:
        context.landings.append(call.landing)
        _store(b, context, CALL_SITE, b.constant(b.word, len(context.landings)))
        if b.function.frame.is_dynamic:
            _store(b, context, STACK_POINTER, b.build(G.STACK_SAVE, b.word, []))
    elif call.may_throw:
        _store(b, context, CALL_SITE, b.constant(b.word, NO_PAD))


def _store(b: Builder, context: Context, field: int, value: Value) -> None:
    b.store(value, context.slot.address(b.word, field), Access(4, 4, True))


def _call(b: Builder, context: Context, name: str) -> None:
    call = Call(Signature([Parameter(b.word, [b.word])], Parameter(VOID, []), False, ""))
    b.effect(G.CALL, [b.function.unit.symbol(name), context.slot.address(b.word)], None, call)
