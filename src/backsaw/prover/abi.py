"""Where a call puts its arguments and finds its result."""

from dataclasses import dataclass
from typing import TypeVar

from backsaw.ir import types
from backsaw.ir.code import Body
from backsaw.ir.layout import DataLayout
from backsaw.ir.module import Global
from backsaw.prover.evaluator import Datum, scalars_of
from backsaw.prover.isa.model import Isa
from backsaw.prover.passing import leaves_of
from backsaw.prover.results import OutOfScope, Undecided
from backsaw.prover.state import Place
from backsaw.prover.terms import Term, constant, split, variable

Part = TypeVar("Part")
_COPIES = 0x1000  # above the stack pointer: where the caller keeps what it passes by reference


@dataclass(frozen=True)
class Expectation:
    """The low bits of a register, or of bytes on the stack from the least significant, on return."""

    places: list[Place]
    value: Term
    poison: Term


class Call:
    """A call with arbitrary arguments. The bits that the ABI leaves open are arbitrary too."""

    def __init__(self, isa: Isa, function: Global, body: Body, layout: DataLayout) -> None:
        if function.convention or function.type.variadic:
            raise OutOfScope("only the C calling convention, without variable arguments, is in scope")
        kinds = [function.type.element, *(parameter.type for parameter in body.parameters)]
        if any(leaf.kind == types.FLOAT for type in kinds for leaf in leaves_of(type)):
            raise OutOfScope("a type is out of scope: a float is passed")
        self._isa = isa
        self._extension = function.result.extension
        self._fields = scalars_of(function.type.element, layout)
        self.values: dict[Place, Term] = {}
        self.writable = {isa.stack_top + offset for offset in isa.convention.callee_area}
        self.arguments: list[Term] = []
        self.inputs: dict[str, Term] = {}  # as they are shown: with the open bits
        self._words_used = 0
        self._free_copy = isa.stack_top + _COPIES
        self._result_address = 0
        owners = [
            bits for _, bits in self._fields for _ in range(self._word_count(bits))
        ]  # the width of each word's field
        is_too_wide = any(bits > 32 for bits in owners[isa.convention.wide_results :])
        if is_too_wide or len(owners) > len(isa.convention.results):
            self._result_address = self._copy_of(layout.size_of(function.type.element))
            self._pass(constant(self._result_address, isa.bits), is_result_pointer=True)
        for number, (parameter, attributes) in enumerate(zip(body.parameters, function.parameters, strict=True)):
            if parameter.type.is_aggregate or attributes.byval or attributes.nest:
                raise OutOfScope("aggregate and nest arguments are out of scope")
            bits = scalars_of(parameter.type, layout)[0][1]
            whole = variable(f"argument {number}", self._word_count(bits) * isa.bits)
            self.arguments.append(whole.zext(bits))
            is_on_stack = self._words_used >= len(isa.convention.arguments)
            settled = self._extended(self.arguments[-1], attributes.extension, is_on_stack)
            whole = whole.insert(0, settled) if settled.bits > bits else whole
            self.inputs[function.parameter_names[number] or f"%{number}"] = whole
            self._pass(whole, attributes.sret)

    def _word_count(self, bits: int) -> int:
        return -(-bits // self._isa.bits)

    def _in_order(self, parts: list[Part]) -> list[Part]:
        return parts if self._isa.byteorder == "little" else parts[::-1]

    def _bytes_at(self, address: int, size: int) -> list[Place]:
        return self._in_order(list(range(address, address + size)))

    def _put(self, address: int, value: Term) -> None:
        self.values.update(zip(self._bytes_at(address, value.bits // 8), split(value, 8), strict=True))
        self.writable.update(range(address, address + value.bits // 8))

    def _copy_of(self, size: int) -> int:
        address = self._free_copy
        self._free_copy += (size + 31) & -16
        self.writable.update(range(address, address + size))
        return address

    def _extended(self, value: Term, extension: str, is_on_stack: bool = False) -> Term:
        """With the bits above it that the ABI settles."""
        convention = self._isa.convention
        if not extension:
            return value.zext(convention.truth_bits) if value.bits == 1 else value
        bits = self._word_count(value.bits) * self._isa.bits
        if value.bits <= convention.extends_to:
            bits = max(value.bits, 8) if is_on_stack and value.bits in (1, 8, 16) else convention.extends_to
        return value.sext(bits) if extension == "signext" else value.zext(bits)

    def _pass(self, value: Term, is_result_pointer: bool = False) -> None:
        convention, parts = self._isa.convention, self._in_order(split(value, self._isa.bits))
        if is_result_pointer and convention.result_pointer:
            self.values[convention.result_pointer] = value
            return
        if len(parts) > convention.most_words:
            address = self._copy_of(value.bits // 8)
            self._put(address, value)
            self._pass(constant(address, self._isa.bits))
            return
        if len(parts) > 1 and convention.disputes_pairs and self._words_used % 2:
            raise Undecided("the ABI and LLVM differ on where a wide argument goes")
        is_on_stack = self._words_used >= len(convention.arguments)
        if len(parts) > 1 and (convention.aligns_pairs or (is_on_stack and convention.most_words == 2)):
            self._words_used += self._words_used % 2
        for part in parts:
            if (beyond := self._words_used - len(convention.arguments)) < 0:
                self.values[convention.arguments[self._words_used]] = part
            else:
                self._put(
                    self._isa.stack_top + convention.stack_arguments + convention.homes + beyond * part.bits // 8, part
                )
            self._words_used += 1

    def expectations(self, result: Datum) -> list[Expectation]:
        expected, registers, word = [], iter(self._isa.convention.results), self._isa.bits
        for (offset, bits), (value, poison) in zip(self._fields, result, strict=True):
            if self._result_address:
                expected.append(
                    Expectation(self._bytes_at(self._result_address + offset, (bits + 7) // 8), value, poison)
                )
                continue
            extension = self._extension or "signext" * (bits == 32 and self._isa.convention.extends_words)
            if extension or len(self._fields) == 1:
                value = self._extended(value, extension)
            parts = [value.extract(low, min(word, value.bits - low)) for low in range(0, value.bits, word)]
            expected += [Expectation([next(registers)], part, poison) for part in self._in_order(parts)]
        return expected
