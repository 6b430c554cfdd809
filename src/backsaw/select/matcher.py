"""Turns patterns into trees of nodes, and matches those against instructions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from backsaw.errors import Unsupported
from backsaw.ir.types import FLOAT, Type
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, STACK, SYMBOL, Access, Instr, Symbol, Value, immediate
from backsaw.mir.flow import is_loop_step
from backsaw.mir.function import Function
from backsaw.mir.ops import ALL_BITS, IMPURE, Field, Op, Tree
from backsaw.select.patterns import ANY_KIND, Address, Computed, Hole, Pattern, Patterns

HOLE: Final = 0
REPEATED: Final = 1
IMMEDIATE: Final = 2
LITERAL: Final = 3
OPERATION: Final = 4
ADDRESS: Final = 5
COMPUTED: Final = 6
BASE: Final = 7  # on the right: a hole that may stay a stack address

ZERO: Final = immediate(0)
NO_FIELD: Final = Field("")
MOST_HOLES: Final = 12


@final
class Node:
    def __init__(self, kind: int, slot: int = 0) -> None:
        self.kind = kind
        self.slot = slot  # in `Match.bound`
        self.type: Type | None = None
        self.value_kind = ANY_KIND
        self.accepts: Callable[[Value], bool] | None = None
        self.compute: Callable[[Match], Value | int] | None = None
        self.field = NO_FIELD
        self.value = ZERO
        self.op = G.COPY
        self.children: list[Node] = []
        self.size = 0
        self.demanded = ALL_BITS
        self.shared = False
        self.takes_any = True  # of an address


@final
class Matcher:
    """One pattern, with one choice of operand orders."""

    def __init__(self, pattern: Pattern, source: object) -> None:
        self.pattern = pattern
        self.when = pattern.when
        self.slots: dict[object, int] = {}
        self._bases: list[str] = []
        self.weight = 0 if pattern.when is None else 1
        self.source = self._left(source)
        result = pattern.result
        self.result = self._right(result) if isinstance(result, (Tree, Hole, Value, Computed)) else None
        # One operation becomes one instruction, whatever is known about the sources.
        self.is_direct = pattern.when is None and _is_flat(self.source) and _is_flat(self.result)
        if isinstance(result, Hole):
            self.weight += 16  # nothing beats no instruction
        self.name = f"{_describe(pattern.source)} -> {_describe(result)}"

    def _bind(self, key: object, kind: int) -> Node:
        if key in self.slots:
            return Node(REPEATED, self.slots[key])
        self.slots[key] = len(self.slots)
        return Node(kind, self.slots[key])

    def _left(self, part: object) -> Node:
        if isinstance(part, Hole):
            node = self._bind(part.name, HOLE)
            node.type, node.value_kind, node.accepts = part.type, part.kind, part.accepts
            self.weight += (part.kind != ANY_KIND or node.kind == REPEATED) * 2 + (part.accepts is not None)
            if part.kind == STACK:
                self._bases.append(part.name)
        elif isinstance(part, Field):
            node = self._bind(part, IMMEDIATE)
            node.field = part
            self.weight += 4
        elif isinstance(part, int):
            node = Node(LITERAL)
            node.value = immediate(part)
            self.weight += 5
        elif isinstance(part, Address):
            node = Node(ADDRESS)
            base, offset = self._bind(part.base.name, HOLE), self._bind(part.offset, IMMEDIATE)
            base.type, base.value_kind, base.accepts = part.base.type, part.base.kind, part.base.accepts
            node.children, node.field = [base, offset], part.offset
            is_any_base = base.type is None and base.value_kind == ANY_KIND and base.accepts is None
            node.takes_any = is_any_base and base.kind == HOLE and offset.kind == IMMEDIATE
            self._bases.append(part.base.name)
        elif isinstance(part, Tree):
            node = _operation(part, [self._left(operand) for operand in part.operands])
            self.weight += 6 + (part.demanded != ALL_BITS)
        else:
            raise Unsupported(f"{part!r} cannot stand on the left of a pattern")
        return node

    def _right(self, part: object) -> Node:
        if isinstance(part, Tree):
            return _operation(part, [self._right(operand) for operand in part.operands])
        if isinstance(part, (Hole, Field)):
            key: object = part.name if isinstance(part, Hole) else part
            if key not in self.slots:
                raise Unsupported(f"`{_describe(part)}` is not on the left of the pattern")
            return Node(BASE if key in self._bases else HOLE, self.slots[key])
        node = Node(LITERAL)
        if isinstance(part, Computed):
            node.kind, node.compute = COMPUTED, part.compute
        elif isinstance(part, int):
            node.value = immediate(part)
        elif isinstance(part, Value):
            node.value = part
        else:
            raise Unsupported(f"{part!r} cannot stand on the right of a pattern")
        return node


def _is_flat(node: Node | None) -> bool:
    if node is None:
        return False
    return all(
        child.kind != OPERATION and (child.accepts is None or child.value_kind == CONSTANT) for child in node.children
    )


def _operation(tree: Tree, children: list[Node]) -> Node:
    node = Node(OPERATION)
    node.op, node.type, node.children = tree.op, tree.type, children
    node.size, node.demanded, node.shared = tree.size, tree.demanded, tree.shared
    return node


def _describe(part: object) -> str:
    if isinstance(part, Tree):
        return f"{part.op.name}({', '.join([_describe(operand) for operand in part.operands])})"
    if isinstance(part, Address):
        return f"{part.base.name} + {part.offset.name}"
    if isinstance(part, (Hole, Field)):
        return part.name
    return repr(part) if isinstance(part, (int, Value)) else "..."


def _orders(part: object) -> list[object]:
    """The part with its operands in every order that can occur. Constants always stand second."""
    if not isinstance(part, Tree):
        return [part]
    choices: list[list[object]] = [[]]
    for operand in part.operands:
        choices = [chosen + [order] for chosen in choices for order in _orders(operand)]
    trees = [(part.op, operands) for operands in choices]
    swapped = part.op.swapped
    if swapped is not None and _can_exchange(part):
        trees += [(swapped, [operands[1], operands[0]] + operands[2:]) for operands in choices]
    orders: list[object] = []
    for op, operands in trees:
        tree = Tree(op, operands)
        tree.type, tree.size, tree.demanded, tree.shared = part.type, part.size, part.demanded, part.shared
        orders.append(tree)
    return orders


def _can_exchange(tree: Tree) -> bool:
    first, second = tree.operands[0], tree.operands[1]
    if not isinstance(second, Hole):
        return isinstance(second, Tree)
    if second.kind == CONSTANT:
        return False
    is_plain_pair = isinstance(first, Hole) and first.accepts is second.accepts and first.kind == second.kind
    return tree.op.swapped is not tree.op or not is_plain_pair


def matchers_for(patterns: Patterns, op: Op | None) -> list[Matcher]:
    matchers = patterns.matchers.get(op)
    if matchers is None:
        matchers = [
            Matcher(pattern, order)
            for pattern in reversed(patterns.leaves if op is None else patterns.by_op.get(op, []))
            for order in _orders(pattern.source)
            if not isinstance(order, Tree) or order.op is op
        ]
        matchers.sort(key=lambda matcher: -matcher.weight)
        patterns.matchers[op] = matchers
    return matchers


@final
class Match:
    """What a pattern matched: `match[x]` is the value in a hole or field, `instr` the instruction being selected."""

    def __init__(self, function: Function, instr: Instr) -> None:
        self.function = function
        self.instr = instr
        self.access: Access | None = instr.access
        self.bound: list[Value] = [ZERO] * MOST_HOLES
        self.slots: dict[object, int] = {}

    def __getitem__(self, part: Hole | Field) -> Value:
        return self.bound[self.slots[part.name if isinstance(part, Hole) else part]]

    def first(self, matchers: list[Matcher], leaf: Value | None) -> Matcher | None:
        """Matches `leaf`, or else the instruction."""
        for matcher in matchers:
            self.access = self.instr.access
            if self._operation(matcher.source, self.instr) if leaf is None else self._value(matcher.source, leaf):
                self.slots = matcher.slots
                if matcher.when is None or matcher.when(self):
                    return matcher
        return None

    def _operation(self, node: Node, instr: Instr) -> bool:
        if node.type is not None and instr.defs[0].type is not node.type:
            return False
        if node.size and instr.memory.size != node.size:
            return False
        if node.demanded != ALL_BITS and instr.defs[0].demanded > node.demanded:
            return False
        children = node.children
        for index in range(len(children)):  # noqa: SIM110
            if not self._value(children[index], instr.args[index]):
                return False
        return True

    def _value(self, node: Node, value: Value) -> bool:
        kind = node.kind
        if kind == HOLE:
            if node.type is not None and value.type is not node.type:
                return False
            if node.value_kind != ANY_KIND and value.kind != node.value_kind:
                moved = _moved_symbol(value) if node.value_kind == SYMBOL else None
                if moved is None:
                    return False
                value = moved
            self.bound[node.slot] = value
            return node.accepts is None or node.accepts(value)
        if kind == OPERATION:
            inner = value.definition
            if inner is None or inner.op is not node.op or value is not inner.defs[0]:
                return False
            return self._can_fold(node, inner) and self._operation(node, inner)
        if kind == IMMEDIATE:
            self.bound[node.slot] = value
            return value.kind == CONSTANT and value.type.kind != FLOAT and node.field.fits(value.number)
        if kind == LITERAL:
            return value.equals(node.value.number)
        if kind == REPEATED:
            if self.bound[node.slot] is not value or (node.type is not None and value.type is not node.type):
                return False
            is_of_kind = node.value_kind == ANY_KIND or value.kind == node.value_kind
            return is_of_kind and (node.accepts is None or node.accepts(value))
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

    def _can_fold(self, node: Node, inner: Instr) -> bool:
        block, inner_block = self.instr.block, inner.block
        assert block is not None and inner_block is not None
        if inner.op.flags & IMPURE:
            self.access = _joined(self.access, inner.access)
            is_unchanged = inner_block is block and inner.position == self.instr.position
            return is_unchanged and inner.is_removable and inner.defs[0].uses == 1
        return node.shared or (inner.defs[0].uses == 1 and inner_block.loop is block.loop)


def _joined(outer: Access | None, folded: Access | None) -> Access | None:
    """For one instruction that makes both accesses, of which the folded one is plain."""
    if outer is None or folded is None:
        return outer or folded
    return Access(outer.size, min(outer.align, folded.align), outer.volatile, outer.ordering)


def _moved_symbol(value: Value) -> Symbol | None:
    added = value.defined_by(G.ADD)
    if added is None:
        return None
    base, offset = added.args
    is_near = offset.kind == CONSTANT and 0 <= offset.number < 1 << 20
    return base.but(offset=offset.number) if isinstance(base, Symbol) and is_near else None
