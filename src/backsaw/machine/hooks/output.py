"""What a target adds to assembly text and object files."""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.stdlib import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from backsaw.emit.buffer import Entry
    from backsaw.emit.output import Output, Section
    from backsaw.late.outlining.rules import Outlining
    from backsaw.machine.hooks.inline_assembly import InlineAssembly
    from backsaw.machine.sizes import RegisterCosts
    from backsaw.machine.target import Target
    from backsaw.mir.code import Block, Register
    from backsaw.mir.emitter import Emitter
    from backsaw.mir.encoding import TableForm
    from backsaw.mir.function import Function
    from backsaw.mir.ops import Op
    from backsaw.mir.relocations import Relocation
    from backsaw.mir.unit import Unit


class Assembly:
    """Branches, and what surrounds the code in an output file."""

    jump: Op  # takes a label
    instructions: Sequence[Op] = ()  # every declared instruction
    function_align = 4
    branch_bias = 0  # a branch's distance counts from this many bytes past its own address
    table_forms: Sequence[TableForm] = ()  # for jump tables that are `inline`, the shortest first
    assembler_shortens = False  # so "shorten" runs only for code that Backsaw encodes itself
    assembler_relaxes = False  # likewise for "relax"
    delay_slot = 0  # bytes that a later pass may add after each branch, call and return
    code_flags = 0  # the processor's own, for each executable section
    widens_singles = False  # a register, and so a spill slot, holds a float in the format of a double
    hides_doubles = False  # a debugger cannot tell how the registers hold a double
    register_halves: Mapping[Register, tuple[Register, int]] = {}  # saved as the bits of another from some bit on
    location_numbers: Mapping[Register, int] = {}  # where a debugger and an unwinder number a register differently
    type_sigil = "@"  # as in @function
    uses_cfi = True  # if not, CFI serves debuggers only, and `end_function` calls emit.exceptions.write_table
    pointer_encoding = 0x1B  # of addresses in call frame information: DW_EH_PE_pcrel | DW_EH_PE_sdata4

    def add(self, ops: Sequence[Op]) -> None:
        self.instructions = [*self.instructions, *ops]

    def spell(self, bits: int, size: int) -> str:
        """The directive for an instruction that the assembler does not know."""
        return f".{size}byte\t{bits:#x}"

    def spell_branch(self, op: Op, bits: int, label: str) -> str:
        """The same for one that ends in a label, whose distance the assembler works out."""
        field, distance = op.args[-1], f"({label} - . - {self.branch_bias})"
        if field.encode is not None:
            raise Unsupported(f"assembly cannot put a label in `{op.name}`; use -filetype=obj")
        parts = [f"((({distance} >> {lowest}) & {(1 << width) - 1}) << {at})" for lowest, width, at in field.place]
        return " | ".join([self.spell(bits, op.size), *parts])

    def object_format(self) -> ObjectFormat:
        """Asked once, and only for an object file, so it may import what it needs."""
        raise Unsupported("the target cannot write object files")

    def inline_assembly(self) -> InlineAssembly:
        """Asked for each statement."""
        raise Unsupported("the target has no inline assembly")

    def size_of(self, function: Function) -> int:
        """An upper bound on the bytes of code, once instructions are selected."""
        return function.most_bytes(self.delay_slot)

    def shorten(self, function: Function) -> None:
        """The pass of that name, for a target that has a `late.shorten.Shortening` to apply."""

    def register_costs(self, function: Function) -> RegisterCosts | None:
        """Asked for optsize functions, by a target whose short forms take only some registers."""
        return None

    def outlining(self, target: Target) -> Outlining | None:
        """Asked only for minsize functions, so it may import what it needs. Without it, nothing is outlined."""
        return None

    def far_jump(self, e: Emitter, to: Block) -> None:
        """Replaces a `jump` that does not reach."""
        raise Unsupported("the function is too large for the target's jumps")

    def distance_modifier(self, section: Section, size: int) -> str:
        """The modifier, if any, for one address less another in a variable."""
        return ""

    def begin_file(self, out: Output, unit: Unit) -> None:
        """Attributes, ABI flags and the like."""

    def end_file(self, out: Output, unit: Unit) -> None:
        """After every function and variable."""

    def begin_function(self, out: Output, function: Function) -> None:
        """Before the function's label."""

    def enter_function(self, out: Output, function: Function) -> None:
        """After its label and the start of its unwind information."""

    def end_function(self, out: Output, function: Function) -> None:
        """After its last instruction and its size. It may switch sections."""


class ObjectFormat:
    """What an ELF file needs to know besides the encodings and relocations that instructions declare.

    An instruction is `op.bits`, or what `op.encode` gives, with each field's `place` filled in; it takes exactly
    `Instr.size` bytes. emit.fixups tells what becomes of its labels and symbols.
    """

    machine: int
    flags = 0
    return_column: int  # the DWARF number of the register that holds the return address
    nop: bytes
    long_nops: Sequence[bytes] = ()  # one of each length from 0 on, if instructions vary in length
    data_relocations: Sequence[Relocation]  # unwinding needs an anchored one of four bytes
    difference_relocations: Mapping[int, tuple[Relocation, Relocation]] = {}  # by size: to add, and to subtract
    # If the linker may shorten code, each distance across an instruction that names a symbol is left to relocations.
    # That takes differences of each size, a relocation in each label's field, and one that stands before padding and
    # whose addend is its length.
    moves_code = False
    alignment_relocation: Relocation
    relaxable: Sequence[int] = ()  # the numbers of the relocations that `relaxation_hint` then follows
    relaxation_hint: Relocation
    thread_offset = ""  # the modifier of a word that tells debuggers a thread-local's offset in its module's block
    thread_bias = 0  # what the linker subtracts from that offset
    assembles_thread_offset = True
    has_addends = True  # RELA, not REL
    splits_info = False  # r_info is a 32-bit symbol, then the number's four bytes, highest first in either byte order
    parcel = 4  # a longer encoding is stored in units of this many bytes, highest first; 0 stores it whole
    code_mark = ""  # mapping symbols, such as "$t" and "$d"
    data_mark = ""
    assembler_flags: Sequence[str] = ()  # what GNU as must be told besides the text, for inline assembly

    def order(self, entries: list[Entry]) -> list[Entry]:
        """May reorder one function's relocations, which come sorted by offset."""
        return entries
