"""Each built-in meaning, against QEMU on seeded operands."""

import random
import re
import subprocess

import pytest

from backsaw.cli.llc import parse_arguments
from backsaw.driver.configure import build_target
from backsaw.emit.text import show_instruction
from backsaw.ir.module import FUNCTION, Global, Module
from backsaw.ir.types import INTEGER, VOID
from backsaw.meanings.reading import trees_of
from backsaw.mir.code import Instr, Register
from backsaw.mir.function import Function
from backsaw.mir.means import State
from backsaw.mir.ops import BRANCHES, CALLS, TRAPS
from backsaw.mir.unit import Unit
from backsaw.prover import terms
from backsaw.prover.image import Image
from backsaw.prover.isa import isa_of
from backsaw.prover.replay import emulate
from backsaw.soundness.machine import Machine
from tests.meanings.rigs import RIGS
from tests.meanings.x86_runs import emulate_x86
from tests.prover import tools
from tests.prover.tools import function, interesting, runs
from tests.test_encodings import draw_number

VARIANTS = tools.VARIANTS | {"x86_64": ("x86_64-linux-gnu", "")}
HEAP, ROOM = 0x20000000, 32
UNKNOWNS = [0, -1, 0x5A5A5A5A5A5A5A5A, 0x25A5A5A5A5A5A5A5]


def target_of(name, flags):
    return build_target(parse_arguments([f"-mtriple={VARIANTS[name][0]}", *flags.split()]).options)


def is_integer(op):
    return not op.expand and all(field.type.kind == INTEGER for field in op.defs + op.args if field.is_register)


def evaluate(root, memory, unknown):
    known = {}
    for term in terms.postorder(root, known.__contains__):
        operands = [known[operand] for operand in term.operands]
        if term.op == "variable":
            known[term] = terms.constant(unknown, term.bits)
        elif term.op == "apply":
            known[term] = terms.constant(memory[(operands[0].number - HEAP) % len(memory)], 8)
        else:
            known[term] = terms.rebuilt(term, operands)
    return known[root].number


class Sample:
    def __init__(self, rig, target, op, rng, number):
        self.rig, self.target, self.place = rig, target, HEAP + ROOM * number
        self.host = Function(Unit(Module("", ""), target), Global(FUNCTION, "f", VOID, 0), target, 0)
        names = dict(rig.operands)
        self.registers = {each: names[each.name] for each in target.banks[0].registers if each.name in names}
        self.instr = self.draw(op, rng)
        bits = target.word.bits
        self.inputs = {name: interesting(rng, bits) for name in self.registers.values()}
        if rng.random() < 0.3:
            self.inputs = dict.fromkeys(self.inputs, interesting(rng, bits))
        elif bits == 64 and rng.random() < 0.6:  # as instructions on words may demand
            self.inputs = {name: terms.signed(value, 32) % (1 << 64) for name, value in self.inputs.items()}
        self.inputs |= {rig.mark: 0} | {carrier: 0 for carrier, _, _ in rig.states.values()}
        for carrier, low, width in rig.states.values():
            self.inputs[carrier] |= rng.getrandbits(min(width, bits)) << low

    def draw(self, op, rng):
        free, operands = rng.sample(list(self.registers), len(self.registers)), []
        free = [one for one in free if all(one is not field.only for field in op.defs + op.args)]
        for field in op.defs + op.args[: len(op.args) - bool(op.flags & BRANCHES)]:
            if field.only is not None:
                operands.append(field.only)
            elif field.tied >= 0:
                operands.append(operands[field.tied])
            elif field.is_register:
                operands.append(
                    next((one for one in free if field.registers >> one.number & 1 and one not in operands), None)
                )
            else:
                operands.append(draw_number(field, rng))
        return None if None in operands else Instr(op, operands[: len(op.defs)], operands[len(op.defs) :], None)

    def run(self):
        machine, bits = _Preset(self.host, self), self.target.word.bits
        machine.held = {each: terms.constant(self.inputs[name], bits) for each, name in self.registers.items()}
        machine.execute(self.instr)
        return machine

    def is_defined(self):
        machine = self.run()
        return all(machine.read(result).op != "variable" for result in self.instr.defs)

    def aim(self, rng):
        """Moves a source so that the access falls in the sample's own memory. False if none does that."""

        def address():
            memory = self.run().memory
            return min((evaluate(each.address, b"0", 0) for each in memory.loads + memory.stores), default=None)

        memory = self.run().memory
        sizes = {each.size for each in memory.loads + memory.stores}
        wanted = self.place + 8 + (rng.randrange(8) if sizes == {1} else 0)
        for source in [each for each in self.instr.args if isinstance(each, Register) and sizes]:
            name = self.registers[source]
            before = self.inputs[name]
            self.inputs[name] = (before + wanted - address()) % (1 << self.target.word.bits)
            if self.place <= address() <= wanted:
                return True
            self.inputs[name] = before
        return not sizes

    def text(self):
        rig, instr = self.rig, self.instr.clone()
        if not instr.op.flags & BRANCHES:
            return f"{rig.enter}; {show_instruction(instr)}; {rig.set_mark}; {rig.leave}"
        instr.args.append(self.host.unit.symbol(f".Ltaken{self.place}"))
        branch = f"{show_instruction(instr)}; {rig.after_branch}"
        return f"{rig.enter}; {branch}; {rig.set_mark}; nop; {instr.args[-1].name}:; {rig.leave}"

    def differences(self, before, registers, after):
        """Bits that change with what the meaning leaves unknown are not compared."""
        machine = self.run()
        seen = {each.name: (machine.read(each), registers[name]) for each, name in self.registers.items()}
        seen["the branch"] = (machine.taken, 1 - registers[self.rig.mark])
        written = {place.name: term for place, term in machine.held.items()}
        for name, (carrier, low, width) in self.rig.states.items():
            width = min(width, self.target.word.bits)
            old = terms.constant(self.inputs[carrier] >> low, width)
            if name in written or not self.instr.op.clobbers:
                seen[name] = (written.get(name, old).zext(width), registers[carrier] >> low & (1 << width) - 1)
        for at in range(self.place, self.place + ROOM) if machine.memory.stores else ():
            seen[f"byte {at - self.place}"] = (
                machine.memory.byte(terms.constant(at, self.target.word.bits)),
                after[at - HEAP],
            )
        for name, (term, actual) in seen.items():
            first, *others = (evaluate(term, before, unknown) for unknown in UNKNOWNS)
            if (first ^ actual) & _settled(first, others):
                yield f"{name} is {actual:#x}, not {first:#x}"


def _settled(first, others):
    changing = 0
    for other in others:
        changing |= first ^ other
    return ~changing


class _Preset(Machine):
    def __init__(self, host, sample):
        super().__init__(host, None)
        self.sample = sample

    def read(self, place):
        states = self.sample.rig.states
        if place not in self.held and isinstance(place, (State, Register)) and place.name in states:
            carrier, low, width = states[place.name]
            return terms.constant(self.sample.inputs[carrier] >> low & (1 << width) - 1, self.target.word.bits)
        return super().read(place)


def usable_sample(rig, target, op, rng, number):
    """Few operands suit a division that takes two words."""
    drawn = (Sample(rig, target, op, rng, number) for _ in range(50 if op.flags & TRAPS else 1))
    return next((each for each in drawn if each.instr and each.is_defined() and each.aim(rng)), None)


def outcome_of(name, obj, samples, memory, folder):
    if name == "x86_64":
        return emulate_x86(obj, [(f"f{each.place}", each.inputs) for each in samples], HEAP, memory, folder)
    image = Image(obj, "")
    model = isa_of(image, "")
    model.link(image)
    calls = [(image.functions[f"f{each.place}"].address, each.inputs) for each in samples]
    return emulate(model, image, calls, {HEAP: memory})


def assemble(name, samples):
    """Drops the samples that the assembler refuses, such as those for another word size."""
    triple, flags = VARIANTS[name]
    flags = flags.replace("pwr8", "pwr9") + " -arm-implicit-it=always" * ("v8" in name)
    flags += " --defsym=COMPACT=1" * ("r6" in name)
    while True:
        texts = [function(name, f"f{each.place}", re.sub(r"(sbcs?)\.w", r"\1", each.text())) for each in samples]
        owners = [each for each, text in zip(samples, texts, strict=True) for _ in text.splitlines()]
        command = ["llvm-mc-22", f"-triple={triple}", *flags.split(), "-filetype=obj"]
        done = subprocess.run(command, input="".join(texts).encode(), capture_output=True)
        refused = {owners[int(line) - 1] for line in re.findall(rb"<stdin>:(\d+):\d+: error", done.stderr)}
        if not refused:
            assert done.returncode == 0, done.stderr.decode()
            return done.stdout, samples
        samples = [each for each in samples if each not in refused]


@pytest.mark.parametrize("isa", RIGS)
def test_meanings_agree_with_qemu(isa, sweep, tmp_path):
    rig, declared, compared, wrong = RIGS[isa], set(), set(), {}
    if not all(map(runs, rig.machines)):
        pytest.skip("this QEMU lacks Zicond, Zabha or Zacas")
    for name, flags in rig.machines.items():
        target, rng = target_of(name, flags), random.Random(name)
        ops = [*target.assembly.instructions, *rig.derived(target)]
        ops = [op for op in ops if is_integer(op) and not op.flags & CALLS]
        ops = [op for op in ops if not re.match(rig.exempt, op.syntax) and not rig.is_exempt(op)]
        assert [op.syntax for op in ops if trees_of(target, op) is None] == []
        ops = [op for op in ops if target.word.bits == 64 or not re.match(rig.only_wide, op.name)]
        ops *= 60 if sweep else rig.samples
        drawn = [usable_sample(rig, target, op, rng, number) for number, op in enumerate(ops)]
        obj, samples = assemble(name, list(filter(None, drawn)))
        before = rng.randbytes(ROOM * len(drawn))
        outcome = outcome_of(name, obj, samples, before, tmp_path)
        for sample, registers in zip(samples, outcome.registers, strict=True):
            for difference in sample.differences(before, registers, outcome.memory[HEAP]):
                inputs = {register: hex(value) for register, value in sample.inputs.items()}
                wrong[name, sample.instr.op.syntax] = f"{name}: {sample.text()}: {difference}, from {inputs}"
        declared |= {op.syntax for op in ops}
        compared |= {each.instr.op.syntax for each in samples}
    assert not wrong, "\n".join(wrong.values())
    assert declared == compared
