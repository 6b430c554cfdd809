"""Totality: on each machine, every generic operation at every sampled type becomes selected instructions."""

import pytest

from backsaw.check.function import check_function
from backsaw.check.operands import SHAPES
from backsaw.cli.llc import parse_arguments
from backsaw.driver.configure import build_target
from backsaw.errors import CompileError
from backsaw.ir.code import SEQ_CST
from backsaw.ir.parser import parse_module
from backsaw.ir.types import BF16, F16, F32, F64, F128, FLOAT, I1, I32, I64, VECTOR, integer, shaped_like, vector
from backsaw.legalize import legalizer
from backsaw.legalize.rules import ATOMICS
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import Access
from backsaw.mir.function import Function
from backsaw.mir.ops import LANEWISE
from backsaw.mir.unit import Unit
from backsaw.pipeline import PASSES

INTEGERS = [integer(bits) for bits in (1, 8, 16, 24, 32, 48, 64, 128)] + [vector(2, integer(3))]
FLOATS = [F16, F32, F64, F128]
MORE_INTEGERS = [integer(bits) for bits in (2, 31, 33, 65, 96, 320)] + [vector(3, I64), vector(9, integer(1))]
MORE_FLOATS = [BF16, vector(3, F32), vector(2, F16)]
UPDATES = "xchg add sub and nand or xor max min umax umin uinc_wrap udec_wrap usub_cond usub_sat"
FLOAT_UPDATES = "xchg fadd fsub fmax fmin fmaximum fminimum"
# Run tests cover the operations that have no types to vary, and those on whole vectors.
TYPED = [op for op, shape in SHAPES.items() if set(shape) & set("ijfgt")]


def options_for(machine, level):
    flags = [f"-mtriple={machine.triple}", f"-O{level}", *machine.llc.split()]
    return parse_arguments(flags).options


def signatures(op, word, integers, floats):
    """Each choice of types for the letters in the operation's shape."""
    shape = SHAPES[op]
    kinds = {"i": integers, "j": integers, "f": floats, "g": floats, "t": integers + floats, "u": integers + floats}
    first, *rest = sorted(set(shape) & set(kinds), key=shape.index)
    converts = shape in ("i=j", "t=u", "f=g", "i=f", "f=i")
    for type in kinds[first]:
        for other in kinds[rest[0]] if converts else [type]:
            boolean = shaped_like(type, I1) if type.kind == VECTOR else word
            bound = dict.fromkeys(rest, other) | {first: type, "w": word, "b": boolean}
            if is_well_typed(op, type, other):
                yield [[bound[letter] for letter in side] for side in shape.split("=")]


def is_well_typed(op, type, other):
    if op is G.BITCAST:
        return type is not other and type.bits == other.bits
    if op in ATOMICS:
        return type.bits in (8, 16, 32, 64, 128) and (
            type is integer(type.bits) or op not in (G.CMPXCHG, G.CMPXCHG_FLAG)
        )
    if type.count != other.count or (type.kind == VECTOR and not op.flags & LANEWISE and op not in (G.LOAD, G.STORE)):
        return False
    if op in (G.ZEXT, G.SEXT, G.ANYEXT, G.FPEXT):
        return type.bits > other.bits
    if op in (G.TRUNC, G.FPTRUNC):
        return type.bits < other.bits
    if op in (G.ZEXTLOAD, G.SEXTLOAD, G.SEXT_INREG):
        return type.bits > 8
    if op is G.BSWAP:
        return type.element.bits % 16 == 0
    return type.element.bits > 1 or op not in (G.SCMP, G.UCMP)


def variants(op, type):
    """The access and the detail."""
    size = 1 if op in (G.ZEXTLOAD, G.SEXTLOAD) else (type.bits + 7) // 8
    if op is G.ATOMIC_RMW:
        names = FLOAT_UPDATES if type.element.kind == FLOAT else UPDATES
        return [(Access(size, size, ordering=SEQ_CST), name) for name in names.split()]
    if op in ATOMICS or op in (G.LOAD, G.ZEXTLOAD, G.SEXTLOAD, G.STORE):
        return [(Access(size, align, ordering=SEQ_CST * (op in ATOMICS)), None) for align in (1, 16)]
    return [(None, None)]


def function_with(target, op, results, sources, access=None, detail=None):
    """Loads the sources, applies `op`, and stores the results."""
    module = parse_module("define void @f() {\n  ret void\n}\n", "totality.ll")
    function = Function(Unit(module, target), module.globals["f"], target, 0)
    b = Builder(function, function.new_block())
    b.start(b.block)
    b.effect(G.ARGUMENTS, [])

    def place(type):
        return b.temporary((type.bits + 7) // 8, 8), Access((type.bits + 7) // 8, 8, volatile=True)

    args = [b.load(type, *place(type)) for type in sources]
    if op in (G.SEXT_INREG, G.FCLASS):
        args[1] = b.constant(b.word if op is G.FCLASS else sources[1], 8)
    for value in b.build_many(op, results, args, access, detail):
        b.store(value, *place(value.type))
    b.effect(G.RETURN, [])
    return function


def select(function):
    for step in PASSES[1 : [step.name for step in PASSES].index("select") + 1]:
        if function.level or not step.optimizes:
            step.run(function)
    check_function(function, step.stage)


def main_machines(machine, sweep):
    return [""] * (machine.main or sweep)


@pytest.mark.cases(choose=main_machines)
def test_every_operation_is_selected(build, sweep, monkeypatch):
    monkeypatch.setattr(legalizer, "LONGEST_CHAIN", 20)
    target = build_target(options_for(build.machine, build.level))
    integers, floats = INTEGERS + MORE_INTEGERS * sweep, FLOATS + MORE_FLOATS * sweep
    faults = []
    for op in TYPED:
        for results, sources in signatures(op, target.word, integers, floats):
            for access, detail in variants(op, (results + sources)[0]):
                try:
                    select(function_with(target, op, results, sources, access, detail))
                except CompileError as error:
                    if target.rules.fp128_mode or "runtime has no arithmetic on fp128" not in error.message:
                        faults.append(f"{results} = {op} {detail or ''} {sources}: {error.message}")
    assert not faults, "\n".join(faults)


def riscv32():
    return build_target(parse_arguments(["-mtriple=riscv32-linux-gnu"]).options)


def test_rules_that_loop_are_reported_with_their_chain():
    target = riscv32()
    target.rules.of(G.SMAX).custom_for(I32, lambda b, instr: b.unary(G.ABS, instr.args[0]))
    with pytest.raises(
        CompileError, match=r"rules loop: abs i32 \(lower\) -> smax i32 \(custom\) -> abs i32 \(lower\)$"
    ):
        select(function_with(target, G.ABS, [I32], [I32]))


def test_a_later_declaration_wins_and_may_defer_to_the_core():
    target, seen = riscv32(), []

    def note(b, instr):
        seen.append(instr.op)
        return b.default(instr)

    target.rules.of(G.SREM).custom_for(I32, note)
    function = function_with(target, G.SREM, [I32], [I32, I32])
    legalizer.legalize(function)
    ops = [instr.op for instr in function.blocks[0].instrs]
    assert seen == [G.SREM] and G.SREM not in ops and {G.SDIV, G.MUL, G.SUB} <= set(ops)


def test_fp128_is_refused_where_the_runtime_lacks_it():
    target = riscv32()
    target.rules.fp128_mode = ""
    select(function_with(target, G.FNEG, [F128], [F128]))
    with pytest.raises(CompileError, match="runtime has no arithmetic on fp128"):
        select(function_with(target, G.FADD, [F128], [F128, F128]))


def test_artefacts_cancel():
    function = function_with(riscv32(), G.ADD, [I64], [I64, I64])
    legalizer.legalize(function)
    ops = [instr.op for instr in function.blocks[0].instrs if instr.op.generic and not instr.access]
    assert ops == [G.ADD, G.ULT, G.ADD, G.ADD]
