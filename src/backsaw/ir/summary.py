"""Facts about a whole module that are found without parsing its bodies."""

from __future__ import annotations

import re
from typing import Final

from backsaw.ir.module import Module

_INLINE_ASSEMBLY: Final = r'asm(?<=\sasm)\s[\sa-z]*"[^"]+"\s*,\s*"'  # with a template that is not empty


def has_assembly(module: Module) -> bool:
    return any(line.strip() for line in module.assembly) or re.search(_INLINE_ASSEMBLY, module.text) is not None
