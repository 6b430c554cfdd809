"""The intrinsics behind arm_neon.h, by family. Most have the name of their instruction, whose row gives their types."""

from functools import partial

from backsaw.ir.types import F32, F64, F128, I8, I32, I64, Type, vector
from backsaw.mir import generic as G
from backsaw.mir.code import Value
from backsaw.targets.aarch64.neon.instructions import ROWS, TBL, TBX, neon, scalar, to_general
from backsaw.targets.neon import convert_halves
from backsaw.vectors import intrinsics as shared
from backsaw.vectors.intrinsics import Call, Family

_ON_VECTORS = """addp cls faddp fmaxnmp fmaxp fminnmp fminp pmul pmull raddhn rshrn rsubhn sabd saddlp shadd shsub smaxp
    sminp srhadd uabd uaddlp uhadd uhsub umaxp uminp urecpe urhadd ursqrte"""
_ON_SCALARS_TOO = """fabd facge facgt fcvtxn fmulx frecpe frecps frsqrte frsqrts sqabs sqadd sqdmulh sqdmull sqneg
    sqrdmulh sqrshl sqrshrn sqrshrun sqshl sqshlu sqshrn sqshrun sqsub sqxtn sqxtun suqadd uqadd uqrshl uqrshrn uqshl
    uqshrn uqsub uqxtn usqadd"""
_ON_DOUBLEWORDS_TOO = "abs srshl sshl urshl ushl"
_TO_INTEGERS = " ".join(f"fcvt{rounding}{sign}" for rounding in "amnpz" for sign in "su")
_RENAMED = {"vsli": "sli", "vsri": "sri", "sqdmulls.scalar": "sqdmull"}
_RENAMED |= {f"scalar.{name}": name for name in ("sqxtn", "sqxtun", "uqxtn")}
_RENAMED |= {"vcvtfxs2fp": "scvtf.n", "vcvtfxu2fp": "ucvtf.n", "vcvtfp2fxs": "fcvtzs.n", "vcvtfp2fxu": "fcvtzu.n"}
_TABLE = vector(16, I8)


def _instruction(least_scalar: int, call: Call) -> Value:
    """`least_scalar` is the narrowest type for which it has a form that works on one lane."""
    name = _RENAMED.get(call.name, call.name)
    row, types = ROWS[name], call.results + call.types
    call.require(len(types) == len(row.shapes) == len(call.types) + 1)
    usual = types[row.shapes.index("=")]
    width, count = usual.element.bits, max(usual.count, 1)
    for shape, type in zip(row.shapes, types, strict=True):
        expected = {"w": (2 * width, count), "p": (2 * width, count // 2)}.get(shape, (width, count))
        call.require(
            shape in "<>" or ((type.element.bits, max(type.count, 1)) == expected and type.bits in call.carriers)
        )
    is_scalar = count == 1
    call.require(is_scalar or name != "frecpx")
    call.require(width in row.widths and (width >= least_scalar if is_scalar else usual.bits >= 64))
    op = scalar(name, width) if is_scalar else neon(name, width, usual.bits == 128)
    return call.machine(op, call.type, call.args)


def _to_integer(call: Call) -> Value:
    if call.type.count:
        return _instruction(64, call)
    call.require(call.results in ([I32], [I64]) and call.types in ([F32], [F64]))
    return call.t.machine(to_general(call.name, call.type, call.types[0]), call.args[0])


def _by_lane(call: Call) -> Value:
    call.require(len(call.args) == 3 and call.type.count and call.types[1].count)
    lane = call.shuffle(call.args[1], None, [call.number(2, 0, call.types[1].count - 1)] * call.type.count)
    call.name, call.args, call.types = call.name.partition(".")[0], [call.args[0], lane], [call.types[0], lane.type]
    return _instruction(128, call)


def _sum_in_pairs(call: Call) -> Value:
    call.require(call.results in ([F32], [F64]) and call.types in ([vector(2, call.type)], [vector(4, F32)]))
    t, total = call.t, call.args[0]
    call.require(total.type.element is call.type)
    for _ in range(total.type.count // 2):
        total = call.machine(neon("faddp", call.type.bits, total.type.bits == 128), total.type, [total, total])
    return t.build(G.EXTRACT_LANE, call.type, [total, t.constant(I64, 0)])


def _look_up(call: Call) -> Value:
    """One table at a time, so that they need no consecutive registers."""
    keeps, count = call.name[2] == "x", int(call.name[3])
    call.require(call.results in ([vector(8, I8)], [_TABLE]))
    call.require(call.types == [call.type] * keeps + [_TABLE] * count + [call.type])
    result = call.args[0] if keeps else None
    for number, table in enumerate(call.args[keeps:-1]):
        args = [table, call.t.sub(call.args[-1], 16 * number) if number else call.args[-1]]
        result = call.machine(TBX, call.type, [result, *args]) if result else call.machine(TBL, call.type, args)
    assert result is not None
    return result


def _families() -> dict[str, Family]:
    families: dict[str, Family] = {
        _ON_VECTORS: partial(_instruction, 128),
        f"{_ON_SCALARS_TOO} frecpx {' '.join(_RENAMED)}": partial(_instruction, 32),
        f"{_ON_DOUBLEWORDS_TOO} vsli vsri": partial(_instruction, 64),
        _TO_INTEGERS: _to_integer,
        "sqdmulh.lane sqdmulh.laneq sqrdmulh.lane sqrdmulh.laneq": _by_lane,
        "faddv": _sum_in_pairs,
        "tbl1 tbl2 tbl3 tbl4 tbx1 tbx2 tbx3 tbx4": _look_up,
        "vcvtfp2hf vcvthf2fp": convert_halves,
        "rbit": shared.lanewise(G.BITREVERSE, 1),
    }
    for name, op in {"fmax": G.FMAXIMUM, "fmin": G.FMINIMUM, "fmaxnm": G.FMAXNUM, "fminnm": G.FMINNUM}.items():
        families |= {name: shared.lanewise(op), f"{name}v": shared.reduction(op)}
    for sign, extension in [("s", G.SEXT), ("u", G.ZEXT)]:
        families[f"{sign}mull"] = shared.long_product(extension)
        families[f"{sign}addv"] = shared.reduction(G.ADD, extension)
        families[f"{sign}addlv"] = shared.reduction(G.ADD, extension, is_long=True)
        for op in (G.BY_NAME[f"{sign}min"], G.BY_NAME[f"{sign}max"]):
            families |= {op.name: shared.lanewise(op), f"{op.name}v": shared.reduction(op, extension)}
    for n in (2, 3, 4):
        families |= {f"ld{n}": shared.load_fields(n), f"ld1x{n}": shared.load_fields(n, is_interleaved=False)}
        families |= {f"st{n}": shared.store_fields(n), f"st1x{n}": shared.store_fields(n, is_interleaved=False)}
        families |= {f"ld{n}lane": shared.one_record(n, loads=True), f"st{n}lane": shared.one_record(n, loads=False)}
        families[f"ld{n}r"] = shared.load_splats(n)
    return families


_CARRIERS: list[Type] = [F32, F64, F128]
INTRINSICS = shared.table("aarch64.neon.", _CARRIERS, _families())
INTRINSICS |= shared.table("aarch64.sisd.", _CARRIERS, {"fabd fcvtxn": partial(_instruction, 32)})
