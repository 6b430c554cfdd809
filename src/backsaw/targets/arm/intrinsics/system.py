"""Barriers, hints, coprocessors, the floating-point status and TrustZone's tests of an address."""

from backsaw.ir.types import F32, F64, I32, VOID
from backsaw.mir.code import Value
from backsaw.mir.ops import EFFECTS, LOADS, STORES, Field
from backsaw.targets.arm.fields import unsigned
from backsaw.targets.arm.intrinsics.forms import (
    VFP,
    WIDE,
    Form,
    Need,
    Operand,
    alike,
    declared,
    handlers,
    isa_of,
    op_for,
    require_types,
    word,
)
from backsaw.targets.arm.vfp import float_register
from backsaw.translate.translator import Translator
from backsaw.translate.use import Use

BARRIERS = Need("ARMv7 or the M profile", lambda core, features: core.version >= 7 or core.is_microcontroller)
HINTS = Need(
    "ARMv6K's A32, Thumb-2 or the M profile",
    lambda core, features: core.has_thumb2 or core.is_microcontroller or ("k" in core.architecture and not core.thumb),
)
TRUE_NOP = Need("a hint", lambda core, features: HINTS.is_met(core, features) and not core.is_thumb1)  # else a move
V5 = Need("ARMv5's A32, or Thumb-2", lambda core, features: not core.is_thumb1 and core.version >= 5)
V5TE = Need("ARMv5TE's A32, or Thumb-2", lambda core, features: not core.is_thumb1 and core.has_v5te)
V6 = Need("ARMv6's A32, or Thumb-2", lambda core, features: not core.is_thumb1 and core.version >= 6)
V7 = Need("ARMv7", lambda core, features: core.version >= 7)
V8 = Need("ARMv8-A or ARMv8-R", lambda core, features: core.version >= 8)
V8_M = Need("ARMv8-M", lambda core, features: core.is_v8_m)
DOUBLES = Need("double precision", lambda core, features: core.has_doubles)
MULTIPROCESSING = Need("+mp", lambda core, features: "mp" in features and core.version >= 7)
ORDERS = LOADS | STORES | EFFECTS

rt, second, base = word("rt", 12, 12), word("rt2", 16, 16), word("rn", 16, 16)
_OPTIONS = {15: "sy", 14: "st", 11: "ish", 10: "ishst", 7: "nsh", 6: "nshst", 3: "osh", 2: "oshst"}


def _number(name: str, width: int, at: int) -> Operand:
    return alike(unsigned(width, at, name=name))


def _barrier(name: str, code: int) -> Form:
    names = {15: "sy"} if name == "isb" else _OPTIONS
    option = Field("option", [(0, 4, 0)], low=0, high=15, show=lambda n: names.get(n.number, f"#{n.number}"))
    return Form(f"{name} {{option}}", (), (alike(option),), 0xF57FF000 | code, 0xF3BF8F00 | code, BARRIERS, ORDERS)


FORMS = {name: _barrier(name, code) for name, code in [("dsb", 0x40), ("dmb", 0x50), ("isb", 0x60)]}
FORMS["dbg"] = Form("dbg #{option}", (), (_number("option", 4, 0),), 0xE320F0F0, 0xF3AF80F0, V7)
FORMS["get.fpscr"] = Form("vmrs {rt}, fpscr", (rt,), (), 0xEEF10A10, 0xEEF10A10, VFP)
FORMS["set.fpscr"] = Form("vmsr fpscr, {rt}", (), (rt,), 0xEEE10A10, 0xEEE10A10, VFP)
for code, name in enumerate(["tt", "ttt", "tta", "ttat"]):  # the answer changes with the protection units' settings
    FORMS[f"cmse.{name}"] = Form(
        f"{name} {{rd}}, {{rn}}", (word("rd", 8, 8),), (base,), 0, 0xE840F000 | code << 6, V8_M
    )

# Each coprocessor instruction has a second form, whose name has a 2.
_unit, _crn, _crd, _crm = _number("cp", 4, 8), _number("crn", 4, 16), _number("crd", 4, 12), _number("crm", 4, 0)
_op1, _op2, _op = _number("op1", 3, 21), _number("op2", 3, 5), _number("op", 4, 4)
_MOVE, _MOVE_TWO = "#{op1}, {rt}, c{crn}, c{crm}, #{op2}", "#{op}, {rt}, {rt2}, c{crm}"
_COPROCESSOR: dict[str, tuple[str, tuple[Operand, ...], tuple[Operand, ...], int]] = {
    "mcr": (_MOVE, (), (_op1, rt, _crn, _crm, _op2), 0xEE000010),
    "mrc": (_MOVE, (rt,), (_op1, _crn, _crm, _op2), 0xEE100010),
    "mcrr": (_MOVE_TWO, (), (_op, rt, second, _crm), 0xEC400000),
    "mrrc": (_MOVE_TWO, (rt, second), (_op, _crm), 0xEC500000),
    "cdp": ("#{op1}, c{crd}, c{crn}, c{crm}, #{op2}", (), (_number("op1", 4, 20), _crd, _crn, _crm, _op2), 0xEE000000),
}
for name, bits in [("ldc", 0xED900000), ("ldcl", 0xEDD00000), ("stc", 0xED800000), ("stcl", 0xEDC00000)]:
    _COPROCESSOR[name] = ("c{crd}, [{rn}]", (), (_crd, base), bits)
for name, (operands, defs, args, bits) in _COPROCESSOR.items():
    other = name[:3] + "2l" if name.endswith("l") else name + "2"
    needs = (V5TE, V6) if operands is _MOVE_TWO else (WIDE, V5)
    for spelled, code, need in [(name, bits, needs[0]), (other, bits | 1 << 28, needs[1])]:
        FORMS[spelled] = Form(f"{spelled} p{{cp}}, {operands}", defs, (_unit, *args), code, code, need, ORDERS)

_HINTS = [
    Form(name, (), (), 0xE320F000 | code, 0xBF00 | code << 4, {"nop": TRUE_NOP, "sevl": V8}.get(name, HINTS), ORDERS)
    for code, name in enumerate(["nop", "yield", "wfe", "wfi", "sev", "sevl"])
]
_OLD_NOP = Form("nop", (), (), 0xE1A00000, 0x46C0, Need("an old core", lambda *both: not TRUE_NOP.is_met(*both)))
_PRELOADS = {
    "pli": Form("pli [{rn}]", (), (base,), 0xF4D0F000, 0xF990F000, V7),
    "pld": Form("pld [{rn}]", (), (base,), 0xF5D0F000, 0xF890F000, V5TE),
    "pldw": Form("pldw [{rn}]", (), (base,), 0xF590F000, 0xF8B0F000, MULTIPROCESSING),
}
# These round as the FPSCR says.
_CONVERSIONS = {
    (name, type): Form(
        f"vcvtr.{sign}32.f{type.bits} {{vd}}, {{vm}}",
        (alike(float_register("vd", F32)),),
        (alike(float_register("vm", type)),),
        bits | size,
        bits | size,
        need,
    )
    for name, sign, bits in [("arm.vcvtr", "s", 0xEEBD0A40), ("arm.vcvtru", "u", 0xEEBC0A40)]
    for type, size, need in [(F32, 0, VFP), (F64, 0x100, DOUBLES)]
}
ALL = [*FORMS.values(), *_HINTS, _OLD_NOP, *_PRELOADS.values(), *_CONVERSIONS.values()]


def _hint(t: Translator, use: Use) -> None:
    require_types(use, VOID, I32)
    code = use.value(0)
    form = next((form for number, form in enumerate(_HINTS) if code.equals(number)), None)
    use.require(form is not None, "the hint must be a constant from 0 to 5")
    assert form is not None
    is_old_nop = code.equals(0) and not TRUE_NOP.is_met(isa_of(t).core, t.target.features)
    t.machine(op_for(use, _OLD_NOP if is_old_nop else form))


def _preload(t: Translator, use: Use) -> None:
    """A core without the instruction takes no hint."""
    isa, is_data = isa_of(t), len(use.operands) < 4 or use.number(3)
    form = _PRELOADS["pli" if not is_data else "pldw" if use.number(1) else "pld"]
    if form.need.is_met(isa.core, t.target.features):
        t.machine(declared(isa, form), use.value(0))


def _convert(t: Translator, use: Use) -> Value:
    type = F64 if use.operands and use.operands[0].type is F64 else F32
    require_types(use, F32, type)
    return t.machine(op_for(use, _CONVERSIONS[use.name, type]), use.value(0))


HANDLERS = handlers(FORMS) | {"arm.hint": _hint, "prefetch": _preload, "arm.vcvtr": _convert, "arm.vcvtru": _convert}
