"""Lets a value stay in an added register between the instructions that use it, around loops too.

    loop: a = phi 0, c;  r = join a;  s = mac r, x;  c = split s          after: store c
    ->    loop: r = phi (join 0), s;  s = mac r, x                        after: store (split s)

A phi of words that a loop has just split becomes a phi of whole values. A join of what was split is dropped, and a
split that only code after its loop needs moves there.

Needs: selected SSA, loops. Spoils: `Instr.position`.
"""

from __future__ import annotations

from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import VIRTUAL, Block, Instr, Value
from backsaw.mir.flow import phis_of
from backsaw.mir.function import Function
from backsaw.mir.ops import Op
from backsaw.mir.uses import count_uses


def keep_in_registers(function: Function, join: Op, split: Op) -> None:
    if not function.level or not any(instr.op is split for block in function.blocks for instr in block.instrs):
        return
    residence = _Residence(function, join, split)
    while sum(residence.merge_phis(block) for block in function.blocks):
        pass
    for block in function.blocks:
        for instr in block.instrs:
            if instr.op is join and (whole := residence.whole(instr.args)) is not None:
                instr.result.replacement = whole
    count_uses(function)
    for block in function.blocks:
        residence.split_late(block)
    count_uses(function)


class _Residence:
    def __init__(self, function: Function, join: Op, split: Op) -> None:
        self.function = function
        self.join = join
        self.split = split
        self.b = Builder(function, function.blocks[0])

    def whole(self, words: list[Value]) -> Value | None:
        """What they were split from."""
        words = [word.resolved() for word in words]
        made = words[0].defined_by(self.split)
        return made.args[0].resolved() if made is not None and made.defs == words else None

    def _make(self, op: Op, args: list[Value], block: Block, like: Instr) -> Instr:
        types = [self.function.word] * len(op.defs) if op is self.split else [self.join.defs[0].type]
        self.b.origin = like.origin
        made = self.b.make(op, [self.function.new_value(type) for type in types], args)
        made.block = block
        return made

    def merge_phis(self, block: Block) -> bool:
        if block.pinned or any(source.instrs[-1].defs for source in block.predecessors):
            return False
        has_merged = False
        for index, source in enumerate(block.predecessors):
            if source.loop is None:
                continue
            takers = {
                phi.args[index].resolved(): phi for phi in phis_of(block) if phi.result.type is self.function.word
            }
            for word in takers:
                made = word.defined_by(self.split)
                if made is not None and word is made.defs[0] and all(each in takers for each in made.defs):
                    self._merge(block, [takers[each] for each in made.defs])
                    has_merged = True
        return has_merged

    def _merge(self, block: Block, phis: list[Instr]) -> None:
        merged = self._make(G.PHI, [], block, phis[0])
        parts = self._make(self.split, [merged.result], block, phis[0])
        for phi, word in zip(phis, parts.defs, strict=True):
            phi.result.replacement = word
            block.instrs.remove(phi)
        block.instrs.insert(0, merged)
        block.instrs.insert(len(phis_of(block)), parts)
        for index, source in enumerate(block.predecessors):
            words = [phi.args[index] for phi in phis]
            words = [word if word.kind == VIRTUAL else self._anything(source, word) for word in words]
            joined = self._make(self.join, words, source, phis[0])
            source.instrs.insert(len(source.instrs) - 1, joined)
            merged.args.append(joined.result)

    def _anything(self, block: Block, undefined: Value) -> Value:
        copy = self.b.make(G.COPY, [self.function.new_value(undefined.type)], [undefined])
        copy.block = block
        block.instrs.insert(len(block.instrs) - 1, copy)
        return copy.result

    def split_late(self, block: Block) -> None:
        instrs, block.instrs = block.instrs, []
        repeated: dict[Instr, Instr] = {}
        for instr in instrs:
            for index, arg in enumerate(instr.args):
                made = arg.defined_by(self.split)
                if made is None or instr.op is G.PHI or not _is_after_loop(block, made):
                    continue
                if made not in repeated:
                    repeated[made] = self._make(self.split, made.args.copy(), block, made)
                    block.instrs.append(repeated[made])
                instr.args[index] = repeated[made].defs[made.defs.index(arg)]
            block.instrs.append(instr)


def _is_after_loop(block: Block, instr: Instr) -> bool:
    assert instr.block is not None
    loop = instr.block.loop
    return loop is not None and not loop.contains(block) and block.depth < loop.depth
