"""Faults planted in machine IR and in allocations, which the checkers must find."""

import random

import pytest

from backsaw.check.allocation import check_allocation, record
from backsaw.check.function import check_function
from backsaw.check.origins import check_origins, check_ranges
from backsaw.errors import CheckFailed
from backsaw.frame.registers import choose_frame_registers
from backsaw.ir.types import I8, I16
from backsaw.mir import generic as G
from backsaw.mir import stages
from backsaw.mir.code import (
    CONSTANT,
    RELOAD,
    SPILL,
    VIRTUAL,
    Instr,
    Register,
    StackAddress,
    immediate,
)
from backsaw.mir.locations import Locations
from backsaw.mir.printer import print_function
from backsaw.regalloc.allocator import allocate_registers
from tests.harness.machines import MACHINES
from tests.harness.passes import functions_before, options_for

LOOP = """
declare void @g()
define i32 @f(i32 %n, ptr %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %square = mul i32 %i, %n
  %next = add i32 %square, 1
  call void @g()
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  %old = atomicrmw nand ptr %p, i32 %next monotonic
  ret i32 %old
}
"""
RISCV = options_for(MACHINES["riscv32"])


def code(function):
    return [instr for block in function.blocks for instr in block.instrs]


def find(function, name):
    return next(instr for instr in code(function) if instr.op.name == name)


def swap_with_user(function):
    instrs = find(function, "mul").block.instrs
    at = instrs.index(find(function, "mul"))
    instrs[at : at + 2] = instrs[at + 1], instrs[at]


def use_too_early(function):
    find(function, "mul").args[1] = find(function, "atomicrmw").result


def sink_phi(function):
    instrs = find(function, "phi").block.instrs
    instrs.insert(1, instrs.pop(0))


def narrow_everything(function):
    for value in function.values:
        value.type = I8


def read_stale_register(function):
    find(function, "mul").args[0] = function.target.banks[0].registers[0]


FAULTS = [
    ("legalize", swap_with_user, "does not dominate"),
    ("legalize", use_too_early, "does not dominate"),
    ("legalize", sink_phi, "phis must come first"),
    ("legalize", lambda f: find(f, "phi").args.pop(), "one source for each predecessor"),
    ("legalize", lambda f: find(f, "mul").block.instrs.remove(find(f, "mul")), "has no definition"),
    ("legalize", lambda f: find(f, "add").defs.append(find(f, "mul").result), "not the `definition`"),
    ("legalize", lambda f: setattr(find(f, "mul"), "block", f.blocks[0]), "its `block`"),
    ("legalize", lambda f: f.blocks[0].instrs.pop(), "transfer of control"),
    ("legalize", lambda f: f.blocks[-1].predecessors.clear(), "not among the predecessors"),
    ("legalize", lambda f: f.blocks[0].successors.clear(), "does not lead here"),
    ("legalize", lambda f: find(f, "add").args.__setitem__(1, f.constant(I16, 1)), "cannot have type i16"),
    ("select", narrow_everything, "not legal"),
    ("allocate", lambda f: setattr(find(f, "mul"), "op", G.MUL), "not selected"),
    ("allocate", lambda f: find(f, "addi").args.__setitem__(1, immediate(2048)), "does not fit"),
    ("allocate", read_stale_register, "holds no value"),
    ("frame", lambda f: find(f, "mul").args.__setitem__(0, f.new_value(f.word)), "has no register"),
]
STAGES = {
    "legalize": stages.GENERIC,
    "select": stages.LEGAL,
    "allocate": stages.SELECTED,
    "frame": stages.ALLOCATED,
}


@pytest.mark.parametrize(("before", "plant", "message"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_a_fault_in_machine_ir_is_named(before, plant, message):
    [function] = functions_before(before, LOOP, RISCV)
    text = print_function(function)
    check_function(function, STAGES[before])
    assert print_function(function) == text
    plant(function)
    with pytest.raises(CheckFailed, match=message):
        check_function(function, STAGES[before])


def crowded(count=30):
    """More values than registers, rotated by phis around a loop that may call. Every value is needed."""
    lines = ["declare void @g()", "define void @f(ptr %p, i32 %n) {", "entry:"]
    lines += [f"%a{i} = load volatile i32, ptr %p" for i in range(count)] + ["br label %loop", "loop:"]
    lines += [f"%v{i} = phi i32 [ %a{i}, %entry ], [ %w{(i + 1) % count}, %next ]" for i in range(count)]
    lines += [f"%w{i} = xor i32 %v{i}, {100_000 + i}" for i in range(count)]
    lines += ["%rare = icmp eq i32 %w0, %n", "br i1 %rare, label %call, label %next", "call:", "call void @g()"]
    lines += ["br label %next", "next:", "%more = icmp ult i32 %w1, %n", "br i1 %more, label %loop, label %done"]
    lines += ["done:", *(f"store volatile i32 %w{i}, ptr %p" for i in range(count)), "ret void", "}"]
    return "\n".join(lines)


def allocated(ir, options):
    [function] = functions_before("allocate", ir, options)
    choose_frame_registers(function)
    snapshot = record(function)
    allocate_registers(function)
    check_allocation(function, snapshot)
    return function, snapshot


def changed_operands(function, snapshot, instr, rng):
    """Each is a list, an index and a wrong operand."""
    original = snapshot.instrs.get(instr)
    for operands, before in [(instr.defs, original and original.defs), (instr.args, original and original.args)]:
        for index, value in enumerate(operands):
            if isinstance(value, Register) and (not before or before[index].kind == VIRTUAL):
                others = [other for other in function.target.banks[0].registers if other is not value]
                yield operands, index, rng.choice(others)
            elif isinstance(value, StackAddress):
                yield operands, index, function.frame.add(8, 8, value.slot.area).address(function.word)
            elif value.kind == CONSTANT:
                yield operands, index, immediate(value.number + 4)


def outcome(function):
    """Interprets the allocated code of `crowded` with hashes for arithmetic, along a fixed path. Gives its effects."""
    places = {register: register.name for register in function.target.banks[0].registers}
    effects, block, decisions = [], function.blocks[0], random.Random(1)
    for step in range(400):
        for instr in block.instrs:
            sources = [places.get(arg, arg.number if arg.kind == CONSTANT else arg) for arg in instr.args]
            if instr.role == SPILL:
                places[instr.args[1]] = sources[0] if sources[2] == 0 else None
            elif instr.role == RELOAD or instr.op is G.COPY:
                places[instr.result] = sources[0] if sources[1:] in ([], [0]) else None
            elif instr.op is not G.JUMP:
                effects += [] if instr.is_removable else [(instr.op, sources)]
                result = hash((instr.op, *sources, 0 if instr.is_removable else len(effects)))
                places |= dict.fromkeys(instr.clobbers.registers if instr.clobbers else [], None)
                places |= dict.fromkeys(instr.defs, result)
        if not block.successors:
            return effects
        leaving = [other for other in block.successors if not other.successors]
        staying = [other for other in block.successors if other.successors]
        block = decisions.choice((staying or leaving) if step < 300 else (leaving or staying))
    return effects


def test_a_planted_fault_is_refused_unless_it_is_harmless(sweep):
    function, snapshot = allocated(crowded(), RISCV)
    assert {"spill", "reload", "remat"} <= {instr.rule for instr in code(function)}
    right, rng, refused = outcome(function), random.Random(7), 0
    places = [(block, instr) for block in function.blocks for instr in block.instrs[:-1]]
    for block, instr in (rng.choice(places) for _ in range(3000 if sweep else 200)):
        saved = block.instrs.copy(), instr.defs.copy(), instr.args.copy()
        at, changes = block.instrs.index(instr), list(changed_operands(function, snapshot, instr, rng))
        if changes and rng.random() < 0.7:
            operands, index, wrong = rng.choice(changes)
            operands[index] = wrong
        else:
            del block.instrs[at]
            if rng.random() < 0.5:
                block.instrs.insert(rng.randrange(len(block.instrs)), instr)
        try:
            check_allocation(function, snapshot)
        except CheckFailed:
            refused += 1
        else:
            assert outcome(function) == right
        block.instrs, instr.defs, instr.args = saved
    assert refused > 150


def test_an_early_result_may_not_take_a_sources_register():
    function, snapshot = allocated(LOOP, RISCV)
    loop = find(function, "loop.nand")
    loop.defs[1] = loop.args[0]
    with pytest.raises(CheckFailed, match="written while another operand needs it"):
        check_allocation(function, snapshot)


def test_a_commuted_instruction_must_have_its_sources_exchanged():
    ir = "define i32 @f(i1 %c, i32 %a, i32 %b) {\n%r = select i1 %c, i32 %a, i32 %b\nret i32 %r\n}"
    function, snapshot = allocated(ir, options_for(MACHINES["mips"]))
    [move] = [instr for instr in code(function) if instr.op.commuted]
    move.op = move.op.commuted
    with pytest.raises(CheckFailed, match="does not hold"):
        check_allocation(function, snapshot)


def test_a_value_does_not_survive_a_call_in_a_clobbered_register():
    function, snapshot = allocated(LOOP, RISCV)
    kept, clobbered = find(function, "addi").result, function.target.banks[0].registers[7]
    for instr in code(function):
        instr.defs, instr.args = ([clobbered if v is kept else v for v in each] for each in (instr.defs, instr.args))
    with pytest.raises(CheckFailed, match="does not hold"):
        check_allocation(function, snapshot)


def test_a_landing_pad_does_not_see_what_follows_the_call():
    ir = """
    declare void @g()
    declare i32 @personality(...)
    define i32 @f(i32 %x) personality ptr @personality {
      invoke void @g() to label %fine unwind label %pad
    fine:
      ret i32 0
    pad:
      %caught = landingpad { ptr, i32 } cleanup
      ret i32 %x
    }"""
    function, snapshot = allocated(ir, RISCV)
    entry = function.blocks[0]
    returned = next(instr for instr in reversed(code(function)) if instr.op is G.COPY and instr.args[0].name[0] == "s")
    kept, other = returned.args[0], function.target.banks[0].registers[-1]
    move = Instr(G.COPY, [other], [kept], None)
    returned.args[0] = other
    entry.instrs.insert(entry.instrs.index(find(function, "call")), move)
    check_allocation(function, snapshot)
    entry.instrs.remove(move)
    entry.instrs.insert(-1, move)
    with pytest.raises(CheckFailed, match="does not hold"):
        check_allocation(function, snapshot)


@pytest.mark.parametrize("name", [name for name, machine in MACHINES.items() if machine.main])
def test_an_instruction_without_an_origin_is_found(name):
    [function] = functions_before("layout", LOOP, options_for(MACHINES[name]))
    code = [instr for block in function.blocks for instr in block.instrs]
    assert any(instr.origin is None for instr in code)  # the prologue
    check_origins(function)
    next(instr for instr in code if instr.origin and instr.origin.opcode == "mul").origin = None
    with pytest.raises(CheckFailed, match="it has no origin"):
        check_origins(function)


def test_a_reload_that_leads_to_no_value_is_found():
    [function] = functions_before("allocate", crowded(), RISCV)
    locations = function.locations = Locations()
    choose_frame_registers(function)
    snapshot = record(function)
    allocate_registers(function)
    check_ranges(function, snapshot, locations)
    del locations.steps[next(instr for instr in function.blocks[1].instrs if instr.role == RELOAD)]
    with pytest.raises(CheckFailed, match=r"no range of %\d+ reaches it"):
        check_ranges(function, snapshot, locations)
