"""PowerPC machines. Debian has no ELFv2 libraries for POWER7, so those two are bare."""

from dataclasses import replace

from tests.harness.machine import Machine

POWERPC = Machine(
    "powerpc",
    triple="powerpc-linux-gnu",
    clang="-msecure-plt",
    llc="-mattr=+secure-plt",
    toolchain="powerpc-linux-gnu",
    gcc="-msecure-plt",
    qemu="qemu-ppc",
    bits=32,
    byteorder="big",
    lacks=frozenset({"fp128"}),
)
POWERPC64LE = Machine(
    "powerpc64le",
    triple="powerpc64le-linux-gnu",
    clang="-mcpu=pwr8",
    llc="-mcpu=pwr8",
    toolchain="powerpc64le-linux-gnu",
    gcc="-mcpu=power8",
    qemu="qemu-ppc64le",
    bits=64,
    byteorder="little",
    lacks=frozenset({"tail-calls"}),  # through a pointer, which may lead to another TOC
)


def power7(arch, byteorder, qemu):
    return replace(
        POWERPC64LE,
        name=f"{arch}-pwr7",
        triple=f"{arch}-linux-gnu",
        clang="-mcpu=pwr7 -mabi=elfv2",
        llc="-mcpu=pwr7 -target-abi=elfv2",
        gcc=f"-mcpu=power7 -mno-vsx -mno-altivec -mabi=elfv2 -m{byteorder}",
        qemu=f"{qemu} -cpu power7",
        byteorder=byteorder,
        libc="bare",
        runtime=("powerpc64.S", "int128.c"),
        lacks=frozenset({"fp128", "tail-calls"}),
    )


MACHINES = [
    replace(POWERPC, main=True),
    replace(POWERPC64LE, main=True),
    replace(POWERPC, name="powerpc-static", pic=False),
    power7("powerpc64le", "little", "qemu-ppc64le"),
    power7("powerpc64", "big", "qemu-ppc64"),
]
