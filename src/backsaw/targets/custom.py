"""The opcodes that an ISA leaves to its users."""

from collections.abc import Callable

from backsaw.errors import Unsupported
from backsaw.mir.ops import Field, Op


class Custom:
    """Declares an instruction with one result and one or two registers for sources, in the `code`th free opcode."""

    def __init__(
        self, rd: Field, rs1: Field, rs2: Field, count: int, bits: Callable[[int], int], prefix: str = ""
    ) -> None:
        self.fields = [rd, rs1, rs2]
        self.count = count
        self.bits = bits
        self.prefix = prefix  # of a register, in assembly

    def __call__(self, name: str, code: int, *, means: object = None, sources: int = 2, flags: int = 0) -> Op:
        if not 0 <= code < self.count or sources not in (1, 2):
            raise Unsupported(f"`{name}` needs a code from 0 to {self.count - 1}, and 1 or 2 sources")
        fields = self.fields[: 1 + sources]
        operands = ", ".join(f"{self.prefix}{{{field.name}}}" for field in fields)
        return Op(f"{name} {operands}", fields[:1], fields[1:], self.bits(code), flags, means=means)
