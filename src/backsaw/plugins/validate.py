"""Finds mistakes in a plug-in's declarations when it loads, before they can make wrong code."""

from __future__ import annotations

import re
from collections.abc import Collection, Container, Iterator

from backsaw.check.operands import SHAPES
from backsaw.errors import Unsupported
from backsaw.ir.types import FLOAT, INTEGER, Type
from backsaw.machine.passes import with_additions
from backsaw.machine.target import Target
from backsaw.meanings.reading import meaning_fault
from backsaw.mir.code import CONSTANT
from backsaw.mir.ops import BRANCHES, LOADS, STORES, Field, Op, Tree
from backsaw.pipeline import PASSES
from backsaw.plugins.fields import field_fault
from backsaw.plugins.foreign import machine_ops
from backsaw.plugins.shapes import shape_fault, sibling_faults
from backsaw.select.holes import OnFlags
from backsaw.select.patterns import ANY_KIND, Address, Hole, Pattern, memory
from backsaw.select.tables import MOST_HOLES, Matcher

Expectation = Type | int | None  # a type, a kind of type, or anything
_KINDS: dict[str, int] = {**dict.fromkeys("ijwb", INTEGER), **dict.fromkeys("fg", FLOAT)}
_ADDRESS = ["base", "offset", "index", "scale"]


def faults(target: Target, declared: Collection[object], first_added: int) -> Iterator[tuple[object, str]]:
    """Each faulty declaration with its fault. The target's instructions from `first_added` on are new."""
    instructions = list(target.assembly.instructions)
    listed = {*instructions[first_added:], *target.intrinsics.values()}
    used = set(machine_ops(target, declared)).difference(instructions[:first_added])
    for op in dict.fromkeys([*declared, *instructions[first_added:]]):
        if (
            isinstance(op, Op)
            and (op.bits or op in listed or (op in used and op.means is not None and op.expand))
            and (fault := field_fault(op, target) or _use_fault(op, target, op in used))
        ):
            yield op, fault
    yield from sibling_faults(target)
    present = [op for op in instructions[:first_added] if _has_registers_for(op, target)]
    for index in range(first_added, len(instructions)):
        if fault := _instruction_fault(instructions[index], present + instructions[first_added:index]):
            yield instructions[index], fault
    for pattern in target.patterns.all():
        if pattern in declared and (fault := pattern_fault(target, pattern, declared)):
            yield pattern, fault
    for index, addition in enumerate(target.additions):
        names = [step.name for step in with_additions(PASSES, target.additions[:index])]
        if addition.after not in names:
            yield addition, f"no pass is named {addition.after!r}; the passes are {', '.join(names)}"
        elif not re.fullmatch(r"[\w.-]+", addition.name):
            yield addition, f"a pass's name may hold letters, digits and `_.-`; {addition.name!r} does not"


def _use_fault(op: Op, target: Target, is_used: bool) -> str:
    """One that the target was not given may be meant for another, with other words or registers."""
    return (shape_fault(op, target) or meaning_fault(target, op)) if is_used else ""


def _has_registers_for(op: Op, target: Target) -> bool:
    """If not, as for floats on a core without them, its encoding is free."""
    return all(field.type in target.bank_of for field in op.defs + op.args if field.is_register)


def _bits_of(field: Field) -> int:
    return sum(((1 << width) - 1) << position for _, width, position in field.place)


def _fixed_bits(op: Op) -> int:
    """The mask of the bits that tell this instruction from others; none, if its fields do not say."""
    if op.expand is not None or op.encode is not None or op.form is not None:
        return 0
    fixed = (1 << 8 * op.size) - 1
    for field in op.defs + op.args:
        fixed &= ~_bits_of(field)
    return fixed


def _instruction_fault(op: Op, earlier: list[Op]) -> str:
    fields = op.defs + op.args
    if op.form is not None and op.show is not None:
        return f"assembly cannot spell the bytes of `{op.name}`; add it with known_to_assembler=True"
    if op.expand is None:
        for name in re.findall(r"\{(\w+)\}", op.syntax):
            if name not in [field.name for field in fields] and not (name == "memory" and op.form is not None):
                return f"`{op.name}` has no field named {name}"
    fixed = _fixed_bits(op)
    if not fixed:
        return ""
    if op.bits & ~fixed:
        return f"the encoding of `{op.name}`, {op.bits:#x}, has bits in its fields or beyond its {op.size} bytes"
    taken = 0
    for field in fields:
        if field.tied < 0 and taken & _bits_of(field):
            return f"the field {field.name} of `{op.name}` overlaps another"
        taken |= _bits_of(field)
    for other in earlier:
        if other.size == op.size and (shared := _fixed_bits(other)) and not (op.bits ^ other.bits) & fixed & shared:
            return f"the encoding of `{op.name}` clashes with that of `{other.name}`"
    return ""


def is_on_vectors(pattern: Pattern) -> bool:
    return isinstance(pattern.source, Tree) and pattern.source.type is not None and pattern.source.type.count > 0


def pattern_fault(target: Target, pattern: Pattern, declared: Container[object] = ()) -> str:
    try:
        _PatternChecker(target, declared).check(pattern)
    except Unsupported as fault:
        return str(fault)
    return ""


class _PatternChecker:
    def __init__(self, target: Target, declared: Container[object]) -> None:
        self.target = target
        self.declared = declared
        self.is_guarded = self.has_lanes = False
        self.holes: dict[str, tuple[Hole, Expectation]] = {}

    def check(self, pattern: Pattern) -> None:
        source, result = pattern.source, pattern.result
        self.has_lanes = is_on_vectors(pattern)
        self.is_guarded = pattern.when is not None
        if isinstance(source, Tree) and not source.op.generic:
            raise Unsupported(f"`{source.op.name}` is a machine instruction, so it cannot stand on the left")
        expected = self.left(source, None)
        if isinstance(result, (Op, str)) or result is None:
            raise Unsupported("the right of a pattern is an instruction with its operands, as in ADD(x, y)")
        if len(Matcher(pattern, source).slots) > MOST_HOLES:
            raise Unsupported(f"a pattern may have at most {MOST_HOLES} holes")
        if isinstance(result, OnFlags):
            self.check_readers(Matcher(pattern, source), result)
        elif pattern.condition >= 0 and (not isinstance(result, Tree) or result.op.generic):
            raise Unsupported("the right of a test is the instruction that sets the flags, as in CMP(x, y)")
        elif isinstance(result, Tree) and not result.op.generic:
            if isinstance(source, Tree) and pattern.condition < 0:
                self.check_effects(source, result)
            self.right(result)
            if result.op.defs and pattern.condition < 0:
                self.agree("the result", expected, result.op, result.op.defs[0])

    def check_readers(self, matcher: Matcher, result: OnFlags) -> None:
        conditions = {test.condition for group in self.target.patterns.tests.values() for test in group}
        if not conditions:
            raise Unsupported("`on` needs a test that sets the flags, and the target has none")
        assert matcher.result is not None
        for condition in sorted(conditions):
            matcher.reader_for(matcher.result, condition)
            self.right(result.reader(condition))

    def check_effects(self, source: Tree, result: Tree) -> None:
        shape = SHAPES.get(source.op, "=")
        if shape.index("=") > len(result.op.defs):
            raise Unsupported(f"`{result.op.name}` has fewer results than `{source.op.name}`")
        for flag, name in [(LOADS, "LOADS"), (STORES, "STORES"), (BRANCHES, "BRANCHES")]:
            if _flags_of(source) & flag and not _flags_of(result) & flag:
                raise Unsupported(f"`{result.op.name}` needs the flag {name} to stand for `{source.op.name}`")

    def left(self, part: object, expected: Expectation) -> Expectation:
        """Learns what it can of the types in `part`, and gives that of its result."""
        if isinstance(part, Address):
            self.holes[part.base.name] = (part.base, INTEGER)
        if not isinstance(part, (Hole, Tree)):
            return expected
        if isinstance(part, Hole):
            expected = _merged(f"`{part.name}`", expected, part.type)
            hole, known = self.holes.get(part.name, (part, None))
            self.holes[part.name] = (hole, _merged(f"`{part.name}`", known, expected))
            return expected
        name = f"`{part.op.name}`"
        if part.first is not None:
            self.left(part.first, INTEGER)
        results, _, sources = SHAPES.get(part.op, "=" + "?" * len(part.operands)).partition("=")
        if len(sources) != len(part.operands):
            raise Unsupported(f"{name} takes {len(sources)} operands, not {len(part.operands)}")
        expected = _merged(name, _merged(name, expected, part.type), _KINDS.get(results[:1]))
        same = {results[:1]: expected} if results[:1] != "b" else {}
        for letter, operand in zip(sources, part.operands, strict=True):
            found = self.left(operand, same.get(letter, _KINDS.get(letter)))
            if letter not in "?b":
                same[letter] = found
        return same.get(results[:1], expected)

    def right(self, tree: Tree) -> None:
        op = tree.op
        listed = self.target.assembly.instructions  # a new target need list none
        if listed and op in self.declared and op.expand is None and op not in listed:
            raise Unsupported(f"`{op.name}` is not among the target's instructions; call target.add_instructions")
        fields = op.args[:-1] if op.flags & BRANCHES and len(tree.operands) < len(op.args) else op.args
        if any(operand is memory for operand in tree.operands):
            if tree.operands[-1] is not memory or [field.name for field in fields[-len(_ADDRESS) :]] != _ADDRESS:
                raise Unsupported(f"`memory` comes last, and fills the fields {', '.join(_ADDRESS)} of `{op.name}`")
            fields = fields[: 1 - len(_ADDRESS)]
        implicit = tree.operands[len(fields) :]
        if not op.generic and (len(tree.operands) < len(fields) or any(isinstance(part, Hole) for part in implicit)):
            raise Unsupported(f"`{op.name}` takes {len(fields)} operands, not {len(tree.operands)}")
        for index, operand in enumerate(tree.operands):
            if isinstance(operand, Tree):
                self.right(operand)
            if index < len(fields):
                self.fill(op, fields[index], operand)

    def fill(self, op: Op, field: Field, operand: object) -> None:
        misfit = f"may not fit the field {field.name} of `{op.name}`"
        if isinstance(operand, Hole):
            hole, expected = self.holes[operand.name]
            if field.is_register:
                self.agree(f"`{hole.name}`", expected, op, field)
            elif hole.accepts is None and hole.kind == ANY_KIND:
                raise Unsupported(f"`{hole.name}` {misfit}, which takes no register; match the field on the left")
            elif hole.accepts is None and hole.kind == CONSTANT and not (field.fits(-(1 << 31)) or self.is_guarded):
                raise Unsupported(f"`{hole.name}` {misfit}; match the field on the left")
        elif isinstance(operand, Tree) and not field.is_register:
            raise Unsupported(f"the result of `{operand.op.name}` {misfit}")
        elif isinstance(operand, Tree) and operand.op.defs:
            self.agree(f"the result of `{operand.op.name}`", operand.op.defs[0].type.kind, op, field)
        elif isinstance(operand, Field) and not field.is_register:
            if operand.low < field.low or operand.high > field.high or operand.step % field.step:
                raise Unsupported(f"`{operand.name}` {misfit}")
        elif isinstance(operand, int) and not field.is_register and not field.fits(operand):
            raise Unsupported(f"{operand} does not fit the field {field.name} of `{op.name}`")

    def agree(self, what: str, expected: Expectation, op: Op, field: Field) -> None:
        bank = None if self.has_lanes else self.target.bank_of.get(field.type)  # see plugins.vectors
        if bank is None or (isinstance(expected, Type) and expected not in self.target.bank_of):
            return  # for a target of another width or with other features; it never matches
        if expected is not None and expected not in bank.types + [type.kind for type in bank.types]:
            raise Unsupported(f"{what} is {_show(expected)}, but the field {field.name} of `{op.name}` is {field.type}")


def _flags_of(tree: Tree) -> int:
    flags = tree.op.flags
    for operand in tree.operands:
        flags |= _flags_of(operand) if isinstance(operand, Tree) else 0
    return flags


def _merged(what: str, a: Expectation, b: Expectation) -> Expectation:
    for general, special in [(a, b), (b, a)]:
        if general is None or general == special or (isinstance(special, Type) and special.element.kind == general):
            return special
    raise Unsupported(f"{what} would be both {_show(a)} and {_show(b)}")


def _show(expected: Expectation) -> str:
    return expected.name if isinstance(expected, Type) else "an integer" if expected == INTEGER else "a float"
