"""Operands, with the relocations that they take. mir.modrm knows each by its name."""

from __future__ import annotations

from backsaw.ir.types import F64, I32, I64
from backsaw.mir.code import Register, Value
from backsaw.mir.modrm import Form
from backsaw.mir.ops import ALL_BITS, Field, Op
from backsaw.mir.relocations import INTERNAL, RELATIVE, Relocation
from backsaw.stdlib import Sequence
from backsaw.targets.x86.registers import NAMES, RCX, RSP

LEAST, MOST = -(1 << 31), (1 << 31) - 1
_BYTES = [(0, 32, 0)]


def _from_end(name: str, number: int, spelling: str = "") -> Relocation:
    return Relocation(name, number, spelling, RELATIVE, size=4, bias=4)


GOT_ENTRY, THREAD_OFFSET, THREAD_ENTRY, THREAD_INDEX = "{}@GOTPCREL", "{}@TPOFF", "{}@GOTTPOFF", "{}@TLSGD"
_ABSOLUTE = [Relocation("32S", 11, size=4, origin=0), Relocation("TPOFF32", 23, THREAD_OFFSET, size=4)]
_RELATIVE = [
    _from_end("PC32", 2),
    Relocation("REX_GOTPCRELX", 42, GOT_ENTRY, RELATIVE, size=4, bias=4, entry=1),
    _from_end("GOTTPOFF", 22, THREAD_ENTRY),
    _from_end("TLSGD", 19, THREAD_INDEX),
]

base = Field("base", type=I64)
offset = Field("offset", _BYTES, low=LEAST, high=MOST, relocations=_ABSOLUTE)
index = Field("index", type=I64, registers=~(1 << RSP.number))
scale = Field("scale", low=0, high=3)
relative = Field("offset", _BYTES, low=LEAST, high=MOST, relocations=_RELATIVE)
MEMORY = [base, offset, index, scale]
PLAIN = [base, offset]  # for what the legalizer and the frame make

far = Field("label", _BYTES, low=LEAST, high=MOST, relocations=[_from_end("PLT32", 4)])
near = Field("label", [(0, 8, 0)], low=-128, high=127, relocations=[Relocation("PC8", INTERNAL, "", RELATIVE, bias=1)])
simm32 = Field("imm", low=LEAST, high=MOST)
zero = Field("zero", low=0, high=0)

xmm, xmm_rm = Field("reg", type=F64), Field("rm", type=F64)
xmm_old = Field("old", type=F64, tied=0)

DECLARED: list[Op] = []


def declare(
    syntax: str, defs: Sequence[Field], args: Sequence[Field], code: str, flags: int = 0, commutative: bool = False
) -> Op:
    """`code` is as mir.modrm reads it."""
    op = Op(syntax, defs, args, 0, flags, commutative=commutative)
    Form(op, code, relative)
    DECLARED.append(op)
    return op


class Width:
    """The fields and the spelling of operations on so many bits. One on 32 bits clears the upper half of its result."""

    def __init__(self, bits: int, suffix: str, prefix: str) -> None:
        self.bits, self.size, self.suffix, self.prefix = bits, bits // 8, suffix, prefix
        self.type = I64 if bits == 64 else I32
        self.reg, self.rm, self.old = self.register("reg"), self.register("rm"), self.register("old").but(tied=0)
        self.imm = simm32 if bits == 64 else Field("imm", low=-(1 << bits - 1), high=(1 << bits) - 1)
        self.immediate = {8: "ib", 16: "iw"}.get(bits, "id")
        self.amount = Field("imm", low=0, high=bits - 1)
        self.count = Field("count", type=I64, only=RCX, reads=bits.bit_length() - 1)

    def register(self, name: str, only: Register | None = None) -> Field:
        if self.bits == 64:
            return Field(name, type=I64, only=only, reads=ALL_BITS)
        return Field(name, type=I32, only=only, reads=self.bits, show=self.name_of)

    def name_of(self, register: Value) -> str:
        return NAMES[self.bits][register.number]

    def opcode(self, for_bytes: int) -> str:
        """Most opcodes for bytes are even, and the next one serves the other widths."""
        return f"{for_bytes + (self.bits > 8):02X}"

    def declare(
        self,
        syntax: str,
        defs: Sequence[Field],
        args: Sequence[Field],
        code: str,
        flags: int = 0,
        commutative: bool = False,
    ) -> Op:
        """A `?` in the syntax stands for the suffix."""
        return declare(syntax.replace("?", self.suffix), defs, args, f"{self.prefix} {code}", flags, commutative)


BYTE, WORD, LONG, QUAD = Width(8, "b", ""), Width(16, "w", "66"), Width(32, "l", ""), Width(64, "q", "W")
WIDTHS = [BYTE, WORD, LONG, QUAD]

# Conditions, as the opcodes number them. Opposite ones differ in their lowest bit.
CONDITIONS = ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"]
OVERFLOW, BELOW, EQUAL, ABOVE, SIGN, PARITY, LESS, GREATER = 0, 2, 4, 7, 8, 10, 12, 15
