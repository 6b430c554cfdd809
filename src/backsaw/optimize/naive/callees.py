"""Which functions may be inlined where, and their bodies, simplified once for all their callers.

A body depends on the module's text alone, never on what was compiled before. It has its own small callees inlined,
except those that may call it back: cycles are found, by Tarjan's algorithm, among the names that each body mentions.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from backsaw.errors import CompileError
from backsaw.ir.module import FUNCTION, Global
from backsaw.mir import generic as G
from backsaw.mir.calls import Call
from backsaw.mir.code import LOCAL_AREA, Instr, StackAddress
from backsaw.mir.function import Function
from backsaw.mir.unit import Unit
from backsaw.optimize.naive.copier import may_repeat

MOST_LINES: Final = 500  # of a body that could shrink to a small one
MOST_LINES_IF_WANTED: Final = 8000

# Attributes in which a caller and its callee may differ. All others, such as features and strictfp, must be equal.
_HINTS: Final = frozenset(
    """allockind allocsize alloc-family alwaysinline argmemonly cold hot inaccessiblememonly inlinehint memory
    inaccessiblemem_or_argmemonly min-legal-vector-width minsize mustprogress nobuiltin nocallback nofree noinline
    norecurse noreturn nosync nounwind optsize readnone readonly speculatable uwtable willreturn
    writeonly""".split()  # noqa: SIM905
)
# Those that ask for a call, or for something at each entry or return.
_NEEDING_A_CALL: Final = frozenset(
    """alignstack dontcall-error dontcall-warn fentry-call instrument-function-entry instrument-function-exit
    instrument-function-entry-inlined instrument-function-exit-inlined interrupt naked noduplicate noinline optnone
    patchable-function-entry patchable-function-prefix returns_twice zero-call-used-regs""".split()  # noqa: SIM905
)
_NEEDING_A_FRAME: Final = frozenset(
    [G.ALLOCATE, G.STACK_SAVE, G.STACK_RESTORE, G.FRAME_ADDRESS, G.RETURN_ADDRESS, G.RETURN_PLACE, G.VA_START]
    + [G.JUMP_INDIRECT]
)


def is_called_once(unit: Unit, source: Global) -> bool:
    return unit.is_discardable(source) and source.linkage != "linkonce_odr" and unit.summary.mention_count(source) == 2


def may_inline(unit: Unit, caller: Global, callee: Global) -> bool:
    """As far as the summary shows."""
    if callee.kind != FUNCTION or callee is caller or callee.type.variadic or not unit.is_definitive(callee):
        return False
    own, theirs = caller.attributes, callee.attributes
    if not _NEEDING_A_CALL.isdisjoint(theirs) or callee.name in unit.module.address_taken:
        return False
    if own is not theirs and _demands(own) != _demands(theirs):
        return False
    lines = unit.summary.line_count(callee)
    is_wanted = lines <= MOST_LINES_IF_WANTED and ("alwaysinline" in theirs or is_called_once(unit, callee))
    return lines <= MOST_LINES or is_wanted


def _demands(attributes: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in attributes.items() if name not in _HINTS}


@final
class _Visit:
    def __init__(self, unit: Unit, source: Global, number: int) -> None:
        self.source = source
        self.waiting = [other for other in unit.summary.mentioned_by(source) if may_inline(unit, source, other)]
        self.number = number  # its place on the stack of those whose cycle is still open
        self.lowest = number


def prepare_bodies(caller: Function, callee: Global, prepare: Callable[[Function], None]) -> None:
    """Enters `callee` in `unit.inlinable`, after all that it could inline."""
    unit = caller.unit
    path = [_Visit(unit, callee, 0)]
    unfinished = [callee]
    numbers = {callee: 0}
    while path:
        visit = path[-1]
        if visit.waiting:
            other = visit.waiting.pop()
            if other in unit.inlinable:
                continue
            if other in numbers:
                visit.lowest = min(visit.lowest, numbers[other])
            else:
                numbers[other] = len(unfinished)
                path.append(_Visit(unit, other, len(unfinished)))
                unfinished.append(other)
            continue
        path.pop()
        if visit.lowest < visit.number:
            path[-1].lowest = min(path[-1].lowest, visit.lowest)
        else:
            unit.inlinable.update({source: _body(caller, source, prepare) for source in unfinished[visit.number :]})
            del unfinished[visit.number :]


def _body(caller: Function, source: Global, prepare: Callable[[Function], None]) -> Function | None:
    body = Function(caller.unit, source, caller.target, 0)
    report = caller.unit.module.report
    findings = report.take()
    try:
        prepare(body)
    except CompileError:  # its own compilation reports that, if it has one
        return None
    finally:
        has_warnings = len(report.take()[0]) > 0
        report.add(findings)
    if has_warnings or not body.is_naive or not _is_self_contained(body):
        body.release()
        return None
    return body


def _is_self_contained(body: Function) -> bool:
    frame = body.frame
    if body.is_scalable or frame.is_dynamic or frame.saves_everything or frame.guard is not None:
        return False
    if body.data or body.shared_data or body.filters or any([caught is not None for caught in body.caught_types]):
        return False
    if body.caught_types and body.unit.summary.has_text(body.source, "@llvm.eh.typeid.for"):
        return False
    return all([_can_move(instr) for block in body.blocks for instr in block.instrs])


def _can_move(instr: Instr) -> bool:
    call = instr.detail
    if instr.op in _NEEDING_A_FRAME or not may_repeat(instr) or (isinstance(call, Call) and call.must_tail):
        return False
    return not any([isinstance(arg, StackAddress) and arg.slot.area != LOCAL_AREA for arg in instr.args])
