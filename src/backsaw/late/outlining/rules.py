"""What a target says about outlining."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Final, final

from backsaw.late.flags import Flags
from backsaw.mir.code import Register, RegisterSet
from backsaw.mir.function import Function
from backsaw.mir.ops import Op

# How a sequence ends, which decides how its routine is entered and left.
PLAIN: Final = 0  # the routine is called, and returns
CALLING: Final = 1  # in a call, which becomes a jump, so that the callee returns to the original place
LEAVING: Final = 2  # in a return or a tail call, so the routine is jumped to

FLAGS_UNIT: Final = 1 << 255  # stands for the condition flags among register units, on a target that has them


@final
class Way:
    """`enter` takes a routine's symbol, and overwrites `link`. On the way, a linker's veneer may change `spoiled`."""

    def __init__(
        self,
        ending: int,
        enter: Op,
        link: Register | None = None,
        leave: Op | None = None,
        spoiled: Sequence[Register] = (),
        spoils_flags: bool = False,
    ) -> None:
        self.ending = ending
        self.enter = enter
        self.link = link
        self.leave = leave  # which ends a PLAIN routine
        self.overwritten = list(spoiled) if link is None else [link, *spoiled]
        self.dead = RegisterSet(self.overwritten).mask | (FLAGS_UNIT if spoils_flags else 0)  # before the sequence
        self.untouched = 0 if link is None or ending == LEAVING else link.mask  # by the sequence


@final
class Outlining:
    """The ways to a routine in the caller's own section, and to one that the linker may put anywhere; best first."""

    def __init__(self, return_register: Register, near: list[Way], far: list[Way], reach: int) -> None:
        self.return_register = return_register
        self.near = near
        self.far = far
        self.reach = reach  # of the near ways, in bytes
        self.jumps: dict[Op, Op] = {}  # for each direct call, the tail call
        self.sizes: dict[Op, int] = {}  # of what the assembler or the linker will shorten
        self.binding: dict[Op, int] = {}  # how many of the next instructions must stay next to this one
        self.flags: Flags | None = None
        self.suits: Callable[[Function], bool] | None = None  # if some functions must keep their code
        self.program_counter = 0  # its unit, if a return may load it without the help of `return_register`

    def size_of(self, op: Op) -> int:
        return self.sizes.get(op, op.size)
