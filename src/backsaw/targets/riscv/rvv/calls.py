"""The psABI's vector convention. The first mask goes in v0, and each other vector in the first free group of v8 to v23.

A caller counts on no vector register. A callee keeps v1 to v7 and v24 to v31, as GCC's callers expect of any function
that takes or gives a vector, and clang's of one with `riscv_vector_cc`.
"""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.ir.types import Type
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.calls import Call, Parameter, Piece, Signature
from backsaw.mir.code import Access, Instr, Register, Value
from backsaw.mir.function import Function
from backsaw.mir.places import Places
from backsaw.targets.riscv.rvv.registers import MASK, SIZES, V
from backsaw.targets.riscv.rvv.steps import held_type
from backsaw.vectors.scalable import operations as S


def _first_free(taken: list[Register], type: Type) -> Register | None:
    size = SIZES[type]
    for number in [0] * (type is MASK) + list(range(8, 24, size)):
        if not any(V[size, number].mask & other.mask for other in taken):
            taken.append(V[size, number])
            return taken[-1]
    return None


def take_vector(places: Places, type: Type, leaf: int) -> Piece:
    """Here `places.vectors` are those that are taken."""
    register = _first_free(places.vectors, type)
    if register is None:
        raise Unsupported("these scalable vectors do not fit the registers for results")
    return Piece(type, register, leaf=leaf)


def is_vector_call(signature: Signature) -> bool:
    leaves = [leaf for parameter in [signature.result, *signature.parameters] for leaf in parameter.leaves]
    return signature.convention_name == "riscv_vector_cc" or any(leaf.is_scalable for leaf in leaves)


def _in_registers(signature: Signature, word: Type) -> tuple[Signature, list[int]]:
    """With groups for its vectors. Also tells which leaves go by reference."""
    taken: list[Register] = []
    indirect: list[int] = []
    parameters: list[Parameter] = []
    count = 0
    for parameter in signature.parameters:
        if any(leaf.is_scalable for leaf in parameter.leaves):
            leaves = [held_type(leaf) if leaf.is_scalable else leaf for leaf in parameter.leaves]
            for at, leaf in enumerate(leaves):
                if leaf in SIZES and (not parameter.named or _first_free(taken, leaf) is None):
                    leaves[at] = word
                    indirect.append(count + at)
            parameter, is_named = Parameter(parameter.type, leaves), parameter.named
            parameter.named = is_named
        parameters.append(parameter)
        count += len(parameter.leaves)
    result = signature.result
    if any(leaf.is_scalable for leaf in result.leaves):
        result = Parameter(result.type, [held_type(leaf) if leaf.is_scalable else leaf for leaf in result.leaves])
    return Signature(parameters, result, signature.variadic, signature.convention_name), indirect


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
