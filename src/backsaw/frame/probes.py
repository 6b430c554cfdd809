"""Stack probes, which keep a large frame from stepping over the guard page.

A function leaves at most half the probe size untouched above its stack pointer, and assumes the same of its caller.
A frame within that half needs no probe: it saves its return address before it calls.
"""

from __future__ import annotations

from typing import Final

from backsaw.errors import Unsupported
from backsaw.mir.function import Function

USUAL_PROBE_SIZE: Final = 4096
LONGEST_STEP: Final = 2048  # one instruction takes it on most targets


def probe_step(function: Function) -> int:
    """How far the stack pointer may move between two probes; 0 if the function wants none."""
    attributes = function.source.attributes
    if "probe-stack" not in attributes:
        return 0
    size = attributes.get("stack-probe-size", str(USUAL_PROBE_SIZE))
    if not size.isdecimal() or len(size) > 18:
        raise Unsupported(f'"stack-probe-size" must be a number, not {size!a}')
    half = min(max(int(size) // 2, 1), LONGEST_STEP)
    return max(1 << (half.bit_length() - 1), function.target.stack_align)


def plan_probes(function: Function, body_size: int) -> None:
    """Sets `frame.probe_step` if the prologue must probe."""
    frame = function.frame
    step = probe_step(function)
    saves = 16 * (len(frame.saved) + 4)  # at most; the target has yet to complete them
    if step and (body_size or frame.is_realigned) and body_size + saves + _slack(function) > step:
        if not function.target.frames.probes_stack:
            raise Unsupported("this target cannot probe the stack, as -fstack-clash-protection asks")
        frame.probe_step = step


def probed_depth(function: Function, size: int) -> int:
    """How far, in whole steps, the prologue must probe when it has yet to allocate `size` bytes and to realign."""
    step = function.frame.probe_step
    return (size + _slack(function)) // step * step if step else 0


def _slack(function: Function) -> int:
    return function.frame.align if function.frame.is_realigned else 0
