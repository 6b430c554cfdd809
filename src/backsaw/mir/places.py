"""Hands out a convention's registers, and then the stack, to the parameters of one signature in order."""

from __future__ import annotations

from collections.abc import Callable
from typing import final

from backsaw.ir.types import Type
from backsaw.mir.calls import Assignment, Convention, Parameter, Piece, Placement, Signature
from backsaw.mir.code import Register
from backsaw.mir.function import round_up


@final
class Places:
    """`integers`, `floats` and `vectors` are the registers still free, at `most` so many of each.

    `stack` is the next free offset. With `has_homes` the arguments lie there as in a struct, even those that travel in
    registers, and the integer registers stand for its first words: a double in a float register uses one up too.
    """

    def __init__(
        self, word: Type, convention: Convention, stack: int = 0, has_homes: bool = False, most: int = 64
    ) -> None:
        self.word = word
        self.word_size = word.bits // 8
        self.integers = convention.integers[:most]
        self.floats = convention.floats[:most]
        self.vectors = convention.vectors[:most]
        self.stack = stack
        self.has_homes = has_homes
        self._homes_end = stack + len(self.integers) * self.word_size

    def take(self, type: Type, free: list[Register], leaf: int, shift: int = 0, extension: str = "") -> Piece:
        """The first of the `free` registers, or else the stack."""
        register = free.pop(0) if free else None
        piece = Piece(type, register, self.stack, leaf=leaf, shift=shift, extension=extension)
        if register is None or self.has_homes:
            self.skip(self.word_size if free is self.integers else type.bits // 8)
        return piece

    def take_word(self, leaf: int, shift: int = 0, extension: str = "") -> Piece:
        return self.take(self.word, self.integers, leaf, shift, extension)

    def skip(self, size: int) -> None:
        """Bytes of the stack."""
        self.stack += size
        while self.has_homes and self.integers and self._home_of_next_register() + self.word_size <= self.stack:
            self.integers.pop(0)

    def _home_of_next_register(self) -> int:
        return self._homes_end - len(self.integers) * self.word_size

    def align_stack(self, align: int) -> None:
        self.skip(round_up(self.stack, align) - self.stack)

    def align_pair(self) -> None:
        """The next word goes in an even register, or at a multiple of two words."""
        if not self.has_homes and len(self.integers) % 2:
            self.integers.pop(0)
        if self.has_homes or not self.integers:
            self.align_stack(2 * self.word_size)

    def next_home(self) -> int:
        """Where the next word lies once a callee has stored the free integer registers just below the stack's."""
        return self.stack if self.has_homes or not self.integers else -len(self.integers) * self.word_size

    def take_object(self, parameter: Parameter) -> Placement:
        """A byval one: its first words in the registers that remain, and the rest on the stack."""
        placement = Placement([], home=self.next_home() if parameter.size else self.stack)
        shift = 0
        while shift < parameter.size and self.integers:
            placement.pieces.append(self.take_word(0, shift))
            shift += self.word_size
        self.skip(round_up(parameter.size - shift, self.word_size))
        return placement

    def assign(
        self, signature: Signature, result: Placement, place: Callable[[Places, Parameter], Placement]
    ) -> Assignment:
        """Asks `place` about each parameter but a static chain."""
        chain = signature.convention.static_chain
        placements: list[Placement] = []
        for parameter in signature.parameters:
            is_chain = parameter.nest and chain is not None
            placements.append(Placement([Piece(self.word, chain)]) if is_chain else place(self, parameter))
        assignment = Assignment(placements, result, self.stack)
        assignment.free_integers, assignment.free_floats = self.integers, self.floats
        assignment.unnamed_home = self.next_home()
        return assignment
