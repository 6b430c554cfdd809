"""Decides a plug-in's pattern on vectors: each lane of its left against that lane of its instructions' meanings."""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.ir.types import INTEGER, Type
from backsaw.machine.target import Target
from backsaw.meanings.reading import ARITHMETIC, register_type, trees_of
from backsaw.mir.function import Function
from backsaw.mir.ops import COMPARES, Field, Tree
from backsaw.plugins.vectors import RESIZING, type_of
from backsaw.prover import terms
from backsaw.prover.results import Undecided
from backsaw.prover.solver import Problem
from backsaw.prover.terms import TRUE, Term, constant, variable
from backsaw.select.holes import ANY_KIND
from backsaw.select.patterns import Hole, Pattern
from backsaw.soundness.instances import any_global, unit_for
from backsaw.soundness.machine import Machine, Meaningless
from backsaw.soundness.numbers import explore
from backsaw.soundness.operations import compute, is_defined
from backsaw.soundness.verdicts import MEANINGLESS, PROVED, REFUTED, Verdict


class _Sides:
    def __init__(self, target: Target, pattern: Pattern, seconds: float) -> None:
        self.target = target
        self.type = type_of(pattern)
        self.machine = Machine(Function(unit_for(target), any_global(), target, 0), next(explore(seconds)))
        self.inputs: dict[str, Term] = {}  # a hole has a whole vector, and a field one lane
        self.assumed = TRUE
        self.is_guarded = pattern.when is not None  # by code, which is taken to let everything pass

    def left(self, part: object, lane: Type, index: int) -> tuple[Term, Term]:
        """That lane, and whether it is defined."""
        if isinstance(part, int):
            return constant(part, lane.bits), TRUE
        if isinstance(part, Field):
            return self._number(part, lane), TRUE
        if isinstance(part, Hole):
            self.is_guarded |= part.accepts is not None or part.kind != ANY_KIND
            whole = self.inputs.setdefault(part.name, variable(part.name, self.type.bits))
            width = self.type.element.bits
            if lane.bits != width:
                raise Meaningless(f"`{part.name}` has other lanes than the result")
            return whole.extract(index * width, width), TRUE
        assert isinstance(part, Tree)
        op = part.op
        if lane.kind != INTEGER or op.flags & COMPARES or (op not in ARITHMETIC and op not in RESIZING):
            raise Meaningless(f"`{op.name}` on {lane} has no meaning in a pattern on vectors")
        inner = self._source_lane(part.operands[0]) if op in RESIZING else lane
        args, defined = zip(*(self.left(operand, inner, index) for operand in part.operands), strict=True)
        return compute(op, [lane.bits], list(args))[0], terms.all_of([*defined, is_defined(op, list(args))])

    def _source_lane(self, source: object) -> Type:
        if isinstance(source, Hole):
            return self.type.element
        if not isinstance(source, Tree) or source.type is None:
            raise Meaningless("what is extended or truncated needs its type, as in `.of(vector(4, I16))`")
        return source.type.element

    def _number(self, field: Field, lane: Type) -> Term:
        number = self.inputs.setdefault(field.name, variable(field.name, lane.bits))
        if number.bits != lane.bits:
            raise Meaningless(f"`{field.name}` stands for lanes of two widths")
        wide = number.sext(128)
        self.assumed &= ~wide.slt(field.low) & wide.slt(field.high + 1) & terms.binary("srem", wide, field.step).eq(0)
        self.is_guarded |= field.accepts is not None
        return number

    def right(self, part: object, field: Field) -> Term:
        bits = register_type(self.target, field.type).bits if field.is_register else self.target.word.bits
        if isinstance(part, int):
            return constant(part, bits)
        if isinstance(part, Tree):
            if trees_of(self.target, part.op) is None:
                raise Meaningless(f"`{part.op.name}` has no meaning")
            sources = [self.right(*each) for each in zip(part.operands, part.op.args, strict=True)]
            return self.machine.results_of(part.op, sources)[0]
        if isinstance(part, Field) and not field.is_register:
            return self.inputs[part.name].sext(max(bits, self.inputs[part.name].bits)).zext(bits)
        if not isinstance(part, (Field, Hole)) or not field.is_register:
            raise Meaningless("an operand that is computed cannot be followed in a pattern on vectors")
        whole = terms.join([self.inputs[part.name]] * (self.type.count if isinstance(part, Field) else 1))
        return variable(f"the other bits of {part.name}", bits).insert(0, whole)


def decide_by_lane(target: Target, pattern: Pattern, seconds: float) -> Verdict:
    assert isinstance(pattern.result, Tree)
    sides, type = _Sides(target, pattern, seconds), type_of(pattern)
    try:
        lanes = [sides.left(pattern.source, type.element, index) for index in range(type.count)]
        actual = terms.split(sides.right(pattern.result, pattern.result.op.defs[0]), type.element.bits)
        for index, (expected, defined) in enumerate(lanes):
            problem = Problem(seconds)
            if not problem.solve(sides.assumed & defined & ~expected.eq(actual[index])):
                continue
            if sides.is_guarded:
                return Verdict(MEANINGLESS, "it is right only if its guard is, which cannot be followed on vectors")
            inputs = {name: problem.value(term) for name, term in sides.inputs.items()}
            return Verdict(
                REFUTED, f"lane {index} differs", inputs, problem.value(expected), problem.value(actual[index])
            )
    except (Meaningless, Undecided, Unsupported) as error:
        return Verdict(MEANINGLESS, str(error))
    return Verdict(PROVED)
