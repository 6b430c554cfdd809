"""The C extension: the 16-bit forms of each instruction, best first. A form's fields match those of the long one."""

from backsaw.ir.types import I32
from backsaw.late.shorten import Shortening
from backsaw.mir.encoding import branch_target
from backsaw.mir.ops import Field, Op, opposites
from backsaw.mir.relocations import RELATIVE, Relocation
from backsaw.stdlib import cache
from backsaw.targets.riscv import instructions as R
from backsaw.targets.riscv.registers import SP, ZERO


def _register(width: int, position: int, registers: int = -1) -> Field:
    return Field("register", [(0, width, position)], type=I32, registers=registers)


def _number(place: list[tuple[int, int, int]], low: int, high: int) -> Field:
    return Field("number", place, low=low, high=high, step=1 << min(lowest for lowest, _, _ in place))


# Registers, by where they go. Three bits name one of the eight popular ones, from x8 up.
any_first, any_second = _register(5, 7), _register(5, 2)
first, second = any_first.but(registers=~1), any_second.but(registers=~1)
popular_first, popular_second = _register(3, 7, 0xFF00), _register(3, 2, 0xFF00)
# Operands that a form implies.
zero, sp = _register(0, 0, 1 << ZERO.number), _register(0, 0, 1 << SP.number)
same, nothing = Field("same", type=I32, tied=0), Field("number", low=0, high=0)

_SIX_BITS = [(0, 5, 2), (5, 1, 12)]
small, amount = _number(_SIX_BITS, -32, 31), _number(_SIX_BITS, 1, 63)
stack_step = _number([(4, 1, 6), (5, 1, 2), (6, 1, 5), (7, 2, 3), (9, 1, 12)], -512, 496)
stack_offset = _number([(2, 1, 6), (3, 1, 5), (4, 2, 11), (6, 4, 7)], 4, 1020)
# Offsets of loads and stores, by the bytes that they move.
_OFFSET = {4: [(2, 1, 6), (3, 3, 10), (6, 1, 5)], 8: [(3, 3, 10), (6, 2, 5)]}
_STACK_LOAD = {4: [(2, 3, 4), (5, 1, 12), (6, 2, 2)], 8: [(3, 2, 5), (5, 1, 12), (6, 3, 2)]}
_STACK_STORE = {4: [(2, 4, 9), (6, 2, 7)], 8: [(3, 3, 10), (6, 3, 7)]}
_BRANCH_BITS = [(1, 2, 3), (3, 2, 10), (5, 1, 2), (6, 2, 5), (8, 1, 12)]
_JUMP_BITS = [(1, 3, 3), (4, 1, 11), (5, 1, 2), (6, 1, 7), (7, 1, 6), (8, 2, 9), (10, 1, 8), (11, 1, 12)]
near = branch_target(_BRANCH_BITS, Relocation("RVC_BRANCH", 44, "", RELATIVE))
far = branch_target(_JUMP_BITS, Relocation("RVC_JUMP", 45, "", RELATIVE))


@cache
def short_forms(word_bits: int, with_singles: bool = True, with_doubles: bool = True) -> Shortening:
    """Zca has no access to floats; Zcf adds those to singles, and Zcd those to doubles."""
    shortening = Shortening()

    def form(op: Op, name: str, bits: int, *fields: Field, commutative: bool = False) -> None:
        named = [field.but(long.name) for field, long in zip(fields, op.defs + op.args, strict=True)]
        syntax, results = f"c.{name}{op.syntax.removeprefix(op.name)}", len(op.defs)
        shortening.add(
            op, Op(syntax, named[:results], named[results:], bits, op.flags, size=2, commutative=commutative)
        )

    def accesses(load: Op, store: Op, funct3: int, size: int) -> None:
        result = first if load.defs[0].type is I32 else any_first
        offset = _number(_OFFSET[size], 0, 31 * size)
        form(load, f"{load.name}sp", funct3 << 13 | 2, result, sp, _number(_STACK_LOAD[size], 0, 63 * size))
        form(store, f"{store.name}sp", funct3 + 4 << 13 | 2, any_second, sp, _number(_STACK_STORE[size], 0, 63 * size))
        form(load, load.name, funct3 << 13, popular_second, popular_first, offset)
        form(store, store.name, funct3 + 4 << 13, popular_second, popular_first, offset)

    for op in (R.ADDI, R.STACK_ADDRESS):
        form(op, "li", 0x4001, first, zero, small)
        form(op, "mv", 0x8002, first, second, nothing)
        form(op, "addi", 0x0001, first, same, small)
        form(op, "addi16sp", 0x6101, sp, sp, stack_step)
        form(op, "addi4spn", 0x0000, popular_second, sp, stack_offset)
    form(R.LI, "li", 0x4001, first, small)
    form(R.MV, "li", 0x4001, first, zero)
    form(R.MV, "mv", 0x8002, first, second)
    for low, high in [(1, 31), (0xFFFE0, 0xFFFFF)]:
        form(R.LUI, "lui", 0x6001, first.but(registers=~sp.registers), _number(_SIX_BITS, low, high))
    form(R.ADDIW, "addiw", 0x2001, first, same, small)
    form(R.SLLI, "slli", 0x0002, first, same, amount)
    for op, bits, number in [(R.SRLI, 0x8001, amount), (R.SRAI, 0x8401, amount), (R.ANDI, 0x8801, small)]:
        form(op, op.name, bits, popular_first, same, number)
    form(R.ADD, "add", 0x9002, first, same, second, commutative=True)
    form(R.ADD, "mv", 0x8002, first, zero, second, commutative=True)
    for op, bits in {R.SUB: 0x8C01, R.XOR: 0x8C21, R.OR: 0x8C41, R.AND: 0x8C61, R.SUBW: 0x9C01, R.ADDW: 0x9C21}.items():
        form(op, op.name, bits, popular_first, same, popular_second, commutative=op not in (R.SUB, R.SUBW))
    if with_doubles:
        accesses(R.DOUBLE.load, R.DOUBLE.store, 1, 8)
    accesses(R.LW, R.SW, 2, 4)
    if word_bits == 64:
        accesses(R.LD, R.SD, 3, 8)
    elif with_singles:
        accesses(R.SINGLE.load, R.SINGLE.store, 3, 4)
    form(R.BEQ, "beqz", 0xC001, popular_first, zero, near, commutative=True)
    form(R.BNE, "bnez", 0xE001, popular_first, zero, near, commutative=True)
    opposites(shortening.forms[R.BEQ][0], shortening.forms[R.BNE][0])
    form(R.J, "j", 0xA001, far)
    for op, name, bits in [(R.JR, "jr", 0x8002), (R.TAIL_JR, "jr", 0x8002), (R.JALR, "jalr", 0x9002)]:
        form(op, name, bits, first)
    for op, bits in {R.RET: 0x8082, R.EBREAK: 0x9002, R.UNIMP: 0}.items():
        form(op, op.name, bits)
    return shortening
