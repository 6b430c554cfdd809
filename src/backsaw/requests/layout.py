"""Whether a module's data layout is one that the target can keep to."""

from __future__ import annotations

from typing import Final

from backsaw.errors import Unsupported
from backsaw.ir.layout import DataLayout
from backsaw.ir.module import Module
from backsaw.ir.summary import Summary
from backsaw.requests.table import HARMLESS, HONOURED, REFUSED, Row

LAYOUT: Final = "data layout"
ROWS: Final = [
    Row(LAYOUT, HONOURED, "a f i v p", note="the module's alignments hold"),
    Row(LAYOUT, HARMLESS, "F m n ni"),
    Row(LAYOUT, REFUSED, "e E p", note="unless they are the target's, or the module never touches memory"),
    Row(LAYOUT, REFUSED, "S", "-mabi", "unless the target's stack is so aligned"),
    Row(LAYOUT, REFUSED, "A G P", note="unless the address space is 0"),
]


def keeps_layout(module: Module, bits: int, big_endian: bool, stack_align: int, is_own_architecture: bool) -> bool:
    """False if the layout is another target's, and the module means the same without it."""
    layout = DataLayout(module.data_layout)
    if layout.pointer_bits != bits or layout.big_endian != big_endian:
        summary = Summary(module)  # data alone may be laid out anew for another architecture that a flag names
        if not (summary.uses_memory() if is_own_architecture else summary.code_uses_memory()):
            return False
        ours, theirs = _describe(bits, big_endian), _describe(layout.pointer_bits, layout.big_endian)
        raise Unsupported(f"the data layout is {theirs}, but the target is {ours}; make the IR for this target and ABI")
    for item in module.data_layout.split("-"):
        fields = item.split(":")
        if item[0] in "AGP" and item[1:] != "0":
            raise Unsupported(f"the data layout's {item} is not supported: there is only address space 0")
        if fields[0] in ("p", "p0") and len(fields) == 5 and fields[4] != fields[1]:
            raise Unsupported(f"the data layout's {item} is not supported: an index is as wide as a pointer")
        if item[0] == "S" and item != "S0":
            align = int(item[1:]) // 8
            if align < stack_align or (align > stack_align and is_own_architecture):
                raise Unsupported(
                    f"the data layout is that of another ABI (-mabi): it aligns the stack to {align} bytes, and the"
                    f" target to {stack_align}"
                )
    return True


def _describe(bits: int, big_endian: bool) -> str:
    return f"{'big' if big_endian else 'little'}-endian with {bits}-bit pointers"
