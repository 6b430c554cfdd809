"""How the instructions behind intrinsics are written down. Each becomes an operation when it is first used."""

from collections.abc import Callable
from functools import cache, partial

from backsaw.errors import Unsupported
from backsaw.ir.types import Type
from backsaw.mir.ops import EFFECTS, Field, Op
from backsaw.stdlib import NamedTuple
from backsaw.targets.arm.abi import ArmAbi
from backsaw.targets.arm.features import Core
from backsaw.targets.arm.fields import register
from backsaw.targets.arm.isa import Isa
from backsaw.translate.own_intrinsics import translate_own
from backsaw.translate.translator import Translator
from backsaw.translate.use import Handler, Use

Operand = tuple[Field, Field]  # in A32, and in Thumb


class Need(NamedTuple):
    what: str
    is_met: Callable[[Core, frozenset[str]], bool]


class Form(NamedTuple):
    """The sources are in the order of the intrinsic's arguments. A Thumb encoding of 16 bits is a short one."""

    syntax: str
    defs: tuple[Operand, ...]
    args: tuple[Operand, ...]
    a32: int
    thumb: int
    need: Need
    flags: int = EFFECTS


WIDE = Need("A32 or Thumb-2", lambda core, features: not core.is_thumb1)
VFP = Need("a floating-point unit", lambda core, features: core.vfp > 0)


def word(name: str, a32: int, thumb: int) -> Operand:
    return register(name, a32), register(name, thumb)


def alike(field: Field) -> Operand:
    return field, field


def isa_of(t: Translator) -> Isa:
    assert isinstance(t.target.abi, ArmAbi)
    return t.target.abi.isa


def require(t: Translator, need: Need, subject: str) -> None:
    core = isa_of(t).core
    if not need.is_met(core, t.target.features):
        here = core.architecture + (" in Thumb state" if core.is_thumb1 and not core.is_microcontroller else "")
        raise Unsupported(f"{subject} needs {need.what}, but the code is for {here}")


def require_types(use: Use, result: Type, *arguments: Type) -> None:
    given = [use.type, *[use.t.type_of(operand.type) for operand in use.operands]]
    use.require(given == [result, *arguments], f"its type must be {result} ({', '.join(map(str, arguments))})")


@cache
def declared(isa: Isa, form: Form) -> Op:
    thumb = isa.core.thumb
    defs, args = ([operand[thumb] for operand in operands] for operands in (form.defs, form.args))
    bits = form.thumb if thumb else form.a32
    op = Op(form.syntax, defs, args, bits, form.flags, size=2 if bits < 1 << 16 else 4)
    is_conditional = not form.flags & EFFECTS and not op.name.startswith("crc")
    return isa.declare(op, sets_flags=op.name == "msr", conditional=is_conditional)


def op_for(use: Use, form: Form) -> Op:
    require(use.t, form.need, f"llvm.{use.name}")
    return declared(isa_of(use.t), form)


def as_instruction(form: Form, t: Translator, use: Use) -> None:
    translate_own(t, op_for(use, form), use.instruction)


def handlers(forms: dict[str, Form]) -> dict[str, Handler]:
    return {f"arm.{name}": partial(as_instruction, form) for name, form in forms.items()}
