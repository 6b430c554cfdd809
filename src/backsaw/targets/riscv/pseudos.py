"""Constants and addresses that take several instructions. Each stays whole until it has its register."""

from backsaw.mir.code import Instr, Symbol, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import signed
from backsaw.mir.ops import LOADS, STORES, Field, Op, Tree
from backsaw.select.constants import Constants
from backsaw.stdlib import cache
from backsaw.targets.riscv.instructions import ADDI, ADDIW, AUIPC, LD, LI, LUI, LW, SLLI, SRLI, rd

address = Field("address")
scratch = rd.but("scratch", early=True)


def split(value: int) -> tuple[int, int]:
    """What `lui` and a twelve-bit offset must hold to add up to `value`."""
    low = signed(value, 12)
    return (value - low) >> 12 & 0xFFFFF, low


def _plan(value: int, bits: int) -> list[Tree]:
    if value == signed(value, 32):
        high, low = split(value)
        if high == 0:
            return [LI(low)]
        return [LUI(high), (ADDIW if bits == 64 else ADDI)(low)] if low else [LUI(high)]
    low = signed(value, 12)
    rest = signed(value - low, 64)
    zeros = (rest & -rest).bit_length() - 1
    shifts = [zeros, zeros - 12] if zeros > 12 and rest >> zeros == signed(rest >> zeros, 20) else [zeros]
    ways = [[*CONSTANTS.steps(rest >> shift), SLLI(shift), *([ADDI(low)] if low else [])] for shift in shifts]
    if value > 0:
        leading = 64 - value.bit_length()
        for filling in (0, (1 << leading) - 1):
            ways.append([*CONSTANTS.steps(signed(value << leading | filling, 64)), SRLI(leading)])
    return min(ways, key=len)


CONSTANTS: Constants = Constants(rd, _plan, 8)
LONG_CONSTANT = CONSTANTS.long


def high_part(e: Emitter, register: Value, symbol: Value, modifier: str = "") -> Symbol:
    """Starts an address in `register`, and gives the offset that completes it."""
    assert isinstance(symbol, Symbol)
    if not modifier and not e.function.target.pic and e.function.target.options.code_model != "medium":
        e.emit(LUI, register, symbol.but("%hi({})"))
        return symbol.but("%lo({})")
    label = e.label("pcrel")
    e.emit(AUIPC, register, symbol.but(modifier or "%pcrel_hi({})"))
    return label.but("%pcrel_lo({})")


def _address_pseudo(name: str, modifier: str, loads: bool) -> Op:
    def expand(e: Emitter, instr: Instr) -> None:
        low = high_part(e, instr.result, instr.args[0], modifier)
        e.emit((LD if e.function.word.bits == 64 else LW) if loads else ADDI, instr.result, instr.result, low)

    return Op(f"{name} {{rd}}, {{address}}", [rd], [address], size=8, expand=expand)


LOCAL_ADDRESS = _address_pseudo("lla", "", loads=False)
GOT_ADDRESS = _address_pseudo("lga", "%got_pcrel_hi({})", loads=True)
THREAD_OFFSET = _address_pseudo("la.tls.ie", "%tls_ie_pcrel_hi({})", loads=True)
THREAD_INDEX = _address_pseudo("la.tls.gd", "%tls_gd_pcrel_hi({})", loads=False)


@cache
def of_symbol(op: Op) -> Op:
    """A load or store whose address is a symbol. An integer load builds the address in its own result."""

    def expand(e: Emitter, instr: Instr) -> None:
        value = instr.args[0] if op.flags & STORES else instr.defs[0]
        e.emit(op, value, instr.defs[-1], high_part(e, instr.defs[-1], instr.args[-1]), access=instr.access)

    if op.flags & STORES:
        defs, args = [scratch], [op.args[0], address]
    else:
        defs, args = [op.defs[0]] if op.defs[0].type is rd.type else [op.defs[0], scratch], [address]
    syntax = f"{op.name} " + ", ".join(f"{{{field.name}}}" for field in defs + args)
    return Op(syntax, defs, args, flags=op.flags & (LOADS | STORES), size=8, expand=expand)
