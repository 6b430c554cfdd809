"""Intrinsics that ask about the program, the frame or the machine, or that only stand for a routine."""

from __future__ import annotations

from typing import Final

from backsaw.frame import protector
from backsaw.ir import values as ir
from backsaw.ir.module import VARIABLE
from backsaw.ir.types import I32, I64, VOID
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, LOCAL_AREA, Access, StackAddress, Value
from backsaw.translate.routines import call_routine
from backsaw.translate.translator import Translator
from backsaw.translate.use import Handler, Use

_SANITIZERS: Final = ["address", "hwaddress", "memory", "thread"]
_FINAL_LINKAGES: Final = ("external", "internal", "private")
_MOST_ALLOCAS: Final = 256  # that one search looks at
_IN_ARC_ONLY: Final = ("objc.clang.arc.", "objc.arc.annotation.")


def _is_manifest(value: ir.Value) -> bool:
    if value.kind == ir.AGGREGATE or value.kind == ir.EXPRESSION:
        return all([_is_manifest(element) for element in value.elements])
    return value.kind in (ir.NUMBER, ir.ZERO, ir.UNDEF, ir.BYTES)


def _is_constant(t: Translator, use: Use) -> Value:
    operand = use.operands[0]
    has_folded = operand.kind == ir.LOCAL and not operand.type.is_aggregate and t.held(operand).kind == CONSTANT
    return t.constant(t.word, int(has_folded or _is_manifest(operand)))


def _object_size(t: Translator, use: Use) -> Value:
    """Known for null, and from the start of a variable that is defined here for good. Otherwise, the safe bound."""
    pointer, wants_least = use.operands[0], use.number(1) != 0
    size = 0 if wants_least else -1
    if pointer.kind == ir.ZERO and not (len(use.operands) > 2 and use.number(2)):
        size = 0
    elif pointer.kind == ir.GLOBAL:
        variable = t.unit.module.globals[pointer.name]
        if variable.kind == VARIABLE and variable.defined and variable.linkage in _FINAL_LINKAGES:
            size = t.layout.size_of(variable.type)
    elif pointer.kind == ir.LOCAL:
        for made in t.body.blocks[0].instructions[:_MOST_ALLOCAS]:
            if made.result is pointer and made.opcode == "alloca" and not made.operands:
                size = t.layout.size_of(made.source_type)
    return t.constant(use.type, size)


class _TypeTests:
    def __init__(self) -> None:
        self.are_hints = False  # found so, for all of the function's


def _type_test(t: Translator, use: Use) -> Value:
    """One that only feeds assumptions is a hint. Any other is a check, which needs the whole program."""
    tests = t.function.record(_TypeTests)
    tests.are_hints = tests.are_hints or _are_tests_only_assumed(t)
    use.require(tests.are_hints, "link-time optimisation must lower this check first (-fsanitize=cfi)")
    return t.constant(t.word, 1)


def _are_tests_only_assumed(t: Translator) -> bool:
    tests: set[ir.Value | None] = set()
    for block in t.body.reachable:
        for instruction in block.instructions:
            callee = "" if instruction.call is None else instruction.operands[0].name
            if callee == "llvm.type.test":
                tests.add(instruction.result)
    for block in t.body.reachable:
        for instruction in block.instructions:
            is_assumption = instruction.call is not None and instruction.operands[0].name == "llvm.assume"
            if not is_assumption and not tests.isdisjoint(instruction.operands):
                return False
    return True


def _is_sanitized(t: Translator, use: Use) -> Value:
    return t.constant(t.word, int(f"sanitize_{use.name.rpartition('.')[2]}" in t.function.source.attributes))


def _dynamic_area_offset(t: Translator, use: Use) -> Value:
    start = t.build(G.PIN, t.word, [t.function.frame.dynamic.address(t.word)])
    return t.zext(t.sub(start, t.build(G.STACK_SAVE, t.word, [])), use.type)


def _store_guard(t: Translator, use: Use) -> None:
    slot, size = use.value(1), t.word.bits // 8
    use.require(isinstance(slot, StackAddress) and slot.slot.area == LOCAL_AREA, "the slot must be a static alloca")
    assert isinstance(slot, StackAddress)
    t.function.frame.guard = slot.slot
    t.store(use.value(0), slot, Access(size, min(size, slot.slot.align), True))


def _load_relative(t: Translator, use: Use) -> Value:
    base = use.value(0)
    return t.add(base, t.sext(t.load_aligned(I32, t.add(base, t.sext(use.value(1), t.word))), t.word))


def _refer(t: Translator, use: Use) -> None:
    """Taking a symbol's address brings its definition into the link, as an empty relocation would."""
    use.require(use.texts[0] != "", "it needs a symbol's name")
    t.build(G.PIN, t.word, [t.unit.symbol(use.texts[0])])


def objective_c(t: Translator, use: Use) -> Value | None:
    if use.name.startswith(_IN_ARC_ONLY):
        return None
    args = [leaf for operand in use.operands for leaf in t.leaves(operand)]
    use.require(all([arg.type is t.word for arg in args]) and use.type in (VOID, I32, t.word), "it takes pointers")
    results = call_routine(t, use.name.replace(".", "_"), use.type, args, True)
    return results[0] if results else None


HANDLERS: Final[dict[str, Handler]] = {
    "is.constant": _is_constant,
    "objectsize": _object_size,
    "type.test": _type_test,
    "public.type.test allow.runtime.check allow.ubsan.check widenable.condition": lambda t, use: t.constant(t.word, 1),
    " ".join([f"allow.sanitize.{name}" for name in _SANITIZERS]): _is_sanitized,
    "invariant.start": lambda t, use: t.constant(t.word, 0),  # only invariant.end reads it
    "eh.dwarf.cfa": lambda t, use: t.add(t.function.frame.incoming.address(t.word), t.sext(use.value(0), t.word)),
    "sponentry": lambda t, use: t.function.frame.incoming.address(t.word),
    "stackaddress": lambda t, use: t.build(G.STACK_SAVE, t.word, []),
    "addressofreturnaddress": lambda t, use: t.build(G.RETURN_PLACE, t.word, []),
    "get.dynamic.area.offset": _dynamic_area_offset,
    "stackguard": lambda t, use: protector.load_guard(t),
    "stackprotector": _store_guard,
    "thread.pointer": lambda t, use: t.build(G.THREAD_POINTER, t.word, []),
    "readcyclecounter": lambda t, use: t.build(G.READ_COUNTER, I64, [], None, "cycle"),
    "readsteadycounter": lambda t, use: t.build(G.READ_COUNTER, I64, [], None, "steady"),
    "clear_cache": lambda t, use: t.effect(G.CLEAR_CACHE, [use.value(0), use.value(1)]),
    "load.relative": _load_relative,
    "reloc.none": _refer,
}
