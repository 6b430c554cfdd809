"""How a target builds and leaves a frame."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from backsaw.mir.code import Instr, Register
    from backsaw.mir.emitter import Emitter
    from backsaw.mir.function import Function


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
