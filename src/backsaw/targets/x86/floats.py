"""SSE2: the instructions for floats and doubles, and their patterns. An fp128 only passes through."""

from __future__ import annotations

from backsaw.ir.types import F32, F64, F128, I32, I64, Type
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import ABSENT, Instr, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import BRANCHES, CHEAP, EFFECTS, LOADS, STORES, Field, Op, opposites
from backsaw.select.bundles import bundle
from backsaw.select.constants import pool_access
from backsaw.select.matcher import Match
from backsaw.select.patterns import Computed, Patterns, constant, memory, x, y
from backsaw.select.sequences import sequence
from backsaw.stdlib import partial
from backsaw.targets.x86 import fields as F
from backsaw.targets.x86 import instructions as X
from backsaw.targets.x86.fields import LONG, MEMORY, PLAIN, QUAD, Width, xmm, xmm_old, xmm_rm
from backsaw.targets.x86.fields import declare as op

ARITHMETIC = {G.FADD: ("add", "58"), G.FMUL: ("mul", "59"), G.FSUB: ("sub", "5C"), G.FDIV: ("div", "5E")}
CONDITIONS = {G.FOGT: F.ABOVE, G.FOGE: F.BELOW ^ 1, G.FUEQ: F.EQUAL, G.FUNO: F.PARITY}


def _binary(name: str, code: str, commutative: bool = False) -> Op:
    return op(f"{name} %{{rm}}, %{{reg}}", [xmm], [xmm_old, xmm_rm], code, 0, commutative)


def in_place(syntax: str, code: str, *more: Field) -> Op:
    """These keep the rest of their result's register. If that is their source, they wait for nothing else."""
    return op(syntax, [xmm.but("both")], [xmm_old, *more], code)


MOVE = op("movaps %{rm}, %{reg}", [xmm], [xmm_rm], "0F 28")
CLEAR = op("xorps %{both}, %{both}", [xmm.but("both")], [], "0F 57", CHEAP)
AND, OR, XOR = (_binary(name, code, True) for name, code in [("andps", "0F 54"), ("orps", "0F 56"), ("xorps", "0F 57")])
AND_NOT = _binary("andnps", "0F 55")  # it inverts its first source
RELOAD = op("movsd {memory}, %{reg}", [xmm], PLAIN, "F2 0F 10", LOADS)
SPILL = op("movsd %{reg}, {memory}", [], [xmm, *PLAIN], "F2 0F 11", STORES)
WHOLE_RELOAD = op("movups {memory}, %{reg}", [xmm], PLAIN, "0F 10", LOADS)
WHOLE_SPILL = op("movups %{reg}, {memory}", [], [xmm, *PLAIN], "0F 11", STORES)
_whole = Field("reg", type=F128)
WHOLE_LOAD = op("movups {memory}, %{reg}", [_whole], MEMORY, "0F 10", LOADS)
WHOLE_STORE = op("movups %{reg}, {memory}", [], [_whole, *MEMORY], "0F 11", STORES)
JOIN = _binary("punpcklqdq", "66 0F 6C")
SHUFFLE = op("pshufd ${imm}, %{rm}, %{reg}", [xmm], [xmm_rm, F.BYTE.imm], "66 0F 70 ib")


class Floats:
    def __init__(self, type: Type, suffix: str, prefix: str, bits: Width) -> None:
        self.type, self.suffix, self.bits = type, suffix, bits
        self.load = op(f"mov{suffix} {{memory}}, %{{reg}}", [xmm], MEMORY, f"{prefix} 0F 10", LOADS)
        self.store = op(f"mov{suffix} %{{reg}}, {{memory}}", [], [xmm, *MEMORY], f"{prefix} 0F 11", STORES)
        self.arithmetic, self.with_memory = {}, {}
        for generic, (name, opcode) in ARITHMETIC.items():
            code = f"{prefix} 0F {opcode}"
            self.arithmetic[generic] = _binary(name + suffix, code, generic.swapped is generic)
            self.with_memory[generic] = op(
                f"{name}{suffix} {{memory}}, %{{reg}}", [xmm], [xmm_old, *MEMORY], code, LOADS
            )
        # Each gives its second source unless the first is strictly the lesser, or the greater.
        self.min, self.max = _binary("min" + suffix, f"{prefix} 0F 5D"), _binary("max" + suffix, f"{prefix} 0F 5F")
        self.sqrt = in_place(f"sqrt{suffix} %{{both}}, %{{both}}", f"{prefix} 0F 51")
        self.resize = in_place(f"cvt{suffix}2{'sd' if type is F32 else 'ss'} %{{both}}, %{{both}}", f"{prefix} 0F 5A")

        wide = "" if type is F32 else "66"
        self.compare = op(f"ucomi{suffix} %{{rm}}, %{{reg}}", [], [xmm, xmm_rm], f"{wide} 0F 2E")
        self.compare_memory = op(f"ucomi{suffix} {{memory}}, %{{reg}}", [], [xmm, *MEMORY], f"{wide} 0F 2E", LOADS)
        self.signal = op(f"comi{suffix} %{{rm}}, %{{reg}}", [], [xmm, xmm_rm], f"{wide} 0F 2F", EFFECTS)
        self.equal = _binary("cmpeq" + suffix, f"{prefix} 0F C2 ib", True)  # all ones or zeros
        self.mask = op(
            f"cmp{suffix} ${{imm}}, %{{rm}}, %{{reg}}", [xmm], [xmm_old, xmm_rm, F.BYTE.imm], f"{prefix} 0F C2 ib"
        )

        move = "movd" if type is F32 else "movq"
        self.from_bits = op(f"{move} %{{rm}}, %{{reg}}", [xmm], [bits.rm], f"66 {bits.prefix} 0F 6E")
        self.to_bits = op(f"{move} %{{reg}}, %{{rm}}", [bits.rm], [xmm], f"66 {bits.prefix} 0F 7E")
        self.to_integer, self.from_integer = {}, {}
        for w in (LONG, QUAD):
            self.to_integer[w.type] = w.declare(
                f"cvtt{suffix}2si %{{rm}}, %{{reg}}", [w.reg], [xmm_rm], f"{prefix} 0F 2C"
            )
            convert = w.declare(f"cvtsi2{suffix}? %{{rm}}, %{{reg}}", [xmm], [xmm_old, w.rm], f"{prefix} 0F 2A")
            self.from_integer[w.type] = sequence(convert.name, [xmm], [w.rm], CLEAR(xmm), convert(xmm, xmm, w.rm))


SINGLE, DOUBLE = Floats(F32, "ss", "F3", LONG), Floats(F64, "sd", "F2", QUAD)

_low, _high, _spare = QUAD.register("low"), QUAD.register("high"), xmm.but("spare", early=True)
SPLIT = sequence(
    "split",
    [_low, _high, _spare],
    [xmm_rm],
    DOUBLE.to_bits(_low, xmm_rm),
    SHUFFLE(_spare, xmm_rm, 0xEE),
    DOUBLE.to_bits(_high, _spare),
)


def _branch_if_unequal(e: Emitter, instr: Instr) -> None:
    e.emit(X.JUMPS[F.EQUAL ^ 1], instr.args[0])
    e.emit(X.JUMPS[F.PARITY], instr.args[0])


def _branch_if_equal(e: Emitter, instr: Instr) -> None:
    onward = e.new_block()
    e.emit(X.JUMPS[F.EQUAL ^ 1], onward)
    e.emit(X.JUMPS[F.PARITY ^ 1], instr.args[0])
    e.start(onward)


# A comparison with a NaN sets the flag for equality too, so these take two branches.
IF_EQUAL = Op("joeq {label}", [], [F.far], 0, BRANCHES, expand=_branch_if_equal)
IF_UNEQUAL = Op("june {label}", [], [F.far], 0, BRANCHES, expand=_branch_if_unequal)
opposites(IF_EQUAL, IF_UNEQUAL)


def pooled(load: Op, b: Builder, match: Match) -> Value:
    value = match[constant]
    if value.number == 0:
        return b.machine(CLEAR, type=value.type)
    return b.machine(load, ABSENT, b.function.pooled(value), ABSENT, 0, access=pool_access(value), type=value.type)


def _bits(type: Type, number: int) -> Computed:
    return Computed(lambda match: match.function.constant(type, number))


def declare(p: Patterns) -> None:
    for f in (SINGLE, DOUBLE):
        _arithmetic(p, f)
        _comparisons(p, f)
    for type, load, store in [
        (F32, SINGLE.load, SINGLE.store),
        (F64, DOUBLE.load, DOUBLE.store),
        (F128, WHOLE_LOAD, WHOLE_STORE),
    ]:
        p.select(constant.of(type), partial(pooled, load))
        p.select(G.LOAD(memory).of(type), load(memory))
        p.select(G.STORE(y.of(type), memory), store(y, memory))
    p.select(G.STORE(constant.of(F32), memory), X.ACCESSES[4].store_immediate(constant, memory))
    is_zero = constant.of(F64).where(lambda value: value.number == 0)
    p.select(G.STORE(is_zero, memory), X.ACCESSES[8].store_immediate(0, memory))
    p.select_each({G.FPEXT: SINGLE.resize, G.FPTRUNC: DOUBLE.resize, G.UNMERGE: SPLIT})
    p.select(G.MERGE(x, y), JOIN(DOUBLE.from_bits(x), DOUBLE.from_bits(y)))


def _arithmetic(p: Patterns, f: Floats) -> None:
    type = f.type
    p.select_each(f.arithmetic | {G.FSQRT: f.sqrt, G.BITCAST: f.from_bits}, type)
    for generic, with_memory in f.with_memory.items():
        p.select(generic(x, G.LOAD(memory)).of(type), with_memory(x, memory))
    sign, magnitude = _bits(type, 1 << type.bits - 1), _bits(type, (1 << type.bits - 1) - 1)
    p.select(G.FNEG(x).of(type), XOR(x, sign))
    p.select(G.FABS(x).of(type), AND(x, magnitude))
    p.select(G.FCOPYSIGN(x, y).of(type), OR(AND(x, magnitude), AND(y, sign)))
    p.select(G.BITCAST(x.of(type)), f.to_bits(x))
    for integer in (I32, I64):
        p.select(G.FPTOSI(x.of(type)).of(integer), f.to_integer[integer](x))
        p.select(G.SITOFP(x.of(integer)).of(type), f.from_integer[integer](x))


def _comparisons(p: Patterns, f: Floats) -> None:
    first = x.of(f.type)
    for generic, condition in CONDITIONS.items():
        p.test(generic(first, y), condition, f.compare(x, y))
        p.test(generic(first, G.LOAD(memory)), condition, f.compare_memory(x, memory))
    mask = SINGLE.to_bits(f.equal(x, y))
    p.test(G.FOEQ(first, y), F.EQUAL ^ 1, X.ACCESSES[1].test_immediate(mask, 1))
    p.select(G.FOEQ(first, y), X.L.arithmetic["and"].immediate(mask, 1))
    for generic, branch in [(G.FOEQ, IF_EQUAL), (G.FUNE, IF_UNEQUAL)]:
        p.branch(generic(first, y), bundle(f.compare(x, y), branch()))
    p.select(G.FSIGNAL(first, y), f.signal(x, y))
