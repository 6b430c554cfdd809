"""A whole target in one plug-in: 64-bit LoongArch with soft floats, as assembly text for static programs."""

from backsaw.errors import Unsupported
from backsaw.ir.types import I32, I64
from backsaw.legalize.rules import Rules
from backsaw.mir import generic as G
from backsaw.mir.calls import Assignment, Piece, Placement
from backsaw.mir.code import Register, Symbol, immediate
from backsaw.mir.ops import BRANCHES, CALLS, EFFECTS, LOADS, RETURNS, STOPS, STORES, Field, Op, opposites
from backsaw.select.patterns import Computed, Patterns, constant, stack_address, symbol, x, y
from backsaw.target.hooks import Abi, Assembly, Atomics, Frames
from backsaw.target.machine import Bank, Target

ARCHITECTURE = "loongarch64"

# Registers

R = [Register(f"$r{number}", I64, number, [number], number) for number in range(32)]
ZERO, RA, SP, SCRATCH = R[0], R[1], R[3], R[20]
ARGUMENTS, TEMPORARIES, SAVED = R[4:12], R[12:20], R[22:32]

# Instructions

rd, rj, rk = (Field(name, type=I64) for name in ["rd", "rj", "rk"])
si12 = Field("si12", low=-2048, high=2047)
anything = Field("anything")
near, far = (Field("label", low=-reach, high=reach - 4, step=4) for reach in [1 << 17, 1 << 27])


def instruction(name, results, sources, flags=0, size=4):
    operands = ", ".join(f"{{{field.name}}}" for field in results + sources)
    return Op(f"{name} {operands}".strip(), results, sources, flags=flags, size=size)


def binary(name):
    return instruction(name, [rd], [rj, rk])


ADDI, ADDI_W = instruction("addi.d", [rd], [rj, si12]), instruction("addi.w", [rd], [rj, si12])
ADD, MOVE, SLTU, NOR = binary("add.d"), instruction("move", [rd], [rj]), binary("sltu"), binary("nor")
LI, LA = instruction("li.d", [rd], [anything], size=16), instruction("la.pcrel", [rd], [anything], size=8)
LOAD = {name: instruction(f"ld.{name}", [rd], [rj, si12], LOADS) for name in ["b", "h", "w", "d", "bu", "hu", "wu"]}
STORE = {name: instruction(f"st.{name}", [], [rd, rj, si12], STORES) for name in "bhwd"}
CONDITIONS = {G.EQ: "beq", G.NE: "bne", G.SLT: "blt", G.SGE: "bge", G.ULT: "bltu", G.UGE: "bgeu"}
BRANCH = {test: instruction(name, [], [rj, rd, near], BRANCHES) for test, name in CONDITIONS.items()}
for test in [G.EQ, G.SLT, G.ULT]:
    opposites(BRANCH[test], BRANCH[test.inverse])
CALL, CALL_REGISTER = instruction("bl", [], [anything], CALLS), Op("jirl $r1, {rj}, 0", [], [rj], flags=CALLS)
RETURN, BARRIER = instruction("ret", [], [], RETURNS | STOPS), instruction("dbar 0", [], [], EFFECTS)

NAMES = {G.ADD: "add.{}", G.SUB: "sub.{}", G.MUL: "mul.{}", G.SMULH: "mulh.{}", G.UMULH: "mulh.{}u"}
NAMES |= {G.SDIV: "div.{}", G.UDIV: "div.{}u", G.SREM: "mod.{}", G.UREM: "mod.{}u"}
NAMES |= {G.SHL: "sll.{}", G.LSHR: "srl.{}", G.ASHR: "sra.{}", G.AND: "and", G.OR: "or", G.XOR: "xor"}
ARITHMETIC = {
    (op, type): binary(name.format(size)) for op, name in NAMES.items() for type, size in [(I32, "w"), (I64, "d")]
}

# Legality and selection. An i32 is always kept sign-extended.


def declare_rules():
    rules = Rules()
    rules.of(*NAMES).legal_for(I32, I64)
    rules.of(G.TRAP).legal()
    return rules


def declare_patterns():
    p = Patterns()
    p.select(constant, LI(constant))
    p.select(symbol, LA(symbol))
    p.select(stack_address, ADDI(stack_address, 0))
    for (generic, type), op in ARITHMETIC.items():
        p.select(generic(x, y).of(type), op(x, y))
    p.select(G.ADD(x, si12).of(I64), ADDI(x, si12))
    p.select(G.SEXT(x), x)
    p.select(G.ANYEXT(x), x)
    p.select(G.ZEXT(x), ARITHMETIC[G.AND, I64](x, LI(0xFFFFFFFF)))
    p.select(G.TRUNC(x), ADDI_W(x, 0))
    spare = Computed(lambda match: 64 - match[constant].number)
    p.select(G.SEXT_INREG(x, constant), ARITHMETIC[G.ASHR, I64](ARITHMETIC[G.SHL, I64](x, spare), spare))

    p.select(G.SLT(x, y), binary("slt")(x, y))
    p.select(G.ULT(x, y), SLTU(x, y))
    p.select(G.NE(x, y), SLTU(ZERO, G.XOR(x, y)))
    for test in [G.SLT, G.ULT, G.NE]:
        p.select(test.inverse(x, y), G.XOR(test(x, y), 1))
    p.select(G.BRANCH(x), BRANCH[G.NE](x, ZERO))
    for test, op in BRANCH.items():
        p.select(G.BRANCH(test(x, y)), op(x, y))
    p.select(G.JUMP_INDIRECT(x), instruction("jr", [], [rj], BRANCHES | STOPS)(x))
    p.select(G.TRAP(), instruction("break 0", [], [], EFFECTS)())

    for size, name in [(1, "b"), (2, "h"), (4, "w"), (8, "d")]:
        p.transfer(G.STORE, size, STORE[name])
        for generic, op in [(G.LOAD, LOAD[name]), (G.SEXTLOAD, LOAD[name]), (G.ZEXTLOAD, LOAD.get(name + "u"))]:
            if op is not None:
                p.transfer(generic, size, op)
    return p


# Hooks


class LoongArchAbi(Abi):
    """Each value takes one or two words, in registers while they last. A larger one goes by reference."""

    exception_registers = tuple(ARGUMENTS[:2])

    def place(self, parameters, registers):
        placements, used = [], 0
        for parameter in parameters:
            placement = Placement([])
            for leaf, type in enumerate(parameter.leaves):
                by_reference = parameter.byval or type.bits > 128
                placement.indirect += [leaf] if by_reference else []
                shifts = [0] if by_reference else range(0, type.bits, 64)
                if len(shifts) == 2 and (used >= len(registers) or not parameter.named):
                    used += used % 2
                for shift in shifts:
                    register = registers[used] if used < len(registers) else None
                    offset = 8 * (used - len(registers))
                    piece = Piece(I64, register, offset, leaf=leaf, shift=shift, extension=parameter.extension)
                    placement.pieces.append(piece)
                    used += 1
            placements.append(placement)
        return placements, 8 * max(used - len(registers), 0)

    def assign(self, signature):
        [result], overflow = self.place([signature.result], ARGUMENTS[:2])
        parameters, stack_size = self.place(signature.parameters, ARGUMENTS)
        return None if overflow or result.indirect else Assignment(parameters, result, stack_size)

    def call(self, b, callee, call, assignment, tail):
        return b.make(CALL if isinstance(callee, Symbol) else CALL_REGISTER, [], [callee])

    def leave(self, b):
        return b.make(RETURN, [], [])

    def allows_tail_call(self, function, callee):
        return False

    def integer_extension(self, type, signed):
        return "signext" if signed or type is I32 else "zeroext"


class LoongArchFrames(Frames):
    frame_pointer, base_pointer = SAVED[:2]

    def plan(self, function, body_size):
        if function.frame.needs_frame_pointer or function.source.personality:
            raise Unsupported("this target has no frame pointer, dynamic stack or exceptions")
        function.frame.save_size = 8 * len(function.frame.saved)

    def prologue(self, e):
        self.move_stack_pointer(e, -e.function.frame.size)
        for register, place in self.saves(e.function):
            e.emit(STORE["d"], register, place, 0)

    def epilogue(self, e, leaving):
        for register, place in self.saves(e.function):
            e.emit(LOAD["d"], register, place, 0)
        self.move_stack_pointer(e, e.function.frame.size)
        e.append(leaving)

    def saves(self, function):
        frame = function.frame
        return [(register, frame.incoming.address(I64, -8 * depth)) for depth, register in enumerate(frame.saved, 1)]

    def move_stack_pointer(self, e, distance):
        if not si12.fits(distance):
            e.emit(LI, SCRATCH, distance)
            e.emit(ADD, SP, SP, SCRATCH)
        elif distance:
            e.emit(ADDI, SP, SP, distance)

    def far_access(self, e, instr, index, base, offset):
        e.emit(LI, SCRATCH, offset)
        e.emit(ADD, SCRATCH, SCRATCH, base)
        instr.args[index : index + 2] = [SCRATCH, immediate(0)]
        e.append(instr)


class LoongArchAtomics(Atomics):
    """From these primitives the core makes every loop, those on bytes and halfwords too."""

    widest, exclusive_sizes, register = 8, (4, 8), rd

    def fence(self, b, ordering):
        b.machine(BARRIER)

    def before(self, b, op, ordering):
        b.machine(BARRIER)

    after = before

    def load_linked(self, e, result, address, access):
        e.emit(instruction("ll.d" if access.size == 8 else "ll.w", [rd], [rj, si12], LOADS), result, address, 0)

    def store_conditional(self, e, value, address, status, retry, access):
        e.emit(instruction("sc.d" if access.size == 8 else "sc.w", [rd], [rj, si12], STORES), value, address, 0)
        e.emit(BRANCH[G.EQ], value, ZERO, retry)

    def compute(self, e, op, type, result, a, b):
        e.emit(ARITHMETIC[op, type], result, a, b)

    def invert(self, e, result, a):
        e.emit(NOR, result, a, ZERO)

    def choose(self, e, op, type, result, other, scratch):
        greater, lesser = (result, other) if op in (G.SMAX, G.UMAX) else (other, result)
        chosen = e.new_block()
        e.emit(BRANCH[G.SGE if op in (G.SMIN, G.SMAX) else G.UGE], greater, lesser, chosen)
        e.emit(MOVE, result, other)
        e.start(chosen, glued=True)

    def branch_unless_equal(self, e, type, a, b, to):
        e.emit(BRANCH[G.NE], a, b, to)


class LoongArchAssembly(Assembly):
    jump = instruction("b", [], [far], BRANCHES | STOPS)
    uses_cfi = False


def build(options):
    target = Target(
        options,
        frozenset(),
        data_layout="e-m:e-p:64:64-i64:64-i128:128-n32:64-S128",
        word=I64,
        big_endian=False,
        banks=[Bank([I64, I32], ARGUMENTS + TEMPORARIES + SAVED, MOVE, LOAD["d"], STORE["d"])],
        stack_pointer=SP,
        stack_align=16,
        callee_saved=[RA, *SAVED],
        call_clobbers=[RA, SCRATCH, *ARGUMENTS, *TEMPORARIES],
        rules=declare_rules(),
        patterns=declare_patterns(),
        abi=LoongArchAbi(),
        frames=LoongArchFrames(),
        atomics=LoongArchAtomics(),
        assembly=LoongArchAssembly(),
    )
    target.constant_registers = [ZERO]
    return target
