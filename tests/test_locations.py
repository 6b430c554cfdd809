"""A place that is said to hold a value does hold it: by the allocation checker, and in running code."""

import random
import re

import pytest
from elftools.elf.elffile import ELFFile

from backsaw.check.allocation import check_allocation, record
from backsaw.driver.compilation import Compilation
from backsaw.errors import CheckFailed
from backsaw.frame.registers import choose_frame_registers
from backsaw.ir.parser import parse_module
from backsaw.mir import generic as G
from backsaw.mir.code import VIRTUAL, Instr, Register, Symbol
from backsaw.mir.locations import Locations
from backsaw.mir.ops import LOADS, STORES
from backsaw.pipeline import passes_of, run_passes, run_pipeline
from backsaw.regalloc.allocator import allocate_registers
from backsaw.targets.x86.instructions import SPILL as X86_SPILL
from backsaw.targets.x86.registers import NAMES as X86_NAMES
from tests.generators.hazards.generator import generate
from tests.generators.hazards.partners import module
from tests.harness.machines import MACHINES
from tests.harness.passes import functions_before, options_for
from tests.test_checkers import RISCV, crowded


def compiled(ir, options, pipeline):
    compilation = Compilation(parse_module(ir, "test.ll"), options)
    compilation.run_pipeline = pipeline
    return compilation.join([compilation.run(number) for number in range(len(compilation.tasks))])


def with_locations(function):
    function.locations = Locations()
    run_pipeline(function)


@pytest.mark.parametrize("name", ["riscv64", "mips", "powerpc64le", "thumb"])
def test_they_pass_the_checker_and_change_no_code(name, sweep):
    machine = MACHINES[name]
    for ir in [crowded(), module([generate(machine, seed) for seed in range(100 if sweep else 2)])]:
        checked = compiled(ir, options_for(machine, "-verify-machineinstrs"), with_locations)
        assert checked == compiled(ir, options_for(machine), run_pipeline)


def test_the_checker_refuses_a_wrong_one_and_constants_need_no_place():
    [function] = functions_before("allocate", crowded(), RISCV)
    locations = function.locations = Locations()
    choose_frame_registers(function)
    snapshot = record(function)
    allocate_registers(function)
    check_allocation(function, snapshot)
    assert len(locations.constants) >= 1 and all(instr.is_pure for instr in locations.constants.values())
    loop = function.blocks[1]
    for kind in (True, False):
        held = [each for each in locations.entries[loop] if isinstance(each[0], Register) == kind]
        locations.entries[loop].append((held[0][0], held[-1][1]))
        with pytest.raises(CheckFailed, match="is said to hold"):
            check_allocation(function, snapshot)
        locations.entries[loop].pop()


TABLE = 28  # words; the low half of each is its tag, and each call of @g changes the high half
CALLER = f"""
unsigned table[{TABLE}];
void f(unsigned *, unsigned);
void g(void) {{ for (int i = 0; i < {TABLE}; i++) table[i] += 0x10000; }}
int main(void) {{
  for (int i = 0; i < {TABLE}; i++) table[i] = 1000 + 37 * i * i;
  for (unsigned path = 0; path < 4; path++) f(table, path * 0x9e3779b9u);
  return 0;
}}
"""


class Tagged:
    """A random function of loops and diamonds, in which the low half of each value tells which it can be."""

    def __init__(self, seed):
        self.chance, self.tags, self.block = random.Random(seed), {}, "entry"
        self.lines = ["declare void @g()", "define void @f(ptr %p, i32 %path) nounwind {", "entry:"]
        live = self.region([self.load() for _ in range(self.chance.choice([3, 9, 20]))], 2)
        self.lines += [*(f"store volatile i32 {value}, ptr @out" for value in live), "ret void", "}"]
        self.lines.append("@out = internal global i32 0")
        phis = re.findall(r"(\S+) = phi i32 \[(%v\d+), \S+ \[(%v\d+),", "\n".join(self.lines))
        for phi, first, second in phis * len(phis):
            self.tags[phi] = self.tags.get(first, set()) | self.tags.get(second, set())

    def value(self, text):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def load(self):
        index = self.chance.randrange(TABLE)
        address = self.value(f"getelementptr i32, ptr %p, i32 {index}")
        loaded = self.value(f"load volatile i32, ptr {address}, align 4")
        self.tags[loaded] = {1000 + 37 * index * index}
        return loaded

    def start(self, block):
        self.lines.append(f"{block}:")
        self.block = block

    def region(self, live, depth):
        live = live.copy()
        for _ in range(self.chance.randint(0 if depth == 0 else 3, 2 + 2 * depth)):
            kind, at = self.chance.randrange(6 if depth else 3), self.chance.randrange(len(live))
            if kind == 0:
                self.lines.append("call void @g()")
            elif kind < 3:
                last_use = live[at] if kind == 1 else self.value(f"xor i32 {live[at]}, 21")
                self.lines.append(f"store volatile i32 {last_use}, ptr @out")
                live[at] = self.load()
            else:
                live = (self.loop if kind == 3 else self.diamond)(live, depth - 1)
        return live

    def diamond(self, live, depth):
        name, sides = f"b{len(self.lines)}", []
        bit = self.value(f"and i32 %path, {1 << self.chance.randrange(30)}")
        self.lines.append(f"br i1 {self.value(f'icmp eq i32 {bit}, 0')}, label %{name}a, label %{name}b")
        ending, at = self.chance.choice([0, 2]), self.chance.randrange(len(live))
        for side in "ab":
            self.start(name + side)
            values = self.region(live, depth)
            self.lines += [f"store volatile i32 {values[at]}, ptr @out"] * ending + [f"br label %{name}"]
            sides.append((values, self.block))
        self.start(name)
        (first, one), (second, other) = sides
        return [
            a if a == b else self.value(f"phi i32 [{a}, %{one}], [{b}, %{other}]")
            for a, b in zip(first, second, strict=True)
        ]

    def loop(self, live, depth):
        """Some values change places in each round. The test comes first, so that the header is duplicated."""
        name, before = f"b{len(self.lines)}", self.block
        self.lines.append(f"br label %{name}")
        self.start(name)
        chosen = self.chance.sample(range(len(live)), 3)
        count, inside = self.value(f"phi i32 [0, %{before}], [%{name}n, %{name}l]"), live.copy()
        for turn, at in enumerate(chosen):
            inside[at] = self.value(f"phi i32 [{live[at]}, %{before}], [%{name}v{turn}, %{name}l]")
        self.lines.append(f"br i1 {self.value(f'icmp ult i32 {count}, 2')}, label %{name}b, label %{name}e")
        self.start(name + "b")
        for value in self.region(inside, depth)[:2]:
            self.lines.append(f"store volatile i32 {value}, ptr @out")
        fresh = self.load()
        self.lines += [f"br label %{name}l", f"{name}l:", f"%{name}n = add i32 {count}, 1", f"br label %{name}"]
        text = "\n".join(self.lines)
        for turn, source in enumerate([inside[chosen[1]], inside[chosen[2]], fresh]):
            text = text.replace(f"%{name}v{turn},", f"{source},")
        self.lines = text.split("\n")
        self.start(name + "e")
        return inside


def states(log, isa):
    """The program counter and the integer registers, before each instruction that QEMU logged."""
    if isa == "x86":
        for text in re.split("(?=RAX=)", log)[1:]:
            held = dict(re.findall(r"\b(R\w+) ?=(\w+)", text))
            yield int(held["RIP"], 16), [int(held[name.upper()], 16) for name in X86_NAMES[64]]
        return
    first = {"riscv": r"(?= pc )", "mips": r"(?=pc=)", "powerpc": r"(?=NIP )", "arm": r"(?=R00=)"}
    for text in re.split((first | {"aarch64": r"(?= PC=)"})[isa], log)[1:]:
        if isa == "aarch64":
            words = re.findall(r"\b(?:X\d\d|SP)=(\w+)", text) + ["0"] * 32  # xzr is the last
        elif isa in ("riscv", "arm"):
            words = re.findall(r"(?:\bx\d+/\w+ +|\bR\d\d=)(\w+)", text)
        else:
            words = re.findall(r"\b[0-9a-f]{8,}", " ".join(re.findall(r"GPR\d\d:?(.*)", text)))
        yield int(re.search(r"(?:pc[ =]+|NIP |R15=| PC=)(\w+)", text)[1], 16), [int(word, 16) for word in words]


class Claims:
    """Labels each instruction, and keeps what is said to be where just before it."""

    def __init__(self, program):
        self.program, self.points, self.tags = program, [], {}

    def pipeline(self, function):
        function.locations = Locations()
        passes = passes_of(function.target)
        cut = [step.name for step in passes].index("allocate")
        run_passes(function, passes[:cut])
        for instr in (instr for block in function.blocks for instr in block.instrs):
            is_named = instr.op is G.PHI or (instr.op.flags & LOADS and instr.access and instr.access.volatile)
            if is_named and instr.origin is not None and instr.result.kind == VIRTUAL:
                name = self.program.lines[function.unit.module.line_of(instr.origin.position) - 1].split()[0]
                self.tags[instr.result] = self.program.tags.get(name)
        run_passes(function, passes[cut:])
        self.stack_pointer, self.delayed = function.target.stack_pointer, function.locations.delayed
        for block in function.blocks:
            ranges, code, block.instrs = function.locations.ranges(block), block.instrs, []
            for index, instr in enumerate(code):
                if not instr.op.generic:
                    label = Symbol(f"point{len(self.points)}", function.word, True)
                    block.instrs.append(Instr(G.LABEL, [], [label], None))
                    self.points.append((instr, [each for each in ranges if each.first <= index <= each.last]))
                block.instrs.append(instr)

    def check(self, number, registers, stack):
        """Gives the places that it compared, and plays the instruction if it is a store to the stack."""
        instr, ranges = self.points[number]
        base, seen = registers[self.stack_pointer.number], {}
        for each in ranges:
            place = each.place
            content = registers[place.number] if isinstance(place, Register) else stack.get(base + place.offset)
            if content is not None and self.tags.get(each.value):
                assert content & 0xFFFF in self.tags[each.value], f"point{number}: %{each.value.number} in {place}"
                assert seen.setdefault(each.value, content & 0xFFFFFFFF) == content & 0xFFFFFFFF, f"point{number}"
                yield place
        if instr.op.flags & STORES and self.stack_pointer in instr.args:
            if re.fullmatch(r"(c\.)?(s[wd](sp)?|st[wd]|strd?(\.w)?)", instr.op.name) or instr.op is X86_SPILL:
                for index, value in enumerate(instr.args[:-2]):
                    stack[base + instr.args[-1].number + 4 * index] = registers[value.number]
            else:
                stack.clear()


@pytest.mark.both_levels
@pytest.mark.cases(choose=lambda machine, sweep: range(20 if sweep else 1) if machine.main else [])
def test_running_code_has_its_values_where_they_are_said_to_be(build, case):
    machine = build.machine
    program = Tagged(100 * list(MACHINES).index(machine.name) + case)
    claims = Claims(program)
    text = compiled("\n".join(program.lines), options_for(machine, f"-O{build.level}"), claims.pipeline)
    caller = build.compile_with_gcc(build.write("caller.c", CALLER))
    linked = build.link(build.write("f.s", text), caller, flags="-static")
    with open(linked, "rb") as file:
        symbols = ELFFile(file).get_section_by_name(".symtab").iter_symbols()
        mode = int(machine.isa == "arm")  # the bit that marks Thumb code
        numbers = {s["st_value"] & ~mode: int(s.name[5:]) for s in symbols if re.fullmatch(r"point\d+", s.name)}
    log = build.folder / "log"
    reach = f"{min(numbers):#x}..{max(numbers):#x}"
    build.run(linked, qemu_flags=["-singlestep", "-d", "cpu,nochain", "-dfilter", reach, "-D", log])
    stack, steps, compared = {}, 0, []
    for address, registers in states(log.read_text(), machine.isa):
        if (number := numbers.get(address)) is not None:
            steps += 1
            compared += claims.check(number, registers, stack)
            if claims.points[number][0].op in claims.delayed:  # QEMU runs it together with its slot
                compared += claims.check(number + 1, registers, stack)
    assert len(compared) > steps > 25
