"""Exclusive loads and stores, from which a program makes its own loop."""

import re
from functools import cache, partial

from backsaw.ir.types import I32
from backsaw.mir import facts
from backsaw.mir.code import Value
from backsaw.mir.ops import Op
from backsaw.targets.arm import ordered
from backsaw.targets.arm.atomics import ArmAtomics
from backsaw.targets.arm.intrinsics.forms import Need, isa_of, require, require_types
from backsaw.translate.own_intrinsics import translate_own
from backsaw.translate.translator import Translator
from backsaw.translate.use import Handler, Use

ORDERED = Need("ARMv8", lambda core, features: core.has_acquire_release)


def _sizes(t: Translator) -> list[int]:
    atomics = t.target.atomics
    assert isinstance(atomics, ArmAtomics)
    return [*atomics.exclusive_sizes, *([8] if atomics.widest == 8 else [])]


def _instruction(t: Translator, use: Use, size: int, stores: bool, is_ordered: bool) -> Op:
    isa = isa_of(t)
    require(t, Need(f"exclusive accesses of {8 * size} bits", lambda *_: size in _sizes(t)), f"llvm.{use.name}")
    if is_ordered:
        require(t, ORDERED, f"llvm.{use.name}")
        return (ordered.store if stores else ordered.load)(isa, size, True)
    return (isa.strex if stores else isa.ldrex)[size]


def _size_at(use: Use, index: int) -> int:
    """Before LLVM 15, the name told the pointer's type."""
    assert use.instruction.call is not None
    type = use.instruction.call.arguments[index].element_type
    if type is not None:
        return use.t.layout.store_size(type)
    named = re.search(r"\.p0i(\d+)$", use.instruction.operands[0].name)
    use.require(named is not None, "its pointer needs the attribute elementtype")
    return int(named[1]) // 8 if named else 0


def _single(stores: bool, is_ordered: bool, t: Translator, use: Use) -> Value:
    require_types(use, I32, *[I32] * (1 + stores))
    size = _size_at(use, int(stores))
    use.require(size < 8, "it takes a word at most")
    result = t.machine(_instruction(t, use, size, stores, is_ordered), *map(use.value, range(1 + stores)))
    if size < 4 and not stores:
        facts.assume(result, 8 * size, 8 * size + 1)
    return result


@cache
def _in_r0_and_r1(op: Op, stores: bool) -> Op:
    """A32 names only the first register of a pair."""
    pair = [field.but(registers=1 << number) for number, field in enumerate((op.args if stores else op.defs)[:2])]
    defs, args = (op.defs, pair + op.args[2:]) if stores else (pair, op.args)
    return Op(op.syntax, defs, args, op.bits, op.flags)


def _pair(stores: bool, is_ordered: bool, t: Translator, use: Use) -> None:
    op = _instruction(t, use, 8, stores, is_ordered)
    translate_own(t, op if isa_of(t).core.thumb else _in_r0_and_r1(op, stores), use.instruction)


def _clear(t: Translator, use: Use) -> None:
    require(t, Need("ARMv6K's exclusive accesses", lambda *_: 1 in _sizes(t)), "llvm.arm.clrex")
    translate_own(t, isa_of(t).clrex, use.instruction)


_KINDS = {"ldrex": (False, False), "strex": (True, False), "ldaex": (False, True), "stlex": (True, True)}
HANDLERS: dict[str, Handler] = {"arm.clrex": _clear}
HANDLERS |= {f"arm.{name}": partial(_single, *kind) for name, kind in _KINDS.items()}
HANDLERS |= {f"arm.{name}d": partial(_pair, *kind) for name, kind in _KINDS.items()}
