"""The packed instructions, by the feature that brought them. Each is declared when first asked for, in one `Encoding`.

A row gives a feature, the operands, the bytes before the opcode, and then names with their opcodes.

    2  two sources; without VEX, the first is also the result         c  likewise, and they commute
    1  one source        i  and a byte        /n  a source and a byte, with that digit in ModRM
    h  the last source is an xmm register at any length        H  so is the result
"""

from __future__ import annotations

from backsaw.ir.types import F128
from backsaw.mir.modrm import Form
from backsaw.mir.ops import CHEAP, LOADS, STORES, Field, Op
from backsaw.select.sequences import sequence
from backsaw.stdlib import NamedTuple
from backsaw.targets.x86.fields import BYTE, LONG, MEMORY, PLAIN, QUAD, relative

_ROWS = [
    ("sse2", "c", "66 0F", "paddb FC paddw FD paddd FE paddq D4 paddsb EC paddsw ED paddusb DC paddusw DD pmullw D5"),
    ("sse2", "c", "66 0F", "pmulhw E5 pmulhuw E4 pmuludq F4 pmaddwd F5 psadbw F6 pavgb E0 pavgw E3 pand DB por EB"),
    ("sse2", "c", "66 0F", "pxor EF pcmpeqb 74 pcmpeqw 75 pcmpeqd 76 pminub DA pmaxub DE pminsw EA pmaxsw EE"),
    ("sse2", "2", "66 0F", "psubb F8 psubw F9 psubd FA psubq FB psubsb E8 psubsw E9 psubusb D8 psubusw D9 pandn DF"),
    ("sse2", "2", "66 0F", "pcmpgtb 64 pcmpgtw 65 pcmpgtd 66 packsswb 63 packssdw 6B packuswb 67 punpcklbw 60"),
    ("sse2", "2", "66 0F", "punpcklwd 61 punpckldq 62 punpcklqdq 6C punpckhbw 68 punpckhwd 69 punpckhdq 6A"),
    ("sse2", "2", "66 0F", "punpckhqdq 6D subpd 5C divpd 5E minpd 5D maxpd 5F"),
    ("sse2", "2h", "66 0F", "psllw F1 pslld F2 psllq F3 psrlw D1 psrld D2 psrlq D3 psraw E1 psrad E2"),
    ("sse2", "/6", "66 0F", "psllw.i 71 pslld.i 72 psllq.i 73"),
    ("sse2", "/2", "66 0F", "psrlw.i 71 psrld.i 72 psrlq.i 73"),
    ("sse2", "/4", "66 0F", "psraw.i 71 psrad.i 72"),
    ("sse2", "/7", "66 0F", "pslldq 73"),
    ("sse2", "/3", "66 0F", "psrldq 73"),
    ("sse2", "c", "0F", "addps 58 mulps 59"),
    ("sse2", "c", "66 0F", "addpd 58 mulpd 59"),
    ("sse2", "2", "0F", "subps 5C divps 5E minps 5D maxps 5F"),
    ("sse2", "2i", "0F", "cmpps C2 shufps C6"),
    ("sse2", "2i", "66 0F", "cmppd C2 shufpd C6"),
    ("sse2", "1", "0F", "sqrtps 51 rsqrtps 52 rcpps 53 cvtdq2ps 5B"),
    ("sse2", "1", "66 0F", "sqrtpd 51 cvtps2dq 5B"),
    ("sse2", "1", "F3 0F", "cvttps2dq 5B"),
    ("sse2", "1h", "0F", "cvtps2pd 5A"),
    ("sse2", "1h", "F3 0F", "cvtdq2pd E6"),
    ("sse2", "1H", "66 0F", "cvtpd2ps 5A cvttpd2dq E6"),
    ("sse2", "1H", "F2 0F", "cvtpd2dq E6"),
    ("sse2", "1i", "66 0F", "pshufd 70"),
    ("sse2", "1i", "F2 0F", "pshuflw 70"),
    ("sse2", "1i", "F3 0F", "pshufhw 70"),
    ("sse2", "2hH", "F3 0F", "movss 10 minss 5D maxss 5F rcpss 53 rsqrtss 52"),
    ("sse2", "2hH", "F2 0F", "minsd 5D maxsd 5F cvtsd2ss 5A"),
    ("sse2", "2ihH", "F3 0F", "cmpss C2"),
    ("sse2", "2ihH", "F2 0F", "cmpsd C2"),
    ("sse3", "2", "F2 0F", "haddps 7C hsubps 7D addsubps D0"),
    ("sse3", "2", "66 0F", "haddpd 7C hsubpd 7D addsubpd D0"),
    ("ssse3", "2", "66 0F 38", "pshufb 00 phaddw 01 phaddd 02 phaddsw 03 pmaddubsw 04 phsubw 05 phsubd 06 phsubsw 07"),
    ("ssse3", "2", "66 0F 38", "psignb 08 psignw 09 psignd 0A pmulhrsw 0B"),
    ("ssse3", "1", "66 0F 38", "pabsb 1C pabsw 1D pabsd 1E"),
    ("ssse3", "2i", "66 0F 3A", "palignr 0F"),
    ("sse4.1", "c", "66 0F 38", "pmuldq 28 pcmpeqq 29 pminsb 38 pminsd 39 pminuw 3A pminud 3B pmaxsb 3C pmaxsd 3D"),
    ("sse4.1", "c", "66 0F 38", "pmaxuw 3E pmaxud 3F pmulld 40"),
    ("sse4.1", "2", "66 0F 38", "packusdw 2B"),
    ("sse4.1", "1h", "66 0F 38", "pmovsxbw 20 pmovsxbd 21 pmovsxwd 23 pmovsxwq 24 pmovsxdq 25"),
    ("sse4.1", "1h", "66 0F 38", "pmovzxbw 30 pmovzxbd 31 pmovzxwd 33 pmovzxwq 34 pmovzxdq 35"),
    ("sse4.1", "1hH", "66 0F 38", "phminposuw 41"),
    ("sse4.1", "1i", "66 0F 3A", "roundps 08 roundpd 09"),
    ("sse4.1", "2i", "66 0F 3A", "pblendw 0E dpps 40"),
    ("sse4.1", "2ihH", "66 0F 3A", "roundss 0A roundsd 0B insertps 21 dppd 41 mpsadbw 42"),
    ("sse4.2", "2", "66 0F 38", "pcmpgtq 37"),
    ("avx", "2", "66 0F 38", "permilps 0C permilpd 0D"),
    ("avx2", "2", "66 0F 38", "psrlvd 45 psravd 46 psllvd 47 permd 36"),
    ("avx2", "2", "66 W 0F 38", "psrlvq 45 psllvq 47"),
    ("avx2", "1h", "66 0F 38", "pbroadcastb 78 pbroadcastw 79 pbroadcastd 58 pbroadcastq 59"),
    ("avx2", "1i", "66 W 0F 3A", "permq 00"),
    ("avx2", "2i", "66 0F 3A", "pblendd 02 perm2i128 46"),
    ("avx2", "2ih", "66 0F 3A", "inserti128 38"),
]
LETTERS = {8: "b", 16: "w", 32: "d", 64: "q"}
# The starts of the names of those in which a byte may move towards the start of its register, or out of its lane.
MOVING = (
    "pack",
    "punpckh",
    "pshuf",
    "shuf",
    "psrl",
    "psra",
    "palignr",
    "ph",
    "h",
    "pmadd",
    "psad",
    "dp",
    "mps",
    "insert",
)
_FUSED = {"fmadd": 0xB8, "fmsub": 0xBA, "fnmadd": 0xBC, "fnmsub": 0xBE}


class Row(NamedTuple):
    feature: str
    shape: str
    code: str


ROWS = {
    name: Row(feature, shape, f"{escape} {opcode}")
    for feature, shape, escape, text in _ROWS
    for name, opcode in zip(text.split()[::2], text.split()[1::2], strict=True)
}
DECLARED: set[Op] = set()


class MemoryForm(NamedTuple):
    """The same instruction, with `size` bytes of memory for its source `at`. The address comes last."""

    op: Op
    at: int
    size: int
    align: int


MEMORY_FORMS: dict[Op, MemoryForm] = {}
_old = Field("old", type=F128, tied=0)


def _ymm(name: str) -> Field:
    return Field(name, type=F128, show=lambda register: f"ymm{register.number}")


def declare(syntax: str, defs: list[Field], args: list[Field], code: str, flags: int = 0, commutes: bool = False) -> Op:
    op = Op(syntax, defs, args, 0, flags, commutative=commutes)
    Form(op, code, relative)
    DECLARED.add(op)
    return op


class Encoding:
    """The instructions on registers of `bits`, with VEX or without. Calling it gives one by its name."""

    def __init__(self, bits: int, has_vex: bool) -> None:
        self.bits, self.has_vex = bits, has_vex
        self.v = "v" * has_vex
        self.short = "V " * has_vex  # begins the code of one that only has 128 bits
        self.prefix = self.short + "L " * (bits > 128)
        self._known: dict[str, Op] = {}
        whole, half = self.field("reg"), self.field("rm", True)
        self.zeros, self.ones = (self._filling(name) for name in ("pxor", "pcmpeqd"))
        self.upper = declare("vextracti128 ${imm}, %{reg}, %{rm}", [half], [whole, BYTE.imm], "V L 66 0F 3A 39 ib")
        self.signs = {
            width: declare(f"{self.v}{name} %{{rm}}, %{{reg}}", [LONG.reg], [self.field("rm")], self.prefix + code)
            for width, name, code in [
                (8, "pmovmskb", "66 0F D7"),
                (32, "movmskps", "0F 50"),
                (64, "movmskpd", "66 0F 50"),
            ]
        }
        sources = [self.field(name) for name in ("vex", "rm", "imm")]
        self.blend = declare(
            "vpblendvb %{imm}, %{rm}, %{vex}, %{reg}", [whole], sources, f"{self.prefix}66 0F 3A 4C ib"
        )

    def field(self, name: str, is_short: bool = False) -> Field:
        return _ymm(name) if self.bits > 128 and not is_short else Field(name, type=F128)

    def __call__(self, name: str) -> Op:
        if name not in self._known:
            self._known[name] = self._declare(name)
        return self._known[name]

    def _declare(self, name: str) -> Op:
        _, shape, code = ROWS[name]
        mnemonic, is_short = self.v + name.partition(".")[0], "hH" in shape
        code = (self.short if is_short else self.prefix) + code
        if shape.startswith("/"):
            defs, args = ([self.field("vex")], [self.field("rm")]) if self.has_vex else ([self.field("rm")], [_old])
            operands = "%{rm}, %{vex}" if self.has_vex else "%{rm}"
            return declare(f"{mnemonic} ${{imm}}, {operands}", defs, [*args, BYTE.imm], f"{code} {shape} ib")
        first = [] if "1" in shape else [self.field("vex", is_short) if self.has_vex else _old]
        byte, code = [BYTE.imm] * ("i" in shape), code + " ib" * ("i" in shape)
        syntax = f"{mnemonic} {'${imm}, ' * len(byte)}%{{rm}}, {'%{vex}, ' * len(first) * self.has_vex}%{{reg}}"
        result = [self.field("reg", "H" in shape)]
        op = declare(syntax, result, [*first, self.field("rm", "h" in shape), *byte], code, 0, "c" in shape)
        if size := self._memory_size(name, shape):
            folded = declare(syntax.replace("%{rm}", "{memory}"), result, [*first, *byte, *MEMORY], code, LOADS)
            MEMORY_FORMS[op] = MemoryForm(folded, len(first), size, 1 if self.has_vex or size < 16 else 16)
        return op

    def _memory_size(self, name: str, shape: str) -> int:
        sizes = {letter: width // 8 for width, letter in LETTERS.items()}
        if name.startswith("pmov"):
            return self.bits // 8 * sizes[name[-2]] // sizes[name[-1]]
        if name.startswith("pbroadcast"):
            return sizes[name[-1]]
        return 0 if "h" in shape or "H" in shape else self.bits // 8

    def _filling(self, name: str) -> Op:
        result = self.field("reg")
        op = sequence(name, [result], [], self(name)(result, result, result), flags=CHEAP)
        DECLARED.add(op)
        return op

    def fused(self, name: str, width: int) -> Op:
        """The sum is its first source."""
        code = f"{self.prefix}66 {'W' * (width == 64)} 0F 38 {_FUSED[name]:X}"
        syntax = f"v{name}231p{'d' if width == 64 else 's'} %{{rm}}, %{{vex}}, %{{reg}}"
        result, sources = [self.field("reg")], [_old, self.field("vex")]
        op = declare(syntax, result, [*sources, self.field("rm")], code)
        folded = declare(syntax.replace("%{rm}", "{memory}"), result, [*sources, *MEMORY], code, LOADS)
        MEMORY_FORMS[op] = MemoryForm(folded, 2, self.bits // 8, 1)
        return op

    def masked(self, width: int, loads: bool) -> Op:
        name, mask, data = f"vmaskmovp{'d' if width == 64 else 's'}", self.field("vex"), self.field("reg")
        code = f"{self.prefix}66 0F 38 {0x2C + (width == 64) + 2 * (not loads):X}"
        if loads:
            return declare(f"{name} {{memory}}, %{{vex}}, %{{reg}}", [data], [mask, *PLAIN], code, LOADS)
        return declare(f"{name} %{{reg}}, %{{vex}}, {{memory}}", [], [mask, data, *PLAIN], code, STORES)

    # Between general registers and the first 128 bits

    def from_general(self, width: int) -> Op:
        general, name = (QUAD, "movq") if width == 64 else (LONG, "movd")
        code = f"{self.short}66 {general.prefix} 0F 6E"
        return declare(f"{self.v}{name} %{{rm}}, %{{reg}}", [self.field("reg", True)], [general.rm], code)

    def to_general(self, width: int) -> Op:
        general, name = (QUAD, "movq") if width == 64 else (LONG, "movd")
        code = f"{self.short}66 {general.prefix} 0F 7E"
        return declare(f"{self.v}{name} %{{reg}}, %{{rm}}", [general.rm], [self.field("reg", True)], code)

    def insert(self, width: int) -> Op:
        general, code = QUAD if width == 64 else LONG, {8: "3A 20", 16: "C4"}.get(width, "3A 22")
        syntax = f"{self.v}pinsr{LETTERS[width]} ${{imm}}, %{{rm}}, {'%{vex}, ' * self.has_vex}%{{reg}}"
        args = [self.field("vex", True) if self.has_vex else _old, general.rm, BYTE.imm]
        return declare(syntax, [self.field("reg", True)], args, f"{self.short}66 {general.prefix} 0F {code} ib")

    def extract(self, width: int) -> Op:
        general, code = QUAD if width == 64 else LONG, {8: "3A 14", 16: "C5"}.get(width, "3A 16")
        result, source = ("reg", "rm") if width == 16 else ("rm", "reg")
        syntax = f"{self.v}pextr{LETTERS[width]} ${{imm}}, %{{{source}}}, %{{{result}}}"
        args = [self.field(source, True), BYTE.imm]
        return declare(syntax, [general.register(result)], args, f"{self.short}66 {general.prefix} 0F {code} ib")


def rounding_conversion(is_double: bool, result: int, truncates: bool) -> Op:
    """cvtss2si and its kin, which read the first lane."""
    general, name = {32: LONG, 64: QUAD}[result], f"cvt{'t' * truncates}s{'d' if is_double else 's'}2si"
    code = f"{'F2' if is_double else 'F3'} {general.prefix} 0F {'2C' if truncates else '2D'}"
    return declare(f"{name} %{{rm}}, %{{reg}}", [general.reg], [Field("rm", type=F128)], code)
