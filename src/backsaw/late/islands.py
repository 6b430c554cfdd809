"""Places constants among the code, each within reach of the instructions that load it.

An island goes where control cannot fall into it, at the last such place before its first load would be out of reach.
If there is none, a jump leads around it. Relaxing branches may push a load out of reach again; the islands are then
placed anew, with more room to spare.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.errors import Unsupported
from backsaw.late.flags import falls_through
from backsaw.late.relax import measure, relax_branches, size_of
from backsaw.mir import directives
from backsaw.mir import generic as G
from backsaw.mir.code import Block, Detail, Instr, Label, Symbol, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import Op

ALIGNMENT: Final = 4
ENTRANCE: Final = 12  # bytes: a jump, padding, and the entry that is being added
MARGINS: Final = [16, 64, 192, 448, 704]


_AROUND: Final = "around an island"  # the `detail` of such a jump


@final
class Literal(Detail):
    def __init__(self, value: Value) -> None:
        self.value = value


@final
class Islands:
    """A load has a `Literal` as `detail`. Its last source is the label, whose field says how far it reaches."""

    def __init__(self) -> None:
        self.loads: set[Op] = set()
        self.binding: dict[Op, int] = {G.LABEL: 1}  # how many of the next instructions must stay next to this one

    def place(self, function: Function) -> None:
        """The pass. It runs after "relax"."""
        loads = [instr for block in function.blocks for instr in block.instrs if instr.op in self.loads]
        if not loads:
            return
        for margin in MARGINS:
            placer = _Placer(self, function, margin)
            placer.run()
            if len(placer.islands) == 1 and function.blocks[-1] in placer.islands:
                measure(function)
            else:
                relax_branches(function)
            if all([placer.distance(load) <= load.op.args[-1].high for load in loads]):
                return
            placer.undo()
        raise Unsupported("the function's constants cannot be placed within reach")


def _key(value: Value) -> tuple[object, ...]:
    if isinstance(value, Symbol):
        return (value.name, value.number, value.modifier, value.anchor)
    return (value.type.bits, value.number)


@final
class _Placer:
    def __init__(self, islands: Islands, function: Function, margin: int) -> None:
        self.loads = islands.loads
        self.binding = islands.binding
        self.function = function
        self.margin = margin
        self.blocks: list[Block] = []
        self.islands: set[Block] = set()
        self.labels: dict[Value, Instr] = {}
        self.waiting: dict[tuple[object, ...], tuple[int, Symbol, Value]] = {}  # with its latest place
        self.size = 0  # of the waiting constants
        self.deadline = 0  # the island must end by this place

    def distance(self, load: Instr) -> int:
        return self.labels[load.args[-1]].position - load.position

    def run(self) -> None:
        blocks = self.function.blocks
        end = measure(self.function)
        gaps = [index for index in range(1, len(blocks)) if not falls_through(blocks[index - 1])]
        gaps.reverse()
        for index, block in enumerate(blocks):
            if gaps and gaps[-1] == index:
                gaps.pop()
                if self.waiting and not block.glued and self._is_late(blocks[gaps[-1]].start if gaps else end):
                    self._flush()
            self._scan(block, index + 1 < len(blocks) and blocks[index + 1].glued, index)
        self._flush()
        self.function.blocks = self.blocks

    def _is_late(self, position: int) -> bool:
        return position + self.size + ENTRANCE > self.deadline

    def _scan(self, block: Block, is_glued_to_next: bool, number: int) -> None:
        self.blocks.append(block)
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
            if op in self.loads:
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
        return instrs[index].position + size_of(instrs[index])

    def _wait(self, load: Instr) -> None:
        assert isinstance(load.detail, Literal)
        value = load.detail.value
        key = _key(value)
        latest = load.position + load.op.args[-1].high - self.margin
        known = self.waiting.get(key)
        self.deadline = min(self.deadline, latest) if self.waiting else latest
        if known is None:
            self.size += value.type.bits // 8
            known = self.waiting[key] = (latest, self.function.new_label("CPI"), value)
        load.args[-1] = known[1]

    def _flush(self) -> None:
        if not self.waiting:
            return
        island = self.function.new_block()
        island.align = ALIGNMENT
        for _, symbol, value in sorted(self.waiting.values(), key=lambda entry: entry[0]):
            label = self.labels[symbol] = Instr(G.LABEL, [], [symbol], None)
            entry = Instr(G.DIRECTIVE, [], [], None)
            entry.detail = directives.data([value])
            island.instrs += [label, entry]
        island.instrs.append(Instr(G.UNREACHABLE, [], [], None))
        self.blocks.append(island)
        self.islands.add(island)
        self.waiting = {}
        self.size = 0

    def undo(self) -> None:
        self.function.blocks = [block for block in self.function.blocks if block not in self.islands]
        for block in self.function.blocks:
            if block.instrs and block.instrs[-1].detail == _AROUND:
                block.instrs.pop()
