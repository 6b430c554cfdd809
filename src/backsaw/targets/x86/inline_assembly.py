"""Constraints, register names and modifiers in inline assembly."""

from __future__ import annotations

from collections.abc import Sequence

from backsaw.errors import Unsupported
from backsaw.ir.types import F32, F64, F80, F128, I32, I64, Type
from backsaw.machine.hooks import InlineAssembly
from backsaw.mir.code import CONSTANT, Register, Value
from backsaw.mir.ops import Field
from backsaw.mir.syntax import show_operand
from backsaw.targets.x86 import fields as F
from backsaw.targets.x86.registers import NAMES, XMM, R

_HIGH_BYTES = ["ah", "ch", "dh", "bh"]
_INTEGERS = {name: R[number] for names in NAMES.values() for number, name in enumerate(names)}
_VECTORS = {f"{letter}mm{register.number}": register for letter in "xyz" for register in XMM}
_WHOLE = [Register(one.name, F128, one.number, one.units, one.dwarf) for one in XMM]  # so that no value is split
_INTEGER_CLASSES = {"r": -1, "q": -1, "l": -1, "R": 0xFF, "Q": 0xF, "a": 1, "c": 2, "d": 4, "b": 8, "S": 64, "D": 128}
_VECTOR_CLASSES = {"x": -1, "v": -1, "Yi": -1, "Yt": -1, "Y2": -1, "Yz": 1}
_WIDTHS = {"b": 8, "w": 16, "k": 32, "q": 64}
_CONSTANTS = {
    "I": range(32),
    "J": range(64),
    "K": range(-128, 128),
    "L": (0xFF, 0xFFFF, 0xFFFFFFFF),
    "M": range(4),
    "N": range(256),
    "O": range(128),
    "e": range(F.LEAST, F.MOST + 1),
    "Z": range(1 << 32),
}
_DEPTHS = {"t": 0, "st": 0, "st(0)": 0, "u": 1, "st(1)": 1}
_X87_SUFFIXES = {F32: "s", F64: "l", F80: "t"}
_OTHER_CONDITIONS = "c nc z nz na nae nb nbe ng nge nl nle pe po"


class X86InlineAssembly(InlineAssembly):
    address_register = F.base
    set_number = "movq ${1}, %{0}"
    jump = "jmp {0}"
    branch_reach = 1 << 31
    symbol_codes = (*InlineAssembly.symbol_codes, "Ws")
    modifiers = "bhwkqxtgHPpVA"
    drop_stacked = "fstp %st(0)"

    def register_for(self, code: str, type: Type) -> Field | None:
        if code in _INTEGER_CLASSES and type is not F80:
            return Field(code, type=I32 if type.bits <= 32 else I64, registers=_INTEGER_CLASSES[code])
        if code in _VECTOR_CLASSES and type.bits <= 128 and type is not F80:
            carrier = F32 if type.bits <= 32 else F64 if type.bits <= 64 else F128
            return Field(code, type=carrier, registers=_VECTOR_CLASSES[code])
        return None

    def register_named(self, name: str, type: Type) -> Register | None:
        vector = _VECTORS.get(name)
        if vector is None:
            return _INTEGERS.get(name) if type.bits <= 64 else None
        return vector if type.bits <= 64 else _WHOLE[vector.number] if type.bits <= 128 else None

    def clobbered_by(self, name: str) -> Sequence[Register]:
        register = R[_HIGH_BYTES.index(name)] if name in _HIGH_BYTES else self.register_named(name, I64)
        return [] if register is None else [register]

    def accepts(self, code: str, number: int) -> bool:
        return number in _CONSTANTS.get(code, ())

    def usual_modifier(self, type: Type) -> str:
        return next((letter for letter, bits in _WIDTHS.items() if type.bits <= bits), "q")

    def read_flag(self, condition: str, operand: int) -> str:
        if condition not in F.CONDITIONS and condition not in _OTHER_CONDITIONS.split():
            return ""
        return f"set{condition} ${{{operand}:b}}\n\tmovzbl ${{{operand}:b}}, ${{{operand}:k}}"

    def show(self, values: list[Value], modifier: str) -> str:
        value = values[0]
        if not isinstance(value, Register):
            if modifier == "a" and value.kind != CONSTANT:
                return f"{show_operand(value)}(%rip)"
            return show_operand(value) if modifier and modifier in "acnPp" else "$" + show_operand(value)
        if value.type is not I64:
            return f"%{ {'t': 'y', 'g': 'z'}.get(modifier, 'x') }mm{value.number}"
        if modifier == "h":
            if value.number >= len(_HIGH_BYTES):
                raise Unsupported(f"{value.name} has no second byte to name; use the constraint Q")
            return "%" + _HIGH_BYTES[value.number]
        return {"V": "", "A": "*%"}.get(modifier, "%") + NAMES[_WIDTHS.get(modifier, 64)][value.number]

    def show_memory(self, base: Value, code: str, modifier: str) -> str:
        return f"{'8' if modifier == 'H' else ''}(%{show_operand(base)})"

    def stack_depth(self, name: str) -> int:
        return _DEPTHS.get(name, -1)

    def show_stacked(self, depth: int) -> str:
        return f"%st({depth})" if depth else "%st"

    def move_stacked(self, type: Type, operand: int, pops: bool) -> str:
        if type not in _X87_SUFFIXES:
            raise Unsupported(f"the x87's stack cannot hold {type.name}")
        return f"{'fstp' if pops else 'fld'}{_X87_SUFFIXES[type]} ${{{operand}}}"

    def size_of(self, statement: str) -> int:
        return 15
