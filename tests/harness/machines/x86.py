"""x86-64 machines. On such a host, the baseline runs without an emulator."""

import platform
from dataclasses import replace

from tests.harness.machine import Machine

X86_64 = Machine(
    "x86_64",
    triple="x86_64-linux-gnu",
    clang="",
    llc="",
    toolchain="x86_64-linux-gnu",
    gcc="",
    qemu="qemu-x86_64",
    native=platform.machine() == "x86_64",
    bits=64,
    byteorder="little",
)

MACHINES = [
    replace(X86_64, main=True),
    replace(X86_64, name="x86_64-static", pic=False),
    replace(
        X86_64,
        name="x86_64-v3",
        clang="-march=x86-64-v3",
        llc="-mcpu=x86-64-v3",
        qemu="qemu-x86_64 -cpu max",
        native=False,
    ),
]
