"""The integer and floating-point registers, and their roles in the psABI."""

from backsaw.ir.types import F32, I32
from backsaw.mir.code import Register


def _names(spec: str) -> list[str]:
    """Spells out runs such as "a0-7"."""
    names: list[str] = []
    for word in spec.split():
        first, _, last = word.partition("-")
        names += [f"{first[:-1]}{number}" for number in range(int(first[-1]), int(last) + 1)] if last else [word]
    return names


# gp and tp take the last units, so that the masks of all other registers fit a machine word.
_UNITS = [0, 1, 2, 62, 63, *range(3, 62)]
_INTEGERS, _FLOATS = _names("zero ra sp gp tp t0-2 s0-1 a0-7 s2-11 t3-6"), _names("ft0-7 fs0-1 fa0-7 fs2-11 ft8-11")
X = [Register(name, I32, number, [_UNITS[number]], number) for number, name in enumerate(_INTEGERS)]
F = [Register(name, F32, number, [_UNITS[32 + number]], 32 + number) for number, name in enumerate(_FLOATS)]
ZERO, RA, SP, GP, TP = X[:5]
T2, S0, S1 = X[7:10]

ARGUMENTS = X[10:18]
TEMPORARIES = X[5:8] + X[28:]
SAVED = X[8:10] + X[18:28]
FLOAT_ARGUMENTS = F[10:18]
FLOAT_TEMPORARIES = F[:8] + F[28:]
FLOAT_SAVED = F[8:10] + F[18:28]
