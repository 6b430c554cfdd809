"""Operands of LLVM IR instructions: locals and constants."""

from __future__ import annotations

from typing import Final, final

from backsaw.ir.types import Type

LOCAL: Final = 0  # `number` is dense within the function; parameters come first
NUMBER: Final = 1  # an integer or a float: `number` holds its bits, never negative
ZERO: Final = 2  # null, none, and zeroinitializer of a pointer, vector or aggregate; scalar zeros are NUMBERs
UNDEF: Final = 3  # undef and poison
GLOBAL: Final = 4  # `name`; dso_local_equivalent and no_cfi are dropped
AGGREGATE: Final = 5  # a struct, array or vector (a splat too) of `elements`
BYTES: Final = 6  # c"...": `data`
EXPRESSION: Final = 7  # opcode `name` over `elements`; a getelementptr also has `source_type`, a comparison `text`
BLOCK_ADDRESS: Final = 8  # block `text` of function `name`
INLINE_ASM: Final = 9  # template `text`, constraints `name`; `number` is 1 for sideeffect
METADATA: Final = 10  # `text` is the string it is or wraps (!"sp", !{!"sp"}), else empty


@final
class Value:
    """Names hold no sigil or quotes. Text is Latin-1: each character is one byte of the file, escapes decoded.

    A ppc_fp128 NUMBER has the larger double in its low 64 bits.
    """

    def __init__(self, kind: int, type: Type, number: int = 0, name: str = "") -> None:
        self.kind = kind
        self.type = type
        self.number = number
        self.name = name
        self.text = ""
        self.data = b""
        self.elements: list[Value] = NO_VALUES
        self.source_type: Type | None = None

    @property
    def is_all_zeros(self) -> bool:
        if self.kind == AGGREGATE:
            return all(element.is_all_zeros for element in self.elements)
        if self.kind == BYTES:
            return not self.data.strip(b"\0")
        return self.kind == ZERO or self.kind == UNDEF or (self.kind == NUMBER and self.number == 0)


NO_VALUES: Final[list[Value]] = []
