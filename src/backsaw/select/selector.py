"""Selects machine instructions, from the end of the function to its start.

Users come before what they use, so an operation that was folded into all its users is found dead, and each value's
`demanded` tells how many of its low bits anything reads.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, cast, final

from backsaw.errors import Unsupported
from backsaw.ir.types import VOID, Type
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, PHYSICAL, STACK, UNDEFINED, VIRTUAL, Instr, Value, immediate
from backsaw.mir.dependence import changes_memory
from backsaw.mir.flow import analyze, phis_of, split_edge
from backsaw.mir.function import Function
from backsaw.mir.ops import ALL_BITS, CHEAP, LOADS, STORES, Field
from backsaw.mir.uses import count_uses, resolve_args
from backsaw.select.matcher import BASE, COMPUTED, LITERAL, NO_FIELD, OPERATION, Match, Matcher, Node, matchers_for

_KEPT: Final = frozenset([G.PHI, G.JUMP, G.UNREACHABLE, G.BARRIER, G.LABEL, G.DIRECTIVE])
_UPWARD: Final = frozenset([G.ADD, G.SUB, G.MUL, G.AND, G.OR, G.XOR])  # no bit of the result depends on a higher one
RARE_EDGE: Final = 0.3


def select_instructions(function: Function) -> None:
    count_uses(function)
    selector = Selector(function)
    selector.prepare()
    for block in reversed(function.blocks):
        selector.block = block
        backwards: list[Instr] = []
        for instr in reversed(block.instrs):
            selector.take(instr)
            made = selector.made
            while made:
                backwards.append(made.pop())
        backwards.reverse()
        block.instrs = backwards
    if function.level:
        count_uses(function)
        return
    for block in function.blocks:
        for instr in block.instrs:
            resolve_args(instr)


@final
class Selector(Builder):
    """As a builder, it selects whatever generic instruction it is given."""

    def __init__(self, function: Function) -> None:
        super().__init__(function, function.blocks[0])
        self.patterns = function.target.patterns
        self.made: list[Instr] = []
        self.demand_limit = ALL_BITS  # on the sources of the instruction being made
        self.spare_matches: list[Match] = []

    def prepare(self) -> None:
        """Gives phis their constants in registers, and numbers the stretches in which memory does not change."""
        function = self.function
        count = len(function.blocks)
        for block in function.blocks[:count]:
            stretch = 0
            for instr in block.instrs:
                instr.position = stretch
                stretch += changes_memory(instr, function.target)
            for phi in phis_of(block):
                for index, arg in enumerate(phi.args):
                    if arg.kind != VIRTUAL and arg.kind != UNDEFINED:
                        phi.args[index] = self._load_on_edge(phi, index)
                    phi.args[index].demanded = ALL_BITS
        if len(function.blocks) > count:
            analyze(function)

    def _load_on_edge(self, phi: Instr, index: int) -> Value:
        assert phi.block is not None
        source = phi.block.predecessors[index]
        if self.function.level and len(source.successors) > 1 and not phi.block.pinned:
            chance = source.edge_frequency(phi.block) / source.frequency
            leaves_loop = source.depth > phi.block.depth
            if len(source.successors) > 2 or leaves_loop or (chance < RARE_EDGE and not self.function.prefers_size):
                source = split_edge(self.function, source, phi.block)
        self.origin = phi.origin
        loaded = self.function.new_value(phi.result.type)
        loaded.uses = 1
        copy = self.make(G.COPY, [loaded], [phi.args[index]])
        copy.block = source
        source.instrs.insert(len(source.instrs) - 1, copy)
        return loaded

    def take(self, instr: Instr) -> None:
        self.origin = instr.origin
        if _is_dead(instr):
            _release_sources(instr)
        elif instr.op.generic and instr.op is not G.COPY:
            self._select(instr)
            _release_sources(instr)
        else:  # selecting may change its sources
            _release_sources(instr)
            self._select(instr)

    def insert(self, instr: Instr) -> None:
        instr.block = self.block
        instr.position = -1
        for value in instr.defs:
            if value.kind == VIRTUAL:
                value.demanded = ALL_BITS
        self._select(instr)

    def append(self, instr: Instr) -> None:
        fields = instr.op.args
        for index, arg in enumerate(instr.args):
            if arg.kind == VIRTUAL:
                arg.uses += 1
                reads = fields[index].reads if index < len(fields) else ALL_BITS
                arg.demanded = max(arg.demanded, min(reads, self.demand_limit))
        instr.block = self.block
        self.made.append(instr)

    def _select(self, instr: Instr) -> None:
        op = instr.op
        if not op.generic:
            for index in range(len(op.args) if len(op.args) < len(instr.args) else len(instr.args)):
                if op.args[index].is_register and instr.args[index].kind != PHYSICAL:
                    instr.args[index] = self.in_register(instr.args[index], op.args[index])
            self.append(instr)
        elif op is G.COPY:
            self._copy(instr)
        elif op in _KEPT:
            self.append(instr)
        elif op is G.FREEZE or op is G.PIN:
            self._hide(instr)
        elif _changes_only_unread_bits(instr):
            self._replace(instr.result, instr.args[0])
        else:
            match = self._open_match(instr)
            matcher = match.first(matchers_for(self.patterns, op), None)
            if matcher is None:
                types = ", ".join([value.type.name for value in instr.defs + instr.args])
                raise self._error(f"the target has no pattern for `{op.name}` on {types}")
            self._apply(matcher, match, instr.defs, instr)
            self.spare_matches.append(match)

    def _hide(self, instr: Instr) -> None:
        from backsaw.select.opaque import pseudo_for

        source = self.in_register(instr.args[0], NO_FIELD)
        self.append(self.make(pseudo_for(instr.op, instr.result.type), instr.defs, [source]))

    def _open_match(self, instr: Instr) -> Match:
        if not self.spare_matches:
            return Match(self.function, instr)
        match = self.spare_matches.pop()
        match.instr = instr
        match.access = instr.access
        return match

    def _error(self, message: str) -> Exception:
        origin = self.origin
        return Unsupported(message) if origin is None else self.function.unit.module.error_at(origin.position, message)

    def _copy(self, instr: Instr) -> None:
        source = instr.args[0]
        if source.kind != VIRTUAL and source.kind != PHYSICAL and source.kind != UNDEFINED:
            start = len(self.made)
            source = instr.args[0] = self._materialize(source)
            target = instr.defs[0]
            if len(self.made) > start and target.kind == VIRTUAL:
                self._replace(target, source)
                return
            if len(self.made) == start + 1 and _can_write_directly(self.made[start], target):
                self.made[start].defs[0] = target
                return
        self.append(instr)

    def in_register(self, value: Value, field: Field) -> Value:
        if value.kind == VIRTUAL:
            return value
        type = field.type if value.type is VOID else value.type
        if value.kind != PHYSICAL:
            is_typed = value.kind != UNDEFINED and value.type is not VOID
            value = self._materialize(value if is_typed else self.constant(type, value.number))
        if value.kind == PHYSICAL and (not field.registers >> value.number & 1 or field is NO_FIELD):
            return self.build(G.COPY, type, [value])
        return value

    def _materialize(self, value: Value) -> Value:
        result = self.function.new_value(value.type)
        match = self._open_match(self.make(G.COPY, [result], [value]))
        matcher = match.first(matchers_for(self.patterns, None), value)
        if matcher is None:
            raise self._error(f"the target has no pattern for this constant of type {value.type.name}")
        if matcher.result is not None and matcher.result.kind == LITERAL:
            result = matcher.result.value
        else:
            self._apply(matcher, match, [result], None)
        self.spare_matches.append(match)
        return result.resolved()

    def _apply(self, matcher: Matcher, match: Match, defs: list[Value], root: Instr | None) -> None:
        outer_rule = self.rule
        self.rule = matcher.name
        node = matcher.result
        if node is None:
            value = cast("Callable[[Builder, Match], Value | None]", matcher.pattern.result)(self, match)
            if value is not None:
                self._replace(defs[0], value)
        elif node.kind == OPERATION:
            self._emit(node, match, defs, root, matcher.is_direct)
        else:
            self._replace(defs[0], self._operand(node, match, defs[0].type))
        self.rule = outer_rule

    def _replace(self, result: Value, value: Value) -> None:
        value = self.in_register(value, NO_FIELD)
        result.replacement = value
        value.uses += result.uses
        value.demanded = max(value.demanded, result.demanded)

    def _operand(self, node: Node, match: Match, type: Type) -> Value:
        if node.kind == OPERATION:
            result = self.function.new_value(node.type or (node.op.defs[0].type if node.op.defs else type))
            result.demanded = ALL_BITS
            self._emit(node, match, [result], None, False)
            return result.resolved()
        if node.kind == COMPUTED:
            assert node.compute is not None
            computed = node.compute(match)
            return immediate(computed) if isinstance(computed, int) else computed
        return node.value if node.kind == LITERAL else match.bound[node.slot]

    def _emit(self, node: Node, match: Match, defs: list[Value], root: Instr | None, is_direct: bool) -> None:
        op = node.op
        args: list[Value] = []
        for index, child in enumerate(node.children):
            arg = self._operand(child, match, match.instr.args[0].type if match.instr.args else self.word)
            if op.generic:
                if arg.type is VOID:
                    arg = self.constant(args[0].type if args else defs[0].type, arg.number)
            elif arg.kind != VIRTUAL and index < len(op.args) and op.args[index].is_register:  # noqa: SIM102
                if arg.kind != STACK or child.kind != BASE:
                    arg = self.in_register(arg, op.args[index])
            args.append(arg)
        if len(defs) < len(op.defs):
            defs = defs + [self.function.new_value(field.type) for field in op.defs[len(defs) :]]
        instr = self.make(op, defs, args)
        if op.flags & (LOADS | STORES):
            instr.access = match.access
        if root is not None:
            instr.detail = root.detail
        if op.generic:
            instr.block = self.block
            instr.position = -1
            self._select(instr)
            return
        self.demand_limit = ALL_BITS if root is None or not is_direct else _demand_on_sources(root)
        self.append(instr)
        self.demand_limit = ALL_BITS


def _release_sources(instr: Instr) -> None:
    for arg in instr.args:
        if arg.kind == VIRTUAL:
            arg.uses -= 1


def _is_dead(instr: Instr) -> bool:
    for value in instr.defs:
        if value.kind != VIRTUAL or value.uses:
            return False
    return len(instr.defs) > 0 and instr.is_removable and instr.op is not G.PHI


def _can_write_directly(instr: Instr, register: Value) -> bool:
    op = instr.op
    return op.flags & CHEAP != 0 and len(op.defs) == 1 and op.defs[0].registers >> register.number & 1 != 0


def _changes_only_unread_bits(instr: Instr) -> bool:
    if len(instr.args) != 2 or instr.args[1].kind != CONSTANT:
        return False
    number = instr.args[1].number
    if instr.op is G.SEXT_INREG:
        return instr.result.demanded <= number
    if instr.op is not G.AND or instr.result.demanded >= instr.result.type.bits:
        return False
    return ~number & ((1 << instr.result.demanded) - 1) == 0


def _demand_on_sources(root: Instr) -> int:
    """How many low bits of its sources decide the demanded bits of an instruction's result."""
    if root.op not in _UPWARD:
        return ALL_BITS
    mask = root.args[1]
    if root.op is G.AND and mask.kind == CONSTANT and mask.number > 0:
        return min(root.result.demanded, mask.unsigned_bits)
    return root.result.demanded
