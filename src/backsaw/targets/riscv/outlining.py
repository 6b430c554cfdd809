"""How outlined routines are reached. Where ra is live, t0 takes its place, as return predictors expect."""

from backsaw.late.outlining.rules import CALLING, LEAVING, PLAIN, Outlining, Way
from backsaw.machine.target import Target
from backsaw.mir.ops import CALLS, RETURNS, STOPS, STORES, Op
from backsaw.targets.riscv import instructions as R
from backsaw.targets.riscv.registers import RA, X

T0, T1 = X[5:7]
_JAL, _JAL_T0 = R.J.bits | RA.number << 7, R.J.bits | T0.number << 7


def outlining(target: Target) -> Outlining:
    leaves = RETURNS | STOPS | STORES
    by_ra, by_t0 = (
        Op(syntax, bits=0x8002 | link.number << 7, flags=RETURNS | STOPS, size=2)
        if target.assembly.function_align == 2
        else Op(syntax, bits=R.JR.bits | link.number << 15, flags=RETURNS | STOPS)
        for syntax, link in [("ret", RA), ("jr t0", T0)]
    )
    near = [
        Way(PLAIN, Op("jal {label}", [], [R.far], _JAL, STORES), RA, by_ra),
        Way(PLAIN, Op("jal t0, {label}", [], [R.far], _JAL_T0, STORES), T0, by_t0),
        Way(CALLING, Op("jal {label}", [], [R.far], _JAL, CALLS | STORES), RA),
        Way(LEAVING, Op("j {label}", [], [R.far], R.J.bits, leaves)),
    ]
    far = [
        Way(PLAIN, Op("call {callee}", [], R.CALL.args, R.CALL.bits, STORES, size=8), RA, by_ra),
        Way(PLAIN, Op("call t0, {callee}", [], R.CALL.args, 0x00000297_000282E7, STORES, size=8), T0, by_t0),
        Way(CALLING, Op("call {callee}", [], R.CALL.args, R.CALL.bits, CALLS | STORES, size=8), RA),
        Way(LEAVING, Op("tail {callee}", [], R.TAIL.args, R.TAIL.bits, leaves, size=8), spoiled=[T1]),
    ]
    rules = Outlining(RA, near, far, R.far.high)
    if "reserve-x6" not in target.features:
        rules.jumps[R.CALL] = R.TAIL
    if "relax" in target.features:  # the linker will make each a jal
        rules.sizes |= dict.fromkeys([R.CALL, R.TAIL, *(way.enter for way in far)], 4)
    return rules
