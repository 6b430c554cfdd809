"""The intrinsics of riscv_vector.h. Each is an instruction of the table, and their arguments follow one scheme:

[old result,] sources, [mask,] [rounding mode,] length [, policy]
"""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.ir.types import FLOAT, I1, I32, INTEGER, Type, shaped_like
from backsaw.ir.values import UNDEF
from backsaw.mir import facts
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, UNDEFINED, Access, Instr, Value
from backsaw.mir.ops import EFFECTS, LOADS, STORES, Op
from backsaw.targets.riscv.instructions import TOWARD_ZERO
from backsaw.targets.riscv.rvv import instructions as V
from backsaw.targets.riscv.rvv import segments
from backsaw.targets.riscv.rvv.instructions import FORMS
from backsaw.targets.riscv.rvv.steps import Step, Steps, first_lane, held_type, lanes_of
from backsaw.translate.translator import Translator
from backsaw.translate.use import Handler, Use

LENGTH_BITS = 17  # a group has at most 65,536 lanes

# `detail` is the intrinsic's name.
_PURE, _LOAD, _STORE, _ORDERED = CALLS = [
    Op("riscv.vector", flags=flags, generic=True, size=0) for flags in (0, LOADS, STORES, LOADS | EFFECTS)
]
_MODES = {"vle": "", "vleff": "ff", "vlse": "s", "vluxei": "ux", "vloxei": "ox"}
_MODES |= {"vse": "", "vsse": "s", "vsuxei": "ux", "vsoxei": "ox"}
_SWAPPED = {
    "vmsgt": "vmslt",
    "vmsgtu": "vmsltu",
    "vmsge": "vmsle",
    "vmsgeu": "vmsleu",
    "vmfgt": "vmflt",
    "vmfge": "vmfle",
}


def _families() -> dict[str, tuple[str, str]]:
    """By the intrinsic's name: the stem and the suffix of its mnemonics, where `{}` is the last source's letter."""
    families: dict[str, tuple[str, str]] = {}
    for mnemonic, form in FORMS.items():
        stem, _, suffix = mnemonic.partition(".")
        if suffix in ("vv", "vx", "vf") or suffix in ("vvm", "vfm"):
            carry = {"vmadc": ".carry.in", "vmsbc": ".borrow.in"}.get(stem, "") if suffix.endswith("m") else ""
            families[stem + carry] = stem, "v{}" + suffix[2:]
        elif suffix == "wv":
            families[stem + ".w" * (not stem.startswith("vn"))] = stem, "w{}"
        elif suffix in ("vs", "mm", "vm", "m", "v", "vf2") and (not form.flags or stem in ("vlm", "vsm")):
            families[stem] = stem, suffix
        elif "cvt" in stem or (stem in ("vmv", "vfmv") and suffix != "v.i"):
            families[mnemonic] = stem, suffix
            if suffix.startswith("x") and "cvt" in stem:
                families[f"{stem}.rtz.{suffix}"] = stem, suffix
    families |= {name: families[name.partition(".")[0]] for name in ("vrgather.vv", "vrgather.vx", "vrgatherei16.vv")}
    return families | {stem: (stem, "v{}") for stem in _SWAPPED} | {stem: (stem, "") for stem in ("vmclr", "vmset")}


_FAMILIES = _families()


def vscale(b: Builder) -> Value:
    bytes = b.machine(V.READ_BYTES, type=b.word)
    facts.assume(bytes, LENGTH_BITS - 3, LENGTH_BITS - 2)
    return b.lshr(bytes, 3)


def _ask(t: Translator, count: Value, lanes: int) -> Value:
    t.function.is_scalable = True
    length = t.machine(V.ASK_LENGTH, count, lanes, type=t.word)
    facts.assume(length, LENGTH_BITS, LENGTH_BITS + 1)
    return length


def _vector_length(t: Translator, use: Use) -> Value:
    count, lanes, is_scalable = use.value(0), use.number(1), use.number(2)
    if count.type.bits > t.word.bits:
        count = t.binary(G.UMIN, count, (1 << t.word.bits) - 1)
    count = t.zext(count, t.word)
    if is_scalable and lanes <= 64 and lanes.bit_count() == 1:
        return t.zext(_ask(t, count, lanes), I32)
    return t.zext(t.binary(G.UMIN, count, t.mul(vscale(t), lanes) if is_scalable else lanes), I32)


def _set_length(t: Translator, use: Use) -> Value:
    count = 2 if use.name.endswith("max") else 3
    types = [use.type, *(operand.type for operand in use.operands)]
    use.require(types == [t.word] * (count + 1), f"it takes {count} words, and gives one")
    width, group = (use.value(at) for at in (count - 2, count - 1))
    power = 3 + (group.number - 8 if group.number > 4 else group.number) - width.number
    is_valid = width.kind == group.kind == CONSTANT and 0 <= width.number < 4 and group.number in (0, 1, 2, 3, 5, 6, 7)
    use.require(is_valid and power >= 0, "the width and the group must be constants that go together")
    return _ask(t, use.value(0) if count == 3 else t.constant(t.word, -1), 1 << power)


def _call(t: Translator, use: Use) -> list[Value]:
    name = use.name.removeprefix("riscv.")
    stem = name.removesuffix(".mask")
    op = (
        _ORDERED
        if stem == "vleff"
        else _PURE
        if stem not in (*_MODES, "vlm", "vsm")
        else _LOAD
        if "vl" in stem
        else _STORE
    )
    use.require(not any(operand.type.is_aggregate for operand in use.operands), "it takes no aggregate")
    args = [t.function.undefined(t.type_of(one.type)) if one.kind == UNDEF else t.value(one) for one in use.operands]
    types = t.leaf_types(use.instruction.type)
    vectors = [type for type in types + [arg.type for arg in args] if type.count]
    use.require(bool(vectors) and all(type.is_scalable for type in vectors), "it takes scalable vectors")
    return t.build_many(op, types, args, Access(1, 1) if op.flags else None, name)


INTRINSICS: dict[str, Handler] = {
    "vscale": lambda t, use: t.zext(vscale(t), use.type),
    "experimental.get.vector.length": _vector_length,
    **segments.INTRINSICS,
    "riscv.vsetvli": _set_length,
    "riscv.vsetvlimax": _set_length,
    **{f"riscv.{name}{ending}": _call for name in [*_FAMILIES, *_MODES] for ending in ("", ".mask")},
}


class _Arguments:
    def __init__(self, instr: Instr) -> None:
        self.name = str(instr.detail)
        self.rest = instr.args.copy()

    def require(self, holds: bool) -> None:
        if not holds:
            raise Unsupported(f"the intrinsic llvm.riscv.{self.name} is not supported with these arguments")

    def take(self, type: Type | None = None) -> Value:
        self.require(bool(self.rest) and type in (None, self.rest[0].type))
        return self.rest.pop(0)

    def number(self) -> int:
        value = self.take()
        self.require(value.kind == CONSTANT and 0 <= value.number < 8)
        return value.number


def _mnemonic(family: str, type: Type, args: _Arguments) -> str:
    """Of one of its forms."""
    if family in _MODES:
        place = args.rest[2].type if family.endswith("xei") and len(args.rest) > 2 else type
        args.require(place.element.bits in (8, 16, 32, 64))
        return V.access(family.startswith("vl"), _MODES[family], place.element.bits)
    stem, suffix = _FAMILIES[family]
    if suffix == "vf2" and len(args.rest) > 1:
        suffix = f"vf{type.element.bits // max(args.rest[1].type.element.bits, 1)}"
    names = [f"{_SWAPPED.get(stem, stem)}.{suffix.format(letter)}" for letter in "vxf"]
    args.require(any(name in FORMS for name in names))
    return next(name for name in names if name in FORMS)


def select(s: Steps, instr: Instr, length: Value) -> Step | Value | list[Value]:
    b, args = s.b, _Arguments(instr)
    family = args.name.removesuffix(".mask")
    gives = instr.defs[0].type if instr.defs else None
    type = gives if gives is not None and gives.count else next(arg.type for arg in instr.args if arg.type.count)
    if family in ("vmclr", "vmset"):
        return s.splat(type, b.constant(I1, int(family == "vmset")), s.length(args.take(b.word)))
    name = _mnemonic(family, type, args)
    form, is_reduction = FORMS[name], name.endswith(".vs")
    is_masked = family != args.name or V.CARRIES in form.traits
    old = args.take(type) if gives is type and (type.element is not I1 or family != args.name) else None
    sources = [args.take() for _ in form.sources]
    shape = sources[0].type if is_reduction else type
    if name in ("vmv.x.s", "vfmv.f.s"):
        args.require(gives is type.element)
        return first_lane(s, s.use(sources[0]), type.element)
    mask = args.take(shaped_like(shape, I1)) if is_masked else None
    rounds = V.FLOAT_ROUNDS in form.traits or V.FIXED_ROUNDS in form.traits
    rounding = TOWARD_ZERO if ".rtz" in family else args.number() if rounds else V.DYNAMIC_ROUNDING
    length = s.length(args.take(b.word))
    keeps_tail = type.element is not I1 and not (args.rest and args.number() & V.TAIL_AGNOSTIC)
    args.require(
        not args.rest and all(one.type.count in (0, shape.count) for one in sources[: 1 if is_reduction else 3])
    )
    data = next((one for one in [shape, *(one.type for one in sources)] if one.count and one.element is not I1), None)
    width = 0 if data is None or (form.flags and not family.endswith("xei")) else data.element.bits
    width //= 2 if name.startswith(("vw", "vfw")) and not is_reduction else 1
    step = Step(name, type, [], width, length, None, None, keeps_tail, rounding, lanes_of(shape), instr.access)
    _add_sources(s, step, family, sources, args)
    step.mask = None if mask is None else s.use(mask)
    if old is not None and (old.kind != UNDEFINED or V.ACCUMULATES in form.traits):
        step.old = s.use(old)
    step.results = [] if gives is None else [held_type(gives) if gives.count else b.word]
    args.require(len(instr.defs) == len(step.results) + (family == "vleff") and gives in (None, type, b.word))
    return step


def _add_sources(s: Steps, step: Step, family: str, sources: list[Value], args: _Arguments) -> None:
    """Also settles the form, by the one source that may be a scalar."""
    stem, suffix = _FAMILIES.get(family, ("", ""))
    form = FORMS[step.name]
    at = 0 if V.ACCUMULATES in form.traits or family in ("vmv.v.x", "vfmv.v.f") else 1 if "{}" in suffix else -1
    chosen = None
    if at >= 0 and not sources[at].type.count:
        chosen = s.choose(stem, sources[at], suffix if "{}" in suffix else "v.{}")
        if chosen is None:  # no form takes it
            sources[at] = s.b.splat(shaped_like(step.type, sources[at].type), sources[at])
    if chosen is not None:
        step.name = chosen[0]
    elif stem in _SWAPPED:
        sources.reverse()
    elif family == "vmv.v.x":
        step.name = "vmv.v.v"
    for index, (source, (_, kind)) in enumerate(zip(sources, FORMS[step.name].sources, strict=True)):
        args.require(
            bool(source.type.count) if kind == "v" else source.type.kind == (FLOAT if kind == "f" else INTEGER)
        )
        step.sources.append(chosen[1] if chosen and index == at else s.use(source) if kind == "v" else s.scalar(source))
