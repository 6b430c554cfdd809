"""Constants and addresses that take several instructions. Each stays whole until it has its registers."""

from backsaw.mir.code import Instr, Symbol
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import signed
from backsaw.mir.ops import Field, Op, Tree
from backsaw.select.constants import Constants
from backsaw.targets.mips.instructions import DOUBLEWORDS, INTEGERS, LI, LI_UNSIGNED, LUI, ORI, rd, rs

address = Field("address")


def _plan(value: int, bits: int) -> list[Tree]:
    low = value & 0xFFFF
    if value == signed(value, 16):
        return [LI(value)]
    if value == low:
        return [LI_UNSIGNED(value)]
    if value == signed(value, 32):
        return [LUI(value >> 16 & 0xFFFF), *([ORI(low)] if low else [])]
    if low:
        ways = [[*CONSTANTS.steps(value - low), ORI(low)]]
    else:
        zeros = (value & -value).bit_length() - 1
        ways = [[*CONSTANTS.steps(value >> shift), DOUBLEWORDS.sll(shift)] for shift in (zeros, zeros - 16) if shift]
    leading = 64 - value.bit_length()
    filled = signed(value + 1 << leading, 64) - 1
    if value > 0 and filled == signed(filled, 32):
        ways.append([*CONSTANTS.steps(filled), DOUBLEWORDS.srl(leading)])
    if value & (value + 1) == 0:
        ways.append([LI(-1), DOUBLEWORDS.srl(leading)])
    return min(ways, key=len)


CONSTANTS: Constants = Constants(rd, _plan, 6)
LONG_CONSTANT = CONSTANTS.long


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
