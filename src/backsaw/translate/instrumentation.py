"""The calls that -pg and -finstrument-functions ask for, at a function's entry and before its returns."""

from __future__ import annotations

from typing import Final

from backsaw.errors import Unsupported
from backsaw.ir.types import VOID
from backsaw.mir import generic as G
from backsaw.mir.calls import Call, Parameter, Signature
from backsaw.translate.translator import Translator

_COUNTERS: Final = ["mcount", "_mcount", "__mcount", ".mcount", "__gnu_mcount_nc"]
_TRACERS: Final = ["__cyg_profile_func_enter", "__cyg_profile_func_exit"]


def call_hook(t: Translator, name: str) -> None:
    """The routine's name says what it expects."""
    name = "__gnu_mcount_nc" if name == "llvm.arm.gnu.eabi.mcount" else name.removeprefix("\x01")
    if name not in _COUNTERS and name not in _TRACERS and name != "__cyg_profile_func_enter_bare":
        raise Unsupported(f"unknown instrumentation routine {name!a}")
    args = [t.function.symbol, t.build(G.RETURN_ADDRESS, t.word, [t.constant(t.word, 0)])] if name in _TRACERS else []
    call = Call(Signature([Parameter(t.word, [t.word]) for _ in args], Parameter(VOID, []), False, ""))
    call.profiles = name in _COUNTERS
    t.effect(G.CALL, [t.unit.symbol(name), *args], None, call)
