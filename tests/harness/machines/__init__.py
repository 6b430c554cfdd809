"""Every machine that the tests run on, one file for each ISA."""

from tests.harness.machines import aarch64, arm, mips, powerpc, riscv, x86

BY_ISA = {"riscv": riscv.MACHINES, "mips": mips.MACHINES, "powerpc": powerpc.MACHINES, "arm": arm.MACHINES}
BY_ISA |= {"aarch64": aarch64.MACHINES, "x86": x86.MACHINES}
MACHINES = {machine.name: machine for machines in BY_ISA.values() for machine in machines}
USUAL = list(MACHINES.values())
MACHINES |= {machine.name: machine for machine in riscv.SMALL + riscv.VECTOR}  # only if --machines names them
