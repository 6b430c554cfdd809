"""How outlined routines are reached. On the way to another section, a veneer may change ip and the flags."""

from backsaw.late.outlining.rules import CALLING, LEAVING, PLAIN, Outlining, Way
from backsaw.mir.code import Register
from backsaw.mir.ops import CALLS, RETURNS, STOPS, STORES, Op
from backsaw.targets.arm.instructions import Wide
from backsaw.targets.arm.isa import Isa
from backsaw.targets.arm.registers import IP, LR, PC

REACH = 1 << 22  # of Thumb-1's `bl`


def _like(op: Op, flags: int) -> Op:
    return Op(op.syntax, [], op.args, op.bits, flags | STORES)


def outlining(isa: Isa) -> Outlining:
    def ways(spoiled: list[Register]) -> list[Way]:
        is_far = bool(spoiled)
        plain = Way(PLAIN, _like(isa.bl, 0), LR, isa.ret, spoiled, is_far)
        if not isinstance(isa, Wide):  # only `bl` goes far
            return [plain, Way(LEAVING, _like(isa.bl, RETURNS | STOPS), LR, None, spoiled, is_far)]
        calling = Way(CALLING, _like(isa.bl, CALLS), LR, None, spoiled, is_far)
        return [plain, calling, Way(LEAVING, _like(isa.tail, RETURNS | STOPS), None, None, spoiled, is_far)]

    rules = Outlining(LR, ways([]), ways([IP]), REACH)
    if isinstance(isa, Wide):
        rules.jumps[isa.bl] = isa.tail
    rules.binding, rules.flags, rules.program_counter = isa.islands.binding, isa.flags, PC.mask
    return rules
