"""The registers that `__arm_rsr` and `__arm_wsr` name. Any other name is that of a global register variable."""

import re
from itertools import permutations

from backsaw.errors import Unsupported
from backsaw.ir.types import I32, I64
from backsaw.mir import generic as G
from backsaw.mir.code import Value
from backsaw.targets.arm.intrinsics import system
from backsaw.targets.arm.intrinsics.forms import VFP, Form, Need, declared, isa_of, require, word
from backsaw.targets.arm.isa import Saturation
from backsaw.translate.inline_asm import access_register
from backsaw.translate.translator import Translator
from backsaw.translate.use import Handler, Use

M = Need("the M profile", lambda core, features: core.is_microcontroller)
MAINLINE = Need("ARMv7-M or ARMv8-M mainline", lambda core, features: core.is_microcontroller and core.has_thumb2)
M_DSP = Need("the M profile's DSP extension", lambda core, features: core.is_microcontroller and core.has_dsp)
SECURE = Need("ARMv8-M and -mcmse", lambda core, features: core.is_v8_m and "8msecext" in features)
SECURE_MAINLINE = Need("ARMv8-M mainline and -mcmse", lambda *both: SECURE.is_met(*both) and MAINLINE.is_met(*both))
CLASSIC = Need("the A or R profile", lambda core, features: not core.is_microcontroller and not core.is_thumb1)
CLASSIC_DSP = Need("ARMv6's A or R profile", lambda core, more: CLASSIC.is_met(core, more) and core.has_dsp)
CLASSIC_VFP = Need("the A or R profile's VFP", lambda core, more: CLASSIC.is_met(core, more) and core.vfp > 0)
BANKED = Need("+virtualization", lambda core, features: "virtualization" in features or core.version >= 8)

# A name may have a form for each profile.
READS: dict[str, list[Form]] = {}
WRITES: dict[str, list[Form]] = {}
_rd, _rn = word("rd", 12, 8), word("rn", 0, 16)


def _readable(name: str, a32: int, thumb: int, need: Need, spelled: str = "") -> None:
    READS.setdefault(name, []).append(Form(f"mrs {{rd}}, {spelled or name}", (_rd,), (), a32, thumb, need))


def _writable(name: str, a32: int, thumb: int, need: Need, spelled: str = "") -> None:
    WRITES.setdefault(name, []).append(Form(f"msr {spelled or name}, {{rn}}", (), (_rn,), a32, thumb, need))


def _microcontrollers() -> None:
    known = {"ipsr": (5, M), "epsr": (6, M), "iepsr": (7, M), "basepri_max": (18, MAINLINE), "sp_ns": (0x98, SECURE)}
    for need, secure, numbers in [
        (M, SECURE, {"msp": 8, "psp": 9, "primask": 16, "control": 20}),
        (MAINLINE, SECURE_MAINLINE, {"basepri": 17, "faultmask": 19}),
        (system.V8_M, SECURE_MAINLINE, {"msplim": 10, "psplim": 11}),
    ]:
        for name, number in numbers.items():
            known |= {name: (number, need), f"{name}_ns": (0x80 | number, secure)}
    for name, (number, need) in known.items():
        _readable(name, 0, 0xF3EF8000 | number, need)
        _writable(name, 0, 0xF3808800 | number, need)
    for number, name in enumerate(["apsr", "iapsr", "eapsr", "xpsr"]):
        _readable(name, 0, 0xF3EF8000 | number, M)
        for suffix, mask, need in [("", 2, M), ("_nzcvq", 2, M), ("_g", 1, M_DSP), ("_nzcvqg", 3, M_DSP)]:
            _writable(name + suffix, 0, 0xF3808000 | mask << 10 | number, need, name + (suffix or "_nzcvq"))


def _status_registers() -> None:
    for name, is_saved in [("apsr", 0), ("cpsr", 0), ("spsr", 1)]:
        _readable(name, 0xE10F0000 | is_saved << 22, 0xF3EF8000 | is_saved << 20, CLASSIC)
    for suffix, mask in [("", 8), ("_nzcvq", 8), ("_g", 4), ("_nzcvqg", 12)]:
        need = CLASSIC_DSP if "g" in suffix else CLASSIC
        _writable("apsr" + suffix, 0xE120F000 | mask << 16, 0xF3808000 | mask << 8, need, f"apsr{suffix or '_nzcvq'}")
    for is_saved, name in enumerate(["cpsr", "spsr"]):
        for fields in ["".join(letters) for count in range(1, 5) for letters in permutations("cxsf", count)]:
            mask = sum(1 << "cxsf".index(letter) for letter in fields)
            a32, thumb = 0xE120F000 | is_saved << 22 | mask << 16, 0xF3808000 | is_saved << 20 | mask << 8
            _writable(f"{name}_{fields}", a32, thumb, CLASSIC)
        WRITES[name] = WRITES[f"{name}_all"] = WRITES[f"{name}_fc"]


def _other_modes() -> None:
    """The registers that another mode has in place of ours. Bit 5 marks a saved status."""
    shared = ["r8", "r9", "r10", "r11", "r12", "sp", "lr"]
    numbers = {f"{name}_{mode}": at + n for mode, at in [("usr", 0), ("fiq", 8)] for n, name in enumerate(shared)}
    for mode, at in [("irq", 16), ("svc", 18), ("abt", 20), ("und", 22), ("mon", 28), ("hyp", 30)]:
        numbers |= {f"{'e' * (mode == 'hyp')}lr_{mode}": at, f"sp_{mode}": at + 1, f"spsr_{mode}": 32 | at}
    for name, number in (numbers | {"spsr_fiq": 32 | 14}).items():
        is_saved, high, low = number >> 5, number >> 4 & 1, number & 15
        a32, thumb = is_saved << 22 | low << 16 | high << 8, is_saved << 20 | high << 4
        _readable(name, 0xE1000200 | a32, 0xF3E08020 | thumb | low << 16, BANKED)
        _writable(name, 0xE120F200 | a32, 0xF3808020 | thumb | low << 8, BANKED)


def _floating_point() -> None:
    numbers = {"fpsid": 0, "fpscr": 1, "mvfr2": 5, "mvfr1": 6, "mvfr0": 7, "fpexc": 8, "fpinst": 9, "fpinst2": 10}
    for name, number in numbers.items():
        need = VFP if name == "fpscr" else system.V8 if name == "mvfr2" else CLASSIC_VFP
        read, write = 0xEEF00A10 | number << 16, 0xEEE00A10 | number << 16
        READS[name] = [Form(f"vmrs {{rt}}, {name}", (system.rt,), (), read, read, need)]
        if not name.startswith("mvfr"):
            WRITES[name] = [Form(f"vmsr {name}, {{rt}}", (), (system.rt,), write, write, need)]


_microcontrollers()
_status_registers()
_other_modes()
_floating_point()
ALL = [form for table in (READS, WRITES) for forms in table.values() for form in forms]


def _coprocessor(t: Translator, use: Use, name: str, writes: bool) -> Value | None:
    """As in cp15:0:c1:c0:0, or for a register of two words cp15:0:c2."""
    is_pair = (use.operands[0].type if writes else use.type) is I64
    found = re.fullmatch(r"c?p(\d+):(\d+):c(\d+)" + ("" if is_pair else r":c(\d+):(\d+)"), name)
    if found is None:
        raise Unsupported(f"{name!a} is not of the form {'cp15:0:c2' if is_pair else 'cp15:0:c1:c0:0'}")
    form = system.FORMS[[["mrc", "mcr"], ["mrrc", "mcrr"]][is_pair][writes]]
    require(t, form.need, f"the register {name!a}")
    op = declared(isa_of(t), form)
    numbers = [int(group) for group in found.groups()]
    if not all(map(lambda field, n: field.fits(n), [one for one in op.args if not one.is_register], numbers)):
        raise Unsupported(f"a number in the register's name {name!a} is too large")
    if writes:
        words = t.build_many(G.UNMERGE, [I32, I32], [use.value(0)]) if is_pair else [t.as_word(use.operands[0])]
        t.machine(op, *numbers[:2], *words, *numbers[2:])
        return None
    words = t.build_many(op, [I32] * len(op.defs), [t.constant(I32, number) for number in numbers])
    return t.build(G.MERGE, I64, words) if is_pair else t.zext(words[0], use.type)


def _access(t: Translator, use: Use) -> Value | None:
    name, writes = use.texts[0].lower(), use.name == "write_register"
    if ":" in name:
        return _coprocessor(t, use, name, writes)
    forms, isa = (WRITES if writes else READS).get(name), isa_of(t)
    if forms is None and (name in READS or name in WRITES):
        raise Unsupported(f"the register {name!a} cannot be {'written' if writes else 'read'}")
    if forms is None:
        access_register(t, use.instruction)
        return None
    form = next((form for form in forms if form.need.is_met(isa.core, t.target.features)), forms[0])
    require(t, form.need, f"the register {name!a}")
    use.require((use.operands[0].type if writes else use.type) is I32, f"the register {name!a} has 32 bits")
    t.function.record(Saturation).is_watched |= "psr" in name
    result = t.machine(declared(isa, form), *map(use.value, range(writes)))
    return None if writes else result


HANDLERS: dict[str, Handler] = dict.fromkeys(["read_register", "read_volatile_register", "write_register"], _access)
