"""The GNU property note, by which an object tells the linker and the loader which protections its code is fit for."""

from __future__ import annotations

from typing import Final

from backsaw.emit.output import Output, Section

_NOTE: Final = Section(".note.gnu.property", "a", "note")
_PROPERTY_NOTE: Final = 5


def write_property(out: Output, kind: int, bits: int) -> None:
    """One property of four bytes, such as GNU_PROPERTY_X86_FEATURE_1_AND."""
    word = out.target.word.bits // 8
    out.switch(_NOTE)
    out.align(word)
    out.integers([4, 8 + word, _PROPERTY_NOTE], 4)
    out.raw(b"GNU\0")
    out.integers([kind, 4, bits], 4)
    out.zeros(word - 4)
