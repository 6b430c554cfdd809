"""The addresses of symbols, constants and thread-local variables.

64-bit code reaches them from the TOC pointer r2, in the medium code model. 32-bit static code names them outright, and
32-bit position-independent code loads them from the file's .got2 section, to whose middle r30 points.
"""

from backsaw.ir.module import IFUNC
from backsaw.ir.types import F32, F64, I32, I64
from backsaw.legalize.legalizer import Legalizer
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import Access, Instr, RegisterSet, Symbol, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Datum, Function
from backsaw.mir.ops import CALLS, CHEAP, Field, Op
from backsaw.mir.relocations import Relocation
from backsaw.select.constants import pool_access
from backsaw.select.guards import relocated
from backsaw.select.matcher import Match
from backsaw.select.patterns import Computed
from backsaw.select.sequences import sequence
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.instructions import base, ft, high16, rt, simm16
from backsaw.targets.powerpc.registers import ARGUMENTS, LR, TOC, R

GOT2_START, GOT2_MIDDLE = ".L.got2", 0x8000

address = Field("address")
TOC_HIGH = Op("addis %{rt}, %r2, {imm}", [rt], [high16], P.ADDIS.bits | TOC.number << 16, CHEAP)


def _halves(name: str, start: Value, modifier: str, finish: Op, uses_table: bool = True) -> Op:
    """The high half of a relocation is added to `start`, and the low half by `finish`."""
    steps = P.ADDIS(rt, start, f"{{}}{modifier}@ha"), finish(rt, rt, f"{{}}{modifier}@l")
    return sequence(name, [rt], [address], *steps, uses_table=uses_table)


ABSOLUTE_ADDRESS = sequence("la", [rt], [address], P.LIS(rt, "{}@ha"), P.ADDI(rt, rt, "{}@l"))
TOC_ADDRESS = _halves("la.toc", TOC, "@toc", P.ADDI)
GOT_ADDRESS = _halves("la.got", TOC, "@got", P.LD.offset)
_THREAD_OFFSET = _halves("la.got.tprel", TOC, "@got@tprel", P.LD.offset)
_THREAD_INDEX = _halves("la.got.tlsgd", TOC, "@got@tlsgd", P.ADDI)
_THREAD_ADDRESS = {word: _halves("la.tprel", R[at], "@tprel", P.ADDI, False) for word, at in [(I32, 2), (I64, 13)]}


def _from_got2(load: P.Transfer, result: Field) -> Op:
    """The prologue sets r30 through the link register. Claiming that register keeps this behind the prologue."""
    syntax = f"{load.offset.name} %{{{result.name}}}, {{imm}}(%r30)"
    return Op(syntax, [result], [simm16], load.offset.bits | 30 << 16, clobbers=RegisterSet([LR]))


FROM_GOT2 = {I32: _from_got2(P.LWZ, rt), F32: _from_got2(P.LFS, ft), F64: _from_got2(P.LFD, ft)}


def is_resolved_late(symbol: Symbol) -> bool:
    """An indirect function is reached through a table even within its own module."""
    return symbol.source is not None and symbol.source.kind == IFUNC


def uses_got2(function: Function) -> bool:
    return function.word is I32 and function.target.pic


def from_got2(b: Builder, value: Value) -> Value:
    """A symbol's address, or a float."""
    key = f"{value.name}.{value.number}" if isinstance(value, Symbol) else f"{value.type.name}.{value.unsigned:x}"
    name = f".L{'got' if isinstance(value, Symbol) else 'const'}.{key}"
    b.function.shared_data[name] = Datum(name, ".got2", 4, [value])
    b.function.frame.uses_table = True
    return b.machine(FROM_GOT2[value.type], Symbol(name, I32, True).but("", -GOT2_MIDDLE, GOT2_START), type=value.type)


def _from_toc(match: Match) -> Value | int:
    match.function.frame.uses_table = True
    return _toc_high.compute(match)


_toc_high = relocated("{}@toc@ha")
# A base and an offset for a symbol that needs no table.
HALVES = {I32: [P.LIS(relocated("{}@ha")), relocated("{}@l")]}
HALVES[I64] = [TOC_HIGH(Computed(_from_toc)).of(I64), relocated("{}@toc@l")]


def load_constant(b: Builder, value: Value) -> Value:
    if uses_got2(b.function) and value.type.bits < 128:
        return from_got2(b, value)
    return b.load(value.type, b.function.pooled(value), pool_access(value))


# The markers on these let the linker rewrite a sequence for a cheaper model.
def _add_thread_pointer(register: int) -> Op:
    marker = Field("variable", relocations=[Relocation("TLS", 67, "{}@tls")])
    return Op("add %{rt}, %{ra}, {variable}", [rt], [base, marker], P.ADD.bits | register << 11)


def _thread_call(syntax: str, marker: int, call: Op) -> Op:
    fields = [Field("variable", relocations=[Relocation("TLSGD", marker, "{}@tlsgd")]), call.args[0]]
    return Op(syntax, [], fields, call.bits, CALLS, size=call.size)


_ADD_THREAD_POINTER = {I32: _add_thread_pointer(2), I64: _add_thread_pointer(13)}
_GET_ADDRESS_32 = _thread_call("bl __tls_get_addr+32768({variable})@plt", 95, P.BL)
_GET_ADDRESS_64 = _thread_call("bl {label}({variable})\nnop", 107, P.BL_NOP)


def _get_address(word_bits: int) -> Op:
    """The linker expects the argument to be made in r3, just before the call."""

    def expand(e: Emitter, instr: Instr) -> None:
        variable, routine = instr.args[0], e.function.unit.symbol("__tls_get_addr")
        assert isinstance(variable, Symbol)
        if word_bits == 64:
            e.emit(_THREAD_INDEX, ARGUMENTS[0], variable)
            e.emit(_GET_ADDRESS_64, variable.but("{}@tlsgd"), routine)
        else:
            e.emit(P.ADDI, ARGUMENTS[0], instr.args[1], variable.but("{}@got@tlsgd"))
            e.emit(_GET_ADDRESS_32, variable.but("{}@tlsgd"), routine.but("{}@plt", GOT2_MIDDLE))

    args = [address] if word_bits == 64 else [address, base]
    return Op("call.tlsgd {address}", [], args, flags=CALLS, size=16, expand=expand)


_GET_ADDRESS = {I32: _get_address(32), I64: _get_address(64)}


def thread_local(b: Legalizer, instr: Instr) -> Value:
    variable, word = instr.args[0], b.word
    assert isinstance(variable, Symbol)
    model = b.function.unit.thread_model(variable)
    if model == "localexec":
        return b.machine(_THREAD_ADDRESS[word], variable, type=word)
    table = b.function.unit.symbol("_GLOBAL_OFFSET_TABLE_")
    if model == "initialexec":
        if word is I64:
            offset = b.machine(_THREAD_OFFSET, variable, type=word)
        else:
            access = Access(4, 4)
            access.invariant = True
            offset = b.machine(P.LWZ.offset, table, variable.but("{}@got@tprel"), access=access)
        return b.machine(_ADD_THREAD_POINTER[word], offset, variable.but("{}@tls"), type=word)
    args: list[Value] = [variable] if word is I64 else [variable, b.build(G.COPY, word, [table])]
    call = b.make(_GET_ADDRESS[word], [ARGUMENTS[0]], args)
    call.clobbers = b.target.call_clobbers
    b.function.frame.has_calls = True
    b.insert(call)
    return b.read(ARGUMENTS[0], word)
