"""Proves that an allocation computes what the function did before, whatever the allocator's reasons.

The allocated code runs on names instead of numbers. Each register and spill slot holds a set of names; a move carries
the set along, a phi adds its name wherever its source is, and where paths meet only the common names remain. Every
original instruction must then find, in each source register, the name that it used to read. So must every range
of `Function.locations` find its value's name, where it begins and where it ends.
"""

from __future__ import annotations

from typing import Final, NoReturn, final

from backsaw.check.snapshot import ANYTHING, Original, Snapshot
from backsaw.errors import CheckFailed
from backsaw.mir import generic as G
from backsaw.mir.calls import Call
from backsaw.mir.code import SPILL_AREA, VIRTUAL, Block, Instr, Register, StackAddress, Value
from backsaw.mir.function import Function
from backsaw.mir.locations import Range
from backsaw.mir.ops import Field
from backsaw.mir.printer import print_function, print_instr, print_value, slot_name

Names = frozenset[int]
NO_NAMES: Final[Names] = frozenset()


def record(function: Function) -> Snapshot:
    return Snapshot(function)


def check_allocation(function: Function, snapshot: Snapshot) -> None:
    AllocationChecker(function, snapshot).run()


@final
class State:
    def __init__(self, registers: dict[int, Names], slots: dict[int, Names], undefined: Names) -> None:
        self.registers = registers  # by mask
        self.slots = slots  # by number
        self.undefined = undefined  # names that are as good as everywhere

    def copy(self) -> State:
        return State(self.registers.copy(), self.slots.copy(), self.undefined)

    def names_in(self, register: Register) -> Names:
        return self.registers.get(register.mask, NO_NAMES)

    def clobber(self, mask: int) -> None:
        for held in [held for held in self.registers if held & mask]:
            del self.registers[held]

    def write(self, register: Register, names: Names) -> None:
        self.clobber(register.mask)
        self.registers[register.mask] = names

    def add(self, arrivals: list[tuple[Register, int]]) -> None:
        for register, name in arrivals:
            self.registers[register.mask] = self.names_in(register) | {name}

    def take_phis(self, phis: list[Original], edge: int) -> None:
        stale = frozenset([phi.writes[0] for phi in phis])
        fed: dict[int, list[int]] = {}
        for phi in phis:
            fed.setdefault(phi.reads[edge], []).append(phi.writes[0])
        for places in [self.registers, self.slots]:
            for place, names in places.items():
                places[place] = _renamed(names, stale, fed)
        self.undefined = _renamed(self.undefined, stale, fed)

    def meet(self, other: State) -> bool:
        """Keeps what holds in both, and tells whether anything was lost."""
        undefined = self.undefined & other.undefined
        only_mine, only_theirs = self.undefined - undefined, other.undefined - undefined
        changed = bool(only_mine)
        for mine, theirs in [(self.registers, other.registers), (self.slots, other.slots)]:
            for place in list(mine) + [place for place in theirs if only_mine and place not in mine]:
                names, other_names = mine.get(place, NO_NAMES), theirs.get(place, NO_NAMES)
                if names is not other_names:
                    common = (names | only_mine) & (other_names | only_theirs)
                    changed = changed or common != names
                    mine[place] = common
                    if not common:
                        del mine[place]
        self.undefined = undefined
        return changed


def _renamed(names: Names, stale: Names, fed: dict[int, list[int]]) -> Names:
    added = [phi for name in names if name in fed for phi in fed[name]]
    return (names - stale) | frozenset(added) if added or not names.isdisjoint(stale) else names


@final
class AllocationChecker:
    def __init__(self, function: Function, snapshot: Snapshot) -> None:
        self.function = function
        self.snapshot = snapshot
        self.entering: dict[Block, State] = {}
        self.pending: set[Block] = set()

    def fail(self, block: Block, instr: Instr, fault: str) -> NoReturn:
        place = f"{self.function.source.name}, {block.name}, `{print_instr(instr)}`"
        raise CheckFailed(f"wrong allocation in {place}: {fault}\n{print_function(self.function)}")

    def run(self) -> None:
        for block in self.function.blocks:
            self.check_order(block)
            for instr in block.instrs:
                original = self.snapshot.instrs.get(instr)
                if original is not None:
                    if instr.op is not original.op:
                        original = original.commuted(instr) or original
                    self.check_constraints(block, instr, original)
        entry = self.function.blocks[0]
        state = self.entering[entry] = State({}, {}, frozenset([ANYTHING]))
        state.add(list(self.snapshot.steady.items()))
        self.pending.add(entry)
        while self.pending:  # states only shrink, so a fault on the way is a fault at the end too
            self.sweep()

    def sweep(self) -> None:
        for block in self.function.blocks:
            if block in self.pending and block in self.snapshot.blocks:
                self.pending.remove(block)
                self.run_block(block, block, self.entering[block].copy())

    def check_order(self, block: Block) -> None:
        """Only what leaves no trace may vanish; whoever needed its result will miss it."""
        before = self.snapshot.blocks[block].instrs if block in self.snapshot.blocks else []
        kept = [instr for instr in block.instrs if instr in self.snapshot.instrs]
        at = 0
        for instr in before:
            original = self.snapshot.instrs[instr]
            if at < len(kept) and kept[at] is instr:
                at += 1
            elif not instr.is_removable or self.function.target.stack_pointer in original.defs:
                self.fail(block, instr, "it was dropped or moved")
        if at < len(kept):
            self.fail(block, kept[at], "it was moved or repeated")

    def check_constraints(self, block: Block, instr: Instr, original: Original) -> None:
        op = instr.op
        if op is not original.op or len(instr.defs) != len(original.defs) or len(instr.args) != len(original.args):
            self.fail(block, instr, "it is another instruction now")
        self.check_registers(block, instr, op.defs, original.defs, instr.defs)
        self.check_registers(block, instr, op.args, original.args, instr.args)
        for index, field in enumerate(op.args):
            if field.tied >= 0 and not _overlap(instr.args[index], instr.defs[field.tied]):
                self.fail(block, instr, f"`{field.name}` must share the register of its result")
        for index, result in enumerate(instr.defs):
            others = instr.defs[:index]
            if index < len(op.defs) and op.defs[index].early:
                others += [arg for at, arg in enumerate(instr.args) if at >= len(op.args) or op.args[at].tied != index]
            if original.defs[index].kind == VIRTUAL and any([_overlap(result, other) for other in others]):
                self.fail(block, instr, f"{print_value(result)} is written while another operand needs it")

    def check_registers(
        self, block: Block, instr: Instr, fields: list[Field], before: list[Value], after: list[Value]
    ) -> None:
        for index, old in enumerate(before):
            new = after[index]
            if old.kind != VIRTUAL:
                allowed = new is old or (index < len(fields) and fields[index].tied >= 0)
            else:
                allowed = isinstance(new, Register) and new in self.function.target.bank_of[old.type].registers
                allowed = allowed and (index >= len(fields) or fields[index].registers >> new.number & 1 != 0)
                allowed = allowed and isinstance(new, Register) and not new.mask & self.function.frame.reserved
            if not allowed:
                self.fail(block, instr, f"{print_value(new)} cannot stand for {print_value(old)}")

    def run_block(self, block: Block, source: Block, state: State) -> None:
        """`source` is the block itself, or for one on a split edge the original block that it follows."""
        if block is source:
            state.add(self.snapshot.blocks[block].arrivals)
        unwinding = state
        claims = self.claims_in(block)
        for index, instr in enumerate(block.instrs):
            for claim in claims.get(index, []):
                self.check_claim(instr, claim, state)
            original = self.snapshot.instrs.get(instr)
            if original is None:
                self.run_inserted(block, instr, state)
            else:
                self.run_original(block, instr, original, state)
            if isinstance(instr.detail, Call) and instr.detail.landing is not None:
                unwinding = state.copy()  # the rest of the block does not run on the way to the pad
        for index, successor in enumerate(block.successors):
            passed = (state if index == 0 else unwinding).copy()
            if successor in self.snapshot.blocks:
                self.enter(successor, source, passed)
            else:
                self.run_block(successor, source, passed)

    def claims_in(self, block: Block) -> dict[int, list[Range]]:
        """By the instruction before which to check them."""
        claims: dict[int, list[Range]] = {}
        if self.function.locations is not None:
            for claim in self.function.locations.ranges(block):
                claims.setdefault(claim.first, []).append(claim)
                claims.setdefault(max(min(claim.last, len(block.instrs) - 1), claim.first), []).append(claim)
        return claims

    def check_claim(self, instr: Instr, claim: Range, state: State) -> None:
        place, name = claim.place, self.snapshot.names.get(claim.value)
        if name is None:  # the allocator's own copy of a physical register, for a tied source
            return
        names = state.names_in(place) if isinstance(place, Register) else state.slots.get(place.number, NO_NAMES)
        if name not in names and name not in state.undefined:
            shown = print_value(place) if isinstance(place, Register) else slot_name(place)
            self.fail(claim.block, instr, f"{shown} is said to hold {print_value(claim.value)}, and does not")

    def enter(self, block: Block, source: Block, state: State) -> None:
        original = self.snapshot.blocks[block]
        if original.phis:
            state.take_phis(original.phis, original.predecessors.index(source))
        known = self.entering.setdefault(block, state)
        if known is state or known.meet(state):
            self.pending.add(block)

    def run_original(self, block: Block, instr: Instr, original: Original, state: State) -> None:
        missing = _missing_source(instr, original, state)
        other = original.commuted(instr) if missing >= 0 or instr.op is not original.op else None
        if other is not None and other.op is instr.op:
            original, missing = other, _missing_source(instr, other, state)
        if missing >= 0:
            wanted = print_value(original.args[missing])
            self.fail(block, instr, f"{print_value(instr.args[missing])} does not hold {wanted}")
        if instr.op is G.COPY:
            self.run_inserted(block, instr, state)
        else:
            self.write_results(instr, original.writes, state)
        state.add(original.leaves)

    def run_inserted(self, block: Block, instr: Instr, state: State) -> None:
        operands = instr.defs + instr.args
        if instr.op is G.JUMP:
            return
        if len(operands) >= 2 and isinstance(first := operands[0], Register):
            second = operands[1]
            if instr.op is G.COPY and isinstance(second, Register):
                state.write(first, state.names_in(second))
                return
            if isinstance(second, StackAddress) and second.slot.area == SPILL_AREA:
                self.run_spill(block, instr, first, second, state)
                return
        name = self.snapshot.constants.get((instr.op, tuple(instr.args)))
        if name is None:
            self.fail(block, instr, "it is no move, spill or reload, and recomputes no value")
        self.write_results(instr, [name], state)

    def write_results(self, instr: Instr, names: list[int], state: State) -> None:
        if instr.clobbers is not None:
            state.clobber(instr.clobbers.mask)
        for value, name in zip(instr.defs, names, strict=True):
            assert isinstance(value, Register)
            if value is not self.function.target.zero_register:
                state.write(value, frozenset([name]))

    def run_spill(self, block: Block, instr: Instr, register: Register, address: StackAddress, state: State) -> None:
        for bank in self.function.target.banks:
            is_whole = bank.size <= address.slot.size and address.number == 0 and instr.args[-1].equals(0)
            if is_whole and instr.op is bank.store and register in bank.registers:
                state.slots[address.slot.number] = state.names_in(register)
                return
            if is_whole and instr.op is bank.load and register in bank.registers:
                state.write(register, state.slots.get(address.slot.number, NO_NAMES))
                return
        self.fail(block, instr, "it does not move the whole register")


def _missing_source(instr: Instr, original: Original, state: State) -> int:
    for index, arg in enumerate(instr.args):
        name = original.reads[index]
        if isinstance(arg, Register) and name not in state.names_in(arg) and name not in state.undefined:
            return index
    return -1


def _overlap(a: Value, b: Value) -> bool:
    return isinstance(a, Register) and isinstance(b, Register) and a.mask & b.mask != 0
