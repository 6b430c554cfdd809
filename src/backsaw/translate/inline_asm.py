"""Inline assembly. Each statement becomes an operation of its own, whose fields say what its constraints allow.

An `asm goto` with one label that writes no register is a conditional branch, so a patched-out jump costs only its nop.
The labels of any other lie inside the statement, where each sets a register that ordinary branches then test. So that
statement has one way out, and its results are good on every edge.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from backsaw.errors import Unsupported
from backsaw.frame.borrowing import reading, writing
from backsaw.frame.registers import variable_register
from backsaw.ir import values as ir
from backsaw.ir.code import Block as SourceBlock
from backsaw.ir.code import Instruction
from backsaw.ir.types import FLOAT, I1, INTEGER, VOID, Type, integer
from backsaw.machine.fixed import fixed_registers
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Register, RegisterSet, Symbol, Value, immediate
from backsaw.mir.function import signed
from backsaw.mir.ops import BRANCHES, DISGUISES, EFFECTS, UNIQUE, Field, Op
from backsaw.regexes import regex
from backsaw.translate.asm_template import Operand, Template
from backsaw.translate.constants import evaluate
from backsaw.translate.translator import Translator

if TYPE_CHECKING:
    from backsaw.machine.hooks import InlineAssembly

_CODE: Final = r"\{[^}]*\}|\^..|[0-9]+|[A-Za-z<>]"
_GOTO_CHANCE: Final = 0.1


@final
class _Constraint:
    def __init__(self, text: str) -> None:
        self.text = text
        marks = text.partition("{")[0]
        self.is_output = text.startswith("=")
        self.is_early = "&" in marks
        self.is_indirect = "*" in marks
        self.codes: list[str] = [code.removeprefix("^") for code in regex(_CODE).findall(text)]
        self.source: ir.Value | None = None  # its argument
        self.type = VOID  # of the value; if it is indirect, of the one in memory
        self.operand = Operand()
        self.fields: list[Field] = []  # one for each register that it takes, in the order of memory
        self.fixed: list[Register] = []
        self.tie: _Constraint | None = None
        self.values: list[Value] = []
        self.depth = -1  # on a stack of registers; `values` then holds the address that it passes through


def translate_asm(t: Translator, instruction: Instruction) -> None:
    if instruction.opcode == "invoke":
        raise Unsupported("inline assembly that unwinds is not supported")
    _Statement(t, instruction).translate()


def access_register(t: Translator, instruction: Instruction) -> None:
    """llvm.read_register and llvm.write_register, for system registers and those that the allocator leaves alone."""
    name, written = instruction.operands[1].text, instruction.operands[2:]
    move: Op | None = t.target.assembly.inline_assembly().system_register(name.lower(), len(written) > 0)
    if move is not None and written:
        t.effect(move, [t.as_word(written[0])])
        return
    if move is not None:
        t.define(instruction.result, t.zext(t.build(move, t.word, []), instruction.type))
        return
    register = variable_register(t.function, name)
    if written:
        t.insert(t.make(writing(t.function), [register], [t.as_word(written[0])]))
    else:
        t.define(instruction.result, t.zext(t.build(reading(t.function), t.word, [register]), instruction.type))


def _allocated(t: Translator) -> RegisterSet:
    return RegisterSet([register for bank in t.target.banks for register in bank.registers])


@final
class _Statement:
    def __init__(self, t: Translator, instruction: Instruction) -> None:
        self.t = t
        self.instruction = instruction
        self.hooks: InlineAssembly = t.target.assembly.inline_assembly()
        self.constraints: list[_Constraint] = []
        self.clobbers: list[Register] = list(self.hooks.always_clobbered)
        self.taken = fixed_registers(t.target).mask  # and what is clobbered, or belongs to one operand
        self.opening = ""  # what comes before its text, to fill a stack of registers
        self.ending = ""  # and after it, to read flags or empty that stack
        self.popped: list[int] = []  # the depths that it clobbers there
        self.exits: list[SourceBlock] = instruction.targets[1:] if instruction.opcode == "callbr" else []
        self.is_branch = False

    def translate(self) -> None:
        t = self.t
        self._read_constraints()
        if not self.instruction.operands[0].text:
            self.exits = []  # it cannot jump, and no assembler may be there for stubs
        for constraint in self.constraints:
            if not constraint.operand.label:
                self._choose(constraint)
        if any([constraint.depth >= 0 for constraint in self.constraints]):
            self._bridge_stack()
        self.taken |= RegisterSet(self.clobbers).mask
        for constraint in self.constraints:
            if len(constraint.fields) > 1 and not constraint.fixed and constraint.tie is None:
                self._choose_neighbours(constraint)
        t.function.frame.named |= self.taken
        for constraint in self.constraints:
            if constraint.fields and not constraint.is_output and not constraint.values:
                constraint.values = self._split(self._input(constraint), constraint.fields)
        exit_number = self._insert()
        outputs = [one for one in self.constraints if one.is_output and (one.fields or one.depth >= 0)]
        for constraint in outputs:
            if constraint.fixed:
                constraint.values = [t.read(register, constraint.fields[0].type) for register in constraint.fixed]
        results: list[Value] = []
        for constraint in outputs:
            if constraint.depth >= 0:
                value = t.load(constraint.type, constraint.values[0], self._access(constraint))
            else:
                value = self._join(constraint.values, constraint.type)
            if constraint.source is None:
                results.append(value)
            else:
                t.store(value, t.value(constraint.source), self._access(constraint))
        t.define_leaves(self.instruction.result, results)
        if self.instruction.opcode == "callbr":
            self._leave(exit_number)

    def _read_constraints(self) -> None:
        t, site = self.t, self.instruction.call
        assert site is not None
        arguments = self.instruction.operands[1:]
        results = t.leaf_types(self.instruction.type)
        used_arguments = used_results = used_exits = 0
        for text in self.instruction.operands[0].name.split(","):
            if text.startswith("~"):
                self._clobber(text[2:-1])
            elif text:
                constraint = _Constraint(text)
                self.constraints.append(constraint)
                if text.startswith("!") and used_exits < len(self.exits):
                    used_exits += 1
                    constraint.operand.label = used_exits
                elif constraint.is_output and not constraint.is_indirect and used_results < len(results):
                    constraint.type = results[used_results]
                    used_results += 1
                elif used_arguments < len(arguments) and (constraint.is_indirect or not constraint.is_output):
                    source = constraint.source = arguments[used_arguments]
                    constraint.type = t.type_of(site.arguments[used_arguments].element_type or source.type)
                    used_arguments += 1
                    names = [block.name for block in self.exits]
                    if source.kind == ir.BLOCK_ADDRESS and source.text in names:  # a label, before LLVM 15
                        constraint.operand.label = names.index(source.text) + 1
                else:
                    raise Unsupported(f"the constraint {text!a} has no operand")
        if used_arguments < len(arguments) or used_results < len(results):
            raise Unsupported("the inline assembly has more operands than constraints")

    def _clobber(self, name: str) -> None:
        registers = self.hooks.clobbered_by(name.lower())
        self.clobbers += registers
        self.popped.append(self.hooks.stack_depth(name.lower()))
        allocated = _allocated(self.t)
        if name.lower() in self.hooks.return_address_names or not all(allocated.overlaps(one) for one in registers):
            self.t.function.frame.has_calls = True  # so that the return address is saved

    def _choose(self, constraint: _Constraint) -> None:
        """Prefers a constant, then memory for what is there already, then a register."""
        hooks, source = self.hooks, constraint.source
        if constraint.type.kind == FLOAT and not constraint.is_indirect and self._choose_depth(constraint):
            return
        memory = [code for code in constraint.codes if code in hooks.memory_codes]
        if source is not None and not constraint.is_indirect and self._choose_constant(constraint, source):
            return
        number = str(self.constraints.index(constraint))
        is_tied = any([number in other.codes for other in self.constraints])
        if (is_tied or not (memory and constraint.is_indirect)) and not constraint.type.is_aggregate:
            for code in constraint.codes:
                if self._choose_register(constraint, code):
                    return
        if not memory or source is None:
            raise Unsupported(f"this {constraint.type.name} operand cannot meet the constraint {constraint.text!a}")
        constraint.is_output = False
        constraint.operand.memory = memory[0]
        constraint.fields = [self._address_field()]

    def _choose_depth(self, constraint: _Constraint) -> bool:
        for code in constraint.codes:
            is_tie = code.isdigit() and int(code) < len(self.constraints)
            constraint.depth = self.constraints[int(code)].depth if is_tie else self.hooks.stack_depth(code.strip("{}"))
            if constraint.depth >= 0:
                constraint.operand.text = self.hooks.show_stacked(constraint.depth)
                return True
        return False

    def _bridge_stack(self) -> None:
        """No value lives on that stack, so its operands pass through memory, whose addresses are further operands."""
        stacked = sorted([one for one in self.constraints if one.depth >= 0], key=lambda one: one.depth)
        inputs, outputs = [one for one in stacked if not one.is_output], [one for one in stacked if one.is_output]
        if self.exits or any([one.depth != at for side in [inputs, outputs] for at, one in enumerate(side)]):
            raise Unsupported("operands on a stack of registers must fill it from the top, and not in an `asm goto`")
        for constraint in self.constraints:
            constraint.is_early = constraint.is_early or len(outputs) > 0  # the addresses are read last
        for constraint in inputs[::-1] + outputs:
            access, carrier = self._access(constraint), _Constraint("m")
            constraint.values = carrier.values = [self.t.temporary(access.size, access.align)]
            carrier.operand.memory, carrier.fields = "m", [self._address_field()]
            move = self.hooks.move_stacked(constraint.type, len(self.constraints), constraint.is_output)
            self.constraints.append(carrier)
            if constraint.source is None:
                self.ending += "\n\t" + move
            else:
                self.t.store(self.t.value(constraint.source), carrier.values[0], access)
                self.opening += move + "\n\t"
        for constraint in inputs[len(outputs) :]:  # the statement has popped those that it replaces or clobbers
            if constraint.depth not in self.popped:
                self.ending += "\n\t" + self.hooks.drop_stacked

    def _address_field(self) -> Field:
        return Field("", type=self.t.word, registers=self.hooks.address_register.registers)

    def _choose_constant(self, constraint: _Constraint, source: ir.Value) -> bool:
        if source.kind == ir.LOCAL or source.type.is_aggregate or source.type.element is not source.type:
            return False
        symbol, minus, number = evaluate(self.t.unit, source)
        number = number if source.type is I1 else signed(number, constraint.type.bits)
        for code in constraint.codes:
            if symbol is None:
                if code in ("i", "n", "g", "X") or self.hooks.accepts(code, number):
                    constraint.operand.constant = immediate(number)
                    return True
            elif minus is None and code in self.hooks.symbol_codes:
                constraint.operand.constant = symbol.but("", number)
                return True
        return False

    def _choose_register(self, constraint: _Constraint, code: str) -> bool:
        if code.isdigit():
            tie = self.constraints[int(code)] if int(code) < len(self.constraints) else constraint
            if not tie.is_output or not tie.fields or any(other.tie is tie for other in self.constraints):
                return False
            constraint.tie = tie
            constraint.operand.modifier = self.hooks.usual_modifier(constraint.type)
            constraint.fields = tie.fields
            return True
        constraint.operand.modifier = self.hooks.usual_modifier(constraint.type)
        if code.startswith("{@cc") and constraint.is_output:
            reading = self.hooks.read_flag(code[4:-1], self.constraints.index(constraint))
            if reading:
                self.ending += "\n\t" + reading
                code = "r"
        fixed = self.hooks.register_named(code[1:-1].lower(), constraint.type) if code.startswith("{") else None
        if fixed is not None:
            holder = [bank for bank in self.t.target.banks if fixed.type in bank.types]
            type = constraint.type if holder and constraint.type in holder[0].types else fixed.type
            is_narrow = type.kind == INTEGER and self.t.target.keeps_zero_extension  # assembly may leave upper bits
            field: Field | None = Field("", type=self.t.word if is_narrow else type)
        else:
            field = self.hooks.register_for("r" if code in ("g", "X", "p") else code, constraint.type)
        if field is None or constraint.type.bits > 4 * field.type.bits:
            return False
        constraint.fields = [field] * -(-constraint.type.bits // field.type.bits)
        if fixed is not None:
            self._fix(constraint, [fixed] + self._registers_after(fixed, field, len(constraint.fields) - 1))
        return len(constraint.fixed) in (0, len(constraint.fields))

    def _fix(self, constraint: _Constraint, registers: list[Register]) -> None:
        constraint.fixed = registers
        self.taken |= RegisterSet(registers).mask

    def _candidates(self, field: Field) -> list[Register]:
        bank = self.t.target.bank_of.get(field.type)
        registers = [] if bank is None else bank.registers
        return [one for one in registers if field.registers >> one.number & 1 and not one.mask & self.taken]

    def _registers_after(self, first: Register, field: Field, count: int) -> list[Register]:
        following = [one for one in self._candidates(field) if first.number < one.number <= first.number + count]
        return sorted(following, key=lambda register: register.number)

    def _choose_neighbours(self, constraint: _Constraint) -> None:
        """A value wider than a register takes consecutive ones, from an even one, as paired instructions need."""
        field, more = constraint.fields[0], len(constraint.fields) - 1
        for first in self._candidates(field):
            following = self._registers_after(first, field, more)
            if first.number % 2 == 0 and len(following) == more:
                self._fix(constraint, [first] + following)
                return
        raise Unsupported("the inline assembly needs more registers than there are")

    def _access(self, constraint: _Constraint) -> Access:
        return Access(self.t.layout.store_size(constraint.type), self.t.layout.align_of(constraint.type))

    def _input(self, constraint: _Constraint) -> Value:
        t, source = self.t, constraint.source
        assert source is not None
        if not constraint.operand.memory:
            value = t.value(source)
            return t.load(constraint.type, value, self._access(constraint)) if constraint.is_indirect else value
        if constraint.is_indirect:
            return t.value(source)
        if source.type.is_aggregate:
            raise Unsupported("an aggregate operand of inline assembly must be passed by address")
        access = self._access(constraint)
        address = t.temporary(access.size, access.align)
        t.store(t.value(source), address, access)
        return address

    def _split(self, value: Value, fields: list[Field]) -> list[Value]:
        t, type = self.t, fields[0].type
        if value.type is type:
            return [value]
        if value.type.count and value.type.bits == type.bits and len(fields) == 1:
            return [t.bitcast(value, type)]
        extension = G.SEXT if value.type.kind == INTEGER and value.type.bits >= 32 else G.ZEXT
        extension = G.ANYEXT if extension is G.SEXT and t.target.keeps_zero_extension else extension
        whole = t.resize(extension, t.as_integer(value), integer(type.bits * len(fields)))
        parts = [t.anyext(t.lshr(whole, type.bits * index), integer(type.bits)) for index in range(len(fields))]
        return [t.bitcast(part, type) for part in (parts[::-1] if t.target.big_endian else parts)]

    def _join(self, parts: list[Value], type: Type) -> Value:
        t = self.t
        if parts[0].type is type:
            return parts[0]
        bits = parts[0].type.bits
        if type.count and type.bits == bits and len(parts) == 1:
            return t.bitcast(parts[0], type)
        wide = integer(bits * len(parts))
        whole = t.constant(wide, 0)
        for index, part in enumerate(parts[::-1] if t.target.big_endian else parts):
            whole = t.or_(whole, t.shl(t.zext(t.as_integer(part), wide), bits * index))
        return t.bitcast(t.anyext(whole, integer(type.bits)), type)

    def _free(self, field: Field, early: bool, tied: int) -> Field:
        allowed = sum([1 << register.number for register in self._candidates(field)])
        if not allowed:
            raise Unsupported("the inline assembly needs more registers than there are")
        return Field(field.name, type=field.type, registers=allowed, early=early, tied=tied, show=field.show)

    def _insert(self) -> Value | None:
        """Gives the number of the label that an `asm goto` took, or 0."""
        t = self.t
        defs: list[Value] = []
        args: list[Value] = []
        def_fields: list[Field] = []
        arg_fields: list[Field] = []
        fixed_defs: list[Value] = []
        fixed_args: list[Value] = []
        for constraint in self.constraints:
            tie, operand = constraint.tie, constraint.operand
            operand.fixed = constraint.fixed if tie is None else tie.fixed
            operand.is_result = constraint.is_output
            if operand.fixed:
                (fixed_defs if constraint.is_output else fixed_args).extend(operand.fixed)
                for index, value in enumerate(constraint.values):
                    t.write(operand.fixed[index], value)
            elif constraint.is_output and constraint.fields:
                operand.index = len(defs)
                constraint.values = [t.function.new_value(constraint.fields[0].type)]
                defs += constraint.values
                def_fields.append(self._free(constraint.fields[0], constraint.is_early, -1))
            elif constraint.fields:
                operand.index = len(args)
                args += constraint.values
                arg_fields.append(self._free(constraint.fields[0], False, -1 if tie is None else tie.operand.index))
        name: Symbol = t.function.new_label("asm")
        operands = [constraint.operand for constraint in self.constraints]
        text = self.opening + self.instruction.operands[0].text + self.ending
        template = Template(self.hooks, text, operands, name.name, len(self.exits))
        exit_number: Value | None = None
        flags = EFFECTS | UNIQUE
        if not (defs or fixed_defs or fixed_args or self.clobbers) and self._can_branch(template):
            reach = self.hooks.branch_reach - template.size
            arg_fields.append(Field("label", low=-reach, high=reach))
            self.is_branch = template.is_branch = True
            flags |= BRANCHES
        elif self.exits:
            exit_number = t.function.new_value(t.word)
            defs.append(exit_number)
            def_fields.append(self._free(self._address_field(), False, -1))
        elif not text and not fixed_defs and not fixed_args and self._only_disguises():
            flags |= DISGUISES
        op = Op("asm", def_fields, arg_fields, 0, flags, size=template.size, show=template.show)
        instr = t.make(op, defs + fixed_defs, args + fixed_args)
        instr.clobbers = RegisterSet(self.clobbers) if self.clobbers else None
        t.insert(instr)
        return exit_number

    def _only_disguises(self) -> bool:
        """As `asm volatile("" : "+r"(x))` does. With no result, a clobber or memory, it may be meant as a barrier."""
        if self.instruction.opcode == "callbr" or "~" in self.instruction.operands[0].name:
            return False
        if any([one.is_indirect or one.operand.memory for one in self.constraints]):
            return False
        return any([one.is_output for one in self.constraints])

    def _can_branch(self, template: Template) -> bool:
        """The passes for naive IR know only generic branches."""
        if len(self.exits) != 1 or self.exits[0] is self.instruction.targets[0] or self.t.function.is_naive:
            return False
        return bool(4 * template.size <= self.hooks.branch_reach)

    def _leave(self, exit_number: Value | None) -> None:
        t = self.t
        if self.is_branch:
            t.link([t.head(self.exits[0]), t.head(self.instruction.targets[0])])
            t.block.chances = [_GOTO_CHANCE, 1 - _GOTO_CHANCE]
            return
        for index, target in enumerate(self.exits):
            assert exit_number is not None
            otherwise = t.function.new_block()
            t.branch(t.binary(G.EQ, exit_number, index + 1), t.head(target), otherwise, _GOTO_CHANCE)
            t.start(otherwise)
        t.jump(t.head(self.instruction.targets[0]))
