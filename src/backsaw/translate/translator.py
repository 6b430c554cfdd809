"""The state of one function's translation: which machine values and blocks stand for those of the IR.

An aggregate is the list of its leaves. An i1 is kept as a boolean and truncated on demand.
"""

from __future__ import annotations

from typing import final

from backsaw.errors import Unsupported
from backsaw.ir import values as ir
from backsaw.ir.code import Block as SourceBlock
from backsaw.ir.code import Body, Instruction
from backsaw.ir.types import I1, I8, VOID, Type, shaped_like
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import Block, Value
from backsaw.mir.function import Function
from backsaw.translate import operations


@final
class Translator(Builder):
    def __init__(self, function: Function, body: Body) -> None:
        heads = [function.new_block() for _ in body.blocks]
        super().__init__(function, heads[0])
        self.unit = function.unit
        self.layout = function.unit.layout
        self.body = body
        self.heads = heads  # by the index of the IR block
        self.current = body.blocks[0]
        self.cursor = 0  # in the current block's instructions
        self.scalars: list[Value | None] = [None] * body.local_count
        self.aggregates: dict[int, list[Value]] = {}
        self.phis: list[tuple[Instruction, list[Value]]] = []
        self.landings: dict[Block, list[Value]] = {}  # what each invoke's own pad received
        self.entrances: dict[SourceBlock, Block] = {}  # of blocks whose address is taken
        self.escaping: set[Instruction] | None = None  # the allocas, once one outside the entry asks

    def start(self, block: Block) -> None:
        block.mark = self.current.index  # tells phis which of their sources an edge from here carries
        super().start(block)

    def head(self, block: SourceBlock) -> Block:
        return self.heads[block.index]

    def type_of(self, type: Type) -> Type:
        return self.unit.machine_type(type)

    def held_type(self, type: Type) -> Type:
        return self.word if type is I1 else self.type_of(type)

    def held(self, source: ir.Value) -> Value:
        """A scalar or vector as it is kept: a boolean if it is an i1."""
        if source.kind == ir.LOCAL:
            value = self.scalars[source.number]
            assert value is not None
            return value
        if source.type.element is I1:
            if source.kind == ir.UNDEF:
                return self.constant(self.held_type(source.type), 0)
            return self.zext(self._constant(source), self.held_type(source.type))
        return self._constant(source)

    def value(self, source: ir.Value) -> Value:
        """A scalar or vector, in its own type."""
        value = self.held(source)
        return self.convert(G.TRUNC, value, source.type) if source.type.element is I1 else value

    def _constant(self, source: ir.Value) -> Value:
        type = self.type_of(source.type)
        kind = source.kind
        if kind == ir.NUMBER or kind == ir.ZERO:
            return self.constant(type, source.number)
        if kind == ir.GLOBAL:
            symbol = self.unit.symbol(source.name)
            if symbol.source is not None and symbol.source.thread_local:
                return self.build(G.TLS_ADDRESS, type, [symbol])
            return symbol
        if kind == ir.UNDEF:
            return self.function.undefined(type)
        if kind == ir.BLOCK_ADDRESS:
            return self.unit.block_address(source.name, source.text)
        if kind == ir.AGGREGATE:
            return self.build(G.BUILD_VECTOR, type, [self.value(lane) for lane in source.elements])
        if kind != ir.EXPRESSION:
            raise Unsupported("this operand is not a value")
        expression = Instruction(source.name, source.elements, 0)
        expression.type = source.type
        expression.source_type = source.source_type or VOID
        expression.variant = source.text
        scalable = self.target.scalable
        if scalable is not None and expression.names_scalable():
            result = expression.result = ir.Value(ir.LOCAL, source.type, len(self.scalars))
            self.scalars.append(None)
            if scalable(self, expression):
                return self.value(result)
        return self.convert(G.TRUNC, operations.compute(self, expression), type)

    def leaves(self, source: ir.Value) -> list[Value]:
        if not source.type.is_aggregate:
            return [self.value(source)]
        if source.kind == ir.LOCAL:
            return self.aggregates[source.number]
        if source.kind == ir.AGGREGATE:
            return [leaf for element in source.elements for leaf in self.leaves(element)]
        if source.kind == ir.BYTES:
            return [self.constant(I8, byte) for byte in source.data]
        if source.kind == ir.UNDEF:
            return [self.function.undefined(type) for type in self.leaf_types(source.type)]
        return [self.constant(type, 0) for type in self.leaf_types(source.type)]

    def leaf_types(self, type: Type) -> list[Type]:
        return [leaf for leaf, _ in self.unit.leaves(type)]

    def define(self, local: ir.Value | None, value: Value) -> None:
        """An i1 may be given as itself or as a boolean."""
        if local is not None:
            is_bit = value.type.element is I1
            self.scalars[local.number] = self.zext(value, self.held_type(value.type)) if is_bit else value

    def define_leaves(self, local: ir.Value | None, leaves: list[Value]) -> None:
        if local is None:
            return
        if local.type.is_aggregate:
            self.aggregates[local.number] = leaves
        else:
            self.define(local, leaves[0])

    def pieces(self, local: ir.Value) -> list[tuple[Value, int]]:
        """Each leaf with its offset in bits; none if the local was never translated. This builds nothing."""
        if not local.type.is_aggregate:
            value = self.scalars[local.number]
            return [] if value is None else [(value, 0)]
        leaves = self.unit.leaves(local.type)
        return [(value, 8 * leaves[index][1]) for index, value in enumerate(self.aggregates.get(local.number, []))]

    def bit(self, boolean: Value) -> Value:
        return self.convert(G.TRUNC, boolean, shaped_like(boolean.type, I1))

    def as_word(self, source: ir.Value) -> Value:
        return self.zext(self.held(source), self.word)
