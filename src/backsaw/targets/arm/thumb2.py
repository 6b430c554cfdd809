"""What only Thumb-2 has: short forms of its instructions and branches, and IT blocks."""

from __future__ import annotations

from functools import cache

from backsaw.ir.types import I8, I16
from backsaw.late.if_then import LONGEST_RUN, IfThen
from backsaw.mir.encoding import TableForm, branch_target
from backsaw.mir.ops import BRANCHES, CALLS, RETURNS, STOPS, Field, Op
from backsaw.stdlib import TYPE_CHECKING
from backsaw.targets.arm import thumb1
from backsaw.targets.arm.fields import CONDITIONS, EQ, HALVED, NE

if TYPE_CHECKING:
    from backsaw.targets.arm.instructions import Wide


class Thumb2:
    def __init__(self, isa: Wide) -> None:
        self.isa = isa
        self.narrow = n = thumb1.Narrow(isa)
        declare = isa.declare_control
        twelve = Field("imm", isa.twelve, low=0, high=4095)
        self.plain_immediate = {
            name: isa.declare(Op(f"{name}w {{rd}}, {{rn}}, #{{imm}}", [isa.rd], [isa.rn, twelve], bits))
            for name, bits in [("add", 0xF2000000), ("sub", 0xF2A00000)]
        }
        far = thumb1.far_label("THM_JUMP24", 30)
        isa.jump = declare("b.w {label}", [far], 0xF0009000, BRANCHES | STOPS)
        isa.tail = declare("b.w {label}", [far], 0xF0009000, CALLS | RETURNS | STOPS)
        label = branch_target([(1, 11, 0), (12, 6, 16), (18, 1, 13), (19, 1, 11), (20, 1, 26)])
        isa.branches = isa.declare_branches(".w", label, 0xF0008000, 22)
        isa.table_jump = declare("tbh [pc, {rm}, lsl #1]", [isa.rm], 0xE8DFF010, BRANCHES | STOPS)
        tbb = declare("tbb [pc, {rm}]", [isa.rm], 0xE8DFF000, BRANCHES | STOPS)
        isa.table_forms = [
            TableForm(jump, n.jump, type, 0, (2 << type.bits) - 2, modifier=HALVED)
            for jump, type in [(tbb, I8), (isa.table_jump, I16)]
        ]
        forward = Field("label", [(1, 5, 3), (6, 1, 9)], low=0, high=126, step=2)
        isa.shortening.zero_test = n.cmp_immediate
        for condition, name, bits in [(EQ, "cbz", 0xB100), (NE, "cbnz", 0xB900)]:
            on_zero = declare(f"{name} {{rd}}, {{label}}", [thumb1.rd, forward], bits, BRANCHES, 2)
            isa.shortening.add_absorbing(n.branches[condition], on_zero)
        self.it_blocks = IfThen(isa.flags, isa.condition_of, cache(self._if_then))
        isa.flags.has_short_writers = True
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
        for name, access in isa.memory.items():
            forms[isa.addressing.indexed(access)] = [n.indexed[name]]
            forms[access] = [table[name] for table in (n.offset, n.stack) if name in table]
        wide_movs = isa.flags.recording[isa.alu("mov", "reg")]
        isa.flags.recording[n.mov], forms[wide_movs] = wide_movs, [n.movs]
        isa.shortening.forms |= forms
        isa.shortening.add(isa.load_literal, n.load_literal)
        for op, short in zip([isa.jump, *isa.branches], [n.jump, *n.branches], strict=True):
            isa.shortening.add(op, short)

    def _if_then(self, conditions: tuple[int, ...]) -> Op:
        first, mask = conditions[0], 1 << LONGEST_RUN - len(conditions)
        for index, condition in enumerate(conditions[1:]):
            mask |= (condition & 1) << 3 - index
        letters = "".join(["t" if condition == first else "e" for condition in conditions])
        op = Op(f"i{letters} {CONDITIONS[first]}", bits=0xBF00 | first << 4 | mask, size=2)
        self.isa.flags.readers.add(op)
        self.isa.islands.binding[op] = len(conditions)
        return op
