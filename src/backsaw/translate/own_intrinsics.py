"""An intrinsic that a target or a plug-in declares is one instruction. A call must agree with its fields."""

from __future__ import annotations

from importlib import import_module

from backsaw.errors import Unsupported
from backsaw.ir.code import Instruction
from backsaw.ir.types import FLOAT, INTEGER, OPAQUE, Type, integer
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Symbol, Value, immediate
from backsaw.mir.ops import Field, Op
from backsaw.translate.translator import Translator
from backsaw.translate.use import Use


def translate_own(t: Translator, op: Op, instruction: Instruction) -> None:
    assert instruction.call is not None
    name, types = instruction.operands[0].name, t.leaf_types(instruction.type)
    given = [
        (leaf, attributes.extension)
        for operand, attributes in zip(instruction.operands[1:], instruction.call.arguments, strict=True)
        for leaf in t.leaves(operand)
    ]
    if name == "llvm.eh.sjlj.setjmp":
        frame = t.function.frame
        frame.returns_twice = frame.has_builtin_setjmp = frame.needs_frame_pointer = True
    if op.generic:
        t.define_leaves(instruction.result, t.build_many(op, types, [leaf for leaf, _ in given]))
        return
    if len(given) != len(op.args):
        raise Unsupported(f"{name} takes {_counted(len(op.args), 'argument')}, not {len(given)}")
    if len(types) > len(op.defs):
        raise Unsupported(f"{name} gives {_counted(len(op.defs), 'result')}, not {len(types)}")
    args = [
        _source(t, op.args[index], leaf, extension, f"argument {index + 1} of {name}")
        for index, (leaf, extension) in enumerate(given)
    ]
    held = [_register_type(t, op.defs[index], type, f"the result of {name}") for index, type in enumerate(types)]
    results = t.build_many(op, held + [field.type for field in op.defs[len(types) :]], args)
    t.define_leaves(instruction.result, [_result(t, results[index], type) for index, type in enumerate(types)])


def translate_lowered(t: Translator, name: str, instruction: Instruction) -> bool:
    """One that the target builds from other operations.

    Its table gives the types, result first, and a function; or else a `Handler`, which checks the types itself.
    """
    module = t.target.lowered_intrinsics
    entry = import_module(module).INTRINSICS.get(name) if module else None
    if entry is None:
        return False
    if callable(entry):
        Use(t, name, instruction).translate_by(entry)
        return True
    types: list[Type] = entry[0]
    if [instruction.type] + [operand.type for operand in instruction.operands[1:]] != types:
        raise Unsupported(f"llvm.{name} must have the type {types[0]} ({', '.join([one.name for one in types[1:]])})")
    result: Value | None = entry[1](t, [t.value(operand) for operand in instruction.operands[1:]])
    if result is not None:
        t.define(instruction.result, result)
    return True


def _result(t: Translator, value: Value, type: Type) -> Value:
    if type.count:
        return t.bitcast(_result(t, value, value.type if value.type.kind == FLOAT else integer(type.bits)), type)
    split = t.target.bank_of[value.type].split
    if split is None:
        return t.convert(G.TRUNC, value, type)
    words = t.build_many(split, [t.word] * len(split.defs), [value])
    return words[0] if len(words) == 1 else t.build(G.MERGE, type, words)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _as_scalar(field: Field, type: Type) -> Type:
    """A vector travels as its bytes."""
    if not type.count:
        return type
    if field.type.kind != FLOAT:
        return integer(type.bits)
    return field.type if field.type.bits == type.bits else type


def _register_type(t: Translator, field: Field, type: Type, what: str) -> Type:
    """A narrow integer takes a whole word."""
    type = _as_scalar(field, type)
    if field.type.kind == OPAQUE and type is integer(field.type.bits):  # of an added register file
        return field.type
    held = t.word if type.kind == INTEGER and type.bits < t.word.bits else type
    bank = t.target.bank_of.get(held)
    if bank is None or bank is not t.target.bank_of.get(field.type):
        raise Unsupported(f"{what} has type {type}, which the register `{field.name}` cannot hold")
    return held


def _source(t: Translator, field: Field, value: Value, extension: str, what: str) -> Value:
    if field.is_register:
        type = _register_type(t, field, value.type, what)
        if value.type.count:
            value, extension = t.bitcast(value, _as_scalar(field, value.type)), "zeroext"
        join = t.target.bank_of[type].join
        if join is not None:
            count = len(join.args)
            return t.build(join, type, [value] if count == 1 else t.build_many(G.UNMERGE, [t.word] * count, [value]))
        if extension:
            return t.convert(G.SEXT if extension == "signext" else G.ZEXT, value, type)
        if value.type in t.target.bank_of or field.reads <= value.type.bits:
            return t.convert(G.ANYEXT, value, type)
        raise Unsupported(f"{what} has type {value.type}, which needs signext or zeroext to fill a register")
    if isinstance(value, Symbol) and value.modifier in field.relocations:
        return value
    if value.kind != CONSTANT:
        raise Unsupported(f"{what} must be a constant")
    for number in (value.number, value.unsigned):
        if field.fits(number):
            return immediate(number)
    raise Unsupported(f"{what} is {value.number}, which does not fit the field `{field.name}`")
