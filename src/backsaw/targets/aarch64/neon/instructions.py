"""The instructions, by the manual's classes of encodings. Each is declared when first asked for.

A row gives the shapes of the result and of the sources, and then names by opcode; `a/b` differ in the bit U.

    =  lanes of the width asked for, in a whole register or its first half      b  bytes, likewise
    w  a whole register of lanes twice as wide; "2" ends the name if the `=` are whole
    p  lanes twice as wide, in as many bytes as the `=`                         s  one lane, as a scalar
    +  the old result, which it changes       <  a shift to the left       >  one to the right       0  zero
"""

from collections.abc import Callable
from functools import cache

from backsaw.ir.types import F128, I32, I64, Type
from backsaw.mir.ops import CHEAP, LOADS, STORES, Field, Op
from backsaw.stdlib import NamedTuple
from backsaw.targets.aarch64.fields import general, vector
from backsaw.targets.aarch64.instructions import FLAGS, base

LETTERS = {8: "b", 16: "h", 32: "s", 64: "d"}
DECLARED: set[Op] = set()
_WHOLE, _SCALAR, _UNSIGNED, _SECOND_FLOAT = 1 << 30, 5 << 28, 1 << 29, 1 << 23
_OLD = Field("old", type=F128, tied=0)

# A class: its bits, where its opcode goes, and how it encodes the width.
_SAME, _SAME_FLOAT, _LOGIC = (0x0E200400, 11, "size"), (0x0E200400, 11, "float"), (0x0E201C00, 22, "")
_DIFFERENT, _PERMUTE, _SHIFT = (0x0E200000, 12, "size"), (0x0E000800, 12, "size"), (0x0F000400, 11, "")
_UNARY, _UNARY_FLOAT, _ON_BYTES = (0x0E200800, 12, "size"), (0x0E200800, 12, "float"), (0x0E205800, 22, "")
_ACROSS, _ACROSS_FLOAT, _PRECISION = (0x0E300800, 12, "size"), (0x0E300800, 12, "float"), (0x0E600800, 12, "")

# Among floats, `'` after an opcode sets the upper bit of the size.
_ROWS = [
    (_SAME, "===", "0 shadd/uhadd 1 sqadd/uqadd 2 srhadd/urhadd 4 shsub/uhsub 5 sqsub/uqsub 6 cmgt/cmhi 7 cmge/cmhs"),
    (_SAME, "===", "8 sshl/ushl 9 sqshl/uqshl 10 srshl/urshl 11 sqrshl/uqrshl 12 smax/umax 13 smin/umin 14 sabd/uabd"),
    (_SAME, "===", "16 add/sub 17 cmtst/cmeq 19 mul/pmul 20 smaxp/umaxp 21 sminp/uminp 22 sqdmulh/sqrdmulh 23 addp"),
    (_SAME, "=+==", "15 saba/uaba 18 mla/mls"),
    (_LOGIC, "bbb", "0 and/eor 1 bic 2 orr 3 orn"),
    (_LOGIC, "b+bb", "1 /bsl 2 /bit 3 /bif"),
    (_SAME_FLOAT, "===", "24 fmaxnm/fmaxnmp 24' fminnm/fminnmp 26 fadd/faddp 26' fsub/fabd 27 fmulx/fmul"),
    (_SAME_FLOAT, "===", "28 fcmeq/fcmge 28' /fcmgt 29 /facge 29' /facgt 30 fmax/fmaxp 30' fmin/fminp"),
    (_SAME_FLOAT, "===", "31 frecps/fdiv 31' frsqrts"),
    (_SAME_FLOAT, "=+==", "25 fmla 25' fmls"),
    (_DIFFERENT, "w==", "0 saddl/uaddl 2 ssubl/usubl 7 sabdl/uabdl 12 smull/umull 13 sqdmull 14 pmull"),
    (_DIFFERENT, "ww=", "1 saddw/uaddw 3 ssubw/usubw"),
    (_DIFFERENT, "=ww", "4 addhn/raddhn 6 subhn/rsubhn"),
    (_DIFFERENT, "w+==", "5 sabal/uabal 8 smlal/umlal 10 smlsl/umlsl"),
    (_PERMUTE, "===", "1 uzp1 2 trn1 3 zip1 5 uzp2 6 trn2 7 zip2"),
    (_UNARY, "==", "0 rev64/rev32 1 rev16 4 cls/clz 7 sqabs/sqneg 11 abs/neg"),
    (_UNARY, "==0", "8 cmgt.0/cmge.0 9 cmeq.0/cmle.0 10 cmlt.0"),
    (_UNARY, "=+=", "3 suqadd/usqadd"),
    (_UNARY, "p=", "2 saddlp/uaddlp"),
    (_UNARY, "p+=", "6 sadalp/uadalp"),
    (_UNARY, "=w", "18 xtn/sqxtun 20 sqxtn/uqxtn"),
    (_ON_BYTES, "bb", "0 cnt/mvn 1 /rbit"),
    (_UNARY_FLOAT, "==", "15' fabs/fneg 24 frintn/frinta 24' frintp 25 frintm/frintx 25' frintz/frinti 31' /fsqrt"),
    (_UNARY_FLOAT, "==", "26 fcvtns/fcvtnu 26' fcvtps/fcvtpu 27 fcvtms/fcvtmu 27' fcvtzs/fcvtzu 28 fcvtas/fcvtau"),
    (_UNARY_FLOAT, "==", "28' urecpe/ursqrte 29 scvtf/ucvtf 29' frecpe/frsqrte 31' frecpx"),
    (_UNARY_FLOAT, "==0", "12' fcmgt.0/fcmge.0 13' fcmeq.0/fcmle.0 14' fcmlt.0"),
    (_PRECISION, "=w", "22 fcvtn/fcvtxn"),
    (_PRECISION, "w=", "23 fcvtl"),
    (_ACROSS, "s=", "10 smaxv/umaxv 26 sminv/uminv 27 addv"),
    (_ACROSS_FLOAT, "s=", "12 /fmaxnmv 12' /fminnmv 15 /fmaxv 15' /fminv"),
    (_SHIFT, "==>", "0 sshr/ushr 4 srshr/urshr 28 scvtf.n/ucvtf.n 31 fcvtzs.n/fcvtzu.n"),
    (_SHIFT, "=+=>", "2 ssra/usra 6 srsra/ursra 8 /sri"),
    (_SHIFT, "==<", "10 shl 12 /sqshlu"),
    (_SHIFT, "=+=<", "10 /sli"),
    (_SHIFT, "=w>", "16 shrn/sqshrun 17 rshrn/sqrshrun 18 sqshrn/uqshrn 19 sqrshrn/uqrshrn"),
    (_SHIFT, "w=<", "20 sshll/ushll"),
]

# The widths of lane that each has, if not those that its shapes allow.
_LIMITED = {
    (8,): "pmul pmull rev16",
    (8, 16): "rev32",
    (8, 16, 32): """shadd uhadd srhadd urhadd shsub uhsub smax umax smin umin sabd uabd saba uaba mul mla mls smaxp
        umaxp sminp uminp rev64 cls clz""",
    (16, 32): "sqdmulh sqrdmulh sqdmull",
    (32,): "urecpe ursqrte fcvtn fcvtxn fcvtl",
    (32, 64): "scvtf.n ucvtf.n fcvtzs.n fcvtzu.n",
}


class Row(NamedTuple):
    bits: int
    sizing: str
    shapes: str
    widths: tuple[int, ...]


def _read_rows() -> dict[str, Row]:
    rows: dict[str, Row] = {}
    limits = {name: widths for widths, names in _LIMITED.items() for name in names.split()}
    for (bits, shift, sizing), shapes, text in _ROWS:
        usual = (8,) if "b" in shapes else (32, 64) if sizing == "float" else tuple(LETTERS)
        usual = tuple(width for width in usual if width < 64 or not set(shapes) & set("wps"))
        words = text.split()
        for code, names in zip(words[::2], words[1::2], strict=True):
            own = bits | int(code.rstrip("'")) << shift | _SECOND_FLOAT * code.endswith("'")
            for is_second, name in enumerate(names.split("/")):
                if name:
                    rows[name] = Row(own | _UNSIGNED * is_second, sizing, shapes, limits.get(name, usual))
    return rows


ROWS = _read_rows()


def _declare(syntax: str, defs: list[Field], args: list[Field], bits: int, flags: int = 0) -> Op:
    op = Op(syntax, defs, args, bits, flags)
    DECLARED.add(op)
    FLAGS.keepers.add(op)
    return op


def _lanes(name: str, width: int, is_whole: bool = True) -> Field:
    return vector(name, F128, f"v{{}}.{(128 if is_whole else 64) // width}{LETTERS[width]}")


def _size(width: int) -> int:
    return width.bit_length() - 4


@cache
def amount(direction: str, width: int) -> Field:
    if direction == "<":
        return Field("amount", [(0, 7, 16)], low=0, high=width - 1, encode=lambda number: width + number)
    return Field("amount", [(0, 7, 16)], low=1, high=width, encode=lambda number: 2 * width - number)


def _from_row(name: str, mnemonic: str, width: int, bits: int, shapes: str, spell: Callable[[str, str], Field]) -> Op:
    row = ROWS[name]
    bits |= row.bits | {"size": _size(width), "float": width == 64, "": 0}[row.sizing] << 22
    names, fields, written = iter(["rd", "rn", "rm"]), [], []
    for shape in shapes:
        if shape == "+":
            fields.append(_OLD)
        elif shape == "0":
            written.append("#0.0" if row.sizing == "float" else "#0")
        else:
            fields.append(amount(shape, width) if shape in "<>" else spell(next(names), shape))
            written.append(f"{'' if fields[-1].is_register else '#'}{{{fields[-1].name}}}")
    return _declare(f"{mnemonic} {', '.join(written)}", fields[:1], fields[1:], bits)


def _alone(name: str, width: int) -> Field:
    return vector(name, F128, LETTERS[width] + "{}")


@cache
def neon(name: str, width: int = 8, is_whole: bool = True) -> Op:
    """One that narrows into the second half keeps the first, so the old result is its first source."""

    def spell(field: str, shape: str) -> Field:
        lane = {"b": 8, "w": 2 * width, "p": 2 * width}.get(shape, width)
        return _alone(field, lane) if shape == "s" else _lanes(field, lane, is_whole or shape == "w")

    shapes = ROWS[name].shapes
    mnemonic = name.partition(".")[0] + "2" * (is_whole and "w" in shapes)
    shapes = "=+" + shapes[1:] if is_whole and shapes.startswith("=w") else shapes
    return _from_row(name, mnemonic, width, _WHOLE * is_whole, shapes, spell)


@cache
def scalar(name: str, width: int) -> Op:
    """The form for one lane, which only some have."""
    return _from_row(
        name,
        name.partition(".")[0],
        width,
        _SCALAR,
        ROWS[name].shapes,
        lambda field, shape: _alone(field, width << (shape == "w")),
    )


@cache
def to_general(name: str, result: Type, source: Type) -> Op:
    """A conversion such as fcvtns, into a general register."""
    mode = {"n": 0, "p": 8, "m": 16, "z": 24, "a": 4}[name[4]] | (name[5] == "u")
    bits = 0x1E200000 | (result is I64) << 31 | (source.bits == 64) << 22 | mode << 16
    return _declare(f"{name} {{rd}}, {{rn}}", [general("rd", result)], [vector("rn", source)], bits)


# Single lanes


def _lane(name: str, width: int) -> Field:
    return vector(name, F128, f"v{{}}.{LETTERS[width]}")


class Lanes:
    """The instructions that name one lane of this width."""

    def __init__(self, width: int) -> None:
        size, last = _size(width), 128 // width - 1
        index = self.index = Field("index", [(0, 4 - size, 17 + size)], low=0, high=last)
        other = self.other = Field("other", [(0, 4 - size, 11 + size)], low=0, high=last)
        marker, integer = 1 << 16 + size, I64 if width == 64 else I32
        all, to, source = _lanes("rd", width), _lane("rd", width), _lane("rn", width)
        given = general("rn", integer).but(reads=width)
        picked = [source, index]
        self.splat = _declare("dup {rd}, {rn}", [all], [given], 0x4E000C00 | marker)
        self.splat_lane = _declare("dup {rd}, {rn}[{index}]", [all], picked, 0x4E000400 | marker)
        self.to_integer = _declare(
            "umov {rd}, {rn}[{index}]", [general("rd", integer)], picked, 0x0E003C00 | marker | _WHOLE * (width == 64)
        )
        self.to_float = _declare("mov {rd}, {rn}[{index}]", [_alone("rd", width)], picked, 0x5E000400 | marker)
        self.insert = _declare("mov {rd}[{index}], {rn}", [to], [_OLD, given, index], 0x4E001C00 | marker)
        self.move = _declare(
            "mov {rd}[{index}], {rn}[{other}]", [to], [_OLD, source, index, other], 0x6E000400 | marker
        )


LANES = {width: Lanes(width) for width in LETTERS}


@cache
def by_lane(name: str, width: int) -> Op:
    """fmul, fmla or fmls, with one lane for its last factor."""
    index = Field("index", [(0, 1, 11)] if width == 64 else [(0, 1, 21), (1, 1, 11)], low=0, high=128 // width - 1)
    args = [_OLD] * (name != "fmul") + [_lanes("rn", width), _lane("rm", width), index]
    bits = 0x4F800000 | (width == 64) << 22 | {"fmla": 1, "fmls": 5, "fmul": 9}[name] << 12
    return _declare(f"{name} {{rd}}, {{rn}}, {{rm}}[{{index}}]", [_lanes("rd", width)], args, bits)


_BYTES = [_lanes(name, 8) for name in ("rd", "rn", "rm")]
_start = Field("start", [(0, 4, 11)], low=0, high=15)
EXT = _declare("ext {rd}, {rn}, {rm}, #{start}", _BYTES[:1], [*_BYTES[1:], _start], 0x6E000000)
TBL = _declare("tbl {rd}, {{rn}}, {rm}", _BYTES[:1], _BYTES[1:], 0x4E000000)
TBX = _declare("tbx {rd}, {{rn}}, {rm}", _BYTES[:1], [_OLD, *_BYTES[1:]], 0x4E001000)


@cache
def move_immediate(name: str, width: int, operand: str, mode: int, code: int) -> Op:
    """`mode` has the fields op and cmode, and `code` the eight bits that they expand."""
    bits = 0x4F000400 | mode >> 4 << 29 | (mode & 15) << 12 | code >> 5 << 16 | (code & 31) << 5
    return _declare(f"{name} {{rd}}, #{operand}", [_lanes("rd", width)], [], bits, CHEAP)


@cache
def interleaved(loads: bool, factor: int, width: int, is_whole: bool, first: int) -> Op:
    """ld2 to st4. Their registers are consecutive, so each has fixed ones, as implicit operands."""
    suffix = f"{(128 if is_whole else 64) // width}{LETTERS[width]}"
    listed = ", ".join(f"v{first + at}.{suffix}" for at in range(factor))
    bits = 0x0C000000 | _WHOLE * is_whole | loads << 22 | 4 * (4 - factor) << 12 | _size(width) << 10 | first
    return _declare(
        f"{'ld' if loads else 'st'}{factor} {{{listed}}}, [{{rn}}]", [], [base], bits, LOADS if loads else STORES
    )
