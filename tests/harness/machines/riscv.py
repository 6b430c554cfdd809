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


def small(name, base, architecture, cpu, flags="", llc="", **rest):
    """Only Backsaw's side of a call has the `architecture`; GCC's is that of `base`."""
    clang = f"-march={architecture} {base.clang.split()[1]} {flags}"
    return replace(base, name=name, clang=clang, llc=f"{base.llc} -mattr={llc}", qemu=base.qemu + cpu, **rest)


RV32, RV64 = replace(core("", 32, "mac", "ilp32"), pic=False), core("", 64, "mac", "lp64")
RV32E = replace(RV32, clang="-march=rv32emac -mabi=ilp32e", llc="-mattr=+e,+m,+a,+c -target-abi=ilp32e")
RV32E = replace(RV32E, gcc=RV32E.clang, qemu=f"{RV32.qemu},i=false,e=true,h=false")
_ZC, _BITS = ",zcb=true,zcmp=true", ",zba=true,zbb=true"
# test_small_riscv.py runs these. Those with Zcb and Zcmp need QEMU 8.1.
SMALL = [
    replace(RV32E, name="rv32e"),
    small("rv32e-millicode", RV32E, "rv32emac", "", "-msave-restore", "+save-restore"),
    small("rv32-millicode", RV32, "rv32imac", "", "-msave-restore -msmall-data-limit=8", "+save-restore"),
    small("rv64-millicode", RISCV64, "rv64imafdc", "", "-msave-restore", "+save-restore"),
    small("rv32-zfinx", RV32, "rv32imac_zfinx", ",zfinx=true", llc="+zfinx"),
    small("rv64-zdinx", RV64, "rv64imac_zdinx", ",zfinx=true,zdinx=true", llc="+zdinx"),
    small("rv32-zc", RV32, "rv32imac_zcb_zcmp", _ZC, llc="+zcb,+zcmp"),
    small("rv32e-zc", RV32E, "rv32emac_zcb_zcmp", _ZC, llc="+zcb,+zcmp"),
    small("rv64-zc", RV64, "rv64imac_zba_zbb_zcb_zcmp", _ZC + _BITS, llc="+zba,+zbb,+zcb,+zcmp"),
    small("rv32f-zc", core("", 32, "mafc", "ilp32f"), "rv32imafc_zce", _ZC, llc="+zce"),
]


def vector(name, base, length):
    """The emulator fills agnostic lanes with ones, so that a wrong policy shows."""
    cpu = f",v=true,vlen={length},vext_spec=v1.0,rvv_ta_all_1s=true,rvv_ma_all_1s=true"
    return small(name, base, f"rv{base.bits}gcv", cpu, llc="+v", main=False)


# test_rvv.py runs these.
VECTOR = [vector("rvv128", RISCV64, 128), vector("rvv512", RISCV64, 512), vector("rvv32", MACHINES[1], 256)]
