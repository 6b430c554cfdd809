"""Runs selected instructions on terms, by their meanings. A pseudo-instruction is given registers and expanded."""

from __future__ import annotations

from itertools import count
from typing import NamedTuple

from backsaw.ir.types import Type
from backsaw.machine.target import Target
from backsaw.meanings.reading import READS, Reading, register_type, trees_of
from backsaw.mir import generic as G
from backsaw.mir.code import ABSENT, CONSTANT, Block, Instr, Label, Register, StackAddress, Symbol, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.mir.means import UNKNOWN, State
from backsaw.mir.ops import BRANCHES, Field, Op
from backsaw.mir.relocations import Relocation
from backsaw.prover import terms
from backsaw.prover.terms import FALSE, TRUE, Term, choose, constant, variable
from backsaw.soundness.numbers import Run, term_of
from backsaw.soundness.operations import compute, is_defined


class Meaningless(Exception):
    """Says what has no meaning."""


class Misfit(Exception):
    def __init__(self, op: Op, field: Field, number: int) -> None:
        super().__init__(f"does not fit the field {field.name} of `{op.name}`")
        self.number = number


class Touch(NamedTuple):
    """An access to memory, if `condition` holds. A load has no `value`."""

    condition: Term
    address: Term
    size: int
    value: Term | None = None

    def covers(self, address: Term) -> Term:
        return self.condition & (address - self.address).ult(self.size)


class Memory:
    def __init__(self, big_endian: bool) -> None:
        self.big_endian = big_endian
        self.loads: list[Touch] = []
        self.stores: list[Touch] = []
        self.constants: dict[Term, Term] = {}  # those in tables, by address
        self.pooled: tuple[Term, Term] | None = None  # the address and value of the one that other loads must read
        self.like: Memory | None = None  # if it has one load, a load of that size here must have its address
        self.paired: list[tuple[Term, Term]] = []  # so said the two

    def byte(self, address: Term) -> Term:
        found = terms.byte_of("memory", address)
        for store in self.stores:
            assert store.value is not None
            for offset in range(store.size):
                part = store.value.extract(8 * self._place(offset, store.size), 8)
                found = choose(store.condition & address.eq(store.address + offset), part, found)
        return found

    def load(self, op: Op, bits: int, address: Term, size: int, condition: Term = TRUE) -> Term:
        if self.pooled is not None and self.pooled[1].bits == 8 * size and address not in self.constants:
            self.paired.append((self.pooled[0], address))
            self.constants[address] = self.pooled[1]
        known = self.constants.get(address)
        if known is not None and known.bits == 8 * size:
            return known.sext(bits) if op is G.SEXTLOAD else known.zext(bits)
        if self.like is not None and [load.size for load in self.like.loads] == [size] and condition is TRUE:
            self.paired.append((self.like.loads[0].address, address))
            address = self.like.loads[0].address
        self.loads.append(Touch(condition, address, size))
        whole = terms.join(self.byte(address + self._place(index, size)) for index in range(size))
        return whole.sext(bits) if op is G.SEXTLOAD else whole.zext(bits)

    def _place(self, index: int, size: int) -> int:
        return size - 1 - index if self.big_endian else index


def address_of(value: Value, bits: int) -> Term:
    """Of a constant, a symbol or a place on the stack."""
    if isinstance(value, Symbol) and (value.modifier or value.anchor):
        raise Meaningless(f"only the linker knows {(value.modifier or '{}').format(value.name)}")
    start = value.name if isinstance(value, Symbol) else "stack_address" if isinstance(value, StackAddress) else ""
    return variable(start, bits) + term_of(value.number, bits) if start else term_of(value.number, bits)


def _width(field: Field) -> int:
    return max(lowest + width for lowest, width, _ in field.place)


class Machine:
    def __init__(self, function: Function, run: Run) -> None:
        self.function = function
        self.target: Target = function.target
        self.run = run
        self.held: dict[Value | State, Term] = {}  # whole registers, virtual and physical
        self.memory = Memory(self.target.big_endian)
        self.active = TRUE  # under which the instruction at hand runs
        self.exit = Label(function.new_block())
        self.jumps: dict[object, Term] = {self.exit.block: FALSE}  # under which each label is jumped to
        self.intact = TRUE  # expansions leave alone what they must
        self.reaches: dict[Term, int] = {}  # the bits of each distance that relocations give
        self.unsigned: list[Term] = []  # the distances that fill a field which takes unsigned words
        self.unknowns = count()

    @property
    def taken(self) -> Term:
        return self.jumps[self.exit.block]

    def unknown(self, bits: int) -> Term:
        return variable(f"unknown {next(self.unknowns)}", bits)

    def read(self, place: Value | State) -> Term:
        if place is ABSENT:
            return constant(0, self.target.word.bits)
        if place not in self.held:
            type = self.target.word if isinstance(place, State) else register_type(self.target, place.type)
            if place is self.target.zero_register:
                return constant(0, type.bits)
            if isinstance(place, Value) and not isinstance(place, Register):
                return address_of(place, self.target.word.bits)
            self.held[place] = self.unknown(type.bits)
        return self.held[place]

    def write(self, place: Value | State, value: Term) -> None:
        self.held[place] = value if self.active is TRUE else choose(self.active, value, self.read(place))

    def execute(self, instr: Instr) -> None:
        """Its operands may be virtual. A branch that has no label yet goes to `exit`."""
        op, args = instr.op, instr.args
        if op.flags & BRANCHES and len(args) < len(op.args):
            args = [*args, self.exit]
        if op.expand is not None and op.means is None:
            self._expand(instr, args)
        elif op is G.COPY:
            self.write(instr.defs[0], self.read(args[0]))
        elif trees_of(self.target, op) is None:
            raise Meaningless(f"`{op.name}` has no meaning")
        else:
            label = args[len(op.args) - 1] if op.flags & BRANCHES else None
            sources = [self._source(op, index, args) for index in range(len(op.args))]
            for place, value in zip(instr.defs, _Execution(self, instr, sources, label).run(), strict=False):
                self.write(place, value)

    def results_of(self, op: Op, sources: list[Term]) -> list[Term]:
        return _Execution(self, Instr(op, [], [], None), sources, None).run()

    def _source(self, op: Op, index: int, args: list[Value]) -> Term:
        field, value = op.args[index], args[index]
        if field.is_register:
            return self.read(value)
        if op.flags & BRANCHES and index == len(op.args) - 1:
            return FALSE
        if value.kind == CONSTANT and not isinstance(args[index - 1], StackAddress) and not field.fits(value.number):
            raise Misfit(op, field, value.number)
        if isinstance(value, Symbol) and not value.anchor:
            relocation = field.relocations.get(value.modifier)
            if relocation is not None and relocation.origin is not None:
                return self._relocated(value, field, relocation)
        return address_of(value, self.target.word.bits)

    def _relocated(self, symbol: Symbol, field: Field, relocation: Relocation) -> Term:
        bits, origin = self.target.word.bits, relocation.origin
        if relocation.entry and isinstance(origin, Register):
            offset = variable(f"the offset of {relocation.name} of {symbol.name}", _width(field)).sext(bits)
            rounded = address_of(symbol.but(), bits) + relocation.entry // 2 & -relocation.entry
            self.memory.constants[self.read(origin) + offset] = rounded
            return offset
        distance = address_of(symbol.but(), bits) - (self.read(origin) if isinstance(origin, Register) else 0)
        self.reaches[distance] = max(self.reaches.get(distance, 0), relocation.shift + _width(field))
        if _width(field) == 32 < bits and field.high >> 31:
            self.unsigned.append(distance)
        part = ((distance + relocation.carry).ashr(relocation.shift) & relocation.mask).zext(_width(field))
        return part.sext(bits) if field.low < 0 else part.zext(bits)

    @property
    def is_in_reach(self) -> Term:
        """The linker refuses a symbol that the parts together cannot reach, their carries included."""
        fitting = ((distance + carry, bits) for distance, bits in self.reaches.items() for carry in (0, 1 << 15))
        return terms.all_of(~each.bit(-1) for each in self.unsigned) & terms.all_of(
            each.zext(bits).sext(each.bits).eq(each) for each, bits in fitting if 32 <= bits < each.bits
        )

    def _expand(self, instr: Instr, args: list[Value]) -> None:
        op = instr.op
        homes = self._allocate(instr, args)
        placed = instr.clone()
        placed.defs, placed.args = [homes[value] for value in instr.defs], [homes.get(value, value) for value in args]
        for home in homes.values():
            self.held.pop(home, None)
        self.held |= {homes[value]: self.read(value) for value in args if value in homes}
        before = {home: self.read(home) for home in homes.values() if home not in placed.defs}
        e = Emitter(self.function, self.function.new_block())
        e.blocks.append(e.block)
        e.expands = True
        e.append(placed)
        self._run_blocks(e.blocks)
        clobbered = op.clobbers.registers if op.clobbers else []
        self.intact &= terms.all_of(self.read(home).eq(old) for home, old in before.items() if home not in clobbered)
        self.held |= {value: self.read(homes[value]) for value in instr.defs}

    def _allocate(self, instr: Instr, args: list[Value]) -> dict[Value, Register]:
        """Each result shares its register with each source in turn, if its field lets it."""
        op, homes = instr.op, dict[Value, Register]()

        def fresh(value: Value, mask: int) -> list[Register]:
            """One, unless the field's only register is taken."""
            used = [*homes.values(), *(op.clobbers.registers if op.clobbers else []), *args]
            bank = self.target.bank_of[value.type]
            return [each for each in bank.registers if mask >> each.number & 1 and each not in used][:1]

        pairs = [(field, value) for field, value in zip(op.args, args, strict=False) if field.is_register]
        for field, value in sorted(pairs, key=lambda pair: pair[0].only is None):
            if value not in homes and value is not ABSENT and not isinstance(value, (Register, StackAddress)):
                mask = field.registers & (op.defs[field.tied].registers if field.tied >= 0 else -1)
                homes[value] = fresh(value, mask)[0]
        tied = {field.tied: homes[value] for field, value in pairs if field.tied >= 0 and value in homes}
        sources = list(homes.values())
        for index, (field, value) in enumerate(zip(op.defs, instr.defs, strict=False)):
            taken = [*tied.values(), *(homes[each] for each in instr.defs[:index])]
            shared = [each for each in sources if field.registers >> each.number & 1 and each not in taken]
            shared = [each for each in shared if not field.early and each in self.target.bank_of[value.type].registers]
            ways = [tied[index]] if index in tied else [*fresh(value, field.registers), *shared]
            homes[value] = ways[self.run.choice(f"register of {value.number}", len(ways))]
        return homes

    def _run_blocks(self, blocks: list[Block]) -> None:
        for block in blocks:
            self.active |= self.jumps.pop(block, FALSE)
            for instr in block.instrs:
                if instr.op is G.LABEL and isinstance(instr.args[0], Symbol):
                    self.active |= self.jumps.pop(instr.args[0].name, FALSE)
                elif instr.op is not G.DIRECTIVE:
                    self.execute(instr)
        if len(self.jumps) > 1:
            raise Meaningless("it expands to a loop")
        self.active = TRUE


class _Execution(Reading[Term]):
    def __init__(self, machine: Machine, instr: Instr, sources: list[Term], label: Value | None) -> None:
        super().__init__(machine.target, instr.op, sources)
        self.results = instr.defs
        self.machine = machine
        self.label = label

    def previous(self, index: int) -> Term:
        result = self.results[index]
        is_placed = isinstance(result, Register)
        return self.machine.read(result) if is_placed else self.machine.unknown(self.target.word.bits)

    def constant(self, type: Type, number: int) -> Term:
        return constant(number, type.bits)

    def apply(self, op: Op, type: Type, args: list[Term], size: int = 0) -> Term:
        machine = self.machine
        if op in READS:
            return machine.memory.load(op, type.bits, args[0], size, machine.active)
        if op is G.ANYEXT:
            return terms.concat(machine.unknown(type.bits - args[0].bits), args[0])
        return choose(is_defined(op, args), compute(op, [type.bits], args)[0], machine.unknown(type.bits))

    def read(self, place: State | Register, type: Type) -> Term:
        return self.machine.unknown(type.bits) if place is UNKNOWN else self.machine.read(place)

    def act(self, op: Op, place: object, args: list[Term], size: int) -> None:
        machine = self.machine
        if op is G.STORE:
            machine.memory.stores.append(Touch(machine.active, args[1], size, args[0]))
        elif op is G.BRANCH:
            label = self.label
            key = label.block if isinstance(label, Label) else label.name if isinstance(label, Symbol) else None
            machine.jumps[key] = machine.jumps.get(key, FALSE) | machine.active & ~args[0].eq(0)
            machine.active &= args[0].eq(0)
        else:
            assert isinstance(place, (State, Register))
            machine.write(place, args[0])
