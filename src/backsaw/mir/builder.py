"""Builds generic machine IR, simplifying each instruction before it is made."""

from __future__ import annotations

from backsaw.ir.code import Instruction
from backsaw.ir.types import I1, INTEGER, VECTOR, Type, integer, shaped_like
from backsaw.mir import facts, flow, fold
from backsaw.mir import generic as G
from backsaw.mir.code import VIRTUAL, Access, Block, Detail, Instr, Register, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import COMPARES, Op


class Builder:
    """Appends to `block`. Where a method takes `Value | int`, a number becomes a constant of the other's type."""

    def __init__(self, function: Function, block: Block) -> None:
        self.function = function
        self.target = function.target
        self.word: Type = function.word
        self.block = block
        self.origin: Instruction | None = None
        self.rule = ""

    # Instructions

    def insert(self, instr: Instr) -> None:
        """Every new instruction passes through here."""
        self.append(instr)

    def append(self, instr: Instr) -> None:
        instr.block = self.block
        self.block.instrs.append(instr)

    def make(self, op: Op, defs: list[Value], args: list[Value]) -> Instr:
        """An instruction that is not yet in a block."""
        instr = Instr(op, defs, args, self.origin)
        instr.rule = self.rule
        for value in defs:
            if value.kind == VIRTUAL:
                value.definition = instr
        return instr

    def build(
        self, op: Op, type: Type, args: list[Value], access: Access | None = None, detail: Detail | str | None = None
    ) -> Value:
        """One result, not simplified."""
        result = self.function.new_value(type)
        instr = self.make(op, [result], args)
        instr.access = access
        instr.detail = detail
        facts.infer(instr)
        self.insert(instr)
        return result.resolved()

    def build_many(
        self,
        op: Op,
        types: list[Type],
        args: list[Value],
        access: Access | None = None,
        detail: Detail | str | None = None,
    ) -> list[Value]:
        results = [self.function.new_value(type) for type in types]
        instr = self.make(op, results, args)
        instr.access = access
        instr.detail = detail
        self.insert(instr)
        return [result.resolved() for result in results]

    def effect(
        self, op: Op, args: list[Value], access: Access | None = None, detail: Detail | str | None = None
    ) -> None:
        instr = self.make(op, [], args)
        instr.access = access
        instr.detail = detail
        self.insert(instr)

    def apply(self, op: Op, type: Type, args: list[Value], detail: Detail | str | None = None) -> Value:
        """One result, simplified if it can be."""
        return fold.simplify(self, op, type, args) or self.build(op, type, args, None, detail)

    def machine(self, op: Op, *args: Value | int, access: Access | None = None, type: Type | None = None) -> Value:
        """A target's own instruction, with fresh results. Gives the first, or an undefined value if it has none."""
        types = [field.type for field in op.defs]
        if type is not None:
            types[0] = type
        results = self.build_many(op, types, [self.operand(arg, self.word) for arg in args], access)
        return results[0] if results else self.function.undefined(self.word)

    def read(self, register: Register, type: Type) -> Value:
        return self.build(G.COPY, type, [register])

    def write(self, register: Register, value: Value) -> None:
        self.insert(self.make(G.COPY, [register], [value]))

    # Values

    def constant(self, type: Type, number: int) -> Value:
        if type.kind == VECTOR:
            return self.splat(type, self.function.constant(type.element, number))
        return self.function.constant(type, number)

    def splat(self, type: Type, lane: Value) -> Value:
        return self.build(G.BUILD_VECTOR, type, [lane] * type.count)

    def operand(self, value: Value | int, type: Type) -> Value:
        return self.constant(type, value) if isinstance(value, int) else value

    def boolean_for(self, type: Type) -> Type:
        """What a comparison of that type gives."""
        return shaped_like(type, I1) if type.kind == VECTOR else self.word

    def temporary(self, size: int, align: int) -> Value:
        """The address of a new stack slot."""
        return self.function.frame.add(size, align).address(self.word)

    # Arithmetic

    def binary(self, op: Op, a: Value, b: Value | int) -> Value:
        type = self.boolean_for(a.type) if op.flags & COMPARES else a.type
        return self.apply(op, type, [a, self.operand(b, a.type)])

    def unary(self, op: Op, a: Value) -> Value:
        return self.apply(op, a.type, [a])

    def convert(self, op: Op, a: Value, type: Type) -> Value:
        return a if a.type is type else self.apply(op, type, [a])

    def add(self, a: Value, b: Value | int) -> Value:
        return self.binary(G.ADD, a, b)

    def sub(self, a: Value, b: Value | int) -> Value:
        return self.binary(G.SUB, a, b)

    def mul(self, a: Value, b: Value | int) -> Value:
        return self.binary(G.MUL, a, b)

    def and_(self, a: Value, b: Value | int) -> Value:
        return self.binary(G.AND, a, b)

    def or_(self, a: Value, b: Value | int) -> Value:
        return self.binary(G.OR, a, b)

    def xor(self, a: Value, b: Value | int) -> Value:
        return self.binary(G.XOR, a, b)

    def shl(self, a: Value, b: Value | int) -> Value:
        return self.binary(G.SHL, a, b)

    def lshr(self, a: Value, b: Value | int) -> Value:
        return self.binary(G.LSHR, a, b)

    def ashr(self, a: Value, b: Value | int) -> Value:
        return self.binary(G.ASHR, a, b)

    def negate(self, a: Value) -> Value:
        return self.sub(self.constant(a.type, 0), a)

    def sign_mask(self, a: Value) -> Value:
        """All ones if `a` is negative, else zero."""
        return self.ashr(a, a.type.bits - 1)

    def select(self, condition: Value, if_true: Value, if_false: Value | int) -> Value:
        return self.apply(G.SELECT, if_true.type, [condition, if_true, self.operand(if_false, if_true.type)])

    def resize(self, extension: Op, a: Value, type: Type) -> Value:
        """Extends or truncates."""
        return self.convert(extension if type.element.bits > a.type.element.bits else G.TRUNC, a, type)

    def zext(self, a: Value, type: Type) -> Value:
        return self.resize(G.ZEXT, a, type)

    def sext(self, a: Value, type: Type) -> Value:
        return self.resize(G.SEXT, a, type)

    def anyext(self, a: Value, type: Type) -> Value:
        return self.resize(G.ANYEXT, a, type)

    def extend_in_register(self, extension: Op, a: Value, bits: int) -> Value:
        """Extends the low `bits` of `a` over the rest."""
        if bits >= a.type.bits or extension is G.ANYEXT:
            return a
        return self.binary(G.SEXT_INREG, a, bits) if extension is G.SEXT else self.and_(a, (1 << bits) - 1)

    def bitcast(self, a: Value, type: Type) -> Value:
        return self.convert(G.BITCAST, a, type)

    def as_integer(self, a: Value) -> Value:
        return a if a.type.kind == INTEGER else self.bitcast(a, integer(a.type.bits))

    def with_flag(self, op: Op, args: list[Value]) -> tuple[Value, Value]:
        """An operation that gives a value and a boolean."""
        value, flag = self.build_many(op, [args[0].type, self.boolean_for(args[0].type)], args)
        return value, self.known_boolean(flag)

    def known_boolean(self, flag: Value) -> Value:
        if flag.kind == VIRTUAL and flag.type.kind == INTEGER and flag.unsigned_bits > 1:
            facts.assume(flag, 1, 2)
        return flag

    # Memory

    def load(self, type: Type, address: Value, access: Access, op: Op = G.ZEXTLOAD) -> Value:
        """Reads `access.size` bytes, extending them by `op` if the type is wider."""
        return self.build(op if access.size * 8 < type.bits else G.LOAD, type, [address], access)

    def store(self, value: Value, address: Value, access: Access) -> None:
        self.effect(G.STORE, [value, address], access)

    def load_aligned(self, type: Type, address: Value) -> Value:
        return self.load(type, address, Access(type.bits // 8, type.bits // 8))

    def store_aligned(self, value: Value, address: Value) -> None:
        self.store(value, address, Access(value.type.bits // 8, value.type.bits // 8))

    # Control

    def start(self, block: Block) -> None:
        """Continues in a new block."""
        self.function.blocks.append(block)
        self.block = block

    def split(self) -> Block:
        """A new block that takes over this one's successors. Code that branches ends by starting it."""
        rest = self.function.new_block()
        rest.cold = self.block.cold
        flow.move_successors(self.block, rest)
        return rest

    def link(self, successors: list[Block]) -> None:
        self.block.successors = successors
        for successor in successors:
            successor.predecessors.append(self.block)

    def jump(self, to: Block) -> None:
        self.append(self.make(G.JUMP, [], []))
        self.link([to])

    def branch(self, condition: Value, if_true: Block, if_false: Block, chance: float = -1.0) -> None:
        self.append(self.make(G.BRANCH, [], [condition]))
        self.link([if_true, if_false])
        if chance >= 0:
            self.block.chances = [chance, 1 - chance]

    def phi(self, type: Type) -> Value:
        """A phi without sources yet."""
        result = self.function.new_value(type)
        self.append(self.make(G.PHI, [result], []))
        return result

    def feed(self, phi: Value, source: Value) -> None:
        """Gives a phi its source for the next predecessor."""
        assert phi.definition is not None
        phi.definition.args.append(source)
