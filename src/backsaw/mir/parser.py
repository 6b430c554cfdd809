"""Reads the printer's text back into a function.

Much of a function is no text: the ABI's answers, a pseudo-instruction's expansion, a target's records. So the function
first runs through the same passes again, and the text then replaces its code. Each line takes its operation and its
`detail` from the old instruction most like it.
"""

from __future__ import annotations

import re
from typing import Final, final

from backsaw.errors import CompileError
from backsaw.ir.types import BF16, DOUBLE_DOUBLE, F16, F32, F64, F80, F128, Type, integer, vector
from backsaw.mir import generic as G
from backsaw.mir import printer
from backsaw.mir.code import VIRTUAL, Access, Block, Instr, Label, Symbol, Value, immediate
from backsaw.mir.function import Function
from backsaw.mir.ops import Op
from backsaw.mir.origins import whole_function

_NAME: Final = r'(?:[\w.$]+|"[^"]*")'
_SCALAR: Final = r"(?:i[1-9]\d{0,5}|half|bfloat|float|double|fp128|ppc_fp128)"
_TYPE: Final = rf"(?:{_SCALAR}|<[1-9]\d{{0,5}} x {_SCALAR}>)"
_OPERAND: Final = r'(?:"[^"]*"|<[^>]*>|[^\s,"<\[{;=])+'
_OPERANDS: Final = rf"{_OPERAND}(?:\s*,\s*{_OPERAND})*"
_INSTRUCTION: Final = (
    rf"(?:({_OPERANDS})\s*=\s*)?([\w.+-]+)(?:\s+(?!from\b)({_OPERANDS}))?\s*(?:\[([^\]]*)\])?\s*"
    rf'(?:\{{("[^"]*"|[^}}]*)\}})?\s*(?:from (\d+))?\s*(?:;.*)?'
)
_FLOATS: Final = {type.name: type for type in [F16, BF16, F32, F64, F80, F128, DOUBLE_DOUBLE]}


@final
class Line:
    def __init__(self, number: int, text: str) -> None:
        self.number = number
        self.text = text.strip()
        self.column = len(text) - len(text.lstrip()) + 1


def unquoted(name: str) -> str:
    return re.sub(r"\\([0-9A-F]{2})", lambda found: chr(int(found[1], 16)), name.strip('"'))


def parse_function(function: Function, lines: list[Line]) -> bool:
    """`lines` run from the heading to the closing brace. Tells whether the control-flow graph changed."""
    before = _graph(function)
    Parser(function).read(lines)
    return _graph(function) != before


def _graph(function: Function) -> list[list[Block]]:
    return [[block] + block.successors for block in function.blocks]


def _type(text: str) -> Type:
    if text.startswith("<"):
        count, _, element = text[1:-1].split()
        return vector(int(count), _type(element))
    return _FLOATS.get(text) or integer(int(text[1:]))


@final
class Parser:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.line = Line(0, "")
        self.blocks: dict[str, Block] = {}
        self.operands: dict[str, Value] = {}
        self.models: dict[str, list[Instr]] = {}  # by ever shorter descriptions; the next one to use comes last
        target = function.target
        self.ops: dict[str, Op] = {printer.op_name(op): op for op in reversed(list(target.assembly.instructions))}
        self.ops.update(G.BY_NAME)
        for register in [register for bank in target.banks for register in bank.registers] + [target.stack_pointer]:
            self.operands[printer.print_value(register)] = register
        for value in target.constant_registers:
            self.operands[printer.print_value(value)] = value
        for block in reversed(function.blocks):
            for instr in reversed(block.instrs):
                self._remember(instr)

    def _remember(self, instr: Instr) -> None:
        name = f"{printer.op_name(instr.op)} {printer.print_detail(instr.detail)}"
        whole = printer.print_line(self.function, instr)
        for key in [whole, f"{name} {printer.origin_line(self.function, instr)}", name]:
            self.models.setdefault(key, []).append(instr)
        for value in instr.defs + [arg.resolved() for arg in instr.args]:
            if not isinstance(value, Label):
                self.operands[printer.print_value(value)] = value

    def error(self, message: str) -> CompileError:
        return CompileError(message, self.function.unit.module.file, self.line.number, self.line.column)

    def read(self, lines: list[Line]) -> None:
        body = [line for line in lines[1:-1] if line.text and not line.text.startswith(";")]
        preamble = printer.print_preamble(self.function)
        for index, expected in enumerate(preamble):
            self.line = body[index] if index < len(body) else lines[-1]
            if self.line.text != expected:
                raise self.error(f"expected `{expected}`; slots and data follow from the IR and the flags")
        body = body[len(preamble) :]
        self.line = body[0] if body else lines[-1]
        if not self._heading():
            raise self.error("expected a block's label")
        self._declare(body)
        block = self.function.blocks[0]
        for line in body:
            self.line = line
            if (heading := self._heading()) is not None:
                block = self.blocks[heading[1]]
                block.instrs, block.successors, block.predecessors = [], [], self._blocks(heading[2] or "")
            elif line.text.startswith("->"):
                block.successors = self._blocks(line.text[2:])
            else:
                block.instrs.append(self._instruction(block))
        self._count_uses()

    def _heading(self) -> re.Match[str] | None:
        return re.fullmatch(r"([\w.$]+):\s*(?:<-(.*))?", self.line.text)

    def _declare(self, body: list[Line]) -> None:
        """Blocks and values may be named before the line that defines them."""
        old = {block.name: block for block in self.function.blocks}
        defined: set[str] = set()
        for line in body:
            self.line = line
            heading, parts = self._heading(), re.fullmatch(_INSTRUCTION, line.text)
            if heading is not None:
                if heading[1] in self.blocks:
                    raise self.error(f"the block {heading[1]} is defined twice")
                self.blocks[heading[1]] = old.get(heading[1]) or self.function.new_block()
            for text in re.findall(_OPERAND, parts[1] or "") if parts is not None else []:
                if text.startswith("%"):
                    self._define(text, defined)
        self.function.blocks = list(self.blocks.values())

    def _define(self, text: str, defined: set[str]) -> None:
        found = re.fullmatch(rf"(%\w+):({_TYPE})(?:/u(\d+))?(?:/s(\d+))?", text)
        if found is None:
            raise self.error(f"expected a result and its type, as in %1:i32, but found `{text}`")
        name, type = found[1], _type(found[2])
        if name in defined:
            raise self.error(f"{name} is defined twice")
        defined.add(name)
        value = self.operands.get(name)
        if value is None or value.type is not type:
            value = self.operands[name] = self.function.new_value(type)
        value.replacement = None
        value.unsigned_bits, value.signed_bits = int(found[3] or type.bits), int(found[4] or type.bits)
        self.operands[text] = value

    def _blocks(self, names: str) -> list[Block]:
        listed = names.replace(",", " ").split()
        for name in listed:
            if name not in self.blocks:
                raise self.error(f"no block is named {name}")
        return [self.blocks[name] for name in listed]

    def _instruction(self, block: Block) -> Instr:
        parts = re.fullmatch(_INSTRUCTION, self.line.text)
        if parts is None:
            raise self.error("expected an instruction, as in `%2:i32 = add %1, 5:i32`")
        defs = [self._operand(text) for text in re.findall(_OPERAND, parts[1] or "")]
        args = [self._operand(text) for text in re.findall(_OPERAND, parts[3] or "")]
        instr = self._like(parts[2], parts[5] or "", parts[6] or "0")
        if instr.op is G.COPY and (len(defs) != 1 or len(args) != 1):
            raise self.error("a copy has one result and one source")
        instr.defs, instr.args, instr.block = defs, args, block
        instr.access = None if parts[4] is None else self._access(parts[4], instr.access)
        for value in defs:
            if value.kind == VIRTUAL:
                value.definition = instr
        return instr

    def _like(self, name: str, detail: str, origin: str) -> Instr:
        for key in [self.line.text, f"{name} {detail} {origin}", f"{name} {detail}"]:
            if models := self.models.get(key):
                return (models.pop() if len(models) > 1 else models[0]).clone()
        if detail:
            raise self.error(f"the function had no `{name}` with {{{detail}}}, and braces cannot be edited")
        if name not in self.ops:
            raise self.error(f"unknown operation `{name}`")
        return Instr(self.ops[name], [], [], whole_function(self.function.source))

    def _access(self, text: str, old: Access | None) -> Access:
        if old is not None and printer.print_access(old) == text:
            return old
        orderings = "|".join(printer.ORDERINGS[1:])
        found = re.fullmatch(rf"size (\d+) align ([1-9]\d*)( volatile)?( invariant)?(?: ({orderings}))?", text)
        if found is None:
            raise self.error("expected an access, as in [size 4 align 4]")
        access = Access(int(found[1]), int(found[2]), bool(found[3]), printer.ORDERINGS.index(found[5] or ""))
        access.invariant = bool(found[4])
        return access

    def _operand(self, text: str) -> Value:
        function = self.function
        if text in self.operands:
            return self.operands[text]
        if text in self.blocks:
            return Label(self.blocks[text])
        if found := re.fullmatch(rf"undef:({_TYPE})", text):
            return function.undefined(_type(found[1]))
        if found := re.fullmatch(rf"(-?\d{{1,4000}})(?::({_SCALAR}))?", text):
            return function.constant(_type(found[2]), int(found[1])) if found[2] else immediate(int(found[1]))
        if found := re.fullmatch(r"(#\w+\.\d+)([-+]\d+)?", text):
            frame = function.frame
            for slot in [frame.incoming, frame.outgoing, frame.dynamic] + frame.slots:
                if printer.slot_name(slot) == found[1]:
                    return slot.address(function.word, int(found[2] or 0))
        if found := re.fullmatch(rf"@({_NAME})([-+]\d+)?(?:-@({_NAME}))?(?:!({_NAME}))?", text):
            known = self.operands.get("@" + found[1])
            symbol = known if isinstance(known, Symbol) else function.unit.symbol(unquoted(found[1]))
            return symbol.but(unquoted(found[4] or ""), int(found[2] or 0), unquoted(found[3] or ""))
        raise self.error(f"unknown operand `{text}`")

    def _count_uses(self) -> None:
        self.function.has_use_counts = False  # the text may hold dead code
        for value in self.function.values:
            value.uses = 0
        for block in self.function.blocks:
            for instr in block.instrs:
                for arg in instr.args:
                    if arg.kind == VIRTUAL:
                        arg.uses += 1
