"""Constraints, register names and modifiers in inline assembly."""

from collections.abc import Sequence

from backsaw.errors import Unsupported
from backsaw.ir.types import F32, F64, F128, I64, Type
from backsaw.machine.hooks import InlineAssembly
from backsaw.mir.code import CONSTANT, Register, Value
from backsaw.mir.ops import Field, Op
from backsaw.mir.syntax import show_operand
from backsaw.targets.aarch64.fields import addend, word_name
from backsaw.targets.aarch64.instructions import W, X, base
from backsaw.targets.aarch64.registers import FP, LR, SP, ZERO, D, Q
from backsaw.targets.aarch64.registers import X as GENERAL
from backsaw.targets.aarch64.system_registers import system_move

_NAMES = {f"{letter}{one.number}": one for letter in "xwr" for one in GENERAL} | {"fp": FP, "lr": LR}
_NAMES |= {f"{letter}{one.number}": one for letter in "vqdshbz" for one in D} | {"sp": SP, "wsp": SP}
_VECTOR_CLASSES = {"w": -1, "x": 0xFFFF, "y": 0xFF}
_GENERAL_CLASSES = {"r": -1, "Uci": 0x0F00, "Ucj": 0xF000}
_CONDITIONS = "eq ne cs hs cc lo mi pl vs vc hi ls ge lt gt le"
# The fields that take each kind of constant.
_CONSTANTS = {"I": [addend], "K": [W.mask], "L": [X.mask]}
_CONSTANTS |= {code: [op.args[0] for op in (w.movz, w.movn, w.mov_mask)] for code, w in [("M", W), ("N", X)]}


class Aarch64InlineAssembly(InlineAssembly):
    address_register = base
    set_number = "mov {0}, #{1}"
    jump = "b {0}"
    branch_reach = 1 << 15  # tbz's
    memory_codes = (*InlineAssembly.memory_codes, "Q")
    symbol_codes = (*InlineAssembly.symbol_codes, "S")
    modifiers = "wxbhsdqH"
    comment = "//"
    return_address_names = ("lr", "x30", "w30", "r30")

    def __init__(self, has_floats: bool) -> None:
        self.has_floats = has_floats

    def register_for(self, code: str, type: Type) -> Field | None:
        if code in _GENERAL_CLASSES:
            return Field(code, type=I64, registers=_GENERAL_CLASSES[code])
        if code not in _VECTOR_CLASSES or not self.has_floats or type.bits > 128:
            return None
        held = F128 if type.bits > 64 else F64 if type.bits > 32 else F32
        return Field(code, type=held, registers=_VECTOR_CLASSES[code])

    def register_named(self, name: str, type: Type) -> Register | None:
        register = _NAMES.get(name)
        if register is None or register.type is I64:
            return register
        return None if not self.has_floats else Q[register.number] if type.bits > 64 else register

    def clobbered_by(self, name: str) -> Sequence[Register]:
        register = self.register_named(name, I64)
        return [] if register is None or register is SP else [register]

    def accepts(self, code: str, number: int) -> bool:
        if code in ("Z", "z", "Y"):
            return number == 0
        return addend.fits(-number) if code == "J" else any(field.fits(number) for field in _CONSTANTS.get(code, []))

    def system_register(self, name: str, writes: bool) -> Op | None:
        return system_move(name, writes)

    def read_flag(self, condition: str, operand: int) -> str:
        return f"cset ${{{operand}:x}}, {condition}" if condition in _CONDITIONS.split() else ""

    def show(self, values: list[Value], modifier: str) -> str:
        value = values[0]
        if modifier == "H":
            if len(values) < 2:
                raise Unsupported("the modifier H needs an operand of two registers")
            value = values[1]
        if value.kind == CONSTANT and value.number == 0 and modifier in ("w", "x"):
            value = ZERO
        if not isinstance(value, Register):
            return show_operand(value)
        if value.type is I64:
            return word_name(value) if modifier == "w" else value.name
        return f"{modifier if modifier in tuple('bhsdq') else 'v'}{value.number}"

    def show_memory(self, base: Value, code: str, modifier: str) -> str:
        return f"[{show_operand(base)}]"
