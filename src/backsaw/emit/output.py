"""Where code and data go. Whatever is written through an `Output` works for assembly text and ELF objects alike."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Final, final

from backsaw.mir.code import CONSTANT, Block, Instr, Symbol, Value

if TYPE_CHECKING:
    from backsaw.machine.target import Target
    from backsaw.mir.directives import Directive
    from backsaw.mir.relocations import Relocation

HERE: Final = "."  # as a symbol's anchor: the address of the word or instruction that holds it
_PLAIN_FLAGS: Final = {"w": 1, "a": 2, "x": 4, "M": 0x10, "S": 0x20, "T": 0x400, "R": 0x200000, "e": 1 << 31}
SECTION_FLAGS: Final = _PLAIN_FLAGS | {"o": 0x80, "G": 0x200}  # these two follow from a section's `link` and `group`


@final
class Section:
    """`flags` and `type` are spelled as for `.section`; a type without a name is a number, such as "0x70000001"."""

    def __init__(
        self,
        name: str,
        flags: str,
        type: str = "progbits",
        *,
        entry_size: int = 0,
        group: str = "",
        link: str = "",
        apart: str = "",
    ) -> None:
        self.name = name
        self.flags = flags
        self.type = type
        self.entry_size = entry_size
        self.group = group  # the signature of its comdat
        self.link = link  # a label in the section whose order it follows
        self.apart = apart  # tells it from others of its name and group that follow other sections


TEXT: Final = Section(".text", "ax")


class Output(ABC):
    """One fragment of a file: a function, some variables, or the file's start or end.

    Labels that begin with ".L" stay out of the symbol table. A symbol's anchor is `HERE` or a label of this fragment.
    """

    def __init__(self, target: Target, is_text: bool) -> None:
        self.target = target
        self.is_text = is_text
        self.section = TEXT

    @abstractmethod
    def finish(self) -> bytes: ...

    @abstractmethod
    def switch(self, section: Section) -> None: ...

    @abstractmethod
    def align(self, size: int) -> None:
        """Pads to a multiple of `size` bytes; in code, with instructions that do nothing."""

    @abstractmethod
    def label(self, name: str) -> None: ...

    @abstractmethod
    def block(self, block: Block) -> None:
        """Its label. This spoils the block's `start` and `mark`."""

    @abstractmethod
    def declare(self, name: str, attribute: str) -> None:
        """Gives a symbol a binding (globl, weak) or a visibility (hidden, protected)."""

    @abstractmethod
    def set_type(self, name: str, type: str) -> None:
        """function, object, tls_object or gnu_indirect_function."""

    @abstractmethod
    def set_size(self, name: str, size: int = -1) -> None:
        """By default, the symbol ends here."""

    @abstractmethod
    def alias(self, name: str, symbol: Symbol) -> None: ...

    @abstractmethod
    def common(self, name: str, size: int, align: int) -> None: ...

    @abstractmethod
    def integers(self, numbers: list[int], size: int) -> None:
        """Each takes 1, 2, 4 or 8 bytes, in the target's byte order."""

    @abstractmethod
    def raw(self, data: bytes) -> None: ...

    @abstractmethod
    def zeros(self, count: int) -> None: ...

    @abstractmethod
    def address(self, symbol: Symbol, size: int) -> None:
        """A modifier that starts with a dot, such as ".gpword {}", is a whole directive."""

    @abstractmethod
    def instruction(self, instr: Instr) -> None: ...

    @abstractmethod
    def nops(self, count: int) -> None:
        """The shortest instruction that does nothing."""

    @abstractmethod
    def begin_code(self, start: str) -> None:
        """Defines the label from which a function's call frame information and rows count."""

    @abstractmethod
    def begin_frame(self, personality: str, table: str) -> None:
        """Starts call frame information, right after `begin_code`. Each argument is a label, or empty."""

    @abstractmethod
    def frame_rule(self, rule: Directive) -> None: ...

    @abstractmethod
    def end_frame(self) -> None: ...

    @abstractmethod
    def locate(self, file: int, line: int, column: int, ends_prologue: bool) -> None:
        """Adds a row to the line table. The first comes right after `begin_code`."""

    @abstractmethod
    def end_lines(self) -> None: ...

    @abstractmethod
    def text(self, line: str) -> None:
        """A directive for the assembler alone, such as ".set noreorder". An object ignores it."""

    @abstractmethod
    def set_bits(self, name: str, value: int = 0, other: int = 0) -> None:
        """Sets bits in a symbol's st_value and st_other, and in those of its aliases. Assembly text ignores it."""

    @abstractmethod
    def relocate(self, relocation: Relocation, symbol: Symbol) -> None:
        """Adds a relocation here that takes no room, such as a hint for the linker. Assembly text ignores it."""

    def offset_in_code(self) -> int:
        """From the start of this fragment's share of the section; -1 if only the assembler or the linker will know."""
        return -1

    def integer(self, number: int, size: int) -> None:
        self.integers([number], size)

    def item(self, value: Value) -> None:
        """A constant or a symbol, as wide as its type."""
        size = (value.type.bits + 7) >> 3
        if isinstance(value, Symbol):
            self.address(value, size)
        elif value.kind != CONSTANT:
            self.zeros(size)
        else:
            self.wide_integer(value.number, size)

    def wide_integer(self, number: int, size: int) -> None:
        number &= (1 << 8 * size) - 1
        if size == 1 or size == 2 or size == 4 or size == 8:
            self.integers([number], size)
        else:
            self.raw(number.to_bytes(size, "big" if self.target.big_endian else "little"))

    def reference(self, name: str, size: int, anchor: str = "", modifier: str = "") -> None:
        """The address of a label, less that of `anchor`."""
        symbol = Symbol(name, self.target.word, True)
        symbol.modifier, symbol.anchor = modifier, anchor
        self.address(symbol, size)


def byte(number: int) -> bytes:
    return number.to_bytes(1, "little")


def uleb128(number: int) -> bytes:
    if number <= 0x7F:
        return byte(number)
    encoded: list[int] = []
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes(encoded + [number])


def sleb128(number: int) -> bytes:
    encoded: list[int] = []
    while not -0x40 <= number < 0x40:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes(encoded + [number & 0x7F])
