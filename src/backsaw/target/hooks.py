"""The code that a target supplies. This module is never compiled, so that any Python class can extend these."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from backsaw.errors import Unsupported

if TYPE_CHECKING:
    from backsaw.emit.elf_output import Relocation
    from backsaw.emit.output import Output
    from backsaw.ir.types import Type
    from backsaw.legalize.legalizer import Legalizer
    from backsaw.mir.calls import Assignment, Call, Signature
    from backsaw.mir.code import Access, Block, Instr, Register, RegisterSet, Value
    from backsaw.mir.emitter import Emitter
    from backsaw.mir.function import Function
    from backsaw.mir.ops import Field, Op
    from backsaw.mir.unit import Unit


class Abi(ABC):
    """The calling convention. It says where values go; legalize.calls moves them."""

    exception_registers: tuple[Register, Register]  # at a landing pad: the exception and the selector
    reserved_stack = 0  # bytes of `Assignment.stack_size` that every caller provides anyway
    va_list_size = 0  # if it is more than a pointer

    @abstractmethod
    def assign(self, signature: Signature) -> Assignment | None:
        """None if the result needs a hidden pointer; the core then asks again with one. Answers are cached."""

    def enter(self, b: Legalizer, assignment: Assignment) -> None:  # noqa: B027
        """Runs first in every function, while the argument registers are intact: saves varargs, for one."""

    @abstractmethod
    def call(self, b: Legalizer, callee: Value, call: Call, assignment: Assignment, tail: bool) -> Instr:
        """Prepares a call, and gives the instruction from `b.make`. The core adds the arguments and inserts it."""

    @abstractmethod
    def leave(self, b: Legalizer) -> Instr:
        """The return instruction, likewise."""

    def allows_tail_call(self, function: Function, callee: Value) -> bool:
        return True

    def integer_extension(self, type: Type, signed: bool) -> str:
        """How C passes an integer, for calls to the runtime."""
        return "signext" if signed else "zeroext"


class Frames(ABC):
    """Prologues and epilogues. Stack addresses in what they emit are resolved like any other."""

    frame_pointer: Register
    base_pointer: Register  # holds the stack pointer as the prologue left it, if `frame.is_dynamic`
    linkage_size = 0  # bytes at the stack pointer that belong to the ABI in every frame

    def reserved(self, function: Function) -> Sequence[Register]:
        """Registers to keep from the allocator here, besides the frame and base pointers."""
        return ()

    def allows_shrink_wrapping(self, function: Function) -> bool:
        return True

    @abstractmethod
    def plan(self, function: Function, body_size: int) -> None:
        """Completes `frame.saved`, and sets `frame.save_size` and `frame.frame_pointer_offset`."""

    @abstractmethod
    def prologue(self, e: Emitter) -> None:
        """Lowers the stack pointer by `frame.size`, saves, sets the frame pointer, realigns, sets the base pointer."""

    @abstractmethod
    def epilogue(self, e: Emitter, leaving: Instr) -> None:
        """Undoes the prologue, and appends `leaving` or its equal."""

    @abstractmethod
    def far_access(self, e: Emitter, instr: Instr, index: int, base: Register, offset: int) -> None:
        """Emits `instr` for a base (source `index`) and an offset that its fields do not take."""


class Atomics(ABC):
    """The few primitives from which atomics.loops makes every loop. `type` is the width of the reservation."""

    widest = 0  # bytes; larger and misaligned objects go to the __atomic_* routines
    exclusive_sizes: Sequence[int] = ()  # smaller objects become a masked lane of a 32-bit word
    register: Field  # any register that the loops may use
    needs_status_register = False  # the store-conditional cannot report in the register it stores
    needs_scratch_to_choose = False
    clobbers: RegisterSet | None = None  # fixed registers that the loops change, such as the flags
    loops: dict[str, Op] | None = None  # the cache of atomics.loops

    @abstractmethod
    def fence(self, b: Legalizer, ordering: int) -> None:
        """The `fence` instruction."""

    @abstractmethod
    def before(self, b: Legalizer, op: Op, ordering: int) -> None:
        """The barrier before G.ATOMIC_LOAD, G.ATOMIC_STORE, G.ATOMIC_RMW or G.CMPXCHG."""

    @abstractmethod
    def after(self, b: Legalizer, op: Op, ordering: int) -> None:
        """And the one after it."""

    def single_instruction(
        self, b: Legalizer, operation: str, address: Value, operand: Value, access: Access
    ) -> Value | None:
        """A read-modify-write that needs no loop, if there is one. Operand and result are at least 32 bits wide."""
        return None

    @abstractmethod
    def load_linked(self, e: Emitter, result: Value, address: Value, access: Access) -> None:
        """Bytes and halfwords are zero-extended."""

    @abstractmethod
    def store_conditional(
        self, e: Emitter, value: Value, address: Value, status: Value, retry: Block, access: Access
    ) -> None:
        """Stores `value`, and branches to `retry` if that failed. It may change `status`, a scratch register."""

    @abstractmethod
    def compute(self, e: Emitter, op: Op, type: Type, result: Value, a: Value, b: Value) -> None:
        """G.ADD, G.SUB, G.AND, G.OR, G.XOR, G.SHL or G.ASHR."""

    @abstractmethod
    def invert(self, e: Emitter, result: Value, a: Value) -> None: ...

    @abstractmethod
    def choose(self, e: Emitter, op: Op, type: Type, result: Value, other: Value, scratch: Value) -> None:
        """result = op(result, other), for G.SMIN, G.SMAX, G.UMIN and G.UMAX."""

    @abstractmethod
    def branch_unless_equal(self, e: Emitter, type: Type, a: Value, b: Value, to: Block) -> None: ...

    def sign_extend(self, e: Emitter, result: Value, a: Value, size: int) -> None:
        """Needed where bytes and halfwords are among the `exclusive_sizes`."""
        raise Unsupported("the target has no sign extension for sub-word atomics")


class Assembly(ABC):
    """Branches, and what surrounds the code in an output file."""

    jump: Op  # takes a label
    instructions: Sequence[Op] = ()  # every declared instruction
    function_align = 4
    branch_bias = 0  # a branch's distance counts from this many bytes past its own address
    delay_slot = 0  # bytes that a later pass may add after each branch, call and return
    type_sigil = "@"  # as in @function
    uses_cfi = True  # if not, CFI serves debuggers only, and `end_function` calls exceptions.tables.write_table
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


class InlineAssembly(ABC):
    """Constraints, register names and modifiers. The core knows i, n, g, X, ties, and the modifiers a, c, n and l."""

    address_register: Field  # any register that may be a base; `set_number` must work on it too
    set_number: str  # the syntax that puts a small number in a register, as in "li {0}, {1}"
    jump: str  # as in "j {0}"
    memory_codes: Sequence[str] = ("m", "o", "V", "g", "X")
    symbol_codes: Sequence[str] = ("i", "s", "g", "X")
    modifiers = ""
    comment = "#"
    opening: Sequence[str] = ()  # lines around each statement
    closing: Sequence[str] = ()
    always_clobbered: Sequence[Register] = ()
    return_address_names: Sequence[str] = ()  # a clobber of one makes the function save it

    @abstractmethod
    def register_for(self, code: str, type: Type) -> Field | None:
        """The registers that a code such as "r" allows, with a legal type. The core converts or splits the value."""

    @abstractmethod
    def register_named(self, name: str, type: Type) -> Register | None:
        """For a constraint in braces. `name` is in lower case."""

    @abstractmethod
    def clobbered_by(self, name: str) -> Sequence[Register]:
        """Nothing for "memory", or for a register that compiled code never uses."""

    @abstractmethod
    def accepts(self, code: str, number: int) -> bool:
        """Whether a code such as "I" takes this constant."""

    @abstractmethod
    def show(self, values: list[Value], modifier: str) -> str:
        """A constant, a symbol, or the registers of one operand in the order of memory."""

    @abstractmethod
    def show_memory(self, base: Value, code: str, modifier: str) -> str: ...

    def size_of(self, statement: str) -> int:
        """An upper bound, in bytes."""
        return 8
