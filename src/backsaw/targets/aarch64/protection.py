"""-mbranch-protection: marks where indirect branches may land, signed return addresses, and the note about both.

Each function says what it wants. In IR from before LLVM 19, it may leave that to a module flag of 1.
"""

from backsaw.emit.output import Output
from backsaw.mir.function import Function
from backsaw.mir.unit import Unit
from backsaw.targets.aarch64.instructions import BTI_JUMP

_FEATURE_PROPERTY = 0xC0000000
_FEATURES = ["branch-target-enforcement", "sign-return-address", "guarded-control-stack"]  # by their bits


def enforces_targets(function: Function) -> bool:
    own = function.source.attributes.get("branch-target-enforcement")
    return function.unit.module.flags.get("branch-target-enforcement") == 1 if own is None else own != "false"


def signing(function: Function) -> str:
    """Which functions sign their return address: "none", "non-leaf" or "all"."""
    flags, usual = function.unit.module.flags, "none"
    if flags.get("sign-return-address") == 1:
        usual = "all" if flags.get("sign-return-address-all") else "non-leaf"
    return function.source.attributes.get("sign-return-address", usual)


def mark_targets(function: Function) -> None:
    """The pass. The entry gets its mark as it is written."""
    if enforces_targets(function):
        from backsaw.late.landings import mark_landings

        mark_landings(function, None, BTI_JUMP, True)


def write_note(out: Output, unit: Unit) -> None:
    if bits := sum(1 << bit for bit, name in enumerate(_FEATURES) if unit.module.flags.get(name)):
        from backsaw.emit.properties import write_property

        write_property(out, _FEATURE_PROPERTY, bits)
