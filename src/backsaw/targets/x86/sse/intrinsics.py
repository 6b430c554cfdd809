"""The intrinsics behind immintrin.h up to AVX2, by family. What the header writes in plain IR needs none."""

from __future__ import annotations

from functools import cache, partial

from backsaw.errors import Unsupported
from backsaw.ir.types import F32, F64, F128, I1, I8, I16, I32, I64, Type, integer, vector
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Access, Value
from backsaw.mir.ops import Op
from backsaw.targets.x86.sse.instructions import LETTERS, ROWS, rounding_conversion
from backsaw.vectors import intrinsics as shared
from backsaw.vectors import operations as V
from backsaw.vectors.intrinsics import Call, Family


def _spelled(*parts: str) -> str:
    """Every name that has one word of each part. `-` stands for nothing."""
    names = [""]
    for part in parts:
        names = [name + word.strip("-") for name in names for word in part.split()]
    return " ".join(names)


# Each is one instruction, whose name is the intrinsic's without its first word, its dots and its length.
_SUPPLEMENTAL = "phadd.w phadd.d phadd.sw phsub.w phsub.d phsub.sw psign.b psign.w psign.d pshuf.b pmadd.ub.sw"
_DIRECT = [
    _spelled("sse.", "cmp max min", ".ps .ss"),
    _spelled("sse2.", "cmp max min", ".pd .sd"),
    "sse.rcp.ps sse.rsqrt.ps sse2.cvtps2dq sse2.cvttps2dq sse2.cvtsd2ss",
    _spelled("sse2.", "packssdw packsswb packuswb", ".128"),
    _spelled("sse2. avx2.", "pavg.b pavg.w pmadd.wd pmulh.w pmulhu.w psad.bw"),
    _spelled("sse3.", "addsub hadd hsub", ".ps .pd"),
    _spelled("ssse3.", f"{_SUPPLEMENTAL} pmul.hr.sw", ".128"),
    _spelled("sse41.", "dpps dppd insertps mpsadbw packusdw phminposuw round.ps round.pd round.ss round.sd"),
    _spelled("avx.", "cmp max min round addsub hadd hsub", ".ps .pd", ".256"),
    _spelled("avx.", "dp.ps rcp.ps rsqrt.ps cvt.ps2dq cvtt.ps2dq", ".256"),
    _spelled("avx.vpermilvar", ".ps .pd", "- .256"),
    _spelled("avx2.", f"{_SUPPLEMENTAL} pmul.hr.sw packssdw packsswb packuswb packusdw"),
    _spelled("avx2.", "psllv.d psllv.q psrlv.d psrlv.q psrav.d", "- .256"),
]
_SHIFTS = {"psll": G.SHL, "psrl": G.LSHR, "psra": G.ASHR}
_LANES = (I8, I16, I32, I64, F32, F64)
_COMPARISONS = {"eq": G.FOEQ, "lt": G.FOLT, "le": G.FOLE, "gt": G.FOGT, "ge": G.FOGE, "neq": G.FUNE}
_conversion = cache(rounding_conversion)


def _mnemonic(call: Call) -> str:
    words = [word for word in call.name.split(".")[1:] if not word.isdigit()]
    return "".join(words).replace("vpermilvar", "permil")


def _need(call: Call, feature: str) -> None:
    if feature not in call.t.target.features:
        raise Unsupported(f"the intrinsic {call.instruction.operands[0].name} needs the feature +{feature}")


def _are_registers(*types: Type) -> bool:
    return all(type.bits == types[0].bits in (128, 256) and type.count and type.element in _LANES for type in types)


def _each(call: Call, name: str, args: list[Value], type: Type) -> Value:
    """Neither half of 256 bits affects the other, so a unit of either length can do it."""
    _need(call, ROWS[name].feature)
    return call.t.build(V.EACH, type, args, None, name)


def _direct(call: Call) -> Value:
    name = _mnemonic(call)
    shape = ROWS[name].shape
    count = 1 if "1" in shape else 2
    call.require(len(call.results) == 1 and len(call.args) == count + ("i" in shape))
    call.require(_are_registers(call.type, *call.types[:count]) and ("H" not in shape or call.type.bits == 128))
    most = 255 if not name.startswith("cmp") else 31 if "avx" in call.t.target.features else 7
    byte = [call.t.constant(I32, call.number(count, 0, most))] if "i" in shape else []
    return _each(call, name, call.args[:count] + byte, call.type)


def _sums_of_distances(call: Call) -> Value:
    """Each half has three bits of the immediate to itself."""
    t, bytes = call.t, vector(32, I8)
    call.require(call.results == [vector(16, I16)] and call.types[:2] == [bytes] * 2 and len(call.args) == 3)
    halves = []
    for half in (0, 1):
        args = [call.shuffle(arg, None, range(16 * half, 16 * half + 16)) for arg in call.args[:2]]
        halves.append(
            _each(call, "mpsadbw", [*args, t.constant(I32, call.number(2, 0, 255) >> 3 * half)], vector(8, I16))
        )
    return call.concatenate(halves)


def _first_lane_only(call: Call) -> Value:
    call.require(call.results == call.types == [vector(4, F32)])
    return _each(call, _mnemonic(call), call.args * 2, call.type)


def _shift(call: Call) -> Value:
    """All lanes by one count, which may exceed their width."""
    t, name, type = call.t, _mnemonic(call)[:4], call.type
    call.require(len(call.args) == 2 and call.results == call.types[:1] and _are_registers(type))
    call.require(LETTERS[type.element.bits] == call.name[-1] and type.element in _LANES[:4])
    value, count = call.args
    call.require(count.type is I32 or (count.type.bits == 128 and count.type.count))
    if count.kind == CONSTANT:
        last = type.element.bits - 1
        is_gone = count.unsigned > last and name != "psra"
        return t.constant(type, 0) if is_gone else t.binary(_SHIFTS[name], value, min(count.unsigned, last))
    if count.type.count:
        count = t.build(G.EXTRACT_LANE, I64, [t.bitcast(count, vector(2, I64)), t.constant(I64, 0)])
    return _each(call, name + call.name[-1], [value, t.splat(vector(type.bits // 64, I64), t.zext(count, I64))], type)


def _from_doubles(call: Call) -> Value:
    """Half of the result is zero, unless it has four lanes to convert."""
    t, name = call.t, _mnemonic(call)
    call.require(len(call.results) == len(call.args) == 1 and _are_registers(call.type) and call.type.count == 4)
    call.require(call.type.bits == 128 and call.types[0] in (vector(2, F64), vector(4, F64)))
    pairs = [call.shuffle(call.args[0], None, [at, at + 1]) for at in range(0, call.types[0].count, 2)]
    low, *high = (_each(call, name, [pair], call.type) for pair in pairs)
    return call.shuffle(low, high[0] if high else t.constant(call.type, 0), [0, 1, 4, 5])


def _first_lane(call: Call, index: int) -> Value:
    call.require(call.types[index] in (vector(4, F32), vector(2, F64)))
    return call.t.build(G.EXTRACT_LANE, call.types[index].element, [call.args[index], call.t.constant(I64, 0)])


def _to_integer(call: Call) -> Value:
    call.require(call.results in ([I32], [I64]) and len(call.args) == 1)
    lane = _first_lane(call, 0)
    return call.t.machine(_conversion(lane.type is F64, call.type.bits, "cvtt" in call.name), lane)


def _compare_first(call: Call) -> Value:
    call.require(call.results == [I32] and len(call.args) == 2 and call.types[0] is call.types[1])
    op = _COMPARISONS[call.name.split(".")[1].partition("comi")[2]]
    return call.t.zext(call.t.binary(op, _first_lane(call, 0), _first_lane(call, 1)), I32)


def _as_integers(call: Call, value: Value) -> Value:
    call.require(_are_registers(value.type))
    return call.t.bitcast(value, vector(value.type.count, integer(value.type.element.bits)))


def _negative(call: Call, value: Value) -> Value:
    return call.t.binary(G.SLT, _as_integers(call, value), 0)


def _signs(call: Call) -> Value:
    call.require(call.results == [I32] and len(call.args) == 1)
    return call.t.zext(call.t.bitcast(_negative(call, call.args[0]), integer(call.types[0].count)), I32)


def _blend(call: Call) -> Value:
    call.require(call.types == call.results * 3 and len(call.args) == 3)
    return call.t.select(_negative(call, call.args[2]), call.args[1], call.args[0])


def _test(call: Call) -> Value:
    """Whether the second has no bit in common with the first (z), none beyond it (c), or neither holds (nzc)."""
    t, kind = call.t, call.name.split(".")[1].partition("test")[2]
    call.require(call.results == [I32] and len(call.args) == 2 and call.types[0] is call.types[1])
    first, second = (_as_integers(call, arg) for arg in call.args)

    def has_any(bits: Value) -> Value:
        if "vtest" in call.name:
            lanes = t.binary(G.SLT, bits, 0)
        else:
            lanes = t.binary(G.NE, t.bitcast(bits, vector(bits.type.bits // 32, I32)), 0)
        return t.zext(t.build(G.REDUCE, I1, [lanes], None, G.OR.name), I32)

    common, beyond = has_any(t.and_(first, second)), has_any(t.and_(t.xor(first, -1), second))
    return t.and_(common, beyond) if kind == "nzc" else t.xor(common if kind == "z" else beyond, 1)


def _permute(call: Call) -> Value:
    """Each half of the source is offered to both halves of the result."""
    t, type = call.t, call.type
    call.require(call.results in ([vector(8, I32)], [vector(8, F32)]) and call.types == [type, vector(8, I32)])
    source, indices = call.args
    low, high = (
        _each(call, "permilps", [call.shuffle(source, None, [*range(at, at + 4)] * 2), indices], type) for at in (0, 4)
    )
    return t.select(t.binary(G.SLT, t.shl(indices, 29), 0), high, low)


def _masked(op: Op, call: Call) -> Value | None:
    t, loads = call.t, op is G.GATHER
    call.require(len(call.args) == 3 - loads and len(call.results) == loads and call.types[0] is I64)
    type, mask = call.type if loads else call.types[2], _negative(call, call.args[1])
    call.require(_are_registers(type) and type.count == mask.type.count)
    access = Access(type.element.bits // 8, 1)
    if loads:
        return t.build(op, type, [call.args[0], mask, t.constant(type, 0)], access)
    t.effect(op, [call.args[2], call.args[0], mask], access)
    return None


def _gather(call: Call) -> Value:
    """As many lanes as both the result and the indices have. Any others are zero."""
    t, type = call.t, call.type
    call.require(len(call.args) == 5 and call.results == [call.types[0]] == [call.types[3]] and call.types[1] is I64)
    call.require(_are_registers(call.types[2]) and call.types[2].element in (I32, I64))
    count = min(type.count, call.types[2].count)
    fallback, indices, mask = (
        call.shuffle(one, None, range(count)) for one in (*call.args[:3:2], _negative(call, call.args[3]))
    )
    pointers = vector(count, I64)
    addresses = t.add(t.splat(pointers, call.args[1]), t.mul(t.sext(indices, pointers), call.number(4, 1, 8)))
    gathered = t.build(G.GATHER, fallback.type, [addresses, mask, fallback], Access(type.element.bits // 8, 1))
    return call.shuffle(gathered, t.constant(fallback.type, 0), [min(at, count) for at in range(type.count)])


def _alternating(call: Call) -> Value:
    """A fused product, less the third source in even lanes and plus it in odd ones."""
    t, count = call.t, call.type.count
    call.require(call.types == call.results * 3 and _are_registers(call.type) and call.type.element in (F32, F64))
    third = call.shuffle(t.unary(G.FNEG, call.args[2]), call.args[2], [at + at % 2 * count for at in range(count)])
    return t.apply(G.FMA, call.type, [*call.args[:2], third])


def _load(call: Call) -> Value:
    call.require(call.types == [I64] and len(call.results) == 1 and _are_registers(call.type))
    return call.t.load(call.type, call.args[0], Access(call.type.bits // 8, 1))


def _nothing(call: Call) -> None:
    """The pass "clear-upper" does that wherever it is needed."""
    call.require(not call.results and not call.args)


_FAMILIES: dict[str, Family] = {
    " ".join(_DIRECT): _direct,
    "avx2.mpsadbw": _sums_of_distances,
    "sse.rcp.ss sse.rsqrt.ss": _first_lane_only,
    _spelled("sse2. avx2.", "psll psrl", "- i", ".w .d .q"): _shift,
    _spelled("sse2. avx2.", "psra", "- i", ".w .d"): _shift,
    _spelled("sse2.cvt", "pd2ps pd2dq tpd2dq")
    + " avx.cvt.pd2.ps.256 avx.cvt.pd2dq.256 avx.cvtt.pd2dq.256": _from_doubles,
    _spelled("sse.cvtss sse.cvttss sse2.cvtsd sse2.cvttsd", "2si 2si64"): _to_integer,
    _spelled("sse.comi sse.ucomi", " ".join(_COMPARISONS), ".ss"): _compare_first,
    _spelled("sse2.comi sse2.ucomi", " ".join(_COMPARISONS), ".sd"): _compare_first,
    "sse.movmsk.ps sse2.movmsk.pd sse2.pmovmskb.128 avx.movmsk.ps.256 avx.movmsk.pd.256 avx2.pmovmskb": _signs,
    "sse41.pblendvb sse41.blendvps sse41.blendvpd avx.blendv.ps.256 avx.blendv.pd.256 avx2.pblendvb": _blend,
    _spelled("sse41.ptest", "z c nzc") + " " + _spelled("avx.ptest", "z c nzc", ".256"): _test,
    _spelled("avx.vtest", "z c nzc", ".ps .pd", "- .256"): _test,
    "avx2.permd avx2.permps": _permute,
    _spelled("avx.maskload.ps avx.maskload.pd avx2.maskload.d avx2.maskload.q", "- .256"): partial(_masked, G.GATHER),
    _spelled("avx.maskstore.ps avx.maskstore.pd avx2.maskstore.d avx2.maskstore.q", "- .256"): partial(
        _masked, G.SCATTER
    ),
    _spelled("avx2.gather", ".d .q", ".d .q .ps .pd", "- .256"): _gather,
    _spelled("fma.vfmaddsub", ".ps .pd", "- .256"): _alternating,
    "sse3.ldu.dq avx.ldu.dq.256": _load,
    "avx.vzeroupper": _nothing,
}
INTRINSICS = shared.table("x86.", [F32, F64, F128], _FAMILIES)
