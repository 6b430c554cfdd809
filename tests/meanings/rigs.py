"""For each ISA: the assembly around one instruction, which gives it its state and shows what it leaves."""

from typing import NamedTuple


class Rig(NamedTuple):
    """`operands` are (Backsaw's name, the prover's) for registers that may be given to fields, and so is `mark`."""

    machines: dict[str, str]  # the prover's name of each target, and flags for `backsaw llc`
    operands: list[tuple[str, str]]
    mark: str  # 1 afterwards unless a branch was taken
    set_mark: str
    leave: str
    after_branch: str = ""  # for a delay slot
    # Each State or fixed register, by name: the register that carries it in and out, its lowest bit there, its width.
    states: dict[str, tuple[str, int, int]] = {}  # noqa: RUF012
    enter: str = ""
    exempt: str = ""  # the integer instructions that have no meaning, as they depend on more than registers and memory


RISCV_FEATURES = "-mattr=+m,+a,+c,+zba,+zbb,+zbs"
RIGS = {
    "riscv": Rig(
        {"riscv64-b": RISCV_FEATURES, "riscv32-b": RISCV_FEATURES},
        [(f"a{n}", f"a{n}") for n in range(5)],
        "a5",
        "li a5, 1",
        "ret",
        exempt="auipc jalr jr call tail unimp ebreak fence fence.tso",
    ),
}
