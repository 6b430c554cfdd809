"""How outlined routines are reached. On the way to another section, a veneer may change x16, x17 and the flags."""

from backsaw.late.outlining.rules import CALLING, LEAVING, PLAIN, Outlining, Way
from backsaw.mir.code import Register
from backsaw.mir.function import Function
from backsaw.mir.ops import CALLS, RETURNS, STOPS, STORES, Op
from backsaw.targets.aarch64.instructions import BL, FLAGS, RET, TAIL
from backsaw.targets.aarch64.protection import enforces_targets, signing
from backsaw.targets.aarch64.registers import LR, X

REACH = 1 << 27


def _like(op: Op, flags: int) -> Op:
    return Op(op.syntax, [], op.args, op.bits, flags | STORES)


def _ways(spoiled: list[Register]) -> list[Way]:
    return [
        Way(PLAIN, _like(BL, 0), LR, RET, spoiled, bool(spoiled)),
        Way(CALLING, _like(BL, CALLS), LR, None, spoiled, bool(spoiled)),
        Way(LEAVING, _like(TAIL, RETURNS | STOPS), None, None, spoiled, bool(spoiled)),
    ]


def _is_unprotected(function: Function) -> bool:
    return signing(function) == "none" and not enforces_targets(function)


def outlining() -> Outlining:
    rules = Outlining(LR, _ways([]), _ways(X[16:18]), REACH)
    rules.jumps[BL] = TAIL
    rules.flags, rules.suits = FLAGS, _is_unprotected
    return rules
