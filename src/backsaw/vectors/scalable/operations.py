"""The generic operations on scalable vectors, besides mir.generic's lanewise ones. Import this module as `S`.

A `length` is an integer that counts the leading lanes that take part; the constant -1 means all of them. Unless an
operation says otherwise, the other lanes of its result, and those that its `mask` switches off, hold anything.
A scalable BUILD_VECTOR is always a splat. The `access` of a load or store is that of one lane.
"""

from collections.abc import Callable

from backsaw.ir.types import I1, Type, shaped_like
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, Instr, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import LOADS, STORES, Op
from backsaw.mir.uses import count_uses, resolve_args


def _op(name: str, flags: int = 0) -> Op:
    return Op(f"lanes.{name}", flags=flags, generic=True, size=0)


VSCALE = _op("vscale")
# Several results, or values, are the fields of records.
LOAD = _op("load", LOADS)  # address, stride, mask, length
STORE = _op("store", STORES)  # values, address, stride, mask, length
GATHER = _op("gather", LOADS)  # address, unsigned offsets, mask, length
SCATTER = _op("scatter", STORES)  # value, address, offsets, mask, length
MERGE = _op("merge")  # mask, if true, otherwise, length; the last source fills all other lanes
REDUCE = _op("reduce")  # start, vector, mask, length; `detail` names the operation
FIRST = _op("first")  # mask, length; the first lane that is set, or -1
COUNT = _op("count")  # likewise; how many are set
STEP = _op("step")  # 0, 1, 2...
EXTRACT = _op("extract")  # vector, index
INSERT = _op("insert")  # vector, scalar, index
SLIDE_DOWN = _op("slide.down")  # vector, count
SLIDE_UP = _op("slide.up")  # first, second, count, length; the second replaces the lanes from `count` to `length`
PERMUTE = _op("permute")  # vector, indices
COMPRESS = _op("compress")  # vector, mask, what fills the rest
RESIZE = _op("resize")  # the same first lanes, in a type with more or fewer
VIEW = _op("view")  # a vector as its registers, or the reverse
JOIN = _op("join")  # two halves
INTERLEAVE = _op("interleave")
DEINTERLEAVE = _op("deinterleave")

Rule = Callable[[Builder, Instr], Value | list[Value] | None]


def scalar_of(value: Value) -> Value | None:
    """What a splat repeats."""
    made = value.defined_by(G.BUILD_VECTOR)
    if made is None or any(lane is not made.args[0] for lane in made.args):
        return None
    return made.args[0].resolved()


def number_of(value: Value) -> int | None:
    scalar = scalar_of(value)
    return scalar.number if scalar is not None and scalar.kind == CONSTANT else None


def all_set(b: Builder, type: Type) -> Value:
    return b.constant(shaped_like(type, I1), -1)


def all_lanes(b: Builder, type: Type) -> Value:
    return b.constant(b.word, -1 if type.is_scalable else type.count)


def scaled(b: Builder, number: int) -> Value:
    return b.mul(b.build(VSCALE, b.word, []), number)


def lane_count(b: Builder, type: Type, length: Value | None = None) -> Value:
    """As a word: the length, or all lanes."""
    if length is not None and not length.equals(-1):
        return b.zext(length, b.word)
    return scaled(b, type.count) if type.is_scalable else b.constant(b.word, type.count)


def below(b: Builder, type: Type, limit: Value) -> Value:
    """A mask of the lanes before `limit`."""
    numbers = shaped_like(type, limit.type)
    return b.binary(G.ULT, b.build(STEP, numbers, []), b.splat(numbers, limit))


def reduce_all(b: Builder, op: Op, args: list[Value]) -> Value:
    """`args` are a vector, perhaps after a start. Where any lane would do as the start, that is undefined."""
    type, lane = args[-1].type, args[-1].type.element
    is_one = op is G.MUL or (lane is I1 and op in (G.AND, G.UMIN, G.SMAX))
    start = b.constant(lane, int(is_one)) if lane is I1 or op in (G.ADD, G.XOR, G.MUL) else b.function.undefined(lane)
    return b.build(REDUCE, lane, [*[start, *args][-2:], all_set(b, type), all_lanes(b, type)], None, op.name)


def rewrite_all(function: Function, rule: Rule) -> None:
    """The rule gives new results, or None to keep an instruction. What replaces one comes back to it."""
    b = Builder(function, function.blocks[0])
    b.rule = "vectors"
    for block in function.blocks:
        b.block, waiting = block, block.instrs[::-1]
        kept: list[Instr] = []
        while waiting:
            instr = waiting.pop()
            resolve_args(instr)
            block.instrs, b.origin = [], instr.origin
            made = rule(b, instr) if any(value.type.count for value in instr.defs + instr.args) else None
            if made is None:
                kept += [*block.instrs, instr]
                continue
            for old, new in zip(instr.defs, [made] if isinstance(made, Value) else made, strict=True):
                old.replacement = new
            waiting += block.instrs[::-1]
        block.instrs = kept


def tidy(function: Function) -> None:
    count_uses(function)
    function.has_use_counts = False


def allocate(b: Builder, type: Type) -> Value:
    """Room on the stack, until the stack pointer is restored."""
    b.function.frame.is_dynamic = True
    return b.build(G.ALLOCATE, b.word, [scaled(b, (type.bits + 7) // 8), b.constant(b.word, 1)])
