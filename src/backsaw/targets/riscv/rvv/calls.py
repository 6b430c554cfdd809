"""The psABI's vector convention. The first mask goes in v0, and each other vector in the first free group of v8 to v23.

A caller counts on no vector register. A callee keeps v1 to v7 and v24 to v31, as GCC's callers expect of any function
that takes or gives a vector, and clang's of one with `riscv_vector_cc`.
"""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.ir.types import Type, is_tuple
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.calls import Call, Parameter, Piece, Signature
from backsaw.mir.code import Access, Instr, Register, Value
from backsaw.mir.function import Function
from backsaw.mir.places import Places
from backsaw.targets.riscv.rvv.registers import MASK, SIZES, V
from backsaw.targets.riscv.rvv.steps import held_type
from backsaw.vectors.scalable import operations as S


def _take(taken: list[Register], parameter: Parameter, leaf: int) -> Register | None:
    """The fields of a tuple, which is marked `inreg`, lie in consecutive groups."""
    type, count = parameter.leaves[leaf], len(parameter.leaves) if parameter.inreg else 1
    size = SIZES[type]
    if parameter.inreg and leaf:
        return taken[leaf - count]
    for number in [0] * (type is MASK) + list(range(8, 25 - size * count, size)):
        groups = [V[size, number + at * size] for at in range(count)]
        if not any(group.mask & other.mask for group in groups for other in taken):
            taken += groups
            return groups[0]
    return None


def take_vector(places: Places, parameter: Parameter, leaf: int) -> Piece:
    """Here `places.vectors` are those that are taken."""
    register = _take(places.vectors, parameter, leaf)
    if register is None:
        raise Unsupported("these scalable vectors do not fit the registers for results")
    return Piece(parameter.leaves[leaf], register, leaf=leaf)


def is_vector_call(signature: Signature) -> bool:
    leaves = [leaf for parameter in [signature.result, *signature.parameters] for leaf in parameter.leaves]
    return signature.convention_name == "riscv_vector_cc" or any(leaf.is_scalable for leaf in leaves)


def _with_groups(parameter: Parameter) -> Parameter:
    if not any(leaf.is_scalable for leaf in parameter.leaves):
        return parameter
    made = Parameter(parameter.type, [held_type(leaf) if leaf.is_scalable else leaf for leaf in parameter.leaves])
    made.named, made.inreg = parameter.named, is_tuple(parameter.type)
    return made


def _in_registers(signature: Signature, word: Type) -> tuple[Signature, list[int]]:
    """With groups for its vectors. Also tells which leaves go by reference."""
    taken: list[Register] = []
    indirect: list[int] = []
    parameters, count = [_with_groups(parameter) for parameter in signature.parameters], 0
    for parameter in parameters:
        for at, leaf in enumerate(parameter.leaves):
            if leaf in SIZES and (not parameter.named or _take(taken, parameter, at) is None):
                if parameter.inreg:
                    raise Unsupported("a tuple of vectors that finds no registers cannot be passed by reference")
                parameter.leaves[at] = word
                indirect.append(count + at)
        count += len(parameter.leaves)
    return Signature(
        parameters, _with_groups(signature.result), signature.variadic, signature.convention_name
    ), indirect


def _place(b: Builder, type: Type, address: Value) -> tuple[list[Value], Access]:
    size = (type.element.bits + 7) // 8
    return [address, b.constant(b.word, size), S.all_set(b, type), S.all_lanes(b, type)], Access(size, size)


def prepare(function: Function) -> None:
    """Gives each signature the types of groups, and moves what finds no register through memory."""
    b = Builder(function, function.blocks[0])
    for block in function.blocks:
        b.block, instrs, block.instrs = block, block.instrs, []
        for instr in instrs:
            b.origin = instr.origin
            if instr.op is G.ARGUMENTS:
                _receive(b, instr)
            elif isinstance(instr.detail, Call) and is_vector_call(instr.detail.signature):
                _pass(b, instr, instr.detail)
            else:
                b.append(instr)


def _receive(b: Builder, instr: Instr) -> None:
    b.function.signature, indirect = _in_registers(b.function.signature, b.word)
    b.append(instr)
    for at in indirect:
        value, address = instr.defs[at], b.function.new_value(b.word)
        instr.defs[at], address.definition = address, instr
        value.replacement = b.build(S.LOAD, value.type, *_place(b, value.type, address))


def _pass(b: Builder, instr: Instr, call: Call) -> None:
    call.signature, indirect = _in_registers(call.signature, b.word)
    if not indirect:
        b.append(instr)
        return
    if call.must_tail or call.landing is not None:
        raise Unsupported("an invoke or a musttail call cannot pass scalable vectors by reference")
    call.tail = False
    saved = b.build(G.STACK_SAVE, b.word, [])
    for at in indirect:
        value = instr.args[at + 1]
        address = instr.args[at + 1] = S.allocate(b, value.type)
        place, access = _place(b, value.type, address)
        b.effect(S.STORE, [value, *place], access)
    b.append(instr)
    b.effect(G.STACK_RESTORE, [saved])


def forbid_tail_calls(function: Function) -> None:
    """No callee is known to keep the vector registers that this function must."""
    for block in function.blocks:
        for instr in block.instrs:
            if isinstance(instr.detail, Call):
                if instr.detail.must_tail:
                    raise Unsupported("a function with the vector calling convention cannot make a musttail call")
                instr.detail.tail = False
