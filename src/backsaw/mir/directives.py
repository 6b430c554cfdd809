"""What may stand among instructions, as in `e.directive(def_cfa_offset(16))`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Final, final

from backsaw.mir.code import Detail, Instr, Register, Value

if TYPE_CHECKING:
    from backsaw.emit.output import Output

FRAME_RULE: Final = 0  # `name` follows ".cfi_"; `numbers` are DWARF registers and offsets
DATA: Final = 1  # `items`
ALIGNMENT: Final = 2  # to `numbers[0]` bytes
CUSTOM: Final = 3  # `name` is its text, and `effect` does the same for an object


@final
class Directive(Detail):
    """Never changed once made, so instructions may share one."""

    def __init__(self, kind: int, name: str, numbers: list[int], size: int = 0) -> None:
        self.kind = kind
        self.name = name
        self.numbers = numbers
        self.size = size  # in bytes, at most
        self.items: list[Value] = []
        self.rules: list[Directive] | None = None  # the frame rules that a nameless one stands for
        self.effect: Callable[[Output], None] | None = None

    def __repr__(self) -> str:
        if self.rules is not None:
            return " / ".join([repr(rule) for rule in self.rules])
        operands = ", ".join([str(number) for number in self.numbers])
        return f"{'.cfi_' if self.kind == FRAME_RULE else ''}{self.name} {operands}".strip()


def size_of_directive(instr: Instr) -> int:
    assert isinstance(instr.detail, Directive)
    return instr.detail.size


def data_in(instr: Instr) -> list[Value]:
    """What it puts among the code, such as a literal."""
    return instr.detail.items if isinstance(instr.detail, Directive) else []


def def_cfa(register: Register, offset: int) -> Directive:
    """The stack pointer at entry (the CFA) is now `register` + `offset`."""
    return Directive(FRAME_RULE, "def_cfa", [register.dwarf, offset])


def def_cfa_offset(offset: int) -> Directive:
    return Directive(FRAME_RULE, "def_cfa_offset", [offset])


def def_cfa_register(register: Register) -> Directive:
    return Directive(FRAME_RULE, "def_cfa_register", [register.dwarf])


def saved_at(register: Register, offset: int) -> Directive:
    """The caller's `register` is at CFA + `offset`."""
    return Directive(FRAME_RULE, "offset", [register.dwarf, offset])


def saved_in(register: Register, holder: Register) -> Directive:
    return Directive(FRAME_RULE, "register", [register.dwarf, holder.dwarf])


def restore(register: Register) -> Directive:
    return Directive(FRAME_RULE, "restore", [register.dwarf])


def together(rules: list[Directive]) -> Directive:
    """Frame rules that hold from the same place on. As one instruction, they cost the later passes less."""
    made = Directive(FRAME_RULE, "", [])
    made.rules = rules
    return made


def remember_state() -> Directive:
    return Directive(FRAME_RULE, "remember_state", [])


def restore_state() -> Directive:
    return Directive(FRAME_RULE, "restore_state", [])


def frame_escape(code: bytes) -> Directive:
    """Call frame instructions, already encoded."""
    return Directive(FRAME_RULE, "escape", list(code))


def data(items: Sequence[Value]) -> Directive:
    """Constants and symbols amid the code, each as wide as its type."""
    made = Directive(DATA, "data", [], sum([(item.type.bits + 7) >> 3 for item in items]))
    made.items = list(items)
    return made


def align(size: int) -> Directive:
    return Directive(ALIGNMENT, "align", [size], size - 1)


def custom(text: str, effect: Callable[[Output], None] | None = None, size: int = 0) -> Directive:
    """A target's own directive: assembly gets `text`, and an object gets whatever `effect` writes."""
    made = Directive(CUSTOM, text, [], size)
    made.effect = effect
    return made
