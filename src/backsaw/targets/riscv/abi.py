"""The standard calling convention. The front end has already flattened or coerced small structs."""

from typing import NamedTuple

from backsaw.ir.types import F32, FLOAT, I32, VOID, Type
from backsaw.legalize.legalizer import Legalizer
from backsaw.machine.hooks import Abi
from backsaw.machine.target import Target
from backsaw.mir import generic as G
from backsaw.mir.calls import Assignment, Call, Convention, Parameter, Piece, Placement, Signature
from backsaw.mir.code import Instr, RegisterSet, Symbol, Value
from backsaw.mir.function import Function, round_up
from backsaw.targets.riscv.instructions import CALL, JALR, RET, TAIL, TAIL_JR
from backsaw.targets.riscv.registers import ARGUMENTS, FLOAT_ARGUMENTS, RA, T2, TEMPORARIES, F

NEVER_PRESERVED = TEMPORARIES[1:4]  # t1 to t3


class Used(NamedTuple):
    registers: int
    stack: int


class _Places:
    """Hands out registers and stack space in order."""

    def __init__(self, word: Type, float_bits: int, count: int) -> None:
        self.word = word
        self.float_bits = float_bits
        self.integers = ARGUMENTS[:count]
        self.floats = FLOAT_ARGUMENTS[:count]
        self.stack = 0

    def place(self, parameter: Parameter) -> Placement:
        if parameter.nest:
            return Placement([Piece(self.word, T2)])
        placement = Placement([])
        for leaf, type in enumerate(parameter.leaves):
            if parameter.byval or type.bits > 2 * self.word.bits:
                placement.indirect.append(leaf)
                placement.pieces.append(self._word(leaf, 0, ""))
            elif type.kind == FLOAT and type.bits <= self.float_bits and parameter.named and self.floats:
                carrier, boxing = (F32, "nanbox") if type.bits < 32 else (type, "")
                placement.pieces.append(Piece(carrier, self.floats.pop(0), leaf=leaf, extension=boxing))
            else:
                if type.bits > self.word.bits:
                    self._align_pair(parameter.named)
                shifts = range(0, type.bits, self.word.bits)
                placement.pieces += [self._word(leaf, shift, parameter.extension) for shift in shifts]
        return placement

    def _align_pair(self, named: bool) -> None:
        if not named and len(self.integers) % 2:
            self.integers.pop(0)
        if not self.integers:
            self.stack = round_up(self.stack, self.word.bits // 4)

    def _word(self, leaf: int, shift: int, extension: str) -> Piece:
        register = self.integers.pop(0) if self.integers else None
        piece = Piece(self.word, register, self.stack, leaf=leaf, shift=shift, extension=extension)
        self.stack += 0 if register else self.word.bits // 8
        return piece


class RiscvAbi(Abi):
    exception_registers = (ARGUMENTS[0], ARGUMENTS[1])
    can_pop = True

    def __init__(self, word: Type, float_bits: int) -> None:
        self.word = word
        self.float_bits = float_bits

    def convention(self, target: Target, name: str) -> Convention:
        if name not in ("preserve_mostcc", "preserve_allcc"):
            return super().convention(target, name)
        usual = target.callee_saved
        floats = F if name == "preserve_allcc" and len(target.banks) > 1 else []
        more = [
            one for one in target.call_clobbers.registers if one.type is I32 and one not in NEVER_PRESERVED
        ] + floats
        saved = RegisterSet(usual.registers + [one for one in more if not usual.overlaps(one)])
        # LLVM's preserve_most functions keep no float register, not even those that C's do. Ours keep those.
        lost = [one for one in F if not saved.overlaps(one) or (not floats and target.call_clobbers.overlaps(one))]
        return Convention(saved, RegisterSet([RA, *NEVER_PRESERVED, *lost]), RegisterSet([RA, *TEMPORARIES, *F]))

    def assign(self, signature: Signature) -> Assignment | None:
        returning = _Places(self.word, self.float_bits, 2)
        result = returning.place(signature.result)
        if returning.stack or result.indirect:
            return None
        places = _Places(self.word, self.float_bits, 8)
        parameters = [places.place(parameter) for parameter in signature.parameters]
        return Assignment(parameters, result, places.stack, Used(8 - len(places.integers), places.stack))

    def enter(self, b: Legalizer, assignment: Assignment) -> None:
        if not b.function.signature.variadic:
            return
        assert isinstance(assignment.state, Used)
        size = self.word.bits // 8
        values = [b.read(register, self.word) for register in ARGUMENTS[assignment.state.registers :]]
        b.function.frame.reserved_top = round_up(len(values) * size, 2 * size)
        for index, value in enumerate(values, -len(values)):
            b.store_aligned(value, b.function.frame.incoming.address(self.word, index * size))

    def call(self, b: Legalizer, callee: Value, call: Call, assignment: Assignment, tail: bool) -> Instr:
        alias = b.function.unit.local_alias(callee.source) if isinstance(callee, Symbol) and callee.source else ""
        callee = Symbol(alias, b.word, True) if alias else callee
        direct, indirect = (TAIL, TAIL_JR) if tail else (CALL, JALR)
        return b.make(direct if isinstance(callee, Symbol) else indirect, [], [callee])

    def leave(self, b: Legalizer) -> Instr:
        return b.make(RET, [], [])

    def allows_tail_call(self, function: Function, callee: Value) -> bool:
        """`tail` builds the address in t1."""
        return not isinstance(callee, Symbol) or "reserve-x6" not in function.target.features

    def profile(self, b: Legalizer, routine: Symbol) -> None:
        b.libcall(routine.name, VOID, [b.build(G.RETURN_ADDRESS, b.word, [b.constant(b.word, 0)])])

    def integer_extension(self, type: Type, signed: bool) -> str:
        return "signext" if signed or type is I32 else "zeroext"


def start_varargs(b: Legalizer, instr: Instr) -> None:
    assert b.function.assignment is not None
    used = b.function.assignment.state
    assert isinstance(used, Used)
    first = used.stack - (8 - used.registers) * (b.word.bits // 8)
    b.store_aligned(b.function.frame.incoming.address(b.word, first), instr.args[0])
