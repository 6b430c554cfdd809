"""The addresses of the IR's globals in the object. A private constant has no symbol, and is found by its bytes."""

from __future__ import annotations

from bisect import bisect_right

from backsaw.ir import types, values
from backsaw.ir.layout import DataLayout
from backsaw.ir.module import VARIABLE, Global, Module
from backsaw.ir.parser import parse_initializer
from backsaw.ir.values import Value
from backsaw.prover.evaluator import Evaluator, members_of
from backsaw.prover.image import CODE, Image
from backsaw.prover.names import symbol_name
from backsaw.prover.results import Undecided
from backsaw.prover.terms import Term, constant, variable


class Constants(Evaluator[None]):
    def __init__(self, module: Module, layout: DataLayout, image: Image) -> None:
        super().__init__(module, layout)
        self._image = image
        self._addresses: dict[Global, Term | None] = {}
        sized = [symbol for symbol in image.symbols.values() if symbol.size]
        self._objects = sorted((symbol.address, symbol.address + symbol.size) for symbol in sized)

    def is_readable(self, start: int, size: int) -> bool:
        """Whether a load there cannot fault."""
        index = bisect_right(self._objects, (start + 1, 0))
        is_inside = index > 0 and start + size <= self._objects[index - 1][1]
        return is_inside or (self._image.holds(start) and self._image.holds(start + size - 1))

    def address_of(self, named: Global) -> Term:
        if named not in self._addresses:
            self._addresses[named] = None  # so a constant that points to itself is not found
            try:
                self._addresses[named] = self._find(named)
            finally:
                if self._addresses[named] is None:
                    del self._addresses[named]
        if address := self._addresses[named]:
            return address
        raise Undecided(f"a private constant is not found: @{named.name}")

    def _find(self, named: Global) -> Term:
        image, name = self._image, symbol_name(named)
        if named.linkage == "extern_weak":
            raise Undecided(f"a weak symbol may be null: @{name}")
        names = [f".L{name}", f"${name}"] if named.linkage == "private" else [name]
        symbol = next((image.symbols[each] for each in names if each in image.symbols), None)
        is_variable = named.kind == VARIABLE and not named.constant
        if symbol and is_variable and image.holds(symbol.address):
            raise Undecided(f"a variable lies in read-only memory: @{name}")
        if symbol:
            return constant(symbol.address, image.bits)
        if named.kind != VARIABLE or named.linkage != "private":
            return variable(f"address of {name}", image.bits)  # which no code can compute
        if is_variable or not named.unnamed_addr:
            raise Undecided(f"a private variable has no symbol: @{name}")
        return constant(self._search(named), image.bits)

    def _search(self, named: Global) -> int:
        """Its address is of no significance, so any aligned copy will do; the code's is likely to be pointed at."""
        image, data = self._image, self._bytes(parse_initializer(self.module, named))
        align = named.align or self.layout.align_of(named.type)

        def fits(address: int) -> bool:
            """The linker may put anything after a section."""
            return not address % align and any(at.start <= address <= at.stop - len(data) for at in image.extents)

        for address in sorted(image.targets, key=lambda at: (image.bytes_at(at - 1, 1) != b"\0", at)):
            if image.holds(address) and image.bytes_at(address, len(data)) == data and fits(address):
                return address
        at = -1
        while (at := image.memory.find(data, at + 1)) >= 0:
            if fits(CODE + at):
                return CODE + at
        raise Undecided(f"a private constant is not found: @{named.name}")

    def _bytes(self, value: Value) -> bytes:
        type, size = value.type, self.layout.size_of(value.type)
        if value.kind == values.BYTES or value.is_all_zeros:
            return value.data.ljust(size, b"\0")
        if type.kind in (types.ARRAY, types.STRUCT):
            data = bytearray(size)
            for (offset, _), element in zip(members_of(type, self.layout), value.elements, strict=True):
                part = self._bytes(element)
                data[offset : offset + len(part)] = part
            return bytes(data)
        term = self.scalar(None, value).term
        if not term.is_constant:
            raise Undecided("a private constant points to a symbol that the object lacks")
        return term.number.to_bytes(self.layout.store_size(type), self._image.byteorder).ljust(size, b"\0")
