"""How a target passes arguments and makes calls."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from backsaw.ir.types import VOID
from backsaw.mir.calls import Convention

if TYPE_CHECKING:
    from backsaw.ir.types import Type
    from backsaw.legalize.legalizer import Legalizer
    from backsaw.machine.target import Target
    from backsaw.mir.calls import Assignment, Call, Signature
    from backsaw.mir.code import Instr, Register, Symbol, Value
    from backsaw.mir.function import Function

TAIL_ROOM = 256  # bytes


class Abi(ABC):
    """The calling convention. It says where values go; legalize.calls moves them."""

    exception_registers: tuple[Register, Register]  # at a landing pad: the exception and the selector
    reserved_stack = 0  # bytes of `Assignment.stack_size` that every caller provides anyway
    va_list_size = 0  # if it is more than a pointer
    can_pop = False  # the epilogue heeds `Frame.popped_by`

    def convention(self, target: Target, name: str) -> Convention:
        """For a name as the IR spells it; C's is empty."""
        convention = Convention(target.callee_saved, target.call_clobbers)
        if name == "tailcc":
            convention.pops = self.can_pop
            convention.least_stack = 0 if self.can_pop else self.reserved_stack + TAIL_ROOM
        return convention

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

    def profile(self, b: Legalizer, routine: Symbol) -> None:
        """Calls `mcount`, which must learn our return address. The frame is already made."""
        b.libcall(routine.name, VOID, [])

    def allows_tail_call(self, function: Function, callee: Value) -> bool:
        return True

    def integer_extension(self, type: Type, signed: bool) -> str:
        """How C passes an integer, for calls to the runtime."""
        return "signext" if signed else "zeroext"
