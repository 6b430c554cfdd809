"""Keeps in registers each local whose address goes only to plain accesses, copies and fills at constant offsets.

A fill with an undefined byte marks the start of a local's life, so that no value is carried there from a life before.

Needs: generic code without replacements pending, and dominators.
Spoils: use counts. It leaves replacements pending.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.ir.types import integer
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, STACK, UNDEFINED, Instr, Slot, StackAddress, Value
from backsaw.mir.function import Function
from backsaw.mir.uses import resolve_args
from backsaw.optimize.naive.pieces import Local, is_divisible
from backsaw.optimize.naive.variables import Solver, shorten_replacements

LONGEST_COPY: Final = 16  # words


def is_life_marker(instr: Instr) -> bool:
    return instr.op is G.MEMSET and instr.args[1].kind == UNDEFINED and not instr.memory.volatile


def promote_slots(function: Function) -> bool:
    """Tells whether there were any."""
    return len(function.frame.variables) > 0 and Promoter(function).run()


@final
class Promoter:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.word = function.word.bits // 8
        self.b = Builder(function, function.blocks[0])
        self.b.rule = "promote"
        self.locals: list[Local | None] = [None] * (len(function.frame.slots) + 3)  # by the slot's number
        for slot in function.frame.variables:
            self.locals[slot.number] = Local(slot.size)
        self.copies: list[Instr] = []

    def run(self) -> bool:
        function = self.function
        self._survey()
        for copy in self.copies + self.copies[::-1]:
            self._match_shapes(copy)
        promoted: list[Local] = []
        kept: list[Slot] = []
        for slot in function.frame.variables:
            local = self.locals[slot.number]
            if local is not None and not local.escapes and local.cut(self.word):
                promoted.append(local)
            else:
                self.locals[slot.number] = None
                kept.append(slot)
        if not promoted:
            return False
        function.frame.retired += [slot for slot in function.frame.variables if self.locals[slot.number] is not None]
        function.frame.variables = kept
        function.has_use_counts = False
        first = len(function.values)
        self._rewrite()
        solver = Solver(function, "promote")
        for local in promoted:
            for piece in local.pieces:
                solver.solve(piece.variable)
        shorten_replacements(function, first)
        return True

    def _local(self, address: Value) -> Local | None:
        return self.locals[address.slot.number] if isinstance(address, StackAddress) else None

    def _survey(self) -> None:
        for block in self.function.blocks:
            for instr in block.instrs:
                for index, arg in enumerate(instr.args):
                    if arg.kind == STACK:
                        local = self._local(arg)
                        if local is not None and not local.escapes and not self._note(local, instr, index):
                            local.escapes = True

    def _note(self, local: Local, instr: Instr, index: int) -> bool:
        """Tells whether registers can serve this use of the address."""
        op, access, offset = instr.op, instr.access, instr.args[index].number
        if access is None or not access.is_plain or offset < 0:
            return False
        if op is G.LOAD or (op is G.STORE and index == 1):
            type = instr.defs[0].type if op is G.LOAD else instr.args[0].type
            local.note(offset, access.size, type)
            local.is_rigid = local.is_rigid or not is_divisible(type, access.size)
            return offset + access.size <= local.size
        if is_life_marker(instr):
            return index == 0
        if not (op is G.MEMCPY or op is G.MEMMOVE or op is G.MEMSET) or instr.args[2].kind != CONSTANT:
            return False
        size = instr.args[2].unsigned
        if size > LONGEST_COPY * self.word or offset + size > local.size:
            return False
        local.note_copy(offset, size)
        if index == 1:
            self.copies.append(instr)
        return True

    def _match_shapes(self, copy: Instr) -> None:
        to, source, size = copy.args
        destination, origin = self._local(to), self._local(source)
        if destination is not None and origin is not None:
            destination.adopt(to.number, origin, source.number, size.number)
            origin.adopt(source.number, destination, to.number, size.number)

    def _rewrite(self) -> None:
        b = self.b
        for block in self.function.blocks:
            instrs, block.instrs = block.instrs, []
            b.block = block
            for instr in instrs:
                if instr.access is None or not self._rewrite_access(instr):
                    block.instrs.append(instr)

    def _rewrite_access(self, instr: Instr) -> bool:
        """Addresses are looked at unresolved: one that a promoted load gives belongs to a local that escapes."""
        b, op = self.b, instr.op
        b.origin = instr.origin
        if op is G.LOAD or op is G.STORE:
            address = instr.args[-1]
            local = self._local(address)
            if local is None:
                return False
            if op is G.LOAD:
                instr.result.replacement = local.read(b, address.number, instr.memory.size, instr.result.type)
                self._tell(instr, address, 0, instr.memory.size, instr.result)
            else:
                local.write(b, address.number, instr.memory.size, instr.args[0].resolved())
                self._tell(instr, address, 0, instr.memory.size, instr.args[0])
        elif op is G.MEMSET:
            local = self._local(instr.args[0])
            if local is None:
                return False
            self._fill(local, instr)
        elif op is G.MEMCPY or op is G.MEMMOVE:
            return self._copy(instr)
        else:
            return False
        return True

    def _tell(self, access: Instr, address: Value, offset: int, size: int, value: Value | None) -> None:
        """Tells debug information what the bytes at this offset from the address hold."""
        bindings = self.function.bindings
        if bindings is not None and isinstance(address, StackAddress):
            part = StackAddress(address.slot, address.type, address.number + offset)
            bindings.assign(access, part, size, value, access.op is G.LOAD)

    def _fill(self, local: Local, instr: Instr) -> None:
        b, (address, byte, size) = self.b, instr.args
        if is_life_marker(instr):
            self._tell(instr, address, 0, local.size, None)
            for piece in local.pieces:
                if (
                    size.kind == CONSTANT
                    and address.number <= piece.offset <= piece.end <= address.number + size.number
                ):
                    piece.variable.write(b.block, self.function.undefined(piece.variable.type))
            return
        for piece in local.within(address.number, size.number):
            type = integer(piece.variable.type.bits)
            filler = b.mul(b.zext(byte.resolved(), type), (1 << type.bits) // 255)
            piece.variable.write(b.block, b.bitcast(filler, piece.variable.type))
            self._tell(instr, address, piece.offset - address.number, piece.end - piece.offset, filler)

    def _copy(self, instr: Instr) -> bool:
        b = self.b
        destination, origin = self._local(instr.args[0]), self._local(instr.args[1])
        leader = destination or origin
        if leader is None:
            return False
        resolve_args(instr)
        to, source, size = instr.args
        start = source.number if destination is None else to.number
        parts = _common_parts(leader, start, size.number, origin, source.number)
        values: list[Value] = []
        for at, count in parts:
            type = leader.type_at(start + at, count)
            if origin is None:
                values.append(b.load(type, b.add(source, at), instr.memory.part(at, count)))
            else:
                values.append(origin.read(b, source.number + at, count, type))
        for index, (at, count) in enumerate(parts):
            if destination is not None:
                destination.write(b, to.number + at, count, values[index])
                self._tell(instr, to, at, count, values[index])
            else:
                b.store(values[index], b.add(to, at), instr.memory.part(at, count))
        return True


def _common_parts(leader: Local, start: int, size: int, origin: Local | None, offset: int) -> list[tuple[int, int]]:
    """The offset and size of each run of a copy that starts a piece on both sides."""
    starts = [piece.offset - start for piece in leader.within(start, size)]
    if origin is not None:
        others = [piece.offset - offset for piece in origin.within(offset, size)]
        starts = [at for at in starts if at in others]
    return [(at, (starts[index + 1] if index + 1 < len(starts) else size) - at) for index, at in enumerate(starts)]
