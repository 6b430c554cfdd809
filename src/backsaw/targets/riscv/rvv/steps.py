"""One vector instruction with its mask, length and policy, and the registers of its operands.

The IR says "all lanes" of most operations, though a loop's last round needs few. Users come first here, so a value is
made with the length that they all ask for, if that is known by then.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from backsaw.errors import Unsupported
from backsaw.ir.types import F32, F64, FLOAT, I1, I8, I16, I32, I64, Type, shaped_like
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, UNDEFINED, VIRTUAL, Access, Value, immediate
from backsaw.mir.function import Function
from backsaw.targets.riscv.rvv.instructions import DYNAMIC_ROUNDING, FORMS, Need, anything, instruction
from backsaw.targets.riscv.rvv.registers import GROUPS, MASK, SIZES
from backsaw.vectors.scalable import operations as S

ELEMENTS = (I1, I8, I16, I32, I64, F32, F64)


def lanes_of(type: Type) -> int:
    """For each 64 bits of a register. A fixed vector counts on 128."""
    return type.count if type.is_scalable else max((1 << (type.count - 1).bit_length()) // 2, 1)


def fits(type: Type) -> bool:
    lanes = lanes_of(type)
    return type.element in ELEMENTS and lanes.bit_count() == 1 and lanes * max(type.element.bits, 8) <= 512


def held_type(type: Type) -> Type:
    if not fits(type):
        raise Unsupported(f"this use of {type} is not supported, as no group of vector registers holds it")
    return MASK if type.element is I1 else GROUPS[max(lanes_of(type) * type.element.bits // 64, 1)]


@dataclass
class Step:
    """`type` is the result's, or for a store the value's. `width` is vtype's, or zero if any will do."""

    name: str
    type: Type
    sources: list[Value]
    width: int
    length: Value
    mask: Value | None = None
    old: Value | None = None  # for the lanes that the mask switches off, and perhaps for the tail
    keeps_tail: bool = False
    rounding: int = DYNAMIC_ROUNDING
    lanes: int = -1  # if not those of `type`
    access: Access | None = None
    results: list[Type] | None = None  # if not one of `type`
    first: int = -1  # the register of a record's first field
    older: list[Value] = field(default_factory=list)  # like `old`, for the fields before its last


class Steps:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.b = Builder(function, function.blocks[0])
        self.b.rule = "vectors"
        self.registers: dict[Value, Value] = {}
        self.demands: dict[Value, Value] = {}  # the length that its users read
        self.records = 0

    def everything(self, type: Type) -> Value:
        return S.all_lanes(self.b, type)

    def length(self, given: Value) -> Value:
        """One value for all that stand for the same number."""
        if given.kind != VIRTUAL:
            return self.b.zext(given, self.b.word)
        while (made := given.definition) is not None and made.op in (G.TRUNC, G.ZEXT) and made.args[0].kind == VIRTUAL:
            if made.op is G.TRUNC and made.args[0].unsigned_bits > given.type.bits:
                break
            given = made.args[0].resolved()
        return given

    def use(self, value: Value, length: Value | None = None) -> Value:
        """The register of a vector, of which so many lanes are read."""
        type, whole = held_type(value.type), self.everything(value.type)
        if value.kind == UNDEFINED:
            return self.b.machine(anything(type))
        if (scalar := S.scalar_of(value)) is not None:  # with all lanes, it can leave a loop
            return self.splat(value.type, scalar, length if length is not None and length.kind == CONSTANT else whole)
        if self.demands.setdefault(value, length or whole) is not length:
            self.demands[value] = whole
        if value not in self.registers:
            self.registers[value] = self.function.new_value(type)
        return self.registers[value]

    def place_records(self, loads: bool) -> int:
        """The register of the first field. Loads take turns, so that two can be alive."""
        self.records += loads
        return 8 + self.records % 2 * 8 if loads else 24

    def use_mask(self, mask: Value, length: Value) -> Value | None:
        return None if S.number_of(mask) == -1 else self.use(mask, length)

    def scalar(self, value: Value) -> Value:
        b = self.b
        if value.type.kind == FLOAT:
            return value
        if value.type.bits > b.word.bits and not (value.kind == CONSTANT and value.signed_bits <= b.word.bits):
            raise Unsupported("on RV32, an i64 cannot be an operand of a vector instruction")
        return b.resize(G.SEXT if value.kind == CONSTANT else G.ANYEXT, value, b.word)

    def choose(self, stem: str, scalar: Value, spelling: str = "v{}") -> tuple[str, Value] | None:
        """The form that takes this scalar, if there is one, and its operand."""
        if scalar.type.kind == FLOAT:
            name = f"{stem}.{spelling.format('f')}"
            return (name, scalar) if name in FORMS else None
        name = f"{stem}.{spelling.format('i')}"
        if scalar.kind == CONSTANT and name in FORMS:
            low = 0 if FORMS[name].sources[-1][1] == "u" else -16
            if low <= scalar.number < low + 32:
                return name, immediate(scalar.number)
        name = f"{stem}.{spelling.format('x')}"
        is_narrow = scalar.type.bits <= self.b.word.bits or (scalar.kind == CONSTANT and scalar.signed_bits <= 32)
        return (name, self.scalar(scalar)) if name in FORMS and is_narrow else None

    def operand(self, stem: str, value: Value, length: Value, spelling: str = "v{}") -> tuple[str, Value]:
        """The best form for a vector, which may be a splat, or for a scalar."""
        scalar = S.scalar_of(value) if value.type.count else value
        chosen = None if scalar is None else self.choose(stem, scalar, spelling)
        if chosen is None and not value.type.count:
            raise Unsupported(f"{stem} cannot take {value.type} here")
        return chosen or (f"{stem}.{spelling.format('v')}", self.use(value, length))

    def splat(self, type: Type, scalar: Value, length: Value) -> Value:
        b, width = self.b, type.element.bits
        if type.element is I1 and scalar.kind == VIRTUAL:
            spread = Step("vmv.v.x", shaped_like(type, I8), [b.zext(scalar, b.word)], 8, length)
            return self.emit(Step("vmsne.vi", type, [self.emit(spread), immediate(0)], 8, length))
        if type.element is I1:
            any_mask = b.machine(anything(MASK))
            return self.emit(Step("vmxnor.mm" if scalar.number else "vmxor.mm", type, [any_mask] * 2, 0, length))
        if scalar.kind == UNDEFINED or scalar.equals(0):
            scalar = b.constant(b.word, 0)
        chosen = self.choose("vfmv" if scalar.type.kind == FLOAT else "vmv", scalar, "v.{}")
        if chosen is not None:
            return self.emit(Step(chosen[0], type, [chosen[1]], width, length))
        low = self.splat(type, b.constant(b.word, 0), length)  # an i64 on RV32
        for part, shift in ((b.lshr(scalar, 32), 32), (scalar, 0)):
            high = self.emit(Step("vmv.v.x", type, [b.zext(part, b.word)], width, length))
            high = self.emit(Step("vsll.vx", type, [high, b.constant(b.word, 32)], width, length))
            if not shift:
                high = self.emit(Step("vsrl.vx", type, [high, b.constant(b.word, 32)], width, length))
            low = self.emit(Step("vor.vv", type, [low, high], width, length))
        return low

    def emit(self, step: Step) -> Value:
        return self.emit_many(step)[0]

    def emit_many(self, step: Step) -> list[Value]:
        b, mask, old = self.b, step.mask, step.old
        results = [held_type(step.type)] if step.results is None else step.results
        lanes = lanes_of(step.type) if step.lanes < 0 else step.lanes
        need = Need(lanes, step.width, step.keeps_tail and old is not None, old is not None and mask is not None)
        sources = tuple(source.type if source.type in SIZES else b.word for source in step.sources)
        op = instruction(
            step.name, tuple(results), sources, need, mask is not None, old is not None, step.rounding, step.first
        )
        length = b.zext(step.length, b.word)
        if length.kind not in (VIRTUAL, CONSTANT):
            length = b.build(G.COPY, b.word, [length])
        args = [*step.sources, *([] if mask is None else [mask]), *([] if old is None else [*step.older, old]), length]
        return b.build_many(op, results + [b.word] * (len(op.defs) - len(results)), args, step.access)


def first_lane(s: Steps, register: Value, lane: Type) -> Value:
    b, one = s.b, s.b.constant(s.b.word, 1)
    is_float = lane.kind == FLOAT
    step = Step("vfmv.f.s" if is_float else "vmv.x.s", lane, [register], lane.bits, one, lanes=0)
    step.results = [lane if is_float else b.word]
    low = s.emit(step)
    if is_float or lane.bits <= b.word.bits:
        return low if is_float else b.zext(low, lane)
    shift = Step("vsrl.vx", lane, [register, b.constant(b.word, 32)], 64, one, lanes=1, results=[register.type])
    step.sources = [s.emit(shift)]
    return b.or_(b.zext(low, lane), b.shl(b.zext(s.emit(step), lane), 32))
