"""__builtin_frame_address and __builtin_return_address, from what `Frames` says lies beside the frame pointer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from backsaw.errors import Unsupported
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Instr, Value
from backsaw.mir.ops import Op

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer


def _frame_address(b: Legalizer, instr: Instr) -> Value:
    """Zero for a caller's, if frames are not chained."""
    frames, levels = b.target.frames, instr.args[0].number
    if frames.return_address_offset is None:
        raise Unsupported(f"`{instr.op.name}` on {b.word} is not supported on this target")
    b.function.frame.needs_frame_pointer = True
    if frames.chain_offset is None:
        return b.constant(b.word, 0) if levels else b.read(frames.frame_pointer, b.word)
    frame = b.read(frames.frame_pointer, b.word)
    for _ in range(levels):
        frame = b.load_aligned(b.word, b.add(frame, frames.chain_offset))
    return frame


def _return_address(b: Legalizer, instr: Instr) -> Value:
    frame, offset = _frame_address(b, instr), b.target.frames.return_address_offset
    assert offset is not None
    return frame if frame.kind == CONSTANT else b.load_aligned(b.word, b.add(frame, offset))


REWRITES: Final[dict[Op, Rewrite]] = {G.FRAME_ADDRESS: _frame_address, G.RETURN_ADDRESS: _return_address}
