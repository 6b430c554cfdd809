"""The intrinsics behind arm_neon.h, by family. Most are one instruction, whose row gives their types."""

from functools import partial

from backsaw.errors import Unsupported
from backsaw.ir import values as ir
from backsaw.ir.types import F32, FLOAT, I8, I32, Type, integer, vector
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Value
from backsaw.mir.function import signed
from backsaw.targets.arm.intrinsics.forms import Need, require
from backsaw.targets.arm.neon.instructions import ROWS, amount
from backsaw.targets.neon import convert_halves
from backsaw.vectors import intrinsics as shared
from backsaw.vectors import operations as V
from backsaw.vectors.intrinsics import Call, Family

NEON = Need("NEON", lambda core, features: core.has_vectors)
V8 = Need("ARMv8", lambda core, features: core.version >= 8)

# Each is a name without its "v", and its rows, of which the types choose one. `?` stands for s and for u.
_INSTRUCTIONS = """abd?=?abd,fabd acge=facge acgt=facgt bsl=bsl cls=cls hadd?=?hadd hsub?=?hsub rhadd?=?rhadd
    mulp=pmul padal?=?adalp padd=addp,faddp paddl?=?addlp pmax?=?maxp,fmaxp pmin?=?minp,fminp qabs=sqabs qneg=sqneg
    qdmulh=sqdmulh qrdmulh=sqrdmulh qdmull=sqdmull qmovn?=?qxtn qmovnsu=sqxtun raddhn=raddhn rsubhn=rsubhn
    recpe=urecpe,frecpe rsqrte=ursqrte,frsqrte recps=frecps rsqrts=frsqrts max?=?max,fmax min?=?min,fmin abs=abs,fabs
    mullp=pmull cvtfp2fx?=fcvtz?.n cvtfx?2fp=?cvtf.n"""
_FROM_V8 = "maxnm=fmaxnm minnm=fminnm cvta?=fcvta? cvtm?=fcvtm? cvtn?=fcvtn? cvtp?=fcvtp?"
# The last argument of these is a vector of amounts, which are negative to the right.
_SHIFTS = """shift?=?shl rshift?=?rshr,?rshl qshift?=?qshl.n,?qshl qrshift?=?qrshl qshiftsu=sqshlu shiftins=sli,sri
    rshiftn=rshrn qshiftn?=?qshrn qshiftnsu=sqshrun qrshiftn?=?qrshrn qrshiftnsu=sqrshrun"""
_BYTES = vector(8, I8)


def _instruction(rows: list[str], call: Call) -> Value:
    is_float = any(type.element.kind == FLOAT for type in call.types)
    name = rows[-1 if is_float else 0]
    row, types = ROWS[name], call.results + call.types
    call.require(len(types) == len(row.shapes) == len(call.types) + 1 and is_float == name.startswith("f"))
    usual = types[row.shapes.index("=")]
    width, count = usual.element.bits, usual.count
    is_short = row.is_pairwise or "w" in row.shapes
    call.require(count and width in row.widths and usual.bits in ([64] if is_short else [64, 128]))
    for shape, type in zip(row.shapes.replace("+", row.shapes[0]), types, strict=True):
        expected = {"w": (2 * width, count), "p": (2 * width, count // 2)}.get(shape, (width, count))
        is_held = type.element in (F32, integer(type.element.bits))
        call.require(not type.count if shape in "<>" else (type.element.bits, type.count) == expected and is_held)
    if row.shapes[-1] in "<>" and len(call.positions) == len(call.args):
        field = amount(row.shapes[-1], width)
        call.number(len(call.args) - 1, field.low, field.high)
    return call.t.build(V.EACH, call.type, call.args, None, f"{name} {width} {usual.bits}")


def _from_v8(rows: list[str], call: Call) -> Value:
    require(call.t, V8, call.instruction.operands[0].name)
    return _instruction(rows, call)


def _uniform(operand: ir.Value) -> int | None:
    lanes = operand.elements or [operand]
    if any(lane.kind not in (ir.NUMBER, ir.ZERO) or lane.number != lanes[0].number for lane in lanes):
        return None
    return signed(lanes[0].number, operand.type.element.bits)


def _shift(rows: list[str], call: Call) -> Value:
    """By an immediate, if one of the rows takes that; or else by a register."""
    call.require(len(call.args) > 1 and call.types[-1].count)
    number = _uniform(call.instruction.operands[-1])
    for name in rows:
        direction = ROWS[name].shapes[-1]
        if direction not in "<>":
            return _instruction([name], call)
        distance = None if number is None else number if direction == "<" else -number
        if distance is not None and amount(direction, call.type.element.bits).fits(distance):
            call.keep(range(len(call.args) - 1))
            call.args.append(call.t.constant(I32, distance))
            call.types.append(I32)
            return _instruction([name], call)
    raise Unsupported(f"{call.instruction.operands[0].name} must shift by one constant, within the width of a lane")


def _look_up(call: Call) -> Value:
    """Two tables at a time, so that they need no consecutive registers."""
    keeps, count = call.name[3] == "x", int(call.name[4])
    call.require(call.results == [_BYTES] and call.types == [_BYTES] * (keeps + count + 1))
    t, result, tables = call.t, call.args[:keeps], call.args[keeps:-1]
    for first in range(0, count, 2):
        pair = tables[first : first + 2]
        args = [*result, call.concatenate(pair), t.sub(call.args[-1], 8 * first) if first else call.args[-1]]
        result = [t.build(V.EACH, _BYTES, args, None, f"tb{'x' if result else 'l'}{len(pair)}")]
    return result[0]


def _whole(call: Call, type: Type) -> Access:
    """Programs count on vld1 to take integers at any address."""
    call.require(type.count and type.element.bits % 8 == 0 and call.types[0] is call.t.word)
    call.require(call.instruction.operands[-1].kind == ir.NUMBER)
    is_aligned = type.element is F32 and call.instruction.operands[-1].number >= 4
    return Access(type.bits // 8, 4 if is_aligned else 1)


def _load(call: Call) -> Value:
    call.require(len(call.args) == 2 and len(call.results) == 1)
    return call.t.load(call.type, call.args[0], _whole(call, call.type))


def _store(call: Call) -> None:
    call.require(len(call.args) == 3 and not call.results)
    call.t.store(call.args[1], call.args[0], _whole(call, call.types[1]))


def _address_first(family: Family, has_alignment: bool = True) -> Family:
    def build(call: Call) -> Value | list[Value] | None:
        call.keep([*range(1, len(call.args) - has_alignment), 0])
        return family(call)

    return build


def _on_neon(family: Family, call: Call) -> Value | list[Value] | None:
    require(call.t, NEON, call.instruction.operands[0].name)
    return family(call)


def _families() -> dict[str, Family]:
    families: dict[str, Family] = {"vld1": _load, "vst1": _store, "vcvtfp2hf vcvthf2fp": convert_halves}
    families["vtbl1 vtbl2 vtbl3 vtbl4 vtbx1 vtbx2 vtbx3 vtbx4"] = _look_up
    for text, build in [(_INSTRUCTIONS, _instruction), (_FROM_V8, _from_v8), (_SHIFTS, _shift)]:
        for entry in (entry.replace("?", sign) for entry in text.split() for sign in "su"):
            name, rows = entry.split("=")
            families[f"v{name}"] = partial(build, rows.split(","))
    families |= {"vmulls": shared.long_product(G.SEXT), "vmullu": shared.long_product(G.ZEXT)}
    for n in (2, 3, 4):
        for verb, fields in [("vld", shared.load_fields), ("vst", shared.store_fields)]:
            families[f"{verb}{n}"] = _address_first(fields(n))
            families[f"{verb}1x{n}"] = _address_first(fields(n, is_interleaved=False), has_alignment=False)
            families[f"{verb}{n}lane"] = _address_first(shared.one_record(n, loads=verb == "vld"))
        families[f"vld{n}dup"] = _address_first(shared.load_splats(n))
    return {names: partial(_on_neon, family) for names, family in families.items()}


INTRINSICS = shared.table("arm.neon.", [], _families())
