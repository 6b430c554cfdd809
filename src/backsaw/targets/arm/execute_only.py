"""-mexecute-only: nothing in the code is read as data, so constants are built by instructions.

    movw r0, #:lower16:x; movt r0, #:upper16:x
    movs r0, #:upper8_15:x; lsls r0, r0, #8; adds r0, #:upper0_7:x; ...      where there is no `movw`

What no such relocation can express lies in .rodata, as jump tables do.
"""

from functools import cache, partial

from backsaw.errors import Unsupported
from backsaw.ir.types import F32, F64, I32
from backsaw.legalize.legalizer import Legalizer
from backsaw.machine.target import Target
from backsaw.mir.code import Symbol, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Datum, signed
from backsaw.mir.ops import Field, Op
from backsaw.mir.relocations import Relocation
from backsaw.select.guards import derived
from backsaw.select.patterns import constant
from backsaw.targets.arm import pseudos
from backsaw.targets.arm.instructions import Wide
from backsaw.targets.arm.isa import Isa
from backsaw.targets.arm.thumb1 import Thumb1
from backsaw.targets.arm.vfp import Vfp

SHF_ARM_PURECODE = 0x20000000
_BYTES = [":lower0_7:{}", ":lower8_15:{}", ":upper0_7:{}", ":upper8_15:{}"]


def forbid_literals(target: Target, isa: Isa, vfp: Vfp | None) -> None:
    core = isa.core
    if not core.has_movw and not core.is_microcontroller:
        raise Unsupported(f"execute-only code needs Thumb-2 or the M profile, but the code is for {core.architecture}")
    if target.pic:
        raise Unsupported("execute-only code cannot be position-independent; use -fno-pic")
    if target.options.exception_model == "sjlj":
        raise Unsupported("execute-only code cannot have SjLj exceptions")
    target.assembly.code_flags = SHF_ARM_PURECODE
    isa.build_literal = partial(_build, isa)
    isa.literal.size = isa.literal.usual_size = 12 if core.has_movw else 16
    for type, precision in vfp.precisions.items() if vfp else []:
        assert vfp is not None
        field = precision.move_immediate.args[0]
        wanted = constant.of(type).where(partial(_needs_words, core.vfp >= 3, field))
        low, high = derived(constant, lambda bits: signed(bits, 32)), derived(constant, lambda bits: bits >> 32)
        target.patterns.select(wanted, {F32: vfp.to_single(low), F64: vfp.to_double(low, high)}[type])


def thread_offset(b: Legalizer, variable: Symbol) -> Value:
    """Of an initial-exec variable. A word in .rodata holds the distance from itself to the entry that has it."""
    word = b.function.new_label("CPI")
    b.function.data.append(Datum(word.name, ".rodata", 4, [variable.but(pseudos.THREAD_OFFSET_ENTRY, 0, word.name)]))
    return b.load_aligned(I32, b.add(word, b.load_aligned(I32, word)))


def _needs_words(has_immediates: bool, field: Field, value: Value) -> bool:
    return not (has_immediates and field.fits(value.number))


def _build(isa: Isa, e: Emitter, result: Value, value: Value) -> None:
    if not isinstance(value, Symbol):
        _build_number(isa, e, result, value.number & 0xFFFFFFFF)
    elif value.modifier or value.number not in (range(-(1 << 15), 1 << 15) if isa.core.has_movw else range(256)):
        copy = e.function.new_label("CPI")
        e.function.data.append(Datum(copy.name, ".rodata", 4, [value]))
        _build(isa, e, result, copy)
        e.emit(isa.ldr, result, result, 0)
    elif isa.core.has_movw:
        e.emit(pseudos.two_halves(isa), result, value)
    else:
        assert isinstance(isa, Thumb1)
        move, add = _taking_symbols(isa)
        e.emit(move, result, value.but(_BYTES[3]))
        for modifier in _BYTES[2::-1]:
            e.emit(isa.lsls, result, result, 8)
            e.emit(add, result, result, value.but(modifier))


def _build_number(isa: Isa, e: Emitter, result: Value, number: int) -> None:
    if isinstance(isa, Wide) and (move := isa.move_for(signed(number, 32))):
        e.emit(move[0], result, move[1])
    elif isa.core.has_movw:
        e.emit(isa.movw, result, number & 0xFFFF)
        if number >> 16:
            e.emit(isa.movt, result, result, number >> 16)
    else:
        assert isinstance(isa, Thumb1)
        plain, inverted = _steps(number), _steps(~number & 0xFFFFFFFF)
        is_inverted = len(inverted) + 1 < len(plain)
        (_, first), *rest = inverted if is_inverted else plain
        e.emit(isa.mov_immediate, result, first)
        for is_shift, operand in rest:
            e.emit(isa.lsls if is_shift else isa.narrow.in_place["add"], result, result, operand)
        if is_inverted:
            e.emit(isa.narrow.mvn, result, result)


def _steps(number: int) -> list[tuple[bool, int]]:
    """Whether each shifts or adds, and by how much. Each sum takes the eight highest bits that remain."""
    steps: list[tuple[bool, int]] = []
    pending = 0
    while True:
        lowest = max(number.bit_length() - 8, 0)
        if steps:
            steps.append((True, pending - lowest))
        steps.append((False, number >> lowest))
        number, pending = number & (1 << lowest) - 1, lowest
        if not number:
            return [*steps, (True, pending)] if pending else steps


@cache
def _taking_symbols(isa: Thumb1) -> tuple[Op, Op]:
    """`movs` and `adds`. Each holds the whole addend, whichever byte of the address it is to get."""
    whole = Relocation("THM_ALU_ABS_G0_NC", 132, _BYTES[0], mask=0xFF, origin=0)
    others = [
        Relocation(
            f"THM_ALU_ABS_G{at}{'_NC' * (at < 3)}", 132 + at, _BYTES[at], shift=8 * at, stored_like=whole, origin=0
        )
        for at in (1, 2, 3)
    ]
    byte = Field("imm", [(0, 8, 0)], low=0, high=255, relocations=[whole, *others])
    move, add = (
        isa.declare(Op(op.syntax, op.defs, [*op.args[:-1], byte], op.bits, size=2), sets_flags=True)
        for op in (isa.mov_immediate, isa.narrow.in_place["add"])
    )
    return move, add
