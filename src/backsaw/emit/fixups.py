"""Settles a fragment's fixups, each in the first way that serves.

    the encoder    a distance between two places in one buffer, unless the linker may delete code between them
    the linker     through the relocation that the field or the format lists for the symbol's modifier
    the file       a difference that spans fragments or moving code, which emit.elf folds or turns into relocations

A relocation names the symbol itself, never its section. The addend of an anchored one makes up for the distance from
the anchor to the place. One that the linker may relax is followed by the hint that allows it.
"""

from __future__ import annotations

from typing import final

from backsaw.emit.buffer import HINTED, Buffer, Fixup
from backsaw.emit.output import HERE
from backsaw.errors import CheckFailed, Unsupported
from backsaw.mir.code import LABEL, Label, Symbol
from backsaw.mir.relocations import INTERNAL, RELATIVE, Relocation, key_of


@final
class Place:
    def __init__(self, buffer: Buffer, offset: int) -> None:
        self.buffer = buffer
        self.offset = offset


@final
class Labels:
    """Those of one fragment. A branch finds its block by number, so a block is named only if something asks for it."""

    def __init__(self) -> None:
        self.buffers: list[Buffer] = []
        self.places: dict[str, Place] = {}
        self.tagged: set[str] = set()  # symbols whose value is more than their place, so the linker must supply it
        self.spare: dict[str, Place] = {}  # these too are defined only if something asks
        self._blocks: dict[str, Place] = {}

    def define(self, name: str, place: Place) -> None:
        self.places[name] = place
        place.buffer.labels.append((name, place.offset))

    def find(self, name: str) -> Place | None:
        place = self.places.get(name)
        if place is None and name.startswith(".LBB"):
            if not self._blocks:
                for buffer in self.buffers:
                    self._blocks.update({block.name: Place(buffer, block.start) for block in buffer.blocks})
            place = self._blocks.get(name)
            if place is not None:
                self.define(name, place)
        elif place is None and self.spare:
            place = self.spare.get(name)
            if place is not None:
                self.define(name, place)
        return place

    def settle(self) -> None:
        for buffer in self.buffers:
            buffer.close()
            if buffer.shrinks and _has_own_branches(buffer):
                buffer.moves, buffer.shrinks = False, []
        for buffer in self.buffers:
            for fixup in buffer.fixups:
                value = fixup.value
                if isinstance(value, Label):
                    self._settle_label(buffer, fixup, value)
                else:
                    assert isinstance(value, Symbol)
                    self._settle_symbol(buffer, fixup, value)

    def _settle_label(self, buffer: Buffer, fixup: Fixup, label: Label) -> None:
        block = label.block
        if not buffer.holds(block):
            raise CheckFailed(f"'{fixup.op}' refers to {block.name}, which is not in the code")
        assert fixup.field is not None
        relocation = fixup.field.relocations.get("") or buffer.encoding.branch
        is_fixed = buffer.is_fixed(fixup.offset, block.start)
        if not is_fixed or relocation.form != RELATIVE:
            if block.name not in self.places:
                self.define(block.name, Place(buffer, block.start))
            if buffer.encoding.has_addends and relocation.number != INTERNAL and not relocation.size:
                buffer.entries.append((fixup.offset, relocation.number, block.name, -relocation.bias))
            else:
                _relocate(buffer, fixup, relocation, Symbol(block.name, label.type, True), None)
        if relocation.form == RELATIVE and (buffer.encoding.has_addends or is_fixed):
            _fill(buffer, fixup, relocation.apply(block.start, fixup.offset), block.name)

    def _settle_symbol(self, buffer: Buffer, fixup: Fixup, symbol: Symbol) -> None:
        field, name = fixup.field, symbol.name
        key = key_of(symbol.modifier, symbol.anchor != "")
        relocation = buffer.encoding.words.get((key, fixup.size)) if field is None else field.relocations.get(key)
        target = self.find(name)
        anchor: Place | None = None
        if symbol.anchor:
            anchor = Place(buffer, fixup.offset) if symbol.anchor == HERE else self.find(symbol.anchor)
        is_internal = relocation is None or relocation.number == INTERNAL
        # The linker will not choose another definition, or could not be asked.
        is_settled = is_internal or (name.startswith(".L") and name not in self.tagged)
        if target is not None and is_settled:
            address = target.offset + symbol.number
            if anchor is not None and anchor.buffer is target.buffer and target.buffer.is_fixed(anchor.offset, address):
                if not symbol.modifier:
                    _fill(buffer, fixup, address - anchor.offset, name)
                    return
                if relocation is not None and is_internal:
                    _fill(buffer, fixup, relocation.apply(address, anchor.offset), name)
                    return
            elif not key and field is not None and field.place and target.buffer is buffer:
                relocation = relocation or buffer.encoding.branch
                if relocation.form == RELATIVE and buffer.is_fixed(fixup.offset, address):
                    _fill(buffer, fixup, relocation.apply(address, fixup.offset), name)
                    return
        has_near_anchor = (
            anchor is not None and anchor.buffer is buffer and buffer.is_fixed(anchor.offset, fixup.offset)
        )
        is_length = buffer.section.name.startswith(".debug") and symbol.anchor != HERE  # of a table that others end
        if key == "-" and field is None and (is_internal or is_length or not has_near_anchor):
            if symbol.anchor == HERE:
                raise Unsupported(f"no relocation can put the distance to {name} in {fixup.size} bytes")
            buffer.differences.append((fixup.offset, fixup.size, name, symbol.anchor, symbol.number))
        elif key == "-" and field is not None and list(field.place) == [(0, 16, 0)] and anchor is None:
            halfword = fixup.offset + (fixup.size - 2 if buffer.encoding.big_endian else 0)
            buffer.differences.append((halfword, 2, name, symbol.anchor, symbol.number))
        else:
            _relocate(buffer, fixup, relocation if has_near_anchor or not symbol.anchor else None, symbol, anchor)


def _has_own_branches(buffer: Buffer) -> bool:
    """Whether a label stands in a field that no relocation fills, as a plug-in's may. The code then stays as it is."""
    for fixup in buffer.fixups:
        if fixup.value.kind == LABEL and fixup.field is not None and not fixup.field.relocations:
            if any([not entry[2] for entry in buffer.entries]):
                raise Unsupported(f"no relocation takes '{fixup.op}' past relaxed padding; use -mno-relax")
            return True
    return False


def _fill(buffer: Buffer, fixup: Fixup, number: int, name: str) -> None:
    field, value = fixup.field, fixup.value
    if field is None:
        if not -(1 << 8 * fixup.size - 1) <= number < 1 << 8 * fixup.size:
            raise Unsupported(f"the distance to {name} does not fit in {fixup.size} bytes")
    elif not (isinstance(value, Symbol) and value.modifier) and not field.fits(number):
        raise CheckFailed(f"'{fixup.op}' does not reach {name}, {number} bytes away")
    buffer.patch(fixup, number)


def _relocate(buffer: Buffer, fixup: Fixup, kind: Relocation | None, symbol: Symbol, anchor: Place | None) -> None:
    if kind is None or kind.number == INTERNAL:
        where = f"{fixup.size}-byte data" if fixup.op is None else f"'{fixup.op.name}'"
        raise Unsupported(f"no relocation can put {(symbol.modifier or '{}').replace('{}', symbol.name)} in {where}")
    offset = fixup.offset + (fixup.size - kind.size if kind.size and buffer.encoding.big_endian else 0)
    addend = symbol.number if anchor is None else symbol.number + offset - anchor.offset
    if buffer.encoding.has_addends:
        hint = HINTED if buffer.moves and buffer.encoding.relaxable >> kind.number & 1 else 0
        buffer.entries.append((offset, kind.number | hint, symbol.name, addend - kind.bias))
    else:
        buffer.entries.append((offset, kind.number, symbol.name, addend))
        buffer.patch(fixup, kind.stored(addend))
