"""Builds the generic code that a pattern matches, and the terms for what it computes.

Its constants, its use counts and what is known of its values are Numbers, so one instance stands for all.
"""

from __future__ import annotations

from typing import Any, cast

from backsaw.check.operands import SHAPES, type_fault
from backsaw.ir.module import VARIABLE, Global, Module
from backsaw.ir.types import INTEGER, VOID, Type
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.rules import LEGAL
from backsaw.machine.target import Target
from backsaw.meanings.reading import READS
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, STACK, SYMBOL, VIRTUAL, Access, Block, Instr, StackAddress, Symbol, Value
from backsaw.mir.function import Function, signed
from backsaw.mir.ops import ALL_BITS, Op
from backsaw.mir.unit import Unit
from backsaw.prover.terms import FALSE, TRUE, Term, choose, variable
from backsaw.select import tables
from backsaw.select.holes import ANY_KIND, TESTED, memory
from backsaw.select.patterns import boolean
from backsaw.select.tables import Matcher, Node
from backsaw.soundness.machine import Memory, Touch, address_of
from backsaw.soundness.numbers import Excluded, Number, Run, current_run, term_of
from backsaw.soundness.operations import OPERATIONS, compute, is_defined
from backsaw.soundness.watching import is_asked_by_pattern, watched

UNDERSTOOD = {*OPERATIONS, *READS, G.SEXT, G.ANYEXT, G.STORE, G.BRANCH, boolean}
SHIFTS = (G.SHL, G.LSHR, G.ASHR, G.ROTL, G.ROTR, G.FSHL, G.FSHR, G.SEXT_INREG)  # by a constant, 0 < amount < width
_SHAPES = SHAPES | {boolean: "b=b", G.COPY: "t=t"}


def is_integer(node: Node) -> bool:
    if (node.type is not None and node.type.kind != INTEGER) or node.op not in UNDERSTOOD:
        return False
    return all(map(is_integer, node.children))


def evaluate(instr: Instr, operands: list[Term], memory: Memory) -> list[Term]:
    op, widths = instr.op, [value.type.bits for value in instr.defs]
    if op in READS:
        return [memory.load(op, widths[0], operands[0], instr.memory.size)]
    if op is G.STORE:
        memory.stores.append(Touch(TRUE, operands[1], instr.memory.size, operands[0]))
    return compute({boolean: G.COPY, G.ANYEXT: G.SEXT}.get(op, op), widths, operands) if widths else []


class AsksForKind(BaseException):
    """The pattern's code can tell a constant in a hole from a register."""


class _Unsettled(Value):
    """What is known of it is settled when first asked."""

    def __init__(self, instance: Instance, kind: int, type: Type, number: int, name: str) -> None:
        super().__init__(kind, type, number)
        self.instance = instance
        self.name = name
        del self.unsigned_bits, self.signed_bits

    def __getattr__(self, name: str) -> Any:
        instance, bits = self.instance, self.type.bits
        if name == "kind":  # of a hole, which may also hold a symbol or a stack address
            is_asked = is_asked_by_pattern()
            if is_asked and not instance.has_constants:
                raise AsksForKind
            is_other = is_asked and instance.run.choice(f"choice of kind of {self.name}")
            return instance.run.number(f"kind of {self.name}", SYMBOL, STACK) if is_other else VIRTUAL
        if name not in ("unsigned_bits", "signed_bits"):
            raise AttributeError(name)
        if self.kind == CONSTANT:
            length = (self.number if self.number >= 0 else ~self.number).bit_length()
            return length + 1 if name == "signed_bits" else length if self.number >= 0 else bits
        count = instance.run.number(f"{name} of {self.name}", int(name == "signed_bits"), bits)
        term, spare = instance.terms[self], -term_of(count, bits) + bits
        instance.assumed &= ((term << spare).ashr(spare) if name == "signed_bits" else term << spare >> spare).eq(term)
        return count


def any_global(linkage: str = "external") -> Global:
    made = Global(VARIABLE, "symbol", VOID, 0)
    made.linkage, made.defined = linkage, True
    return watched(made, "a symbol", " ".join(name for name in vars(made) if name != "align"))


class _Place(Block):  # type: ignore[misc]  # uncompiled, it can have a subclass
    frequency = cast("Any", property(lambda _: [0.01, 1000.0][current_run().choice("is busy")], lambda *_: None))


class _Host(Function):  # type: ignore[misc]
    instance: Instance
    prefers_size = cast("Any", property(lambda _: current_run().choice("is small") == 1, lambda *_: None))

    def constant(self, type: Type, number: int) -> Value:
        if not isinstance(number, Number):
            return super().constant(type, number)
        return _Unsettled(self.instance, CONSTANT, type, signed(number, type.bits), "")


class Instance:
    def __init__(self, unit: Unit, matcher: Matcher, run: Run, has_code: bool, has_constants: bool) -> None:
        """`has_code`: the pattern runs Python of its own. `has_constants`: any hole may hold one."""
        self.run = run
        self.target: Target = unit.target
        self.word = unit.word
        self.has_code = has_code
        self.has_constants = has_constants
        self.function = watched(_Host(unit, any_global(), unit.target, 0), "the function", "level blocks signature")
        self.function.instance = self
        self.block = watched(_Place(""), "the block", "loop instrs successors predecessors chances cold")
        self.function.blocks.append(self.block)
        self.names = {slot: getattr(key, "name", str(key)) for key, slot in matcher.slots.items()}
        self._memory_slot = matcher.slots.get(memory, -1)
        self._is_plain_load = matcher.source.op is G.LOAD
        self.holes: dict[int, Value] = {}
        self.terms: dict[Value, Term] = {}
        self.assumed = TRUE
        self.memory = Memory(self.target.big_endian)
        self.taken = FALSE
        self._is_defined: dict[Value, Term] = {}
        self._choices = 0
        self._integers = [type for type in self.target.bank_of if type.kind == INTEGER]
        self.root = self._operation(matcher.source, None)
        self.results = self.root.defs.copy()
        self.assumed &= self._defined(self.root, [self.term(arg) for arg in self.root.args])

    def term(self, value: Value) -> Term:
        return self.terms.get(value) or address_of(value, value.type.bits)

    def _pick(self, among: list[Any]) -> Any:
        if not among:
            raise Excluded
        self._choices += 1
        return among[self.run.choice(f"choice {self._choices} of {len(among)}", len(among))]

    def _register(self, type: Type, name: str) -> Value:
        value = _Unsettled(self, VIRTUAL, type, len(self.function.values), name)
        value.uses = self.run.number(f"uses of {name}", 1, 3) if self.has_code else 1
        self.function.values.append(value)
        return value

    def _operand(self, node: Node, type: Type, is_amount: bool = False) -> Value:
        if node.kind == tables.OPERATION:
            return self._operation(node, type).defs[0 if node.first is None else 1]
        if node.kind == tables.LITERAL:
            if is_amount and not 0 < node.value.number < type.bits:
                raise Excluded
            return self.function.constant(type, node.value.number)
        if node.kind == tables.ADDRESS:
            base = self._operand(node.children[0], type)
            if self._pick([True, False]):
                return base
            return self._add(G.ADD, [type], [base, self._operand(node.children[1], type)]).result
        if node.slot == self._memory_slot and node.slot not in self.holes:
            self.holes[node.slot] = self._compound_address()
        elif node.slot not in self.holes:
            self.holes[node.slot] = self._leaf(node, type, self.names[node.slot], is_amount)
        if self.holes[node.slot].type is not type:
            raise Excluded
        return self.holes[node.slot]

    def _compound_address(self) -> Value:
        """One with every part. All patterns take it apart by the same code, so only plain loads try other shapes."""
        word = self.word

        def has_part() -> bool:
            return not self._is_plain_load or bool(self._pick([True, False]))

        def register(name: str) -> Value:
            value = self._register(word, name)
            self.terms[value] = variable(name, word.bits)
            return value

        def combined(op: Op, value: Value, name: str, low: int, high: int) -> Value:
            number = self.function.constant(word, self.run.number(name, low, high))
            return self._add(op, [word], [value, number]).result

        limits = -1 << word.bits - 1, (1 << word.bits - 1) - 1
        kind = self._pick([VIRTUAL, SYMBOL, STACK]) if self._is_plain_load else VIRTUAL
        address = register("the base") if kind == VIRTUAL else self._place(kind, "the base")
        if has_part():
            if self._is_plain_load and has_part():
                address = combined(G.ADD, address, "the inner offset", *limits)
            index = register("the index")
            index = combined(G.SHL, index, "the scale", 1, word.bits - 1) if has_part() else index
            address = self._add(G.ADD, [word], [address, index] if has_part() else [index, address]).result
        return combined(G.ADD, address, "the offset", *limits) if has_part() else address

    def _place(self, kind: int, name: str) -> Value:
        if kind == STACK:
            return StackAddress(self.function.frame.add(1, 1), self.word, 0)
        sources = [None, any_global(), *[any_global("internal")] * self.run.is_sample]
        made = Symbol(name, self.word, self._pick([True, False]), self._pick(sources))
        if made.source is not None:
            double = 1 << self.run.number(f"the length of the alignment of {name}", 0, 31)
            made.source.align = double >> 1  # 0 if the IR gives none
            self.assumed &= (address_of(made, self.word.bits) & term_of(double - 1 >> 1, self.word.bits)).eq(0)
        return made.but(offset=self.run.number(f"the addend of {name}", 0, (1 << 20) - 1))

    def _leaf(self, node: Node, type: Type, name: str, is_amount: bool) -> Value:
        kind = CONSTANT if node.kind == tables.IMMEDIATE else node.value_kind
        if kind == ANY_KIND and self.has_constants:
            kind = self._pick([VIRTUAL, CONSTANT])
        if kind in (SYMBOL, STACK) and type is not self.word:
            raise Excluded
        if kind in (SYMBOL, STACK):
            return self._place(kind, name)
        if kind == CONSTANT:
            low, high = (1, type.bits - 1) if is_amount else (-1 << type.bits - 1, (1 << type.bits - 1) - 1)
            low, high = max(node.field.low, low), min(node.field.high, high)
            number = self.run.number(f"{name} from {low} to {high}", low, high)
            return self.function.constant(type, number)
        value = self._register(type, name)
        self.terms[value] = variable(name, type.bits)
        if kind == TESTED:
            value.definition, value.unsigned_bits = Instr(G.NE, [value], [], None), 1
            self.assumed &= self.terms[value].ult(2)
        elif kind == VIRTUAL and node.value_kind != ANY_KIND:
            return watched(value, "an operand", "definition")
        else:
            del value.kind
        return watched(value, "an operand", "definition number __class__")

    def _operation(self, node: Node, type: Type | None) -> Instr:
        """`type` is that of the result that is used."""
        op = node.op
        results, _, sources = _SHAPES[op].partition("=")
        types: dict[str, Type] = {"w": self.word, "b": self.word}
        if type is not None and types.setdefault(results[0 if node.first is None else 1], type) is not type:
            raise Excluded
        for letter, wanted in [
            (results[:1], node.type),
            *zip(sources, (each.type for each in node.children), strict=True),
        ]:
            if wanted is not None and types.setdefault(letter, wanted) is not wanted:
                raise Excluded
        amount = len(sources) - 1 if op in SHIFTS else -1
        sources = sources.replace("j", "i") if op in SHIFTS else sources  # once legal, it has the type of the others
        for letter in results + sources:
            types[letter] = types.get(letter) or self._pick(self._integers)
        args = [self._operand(child, types[sources[at]], at == amount) for at, child in enumerate(node.children)]
        for arg, letter in zip(args, sources, strict=True):
            self.assumed &= self.term(arg).ult(2) if letter == "b" else TRUE
        access = self._access(op, node.size, types[results[:1] or "t"]) if op in (*READS, G.STORE) else None
        made = self._add(op, [types[letter] for letter in results], args, access)
        if node.first is not None:
            self.holes[node.first.slot] = made.defs[0]
        return made

    def _access(self, op: Op, size: int, type: Type) -> Access:
        whole = type.bits // 8
        sizes = [whole] * (op in (G.LOAD, G.STORE)) + [each for each in (1, 2, 4) if each < whole and op is not G.LOAD]
        size = self._pick([each for each in sizes if size in (0, each)])
        return watched(Access(size, size), "the access", "align volatile ordering invariant")

    def _add(self, op: Op, types: list[Type], args: list[Value], access: Access | None = None) -> Instr:
        defs = [self._register(type, f"value {len(self.function.values)}") for type in types]
        instr = Instr(op, defs, args, None)
        instr.access, instr.block = access, self.block
        if op is not boolean and op is not G.COPY and (type_fault(instr, args, self.word) or not self._is_legal(instr)):
            raise Excluded
        operands = [self.term(arg) for arg in args]
        if op is G.BRANCH:
            self.taken = ~operands[0].eq(0)
        for value, term in zip(defs, evaluate(instr, operands, self.memory), strict=True):
            value.definition, self.terms[value] = instr, term
            self._is_defined[value] = self._defined(instr, operands)
        return instr

    def _is_legal(self, instr: Instr) -> bool:
        """Whether it can reach selection. Of two constants, or of one that could stand second, neither does."""
        is_foldable = instr.op.swapped is not None or all(arg.kind == CONSTANT for arg in instr.args)
        if instr.args[0].kind == CONSTANT and not instr.access and is_foldable:
            return False
        if instr.op is G.SEXT_INREG and instr.args[1].kind != CONSTANT:
            return False
        legalizer = Legalizer(self.function)
        entry = legalizer.entries[instr.op]
        if entry.converts or entry.accesses:
            action = legalizer.action_for(instr)
        else:
            action = legalizer.action_for_type(entry, entry.type_of(instr))
        return action is LEGAL or action.name == "custom" or instr.op is G.SELECT

    def _defined(self, instr: Instr, operands: list[Term]) -> Term:
        """What follows from an undefined value is undefined too, unless a select passes it over."""
        sources = [self._is_defined.get(arg, TRUE) for arg in instr.args]
        if instr.op is G.SELECT:
            return sources[0] & choose(operands[0].eq(0), sources[2], sources[1])
        defined = is_defined(instr.op, operands)
        for source in sources:
            defined &= source
        return defined

    def demand(self, narrows: bool) -> None:
        """Lets the users read any number of low bits. A product needs each number tried, or the solver is lost."""
        for index, result in enumerate(self.results):
            count = self.run.number("bits read" + f" of result {index + 1}" * (index > 0), 1, ALL_BITS)
            if self.root.op is G.ANYEXT:
                count = min(count, self.root.args[0].type.bits)
            if self.root.op is G.MUL and narrows:
                count = count.__index__() if count <= self.word.bits else ALL_BITS
            result.demanded = count


def unit_for(target: Target) -> Unit:
    return Unit(Module("", ""), target)
