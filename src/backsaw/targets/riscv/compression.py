"""The C extension, for object files. An assembler does this by itself for assembly text."""

from __future__ import annotations

from functools import cache

from backsaw.late.relax import destination, measure
from backsaw.mir.code import Instr
from backsaw.mir.encoding import encode_plain
from backsaw.mir.function import Function, signed
from backsaw.mir.ops import Field, Op

_LOAD, _LOAD_FP, _OP_IMM, _OP_IMM_32, _STORE, _STORE_FP = 0x03, 0x07, 0x13, 0x1B, 0x23, 0x27
_OP, _LUI, _OP_32, _BRANCH, _JALR, _JAL = 0x33, 0x37, 0x3B, 0x63, 0x67, 0x6F
_EBREAK = 0x00100073
_UNIMP = 0xC0001073
_SP = 2

# Where an immediate's bits go, as in a Field: (lowest bit of the value, width, lowest bit in the instruction).
_Place = list[tuple[int, int, int]]
_SIX_BITS = [(0, 5, 2), (5, 1, 12)]
_ADDI16SP = [(4, 1, 6), (5, 1, 2), (6, 1, 5), (7, 2, 3), (9, 1, 12)]
_ADDI4SPN = [(2, 1, 6), (3, 1, 5), (4, 2, 11), (6, 4, 7)]
_OFFSET = {4: [(2, 1, 6), (3, 3, 10), (6, 1, 5)], 8: [(3, 3, 10), (6, 2, 5)]}
_STACK_LOAD = {4: [(2, 3, 4), (5, 1, 12), (6, 2, 2)], 8: [(3, 2, 5), (5, 1, 12), (6, 3, 2)]}
_STACK_STORE = {4: [(2, 4, 9), (6, 2, 7)], 8: [(3, 3, 10), (6, 3, 7)]}
_BRANCH_TARGET = Field("target", [(1, 2, 3), (3, 2, 10), (5, 1, 2), (6, 2, 5), (8, 1, 12)], low=-256, high=254, step=2)
_JUMP_TARGET = Field(
    "target",
    [(1, 3, 3), (4, 1, 11), (5, 1, 2), (6, 1, 7), (7, 1, 6), (8, 2, 9), (10, 1, 8), (11, 1, 12)],
    low=-2048,
    high=2046,
    step=2,
)
# Two-address arithmetic, by opcode, funct3 and funct7: the encoding, and whether the sources commute.
_ARITHMETIC = {
    (_OP, 0, 0x20): (0x8C01, False),
    (_OP, 4, 0): (0x8C21, True),
    (_OP, 6, 0): (0x8C41, True),
    (_OP, 7, 0): (0x8C61, True),
    (_OP_32, 0, 0x20): (0x9C01, False),
    (_OP_32, 0, 0): (0x9C21, True),
}


def _scatter(number: int, place: _Place) -> int:
    return sum((number >> lowest & ((1 << width) - 1)) << position for lowest, width, position in place)


def _popular(*registers: int) -> bool:
    """Whether each fits in three bits."""
    return all(8 <= register < 16 for register in registers)


def _access(word: int, is_64: bool) -> int | None:
    opcode, funct3, base = word & 0x7F, word >> 12 & 7, word >> 15 & 31
    is_store, is_float = opcode in (_STORE, _STORE_FP), opcode in (_LOAD_FP, _STORE_FP)
    forms = {(2, False): 2, (3, True): 1, (3, False) if is_64 else (2, True): 3}
    if (funct3, is_float) not in forms:
        return None
    head, size = (forms[funct3, is_float] | is_store << 2) << 13, 1 << funct3
    value = word >> 20 & 31 if is_store else word >> 7 & 31
    offset = word >> 25 << 5 | word >> 7 & 31 if is_store else word >> 20
    if offset % size:
        return None
    if base == _SP and offset < 64 * size and is_store:
        return head | 2 | value << 2 | _scatter(offset, _STACK_STORE[size])
    if base == _SP and offset < 64 * size and (value or is_float):
        return head | 2 | value << 7 | _scatter(offset, _STACK_LOAD[size])
    if _popular(base, value) and offset < 32 * size:
        return head | (base & 7) << 7 | (value & 7) << 2 | _scatter(offset, _OFFSET[size])
    return None


def _add_immediate(rd: int, rs: int, number: int) -> int | None:
    if rd == 0:
        return 0x0001 if rs == 0 and number == 0 else None
    if rs == 0:
        return 0x4001 | rd << 7 | _scatter(number, _SIX_BITS) if -32 <= number < 32 else None
    if number == 0:
        return 0x8002 | rd << 7 | rs << 2
    if rd == rs and -32 <= number < 32:
        return 0x0001 | rd << 7 | _scatter(number, _SIX_BITS)
    if rd == rs == _SP and number % 16 == 0 and -512 <= number < 512:
        return 0x6101 | _scatter(number, _ADDI16SP)
    if rs == _SP and _popular(rd) and number % 4 == 0 and 0 < number < 1024:
        return (rd & 7) << 2 | _scatter(number, _ADDI4SPN)
    return None


def _with_immediate(word: int) -> int | None:
    opcode, rd, funct3, rs, number = (
        word & 0x7F,
        word >> 7 & 31,
        word >> 12 & 7,
        word >> 15 & 31,
        signed(word >> 20, 12),
    )
    if opcode == _OP_IMM and funct3 == 0:
        return _add_immediate(rd, rs, number)
    if rd != rs or rd == 0:
        return None
    six_bits = _scatter(number, _SIX_BITS)
    if opcode == _OP_IMM_32:
        return 0x2001 | rd << 7 | six_bits if funct3 == 0 and -32 <= number < 32 else None
    if funct3 == 1 and 0 < number < 64:
        return 0x0002 | rd << 7 | six_bits
    if funct3 == 5 and _popular(rd) and 0 < number & ~0x400 < 64:
        return 0x8001 | number & 0x400 | (rd & 7) << 7 | six_bits
    if funct3 == 7 and _popular(rd) and -32 <= number < 32:
        return 0x8801 | (rd & 7) << 7 | six_bits
    return None


def _with_registers(word: int) -> int | None:
    kind, rd, first, second = (
        (word & 0x7F, word >> 12 & 7, word >> 25),
        word >> 7 & 31,
        word >> 15 & 31,
        word >> 20 & 31,
    )
    if kind == (_OP, 0, 0):
        for kept, other in ((first, second), (second, first)):
            if rd and other and kept in (0, rd):
                return (0x9002 if kept else 0x8002) | rd << 7 | other << 2
    elif kind in _ARITHMETIC and _popular(rd, first, second):
        bits, commutes = _ARITHMETIC[kind]
        if rd == first or (commutes and rd == second):
            return bits | (rd & 7) << 7 | ((second if rd == first else first) & 7) << 2
    return None


def compress_word(word: int, is_64: bool) -> int | None:
    """The 16-bit instruction that does the same as this one, if there is one."""
    opcode, rd, rs = word & 0x7F, word >> 7 & 31, word >> 15 & 31
    if opcode in (_LOAD, _LOAD_FP, _STORE, _STORE_FP):
        return _access(word, is_64)
    if opcode in (_OP_IMM, _OP_IMM_32):
        return _with_immediate(word)
    if opcode in (_OP, _OP_32):
        return _with_registers(word)
    if opcode == _LUI and rd not in (0, _SP) and word >> 12 and -32 <= signed(word >> 12, 20) < 32:
        return 0x6001 | rd << 7 | _scatter(word >> 12, _SIX_BITS)
    if word & 0xFFF0707F == _JALR and rs and rd <= 1:
        return 0x8002 | rd << 12 | rs << 7
    return {_EBREAK: 0x9002, _UNIMP: 0}.get(word)


@cache
def _short_op(op: Op, word: int, is_64: bool) -> Op:
    short = compress_word(word, is_64)
    return op if short is None else Op(op.name, bits=short, flags=op.flags, size=2)


@cache
def _short_branch(op: Op, word: int) -> Op | None:
    """`word` lacks the distance."""
    first, second = sorted((word >> 15 & 31, word >> 20 & 31))
    others = [Field(field.name) for field in op.args[:-1]]
    if word == _JAL:
        return Op(op.name, [], [*others, _JUMP_TARGET], 0xA001, op.flags, size=2)
    if word & 0x607F == _BRANCH and first == 0 and _popular(second):
        bits = 0xC001 | (word & 0x1000) << 1 | (second & 7) << 7
        return Op(op.name, [], [*others, _BRANCH_TARGET], bits, op.flags, size=2)
    return None


def compress(function: Function) -> None:
    is_64 = function.word.bits == 64
    branches: list[tuple[Instr, Op]] = []
    for block in function.blocks:
        for instr in block.instrs:
            op = instr.op
            if op.size == 4:
                word, is_whole = encode_plain(instr)
                if is_whole:
                    instr.op = _short_op(op, word, is_64)
                elif destination(instr) is not None and (short := _short_branch(op, word)):
                    branches.append((instr, short))
    for _ in range(2):  # code only shrinks, so a branch that reaches now always will
        measure(function)
        for instr, short in branches:
            to = destination(instr)
            if to is not None and short.args[-1].low <= to.start - instr.position <= short.args[-1].high:
                instr.op = short
