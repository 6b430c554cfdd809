"""`mrs` and `msr`, for `__arm_rsr64`, `__arm_wsr64` and a stack guard that is found through a system register."""

import re
from collections.abc import Sequence
from functools import cache

from backsaw.mir.ops import EFFECTS, Op
from backsaw.targets.aarch64.instructions import X

# As op0:op1:CRn:CRm:op2, which is also how any other register is named.
_NUMBERS = {
    "nzcv": "3:3:4:2:0",
    "daif": "3:3:4:2:1",
    "fpcr": "3:3:4:4:0",
    "fpsr": "3:3:4:4:1",
    "currentel": "3:0:4:2:2",
    "midr_el1": "3:0:0:0:0",
    "mpidr_el1": "3:0:0:0:5",
    "ctr_el0": "3:3:0:0:1",
    "dczid_el0": "3:3:0:0:7",
    "cntfrq_el0": "3:3:14:0:0",
    "cntpct_el0": "3:3:14:0:1",
    "cntvct_el0": "3:3:14:0:2",
    "sp_el0": "3:0:4:1:0",
    "tpidr_el0": "3:3:13:0:2",
    "tpidrro_el0": "3:3:13:0:3",
    "tpidr_el1": "3:0:13:0:4",
    "tpidr_el2": "3:4:13:0:2",
    "tpidr_el3": "3:6:13:0:2",
}
_FORM = r"s?([23])[:_]([0-7])[:_]c?(1[0-5]|\d)[:_]c?(1[0-5]|\d)[:_]([0-7])"


def _move(name: str, numbers: Sequence[str], writes: bool) -> Op:
    bits = sum(int(number) << place for number, place in zip(numbers, (19, 16, 12, 8, 5), strict=True))
    if writes:
        return Op(f"msr {name}, {{rd}}", [], [X.rd], 0xD5000000 | bits, EFFECTS)
    return Op(f"mrs {{rd}}, {name}", [X.rd], [], 0xD5200000 | bits, EFFECTS)


def named_move(name: str, writes: bool) -> Op:
    return _move(name, _NUMBERS[name].split(":"), writes)


@cache
def system_move(name: str, writes: bool) -> Op | None:
    if name in _NUMBERS:
        return named_move(name, writes)
    found = re.fullmatch(_FORM, name)
    return None if found is None else _move("s{}_{}_c{}_c{}_{}".format(*found.groups()), found.groups(), writes)
