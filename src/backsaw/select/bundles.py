"""A bundle is one pseudo-instruction for two, of which the first sets flags and the second reads them.

    bundle(CMP(x, y), BLT())               cmp+blt x, y             expands to    cmp x, y; blt
    bundle(ADDC(x, z), ADDE(y, w))         low, high = addc+adde x, z, y, w

So flags are dead between instructions, and no pass before "expand" knows of them. The results and the sources are
those of the first part, then those of the second. Either part may be a pseudo-instruction. If the flags are a register,
the first part names it in its `clobbers`, and the second gets it as an implicit source.
"""

from __future__ import annotations

from typing import Final

from backsaw.mir.code import Instr, RegisterSet, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import CHEAP, LOADS, STORES, WRITES_LAST, Field, Op, Tree, commute, opposites
from backsaw.mir.physical import units_read, units_written

# Keys in `Op.derived`. A bundle's is the number of its first part.
KEEPING: Final = -1
IN_PLACE: Final = -2


def bundle(first: Tree, second: Tree) -> Tree:
    return Tree(bundled(first.op, second.op), first.operands + second.operands)


def bundled(first: Op, second: Op) -> Op:
    op = second.derived.get(first.number)
    if op is None:
        op = second.derived[first.number] = _join(first, second)
        if second.commuted is not None and not first.has_ties:
            commute(op, bundled(first, second.commuted), len(first.args) + second.commuted_source)
        if second.inverse is not None:
            opposites(op, bundled(first, second.inverse))
    return op


def _join(first: Op, second: Op) -> Op:
    defs = first.defs.copy()
    if any([field.is_register for field in second.args]):  # the second part must still find its sources
        tied = [field.tied for field in first.args]
        defs = [field.but(early=index not in tied) for index, field in enumerate(defs)]
    args = first.args + [field.but(tied=field.tied + len(defs)) if field.tied >= 0 else field for field in second.args]
    clobbers = first.clobbers or second.clobbers
    if first.clobbers is not None and second.clobbers is not None:
        clobbers = RegisterSet(first.clobbers.registers + second.clobbers.registers)
    flags, size = (first.flags | second.flags) & ~(CHEAP | WRITES_LAST), first.size + second.size
    if second.has_ties and (second.expand is None or second.flags & WRITES_LAST):
        flags |= WRITES_LAST
    op = Op(f"{first.name}+{second.name}", defs + second.defs, args, 0, flags, size=size, clobbers=clobbers)
    op.expand, op.first, op.second = _take_apart, first, second
    return op


def _take_apart(e: Emitter, instr: Instr) -> None:
    first, second = instr.op.first, instr.op.second
    assert first is not None and second is not None
    results, sources = len(first.defs), len(first.args)
    setter = _part(instr, first, instr.defs[:results], instr.args[:sources])
    reader = _part(instr, second, instr.defs[results:], instr.args[sources:])
    if first.clobbers is not None:
        reader.args.extend(first.clobbers.registers)
    if not _is_repeated(setter, e.block.instrs):
        e.append(setter)
    e.append(reader)


def _part(whole: Instr, op: Op, defs: list[Value], args: list[Value]) -> Instr:
    part = Instr(op, defs, args, whole.origin)
    part.rule, part.role = whole.rule, whole.role
    if op.flags & (LOADS | STORES):
        part.access = whole.access
    return part


def _is_repeated(setter: Instr, before: list[Instr]) -> bool:
    """Whether the bundle just before left the same in a register of flags, as a quotient does for its remainder."""
    flags = setter.clobbers
    if flags is None or setter.defs or len(before) < 2 or before[-2].op is not setter.op:
        return False
    reader = before[-1]
    if before[-2].args != setter.args or not units_read(reader) & flags.mask:
        return False
    return not units_written(reader) & (flags.mask | units_read(setter))


def keeping(op: Op) -> Op:
    """For an instruction that may not run. One more source, the last, is what its result then holds."""
    made = op.derived.get(KEEPING)
    if made is None:
        old = Field("old", type=op.defs[0].type, registers=op.defs[0].registers, tied=0)
        made = op.derived[KEEPING] = _rewired(op, op.args + [old])
    return made


def in_place(op: Op) -> Op:
    """Its result takes the register of its first source. In a bundle it would otherwise avoid every source's."""
    made = op.derived.get(IN_PLACE)
    if made is None:
        args = [op.args[0].but(tied=0)] + op.args[1:]
        made = op.derived[IN_PLACE] = _rewired(op, args)
    return made


def _rewired(op: Op, args: list[Field]) -> Op:
    """Expands to `op`, with as many of its own sources as that has, and the implicit ones."""

    def expand(e: Emitter, instr: Instr) -> None:
        e.append(_part(instr, op, instr.defs, instr.args[: len(op.args)] + instr.args[len(args) :]))

    flags = op.flags & ~CHEAP | (WRITES_LAST if op.expand is None else 0)
    made = Op(op.name, op.defs, args, 0, flags, size=op.size, clobbers=op.clobbers, expand=expand)
    made.first = op.first
    return made
