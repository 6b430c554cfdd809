"""Tests, and the branches, selects and booleans that read their flags."""

from backsaw.ir.types import I32
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, VIRTUAL, Instr, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.fold import is_power_of_two
from backsaw.mir.function import signed
from backsaw.mir.ops import Field, Op, commute
from backsaw.select.bundles import bundle, keeping
from backsaw.select.common import select_by_each
from backsaw.select.guards import derived, has_one_use, negated, runs_seldom, through
from backsaw.select.matcher import Match
from backsaw.select.patterns import Hole, Patterns, boolean, constant, on, tested, variable, w, x, y, z
from backsaw.select.selector import Selector
from backsaw.stdlib import Sequence, partial
from backsaw.targets.arm import fields as F
from backsaw.targets.arm.instructions import Wide
from backsaw.targets.arm.isa import Isa, pseudo

INTEGER_CONDITIONS = {G.EQ: F.EQ, G.SLT: F.LT, G.SGT: F.GT, G.ULT: F.LO, G.UGT: F.HI}
FLOAT_CONDITIONS = {G.FOEQ: F.EQ, G.FOLT: F.MI, G.FOLE: F.LS, G.FOGT: F.GT, G.FOGE: F.GE, G.FUNO: F.VS}
SHIFTS = {G.SHL: "lsl", G.LSHR: "lsr", G.ASHR: "asr", G.ROTR: "ror"}
ARITHMETIC = {G.ADD: "add", G.SUB: "sub", G.AND: "and", G.OR: "orr", G.XOR: "eor"}

Operands = Sequence[Value | int]


def _second(op: Op, register: Hole) -> Hole | Field:
    return register if op.args[1].is_register else op.args[1]


def declare_tests(p: Patterns, isa: Isa, cmps: list[Op], cmns: list[Op], sbcs: list[Op]) -> None:
    """Each list has the form for a register, then that for an immediate if there is one. The best tests come last.

    That order matters for zero, since `cmn` with it would leave another carry than `cmp` does.
    """
    field = cmps[1].args[1]
    for op, sign in [*[(op, -1) for op in cmns[1:]], (cmps[1], 1)]:  # less than n is at most n - 1, which may fit
        above, below = through(partial(lambda sign, number: sign * (number - 1), sign), field, low=1 - (1 << 31))
        p.test(G.SLT(x, above), F.LE, op(x, below))
        p.test(G.ULT(x, above), F.LS, op(x, below))
    numbers = [*[(op, *negated(field)) for op in cmns[1:]], (cmps[1], field, field)]
    for op, second, operand in [(cmps[0], y, y), *numbers]:
        for generic, condition in INTEGER_CONDITIONS.items():
            p.test(generic(x, second), condition, op(x, operand))
        # Overflow shows when the result is taken back. late.flags then lets the arithmetic itself set the flags.
        p.test(G.SADDO(x, second).second(z), F.VS, op(z, operand))
        p.test(G.UADDO(x, second).second(z), F.LO, op(z, operand))
    for op in cmns:
        p.test(G.SSUBO(x, _second(op, y)).second(z), F.VS, op(z, _second(op, y)))
        p.test(G.USUBO(x, _second(op, y)).second(z), F.HS, op(z, _second(op, y)))
    for first in cmps:
        for borrowing in sbcs:
            low, high = _second(first, z), w if borrowing is sbcs[0] else borrowing.args[1].but("high")
            for generic, condition in [(G.SLT_PAIR, F.LT), (G.ULT_PAIR, F.LO)]:
                p.test(generic(x, y, low, high), condition, bundle(first(x, low), borrowing(y, high)))
    p.test(G.EQ(G.AND(x, y), 0), F.EQ, isa.tst(x, y))
    for extra, condition in [(0, F.PL), (1, F.EQ)]:  # one bit goes to the sign, and low bits go to the top
        mask = Field("mask", low=1, high=(1 << 31) - 1, accepts=partial(lambda n, m: is_power_of_two(m + n), extra))
        p.test(G.EQ(G.AND(x, mask), 0), condition, isa.lsls(x, derived(mask, lambda n: 32 - n.bit_length())))
    p.select(G.BRANCH(x), on(x, lambda condition: isa.branches[condition]()))


def declare(p: Patterns, isa: Wide) -> None:
    cmps, cmns, sbcs = ([isa.alu(name, "reg"), isa.alu(name, "imm")] for name in ("cmp", "cmn", "sbc"))
    declare_tests(p, isa, cmps, cmns, [isa.flags.recording[op] for op in sbcs])
    for name, tests in [("add", cmps), ("sub", cmns)]:
        isa.flags.undone |= {test: [isa.alu(name, form)] for test, form in zip(tests, ["reg", "imm"], strict=True)}
    p.test(G.EQ(G.AND(x, isa.imm), 0), F.EQ, isa.alu("tst", "imm")(x, isa.imm), partial(_is_worth_tst, isa))
    for shift, form in SHIFTS.items():
        for generic, condition in INTEGER_CONDITIONS.items():
            p.test(generic(variable(x), shift(y, isa.amount)), condition, isa.alu("cmp", form)(x, y, isa.amount))

    def expand(e: Emitter, instr: Instr) -> None:
        e.emit(isa.when(isa.mov_immediate, instr.args[0].number ^ 1), instr.result, 0)
        e.emit(isa.when(isa.mov_immediate, instr.args[0].number), instr.result, 1)

    set_if = pseudo("set", [isa.rd], [F.condition], expand)
    p.select(boolean(x), on(x, set_if))
    p.select(G.XOR(tested.where(has_one_use), 1), on(tested, lambda condition: set_if(condition ^ 1)))
    p.select(G.SELECT(x, y, z), partial(select_by, isa, None))
    negate = keeping(isa.when(isa.alu("rsb", "imm"), F.MI))
    p.select(G.ABS(x).of(I32), bundle(isa.cmp_immediate(x, 0), negate(x, 0, x)))
    select_by_each(p, I32)
    _updates(p, isa)


def _is_worth_tst(isa: Wide, match: Match) -> bool:
    """In Thumb, a shift is shorter."""
    mask = match[isa.imm].number
    can_shift = mask > 0 and (is_power_of_two(mask) or is_power_of_two(mask + 1))
    return not (isa.thumb and can_shift and (match.function.prefers_size or runs_seldom(match)))


def _updates(p: Patterns, isa: Wide) -> None:
    """An operation whose second source would otherwise be zero runs on a condition."""

    def update(test: Hole, flip: int, name: str, form: str, operand: object) -> object:
        return on(test, lambda condition: keeping(isa.when(isa.alu(name, form), condition ^ flip))(x, operand, x))

    total, lone = variable(x), tested.where(has_one_use)
    p.select(G.ADD(total, lone), update(lone, 0, "add", "imm", 1))
    for source in (G.SUB(total, lone), G.ADD(total, G.SUB(0, lone))):
        p.select(source, update(lone, 0, "sub", "imm", 1))
    p.select(G.ADD(lone, constant), G.SELECT(lone, derived(constant, lambda n: n + 1), constant))
    for source in (G.SUB(constant, lone), G.ADD(G.SUB(0, lone), constant)):
        p.select(source, G.SELECT(lone, derived(constant, lambda n: n - 1), constant))
    for generic in (G.ADD, G.SUB, G.OR, G.XOR):
        for form, operand in [("reg", y), ("imm", isa.imm)]:
            for flip, choice in enumerate([G.SELECT(z, operand, 0), G.SELECT(z, 0, operand)]):
                p.select(generic(total, choice), update(z, flip, ARITHMETIC[generic], form, operand))


def select_by(isa: Isa, move: Op | None, b: Selector, match: Match) -> Value:
    """One side is put in the result beforehand, and the other is computed into it on a condition."""
    condition, chosen, other = match.instr.args
    (op, args), (other_op, other_args) = (
        (move, [side]) if move else _computation(isa, b, side) for side in (chosen, other)
    )
    flip = _cost_of_keeping(chosen, args, other_args) < _cost_of_keeping(other, other_args, args)
    if flip:
        op, args, other = other_op, other_args, chosen
    test = b.test_of(condition, match.instr)
    reader = keeping(isa.when(op, test.condition ^ flip))
    if op is (move or isa.mov):
        commute(reader, keeping(isa.when(op, test.condition ^ flip ^ 1)), 0)
    return b.read_flags(test, reader, [*args, other], other.type)


def _computation(isa: Isa, b: Selector, value: Value) -> tuple[Op, Operands]:
    """One instruction that gives `value`."""
    assert isinstance(isa, Wide)
    if value.kind == CONSTANT and (move := isa.move_for(value.number)):
        return move[0], [move[1]]
    instr = b.foldable(value)
    if instr is not None and instr.op in ARITHMETIC:
        name, (left, right) = ARITHMETIC[instr.op], instr.args
        if name == "sub" and left.kind == CONSTANT:
            name, left, right = "rsb", right, left
        if right.kind == VIRTUAL and b.foldable(right) is None:
            return isa.alu(name, "reg"), [left, right]
        if right.kind == CONSTANT and isa.imm.fits(right.number):
            return isa.alu(name, "imm"), [left, right]
        if right.kind == CONSTANT and name == "add" and isa.imm.fits(signed(-right.number, 32)):
            return isa.alu("sub", "imm"), [left, -right.number]
    return isa.mov, [value]


def _cost_of_keeping(value: Value, own_operands: Operands, other_operands: Operands) -> int:
    """Of putting this side of a select in the result beforehand."""
    if own_operands[0] is not value:
        return 4 if value.kind == VIRTUAL else 3
    if value.kind != VIRTUAL:
        return 1
    is_last_use = value.uses <= 1 + (value in other_operands)
    return 0 if is_last_use or value.defined_by(G.PHI) else 1 if value.uses == 2 else 2
