"""Faults planted in llc's assembly. Each must be refuted, unless it is proved and QEMU finds it harmless too."""

import random
import re
from collections import Counter

import pytest

from backsaw import verify
from backsaw.prover.image import Image
from backsaw.prover.isa import isa_of
from backsaw.prover.matrix import Cell
from backsaw.prover.replay import emulate
from tests.prover.tools import WITH_EXCLUSIVES, assemble, function, interesting, llc, runs

HEAP = 0x20000000
# Every result has an extension, so all of its register can be compared.
CELLS = [
    Cell("add", 8, "acq_rel", "signext"),
    Cell("nand", 16, "acquire", "zeroext"),
    Cell("max", 8, "release", "signext"),
    Cell("xchg", 16, "acq_rel", "zeroext"),
    Cell("nand", 32, "seq_cst", "signext"),
    Cell("cmpxchg", 8, "acquire acquire", "zeroext"),
    Cell("cmpxchg-flag", 16, "release monotonic", "dirty"),
    Cell("load", 16, "acquire", "signext"),
    Cell("store", 8, "release", "dirty"),
]
ARITHMETIC = """
define signext i16 @mix(ptr %p, i16 %a, i8 %b) nounwind {
  %wide = sext i8 %b to i16
  %shifted = lshr i16 %a, 3
  %sum = call i16 @llvm.smax.i16(i16 %shifted, i16 %wide)
  %old = load i16, ptr %p
  store i16 %a, ptr %p
  %r = xor i16 %sum, %old
  ret i16 %r
}
"""
# For each ISA: its registers, an instruction that changes a saved one, and its mask and extension instructions.
SYNTAX = {
    "ri": (r"\b[at][0-7]\b", "addi s1, s1, 1", "and|andi|zext.b|srai|sra|srli|sext.w"),
    "mi": (r"\$([1-9]|1[0-5])\b", "addiu $17, $17, 1", "and|andi|seb|seh"),
    "po": (r"(?<=[\t ])([3-9]|1[0-2])(?=,)", "addi 17, 17, 1", "and|andc|clrlwi|clrldi|extsb|extsh|extsw"),
    "ar": (r"\br([0-3]|12)\b", "eor r9, r9, #1", "and|sxtb|sxth|uxtb|uxth"),
    "aa": (r"(?<=\b[wx])([0-9]|1[0-5])\b", "eor x19, x19, #1", "and|sxtb|sxth"),
}
SYNTAX["th"] = SYNTAX["ar"]
FENCE = r"\s(fence|sync|lwsync|isync|dmb)\b"
STORE_CONDITIONAL = r"\s(sc|amocas|scd|st[bhwd]cx|strex[bhd]?|stl?xr[bh]?|casa?l?[bh]?)\b"
BRANCH = r"\s(b\.?(eq|ne)[zc+-]*|cbn?z)\s"
# AArch64 has the ordering and the width in the mnemonic. Each row: a kind of fault, what it replaces, and with what.
UPDATE = r"\s(?:ld(?:add|clr|eor|set|[su]max|[su]min)|swp|cas)"
RENAMINGS = [
    ("ordering bit", r"(\sld)ap?(x?r)", r"\1\2"),
    ("ordering bit", r"(\sst)l(x?r)", r"\1\2"),
    ("ordering bit", rf"({UPDATE})a", r"\1"),
    ("ordering bit", rf"({UPDATE}a?)l", r"\1"),
    ("width", r"(\s(?:ld|st|swp|cas)\w*)b(\sw)", r"\1h\2"),
    ("width", r"(\s(?:ld|st|swp|cas)\w*)h(\sw)", r"\1b\2"),
    ("other extension", r"(\s)sxt", r"\1uxt"),
    ("other extension", r"(\s)uxt", r"\1sxt"),
]
NEVER_HARMLESS = {"fence", "ordering bit", "retry", "saved register"}


def mutants(target, lines, rng):
    registers, clobber, masks = SYNTAX[target[:2]]
    named = sorted({found[0] for line in lines for found in re.finditer(registers, line)})
    yield "saved register", [clobber, *lines]
    awaits_branch = False
    # LLVM fences each round of a loop on amocas, but only the round that succeeds is the operation.
    is_fence_spare = bool(re.search(r"amocas.*;\sbne", ";".join(lines)))
    for index, line in enumerate(lines):

        def becoming(text, index=index):
            return [*lines[:index], text, *lines[index + 1 :]]

        if re.match(FENCE, line) and not is_fence_spare:
            yield "fence", becoming("nop")
        elif re.search(r"\.(aq|rl)", line):
            yield "ordering bit", becoming(re.sub(r"\.(aq|rl)+", "", line))
        for kind, old, new in RENAMINGS * target.startswith("aarch64"):
            if re.search(old, line):
                yield kind, becoming(re.sub(old, new, line))
        if re.match(rf"\s({masks})(\.w)?\s", line):
            yield "mask or extension", becoming("nop")
        if awaits_branch and re.match(BRANCH, line):
            yield "retry", becoming("nop")
        awaits_branch = bool(re.match(STORE_CONDITIONAL, line)) or (awaits_branch and not re.match(BRANCH, line))
        if re.match(r"\s(d?s[lr][lawd]|ls[lr]|ubfx)", line) and (count := re.search(r"[ #]([1-9]\d?)$", line)):
            yield "shift", becoming(line[: count.start(1)] + str(int(count[1]) - 1 or 2))
        is_three_address = line.count(",") >= 2 and not re.match(r"\s(b|cr|isel|\w+s\s)", line)
        if (is_three_address or re.match(STORE_CONDITIONAL, line)) and (found := list(re.finditer(registers, line))):
            old = rng.choice(found)
            new = rng.choice([name for name in named if name != old[0] and name not in line] or [None])
            if new:
                yield "swapped register", becoming(line[: old.start()] + new + line[old.end() :])


def bodies(text):
    """The instructions and labels of each function."""
    for name, body in re.findall(r"^(\w+):.*?\n(.*?)^\S*func_end", text, re.MULTILINE | re.DOTALL):
        lines = (re.sub(r"\s*(# |@ |// |#$).*", "", line).rstrip() for line in body.splitlines())
        yield name, [line for line in lines if line and not re.match(r"\s+\.|\S*func_begin", line)]


def behaviour(image, isa, name, seed, has_result):
    rng, calls = random.Random(seed), []
    for index in range(48):
        registers = {name: interesting(rng, isa.bits) for name in isa.numbered if name != "zero"}
        operands = {name: rng.choice([0, 1, 0x35, 0x7F]) for name in isa.convention.arguments[1:3]}
        pointer = {isa.convention.arguments[0]: HEAP + 8 * index + (index & 4 if "32" in seed else index & 6)}
        calls.append(
            (image.functions[name].address, registers | operands | pointer | {isa.stack_pointer: isa.stack_top})
        )
    memory = bytes(rng.choice([0, 0, 1, 0x35, 0x80, 0xFF]) for _ in range(8 * len(calls)))
    outcome = emulate(isa, image, calls, {HEAP: memory, isa.stack_top & -0x10000: bytes(0x10000)})
    watched = [name for name in isa.convention.saved if name in isa.numbered] + isa.convention.results[:has_result]
    return outcome.memory[HEAP], [[registers[name] for name in watched] for registers in outcome.registers]


@pytest.mark.parametrize("target", WITH_EXCLUSIVES)
def test_planted_faults_are_refuted_or_harmless(target, sweep):
    rng = random.Random(target)
    sources = {cell.name: cell.ir() for cell in CELLS} | {"mix": ARITHMETIC}
    originals = dict(bodies(llc(target, "".join(sources.values()), filetype="asm").decode()))
    planted = [(name, *mutant) for name, lines in originals.items() for mutant in mutants(target, lines, rng)]
    planted = planted if sweep else rng.sample(planted, 22)
    planted += [(name, "none", originals[name]) for name in dict.fromkeys(name for name, _, _ in planted)]
    ir = assembly = ""
    for index, (name, _, lines) in enumerate(planted):
        ir += sources[name].replace(f"@{name}(", f"@m{index}(")
        body = re.sub(r"(\.L|\$)(BB\d+_\d+|tmp\d+)", rf".Lm{index}\2", ";".join(lines))
        assembly += function(target, f"m{index}", body)
    data = assemble(target, assembly)
    image = Image(data, "")
    isa = isa_of(image, "")
    isa.link(image)
    unchanged = {name: f"m{index}" for index, (name, kind, _) in enumerate(planted) if kind == "none"}
    counts = Counter()
    for (name, kind, lines), result in zip(planted, verify(ir, data), strict=True):
        story = "\n".join([f"{kind} in {name}", str(result), *lines])
        if kind == "none":
            assert result.status == "proved", story
            continue
        counts[result.status] += 1
        if result.status != "refuted":
            assert result.status == "proved" and kind not in NEVER_HARMLESS, story
            if runs(target):
                seen = [behaviour(image, isa, f, name, "store" not in name) for f in (result.function, unchanged[name])]
                assert seen[0] == seen[1], story
    print(f"{target}: {counts['refuted']} refuted, {counts['proved']} harmless")
    assert counts["refuted"] > counts["proved"]
