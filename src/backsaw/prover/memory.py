"""Shared memory as plain loads and stores see it."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from backsaw.prover.terms import FALSE, Term, any_of, byte_of, choose, constant, join, split

ByteOrder = Literal["little", "big"]


@dataclass(frozen=True)
class Memory:
    """Another thread may change anything at an atomic operation, so each one starts a new `epoch` of unknown bytes."""

    byteorder: ByteOrder
    epoch: int = 0
    writes: tuple[tuple[Term, Term, Term], ...] = ()  # the address, the byte, and whether it is poison

    def _addresses(self, address: Term, size: int) -> list[Term]:
        return [address + offset for offset in (range(size) if self.byteorder == "little" else range(size)[::-1])]

    def _byte(self, address: Term) -> tuple[Term, Term]:
        value, poison = byte_of(f"memory {self.epoch}", address), FALSE
        for place, byte, is_poison in self.writes:
            is_here = same_address(place, address)
            value, poison = choose(is_here, byte, value), choose(is_here, is_poison, poison)
        return value, poison

    def read(self, address: Term, size: int) -> Term:
        return join(self._byte(place)[0] for place in self._addresses(address, size))

    def is_poison(self, address: Term, size: int) -> Term:
        return any_of(self._byte(place)[1] for place in self._addresses(address, size))

    def is_written(self, address: Term) -> Term:
        return any_of(same_address(place, address) for place, _, _ in self.writes)

    def written(self, address: Term, value: Term, poison: Term = FALSE) -> Self:
        pairs = zip(self._addresses(address, value.bits // 8), split(value, 8), strict=True)
        return replace(self, writes=self.writes + tuple((place, byte, poison) for place, byte in pairs))


def base_and_offset(address: Term) -> tuple[Term, Term]:
    if address.op == "add" and address.operands[1].is_constant:
        return address.operands[0], address.operands[1]
    return address, constant(0, address.bits)


def same_address(first: Term, second: Term) -> Term:
    (base, offset), (other_base, other_offset) = base_and_offset(first), base_and_offset(second)
    return offset.eq(other_offset) if base is other_base else first.eq(second)
