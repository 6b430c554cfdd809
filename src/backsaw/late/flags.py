"""After expansion: drops compares whose answer the condition flags already hold.

    cmp a, b; beq x; cmp a, b; blt y     becomes    cmp a, b; beq x; blt y
    sub a, a, 1; cmp a, 0; bne loop      becomes    subs a, a, 1; bne loop
    add r, a, b; cmp r, b; bvs trap      becomes    adds r, a, b; bvs trap

Afterwards the flags may be live into a block, but only from the one conditional branch that leads to it.

Needs: expanded code, in which flags are dead between bundles.
Spoils: `Block.mark`, `Block.index` and `Instr.block`.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.late.relax import destination
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Block, Instr, Register, Value
from backsaw.mir.flow import number_blocks
from backsaw.mir.function import Function
from backsaw.mir.ops import BRANCHES, STOPS, STORES, Op

READ_LATER: Final = "read later"  # the `detail` of a compare whose flags another block reads
FARTHEST: Final = 8  # instructions between a result and its compare


@final
class Flags:
    """What instructions do to one set of flags. Any that is not among the `keepers` may change them."""

    def __init__(self) -> None:
        self.keepers: set[Op] = {G.LABEL, G.DIRECTIVE, G.BARRIER}
        self.readers: set[Op] = set()
        self.writers: set[Op] = set()  # those that set the flags on purpose
        self.compares: set[Op] = set()  # writers that change nothing else, and read only their sources
        self.zero_tests: set[Op] = set()  # compares of a register with an immediate
        self.narrow: set[Op] = set()  # compares and recording forms that see only half of a register
        self.recording: dict[Op, Op] = {}  # the form that also compares its first result with zero
        self.after_recording: dict[Op, Op] = {}  # for each reader that can follow such a form, the one to use
        self.undone: dict[Op, list[Op]] = {}  # the sums or differences that a compare takes back, to see an overflow
        self.after_undoing: dict[Op, Op] = {}  # for each reader of such a compare, the one that follows the arithmetic
        self.has_short_writers = False  # instructions grow where they must keep the flags

    def reuse(self, function: Function) -> None:
        """The pass."""
        if function.level:
            count_entrances(function)
            _drop_repeated(self, function.blocks)
            for block in function.blocks:
                _fold_tests(self, block.instrs, 1 if self.has_short_writers and function.prefers_size else FARTHEST)


def falls_through(block: Block) -> bool:
    return not block.instrs or not block.instrs[-1].op.flags & STOPS


def count_entrances(function: Function) -> None:
    """Sets the `mark` of each laid-out block to the number of ways into it; to more, if some are not branches."""
    is_entered = True
    for block in function.blocks:
        block.mark = int(is_entered) + (2 if block.pinned else 0)
        is_entered = falls_through(block)
    function.blocks[0].mark += 2
    for block in function.blocks:
        for instr in block.instrs:
            to = destination(instr)
            if to is not None:
                to.mark += 1
    for table in function.jump_tables:
        for to in table.targets:
            to.mark += 2


def writes(instr: Instr, value: Value) -> bool:
    """Whether it changes any part of `value`, if that is a register."""
    if not isinstance(value, Register):
        return False
    for result in instr.defs:
        if isinstance(result, Register) and result.mask & value.mask:
            return True
    return instr.clobbers is not None and instr.clobbers.overlaps(value)


def _is_same(first: Instr, second: Instr) -> bool:
    if first.op is not second.op or first.defs != second.defs:
        return False
    for index, a in enumerate(first.args):  # noqa: SIM110
        if not _is_same_value(a, second.args[index]):
            return False
    return True


def _is_same_value(a: Value, b: Value) -> bool:
    return a is b or (a.kind == CONSTANT and b.equals(a.number))


def _drop_repeated(flags: Flags, blocks: list[Block]) -> None:
    number_blocks(blocks)
    entering: list[Instr | None] = [None] * (len(blocks) + 1)  # the compare whose flags each block starts with
    for block in blocks:
        current = entering[block.index] if block.mark == 1 else None
        has_branched = False
        instrs = block.instrs
        kept = 0
        for instr in instrs:
            op = instr.op
            if not instr.defs and not op.flags & (STORES | BRANCHES) and op in flags.compares:
                if current is not None and _is_same(current, instr):
                    if current.block is not block:
                        current.detail = READ_LATER
                    continue
                current, instr.block = instr, block
            elif current is not None and not _survives(flags, current, instr):
                current = None
            instrs[kept] = instr
            kept += 1
            to = destination(instr)
            has_branched = to is not None and (has_branched or op in flags.readers)
            if has_branched and to is not None:
                entering[to.index] = current
        if kept < len(instrs):
            block.instrs = instrs[:kept]
        if has_branched and falls_through(block):
            entering[block.index + 1] = current


def _survives(flags: Flags, compare: Instr, instr: Instr) -> bool:
    if instr.op not in flags.keepers:
        return False
    for value in compare.args:  # noqa: SIM110
        if writes(instr, value):
            return False
    return True


def _fold_tests(flags: Flags, instrs: list[Instr], farthest: int) -> None:
    for index in range(len(instrs) - 2, 0, -1):
        test = instrs[index]
        if test.defs or len(test.args) != 2 or test.detail == READ_LATER:
            continue
        if test.args[1].equals(0) and test.op in flags.zero_tests:
            maker, readers = _maker(flags, instrs, index, test.args[0], farthest), flags.after_recording
        elif test.op in flags.undone and instrs[index + 1].op in flags.after_undoing:
            maker, readers = _undone_by(flags, instrs, index), flags.after_undoing
        else:
            continue
        if maker < 0 or (test.op in flags.narrow) != (flags.recording[instrs[maker].op] in flags.narrow):
            continue
        if _change_readers(flags, instrs, index + 1, readers):
            instrs[maker].op = flags.recording[instrs[maker].op]
            del instrs[index]


def _change_readers(flags: Flags, instrs: list[Instr], start: int, forms: dict[Op, Op]) -> bool:
    """All of them, or none."""
    end = start
    while end < len(instrs) and instrs[end].op in flags.keepers:
        end += 1
    readers = [instr for instr in instrs[start : end + 1] if instr.op in flags.readers]
    if not all(one.op in forms for one in readers):
        return False
    for reader in readers:
        reader.op = forms[reader.op]
    return True


def _undone_by(flags: Flags, instrs: list[Instr], test: int) -> int:
    """As `_maker`, if the test takes back just what that instruction added or subtracted."""
    compare = instrs[test]
    at, amount = _maker(flags, instrs, test, compare.args[0], FARTHEST), compare.args[1]
    if at < 0 or instrs[at].op not in flags.undone[compare.op] or not _is_same_value(instrs[at].args[1], amount):
        return -1
    return -1 if any(writes(instr, amount) for instr in instrs[at:test]) else at


def _maker(flags: Flags, instrs: list[Instr], test: int, register: Value, farthest: int) -> int:
    """The index of the instruction that made the register's value, if it can set the flags in place of the test."""
    for index in range(test - 1, max(test - 1 - farthest, -1), -1):
        instr = instrs[index]
        if writes(instr, register):
            form = flags.recording.get(instr.op)
            return index if form is not None and instr.defs[0] is register and _takes_sources(form, instr) else -1
        if instr.op not in flags.keepers or instr.op in flags.readers or destination(instr) is not None:
            break
    return -1


def _takes_sources(form: Op, instr: Instr) -> bool:
    for index, field in enumerate(form.args):
        if field.is_register and not field.registers >> instr.args[index].number & 1:
            return False
    return True
