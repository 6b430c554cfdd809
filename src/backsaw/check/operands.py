"""What each operation asks of its operands. Each function names the fault that it finds, or gives empty text."""

from __future__ import annotations

from typing import Final

from backsaw.ir.types import FLOAT, I1, INTEGER, VECTOR, Type
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, LABEL, PHYSICAL, STACK, SYMBOL, UNDEFINED, VIRTUAL, Instr, Register, Value
from backsaw.mir.ops import BRANCHES, COMPARES, Field, Op
from backsaw.mir.printer import print_value


def _by_op(groups: dict[str, str]) -> dict[Op, str]:
    return {G.BY_NAME[name]: shape for shape, names in groups.items() for name in names.split()}


# Results, then sources. A letter is one type throughout: i and j hold integers, f and g floats, t and u anything.
# w is a word and b a boolean or a mask.
SHAPES: Final = _by_op(
    {
        "i=ii": "add sub mul umulh smulh udiv sdiv urem srem and or xor smin smax umin umax "
        "uadd.sat sadd.sat usub.sat ssub.sat ushl.sat sshl.sat",
        "i=ij": "shl lshr ashr rotl rotr sext.inreg",
        "i=iij": "fshl fshr",
        "i=i": "abs ctlz cttz ctpop bswap bitreverse",
        "i=jj": "scmp ucmp",
        "ib=ii": "uadd.with.overflow sadd.with.overflow usub.with.overflow ssub.with.overflow "
        "umul.with.overflow smul.with.overflow",
        "ib=iib": "add.carry sub.borrow",
        "ii=iiii": "add.pair sub.pair",
        "b=iiii": "ult.pair slt.pair",
        "ii=ii": "umul.pair smul.pair",
        "i=j": "zext sext anyext trunc",
        "t=u": "bitcast",
        "t=btt": "select",
        "b=ii": "eq ne slt sge sgt sle ult uge ugt ule",
        "b=ff": "foeq fone folt fole fogt foge ford fueq fune fult fule fugt fuge funo",
        "f=ff": "fadd fsub fmul fdiv minnum maxnum minimum maximum minimumnum maximumnum",
        "f=fg": "copysign",
        "f=f": "fneg fabs sqrt",
        "f=fff": "fma fmuladd",
        "b=fi": "is.fpclass",
        "f=g": "fpext fptrunc",
        "i=f": "fptosi fptoui fptosi.sat fptoui.sat",
        "f=i": "sitofp uitofp",
        "t=w": "load atomic.load",
        "i=w": "zextload sextload",
        "=tw": "store atomic.store",
        "t=wt": "atomicrmw",
        "t=wtt": "cmpxchg",
        "tb=wtt": "cmpxchg.flag",
        "=b": "branch",
        "=": "jump unreachable",
    }
)
WIDENING: Final = [G.ZEXT, G.SEXT, G.ANYEXT]
ACCESSING: Final = [G.LOAD, G.ZEXTLOAD, G.SEXTLOAD, G.STORE, G.ATOMIC_LOAD, G.ATOMIC_STORE, G.ATOMIC_RMW, G.CMPXCHG]


def type_fault(instr: Instr, args: list[Value], word: Type) -> str:
    op = instr.op
    if op is G.PHI:
        return "" if all([arg.type is instr.result.type for arg in args]) else "its sources differ from it in type"
    shape = SHAPES.get(op)
    if shape is None:
        return ""
    results, _, sources = shape.partition("=")
    if len(results) != len(instr.defs) or len(sources) != len(args):
        return f"it needs {len(results)} results and {len(sources)} sources"
    bound: dict[str, Type] = {"w": word}
    for letter, value in zip(results + sources, instr.defs + args, strict=True):
        if value.kind != PHYSICAL and not _binds(bound, letter, value.type, word):
            return f"{print_value(value)} cannot have type {value.type}"
    if op in ACCESSING and instr.access is None:
        return "it lacks its `access`"
    if op is G.BITCAST and instr.result.type.bits != args[0].type.bits:
        return "it changes the size"
    if (op in WIDENING and instr.result.type.bits <= args[0].type.bits) or (
        op is G.TRUNC and instr.result.type.bits >= args[0].type.bits
    ):
        return f"it cannot convert from {args[0].type}"
    if op.flags & COMPARES and (instr.result.type.kind == VECTOR) != (args[0].type.kind == VECTOR):
        return "it needs one boolean for each lane"
    return ""


def _binds(bound: dict[str, Type], letter: str, type: Type, word: Type) -> bool:
    if letter == "b":
        return type.element is I1 if type.kind == VECTOR else type is word
    if (letter in "ij" and type.element.kind != INTEGER) or (letter in "fg" and type.element.kind != FLOAT):
        return False
    return bound.setdefault(letter, type) is type


def field_fault(instr: Instr, args: list[Value], selected: bool, laid_out: bool) -> str:
    """Until it is `selected`, a machine instruction may have any value in a register field."""
    op = instr.op
    awaits_label = op.flags & BRANCHES != 0 and not laid_out and bool(op.args) and not op.args[-1].is_register
    if len(instr.defs) < len(op.defs) or len(args) < len(op.args) - (1 if awaits_label else 0):
        return f"`{op.syntax}` needs {len(op.defs)} results and {len(op.args)} sources"
    for fields, values in [(op.defs, instr.defs), (op.args, args)]:
        for index in range(min(len(fields), len(values))):
            field, value = fields[index], values[index]
            is_stack_offset = index > 0 and values[index - 1].kind == STACK
            if (selected or not field.is_register) and not is_stack_offset and not _fits(field, value):
                return f"{print_value(value)} does not fit the field `{field.name}`"
            if laid_out and field.tied >= 0 and not _overlap(value, instr.defs[field.tied]):
                return f"the field `{field.name}` is not in the register of its result"
    return ""


def _overlap(a: Value, b: Value) -> bool:
    return isinstance(a, Register) and isinstance(b, Register) and a.mask & b.mask != 0


def _fits(field: Field, value: Value) -> bool:
    if not field.is_register:
        return field.fits(value.number) if value.kind == CONSTANT else value.kind in (SYMBOL, LABEL)
    if value.kind == PHYSICAL:
        return field.registers >> value.number & 1 != 0
    return value.kind in (VIRTUAL, STACK, UNDEFINED)
