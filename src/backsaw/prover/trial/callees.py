"""Stands in for the IR's callees in one run: it cues each call in the script, and makes up what the callee does."""

from __future__ import annotations

from collections.abc import Iterable

from backsaw.ir import code, types, values
from backsaw.ir.code import Instruction
from backsaw.ir.types import Type
from backsaw.prover.annotations import Notes
from backsaw.prover.evaluator import Datum, Scalar, scalars_of
from backsaw.prover.passing import leaves_of
from backsaw.prover.promises import effects_of
from backsaw.prover.terms import FALSE, Term
from backsaw.prover.trial.contracts import Callee
from backsaw.prover.trial.doubts import Evaluate, is_nan, keep, known_number, require
from backsaw.prover.trial.memory import Memory
from backsaw.prover.trial.script import Cue, Expected, Placed

_UNREAD = {"readnone", "writeonly", "initializes", "sret", "dead_on_return", "dead_on_unwind"}


class Callees:
    def __init__(self, memory: Memory, evaluate: Evaluate) -> None:
        self._memory = memory
        self._evaluate = evaluate
        self._contracts = memory.contracts
        self._layout = memory.task.layout
        self._inputs = memory.inputs
        self._script = memory.script
        self.secure = 0  # so many cues stand whatever follows, since the last of them need not return

    def expected(self, type: Type, datum: Datum, callee: Callee | None, notes: Notes) -> Iterable[Expected]:
        for leaf, (term, poison) in zip(leaves_of(type), datum, strict=True):
            if poison is not FALSE or (leaf.kind == types.FLOAT and is_nan(term)):
                yield None
            elif leaf.kind == types.POINTER and self._memory.is_placed(term.number):
                yield self._placed(term.number, callee, notes) if callee else None
            else:
                yield term

    def _placed(self, address: int, callee: Callee, notes: Notes) -> Placed | None:
        memory = self._memory
        thing = memory.thing_at(address)
        if thing is None or thing.key in memory.dead:
            return None
        is_plain = callee.is_firm and not effects_of(callee.attributes)
        contents = memory.contents(thing, address) if is_plain and not _UNREAD & notes.keys() else {}
        offset, size = address - thing.span.start, len(thing.span)
        if not isinstance(thing.key, int):
            return Placed(None, offset, size, 1, contents, {})
        return Placed(thing.key, offset, size, self._memory.alignments[thing.key], contents, {})

    def call(self, step: Instruction) -> Datum:
        script, address = self._script, known_number(self._evaluate(step.operands[0]))
        require(step.operands[0].kind == values.GLOBAL or self._is_function(address))
        callee = self._contracts.callee(step, address)
        name = f"the call of {callee.name}" if callee.name else "an indirect call"
        cue = Cue("call", name, address, callee.passing, is_firm=callee.is_firm, clobbers=not callee.is_here)
        cue.stores = len(script.stores)
        cue.sees_memory = not effects_of(callee.attributes) and "nocallback" not in callee.attributes
        writable: list[int] = []
        returned: list[tuple[int, Datum]] = []
        for argument, notes in zip(step.operands[1:], callee.parameters, strict=True):
            datum, first = self._evaluate(argument), len(cue.values)
            keep(notes, datum)
            cue.values += self.expected(argument.type, datum, callee, notes)
            returned += [(first, datum)] * ("returned" in notes)
            writable += [] if notes.keys() & {"readonly", "readnone"} else range(first, len(cue.values))
        lent = {
            index: each for index, each in enumerate(cue.values) if isinstance(each, Placed) and each.alloca is not None
        }
        require(not (lent and step.flags & (code.TAIL | code.MUST_TAIL)))
        script.cues.append(cue)
        if not callee.attributes.keys() & {"willreturn", "speculatable"} and callee.is_firm:
            self.secure = len(script.cues)
        require("noreturn" not in callee.attributes)
        for index, each in lent.items() if callee.is_firm and not effects_of(callee.attributes) else ():
            if index in writable and each.alloca is not None:
                each.written.update(self._memory.scribble(self._memory.allocas[each.alloca]))
        if returned:
            cue.results = [returned[0][0]]
            return returned[0][1]
        return self._result(step, callee, cue)

    def _is_function(self, address: int) -> bool:
        is_new = self._inputs.object_at(address) is not None and not address % 4
        return is_new or self._contracts.named(address) is not None

    def _result(self, step: Instruction, callee: Callee, cue: Cue) -> Datum:
        """A callee that may be pure gives the same result for the same arguments."""
        alike = (each for each in self._script.cues[:-1] if (each.callee, each.values) == (cue.callee, cue.values))
        if (earlier := next(alike, None)) and not callee.is_firm and "noalias" not in callee.result:
            datum = tuple(Scalar(each) for each in earlier.results if isinstance(each, Term))
            require([each.term.bits for each in datum] == [bits for _, bits in scalars_of(step.type, self._layout)])
        else:
            notes = callee.result | self._contracts.annotations.metadata(step)
            datum = self._inputs.datum(f"result of call {len(self._script.cues)}", step.type, self._layout, notes)
        keep(callee.result, datum)
        require(self._contracts.promises.of_instruction(step, list(datum)))
        if "noalias" in callee.result and (key := self._inputs.object_at(datum[0].term.number)) is not None:
            self._script.unshared.add(key)
            self._memory.blank.add(key)
        cue.results = [each.term for each in datum]
        return datum
