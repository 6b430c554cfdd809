"""The names and signatures of LLVM's target-independent intrinsics."""

from __future__ import annotations

from typing import Final

from backsaw.ir.operations import lanes, scalar
from backsaw.ir.types import FLOAT, I1, INTEGER, PTR, STRUCT, VECTOR, Type
from backsaw.regexes import regex

# A shape lists the result and then the parameters; `|` parts alternatives, and `!` marks a constant.
#   I, F, T  integers, floats (scalars or vectors), anything: one type wherever the shape has a capital letter
#   VI, VF, VP, V  likewise, and a vector (VP: of pointers)        N  likewise, and a scalar integer
#   e  that type's element        m, p, i  i1, pointers or integers in as many lanes as it has
#   f  likewise, floats           v  any vector of that type's element        t  anything
#   n  any scalar integer         {a,b}  a struct         bits  any vector of i1        any other word is a type
# Names stand without "experimental.", which many have lost over time.
CONSTRAINED: Final = {
    "F F F metadata metadata": "fadd fsub fmul fdiv frem pow atan2",
    "F F F F metadata metadata": "fma fmuladd",
    "F F metadata metadata": "sqrt sin cos tan asin acos atan sinh cosh tanh exp exp2 log log2 log10 rint nearbyint",
    "F F metadata": "ceil floor round roundeven trunc",
    "F F F metadata": "maxnum minnum maximum minimum",
    "F F n metadata metadata": "powi",
    "F F i metadata metadata": "ldexp",
    "F i metadata metadata": "sitofp uitofp",
    "i F metadata": "fptosi fptoui lround llround",
    "i F metadata metadata": "lrint llrint",
    "f F metadata metadata": "fptrunc",
    "f F metadata": "fpext",
    "m F F metadata metadata": "fcmp fcmps",
}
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
    "VI": "stepvector",
    "V V v i64!": "vector.insert",
    "v V i64!": "vector.extract",
    "V V V i32!": "vector.splice vector.splice.left vector.splice.right",
    "t V": " ".join([f"vector.deinterleave{factor}" for factor in range(2, 9)]),
    "VI VI v": "vector.partial.reduce.add",
    "VF VF v": "vector.partial.reduce.fadd",
    "n VI i1!": "cttz.elts",
    "e V m e": "vector.extract.last.active",
    "V V m V": "vector.compress",
    "m VI v m": "vector.match",
    "void VP n m": "vector.histogram.add vector.histogram.uadd.sat vector.histogram.umax vector.histogram.umin",
    "bits N N": "get.active.lane.mask",
    "bits ptr ptr i64!": "loop.dependence.raw.mask loop.dependence.war.mask",
    "i32 n i32! i1!": "get.vector.length",
    "V V i32! i32!": "matrix.transpose",
    "V v v i32! i32! i32!": "matrix.multiply",
    "V ptr n i1! i32! i32!": "matrix.column.major.load",
    "void V ptr n i1! i32! i32!": "matrix.column.major.store",
    "void ptr t n i1!": "memset.pattern",
    "void ptr ptr n i32!": "memcpy.element.unordered.atomic memmove.element.unordered.atomic",
    "void ptr i8 n i32!": "memset.element.unordered.atomic",
    "f F metadata": "fptrunc.round",
    "i16 F": "convert.to.fp16",
    "F i16": "convert.from.fp16",
    "n": "get.fpenv get.fpmode get.dynamic.area.offset",
    "void n": "set.fpenv set.fpmode",
    "i1": "widenable.condition allow.sanitize.address allow.sanitize.hwaddress allow.sanitize.memory "
    "allow.sanitize.thread",
    "i1 i8!": "allow.ubsan.check",
    "i1 metadata": "allow.runtime.check",
    "i1 ptr metadata": "type.test public.type.test",
    "void metadata": "reloc.none",
    "ptr i64! ptr": "invariant.start",
    "V ptr m V | V ptr i32! m V": "masked.load",
    "void V ptr m | void V ptr i32! m": "masked.store",
    "V p m V | V p i32! m V": "masked.gather",
    "void V p m | void V p i32! m": "masked.scatter",
    "V ptr n m i32": "vp.strided.load",
    "void V ptr n m i32": "vp.strided.store",
    "V ptr m V": "masked.expandload",
    "void V ptr m": "masked.compressstore",
    "void ptr ptr n i1!": "memcpy memmove memcpy.inline",
    "void ptr i8 n i1!": "memset memset.inline",
    "void ptr | void i64! ptr": "lifetime.start lifetime.end",
    "void": "trap debugtrap donothing sideeffect eh.unwind.init reset.fpenv reset.fpmode",
    "void i8!": "ubsantrap",
    "void i1": "assume",
    "void i32": "set.rounding",
    "void ptr": "va_start va_end stackrestore",
    "void ptr ptr": "va_copy clear_cache stackprotector",
    "void ptr i32! i32! i32! | void ptr i32! i32!": "prefetch",
    "ptr": "stacksave thread.pointer addressofreturnaddress sponentry stackaddress stackguard",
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
_SHAPE_OF: Final = (
    {name: shape for shape, names in _SHAPES.items() for name in names.split()}
    | {f"constrained.{name}": shape for shape, names in CONSTRAINED.items() for name in names.split()}
    | {f"vector.interleave{factor}": "v" + " V" * factor for factor in range(2, 9)}
)
_TYPE_SUFFIX: Final = regex(r"\.(?:(?:[if][0-9]+|bf16|ppcf128|isVoid)(?:\.|$)|(?:p|v|nxv|a)[0-9]|sl?_|triscv)")
_base_names: Final[dict[str, str]] = {}


def split_name(name: str) -> str:
    """An intrinsic's name without "llvm." and its type suffixes."""
    base = _base_names.get(name)
    if base is None:
        base = _base_names[name] = _TYPE_SUFFIX.split(name.removeprefix("llvm."), 1)[0]
    return base


def immediate_operands(name: str, type: Type) -> list[int] | None:
    """Which arguments must be constants, or None if the intrinsic cannot have this function type."""
    base = split_name(name).removeprefix("experimental.")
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
        if word == "N" or word == "VP":
            return type.kind == INTEGER if word == "N" else element is PTR
        return element.kind == INTEGER if word.endswith("I") else element.kind == FLOAT or not word.endswith("F")
    if word == "e":
        return type is overload.element
    if word == "n":
        return type.kind == INTEGER
    if word == "v" or word == "bits":
        return type.kind == VECTOR and element is (I1 if word == "bits" else overload.element)
    if word == "f":
        return element.kind == FLOAT and lanes(type) == lanes(overload)
    if word == "m" or word == "p" or word == "i":
        suits = element is I1 if word == "m" else element is PTR if word == "p" else element.kind == INTEGER
        return suits and lanes(type) == lanes(overload)
    return word == "t" or type.name == word
