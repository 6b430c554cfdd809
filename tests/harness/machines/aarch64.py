"""AArch64 machines. A Cortex-A72 traps on any instruction after ARMv8.0."""

from dataclasses import replace

from tests.harness.machine import Machine

AARCH64 = Machine(
    "aarch64",
    triple="aarch64-linux-gnu",
    clang="-mno-outline-atomics",
    llc="",
    toolchain="aarch64-linux-gnu",
    gcc="",
    qemu="qemu-aarch64 -cpu cortex-a72",
    bits=64,
    byteorder="little",
)

MACHINES = [
    replace(AARCH64, main=True),
    replace(AARCH64, name="aarch64-static", clang="", llc="-mattr=+outline-atomics", pic=False),
    replace(
        AARCH64,
        name="aarch64-lse",
        clang="-march=armv8.1-a -mstrict-align",
        llc="-mattr=+lse,+strict-align",
        qemu="qemu-aarch64 -cpu neoverse-n1",
    ),
]
