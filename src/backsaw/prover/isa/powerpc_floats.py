"""PowerPC's floating-point unit, which holds singles in the format of doubles.

Of VSX only the first doubleword of the first 32 registers is kept, so nothing that reads more is accepted.
"""

from collections.abc import Callable

from backsaw.prover import floats
from backsaw.prover.events import Instruction
from backsaw.prover.isa.model import Action, field_of, unsupported, words
from backsaw.prover.state import State
from backsaw.prover.terms import Term, choose, concat, constant, join, signed

_A, _B, _C, _T = 16, 11, 6, 21
_NEGATE = floats.negate
Row = tuple[str, tuple[int, ...], Callable[..., Term]]  # a name, the fields of the sources, and the operation
_ARITHMETIC: dict[int, Row] = {
    18: ("fdiv", (_A, _B), floats.divide),
    20: ("fsub", (_A, _B), floats.subtract),
    21: ("fadd", (_A, _B), floats.add),
    22: ("fsqrt", (_B,), floats.square_root),
    25: ("fmul", (_A, _C), floats.multiply),
    28: ("fmsub", (_A, _C, _B), lambda a, c, b: floats.fused(a, c, _NEGATE(b))),
    29: ("fmadd", (_A, _C, _B), floats.fused),
    30: ("fnmsub", (_A, _C, _B), lambda a, c, b: _NEGATE(floats.fused(a, c, _NEGATE(b)))),
    31: ("fnmadd", (_A, _C, _B), lambda a, c, b: _NEGATE(floats.fused(a, c, b))),
}


def widened(value: Term) -> Term:
    return floats.resize(value, 64)


def _mask(predicate: str) -> Callable[[Term, Term], Term]:
    return lambda a, b: choose(floats.holds(predicate, a, b), constant(-1, 64), constant(0, 64))


def _blend(clear: Term, chosen: Term, mask: Term) -> Term:
    """By a comparison's mask, it is the choice that the IR has."""
    if mask.op == "choose" and mask.operands[1:] == (constant(-1, 64), constant(0, 64)):
        return choose(mask.operands[0], chosen, clear)
    return clear & ~mask | chosen & mask


# By primary and extended opcode.
_OTHERS: dict[tuple[int, int], Row] = {
    (63, 8): ("fcpsgn", (_A, _B), lambda a, b: floats.copy_sign(b, a)),
    (63, 12): ("frsp", (_B,), lambda b: widened(floats.resize(b, 32))),
    (63, 15): ("fctiwz", (_B,), lambda b: floats.to_integer(b, True, 32)),
    (63, 40): ("fneg", (_B,), _NEGATE),
    (63, 72): ("fmr", (_B,), lambda b: b),
    (63, 136): ("fnabs", (_B,), lambda b: _NEGATE(floats.absolute(b))),
    (63, 143): ("fctiwuz", (_B,), lambda b: floats.to_integer(b, False, 32)),
    (63, 264): ("fabs", (_B,), floats.absolute),
    (63, 392): ("frin", (_B,), lambda b: floats.integral("round", b)),
    (63, 424): ("friz", (_B,), lambda b: floats.integral("trunc", b)),
    (63, 456): ("frip", (_B,), lambda b: floats.integral("ceil", b)),
    (63, 488): ("frim", (_B,), lambda b: floats.integral("floor", b)),
    (63, 815): ("fctidz", (_B,), lambda b: floats.to_integer(b, True, 64)),
    (63, 943): ("fctiduz", (_B,), lambda b: floats.to_integer(b, False, 64)),
    (63, 846): ("fcfid", (_B,), lambda b: floats.from_integer(b, True, 64)),
    (63, 974): ("fcfidu", (_B,), lambda b: floats.from_integer(b, False, 64)),
    (59, 846): ("fcfids", (_B,), lambda b: widened(floats.from_integer(b, True, 32))),
    (59, 974): ("fcfidus", (_B,), lambda b: widened(floats.from_integer(b, False, 32))),
    (60, 616): ("xxlxor", (_A, _B), Term.__xor__),
    (60, 584): ("xxlor", (_A, _B), Term.__or__),
    (60, 40): ("xxmrghd", (_A, _B), lambda a, b: a),
    (60, 396): ("xvcmpeqdp", (_A, _B), _mask("oeq")),
    (60, 428): ("xvcmpgtdp", (_A, _B), _mask("ogt")),
    (60, 460): ("xvcmpgedp", (_A, _B), _mask("oge")),
    (60, 534): ("xscvdpspn", (_B,), floats.single_operand),
    (60, 662): ("xscvspdpn", (_B,), lambda b: widened(b.extract(32, 32))),
}
_MOVES = {51: "mfvsrd", 115: "mfvsrwz", 179: "mtvsrd", 211: "mtvsrwa", 243: "mtvsrwz"}
_ACCESSES = ("lfs", "lfsu", "lfd", "lfdu", "stfs", "stfsu", "stfd", "stfdu")
_INDEXED = {535 + 32 * index: name + "x" for index, name in enumerate(_ACCESSES)}
_INDEXED |= {855: "lfiwax", 887: "lfiwzx", 983: "stfiwx"}
MNEMONICS = words("fcmpu xxsel") | {
    *_MOVES.values(),
    *_ACCESSES,
    *_INDEXED.values(),
    *(row[0] for row in _OTHERS.values()),
}
MNEMONICS |= {row[0] + suffix for row in _ARITHMETIC.values() for suffix in ("", "s")}


def _made(address: int, text: str, action: Action) -> Instruction:
    return Instruction(address, 4, text.split()[0], text, action)


def decode(word: int, address: int, bits: int) -> Instruction | None:
    """None unless it is of this unit."""
    opcode, extended = word >> 26, field_of(word, 1, 10)
    if 48 <= opcode < 56:
        return _access(word, address, _ACCESSES[opcode - 48], bits)
    if opcode not in (59, 60, 63) and not (opcode == 31 and (extended in _INDEXED or extended in _MOVES)):
        return None
    if word & 1:
        raise unsupported(word)
    if opcode == 31:
        return _move(word, address, bits) if extended in _MOVES else _access(word, address, _INDEXED[extended], bits)
    if (opcode, extended) == (63, 0) and not field_of(word, 21, 2):
        field, a, b = f"cr{field_of(word, 23, 3)}", f"f{field_of(word, _A, 5)}", f"f{field_of(word, _B, 5)}"

        def compare(state: State) -> None:
            less, equal, greater, unordered = floats.compare(state[a], state[b])
            state[field] = join([unordered, equal, greater, less]).zext(8)

        return _made(address, f"fcmpu {field},{a},{b}", compare)
    is_arithmetic = opcode != 60 and extended & 31 in _ARITHMETIC
    row = _ARITHMETIC[extended & 31] if is_arithmetic else _OTHERS.get((opcode, extended))
    if opcode == 60 and extended & 31 == 24:
        row = ("xxsel", (_A, _B, _C), _blend)
    if row is None or any(field_of(word, low, 5) for low in (_A, _B, _C)[: 2 + is_arithmetic] if low not in row[1]):
        raise unsupported(word)
    name, fields, operation = row
    is_single, (result, *sources) = is_arithmetic and opcode == 59, (f"f{field_of(word, n, 5)}" for n in (_T, *fields))

    def run(state: State) -> None:
        operands = [state[source] for source in sources]
        value = widened(operation(*map(floats.single_operand, operands))) if is_single else operation(*operands)
        if value.bits == 32:
            rest = state.unpredictable(32, "other word")
            value = concat(value, rest) if opcode == 60 else concat(rest, value)
        state[result] = value

    return _made(address, f"{name}{'s' * is_single} {','.join([result, *sources])}", run)


def _move(word: int, address: int, bits: int) -> Instruction:
    name, register, general = _MOVES[field_of(word, 1, 10)], f"f{field_of(word, _T, 5)}", f"r{field_of(word, _A, 5)}"
    result, source = (general, register) if name.startswith("mf") else (register, general)
    if bits == 32 or field_of(word, _B, 5):
        raise unsupported(word)

    def run(state: State) -> None:
        value = state[source].zext(64 if name.endswith("d") else 32)
        state[result] = value.sext(64) if name.endswith("a") else value.zext(64)

    return _made(address, f"{name} {result},{source}", run)


def _access(word: int, address: int, name: str, bits: int) -> Instruction:
    data, base, index = f"f{field_of(word, _T, 5)}", field_of(word, _A, 5), f"r{field_of(word, _B, 5)}"
    kind, is_indexed, offset = name.partition("f")[2][0], name.endswith("x"), signed(word, 16)
    if "u" in name and not base:
        raise unsupported(word)

    def run(state: State) -> None:
        pointer = (state[f"r{base}"] if base else constant(0, bits)) + (state[index] if is_indexed else offset)
        if name.startswith("st"):
            value = state[data]
            state.store(pointer, floats.single_stored(value) if kind == "s" else value.zext(64 if kind == "d" else 32))
        else:
            value = state.load(pointer, 8 if kind == "d" else 4)
            state[data] = widened(value) if kind == "s" else value.sext(64) if "a" in name else value.zext(64)
        if "u" in name:
            state[f"r{base}"] = pointer

    return _made(address, f"{name} {data},{f'r{base},{index}' if is_indexed else f'{offset}(r{base})'}", run)
