"""Places constants among the code, each within reach of the instructions that load it.

An island goes where control cannot fall into it, at the last such place before its first load would be out of reach.
If there is none, a jump leads around it:

    ldr r0, one; ...; b on; one: .word 1; on: ...

Loads are taken at their longest. Relaxing may push one out of reach again; the islands are then placed anew, with more
room to spare.

Needs: relaxed code.
Spoils: what "relax" does.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.errors import Unsupported
from backsaw.late.flags import falls_through
from backsaw.late.relax import measure, relax_branches
from backsaw.mir import directives
from backsaw.mir import generic as G
from backsaw.mir.code import Block, Detail, Instr, Label, Symbol, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import Op

ALIGNMENT: Final = 4
ENTRANCE: Final = 12  # bytes: a jump, padding, and the entry that is being added
LARGEST: Final = 8  # bytes of a constant
MARGINS: Final = [16, 64, 192, 448, 704]


_AROUND: Final = "around an island"  # the `detail` of such a jump


@final
class Literal(Detail):
    """The `detail` of a load from an island. Its last source is the label, whose field says how far it reaches."""

    def __init__(self, value: Value) -> None:
        self.value = value

    def __repr__(self) -> str:
        from backsaw.mir.printer import print_value

        return print_value(self.value)


@final
class Islands:
    def __init__(self) -> None:
        self.binding: dict[Op, int] = {G.LABEL: 1}  # how many of the next instructions must stay next to this one

    def place(self, function: Function) -> None:
        """The pass."""
        loads = _find_loads(function)
        if not loads:
            return
        forms = [load.op for load in loads]
        for margin in MARGINS:
            for load in loads:
                load.op = load.op.longer or load.op
            placer = _Placer(self, function, margin)
            placer.run(loads)
            for index, form in enumerate(forms):
                loads[index].op = form
            relax_branches(function)
            if all([_is_in_reach(load) for load in loads]):
                return
            placer.undo()
            loads = _find_loads(function)
        raise Unsupported("the function's constants cannot be placed within reach")


def _find_loads(function: Function) -> list[Instr]:
    loads: list[Instr] = []
    for block in function.blocks:
        for instr in block.instrs:
            if isinstance(instr.detail, Literal):
                instr.block = block
                loads.append(instr)
    return loads


def _is_in_reach(load: Instr) -> bool:
    label = load.args[-1]
    return isinstance(label, Label) and label.block.start - load.position <= load.op.args[-1].high


def literal_key(value: Value) -> tuple[object, ...]:
    if isinstance(value, Symbol):
        return (value.name, value.number, value.modifier, value.anchor)
    return (value.type.bits, value.number)


@final
class _Placer:
    def __init__(self, islands: Islands, function: Function, margin: int) -> None:
        self.binding = islands.binding
        self.function = function
        self.margin = margin
        self.blocks: list[Block] = []
        self.islands: set[Block] = set()  # each constant is a block
        self.waiting: dict[tuple[object, ...], tuple[int, Label]] = {}  # with its latest place
        self.size = 0  # of the waiting constants
        self.deadline = 0  # the island must end by this place

    def run(self, loads: list[Instr]) -> None:
        blocks = self.function.blocks
        measure(self.function)
        gaps = [index for index in range(1, len(blocks)) if not falls_through(blocks[index - 1])]
        gaps.reverse()
        done = 0
        for index, block in enumerate(blocks):
            if gaps and gaps[-1] == index:
                gaps.pop()
                next_gap = blocks[gaps[-1]].start if gaps else blocks[-1].end
                if self.waiting and not block.glued and self._is_late(next_gap):
                    self._flush()
            self.blocks.append(block)
            first = done
            while done < len(loads) and loads[done].block is block:
                done += 1
            is_glued_to_next = index + 1 < len(blocks) and blocks[index + 1].glued
            if is_glued_to_next or self._may_be_late(block, loads, first, done):
                self._scan(block, is_glued_to_next, index)
            else:
                for at in range(first, done):
                    self._wait(loads[at])
        self._flush()
        self.function.blocks = self.blocks

    def _may_be_late(self, block: Block, loads: list[Instr], first: int, last: int) -> bool:
        """Whether an island could be due within the block, which has the loads from `first` up to `last`."""
        end = block.end + LARGEST * (last - first)
        for at in range(first, last):
            if end + self.size + ENTRANCE > self._latest(loads[at]):
                return True
        return self.size > 0 and self._is_late(end)

    def _latest(self, load: Instr) -> int:
        return load.position + load.op.args[-1].high - self.margin

    def _is_late(self, position: int) -> bool:
        return position + self.size + ENTRANCE > self.deadline

    def _scan(self, block: Block, is_glued_to_next: bool, number: int) -> None:
        instrs = block.instrs
        start = bound = 0
        for index, instr in enumerate(instrs):
            op = instr.op
            is_free = bound <= 0 and op is not G.DIRECTIVE and not (is_glued_to_next and (index or block.glued))
            if is_free and self.waiting and self._is_late(self._end_of_run(instrs, index, is_glued_to_next, number)):
                rest = self.function.new_block()
                rest.frequency = block.frequency
                jump = Instr(self.function.target.assembly.jump, [], [Label(rest)], instr.origin)
                jump.detail = _AROUND
                block.instrs = instrs[start:index] + [jump]
                self._flush()
                self.blocks.append(rest)
                block, start = rest, index
            bound = max(bound - 1, self.binding.get(op, 0))
            if isinstance(instr.detail, Literal):
                self._wait(instr)
        if not block.instrs:
            block.instrs = instrs[start:]

    def _end_of_run(self, instrs: list[Instr], index: int, is_glued_to_next: bool, number: int) -> int:
        """The place after the instructions that cannot be parted from this one, or a little further."""
        if is_glued_to_next:
            blocks = self.function.blocks
            while number + 1 < len(blocks) and blocks[number + 1].glued:
                number += 1
            return blocks[number].start + self.margin
        index = min(index + self.binding.get(instrs[index].op, 0), len(instrs) - 1)
        while index + 1 < len(instrs) and instrs[index + 1].op.generic:
            index += 1
        return instrs[index].position + instrs[index].size

    def _wait(self, load: Instr) -> None:
        assert isinstance(load.detail, Literal)
        value = load.detail.value
        key = literal_key(value)
        latest = self._latest(load)
        known = self.waiting.get(key)
        self.deadline = min(self.deadline, latest) if self.waiting else latest
        if known is None:
            self.size += value.type.bits // 8
            entry, block = Instr(G.DIRECTIVE, [], [], load.origin), Block(self.function.new_label("CPI").name)
            entry.detail, entry.role = directives.data([value]), load.role
            block.instrs.append(entry)
            known = self.waiting[key] = (latest, Label(block))
        load.args[-1] = known[1]

    def _flush(self) -> None:
        if not self.waiting:
            return
        island = [label.block for _, label in sorted(self.waiting.values(), key=lambda entry: entry[0])]
        island[0].align = ALIGNMENT
        last = island[-1].instrs[0]
        end = Instr(G.UNREACHABLE, [], [], last.origin)
        end.role = last.role
        island[-1].instrs.append(end)
        self.blocks += island
        self.islands.update(island)
        self.waiting = {}
        self.size = 0

    def undo(self) -> None:
        self.function.blocks = [block for block in self.function.blocks if block not in self.islands]
        for block in self.function.blocks:
            if block.instrs and block.instrs[-1].detail == _AROUND:
                block.instrs.pop()
