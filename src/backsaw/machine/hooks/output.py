"""What a target adds to assembly text and object files."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from backsaw.errors import Unsupported

if TYPE_CHECKING:
    from backsaw.emit.elf_output import Relocation
    from backsaw.emit.output import Output, Section
    from backsaw.machine.hooks.inline_assembly import InlineAssembly
    from backsaw.mir.code import Block
    from backsaw.mir.emitter import Emitter
    from backsaw.mir.function import Function
    from backsaw.mir.ops import Op
    from backsaw.mir.unit import Unit


class Assembly(ABC):
    """Branches, and what surrounds the code in an output file."""

    jump: Op  # takes a label
    instructions: Sequence[Op] = ()  # every declared instruction
    function_align = 4
    branch_bias = 0  # a branch's distance counts from this many bytes past its own address
    delay_slot = 0  # bytes that a later pass may add after each branch, call and return
    type_sigil = "@"  # as in @function
    uses_cfi = True  # if not, CFI serves debuggers only, and `end_function` calls emit.exceptions.write_table
    pointer_encoding = 0x1B  # of addresses in call frame information: DW_EH_PE_pcrel | DW_EH_PE_sdata4

    def spell(self, bits: int, size: int) -> str:
        """The directive for an instruction that the assembler does not know."""
        return f".{size}byte\t{bits:#x}"

    def object_format(self) -> ObjectFormat:
        """Asked once, and only for an object file, so it may import what it needs."""
        raise Unsupported("the target cannot write object files")

    def inline_assembly(self) -> InlineAssembly:
        """Asked for each statement."""
        raise Unsupported("the target has no inline assembly")

    def size_of(self, function: Function) -> int:
        """An upper bound on the bytes of code, once instructions are selected."""
        return function.most_bytes(self.delay_slot)

    def far_jump(self, e: Emitter, to: Block) -> None:
        """Replaces a `jump` that does not reach."""
        raise Unsupported("the function is too large for the target's jumps")

    def distance_modifier(self, section: Section, size: int) -> str:
        """The modifier, if any, for one address less another in a variable."""
        return ""

    def begin_file(self, out: Output, unit: Unit) -> None:  # noqa: B027
        """Attributes, ABI flags and the like."""

    def end_file(self, out: Output, unit: Unit) -> None:  # noqa: B027
        """After every function and variable."""

    def begin_function(self, out: Output, function: Function) -> None:  # noqa: B027
        """Before the function's label."""

    def enter_function(self, out: Output, function: Function) -> None:  # noqa: B027
        """After its label and the start of its unwind information."""

    def end_function(self, out: Output, function: Function) -> None:  # noqa: B027
        """After its last instruction and its size. It may switch sections."""


class ObjectFormat(ABC):
    """What an ELF file needs to know besides the encodings that instructions declare.

    An instruction is `op.bits`, or what `op.encode` gives, with each field's `place` filled in; it takes exactly
    `op.size` bytes. A label of the same function needs no relocation: alone, it stands for its `distance`; less an
    anchor there, for the difference, after `apply`. Any other symbol takes the relocation that `Field.relocations` or
    `data_relocations` lists for its modifier, with "-" appended if it has an anchor; the addend then makes up for the
    distance from the anchor to the place. Relocations name the symbol itself, never its section.
    """

    machine: int
    flags = 0
    return_column: int  # the DWARF number of the register that holds the return address
    nop: bytes
    data_relocations: Mapping[tuple[str, int], int]  # by modifier and size; ("-", 4) is needed for unwinding
    difference_relocations: Mapping[int, tuple[int, int]] = {}  # by size: one that adds, and one that subtracts
    relocation_offsets: Mapping[int, int] = {}  # of the kinds whose place is not the start of the instruction
    has_addends = True  # RELA, not REL
    splits_info = False  # r_info is a 32-bit symbol, then the kind's four bytes, highest first in either byte order
    parcel = 4  # a longer encoding is stored in units of this many bytes, highest first; 0 stores it whole
    code_mark = ""  # mapping symbols, such as "$t" and "$d"
    data_mark = ""
    assembler_flags: Sequence[str] = ()  # what GNU as must be told besides the text, for inline assembly

    def prepare(self, function: Function) -> None:  # noqa: B027
        """Does what an assembler would: chooses short encodings, and replaces macros."""

    @abstractmethod
    def distance(self, op: Op, place: int, target: int) -> int:
        """What the instruction at offset `place` must hold to reach offset `target`."""

    def apply(self, modifier: str, number: int) -> int:
        """The value of a modifier, such as "{}@ha", for a difference of labels."""
        raise Unsupported(f"{modifier} cannot apply to a difference of labels")

    def stored_addend(self, kind: int, addend: int) -> int:
        """Without `has_addends`, the number that goes in the field or the word."""
        return addend

    def order(self, relocations: list[Relocation]) -> list[Relocation]:
        """May reorder one function's relocations, which come sorted by offset."""
        return relocations
