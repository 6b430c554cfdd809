"""What a target tells the allocator about the bytes that each choice of register costs."""

from __future__ import annotations

from typing import final

from backsaw.mir.ops import Op


@final
class RegisterCosts:
    def __init__(self, forms: dict[Op, list[Op]], save: float) -> None:
        self.forms = forms  # as in late.shorten; each is taken to save two bytes
        self.save = save  # for each callee-saved register
        self.groups: list[tuple[int, float]] = []  # and more, once, for any of these units
        self.short_registers = -1  # the encodings that suit a pseudo-instruction, whose forms are unknown
