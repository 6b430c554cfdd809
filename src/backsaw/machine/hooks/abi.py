"""How a target passes arguments and makes calls."""

from __future__ import annotations

from abc import ABC, abstractmethod

from backsaw.ir.types import F64, VOID
from backsaw.mir.calls import Convention
from backsaw.stdlib import TYPE_CHECKING, Sequence

if TYPE_CHECKING:
    from backsaw.ir.types import Type
    from backsaw.legalize.legalizer import Legalizer
    from backsaw.machine.target import Target
    from backsaw.mir.calls import Assignment, Call, Handler, Route, Signature
    from backsaw.mir.code import Instr, Register, RegisterSet, Symbol, Value
    from backsaw.mir.function import Function
    from backsaw.mir.ops import Op

TAIL_ROOM = 256  # bytes


class Abi(ABC):
    """The calling convention. It says where values go; legalize.calls moves them."""

    # The registers of C's convention.
    arguments: Sequence[Register] = ()
    float_arguments: Sequence[Register] = ()
    vector_arguments: Sequence[Register] = ()
    static_chain: Register | None = None
    result_address: Register | None = None  # in which a function gives back its sret or hidden pointer
    exception_registers: tuple[Register, Register]  # at a landing pad: the exception and the selector
    landing_clobbers: RegisterSet | None = None  # of an invoke, if the unwinder restores fewer registers than C saves
    returning: Op
    reserved_stack = 0  # bytes of `Assignment.stack_size` that every caller provides anyway
    va_list_size = 0  # if it is more than a pointer
    unnamed_float_type: Type = F64  # as which a variadic function stores them; `vectors` carry a wider one
    can_pop = False  # the epilogue heeds `Frame.popped_by`

    def convention(self, target: Target, name: str) -> Convention:
        """A new one, which an override may change. Asked once for each name."""
        convention = Convention(target.callee_saved, target.call_clobbers)
        convention.integers, convention.static_chain = list(self.arguments), self.static_chain
        convention.floats, convention.vectors = list(self.float_arguments), list(self.vector_arguments)
        if name == "tailcc":
            convention.pops = self.can_pop
            convention.least_stack = 0 if self.can_pop else self.reserved_stack + TAIL_ROOM
        return convention

    def handler(self, function: Function) -> Handler | None:
        """For a function with the attribute "interrupt". None if the hardware lets it be an ordinary one."""
        return None

    @abstractmethod
    def assign(self, signature: Signature) -> Assignment | None:
        """None if the result needs a hidden pointer; the core then asks again with one. Answers are cached."""

    @abstractmethod
    def call(self, b: Legalizer, callee: Value, call: Call, assignment: Assignment, tail: bool) -> Route | Instr:
        """A route, or else the instruction from `b.make` after whatever prepares it. The core adds the arguments."""

    def leave(self, b: Legalizer) -> Instr:
        """The return instruction, not yet inserted."""
        return b.make(self.returning, [], [])

    def profile(self, b: Legalizer, routine: Symbol) -> None:
        """Calls `mcount`, which must learn our return address. The frame is already made."""
        b.libcall(routine.name, VOID, [])

    def allows_tail_call(self, function: Function, callee: Value) -> bool:
        return True

    def integer_extension(self, type: Type, signed: bool) -> str:
        """How C passes an integer, for calls to the runtime."""
        return "signext" if signed else "zeroext"
