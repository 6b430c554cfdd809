"""The pass "vectors": puts vectors in the unit's registers, and selects its instructions for them.

An operation that the unit lacks stays as it is, and the legalizer then does it lane by lane. Afterwards a register has
the type of a *carrier*, a scalar that lives in the same bank, so no later pass knows of vectors.

    %a:<4 x i32> = load %p                      %1:fp128 = load %p
    %b:<4 x i32> = add %a, %a      becomes      %2:fp128 = ADD.4S %1, %1
    store %b, %p                                store %2, %p

Needs: generic SSA, with each definition in an earlier block than its uses, phis apart.
Spoils: use counts. It deletes dead code.
"""

from __future__ import annotations

from backsaw.mir import generic as G
from backsaw.mir.calls import Call
from backsaw.mir.code import Block, Instr, Value
from backsaw.mir.dependence import changes_memory
from backsaw.mir.function import Function
from backsaw.mir.uses import count_uses, resolve_args
from backsaw.vectors import lanewise, movement
from backsaw.vectors import operations as V
from backsaw.vectors.forms import Forms
from backsaw.vectors.held import Held, Place
from backsaw.vectors.lowerings import LOWERINGS
from backsaw.vectors.ordering import relieve_pressure
from backsaw.vectors.registers import Lacking, Registers
from backsaw.vectors.selection import select_vectors
from backsaw.vectors.unit import Unit

_REWRITES = lanewise.REWRITES | movement.REWRITES
_CROSSINGS = (G.ARGUMENTS, G.CALL, G.RETURN)  # their vectors follow the ABI


def may_use_unit(function: Function) -> bool:
    """One that allows no implicit use of it may still call its intrinsics."""
    if "noimplicitfloat" not in function.source.attributes:
        return True
    return any(instr.op is V.EACH for block in function.blocks for instr in block.instrs)


def use_unit(function: Function, unit: Unit) -> None:
    count_uses(function)
    r = Registers(function, unit, LOWERINGS | unit.lowerings)
    _Driver(r).run()
    select_vectors(r)
    if function.level:
        relieve_pressure(r)
    function.has_use_counts = False


class _Driver:
    def __init__(self, r: Registers) -> None:
        self.r = r
        self.input = {block: block.instrs for block in r.function.blocks}
        self.phis: dict[Block, list[Instr]] = {block: [] for block in self.input}
        self.places = {block: [Place(block, instrs[0].origin)] for block, instrs in self.input.items()}
        self.f = Forms(r, self.places[r.function.blocks[0]][0])
        self.stretch = 0
        self.unfed: list[tuple[Instr, list[Value]]] = []

    def run(self) -> None:
        for block, instrs in self.input.items():
            self._open(self.places[block][0])  # for what the phis need
            self.places[block].append(Place(block, None))
            for instr in instrs:
                self._take(block, instr)
                self.stretch += changes_memory(instr, self.r.function.target) or instr is instrs[-1]
        for phi, parts in self.unfed:
            self._feed(phi, parts)
        for block, places in self.places.items():
            block.instrs = self.phis[block] + [instr for place in places for instr in place.instrs]

    def _open(self, place: Place) -> None:
        self.f.place = place
        place.enter(self.r.b)

    def _take(self, block: Block, instr: Instr) -> None:
        places = self.places[block]
        if instr.op is G.PHI:
            self._phi(block, instr)
        elif not any(value.type.count for value in instr.defs + instr.args):
            places[-1].instrs.append(instr)
            if instr.op is G.LOAD and instr.memory.is_plain:
                self.f.stretches[instr] = self.stretch
        else:
            places.append(Place(block, instr.origin, self.stretch))
            self._open(places[-1])
            resolve_args(instr)
            try:
                self._rewrite(instr)
            except Lacking:
                self._leave(block, instr)
            places.append(Place(block, None))  # for the scalar code that follows

    def _rewrite(self, instr: Instr) -> None:
        f, rewrite = self.f, _REWRITES.get(instr.op)
        if rewrite is None or any(value.type.count and not f.holds(value.type) for value in instr.defs):
            raise Lacking
        made = rewrite(f, instr)
        if isinstance(made, Value):
            instr.result.replacement = made
        elif made is not None:
            f.held.update(zip(instr.defs, [made] if isinstance(made, Held) else made, strict=True))

    def _leave(self, block: Block, instr: Instr) -> None:
        f, crosses = self.f, instr.op in _CROSSINGS
        form = f.whole if crosses else f.scalars
        instr.args = [form(f.held[arg]) if arg in f.held else arg for arg in instr.args]
        f.b.append(instr)
        if isinstance(instr.detail, Call) and instr.detail.landing is not None:
            f.place = self.places[block.successors[0]][0]  # where an invoke's results arrive
        for result in instr.defs:
            if f.holds(result.type):
                held = f.held[result] = f.blank(result.type)
                held.scalars, held.whole = result, result if crosses else None

    def _phi(self, block: Block, phi: Instr) -> None:
        r, f, type = self.r, self.f, phi.result.type
        if not f.holds(type):
            self.phis[block].append(phi)
            return
        register = r.type(f.blank(type).lane_type(width := f.native(type)))
        carrier = r.unit.carrier_for(type.count * width)
        parts = [r.function.new_value(carrier) for _ in range(0, type.count, register.count)]
        r.b.origin = phi.origin
        for part in parts:
            self.phis[block].append(made := r.b.make(G.PHI, [part], []))
            made.block = block
        f.held[phi.result] = f.from_registers(type, [r.view(part, register) for part in parts])
        self.unfed.append((phi, parts))

    def _feed(self, phi: Instr, parts: list[Value]) -> None:
        r, f = self.r, self.f
        for arg in phi.args:
            held = f.held.get(arg)
            if held is None:
                sources = [r.undefined(part.type) for part in parts]
            else:
                registers = f.native_form(held)
                with held.place.visited(r.b):
                    sources = [r.view(register, parts[0].type) for register in registers]
            for part, source in zip(parts, sources, strict=True):
                r.b.feed(part, source)
