"""The IR's memory in one run. An access that might break a promise raises `Undecided`."""

from __future__ import annotations

from bisect import bisect_right
from typing import NamedTuple

from backsaw.ir import types
from backsaw.ir.code import Instruction
from backsaw.ir.module import VARIABLE, Global
from backsaw.prover.annotations import Notes, numbers_in
from backsaw.prover.image import Image
from backsaw.prover.promises import ON_OVERLAPS, allows
from backsaw.prover.results import OutOfScope, Undecided
from backsaw.prover.task import Task
from backsaw.prover.trial.contracts import Contracts
from backsaw.prover.trial.inputs import SPACING, Inputs
from backsaw.prover.trial.script import Bytes, Script


class Piece(NamedTuple):
    """A byte of a pointer whose bits the code may choose."""

    pointer: int
    index_in_pointer: int


Byte = int | Piece | None  # None is poison or undef


class Thing(NamedTuple):
    """An object. `key` is an alloca's number, a global, or a number in the heap."""

    kind: str
    key: int | Global
    span: range

    @property
    def is_placed(self) -> bool:
        named = self.key
        is_merged = isinstance(named, Global) and named.constant and (named.unnamed_addr or named.linkage == "private")
        return self.kind == "alloca" or is_merged


class Memory:
    def __init__(self, task: Task, image: Image, contracts: Contracts, inputs: Inputs, script: Script) -> None:
        self.task = task
        self.image = image
        self.contracts = contracts
        self.inputs = inputs
        self.script = script
        self._bytes: dict[int, Byte] = {}
        self._users: dict[int, dict[object, bool]] = {}  # for each byte: under which tags it is used, and if to write
        self._things: list[Thing] = []  # in order, without those of the heap
        self.allocas: dict[int, Thing] = {}
        self.alignments: dict[int, int] = {}  # of allocas
        self.dead: set[int] = set()  # allocas
        self.notes: dict[int, Notes] = {}  # of the objects that arguments point to
        self.blank: set[int] = set()  # objects that start undefined

    def add_global(self, named: Global, address: int) -> None:
        known = self.thing_at(address)
        if named.kind == VARIABLE and not (known and address in known.span):
            self._add(Thing("global", named, range(address, address + self.task.layout.size_of(named.type))))

    def add_alloca(self, number: int, size: int) -> int:
        address = self.inputs.locals.start + SPACING * len(self.allocas) + SPACING // 4
        if not 0 < size <= SPACING // 2 or number in self.allocas or address not in self.inputs.locals:
            raise OutOfScope("an alloca is out of scope")
        self.allocas[number] = Thing("alloca", number, range(address, address + size))
        self._add(self.allocas[number])
        return address

    def _add(self, thing: Thing) -> None:
        self._things = sorted([*self._things, thing], key=lambda each: each.span.start)

    def thing_at(self, address: int) -> Thing | None:
        """One past its end counts."""
        if (number := self.inputs.object_at(address)) is not None:
            start = self.inputs.heap.start + number * SPACING + SPACING // 4
            return Thing("heap", number, range(start, start + SPACING // 2))
        index = bisect_right(self._things, address, key=lambda each: each.span.start)
        return self._things[index - 1] if index and address <= self._things[index - 1].span.stop else None

    def is_placed(self, address: int) -> bool:
        thing = self.thing_at(address)
        return address in self.inputs.locals or bool(thing and thing.is_placed)

    def erase(self, thing: Thing) -> None:
        for address in [each for each in self._bytes if each in thing.span]:
            del self._bytes[address]
            self._users.pop(address, None)

    def _check(self, step: Instruction, address: int, size: int, writes: bool) -> Thing:
        thing = self.thing_at(address)
        if thing is None or address + size > thing.span.stop or (thing.kind == "alloca" and thing.key in self.dead):
            raise Undecided("an access is out of bounds")
        key = thing.key
        if isinstance(key, Global) and key.constant and (writes or (key.defined and not self.image.holds(address))):
            raise Undecided("a constant is not as the IR has it")
        notes = self.notes.get(key) if thing.kind == "heap" and isinstance(key, int) else None
        if notes and notes.keys() & {"readnone", "readonly" if writes else "writeonly"}:
            raise Undecided("an access breaks a promise")
        is_free = thing.kind == "alloca" or (isinstance(key, Global) and key.constant)
        if not is_free and not allows(self.task.function.attributes, "" if notes is None else "argmem", writes):
            raise Undecided("an access breaks a promise")
        self._use(step, range(address, address + size), writes)
        return thing

    def _use(self, step: Instruction, span: range, writes: bool) -> None:
        """A store may not meet an access that metadata could tell from it."""
        metadata = self.contracts.annotations.metadata(step)
        is_scoped = bool((ON_OVERLAPS - {"tbaa.struct"}) & metadata.keys())
        tag = step if is_scoped else metadata["tbaa"][0] if "tbaa" in metadata else None
        for address in span:
            users = self._users.setdefault(address, {})
            for other, has_written in users.items():
                are_typed = other is not None and tag is not None
                if (
                    other != tag
                    and (writes or has_written)
                    and (are_typed or is_scoped or isinstance(other, Instruction))
                ):
                    raise Undecided("two accesses may be told apart")
            users[tag] = users.get(tag, False) or writes

    def read(self, step: Instruction, address: int, size: int, type: types.Type | None = None) -> list[Byte]:
        thing, inputs = self._check(step, address, size, False), self.inputs
        span, key = range(address, address + size), thing.key
        if thing.kind == "alloca" or (thing.kind == "heap" and key in self.blank):
            return [self._bytes.get(each) for each in span]
        if thing.kind == "heap" and isinstance(key, int) and "initializes" in self.notes.get(key, {}):
            self._require_written(span)
        if type and inputs.is_open(address, size) and self._bytes.keys().isdisjoint(span):
            notes = self.contracts.annotations.metadata(step)
            inputs.settle(address, size, inputs.value(type, self.task.layout.bits_of(type), notes))
        return [self._bytes[each] if each in self._bytes else inputs.byte(each) for each in span]

    def write(self, step: Instruction, address: int, data: list[Byte]) -> None:
        thing = self._check(step, address, len(data), True)
        self._bytes.update(enumerate(data, address))
        if thing.kind != "alloca":
            self.script.stores += [(at, _known(byte)) for at, byte in enumerate(data, address)]

    def _require_written(self, span: range) -> None:
        if not all(each in self._bytes for each in span):
            raise Undecided("`initializes` is not kept")

    def require_initialized(self, pointer: int, notes: Notes) -> None:
        bounds = numbers_in(notes.get("initializes", []))
        for low, high in zip(bounds[::2], bounds[1::2], strict=False):
            self._require_written(range(pointer + low, pointer + high))

    def contents(self, thing: Thing, start: int) -> Bytes:
        """By offset. A string may share the tail of another, so what lies before the pointer is left out."""
        span = thing.span
        if isinstance(thing.key, Global):
            is_text = thing.key.type.kind == types.ARRAY and thing.key.type.element is types.I8
            is_known = is_text and self.image.holds(start)
            return {at - span.start: self.inputs.byte(at) for at in range(start, span.stop) if is_known}
        return {at - span.start: _known(byte) for at, byte in self._bytes.items() if at in span}

    def scribble(self, thing: Thing) -> dict[int, int]:
        """As a callee may. It leaves pointers alone, and mostly writes small numbers, which suit most types."""
        rng, span = self.inputs.rng, thing.span[:256]
        written: dict[int, int] = {}
        for start in span[::4]:
            word = range(start, min(start + 4, span.stop))
            held = [self._bytes.get(each) for each in word]
            if not any(isinstance(each, Piece) for each in held) and (None in held or rng.random() < 0.2):
                data = self.inputs.number(8 * len(word)).to_bytes(len(word), self.image.byteorder)
                self._bytes.update(enumerate(data, start))
                written.update(enumerate(data, start - span.start))
        return written


def _known(byte: Byte) -> int | None:
    return byte if isinstance(byte, int) else None
