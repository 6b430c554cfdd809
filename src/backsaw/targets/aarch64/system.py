"""Thread-local variables, return addresses, the counter and the floating-point control registers."""

from backsaw.ir.types import I32, I64
from backsaw.legalize import machine_state
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Symbol, Value
from backsaw.mir.ops import Op
from backsaw.targets.aarch64 import pseudos
from backsaw.targets.aarch64.fields import THREAD_HIGH, THREAD_LOW
from backsaw.targets.aarch64.floats import PRECISIONS
from backsaw.targets.aarch64.frame import Aarch64Frames
from backsaw.targets.aarch64.instructions import ADD_HIGH, ADD_LOW, READ_THREAD_POINTER
from backsaw.targets.aarch64.legality import STATUS_BITS
from backsaw.targets.aarch64.protection import signing
from backsaw.targets.aarch64.registers import ARGUMENTS
from backsaw.targets.aarch64.system_registers import named_move

READ_COUNTER = named_move("cntvct_el0", False)  # programs may not read the cycle counter
READ_CONTROL, READ_STATUS = named_move("fpcr", False), named_move("fpsr", False)
WRITE_CONTROL, WRITE_STATUS = named_move("fpcr", True), named_move("fpsr", True)


def _thread_local(b: Legalizer, instr: Instr) -> Value:
    variable = instr.args[0]
    assert isinstance(variable, Symbol)
    model = b.function.unit.thread_model(variable)
    if model == "localexec":
        high = b.machine(ADD_HIGH, b.machine(READ_THREAD_POINTER), variable.but(THREAD_HIGH))
        return b.machine(ADD_LOW, high, variable.but(THREAD_LOW))
    if model == "initialexec":
        offset = b.machine(pseudos.THREAD_OFFSET, variable)
    else:
        b.function.frame.has_calls = True
        b.insert(b.make(pseudos.ASK_DESCRIPTOR, [ARGUMENTS[0]], [variable]))
        offset = b.read(ARGUMENTS[0], I64)
    return b.add(b.machine(READ_THREAD_POINTER), offset)


def _return_address(b: Legalizer, instr: Instr) -> Value:
    """A caller may have signed its own, whatever this function does."""
    address = b.default(instr)[0]
    return address if instr.args[0].equals(0) and signing(b.function) == "none" else b.machine(pseudos.STRIP, address)


def _return_place(b: Legalizer, instr: Instr) -> Value:
    return b.add(b.build(G.FRAME_ADDRESS, I64, [b.constant(I32, 0)]), Aarch64Frames.return_address_offset)


def _get_control(b: Legalizer, instr: Instr) -> Value:
    """The two registers have their bits apart, so one word holds both."""
    control = b.and_(b.machine(READ_CONTROL), ~STATUS_BITS)
    return b.convert(G.TRUNC, b.or_(control, b.machine(READ_STATUS)), I32)


def _set_control(b: Legalizer, instr: Instr) -> None:
    both = b.zext(instr.args[0], I64)
    b.machine(WRITE_CONTROL, b.or_(b.and_(b.machine(READ_CONTROL), STATUS_BITS), b.and_(both, ~STATUS_BITS)))
    b.machine(WRITE_STATUS, b.and_(both, STATUS_BITS))


REWRITES: dict[Op, Rewrite] = {
    G.TLS_ADDRESS: _thread_local,
    G.RETURN_ADDRESS: _return_address,
    G.RETURN_PLACE: _return_place,
    G.READ_COUNTER: machine_state.by_instruction(READ_COUNTER),
    G.GET_FLOAT_CONTROL: _get_control,
    G.SET_FLOAT_CONTROL: _set_control,
    G.FSIGNAL: machine_state.by_source_type({type: precision.signal for type, precision in PRECISIONS.items()}),
}
