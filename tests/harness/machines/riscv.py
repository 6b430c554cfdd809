"""RISC-V machines. Debian has glibc for RV64GC alone; the rest use the multilibs of its bare-metal toolchain."""

from dataclasses import replace

from tests.harness.machine import Machine


def core(name, bits, extensions, abi):
    """A core with only these extensions: QEMU traps on an instruction from any other."""
    absent = "".join(f",{letter}=false" for letter in "mafdc" if letter not in extensions)
    return Machine(
        name,
        triple=f"riscv{bits}-linux-gnu",
        clang=f"-march=rv{bits}i{extensions} -mabi={abi}",
        llc=f"-mattr={','.join('+' + letter for letter in extensions)} -target-abi={abi}",
        toolchain="riscv64-unknown-elf",
        gcc=f"-march=rv{bits}i{extensions} -mabi={abi}",
        qemu=f"qemu-riscv{bits} -cpu rv{bits}{absent},zba=false,zbb=false,zbc=false,zbs=false",
        bits=bits,
        byteorder="little",
        libc="picolibc",
        runtime=("riscv.S",),
        lacks=frozenset() if "a" in extensions else frozenset({"threads"}),
    )


RISCV64 = replace(core("riscv64", 64, "mafdc", "lp64d"), toolchain="riscv64-linux-gnu", libc="glibc", runtime=())

MACHINES = [
    replace(RISCV64, main=True),
    replace(core("riscv32", 32, "mafdc", "ilp32d"), main=True),
    replace(RISCV64, name="riscv64-static", pic=False),
    core("riscv64-soft", 64, "mac", "lp64"),
    replace(core("riscv32-soft", 32, "mac", "ilp32"), pic=False),
    core("riscv64-no-m", 64, "ac", "lp64"),
    core("riscv32-no-c", 32, "mafd", "ilp32d"),
    core("riscv32-no-a", 32, "m", "ilp32"),
]
