"""Calls to libgcc and libm, under the names that `Rules.routines` leaves them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from backsaw.errors import Unsupported
from backsaw.ir.types import DOUBLE_DOUBLE, F32, F64, F80, F128, I32, I64, INTEGER, STRUCT, VOID, Type, integer
from backsaw.legalize import calls
from backsaw.legalize.rules import Routine
from backsaw.mir import generic as G
from backsaw.mir.calls import Call, Parameter, Signature
from backsaw.mir.code import Instr, Value

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer

_INTEGER_MODES: Final = {32: "si", 64: "di", 128: "ti"}
_INTEGER_STEMS: Final = {G.MUL: "mul", G.UDIV: "udiv", G.SDIV: "div", G.UREM: "umod", G.SREM: "mod"}
_FLOAT_STEMS: Final = {G.FADD: "add", G.FSUB: "sub", G.FMUL: "mul", G.FDIV: "div"}
_CONVERSION_NAMES: Final = {
    G.FPEXT: "__extend{}{}2",
    G.FPTRUNC: "__trunc{}{}2",
    G.FPTOSI: "__fix{}{}",
    G.FPTOUI: "__fixuns{}{}",
    G.SITOFP: "__float{}{}",
    G.UITOFP: "__floatun{}{}",
}
_SIGNED: Final = frozenset([G.SDIV, G.SREM, G.FPTOSI, G.SITOFP, G.FMATH])
_MATH_NAMES: Final = {G.FSQRT: "sqrt", G.FMA: "fma", G.FMINNUM: "fmin", G.FMAXNUM: "fmax"}


def mode(b: Legalizer, type: Type) -> str:
    """How libgcc's names spell a type."""
    if type is F32 or type is F64:
        return "sf" if type is F32 else "df"
    if type is F128 and b.rules.fp128_mode:
        return b.rules.fp128_mode
    if (type is DOUBLE_DOUBLE or type is F80) and b.rules.long_double is type:
        return "xf" if type is F80 else "tf"
    if type.kind == INTEGER and type.bits in _INTEGER_MODES:
        return _INTEGER_MODES[type.bits]
    raise Unsupported(f"this target's runtime has no arithmetic on {type}")


def _math_name(b: Legalizer, name: str, type: Type) -> str:
    if type is F32 or type is F64:
        return name + "f" if type is F32 else name
    mode(b, type)
    return name + ("l" if type is b.rules.long_double else "f128")


def call(b: Legalizer, name: str, result: Type, args: list[Value], signed: bool, place: Instr | None = None) -> Value:
    """If the call is all that remains to do for `place`, it may become a tail call."""
    routine = b.rules.routines.get(name) or Routine(name)
    parameters = [_parameter(b, arg.type, signed) for arg in args]
    returned = _parameter(b, result, signed) if routine.results == 1 else _several(result, routine.results)
    description = Call(Signature(parameters, returned, False, routine.convention))
    description.tail = place is not None and routine.results == 1 and _is_in_tail_position(b, place)
    outer_rule, b.rule = b.rule, "libcall"
    results = calls.emit_call(b, b.function.unit.symbol(routine.name), args, description)
    b.rule = outer_rule
    return results[routine.position] if results else b.function.undefined(b.word)


def emulated_thread_local(b: Legalizer, instr: Instr) -> Value:
    return call(b, "__emutls_get_address", b.word, [instr.args[0]], False)


def _parameter(b: Legalizer, type: Type, signed: bool) -> Parameter:
    is_narrow = type.kind == INTEGER and type.bits < b.word.bits
    signed = signed or (type is I32 and b.target.prefers_sign_extension)
    extension = b.target.abi.integer_extension(type, signed) if is_narrow else ""
    return Parameter(type, [] if type is VOID else [type], extension)


def _several(type: Type, count: int) -> Parameter:
    whole = Type(STRUCT, "{ " + ", ".join([type.name] * count) + " }")
    whole.fields = [type] * count
    parameter = Parameter(whole, whole.fields)
    parameter.align = type.bits // 8
    parameter.size = parameter.align * count
    return parameter


def _is_in_tail_position(b: Legalizer, instr: Instr) -> bool:
    function = b.function
    following = b.following
    if instr is not b.current or following is None or following.op is not G.RETURN or following.args != instr.defs:
        return False
    if function.level == 0 or function.source.attributes.get("disable-tail-calls") == "true":
        return False
    signature = function.signature
    may_point_into_frame = bool(function.frame.slots) or function.frame.is_dynamic or signature.variadic
    return not may_point_into_frame and not any([parameter.byval for parameter in signature.parameters])


def call_for(b: Legalizer, instr: Instr, name: str) -> Value:
    return call(b, name, instr.result.type, instr.args, instr.op in _SIGNED, instr)


def usual(b: Legalizer, instr: Instr) -> Value | list[Value]:
    op = instr.op
    type = instr.args[0].type
    if op in _INTEGER_STEMS:
        return usual_integer(b, instr)
    if op in _CONVERSION_NAMES:
        return call_for(b, instr, _CONVERSION_NAMES[op].format(mode(b, type), mode(b, instr.result.type)))
    if op in _FLOAT_STEMS and type is not DOUBLE_DOUBLE:
        return call_for(b, instr, f"__{_FLOAT_STEMS[op]}{mode(b, type)}3")
    if op in _MATH_NAMES:
        return call_for(b, instr, _math_name(b, _MATH_NAMES[op], type))
    if op is G.FMATH:
        return _math(b, instr, str(instr.detail))
    raise Unsupported(f"this target's runtime has no routine for `{op.name}` on {type}")


def usual_integer(b: Legalizer, instr: Instr) -> Value:
    """The runtime multiplies and divides one word or two."""
    type = instr.result.type
    whole = b.word if type.bits <= b.word.bits else integer(2 * b.word.bits)
    name = f"__{_INTEGER_STEMS[instr.op]}{mode(b, whole)}3"
    if whole is type:
        return call_for(b, instr, name)
    signed = instr.op in _SIGNED
    args = [b.convert(G.SEXT if signed else G.ZEXT, arg, whole) for arg in instr.args]
    return b.convert(G.TRUNC, call(b, name, whole, args, signed), type)


def _math(b: Legalizer, instr: Instr, stem: str) -> Value | list[Value]:
    x = instr.args[0]
    type = x.type
    # Not every libm has roundeven, and LLVM assumes the default rounding mode.
    name = _math_name(b, "nearbyint" if stem == "roundeven" else stem, type)
    if stem == "powi" or stem == "ldexp":
        name = f"__powi{mode(b, type)}2" if stem == "powi" else name
        return call(b, name, type, [x, _clamped_to_int(b, instr.args[1])], True, instr)
    if instr.result.type.kind == INTEGER:
        returned = I64 if stem.startswith("ll") else b.word
        return b.sext(call(b, name, returned, [x], True), instr.result.type)
    if len(instr.defs) == 1:
        return call_for(b, instr, name)
    stored = [type, type] if stem == "sincos" else [I32 if stem == "frexp" else type]
    sizes = [b.function.unit.layout.size_of(each) for each in stored]
    pointers = [b.temporary(size, size) for size in sizes]
    first = call(b, name, VOID if stem == "sincos" else type, [x] + pointers, True)
    loaded = [b.load_aligned(each, pointer) for each, pointer in zip(stored, pointers, strict=True)]
    if stem == "sincos":
        return loaded
    return [first, b.sext(loaded[0], instr.defs[1].type) if stem == "frexp" else loaded[0]]


def _clamped_to_int(b: Legalizer, value: Value) -> Value:
    if value.signed_bits > 32:
        value = b.binary(G.SMAX, b.binary(G.SMIN, value, (1 << 31) - 1), -(1 << 31))
    return b.sext(value, I32)
