"""Tests, the branches that need none, and the selects and booleans that read the flags."""

from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, VIRTUAL, Instr, Value, immediate
from backsaw.mir.fold import is_power_of_two
from backsaw.mir.ops import Field, Op, Tree
from backsaw.select.bundles import bundle, bundled
from backsaw.select.guards import derived, has_one_use, negated, through, within
from backsaw.select.patterns import Hole, Patterns, boolean, on, tested, variable, w, x, y, z
from backsaw.select.selector import Selector, Test
from backsaw.stdlib import Callable, partial
from backsaw.targets.aarch64 import fields as F
from backsaw.targets.aarch64.instructions import B_IF, COMPARE_BORROWING, CSET, WIDTHS, W, Width, X, small
from backsaw.targets.aarch64.registers import ZERO

CONDITIONS = {G.EQ: F.EQ, G.SLT: F.LT, G.SGT: F.GT, G.ULT: F.LO, G.UGT: F.HI}
SHIFTS = {G.SHL: "lsl", G.LSHR: "lsr", G.ASHR: "asr", G.ROTR: "ror"}
_EVERY_CONDITION = CONDITIONS | {G.inverse(op): condition ^ 1 for op, condition in CONDITIONS.items()}
_FLAGS_FOR = {F.EQ: 4, F.HS: 2, F.HI: 2, F.LT: 8, F.LE: 4}  # under which each holds; the others do under none
LONGEST_CHAIN = 4  # comparisons in one test, whose sources all need registers at once
lone = tested.where(has_one_use)


def extensions(width: Width) -> list[tuple[str, Tree]]:
    """What a sum or a comparison can do to its last source, `y`."""
    found = [("sxtw", G.SEXT(y))] if width is X else []
    for letter, bits in [("b", 8), ("h", 16), ("w", 32)][: 2 + (width is X)]:
        found += [(f"uxt{letter}", G.AND(y, (1 << bits) - 1)), (f"sxt{letter}", G.SEXT_INREG(y, bits))]
    return [(name, tree.even_if_shared()) for name, tree in found]


def declare(p: Patterns) -> None:
    p.select(G.BRANCH(x), X.on_zero[1](x))
    p.select(G.BRANCH(tested), on(tested, lambda condition: B_IF[condition]()))
    p.select(boolean(x), on(x, lambda condition: CSET[condition]()))
    p.select(G.XOR(lone, 1), on(lone, lambda condition: CSET[condition ^ 1]()))
    p.joint_test = _joint_test
    for width in (W, X):
        _tests(p, width)
        _branches(p, width)
        _selects(p, width)
    for generic, condition in [(G.SLT_PAIR, F.LT), (G.ULT_PAIR, F.LO)]:
        p.test(generic(x, y, z, w), condition, bundle(X.alu["cmp", "reg"](x, z), COMPARE_BORROWING(y, w)))


def _tests(p: Patterns, width: Width) -> None:
    """The best come last. That matters for zero, since `cmn` with it would leave another carry than `cmp` does."""
    alu, first, amount = width.alu, x.of(width.type), width.amount
    cmp, cmn = alu["cmp", "imm"], alu["cmn", "imm"]
    for op, sign in [(cmn, -1), (cmp, 1)]:  # less than n is at most n - 1, which may fit
        above, below = through(partial(lambda sign, number: sign * (number - 1), sign), F.addend)
        p.test(G.SLT(first, above), F.LE, op(x, below))
        p.test(G.ULT(first, above), F.LS, op(x, below))
    ways: list[tuple[Op, object, object]] = [(alu["cmp", "reg"], y, y), (cmn, *negated(F.addend))]
    for op, second, operand in [*ways, (cmp, F.addend, F.addend)]:
        for generic, condition in CONDITIONS.items():
            p.test(generic(first, second), condition, op(x, operand))
        # Overflow shows when the result is taken back. late.flags then lets the arithmetic itself set the flags.
        p.test(G.SADDO(first, second).second(z), F.VS, op(z, operand))
        p.test(G.UADDO(first, second).second(z), F.LO, op(z, operand))
    for op, second in [(alu["cmn", "reg"], y), (cmn, F.addend)]:
        p.test(G.SSUBO(first, second).second(z), F.VS, op(z, second))
        p.test(G.USUBO(first, second).second(z), F.HS, op(z, second))
    for generic, condition in CONDITIONS.items():
        for shift in (G.SHL, G.LSHR, G.ASHR):
            p.test(generic(variable(first), shift(y, amount)), condition, alu["cmp", SHIFTS[shift]](x, y, amount))
        for form, extended in extensions(width):
            p.test(generic(variable(first), extended), condition, alu["cmp", form](x, y, 0))
    for form, second in [("reg", y), ("imm", width.mask)]:
        p.test(G.EQ(G.AND(first, second), 0), F.EQ, alu["tst", form](x, second))
    p.test(G.EQ(first, G.SUB(0, y)), F.EQ, alu["cmn", "reg"](x, y))


def _chain_length(b: Selector, value: Value, most: int) -> int:
    """How many booleans are joined in this one; `most`, if that is fewer."""
    made = b.foldable(value)
    if made is None or made.op not in (G.AND, G.OR) or most <= 1:
        return 1
    return min(sum(_chain_length(b, arg, most - 1) for arg in made.args), most)


def _joint_test(b: Selector, joining: Instr, user: Instr) -> Test | None:
    """A conditional compare runs only if the test before it leaves the answer open."""
    for earlier, later in (joining.args, joining.args[::-1]):
        compare = b.foldable(later)
        if compare is None or compare.op not in _EVERY_CONDITION or earlier.unsigned_bits > 1:
            continue
        if earlier.kind != VIRTUAL or _chain_length(b, earlier, LONGEST_CHAIN) == LONGEST_CHAIN:
            continue
        first, is_either = b.test_of(earlier, user), joining.op is G.OR
        (left, right), condition = compare.args, _EVERY_CONDITION[compare.op]
        form = "reg" if right.kind != CONSTANT or abs(right.number) > small.high else "imm"
        if form == "imm" and right.number < 0:
            form, right = "negated", immediate(-right.number)
        op = WIDTHS[left.type].ccmp[form][first.condition ^ is_either]
        settled = immediate(_FLAGS_FOR.get(condition if is_either else condition ^ 1, 0))
        args = [b.in_register(left, op.args[0]), b.in_register(right, op.args[1]) if form == "reg" else right, settled]
        return Test(bundled(first.op, op), first.args + args, condition)
    return None


def _branches(p: Patterns, width: Width) -> None:
    value, top = x.of(width.type), width.bits - 1
    one_bit = Field("one_bit", low=1 << width.bit.low, high=1 << top, accepts=is_power_of_two)
    size = Field("size", low=width.bit.low + 1, high=width.bits)
    for is_set, (equality, sign) in enumerate([(G.EQ, G.SGE), (G.NE, G.SLT)]):
        on_bit = width.on_bit[is_set]
        p.branch(equality(value, 0), width.on_zero[is_set](x))
        p.branch(sign(value, 0), on_bit(x, top))
        p.branch(sign(G.SEXT_INREG(x, size).even_if_shared(), 0), on_bit(x, derived(size, lambda bits: bits - 1)))
        position = derived(one_bit, lambda mask: mask.bit_length() - 1)
        p.branch(equality(G.AND(x, one_bit).even_if_shared(), 0), on_bit(x, position))
    if width is W:
        p.branch(G.AND(x, 1), W.on_bit[1](x, 0))
    p.select(G.SLT(value, 0), width.shift["lsr"](x, top))


def _selects(p: Patterns, width: Width) -> None:
    type = width.type

    def reading(test: Hole, ops: list[Op], flip: int, *operands: object) -> object:
        return on(test, lambda condition: ops[condition ^ flip](*operands))

    def select(other: Callable[[], object], ops: list[Op], operand: object) -> None:
        """The instruction gives `y` if its condition holds, and otherwise makes `other` from its second source."""
        p.select(G.SELECT(x, y, other()).of(type), reading(x, ops, 0, y, operand))
        p.select(G.SELECT(x, other(), y).of(type), reading(x, ops, 1, y, operand))

    p.select(G.SELECT(x, y, z).of(type), reading(x, width.csel, 0, y, z))
    select(lambda: 1, width.csinc, ZERO)
    select(lambda: -1, width.csinv, ZERO)
    select(lambda: G.ADD(z, 1), width.csinc, z)
    select(lambda: G.XOR(z, -1), width.csinv, z)
    select(lambda: G.SUB(0, z), width.csneg, z)
    answer = tested if width is X else G.TRUNC(tested)
    p.select(G.ADD(x, answer).of(type), reading(tested, width.csinc, 1, x, x))
    p.select(G.SUB(0, answer).of(type), reading(tested, width.csinv, 1, ZERO, ZERO))
    if width is X:
        other = variable(x).where(within(unsigned=1))
        p.select(G.OR(other, lone), reading(lone, width.csinc, 1, x, ZERO))
        p.select(G.AND(other, lone), reading(lone, width.csel, 0, x, ZERO))
    p.select(G.ABS(x).of(type), bundle(width.alu["cmp", "imm"](x, 0), width.csneg[F.GE](x, x)))
