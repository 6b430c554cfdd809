"""The core that a bare-metal command line means, and what GCC and zig must be told to choose its libraries.

People name a core in many ways: by the triple, -mcpu, -march, -mfpu and -mfloat-abi. clang's driver boils them down,
so the libraries follow from the same reading as the code, and GCC never sees a name that is newer than it is.
"""

from __future__ import annotations

import re
import shlex
from itertools import pairwise
from typing import NamedTuple

# The best of ARM's floating-point units comes first: clang's feature, GCC's -mfpu, and zig's feature.
_FPUS = [
    ("fp-armv8d16", "fpv5-d16", "fp_armv8d16"),
    ("vfp4d16", "vfpv4-d16", "vfp4d16"),
    ("vfp3d16", "vfpv3-d16", "vfp3d16"),
    ("vfp2", "vfpv2", "vfp2"),
    ("fp-armv8d16sp", "fpv5-sp-d16", "fp_armv8d16sp"),
    ("vfp4d16sp", "fpv4-sp-d16", "vfp4d16sp"),
    ("vfp3d16sp", "vfpv3xd", "vfp3d16sp"),
]
# As a triple has it, GCC's name, and zig's. The first that matches serves; later versions run these libraries.
_ARM_ARCHITECTURES = [
    (r"v6s?m", "armv6s-m", "v6m"),
    (r"v7m", "armv7-m", "v7m"),
    (r"v7em", "armv7e-m", "v7em"),
    (r"v8m\.base", "armv8-m.base", "v8m"),
    (r"v8(\.\d)?m\.main", "armv8-m.main", "v8m_main"),
    (r"v[78]r", "armv7-r", "v7r"),
    (r"v[89].*", "armv8-a", "v8a"),
    (r"v7.*", "armv7-a", "v7a"),
    (r"v6.*", "armv6", "v6"),
    (r"v5t?ej?", "armv5te", "v5te"),
    (r"v5t?", "armv5t", "v5t"),
    (r".*", "armv4t", "v4t"),
]


class Core(NamedTuple):
    architecture: str  # the triple's first part, as in "thumbv7em"
    cpu: str
    features: frozenset[str]
    abi: str
    float_abi: str  # "soft", "softfp" or "hard"

    @property
    def is_arm(self) -> bool:
        return self.architecture.startswith(("arm", "thumb"))

    @property
    def is_cortex_m(self) -> bool:
        return self.is_arm and "-m" in self._arm_names()[0]

    @property
    def is_riscv(self) -> bool:
        return self.architecture.startswith("riscv")

    def _arm_names(self) -> tuple[str, str]:
        version = re.sub(r"^(arm|thumb)", "", self.architecture)
        return next((gcc, zig) for pattern, gcc, zig in _ARM_ARCHITECTURES if re.fullmatch(pattern, version))

    def _fpu_names(self) -> tuple[str, str]:
        return next(((gcc, zig) for feature, gcc, zig in _FPUS if feature in self.features), ("auto", ""))

    def arm_gcc_flags(self) -> list[str]:
        """Before v7, A32 libraries serve Thumb code too, and only they come with hard float."""
        architecture, fpu = self._arm_names()[0], self._fpu_names()[0]
        is_thumb = self.is_cortex_m or (self.architecture.startswith("thumb") and self.float_abi == "soft")
        state = "-mthumb" if is_thumb else "-marm"
        return [state, f"-march={architecture}", f"-mfloat-abi={self.float_abi}", f"-mfpu={fpu}"]

    def riscv_gcc_flags(self, multilibs: list[tuple[str, str]]) -> list[str]:
        """Those of the richest -march and -mabi that the core can run, if any. GCC 12 wants an exact match."""
        usable = [
            (len(needs), "c" in needs, "m" in needs, march)
            for march, abi in multilibs
            if abi == self.abi and (needs := _riscv_extensions(march)) <= self.features | {"i", "zicsr", "zifencei"}
        ]
        return [f"-march={max(usable)[-1]}", f"-mabi={self.abi}"] if usable else []

    def zig_flags(self) -> list[str]:
        if self.is_arm:
            name, fpu = self._arm_names()[1], self._fpu_names()[1] if self.float_abi == "hard" else "soft_float"
            system = f"{'thumb' if self.is_cortex_m else 'arm'}-freestanding-eabi{'hf' * (self.float_abi == 'hard')}"
            return ["-target", system, "-mcpu=" + "+".join(filter(None, ["generic", name, "strict_align", fpu]))]
        if self.is_riscv:  # zig takes the ABI from the features
            letters = [name for name in "mac" if name in self.features]
            letters += {"e": ["e-i"], "f": ["f"], "d": ["f", "d"]}.get(self.abi[-1], [])
            cpu = "+".join([f"generic_rv{self.architecture[-2:]}", *letters])
            reach = ["-fPIC"] * (self.architecture == "riscv64")  # the only way to have it work above 2 GB
            return ["-target", f"{self.architecture}-freestanding-none", f"-mcpu={cpu}", *reach]
        architecture = re.sub(r"isa(32)?|r6", "", self.architecture)
        if architecture in ("mips", "mipsel", "powerpc"):
            system = "freestanding-eabihf" if self.float_abi == "hard" else "freestanding-eabi"
        else:
            system = "freestanding-none"
        cpu = self.cpu.replace("-", "_") + "+noabicalls" * ("noabicalls" in self.features)
        return ["-target", f"{architecture}-{system}", f"-mcpu={cpu}"]


def _riscv_extensions(march: str) -> set[str]:
    letters, *longer = march[4:].split("_")
    return {*letters.replace("g", "imafd"), *longer}


def core_from(plan: str) -> Core:
    """`plan` is what `clang -###` prints."""
    words = shlex.split(next(line for line in plan.splitlines() if '"-cc1"' in line))
    pairs = list(pairwise(words))
    said = dict(pairs)
    enabled = {value[1:]: value[0] == "+" for flag, value in pairs if flag == "-target-feature"}
    float_abi = said.get("-mfloat-abi", "hard")
    return Core(
        said["-triple"].partition("-")[0],
        said.get("-target-cpu", "generic"),
        frozenset(name for name, is_on in enabled.items() if is_on),
        said.get("-target-abi", ""),
        "softfp" if float_abi == "soft" and "-msoft-float" not in words else float_abi,
    )
