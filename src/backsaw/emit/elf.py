"""Joins the fragments that `ElfOutput` makes into a relocatable ELF file."""

from __future__ import annotations

import marshal
from collections.abc import Mapping
from operator import itemgetter
from struct import Struct
from typing import Final, final

from backsaw.emit.buffer import HINTED, Difference, Encoding, Entry, pack, padding
from backsaw.emit.elf_output import Fact
from backsaw.emit.output import SECTION_FLAGS
from backsaw.errors import Unsupported
from backsaw.machine.target import Target
from backsaw.mir.function import signed
from backsaw.mir.relocations import Relocation

_SECTION_TYPES: Final = {"progbits": 1, "note": 7, "nobits": 8, "init_array": 14, "fini_array": 15, "preinit_array": 16}
_SYMTAB: Final = 2
_STRTAB: Final = 3
_RELA: Final = 4
_NOBITS: Final = 8
_REL: Final = 9
_GROUP: Final = 17
_SYMTAB_SHNDX: Final = 18
_INFO_LINK: Final = 0x40
_COMDAT: Final = 1
_SYMBOL_TYPES: Final = {"object": 1, "function": 2, "file": 4, "tls_object": 6, "gnu_indirect_function": 10}
_SECTION_SYMBOL: Final = 3
_BINDINGS: Final = {"globl": 1, "weak": 2}
_VISIBILITIES: Final = {"hidden": 2, "protected": 3}
_FIRST_RESERVED: Final = 0xFF00
ABSOLUTE: Final = 0xFFF1
COMMON: Final = 0xFFF2
_EXTENDED: Final = 0xFFFF
_UNNAMED: Final = ".L0 "  # as assemblers list a label that only relaxation needs; disassemblers pass over it


@final
class ElfSection:
    def __init__(self, name: str, type: int, flags: int = 0, align: int = 1, entry_size: int = 0) -> None:
        self.name = name
        self.type = type
        self.flags = flags
        self.align = align
        self.entry_size = entry_size
        self.index = 0
        self.address = 0  # once it is loaded
        self.link = 0
        self.info = 0
        self.group = ""
        self.linked_label = ""
        self.symbol = ""  # the key of its own, if a relocation needs one
        self.chunks: list[bytes] = []
        self.size = 0
        self.relocations: list[Entry] = []
        self.differences: list[Difference] = []
        self.moves = False  # the linker may delete bytes from it

    def append(self, data: bytes) -> None:
        self.chunks.append(data)
        self.size += len(data)


@final
class ElfSymbol:
    def __init__(self, name: str) -> None:
        self.name = name
        self.section: ElfSection | None = None
        self.special = 0  # its section index, if it lies in no section
        self.value = 0
        self.value_bits = 0
        self.size = 0
        self.type = 0
        self.binding = 0
        self.visibility = 0
        self.other = 0
        self.is_used = False
        self.index = 0

    def listed_name(self) -> str:
        if self.type == _SECTION_SYMBOL:
            return ""
        is_moved = self.section is not None and self.section.moves
        return _UNNAMED if is_moved and not self.type and self.name.startswith(".L") else self.name


@final
class _Strings:
    def __init__(self, name: str) -> None:
        self.section = ElfSection(name, _STRTAB)
        self.section.append(b"\0")
        self.offsets = {"": 0}

    def add(self, text: str) -> int:
        offset = self.offsets.get(text)
        if offset is None:
            offset = self.offsets[text] = self.section.size
            self.section.append(text.encode("latin-1") + b"\0")
        return offset


@final
class ObjectFile:
    def __init__(self, target: Target, encoding: Encoding, source_name: str) -> None:
        self.encoding = encoding
        self.format = encoding.format
        self.big_endian = target.big_endian
        self.code_flags: int = target.assembly.code_flags
        self.is_64 = target.word.bits == 64
        self.word = target.word.bits // 8
        self.order = ">" if target.big_endian else "<"
        self.sections: dict[tuple[str, str, str], ElfSection] = {}
        self.plain_groups: set[str] = set()  # the linker keeps every copy of these
        self.labels: dict[str, tuple[ElfSection, int]] = {}
        self.symbols: dict[str, ElfSymbol] = {}
        self.locals = [ElfSymbol("")]  # those that share a name: the file's, and mapping symbols
        self.aliases: list[Fact] = []
        self.seen: set[str] = set()
        if source_name:
            self.locals.append(ElfSymbol(source_name))
            self.locals[1].type = _SYMBOL_TYPES["file"]
            self.locals[1].special = ABSOLUTE

    def add(self, fragment: bytes) -> None:
        shares, facts = marshal.loads(fragment)
        for key, kind, contents, relocations, differences, shrinks in shares:
            once, align, size, data, labels, marks = contents
            if once not in self.seen:
                if once:
                    self.seen.add(once)
                section = self._section(key, kind)
                start = self._add_bytes(section, align, size, data)
                section.moves = section.moves or shrinks
                self._add_labels(section, start, labels, marks)
                self._add_fixups(section, start, relocations, differences)
        self._add_facts(facts)

    def _section(self, key: tuple[str, str, str], kind: tuple[str, str, int, str]) -> ElfSection:
        letters, type_name, entry_size, link = kind
        section = self.sections.get(key)
        if section is None:
            name, group, _ = key
            type = _SECTION_TYPES.get(type_name) or int(type_name, 0)
            flags = sum([SECTION_FLAGS[letter] for letter in letters])
            flags |= self.code_flags if "x" in letters else 0
            flags |= (SECTION_FLAGS["o"] if link else 0) | (SECTION_FLAGS["G"] if group else 0)
            section = self.sections[key] = ElfSection(name, type, flags, 1, entry_size)
            section.group = group
            section.linked_label = link
        if "R" in letters:
            section.flags |= SECTION_FLAGS["R"]
        return section

    def _add_bytes(self, section: ElfSection, align: int, size: int, data: bytes) -> int:
        section.align = max(section.align, align)
        gap = -section.size % align
        if section.moves and align > len(self.format.nop):  # the most that can be needed; the linker deletes the rest
            most = align - len(self.format.nop)
            gap = -section.size % len(self.format.nop) + most
            section.relocations.append((section.size + gap - most, self.format.alignment_relocation.number, "", most))
        if section.type != _NOBITS:
            if gap:
                section.chunks.append(padding(self.format.nop if section.flags & SECTION_FLAGS["x"] else b"\0", gap))
            section.chunks.append(data)
        section.size += gap + size
        if section.size >> 8 * self.word:
            raise Unsupported(f"section {section.name!a} does not fit in the address space")
        return section.size - size

    def _add_labels(
        self, section: ElfSection, start: int, labels: list[tuple[str, int]], marks: list[tuple[str, int]]
    ) -> None:
        for name, offset in labels:
            if name in self.labels:
                raise Unsupported(f"the symbol {name!a} is defined twice")
            self.labels[name] = (section, start + offset)
            if not name.startswith(".L"):
                self._symbol(name)
        for name, offset in marks:
            if name:
                mark = ElfSymbol(name)
                mark.section, mark.value = section, start + offset
                self.locals.append(mark)

    def _add_fixups(
        self, section: ElfSection, start: int, relocations: list[Entry], differences: list[Difference]
    ) -> None:
        for offset, kind, name, addend in relocations:
            section.relocations.append((start + offset, kind, name, addend))
        for offset, size, name, anchor, addend in differences:
            section.differences.append((start + offset, size, name, anchor, addend))

    def _symbol(self, name: str) -> ElfSymbol:
        symbol = self.symbols.get(name)
        if symbol is None:
            symbol = self.symbols[name] = ElfSymbol(name)
        return symbol

    def _add_facts(self, facts: list[Fact]) -> None:
        for name, what, number, word in facts:
            symbol = self._symbol(name)
            if what == "attribute":
                symbol.binding = _BINDINGS.get(word, symbol.binding)
                symbol.visibility = _VISIBILITIES.get(word, symbol.visibility)
            elif what == "type":
                symbol.type = _SYMBOL_TYPES[word]
            elif what == "size":
                symbol.size = number
            elif what == "value":
                symbol.value_bits |= number
            elif what == "other":
                symbol.other |= number
            elif what == "common":
                symbol.special, symbol.value, symbol.binding = COMMON, number, _BINDINGS["globl"]
            else:
                self.aliases.append((name, what, number, word))

    def _place_aliases(self) -> None:
        for name, _, offset, base_name in self.aliases:
            symbol, base = self.symbols[name], self._symbol(base_name)
            section, start = self.labels[base_name]
            self.labels[name] = (section, start + offset)
            symbol.value_bits, symbol.other, symbol.size = base.value_bits, base.other, symbol.size or base.size

    def _resolve_differences(self, section: ElfSection) -> None:
        data = bytearray(b"".join(section.chunks))
        pairs: Mapping[int, tuple[Relocation, Relocation]] = self.format.difference_relocations
        for offset, size, name, anchor_name, addend in section.differences:
            target, anchor = self.labels.get(name), self.labels.get(anchor_name)
            is_near = anchor is not None and anchor[0] is section and not section.moves
            kind = self.encoding.words.get(("-", size)) if is_near else None
            if target is not None and anchor is not None and target[0] is anchor[0] and not target[0].moves:
                number = target[1] + addend - anchor[1]
                if size == 2 and not -0x8000 <= number < 0x8000:
                    raise Unsupported(f"the distance from {anchor_name!a} to {name!a} does not fit in 16 bits")
            elif anchor is not None and kind is not None:
                number = addend + offset - anchor[1]
                section.relocations.append((offset, kind.number, name, number))
                if self.format.has_addends:
                    continue
            elif size in pairs:
                add, subtract = pairs[size]
                section.relocations.append((offset, add.number, name, addend))
                section.relocations.append((offset, subtract.number, anchor_name, 0))
                continue
            else:
                raise Unsupported(f"no relocation can express the distance from {anchor_name!a} to {name!a}")
            data[offset : offset + size] = pack(number, size, self.big_endian)
        section.chunks = [bytes(data)]
        if pairs:  # linkers read those of .eh_frame in order
            section.relocations.sort(key=itemgetter(0))

    def settle(self) -> None:
        """After the last fragment. Only relocations are then left open."""
        self._place_aliases()
        for section in self.sections.values():
            if section.differences:
                self._resolve_differences(section)

    def finish(self) -> bytes:
        table = [ElfSection("", 0, 0, 0)]
        groups: dict[str, ElfSection] = {}
        for section in self.sections.values():
            if section.group and section.group not in groups:
                group = groups[section.group] = _enter(table, ElfSection(".group", _GROUP, 0, 4, 4))
                group.append(pack(0 if section.group in self.plain_groups else _COMDAT, 4, self.big_endian))
                if section.group not in self.labels and section.group not in self.symbols:
                    self.labels[section.group] = (group, 0)
                self._symbol(section.group).is_used = True
            _enter(table, section)
            if self.format.has_addends and not section.flags & SECTION_FLAGS["x"]:
                self._hide_code_labels(section.relocations)
            for relocation in section.relocations:
                self._symbol(relocation[2]).is_used = True
        symbols = self._write_symbols(table)
        for name, group in groups.items():
            group.link, group.info = symbols.index, self.symbols[name].index
        for section in self.sections.values():
            members = [section]
            if section.linked_label:
                section.link = self.labels[section.linked_label][0].index
            if section.relocations:
                members.append(_enter(table, self._write_relocations(section, symbols)))
            if section.group:
                groups[section.group].append(b"".join([pack(one.index, 4, self.big_endian) for one in members]))
        return self._write_file(table)

    def _hide_code_labels(self, relocations: list[Entry]) -> None:
        """Data then counts from the code's section, as a profiler would take each label for a function."""
        for index, (offset, kind, name, addend) in enumerate(relocations):
            place = self.labels.get(name) if name not in self.symbols else None
            if place is not None and place[0].flags & SECTION_FLAGS["x"] and not place[0].moves:
                relocations[index] = (offset, kind, self._symbol_of(place[0]), addend + place[1])

    def _symbol_of(self, section: ElfSection) -> str:
        if not section.symbol:
            section.symbol = f"\0{len(self.symbols)}"  # no name in the IR holds a NUL
            self.labels[section.symbol] = (section, 0)
            self._symbol(section.symbol).type = _SECTION_SYMBOL
        return section.symbol

    def _unsigned(self, number: int) -> int:
        return number if 0 <= number <= 0xFFFFFFFF else number & ((1 << 8 * self.word) - 1)

    def _write_symbols(self, table: list[ElfSection]) -> ElfSection:
        exported: list[ElfSymbol] = []
        for symbol in self.symbols.values():
            if symbol.name in self.labels:
                symbol.section, symbol.value = self.labels[symbol.name]
            elif not symbol.name or not (symbol.is_used or symbol.special):  # a relocation may have no symbol
                continue
            elif symbol.name.startswith(".L"):
                raise Unsupported(f"the label {symbol.name!a} is not defined")
            elif not symbol.binding:
                symbol.binding = _BINDINGS["globl"]
            (exported if symbol.binding else self.locals).append(symbol)
        section = _enter(table, ElfSection(".symtab", _SYMTAB, 0, self.word, 24 if self.is_64 else 16))
        strings = _Strings(".strtab")
        section.link, section.info = _enter(table, strings.section).index, len(self.locals)
        large = ElfSection(".symtab_shndx", _SYMTAB_SHNDX, 0, 4, 4)
        large.link = section.index
        if section.index > _FIRST_RESERVED:
            _enter(table, large)
        write = Struct(self.order + ("IBBHQQ" if self.is_64 else "IIIBBH")).pack
        for index, symbol in enumerate(self.locals + exported):
            symbol.index = index
            home = 0 if symbol.section is None else symbol.section.index
            if large.index:
                large.append(pack(home if home >= _FIRST_RESERVED else 0, 4, self.big_endian))
            where = _EXTENDED if home >= _FIRST_RESERVED else home or symbol.special
            value = self._unsigned(symbol.value | symbol.value_bits)
            info, other = symbol.binding << 4 | symbol.type, symbol.visibility | symbol.other
            name = strings.add(symbol.listed_name())
            if self.is_64:
                section.append(write(name, info, other, where, value, symbol.size))
            else:
                section.append(write(name, value, symbol.size, info, other, where))
        return section

    def _write_relocations(self, section: ElfSection, symbols: ElfSection) -> ElfSection:
        has_addends: bool = self.format.has_addends
        splits_info: bool = self.format.splits_info
        word = self.word
        name, type = (".rela", _RELA) if has_addends else (".rel", _REL)
        flags = _INFO_LINK | section.flags & SECTION_FLAGS["G"]
        made = ElfSection(name + section.name, type, flags, word, (3 if has_addends else 2) * word)
        made.link, made.info = symbols.index, section.index
        if splits_info:
            layout = Struct(self.order + "QI4sq")
            for offset, kind, symbol, addend in section.relocations:
                made.append(layout.pack(offset, self.symbols[symbol].index, pack(kind, 4, True), signed(addend, 64)))
            return made
        shift = 32 if self.is_64 else 8
        hint: int = self.format.relaxation_hint.number if section.moves else 0
        words: list[int] = []
        for offset, kind, symbol, addend in section.relocations:
            words.append(offset)
            words.append(self.symbols[symbol].index << shift | kind & ~HINTED)
            if has_addends:
                words.append(self._unsigned(addend))
            if kind & HINTED:
                words.append(offset)
                words.append(hint)
                words.append(0)
        made.append(Struct(f"{self.order}{len(words)}{'Q' if self.is_64 else 'I'}").pack(*words))
        return made

    def _write_file(self, table: list[ElfSection]) -> bytes:
        names = _Strings(".shstrtab")
        names_index = _enter(table, names.section).index
        name_offsets = [names.add(section.name) for section in table]
        is_large = len(table) >= _FIRST_RESERVED  # the null section then holds the counts
        if is_large:
            table[0].size, table[0].link = len(table), names_index
        header = Struct(self.order + ("16sHHIQQQIHHHHHH" if self.is_64 else "16sHHIIIIIHHHHHH"))
        entry = Struct(self.order + ("IIQQQQIIQQ" if self.is_64 else "10I"))
        chunks: list[bytes] = []
        entries: list[bytes] = []
        offset = header.size
        for section in table:
            gap = -offset % min(max(section.align, 1), 4096)
            start = offset + gap if section.type else 0
            if section.type and section.type != _NOBITS:
                chunks += [bytes(gap)] + section.chunks
                offset = start + section.size
            place = [name_offsets[section.index], section.type, section.flags, section.address, start, section.size]
            entries.append(entry.pack(*place, section.link, section.info, section.align, section.entry_size))
        gap = -offset % self.word
        uses_gnu = any(symbol.type == _SYMBOL_TYPES["gnu_indirect_function"] for symbol in self.symbols.values())
        uses_gnu = uses_gnu or any(section.flags & SECTION_FLAGS["R"] for section in table)
        identity = b"\x7fELF" + bytes([2 if self.is_64 else 1, 2 if self.big_endian else 1, 1, 3 if uses_gnu else 0])
        sizes = [header.size, 0, 0, entry.size] + ([0, _EXTENDED] if is_large else [len(table), names_index])
        first = header.pack(identity, 1, self.format.machine, 1, 0, 0, offset + gap, self.format.flags, *sizes)
        return b"".join([first] + chunks + [bytes(gap)] + entries)


def _enter(table: list[ElfSection], section: ElfSection) -> ElfSection:
    section.index = len(table)
    table.append(section)
    return section
