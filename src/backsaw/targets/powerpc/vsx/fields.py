"""The operands of vector instructions, and how one is declared from them."""

from backsaw.ir.types import F128, Type
from backsaw.mir.ops import LOADS, STORES, Field, Op
from backsaw.targets.powerpc.instructions import base, rb

_POSITIONS = {"t": 21, "a": 16, "b": 11, "c": 6}
UPPER_BITS = {"t": 1, "a": 4, "b": 2}  # where VSX keeps the sixth bit of each register's number


def vector(name: str) -> Field:
    return Field(name, [(0, 5, _POSITIONS[name])], type=F128)


def extended(name: str, type: Type = F128) -> Field:
    """VSX numbers the float registers from 0, and the vector registers from 32."""
    first = 32 * (type is F128)
    return Field(name, [(0, 5, _POSITIONS[name])], type=type, show=lambda register: f"vs{first + register.number}")


def declare(name: str, bits: int, defs: list[Field], args: list[Field], flags: int = 0, operands: str = "") -> Op:
    written = [field for field in defs + args if field.tied < 0]
    bits |= sum(UPPER_BITS[field.name] for field in written if field.show and field.type is F128)
    operands = operands or ", ".join(f"{'%' * field.is_register}{{{field.name}}}" for field in written)
    return Op(f"{name} {operands}", defs, args, bits, flags)


def access(name: str, code: int, is_indexed: bool = True) -> Op:
    """At the sum of two registers, or at one. VSX's have an x before any v."""
    value, address = [extended("t") if name.startswith(("lx", "stx")) else vector("t")], [base] * is_indexed + [rb]
    bits, operands = 31 << 26 | code << 1, "" if is_indexed else "%{t}, 0, %{rb}"
    if name[0] == "l":
        return declare(name, bits, value, address, 0 if name.startswith("lvs") else LOADS, operands)
    return declare(name, bits, [], value + address, STORES, operands)
