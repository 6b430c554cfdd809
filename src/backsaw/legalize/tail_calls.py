"""Which calls can become jumps, and where their stack arguments then go."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from backsaw.ir.types import INTEGER
from backsaw.mir.calls import Assignment, Call
from backsaw.mir.code import Symbol, Value

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer

MOST_GROWTH: Final = 1024  # bytes by which a callee that pops may take more arguments than its caller


def obstacle(b: Legalizer, callee: Value, call: Call, assignment: Assignment) -> str:
    """Why the call cannot be a jump; nothing, if it can."""
    own = b.function.assignment
    assert own is not None
    if b.function.handler is not None:
        return "an interrupt handler returns in its own way"
    if not _returns_alike(own, assignment, call):
        return "its result is returned in another way"
    usual = b.target.call_clobbers
    if b.function.signature.convention.clobbers is not usual or call.signature.convention.clobbers is not usual:
        return "its convention preserves other registers than C's"
    if call.must_tail:
        return _obstacle_to_arguments(b, call, own, assignment)
    is_weak = isinstance(callee, Symbol) and callee.source is not None and callee.source.linkage == "extern_weak"
    if is_weak:  # if it stays undefined, linkers turn the branch into a no-op
        return "its callee may be undefined"
    if assignment.stack_size > b.target.abi.reserved_stack or assignment.has_copies or call.returns_twice:
        return "it needs the frame"
    return "" if b.target.abi.allows_tail_call(b.function, callee) else "the ABI forbids it"


def _returns_alike(own: Assignment, assignment: Assignment, call: Call) -> bool:
    if own.hidden_result != assignment.hidden_result:
        return False
    if not own.result.pieces:  # a float may have to be taken off a stack of registers
        return call.must_tail or all([piece.type.kind == INTEGER for piece in assignment.result.pieces])
    if len(own.result.pieces) != len(assignment.result.pieces):
        return False
    for wanted, given in zip(own.result.pieces, assignment.result.pieces, strict=True):
        if wanted.register is not given.register or wanted.shift != given.shift:
            return False
        if wanted.extension and wanted.extension != given.extension:
            return False
    return True


def _obstacle_to_arguments(b: Legalizer, call: Call, own: Assignment, assignment: Assignment) -> str:
    if call.signature.variadic:
        return "it is variadic"
    room = max(own.stack_size, b.target.abi.reserved_stack + own.popped)
    shift = own.popped - assignment.popped
    if shift + assignment.stack_size > room or shift < -MOST_GROWTH:
        return "its arguments need too much of the stack"
    # A copy that travels by its address must outlive this frame, so it takes the place of the one that we were given.
    mine, theirs = b.function.signature.parameters, call.signature.parameters
    for index, parameter in enumerate(theirs):
        at = index + int(own.hidden_result)
        if assignment.parameters[at].indirect and (
            index >= len(mine)
            or mine[index].key() != parameter.key()
            or own.parameters[at].indirect != assignment.parameters[at].indirect
        ):
            return "an argument is passed by the address of a copy, for which the caller has no place"
    return ""
