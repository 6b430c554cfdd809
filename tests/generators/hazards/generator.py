"""Draws a function. Each has only a few kinds of statement, so that those meet often and leaf functions occur."""

import random
from contextlib import suppress

from tests.generators.hazards import partners
from tests.generators.hazards.assembly import Assembly
from tests.generators.hazards.dialects import dialect_of
from tests.generators.hazards.loops import Loops
from tests.generators.hazards.poison import Poison
from tests.generators.hazards.program import Undefined
from tests.generators.hazards.stack import Stack
from tests.generators.hazards.statements import PLAIN

HAZARDS = """freeze unused_poison unset_on_a_path counted_loop counted_loop pointer_loop tangle local local
    overlapping_locals by_value dynamic_local cold_escape assembly assembly_jump interrupt
    early_return set_jump call_out late_call""".split()  # noqa: SIM905
ATTRIBUTES = ["", "", "", "nounwind", "nounwind", "uwtable", "optsize", "minsize optsize", '"frame-pointer"="all"']
HARDENING = ['"probe-stack"="inline-asm"', '"probe-stack"="inline-asm" "stack-probe-size"="256"', "alignstack(32)"]
HARDENING += ['"zero-call-used-regs"="used"', '"zero-call-used-regs"="all"', '"stackrealign"', "sspstrong"]


def generate(machine, seed):
    rng = random.Random(seed)
    while True:
        with suppress(Undefined):
            program = Generator(rng, machine, f"seed{seed}").write()
            partners.results(program)
            return program


class Generator(Poison, Loops, Stack, Assembly):
    def __init__(self, rng, machine, name):
        super().__init__(rng, machine, name)
        self.dialect = dialect_of(machine)
        self.kinds = PLAIN + 2 * rng.sample(HAZARDS, rng.randint(2, 6))
        self.kept = [rng.choice(self.dialect.saved)] if "dynamic_local" in self.kinds else []
        self.may_call = rng.random() < 0.6
        self.budget, self.depth, self.cells_taken = rng.choice([4, 7, 12]), 0, 0
        self.regions = [(self.address("cells", 8 * rng.randrange(24)), 64, 8)]  # pointer, size, alignment; all set
        self.jump_buffers, self.pool, self.reals = [], [], []

    def write(self):
        rng, program = self.rng, self.program
        hardening = rng.choices(HARDENING[: None if self.machine.libc == "glibc" else -1], k=rng.choice([0, 0, 1]))
        program.attributes = " ".join([rng.choice(ATTRIBUTES), *hardening])
        program.convention = rng.choice([""] * 8 + ["tailcc", "tailcc", "preserve_mostcc", "fastcc"])
        program.parameters = [program.operand(type) for type in partners.signature(self.word, rng.random() < 0.25)]
        self.pool = [self.variable(one) for one in program.parameters[:3] + program.parameters[8:]]
        for at in range(rng.choice([0, 0, 1, 2, 2, 4, 10, 26])):
            type = self.any_type() if at < 4 else self.word
            source = self.load(self.word, self.address("cells", 8 * at), 8, "volatile") if at else self.pool[0]
            self.pool.append(self.variable(self.cast(source, type)))
        for _ in range(rng.choice([0, 0, 0, 0, 1, 3, 12])):
            self.reals.append(self.variable(self.real()))
        while self.budget > 0:
            self.statement()
        self.finish(self.pool + [self.whole(real) for real in self.reals])
        return program
