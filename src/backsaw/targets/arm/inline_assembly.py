"""Constraints, register names and modifiers in inline assembly."""

from collections.abc import Sequence

from backsaw.errors import Unsupported
from backsaw.ir.types import F32, F64, I32, Type
from backsaw.machine.hooks import InlineAssembly
from backsaw.mir.code import CONSTANT, Register, Value
from backsaw.mir.function import signed
from backsaw.mir.ops import Field
from backsaw.mir.syntax import show_operand
from backsaw.targets.arm.fields import LOW, modified_immediates
from backsaw.targets.arm.isa import Isa
from backsaw.targets.arm.registers import QUAD, D, Q, R, S

_NAMES = {register.name: register for register in R + S + D + Q} | {f"r{register.number}": register for register in R}
_NAMES |= {"sb": R[9], "sl": R[10], "fp": R[11], "ip": R[12]}
_THUMB1_CONSTANTS = {"I": range(256), "J": range(-255, 0), "L": range(-7, 8), "M": range(0, 1021, 4)}
_THUMB1_CONSTANTS |= {"N": range(32), "O": range(-508, 509, 4)}


class ArmInlineAssembly(InlineAssembly):
    jump = "b {0}"
    memory_codes = (*InlineAssembly.memory_codes, "Q", "Um", "Un", "Uq", "Us", "Ut", "Uv", "Uy")
    modifiers = "BHLPQRefmq"
    comment = "@"
    return_address_names = ("lr", "r14")

    def __init__(self, isa: Isa) -> None:
        self.core = isa.core
        self.address_register = isa.rd
        self.set_number = "movs {0}, {1}"
        self.branch_reach = 0 if self.core.thumb else 1 << 25  # Thumb has branches that only reach a stub

    def register_for(self, code: str, type: Type) -> Field | None:
        core = self.core
        if code in ("w", "t", "x") and type.bits == 128 and core.has_vectors:
            return Field(code, type=QUAD, registers={"w": -1, "t": 0xFF, "x": 0xF}[code])
        if code in ("w", "t", "x"):
            float_type = F32 if type.bits <= 32 else F64
            if not (core.has_doubles if float_type is F64 else core.vfp) or type.bits > 64:
                return None
            return Field(
                code, type=float_type, registers=(0xFFFF if float_type is F32 else 0xFF) if code == "x" else -1
            )
        classes = {"r": -1, "l": LOW if core.thumb else -1, "Te": 0x5555, "To": 0x0AAA}
        classes |= {"h": 0x5F00} if core.thumb and core.has_thumb2 else {}
        return Field(code, type=I32, registers=classes[code]) if code in classes else None

    def register_named(self, name: str, type: Type) -> Register | None:
        register = _NAMES.get(name)
        if register in Q and not self.core.has_vectors:
            return None
        return register if register is not None and (register.type is I32 or self.core.vfp) else None

    def clobbered_by(self, name: str) -> Sequence[Register]:
        number = int(name[1:]) if name[1:].isdecimal() else 0
        if (name[:1] == "q" and number >= 8) or (name[:1] == "d" and number >= 16):
            return Q[number >> (name[0] == "d") :][:1] if self.core.has_vectors else []
        if name[:1] == "q" and name[1:].isdecimal():
            return D[2 * number :][:2] if self.core.vfp else []
        register = self.register_named(name, I32)
        return [] if register is None else [register]

    def accepts(self, code: str, number: int) -> bool:
        if self.core.is_thumb1:
            is_shifted_byte = code == "K" and number > 0 and number // (number & -number) < 256
            return is_shifted_byte or number in _THUMB1_CONSTANTS.get(code, ())
        wanted = {"I": number, "K": ~number, "L": -number}
        if code in wanted:
            return signed(wanted[code], 32) in modified_immediates(self.core.thumb)
        is_power = code == "M" and number & (number - 1) == 0
        return is_power or number in {"J": range(-4095, 4096), "M": range(33), "j": range(65536)}.get(code, ())

    def show(self, values: list[Value], modifier: str) -> str:
        value = values[0]
        if value.kind == CONSTANT:
            number = value.number
            bare = {"B": str(~number), "L": str(number & 0xFFFF), "c": str(number), "a": str(number)}
            return bare.get(modifier, f"#{number}")
        if modifier in ("e", "f"):
            if value.type is not QUAD:
                raise Unsupported(f"the modifier {modifier} needs a q register")
            return f"d{2 * value.number + (modifier == 'f')}"
        if modifier in ("H", "R"):
            if len(values) < 2:
                raise Unsupported(f"the modifier {modifier} needs an operand of two words")
            value = values[1]
        return show_operand(value)

    def show_memory(self, base: Value, code: str, modifier: str) -> str:
        return show_operand(base) if modifier == "m" else f"[{show_operand(base)}]"
