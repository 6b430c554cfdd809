"""The floating-point environment, the constrained operations that see it, and rare floating-point intrinsics."""

from __future__ import annotations

from typing import Final

from backsaw.ir.intrinsics import CONSTRAINED
from backsaw.ir.types import BF16, DOUBLE_DOUBLE, F16, F32, F64, F80, F128, I32, VECTOR, Type, shaped_like
from backsaw.legalize import machine_state
from backsaw.legalize.formats import format_of
from backsaw.mir import generic as G
from backsaw.mir.code import Value
from backsaw.translate.routines import math_routine
from backsaw.translate.translator import Translator
from backsaw.translate.use import Handler, Use

_MODES: Final = ["round.towardzero", "round.tonearest", "round.upward", "round.downward", "round.tonearestaway"]
_BEHAVIOURS: Final = ["fpexcept.ignore", "fpexcept.maytrap", "fpexcept.strict"]
_PI: Final = {
    F32: 0x40490FDB,
    F64: 0x400921FB54442D18,
    F80: 0x4000C90FDAA22168C235,
    F128: 0x4000921FB54442D18469898CC51701B8,
}


def _require_resizing(use: Use, narrows: bool) -> None:
    source, result = use.operands[0].type.element.bits, use.type.element.bits
    use.require(result < source if narrows else result > source, f"it must {'narrow' if narrows else 'widen'} its type")


def _constrained(t: Translator, use: Use) -> Value:
    """All behaviours are taken as strict. A directed mode is set for the operation, although it should hold already."""
    name, texts = use.name.removeprefix("constrained."), use.texts.copy()
    use.require(texts.pop() in _BEHAVIOURS, "the exception behaviour is unknown")
    if name == "fcmp" or name == "fcmps":
        predicate = G.BY_NAME.get("f" + texts[0])
        use.require(predicate in G.FLOAT_COMPARISONS, "the predicate is unknown")
        detail = f"f{texts[0]} signals" if name == "fcmps" else f"f{texts[0]}"
        boolean = t.build(G.STRICT, t.held_type(use.type), [use.value(0), use.value(1)], None, detail)
        return t.known_boolean(boolean)
    if name == "fptrunc" or name == "fpext":
        _require_resizing(use, name == "fptrunc")
    args = [t.value(operand) for operand in use.operands]
    detail = "fmod" if name == "frem" else math_routine(t, name, use.type)
    if not texts or texts[0] == "round.dynamic" or texts[0] == "round.tonearest":
        return t.build(G.STRICT, use.type, args, None, detail)
    use.require(texts[0] in _MODES, "the rounding mode is unknown")
    outer = machine_state.rounding_mode(t)
    machine_state.set_rounding_mode(t, t.constant(I32, _MODES.index(texts[0])))
    result = t.build(G.STRICT, use.type, args, None, detail)
    machine_state.set_rounding_mode(t, outer)
    return result


def _environment(t: Translator, use: Use) -> Value | None:
    """The environment is the control register; the mode is that without its status bits."""
    verb, _, part = use.name.partition(".")
    control = t.target.rules.float_control
    if control is None:
        use.require(verb == "reset", "this target has no floating-point unit")
        return None
    mask = -1 if part == "fpenv" else ~control.status_mask
    if verb == "reset":
        machine_state.replace_control_bits(t, mask, t.constant(I32, 0))
        return None
    use.require((use.type if verb == "get" else use.operands[0].type).bits >= 32, "the integer must have 32 bits")
    if verb == "get":
        return t.zext(t.and_(t.build(G.GET_FLOAT_CONTROL, I32, []), mask), use.type)
    machine_state.replace_control_bits(t, mask, t.zext(use.value(0), I32))
    return None


def _truncate_in_mode(t: Translator, use: Use) -> Value:
    use.require(use.texts[0] in _MODES, "the rounding mode must be a static one")
    _require_resizing(use, True)
    return t.build(G.FPTRUNC_ROUND, use.type, [use.value(0), t.constant(I32, _MODES.index(use.texts[0]))])


def _to_half(t: Translator, use: Use) -> Value:
    use.require(use.operands[0].type.bits > 16 and use.operands[0].type.kind != VECTOR, "it takes a wider float")
    return t.as_integer(t.convert(G.FPTRUNC, use.value(0), F16))


def _from_half(t: Translator, use: Use) -> Value:
    use.require(use.type.bits > 16 and use.type.kind != VECTOR, "it gives a wider float")
    return t.convert(G.FPEXT, t.bitcast(use.value(0), F16), use.type)


def _math(t: Translator, name: str, args: list[Value]) -> Value:
    return t.build(G.FMATH, args[0].type, args, None, name)


def _half_turns(t: Translator, use: Use) -> list[Value]:
    """sincospi, which few C libraries have. The argument is reduced exactly, to an eighth of a turn at most."""
    given = use.value(0)
    use.require(given.type.element is not DOUBLE_DOUBLE, "ppc_fp128 is not supported")
    is_short = given.type.element is F16 or given.type.element is BF16
    type: Type = shaped_like(given.type, F32) if is_short else given.type
    format = format_of(type.element)
    x = t.convert(G.FPEXT, given, type)
    turn = _math(t, "fmod", [t.unary(G.FABS, x), t.constant(type, format.power_of_two(1))])
    quarters = _math(t, "round", [t.binary(G.FADD, turn, turn)])
    rest = t.binary(G.FSUB, turn, t.binary(G.FMUL, quarters, format.power_of_two(-1)))
    angle = t.binary(G.FMUL, rest, _PI[type.element])
    sine, cosine = _math(t, "sin", [angle]), _math(t, "cos", [angle])
    count = t.convert(G.FPTOSI_SAT, quarters, shaped_like(type, I32))
    is_odd = t.binary(G.NE, t.and_(count, 1), 0)

    def signed(value: Value, quadrant: Value) -> Value:  # a difference leaves zero positive
        return t.select(t.binary(G.NE, t.and_(quadrant, 2), 0), t.binary(G.FSUB, t.constant(type, 0), value), value)

    turned = signed(t.select(is_odd, cosine, sine), count)
    odd = t.binary(G.FMUL, turned, t.binary(G.FCOPYSIGN, t.constant(type, format.power_of_two(0)), x))
    even = signed(t.select(is_odd, sine, cosine), t.add(count, 1))
    return [t.convert(G.FPTRUNC, result, given.type) for result in (odd, even)]


def _canonicalize(t: Translator, use: Use) -> Value:
    one = t.convert(G.UITOFP, t.constant(shaped_like(use.type, I32), 1), use.type)
    return t.binary(G.FMUL, use.value(0), one)


HANDLERS: Final[dict[str, Handler]] = {
    " ".join([f"constrained.{name}" for names in CONSTRAINED.values() for name in names.split()]): _constrained,
    "get.rounding flt.rounds": lambda t, use: machine_state.rounding_mode(t),
    "set.rounding": lambda t, use: machine_state.set_rounding_mode(t, use.value(0)),
    "get.fpenv set.fpenv reset.fpenv get.fpmode set.fpmode reset.fpmode": _environment,
    "fptrunc.round": _truncate_in_mode,
    "convert.to.fp16": _to_half,
    "convert.from.fp16": _from_half,
    "sincospi": _half_turns,
    "canonicalize": _canonicalize,
}
