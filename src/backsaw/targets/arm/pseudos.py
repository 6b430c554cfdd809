"""Constants and addresses that take several instructions. Each stays whole until it has its registers."""

from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Symbol
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import CALLS, Op
from backsaw.stdlib import cache
from backsaw.targets.arm.fields import anything
from backsaw.targets.arm.instructions import Wide
from backsaw.targets.arm.isa import Isa, pseudo
from backsaw.targets.arm.registers import SP

# Literals that hold the distance from the pc, at the anchor, to an entry of the global offset table.
GOT_ENTRY, THREAD_OFFSET_ENTRY, THREAD_INDEX_ENTRY = (
    f".word\t{{name}}({kind})+(.-{{anchor}}){{addend}}" for kind in ("GOT_PREL", "gottpoff", "tlsgd")
)
THREAD_OFFSET = ".word\t{}(tpoff)"
_NAMES = {"": "", GOT_ENTRY: ".got", THREAD_OFFSET_ENTRY: ".tls.ie", THREAD_INDEX_ENTRY: ".tls.gd"}


@cache
def relative_address(isa: Isa, modifier: str = "") -> Op:
    """Position-independent. With an entry that holds an address or an offset, it gives that."""
    loads = modifier in (GOT_ENTRY, THREAD_OFFSET_ENTRY)

    def expand(e: Emitter, instr: Instr) -> None:
        result, symbol = instr.result, instr.args[0]
        assert isinstance(symbol, Symbol)
        anchor = e.function.new_label("PC")
        e.emit(isa.literal, result, symbol.but(modifier, -isa.pc_offset, anchor.name))
        e.emit(G.LABEL, anchor)
        if loads and not isa.core.thumb:
            assert isinstance(isa, Wide)
            e.emit(isa.load_relative, result, result)
            return
        e.emit(isa.add_pc, result, result)
        if loads:
            e.emit(isa.ldr, result, result, 0)

    return pseudo("address" + _NAMES[modifier], [isa.rd], [anything], expand)


@cache
def two_halves(isa: Isa) -> Op:
    def expand(e: Emitter, instr: Instr) -> None:
        result, value = instr.result, instr.args[0]
        if isinstance(value, Symbol):
            e.emit(isa.movw, result, value.but(":lower16:{}"))
            e.emit(isa.movt, result, result, value.but(":upper16:{}"))
        else:
            e.emit(isa.movw, result, value.number & 0xFFFF)
            e.emit(isa.movt, result, result, value.number >> 16 & 0xFFFF)

    return pseudo("mov32", [isa.rd], [anything], expand)


@cache
def counting_call(isa: Isa, is_long: bool) -> Op:
    """`__gnu_mcount_nc` pops the return address of its caller."""
    call = isa.blx if is_long else isa.bl

    def expand(e: Emitter, instr: Instr) -> None:
        caller, routine = instr.args
        if isinstance(isa, Wide):
            e.emit(isa.addressing.before[isa.str_], SP, caller, SP, -4)
        else:
            e.emit(isa.push, 1 << caller.number, caller).defs.append(SP)
        e.emit(call, routine).clobbers = instr.clobbers

    return pseudo("call.mcount", [], [isa.rd.but("caller"), call.args[0]], expand, CALLS)
