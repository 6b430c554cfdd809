"""Branches, selects and booleans. Each is one pseudo-instruction together with the test that sets its flags."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

from backsaw.ir.types import FLOAT, I32
from backsaw.legalize.legalizer import Legalizer
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, VIRTUAL, Instr, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import signed
from backsaw.mir.ops import BRANCHES, COMPARES, Field, Op, opposites
from backsaw.select.matcher import Match
from backsaw.select.patterns import Hole, Patterns, x, y, z
from backsaw.targets.arm import fields as F
from backsaw.targets.arm.instructions import Wide
from backsaw.targets.arm.isa import Isa, pseudo
from backsaw.targets.arm.vfp import Vfp

INTEGER_CONDITIONS = {G.EQ: F.EQ, G.NE: F.NE, G.SLT: F.LT, G.SGE: F.GE, G.SGT: F.GT, G.SLE: F.LE}
INTEGER_CONDITIONS |= {G.ULT: F.LO, G.UGE: F.HS, G.UGT: F.HI, G.ULE: F.LS}
FLOAT_CONDITIONS = {G.FOEQ: F.EQ, G.FUNE: F.NE, G.FOLT: F.MI, G.FUGE: F.PL, G.FOLE: F.LS, G.FUGT: F.HI}
FLOAT_CONDITIONS |= {G.FOGT: F.GT, G.FULE: F.LE, G.FOGE: F.GE, G.FULT: F.LT, G.FORD: F.VC, G.FUNO: F.VS}
SHIFTS = {G.SHL: "lsl", G.LSHR: "lsr", G.ASHR: "asr", G.ROTR: "ror"}
ARITHMETIC = {G.ADD: "add", G.SUB: "sub", G.AND: "and", G.OR: "orr", G.XOR: "eor"}
_INCLUSIVE = {F.LT: F.LE, F.GE: F.GT, F.LO: F.LS, F.HS: F.HI}  # the same test, against one less
_EXCHANGED = {F.EQ: F.EQ, F.NE: F.NE, F.LT: F.GT, F.GT: F.LT, F.LE: F.GE, F.GE: F.LE}
_EXCHANGED |= {F.LO: F.HI, F.HI: F.LO, F.LS: F.HS, F.HS: F.LS}

Operands = Sequence[Value | int]


class Test(NamedTuple):
    """An instruction that sets the flags, whose results are scratch, and the condition that then means true."""

    op: Op
    args: Operands
    condition: int


def foldable(value: Value, b: Builder) -> Instr | None:
    """Its definition, if the instruction being selected may take that over."""
    definition = value.definition
    return definition if definition is not None and value.uses == 1 and definition.block is b.block else None


def is_variable(match: Match) -> bool:
    return match[x].kind != CONSTANT


class Conditions:
    def __init__(self, isa: Isa, vfp: Vfp | None) -> None:
        self.isa = isa
        self.wide = isa if isinstance(isa, Wide) else None
        self.vfp = vfp
        self.tests_of: dict[Op, Op] = {}  # of each pseudo-instruction that makes a boolean
        self.branch_on = cache(self._branch_on)
        self.boolean_from = cache(self._boolean_from)
        self.move_on = cache(self._move_on)
        self.pair_test = cache(self._pair_test)

    def add_patterns(self, p: Patterns) -> None:
        p.select(G.BRANCH(x), self._branch)
        p.select(G.SELECT(x, y, z), self._select)
        for op in [*INTEGER_CONDITIONS, *FLOAT_CONDITIONS]:
            p.select(op(x, y), self._boolean)
        if self.wide is not None:
            boolean = Hole("y", kind=VIRTUAL, accepts=self._is_lone_test)
            p.select(G.SUB(0, boolean), G.SELECT(y, -1, 0))
            for op, step in [(G.ADD, 1), (G.SUB, -1)]:
                p.select(op(x, boolean), partial(self._count, step))
            for op in (G.ADD, G.SUB, G.OR, G.XOR):
                p.select(op(x, G.SELECT(z, y, 0)), partial(self._apply_if, 0), is_variable)
                p.select(op(x, G.SELECT(z, 0, y)), partial(self._apply_if, 1), is_variable)
            p.select(G.ADD(x, G.SUB(0, boolean)), partial(self._count, -1))

    def _is_lone_test(self, value: Value) -> bool:
        return (
            value.unsigned_bits == 1
            and value.uses == 1
            and bool(value.definition and value.definition.op.flags & COMPARES)
        )

    # Tests

    def test_of(self, b: Builder, value: Value) -> Test:
        instr = value.definition
        if instr is not None:
            op = instr.op
            if op in INTEGER_CONDITIONS:
                return self._integer_test(b, instr.args[0], instr.args[1], INTEGER_CONDITIONS[op])
            if op in FLOAT_CONDITIONS:
                return self._float_test(instr)
            if op in self.tests_of and (instr.block is b.block or value.uses == 1):
                return Test(self.tests_of[op], instr.args[:-1], instr.args[-1].number)
            if op is G.XOR and instr.args[1].equals(1):
                test = self.test_of(b, instr.args[0])
                return test._replace(condition=test.condition ^ 1)
        return self._integer_test(b, value, b.constant(I32, 0), F.NE)

    def _float_test(self, instr: Instr) -> Test:
        assert self.vfp is not None
        left, right = instr.args
        precision, condition = self.vfp.precisions[left.type], FLOAT_CONDITIONS[instr.op]
        if right.equals(0):
            return Test(precision.compare_zero, [left], condition)
        return Test(precision.compare, instr.args, condition)

    def _integer_test(self, b: Builder, left: Value, right: Value, condition: int) -> Test:
        if right.kind == CONSTANT:
            masking = foldable(left, b) if right.number == 0 and condition <= F.NE else None
            if masking is not None and masking.op is G.AND:
                return self._mask_test(masking.args[0], masking.args[1], condition)
            test = self._constant_test(left, right.number, condition)
            if test is None and condition in _INCLUSIVE and right.number != -(1 << 31):
                test = self._constant_test(left, right.number - 1, _INCLUSIVE[condition])
            if test is not None:
                return test
        elif self.wide is not None:
            for first, second, wanted in [(left, right, condition), (right, left, _EXCHANGED[condition])]:
                shift = foldable(second, b)
                if shift and shift.op in SHIFTS and shift.args[1].kind == CONSTANT and 0 < shift.args[1].number < 32:
                    return Test(self.wide.alu("cmp", SHIFTS[shift.op]), [first, *shift.args], wanted)
        return Test(self.isa.cmp, [left, right], condition)

    def _constant_test(self, left: Value, number: int, condition: int) -> Test | None:
        if self.isa.cmp_immediate.args[1].fits(number):
            return Test(self.isa.cmp_immediate, [left, number], condition)
        if self.wide is not None and self.wide.imm.fits(-number):
            return Test(self.wide.alu("cmn", "imm"), [left, -number], condition)
        return None

    def _mask_test(self, value: Value, mask: Value, condition: int) -> Test:
        if mask.kind == CONSTANT:
            bits = mask.unsigned
            if self.wide is not None and self.wide.imm.fits(mask.number):
                return Test(self.wide.alu("tst", "imm"), [value, mask], condition)
            if 0 < bits < 1 << 31 and not bits & (bits + 1):
                return Test(self.isa.lsls, [value, 32 - bits.bit_length()], condition)
            if 0 < bits < 1 << 31 and not bits & (bits - 1):
                return Test(self.isa.lsls, [value, 32 - bits.bit_length()], F.MI if condition == F.NE else F.PL)
        return Test(self.isa.tst, [value, mask], condition)

    def order_of_pairs(self, b: Legalizer, instr: Instr) -> Value | list[Value]:
        """Compares two words with two by subtracting them, which tells only less from not less."""
        left, right = instr.args
        condition = INTEGER_CONDITIONS[instr.op]
        fits_a_word = min(max(left.unsigned_bits, right.unsigned_bits), max(left.signed_bits, right.signed_bits)) <= 32
        if fits_a_word or (right.kind == CONSTANT and not right.number & 0xFFFFFFFF):
            return b.default(instr)
        if condition not in _INCLUSIVE:
            left, right, condition = right, left, _EXCHANGED[condition]
        (a, c), (low, high) = b.words(left), b.words(right)
        immediate = self.isa.cmp_immediate.args[1]
        short = [word.kind == CONSTANT and immediate.fits(word.number) for word in (low, high)]
        test = self.pair_test(short[0], short[1] and self.wide is not None)
        return b.known_boolean(b.machine(self.boolean_from(test), a, low, c, high, condition))

    def _pair_test(self, low_is_immediate: bool, high_is_immediate: bool) -> Op:
        isa = self.isa
        first = isa.cmp_immediate if low_is_immediate else isa.cmp
        second = isa.borrowing_compare(high_is_immediate)

        def expand(e: Emitter, instr: Instr) -> None:
            scratch, (a, low, c, high) = instr.result, instr.args
            if second.has_ties:
                e.emit(isa.mov, scratch, c)
                c = scratch
            e.emit(first, a, low)
            e.emit(second, scratch, c, high)

        args = [*first.args, isa.rd.but("c"), second.args[1].but("high")]
        return pseudo("cmp.pair", [isa.rd.but("scratch", early=second.has_ties)], args, expand)

    # Their users

    def _branch(self, b: Builder, match: Match) -> None:
        test = self.test_of(b, match.instr.args[0])
        b.machine(self.branch_on(test.op), *test.args, test.condition)

    def _branch_on(self, test: Op) -> Op:
        branches = self.isa.branches

        def make(name: str, flip: int) -> Op:
            def expand(e: Emitter, instr: Instr) -> None:
                *args, condition, label = instr.args
                e.emit(test, *instr.defs, *args)
                e.emit(branches[condition.number ^ flip], label)

            return pseudo(f"{name}.{test.name}", test.defs, [*test.args, F.condition, Field("label")], expand, BRANCHES)

        taken = make("if", 0)
        opposites(taken, make("unless", 1))
        return taken

    def _boolean(self, b: Builder, match: Match) -> Value:
        test = self.test_of(b, match.instr.result)
        return b.machine(self.boolean_from(test.op), *test.args, test.condition)

    def _boolean_from(self, test: Op) -> Op:
        isa = self.isa

        def expand(e: Emitter, instr: Instr) -> None:
            result, condition = instr.result, instr.args[-1].number
            if self.wide is None:
                e.emit(isa.mov_immediate, result, 1)
            e.emit(test, *instr.defs[1:], *instr.args[:-1])
            if self.wide is None:
                done = e.new_block()
                e.emit(isa.branches[condition], done)
                e.start(e.new_block())
                e.emit(isa.mov_immediate, result, 0)
                e.start(done)
            else:
                e.emit(isa.when(isa.mov_immediate, condition ^ 1), result, 0)
                e.emit(isa.when(isa.mov_immediate, condition), result, 1)

        defs = [isa.rd.but("result", early=self.wide is None), *test.defs]
        op = pseudo(f"set.{test.name}", defs, [*test.args, F.condition], expand, size=12)
        self.tests_of[op] = test
        return op

    def _select(self, b: Builder, match: Match) -> Value:
        """One side is put in the result beforehand, and the other is computed into it on a condition."""
        boolean, chosen, other = match.instr.args
        test = self.test_of(b, boolean)
        condition = test.condition
        (op, args), (other_op, other_args) = self._computation(b, chosen), self._computation(b, other)
        if _cost_of_keeping(chosen, args, other_args) < _cost_of_keeping(other, other_args, args):
            op, args, other, condition = other_op, other_args, chosen, condition ^ 1
        return self._compute_if(b, test._replace(condition=condition), op, args, other)

    def _count(self, step: int, b: Builder, match: Match) -> Value:
        assert self.wide is not None
        op, total = self.wide.alu("add" if step > 0 else "sub", "imm"), match[x]
        if total.kind == CONSTANT:
            op, args = self._computation(b, b.constant(I32, total.number + step))
            return self._compute_if(b, self.test_of(b, match[y]), op, args, total)
        return self._compute_if(b, self.test_of(b, match[y]), op, [total, 1], total)

    def _apply_if(self, flip: int, b: Builder, match: Match) -> Value:
        """An operation whose second source would otherwise be zero."""
        assert self.wide is not None
        test, operand = self.test_of(b, match[z]), match[y]
        form = "imm" if operand.kind == CONSTANT and self.wide.imm.fits(operand.number) else "reg"
        op = self.wide.alu(ARITHMETIC[match.instr.op], form)
        return self._compute_if(b, test._replace(condition=test.condition ^ flip), op, [match[x], operand], match[x])

    def _compute_if(self, b: Builder, test: Test, op: Op, args: Operands, other: Value) -> Value:
        operands = [*test.args, *args]
        shared = tuple([index for index, operand in enumerate(operands) if operand is other and other.kind == VIRTUAL])
        rest = [operand for index, operand in enumerate(operands) if index not in shared]
        return b.machine(self.move_on(test.op, op, shared), other, test.condition, *rest)

    def _computation(self, b: Builder, value: Value) -> tuple[Op, Operands]:
        """One instruction that gives `value`."""
        wide = self.wide
        assert wide is not None
        if value.type.kind == FLOAT:
            assert self.vfp is not None
            return self.vfp.precisions[value.type].move, [value]
        if value.kind == CONSTANT and (move := wide.move_for(value.number)):
            return move[0], [move[1]]
        instr = foldable(value, b)
        if instr is not None and instr.op in ARITHMETIC:
            name, (left, right) = ARITHMETIC[instr.op], instr.args
            if name == "sub" and left.kind == CONSTANT:
                name, left, right = "rsb", right, left
            if right.kind == VIRTUAL and foldable(right, b) is None:
                return wide.alu(name, "reg"), [left, right]
            if right.kind == CONSTANT and wide.imm.fits(right.number):
                return wide.alu(name, "imm"), [left, right]
            if right.kind == CONSTANT and name == "add" and wide.imm.fits(signed(-right.number, 32)):
                return wide.alu("sub", "imm"), [left, -right.number]
        return wide.mov, [value]

    def _move_on(self, test: Op, move: Op, shared: tuple[int, ...]) -> Op:
        """The operands of `test` and `move` whose indexes are `shared` are the old value, so they are left out."""
        count = len(test.args)

        def expand(e: Emitter, instr: Instr) -> None:
            operands = instr.args[2:]
            for index in shared:
                operands.insert(index, instr.result)
            e.emit(test, *instr.defs[1:], *operands[:count])
            e.emit(self.isa.when(move, instr.args[1].number), instr.result, *operands[count:])

        type = move.defs[0].type
        defs = [Field("result", type=type), *[field.but(early=True) for field in test.defs]]
        rest = [field for index, field in enumerate(test.args + move.args) if index not in shared]
        return pseudo(
            f"{move.name}.on.{test.name}", defs, [Field("old", type=type, tied=0), F.condition, *rest], expand
        )


def _cost_of_keeping(value: Value, own_operands: Operands, other_operands: Operands) -> int:
    """Of putting this side of a select in the result beforehand."""
    if own_operands[0] is not value:
        return 4 if value.kind == VIRTUAL else 3
    if value.kind != VIRTUAL:
        return 1
    is_last_use = value.uses <= 1 + (value in other_operands)
    return 0 if is_last_use or value.defined_by(G.PHI) else 1 if value.uses == 2 else 2
