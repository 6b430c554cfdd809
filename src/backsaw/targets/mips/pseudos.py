"""Constants, addresses and products that take several instructions. Each stays whole until it has its registers."""

from functools import cache

from backsaw.mir.code import Instr, Symbol, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import signed
from backsaw.mir.ops import Field, Op
from backsaw.targets.mips.instructions import (
    DOUBLEWORDS,
    INTEGERS,
    LI,
    LI_UNSIGNED,
    LUI,
    MFHI,
    MFLO,
    ORI,
    rd,
    rs,
    rt,
)
from backsaw.targets.mips.registers import HILO

number = Field("number")
address = Field("address")


@cache
def steps_for(value: int) -> tuple[tuple[Op, int], ...]:
    """The first step sets the register, and each other changes it."""
    low = value & 0xFFFF
    if value == signed(value, 16):
        return ((LI, value),)
    if value == low:
        return ((LI_UNSIGNED, value),)
    if value == signed(value, 32):
        return ((LUI, value >> 16 & 0xFFFF), *([(ORI, low)] if low else []))
    if low:
        ways = [(*steps_for(value - low), (ORI, low))]
    else:
        zeros = (value & -value).bit_length() - 1
        ways = [(*steps_for(value >> shift), (DOUBLEWORDS.sll, shift)) for shift in (zeros, zeros - 16) if shift]
    leading = 64 - value.bit_length()
    filled = signed(value + 1 << leading, 64) - 1
    if value > 0 and filled == signed(filled, 32):
        ways.append((*steps_for(filled), (DOUBLEWORDS.srl, leading)))
    if value & (value + 1) == 0:
        ways.append(((LI, -1), (DOUBLEWORDS.srl, leading)))
    return min(ways, key=len)


def _expand_constant(e: Emitter, instr: Instr) -> None:
    (first, start), *others = steps_for(instr.args[0].number)
    e.emit(first, instr.result, start)
    for op, operand in others:
        e.emit(op, instr.result, instr.result, operand)


CONSTANT_PAIR = Op("li {rd}, {number}", [rd], [number], size=8, expand=_expand_constant)
LONG_CONSTANT = Op("dli {rd}, {number}", [rd], [number], size=24, expand=_expand_constant)


def _expand_absolute(e: Emitter, instr: Instr) -> None:
    result, symbol = instr.result, instr.args[0]
    assert isinstance(symbol, Symbol)
    ops = INTEGERS[e.function.word.bits]
    first, *others = ["highest", "higher", "hi", "lo"] if ops is DOUBLEWORDS else ["hi", "lo"]
    e.emit(LUI, result, symbol.but(f"%{first}({{}})"))
    for index, part in enumerate(others):
        if index:
            e.emit(ops.sll, result, result, 16)
        e.emit(ops.addi, result, result, symbol.but(f"%{part}({{}})"))


ABSOLUTE_ADDRESS = {
    bits: Op(f"{name} {{rd}}, {{address}}", [rd], [address], size=size, expand=_expand_absolute)
    for name, bits, size in [("la", 32, 8), ("dla", 64, 24)]
}
# The GOT holds the 64 KiB page of a local symbol, and an offset completes it.
PAGE_AND_OFFSET = {32: ("%got({})", "%lo({})"), 64: ("%got_page({})", "%got_ofst({})")}


def _expand_local(e: Emitter, instr: Instr) -> None:
    base, symbol = instr.args
    assert isinstance(symbol, Symbol)
    ops = INTEGERS[e.function.word.bits]
    page, offset = PAGE_AND_OFFSET[ops.bits]
    e.emit(ops.got_entry, instr.result, base, symbol.but(page))
    e.emit(ops.addi, instr.result, instr.result, symbol.but(offset))


LOCAL_ADDRESS = Op("la.local {rd}, {address}({rs})", [rd], [rs, address], size=8, expand=_expand_local)


def _is_still_in_hilo(last: list[Instr], op: Op, sources: list[Value]) -> bool:
    """As for a remainder right after its quotient."""
    if len(last) < 2 or last[0].op is not op or last[0].args != sources:
        return False
    return last[1].op in (MFHI, MFLO) and last[1].result not in sources


@cache
def through_hilo(op: Op, *halves: Op) -> Op:
    """A multiplication or division, and the moves that fetch its results."""

    def expand(e: Emitter, instr: Instr) -> None:
        if not _is_still_in_hilo(e.block.instrs[-2:], op, instr.args):
            e.emit(op, *instr.args)
        for half, result in zip(halves, instr.defs, strict=True):
            e.emit(half, result, HILO)

    names = [{MFLO: "low", MFHI: "high"}[half] for half in halves]
    syntax = f"{'.'.join([op.name, *names])} " + "".join(f"{{{name}}}, " for name in names) + "{rs}, {rt}"
    return Op(syntax, [rd.but(name) for name in names], [rs, rt], size=4 + 4 * len(halves), expand=expand)
