"""The intrinsics behind altivec.h. Most are the instruction of their name, and the header minds the byte order."""

from functools import partial

from backsaw.errors import Unsupported
from backsaw.ir.types import F32, F64, F128, I32, I64, Type
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Value
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.vsx.instructions import (
    ALTIVEC,
    CLEAR_BYTES,
    POWER9,
    ROWS,
    VSX,
    summarising,
    vsx,
)
from backsaw.targets.powerpc.vsx.transfers import access
from backsaw.vectors import intrinsics as shared
from backsaw.vectors.intrinsics import Call, Family

_CRYPTOGRAPHY = ("vcipher", "vncipher", "vsbox", "vshasigma", "vpmsum", "vpermxor")
_NAMES = [name for name in ROWS if not name.startswith(("vsplt", "xxsplt", "xxperm", "vsldoi", *_CRYPTOGRAPHY))]


def _needs(call: Call, feature: str) -> None:
    if feature not in call.t.target.features:
        raise Unsupported(f"the intrinsic {call.instruction.operands[0].name} needs the feature {feature}")


def _are_whole(*types: Type) -> bool:
    return all(type.count and type.bits == 128 for type in types)


def _instruction(call: Call) -> Value:
    name, args = call.name.removeprefix("crypto.").removesuffix(".be"), call.args.copy()
    _needs(call, ROWS[name].feature)
    op = vsx(name)
    call.require(len(call.results) == 1 and len(args) == len(op.args))
    call.require(_are_whole(call.type, *(arg.type for arg, own in zip(args, op.args, strict=True) if own.is_register)))
    if call.name == "crypto.vpermxor" and not call.t.target.big_endian:  # the header leaves this one's indices to us
        args[2] = call.t.xor(args[2], -1)
    return call.machine(op, call.type, args)


def _predicate(call: Call) -> Value:
    """Whether the comparison holds in no lane, in some, in all, or not in all."""
    t, name = call.t, call.name.removesuffix(".p")
    _needs(call, ROWS[name].feature)
    call.require(call.results == [I32] and len(call.args) == 3 and _are_whole(*call.types[1:]))
    kind, op = call.number(0, 0, 3), summarising(name, "mfocrf" in t.target.features)
    fields = t.machine(op, *(t.bitcast(arg, F128) for arg in call.args[1:]))
    return t.xor(t.and_(t.lshr(fields, 5 if kind < 2 else 7), 1), kind % 2)


def _addressed(call: Call, feature: str, more: int = 0) -> bool:
    """Checks a load or a store with so many arguments after its address, and tells which it is."""
    _needs(call, feature)
    loads = call.name[0] == "l"
    call.require(len(call.results) == loads and call.types[1 - loads :] == [call.t.word] * (1 + more))
    call.require(_are_whole(call.type if loads else call.types[0]))
    return loads


def _transfer(feature: str, align: int, call: Call) -> Value | None:
    """AltiVec's ignore the last four bits of their address. With ".be", the first element is the manual's."""
    t, loads = call.t, _addressed(call, feature)
    address, memory = t.and_(call.args[-1], -align), Access(16, align)

    def ordered(value: Value) -> Value:
        is_reversed = call.name.endswith(".be") and not t.target.big_endian
        return call.shuffle(value, None, range(value.type.count)[::-1]) if is_reversed else value

    if loads:
        return ordered(t.load(call.type, address, memory))
    t.store(ordered(call.args[0]), address, memory)
    return None


def _own_access(feature: str, registers: int, call: Call) -> Value | None:
    """Of one element, or of as many bytes as a second register says; or only the control for a permutation."""
    t, loads, op = call.t, _addressed(call, feature, registers - 1), access(call.name, registers)
    call.require(registers == 1 or t.word is I64)
    memory = None if call.name.startswith("lvs") else Access(16, 1, volatile=True)  # no pass can tell its bytes
    if loads:
        return t.bitcast(t.machine(op, *call.args, access=memory), call.type)
    t.machine(op, t.bitcast(call.args[0], F128), *call.args[1:], access=memory)
    return None


def _clear_bytes(call: Call) -> Value:
    _needs(call, POWER9)
    call.require(call.results == [I32] and len(call.args) == 1 and _are_whole(*call.types))
    return call.t.machine(CLEAR_BYTES[call.name], call.t.bitcast(call.args[0], F128))


def _scalar_extreme(call: Call) -> Value:
    _needs(call, VSX)
    call.require(call.results == [F64] and call.types == [F64, F64])
    return call.t.machine(P.XSMAXDP if call.name == "xsmaxdp" else P.XSMINDP, *call.args)


def _negated_difference(call: Call) -> Value:
    call.require(call.type.element in (F32, F64) and call.results * 3 == call.types)
    t, (x, y, z) = call.t, call.args
    return t.unary(G.FNEG, t.apply(G.FMA, call.type, [x, y, t.unary(G.FNEG, z)]))


def _stream_hint(call: Call) -> None:
    """It changes no result, so it is dropped."""
    call.require(not call.results)


def _families(start: str) -> dict[str, Family]:
    own = [name for name in _NAMES if name.startswith(start)]
    return {" ".join(own): _instruction, " ".join(f"{name}.p" for name in own if "cmp" in name): _predicate}


_ALTIVEC: dict[str, Family] = {
    " ".join(f"crypto.{name}" for name in [*ROWS, "vpermxor.be"] if name.startswith(_CRYPTOGRAPHY)): _instruction,
    "lvx lvxl stvx stvxl": partial(_transfer, ALTIVEC, 16),
    "lvsl lvsr lvebx lvehx lvewx stvebx stvehx stvewx": partial(_own_access, ALTIVEC, 1),
    " ".join(CLEAR_BYTES): _clear_bytes,
    "dss dssall dst dstst dststt dstt": _stream_hint,
}
_VSX: dict[str, Family] = {
    "lxvd2x lxvw4x stxvd2x stxvw4x lxvd2x.be lxvw4x.be stxvd2x.be stxvw4x.be": partial(_transfer, VSX, 1),
    "lxvl lxvll stxvl stxvll": partial(_own_access, POWER9, 2),
    "xsmaxdp xsmindp": _scalar_extreme,
}
INTRINSICS = shared.table("ppc.altivec.", [F128], _families("v") | _ALTIVEC)
INTRINSICS |= shared.table("ppc.vsx.", [F128], _families("x") | _VSX)
INTRINSICS |= shared.table("ppc.", [F128], {"fnmsub": _negated_difference})
