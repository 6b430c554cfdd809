"""Calls to the C library that stand for intrinsics."""

from __future__ import annotations

from backsaw.ir.types import Type
from backsaw.mir import generic as G
from backsaw.mir.calls import Call, Parameter, Signature
from backsaw.mir.code import Value
from backsaw.translate.translator import Translator


def math_routine(t: Translator, name: str, result: Type) -> str:
    """C's `long` is a word, so a wider result needs the routine for `long long`."""
    return "l" + name if (name == "lrint" or name == "lround") and result.element.bits > t.word.bits else name


def call_routine(t: Translator, name: str, result: Type, args: list[Value], may_throw: bool = False) -> list[Value]:
    """With C's convention. A narrow argument is unsigned."""
    parameters = [Parameter(arg.type, [arg.type], "zeroext" if arg.type.bits < 32 else "") for arg in args]
    call = Call(Signature(parameters, Parameter(result, t.leaf_types(result)), False, ""))
    call.may_throw = may_throw
    return t.build_many(G.CALL, t.leaf_types(result), [t.unit.symbol(name), *args], None, call)
