"""The numbers of one run. Each is chosen when it is first needed, so that it can suit its type."""

from __future__ import annotations

import random
import zlib
from collections.abc import Sequence
from fractions import Fraction

from backsaw.ir import types
from backsaw.ir.layout import DataLayout
from backsaw.prover import ieee
from backsaw.prover.annotations import Notes, numbers_in
from backsaw.prover.evaluator import Datum, Scalar, scalars_of
from backsaw.prover.image import Image
from backsaw.prover.passing import leaves_of
from backsaw.prover.results import Undecided
from backsaw.prover.terms import constant

SPACING = 0x20000  # of objects, each of which is half as large, with its address in the middle
_MOST_OBJECTS = 256
_COUNTS = (2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 64, 100)
_MANY = 257  # rounds, which a counter of one byte cannot count


class Inputs:
    def __init__(self, seed: int, image: Image, hints: Sequence[int]) -> None:
        self.rng = rng = random.Random(seed)
        self._image = image
        self._hints = hints or [0]  # numbers that the IR or the code mentions
        self._weights = [rng.choice([0, 1, 1, 4]) + 0.1 for _ in range(6)]  # each run favours some kinds of number
        self._weights[4:] = self._weights[4:] if seed % 3 == 1 else [0, 0]  # large numbers make bad indices
        self._nulls = rng.choice([0, 0, 0.05, 0.3])
        self.is_long = seed % 16 == 15
        self._salt = rng.getrandbits(32)
        start = 0x160000000 if image.bits == 64 else 0x30000000
        self.heap = range(start, start + SPACING * _MOST_OBJECTS)
        self.locals = range(self.heap.stop, self.heap.stop + SPACING * _MOST_OBJECTS)  # where the IR has its allocas
        self.objects = 0
        self.memory: dict[int, int] = {}  # on entry
        self.shown: dict[str, int] = {}

    def number(self, bits: int) -> int:
        rng, size = self.rng, self.rng.choice([8, 16, 32, bits])
        if self.is_long and rng.random() < 0.6:
            return _MANY % (1 << bits)
        choices = [
            0,
            1,
            rng.choice(_COUNTS),
            rng.choice(self._hints) + rng.choice([0, 0, 0, 1, -1]),
            rng.choice([-1, -2, 1 << size - 1, (1 << size - 1) - 1, -1 << size - 1, 1 << size]),
            rng.getrandbits(rng.choice([size, bits])),
        ]
        return rng.choices(choices, self._weights)[0] % (1 << bits)

    def real(self, bits: int) -> int:
        value = self.rng.choice([0, self.rng.randrange(-300, 300), self.rng.random(), self.rng.uniform(-4, 4)])
        return ieee.pattern_of(Fraction(value), bits)

    def pointer(self, may_be_null: bool = True) -> int:
        """To a new object."""
        if may_be_null and self.rng.random() < self._nulls:
            return 0
        if self.objects == _MOST_OBJECTS:
            raise Undecided("a run needs too many objects")
        self.objects += 1
        return self.heap.start + self.objects * SPACING - SPACING // 2

    def value(self, type: types.Type, bits: int, notes: Notes) -> int:
        """One that is likely to keep what the notes promise."""
        if type.kind == types.POINTER:
            return self.pointer(not notes.keys() & {"nonnull", "dereferenceable", "sret"})
        if type.kind == types.FLOAT:
            return self.real(bits)
        number = self.number(bits)
        if len(bounds := numbers_in(notes.get("range", []))) >= 2:
            low, count = bounds[0], (bounds[1] - bounds[0]) % (1 << bits) or 1
            return (low + (number - low) % (1 << bits) % count) % (1 << bits)
        return number

    def datum(self, name: str, type: types.Type, layout: DataLayout, notes: Notes) -> Datum:
        """A counterexample shows it under `name`."""
        leaves, datum = leaves_of(type), []
        for index, (leaf, (_, bits)) in enumerate(zip(leaves, scalars_of(type, layout), strict=True)):
            number = self.shown[name + f"[{index}]" * (len(leaves) > 1)] = self.value(leaf, bits, notes)
            datum.append(Scalar(constant(number, bits)))
        return tuple(datum)

    def object_at(self, address: int) -> int | None:
        """Its number in the heap."""
        number, offset = divmod(address - self.heap.start, SPACING)
        return number if 0 <= number < self.objects and abs(offset - SPACING // 2) < SPACING // 4 else None

    def junk(self, *key: object) -> int:
        """A byte that depends on nothing but the run and the key."""
        return zlib.crc32(repr(key).encode(), self._salt) >> 7 & 0xFF

    def byte(self, address: int) -> int:
        if self._image.holds(address):
            return self._image.fetch(address, 1)
        if address not in self.memory:
            self.memory[address] = self.junk(address)
        return self.memory[address]

    def is_open(self, address: int, size: int) -> bool:
        return not self._image.holds(address) and self.memory.keys().isdisjoint(range(address, address + size))

    def settle(self, address: int, size: int, number: int) -> None:
        self.memory.update(enumerate(number.to_bytes(size, self._image.byteorder), address))
        self.shown[f"{8 * size} bits at {address:#x}"] = number
