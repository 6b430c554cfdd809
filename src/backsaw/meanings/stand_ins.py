"""Puts the meaning of each added instruction in its place, so that a stock emulator can run the code.

Needs: selected SSA. Spoils: use counts; it may add blocks.

The meaning is built from generic operations, which are then legalized and selected for the target without its
plug-ins. That code has the role STAND_IN and is not counted; a counter before it stands for the instruction itself.
A value in a new register file becomes an ordinary integer. Pairs stay pairs, and a pseudo-instruction without a meaning
expands as usual.

    %2 = mix %0, %1     ->     count;  %3 = andi %0, 255;  %4 = ori %1, 1;  %2 = xor %3, %4
"""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.ir.types import INTEGER, OPAQUE, Type, integer
from backsaw.legalize.legalizer import legalize
from backsaw.machine.target import Target
from backsaw.meanings.marks import counter, enclose_stand_ins
from backsaw.meanings.reading import READS, Reading, register_type
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, PHYSICAL, STAND_IN, Access, Instr, Register, Symbol, Value
from backsaw.mir.flow import analyze
from backsaw.mir.function import Function
from backsaw.mir.means import UNKNOWN, State
from backsaw.mir.ops import COMPARES, TRAPS, Field, Op
from backsaw.mir.uses import count_uses
from backsaw.optimize.conditions import lower_conditions
from backsaw.select.selector import select_instructions


def simulate(target: Target, plain: Target, added: set[Op]) -> None:
    """`plain` is the same target without its plug-ins, and `added` has their instructions. It may yet grow."""
    for bank in target.banks:
        if bank.join is not None and bank.units & target.banks[0].units:
            plain.bank_of[bank.types[0]] = bank
            added -= {bank.join, bank.split}

    def finish(function: Function) -> None:
        for instr in (instr for block in function.blocks for instr in block.instrs if instr.op in added):
            advice = "give a meaning to the pseudo-instruction that makes it, if one does"
            raise Unsupported(f"`{instr.op.name}` is made after selection, where it cannot be simulated; {advice}")
        enclose_stand_ins(function)

    target.add_pass("sink", _Replacer(target, plain, added).run, "stand-ins")
    target.add_pass("call-sites", finish, "mark-stand-ins")


class _Replacer:
    def __init__(self, target: Target, plain: Target, added: set[Op]) -> None:
        self.target = target
        self.plain = plain
        self.added = added
        self.counters = dict[Op, Op]()

    def _is_replaced(self, op: Op) -> bool:
        if op not in self.added or op.expand is None or op.means is not None:
            return op in self.added
        return any(field.is_register and field.type not in self.plain.bank_of for field in op.defs + op.args)

    def _counter(self, op: Op) -> Op:
        """It has the instruction's ties, so that it needs the same copies."""
        tied = [field for field in op.args if self._keeps_tie(field)]
        results = [Field(field.name, type=field.type) for field in tied]
        return counter(op.name, results, [field.but(tied=index) for index, field in enumerate(results)])

    def _keeps_tie(self, field: Field) -> bool:
        return field.tied >= 0 and field.type in self.plain.bank_of

    def run(self, function: Function) -> None:
        own = {instr for block in function.blocks for instr in block.instrs}
        if not any(self._is_replaced(instr.op) for instr in own):
            return
        for value in function.values:
            if value.type.kind == OPAQUE and value.type not in self.plain.bank_of:
                value.type = integer(value.type.bits)
        b = Builder(function, function.blocks[0])
        for block in function.blocks:
            instrs, block.instrs, b.block = block.instrs, [], block
            for instr in instrs:
                if self._is_replaced(instr.op):
                    own.add(self._replace(b, instr))
                else:
                    b.append(instr)
        function.target = self.plain
        for step in (legalize, count_uses, lower_conditions, analyze, select_instructions):
            step(function)
        function.target = self.target
        for instr in (instr for block in function.blocks for instr in block.instrs if instr not in own):
            instr.role = STAND_IN

    def _replace(self, b: Builder, instr: Instr) -> Instr:
        """Gives the counter."""
        op = instr.op
        if op.means is None:
            raise Unsupported(f"`{op.name}` cannot be simulated, as it has no `means`")
        b.origin, b.rule = instr.origin, f"the meaning of {op.name}"
        args = instr.args[: len(op.args)]
        tied = [index for index, field in enumerate(op.args) if self._keeps_tie(field)]
        if op not in self.counters:
            self.counters[op] = self._counter(op)
        copies = b.build_many(self.counters[op], [args[index].type for index in tied], [args[index] for index in tied])
        made = b.block.instrs[-1]
        for index, copy in zip(tied, copies, strict=True):
            args[index] = copy
        sources = [self._whole(b, op, field, arg) for field, arg in zip(op.args, args, strict=False)]
        for result, value in zip(instr.defs, _Generic(self.target, instr, sources, b).run(), strict=False):
            self._define(b, result, value)
        return made

    def _define(self, b: Builder, result: Value, value: Value) -> None:
        bank = self.plain.bank_of.get(result.type)
        if bank is None:
            result.replacement = b.bitcast(b.zext(value, integer(result.type.bits)), result.type)
        elif bank.join is not None:
            b.insert(b.make(bank.join, [result], b.build_many(G.UNMERGE, [b.word] * 2, [value])))
        else:
            if result.type.kind != INTEGER:  # a short vector does not fill its register
                value = b.bitcast(b.zext(value, integer(result.type.bits)), result.type)
            b.insert(b.make(G.COPY, [result], [value]))

    def _whole(self, b: Builder, op: Op, field: Field, value: Value) -> Value:
        """All that the register holds, with no facts: a wrong pattern must not be helped by them."""
        if not field.is_register:
            if isinstance(value, Symbol) or value.kind != CONSTANT:
                raise Unsupported(f"`{op.name}` cannot be simulated with an address in its field {field.name}")
            return b.constant(b.word, value.number)
        type = register_type(self.target, field.type)
        if field.type.kind == INTEGER and field.type in self.plain.bank_of:
            return b.build(G.COPY, type, [value])
        if value.kind == PHYSICAL:
            raise Unsupported(f"`{op.name}` cannot be simulated with the fixed register {value}")
        bank = self.plain.bank_of.get(field.type)
        if bank is not None and bank.split is not None:
            return b.build(G.MERGE, type, b.build_many(bank.split, [b.word] * 2, [value]))
        return b.zext(b.as_integer(value), type)


class _Generic(Reading[Value]):
    def __init__(self, target: Target, instr: Instr, sources: list[Value], b: Builder) -> None:
        super().__init__(target, instr.op, sources)
        self.instr = instr
        self.b = b

    def constant(self, type: Type, number: int) -> Value:
        return self.b.constant(type, number)

    def apply(self, op: Op, type: Type, args: list[Value], size: int = 0) -> Value:
        b = self.b
        if op in READS:
            return b.load(type, args[0], self._access(size), op)
        if op.flags & COMPARES:
            return b.zext(b.binary(op, args[0], args[1]), type)
        if op is G.SELECT:  # without a branch, which would cut the block in two
            return b.xor(args[2], b.and_(b.xor(args[1], args[2]), b.negate(b.zext(b.binary(G.NE, args[0], 0), type))))
        if op is G.SEXT_INREG and args[1].kind != CONSTANT:
            spare = b.sub(b.constant(type, type.bits), args[1])
            return b.ashr(b.shl(args[0], spare), spare)
        if op is G.SEXT_INREG:
            return b.extend_in_register(G.SEXT, args[0], args[1].number)
        if op.flags & TRAPS:  # a select may discard the quotient of a division by zero
            args = [args[0], b.or_(args[1], b.zext(b.binary(G.EQ, args[1], 0), type))]
        return b.apply(op, type, args)

    def read(self, place: State | Register, type: Type) -> Value:
        if place is UNKNOWN:
            return self.constant(type, 0x5A5A5A5A5A5A5A5A)
        if isinstance(place, State):
            raise self._untouchable(place)
        return self.b.read(place, type)

    def act(self, op: Op, place: object, args: list[Value], size: int) -> None:
        if op is G.STORE:
            self.b.store(self.b.zext(args[0], integer(size * 8)), args[1], self._access(size))
        elif op is G.BRANCH:
            self.b.effect(G.BRANCH, [self.b.binary(G.NE, args[0], 0)])
        else:
            raise self._untouchable(place)

    def _access(self, size: int) -> Access:
        known = self.instr.access
        return Access(size, min(known.align, size) if known is not None and known.size == size else 1, True)

    def _untouchable(self, place: object) -> Unsupported:
        name = place.name if isinstance(place, (State, Register)) else place
        return Unsupported(f"`{self.op.name}` cannot be simulated, as its meaning has {name}, which is no operand")
