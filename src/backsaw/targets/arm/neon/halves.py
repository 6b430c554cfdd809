"""The pass "name-halves": uses each half of a register where it lies, and both results of vzip and its kin.

    h = vmov a.high; r = vmull h.low, b.low         becomes     r = vmull a.high, b.low
    n = vmovn.low a; r = vmov b.high, n.low         becomes     r = vmovn.high b, a

Needs: the unit's instructions in SSA form. Spoils: use counts; it leaves dead code.
"""

from backsaw.mir.code import Instr, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import Op
from backsaw.mir.uses import count_uses, resolve_args
from backsaw.targets.arm.neon.fields import HIGH, LOW, OLD
from backsaw.targets.arm.neon.instructions import Instructions
from backsaw.targets.arm.registers import QUAD


def name_halves(n: Instructions, function: Function) -> None:
    count_uses(function)
    for block in function.blocks:
        waiting: dict[tuple[Op, Value, Value], tuple[Instr, int]] = {}  # with the result that nothing reads yet
        kept: list[Instr] = []
        for instr in block.instrs:
            resolve_args(instr)
            if instr.op in n.forms:
                _read_in_place(n, instr)
            elif instr.op is n.move_half[HIGH, LOW]:
                _write_in_place(n, instr)
            elif instr.op in n.pairs and _joins_other(n, function, instr, waiting):
                continue
            kept.append(instr)
        block.instrs = kept
    function.has_use_counts = False


def _read_in_place(n: Instructions, instr: Instr) -> None:
    form = n.forms[instr.op]
    parts, first = list(form.parts), int(instr.op.args[0] is OLD)
    for at in range(1, len(parts)):
        upper = instr.args[first + at - 1].defined_by(n.upper)
        if parts[at] == LOW and upper is not None:
            parts[at], instr.args[first + at - 1] = HIGH, upper.args[0]
    instr.op = n.of_form(form._replace(parts=tuple(parts)))


def _write_in_place(n: Instructions, move: Instr) -> None:
    old, half = move.args
    made = half.definition
    if made is not None and half.uses == 1 and made.op in n.forms and not made.op.has_ties and made.block is move.block:
        form = n.forms[made.op]
        if form.parts[0] == LOW:
            move.op, move.args = n.of_form(form._replace(parts=(HIGH, *form.parts[1:]))), [old, *made.args]


def _joins_other(
    n: Instructions, function: Function, instr: Instr, waiting: dict[tuple[Op, Value, Value], tuple[Instr, int]]
) -> bool:
    (op, index), result = n.pairs[instr.op], instr.result
    key = op, instr.args[0], instr.args[1]
    earlier, spare = waiting.pop(key, (instr, -1))
    if spare == index:
        earlier.defs[index], result.definition = result, earlier
        return True
    other = function.new_value(QUAD)
    other.definition = instr
    instr.op, instr.defs = op, [other, result] if index else [result, other]
    waiting[key] = instr, 1 - index
    return False
