"""The standard calling convention. The front end has already flattened or coerced small structs."""

from backsaw.ir.types import F32, FLOAT, I32, OPAQUE, VOID, Type
from backsaw.legalize.legalizer import Legalizer
from backsaw.machine.hooks import Abi
from backsaw.machine.target import Target
from backsaw.mir import generic as G
from backsaw.mir.calls import Assignment, Call, Convention, Handler, Parameter, Placement, Route, Signature
from backsaw.mir.code import RegisterSet, Symbol, Value
from backsaw.mir.function import Function
from backsaw.mir.places import Places
from backsaw.targets.riscv.instructions import CALL, JALR, RET, TAIL, TAIL_JR
from backsaw.targets.riscv.registers import ARGUMENTS, FLOAT_ARGUMENTS, RA, T2, TEMPORARIES, F

NEVER_PRESERVED = TEMPORARIES[1:4]  # t1 to t3


class RiscvAbi(Abi):
    static_chain, returning = T2, RET
    exception_registers = (ARGUMENTS[0], ARGUMENTS[1])
    can_pop = True

    def __init__(self, word: Type, float_bits: int, is_embedded: bool = False) -> None:
        self.word = word
        self.aligns_pairs = not is_embedded
        self.arguments = ARGUMENTS[:6] if is_embedded else ARGUMENTS
        self.float_bits = float_bits
        self.float_arguments = FLOAT_ARGUMENTS if float_bits else []

    def convention(self, target: Target, name: str) -> Convention:
        convention = super().convention(target, name)
        if name in ("preserve_mostcc", "preserve_allcc"):
            usual, clobbers = convention.saved, convention.clobbers
            floats = F if name == "preserve_allcc" and len(target.banks) > 1 else []
            more = [one for one in clobbers.registers if one.type is I32 and one not in NEVER_PRESERVED] + floats
            saved = convention.saved = RegisterSet(usual.registers + [one for one in more if not usual.overlaps(one)])
            # LLVM's preserve_most functions keep no float register, not even those that C's do. Ours keep those.
            lost = [one for one in F if not saved.overlaps(one) or (not floats and clobbers.overlaps(one))]
            convention.clobbers = RegisterSet([RA, *NEVER_PRESERVED, *lost])
            convention.foreign_clobbers = RegisterSet([RA, *TEMPORARIES, *F])
        return convention

    def handler(self, function: Function) -> Handler:
        from backsaw.targets.riscv.handlers import handler

        return handler(function)

    def assign(self, signature: Signature) -> Assignment | None:
        returning = Places(self.word, signature.convention, most=2)
        result = self._place(returning, signature.result)
        if returning.stack or result.indirect:
            return None
        return Places(self.word, signature.convention).assign(signature, result, self._place)

    def _place(self, places: Places, parameter: Parameter) -> Placement:
        placement, step = Placement([]), self.word.bits
        for leaf, type in enumerate(parameter.leaves):
            if type.kind == OPAQUE:
                from backsaw.targets.riscv.rvv.calls import take_vector

                placement.pieces.append(take_vector(places, parameter, leaf))
            elif parameter.byval or type.bits > 2 * step:
                placement.indirect.append(leaf)
                placement.pieces.append(places.take_word(leaf))
            elif type.kind == FLOAT and type.bits <= self.float_bits and parameter.named and places.floats:
                carrier, boxing = (F32, "nanbox") if type.bits < 32 else (type, "")
                placement.pieces.append(places.take(carrier, places.floats, leaf, 0, boxing))
            else:
                if type.bits > step and self.aligns_pairs and not (parameter.named and places.integers):
                    places.align_pair()
                for shift in range(0, type.bits, step):
                    placement.pieces.append(places.take_word(leaf, shift, parameter.extension))
        return placement

    def call(self, b: Legalizer, callee: Value, call: Call, assignment: Assignment, tail: bool) -> Route:
        if not isinstance(callee, Symbol):
            return Route(TAIL_JR if tail else JALR, [callee])
        alias = b.function.unit.local_alias(callee.source) if callee.source else ""
        return Route(TAIL if tail else CALL, [Symbol(alias, b.word, True) if alias else callee])

    def allows_tail_call(self, function: Function, callee: Value) -> bool:
        """`tail` builds the address in t1."""
        return not isinstance(callee, Symbol) or "reserve-x6" not in function.target.features

    def profile(self, b: Legalizer, routine: Symbol) -> None:
        b.libcall(routine.name, VOID, [b.build(G.RETURN_ADDRESS, b.word, [b.constant(b.word, 0)])])
