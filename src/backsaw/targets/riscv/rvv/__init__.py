"""The vector extension, V. A function without vectors loads only this file, the registers and the state."""

from collections.abc import Callable
from importlib import import_module

from backsaw.ir.code import Instruction
from backsaw.ir.values import INLINE_ASM
from backsaw.machine.target import Target
from backsaw.mir.builder import Builder
from backsaw.mir.code import RegisterSet
from backsaw.mir.function import Function
from backsaw.targets.riscv.rvv.registers import BANKS, SINGLES
from backsaw.targets.riscv.rvv.state import State
from backsaw.translate.translator import Translator


def _translate(t: Builder, instruction: Instruction) -> bool:
    from backsaw.vectors.scalable.translation import translate

    assert isinstance(t, Translator)
    if instruction.call is not None and instruction.operands[0].kind == INLINE_ASM:
        from backsaw.targets.riscv.rvv.operands import translate_statement

        translate_statement(t, instruction)
        return True
    return translate(t, instruction, "riscv.")


def _select(function: Function) -> None:
    if function.is_scalable or function.signature.convention_name == "riscv_vector_cc" or function.has_vectors():
        from backsaw.targets.riscv.rvv.driver import use_unit

        use_unit(function)


def _if_used(module: str, name: str) -> Callable[[Function], None]:
    def run(function: Function) -> None:
        if function.record(State).is_used:
            getattr(import_module(f"{__name__}.{module}"), name)(function)

    return run


def add_unit(target: Target) -> None:
    target.banks += BANKS
    target.bank_of |= {type: bank for bank in BANKS for type in bank.types}
    target.call_clobbers = RegisterSet(target.call_clobbers.registers + SINGLES)
    target.added_registers += SINGLES
    target.scalable = _translate
    target.lowered_intrinsics = f"{__name__}.intrinsics"
    target.add_pass("protect", _select, "vectors", keeps_uses=True)
    target.add_pass("sink", _if_used("lengths", "set_lengths"), "vector-lengths", keeps_uses=True)
    target.add_pass("sink", _if_used("frame", "prepare"), "vector-registers", keeps_uses=True)
    target.add_pass("merge-tails", _if_used("frame", "place_spills"), "vector-slots", keeps_uses=True)
    target.add_pass("merge-tails", _if_used("lengths", "allow_moves"), "vector-moves", keeps_uses=True)
