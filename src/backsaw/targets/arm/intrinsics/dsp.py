"""Saturation, arithmetic on the bytes and halfwords of a word, the DSP multiplies, and checksums.

Q and GE are state that outlives an instruction. Whatever sets or reads them has effects, so it keeps its place.
"""

from functools import partial
from itertools import product

from backsaw.ir.types import I32, I64
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Value
from backsaw.mir.ops import EFFECTS, Field
from backsaw.targets.arm.intrinsics.forms import (
    Form,
    Need,
    Operand,
    alike,
    as_instruction,
    handlers,
    op_for,
    require_types,
    word,
)
from backsaw.targets.arm.isa import Saturation
from backsaw.translate.translator import Translator
from backsaw.translate.use import Handler, Use

HALVES = Need("the DSP extension", lambda core, features: not core.is_thumb1 and core.has_halfword_multiplies)
SIMD = Need("ARMv6's DSP extension", lambda core, features: not core.is_thumb1 and core.has_dsp)
CLAMP = Need("ARMv6's A32, or Thumb-2", lambda core, features: not core.is_thumb1 and core.version >= 6)
CRC = Need("+crc", lambda core, features: "crc" in features and not core.is_microcontroller and core.version >= 8)

rd, rn, rm = word("rd", 12, 8), word("rn", 16, 16), word("rm", 0, 0)
source = word("rn", 0, 16)
total, factors, addend = word("rd", 16, 8), (source, word("rm", 8, 0)), word("ra", 12, 12)
FORMS: dict[str, Form] = {}


def _add(name: str, to: Operand, args: tuple[Operand, ...], a32: int, thumb: int, need: Need, is_state: bool) -> None:
    operands = ", ".join([f"{{{field.name}}}" for field, _ in (to, *args)])
    FORMS[name] = Form(f"{name} {operands}", (to,), args, 0xE0000000 | a32, thumb, need, EFFECTS * is_state)


# Lanes. The plain signed and unsigned kinds set GE, which `sel` reads.
_KINDS = {"s": (1, 0), "q": (2, 1), "sh": (3, 2), "u": (5, 4), "uq": (6, 5), "uh": (7, 6)}
_SET_GE = ("s", "u")
_STEPS = {"add16": (0, 1), "asx": (1, 2), "sax": (2, 6), "sub16": (3, 5), "add8": (4, 0), "sub8": (7, 4)}
for (kind, (a, t)), (step, (b, u)) in product(_KINDS.items(), _STEPS.items()):
    _add(kind + step, rd, (rn, rm), 0x06000F10 | a << 20 | b << 5, 0xFA80F000 | u << 20 | t << 4, SIMD, kind in _SET_GE)
_add("sel", rd, (rn, rm), 0x06800FB0, 0xFAA0F080, SIMD, True)
_add("usad8", total, factors, 0x0780F010, 0xFB70F000, SIMD, False)
_add("usada8", total, (*factors, addend), 0x07800010, 0xFB700000, SIMD, False)
for sign, a, t in [("s", 0x06800070, 0xFA20F080), ("u", 0x06C00070, 0xFA30F080)]:
    _add(f"{sign}xtb16", rd, (rm,), a | 0xF0000, t | 0xF0000, SIMD, False)
    _add(f"{sign}xtab16", rd, (rn, rm), a, t, SIMD, False)

# Multiplies. Those whose sum can overflow set Q.
for (n, x), (m, y) in product(enumerate("bt"), repeat=2):
    a, t = n << 5 | m << 6, n << 5 | m << 4
    _add(f"smul{x}{y}", total, factors, 0x01600080 | a, 0xFB10F000 | t, HALVES, False)
    _add(f"smla{x}{y}", total, (*factors, addend), 0x01000080 | a, 0xFB100000 | t, HALVES, True)
for m, y in enumerate("bt"):
    _add(f"smulw{y}", total, factors, 0x012000A0 | m << 6, 0xFB30F000 | m << 4, HALVES, False)
    _add(f"smlaw{y}", total, (*factors, addend), 0x01200080 | m << 6, 0xFB300000 | m << 4, HALVES, True)
_LONG: dict[str, Form] = {}
for (n, x), (m, y) in product(enumerate("as"), enumerate(["", "x"])):
    a, t = 0x07000010 | n << 6 | m << 5, 0xFB200000 + (n << 21) | m << 4
    _add(f"smu{x}d{y}", total, factors, a | 0xF000, t | 0xF000, SIMD, x == "a")
    _add(f"sml{x}d{y}", total, (*factors, addend), a, t, SIMD, True)
    _LONG[f"sml{x}ld{y}"] = Form(
        f"sml{x}ld{y} {{lo}}, {{rd}}, {{rn}}, {{rm}}",
        (word("lo", 12, 12), total),
        (*factors, alike(Field("low", type=I32, tied=0)), alike(Field("high", type=I32, tied=1))),
        0xE0400000 | a,
        0xFBC000C0 | n << 20 | m << 4,
        SIMD,
        0,
    )

# Saturation, which sets Q.
_add("qadd", rd, (rm, rn), 0x01000050, 0xFA80F080, HALVES, True)
_add("qsub", rd, (rm, rn), 0x01200050, 0xFA80F0A0, HALVES, True)


def _limit(width: int, least: int) -> Operand:
    a32, thumb = (
        Field("bits", [(0, width, at)], low=least, high=least + (1 << width) - 1, encode=lambda bits: bits - least)
        for at in (16, 0)
    )
    return a32, thumb


for name, least, a, t in [("ssat", 1, 0xE6A00010, 0xF3000000), ("usat", 0, 0xE6E00010, 0xF3800000)]:
    operands = " {rd}, #{bits}, {rn}"
    FORMS[name] = Form(name + operands, (rd,), (source, _limit(5, least)), a, t, CLAMP)
    FORMS[name + "16"] = Form(f"{name}16{operands}", (rd,), (source, _limit(4, least)), a | 0xF20, t | 1 << 21, SIMD)

for (n, x), (m, y) in product(enumerate(["", "c"]), enumerate("bhw")):
    _add(f"crc32{x}{y}", rd, (rn, rm), 0x01000040 | m << 21 | n << 9, 0xFAC0F080 | n << 20 | m << 4, CRC, False)


def _extended(form: Form, syntax: str, operand: Operand, a32: int = 0, thumb: int = 0) -> Form:
    return form._replace(
        syntax=form.syntax + syntax, args=(*form.args, operand), a32=form.a32 | a32, thumb=form.thumb | thumb
    )


# The forms that shift or rotate a source first, which no intrinsic names.
_amount = Field("by", [(0, 5, 7)], low=1, high=31), Field("by", [(0, 2, 6), (2, 3, 12)], low=1, high=31)
_bytes = Field("by", [(3, 2, 10)], low=8, high=24, step=8), Field("by", [(3, 2, 4)], low=8, high=24, step=8)
_SHIFTED = {(name, G.SHL): _extended(FORMS[name], ", lsl #{by}", _amount) for name in ("ssat", "usat")}
_SHIFTED |= {(name, G.ASHR): _extended(FORMS[name], ", asr #{by}", _amount, 0x40, 1 << 21) for name in ("ssat", "usat")}
_ROTATED = {name: _extended(form, ", ror #{by}", _bytes) for name, form in FORMS.items() if "xt" in name}
ALL = [*FORMS.values(), *_LONG.values(), *_SHIFTED.values(), *_ROTATED.values()]


def _with_state(handler: Handler, t: Translator, use: Use) -> Value | list[Value] | None:
    t.function.record(Saturation).is_watched = True
    return handler(t, use)


def _saturate(name: str, t: Translator, use: Use) -> Value | None:
    require_types(use, I32, I32, I32)
    shift, bits = use.value(0).definition, use.value(1)
    form = None if shift is None else _SHIFTED.get((name, shift.op))
    if shift is not None and form is not None and _fits(bits, form.args[1]) and _fits(shift.args[1], _amount):
        return t.machine(op_for(use, form), shift.args[0], bits, shift.args[1])
    as_instruction(FORMS[name], t, use)
    return None


def _fits(value: Value, operand: Operand) -> bool:
    return value.kind == CONSTANT and operand[0].fits(value.number)


def _extend(name: str, t: Translator, use: Use) -> Value:
    require_types(use, I32, *[I32] * len(FORMS[name].args))
    *others, value = (use.value(index) for index in range(len(use.operands)))
    turn = value.defined_by(G.ROTR) or value.defined_by(G.ROTL)
    if turn is not None and _fits(turn.args[1], _bytes):
        by = turn.args[1].number if turn.op is G.ROTR else 32 - turn.args[1].number
        return t.machine(op_for(use, _ROTATED[name]), *others, turn.args[0], by)
    return t.machine(op_for(use, FORMS[name]), *others, value)


def _accumulate(form: Form, t: Translator, use: Use) -> Value:
    require_types(use, I64, I32, I32, I64)
    words = t.build_many(G.UNMERGE, [I32, I32], [use.value(2)])
    return t.build(G.MERGE, I64, t.build_many(op_for(use, form), [I32, I32], [use.value(0), use.value(1), *words]))


def _count_signs(t: Translator, use: Use) -> Value:
    """How many bits after the sign repeat it."""
    require_types(use, I32, I64 if use.name.endswith("64") else I32)
    value = use.value(0)
    return t.zext(t.unary(G.CTLZ, t.or_(t.shl(t.xor(value, t.sign_mask(value)), 1), 1)), I32)


HANDLERS = handlers(FORMS) | {"arm.cls": _count_signs, "arm.cls64": _count_signs}
HANDLERS |= {f"arm.{name}": partial(_saturate, name) for name in ("ssat", "usat")}
HANDLERS |= {f"arm.{name}": partial(_extend, name) for name in _ROTATED}
HANDLERS |= {f"arm.{name}": partial(_accumulate, form) for name, form in _LONG.items()}
HANDLERS |= {f"arm.{name}": partial(_with_state, HANDLERS[f"arm.{name}"]) for name, form in FORMS.items() if form.flags}
