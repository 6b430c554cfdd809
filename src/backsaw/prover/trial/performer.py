"""Runs the code, and holds it to the script. It raises `Difference` where it strays, and `Undecided` in doubt."""

from __future__ import annotations

from itertools import pairwise

from backsaw.ir import types
from backsaw.ir.code import PLAIN
from backsaw.prover.events import Instruction
from backsaw.prover.flow import Code
from backsaw.prover.image import CODE, IMPORTS
from backsaw.prover.passing import Part, Passing, Signature, leaves_of
from backsaw.prover.results import OutOfScope, Undecided
from backsaw.prover.runtime import TRANSFERS, Routine, routine_of
from backsaw.prover.state import Fault, Place
from backsaw.prover.task import Task
from backsaw.prover.terms import TRUE, Term, constant, variable
from backsaw.prover.trial.accesses import LONGEST_TRANSFER
from backsaw.prover.trial.contracts import Contracts
from backsaw.prover.trial.inputs import Inputs
from backsaw.prover.trial.processor import Difference, Processor, number_of
from backsaw.prover.trial.script import Cue, Placed, Script


class Performer:
    def __init__(self, task: Task, code: Code, contracts: Contracts, inputs: Inputs, script: Script) -> None:
        self._task = task
        self._code = code
        self._isa = isa = code.isa
        self._contracts = contracts
        self._inputs = inputs
        self._script = script
        own = [*range(isa.convention.stack_arguments, contracts.own.stack_size), *isa.convention.callee_area]
        writable = frozenset(isa.stack_top + each for each in own)
        self.processor = processor = Processor(code, contracts, inputs, writable)
        processor.put(contracts.own.arguments, script.arguments)
        self.entry, self.entry_memory = processor.values.copy(), processor.memory.copy()
        self.steps = 0
        self.has_called = False
        self.takes_floats = any(part.place in isa.floats for part in contracts.own.arguments)
        self.added: set[str] = set()  # the plug-in's instructions that have run
        self._cues = script.cues[::-1]
        self._wanted: dict[int, int | None] = {}  # what the IR has stored so far
        self._stores = 0
        self._homes: dict[int, int] = {}
        self._landmark: tuple[int, int, int, dict[Place, Term]] | None = None

    def perform(self) -> None:
        try:
            while self._cues and self.steps < 8 * self._script.steps + 200:
                self._step(self._code.at(self.processor.pc))
        except Fault as fault:
            raise Undecided(str(fault)) from None
        except Difference as difference:
            if self._cues[-1].is_firm:
                raise
            raise Undecided(str(difference)) from None

    def _step(self, instruction: Instruction) -> None:
        processor = self.processor
        self.steps += 1
        if not self.steps % 64:
            self._task.budget.check()
        self._watch(instruction)
        processor.pc, processor.jumps = instruction.next, []
        if not instruction.predicate or number_of(instruction.predicate(processor)):
            if instruction.traps:
                raise Difference("it traps", instruction)
            for each in filter(None, (instruction, instruction.slot)):
                self.added.update([each.mnemonic] * each.is_added)
                processor.perform(each)
            processor.instruction = instruction
        target = next((target for taken, target in processor.jumps if number_of(taken)), None)
        if target:
            self._jump(instruction, target)
        if self._cues and processor.pc not in self._code.span:
            raise Undecided("control leaves the function")

    def _watch(self, instruction: Instruction) -> None:
        """Brent's search for a cycle."""
        state = (instruction.address, self.processor.stores, len(self._cues), self.processor.values)
        if state == self._landmark and all(each.is_constant for each in state[3].values()):
            raise Difference(f"it goes round for ever, and never comes to {self._cues[-1].name}", instruction)
        if not self.steps & self.steps - 1:
            self._landmark = (*state[:3], state[3].copy())

    def _jump(self, instruction: Instruction, target: Term) -> None:
        isa, processor = self._isa, self.processor
        if instruction.is_call:
            if number_of(processor.values[isa.link_register]) != isa.link_value(instruction.next):
                raise Undecided("a call is of another kind")
            self._call(isa.callee(processor, target))
            return
        address = number_of(isa.destination(processor, target))
        if address in self._code.span:
            processor.pc = address
            return
        if not self._returns_to(address):
            link = processor.values[isa.link_register]
            self._call(isa.callee(processor, target))
            if not self._cues:
                return
            if link is not self.entry[isa.link_register]:
                raise Difference("a callee returns to the wrong place", instruction)
        self._return()

    def _returns_to(self, address: int) -> bool:
        return address == self.entry[self._isa.link_register].number ^ self._isa.is_thumb

    def _call(self, callee: Term) -> None:
        processor, image, cue = self.processor, self._code.image, self._cues[-1]
        address, name = number_of(callee), image.names.get(callee.number, "")
        is_wanted = cue.kind == "call" and callee is self._isa.jump_through(constant(cue.callee, callee.bits))
        self.has_called = True
        if is_wanted:
            self._match(cue, callee)
        elif name in TRANSFERS:
            self._transfer(*TRANSFERS[name], callee)
        elif name not in image.functions and (routine := routine_of(name, self._isa)):
            self._compute(routine, callee)
        else:
            named = self._contracts.named(address)
            is_own = named and named.name in self._contracts.sites and self._contracts.is_firm(named, named.attributes)
            is_other = (
                named and self._contracts.is_firm(named, named.attributes) and not name.startswith(("_", "mcount"))
            )
            is_nothing = not name and not image.holds(address) and not IMPORTS <= address < CODE
            if not (is_own or is_nothing or (is_other and cue.kind == "call")):
                raise Undecided("the code calls a routine of its own")
            message = f"it goes to {name or hex(address)}, where the IR comes to {cue.name}"
            raise Difference(message, processor.instruction)

    def _match(self, cue: Cue, callee: Term) -> None:
        processor, passing = self.processor, cue.passing
        assert passing
        if processor.stack_pointer % self._isa.convention.stack_alignment:
            raise Difference(f"the stack is misaligned at {cue.name}", processor.instruction)
        found = {part.scalar: processor.get(part).zext(self._isa.bits) for part in passing.arguments if not part.low}
        self._compare(passing.arguments, cue, f"an argument is wrong at {cue.name}")
        placed = [
            (each, number_of(found[n]) - each.offset) for n, each in enumerate(cue.values) if isinstance(each, Placed)
        ]
        for each, home in placed:
            self._check_home(each, home, cue.name)
        spans = sorted({(home, each.size, each.alloca) for each, home in placed if each.alloca is not None})
        if any(home + size > following for (home, size, _), (following, _, _) in pairwise(spans)):
            raise Difference(f"two locals overlap at {cue.name}", processor.instruction)
        self._compare_memory(cue)
        if len(self._cues) > 1:
            self._come_back(passing, callee, cue.clobbers)
            for each, home in placed:
                processor.memory |= {home + offset: constant(byte, 8) for offset, byte in each.written.items()}
            if any(isinstance(each, int) and each not in found for each in cue.results):
                raise OutOfScope("a returned argument is out of scope")
            results = [each if isinstance(each, Term) else found[each] for each in cue.results]
            processor.put(passing.results, results)
            if passing.returned_pointer:
                processor.values[passing.returned_pointer] = found[0]
        self._cues.pop()

    def _come_back(self, passing: Passing, callee: Term, clobbers: bool = True) -> None:
        if clobbers:
            self.processor.clobber(passing.stack_size)
        self._isa.after_call(self.processor, self.processor.instruction, callee)

    def _differ(self, message: str, place: str | int, wanted: Term, found: Term) -> None:
        if found.is_constant and wanted.is_constant and found is not wanted:
            culprit = self.processor.writers.get(place, self.processor.instruction)
            difference = Difference(message, culprit, (wanted.number, found.number))
            difference.place, difference.bits = place, found.bits
            raise difference

    def _compare(self, parts: list[Part], cue: Cue, message: str) -> None:
        for part in parts:
            if isinstance(value := cue.values[part.scalar], Term):
                wanted = part.encode(value)
                found = self.processor.get(part).extract(part.low, wanted.bits)
                if not found.is_constant and not cue.is_firm:
                    raise Undecided("a call may be another")
                self._differ(message, self.processor.place_of(part), wanted, found)

    def _check_home(self, placed: Placed, home: int, where: str) -> None:
        processor = self.processor
        if placed.alloca is not None:
            if not processor.is_stack(home) or self._homes.setdefault(placed.alloca, home) != home:
                raise Difference(f"the address of a local is wrong at {where}", processor.instruction)
            if home < processor.stack_pointer or home + placed.size > self._isa.stack_top or home % placed.align:
                raise Difference(f"a local is misaligned or outside the frame at {where}", processor.instruction)
        what = "a constant" if placed.alloca is None else "a local"
        for offset, byte in sorted(placed.contents.items()):
            if byte is not None:
                message = f"byte {offset} of {what} is wrong at {where}"
                self._differ(message, home + offset, constant(byte, 8), processor.byte(home + offset))

    def _compare_memory(self, cue: Cue) -> None:
        processor, stores = self.processor, self._script.stores[self._stores : cue.stores]
        self._wanted.update(stores)
        self._stores = cue.stores
        processor.changed.update(address for address, _ in stores)
        hidden = self._script.unshared if cue.kind == "call" else self._script.dead
        for address in sorted(processor.changed) if cue.sees_memory and cue.is_firm else ():
            if self._inputs.object_at(address) not in hidden:
                processor.changed.remove(address)
                if (byte := self._wanted.get(address, self._inputs.byte(address))) is not None:
                    message = f"the byte at {address:#x} is wrong at {cue.name}"
                    self._differ(message, address, constant(byte, 8), processor.byte(address))

    def _transfer(self, kind: str, order: tuple[int, int, int], callee: Term) -> None:
        processor, word = self.processor, types.integer(self._isa.bits)
        passing = self._contracts.passing(Signature(word, PLAIN, [word] * 3, [PLAIN] * 3))
        to, origin, size = (processor.get(passing.arguments[index]) for index in order)
        if number_of(size) > LONGEST_TRANSFER:
            raise Undecided("a copy is too long")
        data = [origin.zext(8) if kind == "memset" else processor.load(origin + at, 1) for at in range(size.number)]
        for offset, byte in enumerate(data):
            processor.store(to + offset, byte)
        self._come_back(passing, callee)
        processor.put(passing.results, [to])

    def _compute(self, routine: Routine, callee: Term) -> None:
        processor, passing = self.processor, self._contracts.passing(routine.signature)
        arguments = []
        for index, leaf in enumerate(leaf for type in routine.signature.types for leaf in leaves_of(type)):
            parts = [part for part in passing.arguments if part.scalar == index]
            words = [processor.get(part) >> part.low for part in parts][:: 1 if self._isa.byteorder == "little" else -1]
            value = words[0].zext(leaf.bits).insert(words[0].bits, words[1]) if words[1:] else words[0].zext(leaf.bits)
            is_plain = all(
                processor.get(part).extract(part.low, part.encode(value).bits).eq(part.encode(value)) is TRUE
                for part in parts
            )
            arguments.append(value if is_plain else variable("unknown", leaf.bits))
        results = routine.compute(processor, arguments)
        self._come_back(passing, callee, False)
        processor.put(passing.results, results)

    def _return(self) -> None:
        isa, processor, cue = self._isa, self.processor, self._cues[-1]
        if cue.kind != "return":
            raise Difference(f"it returns, where the IR comes to {cue.name}", processor.instruction)
        self._compare(self._contracts.own.results, cue, "it returns the wrong value")
        self._compare_memory(cue)
        kept = {name: self.entry[name].bits for name in (isa.stack_pointer, *isa.convention.saved)}
        for name, bits in (kept | isa.convention.saved_floats).items():
            if bits:
                self._differ(f"it changes {name}", name, self.entry[name].zext(bits), processor.values[name].zext(bits))
        self._cues.pop()
