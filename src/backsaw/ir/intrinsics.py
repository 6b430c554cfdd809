"""The names and signatures of LLVM's target-independent intrinsics."""

from __future__ import annotations

import re
from typing import Final

from backsaw.ir.operations import lanes, scalar
from backsaw.ir.types import FLOAT, I1, INTEGER, PTR, STRUCT, VECTOR, Type

# A shape lists the result and then the parameters; `|` parts alternatives, and `!` marks a constant.
#   I, F, T  integers, floats (scalars or vectors), anything: one type wherever the shape has a capital letter
#   VI, VF, V  likewise, and a vector
#   e  that type's element        m, p, i  i1, pointers or integers in as many lanes as it has
#   n  any scalar integer         {a,b}  a struct         any other word is a type
_SHAPES: Final = {
    "I I": "bswap bitreverse ctpop",
    "I I i1!": "abs ctlz cttz",
    "I I I": "smax smin umax umin sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat expect clmul",
    "I I I I": "fshl fshr",
    "I I I double!": "expect.with.probability",
    "I I I i32!": "smul.fix umul.fix sdiv.fix udiv.fix smul.fix.sat umul.fix.sat sdiv.fix.sat udiv.fix.sat",
    "{I,m} I I": "sadd.with.overflow uadd.with.overflow ssub.with.overflow usub.with.overflow "
    "smul.with.overflow umul.with.overflow",
    "i I I": "scmp ucmp",
    "F F": "sqrt fabs floor ceil trunc rint nearbyint round roundeven canonicalize arithmetic.fence "
    "sin cos tan asin acos atan sinh cosh tanh exp exp2 exp10 log log2 log10",
    "F F F": "pow atan2 copysign minnum maxnum minimum maximum minimumnum maximumnum",
    "F F F F": "fma fmuladd",
    "F F n": "powi",
    "F F i": "ldexp",
    "{F,i} F": "frexp",
    "{F,F} F": "modf sincos sincospi",
    "i F": "lround llround lrint llrint fptosi.sat fptoui.sat",
    "m F i32!": "is.fpclass",
    "e VI": "vector.reduce.add vector.reduce.mul vector.reduce.and vector.reduce.or vector.reduce.xor "
    "vector.reduce.smax vector.reduce.smin vector.reduce.umax vector.reduce.umin",
    "e VF": "vector.reduce.fmax vector.reduce.fmin vector.reduce.fmaximum vector.reduce.fminimum",
    "e e VF": "vector.reduce.fadd vector.reduce.fmul",
    "V V": "vector.reverse",
    "V ptr m V | V ptr i32! m V": "masked.load",
    "void V ptr m | void V ptr i32! m": "masked.store",
    "V p m V | V p i32! m V": "masked.gather",
    "void V p m | void V p i32! m": "masked.scatter",
    "V ptr m V": "masked.expandload",
    "void V ptr m": "masked.compressstore",
    "void ptr ptr n i1!": "memcpy memmove memcpy.inline",
    "void ptr i8 n i1!": "memset memset.inline",
    "void ptr | void i64! ptr": "lifetime.start lifetime.end",
    "void": "trap debugtrap donothing sideeffect eh.unwind.init",
    "void i8!": "ubsantrap",
    "void i1": "assume",
    "void i32": "set.rounding",
    "void ptr": "va_start va_end stackrestore",
    "void ptr ptr": "va_copy clear_cache",
    "void ptr i32! i32! i32! | void ptr i32! i32!": "prefetch",
    "ptr": "stacksave thread.pointer addressofreturnaddress sponentry",
    "ptr i32!": "returnaddress frameaddress",
    "ptr i32": "eh.dwarf.cfa",
    "ptr ptr": "threadlocal.address launder.invariant.group strip.invariant.group",
    "ptr ptr n": "load.relative",
    "T T i": "ptrmask",
    "T T": "ssa.copy",
    "i1 T": "is.constant",
    "i32": "get.rounding flt.rounds",
    "i64": "readcyclecounter readsteadycounter",
    "i32 ptr": "eh.typeid.for",
    "n ptr i1! i1! i1! | n ptr i1! i1! | n ptr i1!": "objectsize",
    "n metadata": "read_register read_volatile_register",
    "void metadata n": "write_register",
}
_SHAPE_OF: Final = {name: shape for shape, names in _SHAPES.items() for name in names.split()}
_TYPE_SUFFIX: Final = re.compile(r"\.(?:(?:[if][0-9]+|bf16|ppcf128|isVoid)(?:\.|$)|(?:p|v|nxv|a)[0-9]|sl?_)")
_base_names: Final[dict[str, str]] = {}


def split_name(name: str) -> str:
    """An intrinsic's name without "llvm." and its type suffixes."""
    base = _base_names.get(name)
    if base is None:
        base = _base_names[name] = _TYPE_SUFFIX.split(name.removeprefix("llvm."), 1)[0]
    return base


def immediate_operands(name: str, type: Type) -> list[int] | None:
    """Which arguments must be constants, or None if the intrinsic cannot have this function type."""
    base = split_name(name)
    if base not in _SHAPE_OF:
        return []
    if type.variadic or (base == "bswap" and scalar(type.element).bits % 16):
        return None
    actual = [type.element] + type.fields
    for shape in _SHAPE_OF[base].split("|"):
        words = shape.split()
        if len(words) != len(actual):
            continue
        overloads = [actual[index] for index, word in enumerate(words) if word[0].isupper()]
        overload = overloads[0] if overloads else PTR
        if all(_fits(word.rstrip("!"), actual[index], overload) for index, word in enumerate(words)):
            return [index - 1 for index, word in enumerate(words) if word.endswith("!")]
    return None


def _fits(word: str, type: Type, overload: Type) -> bool:
    element = scalar(type)
    if word.startswith("{"):
        if type.kind != STRUCT or len(type.fields) != 2:
            return False
        first, second = word[1:-1].split(",")
        return _fits(first, type.fields[0], overload) and _fits(second, type.fields[1], overload)
    if word[0].isupper():
        if type is not overload or (word.startswith("V") and type.kind != VECTOR):
            return False
        return element.kind == INTEGER if word.endswith("I") else element.kind == FLOAT or not word.endswith("F")
    if word == "e":
        return type is overload.element
    if word == "n":
        return type.kind == INTEGER
    if word == "m" or word == "p" or word == "i":
        suits = element is I1 if word == "m" else element is PTR if word == "p" else element.kind == INTEGER
        return suits and lanes(type) == lanes(overload)
    return type.name == word
