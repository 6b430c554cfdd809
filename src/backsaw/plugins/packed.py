"""The pass "packed-vectors": selects a plug-in's instructions for vectors that lie in integer registers.

A longer vector takes several words, and a shorter one the low bits of one. Loads, stores, phis and logic follow the
instructions into words. Any other user gets the vector back by a bitcast, which the legalizer takes apart.

    %a:<8 x i8> = load %p                   %1:i32 = load %p;  %2:i32 = load %p + 4
    %b:<8 x i8> = add %a, %a    becomes     %3:i32 = add8 %1, %1;  %4:i32 = add8 %2, %2

Needs: generic SSA, with each definition in an earlier block than its uses, phis apart.
Spoils: use counts; it leaves dead code.
"""

from __future__ import annotations

from typing import NamedTuple

from backsaw.ir.types import Type, integer, vector
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, UNDEFINED, VIRTUAL, Instr, Value, immediate
from backsaw.mir.function import Function
from backsaw.mir.ops import LANEWISE, Field, Op
from backsaw.mir.uses import count_uses
from backsaw.select.matcher import Match
from backsaw.select.patterns import Pattern, Patterns
from backsaw.select.tables import COMPUTED, HOLE, LITERAL, Node, table_for

DEEPEST = 6  # operations within one another that a pattern can match
_LOGIC = (G.AND, G.OR, G.XOR)


class Plan(NamedTuple):
    """An instruction. Its sources are other plans, vectors, and scalars that are the same for each word."""

    op: Op
    sources: list[Plan | Value]


class Packing:
    def __init__(self, patterns: Patterns, types: dict[Pattern, Type], splits: bool) -> None:
        """Unless it `splits`, longer vectors are left to the vector unit."""
        self.patterns = patterns
        self.types = list(dict.fromkeys(types.values()))
        self.splits = splits

    def run(self, function: Function) -> None:
        if function.has_vectors():
            count_uses(function)
            _Rewriter(function, _Planner(self, function).plans()).run()
            function.has_use_counts = False


class _Planner:
    """A pattern has the type of one register, so it is matched against a likeness of the code with so many lanes."""

    def __init__(self, packing: Packing, function: Function) -> None:
        self.packing = packing
        self.function = function
        self.match = Match(function)
        self.originals: dict[Value, Value] = {}

    def plans(self) -> dict[Instr, tuple[Plan, int]]:
        """With the bits that each register holds."""
        plans: dict[Instr, tuple[Plan, int]] = {}
        for instr in (instr for block in self.function.blocks for instr in block.instrs):
            if instr.op in self.packing.patterns.by_op and len(instr.defs) == 1:
                for type in self.packing.types:
                    if self._suits(instr.result.type, type) and (plan := self._match(instr, type)):
                        plans[instr] = plan, min(type.bits, instr.result.type.bits)
        return plans

    def _suits(self, own: Type, type: Type) -> bool:
        if not own.count or own.element is not type.element:
            return False
        return own.bits.bit_count() == 1 if own.bits <= type.bits else self.packing.splits and not own.bits % type.bits

    def _match(self, instr: Instr, type: Type) -> Plan | None:
        like = self._likeness(instr.result, type.count, DEEPEST, {}).definition
        matcher = like and self.match.first(table_for(self.packing.patterns, instr.op), like, like)
        if not matcher or matcher.result is None:
            return None
        if any(self.match.bound[slot].type is not type for slot in self._registers(matcher.result)):
            return None  # a source with wider lanes
        plan = self._plan(matcher.result, Field("", type=self.function.word))
        return plan if isinstance(plan, Plan) else None

    def _registers(self, node: Node) -> list[int]:
        return [
            slot
            for child, field in zip(node.children, node.op.args, strict=True)
            for slot in ([child.slot] * field.is_register if child.kind == HOLE else self._inner(child))
        ]

    def _inner(self, node: Node) -> list[int]:
        return [] if node.kind in (LITERAL, COMPUTED) else self._registers(node)

    def _likeness(self, value: Value, count: int, depth: int, known: dict[Value, Value]) -> Value:
        if value in known or not value.type.count:
            return known.get(value, value)
        made, type = value.definition, vector(count, value.type.element)
        lanes = set(made.args) if made is not None and made.op is G.BUILD_VECTOR else set()
        numbers = {lane.number if lane.kind == CONSTANT else None for lane in lanes if lane.kind != UNDEFINED}
        number = numbers.pop() if len(numbers) == 1 else None
        like = known[value] = Value(VIRTUAL, type, -1) if number is None else Value(CONSTANT, type, number)
        like.uses, self.originals[like] = value.uses, value
        if depth and made is not None and made.op.flags & LANEWISE and len(made.defs) == 1:
            args = [self._likeness(arg, count, depth - 1, known) for arg in made.args]
            like.definition = Instr(made.op, [like], args, made.origin)
            like.definition.block = made.block
        return like

    def _plan(self, node: Node, field: Field) -> Plan | Value:
        if node.kind == HOLE:
            like = self.match.bound[node.slot]
            return self.originals[like] if field.is_register else immediate(like.number)
        if node.kind == LITERAL:
            return node.value
        if node.kind == COMPUTED:
            assert node.compute is not None
            computed = node.compute(self.match)
            return immediate(computed) if isinstance(computed, int) else self.originals.get(computed, computed)
        return Plan(node.op, [self._plan(*each) for each in zip(node.children, node.op.args, strict=True)])


def _vectors_in(plan: Plan | Value) -> list[Value]:
    if isinstance(plan, Value):
        return [plan] if plan.type.count else []
    return [value for source in plan.sources for value in _vectors_in(source)]


class _Rewriter:
    def __init__(self, function: Function, plans: dict[Instr, tuple[Plan, int]]) -> None:
        self.function = function
        self.plans = plans
        self.b = Builder(function, function.blocks[0])
        self.b.rule = "packed vectors"
        self.wanted: dict[Value, int] = {}  # as parts of so many bits
        self.parts: dict[Value, list[Value]] = {}

    def run(self) -> None:
        if not self.plans:
            return
        self._find_wanted()
        b, phis = self.b, [value for value in self.wanted if value.defined_by(G.PHI)]
        for block in self.function.blocks:
            instrs, block.instrs, b.block = block.instrs, [], block
            own = [instr for instr in instrs if instr.op is G.PHI]
            for phi in own:
                self._phi(phi)
            for phi in (phi for phi in own if phi.result in self.parts):
                self._give(phi.result, self.parts[phi.result])
            for instr in instrs[len(own) :]:
                b.origin = instr.origin
                self._take(instr)
        for value in phis:
            self._feed(value)

    def _find_wanted(self) -> None:
        pending = [(value, bits) for plan, bits in self.plans.values() for value in _vectors_in(plan)]
        while pending:
            value, bits = pending.pop()
            if value not in self.wanted:
                self.wanted[value], made = bits, value.definition
                if made is not None and made not in self.plans and made.op in (G.PHI, *_LOGIC):
                    pending += [(arg, bits) for arg in made.args]

    def _phi(self, phi: Instr) -> None:
        b, bits = self.b, self.wanted.get(phi.result)
        b.origin = phi.origin
        if bits is None:
            b.append(phi)
            return
        self.parts[phi.result] = [self.function.new_value(integer(bits)) for _ in range(phi.result.type.bits // bits)]
        for part in self.parts[phi.result]:
            b.append(b.make(G.PHI, [part], []))

    def _feed(self, value: Value) -> None:
        b, phi = self.b, value.definition
        assert phi is not None and phi.block is not None
        for arg, b.block in zip(phi.args, phi.block.predecessors, strict=True):
            leaving, b.origin = b.block.instrs.pop(), phi.origin
            for part, source in zip(self.parts[value], self._parts(arg, self.wanted[value]), strict=True):
                b.feed(part, source)
            b.block.instrs.append(leaving)

    def _take(self, instr: Instr) -> None:
        b, op, args = self.b, instr.op, instr.args
        packed = next((self.parts[arg] for arg in args if arg in self.parts), None)
        bits = self.wanted.get(instr.result, 0) if instr.defs else 0
        if instr in self.plans:
            plan, bits = self.plans[instr]
            sources = {value: self._parts(value, bits) for value in _vectors_in(plan)}
            words = [self._build(plan, sources, at) for at in range(instr.result.type.bits // bits)]
            self._give(instr.result, [b.zext(word, integer(bits)) for word in words])
        elif op in _LOGIC and (bits := packed[0].type.bits if packed else bits):
            pairs = zip(self._parts(args[0], bits), self._parts(args[1], bits), strict=True)
            self._give(instr.result, [b.binary(op, *pair) for pair in pairs])
        elif op is G.LOAD and bits:
            places = [
                (b.add(args[0], at), instr.memory.part(at, bits // 8)) for at in range(0, instr.memory.size, bits // 8)
            ]
            self._give(instr.result, [b.load(integer(bits), *place) for place in places])
        elif op is G.STORE and packed:
            size = packed[0].type.bits // 8
            for index, part in enumerate(packed):
                b.store(part, b.add(args[1], index * size), instr.memory.part(index * size, size))
        else:
            b.append(instr)

    def _build(self, plan: Plan | Value, sources: dict[Value, list[Value]], index: int) -> Value:
        if isinstance(plan, Value):
            return self.b.anyext(sources[plan][index], self.b.word) if plan in sources else plan
        return self.b.build(plan.op, self.b.word, [self._build(source, sources, index) for source in plan.sources])

    def _give(self, value: Value, parts: list[Value]) -> None:
        self.parts[value] = parts
        whole = self.b.build(G.BUILD_VECTOR, vector(len(parts), parts[0].type), parts) if parts[1:] else parts[0]
        value.replacement = self.b.bitcast(whole, value.type)

    def _parts(self, value: Value, bits: int) -> list[Value]:
        b, type, count = self.b, integer(bits), value.type.bits // bits
        if value in self.parts and self.parts[value][0].type is type:
            return self.parts[value]
        if count == 1:
            return [b.bitcast(value.resolved(), type)]
        whole = b.bitcast(value.resolved(), vector(count, type))
        return [b.build(G.EXTRACT_LANE, type, [whole, b.constant(b.word, at)]) for at in range(count)]
