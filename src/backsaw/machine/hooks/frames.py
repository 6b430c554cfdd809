"""How a target builds and leaves a frame."""

from __future__ import annotations

from abc import ABC, abstractmethod

from backsaw.errors import Unsupported
from backsaw.stdlib import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from backsaw.mir.code import Instr, Register, RegisterSet
    from backsaw.mir.emitter import Emitter
    from backsaw.mir.function import Function


class Frames(ABC):
    """Prologues and epilogues. Stack addresses in what they emit are resolved like any other."""

    frame_pointer: Register
    base_pointer: Register  # holds the stack pointer as the prologue left it, if `frame.is_dynamic`
    moves_base_pointer = False  # the prologue follows `function.base_pointer`, which may be another register
    repeats_prologue = False  # a function may have several, on paths that never meet
    packs_by_use = False  # only a few slots have short offsets, and the most used should be those
    probes_stack = False  # the prologue follows `frame.probe_step`
    scratch: Sequence[Register] = ()  # caller-saved registers that late code uses and no bank lists
    fixed: RegisterSet | None = None  # the core's cache
    entry_size = 0  # bytes of return address that a call pushes; "the stack pointer at entry" is that above them
    red_zone = 0  # bytes below the stack pointer that signals spare, and a leaf may use
    linkage_size = 0  # bytes at the stack pointer that belong to the ABI in every frame
    return_address_offset: int | None = None  # where the prologue saves it, from the frame pointer
    chain_offset: int | None = None  # likewise for the caller's frame pointer, if frames are chained
    # The saved registers that unwinders know by other names, with the offset of each of those in the save.
    described_as: Mapping[Register, list[tuple[Register, int]]] = {}

    def reserved(self, function: Function) -> Sequence[Register]:
        """Registers to keep from the allocator here, besides the frame and base pointers."""
        return ()

    def table_pointers(self, function: Function) -> Sequence[Register]:
        """Registers through which the function finds addresses. They are restored after assembly that changes them."""
        return self.reserved(function)

    def clear(self, e: Emitter, registers: list[Register]) -> None:
        """Sets them to zero, between an epilogue and its return."""
        raise Unsupported("-fzero-call-used-regs is not supported on this target")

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
