"""The registers that belong to the program and not to the compiler."""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.machine.target import Target
from backsaw.mir.code import Register, RegisterSet


def fixed_registers(target: Target) -> RegisterSet:
    """Those that belong to the program, by features such as +reserve-x18."""
    fixed: RegisterSet | None = target.frames.fixed
    if fixed is None:
        registers: list[Register] = []
        for feature in sorted([feature for feature in target.features if feature.startswith("reserve-")]):
            name = feature.removeprefix("reserve-")
            register = target.assembly.inline_assembly().register_named(name, target.word)
            if register is None:
                raise Unsupported(f"+{feature} names no register")
            if register is target.stack_pointer or name in target.assembly.inline_assembly().return_address_names:
                raise Unsupported(f"-ffixed-{name} reserves a register that every call needs")
            registers.append(register)
        fixed = target.frames.fixed = RegisterSet(registers)
    return fixed
