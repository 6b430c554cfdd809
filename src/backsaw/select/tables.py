"""Turns the patterns for one operation into trees of nodes, best first, when that operation is first selected."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Final, final

from backsaw.errors import Unsupported
from backsaw.ir.types import Type
from backsaw.mir import generic as G
from backsaw.mir.code import ABSENT, CONSTANT, STACK, SYMBOL, VIRTUAL, Instr, Value, immediate
from backsaw.mir.ops import ALL_BITS, COMPARES, Field, Op, Tree
from backsaw.select.holes import ANY_KIND, NOT_CONSTANT, TESTED, Address, Computed, Hole, OnFlags, memory
from backsaw.select.patterns import Pattern, Patterns

if TYPE_CHECKING:
    from backsaw.select.matcher import Match

HOLE: Final = 0
REPEATED: Final = 1
IMMEDIATE: Final = 2
LITERAL: Final = 3
OPERATION: Final = 4
ADDRESS: Final = 5
COMPUTED: Final = 6
BASE: Final = 7  # on the right: a hole that may stay a stack address
ON_FLAGS: Final = 8
COMPOUND: Final = 9  # on the right: the hole `memory`

ZERO: Final = immediate(0)
NO_FIELD: Final = Field("")
MOST_HOLES: Final = 12
KINDS: Final = 8  # of values; in a key, the operations that patterns fold in come after them
SHAPES: Final = 256


@final
class Node:
    def __init__(self, kind: int, slot: int = 0) -> None:
        self.kind = kind
        self.slot = slot  # in `Match.bound`
        self.type: Type | None = None
        self.value_kind = ANY_KIND
        self.accepts: Callable[[Value], bool] | None = None
        self.compute: Callable[[Match], Value | int] | None = None
        self.reader: Callable[[int], Tree] | None = None
        self.field = NO_FIELD
        self.value = ZERO
        self.op = G.COPY
        self.children: list[Node] = []  # of ON_FLAGS, the readers made so far, each with its condition as `slot`
        self.first: Node | None = None  # if the second result is meant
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
        self.result = self._right(result) if isinstance(result, (Tree, Hole, Value, Computed, OnFlags)) else None
        # One operation becomes one instruction, whatever is known about the sources.
        self.is_direct = _is_flat(self.source) and _is_flat(self.result)
        self.moved = _moved_field(self.source, self.result)
        if isinstance(result, Hole):
            self.weight += 16  # nothing beats no instruction
        self._name = ""

    @property
    def name(self) -> str:
        if not self._name:
            self._name = f"{_describe(self.pattern.source)} -> {_describe(self.pattern.result)}"
        return self._name

    def reader_for(self, node: Node, condition: int) -> Node:
        for known in node.children:
            if known.slot == condition:
                return known
        assert node.reader is not None
        made = self._right(node.reader(condition))
        made.slot = condition
        node.children.append(made)
        return made

    def _bind(self, key: object, kind: int) -> Node:
        if key in self.slots:
            return Node(REPEATED, self.slots[key])
        self.slots[key] = len(self.slots)
        return Node(kind, self.slots[key])

    def _left(self, part: object) -> Node:
        if isinstance(part, Hole):
            node = self._bind(part.name, HOLE)
            node.type, node.value_kind, node.accepts = part.type, part.kind, part.accepts
            if part.kind == NOT_CONSTANT:
                self.weight += 1
            elif part.kind != ANY_KIND or node.kind == REPEATED:
                self.weight += 2
            self.weight += part.accepts is not None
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
            node.first = None if part.first is None else self._left(part.first)
            self.weight += 6 + (part.demanded != ALL_BITS)
        else:
            raise Unsupported(f"{part!r} cannot stand on the left of a pattern")
        return node

    def _slot_of(self, part: Hole | Field) -> int:
        key: object = part.name if isinstance(part, Hole) else part
        if key not in self.slots:
            raise Unsupported(f"`{part.name}` is not on the left of the pattern")
        return self.slots[key]

    def _right(self, part: object) -> Node:
        if isinstance(part, Tree):
            return _operation(part, [self._right(operand) for operand in part.operands])
        if part is memory:
            return Node(COMPOUND, self._slot_of(memory))
        if isinstance(part, (Hole, Field)):
            return Node(BASE if isinstance(part, Hole) and part.name in self._bases else HOLE, self._slot_of(part))
        node = Node(LITERAL)
        if isinstance(part, Computed):
            node.kind, node.compute = COMPUTED, part.compute
        elif isinstance(part, OnFlags):
            node.kind, node.slot, node.reader = ON_FLAGS, self._slot_of(part.boolean), part.reader
        elif isinstance(part, int):
            node.value = immediate(part)
        elif isinstance(part, Value):
            node.value = part
        else:
            raise Unsupported(f"{part!r} cannot stand on the right of a pattern")
        return node


def _moved_field(source: Node, result: Node | None) -> Field | None:
    """A load, a store or a select moves any type. An added instruction stands for it only in this field's bank."""
    if result is None or not result.op.is_added or source.kind != OPERATION:
        return None
    if source.op is G.LOAD or source.op is G.SELECT:
        return result.op.defs[0] if result.op.defs else None
    if source.op is G.STORE and source.children[0].kind == HOLE:
        for index, child in enumerate(result.children[: len(result.op.args)]):
            if child.kind == HOLE and child.slot == source.children[0].slot:
                return result.op.args[index]
    return None


def _is_flat(node: Node | None) -> bool:
    if node is None or node.kind != OPERATION:
        return False
    for child in node.children:
        if child.kind == OPERATION or (child.accepts is not None and child.value_kind != CONSTANT):
            return False
    return True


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
    if isinstance(part, OnFlags):
        return f"on({part.boolean.name})"
    if isinstance(part, (Hole, Field)):
        return part.name
    return "none" if part is ABSENT else repr(part) if isinstance(part, (int, Value)) else "..."


def _orders(part: object) -> list[object]:
    """The part with its operands in every order that can occur. Constants always stand second."""
    if not isinstance(part, Tree):
        return [part]
    choices: list[list[object]] = [[]]
    for operand in part.operands:
        choices = [chosen + [order] for chosen in choices for order in _orders(operand)]
    orders: list[object] = [part.with_operands(part.op, operands) for operands in choices]
    swapped = part.op.swapped
    if swapped is not None and _can_exchange(part):
        for operands in choices:
            orders.append(part.with_operands(swapped, [operands[1], operands[0]] + operands[2:]))
    return orders


def _can_exchange(tree: Tree) -> bool:
    first, second = tree.operands[0], tree.operands[1]
    if not isinstance(second, Hole):
        return isinstance(second, Tree)
    if second.kind == CONSTANT:
        return False
    is_plain_pair = isinstance(first, Hole) and first.accepts is second.accepts and first.kind == second.kind
    return tree.op.swapped is not tree.op or not is_plain_pair


@final
class Table:
    """The matchers for one operation, and for each sort of instruction the few that are worth trying.

    The sort is a type, the size of an access, and for the first two sources their kinds or the operations that make
    them. Only types and operations that some pattern names tell sorts apart.
    """

    def __init__(self, op: Op, matchers: list[Matcher]) -> None:
        self.matchers = matchers
        self.is_typed_by_source = op is G.STORE or op.flags & COMPARES != 0
        self.types: list[Type] = []
        self.inner: list[Op] = []
        self.by_sort: dict[int, list[Matcher]] = {}
        for matcher in matchers:
            type = self._wanted_type(matcher.source)
            if type is not None and type not in self.types:
                self.types.append(type)
            for child in matcher.source.children[:2]:
                inner = _wanted_op(child)
                if inner is not None and inner not in self.inner:
                    self.inner.append(inner)

    def candidates(self, instr: Instr) -> list[Matcher]:
        if len(self.matchers) < 3:
            return self.matchers
        args, access = instr.args, instr.access
        type = args[0].type if self.is_typed_by_source else instr.defs[0].type if instr.defs else None
        sort = 0 if access is None else access.size * SHAPES
        for index in range(len(self.types)):
            if self.types[index] is type:
                sort += index + 1
                break
        for index in range(2 if len(args) > 2 else len(args)):
            sort = sort * SHAPES + self._shape(args[index])
        found = self.by_sort.get(sort)
        if found is None:
            found = self.by_sort[sort] = [one for one in self.matchers if self._may_match(one.source, instr, type)]
        return found

    def _shape(self, value: Value) -> int:
        definition = value.definition
        if definition is not None:
            for index in range(len(self.inner)):
                if self.inner[index] is definition.op:
                    return KINDS + index
        return value.kind

    def _wanted_type(self, root: Node) -> Type | None:
        return root.children[0].type if self.is_typed_by_source else root.type

    def _may_match(self, root: Node, instr: Instr, type: Type | None) -> bool:
        """Looks at no more than the sort tells."""
        wanted = self._wanted_type(root)
        if (wanted is not None and wanted is not type) or (root.size and root.size != instr.memory.size):
            return False
        for index, child in enumerate(root.children[:2]):
            value, inner = instr.args[index], _wanted_op(child)
            if inner is not None and value.defined_by(inner) is not None:
                continue
            if child.kind == OPERATION or not is_of_kind(value, wanted_kind(child)):
                return False
        return True


def _wanted_op(node: Node) -> Op | None:
    return node.op if node.kind == OPERATION else G.ADD if node.value_kind == SYMBOL else None


def wanted_kind(node: Node) -> int:
    if node.kind == IMMEDIATE or node.kind == LITERAL:
        return CONSTANT
    return VIRTUAL if node.value_kind == TESTED else node.value_kind


def is_of_kind(value: Value, kind: int) -> bool:
    return kind == ANY_KIND or kind == value.kind or (kind == NOT_CONSTANT and value.kind != CONSTANT)


def table_for(patterns: Patterns, op: Op) -> Table:
    table = patterns.tables.get(op)
    if table is None:
        if op is G.COPY:
            matchers = [Matcher(pattern, op(pattern.source)) for pattern in reversed(patterns.leaves)]
        else:
            matchers = _matchers(patterns.by_op.get(op, []), op)
        matchers.sort(key=lambda matcher: -matcher.weight)
        _distrust_guards(matchers)
        table = patterns.tables[op] = Table(op, matchers)
    return table


def tests_for(patterns: Patterns, op: Op) -> Table:
    """Of equal tests, one that keeps the order of the operands wins, so that a later test may repeat it."""
    table = patterns.test_tables.get(op)
    if table is None:
        matchers = _matchers(patterns.tests.get(op, []), op)
        matchers.sort(key=lambda matcher: -2 * matcher.weight + _is_exchanged(matcher))
        table = patterns.test_tables[op] = Table(op, matchers)
    return table


def _is_exchanged(matcher: Matcher) -> bool:
    declared = matcher.pattern.source
    return isinstance(declared, Tree) and declared.op is not matcher.source.op


def _matchers(declared: list[Pattern], op: Op) -> list[Matcher]:
    return [
        Matcher(pattern, order)
        for pattern in reversed(declared)
        for order in _orders(pattern.source)
        if isinstance(order, Tree) and order.op is op
    ]


def _distrust_guards(matchers: list[Matcher]) -> None:
    """A guard may rely on a source's upper bits, unless the same instruction does this operation without one too."""
    unguarded = [one.result.op for one in matchers if one.is_direct and one.when is None and one.result is not None]
    for matcher in matchers:
        if matcher.result is None or matcher.result.op not in unguarded:
            matcher.is_direct = False
