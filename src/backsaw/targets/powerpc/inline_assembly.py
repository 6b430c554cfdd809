"""Constraints, register names and modifiers in inline assembly. As with GCC, a register is written as its number."""

from collections.abc import Sequence

from backsaw.ir.types import F32, F64, F128, Type
from backsaw.machine.hooks import InlineAssembly
from backsaw.mir.code import Register, Value
from backsaw.mir.ops import Field
from backsaw.mir.syntax import show_operand
from backsaw.targets.powerpc.instructions import base
from backsaw.targets.powerpc.registers import CTR, KEPT_FIELDS, LR, SP, F, R, V

_NAMES = {register.name: register for register in R + F + V} | {"sp": SP}
_NAMES |= {
    f"{prefix}{register.number}": register for prefix, bank in (("", R), ("x", R), ("vs", F)) for register in bank
}
_NAMES |= {f"vs{32 + register.number}": register for register in V}
_SPECIAL = {"lr": LR, "lr8": LR, "ctr": CTR, "ctr8": CTR} | dict.fromkeys(["cr", "cr2", "cr3", "cr4"], KEPT_FIELDS)
_CONSTANTS = {"I": range(-0x8000, 0x8000), "K": range(0x10000), "O": range(1), "P": range(-0x7FFF, 0x8001)}
_CONSTANTS |= dict.fromkeys("JL", range(-(1 << 31), 1 << 31, 0x10000)) | {"M": range(32, 1 << 128)}


class PowerPcInlineAssembly(InlineAssembly):
    address_register = base
    set_number = "li %{0}, {1}"
    jump = "b {0}"
    branch_reach = 1 << 15
    memory_codes = (*InlineAssembly.memory_codes, "Z", "Q", "Zy", "es")
    modifiers = "ILUXxy"
    return_address_names = ("lr", "lr8")

    def __init__(self, word: Type, features: frozenset[str]) -> None:
        self.word = word
        self.has_vectors = "altivec" in features

    def register_for(self, code: str, type: Type) -> Field | None:
        if code in ("r", "b"):
            return Field(code, type=self.word)
        if code in ("v", "wa") and type.bits == 128 and self.has_vectors:
            return Field(code, type=F128)
        if code in ("f", "d", "wa", "ws", "ww"):
            return Field(code, type=F32 if type is F32 else F64)
        return None

    def register_named(self, name: str, type: Type) -> Register | None:
        register = _NAMES.get(name)
        return None if register in V and not self.has_vectors else register

    def clobbered_by(self, name: str) -> Sequence[Register]:
        register = _SPECIAL.get(name) or self.register_named(name, self.word)
        return [] if register is None else [register]

    def accepts(self, code: str, number: int) -> bool:
        return number > 0 and number.bit_count() == 1 if code == "N" else number in _CONSTANTS.get(code, ())

    def show(self, values: list[Value], modifier: str) -> str:
        value = values[-1] if modifier == "L" else values[0]
        if modifier == "I":  # completes a mnemonic, as in add%I2
            return "" if isinstance(value, Register) else "i"
        if isinstance(value, Register):
            return str(value.number + (32 if modifier == "x" and value in V else 0))
        return show_operand(value)

    def show_memory(self, base: Value, code: str, modifier: str) -> str:
        """The address is always one register, so no mnemonic needs its update or indexed form."""
        if modifier in ("U", "X"):
            return ""
        return f"0, {base.number}" if modifier == "y" else f"{4 if modifier == 'L' else 0}({base.number})"
