"""What the hardware has beyond the basic operations, and the few that only this target can spell."""

from backsaw.ir.types import F32, F64, F128, I32, I64, Type, integer
from backsaw.legalize import double_double
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.rules import FloatControl, Rules, deferred
from backsaw.mir import generic as G
from backsaw.mir.code import VIRTUAL, Instr, Value
from backsaw.mir.odds import is_lopsided
from backsaw.optimize.selects import SLOW
from backsaw.targets.powerpc import addresses, frame, pseudos, varargs
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.registers import R

FLOATS = [F32, F64]
TWO_TO_THE_52 = 0x43300000 << 32  # a double whose low word then counts in ones
_MASKS = {G.FOEQ: (pseudos.MASK_EQUAL, 1), G.FOGT: (pseudos.MASK_GREATER, 1), G.FOGE: (pseudos.MASK_AT_LEAST, 1)}
_MASKS |= {G.FOLT: (pseudos.MASK_GREATER, -1), G.FOLE: (pseudos.MASK_AT_LEAST, -1)}
_system = deferred("backsaw.targets.powerpc.system")


def declare(word: Type, features: frozenset[str], has_fp128: bool) -> Rules:
    rules = Rules()
    integers = [I32, word]
    rules.of(G.MUL, G.SMULH, G.UMULH, G.SDIV, G.UDIV, G.ROTL, G.CTLZ, G.BSWAP).legal_for(integers)
    rules.of(G.ADD_PAIR, G.SUB_PAIR).legal_for(word)
    if "strict-align" not in features:
        rules.of(G.LOAD, G.ZEXTLOAD, G.SEXTLOAD, G.STORE).legal_for(integers, align=1)
    for feature, ops in [
        ("isel", [G.SELECT, G.ABS]),
        ("popcntd", [G.CTPOP]),
        ("isa-v30-instructions", [G.SREM, G.UREM, G.CTTZ]),
    ]:
        if feature in features:
            rules.of(*ops).legal_for(integers)
    rules.of(G.SHL, G.LSHR, G.ASHR).custom_for(integer(2 * word.bits), _shift_pair)
    rules.of(*G.INTEGER_COMPARISONS[2:]).custom_for(integer(2 * word.bits), _order_pairs)
    if "hard-float" in features:
        _floats(rules, word, features)
    rules.fp128_mode = "kf" if has_fp128 else ""
    double_double.declare(rules, "__gcc_q{}")
    if "altivec" in features:
        rules.of(G.MERGE, G.UNMERGE).custom_for(F128, deferred("backsaw.targets.powerpc.vsx.words"))
    rules.of(G.READ_COUNTER, G.CLEAR_CACHE, G.GET_FLOAT_CONTROL, G.SET_FLOAT_CONTROL).custom(_system)
    rules.of(G.THREAD_POINTER).custom(lambda b, instr: b.read(R[13 if word is I64 else 2], word))
    rules.of(G.TRAP, G.DEBUG_TRAP).legal()
    if word is I32:
        rules.of(G.VA_START).custom(varargs.start)
        rules.of(G.VA_ARG).custom(varargs.next_argument)
    rules.of(G.TLS_ADDRESS).custom(addresses.thread_local)
    rules.of(G.ALLOCATE, G.STACK_RESTORE).custom(frame.move_stack_pointer)
    rules.of(G.FRAME_ADDRESS).custom(frame.frame_address)
    rules.of(G.RETURN_ADDRESS).custom(frame.return_address)
    return rules


def _shift_pair(b: Legalizer, instr: Instr) -> Value | list[Value]:
    """A shift by up to twice a register's width gives zero, so the parts that do not apply drop out."""
    value, amount = instr.args
    word = b.word
    if amount.kind != VIRTUAL or amount.unsigned_bits < word.bits.bit_length():
        return b.default(instr)
    left, right, signed = (P.SLD, P.SRD, P.SRAD) if word is I64 else (P.SLW, P.SRW, P.SRAW)
    order = 1 if instr.op is G.SHL else -1
    forward, backward = (left, right)[::order]
    giver, taker = b.words(value)[::order]
    count = b.words(amount)[0]
    rest, beyond = b.sub(b.constant(word, word.bits), count), b.sub(count, word.bits)
    near = b.or_(b.machine(forward, taker, count, type=word), b.machine(backward, giver, rest, type=word))
    forward = signed if instr.op is G.ASHR else forward
    far = b.machine(forward, giver, beyond, type=word)
    if instr.op is G.ASHR:
        far = b.and_(far, b.xor(b.sign_mask(beyond), -1))
    return b.from_words([b.machine(forward, giver, count, type=word), b.or_(near, far)][::order], value.type)


def _order_pairs(b: Legalizer, instr: Instr) -> Value | list[Value]:
    """By the borrow out of their difference."""
    op, operands = instr.op, instr.args
    is_narrow = min(max(x.unsigned_bits for x in operands), max(x.signed_bits for x in operands)) <= b.word.bits
    if is_narrow or any(x.kind != VIRTUAL for x in operands):
        return b.default(instr)
    sign = 1 << b.word.bits - 1 if G.is_signed(op) else 0
    pairs = [(low, b.xor(high, sign)) for low, high in map(b.words, operands)]
    lesser, greater = pairs if op in (G.SLT, G.SGE, G.ULT, G.UGE) else pairs[::-1]
    borrow = b.machine(pseudos.BORROW_PAIR, *lesser, *greater, type=b.word)
    return b.binary(G.NE if op in (G.SLT, G.SGT, G.ULT, G.UGT) else G.EQ, borrow, 0)


def _floats(rules: Rules, word: Type, features: frozenset[str]) -> None:
    rules.of(G.FADD, G.FSUB, G.FMUL, G.FDIV, G.FMA, G.FMULADD, G.FNEG, G.FABS, *G.FLOAT_COMPARISONS).legal_for(FLOATS)
    rules.of(G.FSIGNAL).custom_for(FLOATS, _system)
    rules.float_control = FloatControl(0, [1, 0, 2, 3], 0xFFFFFF00)
    rules.holds_floats_as_doubles = True
    rules.of(G.FPEXT).legal_for(F64, source=F32)
    rules.of(G.FPTRUNC).legal_for(F32, source=F64)
    if "strict-align" not in features:
        rules.of(G.LOAD, G.STORE).legal_for(FLOATS, align=1 if "allow-unaligned-fp-access" in features else 4)
    for feature, op in [("fsqrt", G.FSQRT), ("fcpsgn", G.FCOPYSIGN)]:
        if feature in features:
            rules.of(op).legal_for(FLOATS)
    if "vsx" in features:
        rules.of(G.FMINNUM, G.FMAXNUM).legal_for(FLOATS)
        rules.of(G.SELECT).custom_for(FLOATS, _select_float)
    if "fprnd" in features:
        rules.of(G.FMATH).custom_for(FLOATS, _round)
    if word is I64 and "direct-move" in features:
        for bits, type in [(I32, F32), (I64, F64)]:
            rules.of(G.BITCAST).legal_for(bits, source=type).legal_for(type, source=bits)
    has_all = word is I64 and "fpcvt" in features
    for type in FLOATS:
        rules.of(G.FPTOSI).custom_for([I32, word], _to_integer, source=type)
        rules.of(G.SITOFP, G.UITOFP).custom_for(type, _from_integer if word is I64 else _from_word, source=I32)
        if has_all:
            rules.of(G.FPTOUI).custom_for(I64, _to_integer, source=type)
            rules.of(G.SITOFP, G.UITOFP).custom_for(type, _from_integer, source=I64)
    if word is I64:
        rules.of(G.SITOFP).custom_for(F64, _from_integer, source=I64)


def _select_float(b: Legalizer, instr: Instr) -> Value | list[Value]:
    """A comparison of floats can give a mask, which spares a branch that the data decides."""
    condition, chosen, other = instr.args
    function, test = b.function, condition.definition
    if test is None or test.op not in G.FLOAT_COMPARISONS or test.args[0].type not in FLOATS:
        return b.keep(instr)
    if not function.level or function.prefers_size or "strictfp" in function.source.attributes:
        return b.keep(instr)
    is_inverted = test.op not in _MASKS
    op = G.inverse(test.op) if is_inverted else test.op
    if op not in _MASKS or is_lopsided(function, instr) or _is_slow(chosen) or _is_slow(other):
        return b.keep(instr)
    compare, order = _MASKS[op]
    mask = b.machine(compare, *[side.resolved() for side in test.args[::order]], type=F64)
    return b.machine(P.BLEND, *([chosen, other] if is_inverted else [other, chosen]), mask, type=chosen.type)


def _is_slow(value: Value) -> bool:
    return value.definition is not None and value.definition.op in SLOW


def _round(b: Legalizer, instr: Instr) -> Value | list[Value]:
    op = P.ROUNDING.get(str(instr.detail))
    return b.default(instr) if op is None else b.machine(op, instr.args[0], type=instr.result.type)


def _to_integer(b: Legalizer, instr: Instr) -> Value:
    """The instructions leave the integer in a float register."""
    type = instr.result.type
    op = P.FCTIWZ if type is I32 else P.FCTIDZ if instr.op is G.FPTOSI else P.FCTIDUZ
    return b.convert(G.TRUNC, b.bitcast(b.machine(op, instr.args[0]), I64), type)


def _from_integer(b: Legalizer, instr: Instr) -> Value:
    value, type = instr.args[0], instr.result.type
    bits = b.bitcast(b.convert(G.SEXT if instr.op is G.SITOFP else G.ZEXT, value, I64), F64)
    precision = P.SINGLE if type is F32 and "fpcvt" in b.target.features else P.DOUBLE
    op = precision.from_unsigned if instr.op is G.UITOFP and value.type is I64 else precision.from_signed
    return b.convert(G.FPTRUNC, b.machine(op, bits, type=F32 if precision is P.SINGLE else F64), type)


def _from_word(b: Legalizer, instr: Instr) -> Value:
    """Without an instruction, the word becomes the fraction of a large double, and the rest is subtracted."""
    bias = 1 << 31 if instr.op is G.SITOFP else 0
    large = b.build(G.MERGE, F64, [b.xor(instr.args[0], bias), b.constant(I32, TWO_TO_THE_52 >> 32)])
    return b.convert(G.FPTRUNC, b.binary(G.FSUB, large, TWO_TO_THE_52 | bias), instr.result.type)
