"""`long double`. An x86_fp80 lives in two words; each operation takes it through memory to the x87's stack and back.

So that stack is empty between operations, but for a result on its way from a function to its caller.
"""

from __future__ import annotations

from backsaw.ir.types import F32, F64, F80, I32, I64, Type
from backsaw.legalize.formats import format_of
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.code import UNDEFINED, Access, Instr, Register, Value
from backsaw.mir.ops import EFFECTS, LOADS, STORES, Op
from backsaw.select.bundles import bundled
from backsaw.select.sequences import sequence
from backsaw.targets.x86 import fields as F
from backsaw.targets.x86 import instructions as X
from backsaw.targets.x86.conditions import BOOLEANS
from backsaw.targets.x86.fields import PLAIN, declare
from backsaw.targets.x86.floats import CONDITIONS
from backsaw.targets.x86.registers import ST
from backsaw.targets.x86.system import LOAD_X87_CONTROL, STORE_X87_CONTROL, X87_ROUNDING


def _transfers(flags: int, *forms: tuple[Type, str, str]) -> dict[Type, Op]:
    return {type: declare(f"{name} {{memory}}", [], PLAIN, code, flags | EFFECTS) for type, name, code in forms}


def _bare(syntax: str, code: str) -> Op:
    return declare(syntax, [], [], code, EFFECTS)


PUSHES = _transfers(LOADS, (F32, "flds", "D9"), (F64, "fldl", "DD"), (F80, "fldt", "DB /5"), (I64, "fildll", "DF /5"))
POPS = _transfers(
    STORES, (F32, "fstps", "D9 /3"), (F64, "fstpl", "DD /3"), (F80, "fstpt", "DB /7"), (I64, "fistpll", "DF /7")
)
# Each puts the top of the stack on the left. AT&T syntax has the names of two pairs the wrong way round.
ARITHMETIC = {
    G.FADD: _bare("faddp %st, %st(1)", "DE C1"),
    G.FMUL: _bare("fmulp %st, %st(1)", "DE C9"),
    G.FSUB: _bare("fsubp %st, %st(1)", "DE E1"),
    G.FDIV: _bare("fdivp %st, %st(1)", "DE F1"),
    G.FSQRT: _bare("fsqrt", "D9 FA"),
}
EXCHANGE, DROP = _bare("fxch %st(1)", "D9 C9"), _bare("fstp %st(0)", "DD D8")
QUIET, SIGNALLING = (
    sequence(op.name, [], [], op(), DROP(), flags=EFFECTS)
    for op in [_bare("fucomip %st(1), %st", "DF E9"), _bare("fcomip %st(1), %st", "DF F1")]
)
_equal, _ordered = F.LONG.reg, F.LONG.rm
_IS_EQUAL = sequence(
    "setoeq",
    [_equal, _ordered],
    [],
    X.SET[F.PARITY ^ 1](_ordered),
    BOOLEANS[F.EQUAL](_equal),
    X.L.arithmetic["and"].register(_equal, _equal, _ordered),
)


def _push(b: Legalizer, value: Value) -> None:
    b.store(value, b.scratch(), Access(value.type.bits // 8, 8))
    b.machine(PUSHES[value.type], b.scratch(), 0)


def _pop(b: Legalizer, type: Type) -> Value:
    b.machine(POPS[type], b.scratch(), 0)
    return b.load(type, b.scratch(), Access(type.bits // 8, 8))


def _copy(b: Legalizer, instr: Instr) -> Value | None:
    """Results are written and read in the order of their registers."""
    source = instr.args[0]
    if isinstance(source, Register):
        return _pop(b, F80)
    if not isinstance(instr.result, Register):
        return b.constant(F80, 0) if source.kind == UNDEFINED else source
    _push(b, source)
    if instr.result is ST[1]:
        b.machine(EXCHANGE)
    return None


def _compute(b: Legalizer, instr: Instr) -> Value:
    for source in reversed(instr.args):
        _push(b, source)
    b.machine(ARITHMETIC[instr.op])
    return _pop(b, F80)


def _compare(b: Legalizer, instr: Instr) -> Value:
    op, (left, right) = instr.op, instr.args
    if op in (G.FOLT, G.FOLE, G.FUGT, G.FUGE):
        assert op.swapped is not None
        op, left, right = op.swapped, right, left
    _push(b, right)
    _push(b, left)
    if op is G.FOEQ or op is G.FUNE:
        equal = b.known_boolean(b.build_many(bundled(QUIET, _IS_EQUAL), [I64, I64], [])[0])
        return equal if op is G.FOEQ else b.xor(equal, 1)
    condition = CONDITIONS[op] if op in CONDITIONS else CONDITIONS[G.inverse(op)] ^ 1
    compare = QUIET if op is G.FUNO or op is G.FORD else SIGNALLING
    return b.known_boolean(b.machine(bundled(compare, BOOLEANS[condition]), type=I64))


def _resize(b: Legalizer, instr: Instr) -> Value:
    _push(b, instr.args[0])
    return _pop(b, instr.result.type)


def _from_integer(b: Legalizer, instr: Instr) -> Value:
    source, is_signed = instr.args[0], instr.op is G.SITOFP
    _push(b, b.sext(source, I64) if is_signed else b.zext(source, I64))
    if not is_signed and source.type is I64:  # which was read as signed; the sum is exact
        _push(b, b.bitcast(b.and_(b.sign_mask(source), format_of(F64).power_of_two(64)), F64))
        b.machine(ARITHMETIC[G.FADD])
    return _pop(b, F80)


def _to_integer(b: Legalizer, instr: Instr) -> Value:
    source, type = instr.args[0], instr.result.type
    if instr.op is G.FPTOUI and type is I64:
        top = b.constant(F80, format_of(F80).power_of_two(63))
        is_great = b.binary(G.FOGE, source, top)
        reduced = b.binary(G.FSUB, source, b.select(is_great, top, 0))
        return b.xor(b.convert(G.FPTOSI, reduced, I64), b.shl(is_great, 63))
    _push(b, source)
    usual, truncating = b.add(b.scratch(), 12), b.add(b.scratch(), 14)
    b.machine(STORE_X87_CONTROL, usual, 0)
    b.store(b.or_(b.load(I32, usual, Access(2, 2)), X87_ROUNDING), truncating, Access(2, 2))
    b.machine(LOAD_X87_CONTROL, truncating, 0)
    result = _pop(b, I64)
    b.machine(LOAD_X87_CONTROL, usual, 0)
    return b.convert(G.TRUNC, result, type)


REWRITES: dict[Op, Rewrite] = {
    **dict.fromkeys(ARITHMETIC, _compute),
    **dict.fromkeys(G.FLOAT_COMPARISONS, _compare),
    **dict.fromkeys([G.FPEXT, G.FPTRUNC], _resize),
    **dict.fromkeys([G.SITOFP, G.UITOFP], _from_integer),
    **dict.fromkeys([G.FPTOSI, G.FPTOUI], _to_integer),
    G.COPY: _copy,
}
