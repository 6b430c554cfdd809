"""Interrupt handlers. One that computes with floats, or calls, keeps `fcsr` and starts with it clear."""

from backsaw.errors import Unsupported
from backsaw.frame import handlers
from backsaw.frame.handlers import State
from backsaw.ir.types import I32, OPAQUE
from backsaw.mir.calls import Handler
from backsaw.mir.code import Instr
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.mir.ops import EFFECTS, RETURNS, STOPS, Op
from backsaw.targets.riscv.frame import RiscvFrames
from backsaw.targets.riscv.instructions import rd
from backsaw.targets.riscv.registers import RA
from backsaw.targets.riscv.system import WRITE_CONTROL

_RETURNS = {
    kind: Op(syntax, [], [], bits, RETURNS | STOPS)
    for kind, syntax, bits in [
        ("machine", "mret", 0x30200073),
        ("supervisor", "sret", 0x10200073),
        ("rnmi", ".insn 4, 0x70200073", 0x70200073),  # mnret
    ]
}
_FLOAT_CONTROL = State(Op("fscsr {rd}, zero", [rd], [], 0x00301073, EFFECTS), WRITE_CONTROL)
_FLOAT_OPCODES = {0x43, 0x47, 0x4B, 0x4F, 0x53}


def handler(function: Function) -> Handler:
    handlers.check_signature(function)
    returning = _RETURNS[function.source.attributes["interrupt"]]
    return Handler(handlers.every_register(function.target), returning, HandlerFrames(function.word))


def _may_change_float_control(function: Function) -> bool:
    frame = function.frame
    if function.target.features.isdisjoint(["f", "zfinx"]):
        return False
    if frame.has_calls or any(register.type is not I32 for register in frame.saved):
        return True
    return any(
        one.op is WRITE_CONTROL or one.op.bits & 0x7F in _FLOAT_OPCODES for one in handlers.instructions(function)
    )


class HandlerFrames(RiscvFrames):
    def plan(self, function: Function, body_size: int) -> None:
        if function.frame.has_calls and not function.target.features.isdisjoint(["v", "zve32x"]):
            raise Unsupported("an interrupt handler cannot save the vector registers, which its calls may change")
        if any(register.type.kind == OPAQUE and register.name.startswith("v") for register in function.frame.saved):
            raise Unsupported("an interrupt handler cannot save the vector registers, which its assembly changes")
        states = [_FLOAT_CONTROL] if _may_change_float_control(function) else []
        if states:
            handlers.choose_carrier(function, RA)
        super().plan(function, body_size)
        handlers.place_states(function, states)

    def save(self, e: Emitter, depth: int) -> None:
        super().save(e, depth)
        for state in handlers.kept_states(e.function):
            handlers.save_state(e, state, depth)

    def restore(self, e: Emitter, depth: int, leaving: Instr) -> int | None:
        for state in handlers.kept_states(e.function):
            handlers.restore_state(e, state, depth)
        return super().restore(e, depth, leaving)
