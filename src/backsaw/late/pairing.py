"""After expansion: joins loads, or stores, of neighbouring words into one instruction.

Loads move up to the first of them and stores down to the last, past a few instructions that do not concern them.

    ldr r0, [r4]
    add r2, r2, #1      becomes     ldrd r0, r1, [r4]
    ldr r1, [r4, #4]                add r2, r2, #1

Needs: physical registers, and expanded pseudo-instructions.
Spoils: nothing.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from backsaw.late.flags import writes
from backsaw.mir.code import CONSTANT, Access, Instr, Value, immediate
from backsaw.mir.dependence import Crossed
from backsaw.mir.function import Function
from backsaw.mir.ops import IMPURE, LOADS, STORES, Op

if TYPE_CHECKING:
    from backsaw.mir.bindings import Bindings

FARTHEST: Final = 4  # other instructions that an access may pass


@final
class Multiple:
    """`op(base, mask)` moves the registers in the mask, the lowest at the lowest address.

    The words begin at `edge` from the base, or if it `descends`, end there.
    """

    def __init__(self, op: Op, edge: int, descends: bool) -> None:
        self.op = op
        self.edge = edge
        self.descends = descends


@final
class Pairing:
    """`load(to, base, offset)` and `store(from, base, offset)` move `size` bytes. The target adds what it has.

    A pair, as in `ldrd(first, second, base, offset)`, is preferred to a multiple.
    """

    def __init__(self, load: Op, store: Op, size: int) -> None:
        self.load = load
        self.store = store
        self.size = size
        self.pairs: dict[Op, Op] = {}  # by the single access
        self.least_align = size  # of any access that joins another
        self.pair_align = size
        self.even_firsts = 0  # if not 0, a pair's first register is in this mask of encodings, and the second follows
        self.loads_base_first = True  # a pair's first result may be its base
        self.multiples: list[Multiple] = []

    def apply(self, function: Function) -> None:
        """The pass, for a target with one size."""
        Pairings([self]).apply(function)

    def _is_plain(self, instr: Instr) -> bool:
        access = instr.access
        if access is None or not access.is_plain:
            return False
        return access.align >= self.least_align and instr.args[-1].kind == CONSTANT

    def gather(self, instrs: list[Instr], start: int, crossed: Crossed, bindings: Bindings | None) -> None:
        first = instrs[start]
        if not self._is_plain(first):
            return
        base = first.args[-2]
        run = [first]
        crossed.clear()
        at = start + 1
        while at < len(instrs) and at - start - 1 <= FARTHEST and not writes(instrs[start], base):
            instr = instrs[at]
            longer = self._extended(run, instr) if instr.op is first.op and instr.args[-2] is base else None
            joined = self._join(longer) if longer is not None and crossed.lets_pass(instr) else None
            if longer is not None and joined is not None:
                if bindings is not None:
                    bindings.join_stores(joined, longer)
                run, instrs[start] = longer, joined
                del instrs[at]
            elif instr.op.generic or instr.op.flags & IMPURE & ~(LOADS | STORES) or writes(instr, base):
                return
            else:
                crossed.add(instr)
                at += 1

    def _join(self, run: list[Instr]) -> Instr | None:
        """One instruction for accesses in the order of their addresses."""
        first = run[0]
        base, offset, loads = first.args[-2], first.args[-1], first.op is self.load
        registers = [instr.defs[0] if loads else instr.args[0] for instr in run]
        op = self._pair_for(first, registers)
        if op is not None:
            args = [base, offset] if loads else registers + [base, offset]
        else:
            op, mask = self._multiple_for(first, len(run)), _ascending_mask(registers)
            if op is None or not mask:
                return None
            args = [base, immediate(mask)] if loads else [base, immediate(mask)] + registers
        joined = Instr(op, registers if loads else [], args, first.origin)
        joined.rule, joined.access = "pairing", Access(self.size * len(run), self.size)
        return joined

    def _pair_for(self, first: Instr, registers: list[Value]) -> Op | None:
        op, number = self.pairs.get(first.op), registers[0].number
        if op is None or len(registers) != 2 or first.memory.align < self.pair_align:
            return None
        if self.even_firsts and not (self.even_firsts >> number & 1 and registers[1].number == number + 1):
            return None
        if first.op is self.load and registers[0] is first.args[-2] and not self.loads_base_first:
            return None
        return op if op.args[-1].fits(first.args[-1].number) else None

    def _multiple_for(self, first: Instr, count: int) -> Op | None:
        for multiple in self.multiples:
            start = multiple.edge - self.size * count if multiple.descends else multiple.edge
            if start == first.args[-1].number and multiple.op.flags & first.op.flags & (LOADS | STORES):
                return multiple.op
        return None

    def _extended(self, run: list[Instr], instr: Instr) -> list[Instr] | None:
        if not self._is_plain(instr) or (instr.defs and any([other.defs == instr.defs for other in run])):
            return None
        offset = instr.args[-1].number
        if offset == run[-1].args[-1].number + self.size:
            return run + [instr]
        return [instr] + run if offset == run[0].args[-1].number - self.size else None


@final
class Pairings:
    def __init__(self, pairings: list[Pairing]) -> None:
        self.by_op: dict[Op, Pairing] = {op: one for one in pairings for op in [one.load, one.store]}

    def apply(self, function: Function) -> None:
        """The pass."""
        if not function.level:
            return
        crossed = Crossed(function.target)
        for block in function.blocks:
            instrs = block.instrs
            if len(instrs) > 1:
                self._sweep(instrs, LOADS, crossed, None)
                instrs.reverse()
                self._sweep(instrs, STORES, crossed, function.bindings)
                instrs.reverse()

    def _sweep(self, instrs: list[Instr], direction: int, crossed: Crossed, bindings: Bindings | None) -> None:
        at = 0
        while at < len(instrs) - 1:
            op = instrs[at].op
            pairing = self.by_op.get(op) if op.flags & direction else None
            if pairing is not None:
                pairing.gather(instrs, at, crossed, bindings)
            at += 1


def _ascending_mask(registers: list[Value]) -> int:
    """A bit for each encoding; 0 unless each is higher than those before."""
    mask = 0
    for register in registers:
        if mask >> register.number:
            return 0
        mask |= 1 << register.number
    return mask
