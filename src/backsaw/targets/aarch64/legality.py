"""What the hardware has beyond the basic operations, and the few that only this target can spell."""

from backsaw.ir.types import F16, F32, F64, F128, I16, I32, I64, integer
from backsaw.legalize import carries
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.rules import FloatControl, Rules, deferred
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Access, Instr, Value
from backsaw.targets.aarch64 import floats
from backsaw.targets.aarch64.floats import PRECISIONS
from backsaw.targets.aarch64.instructions import READ_THREAD_POINTER

INTEGERS = [I32, I64]
STATUS_BITS = 0xF800009F  # of FPSR; FPCR has the others
LONGEST_INLINE = 256  # bytes of a memcpy or a memset
LONGEST_GROUP = 4  # loads of a memcpy that come before their stores
_system = deferred("backsaw.targets.aarch64.system")


def declare(features: frozenset[str]) -> Rules:
    rules, has_floats = Rules(), "fp-armv8" in features
    rules.of(G.MUL, G.SDIV, G.UDIV, G.ROTR, G.CTLZ, G.BITREVERSE, G.BSWAP, G.ABS, G.SELECT).legal_for(INTEGERS)
    rules.of(G.SADDO, G.UADDO, G.SSUBO, G.USUBO).legal_for(INTEGERS)
    rules.of(G.SMULH, G.UMULH, G.ADD_PAIR, G.SUB_PAIR, G.SLT_PAIR, G.ULT_PAIR).legal_for(I64)
    rules.of(*G.INTEGER_COMPARISONS[2:]).custom_for(integer(128), carries.order_pairs)
    if has_floats:
        _floats(rules)
    if "neon" in features:
        rules.of(G.CTPOP).custom_for(INTEGERS, _count_ones)
    if "strict-align" not in features:
        rules.of(G.LOAD, G.ZEXTLOAD, G.SEXTLOAD, G.STORE).legal_for(INTEGERS, align=1)
        if has_floats:
            rules.of(G.LOAD, G.STORE).legal_for(F32, F64, F128, align=1)
            rules.of(G.MEMCPY, G.MEMMOVE, G.MEMSET).custom(_transfer)
    rules.of(G.TRAP, G.DEBUG_TRAP).legal()
    rules.of(G.THREAD_POINTER).custom(lambda b, instr: b.machine(READ_THREAD_POINTER))
    rules.of(G.TLS_ADDRESS, G.READ_COUNTER, G.RETURN_ADDRESS, G.RETURN_PLACE).custom(_system)
    rules.of(G.VA_START, G.VA_ARG).custom(deferred("backsaw.targets.aarch64.varargs"))
    return rules


def _floats(rules: Rules) -> None:
    comparisons = [*floats.CONDITIONS, *map(G.inverse, floats.CONDITIONS)]
    rules.of(*floats.BINARY, *floats.UNARY, *comparisons, G.FMA, G.FMULADD, G.SELECT).legal_for(F32, F64)
    rules.of(G.SITOFP, G.UITOFP).legal_for(F32, F64)
    rules.of(G.FPEXT).legal_for(F64, source=F32).custom_for(F32, _from_half, source=F16)
    rules.of(G.FPTRUNC).legal_for(F32, source=F64)
    for type, bits in [(F32, I32), (F64, I64)]:
        rules.of(G.FPTOSI, G.FPTOUI, G.FPTOSI_SAT, G.FPTOUI_SAT).legal_for(INTEGERS, source=type)
        rules.of(G.BITCAST).legal_for(bits, source=type).legal_for(type, source=bits)
        rules.of(G.FPTRUNC).custom_for(F16, _to_half, source=type)
    rules.of(G.MERGE, G.UNMERGE).legal_for(F128)
    rules.of(G.FMATH).custom_for([F32, F64], _round)
    rules.of(G.FSIGNAL).custom_for([F32, F64], _system)
    rules.of(G.GET_FLOAT_CONTROL, G.SET_FLOAT_CONTROL).custom(_system)
    rules.float_control = FloatControl(22, [3, 0, 1, 2], STATUS_BITS)


def _from_half(b: Legalizer, instr: Instr) -> Value:
    return b.machine(floats.FROM_HALF, b.bitcast(b.anyext(b.as_integer(instr.args[0]), I32), F32))


def _to_half(b: Legalizer, instr: Instr) -> Value:
    held = b.machine(PRECISIONS[instr.args[0].type].to_half, instr.args[0])
    return b.bitcast(b.convert(G.TRUNC, b.as_integer(held), I16), F16)


def _round(b: Legalizer, instr: Instr) -> Value | list[Value]:
    value, routine = instr.args[0], str(instr.detail)
    precision = PRECISIONS[value.type]
    if routine in precision.round:
        return b.machine(precision.round[routine], value)
    if routine in ("lround", "llround"):
        return b.sext(b.machine(precision.to_integer["fcvtas", I64], value), instr.result.type)
    if routine in ("lrint", "llrint"):
        whole = b.machine(precision.round["rint"], value)
        return b.sext(b.convert(G.FPTOSI, whole, I64), instr.result.type)
    return b.default(instr)


def _may_use_vectors(b: Legalizer) -> bool:
    return "noimplicitfloat" not in b.function.source.attributes


def _count_ones(b: Legalizer, instr: Instr) -> Value | list[Value]:
    if not _may_use_vectors(b):
        return b.default(instr)
    counts = b.machine(floats.COUNT_BITS, b.bitcast(b.zext(instr.args[0], I64), F64))
    return b.zext(b.as_integer(b.machine(floats.ADD_BYTES, counts)), instr.result.type)


def _transfer(b: Legalizer, instr: Instr) -> list[Value] | None:
    """Copies and clears sixteen bytes at a time. The last piece may overlap the one before it."""
    (destination, source, count), whole = instr.args, instr.memory
    size, is_set = count.number, instr.op is G.MEMSET
    longest = LONGEST_INLINE // (2 if b.function.prefers_size or instr.op is G.MEMMOVE else 1)
    if count.kind != CONSTANT or not (32 if is_set else 16) <= size <= longest or whole.volatile:
        return b.default(instr)
    if not _may_use_vectors(b) or (is_set and not source.equals(0)):
        return b.default(instr)
    pieces = [(at, 16) for at in range(0, size - 15, 16)]
    if size % 16:
        last = 1 << (size % 16 - 1).bit_length()
        pieces.append((size - last, last))
    group = len(pieces) if instr.op is G.MEMMOVE else LONGEST_GROUP
    for start in range(0, len(pieces), group):
        waiting: list[tuple[Value, int, Access]] = []
        for at, length in pieces[start : start + group]:
            type, access = F128 if length == 16 else I64, Access(0, whole.align).part(at, length)
            waiting.append((b.constant(type, 0) if is_set else b.load(type, b.add(source, at), access), at, access))
        for value, at, access in waiting:
            b.store(value, b.add(destination, at), access)
    return None
