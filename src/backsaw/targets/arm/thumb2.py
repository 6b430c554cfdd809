"""What only Thumb-2 has: short forms of its instructions and branches, and IT blocks."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from backsaw.late.flags import READ_LATER
from backsaw.late.relax import destination, measure
from backsaw.mir import generic as G
from backsaw.mir.code import Block, Instr, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import BRANCHES, CALLS, RETURNS, STOPS, Field, Op
from backsaw.targets.arm import thumb1
from backsaw.targets.arm.fields import CONDITIONS, EQ, NE

if TYPE_CHECKING:
    from backsaw.targets.arm.instructions import Wide

LONGEST_IT_BLOCK = 4


class Thumb2:
    def __init__(self, isa: Wide) -> None:
        self.isa = isa
        self.narrow = n = thumb1.Narrow(isa)

        def declare(syntax: str, args: list[Field], bits: int, flags: int, size: int = 4) -> Op:
            return isa.declare(Op(syntax, [], args, bits, flags, size=size), conditional=False)

        twelve = Field("imm", isa.twelve, low=0, high=4095)
        self.plain_immediate = {
            name: isa.declare(Op(f"{name}w {{rd}}, {{rn}}, #{{imm}}", [isa.rd], [isa.rn, twelve], bits))
            for name, bits in [("add", 0xF2000000), ("sub", 0xF2A00000)]
        }
        isa.jump = declare("b.w {label}", [thumb1.far_label(30)], 0xF0009000, BRANCHES | STOPS)
        isa.tail = declare("b.w {label}", [thumb1.far_label(30)], 0xF0009000, CALLS | RETURNS | STOPS)
        place = [(1, 11, 0), (12, 6, 16), (18, 1, 13), (19, 1, 11), (20, 1, 26)]
        label = Field("label", place, low=-(1 << 20), high=(1 << 20) - 2, step=2)
        isa.branches = isa.declare_branches(
            [
                Op(f"b{name}.w {{label}}", [], [label], 0xF0008000 | code << 22, BRANCHES)
                for code, name in enumerate(CONDITIONS)
            ]
        )
        isa.table_jump = declare("tbh [pc, {rm}, lsl #1]", [isa.rm], 0xE8DFF010, BRANCHES | STOPS)
        self.tbb = declare("tbb [pc, {rm}]", [isa.rm], 0xE8DFF000, BRANCHES | STOPS)
        forward = Field("label", [(1, 5, 3), (6, 1, 9)], low=0, high=126, step=2)
        self.on_zero = {
            branches[condition]: op
            for condition, name, bits in [(EQ, "cbz", 0xB100), (NE, "cbnz", 0xB900)]
            for op in [declare(f"{name} {{rd}}, {{label}}", [thumb1.rd, forward], bits, BRANCHES, 2)]
            for branches in (isa.branches, n.branches)
        }
        self.near = dict(zip([isa.jump, *isa.branches], [n.jump, *n.branches], strict=True))
        self.if_then = cache(self._if_then)
        self._pair_with_short_forms()

    def _pair_with_short_forms(self) -> None:
        isa, n = self.isa, self.narrow
        forms = {
            isa.alu(name, "reg"): [n.binary[name]] for name in ["and", "eor", "orr", "bic", "add", "sub", "adc", "sbc"]
        }
        forms |= {isa.alu(name, "imm"): [n.in_place[name], n.small[name]] for name in ["add", "sub"]}
        forms |= {isa.alu("mov", name): [op] for name, op in n.shifts.items()}
        forms |= {op: [n.binary[name]] for name, op in isa.shift_by_register.items()}
        forms |= {
            isa.alu("rsb", "imm"): [n.negate],
            isa.alu("mvn", "reg"): [n.mvn],
            isa.mov_immediate: [n.mov_immediate],
        }
        forms |= {isa.flags.recording[op]: short.copy() for op, short in forms.items()}
        forms[isa.alu("add", "reg")].append(n.add_any)
        forms[isa.alu("add", "imm")] += [n.raise_stack, n.stack_address]
        forms[isa.alu("sub", "imm")].append(n.lower_stack)
        forms[isa.stack_address] = forms[isa.alu("add", "imm")]
        forms |= {op: forms[isa.alu(name, "imm")] for name, op in self.plain_immediate.items()}
        forms |= {isa.alu(name, "reg"): [op] for name, op in n.compares.items()}
        forms |= {isa.unary[name]: [op] for name, op in n.unary.items()}
        forms |= {isa.cmp_immediate: [n.cmp_immediate], isa.mul: [n.binary["mul"]]}
        forms |= {isa.push: [n.push], isa.pop: [n.pop], isa.pop_and_return: [n.pop_and_return]}
        forms |= {isa.load_and_step: [n.load_and_step], isa.store_and_step: [n.store_and_step]}
        for name, memory in isa.memory.items():
            forms[memory.indexed] = [n.indexed[name]]
            forms[memory.offset] = [table[name] for table in (n.offset, n.stack) if name in table]
        wide_movs = isa.flags.recording[isa.alu("mov", "reg")]
        isa.flags.recording[n.mov], forms[wide_movs] = wide_movs, [n.movs]
        isa.shortening.forms |= forms

    def _if_then(self, conditions: tuple[int, ...]) -> Op:
        first, mask = conditions[0], 1 << LONGEST_IT_BLOCK - len(conditions)
        for index, condition in enumerate(conditions[1:]):
            mask |= (condition & 1) << 3 - index
        letters = "".join(["t" if condition == first else "e" for condition in conditions])
        op = Op(f"i{letters} {CONDITIONS[first]}", bits=0xBF00 | first << 4 | mask, size=2)
        self.isa.flags.readers.add(op)
        self.isa.islands.binding[op] = len(conditions)
        return op

    def add_it_blocks(self, function: Function) -> None:
        """A return, and whatever sets the flags, comes last in its block."""
        condition_of, keepers = self.isa.condition_of, self.isa.flags.keepers
        for block in function.blocks:
            instrs = block.instrs
            starts: dict[int, list[int]] = {}
            run: list[int] = []
            end = -1
            for index in [index for index, instr in enumerate(instrs) if instr.op in condition_of]:
                op = instrs[index].op
                if index != end or len(run) == LONGEST_IT_BLOCK or (condition_of[op] ^ run[0]) > 1:
                    run = starts[index] = []
                run.append(condition_of[op])
                end = index + 1 if op in keepers and not op.flags & RETURNS else -1
            for index in reversed(starts):
                instrs.insert(index, Instr(self.if_then(tuple(starts[index])), [], [], instrs[index].origin))

    def shorten_branches(self, function: Function) -> None:
        """Last of all, when code can only shrink, so that what reaches stays in reach."""
        blocks = function.blocks
        for _ in range(2 if function.level else 1):
            measure(function)
            for block in blocks:
                for instr in block.instrs[-2:]:
                    self._shorten_branch(block, instr)
        load, short = self.isa.load_literal, self.narrow.load_literal
        wanted = [instr for block in blocks for instr in block.instrs if instr.op is load or instr.op is G.LABEL]
        places: dict[Value, int] = {instr.args[0]: instr.position for instr in wanted if instr.op is G.LABEL}
        for instr in wanted:
            if instr.op is load and instr.result.number < 8 and places[instr.args[0]] - instr.position <= 1020:
                instr.op = short

    def _shorten_branch(self, block: Block, branch: Instr) -> None:
        op = branch.op
        if op not in self.near and op not in self.on_zero:
            return
        to = destination(branch)
        assert to is not None
        distance = to.start - branch.position - self.isa.pc_offset
        if op in self.near and self.near[op].args[0].low <= distance <= self.near[op].args[0].high:
            branch.op = self.near[op]
        if op in self.on_zero and op.size - 2 <= distance <= 126 and branch is not block.instrs[0]:
            at = block.instrs.index(branch)
            test = block.instrs[at - 1]
            if test.op is self.narrow.cmp_immediate and test.args[1].number == 0 and test.detail != READ_LATER:
                branch.op, branch.args = self.on_zero[op], [test.args[0], *branch.args]
                del block.instrs[at - 1]
