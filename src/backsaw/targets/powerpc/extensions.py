"""On a 64-bit core the upper half of an i32's register is unknown, but many instructions do extend their result."""

from backsaw.ir.types import I64
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, PHYSICAL, Instr, Value
from backsaw.mir.function import Function
from backsaw.mir.uses import update_uses
from backsaw.select.bundles import bundled, starting_with
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.pseudos import CONSTANTS

ZERO, SIGN, BOTH = 1, 2, 3
DEPTH = 5

_ALWAYS = dict.fromkeys([P.SRWI, P.CNTLZW, P.CNTLZD, P.CNTTZW, P.CNTTZD, P.POPCNTD, P.ANDI], BOTH)
_ALWAYS |= dict.fromkeys([P.SLW, P.SRW, P.SLWI, P.ROTLW, P.ANDIS, P.ZERO_EXTEND], ZERO)
_ALWAYS |= dict.fromkeys([P.SRAW, P.SRAWI, P.EXTSB, P.EXTSH, P.EXTSW], SIGN)
for _load, _extension in [(P.LBZ, BOTH), (P.LHZ, BOTH), (P.LWZ, ZERO), (P.LHA, SIGN), (P.LWA, SIGN)]:
    _ALWAYS |= {op: _extension for op in _load if op is not None}
for _reversals in P.LOAD_REVERSED:
    _ALWAYS |= {_reversals[2]: BOTH, _reversals[4]: ZERO}
_BITWISE = {P.AND, P.OR, P.XOR, G.PHI}


def _extension_of(instr: Instr) -> int:
    """How its first result is extended from 32 bits, whatever its sources hold."""
    op, args = instr.op, instr.args
    if op is P.RLWINM:
        return 0 if args[2].number > args[3].number else BOTH if args[2].number else ZERO
    if op is P.RLDICL or op is P.SRDI:
        cleared = args[-1].number
        return BOTH if cleared > 32 else ZERO if cleared == 32 else 0
    if (op is P.LI or op is P.LIS or op is CONSTANTS.pair) and args[0].kind == CONSTANT and args[0].signed_bits <= 32:
        return BOTH if args[0].number >= 0 else SIGN
    return _ALWAYS.get(op, 0)


def _is_extended(value: Value, wanted: int, assumed: set[Value], depth: int) -> bool:
    """Phis that feed one another are extended if all their other sources are."""
    value = value.resolved()
    made = value.definition
    if made is None or made.result is not value:
        return False
    if _extension_of(made) & wanted or value in assumed:
        return True
    if made.op is G.COPY and made.args[0].kind == PHYSICAL:  # an argument or a result, which the ABI may extend
        return value.type is I64 and (value.unsigned_bits if wanted == ZERO else value.signed_bits) <= 32
    if depth == 0 or len(made.args) > 8:
        return False
    op, sources = made.op, made.args
    if op is P.AND and wanted == ZERO:
        return any(_is_extended(source, wanted, assumed, depth - 1) for source in sources)
    if op is P.ORI or op is P.XORI or (op is P.RLWIMI and sources[3].number <= sources[4].number and wanted == ZERO):
        sources = sources[:1]
    elif op.first is not None and op.second in (P.ISEL, P.ISEL_ZERO):
        sources = sources[len(op.first.args) : -1]
    elif op not in _BITWISE:
        return False
    assumed = assumed | {value} if op is G.PHI else assumed
    return all(_is_extended(source, wanted, assumed, depth - 1) for source in sources)


def drop_extensions(function: Function) -> None:
    """Also widens tests against zero where it can, since a record form tests the whole register."""
    if not function.level:
        return
    for instr in starting_with(function, [P.ZERO_EXTEND, P.EXTSW, P.CMPWI]):
        op, value = instr.op, instr.args[0].resolved()
        if op.second is None:
            if _is_extended(value, ZERO if op is P.ZERO_EXTEND else SIGN, set(), DEPTH):
                instr.result.replacement = value
                function.has_use_counts = False
        elif instr.args[1].number == 0 and value.definition is not None and value.definition.op in P.RECORDING:
            is_isel = op.second in (P.ISEL, P.ISEL_ZERO)
            is_equality = instr.args[-1].number == P.EQ if is_isel else op.second in P.BRANCH_IF[P.EQ]
            if _is_extended(value, SIGN, set(), 2) or (is_equality and _is_extended(value, ZERO, set(), 2)):
                instr.op = bundled(P.CMPDI, op.second)
    update_uses(function)
