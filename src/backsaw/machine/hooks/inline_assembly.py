"""A target's part of inline assembly."""

from __future__ import annotations

from abc import ABC, abstractmethod

from backsaw.stdlib import TYPE_CHECKING, Sequence

if TYPE_CHECKING:
    from backsaw.ir.types import Type
    from backsaw.mir.code import Register, Value
    from backsaw.mir.ops import Field, Op


class InlineAssembly(ABC):
    """Constraints, register names and modifiers. The core knows i, n, g, X, ties, and the modifiers a, c, n and l."""

    address_register: Field  # any register that may be a base; `set_number` must work on it too
    set_number: str  # the syntax that puts a small number in a register, as in "li {0}, {1}"
    jump: str  # as in "j {0}"
    branch_reach = 0  # in bytes, of any branch that an `asm goto` may hold; with 0, its labels are always stubs
    memory_codes: Sequence[str] = ("m", "o", "V", "g", "X")
    symbol_codes: Sequence[str] = ("i", "s", "g", "X")
    modifiers = ""
    comment = "#"
    opening: Sequence[str] = ()  # lines around each statement
    closing: Sequence[str] = ()
    always_clobbered: Sequence[Register] = ()
    return_address_names: Sequence[str] = ()  # a clobber of one makes the function save it
    drop_stacked = ""  # the statement that pops a stack of registers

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

    def usual_modifier(self, type: Type) -> str:
        """For an operand in a register that is written without one, if its type then decides the register's name."""
        return ""

    def system_register(self, name: str, writes: bool) -> Op | None:
        """The instruction that moves a word from or to the register of this name, if that is no general one."""
        return None

    def read_flag(self, condition: str, operand: int) -> str:
        """For the output "=@cc" + `condition`: statements that set that operand to 0 or 1. Empty if there is none."""
        return ""

    def stack_depth(self, name: str) -> int:
        """For a code or a register's name: its depth on a stack of float registers, such as the x87's, or -1."""
        return -1

    def show_stacked(self, depth: int) -> str:
        raise NotImplementedError

    def move_stacked(self, type: Type, operand: int, pops: bool) -> str:
        """The statement that pushes that memory operand, or pops into it."""
        raise NotImplementedError

    def size_of(self, statement: str) -> int:
        """An upper bound, in bytes."""
        return 8
