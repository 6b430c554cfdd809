"""Constants and addresses that take several instructions. Each stays whole until it has its registers."""

from backsaw.mir.function import signed
from backsaw.mir.ops import Field, Tree
from backsaw.select.constants import Constants
from backsaw.select.sequences import sequence
from backsaw.targets.mips.instructions import DOUBLEWORDS, INTEGERS, LI, LI_UNSIGNED, LUI, ORI, WORDS, Integers, rd, rs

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


def _add(ops: Integers, part: str) -> Tree:
    return ops.addi(rd, rd, f"%{part}({{}})")


_shift = DOUBLEWORDS.sll(rd, rd, 16)
_lower_parts = [_add(DOUBLEWORDS, "higher"), _shift, _add(DOUBLEWORDS, "hi"), _shift, _add(DOUBLEWORDS, "lo")]
ABSOLUTE_ADDRESS = {
    32: sequence("la", [rd], [address], LUI(rd, "%hi({})"), _add(WORDS, "lo")),
    64: sequence("dla", [rd], [address], LUI(rd, "%highest({})"), *_lower_parts),
}
# The GOT holds the 64 KiB page of a local symbol, and an offset completes it.
PAGE_AND_OFFSET = {32: ("%got({})", "%lo({})"), 64: ("%got_page({})", "%got_ofst({})")}
LOCAL_ADDRESS = {
    bits: sequence(
        "la.local", [rd], [rs, address], INTEGERS[bits].got_entry(rd, rs, page), INTEGERS[bits].addi(rd, rd, low)
    )
    for bits, (page, low) in PAGE_AND_OFFSET.items()
}
