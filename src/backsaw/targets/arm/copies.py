"""By-value arguments, short copies, and accesses of several words."""

from backsaw.ir.types import F64, I32
from backsaw.late.pairing import Multiple, Pairing
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.repeat import Repeat
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Access, Instr, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import LOADS, STORES, Field, Op
from backsaw.stdlib import cache
from backsaw.targets.arm.fields import register
from backsaw.targets.arm.instructions import Wide
from backsaw.targets.arm.isa import Isa, pseudo

MOST_UNROLLED = 16  # units
LONGEST_INLINE = 64  # bytes of a memcpy
SUFFIXES = {1: "b", 2: "h", 4: ""}
NEON_FIRST = 6  # the copy goes through d6, and d7


def neon_access(thumb: bool, loads: bool, size: int) -> Op:
    """Steps its base by the size."""
    registers = "{d6}" if size == 8 else "{d6, d7}"
    bits = (0xF9000000 if thumb else 0xF4000000) | loads << 21 | NEON_FIRST << 12 | (0x7DD if size == 8 else 0xADD)
    syntax = f"{'vld1' if loads else 'vst1'}.64 {registers}, [{{rn}}:64]!"
    return Op(syntax, [Field("stepped", type=I32)], [register("rn", 16).but(tied=0)], bits, LOADS if loads else STORES)


@cache
def _neon_copy(thumb: bool, size: int) -> Op:
    load, store = neon_access(thumb, True, size), neon_access(thumb, False, size)

    def expand(e: Emitter, instr: Instr) -> None:
        e.emit(load, instr.defs[1], instr.defs[1]).defs += instr.defs[2:]
        e.emit(store, instr.defs[0], instr.defs[0], *instr.defs[2:])

    scratch = [
        Field(f"d{number}", type=F64, registers=1 << number) for number in range(NEON_FIRST, NEON_FIRST + size // 8)
    ]
    pointers = [Field(name, type=I32) for name in ("to", "from")]
    args = [field.but(f"old_{field.name}", tied=index) for index, field in enumerate(pointers)]
    return pseudo(f"copy{size}", pointers + scratch, args, expand, LOADS | STORES)


def copy_by_value(isa: Isa, b: Legalizer, instr: Instr) -> None:
    """To the stack, in units that the alignment allows, and never past the object's end."""
    pointers, size = instr.args[:2], instr.args[2].unsigned
    unit = min(instr.memory.align, 4)
    if isa.core.has_neon and instr.memory.align >= 8 and "noimplicitfloat" not in b.function.source.attributes:
        unit = 16
    if size // unit > MOST_UNROLLED:
        loop = Repeat(b, [*pointers, b.constant(I32, size // unit)])
        pointers = _copy_unit(isa, b, loop.values[:2], unit)
        remaining = b.sub(loop.values[2], 1)
        loop.again_if(b.binary(G.NE, remaining, 0), [*pointers, remaining])
        size %= unit
    while size:
        while unit > size:
            unit //= 2
        pointers = _copy_unit(isa, b, pointers, unit)
        size -= unit


def _copy_unit(isa: Isa, b: Legalizer, pointers: list[Value], unit: int) -> list[Value]:
    """Gives the destination and the source of the next unit."""
    destination, source = pointers
    access = Access(unit, min(unit, 8))
    if unit > 4:
        op = _neon_copy(isa.core.thumb, unit)
        return b.build_many(op, [field.type for field in op.defs], pointers, access)[:2]
    if not isinstance(isa, Wide):
        b.store(b.load(I32, source, access), destination, access)
        return [b.add(destination, unit), b.add(source, unit)]
    load, store = (isa.addressing.after[isa.memory[verb + SUFFIXES[unit]]] for verb in ("ldr", "str"))
    value, source = b.build_many(load, [I32, I32], [source, b.constant(I32, unit)], access)
    return [b.machine(store, value, destination, unit, access=access), source]


@cache
def _multiple_copy(isa: Isa, count: int) -> Op:
    """Any scratch registers will do, since the load and the store take them in the same order."""

    def expand(e: Emitter, instr: Instr) -> None:
        destination, source, *scratch = instr.defs
        mask = sum(1 << one.number for one in scratch)
        e.emit(isa.load_and_step, source, source, mask).defs += scratch
        e.emit(isa.store_and_step, destination, destination, mask, *scratch)

    pointers = [isa.rd.but(name) for name in ("to", "from")]
    args = [field.but(f"old_{field.name}", tied=index) for index, field in enumerate(pointers)]
    scratch = [isa.rd.but(f"word{index}") for index in range(count)]
    return pseudo(f"copy{count}.words", pointers + scratch, args, expand, LOADS | STORES)


def copy_memory(isa: Isa, b: Legalizer, instr: Instr) -> list[Value] | None:
    """A short, aligned memcpy goes several words at a time."""
    pointers, size, access = instr.args[:2], instr.args[2], instr.memory
    longest = LONGEST_INLINE // (2 if b.function.prefers_size else 1)
    if size.kind != CONSTANT or not 8 <= size.number <= longest or access.align < 4 or access.volatile:
        return b.default(instr)
    words = size.number // 4
    if words < 4:
        b.effect(G.MEMMOVE, instr.args, access, instr.detail)  # which loads first, so that the accesses can pair
        return None
    rounds = -(-words // (3 if isa.core.is_thumb1 else 4))
    for index in range(rounds):
        op = _multiple_copy(isa, (words + index) // rounds)
        pointers = b.build_many(op, [I32] * len(op.defs), pointers, Access(4 * len(op.defs) - 8, 4))[:2]
    if size.number % 4:
        b.effect(G.MEMCPY, [*pointers, b.constant(I32, size.number % 4)], Access(size.number % 4, 4), "inline")
    return None


def pairing(isa: Wide) -> Pairing:
    made = Pairing(isa.ldr, isa.str_, 4)
    made.pairs = {isa.ldr: isa.ldrd, isa.str_: isa.strd} if isa.core.has_v5te else {}
    made.pair_align = 4 if isa.core.version > 6 else 8
    made.even_firsts = 0 if isa.thumb else 0x555  # r0 to r10
    made.loads_base_first = isa.core.architecture != "armv7-m"  # Cortex-M3's erratum 602117
    modes = {"": (0, False), "ib": (4, False), "db": (0, True), "da": (4, True)}
    made.multiples = [Multiple(op, *modes[name[3:]]) for name, op in isa.multiple.items()]
    return made
