"""Assembly text, as GNU as reads it."""

from __future__ import annotations

from typing import Final, final

from backsaw.emit.output import SECTION_FLAGS, Output, Section
from backsaw.machine.target import Target
from backsaw.mir.code import Block, Instr, Symbol
from backsaw.mir.directives import Directive
from backsaw.mir.relocations import Relocation
from backsaw.mir.syntax import is_plain, quote_anchor, quote_name, quote_string, show_symbol
from backsaw.mir.template import write_instruction

_DATA_DIRECTIVES: Final = {1: "\t.byte\t", 2: "\t.2byte\t", 4: "\t.4byte\t", 8: "\t.8byte\t"}
_BYTES_IN_A_LINE: Final = 256
_NUMBERS_IN_A_LINE: Final = 16


def show_instruction(instr: Instr) -> str:
    parts: list[str] = []
    write_instruction(instr, parts)
    return "".join(parts).strip()


@final
class TextOutput(Output):
    def __init__(self, target: Target, plain_groups: set[str]) -> None:
        super().__init__(target, True)
        self.plain_groups = plain_groups
        self.parts: list[str] = []
        self.sigil: str = target.assembly.type_sigil
        self.code_flags: int = target.assembly.code_flags
        self.in_frame = False

    def finish(self) -> bytes:
        return "".join(self.parts).encode("latin-1")

    def switch(self, section: Section) -> None:
        self.section = section
        if section.name == ".text" and not section.group and not section.link and not self.code_flags:
            self.parts.append("\t.text\n")
            return
        flags = section.flags + ("o" if section.link else "") + ("G" if section.group else "")
        if self.code_flags and "x" in flags:  # GNU as has no letter for them, and LLVM's takes no number among letters
            flags = hex(self.code_flags | sum([SECTION_FLAGS[letter] for letter in flags]))
        name = section.name if is_plain(section.name) else quote_string(section.name)
        words = [name, f'"{flags}"', self.sigil + section.type]
        if section.entry_size:
            words.append(str(section.entry_size))
        if section.link:
            words.append(quote_name(section.link))
        if section.group:
            words.append(section.group if is_plain(section.group) else quote_string(section.group))
            if section.group not in self.plain_groups:
                words.append("comdat")
        if self.code_flags and name == ".text" and not section.group:  # LLVM's assembler has one, with other flags
            words.append("unique,0")
        self.parts.append(f"\t.section\t{','.join(words)}\n")

    def align(self, size: int) -> None:
        if size > 1:
            self.parts.append(f"\t.p2align\t{size.bit_length() - 1}\n")

    def label(self, name: str) -> None:
        self.parts.append(quote_name(name))
        self.parts.append(":\n")

    def block(self, block: Block) -> None:
        self.parts.append(block.name)
        self.parts.append(":\n")

    def reference(self, name: str, size: int, anchor: str = "", modifier: str = "") -> None:
        if modifier:
            super().reference(name, size, anchor, modifier)
        elif anchor:
            self.parts.append(f"{_DATA_DIRECTIVES[size]}{quote_name(name)}-{quote_anchor(anchor)}\n")
        else:
            self.parts.append(f"{_DATA_DIRECTIVES[size]}{quote_name(name)}\n")

    def declare(self, name: str, attribute: str) -> None:
        self.parts.append(f"\t.{attribute}\t{quote_name(name)}\n")

    def set_type(self, name: str, type: str) -> None:
        self.parts.append(f"\t.type\t{quote_name(name)},{self.sigil}{type}\n")

    def set_size(self, name: str, size: int = -1) -> None:
        name = quote_name(name)
        self.parts.append(f"\t.size\t{name}, .-{name}\n" if size < 0 else f"\t.size\t{name}, {size}\n")

    def alias(self, name: str, symbol: Symbol) -> None:
        self.parts.append(f"\t.set\t{quote_name(name)}, {show_symbol(symbol)}\n")

    def common(self, name: str, size: int, align: int) -> None:
        self.parts.append(f"\t.comm\t{quote_name(name)},{size},{align}\n")

    def integers(self, numbers: list[int], size: int) -> None:
        directive = _DATA_DIRECTIVES[size]
        if len(numbers) == 1:
            self.parts.append(f"{directive}{numbers[0]}\n")
            return
        for start in range(0, len(numbers), _NUMBERS_IN_A_LINE):
            line = ", ".join([str(number) for number in numbers[start : start + _NUMBERS_IN_A_LINE]])
            self.parts.append(directive + line + "\n")

    def raw(self, data: bytes) -> None:
        text = data.decode("latin-1")
        for start in range(0, len(text), _BYTES_IN_A_LINE):
            self.parts.append(f"\t.ascii\t{quote_string(text[start : start + _BYTES_IN_A_LINE])}\n")

    def zeros(self, count: int) -> None:
        if count:
            self.parts.append(f"\t.zero\t{count}\n")

    def address(self, symbol: Symbol, size: int) -> None:
        directive = "\t" if symbol.modifier.startswith(".") else _DATA_DIRECTIVES[size]
        self.parts.append(f"{directive}{show_symbol(symbol)}\n")

    def instruction(self, instr: Instr) -> None:
        write_instruction(instr, self.parts)

    def nops(self, count: int) -> None:
        self.parts.append("\tnop\n" * count)

    def begin_code(self, start: str) -> None:
        self.label(start)

    def begin_frame(self, personality: str, table: str) -> None:
        self.in_frame = True
        self.parts.append("\t.cfi_startproc\n")
        if personality:
            encoding = self.target.assembly.pointer_encoding
            self.parts.append(f"\t.cfi_personality\t{encoding | 0x80}, {quote_name(personality)}\n")
            self.parts.append(f"\t.cfi_lsda\t{encoding}, {table}\n")

    def frame_rule(self, rule: Directive) -> None:
        if self.in_frame:
            self.parts.append("\t.cfi_")
            self.parts.append(rule.name)
            for index, number in enumerate(rule.numbers):
                self.parts.append(", " if index else "\t")
                self.parts.append(str(number))
            self.parts.append("\n")

    def end_frame(self) -> None:
        self.in_frame = False
        self.parts.append("\t.cfi_endproc\n")

    def locate(self, file: int, line: int, column: int, ends_prologue: bool) -> None:
        self.parts.append(f"\t.loc\t{file} {line} {column}{' prologue_end' if ends_prologue else ''}\n")

    def end_lines(self) -> None:
        pass

    def text(self, line: str) -> None:
        self.parts.append(f"\t{line}\n")

    def set_bits(self, name: str, value: int = 0, other: int = 0) -> None:
        pass

    def relocate(self, relocation: Relocation, symbol: Symbol) -> None:
        pass
