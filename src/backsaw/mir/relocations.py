"""How an address becomes the number in a field or a word."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Final, final

if TYPE_CHECKING:
    from backsaw.mir.code import Register

ABSOLUTE: Final = 0
RELATIVE: Final = 1  # it counts from its own place, as a branch does
ANCHORED: Final = 2  # likewise, but assembly spells the subtraction, so it serves symbols that have an anchor

INTERNAL: Final = -1  # the number of one that ELF lacks, and that only the encoder applies


@final
class Relocation:
    """`name` and `number` are the processor supplement's, the name without a prefix such as R_RISCV_.

    `spelling` is the `modifier` of the symbols that ask for it. One spelling may mean another relocation in each field.
    `size` is the bytes that it changes, if they are a word of data or the low end of an instruction. `bias` is how far
    past its place a relative one counts from, after which the place is rounded down to `align`. A high part is shifted
    right by `shift`, after `carry` has made up for the signs of the lower parts. In a format without addends, the field
    holds the addend as `stored_like` would hold an address.
    """

    def __init__(
        self,
        name: str,
        number: int,
        spelling: str = "",
        form: int = ABSOLUTE,
        *,
        size: int = 0,
        bias: int = 0,
        align: int = 1,
        shift: int = 0,
        carry: int = 0,
        mask: int = -1,
        stored_like: Relocation | None = None,
        origin: Register | int | None = None,
        entry: int = 0,
    ) -> None:
        self.name = name
        self.number = number
        self.spelling = spelling
        self.form = form
        self.size = size
        self.bias = bias
        self.align = align
        self.shift = shift
        self.carry = carry
        self.mask = mask
        self.stored_like = stored_like
        self.origin = origin  # 0, or a register, if it takes the symbol's own address and counts from that
        self.entry = (
            entry  # if instead it takes that of an entry, which holds the address rounded to a multiple of this
        )

    def apply(self, target: int, place: int = 0) -> int:
        """The number for the field at address `place`, which keeps as many low bits as it has room for.

        `target` is the symbol's address with its addend, or what the linker puts in its stead: the address or offset
        of its entry in a table, or its offset in a thread's storage.
        """
        if self.form != ABSOLUTE:
            target -= (place + self.bias) & -self.align
        return (target + self.carry) >> self.shift & self.mask

    def stored(self, addend: int) -> int:
        return (self.stored_like or self).apply(addend)

    def __repr__(self) -> str:
        return self.name


def key_of(spelling: str, is_anchored: bool) -> str:
    return spelling + "-" if is_anchored else spelling


def by_spelling(relocations: Iterable[Relocation]) -> dict[str, Relocation]:
    return {key_of(one.spelling, one.form == ANCHORED): one for one in relocations}


def numbered(numbers: dict[str, int]) -> list[Relocation]:
    """From bare numbers by spelling, which leave everything to the linker."""
    return [
        Relocation(str(number), number, key.removesuffix("-"), ANCHORED if key.endswith("-") else ABSOLUTE)
        for key, number in numbers.items()
    ]
