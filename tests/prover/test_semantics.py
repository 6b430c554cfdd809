"""The prover's model of each instruction, against QEMU."""

import random
from functools import cache

import pytest

from backsaw.prover import terms
from backsaw.prover.explore import Explorer
from backsaw.prover.flow import Flow
from backsaw.prover.image import Image
from backsaw.prover.isa import isa_of
from backsaw.prover.replay import emulate
from backsaw.prover.solver import Problem
from backsaw.prover.state import Setting, State
from tests.prover.snippets import SNIPPETS, with_aarch64_flags
from tests.prover.tools import assemble, function, interesting, runs

HEAP = 0x20000000


@cache
def decoded(target):
    return decode(target, *SNIPPETS[target])


def decode(target, lines, ending):
    image = Image(
        assemble(target, "".join(function(target, f"f{n}", f"{s}; {ending}") for n, s in enumerate(lines))), ""
    )
    isa = isa_of(image, "")
    isa.link(image)
    symbols = [image.functions[f"f{n}"] for n in range(len(lines))]
    flows = [
        Flow(model, image, start, each.size) for each in symbols for model, start in [isa.for_function(each.address)]
    ]
    return image, isa, list(zip(lines, symbols, flows, strict=True))


def evaluate(root, known):
    """What is not known is unpredictable or unset, and must not matter."""
    for term in terms.postorder(root, known.__contains__):
        a = [known[operand] for operand in term.operands]
        if term.op in terms.FOLDS:
            value = int(terms.FOLDS[term.op](*a, term.operands[0].bits))
        elif term.op == "choose":
            value = a[1] if a[0] else a[2]
        elif term.op == "extract":
            value = a[0] >> term.number
        elif term.op == "concat":
            value = a[0] << term.operands[1].bits | a[1]
        elif term.op == "sext":
            value = terms.signed(a[0], term.operands[0].bits)
        else:
            value = term.number if term.is_constant else 0x5A5A5A5A5A5A5A5A * (term.bits > 4)
        known[term] = value % (1 << term.bits)
    return known[root]


def predict(isa, endings, registers, memory):
    """Changes `memory`, and gives the registers, as the one path does whose store-conditionals succeed."""
    for ending in endings:
        state, known = ending.state, {terms.variable(name, isa.bits): value for name, value in registers.items()}
        if ending.kind != "returned" or any(access.failed for access in state.accesses):
            continue
        writes = {}
        for access in state.accesses:
            start = evaluate(access.address, known) - HEAP
            places = range(start, start + access.size)
            if access.old and not access.link:
                known[access.old] = int.from_bytes([writes.get(at, memory[at]) for at in places], isa.byteorder)
            if access.new:
                writes.update(
                    zip(places, evaluate(access.new, known).to_bytes(access.size, isa.byteorder), strict=True)
                )
        if all(evaluate(condition, known) for condition in state.path):
            for place, byte in writes.items():
                memory[place] = byte
            return {name: evaluate(state.values[name], known) for name in isa.convention.arguments[:6]}
    pytest.fail(f"no path returns: {[str(ending.error) for ending in endings]}")


@pytest.mark.parametrize("target", SNIPPETS)
def test_instructions_agree_with_qemu(target, sweep):
    if not runs(target):
        pytest.skip("this QEMU lacks Zicond, Zabha or Zacas")
    compare(*decoded(target), random.Random(target), 40 if sweep else 6)


# AArch64's groups of integer instructions: the fixed bits, their values, and the fields that name registers.
GROUPS = [
    (0x1F800000, 0x11000000, [0, 5]),
    (0x1F800000, 0x12000000, [0, 5]),
    (0x1F800000, 0x12800000, [0]),
    (0x1F800000, 0x13000000, [0, 5]),
    (0x7FA00000, 0x13800000, [0, 5, 16]),
    (0x1E000000, 0x0A000000, [0, 5, 16]),
    (0x1FE0FC00, 0x1A000000, [0, 5, 16]),
    (0x3FE00410, 0x3A400000, [5, 16]),
    (0x3FE00800, 0x1A800000, [0, 5, 16]),
    (0x7FE0C000, 0x1AC00000, [0, 5, 16]),
    (0x7FFFE000, 0x5AC00000, [0, 5]),
    (0x7F000000, 0x1B000000, [0, 5, 10, 16]),
]


def test_random_aarch64_encodings_agree_with_qemu(sweep):
    """Register 31 is the stack pointer or zero, and many of these words are reserved: QEMU dies if one is accepted."""
    rng, lines = random.Random(0), []
    for fixed, word, fields in GROUPS * (600 if sweep else 25):
        word |= rng.getrandbits(32) & ~fixed
        for low in fields:
            word = word & ~(31 << low) | rng.choice([0, 1, 2, 31]) << low
        lines.append(with_aarch64_flags(f"mov x7,sp; .inst {word:#x}; mov x5,sp; mov sp,x7"))
    image, isa, snippets = decode("aarch64", lines, "ret")
    accepted = [snippet for snippet in snippets if all(each.mnemonic for each in snippet[2].listing())]
    assert len(accepted) > len(snippets) / 2
    compare(image, isa, accepted, rng, 4)


def compare(image, isa, snippets, rng, rounds):
    arguments = isa.convention.arguments
    memory = bytearray(rng.randbytes(32 * rounds * len(snippets)))
    initial, calls, predictions = bytes(memory), [], []
    for line, symbol, flow in snippets:
        entry = State(
            Setting(flow.isa, image, 10, frozenset()), flow.start, flow.isa.entry_registers(image, flow.start)
        )
        endings = Explorer(flow, "unrolled").run(entry)
        for _ in range(rounds):
            pointer = HEAP + 32 * len(calls)
            registers = {name: interesting(rng, isa.bits) for name in arguments}
            registers[arguments[2]] = registers[arguments[rng.choice([0, 1, 2, 2, 2])]]
            registers |= {arguments[3]: pointer, isa.stack_pointer: isa.stack_top}
            registers |= {"arm": {"r5": pointer}, "ppc": {"r10": 0x00FFF000}}.get(isa.driver.emulator[5:8], {})
            calls.append((symbol.address, registers))
            predictions.append((line, predict(isa, endings, registers, memory)))
    outcome = emulate(isa, image, calls, {HEAP: initial, isa.stack_top & -0x10000: bytes(0x10000)})
    wrong = {}
    for index, ((line, predicted), seen) in enumerate(zip(predictions, outcome.registers, strict=True)):
        own = slice(32 * index, 32 * index + 32)
        differences = {name: (hex(value), hex(seen[name])) for name, value in predicted.items() if value != seen[name]}
        if differences or memory[own] != outcome.memory[HEAP][own]:
            inputs = [hex(calls[index][1][name]) for name in arguments[:3]]
            wrong[line] = f"{line}: {inputs} {differences or (memory[own].hex(), outcome.memory[HEAP][own].hex())}"
    assert not wrong, "\n".join(wrong.values())


@pytest.mark.parametrize("family", ["riscv", "mips", "powerpc", "arm thumb", "aarch64"])
def test_only_tested_instructions_are_accepted(family):
    parts = [decoded(target) for target in SNIPPETS if target.startswith(tuple(family.split()))]
    seen = {each.mnemonic for _, _, snippets in parts for _, _, flow in snippets for each in flow.listing()}
    assert seen == parts[0][1].tested - {"mcr"}  # ARMv6's barrier, which has no effect that one thread could see


@pytest.mark.parametrize("op", terms.FOLDS)
def test_folding_agrees_with_the_solver(op):
    rng = random.Random(op)
    for bits in (1, 8, 33):
        for _ in range(20):
            a, b = (terms.constant(interesting(rng, 64), bits) for _ in range(2))
            x, y = terms.variable("x", bits), terms.variable("y", bits)
            problem = Problem(10)
            assert problem.solve(x.eq(a) & y.eq(b))
            for left, right in [(x, y), (a, y), (x, b)]:
                assert problem.value(terms.binary(op, left, right)) == terms.binary(op, a, b).number
