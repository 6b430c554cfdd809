"""What the IR promises beyond the meaning of its instructions, which a compiler may rely on.

A proof does not need these. A counterexample must break none, so each gives a condition under which it is surely kept.
That may be stricter than the promise, and for an unknown one it is false.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import combinations

from backsaw.ir import code, values
from backsaw.ir.code import Body, Instruction
from backsaw.ir.layout import DataLayout
from backsaw.ir.module import Global, Module
from backsaw.ir.values import Value
from backsaw.prover.annotations import Annotations, Notes, numbers_in
from backsaw.prover.image import Image
from backsaw.prover.names import decoded
from backsaw.prover.terms import FALSE, TRUE, Term, all_of, any_of, choose, constant

_ON_VALUES = {"range", "nonnull", "align", "noundef", "dereferenceable", "dereferenceable_or_null"}
ON_OVERLAPS = {"alias.scope", "noalias", "invariant.load", "invariant.group", "tbaa.struct"}
_HARMLESS = {"dbg", "prof", "annotation", "unpredictable", "nontemporal", "nosanitize", "srcloc", "DIAssignID"}
_KNOWN = _ON_VALUES | ON_OVERLAPS | _HARMLESS | {"tbaa", "llvm.loop", "llvm.access.group"}
_OLD_EFFECTS = {"readnone": "none", "readonly": "read", "writeonly": "write", "inaccessiblememonly": "none"}
_OLD_EFFECTS |= dict.fromkeys(["argmemonly", "inaccessiblemem_or_argmemonly"], "argmem:readwrite")
_MOST_INITIALIZED = 256  # bytes
_ELSEWHERE = ""  # the root of a pointer that comes from memory or from an integer

Roots = frozenset[int | str]  # the parameters, by number, and the globals that a pointer may be based on


@dataclass(frozen=True)
class Touch:
    instruction: Instruction
    pointer: Value
    address: Term
    size: int

    @property
    def reads(self) -> bool:
        return self.instruction.opcode != "store"

    @property
    def writes(self) -> bool:
        return self.instruction.opcode != "load"

    def covers(self, address: Term) -> Term:
        return (address - self.address).ult(self.size)


def makes_poison(notes: Notes, value: Term) -> Term:
    """When `range`, `nonnull` or `align` does not hold."""
    broken = value.eq(0) if "nonnull" in notes else FALSE
    for align in numbers_in(notes.get("align", [])):
        broken |= ~(value & align - 1).eq(0)
    if bounds := numbers_in(notes.get("range", [])):
        pairs = zip(bounds[::2], bounds[1::2], strict=False)
        broken |= ~any_of((value - low).ult(high - low) for low, high in pairs)
    return broken


def holds_of(notes: Notes, value: Term, poison: Term) -> Term:
    if not _ON_VALUES & notes.keys():
        return TRUE
    kept = ~poison & ~makes_poison(notes, value)
    for size in numbers_in(notes.get("dereferenceable", [])):
        kept &= ~value.eq(0) & value.ult(-size)
    for size in numbers_in(notes.get("dereferenceable_or_null", [])):
        kept &= value.ult(-size)
    return kept


def effects_of(attributes: dict[str, str]) -> list[str]:
    """Each is a limit on a function, in the words of `memory(...)`."""
    stated = {**_OLD_EFFECTS, "memory": attributes.get("memory", "")}
    return [effects for word, effects in stated.items() if word in attributes]


def allows(attributes: dict[str, str], place: str, writes: bool) -> bool:
    """`place` is "argmem", or empty for other memory."""
    limits = (dict(re.findall(r"(?:(\w+):)?(\w+)", effects)) for effects in effects_of(attributes))
    return all(("write" if writes else "read") in each.get(place, each.get("", "none")) for each in limits)


def stays_in_range(base: Term, steps: list[tuple[Term, int]], is_unsigned: bool) -> Term:
    """Of an address that adds indices times sizes: it leaves null alone, and nothing wraps."""
    kept, bits = TRUE, base.bits
    for index, size in steps:
        wide = index.sext(index.bits + bits) * size
        offset = wide.zext(bits)
        is_in_order = choose(offset.bit(-1), (base + offset).ult(base) & (not is_unsigned), ~(base + offset).ult(base))
        avoids_null = offset.eq(0) | ~(base.eq(0) | (base + offset).eq(0))
        kept &= offset.sext(wide.bits).eq(wide) & is_in_order & avoids_null
        base += offset
    return kept


class Promises:
    def __init__(self, module: Module, function: Global, body: Body, layout: DataLayout, image: Image) -> None:
        self._module = module
        self._function = function
        self._layout = layout
        self._image = image
        self.annotations = Annotations(module, function, body)
        self._parameters = self.annotations.parameters
        self._instructions = [instruction for block in body.reachable for instruction in block.instructions]
        self._roots: dict[int, Roots] = {number: frozenset([number]) for number in range(len(body.parameters))}
        self._escaped: set[int | str] = set()
        self._trace_pointers()
        self.allows_rewriting = any("writable" in notes or "sret" in notes for notes in self._parameters)

    def _trace_pointers(self) -> None:
        for instruction in self._instructions:
            op, operands = instruction.opcode, instruction.operands
            sources = operands[:1] if op == "getelementptr" else operands[op == "select" :]
            if op in ("getelementptr", "select", "phi", "bitcast", "freeze") and instruction.result:
                self._roots[instruction.result.number] = frozenset().union(*map(self._roots_of, sources))
                continue
            leaving = {
                "load": [],
                "icmp": [],
                "store": operands[:1],
                "atomicrmw": operands[1:],
                "cmpxchg": operands[1:],
            }
            for operand in leaving.get(op, operands):
                self._escaped |= self._roots_of(operand) if operand.type.name.startswith("ptr") else set()

    def _roots_of(self, pointer: Value) -> Roots:
        if pointer.kind == values.EXPRESSION and pointer.name == "getelementptr":
            return self._roots_of(pointer.elements[0])
        if pointer.kind == values.GLOBAL:
            return frozenset([pointer.name])
        known = self._roots.get(pointer.number) if pointer.kind == values.LOCAL else None
        return known or frozenset([_ELSEWHERE])

    def _may_be_based_on(self, touch: Touch, parameter: int) -> bool:
        roots = self._roots_of(touch.pointer)
        return parameter in roots or (_ELSEWHERE in roots and parameter in self._escaped)

    def of_instruction(self, instruction: Instruction, results: list[tuple[Term, Term]]) -> Term:
        """`results` holds each scalar of its result, and whether that is poison."""
        notes = self.annotations.metadata(instruction)
        if notes.keys() - _KNOWN:
            return FALSE
        if instruction.call is not None:
            if self.annotations.has_bundle(instruction):
                return FALSE
            notes |= self.annotations.of_call(instruction)[0]
        return all_of(holds_of(notes, *result) for result in results)

    def of_arguments(self, call: Instruction, arguments: list[tuple[Term, Term]]) -> Term:
        pairs = zip(self.annotations.of_call(call)[1], arguments, strict=True)
        return all_of(holds_of(notes, *argument) for notes, argument in pairs)

    def of_run(self, arguments: list[Term], touches: tuple[Touch, ...], results: list[tuple[Term, Term]]) -> Term:
        attributes = self._function.attributes
        is_synchronising = any(one.ordering > code.MONOTONIC for one in self._instructions)
        if "noreturn" in attributes or ("nosync" in attributes and is_synchronising):
            return FALSE
        kept = all_of(holds_of(self.annotations.result, *result) for result in results)
        for number, (notes, argument) in enumerate(zip(self._parameters, arguments, strict=True)):
            kept &= holds_of(notes, argument, FALSE) & self._of_pointer(number, argument, touches)
            if "returned" in notes:
                kept &= all_of(value.eq(argument.zext(value.bits)) for value, _ in results)
        for one, other in combinations(touches, 2):
            if (one.writes or other.writes) and self._may_be_told_apart(one, other):
                kept &= ~(one.covers(other.address) | other.covers(one.address))
        return kept & all_of(map(self._of_touch, touches))

    def _of_pointer(self, number: int, argument: Term, touches: tuple[Touch, ...]) -> Term:
        notes = self._parameters[number]
        own = [touch for touch in touches if self._may_be_based_on(touch, number)]
        if notes.keys() & {"readnone", "readonly", "dead_on_return"} and any(touch.writes for touch in own):
            return FALSE
        if notes.keys() & {"readnone", "writeonly"} and any(touch.reads for touch in own):
            return FALSE
        if ("nocapture" in notes or notes.get("captures") == ["none"]) and number in self._escaped:
            return FALSE
        bounds = numbers_in(notes.get("initializes", []))
        ranges = [range(low, high) for low, high in zip(bounds[::2], bounds[1::2], strict=False)]
        if sum(each.stop - each.start for each in ranges) > _MOST_INITIALIZED:
            return FALSE
        return all_of(_is_first_written(argument + offset, touches) for each in ranges for offset in each)

    def _may_be_told_apart(self, one: Touch, other: Touch) -> bool:
        first, second = (self.annotations.metadata(touch.instruction) for touch in (one, other))
        have_other_types = "tbaa" in first and "tbaa" in second and first["tbaa"] != second["tbaa"]
        if have_other_types or ON_OVERLAPS & (first | second).keys():
            return True
        for number, notes in enumerate(self._parameters):
            if "noalias" in notes and (self._may_be_based_on(one, number) or self._may_be_based_on(other, number)):  # noqa: SIM102
                if self._roots_of(one.pointer) | self._roots_of(other.pointer) != {number}:
                    return True
        return False

    def _of_touch(self, touch: Touch) -> Term:
        """It avoids null, stays within a global that it is based on, and is among the function's stated effects."""
        kept = ~touch.address.eq(0)
        roots = self._roots_of(touch.pointer)
        places = {"argmem" if isinstance(root, int) else "" for root in roots}
        places |= {"argmem"} if _ELSEWHERE in roots and self._escaped else set()
        kinds = [False] * touch.reads + [True] * touch.writes
        if not all(allows(self._function.attributes, place, writes) for place in places for writes in kinds):
            return FALSE
        names = [root for root in roots if isinstance(root, str) and root != _ELSEWHERE]
        inside = any_of(self._is_inside(name, touch) for name in names)
        return kept & inside if len(names) == len(roots) else kept

    def _is_inside(self, name: str, touch: Touch) -> Term:
        named = self._module.globals[name]
        symbol = self._image.symbols.get(decoded(name))
        if symbol is None or not named.defined:
            return TRUE  # its true size is unknown
        room = self._layout.size_of(named.type) - touch.size
        return (touch.address - symbol.address).ult(room + 1) if room >= 0 else FALSE


def _is_first_written(address: Term, touches: tuple[Touch, ...]) -> Term:
    written = FALSE
    for touch in reversed(touches):
        written = choose(touch.covers(address), constant(not touch.reads, 1), written)
    return written
