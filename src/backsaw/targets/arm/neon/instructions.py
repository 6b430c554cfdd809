"""The instructions, by the manual's classes of encodings. Each is declared when first asked for.

A row gives the shapes of the result and of the sources, as AArch64's table does, and then entries by opcode:

    6 cmgt=cgt:s/cmhi=cgt:u     the AArch64 name, the mnemonic if that is another, and its type; `a/b` differ in a bit
    0 ?hadd                     shadd and uhadd, of the types s and u

A type of one letter is followed by the width, and `#` is the width alone.
"""

from functools import cache

from backsaw.ir.types import F32, F64
from backsaw.mir.code import CONSTANT, Instr, Value, immediate
from backsaw.mir.emitter import Emitter
from backsaw.mir.encoding import place
from backsaw.mir.function import signed
from backsaw.mir.ops import CHEAP, LOADS, STORES, Field, Op
from backsaw.stdlib import NamedTuple
from backsaw.targets.arm import vfp
from backsaw.targets.arm.isa import Isa, pseudo
from backsaw.targets.arm.neon.fields import HIGH, LIST, LOW, NO_OFFSET, OLD, WHOLE, access, declare, quad
from backsaw.targets.arm.registers import QUAD, Q
from backsaw.targets.neon import WIDTHS, immediate_for

_WHOLE, _UNSIGNED, _SECOND_FLOAT = 1 << 6, 1 << 24, 1 << 21
_NEAR = 0xFF  # the registers whose lanes are also singles


class _Class(NamedTuple):
    bits: int
    opcode: int  # where that goes; where there are five bits, the last goes apart
    second: int  # the bit that the second name sets
    size: int  # where the width goes, if anywhere
    fields: str = "vd vn vm"


_SAME, _FLOAT = _Class(0xF2000000, -1, _UNSIGNED, 20), _Class(0xF2000000, -1, _UNSIGNED, 0)
_BY_REGISTER, _LOGIC = _SAME._replace(fields="vd vm vn"), _Class(0xF2000110, 20, _UNSIGNED, 0)
_DIFFERENT, _SHIFT = _Class(0xF2800000, 8, _UNSIGNED, 20), _Class(0xF2800010, 8, _UNSIGNED, 0, "vd vm")
_ROUNDING_SHIFT = _SHIFT._replace(bits=0xF2800050)
_UNARY = [_Class(0xF3B00000 | group << 16, 7, 1 << 7, 18, "vd vm") for group in range(4)]
_NARROW = _UNARY[2]._replace(second=1 << 6)

_ROWS = [
    (_SAME, "===", "0 ?hadd 1 ?qadd 2 ?rhadd 4 ?hsub 5 ?qsub 6 cmgt=cgt:s/cmhi=cgt:u 7 cmge=cge:s/cmhs=cge:u 12 ?max"),
    (_SAME, "===", "13 ?min 14 ?abd 16 add:i/sub:i 17 cmtst=tst:#/cmeq=ceq:i 19 mul:i/pmul=mul:p 20 ?maxp=pmax"),
    (_SAME, "===", "21 ?minp=pmin 22 sqdmulh=qdmulh:s/sqrdmulh=qrdmulh:s 23 addp=padd:i"),
    (_SAME, "=+==", "15 ?aba 18 mla:i/mls:i"),
    (_BY_REGISTER, "===", "8 ?shl 9 ?qshl 10 ?rshl 11 ?qrshl"),
    (_LOGIC, "===", "0 and/eor 1 bic 2 orr 3 orn"),
    (_LOGIC, "=+==", "1 /bsl 2 /bit 3 /bif"),
    (_FLOAT, "===", "26 fadd=add:f/faddp=padd:f 26' fsub=sub:f/fabd=abd:f 27 /fmul=mul:f 28 fcmeq=ceq:f/fcmge=cge:f"),
    (_FLOAT, "===", "28' /fcmgt=cgt:f 29 /facge=acge:f 29' /facgt=acgt:f 30 fmax=max:f/fmaxp=pmax:f"),
    (_FLOAT, "===", "30' fmin=min:f/fminp=pmin:f 31 frecps=recps:f/fmaxnm=maxnm:f 31' frsqrts=rsqrts:f/fminnm=minnm:f"),
    (_FLOAT, "=+==", "25 fmla=fma:f 25' fmls=fms:f 27 fmuladd=mla:f 27' fmulsub=mls:f"),
    (_DIFFERENT, "w==", "0 ?addl 2 ?subl 7 ?abdl 12 ?mull 13 sqdmull=qdmull:s 14 pmull=mull:p"),
    (_DIFFERENT, "ww=", "1 ?addw 3 ?subw"),
    (_DIFFERENT, "=ww", "4 addhn:i/raddhn:i 6 subhn:i/rsubhn:i"),
    (_DIFFERENT, "w+==", "5 ?abal 8 ?mlal 10 ?mlsl"),
    (_UNARY[0], "==", "0 rev64:#/rev32:# 2 rev16:# 8 cls:s/clz:i 10 cnt:8/mvn 14 sqabs=qabs:s/sqneg=qneg:s"),
    (_UNARY[0], "p=", "4 ?addlp=paddl"),
    (_UNARY[0], "p+=", "12 ?adalp=padal"),
    (_UNARY[1], "==0", "0 cmgt.0=cgt:s/cmge.0=cge:s 2 cmeq.0=ceq:i/cmle.0=cle:s 4 cmlt.0=clt:s"),
    (_UNARY[1], "==0", "8 fcmgt.0=cgt:f/fcmge.0=cge:f 10 fcmeq.0=ceq:f/fcmle.0=cle:f 12 fcmlt.0=clt:f"),
    (_UNARY[1], "==", "6 abs:s/neg:s 14 fabs=abs:f/fneg=neg:f"),
    (_NARROW, "=w", "4 xtn=movn:i/sqxtun=qmovun:s 5 ?qxtn=qmovn"),
    (_UNARY[3], "==", "0 fcvtas=cvta:s32.f32/fcvtau=cvta:u32.f32 2 fcvtns=cvtn:s32.f32/fcvtnu=cvtn:u32.f32"),
    (_UNARY[3], "==", "4 fcvtps=cvtp:s32.f32/fcvtpu=cvtp:u32.f32 6 fcvtms=cvtm:s32.f32/fcvtmu=cvtm:u32.f32"),
    (_UNARY[3], "==", "8 urecpe=recpe:u32/ursqrte=rsqrte:u32 10 frecpe=recpe:f/frsqrte=rsqrte:f"),
    (_UNARY[3], "==", "12 scvtf=cvt:f32.s32/ucvtf=cvt:f32.u32 14 fcvtzs=cvt:s32.f32/fcvtzu=cvt:u32.f32"),
    (_SHIFT, "==>", "0 ?shr 2 ?rshr 14 scvtf.n=cvt:f32.s32/ucvtf.n=cvt:f32.u32"),
    (_SHIFT, "==>", "15 fcvtzs.n=cvt:s32.f32/fcvtzu.n=cvt:u32.f32"),
    (_SHIFT, "=+=>", "1 ?sra 3 ?rsra 4 /sri:#"),
    (_SHIFT, "==<", "5 shl:i 6 /sqshlu=qshlu:s 7 ?qshl.n=qshl"),
    (_SHIFT, "=+=<", "5 /sli:#"),
    (_SHIFT, "=w>", "8 shrn:i/sqshrun=qshrun:s 9 ?qshrn"),
    (_ROUNDING_SHIFT, "=w>", "8 rshrn:i/sqrshrun=qrshrun:s 9 ?qrshrn"),
    (_SHIFT, "w=<", "10 ?shll"),
    (_SHIFT, "w=", "10 ?xtl=movl"),
]

# The widths of lane that each has, by its mnemonic and type. Floats have 32 bits, and the others up to so many.
_WIDTHS = {
    (8,): "mul:p mull:p rev16 cnt mvn and eor bic orr orn bsl bit bif",
    (8, 16): "rev32",
    (16, 32): "qdmulh qrdmulh qdmull",
    WIDTHS: "add:i sub:i qadd qsub shl qshl rshl qrshl shr rshr sra rsra sri sli qshlu",
}


class Row(NamedTuple):
    kind: _Class
    bits: int
    shapes: str
    mnemonic: str
    type: str
    widths: tuple[int, ...]

    @property
    def is_pairwise(self) -> bool:
        """It has no form for whole registers."""
        return self.mnemonic in ("padd", "pmax", "pmin")


def _entries(text: str) -> list[tuple[str, str, str]]:
    name, _, type = text.partition(":")
    name, _, mnemonic = name.partition("=")
    if name.startswith("?"):
        return [(sign + name[1:], mnemonic or name[1:], sign) for sign in "su"]
    return [(name, mnemonic or name, type)]


def _read_rows() -> dict[str, Row]:
    rows: dict[str, Row] = {}
    limits = {name: widths for widths, names in _WIDTHS.items() for name in names.split()}
    for kind, shapes, text in _ROWS:
        words = text.split()
        for code, names in zip(words[::2], words[1::2], strict=True):
            number = int(code.rstrip("'"))
            bits = kind.bits | _SECOND_FLOAT * code.endswith("'")
            bits |= number << kind.opcode if kind.opcode > 0 else number >> 1 << 8 | (number & 1) << 4
            entries = [entry for part in names.split("/") for entry in _entries(part)]
            for is_second, (name, mnemonic, type) in enumerate(entries):
                usual = (32,) if type == "f" or "32" in type else WIDTHS[:3]
                widths = limits.get(f"{mnemonic}:{type}") or limits.get(mnemonic, usual)
                if name:
                    rows[name] = Row(kind, bits | kind.second * is_second, shapes, mnemonic, type, widths)
    return rows


ROWS = _read_rows()


class Form(NamedTuple):
    name: str
    width: int
    parts: tuple[int, ...]  # of each register that it names, the result first


@cache
def amount(direction: str, width: int) -> Field:
    bits = [(0, 6, 16), (6, 1, 7)]
    if direction == "<":
        return Field("amount", bits, low=0, high=width - 1, encode=lambda number: width + number)
    return Field("amount", bits, low=1, high=width, encode=lambda number: 2 * width - number)


def _size(width: int) -> int:
    return width.bit_length() - 4


class Instructions:
    """Those of one instruction set. One that writes only a second half takes the old register as its first source."""

    def __init__(self, isa: Isa) -> None:
        self.isa = isa
        self.declared: set[Op] = set()
        self.forms: dict[Op, Form] = {}
        self.of_form = cache(self._of_form)
        self.move_for = cache(self._move_for)
        self.interleaved = cache(self._interleaved)
        self.pairs: dict[Op, tuple[Op, int]] = {}  # what stands for one result of an instruction that has two
        self.zeros = self._move("mov.i32", "0", 0, 0)
        halves = [(to, source) for to in (LOW, HIGH) for source in (LOW, HIGH)]
        self.move_half = {(to, source): self._move_half(to, source, [OLD]) for to, source in halves}
        self.upper = self._move_half(LOW, HIGH, [])
        self.from_double = self._declare("vmov {vd}, {vm}", [quad("vd", LOW)], [_double_twice()], 0xF2200110)
        double = vfp.float_register("vd", F64)
        self.to_double = self._declare("vmov {vd}, {vm}", [double], [quad("vm", LOW, "vn")], 0xF2200110)

    def _declare(self, syntax: str, defs: list[Field], args: list[Field], bits: int, flags: int = 0) -> Op:
        op = declare(self.isa, syntax, defs, args, bits, flags)
        self.declared.add(op)
        return op

    def __call__(self, name: str, width: int = 8, is_whole: bool = True) -> Op:
        shapes = [shape for shape in ROWS[name].shapes if shape in "=pw"]
        narrow = (HIGH if "w" in shapes else WHOLE) if is_whole else LOW
        return self.of_form(Form(name, width, tuple(WHOLE if shape == "w" else narrow for shape in shapes)))

    def _of_form(self, form: Form) -> Op:
        row, width = ROWS[form.name], form.width
        bits = row.bits | _WHOLE * ("w" not in row.shapes and form.parts[0] == WHOLE)
        bits |= _size(width) << row.kind.size if row.kind.size else width << 16 if row.mnemonic == "movl" else 0
        fields = [quad(name, part) for name, part in zip(row.kind.fields.split(), form.parts, strict=True)]
        fields += [amount(shape, width) for shape in row.shapes if shape in "<>"]
        operands = [f"{'' if field.is_register else '#'}{{{field.name}}}" for field in fields] + ["#0"] * (
            "0" in row.shapes
        )
        shown = str(2 * width if row.shapes.startswith("=w") else width)
        type = row.type + shown if row.type.isalpha() else row.type.replace("#", shown)
        syntax = f"v{row.mnemonic}{'.' * bool(type)}{type} {', '.join(operands)}"
        op = self._declare(syntax, fields[:1], [OLD] * ("+" in row.shapes or form.parts[0] == HIGH) + fields[1:], bits)
        self.forms[op] = form
        return op

    # Permutations

    def _move_half(self, to: int, source: int, kept: list[Field]) -> Op:
        return self._declare("vmov {vd}, {vm}", [quad("vd", to)], [*kept, quad("vm", source, "vn")], 0xF2200110)

    def extract(self, part: int) -> Op:
        """The bytes of two sources, from some start."""
        start = Field("start", [(0, 4, 8)], low=0, high=15 if part == WHOLE else 7)
        fields = [quad(name, part) for name in ("vd", "vn", "vm")]
        bits = 0xF2B00000 | _WHOLE * (part == WHOLE)
        return self._declare("vext.8 {vd}, {vn}, {vm}, #{start}", fields[:1], [*fields[1:], start], bits)

    def interleave(self, name: str, width: int, part: int) -> list[Op]:
        """vzip, vuzp and vtrn overwrite both their sources. Each of these stands for one result; see `pairs`."""
        bits = 0xF3B20000 | _size(width) << 18 | {"trn": 1, "uzp": 2, "zip": 3}[name] << 7 | _WHOLE * (part == WHOLE)
        sources = [Field(f"source{at}", type=QUAD) for at in (0, 1)]
        tied = [source.but(tied=at) for at, source in enumerate(sources)]
        both = self._declare(f"v{name}.{width} {{vd}}, {{vm}}", [quad("vd", part), quad("vm", part)], tied, bits)
        results = [Op(f"v{name}.{width}.{at}", [quad("vd")], sources) for at in (0, 1)]
        self.pairs |= {op: (both, at) for at, op in enumerate(results)}
        self.declared.update(results)
        return results

    def look_up(self, keeps: bool, table: int, part: int) -> Op:
        """In half a register or in a `LIST`, by one half of the indices. It `keeps` a byte whose index is too great."""
        args = [OLD] * (keeps or part == HIGH) + [quad("vn", table), quad("vm", part)]
        syntax, bits = f"vtb{'x' if keeps else 'l'}.8 {{vd}}, {{{{vn}}}}, {{vm}}", 0xF3B00800 | (table == LIST) << 8
        return self._declare(syntax, [quad("vd", part)], args, bits | keeps << 6)

    # Single lanes

    def lanes(self, width: int, part: int) -> tuple[Field, Op, Op, Op]:
        """The indices in one half, and for such a lane: the splat, the move to a core register, and the move back."""
        count, size = 64 // width, _size(width)

        def index(bits: list[tuple[int, int, int]], marker: int, shift: int) -> Field:
            return Field(
                "index",
                bits,
                low=part * count,
                high=(part + 1) * count - 1,
                encode=lambda number: number % count << shift | marker,
                show=lambda value: str(value.number % count),
            )

        picked = index([(0, 4, 16)], 1 << size, size + 1)
        moved = index([(0, 2, 5), (2, 2, 21)], [8, 1, 0][size], size)
        lane, unsigned, given = quad("vn", part), width < 32, vfp.rt.but(reads=width)
        return (
            picked,
            self._declare(
                f"vdup.{width} {{vd}}, {{vm}}[{{index}}]", [quad("vd")], [quad("vm", part), picked], 0xF3B00C40
            ),
            self._declare(
                f"vmov.{'u' * unsigned}{width} {{rt}}, {{vn}}[{{index}}]",
                [vfp.rt],
                [lane, moved],
                0xEE100B10 | unsigned << 23,
            ),
            self._declare(f"vmov.{width} {{vn}}[{{index}}], {{rt}}", [lane], [OLD, given, moved], 0xEE000B10),
        )

    def splat(self, width: int) -> Op:
        bits = 0xEEA00B10 | (width == 8) << 22 | (width == 16) << 5
        return self._declare(f"vdup.{width} {{vn}}, {{rt}}", [quad("vn")], [vfp.rt.but(reads=width)], bits)

    def splat_single(self) -> Op:
        """A single register is a lane of a double one."""
        source = Field(
            "vm", [(1, 4, 0), (0, 1, 19)], type=F32, show=lambda one: f"d{one.number // 2}[{one.number % 2}]"
        )
        return self._declare("vdup.32 {vd}, {vm}", [quad("vd")], [source], 0xF3B40C40)

    def singles(self, index: int) -> tuple[Op, Op]:
        """The moves from that lane and to it. In the first eight registers it is a single register itself."""

        def lane(name: str) -> Field:
            return Field(
                name,
                vfp.float_register(name, F32).place,
                type=QUAD,
                registers=_NEAR,
                encode=lambda number: 4 * number + index,
                show=lambda one: f"s{4 * one.number + index}",
            )

        syntax, bits = "vmov.f32 {vd}, {vm}", 0xEEB00A40
        return (
            self._declare(syntax, [vfp.float_register("vd", F32)], [lane("vm")], bits),
            self._declare(syntax, [lane("vd")], [OLD, vfp.float_register("vm", F32)], bits),
        )

    # Constants

    def _move(self, name: str, operand: str, mode: int, code: int) -> Op:
        bits = 0xF2800050 | mode >> 4 << 5 | (mode & 15) << 8 | code >> 7 << 24 | (code >> 4 & 7) << 16 | code & 15
        return self._declare(f"v{name} {{vd}}, #{operand}", [quad("vd")], [], bits, CHEAP)

    def _move_for(self, bits: int) -> Op | None:
        """The instruction that repeats a doubleword, if there is one."""
        if not bits:
            return self.zeros
        if found := immediate_for(bits):
            return self._move(
                f"{'mvn' if found.inverts else 'mov'}.i{found.width}", hex(found.lane), found.mode, found.code
            )
        field, single = _SINGLES, Value(CONSTANT, F32, signed(bits, 32))
        if bits >> 32 != single.unsigned or not field.fits(single.number) or field.show is None:
            return None
        placed = place(field, single.number)
        return self._move("mov.f32", field.show(single), 15, placed >> 12 | placed & 15)

    # Interleaved accesses

    def _interleaved(self, loads: bool, factor: int, width: int, is_whole: bool, first: int) -> Op:
        """vld2 to vst4. Their registers are consecutive, so each has fixed ones. One instruction fills four halves."""
        fields = [Field(f"q{at}", type=QUAD, only=Q[first + at]) for at in range(factor)]
        is_double = is_whole and factor > 2
        size = factor * (16 if is_whole else 8)

        def single(half: int, steps: bool) -> Op:
            both = is_whole and factor == 2
            numbers = range(2 * first + half, 2 * (first + factor), 1 if both else 2)
            spelling = f"{factor}.{width} {{{', '.join(f'd{number}' for number in numbers)}}}"
            bits = (3 if both else {2: 9, 3: 5, 4: 1}[factor]) << 8 | _size(width) << 6
            bits |= numbers[0] >> 4 << 22 | (numbers[0] & 15) << 12
            return access(self.isa, spelling, fields, bits, loads, steps * size >> is_double)

        def double(steps: bool) -> Op:
            low, high = single(LOW, True), single(HIGH, steps)

            def expand(e: Emitter, instr: Instr) -> None:
                base, step = instr.args[-2], immediate(size // 2)
                loaded, stored = instr.defs[: factor * loads], instr.args[:-2]
                e.put(low, [*loaded, base], [*stored, base, step], instr.access)
                e.put(high, instr.defs, [*stored, base, step if steps else immediate(0), *loaded], instr.access)
                if not steps:
                    self.isa.add_constant(e, base, base, -size // 2)

            args = [*high.args[:-1], Field("imm", low=size, high=size) if steps else NO_OFFSET]
            return pseudo(high.name, high.defs, args, expand, LOADS if loads else STORES, 12)

        plain, stepping = (double(steps) if is_double else single(LOW, steps) for steps in (False, True))
        self.isa.addressing.after[plain] = stepping
        return plain


def _double_twice() -> Field:
    first, second = (vfp.float_register(name, F64) for name in ("vm", "vn"))
    return Field("vm", [*first.place, *second.place], type=F64)


_SINGLES = vfp.float_immediate(F32)
instructions = cache(Instructions)
