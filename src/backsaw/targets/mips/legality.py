"""What the hardware has beyond the basic operations, and the few that only this target can spell."""

from backsaw.ir.types import F32, F64, I32, I64
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.rules import FloatControl, Rules, deferred
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Instr, Symbol, Value
from backsaw.stdlib import partial
from backsaw.targets.mips import floats
from backsaw.targets.mips import instructions as M
from backsaw.targets.mips.registers import GP
from backsaw.targets.mips.variant import Variant

_system = deferred("backsaw.targets.mips.system")


def declare(variant: Variant) -> Rules:
    rules = Rules()
    word = variant.word
    integers = [I32, word]
    rules.fp128_mode = "tf" if variant.is_64 else ""
    rules.of(G.MUL, G.SMULH, G.UMULH, G.SDIV, G.UDIV, G.SREM, G.UREM, G.CTLZ, G.SELECT).legal_for(integers)
    if variant.release > 1:
        rules.of(G.ROTR, G.BSWAP).legal_for(integers)
    if variant.release < 6:
        rules.of(G.SMUL_PAIR, G.UMUL_PAIR).legal_for(word)
    _misaligned_accesses(rules, variant)
    if variant.floats != "soft":
        _floats(rules, variant)
    rules.of(G.READ_COUNTER, G.CLEAR_CACHE, G.GET_FLOAT_CONTROL, G.SET_FLOAT_CONTROL).custom(_system)
    rules.of(G.THREAD_POINTER).custom(lambda b, instr: _thread_register(variant, b))
    rules.of(G.TRAP, G.DEBUG_TRAP).legal()
    rules.of(G.TLS_ADDRESS).custom(partial(_thread_local, variant))
    return rules


def _floats(rules: Rules, variant: Variant) -> None:
    both = [F32, F64]
    rules.of(G.FADD, G.FSUB, G.FMUL, G.FDIV, G.FSQRT, G.FNEG, G.SELECT, *G.FLOAT_COMPARISONS).legal_for(both)
    rules.of(G.SITOFP, G.FPEXT, G.FPTRUNC).legal_for(both)
    rules.of(G.FPTOSI).legal_for(I32, variant.word)
    if variant.has_2008("abs2008"):  # before, it left the sign of a NaN alone
        rules.of(G.FABS).legal_for(both)
    else:
        rules.of(G.FNEG).custom_for(both, _negate)
    rules.of(G.FSIGNAL).custom_for(both, _system)
    rules.float_control = FloatControl(0, [1, 0, 2, 3], 0xFE83F07C)
    if variant.release == 6:
        rules.of(G.FMA, G.FMULADD).legal_for(both)
    rules.of(G.BITCAST).legal_for(I32, source=F32).legal_for(F32, source=I32)
    if variant.is_64:
        rules.of(G.BITCAST).legal_for(I64, source=F64).legal_for(F64, source=I64)
    elif variant.release > 1:
        rules.of(G.MERGE).legal_for(F64)
        rules.of(G.UNMERGE).custom_for(F64, _halves)
        rules.of(G.UITOFP).custom_for(both, _from_unsigned, source=I32)


def _negate(b: Legalizer, instr: Instr) -> list[Value]:
    """The old instruction is arithmetic, so a NaN raises an exception."""
    return b.default(instr) if "strictfp" in b.function.source.attributes else b.keep(instr)


def _from_unsigned(b: Legalizer, instr: Instr) -> Value:
    """As the low word of a double, the number is added to 2 ** 52."""
    number, type = instr.args[0], instr.result.type
    if number.unsigned_bits < 32:
        return b.convert(G.SITOFP, number, type)
    great = b.build(G.MERGE, F64, [number, b.constant(I32, 0x43300000)])
    return b.convert(G.FPTRUNC, b.binary(G.FSUB, great, 0x43300000 << 32), type)


def _halves(b: Legalizer, instr: Instr) -> list[Value]:
    return [b.machine(floats.MFC1, instr.args[0]), b.machine(floats.MFHC1, instr.args[0])]


def _misaligned_accesses(rules: Rules, variant: Variant) -> None:
    """Release 6 lets any access be misaligned, and drops the pairs of instructions that did it before."""
    integers = [I32, variant.word]
    if variant.release == 6 and "strict-align" not in variant.features:
        rules.of(G.LOAD, G.ZEXTLOAD, G.SEXTLOAD, G.STORE).legal_for(integers, align=1)
        rules.of(G.LOAD, G.STORE).legal_for(F32, F64, align=1)
    elif variant.release < 6:
        for size in integers:
            rules.of(G.LOAD, G.ZEXTLOAD, G.SEXTLOAD).custom_for(integers, _load_in_two, source=size, align=1)
            rules.of(G.STORE).custom_for(integers, _store_in_two, source=size, align=1)


def _ends(b: Legalizer, address: Value, size: int) -> tuple[Value, int, int]:
    """A base, and the offsets of the most and the least significant byte."""
    first = 0
    added = address.defined_by(G.ADD)
    if added is not None and added.args[1].kind == CONSTANT and abs(added.args[1].number) < 32000:
        address, first = added.args[0], added.args[1].number
    last = first + size - 1
    return (address, first, last) if b.target.big_endian else (address, last, first)


def _load_in_two(b: Legalizer, instr: Instr) -> Value:
    access = instr.memory
    ops, type = M.INTEGERS[access.size * 8], I32 if access.size == 4 else I64
    base, left, right = _ends(b, instr.args[0], access.size)
    part = b.machine(ops.load_left, base, left, access=access, type=type)
    whole = b.machine(ops.load_right, base, right, part, access=access, type=type)
    return b.convert(G.SEXT if instr.op is G.SEXTLOAD else G.ZEXT, whole, instr.result.type)


def _store_in_two(b: Legalizer, instr: Instr) -> None:
    access = instr.memory
    ops = M.INTEGERS[access.size * 8]
    base, left, right = _ends(b, instr.args[1], access.size)
    b.machine(ops.store_left, instr.args[0], base, left, access=access)
    b.machine(ops.store_right, instr.args[0], base, right, access=access)


def _thread_register(variant: Variant, b: Legalizer) -> Value:
    return b.machine(M.RDHWR if variant.release > 1 else M.EMULATED_RDHWR, type=b.word)


def _thread_local(variant: Variant, b: Legalizer, instr: Instr) -> Value:
    variable, word = instr.args[0], b.word
    assert isinstance(variable, Symbol)
    ops = M.INTEGERS[word.bits]
    model = b.function.unit.thread_model(variable)
    if model.endswith("dynamic"):
        index = b.machine(ops.addi, GP, variable.but("%tlsgd({})"), type=word)
        return b.libcall("__tls_get_addr", word, [index])
    thread = _thread_register(variant, b)
    if model == "localexec":
        high = b.add(thread, b.machine(M.LUI, variable.but("%tprel_hi({})"), type=word))
        return b.machine(ops.addi, high, variable.but("%tprel_lo({})"), type=word)
    table = GP if variant.uses_got else Symbol("__gnu_local_gp", word, False)
    return b.add(thread, b.machine(ops.got_entry, table, variable.but("%gottprel({})"), type=word))
