"""The machine in one run. A term that is no constant stands for an unknown value."""

from __future__ import annotations

from backsaw.prover.events import Instruction, Order
from backsaw.prover.flow import Code
from backsaw.prover.image import CODE, IMPORTS, THREAD_POINTER, VARIABLES
from backsaw.prover.passing import Part
from backsaw.prover.results import OutOfScope, Undecided
from backsaw.prover.state import Setting, State
from backsaw.prover.terms import Term, constant, join, postorder, rebuilt, split, variable
from backsaw.prover.trial.contracts import Contracts
from backsaw.prover.trial.inputs import Inputs

_REACH = 1 << 24  # of the stack, and of the variables


class Difference(Exception):
    def __init__(self, message: str, culprit: Instruction | None, values: tuple[int, int] | None = None) -> None:
        super().__init__(message)
        self.culprit = culprit
        self.values = values  # the expected and the actual
        self.place: str | int | None = None  # the register or the byte that shows it
        self.bits = 8


class Processor(State):
    def __init__(self, code: Code, contracts: Contracts, inputs: Inputs, writable: frozenset[int]) -> None:
        super().__init__(Setting(code.isa, code.image, 0, writable), code.start, {})
        self._isa = code.isa
        self._contracts = contracts
        self._inputs = inputs
        self.memory: dict[int, Term] = {}  # the bytes that have been written
        self.writers: dict[str | int, Instruction] = {}
        self.changed: set[int] = set()  # outside the stack
        self.stores = 0
        known: dict[Term, Term] = {}
        for place, value in code.isa.entry_registers(code.image, code.start).items():
            for part in postorder(value, known.__contains__):
                operands = [known[each] for each in part.operands]
                known[part] = (
                    self.junk(part.bits) if part.op == "variable" else rebuilt(part, operands) if operands else part
                )
            self.values[place] = known[value]

    def junk(self, bits: int) -> Term:
        return constant(self._inputs.rng.getrandbits(bits), bits)

    def unpredictable(self, bits: int, what: str) -> Term:
        self.stores += 1
        return variable(f"unpredictable {self.stores}", bits)

    @property
    def stack_pointer(self) -> int:
        return number_of(self.values[self._isa.stack_pointer])

    def is_stack(self, address: int) -> bool:
        return abs(address - self._isa.stack_top) < _REACH

    def _is_mapped(self, address: int) -> bool:
        is_known = self.is_stack(address) or self.setting.image.holds(address) or address in self._inputs.heap
        return is_known or _is_static(address)

    def _is_own(self, address: int) -> bool:
        """The code may keep data that the IR knows nothing of, such as a constant in a writable section."""
        return _is_static(address) and not self._contracts.is_variable(address)

    def perform(self, instruction: Instruction) -> None:
        if instruction.role not in ("plain", "fence"):
            raise OutOfScope("an atomic instruction is out of scope")
        self.instruction, self.sources, self.written = instruction, set(), set()
        instruction.action(self)
        self.writers.update(dict.fromkeys(self.written, instruction))

    def byte(self, address: int) -> Term:
        return self.memory.get(address) or constant(self._inputs.byte(address), 8)

    def _in_order(self, start: int, size: int) -> range:
        """From the least significant."""
        return range(start, start + size)[:: 1 if self._isa.byteorder == "little" else -1]

    def load(self, address: Term, size: int, acquire: bool = False, release: bool = False) -> Term:
        start = number_of(address)
        if not self._is_mapped(start):
            raise Difference(f"it reads {start:#x}, where the IR has no object", self.instruction)
        if self._is_own(start) and start not in self.memory:
            return variable(f"data at {start}", 8 * size)
        return join(self.byte(each) for each in self._in_order(start, size))

    def store(self, address: Term, value: Term, release: bool = False) -> None:
        start, top = number_of(address), self._isa.stack_top
        if not self._is_mapped(start) or self.setting.image.holds(start):
            raise Difference(f"it writes to {start:#x}, where the IR has no variable", self.instruction)
        self.stores += 1
        for place, byte in zip(self._in_order(start, value.bits // 8), split(value, 8), strict=True):
            if not self.is_stack(place):
                self.changed.update([] if self._is_own(place) else [place])
            elif place >= top and place not in self.setting.writable and byte is not self.byte(place):
                raise Difference("it writes to its caller's frame", self.instruction)
            self.memory[place], self.writers[place] = byte, self.instruction

    def fresh_read(self, address: Term, size: int) -> Term:
        raise OutOfScope("an atomic instruction is out of scope")

    def fence(self, order: Order) -> None:
        """One thread cannot tell."""

    def place_of(self, part: Part) -> str | int:
        return part.place if isinstance(part.place, str) else self.stack_pointer + part.place

    def get(self, part: Part) -> Term:
        place = self.place_of(part)
        return self.values[place] if isinstance(place, str) else join(map(self.byte, self._in_order(place, part.size)))

    def put(self, parts: list[Part], scalars: list[Term]) -> None:
        for part in parts:
            place, value = self.place_of(part), self.get(part).insert(part.low, part.encode(scalars[part.scalar]))
            if isinstance(place, str):
                self.values[place] = value
            else:
                self.memory.update(zip(self._in_order(place, part.size), split(value, 8), strict=True))

    def clobber(self, stack_size: int) -> None:
        """As a callee may."""
        isa, bottom, convention = self._isa, self.stack_pointer, self._isa.convention
        for place, value in self.values.items():
            if isinstance(place, str) and place not in (isa.stack_pointer, "zero", *convention.saved):
                junk, kept = self.junk(isa.flags.get(place, value.bits)), convention.saved_floats.get(place, 0)
                self.values[place] = (
                    junk.zext(value.bits).insert(0, value.zext(kept)) if kept else junk.zext(value.bits)
                )
                self.writers[place] = self.writers.get(place, self.instruction) if kept else self.instruction
        lent = [bottom + at for at in (*convention.callee_area, *range(convention.stack_arguments, stack_size))]
        for address in [*lent, *(each for each in self.memory if each < bottom and self.is_stack(each))]:
            self.memory[address] = self.junk(8)


def _is_static(address: int) -> bool:
    """A variable that the IR does not declare, such as the stack's guard, lies among the imports."""
    return IMPORTS <= address < CODE or any(abs(address - start) < _REACH for start in (VARIABLES, THREAD_POINTER))


def number_of(term: Term) -> int:
    if not term.is_constant:
        raise Undecided("the code depends on an unknown value")
    return term.number
