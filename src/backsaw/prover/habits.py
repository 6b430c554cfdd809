"""Where a value of the IR can be written in several ways, the one that a target's code has."""

from typing import Literal, NamedTuple


class Habits(NamedTuple):
    fuses: bool = True  # in llvm.fmuladd
    widens_singles: bool = False  # its registers hold them in the format of doubles
    unsigned_words: Literal["direct", "biased", "long", "unsigned long"] = "direct"  # how it converts to them
    rounds_through_integers: bool = False  # in llvm.floor and its kin
    extends_signs: bool = False  # of 32 bits in a wider register, where it has the choice


USUAL = Habits()
