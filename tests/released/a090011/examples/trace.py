"""A pass for any target: every function first calls `void trace_entry(void *function)`, which the program supplies."""

from backsaw.ir.types import VOID
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.calls import Call, Parameter, Signature


def trace_entries(function):
    if function.source.name == "trace_entry" or "naked" in function.source.attributes:
        return
    entry = function.blocks[0]
    start = [instr.op for instr in entry.instrs].index(G.ARGUMENTS) + 1
    entry.instrs, rest = entry.instrs[:start], entry.instrs[start:]
    pointer = Parameter(function.word, [function.word])
    call = Call(Signature([pointer], Parameter(VOID, []), variadic=False, convention=""))
    Builder(function, entry).effect(G.CALL, [function.unit.symbol("trace_entry"), function.symbol], detail=call)
    entry.instrs += rest


def extend(target):
    target.add_pass("translate", trace_entries)
