"""Selects the lanewise operations. Extensions, products and shifts fold into the widening and narrowing forms."""

from __future__ import annotations

from collections.abc import Callable

from backsaw.ir.types import FLOAT, I1, Type, integer, shaped_like
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Value, immediate
from backsaw.mir.function import signed
from backsaw.mir.ops import Op
from backsaw.targets.riscv.instructions import TOWARD_ZERO
from backsaw.targets.riscv.rvv.instructions import FORMS
from backsaw.targets.riscv.rvv.steps import Step, Steps
from backsaw.vectors.scalable import operations as S

Rule = Callable[[Steps, Instr, Value], Step | Value]  # the last argument is the length

_NAMES = """add:vadd sub:vsub mul:vmul umulh:vmulhu smulh:vmulh udiv:vdivu sdiv:vdiv urem:vremu srem:vrem and:vand
    or:vor xor:vxor shl:vsll lshr:vsrl ashr:vsra smin:vmin smax:vmax umin:vminu umax:vmaxu uadd.sat:vsaddu
    sadd.sat:vsadd usub.sat:vssubu ssub.sat:vssub fadd:vfadd fsub:vfsub fmul:vfmul fdiv:vfdiv copysign:vfsgnj
    minnum:vfmin maxnum:vfmax minimumnum:vfmin maximumnum:vfmax eq:vmseq ne:vmsne slt:vmslt sle:vmsle sgt:vmsgt
    ult:vmsltu ule:vmsleu ugt:vmsgtu sge:vmsge uge:vmsgeu foeq:vmfeq fune:vmfne folt:vmflt fole:vmfle fogt:vmfgt
    foge:vmfge"""
STEMS = {G.BY_NAME[entry.split(":")[0]]: entry.split(":")[1] for entry in _NAMES.split()}
_REVERSED = {G.SUB: "vrsub", G.FSUB: "vfrsub", G.FDIV: "vfrdiv"}
_ON_MASKS = {G.AND: "vmand.mm", G.OR: "vmor.mm", G.XOR: "vmxor.mm"}
_STRICTER = {G.SGE: G.SGT, G.UGE: G.UGT}
ROUNDINGS = {"roundeven": 0, "trunc": 1, "floor": 2, "ceil": 3, "round": 4, "rint": 7, "nearbyint": 7}


def foldable(s: Steps, value: Value, *ops: Op) -> Instr | None:
    made = value.definition
    is_ours = made is not None and value.uses == 1 and made.block is s.b.block and (made.op in ops or not ops)
    return made if is_ours else None


def _resized(type: Type, bits: int) -> Type:
    return shaped_like(type, integer(bits))


def _plain(s: Steps, op: Op, type: Type, x: Value, y: Value, length: Value) -> Step:
    width = x.type.element.bits
    if (scalar := S.scalar_of(x)) is not None and S.scalar_of(y) is None:
        if op.swapped is not None:
            op, x, y = op.swapped, y, x
        elif op in _REVERSED and (chosen := s.choose(_REVERSED[op], scalar)):
            return Step(chosen[0], type, [s.use(y, length), chosen[1]], width, length)
    scalar, number = S.scalar_of(y), S.number_of(y)
    if op in _STRICTER and number is not None and number != (0 if op is G.UGE else -1 << width - 1):
        op, scalar = _STRICTER[op], s.b.constant(y.type.element, number - 1)
    elif op is G.MUL and number is not None and number > 0 and number.bit_count() == 1:
        op, scalar = G.SHL, s.b.constant(y.type.element, number.bit_length() - 1)
    if scalar is not None and (chosen := s.choose(STEMS[op], scalar)):
        return Step(chosen[0], type, [s.use(x, length), chosen[1]], width, length)
    if f"{STEMS[op]}.vv" not in FORMS:
        assert op.swapped is not None
        op, x, y = op.swapped, y, x
    return Step(f"{STEMS[op]}.vv", type, [s.use(x, length), s.use(y, length)], width, length)


def _binary(s: Steps, instr: Instr, length: Value) -> Step | Value:
    op, type, (x, y) = instr.op, instr.result.type, instr.args
    if x.type.element is not I1:
        return _plain(s, op, type, x, y, length)
    if op is G.XOR and S.number_of(y) == -1:
        return Step("vmnand.mm", type, [s.use(x, length)] * 2, 0, length)
    for kept, other in ((x, y), (y, x)):
        inverted = foldable(s, other, G.XOR)
        if op is not G.XOR and inverted is not None and S.number_of(inverted.args[1]) == -1:
            sources = [s.use(kept, length), s.use(inverted.args[0], length)]
            return Step("vmandn.mm" if op is G.AND else "vmorn.mm", type, sources, 0, length)
    return Step(_ON_MASKS[op], type, [s.use(x, length), s.use(y, length)], 0, length)


# Widening


def _narrow_bits(value: Value, extension: Op) -> int:
    """Of the narrowest lanes from which it is so extended."""
    bits, number, made = value.type.element.bits, S.number_of(value), value.defined_by(extension)
    if number is not None:
        fitting = (
            n for n in (8, 16, 32) if (0 <= number < 1 << n if extension is G.ZEXT else number == signed(number, n))
        )
        return min(next(fitting, bits), bits)
    return made.args[0].type.element.bits if made is not None and made.args[0].type.element is not I1 else bits


def _extend(s: Steps, extension: Op, source: Value, bits: int, type: Type, length: Value) -> Step:
    name = f"v{extension.name}.vf{type.element.bits // bits}"
    return Step(name, type, [source], type.element.bits, length)


def _narrow(s: Steps, value: Value, extension: Op, bits: int, length: Value) -> tuple[str, Value]:
    """The letter of its form, and the operand."""
    if (number := S.number_of(value)) is not None:
        return "x", s.b.constant(s.b.word, signed(number, bits))
    assert value.definition is not None
    source = value.definition.args[0]
    register, own = s.use(source, length), source.type.element.bits
    return "v", register if own == bits else s.emit(
        _extend(s, extension, register, own, _resized(value.type, bits), length)
    )


def _both_narrow(x: Value, y: Value) -> tuple[Op, int] | None:
    for extension in (G.ZEXT, G.SEXT):
        bits = max(_narrow_bits(x, extension), _narrow_bits(y, extension))
        if bits < x.type.element.bits and S.number_of(x) is None:
            return extension, bits
    return None


def _accumulate(s: Steps, op: Op, total: Value, product: Instr, length: Value) -> Step:
    x, y = sorted(product.args, key=lambda arg: S.scalar_of(arg) is not None)
    type, half = total.type, total.type.element.bits // 2
    if op is G.ADD and (narrow := _both_narrow(x, y)) is not None:
        (_, first), (form, second) = (_narrow(s, arg, narrow[0], half, length) for arg in (x, y))
        name = f"vwmacc{'u' * (narrow[0] is G.ZEXT)}.v{form}"
        return Step(name, type, [second, first], half, length, old=s.use(total, length))
    name, second = s.operand("vmacc" if op is G.ADD else "vnmsac", y, length)
    return Step(name, type, [second, s.use(x, length)], 2 * half, length, old=s.use(total, length))


def _widening(s: Steps, instr: Instr, length: Value) -> Step | Value:
    op, type, (x, y) = instr.op, instr.result.type, instr.args
    bits = type.element.bits
    if S.number_of(y) == int(op is G.MUL):
        return s.use(x, length)
    orders = [(x, y), (y, x)] if op is G.ADD else [(x, y)] if op is G.SUB else []
    for total, other in orders:
        if (product := foldable(s, other, G.MUL)) is not None and S.scalar_of(total) is None:
            return _accumulate(s, op, total, product, length)
        if (flag := foldable(s, other, G.ZEXT, G.SEXT)) is not None and flag.args[0].type.element is I1:
            one, old = immediate(1 if (flag.op is G.ZEXT) == (op is G.ADD) else -1), s.use(total, length)
            return Step("vadd.vi", type, [old, one], bits, length, s.use(flag.args[0], length), old)
    if (narrow := _both_narrow(x, y)) is not None:
        extension, own = narrow
        (_, first), (form, second) = (_narrow(s, arg, extension, own, length) for arg in (x, y))
        name = f"vw{op.name}{'u' * (extension is G.ZEXT)}.v{form}"
        step = Step(name, _resized(type, 2 * own), [first, second], own, length)
        if 2 * own == bits:
            return step
        return _extend(s, G.SEXT if op is G.SUB else extension, s.emit(step), 2 * own, type, length)
    for wide, other in orders:
        made = foldable(s, other, G.ZEXT, G.SEXT)
        if made is not None and 2 * made.args[0].type.element.bits == bits and S.scalar_of(wide) is None:
            name = f"vw{op.name}{'u' * (made.op is G.ZEXT)}.wv"
            return Step(name, type, [s.use(wide, length), s.use(made.args[0], length)], bits // 2, length)
    return _plain(s, op, type, x, y, length)


def _extension(s: Steps, instr: Instr, length: Value) -> Step:
    op, type, source = G.SEXT if instr.op is G.SEXT else G.ZEXT, instr.result.type, instr.args[0]
    if source.type.element is not I1:
        return _extend(s, op, s.use(source, length), source.type.element.bits, type, length)
    sources = [s.use(s.b.constant(type, 0), length), immediate(1 if op is G.ZEXT else -1)]
    return Step("vmerge.vim", type, sources, type.element.bits, length, s.use(source, length))


def _truncation(s: Steps, instr: Instr, length: Value) -> Step:
    """To half the width."""
    type, source = instr.result.type, instr.args[0]
    stem, amount = "vnsrl", s.b.constant(s.b.word, 0)
    shift = foldable(s, source, G.LSHR, G.ASHR)
    if shift is not None and (scalar := S.scalar_of(shift.args[1])) is not None:
        stem, source, amount = "vnsrl" if shift.op is G.LSHR else "vnsra", shift.args[0], s.b.anyext(scalar, s.b.word)
    name, operand = s.operand(stem, amount, length, "w{}")
    return Step(name, type, [s.use(source, length), operand], type.element.bits, length)


# Floats


def _conversion(s: Steps, instr: Instr, length: Value) -> Step:
    """To the same, half or twice the width. QEMU 7.2 aborts on the forms with `rtz`."""
    op, type, source = instr.op, instr.result.type, instr.args[0]
    to, own = type.element.bits, source.type.element.bits
    kinds = {G.FPTOSI: "x.f", G.FPTOUI: "xu.f", G.SITOFP: "f.x", G.UITOFP: "f.xu"}.get(op, "f.f")
    name = f"vfcvt.{kinds}.v" if to == own else f"vfwcvt.{kinds}.v" if to > own else f"vfncvt.{kinds}.w"
    step = Step(name, type, [s.use(source, length)], min(to, own), length)
    step.rounding = step.rounding if type.element.kind == FLOAT else TOWARD_ZERO
    return step


def _unary(s: Steps, instr: Instr, length: Value) -> Step:
    name, type = {G.FNEG: "vfsgnjn.vv", G.FABS: "vfsgnjx.vv", G.FSQRT: "vfsqrt.v"}[instr.op], instr.result.type
    return Step(name, type, [s.use(instr.args[0], length)] * len(FORMS[name].sources), type.element.bits, length)


def _fused(s: Steps, instr: Instr, length: Value) -> Step:
    """Overwrites the addend, or else a factor that nothing else needs."""
    type, args, negated = instr.result.type, instr.args.copy(), [False] * 3
    for at, arg in enumerate(args):
        if (made := arg.defined_by(G.FNEG)) is not None:
            args[at], negated[at] = made.args[0], True
    x, y = sorted(args[:2], key=lambda arg: S.scalar_of(arg) is not None)
    total, minus = args[2], negated[0] != negated[1]
    takes_factor = (total.uses > 1 or S.scalar_of(total) is not None) and foldable(s, x) is not None
    endings = ("add", "sub") if takes_factor else ("acc", "sac")
    name, factor = s.operand(f"vf{'n' * minus}m{endings[minus != negated[2]]}", y, length)
    other, old = (total, x) if takes_factor else (x, total)
    return Step(name, type, [factor, s.use(other, length)], type.element.bits, length, old=s.use(old, length))


def _rounding(s: Steps, instr: Instr, length: Value) -> Step:
    """Through integers, in the lanes that are small enough to have a fraction."""
    type, x = instr.result.type, s.use(instr.args[0], length)
    bits = type.element.bits
    limit = s.b.constant(type.element, 150 << 23 if bits == 32 else 1075 << 52)
    size = s.emit(Step("vfsgnjx.vv", type, [x, x], bits, length))
    mask = s.emit(Step("vmflt.vf", shaped_like(type, I1), [size, limit], bits, length))
    whole = s.emit(Step("vfcvt.x.f.v", type, [x], bits, length, mask, rounding=ROUNDINGS[str(instr.detail)]))
    back = s.emit(Step("vfcvt.f.x.v", type, [whole], bits, length, mask))
    return Step("vfsgnj.vv", type, [back, x], bits, length, mask, x)


def _classify(s: Steps, instr: Instr, length: Value) -> Step:
    """LLVM counts the two kinds of NaN first, and RISC-V last."""
    source, classes = instr.args[0], instr.args[1].number
    bits, wanted = source.type.element.bits, s.b.constant(s.b.word, classes >> 2 | (classes & 3) << 8)
    found = s.emit(Step("vfclass.v", source.type, [s.use(source, length)], bits, length))
    found = s.emit(Step("vand.vx", source.type, [found, wanted], bits, length))
    return Step("vmsne.vi", instr.result.type, [found, immediate(0)], bits, length)


# Choices


def _blend(s: Steps, mask: Value, chosen: Value, other: Value, length: Value, tail: Value | None) -> Step:
    """With `tail`, so many lanes of `other` are kept in all. What makes `chosen` runs under the mask if it can."""
    type, made = chosen.type, foldable(s, chosen)
    flags, old = s.use_mask(mask, length), s.use(other, tail or length)
    if made is not None and made.op in RULES and made.op is not S.MERGE and S.scalar_of(other) is None:
        step = RULES[made.op](s, made, length)
        if isinstance(step, Step) and step.old in (None, old) and (flags is None or step.mask is None):
            step.mask, step.old, step.keeps_tail = step.mask or flags, old, tail is not None
            return step
        letter, source = "v", s.emit(step) if isinstance(step, Step) else step
    else:
        stem = "vfmerge" if type.element.kind == FLOAT and S.scalar_of(chosen) is not None else "vmerge"
        name, source = s.operand(stem, chosen, length, "v{}m")
        letter = name[-2]
    prefix, width = "vf" if letter == "f" else "v", type.element.bits
    if flags is None:
        return Step(f"{prefix}mv.v.{letter}", type, [source], width, length, None, old, tail is not None)
    kept = None if tail is None else old
    return Step(f"{prefix}merge.v{letter}m", type, [old, source], width, length, flags, kept, tail is not None)


def _merge(s: Steps, instr: Instr, length: Value) -> Step:
    mask, chosen, other, own = instr.args
    own = s.length(own)
    return _blend(s, mask, chosen, other, own, None if own is length else s.everything(other.type))


def _select(s: Steps, instr: Instr, length: Value) -> Step:
    mask, chosen, other = instr.args
    return _blend(s, mask, chosen, other, length, None)


_GROUPS: list[tuple[Rule, list[Op]]] = [
    (_binary, list(STEMS)),
    (_widening, [G.ADD, G.SUB, G.MUL]),
    (_extension, [G.ZEXT, G.SEXT, G.ANYEXT]),
    (_truncation, [G.TRUNC]),
    (_conversion, [G.FPTOSI, G.FPTOUI, G.SITOFP, G.UITOFP, G.FPEXT, G.FPTRUNC]),
    (_unary, [G.FNEG, G.FABS, G.FSQRT]),
    (_fused, [G.FMA, G.FMULADD]),
    (_rounding, [G.FMATH]),
    (_classify, [G.FCLASS]),
    (_select, [G.SELECT]),
    (_merge, [S.MERGE]),
    (lambda s, instr, length: Step("vid.v", instr.result.type, [], instr.result.type.element.bits, length), [S.STEP]),
]
RULES = {op: rule for rule, ops in _GROUPS for op in ops}
