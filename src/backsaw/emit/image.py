"""Links one object for an address in memory, as a linker and a loader would between them.

    sealed     code and constants | a stub for each function outside | a table of addresses
    writable   from the next page: variables, then those that start as zero

Code is position-independent, so it reaches whatever lies outside through the table, however far away that is.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.emit.elf import ABSOLUTE, COMMON, ElfSection, ObjectFile
from backsaw.emit.output import SECTION_FLAGS
from backsaw.errors import Unsupported
from backsaw.mir.function import round_up

# What a relocation points at.
SYMBOL: Final = 0
ENTRY: Final = 1  # the symbol's entry in the table
CALLEE: Final = 2  # the symbol if it lies within, and else its stub

# What it counts from.
ZERO: Final = 0
PLACE: Final = 1
PAGE: Final = 2  # from the 4 KiB page of its place to that of its target

_WORD: Final = 8
_ALLOCATED: Final = SECTION_FLAGS["a"]
_WRITABLE: Final = SECTION_FLAGS["w"]
_EXECUTABLE: Final = SECTION_FLAGS["x"]
_RELOCATED: Final = (".data.rel.ro", ".init_array", ".fini_array")
_NO_PRIORITY: Final = 65536


@final
class Patch:
    """How a loader applies one kind of relocation to `size` little-endian bytes.

    The number must fit in `reach` bits with its sign, if that is not 0. `bits` lists where it goes, as `Field.place`
    does; by default it takes all the bytes.
    """

    def __init__(
        self, size: int, aim: int, origin: int, reach: int = 0, bits: list[tuple[int, int, int]] | None = None
    ) -> None:
        self.size = size
        self.aim = aim
        self.origin = origin
        self.reach = reach
        self.bits = bits or [(0, 8 * size, 0)]


@final
class Linking:
    """A target's patches by the relocation's number, and its stub: code that jumps by way of an entry in the table.

    Each of `stub_relocations` is an offset, a number and an addend.
    """

    def __init__(self, patches: dict[int, Patch], stub: bytes, stub_relocations: list[tuple[int, int, int]]) -> None:
        self.patches = patches
        self.stub = stub
        self.stub_relocations = stub_relocations


def _is_variable(section: ElfSection) -> bool:
    """Some sections are writable only so that a loader may relocate them."""
    return section.flags & _WRITABLE != 0 and not section.name.startswith(_RELOCATED)


def _name(section: ElfSection) -> str:
    return section.name


def _priority(section: ElfSection) -> int:
    last = section.name.rpartition(".")[2]
    return -1 if last == "preinit_array" else int(last) if last.isdecimal() else _NO_PRIORITY


@final
class Image:
    """Its layout is known at once. `link` then needs an address for it, and one for each of `imports`."""

    def __init__(self, file: ObjectFile, linking: Linking, page_size: int) -> None:
        self._file = file
        self._linking = linking
        self._sections = [one for one in file.sections.values() if one.flags & _ALLOCATED]
        self._sections.sort(key=_name)
        self._starts: dict[ElfSection, int] = {}
        self._own: dict[str, int] = {}  # what only a linker places: common variables, and the bounds of sections
        self._stubs: dict[str, int] = {}
        self._entries: dict[str, int] = {}
        self.imports: dict[str, int] = {}
        self.size = 0
        self.align = page_size
        self.frames = -1  # where the unwind tables start, if there are any
        self._mark_bounds()  # so far, only that they exist
        self._find_needs()
        self._place_sealed()
        self.sealed_size = self.size = round_up(max(self.size, 1), page_size)
        self._place_writable()
        self.size = round_up(self.size, page_size)
        self._mark_bounds()

    def _is_defined(self, name: str) -> bool:
        symbols = self._file.symbols
        return name in self._file.labels or name in self._own or (name in symbols and symbols[name].special == COMMON)

    def _mark_bounds(self) -> None:
        for section in self._sections:
            if section.name.isidentifier():
                self._own[f"__stop_{section.name}"] = self._starts.get(section, 0) + section.size
        for section in reversed(self._sections):
            if section.name.isidentifier():
                self._own[f"__start_{section.name}"] = self._starts.get(section, 0)

    def _find_needs(self) -> None:
        for section in self._sections:
            if section.flags & _WRITABLE and section.flags & _EXECUTABLE:
                raise Unsupported(f"section {section.name!a} would be writable and executable at once")
            for _, number, name, _ in section.relocations:
                patch = self._linking.patches.get(number)
                if patch is None:
                    raise Unsupported(f"relocation {number}, for {name!a}, cannot be applied in memory")
                if patch.aim == ENTRY:
                    self._entries[name] = 0
                if not self._is_defined(name):
                    self.imports[name] = 0
                    if patch.aim == CALLEE:
                        self._stubs[name] = self._entries[name] = 0

    def _reserve(self, size: int, align: int) -> int:
        self.align = max(self.align, align)
        start = round_up(self.size, align)
        self.size = start + size
        return start

    def _place_sealed(self) -> None:
        for section in self._sections:
            if not _is_variable(section):
                self._starts[section] = self._reserve(section.size, section.align)
                if section.name == ".eh_frame":
                    self.frames = self._starts[section]
                    self._reserve(4, 1)  # a length of zero ends them
        for name in self._stubs:
            self._stubs[name] = self._reserve(len(self._linking.stub), _WORD)
        for name in self._entries:
            self._entries[name] = self._reserve(_WORD, _WORD)

    def _place_writable(self) -> None:
        for has_bytes in [True, False]:
            for section in self._sections:
                if _is_variable(section) and bool(section.chunks) == has_bytes:
                    self._starts[section] = self._reserve(section.size, section.align)
        for name, symbol in self._file.symbols.items():
            if symbol.special == COMMON:
                self._own[name] = self._reserve(symbol.size, symbol.value)

    def offset_of(self, name: str) -> int:
        """-1 for what the image does not hold."""
        label = self._file.labels.get(name)
        if label is None:
            return self._own.get(name, -1)
        start = self._starts.get(label[0])
        return -1 if start is None else start + label[1]

    def routines(self, *kinds: str) -> list[int]:
        """The offsets of the pointers in sections such as .init_array, by priority."""
        lists = [one for one in self._sections if one.name.startswith(kinds)]
        lists.sort(key=_priority)
        return [self._starts[one] + offset for one in lists for offset in range(0, one.size, _WORD)]

    def link(self, base: int) -> bytearray:
        """The bytes from `base` on, without the zeros at the end."""
        ends = [self._starts[section] + section.size for section in self._sections if section.chunks]
        data = bytearray(max([*ends, *self._entries.values(), 0]) + _WORD)
        for section in self._sections:
            start = self._starts[section]
            if section.chunks:
                data[start : start + section.size] = b"".join(section.chunks)
            for offset, number, name, addend in section.relocations:
                self._relocate(data, base, start + offset, number, name, addend)
        stub = self._linking.stub
        for name, start in self._stubs.items():
            data[start : start + len(stub)] = stub
            for offset, number, addend in self._linking.stub_relocations:
                self._relocate(data, base, start + offset, number, name, addend)
        for name, start in self._entries.items():
            data[start : start + _WORD] = self._address_of(name, base).to_bytes(_WORD, "little")
        del data[self.size :]
        return data

    def has_debug_information(self) -> bool:
        return (".debug_info", "", "") in self._file.sections

    def describe(self, base: int) -> bytes:
        """For a debugger, after `link`: the object file, with the address of each section."""
        for section, start in self._starts.items():
            section.address = base + start
        for name, symbol in self._file.symbols.items():
            if symbol.special == COMMON:
                symbol.special, symbol.value = ABSOLUTE, base + self._own[name]
        return self._file.finish()

    def _address_of(self, name: str, base: int) -> int:
        if name in self.imports:
            return self.imports[name]
        offset = self.offset_of(name)
        if offset < 0:
            raise Unsupported(f"{name!a} lies in a section that is not loaded")
        return base + offset

    def _relocate(self, data: bytearray, base: int, offset: int, kind: int, name: str, addend: int) -> None:
        patch = self._linking.patches[kind]
        if patch.aim == ENTRY:
            number = base + self._entries[name] + addend
        elif patch.aim == CALLEE and name in self._stubs:
            number = base + self._stubs[name] + addend
        else:
            number = self._address_of(name, base) + addend
        if patch.origin == PLACE:
            number -= base + offset
        elif patch.origin == PAGE:
            number = (number & -4096) - (base + offset & -4096)
        if patch.reach and not -1 <= number >> patch.reach - 1 <= 0:
            raise Unsupported(f"{name!a} is out of reach of a {patch.reach}-bit reference to it")
        word = int.from_bytes(data[offset : offset + patch.size], "little")
        for lowest, width, position in patch.bits:
            mask = (1 << width) - 1
            word = word & ~(mask << position) | (number >> lowest & mask) << position
        data[offset : offset + patch.size] = word.to_bytes(patch.size, "little")
