"""The instructions, by the feature that brings them and by their form. Each is declared when first asked for.

A row gives the sources, and then names with their extended opcodes. `*` stands for the letters b, h, w and d in turn,
with an opcode for each that there is. The manual counts elements from the most significant.
"""

from functools import cache

from backsaw.ir.types import F64, F128
from backsaw.mir.ops import CHEAP, Field, Op
from backsaw.select.sequences import sequence
from backsaw.stdlib import NamedTuple
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.vsx.fields import declare, extended, vector

LETTERS = {8: "b", 16: "h", 32: "w", 64: "d"}
ALTIVEC, VSX, POWER8, POWER9, CRYPTO = "altivec", "vsx", "power8-vector", "power9-vector", "crypto"
_VX, _XX3, _XX2 = (4, 0), (60, 3), (60, 2)  # a form's primary opcode, and where its extended one goes

# These treat each doubleword alike, and apart from the other.
_LANEWISE = [
    (ALTIVEC, _VX, "ab", "vaddu*m 0,64,128 vsubu*m 1024,1088,1152 vaddu*s 512,576,640 vadds*s 768,832,896"),
    (ALTIVEC, _VX, "ab", "vsubu*s 1536,1600,1664 vsubs*s 1792,1856,1920 vavgu* 1026,1090,1154 vavgs* 1282,1346,1410"),
    (ALTIVEC, _VX, "ab", "vmaxu* 2,66,130 vmaxs* 258,322,386 vminu* 514,578,642 vmins* 770,834,898"),
    (ALTIVEC, _VX, "ab", "vrl* 4,68,132 vsl* 260,324,388 vsr* 516,580,644 vsra* 772,836,900"),
    (ALTIVEC, _VX, "ab", "vcmpequ* 6,70,134 vcmpgtu* 518,582,646 vcmpgts* 774,838,902"),
    (ALTIVEC, _VX, "ab", "vmulou* 8,72 vmulos* 264,328 vmuleu* 520,584 vmules* 776,840 vaddcuw 384 vsubcuw 1408"),
    (ALTIVEC, _VX, "ab", "vand 1028 vandc 1092 vor 1156 vxor 1220 vnor 1284 vsum4ubs 1544 vsum4sbs 1800 vsum4shs 1608"),
    (ALTIVEC, _VX, "ab", "vaddfp 10 vsubfp 74 vmaxfp 1034 vminfp 1098 vcmpeqfp 198 vcmpgefp 454 vcmpgtfp 710"),
    (ALTIVEC, _VX, "ab", "vcmpbfp 966"),
    (ALTIVEC, _VX, "b", "vrefp 266 vrsqrtefp 330 vrfin 522 vrfiz 586 vrfip 650 vrfim 714 vexptefp 394 vlogefp 458"),
    (ALTIVEC, _VX, "bn", "vcfux 778 vcfsx 842 vctuxs 906 vctsxs 970"),
    (ALTIVEC, _VX, "s", "vspltis* 780,844,908"),
    (ALTIVEC, _VX, "abc", "vmhaddshs 32 vmhraddshs 33 vmladduhm 34 vmsumubm 36 vmsummbm 37 vmsumuhm 38 vmsumuhs 39"),
    (ALTIVEC, _VX, "abc", "vmsumshm 40 vmsumshs 41 vsel 42"),
    (ALTIVEC, _VX, "acb", "vmaddfp 46 vnmsubfp 47"),
    (VSX, _XX3, "ab", "xvaddsp 64 xvsubsp 72 xvmulsp 80 xvdivsp 88 xvadddp 96 xvsubdp 104 xvmuldp 112 xvdivdp 120"),
    (VSX, _XX3, "ab", "xvmaxsp 192 xvminsp 200 xvmaxdp 224 xvmindp 232 xvcpsgnsp 208 xvcpsgndp 240"),
    (VSX, _XX3, "ab", "xvcmpeqsp 67 xvcmpgtsp 75 xvcmpgesp 83 xvcmpeqdp 99 xvcmpgtdp 107 xvcmpgedp 115"),
    (VSX, _XX3, "+ab", "xvmaddasp 65 xvmaddadp 97 xvmsubasp 81 xvmsubadp 113 xvmaddmsp 73 xvmaddmdp 105"),
    (VSX, _XX3, "+ab", "xvmsubmsp 89 xvmsubmdp 121 xvnmsubasp 209 xvnmsubadp 241 xvnmaddasp 193 xvnmaddadp 225"),
    (VSX, _XX2, "b", "xvsqrtsp 139 xvsqrtdp 203 xvabssp 409 xvabsdp 473 xvnegsp 441 xvnegdp 505"),
    (VSX, _XX2, "b", "xvcvsxwsp 184 xvcvuxwsp 168 xvcvsxddp 504 xvcvuxddp 488 xvcvspsxws 152 xvcvspuxws 136"),
    (VSX, _XX2, "b", "xvcvdpsxds 472 xvcvdpuxds 456 xvrspi 137 xvrspiz 153 xvrspip 169 xvrspim 185 xvrspic 171"),
    (VSX, _XX2, "b", "xvrdpi 201 xvrdpiz 217 xvrdpip 233 xvrdpim 249 xvrdpic 235 xvresp 154 xvredp 218"),
    (VSX, _XX2, "b", "xvrsqrtesp 138 xvrsqrtedp 202 xvcvdpsxws 216 xvcvdpuxws 200 xvcvsxwdp 248 xvcvuxwdp 232"),
    (VSX, _XX2, "b", "xvcvsxdsp 440 xvcvuxdsp 424 xvcvspsxds 408 xvcvspuxds 392 xvcvspdp 457 xvcvdpsp 393"),
    (POWER8, _VX, "ab", "vaddudm 192 vsubudm 1216 vmaxud 194 vmaxsd 450 vminud 706 vminsd 962 vrld 196 vsld 1476"),
    (POWER8, _VX, "ab", "vsrd 1732 vsrad 964 vcmpequd 199 vcmpgtud 711 vcmpgtsd 967 vmuluwm 137 vmulouw 136"),
    (POWER8, _VX, "ab", "vmulosw 392 vmuleuw 648 vmulesw 904 vorc 1348 vnand 1412 veqv 1668 vmrgew 1932 vmrgow 1676"),
    (POWER8, _VX, "b", "vclz* 1794,1858,1922,1986 vpopcnt* 1795,1859,1923,1987 vgbbd 1292"),
    (POWER8, _XX3, "ab", "xxleqv 186"),
    (POWER9, _VX, "ab", "vabsdu* 1027,1091,1155 vcmpne* 7,71,135 vcmpnez* 263,327,391 vrl*nm ,,389,453 vbpermd 1484"),
    (POWER9, _VX, "ab+", "vrl*mi ,,133,197"),
    (POWER9, _VX, "b", "vneg* ,,6:1538,7:1538 vprtyb* ,,8:1538,9:1538 vctz* 28:1538,29:1538,30:1538,31:1538"),
    (POWER9, _VX, "b", "vextsb2w 16:1538 vextsh2w 17:1538 vextsb2d 24:1538 vextsh2d 25:1538 vextsw2d 26:1538"),
    (POWER9, _XX3, "ab", "xviexpsp 216 xviexpdp 248"),
    (POWER9, _XX2, "b", "xvxexpdp 475 xvxsigdp 1:475 xvxexpsp 8:475 xvxsigsp 9:475 xvcvhpsp 24:475 xvcvsphp 25:475"),
    (POWER9, _XX2, "bk", "xvtstdcsp 426 xvtstdcdp 490"),
    (POWER9, _XX2, "i", "xxspltib 180"),
]
_ACROSS = [
    (ALTIVEC, _VX, "ab", "vmrgh* 12,76,140 vmrgl* 268,332,396 vpku*um ,14,78 vpku*us ,142,206 vpks*us ,270,334"),
    (ALTIVEC, _VX, "ab", "vpks*ss ,398,462 vpkpx 782 vsl 452 vsr 708 vslo 1036 vsro 1100 vsum2sws 1672 vsumsws 1928"),
    (ALTIVEC, _VX, "b", "vupkhs* 526,590 vupkls* 654,718 vupkhpx 846 vupklpx 974"),
    (ALTIVEC, _VX, "bn", "vsplt* 524,588,652"),
    (ALTIVEC, _VX, "abc", "vperm 43"),
    (ALTIVEC, _VX, "abo", "vsldoi 44"),
    (VSX, _XX3, "abm", "xxpermdi 10"),
    (POWER8, _VX, "ab", "vpkudum 1102 vpkudus 1230 vpksdus 1358 vpksdss 1486 vbpermq 1356 vaddcuq 320 vsubcuq 1344"),
    (POWER8, _VX, "abc", "vaddeuqm 60 vaddecuq 61 vsubeuqm 62 vsubecuq 63 vpermxor 45"),
    (POWER8, _VX, "ab", "vpmsum* 1032,1096,1160,1224"),
    (POWER8, _VX, "b", "vupkhsw 1614 vupklsw 1742"),
    (CRYPTO, _VX, "ab", "vcipher 1288 vcipherlast 1289 vncipher 1352 vncipherlast 1353"),
    (CRYPTO, _VX, "a", "vsbox 1480"),
    (CRYPTO, _VX, "auv", "vshasigma* ,,1666,1730"),
    (POWER9, _VX, "ab", "vslv 1860 vsrv 1796"),
    (POWER9, _VX, "abc", "vmsumudm 35"),
    (POWER9, _VX, "b", "vprtybq 10:1538"),
    (POWER9, _XX2, "bx", "xxextractuw 165"),
    (POWER9, _XX2, "+bx", "xxinsertw 181"),
]
_OTHERS = {
    "+": Field("old", type=F128, tied=0),
    "n": Field("n", [(0, 5, 16)], low=0, high=31),
    "s": Field("n", [(0, 5, 16)], low=-16, high=15),
    "o": Field("n", [(0, 4, 6)], low=0, high=15),
    "m": Field("n", [(0, 2, 8)], low=0, high=3),
    "i": Field("n", [(0, 8, 11)], low=0, high=255),
    "k": Field("n", [(0, 5, 16), (5, 1, 2), (6, 1, 6)], low=0, high=127),
    "x": Field("n", [(0, 4, 16)], low=0, high=12),
    "u": Field("st", [(0, 1, 15)], low=0, high=1),
    "v": Field("six", [(0, 4, 11)], low=0, high=15),
}


class Row(NamedTuple):
    feature: str
    is_extended: bool  # it numbers registers as VSX does
    sources: str
    bits: int
    is_lanewise: bool


def _bits(form: tuple[int, int], code: str) -> int:
    """`a:b` has `a` in place of a first source."""
    more, _, own = code.rpartition(":")
    return form[0] << 26 | int(more or 0) << 16 | int(own) << form[1]


ROWS = {
    name.replace("*", letter): Row(feature, form is not _VX, sources, _bits(form, code), rows is _LANEWISE)
    for rows in (_LANEWISE, _ACROSS)
    for feature, form, sources, text in rows
    for name, codes in zip(text.split()[::2], text.split()[1::2], strict=True)
    for letter, code in zip(LETTERS.values(), codes.split(","), strict=False)
    if code
}
DECLARED: set[Op] = set()


def _own(op: Op) -> Op:
    DECLARED.add(op)
    return op


@cache
def vsx(name: str) -> Op:
    row = ROWS[name]
    register = extended if row.is_extended else vector
    args = [_OTHERS.get(letter) or register(letter) for letter in row.sources]
    return _own(declare(name, row.bits, [register("t")], args, CHEAP * (row.sources in ("s", "i"))))


@cache
def summarising(name: str, has_mfocrf: bool) -> Op:
    """A comparison whose first result has cr6 in its bits 4 to 7: bit 7 if it held in every lane, bit 5 if in none."""
    op = vsx(name)
    recording = Op(op.syntax.replace(" ", ". ", 1), op.defs, op.args, op.bits | 1 << (9 if name[0] == "x" else 10))
    read = Op("mfocrf %{rt}, 2", [P.rt], [], P.MFCR.bits | 0x102 << 12) if has_mfocrf else P.MFCR
    return _own(sequence(f"{name}.p", [P.rt, *op.defs], op.args, recording(*op.defs, *op.args), read(P.rt)))


# Between scalars and the more significant doubleword, or its less significant word; a float is its other word.
_t, _b, _float = extended("t"), extended("b"), {name: extended(name, F64) for name in "tab"}
FROM_GENERAL, TO_GENERAL = {}, {}
for _width, _suffix, _code in [(32, "wz", 115), (64, "d", 51)]:
    FROM_GENERAL[_width] = _own(declare(f"mtvsr{_suffix}", 31 << 26 | _code + 128 << 1, [_t], [P.ra]))
    TO_GENERAL[_width] = _own(declare(f"mfvsr{_suffix}", 31 << 26 | _code << 1, [P.ra], [_t]))
FROM_SINGLE = _own(declare("xscvdpspn", 60 << 26 | 267 << 2, [_t], [_float["b"]]))
TO_SINGLE = _own(declare("xscvspdpn", 60 << 26 | 331 << 2, [_float["t"]], [_b]))
FROM_DOUBLES = _own(declare("xxpermdi", 60 << 26 | 10 << 3, [_t], [_float["a"], _float["b"], _OTHERS["m"]]))
TO_DOUBLE = _own(declare("xxpermdi", 60 << 26 | 10 << 3, [_float["t"]], [extended("a"), _b, _OTHERS["m"]]))
SPLAT_GENERAL = _own(declare("mtvsrws", 31 << 26 | 403 << 1, [_t], [P.ra]))
# How many bytes at either end have a clear last bit.
CLEAR_BYTES = {
    name: _own(declare(name, _bits(_VX, code), [P.rt], [vector("b")]))
    for name, code in [("vclzlsbb", "1538"), ("vctzlsbb", "1:1538")]
}
