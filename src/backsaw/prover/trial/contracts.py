"""What attributes say of a function and of its calls, as far as a run must heed it."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from itertools import chain, repeat

from backsaw.ir import types, values
from backsaw.ir.code import Instruction
from backsaw.ir.module import FUNCTION, VARIABLE, Global
from backsaw.prover.annotations import Notes, signature_notes
from backsaw.prover.evaluator import intrinsic_of
from backsaw.prover.flow import Code
from backsaw.prover.passing import Passing, Signature, passing_of, signature_of_call, signature_of_function
from backsaw.prover.promises import Promises, effects_of
from backsaw.prover.results import OutOfScope, Undecided
from backsaw.prover.task import Task

# Compilers know what these do, and may do it themselves.
_LIBRARY = re.compile(
    r"_*(mem|str|stp|wcs|wmem|b(cmp|copy|zero)$|aeabi_|atomic_|sync_|l*abs$|ffs|fls)"
    r"|(is(ascii|digit)|toascii)$"
    r"|_*(a?(sin|cos|tan)h?|atan2|sincos|exp(2|10|m1)?|log(2|10|1p|b)?|pow|sqrt|cbrt|fabs|floor|ceil|trunc|l*rint"
    r"|nearbyint|l*round|roundeven|copysign|fm(in|ax)(imum(_num)?)?|fmod|fma|modf|ldexp|frexp|scalbn)[fl]?(_finite)?$"
)
_OTHER_FRAMES = ("naked", "interrupt", "shadowcallstack", "safestack", "split-stack")
_LOOSE_FLOATS = re.compile(r"(unsafe|no-nans|no-infs|no-signed-zeros|approx-func|denormal)-fp-math")


@dataclass(frozen=True)
class Callee:
    name: str
    attributes: dict[str, str]
    result: Notes
    parameters: list[Notes]
    passing: Passing
    is_firm: bool
    is_here: bool  # the module defines it


class Contracts:
    def __init__(self, task: Task, code: Code) -> None:
        self._task = task
        self._code = code
        attributes = task.function.attributes
        if any(word in attributes for word in _OTHER_FRAMES):
            raise Undecided("the function has a frame of another kind")
        self.promises = Promises(task.module, task.function, task.body, task.layout, code.image)
        self.annotations = self.promises.annotations
        self.own = self.passing(signature_of_function(task.function, task.body))
        self.has_loose_floats = any(_LOOSE_FLOATS.match(word) and said != "false" for word, said in attributes.items())
        steps = [each for block in task.body.reachable for each in block.instructions]
        self.sites = Counter(each.operands[0].name for each in steps if each.call)
        self.marked = {each.operands[-1].number for each in steps if intrinsic_of(each) == "lifetime.start"}
        self._calls = Counter(name for place, name in code.image.calls.items() if place in code.span)
        variables = [each for each in task.module.globals.values() if each.kind == VARIABLE]
        found = [(code.image.symbols[each.name].address, each) for each in variables if each.name in code.image.symbols]
        self._variables = sorted((start, start + task.layout.size_of(each.type)) for start, each in found)
        self._callees: dict[tuple[Instruction, Global | None], Callee] = {}

    def passing(self, signature: Signature) -> Passing:
        passing = passing_of(self._code.isa, self._task.layout, signature)
        if signature.convention == "fastcc" and not self._is_undisputed(signature, passing):
            raise Undecided("compilers differ on fastcc")
        return passing

    def _is_undisputed(self, signature: Signature, passing: Passing) -> bool:
        """Whether every convention would pass it so: in a few registers, one for each value."""
        isa, kinds = self._code.isa, (signature.result, *signature.types)
        takes_floats = isa.convention.name in ("riscv", "aapcs64")
        if any(each.is_aggregate or (each.kind == types.FLOAT and not takes_floats) for each in kinds):
            return False
        is_short = len(passing.arguments) == len(signature.types) <= len(isa.convention.arguments)
        return is_short and all(isinstance(part.place, str) for part in passing.arguments)

    def is_variable(self, address: int) -> bool:
        index = bisect_right(self._variables, (address + 1, 0))
        return index > 0 and address < self._variables[index - 1][1]

    def named(self, address: int) -> Global | None:
        found = self._task.module.globals.get(self._code.image.names.get(address, ""))
        return found if found and found.kind == FUNCTION else None

    def is_firm(self, named: Global | None, attributes: dict[str, str]) -> bool:
        """Whether a call must stay a call, and in its place."""
        if any("write" not in effects for effects in effects_of(attributes)) or "allockind" in attributes:
            return False
        if named is None:
            return True
        if named is self._task.function or _LIBRARY.match(named.name):
            return False
        may_be_inlined = named.defined and "noinline" not in attributes
        return not may_be_inlined or self._calls[named.name] >= max(self.sites[named.name], 1)

    def callee(self, call: Instruction, address: int) -> Callee:
        direct = call.operands[0]
        named = self._task.module.globals[direct.name] if direct.kind == values.GLOBAL else self.named(address)
        if (call, named) not in self._callees:
            self._callees[call, named] = self._callee(call, named)
        return self._callees[call, named]

    def _callee(self, call: Instruction, named: Global | None) -> Callee:
        site, module = call.call, self._task.module
        assert site
        attributes = (named.attributes if named else {}) | site.attributes
        if named and (named.type is not site.type or named.convention != site.convention):
            raise Undecided("a call does not suit its callee")
        if "returns_twice" in attributes or self.annotations.has_bundle(call):
            raise OutOfScope("a call is out of scope")
        result, parameters = self.annotations.of_call(call)
        declared, inherited = signature_notes(module, named) if named else ({}, [])
        merged = [own | other for own, other in zip(parameters, chain(inherited, repeat({})), strict=False)]
        if len(merged) != len(site.arguments):
            raise OutOfScope("a call is out of scope")
        passing = self.passing(signature_of_call(module, call))
        is_firm, is_here = self.is_firm(named, attributes), bool(named and named.defined)
        return Callee(named.name if named else "", attributes, result | declared, merged, passing, is_firm, is_here)
