"""What the hardware has beyond the basic operations, and the routines of the run-time ABI."""

from backsaw.ir.types import F32, F64, I16, I32, I64, VOID
from backsaw.legalize import carries, shifts
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.rules import FloatControl, Rules, deferred
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Instr, Symbol, Value
from backsaw.mir.function import JumpTable
from backsaw.stdlib import partial
from backsaw.targets.arm import abi, copies, pseudos, runtime
from backsaw.targets.arm.conditions import FLOAT_CONDITIONS, SHIFTS
from backsaw.targets.arm.instructions import Wide
from backsaw.targets.arm.isa import Isa

LONGEST_INLINE_TABLE = 4096
_ROUTINES = {"__muldi3": "lmul", "__divsi3": "idiv", "__udivsi3": "uidiv", "__divdi3": "ldivmod"}
_ROUTINES |= {"__udivdi3": "uldivmod", "__extendsfdf2": "f2d", "__truncdfsf2": "d2f"}
_ROUTINES |= {"__ashldi3": "llsl", "__lshrdi3": "llsr", "__ashrdi3": "lasr"}
_REMAINDERS = {"__modsi3": "idivmod", "__umodsi3": "uidivmod", "__moddi3": "ldivmod", "__umoddi3": "uldivmod"}
_CXX_PERSONALITY = "__gxx_personality_v0"
_system = deferred("backsaw.targets.arm.system")


def declare(isa: Isa) -> Rules:
    core, rules = isa.core, Rules()
    rules.fp128_mode = ""
    _name_routines(rules)
    runtime.declare(rules, isa)
    rules.of(G.MUL, G.ROTR, G.ADD_PAIR, G.SUB_PAIR, G.SLT_PAIR, G.ULT_PAIR).legal_for(I32)
    rules.of(G.SADDO, G.UADDO, G.SSUBO, G.USUBO).legal_for(I32)
    optional = [
        (G.BSWAP, core.version >= 6),
        (G.BITREVERSE, core.has_thumb2),
        (G.SDIV, core.divides),
        (G.UDIV, core.divides),
    ]
    optional += [(op, not core.is_thumb1) for op in (G.SELECT, G.ABS, G.UMUL_PAIR, G.SMUL_PAIR)]
    optional += [(G.CTLZ, core.version >= 5 and not core.is_thumb1)]
    optional += [(G.SMULH, core.has_dsp and not core.is_thumb1)]
    rules.of(*[op for op, is_present in optional if is_present]).legal_for(I32)
    rules.of(*G.INTEGER_COMPARISONS[2:]).custom_for(I64, carries.order_pairs)
    rules.of(G.SHL, G.LSHR, G.ASHR).custom_for(I64, partial(_shift_pair, isa))
    if core.allows_unaligned:
        rules.of(G.LOAD, G.STORE).legal_for(I32, source=I32, align=1)
        rules.of(G.ZEXTLOAD, G.SEXTLOAD, G.STORE).legal_for(I32, source=I16, align=1)
    if core.vfp:
        _floats(rules, isa)
    if core.version >= 7 and not core.is_microcontroller:
        rules.of(G.READ_COUNTER).custom(_system)
    rules.of(G.THREAD_POINTER).custom(lambda b, instr: runtime.thread_pointer(isa, b))
    rules.of(G.TRAP, G.DEBUG_TRAP).legal()
    rules.of(G.COPY_BYVAL).custom(partial(copies.copy_by_value, isa))
    rules.of(G.MEMCPY).custom(partial(copies.copy_memory, isa))
    rules.of(G.JUMP_TABLE).custom(partial(_jump_table, isa))
    rules.of(G.TLS_ADDRESS).custom(partial(_thread_local, isa))
    rules.of(G.RESUME).custom(_resume)
    return rules


def _floats(rules: Rules, isa: Isa) -> None:
    floats = [F32, F64][: 1 + isa.core.has_doubles]
    comparisons = [*FLOAT_CONDITIONS, *map(G.inverse, FLOAT_CONDITIONS)]
    rules.of(G.FADD, G.FSUB, G.FMUL, G.FDIV, G.FSQRT, G.FNEG, G.FABS, G.SELECT, *comparisons).legal_for(floats)
    rules.of(G.SITOFP, G.UITOFP, G.FPEXT, G.FPTRUNC).legal_for(floats)
    rules.of(G.FPTOSI, G.FPTOUI).legal_for(I32)
    rules.of(G.FSIGNAL).custom_for(floats, _system)
    rules.of(G.GET_FLOAT_CONTROL, G.SET_FLOAT_CONTROL).custom(_system)
    rules.float_control = FloatControl(22, [3, 0, 1, 2], 0xF800009F)
    rules.of(G.BITCAST).legal_for(I32, source=F32).legal_for(F32, source=I32)
    if isa.core.vfp >= 4:
        rules.of(G.FMA).legal_for(floats)
    if isa.core.has_doubles:
        rules.of(G.MERGE, G.UNMERGE).legal_for(F64)
        rules.of(G.LOAD, G.STORE).legal_for(F64, align=4)


def _name_routines(rules: Rules) -> None:
    names = dict(_ROUTINES)
    for mode, letter in [("sf", "f"), ("df", "d")]:
        names |= {f"__{stem}{mode}3": letter + stem for stem in ("add", "sub", "mul", "div")}
        for integer, kind in [("si", "i"), ("di", "l")]:
            names |= {f"__fix{mode}{integer}": f"{letter}2{kind}z", f"__fixuns{mode}{integer}": f"{letter}2u{kind}z"}
            names |= {f"__float{integer}{mode}": f"{kind}2{letter}", f"__floatun{integer}{mode}": f"u{kind}2{letter}"}
    for usual, name in names.items():
        rules.rename(usual, f"__aeabi_{name}", convention=abi.BASE_CONVENTION)
    for usual, name in _REMAINDERS.items():
        rules.rename(usual, f"__aeabi_{name}", convention=abi.BASE_CONVENTION, results=2, position=1)


def _shift_pair(isa: Isa, b: Legalizer, instr: Instr) -> Value | list[Value]:
    """Of the two ways in which bits may cross between the words, the wrong one shifts them all out."""
    if instr.args[1].kind == CONSTANT:
        return b.default(instr)
    if (called := shifts.by_routine(b, instr)) is not None:
        return called
    amount, is_left = b.words(instr.args[1])[0], instr.op is G.SHL
    giver, taker = b.words(instr.args[0])[:: 1 if is_left else -1]
    along, against = ("lsl", "lsr") if is_left else ("lsr", "lsl")

    def shift(name: str, value: Value, by: Value) -> Value:
        return b.machine(isa.shift_by_register[name], value, by)

    def joined(first: Value, name: str, by: Value) -> Value:
        if isinstance(isa, Wide) and not isa.thumb:
            return b.machine(isa.alu("orr", name + " reg"), first, giver, by)
        return b.or_(first, shift(name, giver, by))

    near = joined(shift(along, taker, amount), against, b.sub(b.constant(I32, 32), amount))
    if amount.unsigned_bits > 5 and instr.op is G.ASHR:
        near = b.select(b.binary(G.SLT, b.sub(amount, 32), 0), near, shift("asr", giver, b.sub(amount, 32)))
    elif amount.unsigned_bits > 5:
        near = joined(near, along, b.sub(amount, 32))
    words = [shift(SHIFTS[instr.op], giver, amount), near]
    return b.from_words(words[:: 1 if is_left else -1], I64)


def _jump_table(isa: Isa, b: Legalizer, instr: Instr) -> list[Value] | None:
    table = instr.detail
    assert isinstance(table, JumpTable)
    if len(table.entries) > LONGEST_INLINE_TABLE or isa.core.execute_only:
        return b.default(instr)
    table.inline = True
    b.build_many(isa.table_jump, [I32] * len(isa.table_jump.defs), instr.args, None, table)
    return None


def _thread_local(isa: Isa, b: Legalizer, instr: Instr) -> Value:
    variable = instr.args[0]
    assert isinstance(variable, Symbol)
    model = b.function.unit.thread_model(variable)
    if model == "localexec":
        offset = b.machine(isa.literal, variable.but(pseudos.THREAD_OFFSET))
    elif isa.core.execute_only:
        from backsaw.targets.arm.execute_only import thread_offset

        offset = thread_offset(b, variable)
    elif model == "initialexec":
        offset = b.machine(pseudos.relative_address(isa, pseudos.THREAD_OFFSET_ENTRY), variable)
    else:
        entry = b.machine(pseudos.relative_address(isa, pseudos.THREAD_INDEX_ENTRY), variable)
        return b.libcall("__tls_get_addr", I32, [entry])
    return b.add(runtime.thread_pointer(isa, b), offset)


def _resume(b: Legalizer, instr: Instr) -> None:
    """Under the EHABI, the C++ runtime keeps a list of the cleanups in progress, and knows the exception."""
    if b.target.options.exception_model == "sjlj":
        b.libcall("_Unwind_SjLj_Resume", VOID, instr.args)
    elif b.function.source.personality == _CXX_PERSONALITY:
        b.libcall("__cxa_end_cleanup", VOID, [])
    else:
        b.libcall("_Unwind_Resume", VOID, instr.args)
