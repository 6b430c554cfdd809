"""Matches the nodes of a pattern against an instruction and what defines its sources."""

from __future__ import annotations

from typing import final

from backsaw.ir.types import FLOAT
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, SYMBOL, Access, Block, Instr, Symbol, Value
from backsaw.mir.flow import is_loop_step
from backsaw.mir.function import Function
from backsaw.mir.ops import ALL_BITS, IMPURE, Field
from backsaw.select.holes import TESTED, Hole
from backsaw.select.tables import (
    HOLE,
    IMMEDIATE,
    LITERAL,
    MOST_HOLES,
    OPERATION,
    REPEATED,
    ZERO,
    Matcher,
    Node,
    Table,
    is_of_kind,
)


@final
class Match:
    """What a pattern matched: `match[x]` is the value in a hole or field, `instr` the instruction being selected."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.leaf = Instr(G.COPY, [ZERO], [ZERO], None)  # stands in as `instr` for a constant or an address
        self.instr = self.leaf
        self.accessing = self.leaf  # `instr`, or the load that was folded into it
        self.block: Block | None = None  # where the result goes; none for a leaf
        self.position = -1  # and in which stretch of unchanged memory
        self.access: Access | None = None
        self.bound: list[Value] = [ZERO] * MOST_HOLES
        self.slots: dict[object, int] = {}

    def __getitem__(self, part: Hole | Field) -> Value:
        return self.bound[self.slots[part.name if isinstance(part, Hole) else part]]

    def first(self, table: Table, instr: Instr, user: Instr) -> Matcher | None:
        """The best that matches `instr`, for code in the place of `user`."""
        self.instr, self.block, self.position = instr, user.block, user.position
        for matcher in table.candidates(instr):
            self.access, self.accessing = instr.access, instr
            if self._operation(matcher.source, instr):
                self.slots = matcher.slots
                if matcher.moved is not None and not self._holds(matcher.moved, instr):
                    continue
                if matcher.when is None or matcher.when(self):
                    return matcher
        return None

    def _holds(self, field: Field, instr: Instr) -> bool:
        bank_of = self.function.target.bank_of
        moved = instr.defs[0] if instr.defs else instr.args[0]
        return not field.is_register or bank_of.get(moved.type) is bank_of.get(field.type)

    def _operation(self, node: Node, instr: Instr) -> bool:
        if node.type is not None and instr.defs[0].type is not node.type:
            return False
        if node.size and instr.memory.size != node.size:
            return False
        if node.demanded != ALL_BITS and instr.defs[0].demanded > node.demanded:
            return False
        children, args = node.children, instr.args
        for index in range(len(children)):
            if not self._value(children[index], args[index]):
                return False
        return node.first is None or self._value(node.first, instr.defs[0].resolved())

    def _value(self, node: Node, value: Value) -> bool:
        kind = node.kind
        if kind == HOLE:
            if node.type is not None and value.type is not node.type:
                return False
            if not self._is_of_kind(value, node.value_kind):
                moved = _moved_symbol(value) if node.value_kind == SYMBOL else None
                if moved is None:
                    return False
                value = moved
            self.bound[node.slot] = value
            return node.accepts is None or node.accepts(value)
        if kind == OPERATION:
            inner = value.definition
            if inner is None or inner.op is not node.op or value is not inner.defs[0 if node.first is None else 1]:
                return False
            return self._can_fold(node, inner, value) and self._operation(node, inner)
        if kind == IMMEDIATE:
            self.bound[node.slot] = value
            return value.kind == CONSTANT and value.type.kind != FLOAT and node.field.fits(value.number)
        if kind == LITERAL:
            return value.equals(node.value.number)
        if kind == REPEATED:
            if self.bound[node.slot] is not value or (node.type is not None and value.type is not node.type):
                return False
            return self._is_of_kind(value, node.value_kind) and (node.accepts is None or node.accepts(value))
        return self._address(node, value)

    def _is_of_kind(self, value: Value, kind: int) -> bool:
        if kind != TESTED:
            return is_of_kind(value, kind)
        made = value.definition
        if made is None or value.unsigned_bits > 1 or value is not made.defs[-1]:
            return False
        return made.op in self.function.target.patterns.tests

    def _address(self, node: Node, value: Value) -> bool:
        offset = ZERO
        added = value.defined_by(G.ADD)
        if added is not None and added.args[1].kind == CONSTANT and node.field.fits(added.args[1].number):  # noqa: SIM102
            if not is_loop_step(added):
                value, offset = added.args[0], added.args[1]
        base, distance = node.children[0], node.children[1]
        if node.takes_any:
            self.bound[base.slot] = value
        elif not self._value(base, value) or (
            distance.kind == REPEATED and self.bound[distance.slot].number != offset.number
        ):
            return False
        self.bound[distance.slot] = offset
        return True

    def _can_fold(self, node: Node, inner: Instr, value: Value) -> bool:
        block, inner_block = self.block, inner.block
        assert block is not None and inner_block is not None
        if inner.op.flags & IMPURE:
            self.access, self.accessing = _joined(self.access, inner.access), inner
            is_unchanged = inner_block is block and inner.position == self.position
            return is_unchanged and inner.is_removable and value.uses == 1
        return node.shared or (value.uses == 1 and inner_block.loop is block.loop)


def _joined(outer: Access | None, folded: Access | None) -> Access | None:
    """For one instruction that makes both accesses, of which the folded one is plain."""
    if outer is None or folded is None:
        return outer or folded
    return Access(outer.size, min(outer.align, folded.align), outer.volatile, outer.ordering)


def _moved_symbol(value: Value) -> Symbol | None:
    added = value.defined_by(G.ADD)
    if added is None:
        return None
    base, offset = added.args[0], added.args[1]
    is_near = offset.kind == CONSTANT and 0 <= offset.number < 1 << 20
    return base.but(offset=offset.number) if is_near and isinstance(base, Symbol) else None
