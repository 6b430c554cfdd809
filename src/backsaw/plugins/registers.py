"""Registers that a plug-in adds: pairs of the integer ones, or a new file.

Each kind has a type of its own, which no generic operation has, so the rest of the compiler only copies and spills
such values. `join` makes one from words, lowest first, and `split` takes it apart.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from backsaw.errors import Unsupported
from backsaw.ir.types import OPAQUE, Type, integer
from backsaw.machine.target import Bank, Target
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Register, Value, immediate
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import LOADS, STORES, Field, Op
from backsaw.plugins.residence import keep_in_registers

Place = Sequence[tuple[int, int, int]]
_FIRST_UNIT = 128  # beyond those of any target


class RegisterFile:
    """Registers of `bits` bits, encoded in the order of their `names`. No call keeps them."""

    def __init__(self, names: Sequence[str], bits: int) -> None:
        if isinstance(names, str) or not 2 <= len(set(names)) == len(names):
            raise Unsupported("a register file needs a list of two or more different names")
        self.names = list(names)
        self.type = Type(OPAQUE, f"{names[0]}.file", bits)

    def field(self, name: str, place: Place) -> Field:
        return Field(name, place, type=self.type)

    def add_to(self, target: Target, *, move: Op, load: Op, store: Op, join: Op, split: Op) -> None:
        """Adds the five instructions too, unless the target has them, and gives them their meanings."""
        word = target.word
        if self.type.bits not in (word.bits, 2 * word.bits, 4 * word.bits):
            raise Unsupported(f"a register of a new file holds 1, 2 or 4 words; {self.type.bits} bits are not that")
        words = "w" * (self.type.bits // word.bits)
        roles = {"move": (move, "r=r"), "load": (load, "r=wn"), "store": (store, "=rwn")}
        for role, (op, shape) in (roles | {"join": (join, f"r={words}"), "split": (split, f"{words}=r")}).items():
            self._check_operands(target, role, op, shape)
        for op, flag, name in [(load, LOADS, "LOADS"), (store, STORES, "STORES")]:
            if not op.flags & flag:
                raise Unsupported(f"`{op.name}` needs the flag {name}")
            _check_reach(target, op, self.type.bits // 8)
        first = _FIRST_UNIT + len(target.added_registers)
        registers = [Register(name, self.type, code, [first + code], -1) for code, name in enumerate(self.names)]
        move.means = move.args[0]
        load.means = G.LOAD(G.ADD(*load.args))
        store.means = G.STORE(store.args[0], G.ADD(*store.args[1:]))
        target.add_instructions(
            *(op for op in (move, load, store, join, split) if op not in target.assembly.instructions)
        )
        _add_bank(target, Bank([self.type], registers, move, load, store), join, split)
        target.added_registers += registers

    def _check_operands(self, target: Target, role: str, op: Op, shape: str) -> None:
        def letters(fields: list[Field]) -> str:
            kinds = {self.type: "r", **dict.fromkeys(target.banks[0].types, "w")}
            return "".join(kinds.get(field.type, "?") if field.is_register else "n" for field in fields)

        if f"{letters(op.defs)}={letters(op.args)}" != shape:
            names = {"r": "a register of the file", "w": "an integer register", "n": "an offset"}
            results, sources = (", ".join(names[letter] for letter in side) for side in shape.split("="))
            raise Unsupported(f"`{op.name}`, the file's {role}, must take {sources}; and give {results or 'nothing'}")


def _check_reach(target: Target, op: Op, size: int) -> None:
    """A frame keeps a register for far slots only where the target's own offset does not reach."""
    own, offset = target.banks[0].load.args[-1], op.args[-1]
    ends = [-(-own.low // size) * size, 0, size, own.high // size * size]
    if not all(map(offset.fits, ends)):
        raise Unsupported(f"the offset of `{op.name}` must take each multiple of {size} from {ends[0]} to {ends[-1]}")


class Pairs:
    """An even integer register with the low word, and the next with the high one. `bits` is that of both."""

    def __init__(self, bits: int) -> None:
        self.type = Type(OPAQUE, f"pair{bits}", bits)
        self._halves: dict[Value, tuple[Register, Register]] = {}
        low, high = (Field(name, type=integer(bits // 2)) for name in ("low", "high"))
        pair = Field("pair", type=self.type)
        # An early result spares the expansions a swap.
        self.join = Op("join {pair}, {low}, {high}", [pair.but(early=True)], [low, high], size=8, expand=self._join)
        self.split = Op("split {low}, {high}, {pair}", [low.but(early=True), high], [pair], size=8, expand=self._split)

    def field(self, name: str, place: Place) -> Field:
        """It encodes and prints the even register."""
        return Field(name, place, type=self.type, show=lambda pair: self._halves[pair][0].name)

    def add_to(self, target: Target) -> None:
        words, size = target.banks[0], target.word.bits // 8
        if self.type.bits != 2 * target.word.bits:
            raise Unsupported(
                f"a pair of this target's registers has {2 * target.word.bits} bits, not {self.type.bits}"
            )
        if words.load.size < 4:
            raise Unsupported("this instruction set has too few registers for pairs")
        numbered = {register.number: register for register in words.registers}
        evens = [low for low in words.registers if low.number % 2 == 0 and low.number + 1 in numbered]
        registers = [self._pair_of(low, numbered[low.number + 1]) for low in evens]
        pair, (base, own) = Field("pair", type=self.type), words.load.args
        offset = Field("offset", low=own.low, high=own.high - size, step=own.step)
        move = Op("move.pair {pair}, {old}", [pair], [pair.but("old")], size=8, expand=self._move)
        load = Op("load.pair {pair}, {offset}", [pair], [base, offset], flags=LOADS, size=8, expand=self._load)
        store = Op("store.pair {pair}, {offset}", [], [pair, base, offset], flags=STORES, size=8, expand=self._store)
        load.is_added = store.is_added = True
        _add_bank(target, Bank([self.type], registers, move, load, store), self.join, self.split)

    def _pair_of(self, low: Register, high: Register) -> Register:
        pair = Register(f"{low.name}.pair", self.type, low.number, low.units + high.units, low.dwarf)
        self._halves[pair] = (low, high)
        return pair

    def _join(self, e: Emitter, instr: Instr) -> None:
        _copy(e, self._halves[instr.result], instr.args)

    def _split(self, e: Emitter, instr: Instr) -> None:
        _copy(e, instr.defs, self._halves[instr.args[0]])

    def _move(self, e: Emitter, instr: Instr) -> None:
        _copy(e, self._halves[instr.result], self._halves[instr.args[0]])

    def _load(self, e: Emitter, instr: Instr) -> None:
        """The half that holds the address comes last."""
        base, offset = instr.args
        halves = zip(self._halves[instr.result], _offsets(e, offset), strict=True)
        for half, at in sorted(halves, key=lambda part: part[0] is base):
            e.emit(e.function.target.banks[0].load, half, base, at)

    def _store(self, e: Emitter, instr: Instr) -> None:
        pair, base, offset = instr.args
        for half, at in zip(self._halves[pair], _offsets(e, offset), strict=True):
            e.emit(e.function.target.banks[0].store, half, base, at)


def _offsets(e: Emitter, first: Value) -> list[Value]:
    return [first, immediate(first.number + e.function.word.bits // 8)]


def _copy(e: Emitter, results: Sequence[Value], sources: Sequence[Value]) -> None:
    for result, source in zip(results, sources, strict=True):
        e.put(G.COPY, [result], [source])


def _add_bank(target: Target, bank: Bank, join: Op, split: Op) -> None:
    (type,), step = bank.types, target.word.bits
    if type in target.bank_of:
        raise Unsupported("these registers are added twice")
    whole = integer(type.bits)
    join.means = reduce(G.OR, [G.SHL(G.ZEXT(word), index * step) for index, word in enumerate(join.args)])
    split.means = [G.LSHR(split.args[0], shift).of(whole) for shift in range(0, type.bits, step)]
    bank.join, bank.split = join, split
    target.banks.append(bank)
    target.bank_of[type] = bank
    target.add_pass("select", lambda function: keep_in_registers(function, join, split), "keep-in-registers")
