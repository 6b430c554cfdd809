"""Gives types to the trees of a meaning, and walks them for whoever wants their values."""

from __future__ import annotations

from abc import ABC, abstractmethod
from importlib import import_module
from typing import Generic, TypeVar

from backsaw.check.operands import SHAPES
from backsaw.errors import Unsupported
from backsaw.ir.types import FLOAT, INTEGER, Type, integer
from backsaw.machine.target import Target
from backsaw.mir import generic as G
from backsaw.mir.code import Register
from backsaw.mir.means import LANEWISE, TOP_BIT, UNKNOWN, State
from backsaw.mir.ops import BRANCHES, CHEAP, COMPARES, LOADS, STORES, Field, Op, Tree

T = TypeVar("T")

EXTENSIONS = (G.ZEXT, G.SEXT, G.ANYEXT)
READS = (G.LOAD, G.ZEXTLOAD, G.SEXTLOAD)
ARITHMETIC = {op for op, shape in SHAPES.items() if shape in ("i=ii", "i=ij", "i=iij", "i=i", "b=ii")}
_EFFECTS = (G.STORE, G.BRANCH, G.COPY)


def trees_of(target: Target, op: Op) -> list[object] | None:
    means = op.means() if callable(op.means) else op.means
    if means is None and target.meanings and op.expand is None and not op.is_added and op not in target.plugin_ops:
        means = import_module(target.meanings).meaning_of(target, op)
    return None if means is None else list(means) if isinstance(means, (list, tuple)) else [means]


def register_type(target: Target, type: Type) -> Type:
    """An integer as wide as the registers that hold `type`."""
    bank = target.bank_of.get(type)
    return integer(type.bits if bank is None else max(each.bits for each in bank.types))


class Reading(ABC, Generic[T]):
    """One execution of `op`. Its `sources` are whole registers, and words for the immediates."""

    def __init__(self, target: Target, op: Op, sources: list[T]) -> None:
        self.target = target
        self.op = op
        self.sources = sources
        self._known: dict[tuple[object, Type], T] = {}
        self._lane: tuple[Type, int] | None = None  # within `lanewise`: the type and the lowest bit of the one at hand

    @abstractmethod
    def constant(self, type: Type, number: int) -> T: ...

    @abstractmethod
    def apply(self, op: Op, type: Type, args: list[T], size: int = 0) -> T:
        """As the generic operation, but a comparison gives a number of `type`, and SELECT takes any number."""

    @abstractmethod
    def read(self, place: State | Register, type: Type) -> T: ...

    @abstractmethod
    def act(self, op: Op, place: object, args: list[T], size: int) -> None:
        """A STORE or a BRANCH, or a COPY to `place`."""

    def run(self) -> list[T]:
        """The results. Effects come after everything is read."""
        op, trees = self.op, trees_of(self.target, self.op) or []
        values, effects = trees[: len(op.defs)], trees[len(op.defs) :]
        if len(values) < len(op.defs) or any(map(_is_effect, values)) or not all(map(_is_effect, effects)):
            raise self._fault(f"needs a tree for each of its {len(op.defs)} results, then only stores and branches")
        types = [register_type(self.target, field.type) for field in op.defs]
        results = [self.value(tree, type) for tree, type in zip(values, types, strict=True)]
        for effect in [self._effect(tree) for tree in effects if isinstance(tree, Tree)]:
            self.act(*effect)
        return results

    def _effect(self, tree: Tree) -> tuple[Op, object, list[T], int]:
        word = self.target.word
        self._expect(tree, 1 if tree.op is G.BRANCH else 2)
        if tree.op is G.COPY:
            return G.COPY, tree.operands[0], [self.value(tree.operands[1], word)], 0
        if tree.op is G.BRANCH:
            self._need_flag(BRANCHES, "BRANCHES")
            return G.BRANCH, None, [self.value(tree.operands[0], word)], 0
        self._need_flag(STORES, "STORES")
        stored, address = tree.operands
        type = self._own_type(stored) or word
        return G.STORE, None, [self.value(stored, type), self.value(address, word)], tree.size or type.bits // 8

    def value(self, part: object, type: Type) -> T:
        own = self._own_type(part) or type
        if own.bits < type.bits and not self._is_immediate(part):
            raise self._fault(f"has an {own} where an {type} is needed; extend it with G.ZEXT or G.SEXT")
        if not isinstance(part, Tree):
            return self._resized(G.SEXT, self._leaf(part, own), own, type)
        if (part, own) not in self._known:
            self._known[part, own] = self._operation(part, own)
        return self._resized(G.SEXT, self._known[part, own], own, type)

    def _own_type(self, part: object) -> Type | None:
        if isinstance(part, Tree):
            return part.type and integer(part.type.bits)
        if isinstance(part, (Field, Register)) and not self._is_immediate(part):
            return self._lane[0] if self._lane else self._whole_type(part)
        return None if isinstance(part, int) or part is TOP_BIT or part is UNKNOWN else self.target.word

    def _whole_type(self, part: Field | Register) -> Type:
        return register_type(self.target, self._field(part).type if isinstance(part, Field) else part.type)

    def _is_immediate(self, part: object) -> bool:
        return isinstance(part, Field) and not self._field(part).is_register

    def _field(self, part: Field) -> Field:
        """The source of that name, or the one tied to the result of that name."""
        op = self.op
        named = [field for field in op.args if field.name == part.name]
        tied = [field for field in op.args if field.tied >= 0 and op.defs[field.tied].name == part.name]
        found = named + tied + [field for field in op.defs if field.name == part.name]
        if not found:
            raise self._fault(f"reads {part.name}, which is not among its sources")
        return found[0]

    def previous(self, index: int) -> T:
        """What the register of a result held. Only an instruction that runs on a condition may want that."""
        raise self._fault(f"reads its result {self.op.defs[index].name}; that needs a source with `tied={index}`")

    def _leaf(self, part: object, type: Type) -> T:
        if self._lane is None or not isinstance(part, (Field, Register)) or self._is_immediate(part):
            return self._whole_leaf(part, type)
        whole, lowest = self._whole_type(part), self._lane[1]
        if lowest + type.bits > whole.bits:
            raise self._fault(f"reads more lanes than {part.name} has")
        shifted = self.apply(G.LSHR, whole, [self._whole_leaf(part, whole), self.constant(whole, lowest)])
        return self._resized(G.ZEXT, shifted, whole, type)

    def _by_lane(self, tree: Tree, type: Type) -> T:
        self._expect(tree, 2)
        part, lane = tree.operands
        if self._lane is not None:
            raise self._fault("has one `lanewise` within another")
        if not isinstance(lane, Type) or lane.kind != INTEGER or type.bits % lane.bits:
            raise self._fault(f"needs lanes of an integer type that divides an {type}, not {lane}")
        outer, whole = self._known, self.constant(type, 0)
        for lowest in range(0, type.bits, lane.bits):
            self._lane, self._known = (lane, lowest), {}
            result = self._resized(G.ZEXT, self.value(part, lane), lane, type)
            whole = self.apply(G.OR, type, [whole, self.apply(G.SHL, type, [result, self.constant(type, lowest)])])
        self._lane, self._known = None, outer
        return whole

    def _whole_leaf(self, part: object, type: Type) -> T:
        if isinstance(part, Field):
            field, op = self._field(part), self.op
            return self.sources[op.args.index(field)] if field in op.args else self.previous(op.defs.index(field))
        if isinstance(part, int) or part is TOP_BIT:
            return self.constant(type, part if isinstance(part, int) else type.bits - 1)
        if isinstance(part, (State, Register)):
            return self.read(part, type)
        raise self._fault(f"may hold only its fields, numbers and generic operations, not {type_name(part)}")

    def _resized(self, extension: Op, value: T, old: Type, new: Type) -> T:
        return value if old is new else self.apply(extension if new.bits > old.bits else G.TRUNC, new, [value])

    def _operation(self, tree: Tree, type: Type) -> T:
        op, operands, word = tree.op, tree.operands, self.target.word
        if op is LANEWISE:
            return self._by_lane(tree, type)
        if tree.type is not None and tree.type.count:
            raise self._fault(f"cannot have the type {tree.type}; write lanewise(tree, lane)")
        is_known = op in ARITHMETIC or op in (*EXTENSIONS, *READS, G.TRUNC, G.SELECT)
        if not is_known or (tree.type is not None and tree.type.kind == FLOAT):
            raise self._fault(f"cannot use `{op.name}`: only integer operations with one result have a meaning")
        self._expect(tree, len(SHAPES[op].partition("=")[2]))
        if op is G.TRUNC:
            return self.value(operands[0], type)
        if op in EXTENSIONS:
            own = self._own_type(operands[0]) or word
            return self._resized(op, self.value(operands[0], own), own, type)
        if op in READS:
            self._need_flag(LOADS | CHEAP, "LOADS")  # a cheap one reads what never changes
            size = tree.size or type.bits // 8
            if size * 8 > type.bits or (op is G.LOAD and size * 8 < type.bits):
                raise self._fault(f"cannot `{op.name}` {size} bytes as an {type}")
            return self.apply(op, type, [self.value(operands[0], word)], size)
        if op.flags & COMPARES:
            owns = [each for part in operands if (each := self._own_type(part)) and not self._is_immediate(part)]
            compared = min(owns, key=lambda own: own.bits, default=word)
            return self.apply(op, type, [self.value(part, compared) for part in operands])
        types = [self._own_type(operands[0]) or word, type, type] if op is G.SELECT else [type] * len(operands)
        return self.apply(op, type, [self.value(part, own) for part, own in zip(operands, types, strict=True)])

    def _expect(self, tree: Tree, count: int) -> None:
        if len(tree.operands) != count:
            raise self._fault(f"gives `{tree.op.name}` {len(tree.operands)} operands, not {count}")

    def _need_flag(self, flag: int, name: str) -> None:
        if not self.op.flags & flag:
            raise self._fault(f"shows that it needs the flag {name}")

    def _fault(self, text: str) -> Unsupported:
        return Unsupported(f"the meaning of `{self.op.name}` {text}")


def type_name(part: object) -> str:
    return f"a {type(part).__name__}"


def _is_effect(part: object) -> bool:
    return isinstance(part, Tree) and part.op in _EFFECTS


class _DryRun(Reading[None]):
    def constant(self, type: Type, number: int) -> None: ...

    def apply(self, op: Op, type: Type, args: list[None], size: int = 0) -> None: ...

    def read(self, place: State | Register, type: Type) -> None: ...

    def act(self, op: Op, place: object, args: list[None], size: int) -> None: ...


def meaning_fault(target: Target, op: Op) -> str:
    try:
        if trees_of(target, op) is not None:
            _DryRun(target, op, [None] * len(op.args)).run()
    except Unsupported as fault:
        return str(fault)
    return ""
