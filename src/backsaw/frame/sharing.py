"""Gives one slot to locals that are never alive together.

This precedes translation, so every later pass sees one object, and none can assume that the two do not alias.
In naive IR the partners only get one `Slot.group`, and are joined once it is known which stay in memory.
Sets of locals are integers, with a bit for each.

Needs: the parsed body, with its lifetime markers.
Spoils: nothing.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.ir import values as ir
from backsaw.ir.code import Body, Instruction
from backsaw.mir.function import Function

MOST_LOCALS: Final = 8192  # the largest ones take part
GROUPS_TO_TRY: Final = 64


@final
class Local:
    def __init__(self, alloca: Instruction, size: int) -> None:
        self.alloca = alloca
        self.size = size
        self.starts = False  # without a start, it lives throughout
        self.has_partial_marker = False
        self.bit = 0
        self.rivals = 0  # those that may be alive when it starts


@final
class Marker:
    def __init__(self, local: Local, starts: bool) -> None:
        self.local = local
        self.starts = starts


@final
class Group:
    def __init__(self) -> None:
        self.locals: list[Local] = []
        self.members = 0
        self.rivals = 0


def share_locals(function: Function, body: Body) -> None:
    """Fills `frame.homes`."""
    named = _fixed_locals(function, body)
    if len(named) < 2 or function.target.options.exception_model == "sjlj":
        return
    candidates = list(named.values())
    markers = _markers(function, body, named)
    if markers is None:
        return
    candidates = [local for local in candidates if local.starts and not local.has_partial_marker]
    candidates = sorted(candidates, key=lambda local: -local.size)[:MOST_LOCALS]
    if len(candidates) < 2:
        return
    for index, local in enumerate(candidates):
        local.bit = 1 << index
    _find_rivals(body, markers)
    for group in _groups(candidates):
        if len(group.locals) > 1:
            slot = function.frame.add(0, 1)  # each alloca adds its needs
            for local in group.locals:
                function.frame.homes[local.alloca] = slot


def _fixed_locals(function: Function, body: Body) -> dict[int, Local]:
    """By the number of the value that is their address."""
    named: dict[int, Local] = {}
    for instruction in body.blocks[0].instructions:
        if instruction.opcode == "alloca" and instruction.result is not None:
            count = instruction.operands[0] if instruction.operands else None
            if count is None or count.kind == ir.NUMBER:
                size = function.unit.layout.size_of(instruction.source_type) * (1 if count is None else count.number)
                named[instruction.result.number] = Local(instruction, size)
    return named


def _markers(function: Function, body: Body, named: dict[int, Local]) -> list[list[Marker]] | None:
    """Those of each block. None if one may be for any local, or if the graph does not show where control goes."""
    markers: list[list[Marker]] = [[] for _ in body.blocks]
    dynamic: set[int] = set()
    for block in body.reachable:
        for instruction in block.instructions:
            site, result = instruction.call, instruction.result
            if site is None:
                if result is not None and instruction.opcode == "alloca" and result.number not in named:
                    dynamic.add(result.number)
                elif result is not None and _keeps_address(instruction):
                    source = instruction.operands[0].number
                    if source in named:
                        named[result.number] = named[source]
                    elif source in dynamic:
                        dynamic.add(result.number)
                continue
            callee = instruction.operands[0]
            if returns_twice(function, instruction):
                return None
            if callee.kind != ir.GLOBAL or not callee.name.startswith("llvm.lifetime."):
                continue
            address = instruction.operands[-1]
            if address.kind != ir.LOCAL or address.number in dynamic:
                continue
            local = named.get(address.number)
            if local is None:
                return None
            starts = callee.name.startswith("llvm.lifetime.start")
            local.starts = local.starts or starts
            if len(instruction.operands) > 2 and instruction.operands[1].number < local.size:
                local.has_partial_marker = True
            markers[block.index].append(Marker(local, starts))
    return markers


def _keeps_address(instruction: Instruction) -> bool:
    """With typed pointers, a marker names its local through a cast."""
    if instruction.opcode != "bitcast" and instruction.opcode != "getelementptr":
        return False
    for index in instruction.operands[1:]:
        if index.kind != ir.NUMBER or index.number:
            return False
    return instruction.operands[0].kind == ir.LOCAL


def returns_twice(function: Function, call: Instruction) -> bool:
    callee = call.operands[0]
    if call.call is not None and "returns_twice" in call.call.attributes:
        return True
    if callee.kind != ir.GLOBAL:
        return False
    source = function.unit.module.globals.get(callee.name)  # an intrinsic needs no declaration
    return "setjmp" in callee.name or (source is not None and "returns_twice" in source.attributes)


def _find_rivals(body: Body, markers: list[list[Marker]]) -> None:
    """If two are ever alive together, one started on a path that had started the other and not ended it."""
    entering = [0] * len(body.blocks)
    is_pending = [True] * len(body.blocks)
    changed = True
    while changed:
        changed = False
        for block in body.reachable:
            if not is_pending[block.index]:
                continue
            is_pending[block.index] = False
            alive = entering[block.index]
            for marker in markers[block.index]:
                if marker.starts:
                    marker.local.rivals |= alive
                    alive |= marker.local.bit
                else:
                    alive &= ~marker.local.bit
            for successor in block.instructions[-1].targets:
                if alive & ~entering[successor.index]:
                    entering[successor.index] |= alive
                    is_pending[successor.index] = changed = True


def _groups(candidates: list[Local]) -> list[Group]:
    """Each joins the first of the latest groups that has no rival of it, and so is at least as large."""
    groups: list[Group] = []
    for local in candidates:
        chosen: Group | None = None
        for group in groups[-GROUPS_TO_TRY:]:
            if not group.members & local.rivals and not group.rivals & local.bit:
                chosen = group
                break
        if chosen is None:
            chosen = Group()
            groups.append(chosen)
        chosen.locals.append(local)
        chosen.members |= local.bit
        chosen.rivals |= local.rivals
    return groups
