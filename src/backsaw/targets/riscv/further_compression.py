"""Zcb's 16-bit forms, and Zcmp's instructions. GNU as 2.40 knows neither, so passes choose them for text too.

    mv s0, a0; mv s1, a1              becomes    cm.mvsa01 s0, s1
    mv a0, s2; mv a1, s0              becomes    cm.mva01s s2, s0
    li a0, 0; cm.popret {ra}, 16      becomes    cm.popretz {ra}, 16

Needs: expanded code.
Spoils: what is known of each operation, as later passes see the short forms.
"""

from backsaw.ir.types import I32
from backsaw.late.shorten import Shortening
from backsaw.machine.target import Target
from backsaw.mir import generic as G
from backsaw.mir.code import ORDINARY, Instr, Register, RegisterSet, Value
from backsaw.mir.dependence import Crossed
from backsaw.mir.encoding import show_encoded
from backsaw.mir.function import Function
from backsaw.mir.means import low
from backsaw.mir.ops import BRANCHES, CALLS, EFFECTS, LOADS, RETURNS, STOPS, STORES, Field, Op
from backsaw.mir.physical import units_read, units_written
from backsaw.targets.riscv import instructions as R
from backsaw.targets.riscv.assembly import RiscvAssembly, spell, spell_branch
from backsaw.targets.riscv.compression import popular_first, popular_second, same, zero
from backsaw.targets.riscv.registers import ARGUMENTS, SAVED, ZERO

A0, A1 = ARGUMENTS[:2]
WINDOW = 6  # instructions that one search looks at
_SPELLED = show_encoded(spell, spell_branch)


def zcb_forms(target: Target) -> Shortening:
    shortening = Shortening()
    named = {op.name: op for op in target.assembly.instructions}
    result, base, value = popular_first.but("rd"), popular_first.but("rs1"), popular_second.but("rs2")

    def form(long: Op, short: Op) -> None:
        short.show = _SPELLED
        shortening.add(long, short)

    def unary(long: Op, name: str, code: int, means: object, *rest: Field) -> None:
        form(long, Op(f"c.{name} {{rd}}", [result], [same, *rest], 0x9C61 | code << 2, size=2, means=means))

    byte = Field("imm", [(0, 1, 6), (1, 1, 5)], low=0, high=3)
    half = Field("imm", [(1, 1, 5)], low=0, high=2, step=2)
    for long, bits, offset, kind in [
        (R.LBU, 0x8000, byte, G.ZEXTLOAD),
        (R.LHU, 0x8400, half, G.ZEXTLOAD),
        (R.LH, 0x8440, half, G.SEXTLOAD),
    ]:
        means = kind(G.ADD(base, offset)).sized(offset.step)
        form(long, Op(f"c.{long.syntax}", [value.but("rd")], [base, offset], bits, LOADS, size=2, means=means))
    for long, bits, offset in [(R.SB, 0x8800, byte), (R.SH, 0x8C00, half)]:
        means = G.STORE(value, G.ADD(base, offset)).sized(offset.step)
        form(long, Op(f"c.{long.syntax}", [], [value, base, offset], bits, STORES, size=2, means=means))
    unary(R.ANDI, "zext.b", 0, G.AND(same, 0xFF), Field("mask", low=0xFF, high=0xFF))
    unary(R.XORI, "not", 5, G.XOR(same, -1), Field("mask", low=-1, high=-1))
    if "zbb" in target.features:
        unary(named["sext.b"], "sext.b", 1, G.SEXT_INREG(same, 8))
        unary(named["zext.h"], "zext.h", 2, G.AND(same, 0xFFFF))
        unary(named["sext.h"], "sext.h", 3, G.SEXT_INREG(same, 16))
    if "add.uw" in named:
        unary(named["add.uw"], "zext.w", 4, G.ZEXT(low(same)), zero)
    if "zmmul" in target.features:
        means = G.MUL(same, value)
        form(R.MUL, Op("c.mul {rd}, {rs2}", [result], [same, value], 0x9C41, size=2, commutative=True, means=means))
    return shortening


def _show_list(count: Value) -> str:
    return "{ra}" if count.number == 1 else "{ra, s0}" if count.number == 2 else f"{{ra, s0-s{count.number - 2}}}"


def _stack_op(name: str, bits: int, flags: int) -> Op:
    """Its operands are how many registers it moves, its whole step, and what that has beyond the least."""
    count = Field("list", [(0, 4, 4)], low=1, high=13, encode=lambda count: min(count + 3, 15), show=_show_list)
    fields = [count, Field("step"), Field("extra", [(4, 2, 2)], low=0, high=48, step=16)]
    syntax = f"cm.{name} {{list}}, {'-' * (name == 'push')}{{step}}"
    return Op(syntax, [], fields, bits, flags | EFFECTS, size=2, show=_SPELLED)


PUSH, POP = _stack_op("push", 0xB802, STORES), _stack_op("pop", 0xBA02, LOADS)
POP_AND_RETURN = _stack_op("popret", 0xBE02, LOADS | RETURNS | STOPS)
_POP_AND_RETURN_ZERO = _stack_op("popretz", 0xBC02, LOADS | RETURNS | STOPS)
STACK_OPS = [PUSH, POP, POP_AND_RETURN, _POP_AND_RETURN_ZERO]

_PAIRABLE = RegisterSet(SAVED[:8])
_saved = [
    Field(name, [(0, 3, position)], type=I32, registers=sum(1 << one.number for one in _PAIRABLE.registers))
    for name, position in [("r1s", 7), ("r2s", 2)]
]
_arguments = [Field(one.name, type=I32, registers=1 << one.number) for one in (A0, A1)]
_TO_SAVED = Op("cm.mvsa01 {r1s}, {r2s}", _saved, _arguments, 0xAC22, size=2, means=_arguments)
_TO_ARGUMENTS = Op("cm.mva01s {r1s}, {r2s}", _arguments, _saved, 0xAC62, size=2, means=_saved)


def _half_of(move: Instr) -> tuple[Op, int] | None:
    """The paired move that this one could be part of, and which part."""
    if move.op is R.MV and move.role == ORDINARY:
        for op, argument, other in [(_TO_SAVED, move.args[0], move.result), (_TO_ARGUMENTS, move.result, move.args[0])]:
            if argument in (A0, A1) and isinstance(other, Register) and _PAIRABLE.overlaps(other):
                return op, int(argument is A1)
    return None


def _is_barrier(instr: Instr) -> bool:
    return instr.op.generic or instr.op.flags & (BRANCHES | CALLS | RETURNS | EFFECTS) != 0


def _pair_from(function: Function, instrs: list[Instr], start: int, op: Op, part: int) -> None:
    """The other half moves up."""
    first, crossed = instrs[start], Crossed(function.target)
    crossed.add(first)
    for second in instrs[start + 1 : start + WINDOW]:
        if _half_of(second) == (op, 1 - part) and crossed.lets_pass(second):
            moves = [second, first] if part else [first, second]
            first.op, first.defs, first.args = op, [one.result for one in moves], [one.args[0] for one in moves]
            del instrs[instrs.index(second, start)]
            if function.locations is not None:
                function.locations.joined(first, second)
            return
        if _is_barrier(second):
            return
        crossed.add(second)


def _return_zero(instrs: list[Instr]) -> None:
    """Only the epilogue's frame rules may stand between, as a label would let others in."""
    for instr in instrs[-2 : -2 - WINDOW : -1]:
        if (units_read(instr) | units_written(instr)) & A0.mask or (_is_barrier(instr) and instr.op is not G.DIRECTIVE):
            if instr.op in (R.MV, R.LI) and instr.result is A0 and (instr.args[0] is ZERO or instr.args[0].equals(0)):
                instrs.remove(instr)
                leaving = instrs[-1]
                leaving.op, leaving.args = _POP_AND_RETURN_ZERO, [arg for arg in leaving.args if arg is not A0]
                leaving.defs.append(A0)
            return


def fuse_moves(function: Function) -> None:
    if not function.level:
        return
    for block in function.blocks:
        instrs = block.instrs
        for index, instr in enumerate(instrs):  # which loses only later ones
            if half := _half_of(instr):
                _pair_from(function, instrs, index, *half)
        if instrs and instrs[-1].op is POP_AND_RETURN:
            _return_zero(instrs)


def add_passes(target: Target) -> None:
    if "zcmp" in target.features:
        target.add_instructions(_TO_SAVED, _TO_ARGUMENTS)
        target.add_pass("expand", fuse_moves, "fuse-moves")
    if "zcb" in target.features:
        shortening, assembly = zcb_forms(target), target.assembly
        assert isinstance(assembly, RiscvAssembly)
        assembly.zcb_forms = shortening.forms
        target.add_instructions(*(form for forms in shortening.forms.values() for form in forms))
        target.add_pass("expand", shortening.apply, "shorten-zcb")
