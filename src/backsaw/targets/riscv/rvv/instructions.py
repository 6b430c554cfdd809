"""V's instructions. A program uses few of their thousands of variants, so each `Op` is made on demand."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from backsaw.ir.types import F32, I32, Type
from backsaw.mir.code import Instr
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import CHEAP, EFFECTS, LOADS, STORES, WRITES_LAST, Field, Op
from backsaw.targets.riscv.instructions import rd, rs1
from backsaw.targets.riscv.rvv.registers import MASK, SIZES, V


class Form(NamedTuple):
    """Each of `sources` is a field's name and a letter: vector, x or f register, signed or unsigned immediate."""

    bits: int
    sources: tuple[tuple[str, str], ...]
    traits: str = ""
    flags: int = 0


# Traits. APART: the result overlaps no source. CARRIES: v0 is an operand, not a mask. Some round by frm, some by vxrm.
APART, ACCUMULATES, CARRIES, FLOAT_ROUNDS, FIXED_ROUNDS = "!+cr~"
TAIL_AGNOSTIC = 1  # in the policy of an intrinsic
UNMASKED = 1 << 25
FORMS: dict[str, Form] = {}
_PLACES = {"vd": 7, "vs1": 15, "vs2": 20}
_FUNCT3 = {"Iv": 0, "Fv": 1, "Mv": 2, "Ii": 3, "Iu": 3, "Ix": 4, "Ff": 5, "Mx": 6}


def _binary(space: str, kinds: str, names: str, traits: str = "", spelling: str = "v{}") -> None:
    """`names` are mnemonics, each with its funct6."""
    for entry in names.split():
        name, code = entry.split(":")
        for kind in kinds:
            sources = (("vs2", "v"), ("vs1", kind))[:: -1 if ACCUMULATES in traits else 1]
            bits = int(code) << 26 | _FUNCT3[space + kind] << 12 | 0x57
            FORMS[f"{name}.{spelling.format(kind.replace('u', 'i'))}"] = Form(bits, sources, traits)


def _unary(space: str, code: int, names: str, traits: str = "", source: tuple[str, str] = ("vs2", "v")) -> None:
    """Each of `names` has the number that stands where another source would."""
    for entry in names.split():
        name, number = entry.split(":")
        FORMS[name] = Form(code << 26 | int(number) << 15 | _FUNCT3[space] << 12 | 0x57, (source,), traits)


_binary("I", "vxi", "vadd:0 vand:9 vor:10 vxor:11 vsaddu:32 vsadd:33 vmseq:24 vmsne:25 vmsleu:28 vmsle:29")
_binary("I", "vx", "vsub:2 vminu:4 vmin:5 vmaxu:6 vmax:7 vssubu:34 vssub:35 vmsltu:26 vmslt:27")
_binary("I", "xi", "vrsub:3 vmsgtu:30 vmsgt:31")
_binary("I", "vxu", "vsll:37 vsrl:40 vsra:41")
_binary("I", "vxu", "vssrl:42 vssra:43", FIXED_ROUNDS)
_binary("I", "vx", "vsmul:39", FIXED_ROUNDS)
_binary("I", "vxu", "vnsrl:44 vnsra:45", APART, "w{}")
_binary("I", "vxu", "vnclipu:46 vnclip:47", APART + FIXED_ROUNDS, "w{}")
_binary("I", "vxi", "vadc:16 vmadc:17 vmerge:23", CARRIES, "v{}m")
_binary("I", "vx", "vsbc:18 vmsbc:19", CARRIES, "v{}m")
_binary("I", "vxi", "vmadc:17")
_binary("I", "vx", "vmsbc:19")
_binary("I", "vxu", "vrgather:12", APART)
_binary("I", "v", "vrgatherei16:14", APART)
_binary("I", "xu", "vslideup:14", APART)
_binary("I", "xu", "vslidedown:15")
_binary("I", "v", "vwredsumu:48 vwredsum:49", "", "vs")
_binary("M", "v", "vredsum:0 vredand:1 vredor:2 vredxor:3 vredminu:4 vredmin:5 vredmaxu:6 vredmax:7", "", "vs")
_binary("M", "vx", "vaaddu:8 vaadd:9 vasubu:10 vasub:11", FIXED_ROUNDS)
_binary("M", "x", "vslide1up:14", APART)
_binary("M", "x", "vslide1down:15")
_binary("M", "v", "vcompress:23", APART, "vm")
_binary("M", "v", "vmandn:24 vmand:25 vmor:26 vmxor:27 vmorn:28 vmnand:29 vmnor:30 vmxnor:31", "", "mm")
_binary("M", "vx", "vdivu:32 vdiv:33 vremu:34 vrem:35 vmulhu:36 vmul:37 vmulhsu:38 vmulh:39")
_binary("M", "vx", "vmadd:41 vnmsub:43 vmacc:45 vnmsac:47", ACCUMULATES)
_binary("M", "vx", "vwaddu:48 vwadd:49 vwsubu:50 vwsub:51 vwmulu:56 vwmulsu:58 vwmul:59", APART)
_binary("M", "vx", "vwaddu:52 vwadd:53 vwsubu:54 vwsub:55", APART, "w{}")
_binary("M", "vx", "vwmaccu:60 vwmacc:61 vwmaccsu:63", APART + ACCUMULATES)
_binary("M", "x", "vwmaccus:62", APART + ACCUMULATES)
_binary("F", "vf", "vfadd:0 vfsub:2 vfdiv:32 vfmul:36", FLOAT_ROUNDS)
_binary("F", "f", "vfrdiv:33 vfrsub:39", FLOAT_ROUNDS)
_binary("F", "vf", "vfmin:4 vfmax:6 vfsgnj:8 vfsgnjn:9 vfsgnjx:10 vmfeq:24 vmfle:25 vmflt:27 vmfne:28")
_binary("F", "f", "vmfgt:29 vmfge:31 vfslide1down:15")
_binary("F", "f", "vfslide1up:14", APART)
_binary("F", "f", "vfmerge:23", CARRIES, "vfm")
_binary("F", "v", "vfredusum:1 vfredosum:3 vfwredusum:49 vfwredosum:51", FLOAT_ROUNDS, "vs")
_binary("F", "v", "vfredmin:5 vfredmax:7", "", "vs")
_binary("F", "vf", "vfmadd:40 vfnmadd:41 vfmsub:42 vfnmsub:43", ACCUMULATES + FLOAT_ROUNDS)
_binary("F", "vf", "vfmacc:44 vfnmacc:45 vfmsac:46 vfnmsac:47", ACCUMULATES + FLOAT_ROUNDS)
_binary("F", "vf", "vfwadd:48 vfwsub:50 vfwmul:56", APART + FLOAT_ROUNDS)
_binary("F", "vf", "vfwadd:52 vfwsub:54", APART + FLOAT_ROUNDS, "w{}")
_binary("F", "vf", "vfwmacc:60 vfwnmacc:61 vfwmsac:62 vfwnmsac:63", APART + ACCUMULATES + FLOAT_ROUNDS)
_unary("Mv", 16, "vmv.x.s:0 vcpop.m:16 vfirst.m:17")
_unary("Mv", 18, "vzext.vf8:2 vsext.vf8:3 vzext.vf4:4 vsext.vf4:5 vzext.vf2:6 vsext.vf2:7", APART)
_unary("Mv", 20, "vmsbf.m:1 vmsof.m:2 vmsif.m:3 viota.m:16", APART)
_unary("Fv", 16, "vfmv.f.s:0")
_unary("Fv", 18, "vfcvt.xu.f.v:0 vfcvt.x.f.v:1 vfcvt.f.xu.v:2 vfcvt.f.x.v:3", FLOAT_ROUNDS)
_unary("Fv", 18, "vfwcvt.xu.f.v:8 vfwcvt.x.f.v:9", APART + FLOAT_ROUNDS)
_unary("Fv", 18, "vfwcvt.f.xu.v:10 vfwcvt.f.x.v:11 vfwcvt.f.f.v:12 vfncvt.rod.f.f.w:21", APART)
_unary("Fv", 18, "vfncvt.xu.f.w:16 vfncvt.x.f.w:17 vfncvt.f.xu.w:18 vfncvt.f.x.w:19", APART + FLOAT_ROUNDS)
_unary("Fv", 18, "vfncvt.f.f.w:20", APART + FLOAT_ROUNDS)
_unary("Fv", 19, "vfsqrt.v:0 vfrec7.v:5", FLOAT_ROUNDS)
_unary("Fv", 19, "vfrsqrt7.v:4 vfclass.v:16")
for _kind in "vxi":
    _unary("I" + _kind, 23, f"vmv.v.{_kind}:0", source=("vs1", _kind))
_unary("Ff", 23, "vfmv.v.f:0", source=("vs1", "f"))
_unary("Mx", 16, "vmv.s.x:0", source=("vs1", "x"))
_unary("Ff", 16, "vfmv.s.f:0", source=("vs1", "f"))
FORMS["vid.v"] = Form(0x5008A057, ())
FORMS["vlm.v"] = Form(0x00B00007, (("vs1", "x"),), "", LOADS)
FORMS["vsm.v"] = Form(0x00B00027, (("vd", "v"), ("vs1", "x")), "", STORES)


def access(loads: bool, mode: str, width: int, fields: int = 1) -> str:
    """Declares a load or a store. `mode` is empty, "s" with a stride, "ux" or "ox" with indices, or "ff"."""
    is_indexed, records = mode.endswith("x"), f"seg{fields}" if fields > 1 else ""
    before, after = ("", mode) if mode == "ff" else (mode, "")
    name = f"v{'l' if loads else 's'}{before}{records}e{'i' * is_indexed}{width}{after}.v"
    bits = fields - 1 << 29 | {"": 0, "ff": 0x10, "ux": 0x40, "s": 0x80, "ox": 0xC0}[mode] << 20
    bits |= {8: 0, 16: 5, 32: 6, 64: 7}[width] << 12 | (0x07 if loads else 0x27)
    values = [] if loads else [("vd" if at == 0 else f"field{at}", "v") for at in range(fields)]
    sources = (*values, ("vs1", "x"), *([("vs2", "v" if is_indexed else "x")] if before else []))
    FORMS[name] = Form(bits, sources, APART * (is_indexed and loads), LOADS if loads else STORES)
    return name


class Need(NamedTuple):
    """What an instruction asks of vtype. `lanes` are those for each 64 bits of VLEN. Zero stands for any."""

    lanes: int
    width: int
    keeps_tail: bool = False
    keeps_masked: bool = False


NEEDS: dict[Op, Need] = {}  # each takes its length as a last source, which has no field
DYNAMIC_ROUNDING = 7
SWAP_ROUNDING = Op("fsrmi {rd}, {mode}", [rd], [Field("mode", [(0, 5, 15)], low=0, high=4)], 0x00205073, EFFECTS)
SET_ROUNDING = Op("fsrm {rs1}", [], [rs1], 0x00201073, EFFECTS)
SET_FIXED_ROUNDING = Op("csrwi vxrm, {mode}", [], SWAP_ROUNDING.args, 0x00A05073, EFFECTS)
READ_BYTES = Op("csrr {rd}, vlenb", [rd], [], 0xC2202073)
READ_LENGTH = Op("csrr {rd}, vl", [rd], [], 0xC2002073)


def _field(name: str, kind: str, type: Type, is_masked: bool, first: int = -1) -> Field:
    place = [(0, 5, _PLACES[name])] if name in _PLACES else []
    if kind in "iu":
        return Field(name, place, low=-16 * (kind == "i"), high=15 if kind == "i" else 31)
    if type not in SIZES:
        return Field(name, place, type=F32 if kind == "f" else I32)
    return Field(name, place, type=type, registers=~int(is_masked), only=V[SIZES[type], first] if first >= 0 else None)


@cache
def instruction(
    name: str,
    results: tuple[Type, ...],
    sources: tuple[Type, ...],
    need: Need,
    is_masked: bool,
    has_old: bool,
    rounding: int,
    first: int,
) -> Op:
    """Its sources are those of its form, then the mask, then the result's old value.

    The fields of records lie in consecutive groups, from the register `first` on.
    """
    form = FORMS[name]

    def fixed(index: int, type: Type, is_field: bool) -> int:
        return first + index * SIZES[type] if first >= 0 and is_field else -1

    defs = [
        _field(f"field{at}" if at else "vd", "f" if name == "vfmv.f.s" else "x", type, is_masked, fixed(at, type, True))
        for at, type in enumerate(results)
    ]
    args = [
        _field(field, kind, type, is_masked, fixed(at, type, not field.startswith("vs")))
        for at, ((field, kind), type) in enumerate(zip(form.sources, sources, strict=True))
    ]
    shown = [f"{{{field.name}}}" for field in defs + args if not field.name.startswith("field")]
    if form.flags:
        shown[1] = f"({shown[1]})"
    if is_masked:
        shown.append("v0" if CARRIES in form.traits else "v0.t")
        args.append(Field("mask", type=MASK, only=V[1, 0]))
    is_apart = APART in form.traits or (results == (MASK,) and SIZES.get(sources[0], 1) > 1)
    if has_old and ".w" in name and name.startswith(("vw", "vfw")):
        is_apart = False  # the old value keeps the narrow source away, and the wide one may be the same
    if is_apart and not (has_old and first >= 0):
        defs = [field.but(early=True) for field in defs]
    flags = form.flags
    if has_old and first >= 0:
        args += [field.but(f"old{at}") for at, field in enumerate(defs)]
    elif has_old:
        args.append(Field("old", type=results[0], registers=defs[0].registers, tied=0))
        flags |= WRITES_LAST * (not is_apart)
    syntax, bits = f"{name} {', '.join(shown)}", form.bits | UNMASKED * (not is_masked)
    if name.endswith("ff.v"):
        op = _counting(Op(syntax, defs, args, bits, flags))
    else:
        op = Op(syntax, defs, args, bits, flags)
    if rounding != DYNAMIC_ROUNDING:
        op = _rounded(op, rounding, FLOAT_ROUNDS in form.traits)
    NEEDS[op] = need
    return op


def _rounded(op: Op, mode: int, is_float: bool) -> Op:
    """Sets the rounding mode for one instruction. No caller counts on vxrm."""

    def expand(e: Emitter, instr: Instr) -> None:
        e.emit(*((SWAP_ROUNDING, instr.defs[1], mode) if is_float else (SET_FIXED_ROUNDING, mode)))
        e.put(op, instr.defs[:1], instr.args)
        if is_float:
            e.emit(SET_ROUNDING, instr.defs[1])

    defs = [*op.defs, rd.but("saved", early=True)] if is_float else op.defs
    return Op(f"rounded{mode}.{op.syntax}", defs, op.args, 0, op.flags, size=12 if is_float else 8, expand=expand)


def _counting(load: Op) -> Op:
    """A load that may stop short of a fault also gives its length."""

    def expand(e: Emitter, instr: Instr) -> None:
        e.put(load, instr.defs[: len(load.defs)], instr.args, instr.access)
        e.emit(READ_LENGTH, instr.defs[len(load.defs)])

    return Op(f"counting.{load.syntax}", [*load.defs, rd], load.args, 0, load.flags | EFFECTS, size=8, expand=expand)


@cache
def anything(type: Type) -> Op:
    return Op("undefined {vd}", [Field("vd", type=type)], [], flags=CHEAP, size=0, expand=lambda e, instr: None)


def _show_type(code: int) -> str:
    group = ["m1", "m2", "m4", "m8", "", "mf8", "mf4", "mf2"][code & 7]
    return f"e{8 << (code >> 3 & 7)}, {group}, t{'ua'[code >> 6 & 1]}, m{'ua'[code >> 7 & 1]}"


def type_code(need: Need) -> int:
    group = (need.lanes * need.width).bit_length() - 7 & 7
    return (not need.keeps_masked) << 7 | (not need.keeps_tail) << 6 | need.width.bit_length() - 4 << 3 | group


_vtype = Field("vtype", [(0, 8, 20)], low=0, high=255, show=lambda value: _show_type(value.number))
_count = Field("count", [(0, 5, 15)], low=0, high=31)
SET_LENGTH = Op("vsetvli {rd}, {rs1}, {vtype}", [rd], [rs1.but(registers=~1), _vtype], 0x00007057, EFFECTS)
SET_TYPE = Op(SET_LENGTH.syntax, [rd], [rs1, _vtype], SET_LENGTH.bits, EFFECTS)  # from zero: all lanes, or the same
SET_SHORT_LENGTH = Op("vsetivli {rd}, {count}, {vtype}", [rd], [_count, _vtype], 0xC0007057, EFFECTS)
# How many lanes to take. It is pure until the pass "vector-lengths" makes it a vsetvli.
ASK_LENGTH = Op("length {rd}, {rs1}, {lanes}", [rd], [rs1.but(registers=~1), Field("lanes", low=1, high=64)])
